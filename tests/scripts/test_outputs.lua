-- The formats of a forecast, compression, thinning and means. The job has 5 starts of 4 members, and 2 leads to a call.
local ac = require "autocast"
local cluster = require "cluster"
local ensembles = require "ensembles"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local PROGRAM = t.quote(t.program)
local NAMES = { netcdf = "forecast.nc", zarr = "forecast.zarr", series = "forecast.series" }

---@param edits? string
local function prepare(edits)
  ensembles.prepare([[
    config.evaluate, config.report, config.forecast.leads = nil, false, 8
    config.forecast.write = { "members", "mean", "spread" }
  ]] .. (edits or ""))
end

local function run_with(prefix, overrides)
  return t.shell(("%s %s run job.lua %s </dev/null"):format(prefix, PROGRAM, overrides or ""))
end

local function read(folder, name) return jobs.tensor(folder .. "/forecast.nc", name) end

local function same_files(a, b) jobs.exits(0, t.shell(("diff -r %s %s"):format(a, b))) end

local function chunk(path)
  local values = { ("f"):rep(48):unpack((assert(t.read(path), path))) }
  values[49] = nil
  return ac.tensor(values):reshape { 6, 8 }
end

t.test("every format has the same values, compressed or not", function()
  prepare()
  jobs.run "output=plain"
  local members, spread = read("plain", "temperature"), read("plain", "temperature_spread")
  jobs.run("output=packed", "forecast.compress=true")
  t.equal(jobs.list "packed", jobs.list "plain")
  t.equal(read("packed", "temperature"), members)
  t.equal(read("packed", "temperature_spread"), spread)

  for _, compress in ipairs { "false", "true" } do
    jobs.run("output=" .. compress, "forecast.format=series", "forecast.compress=" .. compress)
    local folder = compress .. "/forecast.series/"
    t.equal(select(2, jobs.list(folder):gsub("%.nc", "")), 25)
    t.equal(jobs.tensor(folder .. "start4_member3.nc", "temperature"), members[4][3])
    t.equal(jobs.tensor(folder .. "start5_summary.nc", "temperature_spread"), spread[5])
    t.equal(jobs.tensor(folder .. "start2_member1.nc", "time"), read("plain", "valid_time")[2])
  end

  jobs.run("output=zarr", "forecast.format=zarr")
  t.equal(chunk "zarr/forecast.zarr/temperature/3.2.6.0.0", members[4][3][7])
  t.equal(chunk "zarr/forecast.zarr/temperature_spread/4.1.0.0", spread[5][2])
  t.equal(("d"):unpack(t.read "zarr/forecast.zarr/valid_time/0.0", 8 * 9 + 1), read("plain", "valid_time")[2][2]:item())
  local metadata = require("autocast.core").from_json(t.read "zarr/forecast.zarr/.zmetadata").metadata
  t.equal(metadata["temperature/.zarray"].shape, { 5, 4, 8, 6, 8 })
  t.equal(metadata["temperature/.zarray"].chunks, { 1, 1, 1, 6, 8 })
  t.equal(metadata["temperature/.zattrs"]._ARRAY_DIMENSIONS, { "start", "member", "lead", "lat", "lon" })
  t.equal(metadata["temperature/.zattrs"].units, "K")

  jobs.run("output=blosc", "forecast.format=zarr", "forecast.compress=true")
  local scored = { "plain/forecast.nc", "blosc/forecast.zarr", "true/forecast.series/start1_member1.nc" }
  for i, path in ipairs(scored) do
    jobs.exits(0, t.autocast("score", path, "data.path=weather.nc", "output=scored" .. i))
  end
  t.equal(t.read "scored2/scores.csv", t.read "scored1/scores.csv")
  assert(jobs.score("scored3", "model", "rmse", 8, 8) > 0)
end)

