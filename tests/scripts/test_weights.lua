-- PyTorch's weights in configs, and exports for it.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function reference(name) return t.data("reference/models/" .. name) end

local IMPORT = ([[return {
  data = { path = "frames.h5", axes = { "trajectory", "time", "y", "x", "channel" }, inputs = 3, outputs = 2 },
  encoder = { type = "permute_concat", order = "c t" },
  processor = { type = "fno", modes = { 6, 6 }, width = 8, layers = 2, weights = %q },
  normalization = "none",
  forecast = { starts = { { 1, 3 } }, leads = 2 },
}]]):format(reference "fno_2d.safetensors")

-- Trajectories whose last two frames are what PyTorch makes of the first three.
local function write_import()
  local stored = ac.read(reference "fno_2d.h5")
  local frames = ac.concat({ stored.frames_in, stored.frames_out }, 2)
  ac.write(t.path "frames.h5", { data = ac.concat({ frames, frames, frames, frames, frames }, 1) })
  t.write("job.lua", IMPORT)
  return stored
end

t.test("without train, each kind of file gives PyTorch's forecast", function()
  local expected = write_import().frames_out[1]
  for _, ending in ipairs { "safetensors", "pt", "ckpt" } do
    jobs.lacks(jobs.run("processor.weights=" .. reference("fno_2d." .. ending)), "untrained")
    t.near(jobs.tensor("runs/job/forecast.nc", "field_1")[1][1], expected:permute({ 4, 1, 2, 3 })[2], 2e-5)
  end
end)

t.test("with train they are the start, also of the average, and the checkpoint does not need their file", function()
  write_import()
  t.write("start.pt", t.read(reference "fno_2d.pt"))
  local train = "train={steps=1,ema_decay=0.9,optimizer={type=sgd,lr=1e-3}}"
  jobs.run("processor.weights=start.pt", train, "data.allow_seen=true")
  t.near(jobs.csv("runs/job/history.csv")[1].valid_loss, 0, 1e-9)
  os.remove(t.path "start.pt")
  t.equal(ac.load(t.path "runs/job/checkpoints/best.h5").architecture.processor.weights, nil)
  t.contains(jobs.refused "processor.weights=runs/job/checkpoints/best.h5", "give it as checkpoint")
end)

t.test("what the file cannot tell must be stated, and nothing is written before", function()
  write_import()
  local log = jobs.exits(2, t.autocast("check", "job.lua", "normalization=nil", "encoder=nil"))
  t.contains(log, "processor.weights: the file cannot tell", "\n  normalization: ", "\n  encoder.order: ")
  jobs.lacks(jobs.refused "encoder=permute_concat", "normalization: ")
  t.contains(jobs.refused "processor.layers=3", "processor.weights: ", "missing: fno_blocks.convs.2.bias")
  t.contains(jobs.refused "processor.weights=absent.pt", "processor.weights: ", "absent.pt")
  assert(not jobs.exists "runs")
end)

t.test("so must the shift of an FNO on an odd grid, and whether scalars were standardised", function()
  write_import()
  jobs.run "data.crop={x={1,7}}"
  t.contains(jobs.refused "data.crop={y={1,7}}", "the file cannot tell", "\n  processor.frequency_shift: ")
  jobs.run("data.crop={y={1,7}}", "processor.frequency_shift=false", "output=odd")
  ac.processor({ type = "fno", in_channels = 2, out_channels = 2, modes = { 2, 2 }, width = 2, cond = 2 })
    :save(t.path "steered.safetensors")
  ac.write(t.path "data.h5", { data = ac.randn { 10, 4, 8, 8, 2 }, constant_scalars = ac.randn { 10, 2 } })
  t.write(
    "job.lua",
    [[return { data = { path = "data.h5" }, encoder = { type = "permute_concat", with_constants = false },
      processor = { type = "fno", modes = { 2, 2 }, width = 2, weights = "steered.safetensors" },
      normalization = "data", output = "steered" }]]
  )
  t.contains(jobs.refused(), "\n  normalize_scalars: ")
  jobs.run "normalize_scalars=false"
  jobs.run "normalization=none"
end)

local function check_long_list(log)
  t.contains(log, "missing: projection.fcs.1.weight", "lifting.fcs.0.bias is float32[3], but should be float32[16]")
  t.equal(select(2, log:gsub("\n  extra: a_layer_of_another_network%.%d+%.weight", "")), 700)
end

local function write_misfit()
  write_import()
  local weights = { ["model.lifting.fcs.0.bias"] = ac.zeros { 3 } }
  for i = 1, 700 do
    weights[("model.a_layer_of_another_network.%d.weight"):format(i)] = ac.zeros { 1 }
  end
  ac.write(t.path "other.safetensors", weights)
  return "processor.weights=other.safetensors"
end

t.test("every wrong name is listed, however many", function() check_long_list(jobs.refused(write_misfit())) end)

