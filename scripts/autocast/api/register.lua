-- ac.register: components written in Lua, which then work in configs as built-in ones do.
local adapters = require "autocast.api.adapters"
local code_digest = require "autocast.run.code_digest"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local errors = require "autocast.base.errors"
local tables = require "autocast.base.tables"

---@class ac.OptionDeclaration
---@field type "integer"|"number"|"boolean"|"string"|"any"
---@field default? any
---@field help? string
---@field required? boolean
---@field list? boolean
---@field min? number
---@field max? number
---@field choices? string[]

---@class ac.Definition
---@field build function
---@field options? table<string, ac.OptionDeclaration>
---@field help? string
---@field members? integer the fewest that a loss or score is defined for
---@field ideal? number what a perfect forecast scores

local TYPES = { "integer", "number", "boolean", "string", "any" }
local DECLARED = {
  type = "string",
  help = "string",
  required = "boolean",
  list = "boolean",
  min = "number",
  max = "number",
  choices = "table",
}

-- Options that the core reads itself. A definition may give one another default, but not another meaning.
local RESERVED = {
  processor = {
    noise = "integer",
    cond = "integer",
    in_channels = false,
    out_channels = false,
    grid = false,
    seed = false,
    device = false,
  },
  simulator = { trajectories = "integer", frames = "integer", grid = "integer", seed = "integer" },
}

---@param kind string
---@param name any
---@param declaration any
---@return table
local function check_option(kind, name, declaration)
  local path = "options." .. tostring(name)
  if type(name) ~= "string" or not name:match "^[%a_][%w_]*$" or name == "type" then
    errors.refuse("%s: that cannot be an option's name", path)
  end
  local option = tables.copy(errors.check_keys(declaration, { "default", table.unpack(tables.keys(DECLARED)) }, path))
  for key, wanted in pairs(DECLARED) do
    if option[key] ~= nil and type(option[key]) ~= wanted then
      errors.refuse("%s.%s: expected a %s, got %s", path, key, wanted, tostring(option[key]))
    end
  end
  if not (" " .. table.concat(TYPES, " ") .. " "):find(" " .. tostring(option.type) .. " ", 1, true) then
    errors.refuse(
      "%s.type: %s is not a type; %s",
      path,
      tostring(option.type),
      core.suggest(TYPES, tostring(option.type))
    )
  end
  for key, choice in pairs(option.choices or {}) do
    if math.type(key) ~= "integer" or type(choice) ~= "string" then
      errors.refuse("%s.choices: expected a list of strings", path)
    end
  end
  local reserved = (RESERVED[kind] or {})[name]
  if reserved ~= nil and (reserved ~= option.type or option.default == nil) then
    errors.refuse(
      "%s: every %s has this option%s",
      path,
      kind,
      reserved and "; declare it only as an integer with another default" or ""
    )
  end
  if reserved then
    option.list, option.min =
      name == "grid", math.max(option.min or 0, kind == "simulator" and name ~= "seed" and 1 or 0)
  end
  if option.min or option.max then
    option.min, option.max = option.min or -math.huge, option.max or math.huge
  end
  option.name, option.help = name, option.help or name
  return option
end

-- A network's code is digested when it is first built: all that it uses is defined by then, and not yet changed.
---@param kind string
---@param name string
---@param build function
---@return function
local function digesting(kind, name, build)
  if kind ~= "processor" and kind ~= "encoder" then return build end
  local digest
  return function(...)
    if not digest then
      digest = code_digest(build, true)
      dependencies.built_with[kind .. "/" .. name] = digest
      core.set_code(kind, name, digest)
    end
    return build(...)
  end
end

-- Registering a name again replaces it. For a loss or a score, a function alone will do as the definition.
---@param kind "processor"|"encoder"|"loss"|"score"|"simulator"
---@param name string
---@param definition ac.Definition|function
return function(kind, name, definition)
  if not adapters[kind] then
    errors.refuse("register: unknown kind %q; %s", tostring(kind), core.suggest(tables.keys(adapters), tostring(kind)))
  end
  if type(name) ~= "string" or not name:match "^[%w_.-]+$" then
    errors.refuse("register: expected a name of letters, digits and underscores, got %s", tostring(name))
  end
  local who, is_measure, given = ("the %s %q"):format(kind, name), kind == "loss" or kind == "score", definition
  if is_measure and type(definition) == "function" then definition = { build = function() return given end } end
  if type(definition) ~= "table" or type(definition.build) ~= "function" then
    errors.refuse("register: %s needs a table with the function `build`", who)
  end
  errors.check_keys(
    definition,
    { "build", "help", "options", is_measure and "members" or nil, kind == "score" and "ideal" or nil },
    name
  )
  if type(definition.ideal or 0) ~= "number" then errors.refuse("register: %s needs a number for ideal", who) end
  if
    type(definition.options or {}) ~= "table"
    or type(definition.help or "") ~= "string"
    or math.type(definition.members or 1) ~= "integer"
  then
    errors.refuse("register: %s needs a table for options, a string for help and an integer for members", who)
  end
  local options = {}
  for i, key in ipairs(tables.keys(definition.options or {})) do
    options[i] = check_option(kind, key, definition.options[key])
  end
  core.register {
    kind = kind,
    name = name,
    help = definition.help or "written in Lua",
    options = options,
    members = definition.members or 1,
    ideal = definition.ideal,
    call = adapters[kind](who, digesting(kind, name, definition.build)),
  }
  local defaults = {}
  for _, option in ipairs(options) do
    defaults[option.name] = option.default
  end
  dependencies.scripted[kind .. "/" .. name] = { build = definition.build, defaults = defaults }
end
