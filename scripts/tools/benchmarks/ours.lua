-- autocast's side of the benchmark: takes a workload as `key=value` arguments, and prints `key=value` results.
package.path = package.path .. ";" .. arg[0]:gsub("[^/]*$", "") .. "../?.lua"

local ac = require "autocast"
local core = require "autocast.core"
local shapes = require "benchmarks.shapes"
local statistics = require "benchmarks.statistics"

-- Each gives the options of a processor, apart from its shapes.
---@type table<string, fun(workload: bench.Workload): table>
local MODELS = {
  fno = function(w)
    local modes = { table.unpack({ w.modes, w.modes, w.modes }, 1, #shapes.grid(w)) }
    return { type = "fno", modes = modes, width = w.width, layers = w.layers }
  end,
  vit = function(w)
    return { type = "vit", width = w.width, heads = w.heads, layers = w.layers, patch = w.patch, noise = w.noise }
  end,
  unet = function(w)
    local widths = { w.width }
    for level = 2, w.levels do
      widths[level] = 2 * widths[level - 1]
    end
    return { type = "unet", widths = widths, blocks = w.blocks, noise = w.noise }
  end,
}

---@return table workload with the driver's `device`, `precision` and `calls`
local function read_workload()
  local workload = {}
  for _, argument in ipairs(arg) do
    local key, value = argument:match "^([%w_]+)=(.+)$"
    workload[assert(key, "expected key=value, got " .. argument)] = math.tointeger(value) or value
  end
  return workload
end

-- A timing covers `calls` calls, from an idle device until it is idle again.
---@param workload table
---@param action fun()
---@return number
local function median_milliseconds(workload, action)
  local function time(calls)
    ac.synchronize(workload.device)
    local start = ac.clock()
    for _ = 1, calls do
      ac.scope(action)
    end
    ac.synchronize(workload.device)
    return 1000 * (ac.clock() - start) / calls
  end
  time(workload.warm_up)
  local times, deadline = {}, ac.clock() + workload.seconds
  while #times < workload.iterations or ac.clock() < deadline do
    times[#times + 1] = time(workload.calls)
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

---@param device string
---@return number
local function peak_megabytes(device)
  if device:match "^cuda" then return ac.memory().peak / 1e6 end
  for line in io.lines "/proc/self/status" do
    local kilobytes = line:match "^VmHWM:%s*(%d+) kB"
    if kilobytes then return tonumber(kilobytes) * 1024 / 1e6 end
  end
  error "/proc/self/status does not give the peak memory"
end

---@param profile ac.Profile
---@return number
local function multiply_adds_of(profile)
  local count = 0
  for _, row in ipairs(profile.rows) do
    count = count + row.multiply_adds
  end
  return count
end

-- Sets a measure's milliseconds, and the multiply-adds of one more call.
---@param results table
---@param key string
---@param w table
---@param action fun()
local function measure(results, key, w, action)
  results[key] = median_milliseconds(w, action)
  local profile = ac.profile(ac.scope, action)
  results[key .. "_work"] = multiply_adds_of(profile)
  if w.profile then io.stderr:write(key, ":\n", tostring(profile), "\n") end
end

local TASKS = {}

---@param w table
---@return table results, ac.Processor, ac.Tensor input
function TASKS.forward(w)
  local options = MODELS[w.model](w)
  options.in_channels, options.out_channels = w.channels, w.channels
  options.grid, options.device = shapes.grid(w), w.device
  local processor = ac.processor(options)
  local input = ac.randn(shapes.fields(w, w.batch), { seed = 1, device = w.device })
  local results = { parameters = count_numbers(processor:parameters()) }
  measure(results, "forward", w, function()
    ac.no_grad(function() processor:map(input) end)
  end)
  return results, processor, input
end

function TASKS.training(w)
  local results, processor, input = TASKS.forward(w)
  local optimizer = ac.optimizer(processor:parameters(), { type = "adamw", lr = 1e-3 })
  local truth, shape =
    ac.randn(shapes.fields(w, w.batch, 1), { seed = 2, device = w.device }), shapes.fields(w, w.batch, 1, 1)
  measure(results, "step", w, function()
    optimizer:zero_grad()
    ac.loss("mse", processor:map(input):reshape(shape), truth):backward()
    optimizer:step()
  end)
  return results
end

-- A whole run with an evaluate stage: it also opens the data, builds the model, scores the baselines and writes files.
---@param folder string
---@param w table
---@return table results
local function evaluate(folder, w)
  local path = w.data or folder .. "/data.h5"
  if not w.data then ac.write(path, { data = ac.randn(shapes.fields(w, 1, w.leads + 3), { seed = 1 }) }) end
  local config = {
    output = folder .. "/run",
    device = w.device,
    precision = w.precision,
    data = { path = path, split = { train = { 1, 2 }, test = { 3, w.leads + 3 } } },
    processor = MODELS[w.model](w),
    evaluate = { leads = w.leads, members = w.members, perturb = "gaussian", scores = { "crps", "rmse", "spread" } },
    report = false,
  }
  local times = {}
  require("autocast.base.log").line = function() end ---@diagnostic disable-line: duplicate-set-field
  core.observe { line = function() end, progress = function() times[#times + 1] = ac.clock() end }
  local profile, result = ac.profile(ac.run, config)
  if w.profile then io.stderr:write(tostring(profile), "\n") end
  return {
    parameters = count_numbers(result.model:parameters()),
    whole = 1000 * profile.seconds,
    whole_work = multiply_adds_of(profile),
    stage = 1000 * (times[#times] - times[#times - w.leads]), -- without what a run of any size costs
  }
end

function TASKS.ensemble(w) return require("benchmarks.shell").in_new_folder(evaluate, w) end

-- Numbers in no order, which both sides can make.
---@param shape integer[]
---@param device string
---@return ac.Tensor
local function scrambled(shape, device)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  local index = ac.arange(1, count):cast "float64"
  return (index * index):sin():cast("float32"):reshape(shape):to(device)
end

function TASKS.scores(w)
  local forecast = scrambled(shapes.fields(w, w.batch, w.members, w.leads), w.device)
  local truth = 1.1 * scrambled(shapes.fields(w, w.batch, w.leads), w.device)
  local scores
  local whole = median_milliseconds(w, function() scores = ac.score({ "crps", "multicoverage" }, forecast, truth) end)
  return { parameters = 0, whole = whole, check = scores.crps + scores.multicoverage }
end

local workload = read_workload()
ac.precision(workload.precision, workload.device)
local results = TASKS[workload.task or "training"](workload)
results.version, results.memory = "autocast " .. ac.version, peak_megabytes(workload.device)
results.peak = core.measure_peak(workload.device)
for key, value in pairs(results) do
  print(key .. "=" .. value)
end
