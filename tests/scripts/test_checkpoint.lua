-- Forecasting from a saved model and new data.
local jobs = require "jobs"
local t = require "testing"

local TEMPERATURE, SUN = { "temperature", jobs.temperature, "K" }, { "sun", jobs.sun, "W m-2" }

local function prepare()
  jobs.prepare('config.data.forcings = { "sun", "time_of_day" }', { fields = { TEMPERATURE, SUN } })
  jobs.run "output=trained"
  t.write(
    "job.lua",
    'return { checkpoint = "trained/checkpoints/best.h5", data = { path = "new.nc" }, forecast = { leads = 3 } }'
  )
end

local function forecast(folder, name)
  return jobs.tensor((folder or "runs/job") .. "/forecast.nc", name or "temperature")
end

t.test("a forcing may lie in a file of its own, and a forcing file is read with the data's scale", function()
  prepare()
  t.shell "mkdir parts"
  jobs.weather("parts/a.nc", { from = 48, frames = 12, fields = { TEMPERATURE } })
  jobs.weather("parts/b.nc", { from = 48, frames = 12, fields = { SUN } })
  jobs.run("data.path=parts", "forecast.starts=2020-01-03T03:00")
  t.equal(forecast(), forecast "trained")
  local function halved(field)
    return { field[1], function(...) return field[2](...) / 2 end, field[3] }
  end
  jobs.weather("new.nc", { from = 48, frames = 4, fields = { halved(TEMPERATURE), halved(SUN) } })
  jobs.weather("sun.nc", { from = 52, frames = 3, fields = { halved(SUN) } })
  jobs.run("output=scaled", "data.scale=2", "forecast.forcing_path=sun.nc")
  t.equal(forecast "scaled", forecast "trained")
end)

t.test("a checkpoint gives the forecast and scores of its run, matching fields by name", function()
  prepare()
  jobs.weather("new.nc", { from = 48, frames = 12, fields = { SUN, { "rain", jobs.rain }, TEMPERATURE } })
  jobs.run "forecast.starts=2020-01-03T03:00"
  t.equal(forecast(), forecast "trained")
  t.equal(forecast(nil, "frame"), { 4 })
  t.equal(forecast(nil, "valid_time"), forecast("trained", "valid_time"))
  t.equal(jobs.exists "runs/job/checkpoints", false)
  t.contains(jobs.exits(0, t.autocast("run", "runs/job/config.lua")), "forecast: finished earlier")
  jobs.run("data.split={test={3,12}}", "evaluate.leads=3", "forecast=false")
  -- Without a training part, the climatology has no members; and the new file lacks yesterday.
  t.equal(
    t.read "runs/job/scores.csv",
    (t.read("trained/scores.csv"):gsub("climatology,crps[^\n]*\n", ""):gsub("cycle,[^\n]*\n", ""))
  )
  t.contains(t.read "runs/job/findings.txt", "no training part")
end)

t.test("forcings past the data's end come from forcing_path", function()
  prepare()
  jobs.weather("new.nc", { from = 50, frames = 2, fields = { TEMPERATURE, SUN } })
  t.contains(jobs.refused(), "sun", "forcing_path")
  jobs.weather("sun.nc", { from = 52, frames = 2, fields = { SUN } })
  t.contains(jobs.refused "forecast.forcing_path=sun.nc", "sun.nc", "2020-01-03T06:00")
  t.equal(jobs.exists "runs", false)
  jobs.weather("sun.nc", { from = 52, frames = 3, fields = { SUN } })
  jobs.run "forecast.forcing_path=sun.nc"
  t.equal(forecast(), forecast "trained")
  jobs.weather("sun.nc", { from = 52, frames = 3, fields = { { "sun", jobs.rain, "W m-2" } } })
  t.contains(jobs.run "forecast.forcing_path=sun.nc", "forecast.forcing_path changed")
  assert(jobs.distance(forecast(), forecast "trained") > 0)
end)

t.test("a new input file or checkpoint gives a new forecast", function()
  jobs.prepare 'config.data.forcings = { "time_of_day" }'
  jobs.run "output=trained"
  jobs.run("output=other", "seed=1")
  t.shell "cp trained/checkpoints/best.h5 model.h5"
  t.write("job.lua", 'return { checkpoint = "model.h5", data = { path = "new.nc" }, forecast = { leads = 3 } }')
  jobs.weather("new.nc", { from = 7, frames = 2 })
  jobs.run()
  assert(jobs.distance(forecast(), forecast "trained") > 0)
  jobs.weather("new.nc", { from = 50, frames = 2 })
  t.contains(jobs.run(), "data.path changed")
  t.equal(forecast(), forecast "trained")
  t.shell "cp other/checkpoints/best.h5 model.h5"
  t.contains(jobs.run(), "the weights changed")
  t.equal(forecast(), forecast "other")
  t.contains(select(2, jobs.exits(0, t.autocast("check", "job.lua"))), "forecast: 1 start, 3 leads")
end)

t.test("data or settings that do not fit the checkpoint are refused", function()
  prepare()
  jobs.weather("new.nc", { fields = { { "temperature", jobs.temperature, "degC" }, SUN } })
  t.contains(jobs.refused(), "new.nc", "degC", '"K"')
  jobs.weather("new.nc", { step = 6, fields = { TEMPERATURE, SUN } })
  t.contains(jobs.refused(), "new.nc", "time step", "6 hours", "1 hour")
  jobs.weather("new.nc", { fields = { SUN } })
  t.contains(jobs.refused(), "new.nc", "temperature")
  jobs.weather("new.nc", { frames = 1, fields = { TEMPERATURE, SUN } })
  t.contains(jobs.refused(), "new.nc", "needs frames")
  t.contains(jobs.refused "data.inputs=3", "data.inputs", "2")
  t.contains(jobs.refused "residual=true", "residual: the checkpoint decides")
  t.contains(jobs.refused "checkpoint=weather.nc", "weather.nc")
  t.contains(jobs.refused "checkpoint=trained/forecast.nc", "not an autocast checkpoint")
  t.contains(jobs.refused "checkpoint=trained", "trained", "folder")
  t.equal(jobs.exists "runs", false)
end)

t.test("a forecast in the folder of a trained model keeps the config of its training", function()
  prepare()
  local saved, source = t.read "trained/config.lua", assert(t.read "trained/config.source.lua")
  for start = 8, 9 do
    jobs.run("output=trained", "data.path=weather.nc", "forecast.starts=" .. start)
    t.equal({ t.read "trained/config.train.lua", t.read "trained/config.train.source.lua" }, { saved, source })
  end
  t.contains(jobs.exits(0, t.autocast("run", "trained/config.train.lua")), "train: finished earlier")
end)
