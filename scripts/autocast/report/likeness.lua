-- Whether runs were scored alike, from what their state.json records.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local tables = require "autocast.base.tables"

local likeness = {}

-- Keys of `data` that bear on the model, but not on what it is scored against. Fields are told from the scores.
local HARMLESS = { augment = true, diagnostics = true, fields = true, forcings = true, outputs = true }

---@class ac.ScoringFacts
---@field common table<string, string> those that every run has, or leaves at the default
---@field options table<string, string> by the type of score, for those that it has

---@param path string
---@return table<string, string>
local function settings_of(path)
  local ok, stage = pcall(function() return core.from_json(core.read_text(path .. "/state.json")).stages.evaluate end)
  if not (ok and type(stage) == "table" and stage.finished and type(stage.depends_on) == "table") then
    errors.refuse(
      "compare: %s/state.json does not record a finished evaluation; give a run folder, or run it again",
      path
    )
  end
  return stage.depends_on
end

-- The settings below a prefix, in one line; nil if there are none.
---@param settings table<string, string>
---@param prefix string
---@return string?
local function below(settings, prefix)
  local parts = {}
  for _, key in ipairs(tables.keys(settings)) do
    local rest = key:sub(1, #prefix) == prefix and key:sub(#prefix + 1)
    if rest and rest ~= "type" then parts[#parts + 1] = ("%s = %s"):format(rest, settings[key]) end
  end
  return #parts > 0 and table.concat(parts, ", ") or nil
end

-- A type that is listed twice has its options in its labels, so its rows meet only their like.
---@param settings table<string, string>
---@return table<string, string>
local function score_options(settings)
  local options, seen = {}, {}
  for key, value in pairs(settings) do
    local prefix, name = key:match "^(evaluate%.scores%[%d+%]%.)type$", tostring(value):match '^"(.*)"$'
    if prefix and name then
      options[name] = not seen[name] and (below(settings, prefix) or "the default") or nil
      seen[name] = true
    end
  end
  return options
end

---@param path string
---@param names string[] of the fields that were scored
---@param leads integer
---@return ac.ScoringFacts
function likeness.facts(path, names, leads)
  local settings, fields = settings_of(path), tables.copy(names)
  table.sort(fields)
  -- The climatology has been recorded for just as long as scores have been pooled.
  local climatology = settings["evaluate.climatology"]
  local common = {
    leads = tostring(leads),
    members = settings["evaluate.members"] or "1",
    fields = table.concat(fields, " "),
    climatology = climatology or '"mean"',
    regions = below(settings, "evaluate.regions.") or "none",
    ["score definitions"] = climatology and "pooled scores (rmse is the root of the mean square)"
      or "an earlier release's (rmse is a mean of roots, and cells count equally by default)",
    ["climatology (the digest of its files)"] = settings["the contents of evaluate.climatology"],
    ["data (the digest of its files)"] = settings["the contents of data.path"],
    ["starts (evaluate.starts)"] = settings["evaluate.starts"],
    ["starts (evaluate.every)"] = settings["evaluate.every"],
  }
  for key, value in pairs(settings) do
    local name = key:match "^data%.([%w_]+)"
    if name and not HARMLESS[name] then common[("data (%s)"):format(key)] = value end
  end
  return { common = common, options = score_options(settings) }
end

-- A sentence for each key of the runs' facts of one sort in which they differ.
---@param runs { path: string, facts: ac.ScoringFacts }[]
---@param sort "common"|"options"
---@param lines string[] takes the sentences
local function add_differences(runs, sort, lines)
  local keys = {}
  for _, run in ipairs(runs) do
    for key in pairs(run.facts[sort]) do
      keys[key] = true
    end
  end
  for _, key in ipairs(tables.keys(keys)) do
    local parts, values = {}, {}
    for _, run in ipairs(runs) do
      local value = run.facts[sort][key] or sort == "common" and "the default"
      if value then
        parts[#parts + 1] = ("%s has %s"):format(run.path, value)
        values[value] = true
      end
    end
    if #tables.keys(values) > 1 then
      local what = sort == "common" and key or "definitions of " .. key
      lines[#lines + 1] = ("These runs were scored with different %s: %s"):format(what, table.concat(parts, "; "))
    end
  end
end

---@param runs { path: string, facts: ac.ScoringFacts }[]
---@return string[] a sentence for each difference
function likeness.differences(runs)
  local lines = {}
  add_differences(runs, "common", lines)
  add_differences(runs, "options", lines)
  return lines
end

return likeness
