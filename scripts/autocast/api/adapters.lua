-- For each kind of component, the function through which the core calls a definition written in Lua. Everything that a
-- user's code returns is checked here, so that the C side can rely on it.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local models = require "autocast.api.models"
local nn = require "autocast.api.nn"
local parts = require "autocast.api.parts"
local records = require "autocast.api.records"
local tables = require "autocast.base.tables"

---@type table<string, fun(who: string, build: function): function>
local adapters = {}

---@param value any
---@return string
local function describe(value)
  if core.class_of(value) == "tensor" then return ("a tensor [%s]"):format(table.concat(value.shape, ", ")) end
  return value == nil and "nothing" or "a " .. (core.class_of(value) or type(value))
end

---@param who string
---@param value any
---@param shape? integer[]
---@return ac.Tensor
local function need_tensor(who, value, shape)
  local wanted = shape and table.concat(shape, ", ")
  if core.class_of(value) ~= "tensor" or (wanted and table.concat(value.shape, ", ") ~= wanted) then
    errors.refuse(
      "%s returned %s; it must return a tensor%s",
      who,
      describe(value),
      wanted and " [" .. wanted .. "]" or ""
    )
  end
  return value
end

---@param who string
---@param built any
---@param methods string[]
---@return table
local function need_methods(who, built, methods)
  for _, method in ipairs(methods) do
    if type(built) ~= "table" or type(built[method]) ~= "function" then
      errors.refuse("%s: build must return a table with the function `%s`", who, method)
    end
  end
  return built
end

local logged = {} -- a run builds its network more than once

