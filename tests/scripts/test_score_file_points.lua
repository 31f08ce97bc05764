-- `autocast score`: other systems' grids.
local forecasts = require "forecasts"
local t = require "testing"

local range, refused, scores = forecasts.range, forecasts.refused, forecasts.scores
local TIME = { "time", { 0, 12 }, forecasts.SINCE }
local STEP = { "step", { 6, 12 }, "hours" }
local TWO_LEADS = { 0.6, 1.2 }

local function write(latitudes, longitudes)
  local lat = { "latitude", latitudes, "degrees_north", as = "lat" }
  local lon = { "longitude", longitudes, "degrees_east", as = "lon" }
  local function value(at) return forecasts.biased(at.time, at.step, at) end
  forecasts.write("other.nc", { TIME, STEP, lat, lon }, { { "t", "time step longitude latitude", value } })
end

t.test("the same points may come in any order and convention", function()
  forecasts.data()
  write({ 60, 30, 0, -30 }, range(-180, 120, 60))
  scores(TWO_LEADS)
  scores(TWO_LEADS, "data.flip_latitude=false")
  write({ -30, 0, 30, 60 }, range(360, 60, -60))
  scores(TWO_LEADS)
end)

t.test("a wider forecast is cut to the data's points, also across its seam", function()
  forecasts.data()
  write(range(90, -90, -30), range(-180, 120, 60))
  t.contains(scores(TWO_LEADS), "7 x 6 points are cut to the data's 4 x 6")
  scores(TWO_LEADS, "data.region={lat={0,30},lon={120,240}}")
  scores(TWO_LEADS, "data.region={lat={30,30},lon={-60,60}}")
  write(range(-30, 60, 30), range(0, 360, 60))
  scores(TWO_LEADS)
end)

t.test("a narrower forecast is refused with the region that fits", function()
  forecasts.data()
  write({ 30, 0 }, { -60, 0, 60 })
  local advice = "data.region={lat={0,30},lon={300,60}}"
  t.contains(refused(), "other.nc", "covers only a part of truth.nc", advice)
  scores(TWO_LEADS, advice)
end)

t.test("other places and resolutions are refused with the difference", function()
  forecasts.data()
  write(range(-80, 70, 30), range(0, 300, 60))
  t.contains(refused(), "not on the grid", "latitude has -80 to 70", "against -30 to 60", "interpolate")
  write(range(-30, 60, 15), range(0, 330, 30))
  t.contains(refused(), "not on the grid", "in 7 points", "interpolate")
  write({ -15, 45 }, { 30, 150, 270 })
  t.contains(refused(), "data.coarsen={2,2}")
  scores(TWO_LEADS, "data.coarsen={2,2}", "data.weights=none")
end)

-- A file whose points have places of their own, which `place` gives.
local function write_placed(path, axes, over, place)
  local is_data = path == "truth.nc"
  local function value(at)
    return is_data and forecasts.truth(at.time, place(at)) or forecasts.biased(at.time, at.step, place(at))
  end
  local time = is_data and { "time", range(0, 24, 6), forecasts.SINCE } or TIME
  local coordinates = { time, table.unpack(axes) }
  if not is_data then coordinates[#coordinates + 1] = STEP end
  forecasts.write(path, coordinates, {
    { "t", (is_data and "time " or "time step ") .. over, value, { coordinates = "lat lon" } },
    { "lat", over, function(at) return place(at).lat end, "degrees_north" },
    { "lon", over, function(at) return place(at).lon end, "degrees_east" },
  })
end

t.test("a wider mesh is cut too", function()
  local function place(at) return { lat = 6 * at.j + at.i, lon = 9 * at.i - at.j + 20 } end
  local function axes(rows, columns) return { { "j", rows, bare = true }, { "i", columns, bare = true } } end
  write_placed("truth.nc", axes(range(2, 4), range(3, 6)), "j i", place)
  write_placed("other.nc", axes(range(7, 1, -1), range(1, 8)), "i j", place)
  scores(TWO_LEADS)
  write_placed("other.nc", axes(range(3, 9), range(1, 8)), "j i", place)
  t.contains(refused(), "not on the grid")
end)

t.test("the data's stations are picked from a longer list", function()
  local function place(at) return { lat = 7 * at.station - 30, lon = 50 * at.station } end
  write_placed("truth.nc", { { "station", { 5, 2, 7 }, bare = true } }, "station", place)
  write_placed("other.nc", { { "station", range(1, 9), bare = true } }, "station", place)
  scores(TWO_LEADS)
  write_placed("other.nc", { { "station", range(1, 6), bare = true } }, "station", place)
  t.contains(refused(), "not on the grid")
end)
