-- Forecast files as other systems write them, the data that they forecast, and the means to score the one on the other.
local jobs = require "jobs"
local netcdf = require "netcdf"
local t = require "testing"

local forecasts = { SINCE = "hours since 2020-01-01" }

---@class test.Coordinate
---@field [1] string its name
---@field [2] number|number[] a scalar, or the values along the dimension of its name
---@field [3]? string|table attributes, or just the units
---@field as? string the key under which a field's function is given its value; by default its name
---@field bare? boolean the file has just the dimension

---@class test.Variable
---@field [1] string its name
---@field [2] string the names of its dimensions
---@field [3] fun(at: table<string, number>): number
---@field [4]? string|table attributes, or just the units

---@param path string
---@param coordinates test.Coordinate[]
---@param variables test.Variable[]
function forecasts.write(path, coordinates, variables)
  local dimensions, stored, by_name, at = {}, {}, {}, {}
  for _, coordinate in ipairs(coordinates) do
    local name, values = coordinate[1], coordinate[2]
    by_name[name] = coordinate
    if type(values) == "table" then
      dimensions[#dimensions + 1] = { name, #values }
      if not coordinate.bare then stored[#stored + 1] = { name, { name }, values, coordinate[3] } end
    else
      at[coordinate.as or name] = values
      stored[#stored + 1] = { name, {}, { values }, coordinate[3] }
    end
  end
  for _, variable in ipairs(variables) do
    local names, values = {}, {}
    for name in variable[2]:gmatch "%S+" do
      names[#names + 1] = name
    end
    local function fill(depth)
      if depth > #names then return table.insert(values, variable[3](at)) end
      local coordinate = by_name[names[depth]]
      for _, value in ipairs(coordinate[2]) do
        at[coordinate.as or coordinate[1]] = value
        fill(depth + 1)
      end
    end
    fill(1)
    stored[#stored + 1] = { variable[1], names, values, variable[4] }
  end
  t.write(path, netcdf(dimensions, stored))
end

---@param first number
---@param last number
---@param step? number
---@return number[]
function forecasts.range(first, last, step)
  local values = {}
  for value = first, last, step or 1 do
    values[#values + 1] = value
  end
  return values
end

forecasts.LAT = { "lat", { -30, 0, 30, 60 }, "degrees_north" }
forecasts.LON = { "lon", forecasts.range(0, 300, 60), "degrees_east" }

-- It differs by at least 1 between any two points, levels or hours, so that a value from the wrong one shows.
---@param hour number
---@param at table<string, number> with lat, lon and perhaps level
---@return number
function forecasts.truth(hour, at) return hour + at.lat / 3 + at.lon % 360 / 60 + (at.level or 0) / 10 end

-- A forecast that is too high by a tenth of its lead in hours.
---@param start number
---@param lead number
---@param at table<string, number>
---@return number
function forecasts.biased(start, lead, at) return forecasts.truth(start + lead, at) + lead / 10 end

-- Writes truth.nc, with a field t.
---@param options? { hours?: number[], lat?: test.Coordinate, lon?: test.Coordinate, level?: test.Coordinate }
function forecasts.data(options)
  options = options or {}
  local time = { "time", options.hours or forecasts.range(0, 72, 6), forecasts.SINCE }
  local coordinates = { time, options.lat or forecasts.LAT, options.lon or forecasts.LON, options.level }
  local function value(at) return forecasts.truth(at.time, at) end
  local dimensions = options.level and "time level lat lon" or "time lat lon"
  forecasts.write("truth.nc", coordinates, { { "t", dimensions, value, "K" } })
end

-- The mean absolute error of other.nc at each lead that is scored, and the log.
---@param ... string
---@return table<integer, number|string> errors, string log
function forecasts.errors(...)
  local log = jobs.exits(0, t.autocast("score", "other.nc", "data.path=truth.nc", "scores=mae", "output=scored", ...))
  local errors = {}
  for _, row in ipairs(jobs.csv "scored/scores.csv") do
    local is_wanted = row.source == "model" and row.field == "all" and row.first_lead == row.last_lead
    if is_wanted then errors[row.first_lead] = row.value end
  end
  return errors, log
end

-- Requires just these errors, by lead, and returns the log.
---@param expected table<integer, number>
---@param ... string
---@return string
function forecasts.scores(expected, ...)
  local errors, log = forecasts.errors(...)
  t.near(errors, expected, 1e-4)
  return log
end

---@param ... string
---@return string log
function forecasts.refused(...) return (jobs.exits(2, t.autocast("score", "other.nc", "data.path=truth.nc", ...))) end

return forecasts
