-- The calibrate stage: what it stores, when it runs, and what forecast.nc then carries.
local ac = require "autocast"
local ensembles = require "ensembles"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local BEST, FORECAST = "runs/job/checkpoints/best.h5", "runs/job/forecast.nc"
local TRAINED = [[
config.processor.noise, config.train.steps, config.calibrate = 2, 2, {}
config.evaluate.members, config.forecast.members = 5, 5
]]
local SHARED = [[
config.calibrate = { leads = 5, members = 4, starts = { 42, 43, 44 } }
config.evaluate.members, config.evaluate.scores = 4, { "crps", "winkler" }
config.forecast.write = { "mean", "spread", "bounds" }
]]

local function calibration(path) return ac.load(t.path(path)).calibration end

t.test("forecast.nc carries the mean, the spread and the bounds", function()
  jobs.prepare(TRAINED)
  jobs.run("forecast.write={members,mean,spread,bounds}", "forecast.leads=2")
  local stored, file = calibration(BEST), ac.read(t.path(FORECAST))
  t.equal({ stored.levels, stored.members, stored.leads, stored.margins.shape }, { { 0.5, 0.9 }, 5, 3, { 2, 3, 1 } })
  t.equal(stored.points:totable()[3], { 6 * 48 })
  t.equal(file.level:totable(), { 0.5, 0.9 })
  t.equal(file.temperature_lower.shape, { 1, 2, 2, 6, 8 })
  local members = file.temperature:cast "float64"
  t.near(file.temperature_mean:totable(), members:mean(2):totable(), 1e-4)
  t.near(file.temperature_spread:totable(), (((members - members:mean(2)) ^ 2):sum(2) / 4):sqrt():totable(), 1e-5)
  local point, margins = members:permute({ 1, 3, 4, 5, 2 })[1][2][3][4]:totable(), stored.margins:totable()
  table.sort(point)
  t.near(file.temperature_lower[1][1][2][3][4]:item(), point[2] - margins[1][2][1], 1e-4)
  t.near(file.temperature_upper[1][2][2][3][4]:item(), 0.2 * point[4] + 0.8 * point[5] + margins[2][2][1], 1e-4)
end)

t.test("on the frames that it was fitted to, spread equals skill and coverage is the level", function()
  jobs.prepare(TRAINED .. [[config.evaluate.scores = { "spread", "rmse", "coverage", "winkler" }]])
  t.contains(jobs.run(), "coverage at level 0.95 gets no calibrated rows")
  jobs.lacks(t.read "runs/job/scores.csv", "calibrated,coverage")
  assert(jobs.score("runs/job", "calibrated", "winkler", 1) < jobs.score("runs/job", "model", "winkler", 1))
  jobs.config(TRAINED .. ([[
    config.processor, config.train, config.calibrate, config.forecast = nil
    config.data.split = { train = { 1, 30 }, valid = { 31, 40 }, test = { 41, 50 } }
    config.evaluate.scores = { "spread", "rmse", { type = "coverage", level = 0.9 } }
    config.checkpoint, config.output = %q, "other"]]):format(BEST))
  jobs.run()
  local diagnostics = ac.read(t.path "other/diagnostics.h5")
  t.equal(
    { diagnostics.calibrated_levels:totable(), diagnostics.calibrated_coverage.shape },
    { { 0.5, 0.9 }, { 2, 3, 1 } }
  )
  for lead = 1, 3 do
    local skill = jobs.score("other", "model", "rmse", lead)
    t.near(jobs.score("other", "calibrated", "rmse", lead), skill, 1e-4)
    t.near(jobs.score("other", "calibrated", "spread", lead), skill, 1e-4)
    t.near(jobs.score("other", "calibrated", "coverage", lead), 0.9, 2 / 288)
    t.near(diagnostics.calibrated_coverage[1][lead]:item(), 0.5, 2 / 288)
  end
  t.contains(jobs.run "evaluate.members=4", "evaluate is left uncalibrated")
  jobs.lacks(t.read "other/scores.csv", "calibrated")
end)

