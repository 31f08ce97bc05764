-- Thinned, cropped and coarsened data; reading ahead; and augmentation in a run.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

t.test("a view gives every n-th frame, a box, and block means", function()
  local path = jobs.weather "weather.nc"
  local whole = ac.open({ path = path }):read(1, 1, -1)
  local thinned = ac.open { path = path, time_stride = 7 }
  t.equal({ thinned:length(1), thinned.step }, { 9, "7 hours" })
  t.equal(thinned:read(1, 2, 3), ac.stack({ whole[8], whole[15] }, 1))
  local box = whole:slice(2, 2, 5):slice(3, 3, 8)
  t.equal(ac.open({ path = path, crop = { { 2, -2 }, { 3, 8 } } }):read(1, 1, -1), box)
  t.equal(ac.open({ path = path, crop = { lon = { 3, -1 } } }):read(1, 1, -1), whole:slice(3, 3, 8))
  local coarse = ac.open { path = path, crop = { { 2, 5 }, { 3, 8 } }, coarsen = { 2, 3 } }
  t.near(coarse:read(1, 1, -1), box:reshape({ 60, 2, 2, 2, 3, 1 }):mean { 3, 5 }, 1e-4)
end)

t.test("a block's mean leaves out missing points, and constants are coarsened too", function()
  local nan = 0 / 0
  local line = ac.tensor { 1, nan, nan, nan, 3, 5 }
  ac.write(t.path "d.h5", {
    data = line:reshape({ 1, 1, 6, 1 }):broadcast_to { 1, 2, 6, 1 },
    constant_fields = ac.arange(1, 6):cast("float32"):reshape { 1, 6, 1 },
  })
  local sample = ac.dataset({ path = t.path "d.h5", coarsen = 2 })[1]
  t.equal(sample.input_fields:reshape { 3 }, { 1, nan, 4 })
  t.equal(sample.constant_fields:reshape { 3 }, { 1.5, 3.5, 5.5 })
end)

t.test("a view that does not fit is refused", function()
  local path = jobs.weather "weather.nc"
  for problem, keys in pairs {
    ["does not lie within the 6 points of lat"] = { crop = { lat = { 2, 7 } } },
    ['has no axis "x"'] = { crop = { x = { 1, 2 } } },
    ["give a range for each"] = { crop = { 1, 2 } },
    ["counted from 1"] = { crop = { lat = { 0, 2 } } },
    ["4 does not divide the 6 points of lat"] = { coarsen = 4 },
    ["give one number, or one for each"] = { coarsen = { 1, 1, 1 } },
  } do
    keys.path = path
    t.raises(function() ac.open(keys) end, problem)
  end
end)

t.test("a forecast from a view has its times and coordinates", function()
  jobs.prepare "config.data.split, config.evaluate, config.forecast = nil, nil, { starts = { 3 }, leads = 2 }"
  jobs.run("data.time_stride=2", "data.crop={lon={3,6}}", "data.coarsen=2")
  t.equal(jobs.tensor("runs/job/forecast.nc", "lon"), { 112.5, 202.5 })
  local times = jobs.tensor("runs/job/forecast.nc", "valid_time")[1]
  local start = jobs.tensor("runs/job/forecast.nc", "start"):item()
  t.equal((times[2]:item() - start) / (times[1]:item() - start), 2)
  t.contains(t.read "runs/job/log.txt", "30 frames, grid 3 x 2, time step 2 hours")
end)

t.test("training is the same whether frames are kept or read ahead, and augmentation resumes", function()
  jobs.prepare "config.train.augment, config.train.validate_every = { flip = 'lon', roll = true }, 2"
  jobs.run "output=kept"
  jobs.exits(75, t.autocast("run", "job.lua", "output=ahead", "data.cache_megabytes=0", "train.time_limit=0.0001"))
  jobs.run("output=ahead", "data.cache_megabytes=0.002")
  jobs.run("output=none", "data.cache_megabytes=0")
  jobs.run("output=plain", "train.augment=false")
  local expected = jobs.weights "kept/checkpoints/last.h5"
  t.equal(jobs.weights "ahead/checkpoints/last.h5", expected)
  t.equal(jobs.weights "none/checkpoints/last.h5", expected)
  t.raises(function() t.equal(jobs.weights "plain/checkpoints/last.h5", expected) end, "the value")
end)
