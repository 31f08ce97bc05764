-- Runs that are stopped, killed or run out of room. The loss sends the signals, so that they come at a known step.
local jobs = require "jobs"
local t = require "testing"

local JOB = [[
config.processor.noise = 2
config.residual = true
config.train = { steps = 24, batch_size = 4, members = 2, ema_decay = 0.9, warmup = 2, clip = 1, checkpoint_every = 5 }
config.train.validate_every = 8
local calls = 0
config.train.loss = function(forecast, truth, weights)
  calls = calls + 1
  if calls == 14 and os.getenv "EVENT" then io.popen(os.getenv "EVENT"):close() end
  local loss = ((forecast:mean(2) - truth) ^ 2 * weights):mean()
  return calls == 14 and os.getenv "DIVERGE" and loss / 0 or loss
end]]

local function run_with(prefix) return t.shell(("%s %s run job.lua"):format(prefix, t.quote(t.program))) end

local function history(folder) return (t.read(folder .. "/history.csv"):gsub(",[^,\n]*\n", "\n")) end

local function equals_unbroken_run()
  jobs.run "output=unbroken"
  for _, name in ipairs { "/checkpoints/last.h5", "/checkpoints/best.h5" } do
    t.equal(jobs.weights("runs/job" .. name), jobs.weights("unbroken" .. name))
  end
  t.equal(history "runs/job", history "unbroken")
  t.equal(t.read "runs/job/scores.csv", t.read "unbroken/scores.csv")
  t.equal(jobs.list "runs/job", jobs.list "unbroken")
end

for _, event in ipairs { "kill -TERM $PPID", "kill -USR1 $PPID", "kill -INT $PPID", "kill $PPID; kill $PPID" } do
  t.test("resuming after " .. event, function()
    jobs.prepare(JOB)
    local log, out = jobs.exits(75, run_with("EVENT=" .. t.quote(event)))
    t.contains(log, "step 12 of 24", "run the same command again") -- two calls were for validation
    t.contains(t.read "runs/job/stopped", "step 12")
    t.equal({ out, #jobs.csv "runs/job/history.csv", jobs.exists "runs/job/scores.csv" }, { "", 12, false })
    t.contains(jobs.run(), "resuming after step 12")
    equals_unbroken_run()
  end)
end

t.test("resuming after SIGKILL", function()
  jobs.prepare(JOB)
  jobs.exits(137, run_with "EVENT='kill -KILL $PPID'")
  t.write("runs/job/checkpoints/last.h5.partial", "as if it died while saving")
  t.contains(jobs.run(), "resuming after step 10")
  equals_unbroken_run()
  t.equal(jobs.list "runs/job/checkpoints", "best.h5 last.h5")
end)

t.test("a time limit that allows one step a run still finishes", function()
  jobs.prepare 'config.processor.noise, config.train.members, config.train.loss = 2, 2, "afcrps"'
  for step = 1, 5 do
    t.contains(jobs.exits(75, t.autocast("run", "job.lua", "train.time_limit=1e-9")), "time limit at step " .. step)
  end
  jobs.run "train.time_limit=1e-9"
  equals_unbroken_run()
end)

t.test("a stop during a forecast leaves no file, and only the forecast is redone", function()
  jobs.prepare()
  local wait = "until [ -e runs/job/forecast.nc.partial ] || ! kill -0 $!; do sleep 0.01; done"
  local command = "%s run job.lua forecast.leads=200000 & %s; kill $!; wait $!"
  t.contains(jobs.exits(75, t.shell(command:format(t.quote(t.program), wait))), "stopped: forecast")
  jobs.lacks(jobs.list "runs/job", "forecast.nc")
  t.contains(jobs.run(), "evaluate: finished earlier", "forecast: wrote")
end)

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
  local log = jobs.exits(1, run_with(("ulimit -f %d;"):format(math.floor(#before / 2048)))) -- in blocks of 512 or 1024 bytes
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
  local function zeroed(first, count) return whole:sub(1, first) .. ("\0"):rep(count) .. whole:sub(first + count + 1) end
  local quarter = math.floor(#whole / 4)
  local copies = { "", whole:sub(1, 2 * quarter), zeroed(60, 8), zeroed(200, 8), zeroed(2 * quarter, quarter) }
  for _, copy in ipairs(copies) do
    t.write("runs/job/checkpoints/last.h5", copy)
    t.contains(jobs.refused():match "[^\n]*\n$", "error: ", "last.h5", "--fresh")
  end
end)
