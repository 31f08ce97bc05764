-- The defaults that a run folder's training started with. They stay in force there, so that neither a new release nor
-- a default that follows from the data can strand a stopped run.
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local folders = require "autocast.run.folder"
local literal = require "autocast.base.literal"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"

-- By key. "KEY.type" tells which component those under KEY are for, and "KEY.imports" that it took a file of weights.
-- `first_format` is the folder's format when it was started, if that was not today's, and `split_by` what
-- that format chose for data.split.by. `floored` has the fields that got a bound of 0.
---@alias ac.Defaults table<string, any>

local defaults = {}

-- A backbone has a check of its own, but takes a processor's options.
---@type ac.Option
local BACKBONE = { name = "backbone", kind = "processor", required = false, textual = false, list = false }

---@param checked table
---@param keys string[]
---@return ac.Option[]
local function options_of(checked, keys)
  local options = {}
  for _, key in ipairs(keys) do
    if checked[key] ~= nil then options[#options + 1] = schema.find(core.config_schema(), key) end
  end
  return options
end

-- Calls `visit` on each option that affects training, and goes into its table if that returns true.
---@param holder table
---@param options ac.Option[]?
---@param prefix string
---@param visit fun(holder: table, option: ac.Option, key: string): boolean?
local function walk(holder, options, prefix, visit)
  for _, option in ipairs(options or {}) do
    local key = prefix .. option.name
    if option.name == "backbone" and option.custom then option = BACKBONE end
    local enters = option.affects ~= "nothing" and visit(holder, option, key)
    local value = holder[option.name]
    if enters and type(value) == "table" and not option.list then
      walk(value, schema.members(option, value), key .. ".", visit)
    end
  end
end

---@param checked table
---@return ac.Option[]
local function training_options(checked)
  local keys = dependencies.keys("train", "result", "encoding", "model")
  keys[#keys + 1] = "autoencoder"
  return options_of(checked, keys)
end

---@param component any
---@return true?
local function imports(component) return type(component) == "table" and type(component.weights) == "string" or nil end

-- The defaults of a plan's config. One that is "auto" counts as what it became.
---@param checked table from config.load
---@param settled table the plan's config
---@return ac.Defaults
function defaults.of(checked, settled)
  local found = {}
  walk(settled, training_options(settled), "", function(holder, option, key)
    local value = holder[option.name]
    if option.kind then
      found[key] = type(option.default) == "string" and option.default or nil
      found[key .. ".type"] = type(value) == "table" and value.type or nil
      found[key .. ".imports"] = imports(value)
    elseif option.default == "auto" and not config.states(checked, key) then
      found[key] = value
    else
      found[key] = option.default
    end
    return true
  end)
  return found
end

-- What a folder keeps once it has done some training, for the stages that have not begun too. One of format 1 may have
-- run weights from elsewhere, and keeps its defaults for those as well, since none of them follows from the data.
---@param path string
---@return ac.Defaults
function defaults.read(path)
  local folder = folders.peek(path)
  local stages = folder.stages
  local has_results = folder.defaults.first_format == 1 and (stages.calibrate or stages.evaluate or stages.forecast)
  return (has_results or folder:has_work "autoencoder" or folder:has_work "train") and folder.defaults or {}
end

-- A component may be exchanged until its stage begins, and the new one has defaults of its own.
---@param kept ac.Defaults
---@param prefix string
local function forget(kept, prefix)
  for key in pairs(kept) do
    if key:sub(1, #prefix) == prefix then kept[key] = nil end
  end
end

-- Gives a config the folder's defaults wherever it states nothing.
---@param checked table from config.load; it is changed
---@param kept ac.Defaults it loses those of components that the config no longer has
---@return string[] those that are not today's, as "key = value"
function defaults.keep(checked, kept)
  local changed = {}
  if kept.split_by then
    checked.data.split = checked.data.split or {}
    checked.data.split.by = checked.data.split.by or kept.split_by
  end
  walk(checked, training_options(checked), "", function(holder, option, key)
    local name, stated = option.name, config.states(checked, key)
    if option.kind then
      local kind = kept[key .. ".type"]
      if option.list or type(holder[name]) ~= "table" then return false end
      if kept[key] and kept[key] ~= holder[name].type and not stated then holder[name] = { type = kept[key] } end
      local same = kind == nil or kind == holder[name].type and kept[key .. ".imports"] == imports(holder[name])
      if not same then forget(kept, key .. ".") end
      return same
    end
    -- In format 1, true wrapped every axis, even over the poles.
    if name == "periodic" and holder[name] == true and option.default == "auto" and kept.first_format == 1 then
      holder[name] = "all"
      changed[#changed + 1] = ('%s = "all"'):format(key)
      return true
    end
    local differs = kept[key] ~= nil and literal.line(kept[key]) ~= literal.line(holder[name])
    -- A backbone has defaults of its own, which are not those of its schema.
    if differs and not stated and (option.default == "auto" or not key:find "%.backbone%.") then
      holder[name] = tables.copy(kept[key])
      changed[#changed + 1] = ("%s = %s"):format(key, literal.line(kept[key]))
    end
    return true
  end)
  return changed
end

return defaults
