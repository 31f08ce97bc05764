-- Fine-tuning in a run: the data and model of a config with `checkpoint` and `train`, and how that model starts.
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local inheritance = require "autocast.config.inheritance"
local literal = require "autocast.base.literal"
local load_model = require "autocast.api.load"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"

local tuning = {}

local ROLES = { "fields", "diagnostics", "forcings", "clocks", "constant_fields", "constant_scalars" }

---@param checked table
local function protect_source(checked)
  local names = { "checkpoints/calibrated.h5" }
  for _, files in pairs(folders.CHECKPOINTS) do
    table.move({ files.last, files.best }, 1, 2, #names + 1, names)
  end
  for _, name in ipairs(checked.output and names or {}) do
    if core.same_file(checked.checkpoint, checked.output .. "/" .. name) then
      errors.refuse(
        "output: fine-tuning in %s would overwrite the checkpoint, %s; choose another output. To train that run "
          .. "for longer, remove checkpoint and raise train.steps",
        checked.output,
        checked.checkpoint
      )
    end
  end
end

---@param layout table
---@param ... string roles
---@return table<string, boolean>
local function names_in(layout, ...)
  local names = {}
  for _, role in ipairs { ... } do
    for _, field in ipairs(layout[role]) do
      names[field.name] = true
    end
  end
  return names
end

---@param names table<string, boolean>
---@param others table<string, boolean>
---@return string[]
local function lacking_from(names, others)
  local lacking = {}
  for _, name in ipairs(tables.keys(names)) do
    if not others[name] then lacking[#lacking + 1] = name end
  end
  return lacking
end

---@param plan ac.Plan
---@param checked table
---@param key string
---@param value any
local function settle(plan, checked, key, value)
  config.set(checked, key, tables.copy(value))
  config.set(plan.config, key, tables.copy(value))
end

---@param plan ac.Plan
---@param checked table
local function settle_wrapping(plan, checked)
  for _, part in ipairs { "encoder", "processor" } do
    local key, stored = part .. ".periodic", plan.source.architecture[part]
    if type(stored.backbone) == "table" then
      key, stored = part .. ".backbone.periodic", stored.backbone
    end
    local option = schema.find(schema.members(schema.find(core.config_schema(), part), stored), "periodic")
    if inheritance.wraps(option) and not config.states(checked, key, true) then
      local value = core.tuned_periodic(stored.periodic, plan.source, plan.data)
      settle(plan, checked, key, value)
      table.insert(plan.wrappings, { key = key, value = value, reason = "as suits the checkpoint on this grid" })
    end
  end
end

-- The checkpoint's constraints on a field go with that field.
---@param plan ac.Plan
---@param checked table
local function settle_constraints(plan, checked)
  local layout = plan.data.layout
  if type(checked.bounds) == "table" and not config.states(checked, "bounds", true) then
    local kept = tables.split(checked.bounds, tables.keys(names_in(layout, "fields", "diagnostics")))
    -- Those that were defaults come back with the statistics, unless the new data contradict them.
    local floors = plan.source.statistics.zero_floor
    for i, floored in ipairs(floors and floors:totable() or {}) do
      local earlier = plan.source.layout
      local name = (earlier.fields[i] or earlier.diagnostics[i - #earlier.fields]).name
      if floored ~= 0 and literal.line(kept[name]) == literal.line { min = 0 } then kept[name] = nil end
    end
    settle(plan, checked, "bounds", kept)
  end
  if checked.conserve and not config.states(checked, "conserve", true) then
    local state, kept = names_in(layout, "fields"), {}
    for _, name in ipairs(checked.conserve) do
      if state[name] then kept[#kept + 1] = name end
    end
    settle(plan, checked, "conserve", kept)
  end
end

-- The weights know a field as the checkpoint transformed it, so only a new field's transform is open.
---@param plan ac.Plan
---@param checked table
local function settle_transforms(plan, checked)
  local stored, own = plan.source.architecture.transform or {}, checked.transform or {}
  local present = names_in(plan.data.layout, "fields", "diagnostics", "forcings")
  for _, name in ipairs(tables.keys(names_in(plan.source.layout, "fields", "diagnostics", "forcings"))) do
    if not present[name] then
      own[name] = nil
    elseif literal.line(own[name]) ~= literal.line(stored[name]) then
      local has = stored[name] and literal.line(stored[name]) or "none"
      errors.refuse(
        "transform.%s: the checkpoint decides this, and %s has %s; remove it",
        name,
        checked.checkpoint,
        has
      )
    end
  end
  settle(plan, checked, "transform", next(own) and own or nil)
end

-- That of a stage which the folder has begun, so that steps which are added to `train` leave it as it is.
---@param path string
---@return table? with steps or epochs
local function autoencoder_length(path)
  local folder = folders.peek(path)
  local used = folder:has_work "autoencoder" and folder.stages.autoencoder.depends_on
  return used and { steps = tonumber(used["autoencoder.steps"]), epochs = tonumber(used["autoencoder.epochs"]) } or nil
end

-- A frozen autoencoder would neither read nor give a field that it has not learned.
---@param plan ac.Plan
---@param checked table
local function settle_autoencoder(plan, checked)
  if checked.autoencoder or not checked.encoder.frozen then return end
  local layout, earlier = plan.data.layout, plan.source.layout
  local new = lacking_from(names_in(layout, "fields", "diagnostics"), names_in(earlier, "fields", "diagnostics"))
  if #new == 0 then new = lacking_from(names_in(layout, "fields"), names_in(earlier, "fields")) end
  if #new == 0 then return end
  local train, started = checked.train, plan.goes_on and ranks.lead(autoencoder_length, checked.output)
  local stage = started or { steps = train.steps, epochs = train.epochs }
  stage.batch_size, stage.optimizer = train.batch_size, { type = "adamw", lr = train.optimizer.lr }
  settle(plan, checked, "autoencoder", core.check_config({ data = {}, autoencoder = stage }).autoencoder)
  log.say("fine-tuning: the frozen encoder must learn %s, so an autoencoder stage is added", table.concat(new, ", "))
end

-- Sets the plan's source, data and model.
---@param plan ac.Plan
---@param checked table
---@param device string
function tuning.build(plan, checked, device)
  ranks.lead(protect_source, checked)
  plan.source = ranks.each(load_model, checked.checkpoint, { device = "cpu", other_code = checked.other_code })
  plan.data = ranks.each(core.open_for_tuning, checked.data, plan.source)
  settle_wrapping(plan, checked)
  settle_constraints(plan, checked)
  settle_transforms(plan, checked)
  settle_autoencoder(plan, checked)
  plan.model = core.tuned_model(checked, plan.data, device, plan.source)
end

-- Lines for the description of a plan.
---@param plan ac.Plan
---@param add ac.AddLine
function tuning.describe(plan, add)
  local layout, earlier = plan.model.layout, plan.source.layout
  add("  fine-tuned from %s", plan.config.checkpoint)
  for _, role in ipairs(ROLES) do
    local now, before, words = names_in(layout, role), names_in(earlier, role), role:gsub("_", " ")
    local added, dropped = lacking_from(now, before), lacking_from(before, now)
    if #added > 0 then add("  %s added: %s", words, table.concat(added, ", ")) end
    if #dropped > 0 then add("  %s dropped: %s", words, table.concat(dropped, ", ")) end
  end
  if plan.source.calibration then add "  its calibration is dropped, since training makes it stale" end
end

-- That may be meant, but a slip in data.time_stride looks the same.
---@param plan ac.Plan
function tuning.doubt_step(plan)
  local layout, earlier = plan.model.layout, plan.source.layout
  local differs = (earlier.time_stride or layout.time_stride) ~= layout.time_stride
  if layout.step > 0 and earlier.step > 0 then
    differs = layout.step_months ~= earlier.step_months
      or layout.step_months == 0 and math.abs(layout.step / earlier.step - 1) > 1e-3
  end
  if differs then log.finding "the checkpoint was trained with another time step than these data have" end
end

local OUTCOMES = {
  { "widened", "are taken by field, with zeros for the new ones" },
  { "rearranged", "are taken by field" },
  { "fresh", "found nothing that fits, and start anew" },
  { "unused", "of the checkpoint have no place" },
}

---@param stage string
---@param options table the stage's
---@param widened string[]
local function doubt_freezing(stage, options, widened)
  for _, prefix in ipairs(options.freeze or {}) do
    for _, name in ipairs(widened) do
      if (name .. "."):sub(1, #prefix + 1) == prefix:gsub("%.?$", ".", 1) then
        return log.finding(("%s.freeze holds %s at zero for what is new, so that is never learned"):format(stage, name))
      end
    end
  end
end

-- Gives the prepared model of a stage the source's statistics and weights. An autoencoder stage's are newer.
---@param plan ac.Plan
---@param stage string
function tuning.inherit(plan, stage)
  local model = stage == "train" and plan.model or plan.pretraining.model
  local taken = core.inherit(model, plan.source, stage ~= "train" or not plan.autoencoder)
  log.say(
    "%s: starts with the statistics of %s, and %d of its weights whole",
    stage,
    plan.config.checkpoint,
    #taken.whole
  )
  for _, outcome in ipairs(OUTCOMES) do
    local names = taken[outcome[1]]
    if #names > 0 then log.say("  these %s: %s", outcome[2], table.concat(names, ", ")) end
  end
  doubt_freezing(stage, plan.config[stage], taken.widened)
end

return tuning
