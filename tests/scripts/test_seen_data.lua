-- No model is judged on what it was trained on, and files are taken in the order of their numbers.
local ac = require "autocast"
local core = require "autocast.core"
local forecasts = require "forecasts"
local jobs = require "jobs"
local ranks = require "ranks"
local series = require "series"
local t = require "testing"

local FNO = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1 }
local BEST = "/checkpoints/best.h5"

local function shifted(hour, y, x) return jobs.temperature(hour, y, x) + 0.01 end

local function use(config)
  config.data = config.data or {}
  config.data.path = config.data.path or t.path "weather.nc"
  return series.run(config)
end

t.test("a checkpoint is refused its own frames and dates, in calibration and in scores", function()
  jobs.prepare()
  jobs.run()
  local checkpoint = t.path("runs/job" .. BEST)
  local early = { valid = { 31, 45 }, test = { 46, 60 } }
  local function run(stage, data) return use { checkpoint = checkpoint, data = data, [stage] = { leads = 1 } } end
  t.raises(function() run("calibrate", { split = early }) end, "calibrate: ", "frame 33", "valid part", "trained on")
  t.raises(function() run("evaluate", { split = { test = 1 } }) end, "evaluate: ", "frame 3 ", "data.allow_seen")
  jobs.lacks(series.findings(run("evaluate", { split = { test = { 39, 60 } } })), "trained on")
  assert(use({ checkpoint = checkpoint, forecast = { starts = 5 } }).model)

  jobs.weather("weather.nc", { fields = { { "temperature", shifted, "K" } } })
  t.raises(function() run("evaluate", { split = { test = 1 } }) end, "2020-01-01T00:00:00 to 2020-01-02T15:00")
  local allowed = { checkpoint = checkpoint, data = { split = { test = 1 }, allow_seen = true }, evaluate = {} }
  for _ = 1, 2 do -- the second finds its work done
    t.contains(series.findings(use(allowed)), "dates that the model was trained on")
  end
end)

t.test("a fine-tuned model keeps its source's record, and each of several has its own", function()
  jobs.prepare()
  jobs.run()
  local source, later = t.path("runs/job" .. BEST), jobs.weather("later.nc", { from = 1000 })
  local tuned = use { checkpoint = source, data = { path = later }, train = { steps = 1 }, evaluate = {} }.output
    .. BEST
  for _, path in ipairs { later, t.path "weather.nc" } do
    local config = { checkpoint = tuned, data = { path = path, split = { test = 1 } }, evaluate = {} }
    t.raises(function() use(config) end, "the model was trained on")
  end
  local both = { checkpoint = { source, tuned }, data = { path = later, split = { test = 1 } }, evaluate = {} }
  t.raises(function() use(both) end, "the model was trained on")
  local swapped = { split = { train = { 41, 60 }, test = { 1, 40 } } }
  local config =
    { checkpoint = source, data = swapped, train = { steps = 1 }, evaluate = {}, output = t.path "swapped" }
  t.raises(function() use(config) end, "evaluate: ", "the model was trained on")
  assert(not jobs.exists "swapped/checkpoints")
end)

