-- Scores as a table for the terminal. They go field by field, since a mean would hide a field that loses.
local core = require "autocast.core"
local description = require "autocast.run.description"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"

local MOST_IN_FULL = 4 -- fields; more get a line each
local BASELINES = { "persistence", "climatology", "cycle" }

---@class ac.ShownScores
---@field columns string[] each a lead, or "1-N"
---@field scores string[] in the order of the file
---@field sources string[] likewise
---@field values table<string, number> by field, score, source and column
---@field horizons table<string, integer|false> by field, score and baseline

---@return string
local function key(...) return table.concat({ ... }, "\0") end

-- Up to four leads, spread out, and the whole range.
---@param leads integer[] those that have scores
---@param last integer
---@return string[]
local function columns_for(leads, last)
  local columns = {}
  for _, place in ipairs { 1, math.ceil(#leads / 4), math.ceil(#leads / 2), #leads } do
    if leads[place] and columns[#columns] ~= tostring(leads[place]) then
      columns[#columns + 1] = tostring(leads[place])
    end
  end
  if last > 1 then columns[#columns + 1] = "1-" .. last end
  return columns
end

---@param scores ac.Scores
---@return integer[]
local function scored_leads(scores)
  local scored = {}
  for row in scores:rows() do
    if row.first_lead == row.last_lead then scored[row.first_lead] = true end
  end
  return tables.keys(scored)
end

---@param scores ac.Scores
---@return ac.ShownScores
local function read(scores)
  local shown =
    { columns = columns_for(scored_leads(scores), scores.leads), scores = {}, sources = {}, values = {}, horizons = {} }
  local wanted, seen = {}, {}
  for _, column in ipairs(shown.columns) do
    wanted[column] = true
  end
  for row in scores:rows() do
    local column = row.first_lead == row.last_lead and tostring(row.first_lead)
      or row.first_lead .. "-" .. row.last_lead
    if wanted[column] then
      shown.values[key(row.field, row.score, row.source, column)] = row.value
      for list, name in pairs { scores = row.score, sources = row.source } do
        if not seen[key(list, name)] then table.insert(shown[list], name) end
        seen[key(list, name)] = true
      end
    end
  end
  for _, row in ipairs(scores:horizons()) do
    shown.horizons[key(row.field, row.score, row.baseline)] = row.lead or false
  end
  return shown
end

---@param lead integer|false|nil a horizon
---@return string?
local function verdict(lead)
  if lead == nil then return nil end
  return not lead and "at every lead" or lead == 1 and "not at lead 1" or "before lead " .. lead
end

---@class ac.TableLine
---@field name string
---@field source string
---@field cells string[]
---@field verdict? string

---@param shown ac.ShownScores
---@param heading { name: string, source: string }
---@param lines ac.TableLine[]
---@return string
local function lay_out(shown, heading, lines)
  local header, width, texts = { name = heading.name, source = heading.source, cells = {} }, #heading.name, {}
  for i, column in ipairs(shown.columns) do
    header.cells[i] = column:find "-" and "all leads" or "lead " .. column
  end
  for _, line in ipairs(lines) do
    width = math.max(width, utf8.len(line.name) or #line.name)
    header.verdict = header.verdict or line.verdict and "the model is better"
  end
  for i, line in ipairs { header, table.unpack(lines) } do
    local parts = { line.name .. (" "):rep(width - (utf8.len(line.name) or #line.name)), ("%-11s"):format(line.source) }
    for j, cell in ipairs(line.cells) do
      parts[j + 2] = ("%10s"):format(cell)
    end
    parts[#parts + 1] = line.verdict
    texts[i] = table.concat(parts, "  ")
  end
  return table.concat(texts, "\n")
end

---@param shown ac.ShownScores
---@param field string
---@return string
local function in_full(shown, field)
  local lines = {}
  for _, score in ipairs(shown.scores) do
    local name = score
    for _, source in ipairs(shown.sources) do
      local cells, any = {}, false
      for i, column in ipairs(shown.columns) do
        local value = shown.values[key(field, score, source, column)]
        cells[i], any = value and literal.four_digits(value) or "", any or value ~= nil
      end
      if any then
        lines[#lines + 1] =
          { name = name, source = source, cells = cells, verdict = verdict(shown.horizons[key(field, score, source)]) }
        name = ""
      end
    end
  end
  return lay_out(shown, { name = "score", source = "source" }, lines)
end

-- rmse, or else the first score that is an error and has a baseline.
---@param shown ac.ShownScores
---@param field string
---@return string?
local function leading_error(shown, field)
  for _, score in ipairs { "rmse", table.unpack(shown.scores) } do
    local traits = core.score_traits(score)
    if traits and traits.ideal == 0 and shown.horizons[key(field, score, "persistence")] ~= nil then return score end
  end
  return nil
end

---@param shown ac.ShownScores
---@param field string
---@param score string
---@return ac.TableLine
local function against_best(shown, field, score)
  local line, horizon = { name = field, source = "", cells = {} }, nil
  for i, column in ipairs(shown.columns) do
    local model, best = shown.values[key(field, score, "model", column)], math.huge
    for _, baseline in ipairs(BASELINES) do
      local value = math.abs(shown.values[key(field, score, baseline, column)] or math.huge)
      if value < best then
        line.source, best = baseline, value
      end
    end
    line.cells[i] = model and best < math.huge and literal.four_digits(math.abs(model) / best) or ""
  end
  for _, baseline in ipairs(BASELINES) do
    local lead = shown.horizons[key(field, score, baseline)]
    if lead ~= nil and (not horizon or lead and lead < horizon) then horizon = lead end
  end
  line.verdict = verdict(horizon)
  return line
end

---@param scores ac.Scores
---@return string
return function(scores)
  local shown, fields, blocks = read(scores), description.predicted(scores.layout), {}
  if #fields == 1 then return in_full(shown, fields[1].name) end
  local score = #fields > MOST_IN_FULL and leading_error(shown, fields[1].name)
  if not score then
    for i, field in ipairs(fields) do
      blocks[i] = description.of_fields { field } .. "\n" .. in_full(shown, field.name)
    end
    return table.concat(blocks, "\n\n")
  end
  for i, field in ipairs(fields) do
    blocks[i] = against_best(shown, field.name, score)
  end
  local title = ("The model's %s over the best baseline's, which should be below 1. scores.csv has the rest.\n"):format(
    score
  )
  return title .. lay_out(shown, { name = "field", source = "baseline" }, blocks)
end
