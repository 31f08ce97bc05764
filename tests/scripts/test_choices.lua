-- Defaults that follow from the data or from the rest of a config.
local ac = require "autocast"
local jobs = require "jobs"
local series = require "series"
local t = require "testing"

-- Waves that drift across a periodic 16 x 16 square.
local function write_advection()
  local shape = { 24, 16, 16, 16, 1 }
  local function along(axis, scale)
    local sizes = { 1, 1, 1, 1, 1 }
    sizes[axis] = 16
    return ac.tensor(require("forecasts").range(0, 15)):reshape(sizes) * scale
  end
  local y, x, time = along(3, math.pi / 8), along(4, math.pi / 8), along(2, math.pi / 8)
  local field = ac.zeros(shape)
  for i, wave in ipairs { { 1, 0 }, { 0, 1 }, { 1, 1 }, { 2, -1 } } do
    local phase = 3 * ac.randn({ 24, 1, 1, 1, 1 }, { seed = i })
    field = field + ((y - 0.3 * time) * wave[1] + (x - 0.2 * time) * wave[2] + phase):sin()
  end
  ac.write(t.path "waves.h5", { data = field })
end

local function run(config)
  config.data = config.data or { path = t.path "waves.h5" }
  local result = series.run(config)
  return result, dofile(result.output .. "/config.lua")
end

t.test("every processor, by its name alone, is small and beats persistence at 8 leads", function()
  write_advection()
  for _, name in ipairs { "fno", "unet", "vit", "flow_matching", "diffusion", "spectral_linear" } do
    local result = run { processor = name, train = { steps = 300 }, evaluate = { leads = 8, scores = "rmse" } }
    assert(result.model.parameter_count < 2e6, name)
    t.equal({ name, result.scores:horizon "rmse" }, { name, false })
    assert(result.scores.model.rmse < 0.5 * result.scores.persistence.rmse, name)
  end
end)

t.test("without noise, little of a U-Net is modulation", function()
  write_advection()
  local result, steering = run { processor = { type = "unet", widths = { 8, 16 } } }, 0
  for name, weights in pairs(result.model:parameters()) do
    if name:find "ada_zero" then steering = steering + weights.size end
  end
  assert(steering > 0 and steering < 0.1 * result.model.parameter_count)
end)

t.test("residual is chosen where frames resemble each other, unless the config states the scaling", function()
  write_advection()
  local function residual(config)
    config.processor, config.train = "fno", { steps = 1 }
    return select(2, run(config)).residual
  end
  ac.write(t.path "noise.h5", { data = ac.randn({ 10, 8, 8, 8, 1 }, { seed = 1 }) })
  t.equal({ residual {}, residual { data = { path = t.path "noise.h5" } } }, { true, false })
  t.equal({ residual { residual = false }, residual { normalization = "none" } }, { false, false })
end)

t.test("noise, members and their loss bring each other", function()
  write_advection()
  local function settled(processor, train)
    train.steps = 1
    local config = select(2, run { processor = processor, train = train })
    return { config.processor.noise, config.train.members, config.train.loss.type or config.train.loss }
  end
  t.equal(settled({ type = "fno", noise = 8 }, {}), { 8, 2, "afcrps" })
  t.equal(settled("unet", { members = 3 }), { 16, 3, "afcrps" })
  t.equal(settled("vit", { loss = "fcrps" }), { 16, 2, "fcrps" })
  t.equal(settled({ type = "fno", noise = 8 }, { loss = "mse" }), { 8, 1, "mse" })
  t.equal(settled("fno", {}), { 0, 1, "mse" })
end)

t.test("noise in the processor or on the input gives a useful spread, and swamps nothing", function()
  write_advection()
  local within = { processor = { type = "unet", noise = 8 } }
  for _, keys in ipairs { within, { processor = "unet", input_noise = "additive" } } do
    keys.train, keys.evaluate = { steps = 300 }, { members = 8 }
    local scores = run(keys).scores
    assert(scores.model.ssr > (keys.input_noise and 0.1 or 0.5) and scores.model.ssr < 2, scores.model.ssr)
    assert(scores.model.rmse < 0.25 * scores.persistence.rmse)
  end
end)

t.test("a variational autoencoder keeps its input", function()
  write_advection()
  local encoder = { type = "dc", latent = 4, widths = { 8, 16 }, blocks = 1, variational = true }
  local scores = run({
    encoder = encoder,
    autoencoder = { steps = 300, optimizer = { type = "adamw", lr = 0.005 } },
    processor = "fno",
    train = { steps = 1 },
    evaluate = {},
  }).scores
  assert(scores.autoencoder.rmse < 0.2 * scores.climatology.rmse, scores.autoencoder.rmse)
end)

t.test("a folder keeps what was chosen, also when more steps would choose otherwise", function()
  jobs.prepare 'config.processor, config.train.steps = { type = "unet", noise = 4 }, 40'
  t.contains(jobs.run(), "train.warmup = 2", "residual = true, since a step changes")
  t.contains(jobs.run(), "train: finished earlier", "as this folder was started")
  t.contains(jobs.exits(0, t.autocast("run", "runs/job/config.lua")), "train: finished earlier")
  jobs.run "train.steps=80"
  t.equal(dofile(t.path "runs/job/config.lua").train.warmup, 2)
end)
