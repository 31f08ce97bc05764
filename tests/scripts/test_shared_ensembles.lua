-- Evaluations and forecasts on several ranks.
local ac = require "autocast"
local ensembles = require "ensembles"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function run_on(count, ...) return jobs.exits(0, ranks.autocast(count, "run", "job.lua", ...)) end

-- Only the last rank gets the signal.
local function stop_on(count, call)
  local rank = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
  t.write("rank.sh", ('[ %s = %d ] && export %s\nexec "$@"\n'):format(rank, count - 1, ensembles.signal("TERM", call)))
  local command = ("%s sh rank.sh %s run job.lua </dev/null"):format(ranks.launcher(count), t.quote(t.program))
  return jobs.exits(75, t.shell(command))
end

t.test("results do not depend on the ranks, and each does an equal share", function()
  ensembles.prepare()
  jobs.run "output=alone"
  t.equal(ensembles.rows(), { 3 * 3 * 2 + 5 * 4 * 3 })
  for count, rows in pairs { [2] = { 40, 38 }, [3] = { 27, 27, 24 }, [4] = { 21, 19, 19, 19 } } do
    run_on(count, "output=on" .. count)
    t.equal(ensembles.rows(), rows)
    ensembles.agree("on" .. count, "alone", 1e-5)
  end
end)

t.test("one start, with fewer members than ranks", function()
  ensembles.prepare "config.evaluate.starts, config.forecast.starts, config.forecast.members = { 52 }, { 41 }, 2"
  run_on(4)
  t.equal(ensembles.rows(), { 5, 5, 2 })
  jobs.run "output=alone"
  ensembles.agree("runs/job", "alone", 1e-5)
end)

t.test("a stop on one rank is resumed exactly, or on other ranks", function()
  ensembles.prepare "config.evaluate.starts, config.evaluate.stride = { 52, 53, 54, 55 }, 1"
  t.contains(stop_on(3, 1), "evaluate was stopped after 4 of 16 frames")
  t.shell "cp -r runs/job moved"
  t.contains(run_on(3), "evaluate: resuming after 4 of 16")
  run_on(3, "output=unbroken")
  ensembles.agree("runs/job", "unbroken", 0)
  t.contains(run_on(2, "output=moved"), "evaluate: resuming after 4 of 16")
  ensembles.agree("moved", "unbroken", 1e-5)
end)

t.test("a forecast begun on ranks is finished alone", function()
  ensembles.prepare "config.evaluate.leads = 1"
  t.contains(stop_on(2, 1), "forecast was stopped")
  assert(not jobs.exists "runs/job/forecast.nc")
  t.contains(jobs.run(), "forecast: resuming")
  jobs.run "output=alone"
  ensembles.agree("runs/job", "alone", 1e-5)
end)

t.test("a ragged evaluation, stopped and resumed on more ranks", function()
  ensembles.prepare [[
    config.data = { path = "data", split = { train = { 1, 1 }, test = { 2, 6 } } }
    config.evaluate.starts, config.evaluate.leads, config.evaluate.batch_size, config.forecast = nil, "all", 3, nil]]
  t.shell "mkdir data"
  for i, length in ipairs { 6, 4, 9, 2, 7, 9 } do
    ac.write(t.path(("data/%d.h5"):format(i)), { data = (ac.randn({ 1, length, 4, 6, 2 }, { seed = i }) + 2):sqrt() })
  end
  stop_on(2, 1)
  t.contains(run_on(3), "evaluate: resuming after 5 of 26")
  jobs.run "output=alone"
  ensembles.agree("runs/job", "alone", 1e-5)
end)

t.test("a stop in the bootstrap keeps the rollouts, alone and on ranks", function()
  ensembles.prepare "config.evaluate = { starts = { 52, 53, 54, 55 }, members = 3, batch_size = 4 }"
  for count = 1, 2 do
    local function run(status, settings, folder)
      local command = "%s env %s %s run job.lua output=%s%d </dev/null"
      return jobs.exits(
        status,
        t.shell(command:format(ranks.launcher(count), settings, t.quote(t.program), folder, count))
      )
    end
    t.contains(run(75, ensembles.signal("USR1", 1), "stopped"), "evaluate was stopped after all 4 frames, and is saved")
    assert(not jobs.exists(("stopped%d/intervals.csv"):format(count)))
    t.contains(run(0, "", "stopped"), "evaluate: resuming after 4 of 4")
    run(0, "", "unbroken")
    ensembles.agree("stopped" .. count, "unbroken" .. count, 0)
    t.equal(t.read(("stopped%d/intervals.csv"):format(count)), t.read(("unbroken%d/intervals.csv"):format(count)))
  end
end)
