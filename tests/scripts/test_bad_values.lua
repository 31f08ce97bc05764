-- Markers that nobody declared, wild values, fields that are missing throughout, and those that float32 flattens.
local ac = require "autocast"
local forecasts = require "forecasts"
local jobs = require "jobs"
local ranks = require "ranks"
local series = require "series"
local t = require "testing"

local NAN = 0 / 0
local CHECKPOINT = "checkpoint=runs/job/checkpoints/best.h5"
local FORCED = [[config.data.forcings = { "sun" }]]

-- A field that has `value` at one point of that hour, which is frame hour + 1.
local function spoiled(field, hour, value)
  return function(at, y, x) return at == hour and y == 2 and x == 3 and value or field(at, y, x) end
end

local function emptied(field, first, last)
  return function(at, y, x) return at >= first and at <= last and NAN or field(at, y, x) end
end

local function height(_, y, x) return 100 * y + x end

local function weather(edits, name, options)
  options = options or {}
  options.fields = { { "temperature", edits.temperature or jobs.temperature, "K" }, { "sun", edits.sun or jobs.sun } }
  options.constants = { { "height", edits.height or height, "m" } }
  return jobs.weather(name or "weather.nc", options)
end

local function from_checkpoint(stages)
  t.write("use.lua", ("return { data = { path = 'weather.nc' }, report = false, %s }"):format(stages))
  return function(status, ...) return (jobs.exits(status, t.autocast("run", "use.lua", CHECKPOINT, ...))) end
end