t.test("thinning keeps the multiples, and is scored at those leads", function()
  prepare()
  jobs.run "output=all"
  t.contains(jobs.run("output=thin", "forecast.every=3"), "ends with lead 6")
  t.equal(read("thin", "lead"), { 3, 6 })
  t.equal(read("thin", "forecast_period"), { 3 * 3600, 6 * 3600 })
  for _, name in ipairs { "temperature_mean", "temperature_spread" } do
    t.equal(read("thin", name)[5][2], read("all", name)[5][6])
  end
  for _, folder in ipairs { "all", "thin" } do
    jobs.exits(0, t.autocast("score", folder .. "/forecast.nc", "data.path=weather.nc", "output=scored_" .. folder))
  end
  t.near(jobs.score("scored_thin", "model", "rmse", 6, 6), jobs.score("scored_all", "model", "rmse", 6, 6), 1e-6)
  t.contains(jobs.refused "forecast.every=9", "forecast.every", "would be 9")
  t.contains(jobs.refused "forecast.mean_over=9", "forecast.mean_over", "would be 9")
end)

t.test("means follow each other, overlap or leave gaps, and the spread is that of the members' means", function()
  prepare()
  jobs.run "output=all"
  local members, times = read("all", "temperature"), read("all", "valid_time")[3]:totable()
  for every, leads in pairs { [3] = { 3, 6 }, [2] = { 4, 6, 8 }, [4] = { 4, 8 } } do
    local folder = "every" .. every
    jobs.run("output=" .. folder, "forecast.mean_over=3", "forecast.every=" .. (every == 3 and "false" or every))
    t.equal(read(folder, "lead"), leads)
    for i, lead in ipairs(leads) do
      local means = members[3]:slice(2, lead - 2, lead):mean(2)
      t.near(read(folder, "temperature")[3][2][i], means[2], 1e-4)
      t.near(read(folder, "temperature_mean")[3][i], means:mean(1), 1e-4)
      local deviations = means - means:mean(1)
      t.near(read(folder, "temperature_spread")[3][i], ((deviations * deviations):sum(1) / 3):sqrt(), 1e-4)
      t.equal(read(folder, "valid_time_bnds")[3][i], { times[lead - 2], times[lead] })
      t.equal(read(folder, "valid_time")[3][i]:item(), times[lead - 1])
    end
  end
  t.contains(t.read "every3/forecast.nc", "time: mean realization: standard_deviation")
  t.contains(jobs.exits(2, t.autocast("score", "every3/forecast.nc", "data.path=weather.nc")), "means over 3 leads")
end)

t.test("bounds are those of the leads that are kept, and means have none", function()
  prepare [[
    config.forecast.write, config.forecast.leads, config.forecast.starts = nil, 4, { 52 }
    config.calibrate = { levels = { 0.5, 0.8 } }
  ]]
  jobs.run()
  local upper = read("runs/job", "temperature_upper")[1][2][4]
  jobs.run("forecast.every=2", "forecast.format=series")
  t.equal(jobs.tensor("runs/job/forecast.series/start1_summary.nc", "temperature_upper")[2][2], upper)
  t.contains(jobs.run "forecast.mean_over=2", "no bounds are written")
  jobs.lacks(t.read "runs/job/forecast.nc", "temperature_upper")
  t.contains(jobs.refused("forecast.mean_over=2", "forecast.write=bounds"), "do not hold for their means")
end)

t.test("stops and kills in the middle of means change no byte", function()
  prepare "config.forecast.mean_over, config.forecast.every, config.forecast.compress = 4, 3, true"
  for format, name in pairs(NAMES) do
    local settings = ("forecast.format=%s output=%s"):format(format, format)
    jobs.exits(0, run_with("", settings .. "_unbroken"))
    jobs.exits(75, run_with(ensembles.signal("TERM", 2), settings))
    jobs.exits(75, run_with(ensembles.signal("TERM", 3), settings))
    jobs.exits(137, run_with(ensembles.signal("KILL", 3), settings))
    assert(not jobs.exists(format .. "/" .. name))
    t.contains(jobs.exits(0, run_with("", settings)), "forecast: resuming")
    same_files(format .. "/" .. name, format .. "_unbroken/" .. name)
    t.equal(jobs.list(format), jobs.list(format .. "_unbroken"))
  end
end)

t.test("a chunk that is lost or damaged is noticed, and one left under other settings is removed", function()
  prepare 'config.forecast.format = "zarr"'
  jobs.run "output=unbroken"
  jobs.exits(75, run_with(ensembles.signal("TERM", 2)))
  t.shell "cp -r runs stopped"
  for _, damage in ipairs { "rm %s", "echo >%s" } do
    t.shell "rm -r runs && cp -r stopped runs"
    jobs.exits(0, t.shell(damage:format "runs/job/forecast.zarr.partial/chunks/temperature/1.2.3.0.0"))
    t.contains(jobs.run(), "forecast: starting again")
    same_files("runs/job/forecast.zarr", "unbroken/forecast.zarr")
  end
  t.shell "rm -r runs && cp -r stopped runs"
  jobs.run "forecast.format=netcdf"
  jobs.lacks(jobs.list "runs/job", "zarr")
end)

