-- `autocast score`: how other systems state their starts and leads.
local building = require "building"
local forecasts = require "forecasts"
local jobs = require "jobs"
local t = require "testing"

local SINCE, LAT, LON = forecasts.SINCE, forecasts.LAT, forecasts.LON
local range, refused, scores = forecasts.range, forecasts.refused, forecasts.scores
local REFERENCE = { units = SINCE, standard_name = "forecast_reference_time" }
local TWO_LEADS = { 0.6, 1.2 }

local function by_start(at) return forecasts.biased(at.start, at.lead, at) end
local function by_valid_time(at) return forecasts.biased(at.valid - at.lead, at.lead, at) end
local function between(at) return forecasts.biased(at.start, at.valid - at.start, at) end

-- The field t over these coordinates and `dimensions`, and further variables.
local function write(coordinates, dimensions, value, ...)
  forecasts.write("other.nc", { LAT, LON, table.unpack(coordinates) }, { { "t", dimensions, value, "K" }, ... })
end

-- `hours` is the length of a lead's unit.
local function write_leads(leads, units, hours, ...)
  local function value(at) return forecasts.biased(at.start, at.step * (hours or 1), at) end
  write({ { "time", { 0, 12 }, SINCE, as = "start" }, { "step", leads, units } }, "time step lat lon", value, ...)
end

t.test("starts, leads and members go by their usual names, in any order", function()
  forecasts.data()
  for _, names in ipairs {
    { "time", "prediction_timedelta", "number" },
    { "init_time", "lead_time", "ensemble" },
    { "forecast_reference_time", "forecast_period", "realization" },
    { "S", "L", "M" },
  } do
    local function value(at) return by_start(at) + at.member end
    write({
      { names[1], { 12, 0, 6 }, SINCE, as = "start" },
      { names[2], { 12, 6 }, "hours", as = "lead" },
      { names[3], { -2, 0, 2 }, as = "member" },
      { "batch", { 0 }, bare = true },
    }, ("lon %s batch %s lat %s"):format(names[2], names[3], names[1]), value)
    t.contains(scores(TWO_LEADS), "starts 3, leads 2, members 3")
  end
end)

t.test("cfgrib's single run has a scalar start, and its lead 0 is dropped quietly", function()
  forecasts.data()
  local valid = { "valid_time", "step", function(at) return at.start + at.lead end, SINCE }
  local step = { "step", { 0, 6, 12 }, "hours", as = "lead" }
  write({ { "time", 12, REFERENCE, as = "start" }, step, { "number", 0 } }, "step lat lon", by_start, valid)
  local log = scores(TWO_LEADS)
  t.contains(log, "starts 1, leads 2, members 1")
  jobs.lacks(log, "left out")
end)

t.test("one step may serve many starts, or just one", function()
  forecasts.data()
  local step = { "step", 12, "hours", as = "lead" }
  write({ { "time", { 0, 6, 18 }, SINCE, as = "start" }, step }, "time lat lon", by_start)
  t.contains(scores { [2] = 1.2 }, "starts 3")
  write({ { "time", 6, REFERENCE, as = "start" }, step }, "lat lon", by_start)
  t.contains(scores { [2] = 1.2 }, "starts 1")
end)

t.test("a dimension of valid times goes with a start or with leads", function()
  forecasts.data()
  local time = { "time", { 12, 18, 24 }, { units = SINCE, standard_name = "time" }, as = "valid" }
  write({ time, { "forecast_reference_time", 12, SINCE, as = "start" } }, "time lat lon", between)
  t.contains(scores(TWO_LEADS), "starts 1")
  write(
    { time, { "reftime", { 12 }, SINCE } },
    "time lat lon",
    function(at) return forecasts.biased(12, at.valid - 12, at) end
  )
  t.contains(scores(TWO_LEADS), "starts 1")
  local period = { "forecast_period", "time", function(at) return at.valid - 12 end, "hours" }
  write({ time }, "time lat lon", function(at) return forecasts.biased(12, at.valid - 12, at) end, period)
  t.contains(scores(TWO_LEADS), "starts 1")
  local lead = { "lead_time", { 6, 12 }, "hours", as = "lead" }
  write({ { "valid_time", { 18, 24 }, SINCE, as = "valid" }, lead }, "valid_time lead_time lat lon", by_valid_time)
  t.contains(scores(TWO_LEADS), "starts 3")
end)

