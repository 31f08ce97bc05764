-- The plan of a run: a config's data, model and stages, all checked before any work is done or any file written.
local choices = require "autocast.run.choices"
local config = require "autocast.config"
local core = require "autocast.core"
local defaults = require "autocast.run.defaults"
local dependencies = require "autocast.run.dependencies"
local description = require "autocast.run.description"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local imports = require "autocast.config.imports"
local load_model = require "autocast.api.load"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local reads = require "autocast.run.reads"
local capacity = require "autocast.run.capacity"
local tables = require "autocast.base.tables"
local tuning = require "autocast.run.tuning"
local watch = require "autocast.base.watch"

---@class ac.Stage see core/run/stage.h
---@field sizes fun(self: ac.Stage): table<string, any>
---@field starts fun(self: ac.Stage, most: integer): string[]
---@field settled fun(self: ac.Stage): table<string, any>
---@field files fun(self: ac.Stage): string[]
---@field footprint fun(self: ac.Stage, ranks: integer, capacity: number): table<string, number>
---@field estimate fun(self: ac.Stage): number
---@field resume fun(self: ac.Stage, folder: string)
---@field extend fun(self: ac.Stage, from: integer, earlier_steps: integer)
---@field empty_frames fun(self: ac.Stage): integer[][]
---@field avoid fun(self: ac.Stage, empty_frames: integer[][])
---@field run fun(self: ac.Stage, path: string, key: string, started: number)

---@class ac.Plan
---@field config table with what the data decided filled in
---@field defaults ac.Defaults those that its training counts as defaults
---@field kept string[] the run folder's defaults that took the place of today's
---@field wrappings ac.Choice[] those that were settled here
---@field chosen ac.Choice[] other defaults that followed from the data or the config
---@field goes_on boolean its run folder has done some training
---@field data ac.Source
---@field model ac.Model
---@field source? ac.Model the one that it fine-tunes, on the CPU
---@field autoencoder? ac.Stage
---@field pretraining? { config: table, model: ac.Model } what that stage trains
---@field train? ac.Stage
---@field calibrate? ac.Stage
---@field evaluate? ac.Stage
---@field forecast? ac.Stage
---@field restore fun() puts the precision and the limit on memory back

local plans = { TRAINING_STAGES = { "autoencoder", "train" }, LATER_STAGES = { "calibrate", "evaluate", "forecast" } }

-- Writes into the config which axes its networks wrap round, and notes why where it did not say.
---@param self ac.Plan
---@param checked table
local function fill_in_wrapping(self, checked)
  for _, part in ipairs { "encoder", "processor" } do
    local key, settings, built = part, self.config[part], self.model.architecture[part]
    if settings and type(settings.backbone) == "table" then
      key, settings, built = part .. ".backbone", settings.backbone, built.backbone
    end
    if settings and settings.periodic ~= nil then
      if settings.periodic == "auto" and built.periodic ~= "auto" then
        local reason = core.weights_path(part, checked[part]) and "as suits the weights" or "as the grid is"
        table.insert(self.wrappings, { key = key .. ".periodic", value = built.periodic, reason = reason })
      end
      settings.periodic = built.periodic
    end
  end
end

-- Writes into the config the defaults that depend on the data.
---@param self ac.Plan
local function fill_in(self)
  local settings = self.config
  settings.data.fields = config.data_keys(self.model.layout).fields
  local opened = core.settled_data(self.data)
  settings.data.weights = opened.weights
  settings.data.mask = settings.data.mask or opened.mask
  local split = settings.data.split
  if self.data.parts.by ~= "folder" then
    if not split or not (split.train or split.valid or split.test) then
      split = { train = 0.8, valid = 0.1, test = 0.1 }
    end
    split.by = self.data.parts.by
    settings.data.split = split
  end
  if settings.processor and not config.borrows(settings) then
    settings.processor.cond = self.model.architecture.processor.cond
  end
  for _, stage in ipairs(folders.STAGES) do
    for key, value in pairs(self[stage] and self[stage]:settled() or {}) do
      settings[stage][key] = value
    end
  end
  if self.evaluate and settings.evaluate.leads == "all" and settings.evaluate.starts == "all" then
    settings.evaluate.starts = "first"
  end
end

-- The config for a stage, with an on_step that adds the model, which the core cannot hand to Lua in a table.
---@param checked table
---@param stage string
---@param model ac.Model
---@return table
local function with_model_in_state(checked, stage, model)
  local on_step = checked[stage].on_step
  if not on_step then return checked end
  local own = tables.copy(checked)
  own[stage].on_step = function(state)
    state.model = model
    watch.listening(nil, on_step, state) -- it only watches, so no result rests on what it reads
  end
  return own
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
  own = with_model_in_state(own, "autoencoder", self.pretraining.model)
  self.autoencoder = core.plan_stage(own, self.data, self.pretraining.model, "autoencoder")
