-- Trains one small ensemble on the CPU and on a device, and compares them. scripts/gpu-check starts this as
--   autocast lua training.lua PROGRAM DEVICE PRECISION small|full FOLDER
local ac = require "autocast"

local program, device, precision, size, folder = table.unpack(arg)

-- Relative differences from the CPU in float32: a few roundings of the format, with room for training to spread them.
local TOLERANCE = ({ float32 = 1e-3, tf32 = 1e-2, bfloat16 = 5e-2 })[precision]
local NOISE_TOLERANCE = 1e-5
local STOPPED = 75

-- Neither grid is a power of two, nor a whole number of warps.
local SIZES = {
  small = { grid = "{ 15, 14 }", modes = "{ 4, 4 }", width = 8, steps = 10, lr = 1e-2 },
  full = { grid = "{ 48, 45 }", modes = "{ 12, 12 }", width = 24, steps = 24, lr = 3e-3 },
}
local CONFIG = [[return {
  data = {
    simulator = { type = "gray_scott", trajectories = 10, frames = 8, grid = $grid, length = 0.75 },
    inputs = 2,
  },
  processor = { type = "fno", modes = $modes, width = $width, layers = 2, noise = 4 },
  train = {
    steps = $steps, batch_size = 4, members = 2, unroll = 2, loss = "afcrps", clip = 1, validate_every = 2,
    optimizer = { type = "adamw", lr = $lr },
  },
  evaluate = { leads = 3, members = 4 },
}]]
local config = folder .. "/job.lua"

local function quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

local function fail(format, ...)
  io.stderr:write("error: ", format:format(...), "\n")
  os.exit(1)
end

local function read(path)
  local file = assert(io.open(folder .. "/" .. path, "rb"))
  local text = file:read "a"
  file:close()
  return text
end

---@param name string of the run's folder
---@param on string a device
---@param options? { environment?: string, override?: string, status?: integer }
local function run(name, on, options)
  options = options or {}
  local command = ("%s %s run %s output=%s device=%s precision=%s %s"):format(
    options.environment or "",
    quote(program),
    quote(config),
    quote(folder .. "/" .. name),
    on,
    on == device and precision or "float32",
    options.override or ""
  )
  print("$ " .. command)
  local _, how, code = os.execute(command)
  if how ~= "exit" or code ~= (options.status or 0) then fail("the run on %s ended with %s %d", on, how, code) end
end

local problems, largest = {}, 0

local function require_that(holds, problem)
  if not holds then problems[#problems + 1] = problem end
end

-- The largest difference, as a share of the largest expected value. NaN fails.
---@param what string
---@param actual ac.Tensor
---@param expected ac.Tensor
---@param tolerance number
local function compare(what, actual, expected, tolerance)
  local difference = (actual:cpu() - expected):abs():max():item() / expected:abs():max():item()
  print(("%s: off by %.2g, of %g allowed"):format(what, difference, tolerance))
  require_that(difference <= tolerance, ("%s: off by %.2g, over %g"):format(what, difference, tolerance))
  largest = math.max(largest, difference)
end

-- The numbers that a pattern captures in the lines of a file.
---@return ac.Tensor
local function numbers(path, pattern)
  local values = {}
  for line in read(path):gmatch "\n([^\n]+)" do
    local cell = line:match(pattern)
    if cell then values[#values + 1] = tonumber(cell) or (0 / 0) end
  end
  if #values == 0 then fail("%s has nothing that matches %s", path, pattern) end
  return ac.tensor(values, { dtype = "float64" })
end

local function losses(name) return numbers(name .. "/history.csv", "^[^,]*,[^,]*,[^,]*,([^,]+)") end
local function valid_losses(name) return numbers(name .. "/history.csv", "^[^,]*,[^,]*,[^,]*,[^,]*,([^,]+)") end

local function compare_runs(name)
  compare(name .. ", training losses", losses(name), losses "cpu", TOLERANCE)
  compare(name .. ", validation losses", valid_losses(name), valid_losses "cpu", TOLERANCE)
  for _, score in ipairs { "model,mae", "model,rmse", "model,crps", "persistence,mae" } do
    local pattern = "^" .. score .. ",.*,([^,]+)$"
    compare(
      name .. ", " .. score,
      numbers(name .. "/scores.csv", pattern),
      numbers("cpu/scores.csv", pattern),
      TOLERANCE
    )
  end
end

local function check_graphs()
  run("no-graphs", device, { environment = "AUTOCAST_CUDA_GRAPHS=0" })
  for _, file in ipairs { "checkpoints/best.h5", "scores.csv" } do
    require_that(read("device/" .. file) == read("no-graphs/" .. file), file .. " has other bits without graphs")
  end
  require_that(losses "device" == losses "no-graphs", "the losses have other bits without graphs")
end

-- Loads a run's checkpoint on both sides, and rolls it out from the same frames with the same seed.
local function check_checkpoint(name)
  local path, options = ("%s/%s/checkpoints/best.h5"):format(folder, name), { leads = 3, members = 4, seed = 7 }
  local here, there = ac.load(path, { device = "cpu" }), ac.load(path, { device = device })
  local moved = there:parameters()
  for key, weights in pairs(here:parameters()) do
    require_that(
      moved[key]:detach():cpu() == weights:detach(),
      ("%s changes on loading %s's checkpoint"):format(key, name)
    )
  end
  local samples = ac.dataset(dofile(config).data)
  local batch = ac.collate { samples[1], samples[2] }
  local expected, actual = here:rollout(batch, options), there:rollout(batch:to(device), options):cpu()
  compare("forecasts from the checkpoint of " .. name, actual, expected, TOLERANCE)
  if precision ~= "float32" then return end
  -- Members differ by little, so other noise could hide in the comparison above. Coarser rounding would drown this one.
  local function departures(forecast) return forecast - forecast:mean(2, { keepdims = true }) end
  compare("members' noise, with the checkpoint of " .. name, departures(actual), departures(expected), 10 * TOLERANCE)
end

-- A limit that has always passed stops a run after one step.
local function check_resuming(name, first, second)
  run(name, first, { override = "train.time_limit=1e-9", status = STOPPED })
  run(name, second)
  require_that(read(name .. "/log.txt"):find "resuming after step", name .. " did not resume")
  compare_runs(name)
end

io.stdout:setvbuf "line"
local usable, reason = pcall(ac.precision, precision, device)
if not usable then fail("%s", (tostring(reason):gsub("^.-:%d+: ", "", 1))) end
assert(os.execute("mkdir -p " .. quote(folder)))
local file = assert(io.open(config, "w"))
assert(file:write((CONFIG:gsub("%$(%a+)", SIZES[size]))))
assert(file:close())

run("cpu", "cpu")
run("device", device)
local valid = valid_losses "cpu"
require_that(valid[#valid]:item() < (1 - TOLERANCE) * valid[1]:item(), "the CPU learns too little to compare with")
compare_runs "device"
check_graphs()
compare("noise", ac.randn({ 1031 }, { seed = 3, device = device }), ac.randn({ 1031 }, { seed = 3 }), NOISE_TOLERANCE)
check_checkpoint "cpu"
check_checkpoint "device"
if precision == "float32" then
  check_resuming("cpu-then-device", "cpu", device)
  check_resuming("device-then-cpu", device, "cpu")
end
if #problems > 0 then fail("%s", table.concat(problems, "; ")) end
print(("within %.2g of the CPU; the same bits without graphs"):format(largest))
