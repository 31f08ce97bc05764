-- Weights that neuraloperator 2.0 made with other options than its defaults. Each file has the state dictionary of an
-- FNO((4, 4), 1, 1, 4, n_layers=2) with the arguments below, an input x and the answer y.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function file(name) return t.data(("reference/neuralop/%s.pt"):format(name)) end

local function processor(keys)
  keys.type, keys.modes, keys.width, keys.layers = "fno", { 4, 4 }, 4, 2
  keys.in_channels, keys.out_channels = 1, 1
  return ac.processor(keys)
end

local function error_of(p, name)
  local difference = p:map(ac.read(file(name), "x")) - ac.read(file(name), "y")
  return difference:abs():max():item()
end

t.test("the options that fno has are taken from the file", function()
  for _, name in ipairs {
    "padded", -- domain_padding=0.25
    "relu", -- non_linearity=F.relu
    "instance", -- norm="instance_norm"
    "mixed", -- domain_padding=[0, 0.25], non_linearity=torch.tanh, norm="group_norm", stabilizer="tanh"
    "module", -- non_linearity=nn.SiLU(), and domain_padding=(0.25, 0.25), a tuple, which it ignores
  } do
    t.near(error_of(processor { weights = file(name) }, name), 0, 5e-6)
  end
  t.near(error_of(processor { weights = file "padded", domain_padding = { 0.25, 0.25 } }, "padded"), 0, 5e-6)
  assert(error_of(processor { weights = file "padded", metadata = false }, "padded") > 1e-3)
end)

t.test("other options, and a processor that differs from the file, are refused by name", function()
  t.raises(function() processor { weights = file "preactivation" } end, "processor.weights", "preactivation = 1")
  t.raises(function() processor { weights = file "approximate" } end, "non_linearity", "GELU(approximate = tanh)")
  t.raises(function() processor { weights = file "relu", activation = "gelu" } end, 'activation; set that to "relu"')
  t.raises(function() processor { weights = file "relu", norm = "instance" } end, "processor.norm; set that to nil")
  t.raises(function() processor({}):load(file "padded") end, "processor.domain_padding", "0.25")
end)

t.test("a run writes them down, trains with them and keeps them in its checkpoint", function()
  ac.write(t.path "frames.h5", { data = ac.randn({ 10, 3, 8, 10, 1 }, { seed = 1 }) })
  t.write(
    "job.lua",
    ([[return {
    data = { path = "frames.h5" }, normalization = "none", report = false,
    processor = { type = "fno", modes = { 4, 4 }, width = 4, layers = 2, weights = %q },
    train = { steps = 1, schedule = "constant", optimizer = { type = "sgd", lr = 1e-9 } },
  }]]):format(file "mixed")
  )
  t.contains(jobs.run(), [[processor.norm = "group", as the weights' file says]])
  t.equal(dofile(t.path "runs/job/config.lua").processor.domain_padding, { 0, 0.25 })
  t.near(error_of(ac.load(t.path "runs/job/checkpoints/best.h5").processor, "mixed"), 0, 5e-6)
  t.contains(jobs.exits(0, t.autocast("run", "runs/job/config.lua")), "train: finished earlier")
end)

t.test("gradients pass through such a network, and reach every weight", function()
  local p = processor { activation = "tanh", norm = "group", stabilizer = "tanh", domain_padding = 0.25, noise = 2 }
  local x, noise = ac.read(file "mixed", "x"), ac.randn({ 2, 2 }, { seed = 2 })
  local function loss(input) return (p:map(input, { noise = noise }) * x):sum() end
  local input, direction = x:clone():requires_grad(), ac.randn(x.shape, { seed = 3 })
  loss(input):backward()
  local slope = (loss(x + direction * 0.01):item() - loss(x - direction * 0.01):item()) / 0.02
  t.near((input.grad * direction):sum():item(), slope, 0.01 * math.abs(slope))
  for name, parameter in pairs(p:parameters()) do
    assert(parameter.grad:abs():max():item() > 0, name)
  end
end)