end

-- Opens the data for a new model, in the order that any weights of its config were trained in.
---@param self ac.Plan
---@param checked table
local function open_data(self, checked)
  self.data = ranks.each(core.open, checked.data)
  if checked.data.wrap_longitude ~= nil or not core.settled_data(self.data).joined then return end
  if not ranks.each(imports.take_stored_longitudes, checked) then return end
  checked.data.wrap_longitude, self.config.data.wrap_longitude = false, false
  table.insert(self.wrappings, { key = "data.wrap_longitude", value = false, reason = "as suits the weights" })
  core.release(self.data)
  self.data = ranks.each(core.open, checked.data)
end

---@param self ac.Plan
---@param checked table
---@param started ac.Defaults
local function choose(self, checked, started)
  local has_trained = self.goes_on and ranks.lead(defaults.has_trained, checked.output)
  self.chosen = choices.make(checked, self.data, started, has_trained)
  self.config = tables.copy(checked)
end

---@param self ac.Plan
---@param checked table
---@param device string
---@param started ac.Defaults the run folder's
local function build(self, checked, device, started)
  if config.borrows(checked) then
    local loading = { device = device, other_grid = checked.other_grid, processor = checked.processor }
    loading.other_code = checked.other_code
    checked.processor = nil -- which is no whole component
    self.model = ranks.each(load_model, checked.checkpoint, loading)
    if not self.model.processor then
      errors.refuse("checkpoint: %s holds only an autoencoder; give it as encoder.weights", checked.checkpoint)
    end
    self.data = ranks.each(core.open, checked.data, self.model)
    core.configure(checked, self.data, self.model)
  elseif checked.checkpoint then
    choose(self, checked, started)
    tuning.build(self, checked, device)
  else
    open_data(self, checked)
    choose(self, checked, started)
    self.model = core.model(checked, self.data, device)
    imports.check(checked, self.data, self.model, self.goes_on)
  end
  if checked.autoencoder then plan_autoencoder(self, checked, device) end
  for _, stage in ipairs { "train", "calibrate", "evaluate", "forecast" } do
    local own = checked[stage] and with_model_in_state(checked, stage, self.model)
    self[stage] = own and reads.for_stage(stage, core.plan_stage, own, self.data, self.model, stage, self.calibrate)
  end
  fill_in(self)
  fill_in_wrapping(self, checked)
  imports.fill_in(self)
end

-- Gives the device the config's precision, and the host a limit on memory, until plans.close.
---@param checked table a config from config.load
---@param fresh? boolean its run folder will be moved aside
---@return ac.Plan
function plans.new(checked, fresh)
  log.say("autocast %s, %s", core.version, description.counted(ranks.count(), "rank"))
  local device = ranks.each(core.choose_device, checked.device)
  ranks.require_same({ ["the kind of device"] = device:match "^%a+" }, 'set device to "cpu" or "cuda"')
  if device == "cpu" and checked.precision ~= "float32" then
    log.say("precision: float32, since the CPU has no %s", checked.precision)
  else
    log.say("precision: %s", checked.precision)
  end
  local goes_on = checked.output and not fresh and not config.borrows(checked)
  local started = goes_on and ranks.lead(defaults.read, checked.output) or {}
  local kept = defaults.keep(checked, started)
  local lift_limit = ranks.each(capacity.limit_tensors)
  local earlier = core.precision(checked.precision, device)
  local self = { config = tables.copy(checked), defaults = {}, kept = kept, wrappings = {}, chosen = {} }
  self.goes_on = next(started) ~= nil
  function self.restore()
    core.precision(earlier, device)
    lift_limit()
  end
  local ok, problem = pcall(build, self, checked, device, started)
  if not ok then
    self.restore()
    if #kept > 0 then log.say("as %s was started: %s", checked.output, table.concat(kept, ", ")) end
    capacity.raise(problem)
  end
  if not config.borrows(checked) then self.defaults = defaults.of(checked, self.config) end
  for key, value in pairs(started) do
    self.defaults[key] = value
  end
  choices.keep(self.chosen, self.defaults)
  return self
end

---@param self ac.Plan
---@return string[] paths of all that the run reads
function plans.input_files(self)
  local files = self.data.files
  for _, stage in ipairs(folders.STAGES) do
    for _, path in ipairs(self[stage] and self[stage]:files() or {}) do
      files[#files + 1] = path
    end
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
  for _, key in ipairs { "autoencoder", "train", "calibrate", "evaluate", "forecast", "data", "source" } do
    core.release(self[key])
  end
end

return plans
