-- Transforms act inside the model, and all that goes in and comes out stays physical.
local ac = require "autocast"
local series = require "series"
local t = require "testing"

-- Rain is 0 at about half of the points.
local function rain(at) return math.max(0, 3 * math.sin(0.8 * at.x + 0.5 * at.y - 0.4 * at.time)) ^ 2 end
local function warmth(at) return 280 + at.y + math.sin(at.x + 0.3 * at.time) end

local function write_rain()
  return series.write("a.nc", series.hours(40), { { "rain", rain, "mm" }, { "t", warmth, "K" } })
end

local function batch_of(data, leads, first)
  data = { path = t.path "a.nc", inputs = data.inputs, fields = data.fields, forcings = data.forcings, leads = leads }
  local set = ac.dataset(data)
  return ac.collate { set[first or 1], set[(first or 1) + 5] }
end

local function rms(x) return math.sqrt((x * x):mean():item()) end

local CURVES = {
  { "sqrt", function(x) return x:sqrt() end },
  { "log1p", function(x) return (x + 1):log() end },
  { { type = "log", offset = 0.01 }, function(x) return (x + 0.01):log() end },
}

t.test("statistics and the processor's side are transformed, and the rest is physical", function()
  write_rain()
  for _, curve in ipairs(CURVES) do
    local data = { fields = { "rain", "t" }, split = { train = { 1, 30 }, test = { 31, 40 } } }
    local result =
      series.run { data = data, transform = { rain = curve[1] }, residual = false, evaluate = { leads = 2 } }
    local model, frames = result.model, ac.open({ path = data.path, fields = data.fields }):read(1, 1, 30)
    local seen, statistics = curve[2](frames:select(-1, 1)), model.statistics
    t.near(statistics.mean[1], seen:mean():item(), 1e-5)
    t.near(statistics.std[1], rms(seen - seen:mean()), 1e-5)
    t.near(statistics.max[1], frames:select(-1, 1):max():item(), 1e-6)
    t.near(statistics.mean[2], frames:select(-1, 2):mean():item(), 1e-3)

    local batch = batch_of(data, 1)
    local encoded = model:encode(batch)
    local expected = (curve[2](batch.input_fields:select(-1, 1):select(2, 1)) - statistics.mean[1]) / statistics.std[1]
    t.near(encoded.encoded_inputs:select(-1, 1), expected:totable(), 1e-5)
    t.near(model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-4)
    t.near(model:rollout(batch, { leads = 3 }):select(2, 1):select(2, 3), batch.input_fields:select(2, 1), 1e-4)

    model:save(t.path "model.h5")
    t.equal(ac.load(t.path "model.h5"):rollout(batch, { leads = 3 }), model:rollout(batch, { leads = 3 }))
    local changed = series.run { data = data, transform = { rain = curve[1] }, residual = true }.model
    t.near(changed.statistics.output_std[1], rms(seen:slice(1, 2, 30) - seen:slice(1, 1, 29)), 1e-5)
  end
end)

t.test("log1p keeps the digits of small values", function()
  series.write("a.nc", series.hours(20), { { "rain", function(at) return 1e-7 * rain(at) end, "m" } })
  local model = series.run { transform = { rain = "log1p" }, residual = false }.model
  local batch = batch_of({}, 1)
  t.near(model:rollout(batch):select(2, 1), batch.input_fields, 1e-12)
end)

ac.register("processor", "gain", {
  build = function()
    local gain = ac.full({ 1 }, 1.5):requires_grad()
    return { parameters = { gain = gain }, map = function(_, x) return x * gain end }
  end,
})

