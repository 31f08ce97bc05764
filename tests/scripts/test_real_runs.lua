-- Whole runs on real files, with tiny models.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function missing(tensor) return tensor:isnan():cast("float64"):sum():item() end

t.test("ERA5 temperature with the example config", function()
  local path = "data.path=" .. t.real_data "real/era5_t2m_uk_2019-03.nc"
  local tiny = { "processor={type=fno,modes={4,4},width=4,layers=1}", "train.steps=5" }
  local log = jobs.exits(0, t.autocast("run", t.root .. "/configs/era5.lua", path, table.unpack(tiny)))
  t.contains(log, "evaluate: 119 starts, 24 leads")
  t.near(jobs.score("runs/era5", "persistence", "mae", 1), 0.3450, 5e-5)
  t.near(jobs.score("runs/era5", "persistence", "mae", 6), 1.7410, 5e-4)
  local latitudes = jobs.tensor("runs/era5/forecast.nc", "latitude"):totable()
  assert(latitudes[1] > latitudes[2], "the file has north first, and so must the forecast")
end)

-- Runs a shipped config on that file with a tiny model, and returns the log.
local function example(name, file, modes)
  local config, path = ("%s/configs/%s.lua"):format(t.root, name), "data.path=" .. t.real_data("real/" .. file)
  local tiny = ("processor={type=fno,modes=%s,width=4,layers=1}"):format(modes)
  return (jobs.exits(0, t.autocast("run", config, path, tiny, "train.steps=5", "train.batch_size=2", "output=run")))
end

t.test("monthly OSTIA sea temperature, with land and latitude weights", function()
  t.contains(example("ostia", "ostia_monthly.nc", "{4,4}"), "time step 1 month")
  local forecast = jobs.tensor("run/forecast.nc", "surface_temperature")
  t.equal({ forecast.shape, missing(forecast) }, { { 1, 1, 12, 18, 432 }, 12 * 2055 })
  local land = ac.open(t.real_data "real/ostia_monthly.nc"):read(1, 1, 1):isnan():reshape { 18, 432 }
  t.equal(forecast[1][1][12]:isnan(), land:totable())
  t.near(jobs.score("run", "model", "mae", 1), jobs.score("run", "persistence", "mae", 1), 0.2)
end)

t.test("a global U-Net is scored by area, as xarray gives it from the latitudes' bounds", function()
  local config, path = t.root .. "/configs/global.lua", "data.path=" .. t.real_data "real/global/access_25y"
  local log = jobs.exits(0, t.autocast("run", config, path, "train.steps=2", "evaluate.leads=1"))
  t.contains(log, 'processor.periodic = { "lon" }', "forcings: rsdt")
  t.near(jobs.score("runs/global", "persistence", "rmse", 1), 3.27156, 1e-4)
end)

t.test("KNMI rain radar, with cells out of range", function()
  t.contains(example("knmi", "knmi_rain_2010-08-26.nc", "{4,4}"), "time step 5 minutes")
  local forecast = jobs.tensor("run/forecast.nc", "precipitation")
  t.equal({ forecast.shape, missing(forecast) }, { { 1, 1, 12, 192, 192 }, 12 * 465 })
  t.equal(forecast:less(0):sum():item(), 0)
  assert(jobs.score("run", "persistence", "mae", 1) < jobs.score("run", "climatology", "mae", 1))
end)

t.test("Burgers flow in one dimension, from a PyTorch file", function()
  t.contains(example("burgers", "burgers_train_16.pt", "{4}"), "800 trajectories of 17 frames, grid 16,")
  t.equal(jobs.tensor("run/forecast.nc", "y").shape, { 1, 1, 16, 16 })
  assert(jobs.score("run", "persistence", "mae", 1) < jobs.score("run", "climatology", "mae", 1))
end)
