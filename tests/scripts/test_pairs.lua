-- Every encoder trains with every processor that it suits, and the saved model gives the run's forecast.
local ac = require "autocast"
local devices = require "devices"
local jobs = require "jobs"
local literal = require "autocast.base.literal"
local t = require "testing"

local function with(base, more)
  local both = {}
  for _, part in ipairs { base, more } do
    for key, value in pairs(part) do
      both[key] = value
    end
  end
  return both
end

local function for_each_axis(grid, value) return { table.unpack({ value, value, value }, 1, #grid) } end

local VIT = { type = "vit", width = 8, heads = 2, layers = 1, patch = 2, ffn_factor = 1 }
local UNET = { type = "unet", widths = { 4, 4 }, blocks = { 0, 1 }, ffn_factor = 1 }
local DC = { type = "dc", latent = 2, widths = { 4, 4 }, blocks = { 0, 1 } }

local function training(steps)
  return { steps = steps, batch_size = 4, validate_every = 4, optimizer = { type = "adamw", lr = 0.008 } }
end

local ENCODERS = {
  permute_concat = function() return "permute_concat" end,
  identity = function() return "identity" end,
  fourier = function(grid) return { type = "fourier", modes = for_each_axis(grid, 3) } end,
  frozen = function() return DC, training(8) end,
  variational = function() return with(DC, { variational = true, beta = 1e-3, pixel_shuffle = false }), training(8) end,
  end_to_end = function() return DC end,
}

local PROCESSORS = {
  fno = function(grid) return { type = "fno", modes = for_each_axis(grid, 2), width = 4, layers = 1 } end,
  vit = function() return with(VIT, { noise = 4 }) end,
  unet = function() return with(UNET, { noise = 4 }) end,
  flow_matching = function()
    return { type = "flow_matching", steps = 2, backbone = with(VIT, { embedding = 4, patch = 1 }) }
  end,
  diffusion = function()
    return { type = "diffusion", steps = 2, sampler = "ddpm", backbone = with(UNET, { embedding = 4 }) }
  end,
  spectral_linear = function() return { type = "spectral_linear" } end,
}

-- These cannot train an encoder along with themselves.
local NEED_FIXED_LATENTS = { flow_matching = true, diffusion = true, spectral_linear = true }

local function sorted(set)
  local names = {}
  for name in pairs(set) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

-- 6 trajectories of a wave that travels one period along the last axis. They are alike, so that a few steps of training
-- lower the validation loss too.
local function write_waves(grid)
  local points, length = 1, grid[#grid]
  for _, size in ipairs(grid) do
    points = points * size
  end
  local frames = ac.arange(1, 36):cast("float32"):reshape { 36, 1 }
  local waves = (math.pi / 3 * frames + ac.arange(1, points):cast "float32" * (2 * math.pi / length)):sin()
  local shape = { 6, 6, table.unpack(grid) }
  shape[#shape + 1] = 1
  ac.write(t.path "waves.h5", { data = 5 + 2 * waves:reshape(shape), constant_scalars = ac.ones { 6, 1 } })
end

local function config_of(encoder, processor, grid, device)
  local axes = { "trajectory", "time", table.unpack({ "z", "y", "x" }, 4 - #grid) }
  axes[#axes + 1] = "channel"
  local split = { train = { 1, 4 }, valid = { 5, 5 }, test = { 6, 6 }, by = "trajectory" }
  local config = {
    output = t.path(("%s-%s-%s"):format(encoder, processor, device)),
    device = device,
    data = { path = t.path "waves.h5", axes = axes, inputs = 2, split = split },
    processor = PROCESSORS[processor](grid),
    train = processor == "spectral_linear" and {} or training(16),
    forecast = { starts = { { 6, 2 } }, leads = 2, members = 2 },
  }
  config.encoder, config.autoencoder = ENCODERS[encoder](grid)
  return config
end

local function test_batch(config)
  local set = ac.dataset(with(config.data, { part = "test", leads = 2 }))
  return ac.collate { set[1] }
end

local function require_falling_loss(history)
  local losses = {}
  for _, row in ipairs(jobs.csv(history)) do
    losses[#losses + 1] = tonumber(row.valid_loss)
  end
  assert(losses[#losses] < losses[1], ("%s goes %s"):format(history, table.concat(losses, ", ")))
end

-- Returns the run's forecast.
local function train_and_reload(encoder, processor, grid, device)
  local config = config_of(encoder, processor, grid, device)
  local trained = ac.run(config).model
  local batch, options = test_batch(config), { leads = 2, members = 2 }
  local forecast = trained:rollout(batch, options):to "cpu"
  assert(forecast:abs():max():item() < math.huge, "the forecast is not finite")
  if config.autoencoder then require_falling_loss(config.output .. "/autoencoder_history.csv") end
  if config.train.steps then
    require_falling_loss(config.output .. "/history.csv")
  else -- a fit has one row of history; unfitted, it forecasts the mean
    local loss = jobs.csv(config.output .. "/history.csv")[1].valid_loss
    assert(loss < 0.1, ("the fit leaves %g of the variance"):format(loss))
  end
  local loaded = ac.load(config.output .. "/checkpoints/best.h5", { device = device })
  t.equal(loaded:rollout(batch, options):to "cpu", forecast)
  t.near(ac.read(config.output .. "/forecast.nc", "field_0"):reshape(forecast.shape), forecast, 1e-4)
  local is_random = config.processor.noise or config.processor.steps
  t.equal(jobs.distance(forecast[1][1], forecast[1][2]) > 1e-5, is_random ~= nil)
  return forecast
end

for _, encoder in ipairs(sorted(ENCODERS)) do
  for _, processor in ipairs(sorted(PROCESSORS)) do
    t.test(("%s with %s"):format(encoder, processor), function()
      local grid = { 3, 6 }
      write_waves(grid)
      if encoder ~= "end_to_end" or not NEED_FIXED_LATENTS[processor] then
        return train_and_reload(encoder, processor, grid, "cpu")
      end
      t.write("job.lua", "return " .. literal.line(config_of(encoder, processor, grid, "cpu")))
      t.contains(
        jobs.exits(2, t.autocast("check", "job.lua")),
        processor,
        "cannot train an encoder",
        "autoencoder stage"
      )
    end)
  end
end

for _, case in ipairs {
  { "variational", "diffusion", { 7 } },
  { "end_to_end", "vit", { 7 } },
  { "frozen", "flow_matching", { 2, 3, 4 } },
  { "end_to_end", "unet", { 2, 3, 4 } },
} do
  t.test(("%s with %s in %d dimensions"):format(case[1], case[2], #case[3]), function()
    write_waves(case[3])
    train_and_reload(case[1], case[2], case[3], "cpu")
  end)
end

for _, pair in ipairs { { "identity", "flow_matching" }, { "variational", "diffusion" } } do
  t.test(("%s with %s, on the checking device and the stand-in"):format(pair[1], pair[2]), function()
    local grid = { 3, 6 }
    write_waves(grid)
    local expected = train_and_reload(pair[1], pair[2], grid, "cpu")
    t.equal(train_and_reload(pair[1], pair[2], grid, "check"), expected)
    if not t.read(t.program:gsub("bin/autocast$", "lib/libautocast-standin.so")) then
      t.skip "the CUDA stand-in needs Linux and a C++ compiler"
    end
    t.near(train_and_reload(pair[1], pair[2], grid, "standin"), expected, 1e-2)
  end)
end

t.test("generated latents with masks, a forcing, a diagnostic, constants and a residual", function()
  local config = dofile(devices.write_job())
  config.data.path, config.output = t.path "data.h5", t.path "run"
  config.encoder, config.autoencoder = with(DC, { with_constants = true }), training(2)
  config.processor, config.train = PROCESSORS.diffusion(), with(training(2), { cache_latents = true })
  local scores = ac.run(config).scores.model
  assert(scores.crps < math.huge and scores.spread > 0)
end)

t.test("check describes a generative processor", function()
  write_waves { 6 }
  t.write("job.lua", "return " .. literal.line(config_of("identity", "diffusion", { 6 }, "cpu")))
  t.contains(select(2, jobs.exits(0, t.autocast("check", "job.lua"))), "cond 1, sampling steps 2")
end)

t.test("a generative processor takes given draws from Lua", function()
  local function stored(name) return ac.read(t.data "reference/models/flow_matching.h5", name) end
  local backbone = { type = "unet", widths = { 6, 8 }, blocks = 1, embedding = 8 }
  local p =
    ac.processor { type = "flow_matching", in_channels = 6, out_channels = 4, cond = 2, steps = 4, backbone = backbone }
  p:load(t.data "reference/models/flow_matching.safetensors")
  local x, y, draws = stored "input", stored "target", { cond = stored "cond", start = stored "x0" }
  t.near(p:map(x, draws), stored "sample", 1e-4)
  local loss, velocity = p:loss(x, y, with(draws, { time = stored "t" }))
  t.near(loss:item(), stored("loss"):item(), 1e-5)
  t.near(velocity, stored "output", 1e-4)
  t.raises(function() p:loss(x, y, with(draws, { time = stored "t" + 1 })) end, "times from 0 to 1")
  t.raises(function() p:loss(x, y, with(draws, { time = ac.zeros { 2 } })) end, "a time for each row")
end)
