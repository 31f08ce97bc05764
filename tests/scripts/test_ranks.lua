-- Running on several ranks: the folder, the log, and what is shared out.
local ac = require "autocast"
local devices = require "devices"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function count(text, part) return select(2, text:gsub(part:gsub("%p", "%%%0"), "")) end

t.test("a script knows its rank, and a process that it starts is alone", function()
  t.write(
    "script.lua",
    [[local ac = require "autocast"
    local child = io.popen(("%q lua -e 'print(require[=[autocast]=].ranks())'"):format(arg[1])):read "n"
    io.write(("%d of %d, child of %d\n"):format(ac.rank(), ac.ranks(), child))]]
  )
  local _, out = jobs.exits(0, ranks.autocast(2, "lua", "script.lua", t.program))
  t.contains(out, "0 of 2, child of 1", "1 of 2, child of 1")
end)

t.test("rank 0 alone writes the folder, the log and the results", function()
  jobs.prepare()
  local log, out = jobs.exits(0, ranks.autocast(3, "run", "job.lua"))
  t.equal({ count(log, ", 3 ranks"), count(log, "finished in"), count(out, "Test scores") }, { 1, 1, 1 })
  t.equal(count(t.read "runs/job/log.txt", ", 3 ranks"), 1)
  log = jobs.exits(0, ranks.autocast(2, "run", "job.lua"))
  t.contains(log, "train: finished earlier", "evaluate: finished earlier", "forecast: finished earlier")
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "--fresh"))
  t.equal(jobs.list "runs", "job job.old-1")
end)

local function statistics(folder) return ac.read(t.path(folder .. "/checkpoints/last.h5"), "statistics") end

local function same_statistics(folder, reference)
  local found, expected = statistics(folder), statistics(reference)
  assert(expected.mean and expected.output_std and expected.climatology)
  for name, tensor in pairs(expected) do
    t.near(found[name], tensor, name == "climatology" and 1e-6 or 1e-10)
  end
end

t.test("statistics do not depend on the ranks, with gaps, constants and shares that split trajectories", function()
  devices.write_job()
  local brief = { "train.steps=1", "evaluate=false", "forecast=false" }
  jobs.exits(0, ranks.autocast(4, "run", "job.lua", "output=four", table.unpack(brief)))
  jobs.run("output=one", table.unpack(brief))
  same_statistics("four", "one")
end)

t.test("sums, broadcasts and exchanges arrive, and shared simulation gives the same bits", function()
  local program = t.program:gsub("bin/autocast$", "tests/on_ranks")
  jobs.exits(0, t.shell(("%s %s </dev/null"):format(ranks.launcher(3), t.quote(program))))
end)

t.test("a rank picks its own GPU, and its share of the cores", function()
  if not t.read(t.program:gsub("bin/autocast$", "lib/libautocast-standin.so")) then
    t.skip "there is no stand-in GPU"
  end
  t.write(
    "script.lua",
    [[local ac, core = require "autocast", require "autocast.core"
    local _, cpu = core.describe_device "cpu"
    io.write(("%d has %s; %s\n"):format(ac.rank(), core.describe_device "standin", cpu))]]
  )
  local launcher = ranks.launcher(3, "-u OMP_NUM_THREADS AUTOCAST_STANDIN_DEVICES=2")
  local _, out = jobs.exits(0, t.shell(("%s %s lua script.lua </dev/null"):format(launcher, t.quote(t.program))))
  t.contains(out, "0 has standin:0", "1 has standin:1", "2 has standin:0")
  local cores = tonumber((select(2, t.shell "env -u OMP_NUM_THREADS nproc")))
  t.equal(count(out, (", %d thread"):format(math.max(1, math.floor(cores / 3)))), 3)
end)

t.test("check reports once", function()
  jobs.prepare()
  local _, out = jobs.exits(0, ranks.autocast(2, "check", "job.lua"))
  t.equal({ count(out, "time to train"), count(out, "for one rank") }, { 1, 1 })
end)