t.test(
  "so they are on several ranks",
  function() check_long_list(jobs.exits(2, ranks.autocast(2, "run", "job.lua", write_misfit()))) end
)

t.test("loading an FNO for an odd grid warns once, unless frequency_shift is given", function()
  local function log_of(options)
    local code = [[local ac = require "autocast"
      local p = ac.processor { type = "fno", in_channels = 6, out_channels = 4, modes = { 6, 6 }, width = 8,
        layers = 2, %s }
      p:load(%q); p:map(ac.zeros { 1, 8, 7, 6 }); io.stderr:write "even\n"; p:map(ac.zeros { 1, 7, 8, 6 })]]
    return (jobs.exits(0, t.autocast("lua", "-e", code:format(options, reference "fno_2d.pt"))))
  end
  assert(log_of(""):match "^even\nwarning: the grid %[7, 8%] is odd along axis 1[^\n]*frequency_shift[^\n]*\n$")
  assert(log_of("grid = { 9, 8 }"):match "^warning: the grid %[9, 8%][^\n]*\neven\n$")
  t.equal(log_of "frequency_shift = false", "even\n")
end)

t.test("flip_latitude = false shows a model north first, from any file, and must be stated for imports", function()
  local function reversed(hour, y, x) return jobs.temperature(hour, 7 - y, x) end
  jobs.prepare(
    "config.train = nil; config.evaluate = nil; config.normalization = 'data'",
    { fields = { { "temperature", reversed, "K" } } }
  )
  jobs.weather("north_first.nc", { latitudes = { 75, 60, 45, 30, 15, 0 } })
  jobs.weather "same_numbers.nc"
  local options = { type = "fno", in_channels = 2, out_channels = 1, modes = { 4, 4 }, width = 4, layers = 1, seed = 5 }
  ac.processor(options):save(t.path "fno.safetensors")
  local function forecast(name, ...)
    jobs.run("output=" .. name, ...)
    return jobs.tensor(name .. "/forecast.nc", "temperature")[1][1]
  end
  local import, file = "processor.weights=fno.safetensors", "data.path=north_first.nc"
  t.contains(jobs.refused(import, file), "\n  data.flip_latitude: ")
  local as_stored = forecast("stored", import, file, "data.flip_latitude=false")
  t.equal(as_stored, forecast("plain", import, "data.path=same_numbers.nc"))
  assert(jobs.distance(as_stored, forecast("flipped", import, file, "data.flip_latitude=true")) > 1e-3)

  local trained = forecast("trained", file, "data.flip_latitude=false", "train.steps=1")
  local from = { "checkpoint=trained/checkpoints/best.h5", "processor=nil", "normalization=nil" }
  t.equal(forecast("again", file, table.unpack(from)), trained)
  local south_first = forecast("south", table.unpack(from))
  for row = 1, 6 do
    t.equal(south_first:slice(2, row, row), trained:slice(2, -row, -row))
  end
  t.contains(jobs.refused("data.flip_latitude=true", table.unpack(from)), "data.flip_latitude: trained/")
  jobs.run("output=usual", "train.steps=1")
  from[1] = "checkpoint=usual/checkpoints/best.h5"
  t.equal(
    forecast("as_is", file, "data.flip_latitude=false", table.unpack(from)),
    forecast("auto", file, table.unpack(from))
  )
end)

t.test("a processor that comes from a file sees an autoencoder's latents as they are", function()
  local config = jobs.table()
  config.encoder, config.train, config.evaluate, config.forecast = { type = "fourier", modes = { 4, 4 } }, nil, nil, nil
  local own = ac.run(config).model
  own.processor:save(t.path "fno.safetensors")
  config.processor.weights, config.normalization = t.path "fno.safetensors", "data"
  assert(own.statistics.latent_std and not ac.run(config).model.statistics.latent_std)
  t.raises(function() own.encoder:save(t.path "none.safetensors") end, "the encoder fourier has no weights")
end)

t.test("a processor in Lua takes weights too, unless that is the name of an option of its own", function()
  local function build(_, shapes)
    local layer = ac.nn.linear(shapes.in_channels, shapes.out_channels)
    return { parameters = { processor = layer }, map = function(_, x) return layer(x) end }
  end
  ac.register("processor", "plain", { build = build })
  ac.register("processor", "own", { build = build, options = { weights = { type = "string", default = "even" } } })
  local first = ac.processor { type = "plain", in_channels = 2, out_channels = 1, seed = 3 }
  first:save(t.path "plain.safetensors")
  local second =
    ac.processor { type = "plain", in_channels = 2, out_channels = 1, weights = t.path "plain.safetensors" }
  t.equal(second:map(ac.ones { 1, 1, 2 }), first:map(ac.ones { 1, 1, 2 }))
  local config = jobs.table()
  config.processor = "own"
  t.equal(ac.run(config).model.architecture.processor.weights, "even")
end)
