-- A checkpoint on other files: the same points are reordered, and other places, levels and spacings are refused.
local ac = require "autocast"
local globes = require "globes"
local jobs = require "jobs"
local t = require "testing"

local range, forecast = globes.range, globes.forecast

local function run_on(options, ...)
  globes.write("b.nc", options)
  return jobs.run("data.path=b.nc", ...)
end

local function refused_on(options, ...)
  globes.write("b.nc", options)
  return jobs.refused("data.path=b.nc", ...)
end

local function reversed(x, axis)
  local parts = {}
  for i = x.shape[axis], 1, -1 do
    parts[#parts + 1] = x:slice(axis, i, i)
  end
  return ac.concat(parts, axis)
end

local function half_turn(x) return ac.concat({ x:slice(2, 5, 8), x:slice(2, 1, 4) }, 2) end

t.test("the other longitude convention gives the same forecast and scores, in the file's order", function()
  globes.write "a.nc"
  globes.train(globes.UNET)
  run_on { x = range(-180, 45, 8), y = range(75, -30, 6) }
  t.equal(forecast "runs/job", reversed(half_turn(forecast "trained"), 1))
  t.equal(jobs.tensor("runs/job/forecast.nc", "lon"), range(-180, 45, 8))
  t.equal(t.read "runs/job/scores.csv", t.read "trained/scores.csv")
  jobs.run("data.path=b.nc", "forecast.starts={20}")
  for _, file in ipairs { "a", "b" } do
    jobs.exits(0, t.autocast("score", "runs/job/forecast.nc", "data.path=" .. file .. ".nc", "output=" .. file))
  end
  t.near(jobs.score("a", "model", "rmse", 1), jobs.score("b", "model", "rmse", 1), 1e-6)
end)

t.test("other places are refused with the difference, unless other_grid is set", function()
  globes.write("a.nc", { y = range(10, 10, 6) })
  globes.train(globes.FNO)
  local south = { y = range(-60, 10, 6) }
  t.contains(refused_on(south), "lat has -60 to -10 degrees_north in 6 points, against 10 to 60", "other_grid = true")
  t.contains(refused_on { y = { 10, 20, 33, 40, 50, 60 } }, "with 33 in place of 30")
  t.contains(refused_on { y = range(10, 10, 6), x = range(0, 5, 8) }, "lon has 0 to 35")
  t.contains(refused_on { y = range(10, 10, 4) }, "not on the grid")
  t.contains(run_on(south, "other_grid=true"), "runs on another grid", "weights: grid")
  jobs.lacks(t.read "runs/job/scores.csv", "climatology")
  run_on { y = { 10.001, 20, 30, 40, 50, 59.999 } }
end)

local function projected(units)
  return {
    { "y", { units = units, standard_name = "projection_y_coordinate" } },
    { "x", { units = units, standard_name = "projection_x_coordinate" } },
  }
end

local function lambert(options, meridian)
  options.attributes = { grid_mapping = "crs" }
  local mapping = { grid_mapping_name = "lambert_conformal_conic", longitude_of_central_meridian = meridian }
  options.variables = { { "crs", {}, { 0 }, mapping } }
  return options
end

t.test("a projected grid may fall, or be in other units, but not under another projection", function()
  globes.write("a.nc", lambert({ axes = projected "km" }, 10))
  globes.train(globes.UNET)
  local function in_km(y, x) return y / 1000, x / 1000 end
  run_on(lambert({ axes = projected "m", y = range(75000, -30000, 6), x = range(0, 45000, 8), place = in_km }, 10))
  t.equal(forecast "runs/job", reversed(forecast "trained", 1))
  t.contains(refused_on(lambert({ axes = projected "km" }, -95)), "longitude_of_central_meridian = { -95")
end)

t.test("a mesh is matched by its places", function()
  local function mesh(y, shift)
    local function place(row, column) return row / 3 + column / 30 + shift, column / 10 end
    return { axes = { { "y" }, { "x" } }, y = y, mesh = true, place = place }
  end
  globes.write("a.nc", mesh(nil, 0))
  globes.train(globes.UNET)
  run_on(mesh(range(75, -30, 6), 0))
  t.equal(forecast "runs/job", reversed(forecast "trained", 1))
  t.contains(refused_on(mesh(nil, 20)), "point 1 lies at latitude -5 and longitude 0, against -25 and 0")
end)

local function at_level(value, units, from)
  return { from = from, attributes = { coordinates = "level" }, variables = { { "level", {}, { value }, units } } }
end

t.test("another level is refused, and two levels are not one series", function()
  globes.write("a.nc", at_level(850, "hPa"))
  t.contains(globes.train(globes.FNO), "t (K, at 850 hPa)")
  t.contains(refused_on(at_level(500, "hPa")), "t at level = 500 hPa, but the model was trained at level = 850 hPa")
  run_on(at_level(500, "hPa"), "other_grid=true")
  t.equal(jobs.tensor("runs/job/forecast.nc", "level"):item(), 500)
  t.contains(
    jobs.exits(2, t.autocast("score", "runs/job/forecast.nc", "data.path=a.nc")),
    "it has t at level = 500 hPa"
  )
  run_on(at_level(85000, "Pa"))
  local later = globes.write("later.nc", at_level(500, "hPa", globes.FRAMES))
  t.raises(function() ac.open { path = { t.path "a.nc", later } } end, "850 hPa in one and at level = 500 hPa")
end)

t.test("files of one series may differ in their order of points", function()
  local first = globes.write "a.nc"
  local same = ac.open { path = { first, globes.write("b.nc", { from = globes.FRAMES }) } }
  local other = globes.write("c.nc", { from = globes.FRAMES, x = range(-180, 45, 8), y = range(75, -30, 6) })
  t.equal(ac.open({ path = { first, other } }):read(), same:read())
  local crop = { { 2, 4 }, { 3, 7 } }
  t.equal(ac.open({ path = { first, other }, crop = crop }):read(), same:read():slice(2, 2, 4):slice(3, 3, 7))
end)

t.test("only a model that suits any resolution runs at another", function()
  globes.write("a.nc", { y = range(-75, 30, 6) })
  local fine = { y = range(-82.5, 15, 12), x = range(0, 22.5, 16) }
  globes.train(globes.UNET)
  t.contains(refused_on(fine), "not at the resolution that the model was trained on")
  local batch = ac.collate { ac.dataset({ path = t.path "b.nc" })[1] }
  local path = t.path "trained/checkpoints/best.h5"
  t.raises(function() ac.load(path):rollout(batch, { leads = 1 }) end, "trained on [6, 8]")
  t.equal(ac.load(path, { other_grid = true }):rollout(batch, { leads = 1 }).shape, { 1, 1, 1, 12, 16, 1 })

  globes.train(globes.FNO, "--fresh")
  run_on(fine, "output=usual")
  fine.x = range(-180, 22.5, 16)
  run_on(fine)
  local usual = forecast "usual"
  t.equal(forecast "runs/job", ac.concat({ usual:slice(2, 9, 16), usual:slice(2, 1, 8) }, 2))
end)

t.test("plain arrays must be thinned and cut as they were in training", function()
  ac.write(t.path "a.h5", { data = ac.randn({ 1, 60, 8, 16, 1 }, { seed = 1 }) })
  local plain, cut = "data.path=a.h5", "data.crop={{1,8},{1,8}}"
  globes.train(globes.UNET, plain, cut, "data.time_stride=2")
  t.contains(jobs.refused(plain, cut), "data.time_stride: the model was trained with 2")
  jobs.run(plain, cut, "data.time_stride=2")
  t.equal(forecast("runs/job", "field_0"), forecast("trained", "field_0"))
  t.contains(jobs.refused(plain, "data.crop={{1,8},{9,16}}", "data.time_stride=2"), "9 to 16 of the 16 stored")
  t.contains(jobs.refused(plain, "data.coarsen={1,2}", "data.time_stride=2"), "not on the grid")
end)

t.test("checkpoints of different places make no ensemble", function()
  globes.write("a.nc", { y = range(-60, 10, 6) })
  globes.train(globes.FNO, "output=south")
  globes.write("a.nc", { y = range(10, 10, 6) })
  globes.train(globes.FNO)
  local both = "checkpoint={'trained/checkpoints/best.h5','south/checkpoints/best.h5'}"
  t.contains(jobs.refused(both), "cannot make one ensemble", "lat has -60 to -10")
end)
