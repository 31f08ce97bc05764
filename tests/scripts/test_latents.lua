-- The autoencoder stage, training on latents, their cache, and the two kinds of rollout.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local LATENT = [[
config.encoder = { type = "dc", widths = { 4, 4 }, blocks = { 1, 0 }, latent = 3, with_constants = true }
config.autoencoder = { steps = 4, batch_size = 4, validate_every = 4, valid_samples = 4 }
config.processor, config.residual = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1, noise = 2 }, true
config.train = { steps = 4, batch_size = 3, unroll = 2, validate_every = 4, valid_samples = 3, ema_decay = 0.5 }
config.data.forcings, config.data.diagnostics = { "sun", "time_of_day" }, { "rain" }
config.evaluate.every = 4
]]

local function prepare(edits)
  local fields = { { "temperature", jobs.temperature, "K" }, { "sun", jobs.sun, "W" }, { "rain", jobs.rain, "mm" } }
  jobs.prepare(LATENT .. (edits or ""), { fields = fields, constants = { { "height", jobs.sun, "m" } } })
end

local function encoder_weights(checkpoint)
  local weights = jobs.weights(checkpoint)
  for name in pairs(weights) do
    if not name:find "^encoder%." then weights[name] = nil end
  end
  return weights
end

local function batch_of(leads)
  local data = {
    path = t.path "weather.nc",
    inputs = 2,
    forcings = { "sun", "time_of_day" },
    diagnostics = { "rain" },
    leads = leads,
  }
  return ac.collate { ac.dataset(data)[51] }
end

t.test("a frozen encoder stays as its stage left it, and its error is the floor", function()
  prepare()
  jobs.run()
  t.equal(encoder_weights "runs/job/checkpoints/best.h5", jobs.weights "runs/job/checkpoints/autoencoder.h5")
  t.equal(#jobs.csv "runs/job/autoencoder_history.csv", 4)
  jobs.run "evaluate={starts={52},leads=1,scores='mae'}"
  local model, batch = ac.load(t.path "runs/job/checkpoints/best.h5"), batch_of(1)
  local encoded = model:encode(batch)
  t.equal(encoded.encoded_inputs.shape, { 1, 2, 3, 4, 3 })
  local errors = (model:decode(encoded.encoded_output_fields, encoded) - batch.output_fields):abs()
  t.near(
    jobs.score("runs/job", "autoencoder", "mae", 1),
    (errors * jobs.areas():reshape { 6, 8, 1 }):mean():item(),
    1e-4
  )
  t.contains(jobs.run(), "autoencoder: finished earlier", "train: finished earlier")
  t.contains(jobs.refused "autoencoder.steps=5", "holds an autoencoder that was trained with other settings")
end)

t.test("an ambient rollout encodes each frame anew, and a latent one does not", function()
  prepare "config.processor.noise, config.evaluate = 0, nil"
  jobs.run()
  local latent = jobs.tensor("runs/job/forecast.nc", "temperature")[1][1]
  t.contains(jobs.run "rollout=ambient", "train: finished earlier", "forecast: running again")
  local ambient = jobs.tensor("runs/job/forecast.nc", "temperature")[1][1]
  t.equal(ambient[1], latent[1])
  assert(jobs.distance(ambient[2], latent[2]) > 0.01)
  local batch = batch_of(2)
  local moved = batch:replace {
    input_fields = ac.concat({ batch.input_fields:slice(2, 2, 2), ambient[1]:reshape { 1, 1, 6, 8, 1 } }, 2),
    forcing_fields = batch.forcing_fields:slice(2, 2, 4),
  }
  local again = ac.load(t.path "runs/job/checkpoints/best.h5"):rollout(moved, { leads = 1 })
  t.near(again:slice(-1, 1, 1):reshape { 6, 8 }, ambient[2], 1e-4)
end)

t.test("cached latents give the same training, also on ranks, and a foreign cache is never used", function()
  prepare "config.evaluate, config.forecast = nil"
  jobs.run "output=plain"
  t.contains(jobs.run("output=cached", "train.cache_latents=true"), "caching the latents of 50 frames")
  local expected = jobs.weights "plain/checkpoints/last.h5"
  t.near(jobs.weights "cached/checkpoints/last.h5", expected, 1e-4)
  local same = { "encoder.weights=plain/checkpoints/autoencoder.h5", "autoencoder=false", "train.cache_latents=true" }
  local function start(output, ...)
    t.shell(("mkdir %s && cp first/latents.bin %s"):format(output, output))
    t.write(output .. "/state.json", '{"format_version": 2, "stages": {}, "defaults": {}}')
    return jobs.exits(
      75,
      t.autocast("run", "job.lua", "train.time_limit=0.0001", "output=" .. output, same[1], same[2], same[3], ...)
    )
  end
  t.contains(start "first", "caching the latents")
  t.contains(start "second", "reusing the latents")
  t.contains(start("parts", "data.split.train={1,39}"), "caching the latents")
  t.contains(start("weights", "encoder.weights=plain/checkpoints/autoencoder_last.h5", "seed=1"), "caching the latents")
  t.contains(jobs.run("output=first", table.unpack(same)), "resuming after step 1", "reusing the latents")
  t.equal(jobs.weights "first/checkpoints/last.h5", jobs.weights "cached/checkpoints/last.h5")
  t.shell "dd if=/dev/zero of=second/latents.bin bs=1 seek=100 count=6000 conv=notrunc"
  t.contains(jobs.exits(1, t.autocast("run", "job.lua", "output=second", table.unpack(same))), "latents.bin is damaged")
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "output=ranks", "train.cache_latents=true"))
  t.near(jobs.weights "ranks/checkpoints/last.h5", expected, 1e-4)