t.test("runs may follow each other along one dimension", function()
  forecasts.data()
  local starts, leads = { 0, 0, 6, 6 }, { 6, 12, 6, 12 }
  write(
    { { "record", range(1, 4), bare = true } },
    "record lat lon",
    function(at) return forecasts.biased(starts[at.record], leads[at.record], at) end,
    { "issued", "record", function(at) return starts[at.record] end, REFERENCE },
    { "forecast_period", "record", function(at) return leads[at.record] end, "hours" }
  )
  t.contains(scores(TWO_LEADS), "starts 2")
end)

t.test("GraphCast's time is the lead, and its batch holds the starts", function()
  forecasts.data()
  local batch = { "batch", { 6, 18 }, as = "start", bare = true }
  local dates = { "datetime", "batch time", function(at) return at.start + at.lead end, SINCE }
  write({ batch, { "time", { -6, 0, 6, 12 }, "hours", as = "lead" } }, "time batch lat lon", by_start, dates)
  t.contains(scores(TWO_LEADS), "starts 2", "2 of 6 frames are left out, since they lie before their start")
end)

t.test("a time that could be the start or the valid time is not guessed", function()
  forecasts.data()
  local time = { "time", { 12, 18 }, { units = SINCE, standard_name = "time" }, as = "valid" }
  write({ time, { "step", 12, "hours", as = "lead" } }, "time lat lon", by_valid_time)
  t.contains(refused(), "other.nc", "rename.time=start", "rename.time=valid_time")
  scores({ [2] = 1.2 }, "rename.time=valid_time")
  write({ time, { "step", { 6, 12 }, "hours", as = "lead" } }, "time step lat lon", by_valid_time)
  t.contains(refused(), "rename.time=start", "rename.time=valid_time")
  scores(TWO_LEADS, "rename.time=valid_time")
  write({ time }, "time lat lon", function(at) return forecasts.truth(at.valid, at) end)
  t.contains(refused(), "time is its only time coordinate", "forecast_reference_time")
end)

t.test("starts must be dates, unless they are said to be frames", function()
  forecasts.data()
  local function value(at) return forecasts.biased(6 * (at.time - 1), at.lead, at) end
  write({ { "time", { 1, 3 } }, { "step", { 6, 12 }, "hours", as = "lead" } }, "time step lat lon", value)
  t.contains(refused(), "starts in time are not dates", "rename.time=frame")
  scores(TWO_LEADS, "rename.time=frame")
end)

t.test("leads may be in any unit of time", function()
  forecasts.data()
  for units, hours in pairs { days = 24, minutes = 1 / 60, seconds = 1 / 3600, nanoseconds = 1 / 3.6e12, h = 1 } do
    write_leads({ 0, 6 / hours, 12 / hours }, units, hours)
    scores(TWO_LEADS)
  end
end)

t.test("leads without units are refused on dated data", function()
  forecasts.data()
  for _, leads in ipairs { { 0, 6, 12 }, { 6, 12 }, { 0, 1, 2 }, { 1, 3 }, { 1, 2 } } do
    write_leads(leads)
    t.contains(refused(), "other.nc", "step (", "has no units", '"hours"', "ncatted -a units,step")
  end
  write_leads({ 0, 1, 3 }, "1", 6)
  scores { 0.6, [3] = 1.8 }
  local step = { "step", { 6, 12 }, as = "lead", bare = true }
  write({ { "time", { 0 }, SINCE, as = "start" }, step }, "time step lat lon", by_start)
  t.contains(refused(), "step has no coordinate")
end)

