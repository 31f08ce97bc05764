-- Notes what a run reads, whether the core opens it or the user's Lua code does, and sees that no file changes under it.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local tables = require "autocast.base.tables"

---@alias ac.InputKind "file"|"module"|"variable"

---@class ac.Watch
---@field stamps table<string, string> of each file, when it was first opened
---@field own? string the run folder, whose files are no inputs unless `add` says so
---@field listener? fun(kind: ac.InputKind, name: string) is told of whatever is read, while there is one
---@field next_walk? number when stores are next looked over, other than at the end
---@field outer? ac.Watch that of a run which this one is a part of
local Watch = {}
Watch.__index = Watch

local watch = {}
local current ---@type ac.Watch?
local HOME = debug.getinfo(1, "S").source:match "^(.*/)base/" or "@autocast"

-- Whether a function's source, as debug.getinfo gives it, is a part of this package.
---@param source string
---@return boolean
function watch.is_ours(source) return source:sub(1, #HOME) == HOME end

-- Of a file, or of a store that is a folder. Nothing for any other path.
---@param path string
---@return string? stamp changes with any write
---@return string? kept a copy can keep this one
---@return number? age the seconds since it last changed
---@return integer? bytes
function watch.stamp(path)
  local stamp, kept, age = core.stamp_file(path)
  if stamp then return stamp, kept, age, core.file_bytes(path) end
  if core.is_store(path) then return core.stamp_store(path) end
end

---@param path string
function Watch:add(path) self.stamps[path] = self.stamps[path] or watch.stamp(path) end

---@param path string
---@return boolean
function Watch:owns(path)
  local folder, real = self.own and core.real_path(self.own), core.real_path(path)
  return folder ~= nil and real ~= nil and real:sub(1, #folder + 1) == folder .. "/"
end

---@param kind ac.InputKind
---@param name string
local function note(kind, name)
  local self = current
  local listener = self and self.listener
  if not self or not listener then return end
  if kind == "file" and not self.stamps[name] then
    if self:owns(name) or name:find "^/proc/" or name:find "^/sys/" then return end
    self:add(name)
    if not self.stamps[name] then return end
  end
  watch.listening(nil, listener, kind, name)
end

---@param path string
function watch.note_file(path) note("file", path) end

-- A store may have a million chunks to walk over. So that is not done for the run's notes, which are no results, and
-- takes a bounded share of the time where many results follow each other.
local NOTES = { json = true, lua = true, txt = true, progress = true }
local SLOW_WALK_SECONDS, PAUSE_IN_WALKS = 0.5, 4

---@param written? string
---@return boolean
local function is_walk_due(written)
  if not written then return true end
  if NOTES[written:match "%.(%w+)$"] or written:find "history%.csv$" then return false end
  return core.clock() >= (current and current.next_walk or 0)
end

-- Fails if a file is no longer as it was first read.
---@param written? string the file that is about to get its name; without one, nothing is spared
function watch.check(written)
  if not current then return end
  local changed, walks, began = {}, is_walk_due(written), core.clock()
  for path, stamp in pairs(current.stamps) do
    local now = core.stamp_file(path) or core.is_store(path) and (not walks and stamp or core.stamp_store(path))
    if now ~= stamp then changed[path] = true end
  end
  local took = core.clock() - began
  if walks and took > SLOW_WALK_SECONDS and not next(changed) then
    current.next_walk = core.clock() + PAUSE_IN_WALKS * took
  end
  if not next(changed) then return end
  errors.fail(
    "%s was changed while the run was reading it. Nothing made since then is kept; run the command again once the "
      .. "file is whole",
    tables.keys(changed)[1]
  )
end

-- Calls a function, and meanwhile tells `listener`, if there is one, of whatever is read.
---@param listener? fun(kind: ac.InputKind, name: string)
---@param action function
---@return any result its first
function watch.listening(listener, action, ...)
  local self = current
  if not self then return action(...) end
  local before = self.listener
  self.listener = listener
  local ok, result = pcall(action, ...)
  self.listener = before
  if not ok then error(result, 0) end
  return result
end

local originals = {} ---@type table<function, function>

-- Puts in the place of a function of Lua's library one that also notes what the user's code reads with it. That is done
-- for good, since code may take the function into a local variable long before a run.
---@param library table
---@param key string
---@param kind ac.InputKind
local function intercept(library, key, kind)
  local original = library[key]
  library[key] = function(name, ...)
    local mode = key == "open" and ... or "r"
    if current and type(name) == "string" and (mode == "r" or mode == "rb") then
      local caller = not debug.getinfo(1, "t").istailcall and debug.getinfo(2, "S")
      if not caller or not watch.is_ours(caller.source) then note(kind, name) end
    end
    return original(name, ...)
  end
  originals[library[key]] = original
end

intercept(io, "open", "file")
intercept(io, "lines", "file")
intercept(io, "input", "file")
intercept(_G, "dofile", "file")
intercept(_G, "loadfile", "file")
intercept(_G, "require", "module")
intercept(os, "getenv", "variable")

-- A function of Lua's library as it was, which notes nothing. Any other value is given back.
---@param value any
---@return any
function watch.original(value) return originals[value] or value end

---@param folder? string where the run writes
---@return ac.Watch
function watch.begin(folder)
  current = setmetatable({ stamps = {}, own = folder, outer = current }, Watch)
  return current
end

-- Does nothing a second time.
function Watch:finish()
  if current == self then current = self.outer end
end

return watch
