-- What a user's own loops and networks rely on: encode and decode, fresh noise, and layers that they did not list.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function trained(edit)
  local config = jobs.table()
  config.evaluate, config.forecast, config.report = nil, nil, false
  edit(config)
  local set = ac.dataset(config.data)
  return ac.run(config, { fresh = true }).model, ac.collate { set[3], set[9] }
end

t.test("decoding what the processor maps is a forecast, and its target decodes to the truth", function()
  for _, residual in ipairs { true, false } do
    local model, batch = trained(function(config) config.residual = residual end)
    local encoded = model:encode(batch)
    local latent = model.processor:map(encoded.encoded_inputs)
    t.near(model:decode(latent, encoded), model:rollout(batch):select(2, 1), 1e-4)
    t.near(model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-4)
    if residual then
      local change = (batch.output_fields - batch.input_fields:slice(2, 2, 2)) / model.statistics.output_std
      t.near(encoded.encoded_output_fields, change:select(2, 1), 1e-3)
      t.raises(function() model:decode(latent) end, "model:decode(latent, encoded)")
      t.raises(function() model:decode(latent, encoded:slice(1, 1, 1)) end, "encode the same batch")
    end
    t.raises(function() model:decode(latent, batch) end, "EncodedBatch")
  end
end)

t.test("the same holds for a residual model of latents", function()
  local model, batch = trained(function(config)
    config.residual, config.encoder = true, { type = "fourier", modes = { 6, 8 } }
  end)
  local encoded = model:encode(batch)
  local latent = model.processor:map(encoded.encoded_inputs:rearrange "b t h w c -> b h w (t c)")
  t.near(model:decode(latent:rearrange "b h w c -> b 1 h w c", encoded), model:rollout(batch):select(2, 1), 1e-3)
  t.near(model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-3)
end)

-- A random walk, in steps of one deviation.
local function walker()
  ac.register("processor", "walk", {
    build = function()
      local w = ac.ones { 1 }
      return {
        parameters = { w = w },
        map = function(_, x, context) return x + w * context.noise:reshape { -1, 1, 1, 1 } end,
      }
    end,
  })
  local model, batch = trained(function(config)
    config.data.inputs, config.processor, config.residual = 1, { type = "walk", noise = 1 }, false
    config.train = { steps = 1, optimizer = { type = "sgd", lr = 0 } }
  end)
  return model, batch:slice(1, 1, 1), model.statistics.std:item()
end

t.test("copies of a sample get noise of their own", function()
  local model, batch, deviation = walker()
  local copies = model:rollout(batch:repeat_members(256), { seed = 3 })
  t.near(copies:std(1):mean():item() / deviation, 1, 0.15)
  t.equal(copies:slice(1, 1, 1), model:rollout(batch, { seed = 3 }))
end)

t.test("a loop that feeds frames back spreads as a rollout does, and repeats", function()
  local model, batch, deviation = walker()
  local function walk()
    local members = batch:repeat_members(256)
    for _ = 1, 16 do
      members = members:replace { input_fields = model:rollout(members, { leads = 1 }):select(2, 1) }
    end
    return members.input_fields
  end
  local last = walk()
  t.near(last:std(1):mean():item() / deviation, 4, 0.6) -- the same noise at each step would give 16
  t.equal(walk(), last)
  t.equal(model:rollout(batch), model:rollout(batch, { seed = 0 }))
end)

local function register_nested(listed)
  ac.register("processor", "nested", {
    build = function(_, shapes)
      local inner =
        ac.processor { type = "fno", in_channels = 2, out_channels = 3, modes = { 4, 4 }, width = 4, layers = 1 }
      local head = ac.nn.linear(3, shapes.out_channels)
      return {
        parameters = { head = head, inner = listed and inner or nil },
        map = function(_, x) return head(inner:map(x)) end,
      }
    end,
  })
end

t.test("a processor that is left out of parameters is trained and saved as if it were listed", function()
  local forecasts = {}
  for i, listed in ipairs { true, false } do
    register_nested(listed)
    local _, batch = trained(function(config) config.processor = "nested" end)
    forecasts[i] = ac.load(t.path "runs/job/checkpoints/best.h5"):rollout(batch)
  end
  t.near(forecasts[2], forecasts[1], 1e-4)
  assert(jobs.weights("runs/job/checkpoints/best.h5")["processor.unlisted.1.lifting.fcs.0.weight"])
end)

t.test("weights that were saved without an unlisted layer still load", function()
  register_nested(false)
  local function make() return ac.processor { type = "nested", in_channels = 2, out_channels = 1, seed = 1 } end
  local all, x = make():parameters(), ac.randn({ 1, 6, 8, 2 }, { seed = 1 })
  local path = t.path "head.safetensors"
  ac.write(path, { ["head.weight"] = all["head.weight"], ["head.bias"] = all["head.bias"] + 1 })
  t.near(make():load(path):map(x), make():map(x) + 1, 1e-6)
end)

t.test("a layer from outside build must be listed, or be called with no gradient", function()
  local outside = ac.nn.linear(2, 2)
  local function train(call)
    ac.register("processor", "borrowing", {
      build = function()
        local head = ac.nn.linear(2, 1)
        return { parameters = { head = head }, map = function(_, x) return head(call(x)) end }
      end,
    })
    return trained(function(config) config.processor = "borrowing" end)
  end
  t.raises(function() train(outside) end, 'the processor "borrowing" calls linear(2 -> 2), which was made outside')
  t.equal(
    train(function(x)
      return ac.no_grad(function() return outside(x) end)
    end).parameter_count,
    3
  )
end)
