-- `autocast score`.
local ac = require "autocast"
local jobs = require "jobs"
local netcdf = require "netcdf"
local t = require "testing"

local function score(status, ...)
  return jobs.exits(status, t.autocast("score", "other.nc", "data.path=weather.nc", ...))
end

t.test("our own forecast gets the evaluate stage's numbers", function()
  local function with_gap(hour, y, x) return y == 2 and x == 3 and 0 / 0 or jobs.temperature(hour, y, x) end
  jobs.prepare(
    [[config.train, config.processor.noise, config.data.weights = nil, 2, "latitude"
    config.forecast = { starts = { 52, 53, 55, 56, 57 }, leads = 3, members = 3 }
    config.evaluate = { starts = config.forecast.starts, leads = 3, members = 3, windows = { { 2, 3 } } }]],
    { fields = { { "t", with_gap, "K" }, { "<b>=x y", jobs.rain, "mm" } }, latitudes = { 75, 60, 45, 30, 15, 0 } }
  )
  jobs.run()
  local arguments =
    { "data.path=weather.nc", "data.weights=latitude", "windows={{2,3}}", "output=scored", "data.split={train={1,40}}" }
  local _, out = jobs.exits(0, t.autocast("score", "runs/job/forecast.nc", table.unpack(arguments)))
  t.contains(out, "t (K)", "crps", "ssr", "persistence")
  t.equal(jobs.list "scored", "diagnostics.h5 findings.txt horizons.csv intervals.csv scores.csv")
  for _, file in ipairs { "/scores.csv", "/intervals.csv", "/horizons.csv" } do
    assert(#jobs.csv("scored" .. file) > 0)
    t.near(jobs.csv("scored" .. file), jobs.csv("runs/job" .. file), 1e-6)
  end
  t.near(jobs.tensor("scored/diagnostics.h5", "coverage"), jobs.tensor("runs/job/diagnostics.h5", "coverage"), 1e-9)

  local function refused(...) return (jobs.exits(2, t.autocast("score", "runs/job/forecast.nc", ...))) end
  t.contains(refused("data.path=weather.nc", "output=runs/job"), "is a run folder")
  jobs.weather("slow.nc", { step = 3, fields = { { "t", with_gap, "K" } }, latitudes = { 75, 60, 45, 30, 15, 0 } })
  local log = jobs.exits(0, t.autocast("score", "runs/job/forecast.nc", "data.path=slow.nc"))
  t.contains(log, "starts 2, leads 1", "4 of 6 frames are left out", "step is 3 hours")
end)

t.test("without dates, starts are matched by trajectory and frame", function()
  ac.write(t.path "data.h5", { data = ac.randn({ 4, 8, 6, 8, 2 }, { seed = 1 }) })
  jobs.config [[config.data = { path = "data.h5", split = { train = { 1, 2 }, test = { 3, 4 } } }
    config.train, config.forecast = nil, { starts = { { 4, 2 }, { 3, 5 } }, leads = 3 }
    config.evaluate = config.forecast]]
  jobs.run()
  jobs.exits(
    0,
    t.autocast("score", "runs/job/forecast.nc", "data.path=data.h5", "data.split={train={1,2}}", "output=scored")
  )
  t.near(jobs.csv "scored/scores.csv", jobs.csv "runs/job/scores.csv", 1e-6)
end)

-- Another system's file over (lon, step, lat, time), north first, with no members. It is too warm by its lead.
local function write_other(changes)
  changes = changes or {}
  local hours, steps, values, longitudes = changes.hours or { 10, 57, 200 }, changes.steps or { 0, 1, 3 }, {}, {}
  for x = 1, jobs.COLUMNS do
    longitudes[x] = 45 * (x - 1) + (changes.shift or 0)
    for _, step in ipairs(steps) do
      for y = 6, 1, -1 do
        for _, hour in ipairs(hours) do
          values[#values + 1] = jobs.temperature(hour + step, y, x) + step
        end
      end
    end
  end
  local file = netcdf({ { "lon", jobs.COLUMNS }, { "step", #steps }, { "latitude", 6 }, { "time", #hours } }, {
    { "lon", { "lon" }, longitudes, "degrees_east" },
    { "step", { "step" }, steps, changes.step_units or "hours" },
    { "latitude", { "latitude" }, { 75, 60, 45, 30, 15, 0 }, "degrees_north" },
    { "time", { "time" }, hours, changes.time_units or "hours since 2020-01-01" },
    { changes.name or "temperature", { "lon", "step", "latitude", "time" }, values, changes.units or "K" },
  })
  t.write("other.nc", file)
  return file
end

t.test("another system's layout is matched, and what the data lack is reported", function()
  jobs.weather("weather.nc", { fields = { { "sun", jobs.sun, "W" }, { "temperature", jobs.temperature, "K" } } })
  write_other()
  local log = score(0, "output=scored", "evaluate.scores=mae")
  t.contains(t.read "scored/findings.txt", "1 of 3 starts are left out")
  t.contains(log, "1 of 3 starts are left out", "1 of 4 frames are left out")
  t.near({ jobs.score("scored", "model", "mae", 1), jobs.score("scored", "model", "mae", 3) }, { 1, 3 }, 1e-4)
  t.raises(function() jobs.score("scored", "model", "mae", 2) end, "no mae")
  t.equal(jobs.tensor("scored/diagnostics.h5", "sample/leads"):totable(), { 1, 3 })
  local before = jobs.list "."
  t.contains(select(2, score(0)), "for temperature (K)", "1.000", "3.000")
  t.equal(jobs.list ".", before)
end)

t.test("what does not fit is refused", function()
  jobs.weather "weather.nc"
  for _, case in ipairs {
    { { units = "degC" }, '"degC"', '"K"' },
    { { shift = 5 }, "not on the grid", "lon" },
    { { name = "t2m" }, "t2m", "temperature" },
    { { hours = { 500 } }, "none of its starts" },
    { { steps = { 1, 1 } }, "lead 1 twice" },
    { { step_units = "furlongs" }, "furlongs" },
  } do
    write_other(case[1])
    t.contains(score(2), "other.nc", table.unpack(case, 2))
  end
  local whole = write_other()
  t.contains(score(2, "scores=ssr"), "2 members")
  t.contains(score(2, "scores=acc", "data.split={test=1}"), "needs a climatology")
  t.contains(score(2, "evaluate.leads=2"), "takes no evaluate.leads")
  t.contains(jobs.exits(2, t.autocast("score", "other.nc")), "data.path")
  t.contains(jobs.exits(2, t.autocast("score", "weather.nc", "data.path=weather.nc")), "only time coordinate")
  t.write("other.nc", whole:sub(1, -100))
  t.contains(score(2), "other.nc")
  t.contains(select(2, jobs.exits(0, t.autocast("help", "score"))), "FORECAST.nc", "crps")
end)
