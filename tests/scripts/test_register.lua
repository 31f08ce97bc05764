local ac = require "autocast"
local t = require "testing"

ac.register("processor", "pointwise", {
  options = { width = { type = "integer", default = 8, min = 1, help = "hidden channels" } },
  build = function(options, shapes)
    local up, down = ac.nn.linear(shapes.in_channels, options.width), ac.nn.linear(options.width, shapes.out_channels)
    return {
      parameters = { up = up, down = down },
      map = function(_, x) return down(up(x):gelu()) end,
    }
  end,
})

-- u halves and v swaps sign at each frame, from a random start.
ac.register("simulator", "decay", {
  options = { rate = { type = "number", default = 0.5 } },
  build = function(options)
    return {
      fields = { "u", "v" },
      scalars = { "index" },
      run = function(_, trajectory)
        local frames = { ac.randn { trajectory.grid[1], 2 } }
        for i = 2, trajectory.frames do
          frames[i] = frames[i - 1] * ac.tensor { options.rate, -1 }
        end
        return ac.stack(frames), { trajectory.index }
      end,
    }
  end,
})

local function config(changes)
  local result = {
    output = t.path "run",
    data = { simulator = { type = "decay", trajectories = 10, frames = 4, grid = 16 } },
    processor = "pointwise",
    train = { steps = 20, optimizer = { type = "adam", lr = 0.03 } },
    evaluate = { leads = 2 },
  }
  for key, value in pairs(changes or {}) do
    result[key] = value
  end
  return result
end

local function weights(result) return result.model:parameters()["processor.up.weight"] end

t.test("a processor and a simulator in Lua train, save and load as built-in ones do", function()
  local result = ac.run(config { train = { steps = 200, optimizer = { type = "adam", lr = 0.03 } } })
  assert(result.scores.model.mae < 0.1 * result.scores.persistence.mae)
  local batch = ac.collate { ac.dataset(config().data)[1] }
  local loaded = ac.load(t.path "run/checkpoints/best.h5")
  t.equal(loaded:rollout(batch, { leads = 2 }), result.model:rollout(batch, { leads = 2 }))
  local status, _, errors = t.autocast("lua", "-e", "require 'autocast'.load 'run/checkpoints/best.h5'")
  t.equal(status, 1)
  t.contains(errors, 'unknown processor "pointwise"', "register it before loading")
end)

t.test("weights and simulations follow from the seed, not from earlier draws", function()
  local first = weights(ac.run(config()))
  ac.randn { 3 }
  ac.nn.linear(2, 2)
  t.equal(weights(ac.run(config { output = t.path "again" })), first)
  assert(weights(ac.run(config { output = t.path "other", seed = 1 })) ~= first)
  local source = ac.open(config().data)
  assert(source:read(1, 1, 1) ~= source:read(2, 1, 1))
  t.equal(source.fields, { "u", "v" })
  t.equal(ac.dataset(config().data)[4].constant_scalars, { 2 })
end)

t.test("a processor built inside a scope outlives it", function()
  local p = ac.scope(function() return ac.processor { type = "pointwise", in_channels = 2, out_channels = 3 } end)
  local y = p:map(ac.ones { 1, 4, 2 })
  t.equal(y.shape, { 1, 4, 3 })
  y:sum():backward()
  t.equal(p:parameters()["down.bias"].grad, { 4, 4, 4 })
end)

t.test("noise and cond reach a processor, and plain tensors are parameters", function()
  ac.register("processor", "steered", {
    options = { noise = { type = "integer", default = 1 } },
    build = function(_, shapes)
      local gain = ac.ones { shapes.out_channels }
      return {
        parameters = { gain = gain },
        map = function(_, x, context)
          return x:slice(-1, 1, shapes.out_channels) * gain + (context.noise + 0 * context.cond):reshape { -1, 1, 1 }
        end,
      }
    end,
  })
  local result = ac.run(config { processor = "steered", evaluate = { leads = 1, members = 4 } })
  assert(result.scores.model.spread > 0.1)
  assert(result.model:parameters()["processor.gain"] ~= ac.ones { 2 })
end)

t.test("changed code is noticed, and registering again replaces", function()
  local function define(gain)
    ac.register("processor", "scaled", {
      build = function(_, shapes)
        local layer = ac.nn.linear(shapes.in_channels, shapes.out_channels)
        return { parameters = { layer = layer }, map = function(_, x) return layer(x) * gain end }
      end,
    })
  end
  define(1)
  ac.run(config { processor = "scaled" })
  define(1)
  ac.run(config { processor = "scaled" })
  t.contains(t.read "run/log.txt", "train: finished earlier")
  define(2)
  t.raises(function() ac.run(config { processor = "scaled" }) end, "processor, its Lua code changed", "--fresh")
end)

