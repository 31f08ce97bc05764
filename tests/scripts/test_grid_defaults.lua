-- What follows from the grid: area weights, wrapping, regions and masks, and what forecast.nc says of its points.
local ac = require "autocast"
local globes = require "globes"
local jobs = require "jobs"
local netcdf = require "netcdf"
local t = require "testing"

local range = globes.range

local function weights_of(options, data)
  data = data or {}
  data.path = globes.write("a.nc", options)
  return ac.open(data).weights
end

-- Persistence's mean absolute error from one hour to the next, on the 6 x 8 globe.
local function persistence(hour, weight)
  local total, area = 0, 0
  for _, latitude in ipairs(range(-75, 30, 6)) do
    for _, longitude in ipairs(range(0, 45, 8)) do
      local change = globes.weather(hour + 1, latitude, longitude) - globes.weather(hour, latitude, longitude)
      total, area = total + weight(latitude) * math.abs(change), area + weight(latitude)
    end
  end
  return total / area
end

t.test("scores are weighted by area, and a checkpoint is scored as it was trained", function()
  local weighted = persistence(22, function(latitude) return math.cos(math.rad(latitude)) end)
  local equal = persistence(22, function() return 1 end)
  assert(equal > 1.3 * weighted)
  globes.write "a.nc"
  t.contains(globes.train(globes.FNO), "weights: grid, since the latitudes")
  t.near(jobs.score("trained", "persistence", "mae", 1), weighted, 1e-4)
  t.contains(t.read "trained/config.lua", 'weights = "grid"')
  jobs.run()
  t.near(jobs.score("runs/job", "persistence", "mae", 1), weighted, 1e-4)
  globes.train(globes.FNO, "--fresh", "data.weights=none")
  jobs.run()
  t.near(jobs.score("runs/job", "persistence", "mae", 1), equal, 1e-4)
end)

t.test("the loss is weighted by area", function()
  globes.write "a.nc"
  local function first_loss(weights)
    globes.train(globes.FNO, "output=" .. weights, "data.weights=" .. weights)
    return jobs.csv(weights .. "/history.csv")[1].train_loss
  end
  t.near(first_loss "auto", first_loss "latitude", 1e-5)
  assert(first_loss "none" > 1.3 * first_loss "auto")
end)

t.test("areas are those of the cells: at poles, between bounds, on a mesh, and from a field", function()
  local cap, band = 1 - math.sin(math.rad(67.5)), 2 * math.sin(math.rad(22.5))
  local poles = weights_of { y = range(-90, 45, 5) }
  t.near(poles[1][1]:item() / poles[3][1]:item(), cap / band, 1e-12)
  local bounded = weights_of {
    y = { 10, 60 },
    axes = { { "lat", { units = "degrees_north", bounds = "edges" } }, { "lon", "degrees_east" } },
    dimensions = { { "ends", 2 } },
    variables = { { "edges", { "lat", "ends" }, { 0, 30, 30, 90 } } },
  }
  t.near(bounded, ac.ones { 2, 8 }, 1e-12)
  local gap = weights_of { x = { 0, 5, 10, 345, 350, 355 } }
  t.near(gap[1], gap[1][1]:broadcast_to { 6 }, 1e-12)
  local y, x = range(30, 2, 12), range(0, 2, 8)
  t.near(weights_of { y = y, x = x, axes = { { "j" }, { "i" } }, mesh = true }, weights_of { y = y, x = x }, 1e-3)
  local areas = range(1, 1, 48)
  local stated = { attributes = { cell_measures = "area: size" }, variables = { { "size", { "lat", "lon" }, areas } } }
  t.equal(weights_of(stated):reshape { 48 }, areas)
  t.equal(weights_of { axes = { { "y", "m" }, { "x", "m" } } }, nil)
end)

local function with_coordinate(values, attributes)
  attributes.coordinates = "size"
  return { attributes = attributes, variables = { { "size", { "lat", "lon" }, values } } }
end

t.test("areas and masks may be coordinates, which are no inputs of a new model", function()
  local areas, mask = range(1, 1, 48), { field = "size", keep = { 1, 8 } }
  t.equal(weights_of(with_coordinate(areas, { cell_measures = "area: size" })):reshape { 48 }, areas)
  local path = t.path "a.nc"
  t.equal(ac.open({ path = path, weights = "none" }).layout.constant_fields, {})
  local later = globes.write("b.nc", { from = globes.FRAMES })
  t.equal(ac.open({ path = { path, later } }):length(), 2 * globes.FRAMES)
  t.equal(weights_of(with_coordinate(areas, {}), { weights = "size" }):reshape { 48 }, areas)
  local missing = ac.open({ path = path, mask = mask }):read(1, 1, 1):isnan():cast "float64"
  t.equal(missing:reshape({ 6, 8 }):sum(2), { 0, 8, 8, 8, 8, 8 })
end)

t.test("a model finds its constant fields among the coordinates", function()
  globes.write("a.nc", { variables = { { "size", { "lat", "lon" }, range(1, 1, 48) } } })
  globes.train(globes.FNO)
  globes.write("a.nc", with_coordinate(range(1, 1, 48), {}))
  jobs.run()
  t.equal(globes.forecast "runs/job", globes.forecast "trained")
end)

