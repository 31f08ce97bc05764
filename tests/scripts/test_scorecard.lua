-- The files that the evaluate stage writes beside scores.csv.
local ac = require "autocast"
local core = require "autocast.core"
local jobs = require "jobs"
local t = require "testing"

ac.register("processor", "climbing", {
  options = { by = { type = "number", default = 1 } },
  build = function(options)
    return { parameters = {}, map = function(_, x) return x + options.by end }
  end,
})

-- Runs a model that adds a constant, on data [trajectory, time, *space, channel].
local function run(name, data, split, evaluate, by, seed)
  local axes = { "trajectory", "time", table.unpack({ "x", "y", "z" }, 1, data.ndim - 3) }
  axes[#axes + 1] = "channel"
  ac.write(t.path(name .. ".h5"), { data = data })
  return ac.run {
    output = t.path(name),
    seed = seed,
    data = { path = t.path(name .. ".h5"), axes = axes, split = split },
    normalization = "none",
    processor = { type = "climbing", by = by },
    evaluate = evaluate,
  }
end

-- Trajectory i climbs by i a frame.
local function ramps(trajectories, frames)
  local slopes, times = ac.arange(1, trajectories):cast "float32", ac.arange(1, frames):cast "float32"
  return (slopes:reshape { -1, 1, 1, 1 } * times:reshape { 1, -1, 1, 1 }):broadcast_to { trajectories, frames, 4, 1 }
end

local function interval(folder, source, lead)
  for _, row in ipairs(jobs.csv(folder .. "/intervals.csv")) do
    if row.source == source and row.field == "all" and row.first_lead == lead and row.last_lead == lead then
      return { row.low, row.high }, row.level
    end
  end
end

local BY_TRAJECTORY = { train = { 1, 1 }, test = { 2, 33 } }

t.test("the bootstrap reports its progress", function()
  local log, shares = require "autocast.base.log", {}
  local function note(task, done, total) shares[#shares + 1] = task == "bootstrap" and done / total or nil end
  core.observe(setmetatable({ progress = note }, { __index = log.OBSERVER }))
  run("watched", ramps(33, 6), BY_TRAJECTORY, { scores = "mae", leads = 3 })
  core.observe(log.OBSERVER)
  t.equal({ shares[1], shares[#shares], #shares > 8 }, { 0, 1, true })
end)

t.test("intervals over trajectories have the width that theory gives, however many starts each has", function()
  local error_of_mean = math.sqrt((32 ^ 2 - 1) / 12 / 32) -- persistence's errors are 2, 3, ..., 33
  run("wide", ramps(33, 6), BY_TRAJECTORY, { scores = "mae" })
  local bounds, level = interval("wide", "persistence", 1)
  t.equal(level, 0.95)
  t.near((bounds[2] - bounds[1]) / (2 * 1.96 * error_of_mean), 1, 0.1)
  t.near((bounds[1] + bounds[2]) / 2 / 17.5, 1, 0.02)
  t.equal(#jobs.csv "wide/intervals.csv", #jobs.csv "wide/scores.csv")

  run("half", ramps(33, 6), BY_TRAJECTORY, { scores = "mae", bootstrap_level = 0.5 })
  local half = interval("half", "persistence", 1)
  t.near((half[2] - half[1]) / (2 * 0.674 * error_of_mean), 1, 0.15)
  run("batched", ramps(33, 6), BY_TRAJECTORY, { scores = "mae", batch_size = 7 })
  t.equal(t.read "batched/intervals.csv", t.read "wide/intervals.csv")
  run("seeded", ramps(33, 6), BY_TRAJECTORY, { scores = "mae" }, 1, 5)
  assert(t.read "seeded/intervals.csv" ~= t.read "wide/intervals.csv")
end)

t.test("one series is cut into blocks as long as the leads", function()
  -- Its steps alternate in size, so every block of 4 starts has the same mean error, and single starts do not.
  local values = {}
  for frame = 1, 44 do
    values[frame] = 2 * frame + frame % 2
  end
  local series = ac.tensor(values):reshape({ 1, -1, 1, 1 }):broadcast_to { 1, 44, 4, 1 }
  local split = { train = { 1, 8 }, test = { 9, 44 } }
  run("blocks", series, split, { scores = "mae", leads = 4 })
  t.near(interval("blocks", "persistence", 1), { 2, 2 }, 1e-9)
  run("single", series, split, { scores = "mae", leads = 1 })
  local bounds = interval("single", "persistence", 1)
  assert(bounds[1] < 1.9 and bounds[2] > 2.1)
  run("short", series, split, { scores = "mae", leads = 20 })
  t.contains(t.read "short/log.txt", "too narrow beyond lead 4")
  run("few", series, split, { scores = "mae", starts = { 10, 20, 30 } })
  t.contains(t.read "few/log.txt", "no intervals")
  t.equal(t.read "few/intervals.csv", "source,score,field,first_lead,last_lead,level,low,high\n")
end)

t.test("horizons", function()
  -- The truth is 2, 4, 6, ... and climatology 6.5, whose errors from frame 1 are 2.5, 0.5, ...; the model's 0.5, 1, ...
  local options = { scores = "mae", leads = 5, starts = "first" }
  local scores = run("ahead", ramps(2, 12), { train = { 1, 1 }, test = { 2, 2 } }, options, 1.5).scores
  t.equal(scores:horizon "mae", false)
  t.equal(scores:horizon("mae", { baseline = "climatology" }), 2)
  t.equal(scores:horizon "rmse", nil)
  t.contains(t.read "ahead/horizons.csv", "score,field,baseline,lead\nmae,all,persistence,\nmae,all,climatology,2\n")
  t.contains(tostring(scores), "the model is better", "at every lead", "before lead 2")
end)

t.test("the example is thinned, and a cube is sliced", function()
  local split = { train = { 1, 1 }, test = { 2, 2 } }
  local line = ac.randn({ 2, 48, 600, 1 }, { seed = 1 })
  run("line", line, split, { leads = 47, scores = "mae" })
  local sample = jobs.tensor("line/diagnostics.h5", "sample")
  t.equal(sample.truth.shape, { 24, 200, 1 })
  t.equal({ sample.leads[2]:item(), sample.leads[24]:item(), sample.coordinates_1[2]:item() }, { 3, 47, 4 })
  t.equal(sample.truth[2][2]:item(), line[2][4][4]:item())
  t.equal(jobs.tensor("line/diagnostics.h5").rank_histogram, nil)
  local spectra = jobs.tensor("line/diagnostics.h5", "spectrum_truth")
  t.equal(spectra[2]:sum():item(), 0 / 0)
  t.near(spectra[3]:mean():item(), 1, 0.25) -- of white noise
  local cube = ac.randn({ 2, 2, 5, 4, 3, 2 }, { seed = 2 })
  run("cube", cube, split, { scores = "mae" })
  t.equal(jobs.tensor("cube/diagnostics.h5", "sample/truth")[1]:totable(), cube[2][2]:slice(1, 3, 3):totable())
end)

local ENSEMBLE = [[
config.train, config.processor.noise, config.evaluate.members = nil, 2, 3
config.evaluate.scores = { "mae", "acc", "energy", "multicoverage", { type = "coverage", level = 0.5 } }
config.forecast.members = 3]]

t.test("diagnostics agree with the scores and the forecast", function()
  jobs.prepare(ENSEMBLE)
  jobs.run()
  local found, members = jobs.tensor "runs/job/diagnostics.h5", jobs.tensor("runs/job/forecast.nc", "temperature")[1]
  t.equal({ found.rank_histogram.shape, found.coverage_fair.shape }, { { 3, 1, 4 }, { 19, 3, 1 } })
  t.near(found.rank_histogram:sum(3):totable(), { { 1 }, { 1 }, { 1 } }, 1e-9)
  t.near(found.coverage[10][2]:item(), jobs.score("runs/job", "model", "coverage", 2), 1e-8)
  local miss = (found.coverage - found.levels:reshape { 19, 1, 1 }):abs():mean():item()
  t.near(miss, jobs.score("runs/job", "model", "multicoverage", 1, 3), 1e-8)
  t.equal(found.spectrum_model.shape, { 3, 1, #found.wavenumber })
  assert(found.spectrum_truth:sum():item() > 0)
  t.near(found["sample/member"]:reshape { 3, 6, 8 }, members[1], 1e-6)
  t.near(found["sample/mean"]:reshape { 3, 6, 8 }, members:mean(1), 1e-4)
  t.near(found["sample/truth"][2][3][4]:item(), jobs.temperature(53, 3, 4), 1e-4)
  t.equal(found["sample/coordinates_1"]:totable(), jobs.LATITUDES)
  local attributes = core.hdf5_attributes(t.path "runs/job/diagnostics.h5")
  t.equal({ attributes.format_version, attributes.members }, { 1, 3 })
  t.equal(core.from_json(attributes.fields), { { name = "temperature", units = "K" } })
  t.equal(core.from_json(attributes.axes)[1], { name = "lat", units = "degrees_north", is_latitude = true })
  t.equal(attributes.step, "1 hour")
  assert(math.abs(jobs.score("runs/job", "persistence", "acc", 1)) > 0.1)
  assert(jobs.score("runs/job", "model", "energy", 1, 3) > jobs.score("runs/job", "model", "energy", 1))
end)

t.test("the files can be turned off, and a folder without them is still done", function()
  jobs.prepare "config.train, config.forecast = nil, nil"
  jobs.run()
  jobs.run("evaluate.bootstrap=false", "evaluate.diagnostics=false")
  assert(not jobs.exists "runs/job/intervals.csv" and not jobs.exists "runs/job/diagnostics.h5")
  jobs.run()
  t.shell "cd runs/job && rm intervals.csv horizons.csv diagnostics.h5"
  local log, out = jobs.run()
  t.contains(log, "evaluate: finished earlier")
  t.contains(out, "persistence")
  t.contains(jobs.refused "evaluate.bootstrap=3", "evaluate.bootstrap", "or false")
end)

t.test("a baseline has no fair coverage, which would be its level whatever it forecast", function()
  local scores = run("fair", ramps(33, 4), BY_TRAJECTORY, { scores = { "mae", "coverage_fair", "coverage" } }).scores
  t.equal({ scores.model.coverage_fair ~= nil, scores.persistence.mae ~= nil }, { true, true })
  assert(scores.persistence.coverage_fair == nil and scores:horizon "coverage_fair" == nil)
  assert(scores.model.coverage and scores:horizon "coverage" == nil)
end)
