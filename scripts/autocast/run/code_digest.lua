-- A digest of what a Lua function does: its bytecode, and the values of the upvalues and globals that it uses.
-- Comments, layout and its place in the file do not count.
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"
local watch = require "autocast.base.watch"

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

---@class ac.CodeWalk
---@field seen table<any, string>
---@field thorough boolean it also follows metatables, the files that the code loads by name, and the core's objects
---@field sources table<string, true> the files of the functions that it met

local describe ---@type fun(value: any, walk: ac.CodeWalk): string

-- A function's strings hold the names of the modules and scripts that it will load, unless it computes them.
---@param constants string[]
---@return string[] paths
local function files_named(constants)
  local uses, paths = {}, {}
  for _, constant in ipairs(constants) do
    uses[constant] = true
  end
  for _, name in ipairs(constants) do
    local is_module = uses.require and name:find "^[%w_.-]+$" and not (name .. "."):find "^autocast%."
    local is_script = (uses.dofile or uses.loadfile) and name:find "%.lua$" and core.exists(name)
    paths[#paths + 1] = is_script and name or is_module and package.searchpath(name, package.path) or nil
  end
  return paths
end

---@param environment table
---@param name string
---@param walk ac.CodeWalk
---@return any
local function global_of(environment, name, walk)
  local item = rawget(environment, name)
  if item == nil and walk.thorough and getmetatable(environment) then
    local ok, inherited = pcall(function() return environment[name] end)
    if ok then item = inherited end
  end
  if item == nil then item = rawget(_G, name) end
  return item
end

---@param parts string[]
---@param value function written in Lua
---@param walk ac.CodeWalk
local function add_function(parts, value, walk)
  local code, constants = without_positions(string.dump(value, true))
  parts[2] = core.digest(code)
  local source = debug.getinfo(value, "S").source:match "^@(.*)"
  if source then walk.sources[source] = true end
  for i = 1, debug.getinfo(value, "u").nups do
    local name, upvalue = debug.getupvalue(value, i)
    if name ~= "_ENV" then parts[#parts + 1] = describe(upvalue, walk) end
    for _, global in ipairs(name == "_ENV" and type(upvalue) == "table" and constants or {}) do
      parts[#parts + 1] = describe(global_of(upvalue, global, walk), walk)
    end
  end
  for _, path in ipairs(walk.thorough and files_named(constants) or {}) do
    if not walk.sources[path] then parts[#parts + 1] = describe(loadfile(path, "t"), walk) end
  end
end

-- The values behind one of the core's objects: a network's weights, a source's files, a record's fields.
---@param object any
---@return any
local function contents_of(object)
  local class = core.class_of(object)
  if class == "model" or class == "processor" or class == "encoder" then return object:parameters() end
  if class == "record" then return object:totable() end
  local ok, files = pcall(function() return object.files end)
  local digests = {}
  for i, path in ipairs(ok and type(files) == "table" and files or {}) do
    digests[i] = select(2, core.stamp_file(path))
  end
  return digests
end

function describe(value, walk)
  local kind = type(value)
  if kind ~= "function" and kind ~= "table" and kind ~= "userdata" and kind ~= "thread" then
    return literal.line(value)
  end
  value = watch.original(value)
  if walk.seen[value] then return walk.seen[value] end
  -- The classes of our own layers are no part of the user's code, and change from release to release.
  if walk.thorough and kind == "function" and watch.is_ours(debug.getinfo(value, "S").source) then return kind end
  walk.seen[value] = kind
  local parts, class, is_freed = { kind }, core.class_of(value)
  if kind == "table" then
    for _, key in ipairs(tables.keys(value)) do
      parts[#parts + 1] = describe(key, walk) .. "=" .. describe(value[key], walk)
    end
    if walk.thorough then parts[#parts + 1] = describe(debug.getmetatable(value), walk) end
  elseif kind == "function" and debug.getinfo(value, "S").what ~= "C" then
    add_function(parts, value, walk)
  elseif class == "tensor" and not is_freed then
    parts[2] = core.digest(literal.line(value:totable()))
  elseif class and walk.thorough and not is_freed then
    parts[2] = describe(contents_of(value), walk)
  end
  return table.concat(parts, ",")
end

local LIBRARIES = { "autocast", "math", "string", "table", "io", "os", "utf8", "coroutine", "debug", "package" }

---@return table<any, string> the libraries and their members, which count by name
local function library_names()
  local seen, names = { [_G] = "_G" }, tables.copy(LIBRARIES)
  for _, name in ipairs(tables.keys(package.loaded)) do
    if tostring(name):match "^autocast%." then names[#names + 1] = name end
  end
  for _, name in ipairs(names) do
    local library = package.loaded[name] or {}
    seen[library] = seen[library] or name
    for _, key in ipairs(type(library) == "table" and tables.keys(library) or {}) do
      local member = watch.original(library[key])
      seen[member] = seen[member] or name .. "." .. key
    end
  end
  return seen
end

-- Run folders hold digests that are not `thorough`, so those must never change.
---@param value any a function, or a table with functions in it
---@param thorough? boolean
---@return string digest, string[] sources the files that the code lies in
return function(value, thorough)
  local walk = { seen = library_names(), thorough = thorough or false, sources = {} }
  return core.digest(describe(value, walk)), tables.keys(walk.sources)
end
