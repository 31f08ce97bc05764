-- ac.run, and the model that it gives.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function ensemble_job()
  local config = jobs.table()
  config.processor.noise, config.data.forcings = 3, { "time_of_day" }
  config.evaluate = { leads = 4, members = 3, windows = { { 2, 3 } }, batch_size = 2 }
  config.forecast = { starts = { 53 }, leads = 4, members = 3 }
  return config
end

local function test_batch(config)
  local options = { part = "test", leads = 4 }
  for key, value in pairs(config.data) do
    options[key] = value
  end
  return ac.loader(ac.dataset(options), { batch_size = 100 }):epoch(1)()
end

t.test("scores.csv and forecast.nc agree with ac.score and model:rollout", function()
  local config = ensemble_job()
  local result, batch = ac.run(config), test_batch(config)
  local forecast = result.model:rollout(batch, { leads = 4, members = 3 })
  t.equal(forecast.shape, { 5, 3, 4, 6, 8, 1 })
  assert(jobs.distance(forecast[1][1], forecast[1][2]) > 0)
  t.near(jobs.tensor("runs/job/forecast.nc", "temperature")[1], forecast[2]:reshape { 3, 4, 6, 8 }, 1e-4)
  for _, score in ipairs { "mae", "rmse", "vrmse", "crps", "spread", "ssr" } do
    local by_lead = ac.score(score, forecast, batch.output_fields, { by = { "lead" }, weights = jobs.areas() })
      :totable()
    for lead = 1, 4 do
      t.near(jobs.score("runs/job", "model", score, lead), by_lead[lead], 1e-4)
    end
    local window =
      ac.score(score, forecast:slice(3, 2, 3), batch.output_fields:slice(2, 2, 3), { weights = jobs.areas() })
    t.near(result.scores:get(score, { lead = { 2, 3 } }), window, 1e-4)
    t.near(result.scores.model[score], ac.score(score, forecast, batch.output_fields, { weights = jobs.areas() }), 1e-4)
  end
  t.contains(tostring(result), result.output, "ssr")
end)

t.test("a loaded model rolls out and streams as the run's does", function()
  local config = ensemble_job()
  local trained, batch = ac.run(config).model, test_batch(config)
  local model, options = ac.load(t.path "runs/job/checkpoints/best.h5"), { leads = 7, members = 2, seed = 5 }
  local forecast, frames = model:rollout(batch, options), {}
  t.equal(forecast, trained:rollout(batch, options))
  for lead, frame in model:stream(batch, options) do
    frames[lead] = frame
  end
  t.equal(ac.stack(frames, 3), forecast)
  assert(jobs.distance(forecast, model:rollout(batch, { leads = 7, members = 2, seed = 6 })) > 0)
end)

t.test("decode undoes encode", function()
  local config = jobs.table()
  local model, batch = ac.run(config).model, ac.collate { ac.dataset(config.data)[3] }
  local encoded = model:encode(batch)
  t.equal(encoded.encoded_inputs.shape, { 1, 6, 8, 2 })
  t.near(encoded.encoded_inputs:mean():item(), 0, 1e-3)
  t.near(model:decode(encoded.encoded_output_fields, encoded), batch.output_fields, 1e-4)
  t.near(model:decode(model.processor:map(encoded.encoded_inputs), encoded)[1], model:rollout(batch)[1][1], 1e-4)
end)

t.test("ac.run leaves its config alone, raises refusals and can be called again", function()
  local config = jobs.table()
  local first = ac.run(config).scores.model.mae
  t.equal(config, jobs.table())
  config.seed = 1
  t.raises(function() ac.run(config) end, "seed was the default and is now 1")
  t.raises(function() ac.run(config, { frseh = true }) end, "frseh", '"fresh"')
  t.raises(function() ac.run(config, { overrides = "seed=0" }) end, "run.overrides", "list")
  t.raises(function() ac.run(7) end, "table or its path")
  assert(ac.run(config, { fresh = true }).scores.model.mae ~= first)
  t.equal(
    ac.run(t.path "runs/job.old-1/config.lua", { overrides = { "output=" .. t.path "again" } }).scores.model.mae,
    first
  )
end)

t.test("a table with no output runs in a new folder each time", function()
  jobs.weather "weather.nc"
  local code = ("for _ = 1, 2 do print(require('autocast').run(%s).output) end"):format(jobs.CONFIG)
  local first, second = select(2, jobs.exits(0, t.autocast("lua", "-e", code))):match "(.-)\n(.-)\n"
  assert(first ~= second)
  t.equal(assert(t.read(first .. "/scores.csv")), t.read(second .. "/scores.csv"))
end)

t.test("a script that is stopped exits with 75", function()
  jobs.prepare "config.train.time_limit = 1e-9"
  t.contains(jobs.exits(75, t.autocast("lua", "-e", "require('autocast').run 'job.lua'")), "time limit")
end)

-- Calls `body` with the collector stopped. It must call its argument at each of 500 steps.
local function stays_flat(body)
  local live = {}
  collectgarbage()
  collectgarbage "stop"
  local ok, problem = pcall(body, function() live[#live + 1] = ac.memory().live end)
  collectgarbage "restart"
  assert(ok, problem)
  assert(live[500] > 0)
  t.equal(math.max(table.unpack(live, 101, 500)), math.max(table.unpack(live, 1, 100)))
end

t.test("live bytes stay flat in a Lua training loop", function()
  local net = ac.processor { type = "fno", in_channels = 1, out_channels = 1, grid = { 8 }, modes = { 4 }, width = 4 }
  local optimizer = ac.optimizer(net:parameters())
  stays_flat(function(note)
    for step = 1, 500 do
      ac.scope(function()
        local x = ac.randn({ 2, 8, 1 }, { seed = step })
        optimizer:zero_grad();
        ((net:map(x) - x) ^ 2):mean():backward()
        optimizer:step()
      end)
      note()
    end
  end)
end)

t.test("live bytes stay flat in ac.run with a Lua loss", function()
  stays_flat(function(note)
    local config = jobs.table()
    config.train.steps = 500
    function config.train.loss(forecast, truth)
      note()
      return (forecast:mean(2) - truth):abs():mean()
    end
    ac.run(config)
  end)
end)
