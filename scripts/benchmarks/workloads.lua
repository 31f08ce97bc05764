-- What is timed. Both sides are given a workload as `key=value` arguments, so that it is defined only here.

---@class bench.Workload
---@field batch integer
---@field grid integer points along each of the two axes
---@field channels integer in and out
---@field modes integer along each axis
---@field width integer
---@field layers integer
---@field warm_up integer iterations that are not timed
---@field iterations integer those whose median is reported

---@type table<string, bench.Workload>
return {
  fno = { batch = 16, grid = 64, channels = 2, modes = 16, width = 32, layers = 4, warm_up = 3, iterations = 7 },
  ["fno-large"] = {
    batch = 16,
    grid = 64,
    channels = 2,
    modes = 32,
    width = 64,
    layers = 4,
    warm_up = 2,
    iterations = 5,
  },
}
