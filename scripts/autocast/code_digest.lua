-- A digest of what a Lua function does: its bytecode and the values that it closes over. Comments, layout and its place
-- in the file do not count.
local core = require "autocast.core"
local literal = require "autocast.literal"
local tables = require "autocast.tables"

-- Lua 5.4's stripped dump still says on which lines each function starts and ends; this leaves those out.
---@param dump string
---@return string
local function without_lines(dump)
  local parts, kept_from, at = {}, 1, 33 -- past the header and the count of upvalues
  local function size()
    local value = 0
    repeat
      local byte = dump:byte(at)
      at, value = at + 1, value * 128 + byte % 128
    until byte >= 128
    return value
  end
  local function skip(bytes) at = at + bytes end
  local function walk()
    skip(math.max(size() - 1, 0)) -- the source's name
    parts[#parts + 1] = dump:sub(kept_from, at - 1)
    size()
    size()
    kept_from = at
    skip(3)
    skip(4 * size()) -- instructions
    for _ = 1, size() do -- constants: numbers have tag 3 and strings 4
      local tag = dump:byte(at) % 16
      skip(tag == 3 and 9 or 1)
      if tag == 4 then skip(size() - 1) end
    end
    skip(3 * size()) -- upvalues
    for _ = 1, size() do
      walk()
    end
    skip(4) -- four empty tables of debugging information
  end
  walk()
  return table.concat(parts) .. dump:sub(kept_from)
end

---@param value any
---@param seen table<any, string>
---@return string
local function describe(value, seen)
  local kind = type(value)
  if kind ~= "function" and kind ~= "table" and kind ~= "userdata" and kind ~= "thread" then
    return literal.line(value)
  end
  if seen[value] then return seen[value] end
  seen[value] = kind
  local parts = { kind }
  if kind == "table" then
    for _, key in ipairs(tables.keys(value)) do
      parts[#parts + 1] = describe(key, seen) .. "=" .. describe(value[key], seen)
    end
  elseif kind == "function" and debug.getinfo(value, "S").what ~= "C" then
    parts[2] = core.digest(without_lines(string.dump(value, true)))
    for i = 1, debug.getinfo(value, "u").nups do
      local name, upvalue = debug.getupvalue(value, i)
      if name ~= "_ENV" then parts[#parts + 1] = describe(upvalue, seen) end
    end
  elseif core.class_of(value) == "tensor" and not select(2, core.class_of(value)) then
    parts[2] = core.digest(literal.line(value:totable()))
  end
  return table.concat(parts, ",")
end

---@param value any a function, or a table with functions in it
---@return string
return function(value)
  local seen = {} -- libraries count by name
  for name, library in pairs(package.loaded) do
    local is_library = _G[name] == library or tostring(name):match "^autocast"
    if is_library and type(library) ~= "boolean" then seen[library] = name end
    for key, member in pairs(is_library and name ~= "_G" and type(library) == "table" and library or {}) do
      if type(member) == "function" or type(member) == "table" then seen[member] = seen[member] or type(key) end
    end
  end
  return core.digest(describe(value, seen))
end
