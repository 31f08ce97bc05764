-- Processors, optimizers and models: the parts that are simpler to say in Lua.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local parts = require "autocast.api.parts"
local tables = require "autocast.base.tables"

local models = {}

-- A processor's options, and `seed` and `device`.
---@param options table
---@return ac.Processor
function models.processor(options)
  if type(options) ~= "table" then return core.processor(options) end
  local placement, component = tables.split(options, { "seed", "device" })
  return parts.made(core.processor(component, placement))
end

local processors = core.classes.processor
local plain_map = processors.methods.map

---@param processor ac.Processor
---@return ac.Tensor
function processors.methods.map(processor, ...) return parts.called(processor, plain_map(processor, ...)) end

-- Names the tensors in nested tables as PyTorch would: "up.weight".
---@param tree any tensors, layers and tables of them
---@param prefix? string
---@param flat? table<string, ac.Tensor>
---@return table<string, ac.Tensor>
function models.flatten_parameters(tree, prefix, flat)
  flat = flat or {}
  if core.class_of(tree) == "tensor" then
    flat[prefix or "parameter"] = tree
  elseif core.class_of(tree) == "processor" then
    models.flatten_parameters(tree:parameters(), prefix, flat)
  elseif type(tree) == "table" and not (prefix and #prefix > 1000) then
    for key, item in pairs(tree) do
      models.flatten_parameters(item, prefix and prefix .. "." .. key or tostring(key), flat)
    end
  else
    errors.refuse(
      "%s: expected tensors, layers or tables of them, got a %s",
      prefix and "parameters." .. prefix:sub(1, 80) or "parameters",
      core.class_of(tree) or type(tree)
    )
  end
  return flat
end

---@param parameters table tensors, layers and tables of them
---@param options? string|table a component; AdamW by default
---@return ac.Optimizer
function models.optimizer(parameters, options)
  return core.optimizer(models.flatten_parameters(parameters), options or "adamw")
end

-- An optimizer always hands out the same table of options, and each step takes up what has been written to it.
---@type table<ac.Optimizer, table>
local handed_out = setmetatable({}, { __mode = "k" })
local optimizers = core.classes.optimizer
local stored_options, plain_step = optimizers.properties.options, optimizers.methods.step

---@param optimizer ac.Optimizer
---@return table
function optimizers.properties.options(optimizer)
  handed_out[optimizer] = handed_out[optimizer] or stored_options(optimizer)
  return handed_out[optimizer]
end

---@param optimizer ac.Optimizer
---@param options? { lr?: number, clip?: number }
---@return number
function optimizers.methods.step(optimizer, options)
  if handed_out[optimizer] then core.configure_optimizer(optimizer, handed_out[optimizer]) end
  return plain_step(optimizer, options)
end

---@param model ac.Model
---@param batch ac.Record
---@param options? table as for rollout
---@return fun(): integer?, ac.Tensor?
function core.classes.model.methods.stream(model, batch, options)
  local rollout, leads = core.begin_stream(model, batch, options)
  local lead = 0
  return function()
    if lead == leads then return core.release(rollout) end
    local frame = core.next_frame(rollout)
    lead = lead + 1
    return lead, frame
  end
end

return models
