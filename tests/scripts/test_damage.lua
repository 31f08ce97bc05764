-- Damage anywhere in a run's saved state is refused with a remedy, or else changes nothing that is read.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function flipped(bytes, at)
  return bytes:sub(1, at - 1) .. string.char(bytes:byte(at) + 1 - bytes:byte(at) % 2 * 2) .. bytes:sub(at + 1)
end

-- Flips a bit where the file holds these bytes.
local function damage(name, part)
  local whole = t.read(name)
  t.write(name, flipped(whole, assert(whole:find(part, 1, true), "the file lacks that part") + #part - 1))
  return function() t.write(name, whole) end
end

local function first_numbers(name, dataset, format)
  local values = jobs.tensor(name, dataset):reshape({ -1 }):totable()
  return string.pack(format, table.unpack(values, 1, #format - 1))
end

-- HDF5 1.10 leaks an object header that it rejects.
local function refused(arguments)
  local command = 'ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0" %s %s'
  return (jobs.exits(2, t.shell(command:format(t.quote(t.program), arguments)))):match "error: .*"
end

local LAST, BEST, BIAS = "runs/job/checkpoints/last.h5", "runs/job/checkpoints/best.h5", "processor.lifting.fcs.0.bias"

t.test("one changed bit in weights, statistics, names, settings or the optimizer's state is refused", function()
  jobs.prepare "config.train.ema_decay = 0.5"
  jobs.exits(75, t.autocast("run", "job.lua", "train.time_limit=1e-9"))
  for _, part in ipairs {
    first_numbers(LAST, "weights/" .. BIAS, "<ff"),
    first_numbers(LAST, "resume/parameters/" .. BIAS, "<ff"),
    first_numbers(LAST, "resume/second_moment/" .. BIAS, "<ff"),
    first_numbers(LAST, "resume/progress", "<dddd"),
    first_numbers(LAST, "statistics/std", "<d"),
    '"width":4',
    '"units":"K',
    "output_std",
  } do
    local mend = damage(LAST, part)
    t.contains(refused "run job.lua", "last.h5", "damaged", "--fresh")
    mend()
  end
  t.contains(jobs.run(), "resuming after step 1")
end)

t.test("a damaged best.h5 names the way on, and a damaged calibration.h5 is made again", function()
  jobs.prepare "config.calibrate = {}"
  jobs.run()
  local mend = damage(BEST, first_numbers(BEST, "weights/" .. BIAS, "<ff"))
  t.contains(refused "run job.lua", "best.h5", "use=last")
  t.contains(refused("inspect " .. BEST), "best.h5", "damaged")
  t.raises(function() ac.load(t.path(BEST)) end, "best.h5", "damaged")
  mend()
  mend = damage(BEST, first_numbers(BEST, "calibration/margins", "<dd"))
  t.contains(refused("inspect " .. BEST), "best.h5", "damaged")
  mend()
  t.write(BEST, t.read(BEST):sub(1, -2))
  t.contains(refused "run job.lua", "best.h5", "truncated", "use=last")
  t.contains(refused("inspect " .. BEST), "best.h5", "truncated")
  jobs.run "use=last"
  damage("runs/job/calibration.h5", first_numbers("runs/job/calibration.h5", "calibration/margins", "<dd"))
  t.contains(jobs.run "use=last", "calibrate: running again, because calibration.h5 is not as it was written")
  os.remove(t.path "runs/job/calibration.h5")
  jobs.run "use=last"
end)

t.test("one changed bit in state.json does not have a model trained again", function()
  jobs.prepare()
  jobs.run()
  damage("runs/job/state.json", ',"train')
  t.contains(refused "run job.lua", "state.json is damaged", "--fresh")
end)
