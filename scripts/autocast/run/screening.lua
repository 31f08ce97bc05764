-- Has a run's data read and checked once, before the first stage that has work to do: see core/data/screen.h.
local config = require "autocast.config"
local core = require "autocast.core"
local folders = require "autocast.run.folder"

local screening = {}

---@type table<ac.Plan, true>
local screened = setmetatable({}, { __mode = "k" })

---@param plan ac.Plan
---@param first string the earliest stage whose data are read
---@param is_new boolean
local function screen(plan, first, is_new)
  if screened[plan] then return end
  local stages, reached = {}, false
  for _, name in ipairs(folders.STAGES) do
    reached = reached or name == first
    if reached and plan[name] then stages[#stages + 1] = plan[name] end
  end
  -- Beside a checkpoint, `processor` is no whole component, so the config as it stands would not pass its check.
  local keys = { data = {}, checkpoint = plan.config.checkpoint, normalization = plan.config.normalization }
  local uses_empty = plan.defaults.first_format == 1 -- such a folder goes on as it began
  core.screen(keys, plan.data, plan.model, is_new, plan.source, uses_empty, table.unpack(stages))
  screened[plan] = true
end

-- Before a model gets its statistics. Unless it is a checkpoint's, this takes in the training part.
---@param plan ac.Plan
---@param stage? string by default the first
function screening.all(plan, stage) screen(plan, stage or folders.STAGES[1], not config.borrows(plan.config)) end

-- For a model that has its statistics: the data of this stage and of the later ones.
---@param plan ac.Plan
---@param stage string
function screening.from(plan, stage) screen(plan, stage, false) end

return screening
