-- Sources, data sets and loaders.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local records = require "autocast.api.records"
local simulation = require "autocast.run.simulation"
local tables = require "autocast.base.tables"

local data = {}

---@param options table|string a config's `data` table, or a path
---@return ac.Source
function data.open(options)
  if type(options) == "string" then options = { path = options } end
  return simulation.keep(core.open(options), options)
end

-- A config's `data` table, with `part`, `leads` and `find_gaps`.
-- Without `part`: the training part if there is a split, else all.
---@param options table
---@return ac.Dataset
function data.dataset(options)
  if type(options) ~= "table" then
    errors.refuse("dataset: expected a table such as { path = ... }, got %s", tostring(options))
  end
  local own, rest = tables.split(options, { "part", "leads", "find_gaps" })
  local source = data.open(rest)
  if own.part == nil and (rest.split or source.parts.by == "folder") then own.part = "train" end
  return core.dataset(source, own)
end

data.Example = records.define("Example", { feature = "any[*]", target = "any[*]" }, { batch_rank = 0 })

-- Pairs the items of two tensors. It is itself an Example with one batch axis, so its items are views.
---@param features ac.Tensor
---@param targets ac.Tensor
---@return ac.Record
function data.tensor_dataset(features, targets)
  return data.Example({ feature = features, target = targets }, { batch_rank = 1 })
end

---@class ac.Loader
---@field private items any
---@field private order any
---@field private options table
local Loader = { __name = "loader" }
Loader.__index = Loader
data.Loader = Loader

---@return integer batches in an epoch
function Loader:__len() return #self.order end

---@return string
function Loader:__tostring()
  local size, shuffled = self.options.batch_size or 1, self.options.shuffle and ", shuffled" or ""
  return ("loader: %d items in %d batch%s of %d%s"):format(
    #self.items,
    #self,
    #self == 1 and "" or "es",
    size,
    shuffled
  )
end

-- Iterates over one epoch's batches. The order depends only on the seed and the epoch's number.
---@param epoch? integer from 1
---@return fun(): any
function Loader:epoch(epoch)
  epoch = epoch or 1
  if type(epoch) ~= "number" or not math.tointeger(epoch) or epoch < 1 then
    errors.refuse("epoch: expected an integer of at least 1, got %s", tostring(epoch))
  end
  local index = 0
  return function()
    if index == #self then return nil end
    index = index + 1
    local items = self.order:items(epoch, index)
    for i, position in ipairs(items) do
      items[i] = self.items[position]
      if items[i] == nil then errors.refuse("loader: item %d of %d is nil", position, #self.items) end
    end
    local batch = (self.options.collate or core.collate)(items)
    if batch == nil then errors.refuse "loader.collate returned nothing; it must return the batch" end
    return batch
  end
end

---@param items any anything with a length and items
---@param options? { batch_size?: integer, shuffle?: boolean, seed?: integer, drop_last?: boolean, collate?: function }
---@return ac.Loader
function data.loader(items, options)
  local metatable = getmetatable(items)
  if
    type(items) ~= "table"
    and not (type(items) == "userdata" and metatable and metatable.__len and core.class_of(items) ~= "source")
  then
    errors.refuse(
      "loader: expected a data set, a tensor, a record or a list, got a %s",
      core.class_of(items) or type(items)
    )
  end
  if type(items) == "table" and not metatable and #tables.keys(items) ~= #items then
    errors.refuse "loader: expected a list, but this table has named keys or gaps; a record can hold named tensors"
  end
  local order = core.loader(#items, options)
  return setmetatable({ items = items, order = order, options = tables.copy(options or {}) }, Loader)
end

return data
