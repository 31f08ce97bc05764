-- Freezing, more steps for a run, and options that touch no weight.
local ac = require "autocast"
local interruptions = require "interruptions"
local jobs = require "jobs"
local t = require "testing"
local tuning = require "tuning"

local LAST = "runs/job/checkpoints/last.h5"

t.test("frozen parameters stay bit for bit, and have no state in the optimizer", function()
  for _, case in ipairs {
    { "", "processor.lifting", "processor.fno_blocks.convs.0.weight", "processor.projection.fcs.1.bias" },
    { 'config.processor = { type = "unet", widths = { 4, 8 } }', "processor.unet.descent" },
    { 'config.processor = { type = "vit", width = 8, heads = 2 }', "processor.vit.in_proj", "processor.vit.blocks.0" },
  } do
    t.shell "rm -rf runs"
    tuning.prepare(case[1])
    tuning.config(("config.train.freeze = { '%s' }"):format(table.concat(case, "', '", 2)))
    local options = "train.optimizer={type=adamw,lr=0.01,weight_decay=0.5}"
    tuning.run(options, "train.ema_decay=0.7", "train.unroll=2", "train.recompute=true")
    local source, stored = tuning.model("runs/job"):parameters(), ac.read(t.path "runs/tune/checkpoints/last.h5")
    for name, tensor in pairs(tuning.model("runs/tune"):parameters()) do
      local frozen = false
      for i = 2, #case do
        frozen = frozen or name:sub(1, #case[i]) == case[i]
      end
      t.equal({ name, jobs.distance(tensor, source[name]) == 0 }, { name, frozen })
      t.equal(stored["resume/first_moment/" .. name] == nil, frozen)
    end
  end
end)

t.test("freezing leaves the other gradients as they were, and a layer's number is taken whole", function()
  jobs.prepare 'config.processor.layers, config.train = 11, { steps = 1, optimizer = { type = "sgd", lr = 1 } }'
  jobs.run("output=all", "report=false")
  jobs.run("train.freeze={'processor.lifting','processor.fno_blocks.channel_mlp.1'}", "report=false")
  local all, some = jobs.weights "all/checkpoints/last.h5", jobs.weights(LAST)
  for name in pairs(all) do
    if not name:find "lifting" and not name:find "channel_mlp%.1%." then t.near(some[name], all[name], 1e-6) end
  end
end)

t.test("an unknown prefix is refused with suggestions, as is freezing everything", function()
  jobs.prepare()
  t.contains(jobs.refused "train.freeze=processor.liftng", "train.freeze", 'did you mean "processor.lifting"')
  t.contains(jobs.refused "train.freeze=lifting", 'did you mean "processor.lifting"')
  t.contains(jobs.refused "train.freeze=processor", "train.freeze", "no parameter to train")
end)

t.test("more steps go on from a finished run, and learn", function()
  jobs.prepare 'config.train = { steps = 100, optimizer = { type = "adamw", lr = 0.01 } }'
  jobs.run()
  local before, rmse = jobs.csv "runs/job/history.csv", jobs.score("runs/job", "model", "rmse", 1)
  t.contains(jobs.run "train.steps=200", "resuming after step 100", "evaluate: wrote", "forecast: wrote")
  local rows = jobs.csv "runs/job/history.csv"
  t.equal({ table.unpack(rows, 1, 100) }, before)
  t.equal(#rows, 200)
  assert(rows[101].lr < 0.001 and rows[111].lr > 0.004 and rows[200].lr < 1e-5)
  local after = jobs.score("runs/job", "model", "rmse", 1)
  print(("rmse: %.4g after 100 steps, %.4g after 100 more"):format(rmse, after))
  assert(after < 0.9 * rmse)
  t.contains(jobs.exits(0, t.autocast("run", "runs/job/config.lua")), "train: finished earlier")
  t.contains(jobs.refused "train.steps=150", "train.steps was 200 and is now 150")
  t.contains(jobs.refused("train.steps=300", "train.batch_size=2"), "train.batch_size")
  t.contains(jobs.run("train.steps=false", "train.epochs=41"), "going on to 205 steps")
  os.remove(t.path(LAST))
  t.contains(jobs.refused "train.steps=300", "last.h5, which is missing")
end)

t.test("at a constant rate, added steps give what a longer run does", function()
  jobs.prepare 'config.train.schedule, config.train.validate_every, config.train.steps = "constant", 3, 30'
  jobs.run "train.steps=6"
  jobs.run()
  interruptions.equals_unbroken_run()
end)

t.test("added steps resume exactly, and a stopped run takes them too", function()
  jobs.prepare(interruptions.JOB .. "\nconfig.train.steps = 200")
  for _, output in ipairs { "output=runs/job", "output=unbroken" } do
    jobs.exits(75, t.autocast("run", "job.lua", output, "train.steps=9", "train.time_limit=1e-9"))
    jobs.run(output, "train.steps=10")
  end
  jobs.exits(75, interruptions.run_with "EVENT='kill -TERM $PPID'")
  t.contains(jobs.run(), "going on to 200 steps, from a run of 10")
  interruptions.equals_unbroken_run()
end)

t.test("added steps get new patience, and keep a best that they do not beat", function()
  jobs.prepare 'config.train = { steps = 9, validate_every = 1, patience = 2, optimizer = { type = "sgd", lr = 0 } }'
  t.contains(jobs.run(), "stopped early, at step 3")
  t.contains(jobs.run "train.steps=20", "stopped early, at step 5", "best.h5, from step 1")
end)

t.test("added steps beyond the horizon of a cosine are refused", function()
  jobs.prepare 'config.train.schedule = { type = "cosine", horizon = 6 }'
  jobs.run()
  t.contains(jobs.refused "train.steps=12", "train.schedule.horizon", "would learn nothing")
  jobs.run("train.steps=12", "train.schedule.horizon=12")
  assert(jobs.csv("runs/job/history.csv")[8].lr > 0)
end)

local DIFFUSION = [[
config.processor = { type = "diffusion", steps = 2, backbone = { type = "unet", widths = { 4 }, embedding = 4 } }
config.calibrate, config.evaluate.members, config.forecast.members = { leads = 3, members = 2 }, 2, 2
]]

t.test("a sampler's options change in a trained folder, and only later stages run again", function()
  jobs.prepare(DIFFUSION)
  jobs.run()
  local log = jobs.run("processor.steps=3", "processor.sampler=heun")
  t.contains(log, "train: finished earlier", "calibrate: running again", "processor.steps was 2 and is now 3")
  jobs.run("processor.steps=3", "processor.sampler=heun", "output=new")
  t.equal(t.read "runs/job/scores.csv", t.read "new/scores.csv")
  t.equal(tuning.difference("runs/job", "new", "temperature"), 0)
  -- The checkpoint has the options that its calibration was fitted under.
  t.equal(tuning.model("runs/job").architecture, tuning.model("new").architecture)
  t.contains(jobs.refused "processor.schedule=ve", "processor.schedule")
end)

t.test("a checkpoint runs with another sampler, and without its stale calibration", function()
  jobs.prepare(DIFFUSION)
  jobs.run()
  jobs.run("processor.steps=3", "calibrate=false", "output=new")
  tuning.config "config.train, config.calibrate = nil, nil"
  tuning.run "processor.steps=2"
  t.equal(tuning.difference("runs/tune", "runs/job", "temperature"), 0)
  jobs.lacks(t.read "runs/tune/findings.txt", "calibration")
  tuning.run "processor.steps=3"
  t.equal(t.read "runs/tune/scores.csv", t.read "new/scores.csv")
  t.contains(t.read "runs/tune/findings.txt", "other options", "not applied")
  t.contains(jobs.exits(0, t.autocast("run", "runs/tune/config.lua")), "evaluate: finished earlier")
  tuning.run "bounds={temperature={min=279}}"
  t.contains(t.read "runs/tune/findings.txt", "other options", "not applied")

  tuning.run("processor.steps=3", "calibrate={leads=3,members=2}")
  local copy = ac.load(t.path "runs/tune/checkpoints/calibrated.h5")
  t.equal({ copy.architecture.processor.steps, copy.calibration.members }, { 3, 2 })
  t.equal(ac.load(t.path(tuning.SOURCE), { processor = { steps = 3 } }).calibration, nil)
  t.raises(function() ac.load(t.path(tuning.SOURCE), { processor = { cond = 3 } }) end, "processor.cond")
  t.contains(tuning.refused "processor.backbone.widths={8}", "processor.backbone.widths: the checkpoint decides")
  t.contains(tuning.refused "processor.denoiser=simple", "processor.denoiser: the checkpoint decides")
  t.contains(tuning.refused "processor.step=3", "processor.step", 'did you mean "steps"')
end)
