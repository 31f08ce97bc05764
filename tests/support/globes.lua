-- Weather on any grid, as a function of place, so that files with the same points in another order can be compared.
local ac = require "autocast"
local jobs = require "jobs"
local netcdf = require "netcdf"
local t = require "testing"

local globes = { FRAMES = 24 }

function globes.range(first, step, count)
  local values = {}
  for i = 1, count do
    values[i] = first + step * (i - 1)
  end
  return values
end

-- It changes fastest towards the poles, so that scores without area weights are too large.
function globes.weather(hour, latitude, longitude)
  local wave = math.sin(math.rad(longitude) + 0.4 * hour) + 0.3 * math.cos(math.rad(3 * longitude) - 0.2 * hour)
  return 280 + (1 + latitude ^ 2 / 400) * wave + latitude / 10
end

local DEGREES = { { "lat", "degrees_north" }, { "lon", "degrees_east" } }

-- `y` and `x` are the coordinates, by default of a 6 x 8 globe. `axes` gives their names and attributes, `place` the
-- latitude and longitude of a pair of them, and `mesh` has those written as variables. `attributes` are the field's,
-- `variables` and `dimensions` are added, and `from` is the first hour.
function globes.write(name, options)
  options = options or {}
  local y, x = options.y or globes.range(-75, 30, 6), options.x or globes.range(0, 45, 8)
  local axes, place = options.axes or DEGREES, options.place or function(...) return ... end
  local hours, values, places = globes.range(options.from or 0, 1, globes.FRAMES), {}, { {}, {} }
  for _, row in ipairs(y) do
    for _, column in ipairs(x) do
      local latitude, longitude = place(row, column)
      table.insert(places[1], latitude)
      table.insert(places[2], longitude)
    end
  end
  for _, hour in ipairs(hours) do
    for point, latitude in ipairs(places[1]) do
      values[#values + 1] = globes.weather(hour, latitude, places[2][point] % 360)
    end
  end
  local space, attributes = { axes[1][1], axes[2][1] }, options.attributes or {}
  attributes.units = "K"
  local variables = {
    { "time", { "time" }, hours, options.time or "hours since 2020-01-01" },
    { "t", { "time", space[1], space[2] }, values, attributes },
  }
  for i, coordinates in ipairs { y, x } do
    if axes[i][2] then table.insert(variables, { space[i], { space[i] }, coordinates, axes[i][2] }) end
    if options.mesh then table.insert(variables, { DEGREES[i][1], space, places[i], DEGREES[i][2] }) end
  end
  if options.mesh then attributes.coordinates = "lat lon" end
  local dimensions = { { "time", #hours }, { space[1], #y }, { space[2], #x } }
  table.move(options.variables or {}, 1, #(options.variables or {}), #variables + 1, variables)
  table.move(options.dimensions or {}, 1, #(options.dimensions or {}), #dimensions + 1, dimensions)
  return t.write(name, netcdf(dimensions, variables))
end

globes.UNET = '{ type = "unet", widths = { 4, 4 }, blocks = 1 }'
globes.FNO = '{ type = "fno", modes = { 4, 4 }, width = 4, layers = 1 }'

-- Trains on a.nc in the folder `trained`, and writes job.lua, which forecasts from its checkpoint.
function globes.train(processor, ...)
  local stages = "evaluate = { leads = 1 }, forecast = { leads = 2 }, report = false"
  local data = 'data = { path = "a.nc" }'
  t.write("train.lua", ("return { %s, processor = %s, train = { steps = 3 }, %s }"):format(data, processor, stages))
  t.write("job.lua", ('return { %s, checkpoint = "trained/checkpoints/best.h5", %s }'):format(data, stages))
  return (jobs.exits(0, t.autocast("run", "train.lua", "output=trained", ...)))
end

-- The last lead of a folder's forecast.
function globes.forecast(folder, field) return ac.read(t.path(folder .. "/forecast.nc"), field or "t")[1][1][2] end

return globes
