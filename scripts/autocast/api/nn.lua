-- Layers for networks written in Lua. A layer is a table of its parameters that can be called; it keeps no activations,
-- so it may be called any number of times. All act on the last axis.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local parts = require "autocast.api.parts"

local nn = {}

-- The bound of each weight that is still as it was drawn. A model draws these again, keyed by its seed and their names.
---@type table<ac.Tensor, number>
local bounds = setmetatable({}, { __mode = "k" })

---@param name string
---@param size any
---@return integer
local function check_size(name, size)
  local whole = type(size) == "number" and math.tointeger(size)
  if not whole or whole < 1 then
    errors.refuse("%s: expected a number of channels, of at least 1; got %s", name, tostring(size))
  end
  return whole --[[@as integer]]
end

---@param shape integer[]
---@param bound number
---@return ac.Tensor
local function draw(shape, bound)
  local weight = core.uniform(shape, bound)
  bounds[weight] = bound
  return weight
end

---@param parameters table
---@param description string
---@param call fun(layer: table, x: ac.Tensor): ac.Tensor
---@return table
local function layer(parameters, description, call)
  if parameters.weight then parts.made(parameters) end
  return setmetatable(parameters, {
    __call = function(self, x) return parts.called(self.weight and self or self[1], call(self, x)) end,
    __tostring = function() return description end,
  })
end

-- `weight` [outputs, inputs] and `bias`, uniform on +-gain / sqrt(inputs), as in PyTorch.
---@param inputs integer
---@param outputs integer
---@param options? { bias?: boolean, gain?: number }
---@return table
function nn.linear(inputs, outputs, options)
  inputs, outputs = check_size("linear: inputs", inputs), check_size("linear: outputs", outputs)
  options = errors.check_keys(options, { "bias", "gain" }, "linear")
  if type(options.gain or 1) ~= "number" or type(options.bias or false) ~= "boolean" then
    errors.refuse "linear: expected a number for gain, and true or false for bias"
  end
  local bound = (options.gain or 1) / math.sqrt(inputs)
  local parameters = { weight = draw({ outputs, inputs }, bound) }
  if options.bias ~= false then parameters.bias = draw({ outputs }, bound) end
  return layer(
    parameters,
    ("linear(%d -> %d)"):format(inputs, outputs),
    function(self, x) return core.dense(x, { self }) end
  )
end

local FUSED = 4 -- layers that one op takes

-- Linear layers of these widths, with an activation between them. They run fused, tile by tile.
---@param sizes integer[]
---@param options? { activation?: "gelu"|"silu" }
---@return table
function nn.mlp(sizes, options)
  if type(sizes) ~= "table" or #sizes < 2 then
    errors.refuse "mlp: expected a list of at least two widths, such as { 3, 32, 1 }"
  end
  local activation = errors.check_keys(options, { "activation" }, "mlp").activation or "gelu"
  if activation ~= "gelu" and activation ~= "silu" then
    errors.refuse("mlp.activation: expected gelu or silu, got %s", tostring(activation))
  end
  local layers = {}
  for i = 1, #sizes - 1 do
    layers[i] = nn.linear(sizes[i], sizes[i + 1])
  end
  return layer(layers, ("mlp(%s)"):format(table.concat(sizes, " -> ")), function(self, x)
    local stages = {}
    for i, linear in ipairs(self) do
      stages[#stages + 1] = { weight = linear.weight, bias = linear.bias, activation = i < #self and activation or nil }
      if #stages == FUSED or i == #self then
        x, stages = core.dense(x, stages), {}
      end
    end
    return x
  end)
end

-- Standardises each point's channels, then scales by `weight` and shifts by `bias`.
---@param channels integer
---@return table
function nn.layer_norm(channels)
  channels = check_size("layer_norm", channels)
  local parameters = { weight = core.ones { channels }:requires_grad(), bias = core.zeros { channels }:requires_grad() }
  return layer(parameters, ("layer_norm(%d)"):format(channels), function(self, x)
    if core.class_of(x) ~= "tensor" or x.shape[x.ndim] ~= channels then
      errors.refuse(
        "layer_norm: expected a tensor whose last axis is %d, got %s",
        channels,
        (tostring(x):match "^[^:\n]*")
      )
    end
    local centred = x - x:mean(-1, { keepdims = true })
    return centred / ((centred * centred):mean(-1, { keepdims = true }) + 1e-5):sqrt() * self.weight + self.bias
  end)
end

return { layers = nn, bounds = bounds }
