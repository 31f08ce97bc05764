-- A digest of what a Lua function does: its bytecode, and the values of the upvalues and globals that it uses.
-- Comments, layout and its place in the file do not count.
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"

-- Lua 5.4's stripped dump still says on which lines each function starts and ends, and in which registers of
-- the enclosing function the outermost one found its upvalues; this leaves those out.
---@param dump string
---@return string code, string[] constants its strings, among which are the names of its globals
local function without_positions(dump)
  local parts, constants, kept_from, at = {}, {}, 1, 33 -- past the header and the count of upvalues
  local function size()
    local value = 0
    repeat
      local byte = dump:byte(at)
      at, value = at + 1, value * 128 + byte % 128
    until byte >= 128
    return value
  end
  local function skip(bytes) at = at + bytes end
  local function drop_since(first)
    parts[#parts + 1], kept_from = dump:sub(kept_from, first - 1), at
  end
  local function walk(is_outermost)
    skip(math.max(size() - 1, 0)) -- the source's name
    local lines = at
    size()
    size()
    drop_since(lines)
    skip(3)
    skip(4 * size()) -- instructions
    for _ = 1, size() do -- constants: numbers have tag 3 and strings 4
      local tag = dump:byte(at) % 16
      skip(tag == 3 and 9 or 1)
      if tag == 4 then
        local length = size() - 1
        constants[#constants + 1] = dump:sub(at, at + length - 1)
        skip(length)
      end
    end
    local upvalues = at
    skip(3 * size())
    if is_outermost then drop_since(upvalues) end
    for _ = 1, size() do
      walk()
    end
    skip(4) -- four empty tables of debugging information
  end
  walk(true)
  return table.concat(parts) .. dump:sub(kept_from), constants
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
    local code, constants = without_positions(string.dump(value, true))
    parts[2] = core.digest(code)
    for i = 1, debug.getinfo(value, "u").nups do
      local name, upvalue = debug.getupvalue(value, i)
      if name ~= "_ENV" then parts[#parts + 1] = describe(upvalue, seen) end
      for _, global in ipairs(name == "_ENV" and type(upvalue) == "table" and constants or {}) do
        local item = rawget(upvalue, global)
        if item == nil then item = rawget(_G, global) end
        parts[#parts + 1] = describe(item, seen)
      end
    end
  elseif core.class_of(value) == "tensor" and not select(2, core.class_of(value)) then
    parts[2] = core.digest(literal.line(value:totable()))
  end
  return table.concat(parts, ",")
end

local LIBRARIES = { "autocast", "math", "string", "table", "io", "os", "utf8", "coroutine", "debug", "package" }

---@param value any a function, or a table with functions in it
---@return string
return function(value)
  local seen = { [_G] = "_G" } -- libraries and their members count by name
  local names = tables.copy(LIBRARIES)
  for _, name in ipairs(tables.keys(package.loaded)) do
    if tostring(name):match "^autocast%." then names[#names + 1] = name end
  end
  for _, name in ipairs(names) do
    local library = package.loaded[name] or {}
    seen[library] = seen[library] or name
    for _, key in ipairs(type(library) == "table" and tables.keys(library) or {}) do
      seen[library[key]] = seen[library[key]] or name .. "." .. key
    end
  end
  return core.digest(describe(value, seen))
end