end)

t.test("an autoencoder trains alone, resumes, and serves another run", function()
  prepare()
  local alone = { "processor=nil", "train=nil", "evaluate=nil", "forecast=nil" }
  jobs.exits(0, t.autocast("check", "job.lua", table.unpack(alone)))
  jobs.run("output=whole", table.unpack(alone))
  jobs.exits(75, t.autocast("run", "job.lua", "autoencoder.time_limit=0.0001", table.unpack(alone)))
  t.contains(jobs.run(), "autoencoder: resuming after step 1")
  local file = "whole/checkpoints/autoencoder.h5"
  t.equal(jobs.weights "runs/job/checkpoints/autoencoder.h5", jobs.weights(file))
  local borrowing = { "output=other", "autoencoder=false", "encoder.weights=" .. file }
  t.contains(jobs.refused("encoder.periodic=false", table.unpack(borrowing)), 'with encoder.periodic = { "lon" }')
  t.contains(jobs.refused("data.diagnostics={}", table.unpack(borrowing)), "use the same fields")
  jobs.run("encoder.frozen=false", "normalization={mean=0,std=300}", table.unpack(borrowing))
  t.equal(jobs.tensor("other/checkpoints/best.h5", "statistics/std"), jobs.tensor(file, "statistics/std"))
  t.raises(function() t.equal(encoder_weights "other/checkpoints/best.h5", jobs.weights(file)) end, "the value")
end)

t.test("what cannot work is refused", function()
  prepare()
  for problem, overrides in pairs {
    ["the encoder would stay untrained"] = { "autoencoder=false", "encoder.frozen=true" },
    ["has nothing to learn on its own"] = { "encoder=identity" },
    ["has no latent frames to feed back"] = { "encoder=identity", "autoencoder=false", "rollout=latent" },
    ["only a frozen encoder's latents"] = { "encoder.frozen=false", "train.cache_latents=true" },
    ["need new latents at every step"] = { "train.augment={roll=true}", "train.cache_latents=true" },
    ["an autoencoder is not rolled out"] = { "autoencoder.unroll=2" },
    ["processor: missing"] = { "processor=nil" },
  } do
    t.contains(jobs.refused(table.unpack(overrides)), problem)
  end
  assert(not jobs.exists "runs")
end)
