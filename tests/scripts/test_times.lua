-- Time coordinates as files have them, and dates in splits and starts.
local ac = require "autocast"
local forecasts = require "forecasts"
local jobs = require "jobs"
local netcdf = require "netcdf"
local t = require "testing"

local DAY, HOURS = 86400, "hours since 1970-01-01"
local X = { "x", { 1, 2 } }

-- The time and the first value of each frame.
local function frames_of(options)
  options.leads = 0
  local set, times, values = ac.dataset(options), {}, {}
  for i = 1, #set do
    times[i], values[i] = set[i].origin.time:item(), set[i].input_fields:reshape({ -1 })[1]:item()
  end
  return times, values
end

local function scaled(list, factor)
  local result = {}
  for i, value in ipairs(list) do
    result[i] = value * factor
  end
  return result
end

local function series(name, times, units, field, value)
  value = value or function(at) return at.time + at.x end
  forecasts.write(name, { { "time", times, units or HOURS }, X }, { { field or "u", "time x", value } })
  return t.path(name)
end

t.test("single precision is rounded to the hours that it stands for", function()
  local days, hours = {}, forecasts.range(24 * 17000, 24 * 17000 + 30)
  for i, hour in ipairs(hours) do
    days[i] = ("f"):unpack(("f"):pack(hour / 24 + 25567))
  end
  t.equal(frames_of { path = series("a.nc", days, "days since 1900") }, scaled(hours, 3600))
end)

t.test("WRF's Times date the frames, whatever XTIME says", function()
  local dimensions = { { "Time", 2 }, { "x", 1 }, { "DateStrLen", 19 } }
  local variables = {
    { "T2", { "Time", "x" }, { 1, 2 }, { coordinates = "XTIME" } },
    { "XTIME", { "Time" }, { 0, 60 }, "minutes since simulation start" },
    { "Times", { "Time", "DateStrLen" }, { "1970-01-02_00:00:00", "1970-01-02_01:00:00" } },
  }
  t.equal(frames_of { path = t.write("wrf.nc", netcdf(dimensions, variables)) }, { DAY, DAY + 3600 })
end)

t.test("forecasts are dated by their valid times, whether the file states them or not", function()
  local function write(steps, states)
    local time = { "time", { 0, 12, 24 }, { units = HOURS, standard_name = "forecast_reference_time" } }
    local function value(at) return 100 * at.time + at.step end
    local variables = { { "u", "step time x", value, { coordinates = states and "valid_time" or nil } } }
    variables[2] = states and { "valid_time", "time step", function(at) return at.time + at.step end, HOURS } or nil
    forecasts.write("in.nc", { time, { "step", steps, "hours" }, X }, variables)
    return t.path "in.nc"
  end
  for _, states in ipairs { true, false } do
    local path = write({ 6, 12 }, states)
    t.equal(
      { frames_of { path = path } },
      { scaled({ 6, 12, 18, 24, 30, 36 }, 3600), { 6, 12, 1206, 1212, 2406, 2412 } }
    )
    t.equal(frames_of { path = path, select = { step = 6 } }, scaled({ 6, 18, 30 }, 3600))
    t.equal(frames_of { path = path, select = { time = 12 } }, scaled({ 18, 24 }, 3600))
    t.equal(frames_of { path = write({ 48 }, states) }, scaled({ 48, 60, 72 }, 3600))
    path = write({ 0, 6, 12 }, states)
    t.raises(function() ac.open(path) end, "1970-01-01T12:00:00 is repeated", "data.select = { step")
  end
end)

t.test("frames that a restart repeats count once, unless they differ", function()
  series("run1.nc", { 0, 1, 2, 3, 2, 3, 4, 7 })
  series("run2.nc", { 4, 5, 6, 7, 8 })
  local times, values = frames_of { path = t.path "run*.nc" }
  t.equal({ times, values }, { scaled(forecasts.range(0, 8), 3600), forecasts.range(1, 9) })
  series("run3.nc", { 8, 9 }, HOURS, "u", function() return 0.5 end)
  t.raises(function() ac.open(t.path "run*.nc") end, "run2.nc and ", "08:00:00 is repeated, and u differs")
  t.raises(function() ac.open(series("back.nc", { 0, 2, 1 })) end, "time goes back")
end)

