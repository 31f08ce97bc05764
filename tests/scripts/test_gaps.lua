-- Gaps: times that are absent and frames that are missing everywhere, which nothing crosses or counts.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local NAN = 0 / 0
local QUIET = "config.report = false; config.forecast = nil; "
local CHECKPOINT = "checkpoint=runs/job/checkpoints/best.h5"

local function hours_without(last, ...)
  local absent, hours = {}, {}
  for _, hour in ipairs { ... } do
    absent[hour] = true
  end
  for hour = 0, last do
    if not absent[hour] then hours[#hours + 1] = hour end
  end
  return hours
end

local function ramp(hour, y, x) return hour + y + x / 8 end

local function emptied(field, ...)
  local empty = {}
  for _, hour in ipairs { ... } do
    empty[hour] = true
  end
  return function(hour, y, x) return empty[hour] and NAN or field(hour, y, x) end
end

local function write(field, hours)
  return jobs.weather("weather.nc", { hours = hours, fields = { { "temperature", field, "K" } } })
end

local function hour_of(frame) return frame[1][1][1]:item() - ramp(0, 1, 1) end

local function starts_of(set)
  local hours = {}
  for i = 1, #set do
    hours[i] = hour_of(set[i].input_fields[-1])
  end
  return hours
end

local function valid_hours(folder)
  local times, hours = jobs.tensor(folder .. "/forecast.nc", "valid_time")[1]:totable(), {}
  local start = jobs.tensor(folder .. "/forecast.nc", "start")[1]:item()
  for i, time in ipairs(times) do
    hours[i] = (time - start) / 3600
  end
  return hours
end

t.test("no window of a data set crosses a gap of either kind, but a step under 1.5 is one step", function()
  local path = write(emptied(ramp, 8), { 0, 1, 2, 3.5, 4.5, 5.75, 7, 8, 9, 10, 11, 12 })
  t.equal(starts_of(ac.dataset { path = path, inputs = 2 }), { 1, 4.5, 5.75, 10, 11 })
  t.equal(#ac.dataset { path = path, inputs = 2, find_gaps = false }, 8)
  t.raises(function() ac.dataset { path = path, inputs = 4 } end, "gaps leave", "the gap from 2020-01-01T02:00:00")
  t.contains(select(2, t.autocast("inspect", path)), "gaps in time")
end)

t.test("time_stride keeps to its hours, and data.step says what is a gap", function()
  local path = write(ramp, hours_without(24, 1, 2, 9, 13))
  t.equal(starts_of(ac.dataset { path = path, time_stride = 3 }), { 0, 3, 12, 15, 18, 21 })
  path = write(ramp, { 0, 1, 3, 5, 7, 8, 10 })
  t.equal(ac.open(path).step, "2 hours")
  t.equal(starts_of(ac.dataset { path = path, step = "1h" }), { 0, 7 })
  t.raises(function() ac.open { path = path, step = "6h" } end, "data.step", "data.time_stride")
  t.raises(function() ac.open { path = path, step = "soon" } end, "data.step", "no length of time")
end)

t.test("a date that is missing everywhere gives the run that leaving it out gives, also on ranks", function()
  jobs.config(QUIET .. [[
    config.data.split = { train = "2020-01-01", valid = "2020-01-02", test = "2020-01-03" }
    config.train, config.residual = { epochs = 2, batch_size = 4, validate_every = 4 }, true
    config.evaluate.every, config.evaluate.climatology = 2, "mean"
  ]])
  write(jobs.temperature, hours_without(71, 9, 10, 30, 60))
  local lost = jobs.run "output=absent"
  t.contains(lost, "gaps cost 2 of the 20 windows of 3 frames in the train part")
  write(emptied(jobs.temperature, 9, 10, 30, 60), hours_without(71))
  t.contains(jobs.run(), "gaps cost 4 of the 22 windows", '"temperature" is missing everywhere in frame 10')
  t.equal(jobs.weights "runs/job/checkpoints/last.h5", jobs.weights "absent/checkpoints/last.h5")
  for _, source in ipairs { "model", "persistence", "climatology" } do
    t.equal(jobs.score("runs/job", source, "rmse", 1, 3), jobs.score("absent", source, "rmse", 1, 3))
  end
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "output=shared"))
  t.near(jobs.score("shared", "model", "rmse", 1, 3), jobs.score("absent", "model", "rmse", 1, 3), 1e-4)
end)