t.test("the loss is on transformed fields, and unrolled gradients are finite at zeros", function()
  write_rain()
  local function gain_after(keys, unroll)
    keys.data = { fields = { "rain" }, split = { train = { 1, 1 + unroll } } }
    keys.processor, keys.residual, keys.transform = "gain", false, keys.transform or { rain = "sqrt" }
    keys.train =
      { steps = 1, batch_size = 1, unroll = unroll, schedule = "constant", optimizer = { type = "sgd", lr = 0.1 } }
    local model = series.run(keys).model
    return model:parameters()["processor.gain"]:item(), model.statistics
  end
  local gain, statistics = gain_after({}, 1)
  local x = (ac.open({ path = t.path "a.nc", fields = { "rain" } }):read(1, 1, 2):sqrt() - statistics.mean[1])
    / statistics.std[1]
  t.near(gain, 1.5 - 0.1 * (2 * (1.5 * x[1] - x[2]) * x[1]):mean():item(), 1e-5)
  for _, curve in ipairs(CURVES) do
    for _, keys in ipairs { { bounds = false }, { bounds = { rain = { min = 0 } }, conserve = { "rain" } } } do
      keys.transform = { rain = curve[1] }
      gain = gain_after(keys, 3)
      assert(gain < 1.5 and gain > -50, gain)
    end
  end
end)

t.test("bounds, conservation, perturbations and blow-ups are physical", function()
  write_rain()
  local function run(keys, factor)
    keys.data, keys.residual = { fields = { "rain" } }, false
    keys.processor, keys.transform = { type = "times", factor = factor }, { rain = { type = "log", offset = 0.01 } }
    return series.run(keys)
  end
  local batch = batch_of({ fields = { "rain" } }, 1)
  local bounded = run({ bounds = { rain = { 0, 10 } } }, 1.3).model:rollout(batch, { leads = 3 })
  t.equal({ bounded:min():item(), bounded:max():item() }, { 0, 10 })
  local conserved =
    run({ bounds = { rain = { min = 0 } }, conserve = { "rain" } }, 1.3).model:rollout(batch, { leads = 3 })
  t.near(conserved[2][1][3]:mean():item(), batch.input_fields[2]:mean():item(), 1e-5)
  local perturb = { type = "gaussian", std = 0.5 }
  local spread = run({ bounds = { rain = { min = 0 } } }, 1).model:rollout(batch, { members = 2, perturb = perturb })
  assert(spread:min():item() >= 0 and spread:max():item() > 10)
  t.contains(series.findings(run({ evaluate = { leads = 2 } }, 3)), "blew up")
end)

t.test("forcings are transformed too", function()
  write_rain()
  ac.register("processor", "last_channel", {
    build = function(_, shapes)
      return { parameters = {}, map = function(_, x) return x:slice(-1, shapes.in_channels, shapes.in_channels) end }
    end,
  })
  local data = { fields = { "t" }, forcings = { "rain" } }
  local model =
    series.run { data = data, processor = "last_channel", transform = { rain = "sqrt" }, residual = false }.model
  local batch, s = batch_of(data, 1), model.statistics
  local seen = ac.open({ path = data.path, fields = { "rain" } }):read(1, 1, 32):sqrt()
  t.near(s.forcing_mean[1], seen:mean():item(), 1e-5)
  local expected = (batch.forcing_fields:slice(2, 2, 2):sqrt() - s.forcing_mean[1]) / s.forcing_std[1] * s.std[1]
    + s.mean[1]
  t.near(model:rollout(batch):select(2, 1), expected, 1e-4)
end)

t.test("what cannot be transformed is refused with the remedy", function()
  local function shifted(by)
    series.write("a.nc", series.hours(20), { { "rain", function(at) return rain(at) + by end, "mm" } })
  end
  local function refused(keys, ...)
    t.raises(function() series.run(keys) end, ...)
  end
  shifted(-1e-5)
  series.run { transform = { rain = "sqrt" } }
  shifted(-2)
  refused({ transform = { rain = "sqrt" } }, "transform.rain: it falls to -2", "with x above 2")
  refused({ transform = { rain = "log1p" } }, "transform.rain: it falls to -2", "with x above 2")
  shifted(0)
  refused({ transform = { rain = "log" } }, "falls to 0", "offset")
  refused({ transform = { rain = "sqr" } }, "transform.rain: unknown choice", "sqrt")
  refused({ transform = { rian = "sqrt" } }, "neither predicted nor a forcing", "rain")
  refused({ transform = { rain = { type = "sqrt", offset = 1 } } }, "transform.rain.offset")
  refused({ transform = { rain = "sqrt" }, normalization = "file" }, "normalization", "remove transform")
  refused(
    { transform = { rain = "anomaly" }, processor = "gain", train = { steps = 1, augment = { flip = true } } },
    "train.augment"
  )
end)

