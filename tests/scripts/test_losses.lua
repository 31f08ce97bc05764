-- Losses in Lua, the weights of fields, and the spectral loss.
local ac = require "autocast"
local devices = require "devices"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

t.test("a loss in Lua sets each member against its own sample's truth", function()
  local forms = {
    function(f, truth) return ((f - truth) ^ 2):mean() end,
    function(f, truth, w) return (w * (truth - f) ^ 2):mean() end,
    function(f, truth) return ((f:rearrange "b m ... -> m b ..." - truth) ^ 2):mean() end,
    function(f, truth) return ((f - truth:rearrange "b ... -> b 1 ...") ^ 2):mean() end,
  }
  ac.register("loss", "naive", forms[1])
  forms[#forms + 1] = "naive"
  for _, sizes in ipairs { { 4, 1 }, { 4, 2 }, { 3, 3 }, { 1, 3 } } do
    local forecast = ac.randn({ sizes[1], sizes[2], 1, 5, 2 }, { seed = 1 })
    local truth = ac.randn({ sizes[1], 1, 5, 2 }, { seed = 2 })
    local errors = forecast - truth:reshape { sizes[1], 1, 1, 5, 2 }
    for _, form in ipairs(forms) do
      local leaf = forecast:clone():requires_grad()
      local loss = ac.loss(form, leaf, truth)
      loss:backward()
      t.near(loss:item(), (errors ^ 2):mean():item(), 1e-5)
      t.near(leaf.grad, 2 * errors / errors.size, 1e-6)
    end
    local documented = function(f, y, w) return ((f:mean(2) - y) ^ 2 * w):mean() end
    t.near(ac.loss(documented, forecast, truth):item(), ac.loss("mse", forecast, truth):item(), 1e-6)
  end
  t.equal((ac.ones { 4, 1, 2 } - ac.ones { 4, 2 }).shape, { 4, 4, 2 }) -- elsewhere, NumPy's rule holds
end)

t.test("the shortest squared error in Lua trains as mse does", function()
  jobs.prepare()
  jobs.run "output=mse"
  jobs.config "config.train.loss = function(f, t, w) return ((f - t) ^ 2 * w):mean() end"
  jobs.run "output=lua"
  t.near(jobs.weights "lua/checkpoints/last.h5", jobs.weights "mse/checkpoints/last.h5", 1e-5)
end)

local function slow(hour, y, x) return y + math.sin(0.03 * hour + x) end
local TWO_FIELDS = { fields = { { "fast", jobs.temperature, "K" }, { "slow", slow, "m" } } }

-- A model that gives persistence, and never learns.
local STILL = [[
  local ac = require "autocast"
  ac.register("processor", "still", { build = function()
    local w = ac.zeros { 1 }
    return { parameters = { w = w }, map = function(_, x) return x + w end }
  end })
  config.data.inputs, config.processor, config.residual, config.evaluate, config.forecast = 1, "still", false, nil, nil
  config.train = { steps = 1, batch_size = 100, optimizer = { type = "sgd", lr = 0 } }
]]

local function first_loss(...)
  jobs.run("--fresh", ...)
  return jobs.csv("runs/job/history.csv")[1].train_loss
end

t.test("fields count by their weights, and with tendency persistence costs the same in each", function()
  jobs.prepare("", TWO_FIELDS)
  for _, loss in ipairs { '"mse"', '"mae"', "function(f, t, w) return ((f - t):abs() ^ 1.5 * w):mean() end" } do
    jobs.config(STILL .. "config.train.loss = " .. loss)
    local fast, slower = first_loss "train.field_weights={slow=0}", first_loss "train.field_weights={fast=0}"
    assert(fast > 10 * slower)
    t.near(first_loss "train.field_weights={fast=3}" / (0.75 * fast + 0.25 * slower), 1, 1e-4)
    -- Weights of 1 / cost, scaled to a mean of 1, give the harmonic mean.
    t.near(first_loss "train.field_weights=tendency" * (1 / fast + 1 / slower) / 2, 1, 1e-4)
  end
end)

t.test("the spectral loss and weights of fields give the same on the checking device", function()
  local job = devices.write_job()
  for _, device in ipairs { "cpu", "check" } do
    devices.finish(job, device, "train.loss=spectral", "train.field_weights=tendency", "evaluate=false")
  end
  t.equal(jobs.weights "check/checkpoints/last.h5", jobs.weights "cpu/checkpoints/last.h5")
end)

t.test("tendency is the same on two ranks", function()
  jobs.prepare(STILL .. 'config.train.field_weights = "tendency"', TWO_FIELDS)
  local alone = first_loss()
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "output=two"))
  t.near(jobs.csv("two/history.csv")[1].train_loss / alone, 1, 1e-5)
end)

