-- A config's `sweep`: its points, each a config of its own with a sub-folder that is named after its values.
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"

local MOST_POINTS, LONGEST_VALUE, LONGEST_NAME = 10000, 32, 200
local FIXED = { output = true, job = true, sweep = true }

---@class ac.Point
---@field name string of its folder
---@field values any[] in the order of the sweep's keys

---@class ac.Sweep
---@field folder string
---@field keys string[]
---@field points ac.Point[]
---@field base ac.Draft
local Sweep = {}
Sweep.__index = Sweep

-- The text itself if it can stand in a folder's name; otherwise a likeness of it, made unique by a digest.
---@param text string
---@param is_safe boolean
---@param longest integer
---@return string
local function fit(text, is_safe, longest)
  if is_safe and #text <= longest then return text end
  local likeness = text:gsub("[^A-Za-z0-9.]+", "_"):gsub("^_", ""):sub(1, longest - 9):gsub("_$", "")
  return likeness .. "-" .. core.digest(text):sub(1, 8)
end

---@param value any
---@return string
local function label(value)
  local text = type(value) == "string" and value or literal.line(value):gsub('^"(.*)"$', "%1")
  if text:match "^{ [%d, ]+ }$" then text = text:sub(3, -3):gsub(", ", "x") end
  return fit(text, text:match "^[A-Za-z0-9_.+-]+$" ~= nil, LONGEST_VALUE)
end

-- Only plain data has a name that lasts.
---@param value any
---@param depth integer
---@return boolean
local function is_data(value, depth)
  if type(value) ~= "table" then return type(value) ~= "function" and type(value) ~= "userdata" end
  for _, item in pairs(value) do
    if depth == 0 or not is_data(item, depth - 1) then return false end
  end
  return true
end

---@param key any
---@param values any
---@param overrides string[]
---@return any[]
local function check_values(key, values, overrides)
  if type(key) ~= "string" or not config.is_key(key) then
    errors.refuse('sweep: %s is not a key of the config; write sweep = { ["processor.width"] = { 32, 64 } }', key)
  end
  if FIXED[key:match "^[^.]*"] then
    errors.refuse("sweep.%s: all points share this key; set it outside the sweep", key)
  end
  for _, override in ipairs(overrides) do
    if (override:match "^[^=]*" .. "."):sub(1, #key + 1) == key .. "." then
      errors.refuse("%s: the sweep sets %s; change its values, as in 'sweep.%s={...}'", override, key, key)
    end
  end
  if type(values) ~= "table" then values = { values } end
  if #values == 0 or #values ~= #tables.keys(values) then
    errors.refuse('sweep.%s: expected a list of values; an inner key is written as ["processor.width"]', key)
  end
  if not is_data(values, 16) then
    errors.refuse("sweep.%s: only plain values can be swept; register a function under a name, and list that", key)
  end
  local seen = {}
  for _, value in ipairs(values) do
    local name = label(value)
    if seen[name] then errors.refuse("sweep.%s: %s is there twice; remove one", key, literal.line(value)) end
    seen[name] = true
  end
  return values
end

-- The config of one point. A file is run anew for each, so that none inherits the state of another's functions.
---@param point ac.Point
---@return ac.Draft
function Sweep:draft(point)
  local draft = config.redraft(self.base)
  draft.given.sweep, draft.given.output = nil, self.folder .. "/" .. point.name
  for i, key in ipairs(self.keys) do
    config.set(draft.given, key, tables.copy(point.values[i]))
  end
  return draft
end

-- Checks the config of every point, and then calls `try` with each. An error names its point.
---@param try fun(checked: table, point: ac.Point)
---@param points? ac.Point[] by default, all
---@return table checked the config of the last
function Sweep:check(try, points)
  local checked
  for _, action in ipairs { false, try } do
    for _, point in ipairs(points or self.points) do
      local ok, problem = pcall(function()
        checked = config.load(self:draft(point))
        if action then action(checked, point) end
      end)
      if not ok then core.raise(core.status_of(problem) or errors.FAILED, ("%s: %s"):format(point.name, problem)) end
    end
  end
  return checked
end

---@param name string
---@return ac.Point
function Sweep:find(name)
  for _, point in ipairs(self.points) do
    if point.name == name then return point end
  end
  local advice = core.suggest(tables.names(self.points), tostring(name))
  return errors.refuse("--point: the sweep has no %s; %s", name, advice) --[[@as ac.Point]]
end

-- The sweep of a config, if it has one. Keys go in the order of their names, and the last changes fastest.
---@param draft ac.Draft
---@return ac.Sweep?
local function of(draft)
  local lists = draft.given.sweep
  if not lists then return nil end
  if type(lists) ~= "table" or not next(lists) then
    errors.refuse "sweep: expected keys with their values, as in sweep = { seed = { 1, 2 } }, or false"
  end
  local keys, points = tables.keys(lists), { { name = "", values = {} } }
  for i, key in ipairs(keys) do
    local values, longer = check_values(key, lists[key], draft.overrides), {}
    if #points * #values > MOST_POINTS then errors.refuse("sweep: over %d points; split it up", MOST_POINTS) end
    for _, point in ipairs(points) do
      for _, value in ipairs(values) do
        local name = ("%s%s%s=%s"):format(point.name, i > 1 and "," or "", key, label(value))
        longer[#longer + 1] = { name = name, values = table.move(point.values, 1, i - 1, 1, { [i] = value }) }
      end
    end
    points = longer
  end
  for _, point in ipairs(points) do
    point.name = fit(point.name, true, LONGEST_NAME)
  end
  local folder = config.output(draft) or ""
  if type(folder) ~= "string" or folder == "" then errors.refuse "output: a sweep needs the path of a folder" end
  return setmetatable({ folder = folder:gsub("(.)/+$", "%1"), keys = keys, points = points, base = draft }, Sweep)
end

return { of = of }
