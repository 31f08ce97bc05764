-- `autocast compare`: the scores of several runs, side by side in a table and a page.
local Page = require "autocast.report.page"
local charts = require "autocast.report.charts"
local core = require "autocast.core"
local csv = require "autocast.base.csv"
local diagnostics = require "autocast.report.diagnostics"
local errors = require "autocast.base.errors"
local findings = require "autocast.report.findings"
local lead_times = require "autocast.report.lead_times"
local likeness = require "autocast.report.likeness"
local log = require "autocast.base.log"
local printer = require "autocast.base.terminal"
local results = require "autocast.report.results"
local score_kinds = require "autocast.report.score_kinds"

local MOST_IN_FULL = 4 -- fields; more get a table for each score, over all leads

---@class ac.ComparedRun
---@field path string
---@field scores ac.Results
---@field about? ac.Diagnostics without its arrays
---@field findings ac.Findings
---@field facts ac.ScoringFacts

---@class ac.Comparison
---@field runs ac.ComparedRun[]
---@field last integer the last lead that all have
---@field alike boolean
---@field times ac.LeadTimes
---@field scores string[] every one that some run has
---@field fields { name: string, units: string? }[] likewise; or just "all", if a mean over them means something

---@param run ac.ComparedRun
---@param name string
---@return string?
local function units_of(run, name)
  for _, field in ipairs(run.about and run.about.fields or {}) do
    if field.name == name then return field.units end
  end
  return nil
end

