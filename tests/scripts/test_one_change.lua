-- A property of run folders: after one change at random, a second run gives what a new folder would, or is refused.
-- AUTOCAST_CHANGES sets how many are tried, and AUTOCAST_CHANGE_SEED which.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local TRIALS = tonumber(os.getenv "AUTOCAST_CHANGES") or 8
local SEED = tonumber(os.getenv "AUTOCAST_CHANGE_SEED") or 1

local CODE = [[
local ac = require "autocast"
local settings = setmetatable({}, { __index = { gain = GAIN } })
ac.register("processor", "mine", { build = function(_, shapes)
  local layer = ac.nn.linear(shapes.in_channels, shapes.out_channels)
  local function map(_, x) return layer(x:tanh()) * settings.gain + require("helper").shift end
  return { parameters = layer, map = map }
end })
ac.register("score", "own", function(f, y) return ((f:mean(2) - y):abs() ^ io.open("power"):read "n"):mean() end)
ac.register("loss", "own", function(f, y) return ((f - y):abs() ^ EXPONENT):mean() end)
]]

local CONFIG = [[
dofile "code.lua"
config.data.forcings = { "sun" }
config.processor.noise = 2
config.train.members, config.train.loss = 2, "afcrps"
config.evaluate = { leads = 3, members = 3, scores = { "rmse", "crps", "own" }, bootstrap = false }
config.forecast = { starts = { 52 }, leads = 3, members = 3 }
config.report = false
]]

-- Each is Lua that changes the config.
local KEYS = {
  "config.seed = 5",
  "config.use = 'last'",
  "config.residual = false",
  "config.bounds = { temperature = { max = 281 } }",
  "config.normalization = 'none'",
  "config.input_noise = 'additive'",
  "config.data.weights = 'none'",
  "config.data.inputs = 1",
  "config.data.scale = 2",
  "config.data.split.test = { 52, 60 }",
  "config.data.split.valid = { 42, 50 }",
  "config.data.split.train = { 3, 40 }",
  "config.data.region = { latitude = { 0, 60 } }",
  "config.data.cache_megabytes = 0",
  "config.calibrate = not config.calibrate and { leads = 3 } or nil",
  "if config.calibrate then config.calibrate.levels = { 0.6 } end",
  "if config.train then config.train.steps = 4 end",
  "if config.train then config.train.optimizer = { type = 'adamw', lr = 0.02 } end",
  "if config.train then config.train.validate_every = 4 end",
  "if config.train then config.train.batch_size = 2 end",
  "if config.train then config.train.unroll = 2 end",
  "config.evaluate.leads = 2",
  "config.evaluate.members = 4",
  "config.evaluate.every = 2",
  "config.evaluate.climatology = 'mean'",
  "config.evaluate.regions = { north = { latitude = { 30, 90 } } }",
  "config.evaluate.perturb = { type = 'gaussian', std = 0.5 }",
  "config.forecast.starts = { 53 }",
  "config.forecast.members = 2",
  "config.forecast.leads = 2",
  "config.forecast.write = { 'mean' }",
}

local function write_weather(name, state, spoilt)
  local function at(field, key)
    return function(hour, y, x) return field(hour, y, x) + (hour == state[key] and y == 2 and x == 3 and 1 or 0) end
  end
  local fields =
    { { "temperature", at(jobs.temperature, spoilt), "K" }, { "sun", at(jobs.sun, spoilt .. "_sun"), "W" } }
  jobs.weather(name, { fields = fields })
end

local function write_all(state)
  write_weather("weather.nc", state, "hour")
  write_weather("future.nc", state, "future")
  t.write("code.lua", (CODE:gsub("GAIN", state.gain):gsub("EXPONENT", state.exponent)))
  t.write("helper.lua", ("return { shift = %g }"):format(state.shift))
  t.write("power", tostring(state.power))
  jobs.config(CONFIG .. table.concat(state.edits, "\n"))
