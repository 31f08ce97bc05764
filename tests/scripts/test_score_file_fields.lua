-- `autocast score`: other systems' names, levels and missing values.
local forecasts = require "forecasts"
local jobs = require "jobs"
local t = require "testing"

local LAT, LON = forecasts.LAT, forecasts.LON
local refused, scores = forecasts.refused, forecasts.scores
local TIME = { "time", { 0, 12 }, forecasts.SINCE }
local STEP = { "step", { 6, 12 }, "hours" }
local LEVELS = { "level", { 500, 850 }, "hPa" }
local OVER, TWO_LEADS = "time step lat lon", { 0.6, 1.2 }

local function biased(at) return forecasts.biased(at.time, at.step, at) end
local function zero() return 0 end

local function at_level(level)
  return function(at) return forecasts.biased(at.time, at.step, { lat = at.lat, lon = at.lon, level = level }) end
end

local function write(variables, ...) forecasts.write("other.nc", { TIME, STEP, LAT, LON, ... }, variables) end

local function scored_fields()
  local names = {}
  for _, row in ipairs(jobs.csv "scored/scores.csv") do
    if row.source == "model" and row.last_lead == 1 and row.field ~= "all" then names[#names + 1] = row.field end
  end
  return table.concat(names, " ")
end

t.test("rename pairs variables, and is checked", function()
  forecasts.data()
  write { { "2t", OVER, biased, "K" }, { "msl", OVER, zero }, { "lsm", "lat lon", zero } }
  t.contains(refused(), "other.nc", "its fields are 2t, msl", "rename")
  t.contains(scores(TWO_LEADS, 'rename={["2t"]="t"}'), "warning: msl is left out")
  scores(TWO_LEADS, "rename.2t=t")
  t.contains(refused "rename.mls=t", "other.nc", 'no variable or dimension "mls"', 'did you mean "msl"')
  t.contains(refused "rename.t=2t", "rename.2t=t")
  t.contains(refused("rename.2t=t", "rename.msl=t"), "both 2t and msl")
  t.contains(refused "rename=t", "rename: expected")
  t.contains(refused "rename.msl=3", "rename.msl: expected a name")
  t.contains(refused "data.fields=t", 'lacks "t"', "rename")
  write { { "t", OVER, zero, "K" }, { "corrected", OVER, biased, "K" } }
  scores(TWO_LEADS, "rename.corrected=t")
end)

t.test("rename says what dimensions are", function()
  forecasts.data()
  forecasts.write("other.nc", {
    { "issued", { 0, 12 }, forecasts.SINCE, as = "time" },
    { "fhour", { 6, 12 }, "hours", as = "step" },
    { "draw", { -1, 1 }, bare = true },
    { "row", { 60, 30, 0, -30 }, as = "lat" },
    { "column", LON[2], as = "lon" },
  }, { { "t", "draw issued fhour column row", function(at) return biased(at) + at.draw end } })
  t.contains(refused(), "dimension fhour (length 2)", "rename.fhour=")
  t.contains(refused "rename.fhour=lead", "dimension draw (length 2)")
  t.contains(scores(TWO_LEADS, "rename={fhour=lead,draw=member,row=lat,column=lon}"), "members 2")
end)

t.test("levels are matched by value and units", function()
  forecasts.data { level = LEVELS }
  local function in_pascals(at) return at_level(at.plev / 100)(at) end
  write({ { "t", "time plev step lat lon", in_pascals, "K" } }, { "plev", { 85000, 70000, 50000 }, "Pa" })
  t.contains(scores(TWO_LEADS), "t_70000 is left out")
  t.equal(scored_fields(), "t_500 t_850")
  scores(TWO_LEADS, "data.select={level=850}")
  t.equal(scored_fields(), "t")
  scores(TWO_LEADS, "data.fields=t_500")

  write({ { "temperature", "time step level lat lon", biased, "K" } }, { "level", { 850, 700 } })
  scores(TWO_LEADS, "rename.temperature=t")
  t.equal(scored_fields(), "t_850")
  t.contains(refused("rename.temperature=t", "data.select={level=500}"), "t_850, t_700", "level = 500 hPa")
  write({ { "t", "time step level lat lon", biased, "K" } }, { "level", { 500, 850 }, "m" })
  t.contains(refused(), "level = 500 m", "level = 500 hPa")
end)

t.test("a single level is matched, and refused if it is another", function()
  forecasts.data { level = LEVELS }
  local attributes = { units = "K", coordinates = "isobaricInhPa" }
  write({ { "t", OVER, biased, attributes } }, { "isobaricInhPa", 850, "hPa", as = "level" })
  scores(TWO_LEADS)
  t.equal(scored_fields(), "t_850")
  t.contains(refused "data.select={level=500}", "isobaricInhPa = 850 hPa", "level = 500 hPa", "data.select")
  write({ { "t", OVER, biased, attributes } }, { "isobaricInhPa", 700, "hPa", as = "level" })
  t.contains(refused(), "t (isobaricInhPa = 700 hPa)", "t_500, t_850")
  write({ { "t", "time step level lat lon", biased } }, { "level", { 500 }, "hPa" })
  scores(TWO_LEADS)
  t.equal(scored_fields(), "t_500")
  t.contains(refused "data.select={level=850}", "level = 500 hPa", "level = 850 hPa")
end)

t.test("a level may be in a name, and is not guessed where either side lacks it", function()
  forecasts.data { level = LEVELS }
  write { { "t_500", OVER, at_level(500) }, { "t_850", OVER, at_level(850) } }
  scores(TWO_LEADS)
  scores(TWO_LEADS, "data.select={level=850}")
  write { { "t", OVER, at_level(850) } }
  t.contains(refused(), "its fields are t,", "t_500, t_850")
  scores(TWO_LEADS, "rename.t=t_850")

  forecasts.data()
  local function second_is_right(at) return at.level == 850 and at_level(0)(at) or 0 end
  write({ { "t", "time step level lat lon", second_is_right } }, LEVELS)
  t.contains(refused(), "does not state the level of t", "rename.t_500=t")
  scores(TWO_LEADS, "rename.t_850=t")
end)

t.test("fields with and without levels are scored together, if their other dimensions agree", function()
  local function truth(at) return forecasts.truth(at.time, at) end
  local function surface(at) return forecasts.truth(at.time, { lat = at.lat, lon = at.lon }) end
  forecasts.write(
    "truth.nc",
    { { "time", forecasts.range(0, 24, 6), forecasts.SINCE }, LEVELS, LAT, LON },
    { { "t2m", "time lat lon", surface }, { "t", "time level lat lon", truth } }
  )
  write({ { "t", "step time level lon lat", biased }, { "t2m", OVER, at_level(0) } }, LEVELS)
  scores(TWO_LEADS)
  t.equal(scored_fields(), "t2m t_500 t_850")
  write(
    { { "t", "time step level lat lon", biased }, { "t2m", "number " .. OVER, zero } },
    LEVELS,
    { "number", { 1, 2 } }
  )
  t.contains(refused(), "t2m and t have different dimensions", "data.fields")
end)

t.test("a forecast that always lacks points is refused, until the data lack them too", function()
  local function truth(at) return forecasts.truth(at.time, at) end
  forecasts.write(
    "truth.nc",
    { { "time", forecasts.range(0, 24, 6), forecasts.SINCE }, LAT, LON },
    { { "t", "time lat lon", truth }, { "land", "lat lon", function(at) return at.lat == 60 and 1 or 0 end } }
  )
  write { { "t", OVER, function(at) return at.lat == 60 and -999 or biased(at) end, { _FillValue = -999 } } }
  t.contains(refused(), "other.nc", "t is missing in every frame at 6 of the 24 points", "data.mask", "data.region")
  scores(TWO_LEADS, "data.mask={field=land,keep={0,0.5}}")
  scores(TWO_LEADS, "data.region={lat={-30,30}}")
  write { { "t", OVER, function() return 0 / 0 end } }
  t.contains(refused(), "t is missing in every frame, wherever")
end)

t.test("a forecast that blows up is scored as such", function()
  forecasts.data()
  for text, bad in pairs { nan = 0 / 0, inf = math.huge } do
    write { { "t", OVER, function(at) return at.step == 12 and at.lat == 0 and bad or biased(at) end } }
    local errors = forecasts.errors()
    t.near(errors[1], 0.6, 1e-4)
    t.equal(errors[2], text)
    t.equal(forecasts.errors "data.time_stride=2", { text }) -- though its one sound lead is then not scored
  end
end)

t.test("a member that is always missing is pointed out", function()
  forecasts.data()
  local function value(at) return at.number == 2 and 0 / 0 or biased(at) end
  write({ { "t", "number " .. OVER, value } }, { "number", { 1, 2, 3 } })
  local errors, log = forecasts.errors()
  t.equal(errors, { "nan", "nan" })
  t.contains(log, "member 2 of 3 lacks values of t")
end)
