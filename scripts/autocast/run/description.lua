-- A plan in words, for the log and for `autocast check`.
local choices = require "autocast.run.choices"
local config = require "autocast.config"
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local tuning = require "autocast.run.tuning"

local description = {}

---@alias ac.Level { name: string, value: number, units: string, other?: boolean }

---@param fields { name: string, units: string, levels?: ac.Level[] }[]
---@return string
function description.of_fields(fields)
  local parts = {}
  for i, field in ipairs(fields) do
    local notes = {}
    if field.units ~= "" and field.units ~= "1" then notes[1] = field.units end
    for _, level in ipairs(field.levels or {}) do
      notes[#notes + 1] = ("%s %.7g %s")
        :format(level.other and level.name or "at", level.value, level.units)
        :gsub(" $", "")
    end
    parts[i] = #notes == 0 and field.name or ("%s (%s)"):format(field.name, table.concat(notes, ", "))
  end
  return table.concat(parts, ", ")
end

-- The state, and then the diagnostics.
---@param layout table
---@return table[]
function description.predicted(layout)
  local fields, diagnostics = { table.unpack(layout.fields) }, layout.diagnostics or {}
  return table.move(diagnostics, 1, #diagnostics, #fields + 1, fields)
end

-- What follows "Scores" in the title of their table.
---@param layout table
---@return string
function description.of_scored(layout)
  local fields = description.predicted(layout)
  return #fields > 1 and "field by field" or "for " .. description.of_fields(fields)
end

---@param count integer
---@param singular string
---@param plural? string
---@return string
function description.counted(count, singular, plural)
  return ("%d %s"):format(count, count == 1 and singular or plural or singular .. "s")
end
local counted = description.counted

local ROLES = { "fields", "diagnostics", "forcings", "clocks", "constant_fields", "constant_scalars" }
-- How many of a stage's starts are listed. Each forecast matters, and the others are samples.
local LISTED_STARTS = { calibrate = 4, evaluate = 4, forecast = 32 }

---@alias ac.AddLine fun(format: string, ...: any)

---@param plan ac.Plan
---@param add ac.AddLine
local function describe_data(plan, add)
  local data, layout, parts = plan.data, plan.model.layout, plan.data.parts
  local shortest, longest = math.maxinteger, 0
  for i = 1, #data do
    shortest, longest = math.min(shortest, data:length(i)), math.max(longest, data:length(i))
  end
  add(
    "data: %s; %s of %s%s, grid %s, time step %s",
    data.name,
    counted(#data, "trajectory", "trajectories"),
    shortest < longest and shortest .. " to " or "",
    counted(longest, "frame"),
    table.concat(data.grid, " x "),
    data.step
  )
  for _, axis in ipairs(data.axes) do
    add("  axis %s: %s%s", axis.name, axis.range, axis.wraps and ", periodic" or "")
  end
  local settled = core.settled_data(data)
  if settled.joined then
    add "  the file has the region in two pieces, which are joined at the seam of its longitudes"
  end
  if plan.config.data.crop and data.axes[1].coordinates then
    add "  data.crop counted points to get that; data.region takes coordinates"
  end
  for _, role in ipairs(ROLES) do
    if #layout[role] > 0 then add("  %s: %s", role:gsub("_", " "), description.of_fields(layout[role])) end
  end
  add("  weights: %s%s", settled.weights, settled.reason and ", since " .. settled.reason or "")
  if settled.mask then
    add("  mask: cells where %s is %g to %g", settled.mask.field, table.unpack(settled.mask.keep))
  end
  if plan.autoencoder or plan.train or plan.calibrate or plan.evaluate then
    local unit = parts.by == "time" and "frames" or "trajectories"
    add("  split: %d train, %d valid and %d test %s", parts.train, parts.valid, parts.test, unit)
  end
end

---@param plan ac.Plan
---@param add ac.AddLine
local function describe_model(plan, add)
  local architecture, layout = plan.model.architecture, plan.model.layout
  add(
    "model: %s with %s, %s in and %d out, %s%s",
    architecture.processor and architecture.processor.type or "no processor",
    architecture.encoder.type,
    counted(layout.inputs, "frame"),
    layout.outputs,
    counted(plan.model.parameter_count, "parameter"),
    architecture.residual and ", residual" or ""
  )
  for _, wrapping in ipairs(plan.wrappings) do
    add("  %s = %s, %s", wrapping.key, literal.line(wrapping.value), wrapping.reason)
  end
  for _, line in ipairs(choices.describe(plan.chosen)) do
    add("  %s", line)
  end
  if plan.source then tuning.describe(plan, add) end
  local checkpoints = #config.checkpoints(plan.config)
  if checkpoints > 1 then add("  that is the first of %d checkpoints, which take the members in turn", checkpoints) end
  local unused = core.unused_constants(plan.model)
  if unused ~= "" then add("  unused constants: %s", unused) end
end

---@param plan ac.Plan
---@param stage string
---@param add ac.AddLine
local function describe_training(plan, stage, add)
  local sizes = plan[stage]:sizes()
  local windows = counted(sizes.windows, "window")
  if sizes.fitted then return add("%s: one pass over %s; %d to validate on", stage, windows, sizes.valid_windows) end
  local steps, batch = counted(sizes.steps, "step"), plan.config[stage].batch_size
  add("%s: %s of batch %d from %s; %d to validate on", stage, steps, batch, windows, sizes.valid_windows)
end

---@param plan ac.Plan
---@param stage string
---@param add ac.AddLine
local function describe_ensemble(plan, stage, add)
  local sizes = plan[stage]:sizes()
  local leads = (plan.config[stage].leads == "all" and "up to " or "") .. counted(sizes.leads, "lead")
  add("%s: %s, %s, %s", stage, counted(sizes.starts, "start"), leads, counted(sizes.members, "member"))
  add("  from %s", table.concat(plan[stage]:starts(LISTED_STARTS[stage]), ", "))
  if sizes.kept then
    add("  margins from %s of each start, which take %s", counted(sizes.kept, "point"), core.format_bytes(sizes.bytes))
  end
end

---@param plan ac.Plan
---@return string[] lines
function description.of_plan(plan)
  local lines = {}
  ---@param format string
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  if #plan.kept > 0 then add("as this folder was started: %s", table.concat(plan.kept, ", ")) end
  describe_data(plan, add)
  describe_model(plan, add)
  for _, stage in ipairs { "autoencoder", "train" } do
    if plan[stage] then describe_training(plan, stage, add) end
  end
  for _, stage in ipairs { "calibrate", "evaluate", "forecast" } do
    if plan[stage] then describe_ensemble(plan, stage, add) end
  end
  return lines
end

return description
