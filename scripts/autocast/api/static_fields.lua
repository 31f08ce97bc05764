-- The values of static fields, to and from what JSON holds exactly. A number that JSON would change (2.0, NaN, an
-- infinity, an integer beyond 2^53) becomes { ["$number"] = text }.
local errors = require "autocast.base.errors"

local static_fields = {}

local TAG = "$number"
local SPECIAL = { nan = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }

---@param path string
---@param what string
local function refuse(path, what)
  errors.refuse(
    "write: the static field %s cannot be stored, as it %s; replace it with numbers, text, lists or named tables",
    path,
    what
  )
end

---@param value number
---@return number|table
local function encode_number(value)
  if math.type(value) == "integer" then
    return (value > 2 ^ 53 or value < -2 ^ 53) and { [TAG] = tostring(value) } or value
  end
  if value ~= value then return { [TAG] = "nan" } end
  return value % 1 > 0 and math.abs(value) < math.huge and value or { [TAG] = ("%#.17g"):format(value) }
end

---@param value any
---@param path string for messages
---@param open? table<table, boolean> the tables that contain this value
---@return any
function static_fields.encode(value, path, open)
  local kind = type(value)
  if kind == "number" then return encode_number(value) end
  if kind == "string" and (not utf8.len(value) or value:find("\0", 1, true)) then refuse(path, "is not UTF-8 text") end
  if kind == "string" or kind == "boolean" or kind == "nil" then return value end
  if kind ~= "table" then refuse(path, kind == "userdata" and "is an object" or "is a " .. kind) end
  open = open or {}
  if getmetatable(value) then refuse(path, "has a metatable") end
  if open[value] then refuse(path, "contains itself") end
  open[value] = true
  local encoded, named, count = {}, 0, 0
  for key, item in pairs(value) do
    if key == TAG then refuse(path, "has the reserved key " .. TAG) end
    named, count = named + (type(key) == "string" and 1 or 0), count + 1
    if type(key) == "string" then static_fields.encode(key, path) end
    encoded[key] = static_fields.encode(item, path .. "." .. tostring(key), open)
  end
  for i = 1, named == count and 0 or count do
    if value[i] == nil then refuse(path, "is neither a list without gaps nor a table of names") end
  end
  open[value] = nil
  return encoded
end

---@param value any
---@return any
function static_fields.decode(value)
  if type(value) ~= "table" then return value end
  if value[TAG] ~= nil then
    return SPECIAL[value[TAG]]
      or tonumber(value[TAG])
      or errors.refuse "a stored number is damaged; write the file again"
  end
  local decoded = {}
  for key, item in pairs(value) do
    decoded[key] = static_fields.decode(item)
  end
  return decoded
end

return static_fields
