-- The plan of a run: a config's data, model and stages, all checked before any work is done or any file written.
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local imports = require "autocast.config.imports"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local capacity = require "autocast.run.capacity"
local tables = require "autocast.base.tables"

---@class ac.Stage see core/run/stage.h
---@field sizes fun(self: ac.Stage): table<string, any>
---@field settled fun(self: ac.Stage): table<string, any>
---@field files fun(self: ac.Stage): string[]
---@field footprint fun(self: ac.Stage, ranks: integer, capacity: number): table<string, number>
---@field estimate fun(self: ac.Stage): number
---@field resume fun(self: ac.Stage, folder: string)
---@field run fun(self: ac.Stage, path: string, key: string, started: number)

---@class ac.Plan
---@field config table with what the data decided filled in
---@field data ac.Source
---@field model ac.Model
---@field autoencoder? ac.Stage
---@field pretraining? { config: table, model: ac.Model } what that stage trains
---@field train? ac.Stage
---@field calibrate? ac.Stage
---@field evaluate? ac.Stage
---@field forecast? ac.Stage
---@field restore fun() puts the precision and the limit on memory back

local plans = { TRAINING_STAGES = { "autoencoder", "train" } }

---@param fields { name: string, units: string }[]
---@return string
function plans.describe_fields(fields)
  local parts = {}
  for i, field in ipairs(fields) do
    parts[i] = (field.units == "" or field.units == "1") and field.name or ("%s (%s)"):format(field.name, field.units)
  end
  return table.concat(parts, ", ")
end

---@param count integer
---@param singular string
---@param plural? string
---@return string
local function counted(count, singular, plural)
  return ("%d %s"):format(count, count == 1 and singular or plural or singular .. "s")
end

local ROLES = { "fields", "diagnostics", "forcings", "clocks", "constant_fields", "constant_scalars" }

