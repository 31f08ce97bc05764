-- Finds a config's options in the schemas that the core declares.
local core = require "autocast.core"

---@alias ac.Effect "result"|"nothing"|"encoding"|"model"|"rollouts"|"learning" see ac_effect

---@class ac.Option
---@field name string
---@field help? string
---@field expects? string
---@field affects? ac.Effect
---@field default any
---@field required boolean
---@field textual boolean it is a string, or a list of them
---@field list boolean
---@field kind? string of component
---@field members? ac.Option[]
---@field choices? string[]
---@field custom? boolean its own function checks it
---@field table_form? ac.Option[] the keys that it takes, if it is custom and may be a table

---@class ac.Component
---@field name string
---@field help? string
---@field options ac.Option[]

local schema = {}

schema.KINDS = { "processor", "encoder", "loss", "score", "optimizer", "schedule", "perturbation", "simulator" }

---@generic T: { name: string }
---@param list T[]?
---@param name any
---@return T?
function schema.find(list, name)
  for _, item in ipairs(list or {}) do
    if item.name == name then return item end
  end
end

---@return ac.Option
function schema.root()
  return { name = "config", members = core.config_schema(), required = true, textual = false, list = false }
end

-- The keys at the top of a config that have one of these effects.
---@param ... ac.Effect
---@return string[]
function schema.keys_affecting(...)
  local keys = {}
  for _, option in ipairs(core.config_schema()) do
    for _, effect in ipairs { ... } do
      if option.affects == effect then keys[#keys + 1] = option.name end
    end
  end
  return keys
end

-- The options inside `option`, whose present value tells which component it is.
---@param option ac.Option?
---@param value any
---@return ac.Option[]?
function schema.members(option, value)
  if not option or not option.kind then return option and option.members end
  local name = type(value) == "table" and value.type or value or option.default
  local component = schema.find(core.components(option.kind), name)
  return component and component.options
end

return schema
