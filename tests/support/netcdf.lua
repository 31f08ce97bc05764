-- Writes small classic NetCDF files of doubles, so that a test can show the data that it runs on.
local function text(value) return (">s4"):pack(value) .. ("\0"):rep(-#value % 4) end

local function list(tag, items) return (">I4I4"):pack(#items > 0 and tag or 0, #items) .. table.concat(items) end

local function attributes(given)
  local entries = {}
  for name, value in pairs(type(given) == "string" and { units = given } or given or {}) do
    local typed = type(value) == "string" and (">I4"):pack(2) .. text(value) or (">I4I4d"):pack(6, 1, value)
    entries[#entries + 1] = text(name) .. typed
  end
  table.sort(entries)
  return list(12, entries)
end

-- A variable's type and its bytes. Strings are rows of characters, and must be as long as its last dimension.
local function encoded(values)
  if type(values[1]) == "string" then
    local rows = table.concat(values)
    return 2, rows .. ("\0"):rep(-#rows % 4)
  end
  local parts = {}
  for i, value in ipairs(values) do
    parts[i] = (">d"):pack(value)
  end
  return 6, table.concat(parts)
end

-- Dimensions are { name, size }, and variables { name, dimensions' names, values in row-major order, attributes }.
-- Attributes are strings and numbers by name, or just the units.
return function(dimensions, variables)
  local declared, ids = {}, {}
  for i, dimension in ipairs(dimensions) do
    declared[i], ids[dimension[1]] = text(dimension[1]) .. (">I4"):pack(dimension[2]), i - 1
  end
  local types, contents = {}, {}
  for i, variable in ipairs(variables) do
    types[i], contents[i] = encoded(variable[3])
  end
  local function header(offset)
    local entries = {}
    for i, variable in ipairs(variables) do
      local name, axes, _, given = table.unpack(variable)
      local entry = text(name) .. (">I4"):pack(#axes)
      for _, axis in ipairs(axes) do
        entry = entry .. (">I4"):pack(ids[axis])
      end
      entry = entry .. attributes(given)
      entries[i], offset = entry .. (">I4I4I4"):pack(types[i], #contents[i], offset), offset + #contents[i]
    end
    return "CDF\1\0\0\0\0" .. list(10, declared) .. list(12, {}) .. list(11, entries)
  end
  return header(#header(0)) .. table.concat(contents)
end
