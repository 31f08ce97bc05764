-- The names that programs are written against, each used as it was first published.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local CONFIG = [[
return {
  output = "runs/era5",
  seed = 0,
  device = "auto",
  data = {
    path = "era5.nc",
    fields = { "t2m" },
    forcings = { "time_of_day" },
    diagnostics = {},
    inputs = 2, outputs = 1,
    weights = "none",
    split = { train = { 1, 520 }, valid = { 521, 600 }, test = { 601, 744 } },
  },
  encoder = "permute_concat",
  processor = { type = "fno", modes = { 16, 16 }, width = 32, layers = 4, noise = 16 },
  residual = true,
  train = {
    steps = 1000,
    batch_size = 8,
    members = 2,
    unroll = 1,
    loss = "afcrps",
    optimizer = { type = "adamw", lr = 2e-3 },
    schedule = "cosine",
    checkpoint_every = 200,
    time_limit = "11:50:00",
  },
  use = "best",
  calibrate = { levels = { 0.5, 0.9 } },
  evaluate = { leads = 24, members = 16, scores = { "mae", "rmse", "crps", "ssr" }, windows = { { 7, 12 } } },
  forecast = { starts = { 602, 650 }, leads = 24, members = 16 },
}]]
local SMALL = { "train.steps=2", "processor.width=2", "processor.layers=1", "evaluate.every=60", "calibrate.every=30" }

-- March 2019, hourly.
local function era5()
  return jobs.weather("era5.nc", { frames = 744, from = -7344, fields = { { "t2m", jobs.temperature, "K" } } })
end

local function output_of(...) return select(2, jobs.exits(0, t.autocast(...))) end

t.test("the config, the commands and the run folder", function()
  era5()
  t.write("job.lua", CONFIG)
  t.contains(output_of("check", "job.lua", table.unpack(SMALL)), "shapes", "parameters", "memory", "per step")
  t.equal(jobs.exists "runs", false)
  t.contains(jobs.run(table.unpack(SMALL)), "device: cpu", "1 rank")
  for _, name in ipairs { "config.lua", "log.txt", "checkpoints/last.h5", "report.html" } do
    assert(jobs.exists("runs/era5/" .. name), name)
  end
  t.equal(t.read("runs/era5/history.csv"):match "[^\n]*", "step,epoch,lr,train_loss,valid_loss,seconds")
  t.equal(t.read("runs/era5/scores.csv"):match "[^\n]*", "source,score,field,first_lead,last_lead,value")
  for _, source in ipairs { "model", "calibrated", "persistence", "climatology" } do
    for _, leads in ipairs { { 24, 24 }, { 7, 12 }, { 1, 24 } } do
      t.near(
        jobs.score("runs/era5", source, "crps", leads[1], leads[2], "t2m"),
        jobs.score("runs/era5", source, "crps", leads[1], leads[2]),
        1e-9
      )
    end
  end
  assert(jobs.exists "runs/era5/intervals.csv" and next(jobs.tensor("runs/era5/checkpoints/best.h5", "weights")))
  t.equal(jobs.tensor("runs/era5/forecast.nc", "t2m").shape, { 2, 16, 24, 6, 8 })
  local saved = dofile(t.path "runs/era5/config.lua")
  t.equal({ saved.train.optimizer.weight_decay, saved.calibrate.leads, saved.calibrate.members }, { 0.01, 24, 16 })
  t.equal({ saved.normalization, saved.normalize_scalars, saved.encoder.order }, { "data", true, "c t" })

  for starts, frame in pairs { ["{-1}"] = 744, ["{{1,10}}"] = 10, ['{"2019-03-26T06:00"}'] = 607 } do
    output_of("run", "runs/era5/config.lua", "forecast.starts=" .. starts)
    t.equal(jobs.tensor("runs/era5/forecast.nc", "frame"), { frame })
  end
  output_of("run", "runs/era5/config.lua", "forecast.starts={602}")
  t.contains(output_of("score", "runs/era5/forecast.nc", "data.path=era5.nc"), "crps")
  t.contains(output_of("compare", "runs/era5", "runs/era5"), "crps")
  t.contains(output_of("inspect", "era5.nc"), "t2m")
  t.contains(output_of("inspect", "runs/era5/checkpoints/best.h5"), "fno")
  t.contains(output_of("submit", "job.lua", "--dry-run", "job.time=12:00:00"), "#SBATCH", "USR1")
  t.contains(output_of "help", "run", "fno", "gray_scott")
  t.contains(output_of("help", "fno"), "width")
  t.contains(output_of "--help", "usage")
  t.contains(output_of "--version", ac.version)
  t.equal(output_of("lua", "-e", "print(#require('autocast').arange(1, 6))"), "6\n")
  t.contains(select(2, jobs.exits(0, t.shell("echo 'ac.ones { 2 }' | " .. t.quote(t.program)))), "float32[2]")
end)

