-- What is timed. Both sides are given a workload as `key=value` arguments, so that it is defined only here. A new
-- `model` needs an entry in MODELS of ours.lua and of peer.py, which read their own keys.

---@class bench.Workload
---@field model? string
---@field task? string an entry in TASKS on both sides. By default a model's forward pass and training step
---@field batch integer
---@field grid string points along each axis: "64x64"
---@field channels integer in and out
---@field warm_up integer calls that are not timed
---@field iterations integer the fewest timings whose median is reported
---@field seconds integer the least time that they cover, so that a short burst of other load cannot decide the median
---@field compile? integer 1 where torch.compile was found to help the peer on the CPU
---@field target? number for `--target`, which asks no more than this of the workload
---@field [string] number|string

---@param base table
---@param changes table
---@return bench.Workload
local function like(base, changes)
  for key, value in pairs(base) do
    changes[key] = changes[key] or value
  end
  return changes
end

local COMMON = { batch = 16, grid = "64x64", channels = 2, warm_up = 2, iterations = 5, seconds = 2 }
local FNO = like(COMMON, { model = "fno", modes = 16, width = 32, layers = 4 })

---@type table<string, bench.Workload>
return {
  fno = FNO,
  ["fno-large"] = like(FNO, { modes = 32, width = 64 }),
  vit = like(COMMON, { model = "vit", width = 128, heads = 4, layers = 4, patch = 4, noise = 64, target = 0.9 }),
  -- Each coarser level is twice as wide.
  unet = like(COMMON, { model = "unet", width = 16, levels = 3, blocks = 2, noise = 64, compile = 1, target = 0.9 }),

  ["fno-odd"] = like(FNO, { grid = "33x49" }),
  ["fno-1d"] = like(FNO, { grid = "1024", modes = 32, width = 64 }),
  ["fno-3d"] = like(FNO, { grid = "32x32x32", batch = 4, iterations = 3 }),
  ["fno-256"] = like(FNO, { grid = "256x256", modes = 32, batch = 4, iterations = 3 }),
  -- What a coupled simulation calls.
  ["fno-single"] = like(FNO, { task = "forward", batch = 1, warm_up = 20 }),
  -- From a perturbed start, with the CRPS, the RMSE and the spread at every lead.
  ensemble = like(FNO, { task = "ensemble", batch = 1, members = 64, leads = 100 }),
  -- The CRPS and the coverage at 19 levels.
  scores = like(COMMON, { task = "scores", batch = 8, members = 16, leads = 10, warm_up = 1 }),

  -- For trying the scripts.
  ["fno-tiny"] = like(FNO, { batch = 2, grid = "8x8", modes = 4, width = 4, layers = 1, seconds = 0 }),
}
