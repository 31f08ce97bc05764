-- Points that are known by their names or numbers.
local ac = require "autocast"
local globes = require "globes"
local jobs = require "jobs"
local netcdf = require "netcdf"
local t = require "testing"

local NAMES, NUMBERS = { "Kew ", "Oban", "Bude", "Wick", "Deal" }, { 3772, 3005, 10384, 7149, 3773 }
local USUAL, SHUFFLED = { 1, 2, 3, 4 }, { 3, 1, 4, 2 }
local FNO = '{ type = "fno", modes = { 2 }, width = 4, layers = 1 }'

local function pick(list, indices)
  local picked = {}
  for i, index in ipairs(indices) do
    picked[i] = list[index]
  end
  return picked
end

-- Each gives the variables that identify these stations, and the field's attributes.
local WAYS = {
  ["names"] = function(chosen) return { { "station", { "station", "letters" }, pick(NAMES, chosen) } } end,
  ["numbers"] = function(chosen) return { { "station", { "station" }, pick(NUMBERS, chosen) } } end,
  ["names beside an index"] = function(chosen)
    local names = { "town", { "station", "letters" }, pick(NAMES, chosen) }
    return { { "station", { "station" }, { 0, 1, 2, 3 } }, names }, { coordinates = "town" }
  end,
  ["CF's identifiers"] = function(chosen)
    return { { "wmo", { "station" }, pick(NUMBERS, chosen), { cf_role = "timeseries_id" } } }
  end,
}

local function write(name, way, chosen, from)
  local hours, values = globes.range(from or 0, 1, globes.FRAMES), {}
  for _, hour in ipairs(hours) do
    for _, station in ipairs(chosen) do
      values[#values + 1] = globes.weather(hour, 10 * station, 50 * station)
    end
  end
  local variables, attributes = way(chosen)
  table.insert(variables, { "time", { "time" }, hours, "hours since 2020-01-01" })
  table.insert(variables, { "t", { "time", "station" }, values, attributes })
  return t.write(name, netcdf({ { "time", #hours }, { "station", #chosen }, { "letters", 4 } }, variables))
end

for title, way in pairs(WAYS) do
  t.test("stations are matched by " .. title, function()
    local first = write("a.nc", way, USUAL)
    globes.train(FNO)
    write("b.nc", way, SHUFFLED)
    jobs.run "data.path=b.nc"
    t.equal(globes.forecast "runs/job", pick(globes.forecast("trained"):totable(), SHUFFLED))

    -- The forecast keeps them, so it scores the same against either file.
    jobs.run("data.path=b.nc", "forecast.starts={20}")
    for _, file in ipairs { "a", "b" } do
      jobs.exits(0, t.autocast("score", "runs/job/forecast.nc", "data.path=" .. file .. ".nc", "output=" .. file))
    end
    t.near(jobs.score("a", "model", "rmse", 1), jobs.score("b", "model", "rmse", 1), 1e-6)

    local function series(chosen) return ac.open({ path = { first, write("c.nc", way, chosen, 24) } }):read() end
    t.equal(series(SHUFFLED), series(USUAL))
    write("b.nc", way, { 5, 2, 3, 4 })
    t.contains(jobs.refused "data.path=b.nc", "b.nc is not on the grid that the model was trained on", "other_grid")
    jobs.run("data.path=b.nc", "other_grid=true")
  end)
end

t.test("a refusal names a station that only one has", function()
  write("a.nc", WAYS.names, USUAL)
  globes.train(FNO)
  write("b.nc", WAYS.names, { 1, 2, 3 })
  t.contains(jobs.refused "data.path=b.nc", 'station has "Kew" to "Bude" in 3 points', 'only the latter has "Wick"')
end)
