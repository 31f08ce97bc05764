-- `autocast run DATA`.
local jobs = require "jobs"
local ranks = require "ranks"
local series = require "series"
local t = require "testing"

local QUICK = { "train.steps=4", "train.warmup=0", "train.unroll=1", "evaluate.members=4", "forecast.members=4" }

local function run(status, ...) return jobs.exits(status, t.autocast("run", ...)) end
local function quick(path, ...)
  local words = { path, table.unpack(QUICK) }
  return run(0, table.unpack(table.move({ ... }, 1, select("#", ...), #words + 1, words)))
end
local function chosen(name) return dofile(t.path(("runs/%s/config.source.lua"):format(name))) end

-- Anomalies that keep `memory` of themselves from one frame to the next, on top of a cycle.
local function weather(period, memory)
  local noise, state = series.noise(), {}
  return function(at)
    local point = at.y * 10 + at.x
    state[point] = memory * (state[point] or noise()) + math.sqrt(1 - memory ^ 2) * noise()
    return 280 + 10 * math.sin(2 * math.pi * at.time / period + at.x) + at.y * state[point]
  end
end

t.test("monthly data alone give an ensemble that beats the baselines, and all of a run's files", function()
  series.write("months.nc", series.months(360), weather(360, 0.6))
  local _, out = run(0, "months.nc")
  t.contains(out, "Test scores", "calibrated")
  t.contains(jobs.list "runs/months", "calibration.h5", "forecast.nc", "report.html")
  local config = chosen "months"
  t.equal({ config.transform.t, config.data.forcings }, { { type = "anomaly", scaled = true }, { "time_of_year" } })
  for lead = 1, config.evaluate.leads do
    local ratio = jobs.score("runs/months", "model", "crps", lead)
      / jobs.score("runs/months", "climatology", "crps", lead)
    assert(ratio < (lead == 1 and 0.85 or 1.05), ("%g at lead %d"):format(ratio, lead))
  end
  local text = t.read "runs/months/config.source.lua"
  assert(select(2, text:gsub("\n", "")) < 30 and select(2, text:gsub(" %-%- ", "")) > 5, text)
  t.contains(run(0, "months.nc"), "train: finished earlier", "evaluate: finished earlier")
  t.contains(run(0, "runs/months/config.source.lua"), "train: finished earlier", "forecast: finished earlier")
end)

t.test("hourly data are seen a day at a time, and rain through a root", function()
  local noise = series.noise(2)
  local function rain() return math.max(noise() - 1, 0) ^ 2 end
  series.write("my hours.nc", series.hours(600), { { "t", weather(24, 0.9), "K" }, { 'rain -- "mm"', rain, "mm" } })
  quick "my hours.nc"
  local config = chosen "my hours"
  t.equal({ config.data.inputs, config.evaluate.leads, config.transform }, { 24, 18, { ['rain -- "mm"'] = "sqrt" } })
  assert(jobs.tensor("runs/my hours/forecast.nc", 'rain -- "mm"'):min():item() >= 0)
end)

t.test("edits and overrides are kept, and ranks choose alike", function()
  jobs.weather "weather.nc"
  quick("weather.nc", "data.inputs=3")
  t.equal(chosen("weather").data.inputs, 3)
  local edited = t.read("runs/weather/config.source.lua"):gsub("evaluate = { leads = 1", "evaluate = { leads = 2")
  t.write("runs/weather/config.source.lua", edited)
  t.contains(quick "weather.nc", "train: finished earlier", "2 leads")
  t.equal(t.read "runs/weather/config.source.lua", edited)
  quick("weather.nc", "--fresh")
  t.equal(chosen("weather").data.inputs, 2)
  jobs.exits(0, ranks.autocast(2, "run", "weather.nc", "output=shared", table.unpack(QUICK)))
  t.near(jobs.score("shared", "model", "crps", 1), jobs.score("runs/weather", "model", "crps", 1), 1e-3)
end)

t.test("another processor, a checkpoint or a forcing can be given", function()
  jobs.weather("weather.nc", { fields = { { "temperature", jobs.temperature, "K" }, { "sun", jobs.sun } } })
  quick("weather.nc", "processor=flow_matching", "data.forcings=sun", "output=flow")
  t.contains(quick("weather.nc", "processor=unet"), "processor.noise = 16")
  run(0, "weather.nc", "checkpoint=runs/weather/checkpoints/best.h5", "output=again", "evaluate.members=4")
  t.equal(jobs.score("again", "model", "crps", 1), jobs.score("runs/weather", "model", "crps", 1))
end)

t.test("check writes nothing, and data that are too short or no data are refused", function()
  jobs.weather "weather.nc"
  t.contains(select(2, jobs.exits(0, t.autocast("check", "weather.nc"))), "model: fno", "calibrate:")
  jobs.weather("short.nc", { frames = 8 })
  t.contains(run(2, "short.nc"), "short.nc is too short", "data.split")
  t.write("noise.bin", "\1\0\2\3")
  t.contains(run(2, "noise.bin"), "noise.bin")
  t.equal(jobs.list ".", "noise.bin short.nc weather.nc")
end)
