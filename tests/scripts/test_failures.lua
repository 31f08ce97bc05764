-- Runs that diverge, run out of room or find their checkpoint damaged.
local interruptions = require "interruptions"
local jobs = require "jobs"
local t = require "testing"

local JOB, run_with, equals_unbroken_run = interruptions.JOB, interruptions.run_with, interruptions.equals_unbroken_run

t.test("a loss that diverges fails, names the step and leaves a good checkpoint", function()
  jobs.prepare(JOB)
  t.contains(jobs.exits(1, run_with "DIVERGE=1"), "diverged at step 12", "last.h5 holds step 10", "train.optimizer.lr")
  t.contains(t.read "runs/job/log.txt", "diverged at step 12")
  assert(jobs.weights "runs/job/checkpoints/last.h5")
  jobs.run()
  equals_unbroken_run()
end)

t.test("a rate that is far too high fails", function()
  jobs.prepare()
  t.contains(jobs.exits(1, t.autocast("run", "job.lua", "train.optimizer={type=sgd,lr=1e9}")), "diverged at step")
  assert(jobs.weights "runs/job/checkpoints/last.h5")
end)

t.test("an error in a Lua loss gives its line", function()
  jobs.prepare "config.train.loss = function() error 'no such term' end"
  t.contains(jobs.exits(1, t.autocast("run", "job.lua")), "job.lua:8", "no such term")
  jobs.config "config.train.loss = function(forecast) return forecast end"
  t.contains(jobs.refused(), "one element") -- no step was taken, so there is nothing to protect
  jobs.config()
  t.contains(jobs.run(), "finished in")
end)

t.test("a file-size limit leaves the previous checkpoint whole", function()
  jobs.prepare(JOB)
  jobs.exits(75, run_with "EVENT='kill $PPID'")
  local before = t.read "runs/job/checkpoints/last.h5"
  local blocks = math.floor(#before / 2048) -- of 512 or 1024 bytes, by the shell
  local log = jobs.exits(1, run_with(("ulimit -f %d;"):format(blocks)))
  t.contains(log, "last.h5", "File too large")
  jobs.lacks(log, "HDF5")
  assert(t.read "runs/job/checkpoints/last.h5" == before)
  t.equal(jobs.list "runs/job/checkpoints", "best.h5 last.h5")
  jobs.run()
  equals_unbroken_run()
end)

t.test("a damaged checkpoint is refused in one line", function()
  jobs.prepare(JOB)
  jobs.exits(75, run_with "EVENT='kill $PPID'")
  local whole = t.read "runs/job/checkpoints/last.h5"
  local function zeroed(after, size) return whole:sub(1, after) .. ("\0"):rep(size) .. whole:sub(after + size + 1) end
  local quarter = math.floor(#whole / 4)
  local copies = { "", whole:sub(1, 2 * quarter), zeroed(60, 8), zeroed(200, 8), zeroed(2 * quarter, quarter) }
  local function refused(overrides) -- HDF5 1.10 leaks an object header that it rejects
    local command = 'ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0" %s run job.lua %s'
    return (jobs.exits(2, t.shell(command:format(t.quote(t.program), overrides))))
  end
  for _, copy in ipairs(copies) do
    t.write("runs/job/checkpoints/last.h5", copy)
    t.contains(refused(""):match "[^\n]*\n$", "error: ", "last.h5", "--fresh")
    local log = refused "checkpoint=runs/job/checkpoints/last.h5 processor=nil train=nil residual=nil"
    t.contains(log:match "[^\n]*\n$", "error: ", "last.h5")
  end
end)
