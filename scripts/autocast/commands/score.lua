-- `autocast score`: scores a forecast file against data.
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local description = require "autocast.run.description"
local findings = require "autocast.base.findings"
local log = require "autocast.base.log"
local output_folder = require "autocast.commands.score_output"
local read_scores = require "autocast.run.scores"
local tables = require "autocast.base.tables"

local OF_EVALUATE = {
  scores = true,
  climatology = true,
  regions = true,
  windows = true,
  bootstrap = true,
  bootstrap_level = true,
  diagnostics = true,
}
local OWN = { data = true, output = true, rename = true, seed = true }

---@param options string[] each "key=value"
---@return table settings, any rename which is no key of a config, and which the core checks
local function settings_of(options)
  local overrides = {}
  for i, option in ipairs(options) do
    local bare = option:gsub("^evaluate%.", "")
    local key = bare:match "^[^.=]*"
    if not OF_EVALUATE[key] and not (OWN[key] and bare == option) then
      local known = tables.keys(OF_EVALUATE)
      table.move(tables.keys(OWN), 1, #tables.keys(OWN), #known + 1, known)
      errors.refuse("score: it takes no %s; %s", option:match "^[^=]*", core.suggest(known, key))
    end
    overrides[i] = OF_EVALUATE[key] and "evaluate." .. bare or option
  end
  local draft = config.draft({ evaluate = {} }, overrides)
  if not draft.given.data then errors.refuse "score: against which data? Add data.path=PATH" end
  local rename = draft.given.rename
  draft.given.rename = nil
  local settings = core.check_config(draft.given)
  settings.output = config.output(draft)
  return settings, rename
end

---@param path string
---@param settings table
---@param folder string
---@param rename any
local function score(path, settings, folder, rename)
  core.make_folder(folder)
  local doubts = {}
  local found = findings.collect(doubts, core.score_file, settings, path, folder .. "/scores.csv", rename)
  log.say("score: starts %d, leads %d, members %d", found.starts, found.leads, found.members)
  core.write_text(folder .. "/findings.txt", findings.lines(doubts))
  io.write(findings.text(doubts))
  print(("Scores of %s, %s:"):format(path, description.of_scored(found.layout)))
  print(read_scores(folder .. "/scores.csv", found.leads, found.layout))
  for _, name in ipairs(tables.keys(settings.evaluate.regions or {})) do
    print(("\nIn %s:"):format(name))
    print(read_scores(("%s/regions/%s/scores.csv"):format(folder, name), found.leads, found.layout))
  end
end

---@param path string
---@param options string[]
return function(path, options)
  local settings, rename = settings_of(options)
  if settings.output then
    output_folder.check(settings.output, path, settings)
    output_folder.fill(settings.output, function(draft) score(path, settings, draft, rename) end)
    return log.say("score: wrote %s/scores.csv", settings.output)
  end
  settings.evaluate.bootstrap, settings.evaluate.diagnostics = false, false
  local reserved = os.tmpname()
  local folder = reserved .. ".scores"
  local ok, problem = pcall(score, path, settings, folder, rename)
  output_folder.remove(folder)
  os.remove(reserved)
  if not ok then error(problem, 0) end
end
