-- A job whose loss runs the shell command $EVENT, or diverges if $DIVERGE is set, at step 12 of 24.
local jobs = require "jobs"
local t = require "testing"

local JOB = [[
config.processor.noise = 2
config.residual = true
config.train = { steps = 24, batch_size = 4, members = 2, ema_decay = 0.9, warmup = 2, clip = 1, checkpoint_every = 5 }
config.train.validate_every = 8
local getenv = require("autocast.base.watch").original(os.getenv) -- so that no result depends on it
local calls = 0
config.train.loss = function(forecast, truth, weights)
  calls = calls + 1
  if calls == 14 and getenv "EVENT" then io.popen(getenv "EVENT"):close() end
  local loss = ((forecast:mean(2) - truth) ^ 2 * weights):mean()
  return calls == 14 and getenv "DIVERGE" and loss / 0 or loss
end]]

local function run_with(prefix) return t.shell(("%s %s run job.lua"):format(prefix, t.quote(t.program))) end

local function history(folder) return (t.read(folder .. "/history.csv"):gsub(",[^,\n]*\n", "\n")) end

local function files(folder) return (jobs.list(folder):gsub(" earlier", "")) end

-- runs/job has the same weights, history, scores and files as this folder.
local function equals(folder)
  for _, name in ipairs { "/checkpoints/last.h5", "/checkpoints/best.h5" } do
    t.equal(jobs.weights("runs/job" .. name), jobs.weights(folder .. name))
  end
  t.equal(history "runs/job", history(folder))
  t.equal(t.read "runs/job/scores.csv", t.read(folder .. "/scores.csv"))
  t.equal(files "runs/job", files(folder))
  t.equal(jobs.list "runs/job/checkpoints", jobs.list(folder .. "/checkpoints"))
end

local function equals_unbroken_run()
  jobs.run "output=unbroken"
  equals "unbroken"
end

return { JOB = JOB, run_with = run_with, equals = equals, equals_unbroken_run = equals_unbroken_run }
