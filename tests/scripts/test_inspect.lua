-- `autocast inspect`.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

-- The output, with runs of spaces as one.
local function inspect(...) return (select(2, jobs.exits(0, t.autocast("inspect", ...))):gsub(" +", " ")) end

local function pasted(out) return assert(load("return {" .. out:match "\ndata = .*" .. "}"))().data end

t.test("a data set's dates, grid, ranges and missing cells", function()
  local function depth(hour, _, x) return x == 1 and 0 / 0 or hour end
  jobs.weather(
    "weather.nc",
    { frames = 5, fields = { { "depth", depth, "m" } }, constants = { { "sun", jobs.sun, "W" } } }
  )
  local out = inspect "weather.nc"
  t.contains(out, "trajectories 1\n", "frames 5\n", "time step 1 hour", "2020-01-01T00:00:00 to 2020-01-01T04:00:00")
  t.contains(out, "grid 6 x 8", "lon 8 0 315 degrees_east", "depth m 0 4 2 30 (12.5%)", "\nsun W ")
  jobs.lacks(out, "sample")
  t.equal(pasted(out), { path = "weather.nc", fields = { "depth" } })
  t.contains(inspect("weather.nc", "coarsen=2"), "grid 3 x 4", "coarsen = 2")
  t.equal(jobs.list ".", "weather.nc")
end)

t.test("the guess at the axes knows channels that come before space", function()
  for axes, shape in pairs {
    ["channel,y,x"] = { 3, 4, 2, 5, 6 },
    ["channel,z,y,x"] = { 3, 4, 2, 3, 5, 6 },
    ["y,x,channel"] = { 3, 4, 5, 6, 2 },
  } do
    ac.write(t.path "a.npy", ac.ones(shape))
    t.contains(inspect "a.npy", ("'axes={trajectory,time,%s}'"):format(axes))
  end
end)

t.test("undeclared axes get their shapes and a line that reads them", function()
  for _, file in ipairs { "arrays.h5", "arrays.npz" } do
    ac.write(t.path(file), { u = ac.ones { 3, 5, 4 }, t = ac.ones { 5 } })
    local out = inspect(file)
    t.contains(out, "u [3, 5, 4]", "t [5]")
    jobs.lacks(out, "\\x")
    local data = assert(load("return {" .. out:match "\n fields = [^\n]*" .. "}"))()
    data.path = t.path(file)
    t.equal(ac.open(data).fields, { "u" })
    t.contains(inspect(file, "fields=u", "axes={trajectory,time,x}"), "trajectories 3", "frames 5", "grid 4")
  end
end)

t.test("several files of two axes are taken for frames", function()
  for i = 1, 3 do
    ac.write(t.path(i .. ".h5"), { rain = ac.ones { 5, 4 } })
  end
  t.contains(inspect ".", 'axes = { "y", "x" }, files = "time",', "'axes={y,x}' files=time")
  t.contains(inspect(".", "axes={y,x}", "files=time"), "frames 3", "grid 5 x 4")
  t.contains(inspect(".", "files=trajectory"), 'axes = { "time", "x" },')
  t.contains(inspect "1.h5", 'axes = { "time", "x" },')
end)

t.test("a simulated data set's parts, boundaries and scalars", function()
  jobs.exits(0, t.autocast("simulate", "gray_scott", "output=set", "trajectories=10", "frames=2", "grid=16"))
  local out = inspect "set"
  t.contains(out, "trajectories 10 (8 train, 1 valid, 1 test)", "periodic", "\ndelta_v ")
  local source = ac.open { simulator = { type = "gray_scott", trajectories = 10, frames = 2, grid = 16 } }
  t.equal(ac.open({ path = t.path "set", fields = pasted(out).fields }):read(9), source:read(9):totable())
end)

t.test("many frames are sampled, and it says so", function()
  ac.write(t.path "long.h5", { data = ac.ones { 3, 7000, 2, 1 } })
  t.contains(inspect "long.h5", "from a sample: 256 of 21000 frames", "field_0 1 1 1 0")
end)

