-- Small things for tables. Whatever is taken from a table is taken in the order of its keys, the same in every process.
local tables = {}

---@param map table
---@return any[]
function tables.keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    if type(a) == "number" and type(b) == "number" then return a < b end
    return type(a) .. tostring(a) < type(b) .. tostring(b)
  end)
  return keys
end

-- Copies tables to any depth. A table that occurs twice is copied twice, unless it contains itself.
---@generic T
---@param value T
---@param open? table<table, table>
---@return T
function tables.copy(value, open)
  if type(value) ~= "table" then return value end
  open = open or {}
  if open[value] then return open[value] end
  local copy = {}
  open[value] = copy
  for key, item in pairs(value) do
    copy[key] = tables.copy(item, open)
  end
  open[value] = nil
  return copy
end

-- Parts a table into the entries of these keys and the rest.
---@param map table
---@param keys any[]
---@return table chosen, table rest
function tables.split(map, keys)
  local chosen, rest = {}, {}
  for key, item in pairs(map) do
    rest[key] = item
  end
  for _, key in ipairs(keys) do
    chosen[key], rest[key] = rest[key], nil
  end
  return chosen, rest
end

-- A list of the items of one, and then those of another that it lacks.
---@generic T
---@param list T[]
---@param more T[]
---@return T[]
function tables.union(list, more)
  local all, known = {}, {}
  for _, side in ipairs { list, more } do
    for _, item in ipairs(side) do
      if not known[item] then all[#all + 1] = item end
      known[item] = true
    end
  end
  return all
end

-- The `name` of each item of a list.
---@param list { name: string }[]
---@return string[]
function tables.names(list)
  local names = {}
  for i, item in ipairs(list) do
    names[i] = item.name
  end
  return names
end

return tables