t.test("a date that one variable's file lacks is a gap in all, and times without dates have gaps too", function()
  series("in_u.nc", { 0, 1, 2, 4, 5, 6 })
  series("in_v.nc", { 0, 1, 2, 3, 4, 6 }, HOURS, "v")
  t.equal({ frames_of { path = t.path "in_*.nc" } }, { scaled({ 0, 1, 2, 4, 6 }, 3600), { 1, 2, 3, 5, 7 } })
  t.equal(#ac.dataset { path = t.path "in_*.nc" }, 2)
  t.equal(#ac.dataset { path = series("plain.nc", { 0, 0.1, 0.2, 0.5, 0.6 }, "s") }, 3)
end)

local function forecast_days(days)
  series("in.nc", days, "days since 1970-01-01")
  local config =
    { data = { path = t.path "in.nc" }, processor = { type = "fno", modes = { 1 }, width = 2, layers = 1 } }
  config.output, config.report, config.forecast = t.path("run" .. #days), false, { leads = 4 }
  ac.run(config)
  return scaled(ac.read(config.output .. "/forecast.nc", "forecast_period"):reshape({ -1 }):totable(), 1 / DAY)
end

t.test("dekads and 8-day composites go on by their own calendars", function()
  t.near(ac.tensor(forecast_days { 0, 10, 20, 31, 41 }), ac.tensor { 10, 18, 28, 38 }, 1e-6)
  t.near(ac.tensor(forecast_days { 344, 352, 360, 365, 373, 709, 717 }), ac.tensor { 8, 13, 21, 29 }, 1e-6)
end)

t.test("a split takes dates, and the last takes in all of its day, month or year", function()
  local path = series("in.nc", forecasts.range(0, 799.5, 0.5), "days since 1970-01-01")
  local function parts(split) return ac.open({ path = path, split = split }).parts end
  local split = { train = "1970", valid = { "1971-01", "1971-02" }, test = { "1972-03-01", -1 } }
  t.equal(parts(split), { by = "time", train = 730, valid = 118, test = 20 })
  t.equal(parts({ train = { "1960", "1970-01-02T00:00" } }).train, 3)
  t.raises(function() parts { train = { "1970", "1971" }, test = "1971-12" } end, "data.split.test", "overlaps train")
  t.raises(function() parts { train = "1980" } end, "data.split.train", "holds no frame", "runs from 1970-01-01")
  t.raises(function() parts { train = "197o" } end, "data.split.train", "is not a date")
  t.raises(function() parts { train = "1970", test = 0.5 } end, "mixed")
  t.raises(function() parts { train = "1970", by = "trajectory" } end, "data.split.by")
end)

t.test("a range of starts keeps to its hours, and passes over those that do not fit", function()
  local hours = forecasts.range(0.5, 71.5)
  table.remove(hours, 25)
  local function spoiled(hour, y, x) return hour == 47.5 and 0 / 0 or jobs.temperature(hour, y, x) end
  jobs.prepare("config.report, config.train = false, nil", { hours = hours, fields = { { "temperature", spoiled } } })
  local function frames(starts)
    jobs.run("evaluate=false", "forecast.starts=" .. starts)
    return jobs.tensor("runs/job/forecast.nc", "frame"):totable()
  end
  t.equal(frames "{ from = '2020-01-02', to = '2020-01-03', every = '12h' }", { 36, 60 })
  t.equal(frames "{ '2020-01-01T05', { from = '2020-01-03T20', every = 2 } }", { 6, 68, 70 })
  t.contains(jobs.run "evaluate.starts={ to = '2020-01-03', every = '3h' }", "evaluate.starts: a range gives 2 starts")
  t.contains(jobs.refused "forecast.starts={ every = '90min' }", "no multiple of the time step")
  t.contains(jobs.refused "forecast.starts={ from = '2021' }", "forecast.starts", "has no frame")
  t.contains(jobs.refused "forecast.starts={ form = '2021' }", "from")
end)
