-- `autocast check`: validates a config and its data, and measures what the run would cost. It writes only to
-- data.simulator_cache.
local config = require "autocast.config"
local core = require "autocast.core"
local jobs = require "autocast.run.plan"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local room = require "autocast.run.capacity"
local simulation = require "autocast.run.simulation"
local sweeps = require "autocast.config.sweep"

---@param trainer any
---@return number seconds
local function time_step(trainer)
  local fitted = trainer:sizes().fitted -- its one step is a whole pass over the data
  if not fitted then trainer:step() end -- warms up
  local times, started = {}, core.clock()
  repeat
    local before = core.clock()
    trainer:step()
    times[#times + 1] = core.clock() - before
  until fitted or #times == 5 or core.clock() - started > 2
  table.sort(times)
  return times[math.ceil(#times / 2)]
end

---@param checked table
local function report(checked)
  local job = jobs.plan(checked)
  local settings, processor = job.config, job.model.architecture.processor
  room.check(job)
  simulation.keep(job.data, settings.data)
  if not settings.checkpoint then core.prepare(settings, job.data, job.model) end
  print(table.concat(jobs.describe(job), "\n"))
  local grid, layout = table.concat(job.data.grid, ", "), job.model.layout
  print(
    ("shapes: inputs [batch, %d, %s, %d], outputs [batch, %d, %s, %d]"):format(
      layout.inputs,
      grid,
      #layout.fields,
      layout.outputs,
      grid,
      #job.data.fields
    )
  )
  if processor then
    print(
      ("  processor: %d channel%s in, %d out, cond %d, %s"):format(
        processor.in_channels,
        processor.in_channels == 1 and "" or "s",
        processor.out_channels,
        processor.cond,
        processor.noise and "noise " .. processor.noise or ("sampling steps %d"):format(processor.steps)
      )
    )
  end
  for _, stage in ipairs { "calibrate", "evaluate", "forecast" } do
    if job[stage] then print(("time to %s: about %s"):format(stage, log.duration(job[stage]:estimate()))) end
  end
  if job.coding then core.prepare(job.coding.config, job.data, job.coding.model) end
  for _, stage in ipairs(jobs.TRAINING_STAGES) do
    if job[stage] then
      local seconds = time_step(job[stage])
      local total = log.duration(seconds * job[stage]:sizes().steps)
      local what = stage == "train" and "" or " the autoencoder"
      print(("time to train%s: %s per step, about %s in all"):format(what, log.duration(seconds), total))
    end
  end
  if ranks.count() > 1 then print "these figures are for one rank doing all the work" end
  print(("memory: %s of tensors at the peak"):format(core.format_bytes(core.memory().peak)))
  jobs.close(job)
end

---@param path string
---@param overrides string[]
return function(path, overrides)
  local draft = config.draft(path, overrides)
  local sweep = sweeps.of(draft)
  if not sweep then return report((config.load(draft))) end
  sweep:check(function(checked, point)
    print(("point %s"):format(point.name))
    report(checked)
    print()
    collectgarbage()
  end)
  print(("sweep: %d points in %s; each peak of memory is the highest so far"):format(#sweep.points, sweep.folder))
end
