-- Field roles, shapes, missing cells and weights, from the data file through to the scores and the forecast.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local TEMPERATURE = { "temperature", jobs.temperature, "K" }

local function forecast(folder, name) return jobs.tensor(folder .. "/forecast.nc", name or "temperature") end

t.test("state, forcing, diagnostic and constant fields each play their part", function()
  local function weather(sun, rain, height)
    return { fields = { TEMPERATURE, { "sun", sun }, { "rain", rain } }, constants = { { "height", height } } }
  end
  jobs.prepare(
    'config.data.forcings, config.data.diagnostics = { "sun" }, { "rain" }',
    weather(jobs.sun, jobs.rain, jobs.sun)
  )
  t.contains(
    jobs.run "output=trained",
    "fields: temperature",
    "diagnostics: rain",
    "forcings: sun",
    "constant fields: height"
  )
  t.equal(forecast("trained", "rain").shape, { 1, 1, 3, 6, 8 })
  t.raises(function() forecast("trained", "sun") end, "sun")
  local function mae(field) return jobs.score("trained", "model", "mae", 2, 2, field) end
  t.near(mae "all", (mae "temperature" + mae "rain") / 2, 1e-8)
  local function effect_of(...)
    jobs.weather("weather.nc", weather(...))
    jobs.run("checkpoint=trained/checkpoints/best.h5", "processor=nil", "train=nil")
    return jobs.distance(forecast "runs/job", forecast "trained")
  end
  t.equal(effect_of(jobs.sun, jobs.sun, jobs.sun), 0)
  assert(effect_of(jobs.rain, jobs.rain, jobs.sun) > 0)
  assert(effect_of(jobs.sun, jobs.rain, jobs.rain) > 0)
end)

t.test("the identity encoder trains, and names the constants that it drops", function()
  jobs.prepare(nil, { constants = { { "height", jobs.sun } } })
  t.contains(jobs.run("encoder=identity", "data.forcings=time_of_day"), "unused constants: height")
  t.near(forecast("runs/job"):mean():item(), 280, 3)
end)

t.test("stride keeps the first frames of each call", function()
  jobs.prepare "config.data.outputs = 2"
  jobs.run()
  local whole = forecast "runs/job"
  jobs.run "forecast.stride=1"
  t.equal(forecast("runs/job"):slice(3, 1, 1), whole:slice(3, 1, 1))
  assert(jobs.distance(forecast("runs/job"):slice(3, 2, 2), whole:slice(3, 2, 2)) > 0)
  t.contains(jobs.refused "forecast.stride=3", "forecast.stride")
end)

t.test("a start is left out if its last call would need forcings from beyond the data", function()
  jobs.prepare('config.data.outputs, config.data.forcings = 2, { "sun" }; config.forecast = nil', {
    fields = { TEMPERATURE, { "sun", jobs.sun } },
  })
  local function starts(log) return tonumber(log:match "evaluate: (%d+) starts") end
  local whole, odd = jobs.run "evaluate.leads=4", jobs.run "evaluate.leads=3"
  t.equal(starts(odd), starts(whole))
  t.contains(odd, "1 are left out")
end)

t.test("unrolled training learns a travelling wave", function()
  jobs.prepare "config.residual = true"
  t.contains(
    jobs.run("train.unroll=3", "train.steps=150", "train.optimizer.lr=0.02", "processor.width=8"),
    "36 windows"
  )
  assert(jobs.score("runs/job", "model", "mae", 3) < jobs.score("runs/job", "persistence", "mae", 3) / 3)
end)

