-- A tiny weather file and config, and the means to run them and read what they write.
local ac = require "autocast"
local netcdf = require "netcdf"
local t = require "testing"

local jobs = { LATITUDES = { 0, 15, 30, 45, 60, 75 }, COLUMNS = 8 }

-- Travelling waves, as functions of the hour, row and column.
function jobs.temperature(hour, y, x) return 280 + y * math.sin(0.3 * hour + x * math.pi / 4) end
function jobs.sun(hour, y, x) return 100 + 10 * math.cos(0.5 * hour + y + x) end
function jobs.rain(hour, y, x) return 2 + math.sin(0.2 * hour * y + x) end

-- The areas of the cells, [6, 8], with a mean of 1. Evenly spaced bands go as the cosine of their latitude.
function jobs.areas()
  local cosines = (ac.tensor(jobs.LATITUDES) * math.pi / 180):cos():reshape { 6, 1 }
  return (cosines / cosines:mean()):broadcast_to { 6, jobs.COLUMNS }
end

-- Writes a series that starts `from` hours into 2020, or has those `hours`. Its `fields` are { name, function, units }.
function jobs.weather(name, options)
  options = options or {}
  local frames, rows, hours, longitudes =
    options.hours and #options.hours or options.frames or 60, #jobs.LATITUDES, {}, {}
  for i = 1, frames do
    hours[i] = options.hours and options.hours[i] or (options.from or 0) + (i - 1) * (options.step or 1)
  end
  for x = 1, jobs.COLUMNS do
    longitudes[x] = 45 * (x - 1)
  end
  local variables = {
    { "time", { "time" }, hours, "hours since 2020-01-01 00:00:00" },
    { "lat", { "lat" }, options.latitudes or jobs.LATITUDES, "degrees_north" },
    { "lon", { "lon" }, longitudes, "degrees_east" },
  }
  local function add(field, axes, times)
    local values = {}
    for _, hour in ipairs(times) do
      for point = 0, rows * jobs.COLUMNS - 1 do
        values[#values + 1] = field[2](hour, math.floor(point / jobs.COLUMNS) + 1, point % jobs.COLUMNS + 1)
      end
    end
    variables[#variables + 1] = { field[1], axes, values, field[3] }
  end
  for _, field in ipairs(options.fields or { { "temperature", jobs.temperature, "K" } }) do
    add(field, { "time", "lat", "lon" }, hours)
  end
  for _, field in ipairs(options.constants or {}) do
    add(field, { "lat", "lon" }, { 0 })
  end
  return t.write(name, netcdf({ { "time", frames }, { "lat", rows }, { "lon", jobs.COLUMNS } }, variables))
end

jobs.CONFIG = [[
{
  data = { path = "weather.nc", inputs = 2, split = { train = { 1, 40 }, valid = { 41, 50 }, test = { 51, 60 } } },
  processor = { type = "fno", modes = { 4, 4 }, width = 4, layers = 1 },
  train = { steps = 6, batch_size = 4 },
  evaluate = { leads = 3 },
  forecast = { starts = { 52 }, leads = 3 },
}]]

-- Writes job.lua, which runs in runs/job. `edits` is Lua that may change `config` before it is returned.
function jobs.config(edits)
  t.write("job.lua", ("local config = %s\n%s\nreturn config\n"):format(jobs.CONFIG, edits or ""))
end

function jobs.prepare(edits, weather)
  jobs.weather("weather.nc", weather)
  jobs.config(edits)
end

-- The same config as a table, for ac.run.
function jobs.table(weather)
  local config = load("return " .. jobs.CONFIG)()
  config.data.path, config.output = jobs.weather("weather.nc", weather), t.path "runs/job"
  return config
end

-- Takes what t.shell returns, requires that status, and returns the log and the output.
function jobs.exits(expected, status, out, log)
  if status ~= expected then error(("the exit status is %d, not %d:\n%s%s"):format(status, expected, out, log), 2) end
  return log, out
end

function jobs.run(...) return jobs.exits(0, t.autocast("run", "job.lua", ...)) end
function jobs.refused(...) return (jobs.exits(2, t.autocast("run", "job.lua", ...))) end

function jobs.exists(name) return t.shell("test -e " .. t.quote(name)) == 0 end

function jobs.list(folder)
  local _, names = t.shell("LC_ALL=C ls " .. t.quote(folder))
  return (names:gsub("\n$", ""):gsub("\n", " "))
end

function jobs.lacks(text, part)
  if text:find(part, 1, true) then error(("did not expect %q in:\n%s"):format(part, text), 2) end
end

function jobs.tensor(file, name) return ac.read(t.path(file), name) end

function jobs.weights(checkpoint)
  local weights = {}
  for name, tensor in pairs(ac.load(t.path(checkpoint)):parameters()) do
    weights[name] = tensor:totable()
  end
  assert(next(weights), "the checkpoint has no weights")
  return weights
end

-- The largest difference between two tensors.
function jobs.distance(a, b) return (a - b):abs():max():item() end

-- The rows of a CSV file without quotes, keyed by its header, with numbers as numbers.
function jobs.csv(name)
  local rows, header = {}, nil
  for line in assert(t.read(name), name):gmatch "[^\n]+" do
    local row, column = {}, 0
    for cell in (line .. ","):gmatch "([^,]*)," do
      column = column + 1
      row[header and header[column] or column] = tonumber(cell) or cell
    end
    rows[#rows + 1], header = header and row, header or row
  end
  return rows
end

function jobs.score(folder, source, score, first, last, field)
  for _, row in ipairs(jobs.csv(folder .. "/scores.csv")) do
    local same = row.source == source and row.score == score and row.field == (field or "all")
    if same and row.first_lead == first and row.last_lead == (last or first) then return row.value end
  end
  error(("%s/scores.csv has no %s of %s at lead %d"):format(folder, score, source, first), 2)
end

return jobs
