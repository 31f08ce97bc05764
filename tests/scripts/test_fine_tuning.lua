-- `checkpoint` with `train`: what is kept, what is new and what is refused.
local ac = require "autocast"
local interruptions = require "interruptions"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"
local tuning = require "tuning"

local UNET = 'config.processor = { type = "unet", widths = { 4, 8 }, blocks = 1, noise = 4 }\n'
local FLOW = [[
config.processor = { type = "flow_matching", steps = 2, backbone = { type = "unet", widths = { 4 }, embedding = 4 } }
]]
local LATENT = [[
config.encoder = { type = "dc", widths = { 4, 4 }, blocks = 1, latent = 3 }
config.autoencoder = { steps = 4, batch_size = 4 }
]]

t.test("a rate of 0 changes no score, though the training part is another", function()
  for _, edits in ipairs {
    'config.residual, config.bounds, config.conserve = true, { rain = { min = 1.9 } }, { "sun" }',
    UNET .. 'config.data.forcings, config.data.diagnostics = { "sun", "time_of_day" }, { "rain" }',
    'config.normalization, config.data.weights, config.input_noise = { mean = 3, std = 90 }, "none", "concat"',
    'config.transform, config.data.forcings = { rain = "sqrt", sun = "log1p", temperature = "anomaly" }, { "sun" }',
    LATENT .. 'config.transform = { rain = "anomaly" }',
    FLOW,
    LATENT .. "config.residual = true",
    LATENT .. FLOW,
    LATENT .. "config.autoencoder = nil",
    'config.encoder = { type = "fourier", modes = { 4, 4 } }',
  } do
    t.shell "rm -rf runs"
    tuning.prepare(edits)
    local source, changes = t.read(tuning.SOURCE), { "data.split.train={11,30}", "data.weights=auto" }
    tuning.run("train=false", "output=same", table.unpack(changes))
    tuning.run(table.unpack(changes))
    t.equal(t.read "runs/tune/scores.csv", t.read "same/scores.csv")
    t.equal(tuning.difference("runs/tune", "runs/job", "temperature"), 0)
    t.equal(t.read(tuning.SOURCE), source)
    t.contains(jobs.exits(0, t.autocast("run", "runs/tune/config.lua")), "train: finished", "evaluate: finished")
    t.shell "rm -rf same"
  end
end)

t.test("a moving average starts from the checkpoint's weights", function()
  tuning.prepare()
  tuning.run "train.ema_decay=0.99"
  t.near(jobs.weights "runs/tune/checkpoints/best.h5", jobs.weights(tuning.SOURCE), 1e-6)
end)

t.test("five trajectories of a changed system teach a trained model more than a new one", function()
  local function run(name, simulator, split, more)
    simulator.type, simulator.grid, simulator.frames = "advection_diffusion", 16, 12
    more.data, more.output, more.report = { simulator = simulator, split = split }, t.path(name), false
    more.evaluate = { leads = 4, scores = { "rmse" } }
    ac.run(more)
    return jobs.score(name, "model", "rmse", 4)
  end
  local function new(steps)
    local processor = { type = "fno", modes = { 8, 8 }, width = 12, layers = 2 }
    return {
      processor = processor,
      residual = true,
      train = { steps = steps, optimizer = { type = "adamw", lr = 5e-3 } },
    }
  end
  local function on_changed(name, more)
    local split = { train = { 1, 5 }, valid = { 6, 7 }, test = { 8, 15 } }
    return run(name, { trajectories = 15, nu = { 0.012, 0.02 }, mu = { 2, 2.5 }, seed = 7 }, split, more)
  end
  run("source", { trajectories = 60 }, nil, new(600))
  local source = t.path "source/checkpoints/best.h5"
  local tuned = on_changed("tuned", { checkpoint = source, train = { steps = 200 } })
  local untuned, from_nothing = on_changed("untuned", { checkpoint = source }), on_changed("new", new(800))
  print(("rmse at lead 4: %.4g fine-tuned, %.4g as it was, %.4g from nothing"):format(tuned, untuned, from_nothing))
  assert(tuned < 0.8 * from_nothing and tuned < 0.8 * untuned)
end)

t.test("on another region the checkpoint gets that grid, with its weights, means, range and edges", function()
  tuning.prepare(UNET)
  local region = "data.region={lat={30,75},lon={0,135}}"
  t.contains(tuning.run(region), "another grid")
  jobs.run("report=false", "output=new", region)
  local tuned, new, source = tuning.model "runs/tune", tuning.model "new", tuning.model "runs/job"
  for _, name in ipairs { "area", "climatology", "min", "max" } do
    t.equal(tuned.statistics[name], new.statistics[name])
  end
  t.equal(tuned.statistics.std, source.statistics.std)
  t.equal({ source.architecture.processor.periodic, tuned.architecture.processor.periodic }, { { "lon" }, false })
  t.equal(jobs.weights "runs/tune/checkpoints/best.h5", jobs.weights(tuning.SOURCE))
  tuning.run(region, "train=false", "checkpoint=runs/tune/checkpoints/best.h5", "output=again")
  t.equal(tuning.difference("again", "runs/tune", "rain"), 0)

  tuning.run("data.coarsen={1,2}", "output=coarse")
  t.equal(tuning.model("coarse").layout.grid, { 6, 4 })
  t.equal(tuning.model("coarse").architecture.processor.periodic, { "lon" })
end)

