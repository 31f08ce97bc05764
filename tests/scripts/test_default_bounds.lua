-- Which fields are bounded at 0 by default, and where a run keeps that.
local ac = require "autocast"
local series = require "series"
local t = require "testing"

local function rain(at) return math.max(0, 3 * math.sin(0.8 * at.x + 0.5 * at.y - 0.4 * at.time)) end
local function warmth(at) return 280 + math.sin(at.x + 0.3 * at.time) end

local function write_rain() series.write("a.nc", series.hours(40), { { "rain", rain, "mm" }, { "t", warmth, "K" } }) end

local FLOOR = { min = 0 }
local STEEP = { type = "times", factor = 2 }

local function least_rain(model)
  local batch = ac.collate { ac.dataset({ path = t.path "a.nc" })[1] }
  return model:rollout(batch, { leads = 2 }):select(-1, 1):min():item()
end

t.test("a field gets the bound if it rests on 0", function()
  local function dips(at) return at.time == 7 and at.x == 1 and 0 or 1 + at.y end
  local function rings(at) return rain(at) - 1e-4 * (1 + math.sin(at.time)) / 2 end
  series.write("a.nc", series.hours(40), {
    { "rain", rain, "mm" },
    { "packed_low", function(at) return rain(at) - 4e-5 end },
    { "packed_high", function(at) return rain(at) + 4e-5 end },
    { "noisy", function(at) return rain(at) - 1e-9 * math.sin(at.time) end },
    { "below", function(at) return rain(at) - 0.01 end },
    { "above", function(at) return rain(at) + 0.01 end },
    { "celsius", rain, "degC" },
    { "by_chance", dips },
    { "ringing", rings },
    { "nothing", function() return 0 end },
  })
  local expected = { rain = FLOOR, packed_low = FLOOR, packed_high = FLOOR, noisy = FLOOR }
  t.equal(series.run({}).model.architecture.bounds, expected)
end)

t.test("stated bounds combine with it, and false removes it", function()
  write_rain()
  local function run(bounds) return series.run({ processor = STEEP, residual = false, bounds = bounds }).model end
  t.equal(least_rain(run(nil)), 0)
  t.equal(run({ t = { max = 281 } }).architecture.bounds, { rain = FLOOR, t = { max = 281 } })
  t.equal(least_rain(run { rain = { min = -1 } }), -1)
  for _, bounds in ipairs { false, { rain = false }, { rain = {} } } do
    local model = run(bounds)
    assert(least_rain(model) < -1)
    model:save(t.path "model.h5")
    assert(least_rain(ac.load(t.path "model.h5")) < -1)
  end
  run(nil):save(t.path "model.h5")
  t.equal(least_rain(series.run({ checkpoint = t.path "model.h5" }).model), 0)
  t.equal(least_rain(series.run({ checkpoint = t.path "model.h5", bounds = { t = { max = 281 } } }).model), 0)
  assert(least_rain(series.run({ checkpoint = t.path "model.h5", bounds = false }).model) < -1)
end)

local CONFIG = [[return {
  output = "run", report = false, data = { path = "a.nc", fields = { %q } }, residual = true,
  processor = { type = "fno", modes = { 4, 4 }, width = 8, layers = 1 },
  train = { steps = 100, unroll = 2, optimizer = { type = "adam", lr = 0.01 } },
  evaluate = { leads = 2 }, forecast = { leads = 2 },
}]]

local function run_file(...)
  local status, _, log = t.autocast("run", ...)
  assert(status == 0, log)
  return log
end

t.test("it reaches the log, config.lua and the checkpoint, and either config finds the run finished", function()
  write_rain()
  for field, expected in pairs { rain = { rain = FLOOR }, t = {} } do
    t.write("job.lua", CONFIG:format(field))
    local log = run_file("job.lua", "--fresh")
    t.equal(select(2, log:gsub("bounds: min = 0 for rain", "")), field == "rain" and 1 or 0)
    t.equal(dofile(t.path "run/config.lua").bounds, expected)
    t.equal(ac.load(t.path "run/checkpoints/best.h5").architecture.bounds or {}, expected)
    local written = t.read "run/config.lua"
    for _, path in ipairs { "run/config.lua", "job.lua" } do
      t.contains(run_file(path), "train: finished earlier", "evaluate: finished earlier", "forecast: finished earlier")
      t.equal(t.read "run/config.lua", written)
    end
  end
end)

t.test("training goes on where the bound acts", function()
  write_rain()
  t.write("job.lua", CONFIG:format "rain")
  local scores =
    ac.run(t.path "job.lua", { overrides = { "output=" .. t.path "run", "data.path=" .. t.path "a.nc" } }).scores
  assert(scores:get "rmse" < 0.3 * scores:get("rmse", { source = "persistence" }))
end)

t.test("imported weights and folders of format 1 get none", function()
  write_rain()
  local processor = { type = "fno", modes = { 4, 4 }, width = 4, layers = 1 }
  series.run({ processor = processor }).model.processor:save(t.path "weights.safetensors")
  local imported = { type = "fno", modes = { 4, 4 }, width = 4, layers = 1, weights = t.path "weights.safetensors" }
  t.equal(series.run({ processor = imported, normalization = "data" }).model.architecture.bounds, nil)

  local function untrained() return series.run { output = t.path "old", evaluate = { leads = 1 } } end
  t.equal(untrained().model.architecture.bounds, { rain = FLOOR })
  t.write("old/state.json", '{ "format_version": 1, "stages": { "evaluate": { "depends_on": {}, "finished": true } } }')
  t.equal(untrained().model.architecture.bounds, nil)
end)
