-- Files of each format version, as users have them. Never make them again: data/checkpoints/README.md says how they
-- were made.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function stored(name) return t.data("checkpoints/format_1/" .. name) end

local TOLERANCE = 2e-3 -- in kelvin, near 280: instruction sets round differently

ac.register("processor", "pointwise", {
  options = { width = { type = "integer", default = 32 } },
  build = function(options, shapes)
    local up, down = ac.nn.linear(shapes.in_channels, options.width), ac.nn.linear(options.width, shapes.out_channels)
    return { parameters = { up = up, down = down }, map = function(_, x) return down(up(x):gelu()) end }
  end,
})

for _, name in ipairs { "vit", "unet", "flow_on_latents", "diffusion", "linear_on_fourier", "calibrated", "lua" } do
  t.test(("format 1: %s gives the forecast that it always did"):format(name), function()
    local result = ac.run {
      checkpoint = stored(name .. ".h5"),
      output = t.path "run",
      data = { path = stored "weather.nc" },
      forecast = { starts = { 22 }, leads = 3, members = 2 },
      report = false,
    }
    local expected = ac.read(stored "forecasts.safetensors", name)
    assert(expected.temperature)
    for variable, values in pairs(expected) do
      t.near(ac.read(result.output .. "/forecast.nc", variable), values, TOLERANCE)
    end
  end)
end

t.test("format 1: an autoencoder serves a new model, and codes as it always did", function()
  local model = ac.load(stored "autoencoder.h5")
  local batch = ac.collate { ac.dataset({ path = stored "weather.nc", fields = "temperature" })[1] }
  t.near(model:encode(batch).encoded_inputs, ac.read(stored "forecasts.safetensors", "autoencoder"), 1e-4)
  local config = dofile(stored "stopped/config.lua")
  config.output, config.data.path, config.encoder = t.path "run", stored "weather.nc", model.architecture.encoder
  config.encoder.weights, config.encoder.frozen, config.processor.modes = stored "autoencoder.h5", true, { 2, 2 }
  config.train.time_limit = nil
  local name, weight = next(model:parameters())
  t.equal(ac.run(config).model:parameters()[name], weight)
end)

t.test("format 1: a stopped run goes on to the forecast that it always did", function()
  t.shell(("cp -r %s %s . && chmod -R u+w ."):format(t.quote(stored "stopped"), t.quote(stored "weather.nc")))
  t.contains(jobs.exits(0, t.autocast("run", "stopped/config.lua", "train.time_limit=nil")), "resuming after step 1")
  local expected = ac.read(stored "forecasts.safetensors", "stopped/temperature")
  t.near(jobs.tensor("stopped/forecast.nc", "temperature"), expected, TOLERANCE)
end)

-- Their configs name no weights, and the defaults of those and of `periodic` are no longer the ones of format 1.
for _, folder in ipairs { "format_1/stopped_unet", "format_1/stopped_wrapped_unet", "format_2/stopped_unet" } do
  t.test(folder .. " goes on with the defaults that it was started with", function()
    local from, weather = t.quote(t.data("checkpoints/" .. folder)), t.quote(stored "weather.nc")
    t.shell(("cp -r %s run && cp %s . && chmod -R u+w ."):format(from, weather))
    local function run(...) return t.autocast("run", "run/config.source.lua", "output=run", ...) end
    t.contains(jobs.exits(0, run()), "resuming after step 1")
    local expected = jobs.tensor("run/whole_forecast.nc", "temperature")
    t.near(jobs.tensor("run/forecast.nc", "temperature"), expected, TOLERANCE)
    t.contains(jobs.exits(0, run()), "train: finished earlier", "forecast: finished earlier")
    t.contains(jobs.exits(0, t.autocast("run", "run/config.lua")), "train: finished earlier")
    t.contains(jobs.exits(2, run "data.weights=latitude"), "trained with other settings")
    jobs.exits(0, t.autocast("score", "run/whole_forecast.nc", "data.path=weather.nc"))
  end)
end

local function copy(folder, data)
  t.shell(("cp -r %s run && cp %s . && chmod -R u+w ."):format(t.quote(stored(folder)), t.quote(stored(data))))
  local source = "run/config.source.lua"
  return function(status, ...) return jobs.exits(status, t.autocast("run", source, "output=run", ...)) end
end

local function check_forecast(folder, expected)
  t.near(
    jobs.tensor(folder .. "/forecast.nc", "temperature"),
    jobs.tensor("run/" .. expected, "temperature"),
    TOLERANCE
  )
end

for periodic, expected in pairs { ["nil"] = "whole_forecast.nc", ["true"] = "wrapped_forecast.nc" } do
  t.test("format 1: stages that had not begun, and perturbations, wrap as they did with " .. periodic, function()
    local run, key = copy("stopped_autoencoder", "weather.nc"), "processor.periodic=" .. periodic
    run(75, key, "train.time_limit=0.0001")
    t.contains(run(0, key), "resuming after step 2", 'encoder.periodic = "all"', "processor.periodic = ")
    check_forecast("run", expected)
  end)
end

t.test("format 1: a region that is stored in two pieces stays so, for a folder, a checkpoint and weights", function()
  local run = copy("stopped_in_pieces", "stopped_in_pieces/europe.nc")
  run(0)
  check_forecast("run", "whole_forecast.nc")
  local function run_with(model)
    local data = 'data = { path = "europe.nc", coarsen = { 1, 2 }, split = { train = { 1, 8 }, valid = { 9, 12 } } }'
    t.write("job.lua", ("return { %s, %s, forecast = { leads = 1 }, report = false }"):format(data, model))
    local log = jobs.run "--fresh"
    check_forecast("runs/job", "whole_forecast.nc")
    return log
  end
  jobs.lacks(run_with 'checkpoint = "run/checkpoints/best.h5"', "keeps no coordinates")
  t.contains(run_with 'checkpoint = "run/whole.h5"', "keeps no coordinates, so only the sizes of the grid are checked")
  ac.load(t.path "run/whole.h5").processor:save(t.path "w.safetensors")
  local network = 'processor = { type = "unet", widths = { 2 }, blocks = 0, weights = "w.safetensors" }'
  t.contains(run_with(network .. ', normalization = "data"'), "data.wrap_longitude = false, as suits the weights")
  run(0, "output=joined")
  run_with 'checkpoint = "run/whole.h5"'
  t.contains(jobs.refused "checkpoint={'run/whole.h5','joined/checkpoints/best.h5'}", "only one joined them")
end)

t.test("a run folder keeps any default that has changed since", function()
  jobs.prepare()
  jobs.run("output=whole", "train.optimizer={type=adamw,lr=0.02}")
  jobs.exits(75, t.autocast("run", "job.lua", "train.optimizer={type=adamw,lr=0.02}", "train.time_limit=0.0001"))
  -- As if that rate had been the default when the run was started.
  local core = require "autocast.core"
  local state = core.from_json(t.read "runs/job/state.json")
  state.defaults["train.optimizer.lr"], state.stages.train.depends_on["train.optimizer.lr"] = 0.02, nil
  state.checksum = nil
  t.write("runs/job/state.json", core.to_json(state))
  t.contains(jobs.run(), "as this folder was started: train.optimizer.lr = 0.02", "resuming after step 1")
  t.equal(jobs.weights "runs/job/checkpoints/last.h5", jobs.weights "whole/checkpoints/last.h5")
  jobs.run("output=stated", "train.loss=mae")
  t.contains(jobs.refused "output=stated", 'train.loss.type was "mae" and is now "mse"')
end)
