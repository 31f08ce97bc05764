-- autocast's side of the benchmark: takes a workload as `key=value` arguments, and prints `key=value` results.
package.path = package.path .. ";" .. arg[0]:gsub("[^/]*$", "") .. "../?.lua"

local ac = require "autocast"
local statistics = require "benchmarks.statistics"

---@return bench.Workload
local function read_workload()
  local workload = {}
  for _, argument in ipairs(arg) do
    local key, value = argument:match "^([%w_]+)=(%d+)$"
    workload[assert(key, "expected key=integer, got " .. argument)] = math.tointeger(value)
  end
  return workload
end

---@param workload bench.Workload
---@param action fun()
---@return number
local function median_milliseconds(workload, action)
  local times = {}
  for iteration = 1, workload.warm_up + workload.iterations do
    local start = ac.clock()
    ac.scope(action)
    if iteration > workload.warm_up then times[#times + 1] = 1000 * (ac.clock() - start) end
  end
  return statistics.median(times)
end

---@param parameters table<string, { size: integer, dtype: string }>
---@return integer
local function count_numbers(parameters)
  local count = 0
  for _, tensor in pairs(parameters) do
    count = count + tensor.size * (tensor.dtype == "complex64" and 2 or 1)
  end
  return count
end

---@return number
local function peak_megabytes()
  for line in io.lines "/proc/self/status" do
    local kilobytes = line:match "^VmHWM:%s*(%d+) kB"
    if kilobytes then return tonumber(kilobytes) * 1024 / 1e6 end
  end
  error "/proc/self/status does not give the peak memory"
end

local workload = read_workload()
local batch, grid, channels = workload.batch, workload.grid, workload.channels
local processor = ac.processor {
  type = "fno",
  in_channels = channels,
  out_channels = channels,
  grid = { grid, grid },
  modes = { workload.modes, workload.modes },
  width = workload.width,
  layers = workload.layers,
}
local optimizer = ac.optimizer(processor:parameters(), { type = "adamw", lr = 1e-3 })
local input = ac.randn({ batch, grid, grid, channels }, { seed = 1 })
local truth = ac.randn({ batch, 1, grid, grid, channels }, { seed = 2 })

local function forward()
  ac.no_grad(function() processor:map(input) end)
end

local function training_step()
  optimizer:zero_grad()
  local forecast = processor:map(input):reshape { batch, 1, 1, grid, grid, channels }
  ac.loss("mse", forecast, truth):backward()
  optimizer:step()
end

print("version=autocast " .. ac.version)
print("parameters=" .. count_numbers(processor:parameters()))
print("forward=" .. median_milliseconds(workload, forward))
print("step=" .. median_milliseconds(workload, training_step))
print("memory=" .. peak_megabytes())
