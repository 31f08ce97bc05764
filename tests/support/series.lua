-- Dated series on a small grid, from a function, and runs whose forecasts follow a rule.
local ac = require "autocast"
local forecasts = require "forecasts"
local t = require "testing"

local series = { Y = { "y", forecasts.range(1, 6) }, X = { "x", forecasts.range(1, 8) } }

-- Gives normal numbers, the same in every run of the tests.
function series.noise(seed)
  local values, used = ac.randn({ 400000 }, { seed = seed or 1 }):totable(), 0
  return function()
    used = used + 1
    return values[used]
  end
end

function series.hours(count, step)
  return { "time", forecasts.range(0, (count - 1) * (step or 1), step or 1), forecasts.SINCE }
end

-- Mid-months of a calendar of 360 days.
function series.months(count)
  return { "time", forecasts.range(15, 30 * count, 30), { units = "days since 2000-01-01", calendar = "360_day" } }
end

function series.days(count)
  return { "time", forecasts.range(0, count - 1), { units = "days since 2001-01-01", calendar = "noleap" } }
end

-- `fields` is a function of the place and time, for a field t; or a list of { name, function, units }.
function series.write(name, time, fields)
  local variables = {}
  for i, field in ipairs(type(fields) == "function" and { { "t", fields, "K" } } or fields) do
    variables[i] = { field[1], "time y x", field[2], field[3] }
  end
  forecasts.write(name, { time, series.Y, series.X }, variables)
  return t.path(name)
end

ac.register("processor", "times", {
  options = { factor = { type = "number", default = 1 } },
  build = function(options)
    return { parameters = {}, map = function(_, x) return x * options.factor end }
  end,
})

local runs = 0

-- By default the model is persistence, and the data are those of a.nc.
function series.run(config)
  runs = runs + 1
  config.data = config.data or {}
  config.data.path = config.data.path or t.path "a.nc"
  config.processor = config.processor or not config.checkpoint and "times" or nil
  config.output, config.report = config.output or t.path("run" .. runs), false
  return ac.run(config)
end

function series.findings(result) return table.concat(result.findings, "\n") end

return series