t.test("a generative processor's loss takes the weights too", function()
  local edits =
    [[config.processor = { type = "flow_matching", backbone = { type = "unet", widths = { 4 }, blocks = 1 } }
    config.evaluate, config.forecast, config.residual, config.train.steps = nil, nil, true, 1]]
  jobs.prepare(edits, TWO_FIELDS)
  local fast, slower = first_loss "train.field_weights={slow=0}", first_loss "train.field_weights={fast=0}"
  assert(math.abs(fast / slower - 1) > 0.01)
  local even = first_loss()
  local tilted = first_loss "train.field_weights={fast=3}" - even
  assert(math.abs(tilted) > 1e-3)
  t.near(first_loss "train.field_weights={slow=3}" - even, -tilted, 1e-4)
  -- A residual model's targets are scaled by their change already.
  local weight =
    jobs.run("--fresh", "train.field_weights=tendency", "data.weights=none"):match "the fields weigh fast ([%d.]+)"
  t.near(tonumber(weight), 1, 0.01)
end)

t.test("weights that could do nothing are refused", function()
  jobs.prepare("", TWO_FIELDS)
  t.contains(jobs.refused "train.field_weights={fsat=2}", "train.field_weights.fsat", 'did you mean "fast"?')
  t.contains(jobs.refused "train.field_weights={fast=0,slow=0}", "all are 0")
  t.contains(jobs.refused "train.field_weights={fast=-1}", "train.field_weights.fast")
  t.contains(jobs.refused("train.field_weights={fast=2}", "encoder={type=fourier,modes={4,4}}"), "on latents")
  jobs.config "config.train.loss = function(f, t) return ((f - t) ^ 2):mean() end"
  t.contains(jobs.refused "train.field_weights={fast=2}", "ignores its third argument")
end)

local function as_forecast(frames) return frames:rearrange "b ... -> b 1 ..." end

t.test("the spectral loss is mse plus errors of amplitude, in cosine modes", function()
  local x = (ac.arange(32) - 0.5):reshape { 1, 1, 32, 1 } * math.pi / 32
  local truth = (9 * x):cos()
  local function loss(forecast, options) return ac.loss(options or "spectral", as_forecast(forecast), truth):item() end
  t.near(loss(truth), 0, 1e-9)
  t.near(loss(0.5 * truth), 10 * 0.125, 1e-5) -- all in the amplitude
  t.near(loss((11 * x):cos()), 1, 1e-5) -- none in the amplitude: the same band
  t.near(loss((20 * x):cos()), 10, 1e-4) -- another band
  t.near(loss(0.5 * truth, { type = "spectral", sharpness = 1 }), 0.125, 1e-6)
  -- A slope does not wrap, and is not taken for a jump with power at small scales.
  t.near(loss(truth + x) / ac.loss("mse", as_forecast(truth + x), truth):item(), 1, 0.01)
  -- Members that are sharp cost nothing if their mean is right; here it is 0, so they cost what mse does.
  t.near(ac.loss("spectral", ac.stack({ truth, -truth }, 2), truth):item(), 0.5, 1e-5)
end)

t.test("the spectral loss ignores what is masked, and has the gradient of its value", function()
  local float64 = { dtype = "float64" }
  local truth = ac.randn({ 2, 1, 9, 6, 2 }, { seed = 1 }):cast "float64"
  local forecast = ac.randn({ 2, 3, 1, 9, 6, 2 }, { seed = 2 }):cast "float64"
  local holes = ac.tensor({ 0, 0, 0 / 0, 0, 0, 0 / 0 }, float64):reshape { 6, 1 }
  local options = { weights = ac.arange(54):cast("float64"):reshape { 9, 6 } }
  local function loss(f) return ac.loss("spectral", f, truth + holes, options) end
  t.equal(loss(forecast + holes):item(), loss(forecast):item())
  t.near(ac.loss("spectral", forecast + 300, truth + holes + 300, options):item(), loss(forecast):item(), 1e-9)
  local leaf, step = forecast:clone():requires_grad(), 1e-5 * ac.randn(forecast.shape, { seed = 3 }):cast "float64"
  loss(leaf):backward()
  t.near((leaf.grad * step):sum():item(), (loss(forecast + step) - loss(forecast - step)):item() / 2, 1e-12)
end)

t.test("the spectral loss keeps the small scales that mse smooths away", function()
  -- White noise that keeps a correlation of 0.3 from frame to frame, under a mask, and a model that is one gain.
  local frames = { ac.randn({ 12, 16, 16, 1 }, { seed = 0 }) }
  for i = 2, 6 do
    frames[i] = 0.3 * frames[i - 1] + math.sqrt(1 - 0.09) * ac.randn({ 12, 16, 16, 1 }, { seed = i })
  end
  local land = ac.arange(16):reshape { 16, 1 } - 3.5
  ac.write(t.path "noise.h5", { data = ac.stack(frames, 2) + 0 * land:sqrt() })
  ac.register("processor", "gain", {
    build = function()
      local gain = ac.full({ 1 }, 0.5)
      return { parameters = { gain = gain }, map = function(_, x) return gain * x end }
    end,
  })
  local function learned(loss)
    local train = { steps = 150, loss = loss, optimizer = { type = "adam", lr = 0.03 } }
    ac.run {
      output = t.path(loss),
      data = { path = t.path "noise.h5" },
      processor = "gain",
      residual = false,
      train = train,
    }
    return ac.load(t.path(loss .. "/checkpoints/last.h5")):parameters()["processor.gain"]:item()
  end
  t.near(learned "mse", 0.3, 0.03)
  t.near(learned "spectral", 0.92, 0.03)
end)