t.test("without dates, trajectories are known by their frames, alike on any number of ranks", function()
  local frames = ac.randn({ 10, 4, 4, 4, 1 }, { seed = 1 })
  ac.write(t.path "a.h5", { data = frames })
  t.write("job.lua", "return { data = { path = 'a.h5' }, processor = 'fno', train = { steps = 1 }, report = false }")
  jobs.run()
  local function score(...)
    ac.write(t.path "b.npz", { data = ac.concat({ ... }, 1) })
    local data = { path = t.path "b.npz", split = { test = 1 } }
    return use { checkpoint = t.path("runs/job" .. BEST), data = data, evaluate = {} }
  end
  local all = frames:totable()
  local function trajectory(number) return ac.tensor { all[number] } end
  assert(score(trajectory(10), trajectory(9)).scores)
  t.raises(function() score(trajectory(10), trajectory(3)) end, "frame 2 of trajectory 2", "trained on")
  jobs.exits(0, ranks.autocast(3, "run", "job.lua", "output=shared"))
  local function record(folder) return ac.load(t.path(folder .. BEST)).statistics.trained_frames end
  t.equal(record "shared", record "runs/job")
  t.equal(#record("shared"):totable(), 32)
end)

t.test("a shared initial condition, a steady state and a dry frame are no repeats", function()
  local first, steady = ac.randn({ 1, 1, 4, 4, 1 }, { seed = 1 }), ac.randn({ 1, 1, 4, 4, 1 }, { seed = 2 })
  local trajectories = {}
  for i = 1, 10 do
    trajectories[i] = ac.concat({ first, ac.randn({ 1, 1, 4, 4, 1 }, { seed = 2 + i }), first * 0, steady, steady }, 2)
  end
  ac.write(t.path "a.h5", { data = ac.concat(trajectories, 1) })
  assert(use({ data = { path = t.path "a.h5" }, processor = FNO, train = { steps = 1 }, evaluate = {} }).scores)
end)

t.test("a checkpoint of format 1 cannot tell, and the run says so", function()
  local function stored(name) return t.data("checkpoints/format_1/" .. name) end
  local config = { checkpoint = stored "unet.h5", data = { path = stored "weather.nc" }, evaluate = {} }
  t.contains(series.findings(use(config)), "too old to tell what it was trained on")
  config.train, config.output = { steps = 1 }, nil
  config.checkpoint, config.train, config.output = use(config).output .. BEST, nil, nil
  t.contains(series.findings(use(config)), "too old to tell what it was trained on")
end)

t.test("a part that links to another, or copies the training part, is refused", function()
  local function write(name, seed) ac.write(t.path(name), { data = ac.randn({ 2, 4, 4, 4, 1 }, { seed = seed }) }) end
  local function refused(setup, ...)
    t.shell "rm -rf set && mkdir -p set/train set/valid set/test"
    write("set/train/a.h5", 1)
    write("set/valid/b.h5", 2)
    write("set/test/c.h5", 3)
    assert(t.shell("cd set && " .. setup) == 0)
    local config = { data = { path = t.path "set" }, processor = FNO, train = { steps = 1 }, evaluate = {} }
    t.raises(function() use(config) end, ...)
    config.data.allow_seen = true
    return series.findings(use(config))
  end
  local found = refused("rm -r test && ln -s train test", "train/a.h5 and ", "test/a.h5 are the same file")
  t.contains(found, "repeats a frame of the training part")
  refused("ln train/a.h5 valid/z.h5", "valid/z.h5 are the same file")
  refused("ln -s ../valid/b.h5 test/z.h5", "valid/b.h5 and ", "test/z.h5 are the same file")
  refused("cp train/a.h5 test/z.h5", "evaluate: ", "test/z.h5", "repeats a frame of the training part")
  refused("cp train/a.h5 valid/z.h5", "train: ", "valid/z.h5", "in the valid part")
  t.shell "cp set/train/a.h5 set/train/b.h5"
  local data = { path = t.path "set/train", split = { train = 0.5, test = 0.5 } }
  t.raises(function() use { data = data, evaluate = {} } end, "b.h5", "repeats a frame of the training part")
end)

t.test("folders of one series may not overlap in time, but those of several runs may", function()
  t.shell "mkdir -p set/train set/test"
  local function write(name, from, rise)
    local function field(hour, y, x) return jobs.temperature(hour, y, x) + rise end
    local fields = { { "temperature", field, "K" } }
    jobs.weather(name, { frames = 10, from = from, fields = fields })
  end
  write("set/train/a.nc", 0, 0)
  write("set/test/b.nc", 7, 0.01)
  local function run() return use { data = { path = t.path "set" }, evaluate = {} } end
  t.raises(run, "test/b.nc: frame 2 (2020-01-01T08:00:00)", "dates of the training part")
  write("set/test/b.nc", 9, 0.01)
  assert(run().scores)
  t.shell "rm set/*/*.nc"
  local function write_members(name, rises)
    local function field(at) return jobs.temperature(at.time, at.y, at.x) + at.number end
    local coordinates = { { "number", rises }, series.hours(6), series.Y, series.X }
    forecasts.write(name, coordinates, { { "t", "number time y x", field } })
  end
  write_members("set/train/a.nc", { 1, 2 })
  write_members("set/test/b.nc", { 3, 4 })
  t.contains(series.findings(run()), "has dates of the training part")
end)

-- Writes a frame for each name, full of its place in the list.
local function write_frames(names)
  t.shell "rm -rf frames && mkdir frames"
  for i, name in ipairs(names) do
    ac.write(t.path("frames/" .. name .. ".npy"), ac.full({ 2 }, i))
  end
end

local function order_read(path, order)
  local source, places = ac.open { path = path, axes = { "x" }, files = "time", order = order }, {}
  for i, frame in ipairs(source:read(1, 1, #source.files):totable()) do
    places[i] = frame[1][1]
  end
  return places
end

t.test("files follow their numbers, in a folder or a glob", function()
  local counted, places = {}, {}
  for i = 1, 120 do
    counted[i], places[i] = "f" .. i, i
  end
  write_frames(counted)
  t.equal(order_read(t.path "frames"), places)
  t.equal(order_read(t.path "frames/f*.npy"), places)
  t.equal({ table.unpack(order_read(t.path "frames", "bytes"), 1, 3) }, { 1, 10, 100 })
  local function listed(a, b) return { t.path(("frames/f%d.npy"):format(a)), t.path(("frames/f%d.npy"):format(b)) } end
  t.raises(function() order_read(listed(10, 2)) end, "f10.npy is listed before", "data.order")
  t.equal(order_read(listed(3, 2)), { 3, 2 })
  local others = {
    { "t0.125", "t0.25", "t0.5", "t9.5", "t10", "t10.5" },
    { "r1.1", "r1.2", "r1.9", "r1.10", "r1.11", "r2.1" },
    { "a2_9", "a2_10", "a10_1", "b009", "b10", "b99999999999999999999999" },
  }
  for _, names in ipairs(others) do
    write_frames(names)
    t.equal(order_read(t.path "frames"), { 1, 2, 3, 4, 5, 6 })
  end
end)

t.test("NetCDF files without times follow their numbers too", function()
  local netcdf = require "netcdf"
  for _, i in ipairs { 1, 2, 10 } do
    t.write(("f%d.nc"):format(i), netcdf({ { "time", 1 }, { "x", 2 } }, { { "u", { "time", "x" }, { i, i } } }))
  end
  t.equal(ac.open({ path = t.path "f*.nc" }):read(1, 1, 3):reshape { 6 }, { 1, 1, 2, 2, 10, 10 })
end)

t.test("a run folder and a checkpoint of format 1 keep the byte order that they were trained in", function()
  local stored = t.data "checkpoints/format_1/"
  local from, weather = t.quote(stored .. "stopped"), t.quote(stored .. "weather.nc")
  t.shell(("cp -r %s run && cp %s . && chmod -R u+w ."):format(from, weather))
  local log = jobs.exits(0, t.autocast("run", "run/config.lua", "output=run", "train.time_limit=nil"))
  t.contains(log, "resuming after")
  t.equal(dofile(t.path "run/config.lua").data.order, "bytes")
  local constants = { { "height", function(_, y) return y end, "m" } }
  jobs.weather("w10.nc", { frames = 4, from = 4, constants = constants })
  jobs.weather("w9.nc", { frames = 4, constants = constants })
  jobs.prepare()
  jobs.run()
  local data = { path = t.path "w[19]*.nc" }
  local function first_file(checkpoint) return core.open(data, ac.load(checkpoint)).files[1] end
  t.equal(first_file(t.path("runs/job" .. BEST)), t.path "w9.nc")
  t.equal(first_file(stored .. "unet.h5"), t.path "w10.nc")
end)
