-- Zarr stores as data: their values, what is refused, and their place among a run's inputs.
local ac = require "autocast"
local core = require "autocast.core"
local jobs = require "jobs"
local t = require "testing"
local watch = require "autocast.base.watch"
local zarr = require "zarr"

local NAN = 0 / 0

-- The channels at one point of a frame.
local function point(source, frame, row, column, trajectory)
  return source:read(trajectory or 1, frame, frame)[1][row][column]
end

local function read_all(data)
  local source = ac.open(data)
  return source:read(1, 1, source:length(1))
end

for version = 2, 3 do
  t.test("WeatherBench 2's layout and xarray's missing values, in Zarr " .. version, function()
    local source = ac.open { path = t.data(("zarr/weatherbench_%d.zip"):format(version)) }
    t.equal(source.fields, { "rain", "snow", "temperature_500", "temperature_850" })
    t.equal(source.grid, { 3, 4 })
    t.equal(point(source, 2, 3, 4), { 1.5, 1.5, 1032, 1132 })
    t.equal(point(source, 1, 2, 1), { NAN, NAN, 1, 101 })
    t.equal(point(source, 3, 1, 1), { 0, 0, NAN, NAN })
    local _, out = jobs.exits(0, t.autocast("inspect", t.data(("zarr/weatherbench_%d.zip"):format(version))))
    t.contains(out, "1979-01-01T00:00:00 to 1979-01-01T12:00:00", "land_sea_mask")
  end)
end

t.test("an absent chunk is the fill value, which in Zarr 2 is missing, or else zeros", function()
  for fill, expected in pairs { ["-9"] = NAN, ['"NaN"'] = NAN, null = 0 } do
    local path = zarr.weather("w.zarr", 0, 3, { fill = fill })
    t.shell "rm w.zarr/temperature/1.0.0"
    t.equal(point(ac.open { path = path }, 2, 1, 1), { expected })
  end
end)

t.test("stores are found in a list, by a glob and in a folder, but not among other files", function()
  local whole = read_all { path = zarr.weather("whole.zarr", 0, 6) }
  local parts = { zarr.weather("parts/a.zarr", 0, 3), zarr.weather("parts/b", 3, 3) .. "/" }
  t.write("parts/notes.txt", "two stores")
  for _, path in ipairs { parts, t.path "parts/[ab]*", t.path "parts" } do
    t.equal(read_all { path = path }, whole)
  end
  jobs.weather("parts/weather.nc", { frames = 4 })
  t.equal(ac.open({ path = t.path "parts" }):length(1), 4)
end)

local function anemoi(latitude, longitude, attributes)
  attributes.variables = { "t_850", "lsm", "z", "z_500", "z_850", "t_500" }
  attributes.constant_fields, attributes.missing_dates = { "lsm" }, { "1970-01-01T00:00:00" }
  local path = zarr.group("a.zarr", attributes)
  zarr.array("a.zarr/data", { shape = { 3, 6, 2, 6 }, value = function(i) return i end, fill = 0 })
  zarr.array("a.zarr/dates", { shape = { 3 }, dtype = "<M8[s]", value = function(i) return 21600 * i end, fill = 0 })
  zarr.array("a.zarr/latitudes", { shape = { 6 }, value = latitude, fill = 0 })
  zarr.array("a.zarr/longitudes", { shape = { 6 }, value = longitude, fill = 0 })
  return path
end

