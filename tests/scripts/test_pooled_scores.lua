-- Scores that are pooled over cases, free of units, of events, and in regions.
local ac = require "autocast"
local globes = require "globes"
local jobs = require "jobs"
local series = require "series"
local t = require "testing"

t.test("a perfect ensemble has an ssr of 1 for any size, spatial scale and units", function()
  for _, members in ipairs { 2, 8, 50 } do
    for _, independent_points in ipairs { 1, 4 } do
      local draws = ac.randn({ 20000, members + 1, 1, independent_points, 1 }, { seed = members })
      for _, unit in ipairs { 1e-9, 1, 1e6 } do
        local forecast, truth = (draws * unit):slice(2, 1, members), (draws * unit):select(2, members + 1)
        t.near(ac.score("ssr", forecast, truth), 1, 0.03)
      end
    end
  end
end)

t.test("no usual score depends on the size of the units, and dry frames do not swamp vrmse", function()
  local wet = ac.tensor { 0, 0, 1, 1, 1, 1 }
  local truth = ac.randn({ 6, 1, 50, 1 }, { seed = 1 }):abs() * wet:reshape { 6, 1, 1, 1 }
  local forecast = truth:reshape { 6, 1, 1, 50, 1 } + 0.1 * ac.randn({ 6, 4, 1, 50, 1 }, { seed = 2 })
  local names = { "mae", "rmse", "vrmse", "crps", "spread", "ssr" }
  local plain, tiny = ac.score(names, forecast, truth), ac.score(names, forecast * 1e-6, truth * 1e-6)
  for name, value in pairs(plain) do
    t.near(tiny[name] / value / ((name == "vrmse" or name == "ssr") and 1 or 1e-6), 1, 1e-4)
  end
  t.near(plain.rmse, math.sqrt(ac.score("mse", forecast, truth)), 1e-9)
  t.near(plain.ssr, plain.spread / plain.rmse, 1e-9)
  assert(plain.vrmse < 0.2 and ac.score({ type = "vrmse", pooled = false }, forecast, truth) > 1000)
  assert(ac.score({ type = "well_vrmse", epsilon = 1 }, forecast, truth) < 0.1)
end)

t.test("events are counted at or above the threshold, over all cases together", function()
  local truth = ac.tensor({ 1, 1, 0, 0, 0, 0, 0, 1 }):reshape { 2, 1, 4, 1 }
  local forecast = ac.tensor({ 1, 2, 0, 0, 1, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0 }):reshape { 2, 2, 1, 4, 1 }
  -- The mean has events at points 1, 2 and 3 of the first case: two hits, a false alarm, and a miss in the second.
  t.near(ac.score({ type = "csi", threshold = 1 }, forecast, truth), 2 / 4, 1e-12)
  t.near(ac.score({ type = "brier", threshold = 1 }, forecast, truth), (0.25 + 0.25 + 1) / 8, 1e-12)
  t.near(ac.score({ type = "fss", threshold = 1, window = 1 }, forecast, truth), 1 - 2 / 6, 1e-12)
  -- Sums over three points are 2 3 2 1 and 0 0 0 0, against 2 2 1 0 and 0 0 1 1.
  t.near(ac.score({ type = "fss", threshold = 1, window = 3 }, forecast, truth), 1 - 5 / 29, 1e-12)
  local both = ac.score({ { type = "csi", threshold = 1 }, { type = "csi", threshold = 0 } }, forecast, truth)
  t.equal(both, { csi_1 = 0.5, csi_0 = 1 })
  t.raises(function() ac.score("csi", forecast, truth) end, "threshold")
end)

