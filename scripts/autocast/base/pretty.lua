-- Any Lua value as text for people to read. Long and deep tables are cut short.
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"

local pretty = {}

local WIDTH, MOST_ENTRIES, DEEPEST = 80, 100, 5

-- One-line forms of objects, by class, for where they stand within something else.
---@type table<string, fun(object: any): string>
pretty.briefs = {}

---@param value any
---@return boolean
local function is_plain(value)
  return type(value) == "table" and not rawget(debug.getmetatable(value) or {}, "__tostring")
end

---@param value any
---@return string
local function leaf(value)
  if type(value) == "string" then return literal.line(value) end
  if type(value) == "function" then return "<function>" end
  if value ~= value then return "nan" end
  local class, freed = core.class_of(value)
  return not freed and pretty.briefs[class] and pretty.briefs[class](value) or tostring(value):match "[^\n]*"
end

-- Short entries share lines.
---@param parts string[]
---@param indent string
---@return string[]
function pretty.fill(parts, indent)
  local lines = {}
  for _, part in ipairs(parts) do
    local joined = lines[1] and lines[#lines] .. ", " .. part
    if joined and #indent + #joined < WIDTH then
      lines[#lines] = joined
    else
      lines[#lines + 1] = part
    end
  end
  return lines
end

---@param value any
---@param indent string
---@param taken integer columns that its key has used
---@param open table<table, boolean> the tables that contain this value
---@return string
local function render(value, indent, taken, open)
  if not is_plain(value) then return leaf(value) end
  if next(value) == nil then return "{}" end
  if open[value] then return "<cycle>" end
  if #indent >= 2 * DEEPEST then return "{ ... }" end
  open[value] = true
  local inner, keys, parts, flat = indent .. "  ", tables.keys(value), {}, true
  for i = 1, math.min(#keys, MOST_ENTRIES) do
    local key = keys[i]
    local is_name = type(key) == "string" and key:match "^[%a_][%w_]*$"
    local label = key == i and "" or is_name and key .. " = " or "[" .. leaf(key) .. "] = "
    parts[i] = label .. render(value[key], inner, #label, open)
    flat = flat and key == i and type(value[key]) ~= "table"
  end
  open[value] = nil
  if #keys > MOST_ENTRIES then parts[#parts + 1] = ("... %d more"):format(#keys - MOST_ENTRIES) end
  local line = "{ " .. table.concat(parts, ", ") .. " }"
  if #indent + taken + #line < WIDTH and not line:find "\n" then return line end
  return "{\n"
    .. inner
    .. table.concat(flat and pretty.fill(parts, inner) or parts, ",\n" .. inner)
    .. ",\n"
    .. indent
    .. "}"
end

-- As it would stand within a table: strings are quoted, and objects take one line.
---@param value any
---@param indent? string of the line that it starts on
---@return string
function pretty.inner(value, indent) return render(value, indent or "", 0, {}) end

-- As `tostring` does, but for plain tables.
---@param value any
---@return string
function pretty.text(value) return (is_plain(value) or value ~= value) and pretty.inner(value) or tostring(value) end

return pretty
