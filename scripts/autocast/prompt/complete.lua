-- Completion of names, fields and methods. It calls no function or metamethod of the user's.
local core = require "autocast.core"
local tables = require "autocast.base.tables"

local complete = {}

local KEYWORDS = "and break do else elseif end false for function goto if in local nil not or repeat return then true "
  .. "until while"

-- The tables that a value's keys are looked up in: itself, and each __index that is a table.
---@param value any
---@return table[]
local function layers(value)
  local found = { type(value) == "table" and value or nil }
  for _ = 1, 16 do
    value = rawget(debug.getmetatable(value) or {}, "__index")
    if type(value) ~= "table" then break end
    found[#found + 1] = value
  end
  return found
end

---@param value any
---@param key string|integer
---@return any
local function member(value, key)
  local class = core.class_of(value)
  if class == "data set" then return nil end -- an item would be read, or even simulated
  if class then
    local ok, result = pcall(function() return value[key] end)
    return ok and result or nil
  end
  for _, layer in ipairs(layers(value)) do
    if rawget(layer, key) ~= nil then return rawget(layer, key) end
  end
  return nil
end

-- What may follow `value.` or `value:`.
---@param value any
---@param separator string
---@param add fun(name: any, is_function?: boolean)
local function list_members(value, separator, add)
  local class, freed = core.class_of(value)
  if not class then
    for _, layer in ipairs(layers(value)) do
      for name, item in next, layer do
        if separator == "." or type(item) == "function" then add(name) end
      end
    end
    return
  end
  for name in pairs(core.classes[class][separator == ":" and "methods" or "properties"]) do
    add(name)
  end
  for _, field in ipairs(class == "record" and separator == "." and not freed and value.record_type.fields or {}) do
    add(field.name)
  end
end

-- Parts `f(a.b[1]:` into the keys a, b and 1; nil if it is anything but a name and plain keys.
---@param text string without its last separator
---@return (string|integer)[]?
local function trailing_keys(text)
  local keys = {}
  while true do
    local before, index = text:match "^(.*)%[(%-?%d+)%]$"
    local name = not index and text:match "[%a_][%w_]*$"
    if not index and not name then return nil end
    table.insert(keys, 1, name or tonumber(index))
    text = before or text:sub(1, -#name - 1)
    if name and (not text:match "[.:]$" or text:match "%.%.$") then return keys end
    if name and text:match ":$" then return nil end
    if name then text = text:sub(1, -2) end
  end
end

-- The names that could stand at the end of `text`, in order, and the part of them that is there already.
---@param text string
---@param session ac.Session
---@return string[] names, string typed
function complete.names(text, session)
  local typed, found = text:match "[%w_]*$", {}
  local before = text:sub(1, #text - #typed)
  if before:gsub("\\.", ""):gsub("([\"']).-%1", ""):find "[\"']" then return {}, typed end -- within a string
  ---@param name any
  local function add(name)
    local fits = type(name) == "string" and name:match "^[%a_][%w_]*$" and name:sub(1, #typed) == typed
    if fits and (typed ~= "" or name:sub(1, 1) ~= "_") then found[name] = true end
  end
  local separator = not before:match "%.%.$" and before:match "[.:]$"
  if separator then
    local keys = trailing_keys(before:sub(1, -2))
    local value = keys and (session.declared[keys[1]] and session.locals or _G)
    for _, key in ipairs(keys or {}) do
      value = member(value, key)
    end
    list_members(value, separator, add)
  else
    list_members(_G, ".", add)
    list_members(session.declared, ".", add)
    KEYWORDS:gsub("%a+", add)
  end
  return tables.keys(found), typed
end

---@param names string[]
---@param width integer
---@return string
local function in_columns(names, width)
  local widest, lines = 0, {}
  for _, name in ipairs(names) do
    widest = math.max(widest, #name + 2)
  end
  local rows = math.ceil(#names / math.max(math.floor(width / widest), 1))
  for i, name in ipairs(names) do
    local row = (i - 1) % rows + 1
    lines[row] = (lines[row] or "") .. name .. (i + rows <= #names and (" "):rep(widest - #name) or "")
  end
  return table.concat(lines, "\n")
end

-- What Tab does: inserts what all the names share, or else lists them. At the start of a line, it indents.
---@param text string before the cursor
---@param session ac.Session
---@param width integer of the terminal
---@return string? insertion, string? listing
function complete.respond(text, session, width)
  if not text:match "%S" then return "  " end
  local names, typed = complete.names(text, session)
  local shared = names[1] or typed
  while #names > 0 and names[#names]:sub(1, #shared) ~= shared do
    shared = shared:sub(1, -2)
  end
  if #shared > #typed then return shared:sub(#typed + 1) end
  return nil, #names > 1 and in_columns(names, width) or nil
end

return complete
