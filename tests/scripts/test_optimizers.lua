-- Muon, groups of parameters, options that change between steps, the moving average and the warm-up.
local ac = require "autocast"
local devices = require "devices"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function counting(shape, dtype)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return ac.arange(count):cast(dtype or "float64"):reshape(shape)
end

local function weight(shape, dtype)
  local i = counting(shape)
  return (0.3 * (i * i):sin()):cast(dtype or "float64"):requires_grad()
end

-- Pulls each tensor towards a target that moves at every step.
local function descend(parameters, options, steps, step_options)
  local optimizer = ac.optimizer(parameters, options)
  for step = 1, steps do
    optimizer:zero_grad()
    for _, w in pairs(parameters) do
      local i = counting(w.shape)
      local target = (i * i * 0.37 + step * i * 0.11):cos():cast(w:abs().dtype)
      local loss = ((w - target):abs() ^ 2):sum()
      loss:backward()
    end
    optimizer:step(step_options)
  end
  return parameters
end

-- muon.npz has the weights after 20 such steps of PyTorch 2.16's torch.optim.Muon, in float64. It orthogonalises in
-- bfloat16, which gave "torch_NAME"; for "exact_NAME", that one cast was made float64.
local CASES = {
  wide = { { 6, 10 }, { type = "muon", lr = 0.001 } },
  tall = { { 12, 5 }, { type = "muon", lr = 0.02, weight_decay = 0.05 } },
  matched = {
    { 8, 8 },
    { type = "muon", lr = 0.005, momentum = 0.8, nesterov = false, ns_steps = 4, adjust_lr = "match_rms_adamw" },
  },
}

t.test("Muon matches PyTorch's over 20 steps", function()
  local stored = ac.read(t.data "reference/muon.npz")
  for name, case in pairs(CASES) do
    local w = descend({ w = weight(case[1]) }, case[2], 20).w
    t.near(w, stored["exact_" .. name], 1e-12)
    t.near(w, stored["torch_" .. name], 0.01 * jobs.distance(w, weight(case[1])))
    t.near(descend({ w = weight(case[1], "float32") }, case[2], 20).w, w:totable(), 1e-5)
  end
end)

t.test("Muon takes a convolution as a matrix, and leaves the rest to AdamW", function()
  local function parameters()
    return {
      ["conv.weight"] = weight { 6, 2, 5 },
      bias = weight { 6 },
      row = weight { 1, 6 },
      field = weight { 3, 4, 2 },
      embedding = weight { 4, 4 },
      modes = ac.complex(weight { 3, 3 }, weight { 3, 3 }):detach():requires_grad(),
    }
  end
  local muon = descend(parameters(), { type = "muon", lr = 0.001, groups = { embedding = { adamw = true } } }, 20)
  local adamw = descend(parameters(), { type = "adamw", weight_decay = 0.1 }, 20)
  t.near(muon["conv.weight"]:reshape { 6, 10 }, ac.read(t.data "reference/muon.npz", "exact_wide"), 1e-12)
  for _, name in ipairs { "bias", "row", "field", "embedding", "modes" } do
    t.near(muon[name], adamw[name], 1e-14)
  end
end)

t.test("Muon leaves the layers that meet the data to AdamW", function()
  local function stepped(options)
    local p = ac.processor { type = "fno", in_channels = 2, out_channels = 2, modes = { 4 }, width = 4, seed = 1 }
    local optimizer = ac.optimizer(p, options)
    local loss = (p:map(ac.randn({ 2, 8, 2 }, { seed = 1 })) ^ 2):mean()
    loss:backward()
    optimizer:step()
    return p:parameters()
  end
  local muon, adamw = stepped "muon", stepped { type = "adamw", lr = 0.01, weight_decay = 0.1 }
  t.equal(muon["lifting.fcs.0.weight"], adamw["lifting.fcs.0.weight"])
  t.equal(muon["projection.fcs.1.weight"], adamw["projection.fcs.1.weight"])
  assert(jobs.distance(muon["lifting.fcs.1.weight"], adamw["lifting.fcs.1.weight"]) > 1e-4)
end)

t.test("a group steps as an optimizer of its own would", function()
  for _, kind in ipairs { "sgd", "adam", "adamw", "muon" } do
    local groups = { a = { lr = 0.03 }, ["a.1"] = { weight_decay = 0.5 }, c = { lr = 0 } }
    local all = {}
    for _, name in ipairs { "a.1", "a.10", "b", "c" } do
      all[name] = weight { 3, 4 }
    end
    descend(all, { type = kind, lr = 0.01, weight_decay = 0.2, groups = groups }, 5)
    local function alone(lr, decay)
      return descend({ w = weight { 3, 4 } }, { type = kind, lr = lr, weight_decay = decay }, 5).w
    end
    t.near(all["a.1"], alone(0.03, 0.5), 1e-14)
    t.near(all["a.10"], alone(0.03, 0.2), 1e-14)
    t.near(all.b, alone(0.01, 0.2), 1e-14)
    t.equal(all.c, weight { 3, 4 })
  end
end)

