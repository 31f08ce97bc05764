-- The forcing `solar`.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

-- Spencer's Fourier series of 1971, for hours of 2020.
local function spencer(hour, latitude, longitude)
  local day = 2 * math.pi * (hour / 24 - 0.25) / 365.24
  local function series(mean, ...)
    for i, weight in ipairs { ... } do
      mean = mean + weight * (i % 2 == 1 and math.cos or math.sin)(math.ceil(i / 2) * day)
    end
    return mean
  end
  local declination = series(0.006918, -0.399912, 0.070257, -0.006758, 0.000907, -0.002697, 0.00148)
  local angle = math.rad(15 * (hour - 12) + longitude) + series(0.000075, 0.001868, -0.032077, -0.014615, -0.040849)
  local north = math.rad(latitude)
  local height = math.sin(north) * math.sin(declination) + math.cos(north) * math.cos(declination) * math.cos(angle)
  return math.max(height, 0) * series(1.00011, 0.034221, 0.00128, 0.000719, 0.000077)
end

t.test("it is the sunlight at each point and hour, after the clocks that are listed before it", function()
  for _, hour in ipairs { 5, 1000, 2003, 4100, 6007, 7300 } do
    local path = jobs.weather("weather.nc", { from = hour, frames = 2 })
    local light = ac.dataset({ path = path, forcings = { "time_of_day", "solar" } })[1].forcing_fields[1]:totable()
    for y, latitude in ipairs(jobs.LATITUDES) do
      for x = 1, jobs.COLUMNS do
        t.near(light[y][x][1], math.sin(2 * math.pi * hour / 24), 1e-6)
        assert(math.abs(light[y][x][3] - spencer(hour, latitude, 45 * (x - 1))) < 0.01)
      end
    end
  end
end)

t.test("over months it is a climate model's incoming sunlight", function()
  local path = t.real_data "real/global/access_25y/rsdt_Amon_ACCESS-ESM1-5_piControl_r1i1p1f1_gn_010101-012512.nc"
  local set = ac.dataset { path = path, forcings = { "solar" }, leads = 11, find_gaps = false }
  local worst = jobs.distance(set[1].output_fields, set[1].forcing_fields:slice(1, 2, -1) * 1365.65)
  assert(worst < 5, worst) -- in W m-2
end)

t.test("a checkpoint works it out beyond its batch, as a forecast does", function()
  jobs.prepare 'config.report, config.data.forcings = false, { "solar", "time_of_year" }'
  jobs.run "forecast.leads=12"
  local path = t.path "runs/job/checkpoints/best.h5"
  local set = ac.dataset { path = t.path "weather.nc", inputs = 2, forcings = { "solar", "time_of_year" } }
  local batch = ac.collate { set[51] }
  local forecast = jobs.tensor("runs/job/forecast.nc", "temperature"):reshape { -1 }
  t.near(ac.load(path):rollout(batch, { leads = 12 }):reshape { -1 }, forecast, 1e-6)
  t.raises(function() ac.load(path, { other_grid = true }):rollout(batch, { leads = 12 }) end, "where the points are")
end)

t.test("a field of that name goes first, and points without places are refused", function()
  local path = jobs.weather("weather.nc", { fields = { { "temperature", jobs.temperature }, { "solar", jobs.sun } } })
  local sample = ac.dataset({ path = path, fields = { "temperature" }, forcings = { "solar" } })[1]
  t.near(sample.forcing_fields[1][1][1]:item(), jobs.sun(0, 1, 1), 1e-4)
  local variables = { { "time", { "time" }, { 0, 1 }, "days since 2000" }, { "u", { "time", "x" }, { 1, 2 } } }
  path = t.write("line.nc", require "netcdf"({ { "time", 2 }, { "x", 1 } }, variables))
  t.raises(function() ac.open { path = path, forcings = { "solar" } } end, "data.forcings", "needs latitudes")
end)
