-- Random chains of operations on records and tensors, against a naive model: a shape, and a row-major list that says
-- which of the original items stands at each place. Every array holds a function of its item's number.
local ac = require "autocast"
local t = require "testing"

local Inner = ac.record("Inner", { id = "int64[]" })
local Item = ac.record("Item", { pos = "float32[2]", inner = Inner, extras = "table", grid = "shared", tag = "static" })
local WIDE = 64 -- elements for each item in a table field, so that any copy shows in ac.memory()

local function count(shape)
  local product = 1
  for _, size in ipairs(shape) do
    product = product * size
  end
  return product
end

local function copy(list) return table.move(list, 1, #list, 1, {}) end

local function is_tensor(x) return getmetatable(x).__name == "tensor" end

local function at(model, index)
  local place = 0
  for axis, size in ipairs(model.shape) do
    place = place * size + index[axis] - 1
  end
  return model.ids[place + 1]
end

local function tabulate(shape, id_at)
  local ids = {}
  for place = 1, count(shape) do
    local index, rest = {}, place - 1
    for axis = #shape, 1, -1 do
      index[axis], rest = rest % shape[axis] + 1, math.floor(rest / shape[axis])
    end
    ids[place] = id_at(index)
  end
  return { shape = shape, ids = ids }
end

local function build(model)
  local ids, pos, wide = ac.tensor(model.ids, { dtype = "int64" }), {}, copy(model.shape)
  for _, id in ipairs(model.ids) do
    pos[#pos + 1], pos[#pos + 2] = id, -id
  end
  local paired = copy(model.shape)
  paired[#paired + 1], wide[#wide + 1] = 2, WIDE
  return Item {
    pos = ac.tensor(pos):reshape(paired),
    inner = { id = ids:reshape(model.shape) },
    extras = { wide = (ids:reshape { #model.ids, 1 } + ac.zeros({ WIDE }, { dtype = "int64" })):reshape(wide) },
    grid = { 1, 2, 3 },
    tag = "same",
  }
end

local function either_end(position, size) return math.random(2) == 1 and position or position - size - 1 end

-- Each takes a model and returns the next one, a function that does the same to a record or tensor, and whether that
-- must be a view; or nothing, if it does not apply. "strides" means: a view if the original items are evenly spaced.
local operations = {}

function operations.index(model)
  if not model.shape[1] or model.shape[1] == 0 then return end
  local i = math.random(model.shape[1])
  local given = either_end(i, model.shape[1])
  local next_model = tabulate(
    { table.unpack(model.shape, 2) },
    function(index) return at(model, { i, table.unpack(index) }) end
  )
  return next_model, function(x) return x[given] end, true
end

function operations.slice(model)
  if #model.shape == 0 or count(model.shape) == 0 then return end
  local axis, shape = math.random(#model.shape), copy(model.shape)
  local first = math.random(math.ceil(shape[axis] / 2))
  local last = math.random(20) == 1 and first - 1 or math.random(first, shape[axis])
  local given = { either_end(axis, #shape), either_end(first, shape[axis]), last }
  shape[axis] = last - first + 1
  return tabulate(shape, function(index)
    index[axis] = index[axis] + first - 1
    return at(model, index)
  end),
    function(x) return x:slice(table.unpack(given)) end,
    true
end

function operations.reshape(model)
  local shape, left = {}, #model.ids
  for axis = 1, math.random(0, 3) do
    repeat
      shape[axis] = math.random(math.max(math.min(left, 6), 1))
    until left % shape[axis] == 0
    left = math.tointeger(left / shape[axis])
  end
  local axis = math.random(#shape + 1)
  table.insert(shape, axis, left)
  local given = copy(shape)
  given[axis] = math.random(2) == 1 and -1 or left
  return { shape = shape, ids = model.ids }, function(x) return x:reshape(given) end, "strides"
end

function operations.flatten(model)
  return { shape = { #model.ids }, ids = model.ids }, function(x) return x:flatten() end, "strides"
end

function operations.permute(model)
  if #model.shape < 2 then return end
  local order, from, to, shape = {}, {}, {}, {}
  for axis = 1, #model.shape do
    table.insert(order, math.random(axis), axis)
  end
  for i, axis in ipairs(order) do
    from[i], to[i], shape[i] = "a" .. i, "a" .. axis, model.shape[axis]
  end
  local pattern = table.concat(from, " ") .. " -> " .. table.concat(to, " ")
  return tabulate(shape, function(index)
    local old = {}
    for i, axis in ipairs(order) do
      old[axis] = index[i]
    end
    return at(model, old)
  end),
    function(x) return is_tensor(x) and x:permute(order) or x:reshape(pattern) end,
    true
end

function operations.broadcast(model)
  local shape = { math.random(3) }
  for axis, size in ipairs(model.shape) do
    shape[axis + 1] = size == 1 and math.random(3) or size
  end
  return tabulate(shape, function(index)
    for axis, size in ipairs(model.shape) do
      index[axis] = math.min(index[axis + 1], size)
    end
    return at(model, index)
  end),
    function(x) return x:broadcast_to(shape) end,
    true
end

local function join(model, stacks)
  if #model.shape == 0 and not stacks then return end
  local axis, shape = math.random(#model.shape + (stacks and 1 or 0)), copy(model.shape)
  local other = tabulate(model.shape, function() return math.random(1000, 2000) end)
  if stacks then table.insert(shape, axis, 1) end
  local size, given = shape[axis], either_end(axis, #shape)
  shape[axis] = 2 * size
  return tabulate(shape, function(index)
    local source = index[axis] > size and other or model
    index[axis] = (index[axis] - 1) % size + 1
    if stacks then table.remove(index, axis) end
    return at(source, index)
  end),
    function(x)
      return (stacks and ac.stack or ac.concat)({ x, is_tensor(x) and build(other).inner.id or build(other) }, given)
    end
end

function operations.stack(model) return join(model, true) end
function operations.concat(model) return join(model, false) end

function operations.members(model)
  if #model.shape == 0 then return end
  local shape = copy(model.shape)
  shape[1] = 2 * shape[1]
  return tabulate(shape, function(index)
    index[1] = math.ceil(index[1] / 2)
    return at(model, index)
  end),
    function(x) return is_tensor(x) and Inner({ id = x }):repeat_members(2).id or x:repeat_members(2) end
end

function operations.tree(model)
  return model,
    function(x)
      if is_tensor(x) then return x:detach() end
      local leaves, layout = x:tree_flatten()
      return Item.tree_unflatten(layout, leaves):map_field(x.pos.detach)
    end,
    true
end

-- Whether one stride for each axis reaches the items: until something is copied, an item's number is its address.
local function is_strided(model)
  local first = tabulate(model.shape, function(index) return index end).ids[1]
  local expected = tabulate(model.shape, function(index)
    local id = model.ids[1]
    for axis, size in ipairs(model.shape) do
      local second = copy(first)
      second[axis] = math.min(2, size)
      id = id + (index[axis] - 1) * (at(model, second) - model.ids[1])
    end
    return id
  end)
  return table.concat(expected.ids, " ") == table.concat(model.ids, " ")
end

local NAMES = require("autocast.base.tables").keys(operations)
local seen = { views = 0, strided_views = 0, copies = 0 }

local function chain(seed)
  math.randomseed(seed)
  local number, shape = 0, {}
  for axis = 1, math.random(0, 3) do
    shape[axis] = math.random(4)
  end
  local model = tabulate(shape, function()
    number = number + 1
    return number
  end)
  local record, steps, original = build(model), {}, true
  local tensor = record.inner.id
  for _ = 1, 8 do
    local name = NAMES[math.random(#NAMES)]
    local next_model, apply, view = operations[name](model)
    if next_model and #next_model.shape <= 5 and #next_model.ids <= 200 then
      model, steps[#steps + 1] = next_model, name
      local where = ("seed %d, after %s"):format(seed, table.concat(steps, ", "))
      local before = ac.memory().live
      record = apply(record)
      local copied = ac.memory().live > before
      if view == "strides" then
        view = original and is_strided(model)
        seen.strided_views = seen.strided_views + (view and 1 or 0)
      end
      assert(not (view and copied), "a copy was made: " .. where)
      original = original and view
      seen[copied and "copies" or "views"] = seen[copied and "copies" or "views"] + 1
      tensor = apply(tensor)
      t.equal({ [where] = { record.shape, tensor.shape } }, { [where] = { model.shape, model.shape } })
      t.equal({ [where] = record.inner.id:flatten():totable() }, { [where] = model.ids })
      assert(record == build(model) and tensor == record.inner.id, where)
    end
  end
end

t.test("chains of operations agree with the model, and are views wherever strides allow", function()
  collectgarbage "stop" -- or a collection might hide a copy
  for seed = 1, 400 do
    ac.scope(chain, seed)
  end
  collectgarbage "restart"
  assert(seen.views > 500 and seen.strided_views > 100 and seen.copies > 300)
end)
