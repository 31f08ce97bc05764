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
  t.contains(t.read "runs/job/findings.txt", "runs on another grid")
  run_on { y = { 10.001, 20, 30, 40, 50, 59.999 } }
end)

t.test("a calibration holds only on the grid that it was fitted on", function()
  globes.write "a.nc"
  globes.train(globes.FNO, "calibrate={leads=1}", "forecast=false")
  local function is_calibrated(log)
    return t.read("runs/job/scores.csv"):find "calibrated" ~= nil and not log:find "left uncalibrated"
  end
  assert(is_calibrated(run_on({ x = range(-180, 45, 8) }, "forecast=false")))
  local finer = { x = range(0, 22.5, 16) }
  t.contains(run_on(finer, "forecast=false"), "for the model's own grid, not a grid of 6 x 16")
  jobs.lacks(t.read "runs/job/scores.csv", "calibrated")
  t.contains(refused_on(finer, "forecast={leads=1,write=bounds}"), "no bounds", "calibrate again")
  run_on(finer, "output=finer", "calibrate={}", "forecast={leads=1,write=bounds}")
  local fitted = "checkpoint=finer/checkpoints/calibrated.h5"
  assert(is_calibrated(run_on(finer, fitted, "forecast=false")))
  t.contains(jobs.run(fitted, "forecast=false"), "not the model's own grid")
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

t.test("units of coordinates are converted or refused, and their spelling does not count", function()
  globes.write("a.nc", { axes = projected "m" })
  globes.train(globes.FNO)
  t.contains(refused_on { axes = projected "ft" }, "ft in 6 points, against")
  t.contains(refused_on { axes = projected "paces" }, "cannot be converted")
  run_on { axes = projected "Metres" }
  run_on { axes = projected "feet", y = range(-75 / 0.3048, 30 / 0.3048, 6), x = range(0, 45 / 0.3048, 8) }
  globes.write("a.nc", { axes = projected "solar_radius" })
  globes.train(globes.FNO, "--fresh")
  run_on { axes = projected "Solar radius" }
end)

t.test("a projection is the same in any notation, and another is refused in any", function()
  local function mapped(name, attributes, from)
    local variables = { { "crs", {}, { 0 }, attributes } }
    local field = { grid_mapping = "crs" }
    return globes.write(name, { axes = projected "m", attributes = field, variables = variables, from = from })
  end
  local function wkt(title, meridian, northing)
    local text = 'PROJCS["%s",GEOGCS["WGS 84",AUTHORITY["EPSG","4326"]],PROJECTION["Transverse_Mercator"],'
      .. 'PARAMETER["central_meridian",%d],PARAMETER["scale_factor",0.9996],PARAMETER["false_easting",500000],'
      .. 'PARAMETER["false_northing",%d]]'
    return { crs_wkt = text:format(title, meridian, northing) }
  end
  local function cf(meridian)
    return {
      grid_mapping_name = "transverse_mercator",
      longitude_of_central_meridian = meridian,
      scale_factor_at_central_meridian = 0.9996,
      false_easting = 500000,
    }
  end
  local function short(zone) return { crs_wkt = ('PROJCS["UTM %dN",AUTHORITY["EPSG","326%d"]]'):format(zone, zone) } end
  local function agree(first, second)
    local opened, problem = pcall(ac.open, { path = { mapped("a.nc", first), mapped("b.nc", second, globes.FRAMES) } })
    if not opened then t.contains(tostring(problem), "the projection is") end
    return opened
  end
  local north = wkt("zone 32N", 9, 0)
  assert(agree(north, wkt("another title", 9, 0)) and agree(north, cf(9)))
  assert(agree(north, { proj4 = "+proj=utm +zone=32 +datum=WGS84" }) and agree(short(32), { epsg_code = "EPSG:32632" }))
  assert(not agree(north, wkt("zone 33N", 15, 0)) and not agree(north, wkt("zone 32S", 9, 10000000)))
  assert(not agree(north, cf(15)) and not agree(north, { proj4 = "+proj=utm +zone=33" }))
  assert(not agree(short(32), short(33)))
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

t.test("a level counts whatever it is called, and a member or a time does not", function()
  local function scalar(name, value, from)
    return { from = from, attributes = { coordinates = name }, variables = { { name, {}, { value } } } }
  end
  local names = { soilLayer = true, s_rho = true, band = true, run = false, step = false, dayOfYear = false }
  for name, counts in pairs(names) do
    globes.write("a.nc", scalar(name, 1))
    globes.train(globes.FNO, "--fresh")
    if counts then
      t.contains(refused_on(scalar(name, 3)), ("t at %s = 3, but the model was trained at %s = 1"):format(name, name))
    else
      run_on(scalar(name, 3))
    end
  end
  local function series(name)
    return ac.open { path = { globes.write("a.nc", scalar(name, 1)), globes.write("b.nc", scalar(name, 2, 24)) } }
  end
  t.raises(function() series "sigma" end, "sigma = 1 in one and at sigma = 2")
  t.equal(series("viscosity").layout.fields[1].levels, nil)
end)

t.test("so does one that is selected, even by its position", function()
  local cases = { { "st_ocean", 5, 50 }, { "level" }, { "k" }, { "member", free = true }, { "sim", free = true } }
  for _, case in ipairs(cases) do
    local name, values = case[1], ac.randn({ 24 * 2 * 6 * 8 }, { seed = 1 }):totable()
    local variables =
      { { "u", { "time", name, "lat", "lon" }, values }, case[2] and { name, { name }, { case[2], case[3] } } }
    globes.write("a.nc", { dimensions = { { name, 2 } }, variables = variables })
    local function choice(index) return ("data.select={%s=%d}"):format(name, case[1 + index] or index) end
    globes.train(globes.FNO, "data.fields=u", choice(1), "--fresh")
    jobs.run(choice(1), "forecast.starts={20}")
    jobs.exits(0, t.autocast("score", "runs/job/forecast.nc", "data.path=a.nc", choice(1)))
    local log = jobs.exits(case.free and 0 or 2, t.autocast("run", "job.lua", choice(2)))
    if not case.free then t.contains(log, "but the model was trained at " .. name) end
  end
end)

t.test("a row that is selected lies at its latitude", function()
  globes.write "a.nc"
  globes.train('{ type = "fno", modes = { 4 }, width = 4, layers = 1 }', "data.select={lat=45}")
  t.contains(jobs.refused "data.select={lat=-45}", "t at lat = -45 degrees_north")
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

t.test("points that are spaced otherwise are not another resolution", function()
  local uneven = { 40, 40.25, 40.5, 41, 41.5, 42, 43, 44, 47, 50, 52, 54 }
  for _, mesh in ipairs { false, true } do
    local function rows(y)
      return { y = y, x = range(0, 2, 8), axes = mesh and { { "j" }, { "i" } } or nil, mesh = mesh }
    end
    globes.write("a.nc", rows(range(40, 2, 8)))
    globes.train(globes.FNO, "--fresh")
    t.contains(refused_on(rows(uneven)), "not on the grid")
    run_on(rows(range(40, 1, 15)))
    run_on(rows(range(39.5, 1, 16)))
  end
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
