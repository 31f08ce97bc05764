-- Sweeps that run in turn.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local SEEDS = "config.forecast, config.sweep = nil, { seed = { 1, 2 } }\n"

local function column(name)
  local values = {}
  for i, row in ipairs(jobs.csv "runs/job/summary.csv") do
    values[i] = row[name]
  end
  return values
end

local function count(text, part) return select(2, text:gsub(part, "")) end

t.test("each point equals a run of its own, and a new value reruns nothing", function()
  jobs.prepare(SEEDS .. 'config.sweep["processor.width"] = { 4, 6 }')
  local _, out = jobs.run()
  t.contains(out, "processor.width  seed  status    valid_loss", "\n6                2     finished")
  t.equal({ column "processor.width", column "seed" }, { { 4, 4, 6, 6 }, { 1, 2, 1, 2 } })
  jobs.run("sweep=false", "processor.width=6", "seed=1", "output=alone")
  t.equal(
    jobs.weights "runs/job/processor.width=6,seed=1/checkpoints/last.h5",
    jobs.weights "alone/checkpoints/last.h5"
  )
  t.equal(column("mae")[3], jobs.score("alone", "model", "mae", 1, 3))
  local lowest = math.huge
  for _, row in ipairs(jobs.csv "alone/history.csv") do
    lowest = math.min(lowest, tonumber(row.valid_loss) or lowest)
  end
  t.equal(column("valid_loss")[3], lowest)
  t.equal(count(jobs.run "sweep.processor.width={2,4,6}", "train: finished earlier"), 4)
  t.equal(#column "mae", 6)
end)

t.test("a bad point or sweep is refused before any point runs", function()
  jobs.prepare(SEEDS)
  for override, message in pairs {
    ["sweep.processor.width={4,0}"] = "processor.width=0,seed=1: processor.width: expected",
    ["sweep.data.path={'weather.nc','absent.nc'}"] = "data.path=absent.nc,seed=1: ",
    ["sweep.sede={1}"] = "sede: unknown key",
    ["sweep.seed={1,1.0}"] = "twice",
    ["sweep.seed={}"] = "expected a list",
    ["sweep.processor={width={4}}"] = '["processor.width"]',
    ["sweep.job.nodes={1,2}"] = "all points share this key",
    ["sweep={1,2}"] = "is not a key",
    ["sweep=3"] = "sweep: expected keys",
    ["seed=3"] = "the sweep sets seed",
    ["--point=seed=3"] = "the sweep has no seed=3",
  } do
    t.contains(jobs.refused(override), message)
  end
  jobs.config 'config.sweep = { ["train.loss"] = { print } }'
  t.contains(jobs.refused(), "register a function")
  t.equal(jobs.exists "runs", false)
end)

t.test("a failed point loses no other", function()
  jobs.prepare 'config.sweep = { ["train.optimizer.lr"] = { 1e30, 0.01 } }'
  t.contains(jobs.exits(1, t.autocast("run", "job.lua")), "1 of 2 points failed", "train.optimizer.lr=1e+30: ")
  t.equal(column "status", { "failed", "finished" })
end)

t.test("a stop ends the sweep, which resumes, and --fresh moves every point aside", function()
  jobs.prepare(SEEDS .. [[local getenv = require("autocast.base.watch").original(os.getenv)
    local calls = 0
    config.train.loss = function(forecast, truth)
      calls = calls + 1
      if calls == 3 and getenv "STOP" then io.popen "kill $PPID":close() end
      return ((forecast:mean(2) - truth) ^ 2):mean()
    end]])
  local stopped = ("STOP=1 %s run job.lua"):format(t.quote(t.program))
  jobs.exits(75, t.shell(stopped))
  t.equal(column "status", { "stopped", "waiting" })
  t.contains(jobs.run(), "resuming after step")
  t.equal(count(jobs.run(), "train: finished earlier"), 2)
  jobs.exits(75, t.shell(stopped .. " --fresh"))
  t.equal(column "status", { "stopped", "waiting" })
  t.equal(jobs.list "runs/job", "means.csv seed=1 seed=1.old-1 seed=2 seed=2.old-1 summary.csv")
end)

t.test("ac.run sweeps a table, and odd values stay text", function()
  local config = jobs.table()
  local odd = jobs.weather '=a,"b".nc'
  config.sweep = { ["data.path"] = { odd }, ["processor.modes"] = { { 2, 2 }, { 4, 2 } } }
  local result = ac.run(config)
  t.equal(result.points[2].values, { ["data.path"] = odd, ["processor.modes"] = { 4, 2 } })
  assert(result.points[2].name:match "^data%.path=[%w_.]+%-%x+,processor%.modes=4x2$", result.points[2].name)
  assert(result.points[1].scores.model.mae ~= result.points[2].scores.model.mae)
  jobs.config [[config.sweep = { ["data.path"] = '=a,"b".nc' }]]
  jobs.run()
  t.contains(t.read "runs/job/summary.csv", '\n"\'=a,""b"".nc",finished,')
end)

t.test("check measures every point, and writes nothing", function()
  jobs.prepare(SEEDS)
  local _, out = jobs.exits(0, t.autocast("check", "job.lua"))
  t.contains(out, "point seed=1\n", "point seed=2\n", "2 points")
  t.equal({ count(out, "time to train"), jobs.exists "runs" }, { 2, false })
end)

t.test("ranks take the points together, and go on after one that fails", function()
  jobs.prepare 'config.forecast, config.sweep = nil, { ["train.optimizer.lr"] = { 1e30, 0.01 } }'
  local log = jobs.exits(1, ranks.autocast(2, "run", "job.lua"))
  t.equal({ count(log, "point 2 of 2"), count(log, "points failed") }, { 1, 1 })
  t.equal(column "status", { "failed", "finished" })
  jobs.run("sweep=false", "train.optimizer.lr=0.01", "output=alone")
  t.near(column("mae")[2], jobs.score("alone", "model", "mae", 1, 3), 1e-4)
end)
