-- A sweep's results as tables: a row for each point, and one for each setting, over its seeds. A column holds only what
-- can be compared, unless the column `scoring` tells its values apart.
local csv = require "autocast.base.csv"
local likeness = require "autocast.report.likeness"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"

local MOST_NAMED = 6 -- scorings, in a sentence on how they differ

---@alias ac.Cell string|number

---@class ac.SweepTable
---@field keys integer how many of the first columns are swept keys
---@field [integer] ac.Cell[] of which the first is the header

---@class ac.SweepTables
---@field points ac.SweepTable
---@field means? ac.SweepTable if several seeds are swept
---@field findings string[]

---@class ac.SweepRow
---@field point ac.Point
---@field outcome ac.Outcome
---@field scoring? integer the same for rows that were scored alike

---@param row any[]
---@param cells any[]
---@return any[] row
local function append(row, cells) return table.move(cells, 1, #cells, #row + 1, row) end

-- Gives each row with scores the number of its scoring, and returns one run of each.
---@param rows ac.SweepRow[]
---@return { path: string, facts: ac.ScoringFacts }[]
local function number_scorings(rows)
  local scorings, known = {}, {}
  local function number_of(run)
    for number, other in ipairs(scorings) do
      if #likeness.differences { other, run } == 0 then
        -- A later run must match the definitions of these scores too.
        for name, options in pairs(run.facts.options) do
          other.facts.options[name] = options
        end
        return number
      end
    end
    scorings[#scorings + 1] = run
    return #scorings
  end
  for _, row in ipairs(rows) do
    local facts = row.outcome.scoring
    local key = literal.line(facts)
    if facts and not known[key] then
      known[key] = number_of { path = ("scoring %d"):format(#scorings + 1), facts = tables.copy(facts) }
    end
    row.scoring = known[key]
  end
  return scorings
end

-- The validation loss comes first, if it measures the same in all rows.
---@param rows ac.SweepRow[]
---@return string[]
local function result_columns(rows)
  local seen, losses = {}, {}
  for _, row in ipairs(rows) do
    for name in pairs(row.outcome.values or {}) do
      seen[name] = true
    end
    if row.outcome.loss then losses[row.outcome.loss] = true end
  end
  seen.valid_loss = nil
  return append(#tables.keys(losses) == 1 and { "valid_loss" } or {}, tables.keys(seen))
end

---@param point ac.Point
---@param without? integer the position of a key
---@return ac.Cell[]
local function swept_cells(point, without)
  local cells = {}
  for i, value in ipairs(point.values) do
    local is_plain = type(value) == "string" or type(value) == "number"
    if i ~= without then cells[#cells + 1] = is_plain and value or literal.line(value) end
  end
  return cells
end

---@param row ac.SweepRow
---@param column string
---@return number?
local function result_of(row, column)
  local text = (row.outcome.values or {})[column]
  return text and csv.number(row.point.name .. "/outcome.json", text)
end

---@param keys string[]
---@param rows ac.SweepRow[]
---@param columns string[]
---@param mixed boolean there are several scorings
---@return ac.SweepTable
local function of_points(keys, rows, columns, mixed)
  local header = append(append({ table.unpack(keys) }, { "status", mixed and "scoring" or nil }), columns)
  local result = { append(header, { "folder" }), keys = #keys }
  for i, row in ipairs(rows) do
    local cells = append(swept_cells(row.point), { row.outcome.status, mixed and (row.scoring or "") or nil })
    for _, column in ipairs(columns) do
      cells[#cells + 1] = result_of(row, column) or ""
    end
    result[i + 1] = append(cells, { row.point.name })
  end
  return result
end

-- Empty unless every seed has a value, from the same scoring: a mean of the seeds that survived would flatter.
---@param seeds ac.SweepRow[]
---@param column string
---@return ac.Cell[] the mean, and the standard deviation of a sample
local function over_seeds(seeds, column)
  local sum, squares = 0, 0
  for _, row in ipairs(seeds) do
    local value = result_of(row, column)
    if not value or row.scoring ~= seeds[1].scoring then return { "", "" } end
    sum = sum + value
  end
  for _, row in ipairs(seeds) do
    squares = squares + (result_of(row, column) - sum / #seeds) ^ 2
  end
  local function rounded(value) return tonumber(("%.10g"):format(value)) or value end
  return { rounded(sum / #seeds), rounded(math.sqrt(squares / (#seeds - 1))) }
end

---@param keys string[]
---@param rows ac.SweepRow[]
---@param columns string[]
---@param mixed boolean
---@return ac.SweepTable?
local function of_means(keys, rows, columns, mixed)
  local header, position = {}, nil
  for i, key in ipairs(keys) do
    if key == "seed" then position = i end
    if key ~= "seed" then header[#header + 1] = key end
  end
  local settings, by_name = {}, {}
  for _, row in ipairs(position and rows or {}) do
    local name = literal.line(swept_cells(row.point, position))
    if not by_name[name] then
      by_name[name] = {}
      settings[#settings + 1] = by_name[name]
    end
    table.insert(by_name[name], row)
  end
  if #settings == 0 or #settings[1] < 2 then return nil end
  local result = { append(header, { "seeds", "finished", mixed and "scoring" or nil }), keys = #keys - 1 }
  for _, column in ipairs(columns) do
    append(header, { column, column .. "_std" })
  end
  for i, seeds in ipairs(settings) do
    local finished, scoring = 0, seeds[1].scoring
    for _, row in ipairs(seeds) do
      finished = finished + (row.outcome.status == "finished" and 1 or 0)
      if row.scoring ~= scoring then scoring = nil end
    end
    local cells = append(swept_cells(seeds[1].point, position), { #seeds, finished, mixed and (scoring or "") or nil })
    for _, column in ipairs(columns) do
      append(cells, over_seeds(seeds, column))
    end
    result[i + 1] = cells
  end
  return result
end

---@param outcomes ac.Outcomes
---@return ac.SweepTables
return function(outcomes)
  local keys, rows, found = outcomes.sweep.keys, {}, {}
  for i, point in ipairs(outcomes.sweep.points) do
    rows[i] = { point = point, outcome = outcomes:get(point) }
  end
  local scorings, columns = number_scorings(rows), result_columns(rows)
  for i, line in ipairs(likeness.differences(table.move(scorings, 1, MOST_NAMED, 1, {}))) do
    found[i] = line:gsub("^These runs", "compare only points of the same scoring, since they")
  end
  local mixed = #scorings > 1
  return {
    points = of_points(keys, rows, columns, mixed),
    means = of_means(keys, rows, columns, mixed),
    findings = found,
  }
end
