-- Fine-tuning with fields, forcings, constants and frames added, dropped or moved.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"
local tuning = require "tuning"

local TWO = 'config.data.fields, config.residual = { "temperature", "rain" }, true\n'
local VIT = 'config.processor = { type = "vit", width = 8, heads = 2, layers = 1, patch = 2, noise = 4 }\n'
local UNET = 'config.processor = { type = "unet", widths = { 4, 8 }, blocks = 1 }\n'
local DC = [[
config.encoder = { type = "dc", widths = { 4, 4 }, blocks = 1, latent = 3, patch_size = 2 }
config.autoencoder = { steps = 4, batch_size = 4 }
]]

local function with_hills()
  jobs.weather("hills.nc", { fields = tuning.FIELDS, constants = { { "height", jobs.sun, "m" } } })
  return "data.path=hills.nc"
end

local function begins_as_it_was(folder)
  for _, field in ipairs { "temperature", "rain" } do
    t.near(tuning.difference(folder, "runs/job", field), 0, 1e-4)
  end
end

t.test("with more inputs and outputs, in another order, every kind of model begins as it was", function()
  for _, edits in ipairs {
    "",
    VIT,
    UNET .. 'config.encoder = { type = "permute_concat", order = "t c" }',
    UNET .. 'config.encoder, config.data.outputs, config.input_noise = "identity", 2, "concat"',
    'config.encoder = { type = "fourier", modes = { 4, 4 } }',
    DC,
  } do
    t.shell "rm -rf runs"
    tuning.prepare(TWO .. 'config.data.forcings = { "time_of_day" }\n' .. edits)
    local more = { "data.fields={rain,sun,temperature}", "data.forcings={time_of_year,time_of_day}", with_hills() }
    if not edits:find "input_noise" then more[#more + 1] = "data.inputs=3" end
    local log = tuning.run(table.unpack(more))
    t.contains(log, "fields added: sun", "constant fields added: height", "zeros for the new ones")
    jobs.lacks(log, "start anew")
    begins_as_it_was "runs/tune"
    local tuned, source = tuning.model("runs/tune").statistics, tuning.model("runs/job").statistics
    local means, earlier = tuned.mean:totable(), source.mean:totable()
    t.equal({ means[1], means[3] }, { earlier[2], earlier[1] })
    t.near(means[2], 100, 1)
    t.contains(jobs.exits(0, t.autocast("run", "runs/tune/config.lua")), "train: finished", "forecast: finished")
  end
end)

t.test("a generative model takes a new forcing and constant", function()
  tuning.prepare(TWO .. [[
config.processor = { type = "diffusion", steps = 2, backbone = { type = "vit", width = 8, heads = 2, layers = 1 } }
config.processor.backbone.patch = 4]])
  tuning.run("data.forcings=sun", with_hills())
  begins_as_it_was "runs/tune"

  -- The backbone sees the partly generated output, in patches of 16 points, before the input.
  tuning.run("data.fields={temperature,rain,sun}", "output=wider")
  local name = "processor.denoiser.backbone.vit.in_proj.weight"
  local row, earlier = jobs.weights("wider/checkpoints/best.h5")[name][1], jobs.weights(tuning.SOURCE)[name][1]
  t.equal({ row[32], row[33], row[49], row[112], row[113] }, { earlier[32], 0, earlier[33], earlier[96], 0 })
end)

t.test("a dropped field takes its rows, columns and constraints along, and one that moves keeps its own", function()
  tuning.prepare 'config.residual, config.bounds, config.conserve = true, { sun = { min = 0 } }, { "sun" }'
  t.contains(tuning.run "data.fields={temperature,rain}", "fields dropped: sun", "taken by field: processor.lifting")
  local tuned, source = jobs.weights "runs/tune/checkpoints/best.h5", jobs.weights(tuning.SOURCE)
  local lifting, bias = "processor.lifting.fcs.0.weight", "processor.projection.fcs.1.bias"
  local row = source[lifting][1]
  t.equal(tuned[lifting][1], { row[1], row[2], row[5], row[6], row[7], row[8] })
  t.equal(tuned[bias], { source[bias][1], source[bias][3] })
  t.contains(jobs.exits(0, t.autocast("run", "runs/tune/config.lua")), "train: finished", "forecast: finished")

  tuning.run("data.forcings=sun", "output=forced", "forecast.leads=1")
  jobs.run "forecast.leads=1"
  begins_as_it_was "forced"
end)

t.test("a new field is learned, by a frozen autoencoder too", function()
  tuning.prepare(TWO .. DC)
  local wider = { "data.fields={temperature,rain,sun}", "train.optimizer.lr=0.01" }
  t.contains(tuning.run("train.steps=60", table.unpack(wider)), "an autoencoder stage is added")
  local error_now = jobs.score("runs/tune", "autoencoder", "rmse", 1, 1, "sun")
  assert(error_now < 0.8 * tuning.model("runs/tune").statistics.std:totable()[3], error_now)
  t.equal(tuning.model("runs/tune").statistics.latent_std, tuning.model("runs/job").statistics.latent_std)
  t.contains(tuning.run("train.steps=70", table.unpack(wider)), "autoencoder: finished earlier", "going on to 70")
end)

t.test("freezing a layer that has new fields to learn is a finding", function()
  tuning.prepare(TWO)
  tuning.run("data.forcings=sun", "train.freeze=processor.lifting")
  t.contains(t.read "runs/tune/findings.txt", "processor.lifting.fcs.0.weight", "never learned")
end)

t.test("scalars that steer a network go by name, after its noise", function()
  local function run(name, simulator, more)
    more.data = { simulator = { type = simulator, grid = 8, frames = 3, trajectories = 10 } }
    if more.checkpoint then more.data.fields = ac.open(more.data).fields end
    more.output, more.report = t.path(name), false
    more.train = { steps = 1, members = 2, loss = "afcrps", optimizer = { type = "sgd", lr = 0 } }
    return ac.run(more).model
  end
  local source =
    run("a", "reaction_diffusion", { processor = { type = "fno", modes = { 4, 4 }, width = 4, noise = 3 } })
  local tuned = run("b", "advection_diffusion", { checkpoint = t.path "a/checkpoints/best.h5" })
  local name = "processor.fno_blocks.scales.0.weight"
  local row, earlier = tuned:parameters()[name]:totable()[1], source:parameters()[name]:totable()[1]
  -- Three numbers of noise, two scalars that the source never had, and the codes of four edges.
  t.equal(row, { earlier[1], earlier[2], earlier[3], 0, 0, earlier[6], earlier[7], earlier[8], earlier[9] })
end)

t.test("a network that is written in Lua is widened too, and what does not fit is listed", function()
  tuning.prepare(TWO .. [[
local ac = require "autocast"
ac.register("processor", "mine", { build = function(_, shapes)
  local up, down = ac.nn.linear(shapes.in_channels, 5), ac.nn.linear(5, shapes.out_channels)
  local place = ac.zeros({ shapes.grid[1], shapes.grid[2], 5 }):requires_grad()
  local function map(_, x) return down((up(x) + place):gelu()) end
  return { parameters = { up = up, down = down, place = place }, map = map }
end })
config.processor = "mine"]])
  tuning.run "data.fields={sun,rain,temperature}"
  begins_as_it_was "runs/tune"
  t.contains(tuning.run("data.coarsen={1,2}", "output=coarse"), "start anew: processor.place")
end)

t.test("transforms go with their fields, and only a new field may be given one", function()
  tuning.prepare(TWO .. 'config.transform = { rain = "sqrt", temperature = "anomaly" }')
  tuning.run("data.fields={sun,rain,temperature}", "transform.sun=log1p", "data.split.train={11,30}")
  begins_as_it_was "runs/tune"
  t.near(tuning.model("runs/tune").statistics.mean:totable()[1], math.log(101), 0.02)
  tuning.run("data.fields=temperature", "data.region={lat={30,75}}", "output=less")
  t.equal(tuning.model("less").architecture.transform, { temperature = { type = "anomaly" } })
  for _, folder in ipairs { "runs/tune", "less" } do
    t.contains(jobs.exits(0, t.autocast("run", folder .. "/config.lua")), "train: finished", "forecast: finished")
  end
  t.contains(tuning.refused("transform.rain=log1p", "output=other"), "transform.rain: the checkpoint decides")
  t.contains(tuning.refused("transform=false", "output=other"), "the checkpoint decides")
end)

t.test("a default bound stays until the data fall below it, and a new field gets its own", function()
  local function showers(hour, y, x) return math.max(0, jobs.rain(hour, y, x) - 2) end
  jobs.prepare('config.data.fields = { "rain" }', { fields = { { "rain", showers, "mm" }, { "snow", showers, "mm" } } })
  jobs.run "report=false"
  tuning.config()
  local wider = { "data.fields={snow,rain}", "train.unroll=2" }
  tuning.run(table.unpack(wider))
  t.equal(tuning.model("runs/tune").architecture.bounds, { rain = { min = 0 }, snow = { min = 0 } })
  t.contains(tuning.run(table.unpack(wider)), "train: finished", "forecast: finished")
  t.contains(jobs.exits(0, t.autocast("run", "runs/tune/config.lua")), "train: finished", "forecast: finished")
  jobs.weather("net.nc", { fields = { { "rain", function(...) return jobs.rain(...) - 2 end, "mm" } } })
  tuning.run("data.path=net.nc", "output=net")
  t.equal(tuning.model("net").architecture.bounds, nil)
end)