t.test("the reliability diagram's counts give the Brier score", function()
  local noise = series.noise()
  series.write("a.nc", series.hours(40), function() return noise() end)
  local scores, perturb = { { type = "brier", threshold = { t = 0.5 } } }, { type = "gaussian", std = 1 }
  local result = series.run { evaluate = { members = 4, perturb = perturb, scores = scores } }
  local found = ac.read(result.output .. "/diagnostics.h5")
  local forecast, observed, brier = found["events/forecast"][1][1], found["events/observed"][1][1], 0
  for count = 0, 4 do
    local all, events = forecast[count + 1], observed[count + 1]
    brier = brier + events * (1 - count / 4) ^ 2 + (all - events) * (count / 4) ^ 2
  end
  t.near(result.scores.model.brier, brier, 1e-8)
  t.raises(
    function() series.run { evaluate = { scores = { { type = "csi", threshold = { rain = 1 } } } } } end,
    '"rain"'
  )
end)

t.test("a region is scored as the data cut to it are, and leaves when the config drops it", function()
  local path, box = globes.write("a.nc"), { latitude = { -20, 50 }, longitude = { -50, 50 } }
  local function run(evaluate, region)
    evaluate.scores = { "rmse", "crps", "acc" }
    return series.run {
      data = { path = path, region = region },
      evaluate = evaluate,
      output = t.path(region and "cut" or "whole"),
    }
  end
  run { regions = { europe = box, south = { latitude = { -90, 0 } } } }
  run({}, box)
  t.equal(jobs.list "whole/regions/europe", "diagnostics.h5 horizons.csv intervals.csv scores.csv")
  t.near(jobs.csv "whole/regions/europe/scores.csv", jobs.csv "cut/scores.csv", 1e-5)
  assert(jobs.score("whole", "model", "rmse", 1) ~= jobs.score("cut", "model", "rmse", 1))
  t.write("whole/regions/south/notes.txt", "mine")
  run {}
  t.equal({ jobs.exists "whole/regions", t.read "whole/earlier/1/regions/south/notes.txt" }, { false, "mine" })
  t.raises(function() run { regions = { ["../up"] = box } } end, "cannot name a folder")
  t.raises(function() run { regions = { arctic = { latitude = { 80, 90 } } } } end, "evaluate.regions.arctic")
  t.raises(function() run { regions = box } end, "each region needs a name")
end)

t.test("maps have each point's mean error and rmse", function()
  series.write("a.nc", series.hours(40), function(at) return at.y == 1 and 0 / 0 or at.time * at.x end)
  local found =
    ac.read(series.run({ data = { split = { 0.5, 0, 0.5 } }, evaluate = { leads = 5 } }).output .. "/diagnostics.h5")
  t.equal(found["maps/leads"]:totable(), { 1, 3, 5 })
  t.near(found["maps/mean_error"][2][2][4][1], -3 * 4, 1e-3)
  t.near(found["maps/rmse_persistence"][3][6][8][1], 5 * 8, 1e-4)
  assert(found["maps/rmse_model"]:isnan()[1][1][1][1])
end)

t.test("spectra go round a globe, and see through a mask and past an open edge", function()
  local function spectrum(path)
    local output = series.run({ data = { path = path }, evaluate = {} }).output
    return ac.read(output .. "/diagnostics.h5", "spectrum_truth")[1][1]:totable()
  end
  -- Its weather has zonal waves 1 and 3, the second with 0.3 of the amplitude.
  local zonal = spectrum(globes.write("a.nc", { x = globes.range(0, 22.5, 16) }))
  t.near({ zonal[2] / zonal[1], zonal[3] / zonal[1], #zonal }, { 0, 0.09, 8 }, 1e-4)
  local function slope(mask)
    local function weather(_, latitude, longitude)
      return mask(latitude, longitude) and 0 / 0 or 280 + latitude + longitude
    end
    local before = globes.weather
    globes.weather = weather
    local power = spectrum(globes.write("b.nc", { y = globes.range(0, 1, 32), x = globes.range(0, 1, 32) }))
    globes.weather = before
    return power[#power - 4] / power[1]
  end
  -- A plane has no small scales. Taken as periodic, its edges would give it 1e-3.
  assert(slope(function() return false end) < 1e-7)
  assert(slope(function(y, x) return y > 10 and y < 16 and x > 10 and x < 16 end) < 1e-5)
end)
