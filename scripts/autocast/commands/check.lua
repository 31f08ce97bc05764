-- `autocast check`: validates a config and its data, and measures what the run would cost. It writes only to
-- data.simulator_cache.
local config = require "autocast.config"
local core = require "autocast.core"
local description = require "autocast.run.description"
local plans = require "autocast.run.plan"
local draft_of = require "autocast.run.automatic"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local capacity = require "autocast.run.capacity"
local screening = require "autocast.run.screening"
local simulation = require "autocast.run.simulation"
local sweeps = require "autocast.config.sweep"

---@param checked table
local function report(checked)
  local plan = plans.new(checked)
  local settings, processor = plan.config, plan.model.architecture.processor
  capacity.check(plan)
  simulation.keep(plan.data, settings.data)
  screening.all(plan)
  if not config.borrows(settings) then core.prepare(settings, plan.data, plan.model) end
  print(table.concat(description.of_plan(plan), "\n"))
  local grid, layout = table.concat(plan.data.grid, ", "), plan.model.layout
  print(
    ("shapes: inputs [batch, %d, %s, %d], outputs [batch, %d, %s, %d]"):format(
      layout.inputs,
      grid,
      #layout.fields,
      layout.outputs,
      grid,
      #plan.data.fields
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
    if plan[stage] then print(("time to %s: about %s"):format(stage, log.duration(plan[stage]:estimate()))) end
  end
  if plan.pretraining then core.prepare(plan.pretraining.config, plan.data, plan.pretraining.model) end
  for _, stage in ipairs(plans.TRAINING_STAGES) do
    if plan[stage] then
      local total = plan[stage]:estimate()
      local seconds = total / plan[stage]:sizes().steps
      local what = stage == "train" and "" or " the autoencoder"
      print(("time to train%s: %s per step, about %s in all"):format(what, log.duration(seconds), log.duration(total)))
    end
  end
  if ranks.count() > 1 then print "these figures are for one rank doing all the work" end
  print(("memory: %s of tensors at the peak"):format(core.format_bytes(core.memory().peak)))
  plans.close(plan)
end

---@param path string
---@param overrides string[]
return function(path, overrides)
  local draft = draft_of(path, overrides)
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