local function squared(forecast, truth, weight) return ((forecast:mean(2) - truth) ^ 2 * weight):mean() end

t.test("a loss and a score in Lua equal the built-in ones, with masks and weights", function()
  ac.register("loss", "squared", squared)
  ac.register("score", "powered", {
    options = { power = { type = "number", default = 1 } },
    build = function(options)
      return function(...) return squared(...):item() ^ options.power end
    end,
  })
  local forecast = ac.randn({ 2, 3, 2, 5, 2 }, { seed = 1 }):requires_grad()
  local truth = ac.randn({ 2, 2, 5, 2 }, { seed = 2 }) * ac.tensor { { 1 }, { 0 / 0 }, { 1 }, { 1 }, { 1 } }
  local area = { weights = ac.tensor { 1, 2, 0, 3, 4 } }
  local copy = forecast:detach():requires_grad()
  local ours, theirs = ac.loss("squared", forecast, truth, area), ac.loss("mse", copy, truth, area)
  t.near(ours, theirs, 1e-6)
  ours:backward()
  theirs:backward()
  t.near(forecast.grad, copy.grad, 1e-7)
  t.near(
    ac.score({ type = "powered", power = 0.5 }, forecast, truth, area),
    ac.score({ type = "rmse", pooled = false }, forecast, truth, area),
    1e-6
  )

  local result = ac.run(config {
    train = { steps = 20, loss = "squared", optimizer = { type = "adam", lr = 0.03 } },
    evaluate = { leads = 2, scores = { "powered", "mse" } },
  })
  t.near(result.scores.model.powered, result.scores.model.mse, 1e-6)
  t.near(result.scores.persistence.powered, result.scores.persistence.mse, 1e-5)
  t.near(weights(result), weights(ac.run(config { output = t.path "built-in" })), 1e-4)
end)

t.test("an encoder in Lua changes the grid, and its parameters are trained", function()
  ac.register("encoder", "pairs", {
    build = function(_, shapes)
      local gain = ac.ones {}
      local function fold(frames) return frames:rearrange("b t (x p) c -> b x (t p c)", { p = 2 }) end
      return {
        parameters = { gain = gain },
        encode = function(_, batch)
          return ac.EncodedBatch {
            encoded_inputs = fold(batch.input_fields) * gain,
            encoded_output_fields = fold(batch.output_fields),
          }
        end,
        decode = function(_, latent)
          return latent:rearrange("b x (t p c) -> b t (x p) c", { p = 2, c = shapes.out_channels })
        end,
      }
    end,
  })
  local result = ac.run(config { encoder = "pairs", train = { steps = 100, optimizer = { type = "adam", lr = 0.03 } } })
  t.equal(result.model.architecture.processor.grid, { 8 })
  assert(result.model:parameters()["encoder.gain"]:item() ~= 1)
  assert(result.scores.model.mae < 0.3 * result.scores.persistence.mae)
  local batch = ac.collate { ac.dataset(config().data)[1] }
  local encoded = result.model:encode(batch)
  t.near(result.model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-5)
end)

t.test("layers compute their definitions", function()
  local x, mlp = ac.randn({ 3, 4 }, { seed = 1 }), ac.nn.mlp({ 4, 5, 6, 7, 8, 9, 2 }, { activation = "silu" })
  local expected = x
  for i, layer in ipairs(mlp) do
    expected = expected:matmul(layer.weight:permute { 2, 1 }) + layer.bias
    expected = i < #mlp and expected:silu() or expected
  end
  t.near(mlp(x), expected, 1e-6)
  local normed = ac.nn.layer_norm(4)(x)
  t.near(normed:mean(2), { 0, 0, 0 }, 1e-6)
  t.near(normed:std(2), { 1, 1, 1 }, 1e-3)
  t.equal(ac.nn.linear(4, 2, { bias = false }).bias, nil)
  t.raises(function() ac.nn.linear(3, 2)(x) end, "[2, 3]", "[3, 4]", "test_register.lua:")
  t.raises(function() ac.nn.linear(0, 2) end, "linear: inputs")
end)