t.test("the log tells of areas that are named and absent", function()
  globes.write("a.nc", { attributes = { cell_measures = "area: areacella" } })
  t.contains(globes.train(globes.FNO), "weights: grid", "cell_measures names areacella, but")
end)

t.test("a block weighs as the sum of the areas that it has", function()
  local areas = range(1, 0, 48)
  areas[2], areas[9], areas[10] = 0 / 0, 0 / 0, 0 / 0
  local stated = { attributes = { cell_measures = "area: size" }, variables = { { "size", { "lat", "lon" }, areas } } }
  local weights = weights_of(stated, { coarsen = 2, time_stride = 2 })
  t.equal(weights[1] / weights[3], { 0.25, 1, 1, 1 })
end)

-- How far a forecast from rolled frames is from the rolled forecast, along the rows or the columns.
local function seam(axis)
  local model = ac.load(t.path "trained/checkpoints/best.h5")
  local frames = ac.collate({ ac.dataset({ path = t.path "a.nc" })[1] }).input_fields
  local function roll(x, at) return ac.concat({ x:slice(at, 3, -1), x:slice(at, 1, 2) }, at) end
  local function step(x) return model:rollout(ac.Batch { input_fields = x, output_fields = x }, { leads = 1 })[1] end
  return jobs.distance(step(roll(frames, 2 + axis)), roll(step(frames), 2 + axis))
end

t.test("a whole circle of longitude wraps, and latitude does not", function()
  globes.write "a.nc"
  t.contains(globes.train(globes.UNET), 'processor.periodic = { "lon" }', "axis lon: 0 to 315 degrees_east in 8 points")
  t.contains(t.read "trained/config.lua", 'periodic = { "lon" }')
  assert(seam(2) < 1e-3 and seam(1) > 1e-2)
  globes.train(globes.UNET, "--fresh", "processor.periodic=true")
  assert(seam(2) < 1e-3 and seam(1) > 1e-2)
  globes.train(globes.UNET, "--fresh", "processor.periodic=all")
  assert(seam(2) < 1e-3 and seam(1) < 1e-3)
  globes.train(globes.UNET, "--fresh", "processor.periodic=false")
  assert(seam(2) > 1e-2)
  t.contains(globes.train(globes.UNET, "--fresh", "data.crop={lon={1,6}}"), "processor.periodic = false")
  t.contains(jobs.exits(2, t.autocast("run", "train.lua", "processor.periodic=lat")), "would join north to south")
  local flow = '{ type = "flow_matching", steps = 1, backbone = { type = "unet", widths = { 4 }, blocks = 1 } }'
  t.contains(globes.train(flow, "--fresh"), 'processor.backbone.periodic = { "lon" }')
end)

t.test("imported weights wrap only as the config says", function()
  globes.write "a.nc"
  ac.processor({ type = "unet", widths = { 4, 4 }, blocks = 1, in_channels = 1, out_channels = 1 })
    :save(t.path "w.safetensors")
  local import = { "processor.weights=w.safetensors", "normalization=data", "--fresh" }
  t.contains(globes.train(globes.UNET, table.unpack(import)), "processor.periodic = false")
  globes.train(globes.UNET, "processor.periodic=true", table.unpack(import))
  assert(seam(1) < 1e-3 and seam(2) < 1e-3)
end)

t.test("a region is a range of coordinates, which may cross the seam", function()
  local path = globes.write "a.nc"
  local all = ac.open(path):read()
  for _, longitude in ipairs { { -45, 45 }, { 315, 45 }, { 300, 410 } } do
    local part = ac.open { path = path, region = { latitude = { 45, 10 }, longitude = longitude } }
    t.equal({ part.axes[1].coordinates:totable(), part.axes[2].coordinates:totable() }, { { 15, 45 }, { -45, 0, 45 } })
    t.equal(part:read(), ac.concat({ all:slice(3, 8, 8), all:slice(3, 1, 2) }, 3):slice(2, 4, 5))
    t.equal(part.axes[2].wraps, false)
  end
  t.equal(ac.open({ path = path, region = { lon = { -180, 180 } } }).axes[2].wraps, true)
  t.raises(function() ac.open { path = path, region = { latitude = { 80, 90 } } } end, "no point lies in { 80, 90 }")
  t.raises(function() ac.open { path = path, crop = { latitude = { 30.0, 60.0 } } } end, "data.region = { latitude")
  globes.train(globes.UNET, "data.region={longitude={-90,45}}")
  t.equal(jobs.tensor("trained/forecast.nc", "lon"), { -90, -45, 0, 45 })
  t.contains(jobs.refused(), "data.region")
end)

t.test("on a mesh, cells of the enclosing box that lie outside the region are missing", function()
  local function slanted(y, x) return y + x, x end
  local options = { y = range(0, 1, 6), x = range(0, 1, 8), axes = { { "j" }, { "i" } }, mesh = true, place = slanted }
  local part = ac.open { path = globes.write("a.nc", options), region = { latitude = { 0, 2 } } }
  local missing = part:read(1, 1, 1):isnan():reshape(part.grid)
  t.equal(missing, { { false, false, false }, { false, false, true }, { false, true, true } })
end)

