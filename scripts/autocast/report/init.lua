-- Writes report.html and figures/ from the files of a run folder, any of which may be absent.
local Page = require "autocast.report.page"
local charts = require "autocast.report.charts"
local core = require "autocast.core"
local diagnostics = require "autocast.report.diagnostics"
local errors = require "autocast.base.errors"
local log = require "autocast.base.log"
local pictures = require "autocast.report.pictures"
local results = require "autocast.report.results"
local svg = require "autocast.api.plot.svg"
local tables = require "autocast.base.tables"

local INPUTS = "config.lua history.csv autoencoder_history.csv scores.csv intervals.csv horizons.csv diagnostics.h5"

-- How the model stands against a baseline, in words.
---@param scores ac.Results
---@param score string
---@param baseline string
---@return string[]
local function verdicts(scores, score, baseline)
  local model, other, lines = scores:get("model", score, "all"), scores:get(baseline, score, "all"), {}
  local ratio = model and other and results.is_error(score) and model.value / other.value or math.huge
  if ratio < math.huge then
    lines[1] = ratio > 2 and ("the model's is %.3g times this"):format(ratio)
      or ratio < 0.01 and "the model's is over 99% lower"
      or ("the model's is %.0f%% %s"):format(100 * math.abs(1 - ratio), ratio <= 1 and "lower" or "higher")
  end
  local lead = scores:horizon(score, "all", baseline)
  if lead ~= nil then
    local before = lead and (lead > 1 and ("beaten up to lead %g"):format(lead - 1) or "not beaten at lead 1")
    lines[#lines + 1] = before or "beaten at every lead"
  end
  return lines
end

---@param page ac.Page
---@param scores ac.Results
---@param members integer?
local function add_summary(page, scores, members)
  local note = ("Means over %s and %s of the test part%s.%s"):format(
    scores.leads == 1 and "lead 1" or "leads 1 to " .. scores.leads,
    #scores.fields == 1 and "the field " .. scores.fields[1] or #scores.fields .. " fields",
    members and members > 1 and (", with %d members"):format(members) or "",
    scores.level and (" Ranges are %g%% bootstrap intervals."):format(100 * scores.level) or ""
  )
  page:section("Summary", note)
  local rows = {}
  for i, score in ipairs(scores.scores) do
    local best, least = nil, math.huge
    rows[i] = { score }
    for j, source in ipairs(scores.sources) do
      local entry = scores:get(source, score, "all")
      local is_baseline = source == "persistence" or source == "climatology"
      local value, interval = results.format(entry)
      rows[i][j + 1] = { value, interval, table.unpack(is_baseline and verdicts(scores, score, source) or {}) }
      -- A tie as shown goes to the first: calibration leaves the mean's scores alone, but for rounding.
      if entry and source ~= "autoencoder" and entry.value < least and not (best and best[1] == value) then
        best, least = rows[i][j + 1], entry.value
      end
    end
    if best then best.best = results.is_error(score) end
  end
  page:table({ "score", table.unpack(scores.sources) }, rows)
end

---@param page ac.Page
---@param fields { name: string }[]
---@param leads integer[]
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
    page:add('<button id="play">Play</button>' .. slider, #leads, table.concat(leads, " "))
    page:add '<output id="shown"></output>'
  end
  page:add "</nav>"
end

---@param folder string
---@return ac.Page
local function build(folder)
  local page = Page.new(folder:match "[^/]*$")
  -- A damaged file costs its part of the page, and not the run.
  local function attempt(what, action, ...)
    local ok, result = pcall(action, ...)
    if ok then return result end
    local warning = ("the report leaves out %s: %s"):format(what, result)
    log.say("warning: %s", warning)
    page:paragraph(warning, "warning")
  end
  local scores = attempt("the scores", results.scores, folder)
  local found = attempt("diagnostics.h5", diagnostics.read, folder .. "/diagnostics.h5")
  scores = scores and scores.leads > 0 and scores or nil
  if scores then add_summary(page, scores, found and found.members) end
  if scores and found and (found.step or "unknown") ~= "unknown" then
    page:paragraph("The time step, from one lead to the next: " .. found.step .. ".")
  end
  if not scores then page:paragraph "There are no scores to show. A config's evaluate table asks for them." end

  local fields = found and found.fields or {}
  for i, name in ipairs(scores and not found and scores.fields or {}) do
    fields[i] = { name = name }
  end
  if scores and #fields ~= 1 then charts.add_scores(page, scores, "all") end
  page:add "<div>" -- the controls stay in view within it
  add_controls(page, fields, select(2, pictures.frames(found)))
  for i = 1, math.min(#fields, results.MOST_FIELDS) do
    page:add('<div data-field="%d">', i)
    if found then attempt("some pictures", core.scope, function() pictures.add(page, found, i) end) end
    if scores then charts.add_scores(page, scores, fields[i].name, fields[i].units) end
    if found then attempt("some diagnostics", diagnostics.add, page, found, i) end
    page:add "</div>"
  end
  page:add "</div>"
  if #fields > results.MOST_FIELDS or scores and #scores.scores > charts.MOST_SCORES then
    local note = "Charts show the first %d fields and %d scores; scores.csv has them all."
    page:paragraph(note:format(results.MOST_FIELDS, charts.MOST_SCORES))
  end
  attempt("the training", charts.add_training, page, folder)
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
  for name in INPUTS:gmatch "%S+" do
    local path = folder .. "/" .. name
    parts[#parts + 1] = core.exists(path) and table.concat { core.digest_file(path, 1) } or ""
  end
  return core.digest(table.concat(parts, " "))
end

-- Figures are not flushed one by one. The page, which is written last, vouches for them.
---@param path string
---@param contents string
local function write_figure(path, contents)
  local file, problem = io.open(path, "wb")
  if file then
    problem = select(2, file:write(contents))
    problem = select(2, file:close()) or problem
  end
  if problem then errors.fail("cannot write %s (%s); make room, or run with report=false", path, problem) end
end

-- Does nothing if the page was made from the files as they are now.
---@param folder string
return function(folder)
  local path, digest, figures = folder .. "/report.html", digest_inputs(folder), folder .. "/figures/"
  local earlier, listed = Page.first_line(path):match '<meta name="made%-from" content="(%x+)" data%-figures="(.-)">'
  local is_current = earlier == digest
  for name in (listed or ""):gmatch "[%w_%-]+%.%a+" do
    is_current = is_current and core.exists(figures .. name)
  end
  if is_current then return end
  local page = core.scope(function() return build(folder) end)
  for name in (listed or ""):gmatch "[%w_%-]+%.%a+" do
    os.remove(figures .. name)
  end
  local names = tables.keys(page.figures)
  if #names > 0 then core.make_folder(figures) end
  for _, name in ipairs(names) do
    write_figure(figures .. name, page.figures[name])
  end
  local head = ('<meta name="made-from" content="%s" data-figures="%s">'):format(digest, table.concat(names, " "))
  core.write_text(path, page:html(head))
  log.say("report: wrote %s", path)
end