t.test("a checkpoint of format 1 is fine-tuned, and loses its calibration", function()
  t.shell(("cp %s ."):format(t.quote(t.data "checkpoints/format_1/weather.nc")))
  t.write(
    "job.lua",
    'return { data = { path = "weather.nc" }, forecast = { starts = { 22 }, leads = 2, members = 2 } }'
  )
  tuning.config "config.data.split = { 0.6, 0.2, 0.2 }"
  for _, name in ipairs { "vit", "unet", "flow_on_latents", "diffusion", "calibrated" } do
    local checkpoint = "checkpoint=" .. t.data("checkpoints/format_1/" .. name .. ".h5")
    local log = tuning.run(checkpoint, "output=" .. name)
    t.equal(tuning.model(name).calibration, nil)
    if name == "calibrated" then
      t.contains(log, "calibration is dropped")
    else
      tuning.run(checkpoint, "train=false", "output=same_" .. name)
      t.equal(tuning.difference(name, "same_" .. name, "temperature"), 0)
    end
  end
end)

t.test("a stopped fine-tuning resumes to the same result", function()
  jobs.prepare(interruptions.JOB)
  jobs.run("output=source", "calibrate={leads=3,members=2}")
  jobs.config(interruptions.JOB .. '\nconfig.checkpoint = "source/checkpoints/best.h5"')
  jobs.exits(75, interruptions.run_with "EVENT='kill -TERM $PPID'")
  t.contains(jobs.run(), "resuming after step")
  interruptions.equals_unbroken_run()
end)

t.test("a changed source is noticed, but not its calibration", function()
  tuning.prepare(UNET)
  tuning.run()
  jobs.run "calibrate={leads=3,members=2}"
  t.contains(tuning.run(), "train: finished earlier")
  jobs.run("--fresh", "seed=1")
  t.contains(tuning.refused(), "the model in checkpoint changed")
end)

t.test("what would spoil the source or its weights is refused", function()
  tuning.prepare()
  local source = t.read(tuning.SOURCE)
  t.contains(tuning.refused "output=runs/job", "would overwrite the checkpoint")
  t.contains(tuning.refused("output=runs/../runs/job/", "--fresh"), "would overwrite the checkpoint")
  t.contains(tuning.refused "processor.width=8", "processor.width: the checkpoint decides", "has 4")
  t.contains(tuning.refused "processor=unet", "processor.type: the checkpoint decides")
  t.contains(tuning.refused "normalization=none", "normalization: the checkpoint decides")
  t.contains(tuning.refused "autoencoder.steps=3", "nothing to learn")
  t.contains(tuning.refused(("checkpoint={%q,%q}"):format(tuning.SOURCE, tuning.SOURCE)), "one model")
  t.contains(tuning.refused("checkpoint=" .. t.data "checkpoints/format_1/autoencoder.h5"), "encoder.weights")
  t.contains(jobs.refused("processor.weights=" .. tuning.SOURCE, "output=new"), "give it as checkpoint", "fine-tunes")
  jobs.weather("other.nc", { fields = { { "temperature", jobs.temperature, "degC" } } })
  t.contains(tuning.refused("data.path=other.nc", "data.fields=temperature"), "degC", '"K"')
  t.equal(t.read(tuning.SOURCE), source)
  t.equal(jobs.list "runs", "job")
  t.contains(select(2, jobs.exits(0, t.autocast("check", "tune.lua"))), "fine-tuned")
  tuning.run("data.time_stride=2", "data.split={0.6,0.2,0.2}", "forecast=false")
  t.contains(t.read "runs/tune/findings.txt", "another time step")
end)

t.test("ranks fine-tune as one does", function()
  tuning.prepare 'config.data.fields = { "temperature" }'
  tuning.config [[
config.train.optimizer.lr, config.train.freeze = 1e-3, { "processor.fno_blocks" }
config.data.fields, config.report = { "rain", "temperature" }, false]]
  for _, steps in ipairs { "train.steps=2", "train.steps=4" } do
    jobs.exits(0, ranks.autocast(2, "run", "tune.lua", "output=two", steps))
    tuning.run(steps)
  end
  t.near(jobs.weights "two/checkpoints/last.h5", jobs.weights "runs/tune/checkpoints/last.h5", 1e-5)
end)
