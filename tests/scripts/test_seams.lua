-- The seam of the longitudes: regions that are stored across it, blocks that straddle it, and a repeated column.
local ac = require "autocast"
local globes = require "globes"
local jobs = require "jobs"
local t = require "testing"

local range, forecast = globes.range, globes.forecast

local PIECES, WHOLE = { 0, 5, 10, 15, 20, 345, 350, 355 }, range(-15, 5, 8)

local function open(options, data)
  data = data or {}
  data.path = globes.write("opened.nc", options)
  return ac.open(data)
end

local function longitudes(source) return source.axes[2].coordinates:totable() end

-- Moves the first `count` columns to the end.
local function turned(x, count) return ac.concat({ x:slice(2, count + 1, -1), x:slice(2, 1, count) }, 2) end

t.test("a region that is stored in two pieces is opened as one", function()
  for _, case in ipairs {
    { PIECES, WHOLE },
    { { 0, 5, 10, 355 }, range(-5, 5, 4) },
    { { 0, 5, 10, 345, 350 }, { -15, -10, 0, 5, 10 } },
    { { 0, 5, 350, 355, 360 }, range(-10, 5, 4) },
    { { 355, 350, 10, 5, 0 }, range(10, -5, 5) },
    { { -180, -170, 160, 170 }, range(160, 10, 4) },
    { { 0, 45, 90, 135, 270, 315 }, range(-90, 45, 6) },
  } do
    local expected = open({ x = case[2] }):read()
    local joined = open { x = case[1] }
    t.equal(joined:read(), expected)
    t.equal(joined.axes[2].wraps, false)
  end
  local mesh = { { "j" }, { "i" } }
  local expected = open({ x = WHOLE }):read()
  t.equal(open({ x = PIECES, axes = mesh, mesh = true }):read(), expected)
  t.equal(longitudes(open({ x = PIECES }, { wrap_longitude = false })), PIECES)
  t.equal(longitudes(open({ x = PIECES }, { crop = { lon = { 2, -2 } } })), { 350, 355, 0, 5, 10, 15 })
  t.equal(longitudes(open { x = { 0, 5, 10, 100, 105 } }), { 0, 5, 10, 100, 105 })
  t.equal(open({}, { wrap_longitude = false }).axes[2].wraps, false)
end)

t.test("it gives the same model, and forecasts in the file's order", function()
  globes.write("a.nc", { x = PIECES })
  globes.write("b.nc", { x = WHOLE })
  for _, case in ipairs {
    { key = "data.coarsen=1", before = 3, longitudes = PIECES },
    { key = "data.coarsen={1,2}", before = 2, longitudes = { 7.5, 17.5, 347.5, 357.5 } },
    { key = "data.region={longitude={-15,20}}", longitudes = WHOLE },
  } do
    globes.train(globes.UNET, case.key, "data.path=b.nc", "output=whole", "--fresh")
    t.contains(globes.train(globes.UNET, case.key, "--fresh"), "two pieces")
    t.equal(forecast "trained", case.before and turned(forecast "whole", case.before) or forecast "whole")
    t.equal(jobs.tensor("trained/forecast.nc", "lon"), case.longitudes)
  end
end)

t.test("blocks are those that the model was trained on, wherever the file's seam lies", function()
  for _, options in ipairs { {}, { axes = { { "j" }, { "i" } }, mesh = true } } do
    options.x = range(0, 36, 10)
    globes.write("a.nc", options)
    globes.train(globes.FNO, "data.coarsen={1,2}", "processor.modes={2,2}", "--fresh")
    options.x = range(-180, 36, 10)
    globes.write("b.nc", options)
    jobs.run("data.path=b.nc", "data.coarsen={1,2}", "--fresh")
    t.equal(forecast "runs/job", turned(forecast "trained", 3))
    if not options.mesh then t.equal(jobs.tensor("runs/job/forecast.nc", "lon"), range(-126, 72, 5)) end
  end
  globes.write("b.nc", { x = range(10, 36, 10) })
  t.contains(jobs.refused("data.path=b.nc", "data.coarsen={1,2}"), "after data.coarsen")
end)

t.test("one copy of a repeated longitude is kept, and refusals name the repeat", function()
  local repeated = { x = range(0, 45, 9) }
  t.equal(longitudes(open(repeated, { region = { longitude = { -60, 60 } } })), { -45, 0, 45 })
  local circle = open(repeated, { region = { longitude = { 0, 360 } } })
  t.equal({ longitudes(circle), circle.axes[2].wraps }, { range(0, 45, 8), true })
  globes.write "a.nc"
  globes.write("b.nc", repeated)
  globes.train(globes.UNET)
  t.contains((jobs.run "data.path=b.nc"), "repeats the first, and is left out")
  t.equal(forecast "runs/job", forecast "trained")
  jobs.run("data.path=b.nc", "data.crop={lon={1,-2}}")
  t.equal(forecast "runs/job", forecast "trained")
  t.raises(function() ac.open { path = { t.path "a.nc", t.path "b.nc" } } end, "360 repeats 0")
  t.equal(longitudes(open(repeated, { coarsen = { 1, 2 } })), range(22.5, 90, 4))
  t.equal(longitudes(open(repeated, { wrap_longitude = false })), repeated.x)
  local west = globes.write("c.nc", { x = range(-180, 45, 9), from = globes.FRAMES })
  t.raises(function() ac.open { path = { t.path "b.nc", west } } end, "one repeats 0 at its end and the other -180")
end)

t.test("from 180 eastward to -180 is the whole circle", function()
  t.equal(longitudes(open({}, { region = { longitude = { 180, -180 } } })), range(0, 45, 8))
  t.equal(longitudes(open({}, { region = { longitude = { 45, 45 } } })), { 45 })
end)
