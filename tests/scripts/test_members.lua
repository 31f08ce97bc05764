-- Members from several checkpoints, and members that blow up.
local ac = require "autocast"
local ensembles = require "ensembles"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function stopped_at(call)
  return jobs.exits(75, t.shell(("%s %s run job.lua"):format(ensembles.signal("TERM", call), t.quote(t.program))))
end

-- a.h5 has the Lua processor; b.h5 is an FNO on latents, with other statistics.
local function two_checkpoints(edits)
  ensembles.prepare((edits or "") .. [[

    config.evaluate, config.forecast = nil, nil
    ac.run(config).model:save "a.h5"
    config.processor = { type = "fno", modes = { 2, 2 }, width = 2, layers = 1, noise = 2 }
    config.encoder, config.rollout = { type = "fourier", modes = { 4, 4 } }, "latent"
    config.normalization = { mean = 1, std = 100 }
    ac.run(config).model:save "b.h5"
    config.data.inputs = 3
    ac.run(config).model:save "other.h5"]])
  jobs.exits(0, t.autocast("lua", "job.lua"))
  ensembles.prepare((edits or "") .. '\nconfig.processor, config.checkpoint = nil, { "a.h5", "b.h5" }')
end

local function member(folder, k) return jobs.tensor(folder .. "/forecast.nc", "temperature"):select(2, k) end

t.test("checkpoints take the members in turn, across a stop and on ranks", function()
  two_checkpoints "config.forecast.members, config.forecast.perturb = 3, 'gaussian'"
  jobs.run "output=both"
  jobs.run("output=a", "checkpoint=a.h5", "evaluate=false")
  jobs.run("output=b", "checkpoint={'b.h5'}", "evaluate=false")
  for k, folder in ipairs { "a", "b", "a" } do
    t.near(member("both", k), member(folder, k), 1e-4)
  end
  assert(jobs.distance(member("a", 2):select(3, 1), member("b", 2):select(3, 1)) > 1)
  t.contains(stopped_at(1), "evaluate was stopped after 4 of 12")
  t.contains(jobs.run(), "evaluate: resuming")
  ensembles.agree("runs/job", "both", 0)
  t.shell "cp a.h5 b.h5"
  t.contains(jobs.run "forecast=false", "evaluate: running again, because the weights changed")
end)

t.test("a ragged evaluation from two checkpoints is stopped alone and finished on ranks", function()
  t.shell "mkdir data"
  for i, length in ipairs { 6, 5, 9, 7 } do
    ac.write(t.path(("data/%d.h5"):format(i)), { data = ac.randn({ 1, length, 6, 8, 2 }, { seed = i }) })
  end
  two_checkpoints [[
    config.data = { path = "data", split = { train = { 1, 1 }, test = { 2, 4 } } }
    config.evaluate.starts, config.evaluate.leads, config.evaluate.batch_size, config.forecast = nil, "all", 3, nil]]
  jobs.run "output=alone"
  stopped_at(2)
  t.contains(jobs.exits(0, ranks.autocast(2, "run", "job.lua")), "evaluate: resuming after 6 of 18")
  ensembles.agree("runs/job", "alone", 1e-4)

  t.contains(jobs.refused "checkpoint={'a.h5','other.h5'}", "a.h5 and other.h5", "inputs", "1 against 3")
  t.contains(jobs.refused "checkpoint={}", "checkpoint: the list is empty")
  t.contains(jobs.run("output=few", "evaluate.members=1", "evaluate.scores=mae"), "not all of the 2 checkpoints")
  jobs.run("output=unstated", "evaluate.members=nil")
  jobs.run("output=two", "evaluate.members=2")
  t.equal(t.read "unstated/scores.csv", t.read "two/scores.csv")
end)

t.test("the checking device gives the CPU's members, across a stop", function()
  two_checkpoints [[
    config.evaluate.perturb = { type = "bred", std = 0.5, cycles = 1 }
    config.forecast.perturb = { type = "correlated", std = 0.5 }
    config.bounds, config.device = { temperature = { min = 278 } }, "check"]]
  jobs.run("output=cpu", "device=cpu")
  stopped_at(1)
  t.contains(jobs.run(), "device: check", "evaluate: resuming")
  ensembles.agree("runs/job", "cpu", 1e-4)
end)

