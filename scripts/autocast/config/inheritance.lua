-- What a config takes from its checkpoint, and which of those options it may replace.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"

local inheritance = {}

local STAGES = { autoencoder = true, train = true }
local FROM_DATA = { in_channels = true, out_channels = true, grid = true }
local ROLES = { "fields", "diagnostics", "forcings" }

---@param value any
---@return boolean
local function is_record(value) return type(value) == "table" and type(next(value)) == "string" end

-- The keys at the top of a config that describe a model, but for those of its rollouts.
---@return string[]
local function model_keys()
  local keys = {}
  for _, key in ipairs(schema.keys_affecting("encoding", "model")) do
    if not STAGES[key] then keys[#keys + 1] = key end
  end
  return keys
end

-- Lays what a config states over what a checkpoint has. A component may be stated by its name alone.
---@param stored any
---@param stated any
---@return any
local function overlay(stored, stated)
  if stated == nil or stated == "auto" then return tables.copy(stored) end
  if not is_record(stored) then return stated end
  if type(stated) == "string" and stored.type then stated = { type = stated } end
  if type(stated) ~= "table" then return stated end
  local merged = tables.copy(stored)
  for key, item in pairs(stated) do
    merged[key] = overlay(stored[key], item)
  end
  return merged
end

---@param key string
---@param path string of the checkpoint
---@param stored any
local function refuse_change(key, path, stored)
  errors.refuse(
    "%s: the checkpoint decides this, and %s has %s; remove it, as with %s=nil, or remove the checkpoint",
    key,
    path,
    stored == nil and "none" or literal.line(stored),
    key
  )
end

-- Before any check, which would only find that one type's options do not suit the other.
---@param key string
---@param path string
---@param stored any
---@param merged any
local function require_same_type(key, path, stored, merged)
  if not is_record(stored) or not is_record(merged) then return end
  if stored.type ~= merged.type then refuse_change(key .. ".type", path, stored.type) end
  require_same_type(key .. ".backbone", path, stored.backbone, merged.backbone)
end

---@alias ac.Permit fun(option: ac.Option, stored: any): boolean

---@param how { path: string, permits: ac.Permit }
---@param key string
---@param option ac.Option?
---@param stored any
---@param merged any
local function compare(how, key, option, stored, merged)
  if literal.line(stored) == literal.line(merged) or option and how.permits(option, stored) then return end
  if not is_record(stored) or not is_record(merged) then return refuse_change(key, how.path, stored) end
  if option and option.name == "backbone" then option = schema.find(core.config_schema(), "processor") end
  local members = schema.members(option, stored)
  for _, name in ipairs(tables.keys(overlay(stored, merged))) do
    compare(how, key .. "." .. name, schema.find(members, name), stored[name], merged[name])
  end
end

-- The checkpoint's options under these keys, with those of the config over them. Refuses any other change.
---@param how { path: string, permits: ac.Permit }
---@param keys string[]
---@param architecture table
---@param given table
---@return table
local function merge(how, keys, architecture, given)
  local stored, merged = { data = {} }, { data = {} }
  for _, key in ipairs(keys) do
    stored[key], merged[key] = architecture[key], overlay(architecture[key], given[key])
    require_same_type(key, how.path, stored[key], merged[key])
  end
  local is_known, before = pcall(core.check_config, stored)
  if not is_known then
    errors.refuse("%s: %s. Register a component that is written in Lua, or else upgrade", how.path, tostring(before))
  end
  local now = core.check_config(merged)
  for _, key in ipairs(keys) do
    compare(how, key, schema.find(core.config_schema(), key), before[key], now[key])
  end
  return merged
end

---@type ac.Permit
local function affects_rollouts(option) return option.affects == "rollouts" end

-- A model without conditioning has no layers for it.
---@type ac.Permit
local function may_be_tuned(option, stored)
  if option.name == "cond" then return stored ~= 0 end
  if option.name == "transform" then return true end -- which goes by field, and is compared once those are known
  return affects_rollouts(option) or option.affects == "learning" or FROM_DATA[option.name] or inheritance.wraps(option)
end

-- Whether this is the `periodic` of a built-in network.
---@param option ac.Option?
---@return boolean
function inheritance.wraps(option) return option ~= nil and option.name == "periodic" and option.default == "auto" end

-- The options of `processor` that a config replaces in checkpoints that it only runs; nil if there are none.
---@param given table
---@param paths string[]
---@return table?
function inheritance.sampling(given, paths)
  if not given.processor then return nil end
  local sampling = {}
  for _, path in ipairs(paths) do
    local architecture = core.describe_checkpoint(path).architecture
    local merged = merge({ path = path, permits = affects_rollouts }, { "processor" }, architecture, given)
    local members = schema.members(schema.find(core.config_schema(), "processor"), merged.processor)
    for _, option in ipairs(type(given.processor) == "table" and members or {}) do
      if affects_rollouts(option) then sampling[option.name] = given.processor[option.name] end
    end
  end
  return next(sampling) and sampling or nil
end

-- A field that the config gives a role leaves the one that it had.
---@param data table the config's, as given; it is changed
---@param decided table the checkpoint's keys of `data`
local function complete_data(data, decided)
  local taken = {}
  for _, role in ipairs(ROLES) do
    for _, name in ipairs(type(data[role]) == "table" and data[role] or { data[role] }) do
      taken[name] = true
    end
  end
  for _, role in ipairs(ROLES) do
    local left = {}
    for _, name in ipairs(decided[role]) do
      if not taken[name] then left[#left + 1] = name end
    end
    decided[role] = left
  end
  for key, value in pairs(decided) do
    if data[key] == nil then data[key] = value end
  end
end

-- The config as if it stated the whole model that it fine-tunes.
---@param given table
---@param paths string[]
---@param data_keys fun(layout: table): table<string, any>
---@return table
function inheritance.complete(given, paths, data_keys)
  if #paths > 1 then errors.refuse "checkpoint: train fine-tunes one model; name one, or sweep over them" end
  local described = core.describe_checkpoint(paths[1])
  local architecture, layout = described.architecture, described.layout
  if not architecture.processor then
    errors.refuse("checkpoint: %s holds only an autoencoder; give it as encoder.weights", paths[1])
  end
  for name in pairs(FROM_DATA) do
    architecture.processor[name] = nil
  end
  if architecture.processor.cond ~= 0 then architecture.processor.cond = nil end
  local whole, keys = tables.copy(given), model_keys()
  local merged = merge({ path = paths[1], permits = may_be_tuned }, keys, architecture, given)
  for _, key in ipairs(keys) do
    whole[key] = merged[key]
  end
  for _, key in ipairs(schema.keys_affecting "rollouts") do
    if whole[key] == nil then whole[key] = architecture[key] end
  end
  local decided = data_keys(layout)
  decided.mask = layout.mask
  if layout.north_first then decided.flip_latitude = false end
  complete_data(whole.data, decided)
  return whole
end

-- A config without the keys that can be checked only against its checkpoint.
---@param given table
---@return table
function inheritance.without_model(given) return (select(2, tables.split(given, model_keys()))) end

return inheritance