end

local function edit(state, line) state.edits[#state.edits + 1] = line end

-- Each changes the state, and says how.
local CHANGES = {
  key = function(state)
    edit(state, KEYS[math.random(#KEYS)])
    return state.edits[#state.edits]
  end,
  file = function(state)
    local key = ({ "hour", "hour_sun", "future_sun" })[math.random(3)]
    state[key] = key == "future_sun" and math.random(52, 54) or math.random(0, 59)
    return key .. " " .. state[key]
  end,
  code = function(state)
    local key = ({ "gain", "exponent", "shift", "power" })[math.random(4)]
    state[key] = state[key] + 0.5
    return key
  end,
  checkpoint = function(state)
    if not state.borrows then
      edit(state, "config.checkpoint, config.processor, config.train = 'model.h5', nil, nil")
    end
    t.shell "cp second/checkpoints/best.h5 model.h5"
    return "another"
  end,
}
local KINDS = { "key", "key", "file", "code", "checkpoint" }

local function first_state()
  local state = { gain = 1, exponent = 2, shift = 0, power = 1, edits = {}, borrows = math.random(2) == 1 }
  if math.random(2) == 1 then edit(state, "config.processor = { type = 'mine', noise = 2 }") end
  if math.random(2) == 1 then edit(state, "config.train.loss = 'own'") end
  if math.random(2) == 1 then edit(state, "config.calibrate = { leads = 3 }") end
  if math.random(2) == 1 then edit(state, "config.forecast.forcing_path = 'future.nc'") end
  write_all(state)
  jobs.run("output=second", "seed=9", "evaluate=false", "forecast=false", "calibrate=false")
  if not state.borrows then return state end
  jobs.run("output=first", "evaluate=false", "forecast=false", "calibrate=false")
  t.shell "cp first/checkpoints/best.h5 model.h5"
  edit(state, "config.checkpoint, config.processor, config.train = 'model.h5', nil, nil")
  edit(state, "config.other_code = true")
  write_all(state)
  return state
end

local function results(folder)
  local found = { findings = t.read(folder .. "/findings.txt"):gsub(folder, "FOLDER") }
  for _, name in ipairs { "scores.csv", "horizons.csv", "regions/north/scores.csv" } do
    found[name] = t.read(folder .. "/" .. name)
  end
  for _, name in ipairs { "forecast.nc", "calibration.h5" } do
    for key, tensor in pairs(jobs.exists(folder .. "/" .. name) and ac.read(t.path(folder .. "/" .. name)) or {}) do
      found[name .. "/" .. key] = tensor:totable()
    end
  end
  return found
end

local outcomes = { equal = 0, refused = 0 }
for trial = SEED, SEED + TRIALS - 1 do
  t.test("seed " .. trial, function()
    math.randomseed(trial)
    local state = first_state()
    -- The first run may leave a stage out, and so may one between the two.
    jobs.run(({ "forecast=false", "calibrate=false" })[math.random(6)] or "report=false")
    local before, kind = results "runs/job", KINDS[math.random(#KINDS)]
    print("changing " .. kind .. ": " .. CHANGES[kind](state))
    write_all(state)
    if math.random(4) == 1 then t.autocast("run", "job.lua", "evaluate=false") end
    local kept, status = t.read "runs/job/scores.csv", t.autocast("run", "job.lua")
    if status == 2 then
      outcomes.refused = outcomes.refused + 1
      return t.equal(t.read "runs/job/scores.csv", kept and before["scores.csv"])
    end
    t.equal(status, 0)
    jobs.run "output=new"
    t.equal(results "runs/job", results "new")
    outcomes.equal = outcomes.equal + 1
  end)
end

t.test("not every change is refused", function()
  print(("%d equal, %d refused"):format(outcomes.equal, outcomes.refused))
  assert(outcomes.equal >= TRIALS / 3)
end)
