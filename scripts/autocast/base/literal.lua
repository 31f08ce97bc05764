-- Writes plain data as Lua source.
local tables = require "autocast.base.tables"

local literal = {}

---@param value number
---@return string
local function number(value)
  if math.type(value) == "integer" then return tostring(value) end
  if value ~= value then return "0/0" end
  if math.abs(value) == math.huge then return value > 0 and "math.huge" or "-math.huge" end
  local text
  for digits = 15, 17 do -- the shortest that reads back as the same number
    text = ("%." .. digits .. "g"):format(value)
    if tonumber(text) == value then break end
  end
  return (text:gsub(",", "."))
end

---@param key any
---@return string
local function key_text(key)
  local is_name = type(key) == "string" and key:match "^[%a_][%w_]*$" and load("local " .. key)
  return is_name and key or "[" .. literal.line(key) .. "]"
end

-- A table's entries, with `type` first; then those in `order`; then the others.
---@param value table
---@param write fun(item: any): string
---@param order? string[]
---@return string[]
local function entries(value, write, order)
  local parts, done = {}, {}
  for i, item in ipairs(value) do
    parts[i], done[i] = write(item), true
  end
  for _, keys in ipairs { { "type" }, order or {}, tables.keys(value) } do
    for _, key in ipairs(keys) do
      if value[key] ~= nil and not done[key] then
        parts[#parts + 1], done[key] = key_text(key) .. " = " .. write(value[key]), true
      end
    end
  end
  return parts
end

-- On one line. A component with no options is written as its name.
---@param value any
---@return string
function literal.line(value)
  if type(value) == "string" then return (("%q"):format(value):gsub("\\\n", "\\n")) end
  if type(value) == "number" then return number(value) end
  if type(value) == "function" then
    return 'error "a Lua function stood here: run config.source.lua, with the output and overrides in log.txt"'
  end
  if type(value) ~= "table" then return tostring(value) end
  local parts = entries(value, literal.line)
  if #parts == 1 and type(value.type) == "string" then return literal.line(value.type) end
  return #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
end

-- On as many lines as it needs.
---@param value any
---@param order? string[] of the outermost keys
---@param indent? string
---@return string
function literal.block(value, order, indent)
  indent = indent or ""
  local line = literal.line(value)
  if type(value) ~= "table" or (#indent > 0 and #indent + #line < 96) then return line end
  local inner = indent .. "  "
  local parts = entries(value, function(item) return literal.block(item, nil, inner) end, order)
  return "{\n" .. inner .. table.concat(parts, ",\n" .. inner) .. ",\n" .. indent .. "}"
end

-- A result for people to read.
---@param value number
---@return string
function literal.four_digits(value) return value ~= value and "nan" or (("%#.4g"):format(value):gsub("%.$", "")) end

return literal