t.test("groups share one clipped norm, and one gradient that is not finite stops them all", function()
  local function pair() return { a = weight { 3, 4 }, b = weight { 5 } } end
  local grouped = descend(pair(), { type = "sgd", groups = { a = { lr = 0.001 } } }, 3, { clip = 0.5 })
  local plain = descend(pair(), "sgd", 3, { clip = 0.5 })
  t.near(grouped.a, plain.a, 1e-14)
  t.near(grouped.b, plain.b, 1e-14)

  local both = pair()
  local optimizer = ac.optimizer(both, "muon")
  local loss = both.a:sum() + (both.b / 0):sum()
  loss:backward()
  t.raises(function() optimizer:step() end, "not finite")
  t.equal(both.a, weight { 3, 4 })
end)

t.test("groups in a config follow the schedule, and an unknown prefix is refused", function()
  jobs.prepare "config.evaluate, config.forecast = nil, nil"
  jobs.run("output=still", "train.optimizer.lr=0")
  jobs.run("output=whole", "train.optimizer.lr=0.01")
  jobs.config [[config.evaluate, config.forecast = nil, nil
    config.train.optimizer = { type = "adamw", lr = 0, groups = { [PREFIX] = { lr = 0.01 } } }]]
  local text = t.read "job.lua"
  local function with(prefix) t.write("job.lua", (text:gsub("PREFIX", ("%q"):format(prefix)))) end
  with "processor"
  jobs.run "output=grouped"
  t.equal(jobs.weights "grouped/checkpoints/last.h5", jobs.weights "whole/checkpoints/last.h5")

  with "processor.projection"
  jobs.run "output=head"
  jobs.exits(0, t.autocast("run", "head/config.lua", "output=again"))
  t.equal(jobs.weights "again/checkpoints/last.h5", jobs.weights "head/checkpoints/last.h5")
  local still = ac.load(t.path "still/checkpoints/last.h5"):parameters()
  for name, w in pairs(ac.load(t.path "head/checkpoints/last.h5"):parameters()) do
    t.equal({ name, w ~= still[name] }, { name, name:find "^processor%.projection" ~= nil })
  end

  with "processor.projecton"
  t.contains(jobs.refused(), "train.optimizer.groups", 'did you mean "processor.projection"?')
end)

t.test("what is written to optimizer.options acts from the next step", function()
  local w = ac.tensor({ 1 }, { dtype = "float64" }):requires_grad()
  local optimizer = ac.optimizer({ w = w }, { type = "sgd", lr = 0.5 })
  w:sum():backward()
  optimizer:step()
  optimizer.options.lr = 0.25
  optimizer:step()
  t.equal({ w:item(), optimizer.options.lr }, { 0.25, 0.25 })
  optimizer.options.weight_decay = 4
  optimizer:step()
  t.equal(w:item(), -0.25)
  optimizer.options.groups = { w = { lr = 0 } }
  optimizer:step()
  t.equal(w:item(), -0.25)
  optimizer.options.learning_rate = 1
  t.raises(function() optimizer:step() end, "optimizer.learning_rate: unknown key")
  optimizer.options.learning_rate, optimizer.options.momentum, optimizer.options.type = nil, nil, "adam"
  t.raises(function() optimizer:step() end, "cannot change its kind")
end)

local function lead_one_error(name, edit)
  local config = jobs.table()
  config.output, config.forecast, config.report = t.path(name), nil, false
  config.train = { steps = 300, batch_size = 4, optimizer = { type = "adamw", lr = 0.01 } }
  edit(config.train)
  return ac.run(config).scores:get("rmse", { lead = 1 })
end

t.test("a slow average, a long warm-up and Muon by its name each train about as well as plain AdamW", function()
  local plain = lead_one_error("plain", function() end)
  assert(lead_one_error("average", function(train) train.ema_decay = 0.999 end) < 1.2 * plain)
  assert(lead_one_error("warm", function(train) train.warmup = 100000 end) < 1.5 * plain)
  t.near(jobs.csv("warm/history.csv")[31].lr, 0.01 * (1 + math.cos(math.pi / 10)) / 2, 1e-8)
  t.contains(t.read "warm/log.txt", "train.warmup is 100000, but there are only 300 steps")
  assert(lead_one_error("muon", function(train) train.optimizer = "muon" end) < 2 * plain)
  local remembering = lead_one_error("old", function(train)
    train.ema_decay, train.ema_warmup = 0.999, false
  end)
  assert(remembering > 5 * plain)
end)

t.test("Muon with groups gives the same on two ranks, after a stop, and on the checking device", function()
  jobs.prepare [[config.evaluate, config.forecast = nil, nil
    config.train.optimizer = { type = "muon", lr = 0.01, groups = { ["processor.lifting"] = { lr = 0.001 } } }
    config.train.clip, config.train.ema_decay, config.train.field_weights = 0.1, 0.9, "tendency"]]
  jobs.run "output=one"
  local expected = jobs.weights "one/checkpoints/last.h5"
  jobs.exits(75, t.autocast("run", "job.lua", "output=stopped", "train.time_limit=1e-9"))
  jobs.run "output=stopped"
  t.equal(jobs.weights "stopped/checkpoints/last.h5", expected)
  devices.finish("job.lua", "check")
  t.equal(jobs.weights "check/checkpoints/last.h5", expected)
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "output=two"))
  t.near(jobs.weights "two/checkpoints/last.h5", expected, 1e-4)
end)