-- Adds the parts that `build` made but did not list, with the values that they were drawn with.
---@param network ac.Network
---@param made ac.Part[]
---@param parameters table<string, ac.Tensor>
---@param device string
local function add_unlisted(network, made, parameters, device)
  local names = {}
  for _, part in ipairs(made) do
    if parts.is_unlisted(part, network.listed) then
      local prefix = "unlisted." .. #names + 1
      names[#names + 1] = ("%s as %s"):format(parts.describe(part), prefix)
      for name, tensor in pairs(parts.parameters(part)) do
        core.adopt(tensor:keep(), tensor, device)
        parameters[prefix .. "." .. name] = tensor
        network.listed[core.identity(tensor)] = true
      end
    end
  end
  if #names == 0 then return end
  local line = ("%s also trains and saves what `parameters` leaves out: %s"):format(
    network.who,
    table.concat(names, ", ")
  )
  if not logged[line] then log.line(line) end
  logged[line] = logged[line] or not log.silent
end

-- Builds a network outside every scope, with draws that follow from the model's seed, and puts its parameters in place.
---@return table built, table<string, ac.Tensor> parameters, ac.Network network
local function build_network(who, build, methods, options, shapes, stream)
  local built, made = parts.watch(core.unscoped, core.seeded, stream, build, options, shapes)
  need_methods(who, built, methods)
  local named, parameters, seen = models.flatten_parameters(built.parameters or {}), {}, {}
  local network = { who = who, listed = {}, cleared = setmetatable({}, { __mode = "k" }) }
  for _, name in ipairs(tables.keys(named)) do
    local tensor = named[name]:keep()
    if not seen[tensor] then -- a tied weight goes by its first name
      local bound = nn.bounds[tensor]
      core.adopt(tensor, bound and core.uniform(tensor.shape, bound, stream, name) or tensor, shapes.device)
      parameters[name], seen[tensor], nn.bounds[tensor] = tensor, true, nil
      network.listed[core.identity(tensor)] = true
    end
  end
  add_unlisted(network, made, parameters, shapes.device)
  return built, parameters, network
end

function adapters.processor(who, build)
  return function(options, shapes, stream)
    local built, parameters, network = build_network(who, build, { "map" }, options, shapes, stream)
    local function map(x, context)
      local y = parts.run(network, built.map, built, x, context)
      return need_tensor(who .. ": map", y)
    end
    return { parameters = parameters, map = map }
  end
end

-- Zeros of [batch, leading..., *grid, channels], or nil if there are no channels.
---@param shape integer[]
---@param grid integer[]
---@param channels integer
---@param device string
---@return ac.Tensor?
local function blank(shape, grid, channels, device)
  table.move(grid, 1, #grid, #shape + 1, shape)
  shape[#shape + 1] = channels
  return channels > 0 and core.zeros({}, { device = device }):broadcast_to(shape) or nil
end

function adapters.encoder(who, build)
  return function(options, shapes, stream)
    local built, parameters, network =
      build_network(who, build, { "encode", "decode" }, options, tables.copy(shapes), stream)
    local function encode(batch)
      if batch.output_fields.shape[2] == 0 then -- a rollout has no targets, which few encoders would expect
        local grid = table.move(batch.input_fields.shape, 3, batch.input_fields.ndim - 1, 1, {})
        batch =
          batch:replace { output_fields = blank({ #batch, shapes.outputs }, grid, shapes.out_channels, batch.device) }
      end
      local encoded = parts.run(network, built.encode, built, batch)
      if core.class_of(encoded) ~= "record" or encoded.record_type ~= records.types.EncodedBatch then
        errors.refuse("%s: encode returned %s; it must return an ac.EncodedBatch", who, describe(encoded))
      end
      return {
        inputs = encoded.encoded_inputs,
        outputs = encoded.encoded_output_fields,
        cond = encoded.global_cond,
        info = encoded.encoded_info,
      }
    end
    local function decode(latent)
      local frames = parts.run(network, built.decode, built, latent)
      return need_tensor(who .. ": decode", frames)
    end

    -- A trial on zeros tells the processor's sizes, and finds mistakes before any training.
    local trial = core.no_grad(
      encode,
      records.types.Batch {
        input_fields = blank({ 1, shapes.inputs }, shapes.grid, shapes.in_channels, shapes.device),
        output_fields = blank({ 1, shapes.outputs }, shapes.grid, shapes.out_channels, shapes.device),
        forcing_fields = blank({ 1, shapes.inputs + shapes.outputs }, shapes.grid, shapes.forcings, shapes.device),
        constant_fields = blank({ 1 }, shapes.grid, shapes.constant_fields, shapes.device),
        constant_scalars = blank({ 1 }, {}, shapes.constant_scalars, shapes.device),
      }
    )
    local inputs, outputs = trial.inputs.shape, trial.outputs.shape
    local grid = table.move(inputs, 2, #inputs - 1, 1, {})
    if #grid < 1 or #grid > 3 or literal.line(grid) ~= literal.line(table.move(outputs, 2, #outputs - 1, 1, {})) then
      errors.refuse(
        "%s: encode gave %s and %s; both must be [batch, *space, channel], on one grid of 1 to 3 axes",
        who,
        describe(trial.inputs),
        describe(trial.outputs)
      )
    end
    local frames = blank({ 1, shapes.outputs }, shapes.grid, shapes.out_channels, shapes.device) --[[@as ac.Tensor]]
    need_tensor(who .. ": decode", core.no_grad(decode, trial.outputs), frames.shape)
    return {
      parameters = parameters,
      encode = encode,
      decode = decode,
      grid = grid,
      in_channels = inputs[#inputs],
      out_channels = outputs[#outputs],
    }
  end
end

-- Functions are told apart by their addresses, and tensors by their summaries and sizes: this runs at every step.
---@param value any
---@return string
local function key_of(value)
  if type(value) == "function" then return tostring(value) end
  if type(value) == "userdata" and not value.record_type then
    return ("%s %a"):format(value, value:abs():sum():item())
  end
  if type(value) ~= "table" then return literal.line(value) end
  local texts = {}
  for i, key in ipairs(tables.keys(value)) do
    texts[i] = literal.line(key) .. "=" .. key_of(value[key])
  end
  return "{" .. table.concat(texts, ",") .. "}"
end

-- Calls `build` once for each set of options.
---@param build function
---@param check fun(built: any): any
---@return fun(options: table): any
local function memoize(build, check)
  local made = {}
  return function(options)
    local key = key_of(options)
    -- The options are kept so that no other function takes the address of one of theirs.
    made[key] = made[key] or { options = options, built = check(core.unscoped(core.seeded, 0, build, options)) }
    return made[key].built
  end
end

function adapters.loss(who, build)
  local get = memoize(build, function(built)
    if type(built) ~= "function" then
      errors.refuse("%s: build must return a function(forecast, truth, weights)", who)
    end
    return built
  end)
  return function(options, forecast, truth, weights) return get(options)(forecast, truth, weights) end
end

function adapters.score(who, build)
  local compute = adapters.loss(who, build)
  return function(...)
    local value = core.no_grad(compute, ...)
    if core.class_of(value) == "tensor" and value.size == 1 then value = value:cast "float64":item() end
    if type(value) ~= "number" then errors.refuse("%s returned %s; it must return one number", who, describe(value)) end
    return value
  end
end

---@param who string
---@param key string
---@param list any
---@param least integer
---@param most number
---@return string[]
local function need_names(who, key, list, least, most)
  local valid, seen = type(list) == "table" and #list >= least and #list <= most, {}
  for _, name in ipairs(valid and list or {}) do
    valid, seen[name] = valid and type(name) == "string" and name ~= "" and not seen[name], true
  end
  if not valid then errors.refuse("%s: build must return `%s` as a list of distinct names", who, key) end
  return list
end

local BOUNDARIES = { wall = 0, open = 1, periodic = 2 } -- as ac_boundary

---@param who string
---@param system table
---@param rank integer
---@return integer? boundary, string[]? vector
local function need_geometry(who, system, rank)
  if system.boundary ~= nil and not BOUNDARIES[system.boundary] then
    errors.refuse('%s: boundary must be "wall", "open" or "periodic"', who)
  end
  local vector = system.vector
  if vector ~= nil then
    local found = {}
    for _, name in ipairs(system.fields) do
      found[name] = true
    end
    local valid = type(vector) == "table" and #vector == rank
    for _, name in ipairs(valid and need_names(who, "vector", vector, rank, rank) or {}) do
      valid = valid and found[name]
    end
    if not valid then errors.refuse("%s: vector must name one of the fields for each of the %d axes", who, rank) end
  end
  return BOUNDARIES[system.boundary], vector
end

function adapters.simulator(who, build)
  local get = memoize(build, function(built) return need_methods(who, built, { "run" }) end)
  return function(options, index, stream)
    local system = get(options)
    local axes = need_names(who, "axes", system.axes or table.move({ "x", "y", "z" }, 1, #options.grid, 1, {}), 1, 3)
    local fields = need_names(who, "fields", system.fields, 1, math.huge)
    local scalars = need_names(who, "scalars", system.scalars or {}, 0, math.huge)
    local spacing, length = system.frame_spacing or 1, system.length or 1
    if type(spacing) ~= "number" or type(length) ~= "number" or not (spacing > 0 and length > 0) then
      errors.refuse("%s: frame_spacing and length must be numbers above 0", who)
    end
    if not index then
      local described = { axes = axes, fields = fields, scalars = scalars, frame_spacing = spacing, length = length }
      described.boundary, described.vector = need_geometry(who, system, #axes)
      return described
    end

    local grid, shape = {}, { options.frames }
    for i = 1, #axes do
      grid[i] = options.grid[i] or options.grid[1]
      shape[i + 1] = grid[i]
    end
    shape[#shape + 1] = #fields
    local trajectory = { index = index, frames = options.frames, grid = grid }
    local frames, values = core.no_grad(core.seeded, stream, system.run, system, trajectory)
    return {
      frames = need_tensor(who .. ": run", frames, shape),
      scalars = need_tensor(who .. ": run, for its scalars,", core.tensor(values or {}), { #scalars }),
    }
  end
end

return adapters