t.test("baselines and the size of a change take no step across a gap", function()
  write(ramp, hours_without(99, 5, 6, 7, 66, 67, 85))
  jobs.config(QUIET .. "config.data.split.test = { 70, -1 }; config.residual = true")
  jobs.run()
  t.near(jobs.score("runs/job", "persistence", "rmse", 3), 3, 1e-5)
  t.near(jobs.tensor("runs/job/checkpoints/best.h5", "statistics/output_std"):item(), 1, 1e-6)
  -- The frames of the day before lie beyond other gaps.
  jobs.run "evaluate.starts={'2020-01-04T08:00'}"
  t.near(jobs.score("runs/job", "cycle", "rmse", 1, 3), 24, 1e-5)
  t.contains(jobs.refused "evaluate.starts={'2020-01-04T10:00'}", "would cross the gap")
end)

t.test("a stopped training resumes past its empty frames, which thinned validation avoids too", function()
  write(emptied(jobs.temperature, 3, 20, 44))
  jobs.config(QUIET .. [[
    local getenv = require("autocast.base.watch").original(os.getenv)
    config.train = { epochs = 3, batch_size = 4, valid_samples = 2, checkpoint_every = 2 }
    function config.train.on_step(state)
      if state.step == 11 and getenv "STOPS" then io.popen("kill -TERM $PPID"):close() end
    end
  ]])
  jobs.run "output=unbroken"
  assert(t.shell(("STOPS=1 %s run job.lua"):format(t.quote(t.program))) ~= 0)
  t.contains(jobs.run(), "resuming after step")
  t.equal(jobs.weights "runs/job/checkpoints/last.h5", jobs.weights "unbroken/checkpoints/last.h5")
  t.equal(t.read "runs/job/scores.csv", t.read "unbroken/scores.csv")
  t.equal(jobs.csv "runs/job/history.csv"[24].step, 24)
  t.contains(jobs.run "train.epochs=4", "going on to 32 steps, from a run of 24")
end)

t.test("the first start is the first whole one, and a rollout to the end stops at a gap", function()
  write(emptied(jobs.temperature, 50, 57))
  local config = load("return " .. jobs.CONFIG)()
  config.data.path, config.output, config.report, config.forecast = t.path "weather.nc", t.path "job", false, nil
  config.evaluate.leads = "all"
  for _ = 1, 2 do
    local scores = ac.run(config).scores
    t.equal(scores.leads, 4)
    t.equal(scores.model.rmse, jobs.score("job", "model", "rmse", 1, 4))
  end
end)

t.test("a forecast's dates, clocks and forcings go on through a gap, but its inputs cross none", function()
  local fields = { { "temperature", jobs.temperature, "K" }, { "sun", jobs.sun } }
  jobs.prepare('config.report, config.data.forcings = false, { "sun", "time_of_day" }', { fields = fields })
  jobs.run "forecast.leads=5"
  jobs.weather("holed.nc", { fields = fields, hours = hours_without(59, 53, 54) })
  jobs.weather("patch.nc", { fields = fields, hours = { 53, 54 } })
  t.write("use.lua", "return { data = { path = 'holed.nc' }, report = false, forecast = { starts = 52, leads = 5 } }")
  local function use(status, ...) return (jobs.exits(status, t.autocast("run", "use.lua", CHECKPOINT, ...))) end
  t.contains(use(2), 'no forcing "sun"', "2020-01-03T05:00:00", "the gap from")
  t.contains(use(2, "forecast.starts=54"), "would cross the gap from 2020-01-03T04:00:00 to 2020-01-03T07:00:00")
  use(0, "forecast.forcing_path=patch.nc")
  t.equal(valid_hours "runs/use", { 1, 2, 3, 4, 5 })
  local function forecast(folder) return jobs.tensor(folder .. "/forecast.nc", "temperature") end
  t.equal(jobs.distance(forecast "runs/use", forecast "runs/job"), 0)
  jobs.exits(0, t.autocast("score", "runs/job/forecast.nc", "data.path=holed.nc", "output=scored"))
  t.equal(jobs.score("scored", "model", "rmse", 1) > 0, true)
  t.raises(function() jobs.score("scored", "model", "rmse", 2) end, "no rmse")
end)

t.test("a run without a config fits its windows and its start between the gaps", function()
  write(emptied(jobs.temperature, 95, 119), hours_without(119, 30, 101, 113))
  t.contains(jobs.exits(0, t.autocast("run", "weather.nc", "train.steps=2", "report=false")), "gaps cost")
end)
