-- Whole runs on real files, with tiny models.
local jobs = require "jobs"
local t = require "testing"

local function missing(tensor) return tensor:isnan():cast("float64"):sum():item() end

t.test("ERA5 temperature with the example config", function()
  local path = "data.path=" .. t.real_data "real/era5_t2m_uk_2019-03.nc"
  local tiny = { "processor={type=fno,modes={4,4},width=4,layers=1}", "train.steps=5" }
  local log = jobs.exits(0, t.autocast("run", t.root .. "/configs/era5.lua", path, table.unpack(tiny)))
  t.contains(log, "evaluate: 119 starts, 24 leads")
  t.near(jobs.score("runs/era5", "persistence", "mae", 1), 0.3391, 5e-5)
  t.near(jobs.score("runs/era5", "persistence", "mae", 6), 1.7102, 5e-5)
  local latitudes = jobs.tensor("runs/era5/forecast.nc", "latitude"):totable()
  assert(latitudes[1] > latitudes[2], "the file has north first, and so must the forecast")
end)

t.test("monthly OSTIA sea temperature, with land and latitude weights", function()
  local path = "data.path=" .. t.real_data "real/ostia_monthly.nc"
  jobs.config [[
    config.data = { forcings = { "time_of_year" }, weights = "latitude" }
    config.residual, config.forecast = true, { leads = 12 }]]
  t.contains(jobs.run(path), "time step 1 month")
  local forecast = jobs.tensor("runs/job/forecast.nc", "surface_temperature")
  t.equal({ forecast.shape, missing(forecast) }, { { 1, 1, 12, 18, 432 }, 12 * 2055 })
  t.near(jobs.score("runs/job", "model", "mae", 1), jobs.score("runs/job", "persistence", "mae", 1), 0.2)
end)

t.test("KNMI rain radar, with cells out of range", function()
  local path = "data.path=" .. t.real_data "real/knmi_rain_2010-08-26.nc"
  jobs.config "config.data, config.residual, config.forecast = { inputs = 2 }, true, { leads = 2 }"
  t.contains(jobs.run(path), "time step 5 minutes")
  local forecast = jobs.tensor("runs/job/forecast.nc", "precipitation")
  t.equal({ forecast.shape, missing(forecast) }, { { 1, 1, 2, 192, 192 }, 2 * 465 })
  assert(jobs.score("runs/job", "persistence", "mae", 1) < jobs.score("runs/job", "climatology", "mae", 1))
end)
