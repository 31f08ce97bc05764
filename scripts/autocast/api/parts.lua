-- Follows the layers and processors that a network in Lua makes and calls. PyTorch finds a module's layers by itself,
-- so it is easy to leave one out of `parameters`, where it would stay as it was drawn.
local core = require "autocast.core"
local errors = require "autocast.base.errors"

---@alias ac.Part table|ac.Processor a layer with a weight, or a processor

---@class ac.Network
---@field who string
---@field listed table<userdata, boolean> the identities of its parameters
---@field cleared table<ac.Part, boolean> the parts that are known to be listed

local parts = {}

---@type ac.Part[]? those made so far by the network that is being built
local made
---@type ac.Network? the one that is running
local running

---@param part ac.Part
---@return table<string, ac.Tensor>
function parts.parameters(part)
  if type(part) == "table" then return { weight = part.weight, bias = part.bias or nil } end
  return core.unscoped(part.parameters, part)
end

---@param part ac.Part
---@return string
function parts.describe(part)
  return type(part) == "table" and tostring(part) or ("the processor %s"):format(part.options.type)
end

-- A part of which only some is listed is taken to be meant so.
---@param part ac.Part
---@param listed table<userdata, boolean>
---@return boolean
function parts.is_unlisted(part, listed)
  local own = parts.parameters(part)
  for _, tensor in pairs(own) do
    if listed[core.identity(tensor)] then return false end
  end
  return next(own) ~= nil
end

---@generic T
---@param part T
---@return T
function parts.made(part)
  if made then made[#made + 1] = part end
  return part
end

-- Calls a build function, and also gives the parts that it made.
---@param action function
---@return any result, ac.Part[] parts
function parts.watch(action, ...)
  local outer, own = made, {}
  made = own
  local ok, result = pcall(action, ...)
  made = outer
  if not ok then error(result, 0) end
  return result, own
end

-- Calls one of a network's functions.
---@param network ac.Network
---@param action function
---@return any
function parts.run(network, action, ...)
  local outer = running
  running = network
  local ok, result = pcall(action, ...)
  running = outer
  if not ok then error(result, 0) end
  return result
end

-- Refuses a part that takes a gradient which no optimizer will see. One from outside `build` cannot be listed for the
-- user, since every model that is built would share it.
---@param part ac.Part
---@param result ac.Tensor
---@return ac.Tensor result
function parts.called(part, result)
  if not running or running.cleared[part] or not result.needs_grad then return result end
  if parts.is_unlisted(part, running.listed) then
    errors.refuse(
      "%s calls %s, which was made outside `build` and would never be trained or saved; make it in `build`, "
        .. "or call it within ac.no_grad",
      running.who,
      parts.describe(part)
    )
  end
  running.cleared[part] = true
  return result
end

return parts
