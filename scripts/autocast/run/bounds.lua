-- The bounds that a run gets by default. They follow from the model's statistics, so they are known only once those are
-- measured or read back, and that is after the run has compared its config with the folder's.
local config = require "autocast.config"
local core = require "autocast.core"
local earlier = require "autocast.run.earlier"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local tables = require "autocast.base.tables"

local bounds = {}

-- Imported weights keep their own conventions, and a folder of format 1 had no default. Follows core.prepare.
---@param plan ac.Plan
function bounds.spare(plan)
  local processor = plan.config.processor
  if plan.defaults.first_format == 1 or processor and core.weights_path("processor", processor) then
    core.forget_zero_floors(plan.model)
  end
end

-- Notes what the model's statistics have added in the log, the config and the folder's defaults.
---@param plan ac.Plan
---@param folder ac.Folder
function bounds.settle(plan, folder)
  local stated, settled = plan.config.bounds, plan.model.architecture.bounds or {}
  if stated == false or stated == "auto" and config.borrows(plan.config) then return end
  local added = {}
  for _, field in ipairs(tables.keys(settled)) do
    if stated == "auto" or stated[field] == nil then added[#added + 1] = field end
  end
  if stated ~= "auto" and #added == 0 then return end
  plan.config.bounds = settled
  ranks.lead(earlier.replace, folder, "config.lua", config.text(plan.config))
  if #added == 0 then return end
  log.say(
    "bounds: min = 0 for %s, since in the training part it reaches 0 and never falls below; bounds = false gives none",
    table.concat(added, ", ")
  )
  if config.borrows(plan.config) then return end
  local floored = plan.defaults.floored or {}
  for _, field in ipairs(added) do
    floored[field] = true
  end
  folder.defaults.floored = floored
  folder:record()
end

-- A config's bounds as a stage depends on them.
---@param value table|string|false|nil
---@param floored? table<string, true> the fields that got min = 0 by default, which need not state it
---@return table|false|nil
function bounds.as_dependency(value, floored)
  if value == false then return false end
  local left = {}
  for field, limits in pairs(type(value) == "table" and value or {}) do
    local is_default = floored and floored[field] and literal.line(limits) == literal.line { min = 0 }
    if not is_default then left[field] = limits end
  end
  if next(left) then return left end
  return nil
end

return bounds
