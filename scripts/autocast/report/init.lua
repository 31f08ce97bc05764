-- Writes report.html and figures/ from the files of a run folder, any of which may be absent.
local Page = require "autocast.report.page"
local aside = require "autocast.base.aside"
local charts = require "autocast.report.charts"
local core = require "autocast.core"
local diagnostics = require "autocast.report.diagnostics"
local errors = require "autocast.base.errors"
local findings = require "autocast.report.findings"
local folders = require "autocast.run.folder"
local lead_times = require "autocast.report.lead_times"
local log = require "autocast.base.log"
local maps = require "autocast.report.maps"
local pictures = require "autocast.report.pictures"
local reliability = require "autocast.report.reliability"
local results = require "autocast.report.results"
local score_kinds = require "autocast.report.score_kinds"
local scorecard = require "autocast.report.scorecard"
local summary = require "autocast.report.summary"
local svg = require "autocast.api.plot.svg"
local tables = require "autocast.base.tables"

local RUN_FILES = "config.lua history.csv autoencoder_history.csv findings.txt"
local SCORE_FILES = "scores.csv intervals.csv horizons.csv diagnostics.h5"

---@param folder string
---@return string[]
local function regions_of(folder)
  local names = {}
  for _, name in ipairs(core.list_folder(folder .. "/regions") or {}) do
    if core.exists(("%s/regions/%s/scores.csv"):format(folder, name)) then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

-- A damaged file costs its part of the page, and not the run.
---@param page ac.Page
---@param what string
---@param action function
---@return any
local function attempt(page, what, action, ...)
  collectgarbage() -- or the rows that each part reads would add up to the run's peak of memory
  local ok, result = pcall(action, ...)
  if ok then return result end
  local warning = ("the report leaves out %s: %s"):format(what, result)
  log.say("warning: %s", warning)
  page:paragraph(warning, "warning")
end

