-- The aids to stable rollouts, input noise, early stopping, and choosing the best checkpoint by a score.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

-- The last input frame times one weight, plus a fixed drift. It notes how each call was made.
local calls = {}
ac.register("processor", "gain", {
  options = { drift = { type = "number", default = 0, help = "added to the output" } },
  build = function(options, shapes)
    local gain = ac.full({ 1 }, 0.5):requires_grad()
    return {
      parameters = { gain = gain },
      map = function(_, x)
        local y = x:slice(-1, 1, shapes.out_channels) * gain + options.drift
        calls[#calls + 1] = { rows = x.shape[1], x = x:detach():keep() }
        return y
      end,
    }
  end,
})

local function config_with(keys, train)
  local config = jobs.table()
  config.data.inputs, config.processor, config.evaluate, config.forecast = 1, { type = "gain" }, nil, nil
  config.data.split = { train = { 1, 40 }, test = { 41, 60 } }
  config.train, config.residual = train, false
  for key, value in pairs(keys) do
    config[key] = value
  end
  calls = {}
  return config
end

local function run(config) return ac.run(config, { fresh = true }) end

local function batch_of(config, leads)
  local set = ac.dataset { path = config.data.path, leads = leads }
  return ac.collate { set[1] }
end

-- The gain after one step of SGD from the only window of that many calls, and that window, normalised.
local function one_step(train)
  train.steps, train.batch_size, train.schedule, train.optimizer = 1, 1, "constant", { type = "sgd", lr = 0.1 }
  local config = config_with({ normalization = { mean = 280, std = 4 } }, train)
  config.data.split, config.data.weights = { train = { 1, 4 } }, "none"
  local gain = run(config).model:parameters()["processor.gain"]:item()
  return gain, (ac.open({ path = config.data.path }):read(1, 1, 4) - 280) / 4
end

-- The same for a loss of the gain, worked out here.
local function expected_gain(loss)
  local gain = ac.full({ 1 }, 0.5):requires_grad()
  loss(gain):backward()
  return 0.5 - 0.1 * gain.grad:item()
end

local function square(x) return (x * x):mean() end

t.test("unrolling, recomputing, pushforward and teacher forcing give their own gradients", function()
  local gain, x = one_step { unroll = 3 }
  local function unrolled(g)
    local first = g * x[1]
    return (square(first - x[2]) + square(g * first - x[3]) + square(g * g * first - x[4])) / 3
  end
  t.near(gain, expected_gain(unrolled), 1e-6)
  t.near(one_step { unroll = 3, recompute = true }, gain, 1e-7)
  t.equal(#calls, 6)
  t.near(
    one_step { unroll = 3, pushforward = true },
    expected_gain(function(g) return square(g * 0.25 * x[1] - x[4]) end),
    1e-6
  )
  t.near(
    one_step { unroll = 3, teacher_forcing = 1 },
    expected_gain(function(g) return square(g * x:slice(1, 1, 3) - x:slice(1, 2, 4)) end),
    1e-6
  )
end)

t.test("recomputing keeps a long unroll's memory near that of one call", function()
  jobs.prepare [[
    config.processor = { type = "fno", modes = { 2, 2 }, width = 16, layers = 6 }
    config.train, config.evaluate, config.forecast = { steps = 1, unroll = 8, batch_size = 16 }]]
  local code = [[
    local ac = require "autocast"
    ac.run("job.lua", { fresh = true, overrides = { "train.recompute=%s" } })
    print(ac.memory().peak)]]
  local function peak(recompute)
    local _, out = jobs.exits(0, t.autocast("lua", "-e", code:format(recompute)))
    return tonumber(out), jobs.weights "runs/job/checkpoints/last.h5"
  end
  local plain, weights = peak(false)
  local small, same = peak(true)
  assert(small < plain / 3, ("%d bytes against %d"):format(small, plain))
  t.near(same, weights, 1e-6)
end)

t.test("an unroll schedule sets each step's calls", function()
  for total, unroll in pairs { [14] = { 1, 2, 4 }, [12] = { { 3, 2 }, { 6, 4 } } } do
    run(config_with({}, { steps = 6, batch_size = 1, unroll = unroll }))
    t.equal(#calls, total)
  end
  for _, unroll in ipairs { { { 5, 2 }, { 5, 3 } }, { 1, 0 }, { { 1 } }, "long" } do
    t.raises(function() run(config_with({}, { steps = 6, unroll = unroll })) end, "train.unroll")
  end
end)

t.test("bounds hold in the forecast and in what is fed back", function()
  local config = config_with { processor = { type = "gain", drift = 3 }, bounds = { temperature = { 279, 283 } } }
  local model = run(config).model
  model:save(t.path "model.h5")
  calls = {}
  local frames = ac.load(t.path "model.h5"):rollout(batch_of(config, 1), { leads = 3 })
  t.equal({ frames:min():item() >= 279, frames:max():item() }, { true, 283 })
  t.near((calls[3].x:max() * model.statistics.std + model.statistics.mean):item(), 283, 1e-3)
  t.raises(function() run(config_with { bounds = { rain = { min = 0 } } }) end, 'bounds: "rain" is not predicted')
  t.raises(function() run(config_with { bounds = { temperature = { 2, 1 } } }) end, "exchange them")
  t.raises(function() run(config_with { bounds = { temperature = 0 } }) end, "bounds.temperature: expected")
end)

t.test("a conserved field keeps its area-weighted mean, also above a bound", function()
  local weights = {}
  for i, latitude in ipairs(jobs.LATITUDES) do
    weights[i] = math.cos(math.rad(latitude))
  end
  weights = ac.tensor(weights):reshape { -1, 1, 1 }
  local function mean(frame) return ((frame:cast "float64" * weights):mean() / weights:mean()):item() end
  for _, bounds in ipairs { {}, { temperature = { min = 279.5 } } } do
    local config =
      config_with { processor = { type = "gain", drift = -0.2 }, conserve = "temperature", bounds = bounds }
    config.data.weights = "latitude"
    local model, batch = run(config).model, batch_of(config, 1)
    batch = batch:replace { input_fields = batch.input_fields + weights } -- so that the weights matter
    local frames = model:rollout(batch, { leads = 4 })[1][1]
    for lead = 1, 4 do
      t.near(mean(frames[lead]), mean(batch.input_fields), 2e-4)
    end
    assert((frames[1]:min():item() >= 279.5) == (bounds.temperature ~= nil))
  end
end)

t.test("a checkpoint takes other bounds, and a change of them runs the forecast again", function()
  jobs.prepare()
  jobs.run()
  t.contains(jobs.run "bounds={temperature={max=281}}", "train: finished earlier", "forecast: running again")
  t.equal(jobs.tensor("runs/job/forecast.nc", "temperature"):max():item() <= 281, true)
  jobs.run(
    "processor=nil",
    "train=nil",
    "checkpoint=runs/job/checkpoints/best.h5",
    "output=other",
    "bounds={temperature={max=270}}"
  )
  t.equal(jobs.tensor("other/forecast.nc", "temperature"):max():item(), 270)
end)

t.test("input noise is added or joined, anew for each member and call", function()
  for _, noise in ipairs { { type = "additive", std = 0.5 }, { type = "concat", std = 0.5, channels = 2 } } do
    local config = config_with { input_noise = noise, normalization = { mean = 280, std = 4 } }
    local model, batch = run(config).model, batch_of(config, 1)
    calls = {}
    local frames = model:rollout(batch, { leads = 2, members = 50 })
    local clean = (batch.input_fields[1] - 280) / 4
    local drawn = noise.channels and calls[1].x:slice(-1, 2, 3) or calls[1].x - clean
    t.near({ drawn:mean():item(), drawn:std():item(), drawn:std(1):mean():item() }, { 0, 0.5, 0.5 }, 0.04)
    if noise.channels then
      t.near(calls[1].x:slice(-1, 1, 1)[7], clean[1], 1e-6)
      assert(jobs.distance(calls[2].x:slice(-1, 2, 3), drawn) > 1)
    end
    t.equal(model:rollout(batch, { leads = 2, members = 3 }), frames:slice(2, 1, 3))
  end
  t.raises(
    function() run(config_with { input_noise = { type = "additive", channels = 2 } }) end,
    "input_noise.channels"
  )
end)

t.test("training stops when its patience ends, and stays finished", function()
  local config = config_with({}, { steps = 50, validate_every = 2, patience = 3, optimizer = { type = "sgd", lr = 0 } })
  t.raises(function() run(config) end, "train.patience: the data have no valid part")
  config.data.split = { train = { 1, 40 }, valid = { 41, 60 } }
  run(config)
  t.equal(#jobs.csv "runs/job/history.csv", 8)
  t.contains(t.read "runs/job/log.txt", "stopped early, at step 8")
  calls = {}
  ac.run(config)
  t.equal(#calls, 0)
end)

t.test("the best checkpoint is that of the chosen score", function()
  -- The loss falls as the gain rises to 0.96. But half a period ahead, a smaller gain does better.
  local train = { steps = 6, validate_every = 1, schedule = "constant", optimizer = { type = "sgd", lr = 0.1 } }
  local config = config_with({}, train)
  config.data.split = { train = { 1, 40 }, valid = { 41, 60 } }
  run(config)
  t.contains(t.read "runs/job/log.txt", "best.h5, from step 6")
  train.best_by = { score = "mse", leads = 15 }
  run(config)
  local best, least = nil, math.huge
  for step, score in t.read("runs/job/log.txt"):gmatch "step (%d+) scores (%S+)" do
    if tonumber(score) < least then
      best, least = step, tonumber(score)
    end
  end
  assert(tonumber(best) < 6)
  t.contains(t.read "runs/job/log.txt", "best.h5, from step " .. best)
  train.best_by = "spread"
  t.raises(function() run(config) end, "no value of spread is best")
  local function closeness(forecast, truth) return 1 - ((forecast:mean(2) - truth) ^ 2):mean():item() / 100 end
  ac.register("score", "unranked", closeness)
  train.best_by = "unranked"
  t.raises(function() run(config) end, "no value of unranked is best", "`ideal`")
  ac.register("score", "closeness", { ideal = 1, build = function() return closeness end })
  train.best_by, config.output = { score = "closeness", leads = 15 }, t.path "runs/closeness"
  run(config)
  t.contains(t.read "runs/closeness/log.txt", "best.h5, from step " .. best)
end)
