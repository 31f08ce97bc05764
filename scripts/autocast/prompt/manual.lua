-- `help` at the prompt. The entries are in entries.lua; components and config tables describe themselves.
local ac = require "autocast"
local components = require "autocast.commands.help"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local pretty = require "autocast.base.pretty"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"

local manual = {}

---@class ac.HelpEntry
---@field owner string "ac", "ac.nn" or a class
---@field name string
---@field section string
---@field call string
---@field text string

local entries = {} ---@type ac.HelpEntry[]
local by_path = {} ---@type table<string, ac.HelpEntry> by "owner.name"
do
  local section, waiting = "", {}
  for line in require("autocast.prompt.entries"):gmatch "[^\n]+" do
    if line:match "^#" then
      section = line:sub(3)
    elseif line:match "^ " then
      for _, entry in ipairs(waiting) do
        entry.text = entry.text .. "\n" .. line
      end
    else
      waiting = {}
      for call in line:gmatch "%s*([^;]+)" do
        local owner, name = call:match "^([%w_. ]+)[.:]([%w_]+)"
        local entry = { owner = owner, name = name, section = section, call = call, text = "" }
        entries[#entries + 1], waiting[#waiting + 1], by_path[owner .. "." .. name] = entry, entry, entry
      end
    end
  end
end

-- Every public name, as "owner.name", with its value. A property has the value true.
---@return table<string, any>
function manual.public()
  local found = {}
  ---@param owner string
  ---@param members table
  local function add(owner, members)
    for name, value in pairs(members) do
      local path = owner .. "." .. name
      if not name:match "^_" then found[path] = value end
      if owner == "ac" and type(value) == "table" then add(path, value) end
    end
  end
  add("ac", ac)
  add("loader", require("autocast.api.data").Loader)
  for class, members in pairs(core.classes) do
    add(class, members.methods)
    for name in pairs(members.properties) do
      found[class .. "." .. name] = true
    end
  end
  return found
end

---@param path string
---@return boolean
function manual.has(path) return by_path[path] ~= nil end

---@param value any
---@return ac.HelpEntry?
local function entry_of(value)
  local public = manual.public()
  for _, entry in ipairs(entries) do
    if rawequal(public[entry.owner .. "." .. entry.name], value) then return entry end
  end
end

-- How a function of the package is called; nil for any other value.
---@param value any
---@return string?
function manual.signature(value)
  local entry = type(value) == "function" and entry_of(value)
  return entry and "function " .. entry.call or nil
end

---@param label string
---@param words string[]
---@return string
local function wrapped(label, words)
  local lines = { ("  %-12s"):format(label) }
  for _, word in ipairs(words) do
    if #lines[#lines] + #word >= 79 then lines[#lines + 1] = (" "):rep(14) end
    lines[#lines] = lines[#lines] .. " " .. word
  end
  return table.concat(lines, "\n")
end

-- The names that belong to an owner, by section; nil if there are none.
---@param owner string
---@return string?
local function members(owner)
  local public, groups, lines = manual.public(), {}, {}
  for _, entry in ipairs(entries) do
    local exists = public[entry.owner .. "." .. entry.name] ~= nil or entry.owner == "scores"
    if entry.owner == owner and exists then
      local label = owner == "ac" and entry.section or entry.call:match "^[%w_. ]+:" and "methods" or "fields"
      if owner:match "^ac%." then label = "functions" end
      if not groups[label] then
        groups[label] = {}
        groups[#groups + 1] = label
      end
      table.insert(groups[label], entry.name)
    end
  end
  for i, label in ipairs(groups) do
    lines[i] = wrapped(label, groups[label])
  end
  return lines[1] and table.concat(lines, "\n")
end

---@return string
local function overview()
  return table.concat({
    ("%s is loaded as ac:"):format(ac),
    members "ac",
    "",
    "  help(ac.zeros)   a function            help(x)        an object's methods",
    '  help "reshape"   anything by name      help "train"   a table of the config',
    '  help "fno"       a component\'s options, or those of a kind to choose from:',
    wrapped("", schema.KINDS),
    "",
    "An expression prints its value, and a local lasts until you leave. Axes and",
    ("items count from 1. The manual is %s."):format(require "autocast.base.installed" "docs/lua.md"),
  }, "\n")
end

---@param entry ac.HelpEntry
---@return string
local function page(entry)
  local more = members(entry.owner .. "." .. entry.name)
  return entry.call .. entry.text .. (more and "\n" .. more or "")
end

---@param name string
---@return string
local function by_name(name)
  local pages, known = {}, {}
  for _, entry in ipairs(entries) do
    known[entry.name] = true
    local path = entry.owner .. "." .. entry.name
    if entry.name == name or path == name:gsub(":", ".") or path == "ac." .. name then
      pages[#pages + 1] = page(entry)
    end
  end
  if not name:match "^ac%." and members(name) then pages[#pages + 1] = ("%s:\n%s"):format(name, members(name)) end
  local is_topic, topic = pcall(components, name)
  if is_topic and (#pages == 0 or topic ~= require "autocast.commands.usage") then
    pages[#pages + 1] = topic:gsub("`autocast help (%S+)`", 'help "%1"')
  end
  if #pages == 0 then
    local nearest = (core.suggest(tables.keys(known), name) .. topic):match "did you mean [^?]*%?"
    errors.refuse("help: nothing is called %q; %s", name, nearest or "help() lists what there is")
  end
  return table.concat(pages, "\n\n")
end

---@param value function
---@return string
local function describe_function(value)
  local info, names = debug.getinfo(value, "Su"), {}
  if info.what == "C" then return "a function written in C; Lua's own are in the Lua 5.4 reference manual" end
  for i = 1, info.nparams do
    names[i] = debug.getlocal(value, i)
  end
  names[#names + 1] = info.isvararg and "..." or nil
  return ("function(%s), defined at %s:%d"):format(table.concat(names, ", "), info.short_src, info.linedefined)
end

---@param ... any nothing, a name, or any value
---@return string
function manual.text(...)
  local value = ...
  if select("#", ...) == 0 or rawequal(value, ac) or value == "ac" or rawequal(value, manual.help) then
    return overview()
  end
  if value == nil then errors.refuse "help: that is nil; check its spelling, or try help()" end
  if type(value) == "string" then return by_name(value) end
  local entry = type(value) ~= "boolean" and entry_of(value)
  local class = core.class_of(value) or rawget(debug.getmetatable(value) or {}, "__name")
  if entry then return page(entry) .. (class and "\n\n" .. tostring(value) or "") end
  if type(value) == "function" then return describe_function(value) end
  local parts = { pretty.text(value) }
  if class and members(class) then
    parts[2] = ('help "%s.NAME" describes any of these:\n%s'):format(class, members(class))
  end
  return table.concat(parts, "\n\n")
end

manual.help = setmetatable({}, {
  __call = function(_, ...) print(manual.text(...)) end,
  __tostring = overview,
})

return manual