t.test("the config's other forms", function()
  local function simulator()
    return {
      type = "gray_scott",
      trajectories = 10,
      frames = 6,
      grid = 16,
      patterns = "maze",
      spin_up = 100,
      length = 0.25,
    }
  end
  local vit = { type = "vit", width = 8, heads = 2, layers = 1, embedding = 4 }
  local dc = { type = "dc", latent = 8, widths = { 2, 2 }, blocks = 1 }
  local data = {
    simulator = simulator(),
    simulator_cache = t.path "cache",
    split = { train = 0.8, valid = 0.1, test = 0.1, by = "trajectory" },
  }
  ac.run { output = t.path "autoencoder", data = data, encoder = dc, autoencoder = { epochs = 1 }, report = false }
  dc.weights, dc.frozen = t.path "autoencoder/checkpoints/autoencoder.h5", true
  local config = {
    output = t.path "latent",
    data = data,
    encoder = dc,
    processor = { type = "flow_matching", steps = 2, backbone = vit, cond = 0 },
    normalize_scalars = false,
    train = { epochs = 1, cache_latents = true },
    use = "last",
    evaluate = { leads = "all", members = 2 },
    report = false,
  }
  local latent = ac.run(config).scores.model.rmse
  config.rollout, config.evaluate.starts = "ambient", "first"
  local result = ac.run(config, { fresh = true })
  assert(result.scores.model.rmse ~= latent)
  t.equal({ result.output, result.model.layout.grid, jobs.exists "latent.old-1" }, { config.output, { 16, 16 }, true })
end)