t.test("values that cannot be read are refused after the description", function()
  ac.write(t.path "bad.h5", { data = ac.ones { 1, 2, 2, 1 } / 0 })
  local log, out = jobs.exits(2, t.autocast("inspect", "bad.h5"))
  t.contains(out, "trajectories")
  t.contains(log, "infinite")
end)

t.test("names cannot act on the terminal, and the table still means them", function()
  local name = "a\27[2J\u{9b}\u{202e}é"
  jobs.weather("weather.nc", { frames = 2, fields = { { name, jobs.sun, "\27]0;K\7\n" } } })
  local out = inspect "weather.nc"
  assert(not out:find "[\7\27]" and not out:find "\u{9b}" and not out:find "\u{202e}", out)
  t.contains(out, "é")
  t.equal(pasted(out).fields, { name })
  assert(not jobs.exits(2, t.autocast("inspect", "weather.nc", "fields=b")):find "\27")
end)

t.test("a run, its checkpoint and its weights", function()
  jobs.prepare()
  local parameters = jobs.run("forecast=false"):match "(%d+) parameters"
  local out = inspect "runs/job"
  t.contains(out, "train finished", "evaluate finished", "best.h5", "fields temperature (K)", 'type = "fno"')
  jobs.lacks(out, "forecast")
  jobs.lacks(out, "calibration")
  jobs.run("forecast=false", "calibrate={levels={0.5},members=3,leads=2}")
  t.contains(inspect "runs/job", "\ncalibration {", "levels = { 0.5 }", "members = 3", "leads = 2")
  t.contains(inspect "runs/job/checkpoints/last.h5", "version 2,", "step 6, with", "parameters " .. parameters .. "\n")
  ac.write(t.path "net.safetensors", { ["up.weight"] = ac.zeros { 3, 2 }, ["up.bias"] = ac.zeros { 3 } })
  t.contains(inspect "net.safetensors", "2, with 9 values", "up.weight [3, 2]")
end)

t.test("mistakes are refused", function()
  t.contains(jobs.exits(2, t.autocast "inspect"), "give a data set")
  t.contains(jobs.exits(2, t.autocast("inspect", "absent.nc")), "absent.nc")
  t.contains(jobs.exits(2, t.autocast("inspect", t.write("notes.txt", "hello"))), "not in a format")
  t.contains(jobs.exits(2, t.autocast("inspect", "notes.txt", "feilds=a")), "fields")
end)

t.test("a file that needs a choice is described all the same", function()
  local dimensions = { { "time", 1 }, { "x", 2 }, { "y", 3 } }
  local variables = { { "u", { "time", "x" }, { 1, 2 }, "m" }, { "w", { "time", "y" }, { 1, 2, 3 } } }
  t.write("two.nc", require "netcdf"(dimensions, variables))
  t.contains(inspect "two.nc", "u time, x [1, 2] m\n", "w time, y [1, 3]", "takes a choice", "data.fields")
  t.contains(jobs.exits(2, t.autocast("inspect", "two.nc", "fields=v")), 'there is no field "v"')
end)

t.test("the channels of a bare array take the names that are given", function()
  local values = ac.randn { 4, 3, 2 }
  ac.write(t.path "a.npy", values)
  local function open(data)
    data.path, data.axes = t.path "a.npy", { "time", "x", "channel" }
    return ac.open(data)
  end
  t.equal(open({ fields = { "u", "v" } }).fields, { "u", "v" })
  t.equal(open({ fields = { "u" }, forcings = { "sun" } }):read(1, 1, 4), values:slice(3, 1, 1))
  t.equal(open({ channels = { "u", "v" }, fields = { "v" } }):read(1, 1, 4), values:slice(3, 2, 2))
  t.equal(open({ fields = { "field_1" } }):read(1, 1, 4), values:slice(3, 2, 2))
  t.raises(function() open { fields = { "v" } } end, "has 2 channels", "data.channels")
  t.raises(function() open { channels = { "v" } } end, "data.channels has 1 names")
end)