t.test("adding, changing and removing it reruns the later stages once, and never training", function()
  jobs.prepare(TRAINED)
  jobs.run "calibrate=false"
  local plain, scores = t.read(BEST), t.read "runs/job/scores.csv"
  for _, override in ipairs { "calibrate.levels={0.9}", "calibrate.levels={0.8}", "calibrate=false" } do
    t.contains(jobs.run(override), "train: finished earlier", "evaluate: running again", "forecast: running again")
    local log = jobs.run(override)
    t.contains(log, "evaluate: finished earlier", "forecast: finished earlier")
    jobs.lacks(log, "running again")
    t.equal(ac.read(t.path(FORECAST)).temperature_upper ~= nil, override ~= "calibrate=false")
  end
  assert(t.read(BEST) == plain and t.read "runs/job/scores.csv" == scores and not jobs.exists "runs/job/calibration.h5")
end)

t.test("a config's checkpoint is used, bound and never changed", function()
  jobs.prepare(TRAINED)
  jobs.run()
  local before, upper = t.read(BEST), jobs.tensor(FORECAST, "temperature_upper"):totable()
  jobs.config(TRAINED .. ([[
    config.processor, config.train, config.calibrate, config.evaluate = nil
    config.checkpoint, config.output = %q, "other"]]):format(BEST))
  jobs.run()
  t.equal(jobs.tensor("other/forecast.nc", "temperature_upper"):totable(), upper)
  t.contains(jobs.run "forecast.members=4", "forecast is left uncalibrated: the calibration is for members = 5, not 4")
  t.contains(jobs.refused("forecast.leads=4", "forecast.write=bounds"), "for leads up to 3, not 4")
  t.contains(jobs.refused("forecast.perturb=gaussian", "forecast.write=bounds"), "for perturb = none")
  t.contains(
    jobs.run("calibrate.levels=0.999", "calibrate.samples=60"),
    "3 of 3 margins are infinite",
    "from 60 points"
  )
  t.equal(calibration("other/checkpoints/calibrated.h5").levels, { 0.999 })
  t.contains(jobs.refused("checkpoint=other/checkpoints/calibrated.h5", "calibrate={}"), "would overwrite")
  assert(t.read(BEST) == before)
end)

t.test("what cannot be had is refused before any work", function()
  jobs.prepare(TRAINED)
  t.contains(jobs.refused("calibrate=false", "forecast.write=bounds"), "bounds need a calibrated model")
  t.contains(jobs.refused("forecast.members=1", "forecast.write=spread"), "one member has no spread")
  t.contains(jobs.refused "calibrate.levels={0.9,0.5}", "expected rising levels")
  t.contains(jobs.refused "calibrate.starts=52", "calibrate.starts")
  jobs.config [[
    config.data = { simulator = { type = "advection_diffusion", trajectories = 10, frames = 200, grid = 64 } }
    config.forecast, config.evaluate, config.calibrate = nil, nil, { leads = 100, levels = { 0.1, 0.3, 0.5, 0.9 } }]]
  t.contains(jobs.exits(2, t.autocast("check", "job.lua")), "of memory; set calibrate.samples")
  assert(not jobs.exists "runs")
end)

local function agree(folder, other, tolerance)
  t.equal(jobs.list(folder), jobs.list(other))
  for _, score in ipairs { "crps", "winkler" } do
    t.near(jobs.score(folder, "calibrated", score, 1, 4), jobs.score(other, "calibrated", score, 1, 4), tolerance)
  end
  for _, name in ipairs { "/calibration.h5", "/forecast.nc" } do
    local found = ac.read(t.path(folder .. name))
    for key, expected in pairs(ac.read(t.path(other .. name))) do
      t.near(found[key], expected, tolerance)
    end
  end
end

t.test("stopping after every call changes no bit", function()
  ensembles.prepare(SHARED)
  local log = ""
  for _ = 1, 12 do
    log = log .. jobs.exits(75, t.shell(("%s %s run job.lua"):format(ensembles.signal("TERM", 1), t.quote(t.program))))
  end
  t.contains(log .. jobs.run(), "calibrate: resuming", "evaluate: resuming", "forecast: resuming")
  jobs.lacks(log, "starting again")
  jobs.run "output=unbroken"
  agree("runs/job", "unbroken", 0)
  assert(not ac.read(t.path(FORECAST)).temperature)
end)

t.test("ranks give the same", function()
  ensembles.prepare(SHARED)
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "calibrate.samples=90"))
  jobs.run("output=alone", "calibrate.samples=90")
  agree("runs/job", "alone", 1e-4)
end)