---@param self ac.Plan
---@return string[] lines
function plans.describe(self)
  local data, layout, parts = self.data, self.model.layout, self.data.parts
  local shortest, longest = math.maxinteger, 0
  for i = 1, #data do
    shortest, longest = math.min(shortest, data:length(i)), math.max(longest, data:length(i))
  end
  local lines = {}
  ---@param format string
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  add(
    "data: %s; %s of %s%s, grid %s, time step %s",
    data.name,
    counted(#data, "trajectory", "trajectories"),
    shortest < longest and shortest .. " to " or "",
    counted(longest, "frame"),
    table.concat(data.grid, " x "),
    data.step
  )
  for _, role in ipairs(ROLES) do
    if #layout[role] > 0 then add("  %s: %s", role:gsub("_", " "), plans.describe_fields(layout[role])) end
  end
  if self.autoencoder or self.train or self.calibrate or self.evaluate then
    add(
      "  split: %d train, %d valid and %d test %s",
      parts.train,
      parts.valid,
      parts.test,
      parts.by == "time" and "frames" or "trajectories"
    )
  end
  local architecture = self.model.architecture
  add(
    "model: %s with %s, %s in and %d out, %s%s",
    architecture.processor and architecture.processor.type or "no processor",
    architecture.encoder.type,
    counted(layout.inputs, "frame"),
    layout.outputs,
    counted(self.model.parameter_count, "parameter"),
    architecture.residual and ", residual" or ""
  )
  local checkpoints = #config.checkpoints(self.config)
  if checkpoints > 1 then add("  that is the first of %d checkpoints, which take the members in turn", checkpoints) end
  local unused = core.unused_constants(self.model)
  if unused ~= "" then add("  unused constants: %s", unused) end
  for _, stage in ipairs(plans.TRAINING_STAGES) do
    local sizes = self[stage] and self[stage]:sizes()
    if sizes and sizes.fitted then
      add("%s: one pass over %s; %d to validate on", stage, counted(sizes.windows, "window"), sizes.valid_windows)
    elseif sizes then
      add(
        "%s: %s of batch %d from %s; %d to validate on",
        stage,
        counted(sizes.steps, "step"),
        self.config[stage].batch_size,
        counted(sizes.windows, "window"),
        sizes.valid_windows
      )
    end
  end
  for _, stage in ipairs { "calibrate", "evaluate", "forecast" } do
    local sizes = self[stage] and self[stage]:sizes()
    if sizes then
      add(
        "%s: %s, %s, %s",
        stage,
        counted(sizes.starts, "start"),
        (self.config[stage].leads == "all" and "up to " or "") .. counted(sizes.leads, "lead"),
        counted(sizes.members, "member")
      )
    end
    if sizes and sizes.kept then
      add(
        "  margins from %s of each start, which take %s",
        counted(sizes.kept, "point"),
        core.format_bytes(sizes.bytes)
      )
    end
  end
  return lines
end

-- Writes into the config the defaults that depend on the data.
---@param self ac.Plan
local function fill_in(self)
  local settings = self.config
  settings.data.fields = config.data_keys(self.model.layout).fields
  local split = settings.data.split
  if self.data.parts.by ~= "folder" then
    if not split or not (split.train or split.valid or split.test) then
      split = { train = 0.8, valid = 0.1, test = 0.1 }
    end
    split.by = self.data.parts.by
    settings.data.split = split
  end
  if settings.processor then settings.processor.cond = self.model.architecture.processor.cond end
  for _, stage in ipairs(folders.STAGES) do
    for key, value in pairs(self[stage] and self[stage]:settled() or {}) do
      settings[stage][key] = value
    end
  end
  if self.evaluate and settings.evaluate.leads == "all" and settings.evaluate.starts == "all" then
    settings.evaluate.starts = "first"
  end
end

-- The stage trains a model of its own, with no processor.
---@param self ac.Plan
---@param checked table
---@param device string
local function plan_autoencoder(self, checked, device)
  local own = {}
  for _, key in ipairs(dependencies.keys("autoencoder", "result", "encoding")) do
    own[key] = tables.copy(checked[key])
  end
  own.autoencoder.time_limit = own.autoencoder.time_limit or checked.train and checked.train.time_limit
  self.pretraining = { config = own, model = checked.processor and core.model(own, self.data, device) or self.model }
  self.autoencoder = core.plan_stage(own, self.data, self.pretraining.model, "autoencoder")
end

---@param self ac.Plan
---@param checked table
---@param device string
local function build(self, checked, device)
  if checked.checkpoint then
    self.model = ranks.each(core.load, checked.checkpoint, { device = device })
    if not self.model.processor then
      errors.refuse("checkpoint: %s holds only an autoencoder; give it as encoder.weights", checked.checkpoint)
    end
    self.data = ranks.each(core.open, checked.data, self.model)
    core.configure(checked, self.data, self.model)
  else
    self.data = ranks.each(core.open, checked.data)
    self.model = core.model(checked, self.data, device)
    imports.check(checked, self.data, self.model)
  end
  if checked.autoencoder then plan_autoencoder(self, checked, device) end
  for _, stage in ipairs { "train", "calibrate", "evaluate", "forecast" } do
    self[stage] = checked[stage] and core.plan_stage(checked, self.data, self.model, stage, self.calibrate)
  end
  fill_in(self)
end

-- Gives the device the config's precision, and the host a limit on memory, until plans.close.
---@param checked table a config from config.load
---@return ac.Plan
function plans.new(checked)
  log.say("autocast %s, %s", core.version, counted(ranks.count(), "rank"))
  local device = ranks.each(core.choose_device, checked.device)
  ranks.require_same({ ["the kind of device"] = device:match "^%a+" }, 'set device to "cpu" or "cuda"')
  if device == "cpu" and checked.precision ~= "float32" then
    log.say("precision: float32, since the CPU has no %s", checked.precision)
  else
    log.say("precision: %s", checked.precision)
  end
  local lift_limit = ranks.each(capacity.limit_tensors)
  local earlier = core.precision(checked.precision, device)
  local self = { config = tables.copy(checked) }
  function self.restore()
    core.precision(earlier, device)
    lift_limit()
  end
  local ok, problem = pcall(build, self, checked, device)
  if not ok then
    self.restore()
    capacity.raise(problem)
  end
  return self
end

---@param self ac.Plan
---@return string[] paths of all that the run reads
function plans.input_files(self)
  local files = self.data.files
  for _, path in ipairs(self.forecast and self.forecast:files() or {}) do
    files[#files + 1] = path
  end
  for _, path in ipairs(config.checkpoints(self.config)) do
    files[#files + 1] = path
  end
  for _, part in ipairs(config.weighted_parts(self.config)) do
    files[#files + 1] = self.config[part].weights
  end
  return files
end

-- Frees the data and the stages' state without waiting for the collector.
---@param self ac.Plan
function plans.close(self)
  self.restore()
  for _, key in ipairs { "autoencoder", "train", "calibrate", "evaluate", "forecast", "data" } do
    core.release(self[key])
  end
end

return plans
