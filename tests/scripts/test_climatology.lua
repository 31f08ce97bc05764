-- The baselines that know the cycles, and anomalies from them.
local ac = require "autocast"
local forecasts = require "forecasts"
local jobs = require "jobs"
local ranks = require "ranks"
local series = require "series"
local t = require "testing"

local function of(result, source, score, lead) return result.scores:get(score, { source = source, lead = lead }) end
local function settled(result) return dofile(result.output .. "/config.lua").evaluate.climatology end
local function daily(at) return 280 + (5 + at.x) * math.sin(2 * math.pi * at.time / 24) end
local function seasonal(period)
  return function(at) return 280 + (10 + at.y) * math.cos(2 * math.pi * at.time / period + at.x) end
end
local function noisy(cycle)
  local noise = series.noise()
  return function(at) return cycle(at) + noise() end
end

-- A forecast of the cycle itself, from each of these times.
local function write_cycle(time, first, cycle)
  local step, starts = time[2][2] - time[2][1], { table.unpack(time[2], first, #time[2] - 1) }
  local unit = type(time[3]) == "table" and "days" or "hours"
  local coordinates = { { "init_time", starts, time[3] }, { "lead_time", { step }, unit }, series.Y, series.X }
  local function value(at) return cycle { time = at.init_time + at.lead_time, x = at.x, y = at.y } end
  forecasts.write("other.nc", coordinates, { { "t", "init_time lead_time y x", value, "K" } })
end

local function score_cycle(...)
  local log =
    jobs.exits(0, t.autocast("score", "other.nc", "data.path=a.nc", "scores={acc,rmse}", "output=scored", ...))
  return jobs.score("scored", "model", "acc", 1), jobs.score("scored", "climatology", "rmse", 1), log
end

t.test("knowing the cycle of a day or a year is no skill, however few cycles there are", function()
  for _, case in ipairs {
    { series.hours(720), daily, "by time of day" },
    { series.hours(240, 0.5), daily, "by time of day" },
    { series.months(300), seasonal(360), "by time of year" },
    { series.days(1200), seasonal(365), "by time of year" },
    {
      series.hours(2400, 12),
      function(at) return daily { time = at.time + 6, x = at.x } + seasonal(8766)(at) end,
      "by time of year and of day",
    },
  } do
    local time, cycle, kind = table.unpack(case)
    series.write("a.nc", time, noisy(cycle))
    write_cycle(time, math.floor(0.9 * #time[2]), cycle)
    local acc, rmse, log = score_cycle()
    t.contains(log, "climatology: " .. kind .. ",")
    assert(math.abs(acc) < (#time[2] < 400 and 0.15 or 0.1), ("%s: acc is %g"):format(kind, acc))
    t.near(rmse, 1, 0.04)
    t.contains(t.read "scored/findings.txt", "better than a baseline at", "for climatology")
    assert(score_cycle "climatology=mean" > 0.8)
    t.contains(t.read "scored/findings.txt", '"mean" leaves out the cycle')
  end
end)

t.test("a cycle that is no sum of a few waves is not smoothed away", function()
  local function spike(at) return 280 + (at.time % 24 == 12 and 20 or 0) end
  series.write("a.nc", series.hours(240), noisy(spike))
  t.near(of(series.run { evaluate = {} }, "climatology", "rmse"), math.sqrt(1 + 1 / 8), 0.05)
end)

t.test("the mean is that of the same hour in the training part, in memory or on disk, on any ranks", function()
  local function value(at) return math.floor(at.time / 24) + 100 * (at.time % 24 % 5) end
  series.write("a.nc", series.hours(24 * 14), value)
  local split = { train = { 1, 24 * 12 }, test = { 24 * 13, 24 * 14 } }
  for _, megabytes in ipairs { 256, 0 } do
    local result =
      series.run { data = { split = split, cache_megabytes = megabytes }, evaluate = { scores = { "mae", "crps" } } }
    t.equal(settled(result), "time_of_day")
    t.near(of(result, "climatology", "mae"), 13 - 5.5, 1e-5)
    -- Twelve members 0 to 11 are on average (12 ^ 2 - 1) / (3 * 12) apart.
    t.near(of(result, "climatology", "crps"), 13 - 5.5 - 143 / 72, 1e-5)
    t.near(of(result, "cycle", "mae"), 1, 1e-6)
  end
  t.write(
    "job.lua",
    [[return { data = { path = "a.nc", split = { train = { 1, 288 }, test = { 312, 336 } } },
    processor = { type = "fno", modes = { 2, 2 }, width = 2, layers = 1 }, evaluate = {}, report = false }]]
  )
  jobs.exits(0, ranks.autocast(2, "run", "job.lua"))
  t.near(jobs.score("runs/job", "climatology", "mae", 1), 13 - 5.5, 1e-5)
end)

t.test("a cycle counts once the training part covers it twice", function()
  series.write("a.nc", series.months(40), noisy(seasonal(360)))
  local function run(last, choice)
    return series.run {
      data = { split = { train = { 1, last }, test = { 25, 40 } } },
      evaluate = { climatology = choice },
    }
  end
  t.equal(settled(run(24)), "time_of_year")
  local short = run(22)
  t.equal(settled(short), "mean")
  t.contains(series.findings(short), "does not cover the year twice")
  t.raises(function() run(22, "time_of_year") end, "evaluate.climatology", "at least twice")
  t.raises(function() run(24, "montly") end, "evaluate.climatology", "montly")
end)

t.test("on white noise no model beats the climatology's members", function()
  ac.write(t.path "noise.h5", { data = ac.randn({ 10, 30, 16, 16, 1 }, { seed = 1 }) })
  local result = series.run {
    data = { path = t.path "noise.h5" },
    processor = { type = "times", factor = 0 },
    evaluate = { members = 16, scores = { "crps", "ssr", "rmse" } },
  }
  -- A standard normal's CRPS is 1 / sqrt(pi), and that of M members larger by 1 / M.
  t.near(of(result, "climatology", "crps"), 1.02 / math.sqrt(math.pi), 0.015)
  t.near(of(result, "climatology", "ssr"), 1, 0.03)
  t.equal(result.scores:horizon("crps", { baseline = "climatology" }), 1)
  t.equal(result.scores.cycle, nil)
end)

t.test("three years of months still give members that are not flattering", function()
  series.write("a.nc", series.months(60), noisy(seasonal(360)))
  local result = series.run { data = { split = { 0.6, 0, 0.4 } }, evaluate = { scores = "crps" } }
  -- Three members alone would score 0.75.
  t.near(of(result, "climatology", "crps"), 0.64, 0.04)
end)

t.test("cycle is the latest known frame of the same phase", function()
  series.write(
    "a.nc",
    series.hours(60, 6),
    function(at) return at.x == 1 and at.time % 48 == 0 and 0 / 0 or at.time end
  )
  local result =
    series.run { data = { split = { 0.5, 0, 0.5 }, crop = { x = { 2, 8 } } }, evaluate = { leads = 9, scores = "mae" } }
  for lead, hours in ipairs { 24, 24, 24, 24, 48, 48, 48, 48, 72 } do
    t.near(of(result, "cycle", "mae", lead), hours, 1e-6)
  end
  local gappy = series.run { data = { split = { 0.5, 0, 0.5 } }, evaluate = { leads = 2, scores = "mae" } }
  t.near(of(gappy, "cycle", "mae", 2), 24, 0.5)
  series.write("a.nc", series.hours(20), daily)
  t.equal(series.run({ evaluate = {} }).scores.cycle, nil)
end)

t.test("ERA5's cycle, and the global months' climatology, have the values that xarray gives", function()
  local split = { train = { 1, 520 }, valid = { 521, 600 }, test = { 601, 744 } }
  local data = { path = t.real_data "real/era5_t2m_uk_2019-03.nc", inputs = 2, weights = "none", split = split }
  local fno = { type = "fno", modes = { 2, 2 }, width = 2, layers = 1 }
  local result =
    series.run { data = data, processor = fno, evaluate = { leads = 24, scores = "mae", diagnostics = false } }
  t.near(
    { of(result, "cycle", "mae", 1), of(result, "cycle", "mae", 6), of(result, "cycle", "mae", 24) },
    { 0.9308, 0.9728, 1.0715 },
    1e-4
  )
  data = { path = t.real_data "real/global/access_25y", fields = "tas" }
  result = series.run { data = data, evaluate = { leads = 6, scores = { "rmse", "acc" } } }
  t.near(of(result, "climatology", "rmse", 6), 1.32, 0.01)
  assert(math.abs(of(result, "persistence", "acc", 6)) < 0.05)
end)

t.test("a file gives the climatology, as a table or as a series", function()
  local function value(at) return 280 + at.x + at.hour + 100 * at.day end
  local function at_time(at) return value { x = at.x, hour = at.time % 24, day = math.floor(at.time / 24) + 1 } + 2 end
  series.write("a.nc", series.hours(40, 6), at_time)
  local hour, day = { "hour", { 0, 6, 12, 18 } }, { "dayofyear", forecasts.range(1, 366), as = "day" }
  local backwards = { "x", forecasts.range(8, 1, -1) }
  forecasts.write("normal.nc", { hour, day, series.Y, backwards }, { { "t", "hour dayofyear y x", value, "K" } })
  local function run(output)
    return series.run { output = output, evaluate = { climatology = t.path "normal.nc", scores = { "mae", "acc" } } }
  end
  t.near(of(run(t.path "kept"), "climatology", "mae"), 2, 1e-6)

  local function of_hour(at) return value { x = at.x, hour = at.hour or at.time % 24, day = 0 } end
  series.write("a.nc", series.hours(40, 6), function(at) return of_hour(at) + 3 end)
  forecasts.write("normal.nc", { hour, series.Y, series.X }, { { "t", "hour y x", of_hour, "K" } })
  t.near(of(run(t.path "kept"), "climatology", "mae"), 3, 1e-6)
  for _, frames in ipairs { 4, 24 } do
    series.write("normal.nc", series.hours(frames, 6), function(at) return of_hour(at) + frames end)
    t.near(of(run(t.path "kept"), "climatology", "mae"), frames - 3, 1e-6)
  end

  series.write(
    "normal.nc",
    { "time", { 240, 246, 228, 234 }, forecasts.SINCE },
    function(at) return of_hour(at) + 5 end
  )
  t.near(of(run(t.path "kept"), "climatology", "mae"), 2, 1e-6)

  local absolute = { "time", { 20200111, 20200111.25, 20200110.5, 20200110.75 }, "day as %Y%m%d.%f" }
  series.write("normal.nc", absolute, function(at) return of_hour { x = at.x, hour = at.time % 1 * 24 } + 7 end)
  t.near(of(run(t.path "kept"), "climatology", "mae"), 4, 1e-6)

  forecasts.write("normal.nc", { { "hour", { 0, 12 } }, series.Y, series.X }, { { "t", "hour y x", of_hour, "K" } })
  t.raises(run, "evaluate.climatology", "no mean for 2020-01-01T06")
  forecasts.write("normal.nc", { hour, series.Y, series.X }, { { "t", "hour y x", of_hour, "degC" } })
  t.raises(run, "evaluate.climatology", "degC")
end)

t.test("monthly means are interpolated for daily data", function()
  series.write("a.nc", series.days(100), seasonal(365))
  local function of_month(at) return seasonal(12) { time = at.month - 0.5, x = at.x, y = at.y } end
  forecasts.write(
    "normal.nc",
    { { "month", forecasts.range(1, 12) }, series.Y, series.X },
    { { "t", "month y x", of_month, "K" } }
  )
  local result = series.run { data = { split = { 0.1, 0, 0.9 } }, evaluate = { climatology = t.path "normal.nc" } }
  -- Steps from month to month would leave 1.4.
  assert(of(result, "climatology", "rmse") < 0.4)
end)