t.test("mistakes in a definition are named", function()
  local function build() return {} end
  local function with_option(option)
    return function() ac.register("processor", "bad", { options = { size = option }, build = build }) end
  end
  t.raises(function() ac.register("procesor", "bad", {}) end, 'did you mean "processor"')
  t.raises(function() ac.register("processor", "bad", {}) end, "`build`")
  t.raises(with_option { type = "int" }, "options.size.type")
  t.raises(with_option { type = "integer", defualt = 1 }, 'did you mean "default"')
  t.raises(with_option { type = "integer", default = "x" }, "options.size.default: expected an integer")
  t.raises(
    function() ac.run(config { processor = { type = "pointwise", widht = 3 } }) end,
    "processor.widht",
    '"width"'
  )
  t.raises(function() ac.run(config { processor = { type = "pointwise", width = 0 } }) end, "at least 1")

  local function run_with(map)
    ac.register("processor", "bad", {
      build = function() return { parameters = { ac.nn.linear(1, 1) }, map = map } end,
    })
    return function() ac.run(config { processor = "bad" }, { fresh = true }) end
  end
  t.raises(run_with(nil), 'the processor "bad"', "`map`")
  t.raises(run_with(function() end), "map returned nothing")
  t.raises(run_with(function(_, x) return x end), "returned [8, 16, 3], but should return [8, 16, 2]")
  t.raises(run_with(function() error "my own words" end), "test_register.lua:", "my own words")
end)

t.test("a built-in processor serves as a layer", function()
  ac.register("processor", "wrapped", {
    build = function(_, shapes)
      local inner = ac.processor {
        type = "fno",
        modes = 4,
        width = 4,
        layers = 1,
        in_channels = shapes.in_channels,
        out_channels = shapes.out_channels,
      }
      return { parameters = { inner = inner:parameters() }, map = function(_, x) return 2 * inner:map(x) end }
    end,
  })
  local name = "processor.inner.fno_blocks.convs.0.weight.tensor"
  local trained = ac.run(config { processor = "wrapped" }).model:parameters()[name]
  assert(
    trained
      ~= ac.run(config { processor = "wrapped", train = false, output = t.path "untrained" }).model:parameters()[name]
  )
  t.equal(
    ac.load(t.path "run/checkpoints/best.h5"):parameters()["processor.inner.fno_blocks.convs.0.weight.tensor"],
    trained
  )
end)

t.test("draws that are not parameters are made again when a checkpoint is loaded", function()
  ac.register("processor", "features", {
    build = function(_, shapes)
      local basis, out = ac.randn { shapes.in_channels, 4 }, ac.nn.linear(4, shapes.out_channels)
      return { parameters = { out = out }, map = function(_, x) return out(x:matmul(basis):tanh()) end }
    end,
  })
  local trained, batch =
    ac.run(config { processor = "features", seed = -5 }).model, ac.collate { ac.dataset(config().data)[1] }
  t.equal(ac.load(t.path "run/checkpoints/best.h5"):rollout(batch), trained:rollout(batch))
end)

t.test("a config is told how to get ac, and told once of a layer that is not among the parameters", function()
  local text = [[
    ac.register("processor", "forgetful", { build = function(_, shapes)
      local up, down = ac.nn.linear(shapes.in_channels, 3), ac.nn.mlp { 3, 5, shapes.out_channels }
      return { parameters = { up = up, down = DOWN }, map = function(_, x) return down(up(x)) end }
    end })
    return {
      data = { simulator = { type = "gray_scott", trajectories = 3, frames = 3, grid = 8 } },
      processor = "forgetful", train = { steps = 1 }, evaluate = { leads = 1 }, report = false,
    }]]
  local function run(name, first, down)
    local status, _, log = t.autocast("run", t.write(name, first .. text:gsub("DOWN", down)))
    return status, log, select(2, log:gsub("also trains", ""))
  end
  local status, log = run("bare.lua", "", "down")
  t.equal(status, 2)
  t.contains(log, 'bare.lua:1: ac is not defined; begin the config with local ac = require "autocast"')
  local warnings
  status, log, warnings = run("partial.lua", 'local ac = require "autocast"', "nil")
  t.equal({ status, warnings }, { 0, 1 })
  t.contains(log, 'the processor "forgetful" also trains', "linear(3 -> 5) as unlisted.1, linear(5 -> 2) as unlisted.2")
  local whole = { run("whole.lua", 'local ac = require "autocast"', "down") }
  t.equal({ whole[1], whole[3] }, { 0, 0 })
end)