t.test("ranks write the same files, on NFS too, and may go on with other ranks' means", function()
  prepare "config.forecast.mean_over, config.forecast.compress = 3, true"
  local nfs = ("%s env FILE_SYSTEM=0x6969 %s "):format(ranks.launcher(3), cluster.preload("file_system", "nodes"))
  jobs.exits(0, run_with(ranks.launcher(3), "output=unbroken"))
  jobs.exits(75, run_with(nfs .. ensembles.signal("TERM", 1)))
  t.shell "cp -r runs/job alone"
  t.contains(jobs.exits(0, run_with(nfs)), "forecast: resuming")
  same_files("runs/job/forecast.nc", "unbroken/forecast.nc")
  t.contains(jobs.run "output=alone", "forecast: resuming")
  jobs.run "output=one"
  for _, name in ipairs { "temperature", "temperature_spread" } do
    t.near(read("alone", name), read("one", name), 1e-3)
    t.near(read("unbroken", name), read("one", name), 1e-3)
  end
end)

t.test("a forecast that is a folder is kept, moved aside and protected as a file is", function()
  prepare 'config.forecast.format, config.forecast.starts = "series", { 41 }'
  jobs.run()
  t.contains(jobs.run(), "forecast: finished earlier")
  t.shell "cp -r runs/job/forecast.series first"
  local member = "runs/job/forecast.series/start1_member1.nc"
  local settings = { "data.path=" .. member, "data.split=false", "data.forcings={}", "forecast.starts=-1" }
  t.contains(jobs.refused(table.unpack(settings)), "would replace it")

  t.write(member, t.read(member):gsub("autocast", "Autocast", 1))
  t.contains(jobs.run(), "forecast.series is not as it was written")
  t.contains(t.read "runs/job/earlier/1/forecast.series/start1_member1.nc", "Autocast")
  t.shell "mkdir runs/job/forecast.zarr && echo mine >runs/job/forecast.zarr/notes"
  t.contains(jobs.run "forecast.format=zarr", "forecast.format was", "no stage of this folder wrote it")
  same_files("runs/job/earlier/2/forecast.series", "first")
  t.equal(t.read "runs/job/earlier/2/forecast.zarr/notes", "mine\n")
  assert(not jobs.exists "runs/job/forecast.series")
  t.shell "mkdir -p other/forecast.zarr"
  t.contains(jobs.refused "output=other", "its forecast.zarr would be overwritten")
end)

t.test("the disk is checked for the leads that are kept, and need not hold a series twice", function()
  prepare 'config.forecast.format = "series"'
  t.contains(jobs.exits(2, run_with "AUTOCAST_DISK=40K"), "46.1 kB for runs/job/forecast.series")
  t.contains(jobs.exits(0, run_with("AUTOCAST_DISK=40K", "forecast.every=2")), "moved into place")
  jobs.lacks(jobs.run("output=roomy", "forecast.every=2"), "moved into place")
  same_files("runs/job/forecast.series", "roomy/forecast.series")
end)

t.test("a mean of months that are stamped on their first days is dated in the middle month", function()
  local days, values = { 0, 31 }, { 1, 2, 2, 1 }
  for month = 3, 14 do
    days[month] = days[month - 1] + ({ 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 })[(month - 2) % 12 + 1]
    values[2 * month - 1], values[2 * month] = math.sin(month), math.cos(month)
  end
  local variables = { { "time", { "time" }, days, "days since 1970-01-01" }, { "u", { "time", "x" }, values, "m" } }
  t.write("months.nc", require "netcdf"({ { "time", 14 }, { "x", 2 } }, variables))
  jobs.config [[
    config.data, config.train, config.evaluate = { path = "months.nc" }, nil, nil
    config.processor.modes, config.forecast = { 2 }, { starts = { 2 }, leads = 3, mean_over = 3 }]]
  jobs.run()
  t.equal(jobs.tensor("runs/job/forecast.nc", "valid_time"), { { (31 + 28 + 31) * 86400 } })
end)