t.test("valid_time gives such leads their meaning, and must agree with others", function()
  forecasts.data()
  local function valid(hours)
    return { "valid_time", "step time", function(at) return at.start + hours * at.step end, SINCE }
  end
  write_leads({ 0, 6, 12 }, nil, 1, valid(1))
  scores(TWO_LEADS)
  write_leads({ 1, 2 }, nil, 12, valid(12))
  scores { [2] = 1.2, [4] = 2.4 }
  write_leads({ 6, 12 }, "hours", 1, valid(2))
  t.contains(refused(), "a lead of 6 hours do not add up to 2020-01-01T12:00:00")
end)

t.test("leads that are finer or coarser than the data are scored on the data's frames", function()
  forecasts.data()
  write_leads(range(0, 12, 3), "hours")
  t.contains(scores(TWO_LEADS), "4 of 8 frames are left out", "step is 6 hours")
  write_leads({ 12, 24 }, "hours")
  t.contains(scores { [2] = 1.2, [4] = 2.4 }, "data.time_stride=2")
  scores({ 1.2, 2.4 }, "data.time_stride=2")
  write_leads({ 1, 2 }, "hours")
  t.contains(refused(), "fall between the frames", "6 hours")
  write_leads({ 600 }, "hours")
  t.contains(refused(), "beyond the end", "2020-01-04")
  write_leads({ 0 }, "hours")
  t.contains(refused(), "no lead after the start")
end)

t.test("leads that count frames of another length name the stride that fits", function()
  forecasts.data()
  write_leads({ 1, 2 }, { units = "1", step = "12 hours" }, 12)
  t.contains(refused(), "time step is 12 hours", "data.time_stride=2")
  t.contains(refused "data.time_stride=4", "data.time_stride=2")
  scores({ 1.2, 2.4 }, "data.time_stride=2")
end)

t.test("means over other periods than the data's are refused", function()
  forecasts.data()
  local function write_means(length)
    local step = { "step", { 12, 24 }, { units = "hours", bounds = "edges" }, as = "lead" }
    local edges = { "edges", "step ends", function(at) return at.lead + at.ends end }
    local ends = { "ends", { -length, 0 }, bare = true }
    write({ { "time", 0, REFERENCE, as = "start" }, step, ends }, "step lat lon", by_start, edges)
  end
  write_means(12)
  t.contains(refused(), "stands for 12 hours", "6 hours", "data.time_stride=2")
  write_means(6)
  scores { [2] = 1.2, [4] = 2.4 }
end)

t.test("daily means may be dated at noon, half a day after their start", function()
  forecasts.data { hours = range(12, 132, 24) }
  local function value(at) return forecasts.biased(at.S, 24 * at.L, at) end
  write({ { "S", { 24, 48 }, SINCE }, { "L", { 0.5, 1.5 }, "days" } }, "S L lat lon", value)
  t.contains(scores { 1.2, 3.6 }, "middles of periods")
  t.near(jobs.score("scored", "persistence", "mae", 1), 24, 1e-4)
end)

t.test("monthly data take leads in months or in days", function()
  local days = { 0, 31, 60, 91, 121, 152, 182 }
  local function write_monthly(shift)
    local stamps = {}
    for i, day in ipairs(days) do
      stamps[i] = day + shift
    end
    local function month(at) return math.floor(at.time / 29.9) end
    local time = { "time", stamps, "days since 2020-01-01" }
    forecasts.write("truth.nc", { time, LAT, LON }, { { "t", "time lat lon", month, "K" } })
  end
  -- It is too high by its lead in months.
  local function write_seasonal(leads, units, months)
    local function value(at) return math.floor(at.time / 29.9) + months(at.step) end
    local time = { "time", { 31, 60 }, "days since 2020-01-01" }
    write({ time, { "step", leads, units } }, "time step lat lon", value)
  end
  write_monthly(0)
  write_seasonal({ 0, 1, 3 }, "months", function(lead) return 2 * lead end)
  t.contains(scores { 1, [3] = 3 }, "lead 1 of the first start is the data's frame at 2020-03-01")
  write_seasonal({ 30, 60, 90 }, "days", function(lead) return 2 * lead / 30 end)
  scores { 1, 2, 3 }
  write_seasonal(range(1, 31), "days", math.abs)
  t.contains(refused(), "not whole months", "average the forecast over months")
  write_monthly(15)
  write_seasonal({ 0.5, 1.5 }, "months", function(lead) return 2 * lead end)
  scores { 1, 2 }
  forecasts.data()
  t.contains(refused(), "leads are in months", "6 hours")
end)