t.test("a mask makes cells missing, and stays with the checkpoint", function()
  local land = {}
  for point = 1, 48 do
    land[point] = point % 8 == 1 and 1 or -1e-6
  end
  local path = globes.write("a.nc", { variables = { { "lsm", { "lat", "lon" }, land } } })
  globes.train(globes.FNO, "data.mask={field=lsm,keep={0,0.5}}")
  t.equal(globes.forecast("trained"):isnan():cast("float64"):sum(1), { 6, 0, 0, 0, 0, 0, 0, 0 })
  jobs.run()
  t.equal(t.read "runs/job/scores.csv", t.read "trained/scores.csv")
  local coarse = ac.open { path = path, mask = { field = "lsm", keep = { 0, 0.5 } }, coarsen = { 1, 2 } }
  t.equal(coarse:read():slice(3, 1, 1), ac.open(path):read():slice(3, 2, 2))
  t.raises(function() ac.open { path = path, mask = { field = "lsm", keep = { 2, 3 } } } end, "nowhere")
  t.raises(function() ac.open { path = path, mask = { field = "lms", keep = { 0, 1 } } } end, '"lsm"')
end)

t.test("coarsening across Greenwich stays there", function()
  local path = globes.write("a.nc", { x = { 350, 352.5, 355, 357.5, 0, 2.5, 5, 7.5, 10 } })
  globes.train(globes.UNET, "data.path=" .. path, "data.coarsen={1,3}")
  t.equal(jobs.tensor("trained/forecast.nc", "lon"), { -7.5, 0, 7.5 })
end)

t.test("forecast.nc places its points, and dates its periods", function()
  local bounds = {}
  for hour = 0, globes.FRAMES - 1 do
    table.move({ hour - 1, hour }, 1, 2, #bounds + 1, bounds)
  end
  globes.write("a.nc", {
    axes = { { "rlat", { standard_name = "grid_latitude" } }, { "rlon", { standard_name = "grid_longitude" } } },
    mesh = true,
    place = function(y, x) return y / 2 + x / 40, x / 4 end,
    time = { units = "hours since 2020-01-01", bounds = "hours" },
    attributes = { grid_mapping = "pole", cell_methods = "month: year: mean time: maximum (interval: 1 min)" },
    dimensions = { { "ends", 2 } },
    variables = {
      { "pole", {}, { 0 }, { grid_mapping_name = "rotated_latitude_longitude", grid_north_pole_latitude = 39.25 } },
      { "hours", { "time", "ends" }, bounds },
    },
  })
  t.contains(globes.train(globes.FNO, "forecast.write={members,mean}"), "from 2020-01-01T23:00:00")
  local function read(name) return jobs.tensor("trained/forecast.nc", name) end
  t.equal(read("lat")[2][3]:item(), -45 / 2 + 90 / 40)
  t.equal(read "forecast_period", { 3600, 7200 })
  t.equal(read("valid_time_bnds")[1] - read("start"):item(), { { 0, 3600 }, { 3600, 7200 } })
  local bytes = t.read "trained/forecast.nc"
  t.contains(bytes, "rotated_latitude_longitude", "grid_north_pole_latitude", "checkpoints/best.h5")
  t.contains(
    bytes,
    "time: maximum (interval: 1 min) realization: mean",
    "lat lon valid_time trajectory frame forecast_period"
  )
  jobs.lacks(bytes, "year: mean")
end)

t.test("seasons and years that are stamped at their middles stay so past the end of the data", function()
  for _, months in ipairs { 3, 12 } do
    local function day(period)
      local seconds = os.time { year = 2000, month = 1 + months * period, day = 1 }
        - os.time { year = 2000, month = 1, day = 1 }
      return math.floor(seconds / 86400 + 0.5)
    end
    local middles, bounds = {}, {}
    for period = 1, globes.FRAMES do
      middles[period] = (day(period - 1) + day(period)) / 2
      table.move({ day(period - 1), day(period) }, 1, 2, #bounds + 1, bounds)
    end
    local variables = {
      { "time", { "time" }, middles, { units = "days since 2000-01-01", bounds = "periods" } },
      { "periods", { "time", "ends" }, bounds },
      { "t", { "time", "x" }, range(1, 1, 4 * globes.FRAMES) },
    }
    t.write("a.nc", netcdf({ { "time", globes.FRAMES }, { "x", 4 }, { "ends", 2 } }, variables))
    globes.train('{ type = "fno", modes = { 2 }, width = 4, layers = 1 }', "forecast.leads=5", "--fresh")
    local function read(name) return jobs.tensor("trained/forecast.nc", name)[1] end
    t.equal(read "valid_time", read("valid_time_bnds"):mean(2))
    t.equal(read("valid_time_bnds")[1][1]:item(), 946684800 + 86400 * day(globes.FRAMES))
  end
end)