local function seasons(period)
  local noise = series.noise()
  return function(at) return 280 + at.y + (4 + at.x) * math.sin(2 * math.pi * at.time / period) + noise() end
end

local CYCLES = {
  { series.hours(24 * 10), 24 },
  { series.months(12 * 10), 360 },
  { series.days(365 * 3), 365 },
  { series.hours(4 * 365 * 3, 6), 24 },
  { series.hours(30), 1000 },
}

local function anomaly_run(keys)
  keys.transform, keys.processor = { t = "anomaly" }, keys.processor or { type = "times", factor = 0 }
  return series.run(keys)
end

t.test("with anomalies, a network that gives 0 forecasts the climatology or persists the anomaly", function()
  for _, cycle in ipairs(CYCLES) do
    series.write("a.nc", cycle[1], seasons(cycle[2]))
    local evaluate = { leads = 2, scores = { "rmse" } }
    local result = anomaly_run { residual = false, evaluate = evaluate }
    for lead = 1, 2 do
      local own = result.scores:get("rmse", { lead = lead })
      t.near(own, result.scores:get("rmse", { lead = lead, source = "climatology" }), 1e-4)
    end
    local batch, earlier = batch_of({}, 3, 4), batch_of({}, 4, 3)
    local usual = result.model:rollout(earlier):select(2, 1)
    local model = anomaly_run { residual = true }.model
    local expected = usual:slice(2, 2, 4) + (batch.input_fields - usual:slice(2, 1, 1))
    t.near(model:rollout(batch):select(2, 1), expected, 2e-4)
    model:save(t.path "model.h5")
    t.equal(ac.load(t.path "model.h5"):rollout(batch), model:rollout(batch))
  end
end)

t.test("anomalies keep their times through several frames, bounds, training and decoding", function()
  series.write("a.nc", series.hours(24 * 6), seasons(24))
  local data = { inputs = 2, outputs = 2 }
  local function rolled(keys, stride)
    keys.data, keys.residual, keys.processor = data, false, "times"
    return anomaly_run(keys).model:rollout(batch_of(data, 6), { stride = stride, members = 2 })
  end
  for stride = 1, 2 do
    t.near(rolled({ bounds = { t = { 0, 1000 } } }, stride), rolled({}, stride), 3e-4)
  end
  local train = { steps = 60, unroll = 2, accumulate = 2, optimizer = { type = "adam", lr = 0.1 } }
  local result = anomaly_run { processor = "gain", residual = false, train = train, use = "last" }
  local model, batch = result.model, batch_of({}, 1)
  t.near(model:parameters()["processor.gain"]:item(), 0, 0.1) -- the anomalies are white noise
  t.near(model.statistics.std[1], 0.9, 0.1)
  local encoded = model:encode(batch)
  t.near(model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-4)
  t.raises(function() model:decode(encoded.encoded_output_fields) end, "model:decode(latent, encoded)")
  local bare = ac.Batch { input_fields = batch.input_fields, output_fields = batch.output_fields }
  t.raises(function() model:rollout(bare) end, "origin.time")

  local checkpoint = result.output .. "/checkpoints/best.h5"
  local cut =
    { checkpoint = checkpoint, other_grid = true, data = { crop = { x = { 1, 4 } } }, evaluate = { leads = 1 } }
  t.raises(function() series.run(cut) end, "climatology of no other points")
end)

t.test("latent models take anomalies, with their latents cached or not", function()
  series.write("a.nc", series.hours(24 * 6), seasons(24))
  local function run(cached)
    return anomaly_run {
      encoder = { type = "fourier", modes = { 6, 8 } },
      processor = "gain",
      residual = false,
      train = { steps = 3, cache_latents = cached },
      evaluate = { leads = 2 },
    }
  end
  local plain = run(false)
  t.near(run(true).model:parameters()["processor.gain"], plain.model:parameters()["processor.gain"], 1e-6)
  t.near(plain.scores:get("rmse", { lead = 2, source = "autoencoder" }), 0, 1e-3)
end)