t.test("starts are dated in any of the ways that data are", function()
  forecasts.data()
  local step = { "step", { 6, 12 }, "hours", as = "lead" }
  local function single(days) return (string.unpack("f", string.pack("f", days))) end
  for units, start in pairs {
    ["hours after 2020-01-01"] = 12,
    ["day as %Y%m%d.%f"] = 20200101.5,
    ["months since 2019-12-01"] = 1 + 0.5 / 31,
    ["days since 1900-01-01 01:00"] = single(43829 + 11 / 24),
  } do
    local function value(at) return forecasts.biased(12, at.lead, at) end
    write({ { "time", { start }, units }, step }, "time step lat lon", value)
    scores(TWO_LEADS)
  end
end)

t.test("without dates, starts and leads count frames from 1", function()
  local function frame(at) return forecasts.truth(at.time, at) end
  local time = { "time", range(1, 8), bare = true }
  forecasts.write("truth.nc", { time, LAT, LON }, { { "t", "time lat lon", frame, "K" } })
  local function write_frames(starts, leads)
    write({ { "start", starts }, { "lead", leads } }, "start lead lat lon", by_start)
  end
  write_frames({ 1, 4 }, { 1, 3 })
  scores { 0.1, [3] = 0.3 }
  write_frames({ 1, 4 }, { 0, 1 })
  t.contains(refused(), "lead (0 to 1) has no units", 'units "1"')
  write_frames({ 0, 4 }, { 1, 2 })
  t.contains(refused(), "start (0 to 4) does not count frames from 1")
end)

t.test("a forecast that is a copy of the truth is doubted", function()
  forecasts.data()
  local function copy(at) return forecasts.truth(at.start + at.lead, at) + (at.lead > 6 and 1 or 0) end
  local leads = { "step", { 6, 12 }, "hours", as = "lead" }
  write({ { "time", { 0, 12 }, SINCE, as = "start" }, leads }, "time step lat lon", copy)
  scores { 0, 1 }
  t.contains(t.read "scored/findings.txt", "t equals the truth at lead 1 (6 hours)")
end)

t.test("messages that a GRIB forecast lacks are left out, and are no blow-up", function()
  if not building.has_plugin "grib" then t.skip "this build has no GRIB plug-in" end
  -- Its messages are the steps 0, 6 and 12 of the runs from 00 and 12 hours. The later run is higher by 20.
  local runs = t.read(t.data "formats/grib/steps.grib")
  local function messages(which, parameter)
    return (
      which:gsub(".", function(index)
        local message = runs:sub(132 * index + 1, 132 * index + 132)
        return message:sub(1, 16) .. string.char(parameter) .. message:sub(18)
      end)
    )
  end
  local function score(status, t2m, d2m)
    t.write("runs.grib", messages(t2m, 167) .. messages(d2m, 168))
    local command = "XDG_CACHE_HOME=$PWD %s score runs.grib data.path=truth.grib scores=mae output=scored"
    return (jobs.exits(status, t.shell(command:format(t.quote(t.program)))))
  end
  t.write("truth.grib", messages("01345", 167) .. messages("01345", 168))
  jobs.lacks(score(0, "01234", "01234"), "left out")
  t.near(jobs.score("scored", "model", "mae", 2), 20, 1e-3)
  score(0, "012345", "01234")
  t.near(jobs.score("scored", "model", "mae", 2), 20, 1e-3)
  t.contains(t.read "scored/findings.txt", "1 of 4 frames are left out", "lacks some of their fields")
  t.contains(score(2, "0134", "0235"), "none of its leads has all of its fields")
end)
