-- A run replaces only what it made and can make again from the same config.
local jobs = require "jobs"
local t = require "testing"

local NAMES = [[config.source.lua config.lua latents.bin stopped forecast.nc.progress scores.csv.progress
  calibration.h5.progress report.html findings.txt forecast.nc scores.csv horizons.csv]]

t.test("a folder that holds any name that a run writes is not taken", function()
  jobs.prepare()
  for name in (NAMES .. " forecast.nc.partial config.previous.lua tensorboard code"):gmatch "%S+" do
    t.shell("rm -rf mine && mkdir mine && echo precious >mine/" .. name)
    t.contains(jobs.refused "output=mine", "not a run folder", name)
    t.equal({ jobs.list "mine", t.read("mine/" .. name) }, { name, "precious\n" })
  end
end)

t.test("in a run folder, files that no run wrote are moved aside", function()
  jobs.prepare()
  jobs.run("evaluate=false", "forecast=false")
  for name in NAMES:gmatch "%S+" do
    t.write("runs/job/" .. name, "my " .. name)
  end
  jobs.run()
  for name in NAMES:gmatch "%S+" do
    t.equal(t.read("runs/job/earlier/1/" .. name), "my " .. name)
    t.contains(t.read "runs/job/earlier/1/why.txt", name)
  end
  jobs.run()
  t.equal(jobs.list "runs/job/earlier", "1")
end)

t.test("a finished forecast is kept, with its config, when another is asked for", function()
  jobs.prepare()
  jobs.run()
  local hindcast, config = t.read "runs/job/forecast.nc", t.read "runs/job/config.lua"
  t.contains(jobs.run "forecast.starts=-1", "moved forecast.nc to runs/job/earlier/1")
  t.equal(jobs.list "runs/job/earlier/1", "config.lua config.source.lua forecast.nc why.txt")
  t.equal({ t.read "runs/job/earlier/1/forecast.nc", t.read "runs/job/earlier/1/config.lua" }, { hindcast, config })
  assert(t.read "runs/job/forecast.nc" ~= hindcast)
end)

t.test("a run does not write over its input", function()
  jobs.prepare()
  jobs.run "output=trained"
  jobs.config "config.checkpoint, config.processor, config.train = 'trained/checkpoints/best.h5', nil, nil"
  jobs.run()
  t.shell "cp weather.nc runs/job/forecast.nc && ln -s runs/job/forecast.nc link.nc"
  for _, path in ipairs { "runs/job/forecast.nc", "link.nc" } do
    t.contains(jobs.refused("data.path=" .. path), "this run reads " .. path, "would replace it")
  end
  t.equal(t.read "runs/job/forecast.nc", t.read "weather.nc")
end)

t.test("a run does not write among its data", function()
  jobs.prepare()
  t.shell "mkdir data && mv weather.nc data && ln -s data alias"
  for _, path in ipairs { "data", "data/", "alias", "data/*.nc", "d*a/*.{nc,nc4}" } do
    t.contains(jobs.refused("data.path=" .. path, "output=./data/"), "would become a part of data.path")
  end
  t.contains(jobs.refused("data.path=data", "output=data/train"), "would become a part of data.path")
  t.equal(jobs.list "data", "weather.nc")
  jobs.run("data.path=data", "output=data/run")
  jobs.run("data.path=data/w*.nc", "output=data")
  t.contains(jobs.run("data.path=data/w*.nc", "output=data"), "forecast: finished earlier")
end)