t.test("a marker in any part is refused before training, and the key in the message makes it missing", function()
  jobs.config(FORCED .. "; config.report = false")
  local cases =
    { { 9, 1e20, "1e+20" }, { 44, -9999, "-9999" }, { 55, -999, "-999" }, { 20, 9.96921e36, "9.96921e+36" } }
  cases[#cases + 1] = { 58, 12345.678901234, "12345.679" }
  for i, case in ipairs(cases) do
    local hour, value, shown = table.unpack(case)
    weather { temperature = spoiled(jobs.temperature, hour, value) }
    local log = jobs.refused("output=run" .. i)
    local frame = ("frame %d (2020-01-%02dT%02d:00:00)"):format(hour + 1, 1 + math.floor(hour / 24), hour % 24)
    t.contains(log, 'weather.nc: "temperature" is ' .. shown, frame, "lat = 15, lon = 90")
    assert(not jobs.exists(("run%d/checkpoints"):format(i)))
    jobs.run("output=run" .. i, "data.missing_value=" .. log:match "data%.missing_value = (%b{})")
    weather { temperature = spoiled(jobs.temperature, hour, NAN) }
    jobs.run("output=clean" .. i)
    t.equal(t.read(("run%d/scores.csv"):format(i)), t.read(("clean%d/scores.csv"):format(i)))
  end
end)

t.test("forcings, constants, infinities and both signs at once are refused too, by check and on ranks", function()
  jobs.config(FORCED)
  weather { sun = spoiled(spoiled(jobs.sun, 3, 9999), 52, -9999) }
  t.contains(jobs.exits(2, t.autocast("check", "job.lua")), '"sun" is -9999 in frame 53')
  weather { height = spoiled(height, 0, -999) }
  t.contains(jobs.refused(), '"height" is -999', "data.missing_value = { height = -999 }")
  t.contains(jobs.refused "data.missing_value=-999", '"height" is -999')
  t.contains(jobs.refused "data.missing_value={heigth=-999}", 'did you mean "height"')
  jobs.run "data.missing_value={height=-999}"
  t.near(ac.load(t.path "runs/job/checkpoints/best.h5").statistics.constant_mean, { (48 * 354.5 - 203) / 47 }, 1e-9)
  weather { temperature = spoiled(jobs.temperature, 57, -math.huge) }
  t.contains(jobs.refused "output=b", "infinite", "frame 58", "lat = 15, lon = 90", '{ temperature = "inf" }')
  jobs.run("output=b", 'data.missing_value={temperature="inf"}')
  weather { temperature = spoiled(spoiled(jobs.temperature, 38, -9999), 30, -9999) }
  local alone = jobs.refused("output=c"):match "weather.nc: [^\n]*"
  t.contains(alone, "frame 31", "and elsewhere")
  t.contains(jobs.exits(2, ranks.autocast(2, "run", "job.lua", "output=d")), alone)
end)

t.test("the file is named among many, and averaging hides nothing, but what is cut off does no harm", function()
  jobs.config "config.data.path = 'part*.nc'"
  jobs.weather("part1.nc", { frames = 30 })
  jobs.weather(
    "part2.nc",
    { frames = 30, from = 30, fields = { { "temperature", spoiled(jobs.temperature, 34, -999), "K" } } }
  )
  t.contains(jobs.refused "data.coarsen=2", 'part2.nc: "temperature" is -999 in frame 35', "lat = 15, lon = 90")
  jobs.run "data.crop={lat={3,6}}"
end)

t.test("scalars and scaled integers are judged as they are stored", function()
  local frames = ac.randn({ 10, 4, 4, 4, 1 }, { seed = 1 })
  local scalars = ac.tensor { 1, 2, 3, 4, 5, 6, 7, 8, 9, -9999 }
  ac.write(t.path "a.h5", { data = frames, constant_scalars = scalars:reshape { 10, 1 } })
  local function run(data)
    data.path = t.path "a.h5"
    return series.run { data = data, evaluate = { leads = 1 } }
  end
  t.raises(function() run {} end, '"scalar_0" is -9999 in trajectory 10, but')
  t.raises(function() run { missing_value = { scalar_0 = -9999 } } end, '"scalar_0" is missing everywhere')
  local counts = (frames:abs() * 100):cast "int32"
  ac.write(t.path "a.h5", { data = ac.concat({ counts, (frames * 0 + 65535):cast "int32" }, 3) })
  t.raises(function() run { scale = 0.01 } end, "is 655.35 in", "missing_value = { field_0 = 65535 }")
  assert(run({ scale = 0.01, missing_value = { field_0 = 65535 } }).scores)
end)

t.test("a checkpoint's start, forcings and climatology are checked, and only those that it reads", function()
  jobs.config(FORCED)
  weather {}
  jobs.run()
  local use = from_checkpoint "forecast = { leads = 3, forcing_path = 'ahead.nc' }"
  weather({}, "ahead.nc", { from = 60, frames = 6 })
  weather { temperature = spoiled(jobs.temperature, 58, 1e20) }
  t.contains(use(2), '"temperature" is 1e+20 in frame 59')
  weather { temperature = function(hour, y, x) return hour < 58 and jobs.temperature(hour, y, x) or -9999 end }
  t.contains(use(2), '"temperature" is -9999 in frame 59')
  weather { temperature = spoiled(jobs.temperature, 57, 1e20) }
  use(0)
  weather({ sun = spoiled(jobs.sun, 61, -999) }, "ahead.nc", { from = 60, frames = 6 })
  t.contains(use(2), 'ahead.nc: "sun" is -999 in frame 2 (2020-01-03T13:00:00)')
  use(0, "data.missing_value=-999")
  weather({ sun = emptied(jobs.sun, 62, 62) }, "ahead.nc", { from = 60, frames = 6 })
  t.contains(use(2), 'ahead.nc: "sun" is missing everywhere in frame 3', "forecast.forcing_path")
  use(0, "forecast.leads=2")

  use = from_checkpoint "evaluate = { leads = 2 }"
  weather { temperature = spoiled(jobs.temperature, 5, -9999) }
  t.contains(use(2), '"temperature" is -9999 in frame 6')
  weather {}
  weather({ temperature = spoiled(jobs.temperature, 5, 1e20) }, "usual.nc", { frames = 24 })
  t.contains(use(2, "evaluate.climatology=usual.nc"), 'usual.nc: "temperature" is 1e+20 in frame 6')
end)

t.test("a run without a config keeps none that it chose from bad data", function()
  jobs.weather("weather.nc", { fields = { { "temperature", spoiled(jobs.temperature, 9, 1e20), "K" } } })
  t.contains(jobs.exits(2, t.autocast("run", "weather.nc")), "data.missing_value = { temperature = 1e+20 }")
  assert(not jobs.exists "runs/weather/config.source.lua")
  jobs.exits(0, t.autocast("run", "weather.nc", "data.missing_value={temperature=1e20}", "train.steps=2"))
end)

t.test("the truth of a stored forecast is checked", function()
  jobs.prepare()
  jobs.run()
  jobs.weather("truth.nc", { fields = { { "temperature", spoiled(jobs.temperature, 53, -9999), "K" } } })
  local log = jobs.exits(2, t.autocast("score", "runs/job/forecast.nc", "data.path=truth.nc"))
  t.contains(log, 'truth.nc: "temperature" is -9999 in frame 54')
end)

t.test("a true extreme is accepted by its range, which hides no other, and then by the checkpoint", function()
  jobs.prepare(nil, { fields = { { "temperature", spoiled(jobs.temperature, 9, 5000), "K" } } })
  local range = "data.true_range=" .. jobs.refused():match "data%.true_range = (%b{})"
  jobs.run(range)
  t.contains(jobs.run(), "train: finished earlier")
  from_checkpoint "forecast = { starts = 10 }"(0)
  jobs.weather("weather.nc", { fields = { { "temperature", spoiled(jobs.temperature, 9, 1e20), "K" } } })
  t.contains(jobs.refused("output=other", range), "is 1e+20")
end)

t.test("long tails, shocks, growth, sparse fields and large numbers pass", function()
  local noise = series.noise()
  local fields = {
    rain = function() return math.max(0, math.exp(3 * noise()) - 20) end,
    cauchy = function() return noise() / noise() end,
    shock = function(at) return at.x < at.time / 8 and 1e4 or 0.01 end,
    front = function(at) return at.x < at.time / 8 and 1e4 + noise() or 1 + 1e-3 * noise() end,
    growth = function(at) return 1e-12 * 3 ^ at.time * noise() end,
    lone = function(at) return at.time == 7 and at.x == 1 and at.y == 1 and 1e9 or 0 end,
    sparse = function() return noise() > 2.8 and math.exp(2 * noise()) or 0 end,
    plasma = function() return 1e20 * (1 + 0.1 * noise()) end,
    level = function() return 0.1 end,
    solved = function() return 1 + 1e-15 * noise() end,
  }
  for name, field in pairs(fields) do
    series.write("a.nc", series.hours(60), { { name, field } })
    assert(series.run({ evaluate = { leads = 2 } }).scores, name)
  end
  local blast = ac.randn({ 1, 20, 8, 8, 1 }, { seed = 1 }):totable()
  blast[1][1][4][4][1] = 1e4
  ac.write(t.path "a.h5", { data = ac.tensor(blast) })
  assert(series.run({ data = { path = t.path "a.h5" }, evaluate = { leads = 1 } }).scores)
end)

t.test("a part, start, forcing or constant that is missing throughout is refused, but not one frame", function()
  jobs.config(FORCED)
  local function refused(edits, ...)
    weather(edits)
    return jobs.refused(...)
  end
  local missing = '"%s" is missing everywhere in the frames of the %s part'
  t.contains(refused { temperature = emptied(jobs.temperature, 40, 49) }, missing:format("temperature", "valid"))
  t.contains(refused { temperature = emptied(jobs.temperature, 52, 59) }, missing:format("temperature", "test"))
  t.contains(refused { sun = emptied(jobs.sun, 40, 49) }, "train: ", missing:format("sun", "valid"))
  t.contains(refused { sun = emptied(jobs.sun, 50, 59) }, "evaluate: ", missing:format("sun", "test"))
  local log = refused({ sun = emptied(jobs.sun, 50, 59) }, "data.forcings={}", "data.diagnostics=sun")
  t.contains(log, missing:format("sun", "test"))
  log = refused { temperature = emptied(jobs.temperature, 50, 50) }
  t.contains(log, 'forecast: weather.nc: "temperature" is missing everywhere in frame 51', "forecast.starts")
  t.contains(jobs.refused("forecast=false", "evaluate.starts={52}"), "in frame 51", "other evaluate.starts")
  t.contains(
    refused { sun = emptied(jobs.sun, 53, 53) },
    'forecast: weather.nc: "sun" is missing everywhere in frame 54'
  )
  assert(not jobs.exists "runs/job/checkpoints")
  weather { temperature = emptied(emptied(jobs.temperature, 45, 45), 56, 56), sun = emptied(jobs.sun, 58, 58) }
  jobs.run()
  local use = from_checkpoint "calibrate = { leads = 1 }, forecast = { starts = 20 }"
  weather { temperature = emptied(jobs.temperature, 48, 53) }
  t.contains(use(2), "calibrate: ", missing:format("temperature", "valid"))
  weather { height = emptied(height, 0, 0) }
  t.contains(use(2, "calibrate=false"), 'forecast: weather.nc: "height" is missing everywhere')
end)

t.test("a field that float32 would flatten is refused, and its offset gives what the small field gives", function()
  local function ripple(hour, y, x) return (jobs.temperature(hour, y, x) - 280) / 6000 end
  local function raised(hour, y, x) return 1e5 + ripple(hour, y, x) end
  jobs.config "config.report = false"
  weather { temperature = ripple }
  jobs.run "output=small"
  weather { temperature = raised }
  t.contains(jobs.refused(), '"temperature" varies by only 0.002', "data.offset = { temperature = -100000 }")
  t.contains(jobs.refused "data.offset=1e6", "data.offset = { temperature = -100000 }")
  jobs.run "data.offset={temperature=-100000}"
  local expected = jobs.score("small", "persistence", "rmse", 1, 1, "temperature")
  t.near(jobs.score("runs/job", "persistence", "rmse", 1, 1, "temperature") / expected, 1, 1e-5)
  t.near(jobs.tensor("runs/job/forecast.nc", "temperature"), jobs.tensor("small/forecast.nc", "temperature"), 1e-7)
  local use = from_checkpoint "forecast = {}"
  t.contains(use(2), "trained with data.offset = { temperature = -100000 }")
  use(0, "data.offset={temperature=-100000}")
  jobs.run("output=accepted", "data.offset={temperature=0}")
  weather { height = raised }
  t.contains(jobs.refused "output=other", "data.offset = { height = -100000 }")
end)

t.test("an offset follows the scale, and may be for one channel of an array of wide integers", function()
  local steps = (ac.randn({ 10, 4, 4, 4, 2 }, { seed = 1 }) * 50):cast "int64"
  local stored = (steps:cast "float64" + ac.tensor({ 4e12, 0 }, { dtype = "float64" })):cast "int64"
  ac.write(t.path "a.h5", { data = stored })
  local data = { path = t.path "a.h5", scale = 0.5 }
  t.raises(function() series.run { data = data } end, "data.offset = { field_0 = -2000000000000 }")
  data.offset = { field_0 = -2e12 }
  t.equal(ac.open(data):read(3, 1, 4), (steps:cast "float32" / 2):totable()[3])
  forecasts.data()
  t.equal(ac.open({ path = t.path "truth.nc", offset = -273 }):read(1, 1, 1):min():item(), -283)
end)