for _, grid in ipairs { { 9 }, { 4, 5, 3 } } do
  t.test(("a grid of %s, split by trajectory"):format(table.concat(grid, " x ")), function()
    local shape = { 10, 6, table.unpack(grid) }
    shape[#shape + 1] = 2
    local data = ac.randn(shape, { seed = 1 })
    ac.write(t.path "data.h5", { data = data, constant_scalars = ac.randn({ 10, 3 }, { seed = 2 }) })
    jobs.config('config.data = { path = "data.h5" }; config.forecast.starts = { { 3, 2 }, { -1, -1 } }')
    t.contains(jobs.run("processor.modes={" .. ("2,"):rep(#grid) .. "}"), "8 train, 1 valid and 1 test trajectories")
    t.equal(forecast("runs/job", "field_1").shape, { 2, 1, 3, table.unpack(grid) })
    t.equal(forecast("runs/job", "trajectory"), { 3, 10 })
    local change = (data[10]:slice(1, 2, 4) - data[10]:slice(1, 1, 3)):abs():mean():item()
    t.near(jobs.score("runs/job", "persistence", "mae", 1), change, 1e-6)
  end)
end

t.test("a simulator stands in for a file", function()
  jobs.config [[
    config.data = { simulator = { type = "gray_scott", trajectories = 10, frames = 5, grid = 16, spin_up = 1 } }]]
  t.contains(jobs.run "forecast.starts={{1,2}}", "10 trajectories of 5 frames, grid 16 x 16")
  t.contains(jobs.refused("forecast=false", "data.simulator.frames=6"), "data.simulator.frames was 5 and is now 6")
end)

local function is_land(y, x) return y <= 2 and x >= 6 end

local function with_land(value)
  local function field(hour, y, x) return is_land(y, x) and value or jobs.temperature(hour, y, x) end
  return { fields = { { "temperature", field, "K" } } }
end

t.test("missing cells count in no score, and are missing in the forecast", function()
  jobs.prepare("config.residual, config.data.weights = true, 'none'", with_land(0 / 0))
  jobs.run "evaluate.starts={52}"
  local predicted, sums = forecast("runs/job")[1][1]:totable(), { 0, 0 }
  for y = 1, 6 do
    for x = 1, 8 do
      local value, truth = predicted[3][y][x], jobs.temperature(54, y, x)
      t.equal(value ~= value, is_land(y, x))
      if not is_land(y, x) then
        sums = { sums[1] + math.abs(value - truth), sums[2] + math.abs(jobs.temperature(51, y, x) - truth) }
      end
    end
  end
  t.near(jobs.score("runs/job", "model", "mae", 3), sums[1] / 42, 1e-4)
  t.near(jobs.score("runs/job", "persistence", "mae", 3), sums[2] / 42, 1e-4)

  jobs.weather("weather.nc", with_land(-999))
  jobs.run("evaluate.starts={52}", "output=filled", "data.missing_value=-999")
  t.equal(jobs.weights "filled/checkpoints/last.h5", jobs.weights "runs/job/checkpoints/last.h5")
  t.equal(t.read "filled/scores.csv", t.read "runs/job/scores.csv")
end)

t.test("area weights come from latitude or a field, and act on the loss and the scores", function()
  local function area(_, y) return 7 * math.cos(math.rad(jobs.LATITUDES[y])) end
  jobs.prepare("config.evaluate.starts = { 52 }", { constants = { { "area", area } } })
  local sum, total = 0, 0
  for y = 1, 6 do
    for x = 1, 8 do
      sum = sum + area(0, y) * math.abs(jobs.temperature(52, y, x) - jobs.temperature(51, y, x))
      total = total + area(0, y)
    end
  end
  local losses = {}
  for _, weights in ipairs { "latitude", "area", "none" } do
    jobs.run("data.weights=" .. weights, "output=" .. weights)
    t.equal(math.abs(jobs.score(weights, "persistence", "mae", 1) - sum / total) < 1e-4, weights ~= "none")
    losses[weights] = jobs.csv(weights .. "/history.csv")[1].train_loss
  end
  assert(math.abs(losses.latitude - losses.none) > 0.01)
end)

t.test("awkward field names stay text in scores.csv", function()
  local names = { "=1+1", 'u, "north"', "lead", "température" }
  local fields = {}
  for i, name in ipairs(names) do
    fields[i] = { name, jobs.temperature }
  end

  local scores = ac.run(jobs.table { fields = fields }).scores
  t.contains(t.read "runs/job/scores.csv", "model,mae,'=1+1,1,1,", 'model,mae,"u, ""north""",1,1,', ",température,")
  for _, name in ipairs(names) do
    t.near(scores:get("mae", { source = "persistence", field = name }), scores.persistence.mae, 1e-8)
  end
  t.equal(dofile(t.path "runs/job/config.lua").data.fields, names)
end)

t.test("weights that change in time are refused", function()
  jobs.prepare(nil, { fields = { TEMPERATURE, { "sun", jobs.sun } } })
  t.contains(jobs.refused "data.weights=sun", "data.weights", "differs between the first and last frames")
end)

t.test("encode takes the clock from the origin, as a rollout does", function()
  jobs.prepare 'config.data.forcings = { "time_of_day" }'
  jobs.run()
  local model = ac.load(t.path "runs/job/checkpoints/best.h5")
  local set = ac.dataset { path = t.path "weather.nc", forcings = "time_of_day", inputs = model.layout.inputs }
  local batch = ac.collate { set[3] }
  assert(model:encode(batch:replace { forcing_fields = false }) == model:encode(batch))
end)