t.test("tensors", function()
  local x = ac.tensor({ { 1, 2 }, { 3, 4 } }, { dtype = "float32", device = "cpu" })
  t.equal({ x.shape, x.dtype, x.device, x.ndim, x.size, #x }, { { 2, 2 }, "float32", "cpu", 2, 4, 2 })
  t.equal(ac.zeros { 2 } + ac.ones { 2 } + ac.full({ 2 }, 3), { 4, 4 })
  t.equal(ac.randn({ 3 }, { seed = 1 }), ac.randn({ 3 }, { seed = 1 }))
  t.equal(ac.arange(1, 6), { 1, 2, 3, 4, 5, 6 })
  t.equal({ x[-1][1]:item(), select(2, ipairs(x)(x, 0)):totable() }, { 3, { 1, 2 } })
  t.near((-x + 2 * x / x ^ 2)[1], { 1, -1 }, 1e-6)
  local four = x[2][2]
  t.near(
    ac.stack({ (-four):abs(), four:exp(), four:sqrt(), four:tanh(), four:gelu() }, 1),
    { 4, math.exp(4), 2, 0.99932930, 3.99987332 },
    1e-4
  )
  t.equal((x * 0 / 0):isnan()[1], { true, true })
  t.equal(x:matmul(x), { { 7, 10 }, { 15, 22 } })
  t.equal(ac.stack({ x:sum(1), x:mean { 1 }, x:max(-1), x:min(2) }, 1), { { 4, 6 }, { 2, 3 }, { 2, 4 }, { 1, 3 } })
  t.equal({ x:sum():item(), x:std(1).shape }, { 10, { 2 } })
  t.equal(x:permute({ 2, 1 }):reshape({ -1, 2 }):slice(1, 2, -1):broadcast_to { 2, 2 }, { { 2, 4 }, { 2, 4 } })
  t.equal(x:reshape({ 1, 2, 1, 1, 2 }):rearrange("b t h w c -> b h w (c t)", { t = 2 })[1][1][1], { 1, 3, 2, 4 })
  t.equal(ac.concat({ x, x }, 2).shape, { 2, 4 })
  t.near(ac.irfft(ac.rfft(x, { 1, 2 }), { 1, 2 }, { 2, 2 }), x, 1e-6)
  local types = "float32 float64 complex64 complex128 int64 int32 int16 uint16 uint8 bool float16 bfloat16"
  for name in types:gmatch "%w+" do
    t.equal(x:cast(name):to("cpu"):clone().dtype, name)
  end
  t.equal(ac.zeros({ 1, 1, 1, 1, 1, 1, 1, 1 }).ndim, 8)

  local w = x:clone():requires_grad()
  local loss = (w * w:detach() + ac.no_grad(function() return w * 5 end)):sum()
  loss:backward()
  t.equal(w.grad, x)
  for _, ending in ipairs { "h5", "npz", "safetensors" } do
    ac.write(t.path("x." .. ending), { name = x })
    t.equal(ac.read(t.path("x." .. ending), "name"), x)
  end
  ac.write(t.path "x.npy", { name = x })
  t.equal(ac.read(t.path "x.npy"), x)
  local freed, kept
  t.equal(
    ac.scope(function()
      freed, kept = x + 1, x + 2
      kept:keep()
      return x + 3
    end),
    kept + 1
  )
  t.raises(function() return freed + 1 end, "freed")
  assert(ac.memory().peak >= ac.memory().live and ac.memory().live > 0 and ac.clock() > 0)
  t.equal({ ac.rank(), ac.ranks() }, { 0, 1 })
end)

t.test("records", function()
  local Square = ac.record("Square", { pos = "float32[2]", scale = "float32[]", name = "static" })
  local p = Square { pos = { { 0, 1 }, { 2, 3 }, { 4, 5 } }, scale = { 1, 2, 3 }, name = "mine" }
  t.equal({ p.shape, p.size, p.ndim, p.device, #p, p[1].name }, { { 3 }, 3, 1, "cpu", 3, "mine" })
  assert(select(2, ipairs(p)(p, 1)) == p:slice(1, 2, 3)[1])
  assert(p:reshape { 3, 1 } == p:reshape("(h w) -> h w", { w = 1 }) and p:reshape({ 3, 1 }):flatten() == p)
  t.equal(p:broadcast_to({ 2, 3 }).pos.shape, { 2, 3, 2 })
  t.equal(p:map_field(function(x) return 2 * x end).scale, p:replace({ scale = ac.tensor { 2, 4, 6 } }).scale)
  assert(p:to "cpu" == p:cpu())
  t.raises(function() p:cuda() end, "cuda")
  p:assert_same_device(ac.ones { 1 })
  local leaves, layout = p:tree_flatten()
  assert(Square.tree_unflatten(layout, leaves) == p)
  t.equal(
    { ac.stack({ p, p }, 1).shape, ac.concat({ p, p }, 1).shape, p:totable().scale },
    { { 2, 3 }, { 6 }, { 1, 2, 3 } }
  )
  ac.write(t.path "p.npz", p)
  t.equal(ac.read(t.path "p.npz", "scale"), { 1, 2, 3 })
  local Scene = ac.record(
    "Scene",
    { frames = "float32[time *space channel]", mask = "float32[*space]?", square = Square, grid = "shared" },
    { batch_rank = 1 }
  )
  local scene = Scene { frames = ac.zeros { 3, 1, 4, 5, 2 }, square = p, grid = ac.ones { 7 } }
  t.equal({ scene[2].frames.shape, scene[2].square.scale:item(), scene[2].grid.shape }, { { 1, 4, 5, 2 }, 2, { 7 } })
  t.raises(function() ac.stack({ scene, scene:replace { grid = ac.zeros { 7 } } }, 1) end, "grid")
  t.raises(function() scene.grid = nil end, "replace")
end)

t.test("samples and batches", function()
  local function sample(value)
    return ac.Sample {
      input_fields = ac.full({ 2, 4, 5, 1 }, value),
      output_fields = ac.zeros { 0, 4, 5, 3 },
      constant_scalars = { value },
      constant_fields = ac.zeros { 4, 5, 2 },
      boundary_conditions = { { 2, 2 }, { 0, 1 } },
      forcing_fields = ac.zeros { 2, 4, 5, 1 },
      origin = { trajectory = 1, frame = value, time = 0 },
    }
  end
  local batch = ac.collate { sample(1), sample(2) }
  assert(batch.record_type == ac.Batch and batch[2] == sample(2))
  t.equal(batch:repeat_members(3):to("cpu").origin.frame, { 1, 1, 1, 2, 2, 2 })
  t.equal({ batch.boundary_conditions.shape, batch.constant_fields.shape }, { { 2, 2 }, { 2, 4, 5, 2 } })
  local encoded = ac.EncodedSample {
    encoded_inputs = ac.zeros { 4, 2 },
    encoded_output_fields = ac.zeros { 4, 1 },
    global_cond = { 1 },
    encoded_info = { a = ac.ones { 3 } },
  }
  local both = ac.collate { encoded, encoded }
  assert(both.record_type == ac.EncodedBatch and both[1] == encoded)
  t.equal(both.encoded_info.a.shape, { 2, 3 })
end)

t.test("packed samples and ragged lengths", function()
  local ints = ac.tensor({ { { { 100, 4095 } } } }, { dtype = "uint16" })
  local q = ac.packed(ints, { bits = 12, signed = false, scale = 0.01, offset = 0, fill = 4095 })
  t.near(q:to("cpu"):decode()[1][1][1], { 1, 0 / 0 }, 1e-6)
  t.equal({ q.kind, q:tensor():totable(), q:into_tensor():totable() }, { "u16", ints:totable(), ints:totable() })
  t.raises(function() q:decode() end, "into_tensor")
  local s = ac.batch_sizes.from_sorted_sequence_lengths { 4, 2, 1 }
  assert(s == ac.batch_sizes.from_batch_sizes { 3, 2, 1, 1 } and s == ac.batch_sizes.deserialize(s:serialize()))
  t.equal({ s:as_slice(), s:tensor().dtype, s:len(), s:is_empty() }, { { 3, 2, 1, 1 }, "int64", 7, false })
  t.equal(s:trim(1):as_slice(), { 2, 1, 1 })
  local data, sizes, order = ac.pack { ac.tensor { 1 }, ac.tensor { 2, 3 } }
  t.equal({ data:totable(), ac.unpack(data, sizes, order)[2]:totable() }, { { 2, 1, 3 }, { 2, 3 } })
end)

t.test("data", function()
  jobs.exits(0, t.autocast("simulate", "advection_diffusion", "output=well", "trajectories=10", "frames=3", "grid=4"))
  local source = ac.open { path = t.path "well/data/train" }
  t.equal({ #source, source.grid, source:length(1) }, { 8, { 4, 4 }, 3 })
  t.equal(source:read(-1, 2, 3).shape, { 2, 4, 4, #source.fields })
  local split = { train = { 1, 520 }, valid = { 521, 600 }, test = { 601, 744 } }
  local set = ac.dataset { path = era5(), inputs = 2, outputs = 1, split = split, part = "train", leads = 3 }
  t.equal({ #set, set[1].output_fields.shape }, { 516, { 3, 6, 8, 1 } })
  local x, y = ac.arange(1, 3), ac.arange(4, 6)
  local example = ac.tensor_dataset(x, y)[2]
  t.equal({ example.record_type == ac.Example, example.feature:item(), example.target:item() }, { true, 2, 5 })
  local options =
    { batch_size = 8, shuffle = true, seed = 1, drop_last = false, collate = function(items) return #items end }
  local loader, total = ac.loader(set, options), 0
  for batch in loader:epoch(1) do
    total = total + batch
  end
  t.equal({ #loader, total }, { 65, 516 })
  local tuple = ac.loader({ { x, y }, { y, x } }, { batch_size = 2 }):epoch(1)()
  t.equal(tuple[2], { { 4, 5, 6 }, { 1, 2, 3 } })
end)

t.test("models and scores", function()
  local options = { type = "fno", in_channels = 2, out_channels = 2, grid = { 64, 64 }, modes = { 16, 16 } }
  options.width, options.cond, options.noise = 4, 1, 3
  local p, x, context =
    ac.processor(options), ac.randn { 1, 64, 64, 2 }, { cond = ac.ones { 1, 1 }, noise = ac.ones { 1, 3 } }
  p:save(t.path "fno.safetensors")
  local before = p:map(x, context):detach()
  local opt = ac.optimizer(p:parameters(), { type = "adamw", lr = 1e-3 })
  p:map(x, context):sum():backward()
  opt:step()
  opt:zero_grad()
  assert(jobs.distance(p:map(x, context), before) > 0)
  p:load(t.path "fno.safetensors")
  t.equal(jobs.distance(p:map(x, context), before), 0)

  ac.register("processor", "pointwise", {
    options = { width = { type = "integer", default = 32, help = "hidden channels" } },
    build = function(own, shapes)
      t.equal({ shapes.grid, shapes.cond, shapes.noise }, { { 6, 8 }, 0, 0 })
      local up, down = ac.nn.linear(shapes.in_channels, own.width), ac.nn.linear(own.width, shapes.out_channels)
      return { parameters = { up = up, down = down }, map = function(_, input) return down(up(input):gelu()) end }
    end,
  })
  local config = jobs.table()
  config.processor, config.report = "pointwise", false
  local model = ac.load(ac.run(config).output .. "/checkpoints/best.h5")
  local batch = ac.collate { ac.dataset({ path = config.data.path, inputs = 2, leads = 24 })[1] }
  local encoded = model:encode(batch)
  t.near(model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-4)
  local forecast = model:rollout(batch, { leads = 24, members = 8, seed = 1, teacher_forcing = 0 })
  t.equal(forecast.shape, { 1, 8, 24, 6, 8, 1 })
  for lead, frame in model:stream(batch, { leads = 10000, members = 8 }) do
    t.equal(frame, forecast:slice(3, lead, lead):reshape(frame.shape))
    if lead == 2 then break end
  end
  local by = ac.score("crps", forecast, batch.output_fields, { by = { "lead", "channel" } })
  t.equal(by.shape, { 24, 1 })
  t.near(ac.score("crps", forecast, batch.output_fields), by:mean():item(), 1e-6)
  ac.plot(batch.input_fields[1][1], t.path "field.png")
  t.equal(t.read("field.png"):sub(2, 4), "PNG")
end)

t.test("forcings from a function, files as trajectories, and a config with no output", function()
  jobs.prepare('config.data.forcings = { "sun" }', { fields = { { "t2m", jobs.temperature }, { "sun", jobs.sun } } })
  local script = 'local config = dofile "job.lua" for _ = 1, 2 do print(require("autocast").run(config).output) end'
  local first, second = output_of("lua", "-e", script):match "(.*)\n(.*)\n"
  assert(first ~= second)
  local model = ac.load(t.path(first .. "/checkpoints/best.h5"))
  local function batch(leads)
    return ac.collate { ac.dataset({ path = t.path "weather.nc", forcings = "sun", inputs = 2, leads = leads })[1] }
  end
  local function forcings(lead) return batch(3).forcing_fields[1]:slice(1, 2 + lead, 2 + lead) end
  t.equal(model:rollout(batch(1), { leads = 3, forcings = forcings }), model:rollout(batch(3), { leads = 3 }))
  t.raises(function() model:rollout(batch(1), { leads = 3 }) end, "forcings")

  for i = 1, 2 do
    ac.write(t.path(i .. ".npy"), ac.tensor({ { 1, 2 }, { 3, -9 }, { i, i } }, { dtype = "int16" }))
  end
  local data = { path = t.path "*.npy", axes = { "time", "x" }, files = "trajectory", scale = 0.5, missing_value = -9 }
  t.equal(ac.open(data):read(2, 2, 3), { { { 1.5 }, { 0 / 0 } }, { { 1 }, { 1 } } })
  data.files = "time"
  t.equal({ #ac.open(data), ac.open(data):length(1) }, { 1, 6 })
end)