---@param runs ac.ComparedRun[]
---@return { name: string, units: string? }[]
local function fields_of(runs)
  local fields, by_name, same = {}, {}, true
  for _, run in ipairs(runs) do
    for _, name in ipairs(run.scores.fields) do
      if not by_name[name] then
        by_name[name] = { name = name, units = units_of(run, name) }
        fields[#fields + 1] = by_name[name]
      end
      if by_name[name].units ~= units_of(run, name) then by_name[name].units = nil end
    end
  end
  for _, run in ipairs(runs) do
    same = same and #run.scores.fields == #fields
  end
  if #fields == 1 or not (same and score_kinds.share_units(fields)) then return fields end
  return { { name = "all", units = fields[1] and fields[1].units } }
end

-- Leads are times only if every run is known to have the same step.
---@param runs ac.ComparedRun[]
---@return ac.LeadTimes
local function times_of(runs)
  local step, last = runs[1].about and runs[1].about.step, 1
  for _, run in ipairs(runs) do
    if not run.about or run.about.step ~= step then step = nil end
    last = math.max(last, run.scores.leads)
  end
  return lead_times.new(step, last)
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

-- A cell for each run, or nil if none has a value. The best is marked only among runs that were scored alike.
---@param comparison ac.Comparison
---@param source string
---@param score string
---@param field string
---@param lead integer?
---@return table[]?
local function cells_of(comparison, source, score, field, lead)
  local kind, cells, any, least = score_kinds.of(score), {}, false, math.huge
  for i, run in ipairs(comparison.runs) do
    local entry = run.scores:get(source, score, field, lead)
    cells[i] = { results.format(entry) }
    any = any or entry ~= nil
    least = math.min(least, score_kinds.shortfall(kind, tonumber(cells[i][1])) or least)
  end
  for _, cell in ipairs(comparison.alike and #cells > 1 and cells or {}) do
    cell.best = score_kinds.shortfall(kind, tonumber(cell[1])) == least
  end
  return any and cells or nil
end

-- Appends the rows of one score and field. Each is a list of cells, and each cell a list of lines.
---@param rows table[][]
---@param comparison ac.Comparison
---@param name string of the rows
---@param score string
---@param field string
---@param leads (integer|false)[] false for the whole range
local function add_rows(rows, comparison, name, score, field, leads)
  for _, source in ipairs { "model", "calibrated" } do
    for _, lead in ipairs(leads) do
      local cells = cells_of(comparison, source, score, field, lead or nil)
      local when = lead and comparison.times:name(lead):gsub("^lead ", "") or "all"
      local label = source == "model" and name or name .. ", calibrated"
      if cells then rows[#rows + 1] = { { label }, { when }, table.unpack(cells) } end
    end
  end
end

---@param field { name: string, units: string? }
---@return string
local function with_units(field) return field.units and ("%s (%s)"):format(field.name, field.units) or field.name end

---@param comparison ac.Comparison
---@return { title: string, first: string, rows: table[][] }[]
local function tabulate(comparison)
  local list, last = {}, comparison.last
  if #comparison.fields > MOST_IN_FULL then
    for i, score in ipairs(comparison.scores) do
      list[i] = { title = ("Test %s, field by field"):format(score), first = "field", rows = {} }
      for _, field in ipairs(comparison.fields) do
        add_rows(list[i].rows, comparison, with_units(field), score, field.name, { false })
      end
    end
    return list
  end
  for i, field in ipairs(comparison.fields) do
    local title = field.name == "all" and "Test scores, averaged over fields" or "Test scores of " .. with_units(field)
    list[i] = { title = title, first = "score", rows = {} }
    for _, score in ipairs(comparison.scores) do
      add_rows(list[i].rows, comparison, score, score, field.name, last > 1 and { 1, last, false } or { 1, false })
    end
  end
  return list
end

---@param page ac.Page
---@param comparison ac.Comparison
local function show_tables(page, comparison)
  for _, one in ipairs(tabulate(comparison)) do
    local heading, plain = { one.first, "lead" }, {}
    for i, run in ipairs(comparison.runs) do
      heading[i + 2] = run.path
    end
    for i, row in ipairs(one.rows) do
      plain[i] = {}
      for j, cell in ipairs(row) do
        plain[i][j] = cell[1]
      end
    end
    print()
    printer.line("%s:", one.title)
    printer.table(heading, plain)
    page:section(one.title, "Ranges are bootstrap intervals.")
    page:table(heading, one.rows)
  end
end

---@param page ac.Page
---@param runs ac.ComparedRun[]
---@param differences string[]
local function show_doubts(page, runs, differences)
  page:section "Findings"
  for _, run in ipairs(runs) do
    findings.add(page, run.findings, run.path)
    printer.line("%s: %s", run.path, run.findings.verdict)
    for _, line in ipairs(run.findings.lines) do
      printer.line("- %s", line)
    end
  end
  for _, difference in ipairs(differences) do
    print("\n" .. printer.harmless(difference))
    page:paragraph(difference, "warning")
  end
end

---@param page ac.Page
---@param comparison ac.Comparison
---@param field { name: string, units: string? }
local function add_curves(page, comparison, field)
  local figures, name = {}, field.name == "all" and "all fields" or field.name
  for _, score in ipairs(table.move(comparison.scores, 1, charts.MOST_SCORES, 1, {})) do
    local series, any = {}, false
    for i, run in ipairs(comparison.runs) do
      series[i] = run.scores:series("model", score, field.name, comparison.times) or { x = {}, y = {} }
      series[i].name = #series[i].x > 0 and run.path or nil
      any = any or #series[i].x > 0
    end
    local chart = charts.by_lead(("%s of %s"):format(score, name), score, series, comparison.times, field.units)
    if any then figures[#figures + 1] = page:chart(score, chart) end
  end
  page:gallery("Scores by lead: " .. name, "Bands are bootstrap intervals, where a run has them.", figures)
end

---@param page ac.Page
---@param runs ac.ComparedRun[]
local function add_losses(page, runs)
  local losses = {}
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

-- The folder if it has scores, and the finished points of any sweep in it, as its summary lists them.
---@param path string
---@return string[]
local function runs_in(path)
  local folders, summary = {}, path .. "/summary.csv"
  if core.exists(path .. "/scores.csv") or not core.exists(summary) then folders[1] = path end
  -- Beside a run, a summary.csv may be anyone's.
  local is_sweep = #folders == 0 or Page.first_line(summary):find "%Wstatus%W.*folder%W*$"
  if not is_sweep then return folders end
  for status, name in csv.rows(summary, { "status", "folder" }) do
    if status == "finished" then
      folders[#folders + 1] = path .. "/" .. name
    else
      printer.line("%s/%s is left out, since its status is %s", path, name, status)
    end
  end
  if #folders == 0 then errors.refuse("compare: no point of the sweep in %s has finished; run it first", path) end
  return folders
end

---@param path string
---@return boolean
local function is_comparison(path)
  local first = Page.first_line(path)
  return first:find(Page.MARK, 1, true) ~= nil and not first:find "made%-from"
end

---@param arguments string[] folders of runs or sweeps, and perhaps output=PATH
return function(arguments)
  local output, runs, last = "compare.html", {}, math.maxinteger
  for _, argument in ipairs(arguments) do
    local key, value = argument:match "^([%w_.]+)=(.*)$"
    if key == "output" then
      output = core.expand_home(value, "output")
    elseif key and not core.exists(argument) then
      errors.refuse("compare: %s is neither a run folder nor an option; the only option is output=PATH", argument)
    else
      for _, path in ipairs(runs_in((core.expand_home(argument, "compare"):gsub("(.)/+$", "%1")))) do
        local leads = results.leads(path)
        if leads == 0 then
          errors.refuse("compare: %s has no scores.csv; give the folder of an evaluated run or sweep", path)
        end
        runs[#runs + 1] = { path = path }
        last = math.min(last, leads)
      end
    end
  end
  if #runs == 0 then errors.refuse "compare: which runs? Try `autocast compare runs/a runs/b`" end
  if output == "" then errors.refuse "compare: output is empty; give a path such as compare.html" end
  if core.exists(output) and not is_comparison(output) then
    errors.refuse("compare: %s exists, and is not an earlier comparison; choose another with output=PATH", output)
  end
  for _, run in ipairs(runs) do
    run.scores = results.scores(run.path, { also = last })
    run.facts = likeness.facts(run.path, run.scores.fields, run.scores.leads)
    run.findings = findings.read(run.path)
    -- A damaged file only leaves the units and the time step unknown.
    local ok, about = pcall(diagnostics.describe, run.path .. "/diagnostics.h5")
    run.about = ok and about or nil
  end
  local page, differences = Page.new "Runs compared", likeness.differences(runs)
  ---@type ac.Comparison
  local comparison = {
    runs = runs,
    last = last,
    alike = #differences == 0,
    times = times_of(runs),
    scores = score_names(runs),
    fields = fields_of(runs),
  }
  show_doubts(page, runs, differences)
  show_tables(page, comparison)
  for i = 1, math.min(#comparison.fields, results.MOST_FIELDS) do
    add_curves(page, comparison, comparison.fields[i])
  end
  if #comparison.fields > results.MOST_FIELDS then
    page:paragraph(("Charts show the first %d fields."):format(results.MOST_FIELDS))
  end
  add_losses(page, runs)
  if output:find "./" then core.make_folder(output:match "^(.*)/") end
  page:write(output)
  log.say("wrote %s", output)
end