t.test("an anemoi store has named fields, levels, members and constants, and no missing dates", function()
  local path = anemoi(function(i) return 10 * math.floor(i / 3) end, function(i) return i % 3 end, {})
  local source = ac.open { path = path }
  t.equal({ #source, source:length(1), source.grid }, { 2, 2, { 2, 3 } })
  t.equal(source.fields, { "t_850", "t_500", "z", "z_500", "z_850" })
  t.equal(point(source, 1, 2, 3, 2), { 83, 143, 107, 119, 131 })
  local cropped = { path = path, fields = { "t" }, crop = { longitude = { 2, 3 } } }
  local sample = ac.dataset(cropped)[1]
  t.equal(sample.input_fields, { { { { 73, 133 }, { 74, 134 } }, { { 76, 136 }, { 77, 137 } } } })
  t.equal(sample.constant_fields, { { { 85 }, { 86 } }, { { 88 }, { 89 } } })
end)

t.test("anemoi's other grids are projected if the store gives their shape, and else points", function()
  local function slanted(i) return 10 + i + math.floor(i / 3) end
  t.equal(ac.open({ path = anemoi(slanted, math.sqrt, { field_shape = { 2, 3 } }) }).grid, { 2, 3 })
  t.equal(ac.open({ path = anemoi(slanted, math.sqrt, { field_shape = { 6 } }) }).grid, { 6 })
end)

t.test("the real stores of one ERA5 file agree", function()
  local fields = { "t_500", "t_850", "z_500", "z_850" }
  local function read(name) return read_all { path = t.real_data("real/zarr/" .. name .. ".zarr"), fields = fields } end
  for _, name in ipairs { "era5_global_v3", "era5_global_v3_sharded", "anemoi_era5_global" } do
    assert(read(name) == read "era5_global_v2", name)
  end
end)

t.test("no window crosses the missing date of a real anemoi store", function()
  local path = t.real_data "real/zarr/anemoi_era5_uk.zarr"
  t.equal(#ac.dataset { path = path, forcings = { "insolation" }, inputs = 1 }, 121)
end)

t.test("a group's arrays find their coordinates above them", function()
  local path = zarr.weather("w.zarr", 0, 3)
  local expected = read_all { path = path }
  zarr.group "w.zarr/air"
  t.shell "mv w.zarr/temperature w.zarr/air"
  t.equal(read_all { path = path, fields = { "air/temperature" } }, expected)
  t.contains(select(2, t.autocast("inspect", path)), "2020-01-01T02:00:00", "degrees_north")
end)

for cause, spoil in pairs {
  ["temperature/.zarray: it is not valid JSON"] = "truncate -s 40 temperature/.zarray",
  [".zmetadata: it is not valid JSON"] = "echo '{' >.zmetadata",
  ["temperature/.zarray is missing"] = "rm temperature/.zarray",
  ["it has no zarr.json or .zgroup"] = "rm .zgroup",
  ["the chunk temperature/1.0.0: it has 9 bytes"] = "truncate -s 9 temperature/1.0.0",
  ["1.0.0 is a link that leads nowhere"] = "ln -sf elsewhere temperature/1.0.0",
  ["the dimension time has the length"] = "sed -i 's/\\[3,6/[4,6/' temperature/.zarray",
  ["the limit for an axis is 2147483647"] = "sed -i 's/\\[3,6/[3000000000,6/' temperature/.zarray",
  ["time claims 100000000 values"] = [[sed -i 's/shape": .3/shape": [100000000/' */.zarray]],
  ["and the limit is 2 GB"] = "sed -i 's/\\[1,6/[100000000,6/' temperature/.zarray",
  ["its shape of chunks is"] = "sed -i 's/\\[1,6/[0,6/' temperature/.zarray",
  ['its fill_value, "none", is not of its type'] = [[sed -i 's/null/"none"/' temperature/.zarray]],
  ["its codec zfpy is not known"] = [[sed -i 's/}/, "compressor": {"id": "zfpy"}}/' temperature/.zarray]],
  ["Blosc cannot decode it"] = [[sed -i 's/}/, "compressor": {"id": "blosc"}}/' temperature/.zarray]],
  ["zstd cannot decode it"] = [[sed -i 's/}/, "compressor": {"id": "zstd"}}/' temperature/.zarray]],
} do
  t.test("refused: " .. cause, function()
    local path = zarr.weather("w.zarr", 0, 3)
    t.shell("cd w.zarr && " .. spoil)
    t.raises(function() read_all { path = path } end, "w.zarr", cause)
  end)
end

t.test("an array is not read apart from the coordinates beside it", function()
  local path = zarr.weather("w.zarr", 0, 3)
  t.raises(function() ac.open { path = path .. "/temperature" } end, "its coordinate time lies beside it")
  t.shell "mv w.zarr/temperature alone.zarr"
  t.equal(ac.open({ path = t.path "alone.zarr" }).fields, { "alone" })
end)

t.test("an unknown codec leaves the other arrays usable", function()
  local path = zarr.weather("w.zarr", 0, 3)
  local expected = read_all { path = path }
  t.shell [[cd w.zarr && cp -r temperature odd && sed -i 's/}/, "compressor": {"id": "zfpy"}}/' odd/.zarray]]
  t.equal(read_all { path = path, fields = { "temperature" } }, expected)
end)

t.test("a changed, removed or added chunk is changed data, and a copy is not", function()
  zarr.weather("w.zarr", 0, 60)
  jobs.config "config.data.path, config.evaluate, config.forecast = 'w.zarr', nil, nil"
  jobs.run()
  for _, change in ipairs { "cp 1.0.0 2.0.0", "rm 2.0.0", "cp 1.0.0 60.0.0" } do
    t.shell("rm -rf copy.zarr && cp -r w.zarr copy.zarr && cd copy.zarr/temperature && " .. change)
    t.contains(jobs.refused "data.path=copy.zarr", "the contents of data.path changed")
  end
  t.shell "cp -r w.zarr same.zarr && touch same.zarr/.DS_Store"
  t.contains(jobs.run "data.path=same.zarr", "train: finished earlier")
  t.contains(jobs.refused "output=w.zarr/run", "lies in the store")
end)

t.test("scores are not written into a store, whether it is the data or the forecast", function()
  zarr.weather("w.zarr", 0, 60)
  jobs.config [[
    config.data.path, config.evaluate = "w.zarr", nil
    config.forecast = { starts = { 55 }, leads = 2, format = "zarr" }]]
  jobs.run()
  local function score(output)
    return t.autocast("score", "runs/job/forecast.zarr", "data.path=w.*", "scores=mae", "output=" .. output)
  end
  for _, output in ipairs { "w.zarr/new/scored/", "runs/job/forecast.zarr" } do
    t.contains(jobs.exits(2, score(output)), "lies in the store")
  end
  jobs.exits(0, score "new/scored")
  t.contains(jobs.run(), "forecast: finished earlier")
end)

t.test("a chunk that changes during a run leaves no later checkpoint", function()
  zarr.weather("w.zarr", 0, 60)
  jobs.config [[
    config.data.path = "w.zarr"
    config.train.on_step = function() os.execute "cp w.zarr/temperature/1.0.0 w.zarr/temperature/2.0.0" end]]
  t.contains(jobs.exits(1, t.autocast("run", "job.lua")), "w.zarr was changed while the run was reading it")
  jobs.exits(0, t.shell "test w.zarr/temperature/2.0.0 -nt runs/job/checkpoints/last.h5")
end)

t.test("a store is not walked over for the run's notes", function()
  local watching, stamp_store, walks = watch.begin(), core.stamp_store, 0
  watching:add(zarr.weather("w.zarr", 0, 3))
  core.stamp_store = function(path)
    walks = walks + 1
    return stamp_store(path)
  end
  watch.check "run/state.json"
  watch.check "run/checkpoints/last.h5"
  core.stamp_store = stamp_store
  watching:finish()
  t.equal(walks, 1)
end)
