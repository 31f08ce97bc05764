-- `autocast compare`: the scores of several runs, side by side in a table and a page.
local Page = require "autocast.report.page"
local charts = require "autocast.report.charts"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local log = require "autocast.base.log"
local printer = require "autocast.base.terminal"
local results = require "autocast.report.results"
local tables = require "autocast.base.tables"

-- Keys of `data` that bear on the model, but not on what it is scored against. Fields are told from the scores.
local HARMLESS = { augment = true, diagnostics = true, fields = true, forcings = true, outputs = true }

---@class ac.ComparedRun
---@field path string
---@field scores ac.Results
---@field facts table<string, string> what it was scored on

---@param path string
---@param scores ac.Results
---@return table<string, string>
local function facts_of(path, scores)
  local ok, stage = pcall(function() return core.from_json(core.read_text(path .. "/state.json")).stages.evaluate end)
  if not (ok and type(stage) == "table" and stage.finished and type(stage.depends_on) == "table") then
    errors.refuse(
      "compare: %s/state.json does not record a finished evaluation; give a run folder, or run it again",
      path
    )
  end
  local settings, fields = stage.depends_on, tables.copy(scores.fields)
  table.sort(fields)
  local facts = {
    leads = tostring(scores.leads),
    members = settings["evaluate.members"] or "1",
    fields = table.concat(fields, " "),
    ["data (the digest of its files)"] = settings["the contents of data.path"],
    ["starts (evaluate.starts)"] = settings["evaluate.starts"],
    ["starts (evaluate.every)"] = settings["evaluate.every"],
  }
  for key, value in pairs(settings) do
    local name = key:match "^data%.([%w_]+)"
    if name and not HARMLESS[name] then facts[("data (%s)"):format(key)] = value end
  end
  return facts
end

---@param runs ac.ComparedRun[]
---@return string[]
local function differences(runs)
  local differing, lines = {}, {}
  for _, run in ipairs(runs) do
    for _, side in ipairs { run.facts, runs[1].facts } do
      for key in pairs(side) do
        differing[key] = differing[key] or run.facts[key] ~= runs[1].facts[key] or nil
      end
    end
  end
  for i, key in ipairs(tables.keys(differing)) do
    local parts = {}
    for j, run in ipairs(runs) do
      parts[j] = ("%s has %s"):format(run.path, run.facts[key] or "the default")
    end
    lines[i] = ("These runs were scored with different %s: %s"):format(key, table.concat(parts, "; "))
  end
  return lines
end

---@param runs ac.ComparedRun[]
---@return string[] every score that some run has
local function score_names(runs)
  local names, seen = {}, {}
  for _, run in ipairs(runs) do
    for _, score in ipairs(run.scores.scores) do
      if not seen[score] then
        names[#names + 1], seen[score] = score, true
      end
    end
  end
  return names
end

-- The rows for the terminal and for the page. The best is marked only among runs that were scored alike.
---@param runs ac.ComparedRun[]
---@param last integer the last lead that all have
---@param alike boolean
---@return string[][], table[]
local function tabulate(runs, last, alike)
  local printed, shown = {}, {}
  for _, score in ipairs(score_names(runs)) do
    for _, source in ipairs { "model", "calibrated" } do
      for _, lead in ipairs(last > 1 and { 1, last, false } or { 1, false }) do
        local name = source == "model" and score or score .. ", calibrated"
        local plain = { name, tostring(lead or "all") }
        local rich = { { name }, { plain[2] } } ---@type table[]
        local any, least = false, math.huge
        for i, run in ipairs(runs) do
          local entry = run.scores:get(source, score, "all", lead or nil)
          rich[i + 2] = { results.format(entry) }
          plain[i + 2], any = rich[i + 2][1], any or entry ~= nil
          least = math.min(least, tonumber(plain[i + 2]) or least)
        end
        for i = 3, #rich do
          rich[i].best = alike and #runs > 1 and results.is_error(score) and tonumber(plain[i]) == least
        end
        if any then
          printed[#printed + 1], shown[#shown + 1] = plain, rich
        end
      end
    end
  end
  return printed, shown
end

---@param page ac.Page
---@param runs ac.ComparedRun[]
local function add_charts(page, runs)
  local figures, losses = {}, {}
  for i, score in ipairs(table.move(score_names(runs), 1, charts.MOST_SCORES, 1, {})) do
    local series = {}
    for j, run in ipairs(runs) do
      series[j] = run.scores:series("model", score, "all") or { x = {}, y = {} }
      series[j].name = #series[j].x > 0 and run.path or nil
    end
    figures[i] = page:chart(score, charts.by_lead(score, score, series))
  end
  page:gallery("Scores by lead", "Bands are bootstrap intervals, where a run has them.", figures)
  for _, run in ipairs(runs) do
    local _, valid = results.history(run.path .. "/history.csv")
    if valid then
      losses[#losses + 1], valid.name = valid, run.path
    end
  end
  if #losses == 0 then return end
  local chart = page:chart("loss", charts.losses("validation loss", losses))
  page:gallery("Training", "Each run's own loss, which need not be the same function.", { chart })
end

---@param arguments string[] run folders, and perhaps output=PATH
return function(arguments)
  local output, runs, last, heading = "compare.html", {}, math.maxinteger, { "score", "lead" }
  for _, argument in ipairs(arguments) do
    local key, value = argument:match "^([%w_.]+)=(.*)$"
    if key == "output" then
      output = core.expand_home(value, "output")
    elseif key and not core.exists(argument) then
      errors.refuse("compare: %s is neither a run folder nor an option; the only option is output=PATH", argument)
    else
      local path = core.expand_home(argument, "compare"):gsub("(.)/+$", "%1")
      local leads = results.leads(path)
      if leads == 0 then errors.refuse("compare: %s has no scores.csv; give the folder of an evaluated run", path) end
      runs[#runs + 1], heading[#heading + 1], last = { path = path }, path, math.min(last, leads)
    end
  end
  if #runs == 0 then errors.refuse "compare: which runs? Try `autocast compare runs/a runs/b`" end
  if output == "" then errors.refuse "compare: output is empty; give a path such as compare.html" end
  if core.exists(output) and not Page.first_line(output):find(Page.MARK .. "$") then
    errors.refuse("compare: %s exists, and is not an earlier comparison; choose another with output=PATH", output)
  end
  for _, run in ipairs(runs) do
    run.scores = results.scores(run.path, last)
    run.facts = facts_of(run.path, run.scores)
  end
  local page, warnings = Page.new "Runs compared", differences(runs)
  local printed, shown = tabulate(runs, last, #warnings == 0)
  printer.line "Test scores, averaged over fields:"
  printer.table(heading, printed)
  for _, warning in ipairs(warnings) do
    print("\n" .. printer.harmless(warning))
    page:paragraph(warning, "warning")
  end
  page:section("Summary", "Test scores, averaged over fields. Ranges are bootstrap intervals.")
  page:table(heading, shown)
  add_charts(page, runs)
  if output:find "./" then core.make_folder(output:match "^(.*)/") end
  core.write_text(output, page:html())
  log.say("wrote %s", output)
end