---@param page ac.Page
---@param fields { name: string }[]
---@param leads string[]
local function add_controls(page, fields, leads)
  if #fields < 2 and #leads < 2 then return end
  page:add "<nav>"
  if #fields > 1 then
    page:add '<label>Field <select id="field">'
    for i = 1, math.min(#fields, results.MOST_FIELDS) do
      page:add('<option value="%d">%s</option>', i, svg.escape(fields[i].name))
    end
    page:add "</select></label>"
  end
  if #leads > 1 then
    local slider = '<input id="lead" aria-label="lead" type="range" min="1" max="%d" value="1" data-leads="%s">'
    page:add('<button id="play">Play</button>' .. slider, #leads, table.concat(leads, ","))
    page:add '<output id="shown"></output>'
  end
  page:add "</nav>"
end

---@param page ac.Page
---@param folder string
---@param scores ac.Results
---@param found ac.Diagnostics?
---@param times ac.LeadTimes
local function add_scorecards(page, folder, scores, found, times)
  local members = found and found.members
  scorecard.add(page, scores, times, members)
  for _, name in ipairs(regions_of(folder)) do
    local own = attempt(page, "a region", results.scores, folder .. "/regions/" .. name, { curves = false })
    if own then scorecard.add(page, own, times, members, name) end
  end
  summary.add_baselines(page, scores, found)
  if found and (found.step or "unknown") ~= "unknown" then
    page:paragraph("The time step, from one lead to the next: " .. found.step .. ".")
  end
end

---@param page ac.Page
---@param scores ac.Results
---@param fields { name: string, units: string? }[]
---@param times ac.LeadTimes
---@param members integer?
local function add_all_fields(page, scores, fields, times, members)
  if score_kinds.share_units(fields) then
    local all = { name = "all", units = fields[1] and fields[1].units }
    summary.add(page, scores, all, times, members)
    return charts.add_scores(page, scores, all, times)
  end
  page:paragraph "The fields' units differ or are not known, so the summary goes field by field."
  charts.add_scores(page, scores, { name = "all" }, times)
end

---@param folder string
---@return ac.Page
local function build(folder)
  local page = Page.new(folder:match "[^/]*$")
  page:section "Findings"
  attempt(page, "the findings", function() findings.add(page, findings.read(folder)) end)
  local scores = attempt(page, "the scores", results.scores, folder)
  local found = attempt(page, "diagnostics.h5", diagnostics.read, folder .. "/diagnostics.h5")
  scores = scores and scores.leads > 0 and scores or nil
  local times, members = lead_times.new(found and found.step, scores and scores.leads or 1), found and found.members
  if scores then add_scorecards(page, folder, scores, found, times) end
  if not scores then page:paragraph "There are no scores to show. A config's evaluate table asks for them." end

  local fields = found and found.fields or {}
  for i, name in ipairs(scores and not found and scores.fields or {}) do
    fields[i] = { name = name }
  end
  if scores and #fields == 1 then summary.add(page, scores, fields[1], times, members) end
  if scores and #fields ~= 1 then add_all_fields(page, scores, fields, times, members) end
  page:add "<div>" -- the controls stay in view within it
  add_controls(page, fields, select(2, pictures.frames(found)))
  for i = 1, math.min(#fields, results.MOST_FIELDS) do
    page:add('<div data-field="%d">', i)
    if scores and #fields > 1 then summary.add(page, scores, fields[i], times, members) end
    if found then attempt(page, "some pictures", core.scope, function() pictures.add(page, found, i) end) end
    if scores then charts.add_scores(page, scores, fields[i], times) end
    if found then
      attempt(page, "some maps", core.scope, function() maps.add(page, found, i) end)
      attempt(page, "some diagnostics", diagnostics.add, page, found, i)
      attempt(page, "a reliability diagram", reliability.add, page, found, i)
    end
    page:add "</div>"
  end
  page:add "</div>"
  if #fields > results.MOST_FIELDS or scores and #scores.scores > charts.MOST_SCORES then
    local note =
      "Summaries and charts show the first %d fields, and charts the first %d scores; scores.csv has them all."
    page:paragraph(note:format(results.MOST_FIELDS, charts.MOST_SCORES))
  end
  if not folders.peek(folder).borrows then attempt(page, "the training", charts.add_training, page, folder) end
  if core.exists(folder .. "/config.lua") then
    local text = core.read_text(folder .. "/config.lua"):sub(1, 50000):gsub("[^\n]+", svg.escape)
    page:add('<details><summary>Config</summary><pre class="card">%s</pre></details>', text)
  end
  return page
end

---@param folder string
---@return string
local function digest_inputs(folder)
  local parts = { core.version }
  local function add(place, names)
    for name in names:gmatch "%S+" do
      local path = ("%s/%s%s"):format(folder, place, name)
      if core.exists(path) then parts[#parts + 1] = table.concat { place, name, core.digest_file(path, 1) } end
    end
  end
  add("", RUN_FILES)
  add("", SCORE_FILES)
  for _, name in ipairs(regions_of(folder)) do
    add("regions/" .. name .. "/", SCORE_FILES)
  end
  return core.digest(table.concat(parts, " "))
end

-- Figures are not flushed one by one. The page, which is written last, vouches for them.
---@param path string
---@param contents string
local function write_figure(path, contents)
  if not aside.is_within(path, contents) then aside.move(path) end
  local file, problem = io.open(path, "wb")
  if file then
    problem = select(2, file:write(contents))
    problem = select(2, file:close()) or problem
  end
  if problem then errors.fail("cannot write %s (%s); make room, or run with report=false", path, problem) end
end

-- One that has been edited stays.
---@param path string
---@param digest string of it as it was written; empty if the page does not say
local function remove_figure(path, digest)
  local ok, contents = pcall(core.read_text, path)
  if ok and (digest == "" or digest == core.digest(contents)) then os.remove(path) end
end

-- Does nothing if the page was made from the files as they are now.
---@param folder string
return function(folder)
  local path, digest, figures = folder .. "/report.html", digest_inputs(folder), folder .. "/figures/"
  local earlier, listed = Page.first_line(path):match '<meta name="made%-from" content="(%x+)" data%-figures="(.-)">'
  local is_current, written = earlier == digest, {}
  for name, contents in (listed or ""):gmatch "([%w_%-]+%.%a+)=?(%x*)" do
    is_current, written[name] = is_current and core.exists(figures .. name), contents
  end
  if is_current then return end
  local page = core.scope(function() return build(folder) end)
  for name, contents in pairs(written) do
    remove_figure(figures .. name, contents)
  end
  local entries = {}
  if next(page.figures) then core.make_folder(figures) end
  for i, name in ipairs(tables.keys(page.figures)) do
    write_figure(figures .. name, page.figures[name])
    entries[i] = name .. "=" .. core.digest(page.figures[name])
  end
  page:write(
    path,
    ('<meta name="made-from" content="%s" data-figures="%s">'):format(digest, table.concat(entries, " "))
  )
  log.say("report: wrote %s", path)
end