t.test("ac.load takes a list", function()
  local config, paths = jobs.table(), { t.path "a.h5", t.path "b.h5" }
  config.train, config.evaluate, config.forecast = nil, nil, nil
  for i, path in ipairs(paths) do
    config.seed = i
    ac.run(config).model:save(path)
  end
  local batch, both = ac.collate { ac.dataset(config.data)[1] }, ac.load(paths)
  local forecast = both:rollout(batch, { leads = 2, members = 5 })
  for k = 1, 5 do
    t.near(forecast:select(2, k), ac.load(paths[2 - k % 2]):rollout(batch, { leads = 2 }):select(2, 1), 1e-4)
  end
  t.raises(function() both:save(t.path "c.h5") end, "one model")
  t.raises(function() ac.load { paths[1], 2 } end, "path[2]")
end)

-- Each call multiplies by 30. The test part is 0 where it is not missing, so a control member stays 0.
local UNSTABLE = [[
  local getenv = require("autocast.base.watch").original(getenv) -- so that no result depends on it
  ac.register("processor", "unstable", { build = function()
    return { parameters = {}, map = function(_, x)
      calls = calls + 1
      if calls == tonumber(getenv "AT" or "") then io.popen(getenv "EVENT"):close() end
      return x * 30
    end }
  end })
  config.data = { path = "flat.h5", split = { train = { 1, 1 }, test = { 2, 2 } } }
  config.processor, config.normalization = "unstable", "none"
  config.evaluate = { starts = { 1, 2, 3 }, leads = 5, members = 3, perturb = { type = "gaussian", control = true } }
  config.forecast = { starts = { { 2, 4 } }, leads = 5, members = 3 }
  config.forecast.perturb = { type = "gaussian", control = true, std = 1 }
]]

local function prepare_unstable(edits)
  ensembles.prepare(UNSTABLE .. (edits or ""))
  local mask = ac.concat({ ac.full({ 1, 1, 1 }, 0 / 0), ac.ones { 3, 1, 1 } }, 1)
  local shape = { 1, 8, 4, 8, 1 }
  ac.write(t.path "flat.h5", { data = ac.concat({ ac.randn(shape, { seed = 1 }), ac.zeros(shape) }, 1) * mask })
end

t.test("members that blow up are counted and named with their lead, across a stop and on ranks", function()
  prepare_unstable()
  local function check(log)
    t.contains(log, "evaluate: 6 of 9 members blew up", "the earliest: start { 2, 1 }, member 2, at lead 4;")
    t.contains(log, "start { 2, 2 }, member 2, at lead 4", "forecast: 2 of 3 members blew up")
    t.contains(log, "start { 2, 4 }, member 2, at lead 3; start { 2, 4 }, member 3, at lead 3")
    jobs.lacks(log, "member 1,")
  end
  check(jobs.run "output=alone")
  assert(jobs.score("alone", "model", "mae", 5) > 1e3)
  t.contains(stopped_at(4), "after 12 of 15")
  check(jobs.exits(0, ranks.autocast(2, "run", "job.lua")))
end)

t.test("NaN and infinity are blow-ups even within bounds, unless the cell is missing", function()
  for _, case in ipairs { { 1, "0 / 0" }, { 2, "0 / 0" }, { 2, "1 / 0" } } do
    local row, value = table.unpack(case)
    prepare_unstable(
      ([[
      ac.register("processor", "unstable", { build = function()
        local rows = { 0, 0, 0, 0 }
        rows[%d] = %s
        return { parameters = {}, map = function(_, x)
          calls = calls + 1
          return calls == 5 and x + ac.tensor(rows):reshape { 4, 1, 1 } or x
        end }
      end })
      config.evaluate, config.bounds = nil, { [(ac.open(config.data).fields[1])] = { -9, 9 } }]]):format(
        row,
        value
      )
    )
    if row == 1 then
      jobs.lacks(jobs.run "--fresh", "blew up")
    else
      t.contains(
        jobs.exits(1, t.autocast("run", "job.lua", "--fresh")),
        "3 of 3 members blew up",
        "member 1, at lead 5"
      )
    end
  end
end)
