-- More steps for a training that a run folder has finished or begun.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local tables = require "autocast.base.tables"

---@class ac.Extension see core/train/extension.h
---@field from integer
---@field earlier_steps integer

local extension = {}

-- The steps that a stage's record aims at, if the plan has more.
---@param plan ac.Plan
---@param stage string
---@param record ac.StageRecord
---@return integer?
function extension.earlier_steps(plan, stage, record)
  if not plan[stage] then return nil end
  local sizes, used = plan[stage]:sizes(), record.depends_on
  local steps = tonumber(used[stage .. ".steps"]) or (tonumber(used[stage .. ".epochs"]) or math.huge) * sizes.batches
  return steps < sizes.steps and math.floor(steps) or nil
end

-- Dependencies without the keys that may change along with the length.
---@param plan ac.Plan
---@param stage string
---@param flat ac.Dependencies
---@return ac.Dependencies
function extension.without_length(plan, stage, flat)
  local keys = { stage .. ".steps", stage .. ".epochs", stage .. ".schedule.horizon" }
  for name in pairs(plan[stage]:settled()) do
    keys[#keys + 1] = stage .. "." .. name
  end
  return (select(2, tables.split(flat, keys)))
end

-- Refuses steps that could not go on from the last, or would teach nothing. For rank 0.
---@param plan ac.Plan
---@param folder ac.Folder
---@param stage string
---@param earlier_steps integer
---@return ac.Extension
function extension.new(plan, folder, stage, earlier_steps)
  local last = folder:file(folders.CHECKPOINTS[stage].last)
  if not core.exists(last) then
    errors.refuse(
      "%s.steps: more steps go on from %s, which is missing; fine-tune the best in another output",
      stage,
      last
    )
  end
  local from, schedule = core.describe_checkpoint(last).step, plan.config[stage].schedule
  if schedule.min_ratio == 0 and (schedule.horizon or math.huge) <= math.max(from, earlier_steps) then
    errors.refuse(
      "%s.schedule.horizon: the rate is 0 from step %d, so the added steps would learn nothing; raise it or remove it",
      stage,
      schedule.horizon
    )
  end
  return { from = from, earlier_steps = earlier_steps }
end

return extension
