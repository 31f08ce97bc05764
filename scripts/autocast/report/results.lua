-- Reads a run folder's tables for the report and for comparisons, keeping a bounded part of each.
local core = require "autocast.core"
local csv = require "autocast.base.csv"
local grid = require "autocast.api.plot.grid"
local literal = require "autocast.base.literal"
local score_files = require "autocast.base.score_files"

local results = { MOST_FIELDS = 8, MOST_POINTS = 120, BASELINES = { "persistence", "climatology", "cycle" } }

local MOST_EVEN_COLUMNS = 12

-- The training and validation losses. Where there are many steps, a point is the mean of several.
---@param path string
---@return ac.Series? train, ac.Series? valid
function results.history(path)
  local train, valid = { x = {}, y = {} }, { x = {}, y = {} }
  if not core.exists(path) then return nil, nil end
  for step, train_loss, valid_loss in csv.rows(path, { "step", "train_loss", "valid_loss" }) do
    table.insert(train.x, csv.number(path, step))
    table.insert(train.y, csv.number(path, train_loss))
    if valid_loss ~= "" and valid_loss ~= "NA" then
      table.insert(valid.x, train.x[#train.x])
      table.insert(valid.y, csv.number(path, valid_loss))
    end
  end
  local function thinned(series)
    local kept, from = { x = {}, y = {} }, 1
    for i, to in ipairs(grid.spread(#series.x, 3 * results.MOST_POINTS)) do
      local sum = 0
      for j = from, to do
        sum = sum + series.y[j]
      end
      kept.x[i], kept.y[i], from = series.x[to], sum / (to - from + 1), to + 1
    end
    return #kept.x > 0 and kept or nil
  end
  return thinned(train), thinned(valid)
end

-- The number of leads that were scored; 0 if none.
---@param folder string
---@return integer
function results.leads(folder) return score_files.leads(folder .. "/scores.csv") end

---@param source string
---@return boolean
function results.is_baseline(source)
  for _, baseline in ipairs(results.BASELINES) do
    if source == baseline then return true end
  end
  return false
end

-- The leads of a scorecard: evenly spaced, with the last, and with a few early ones, where scores change fastest.
---@param leads integer
---@return integer[]
local function columns_for(leads)
  local stride, columns, early = math.max(math.ceil(leads / MOST_EVEN_COLUMNS), 1), {}, 1
  while early < stride do
    columns[#columns + 1] = early
    early = math.max(4 * early, math.floor(stride / 16))
  end
  for lead = stride, leads + stride - 1, stride do
    columns[#columns + 1] = math.min(lead, leads)
  end
  return columns
end

---@class ac.Results
---@field leads integer
---@field shown integer[] the leads that are kept of the first few fields
---@field columns integer[] those that are kept of every field
---@field sources string[]
---@field scores string[]
---@field fields string[] all of them
---@field level? number of the intervals
---@field horizons table<string, integer|false> false if the model always wins
---@field values table<string, { value: number, low: number?, high: number? }>
local Results = {}
Results.__index = Results

---@return string
local function key(...) return table.concat({ ... }, "\0") end

---@param row ac.ScoreRange
---@return string
local function key_of(row) return key(row.source, row.score, row.field, row.first_lead, row.last_lead) end

-- `lead` is one lead; without it, the whole range.
---@param source string
---@param score string
---@param field string
---@param lead? integer
---@return { value: number, low: number?, high: number? }?
function Results:get(source, score, field, lead)
  return self.values[key(source, score, field, lead or 1, lead or self.leads)]
end

---@param score string
---@param field string
---@param baseline string
---@return integer|false|nil
function Results:horizon(score, field, baseline) return self.horizons[key(score, field, baseline)] end

---@param source string
---@param score string
---@param field string
---@param times ac.LeadTimes
---@return ac.Series?
function Results:series(source, score, field, times)
  local series = { name = source, x = times:positions(self.shown), y = {}, low = {}, high = {} }
  for i, lead in ipairs(self.shown) do
    local entry = self:get(source, score, field, lead) or {}
    series.y[i], series.low[i], series.high[i] = entry.value, entry.low, entry.high
  end
  return next(series.y) and series or nil
end

---@param folder string
---@param options? { also: integer?, curves: boolean? } a lead to keep of every field; false keeps only the columns
---@return ac.Results
function results.scores(folder, options)
  options = options or {}
  ---@type table<string, any>
  local self = { leads = results.leads(folder), sources = {}, scores = {}, fields = {}, values = {}, horizons = {} }
  self.columns = columns_for(self.leads)
  self.shown = options.curves == false and self.columns or grid.spread(self.leads, results.MOST_POINTS)
  local wanted, places = {}, { sources = {}, scores = {}, fields = { all = 0 } }
  for _, lead in ipairs(self.shown) do
    wanted[lead] = results.MOST_FIELDS
  end
  for _, lead in ipairs { options.also or 1, table.unpack(self.columns) } do
    wanted[lead] = math.huge
  end
  local function place(list, name)
    if not places[list][name] then
      table.insert(self[list], name)
      places[list][name] = #self[list]
    end
    return places[list][name]
  end
  local path = folder .. "/scores.csv"
  for row in score_files.scores(path, wanted) do
    place("sources", row.source)
    place("scores", row.score)
    if place("fields", row.field) <= wanted[row.last_lead] then
      local earlier = self.values[key_of(row)]
      if earlier and tostring(earlier.value) ~= tostring(row.value) then
        csv.damaged(path, ("it has two values of %s for %s at lead %d"):format(row.score, row.field, row.last_lead))
      end
      self.values[key_of(row)] = { value = row.value }
    end
  end
  for row in score_files.intervals(folder .. "/intervals.csv", wanted) do
    local entry = self.values[key_of(row)] or {}
    self.level, entry.low, entry.high = row.level, row.low, row.high
  end
  for _, row in ipairs(score_files.horizons(folder .. "/horizons.csv")) do
    self.horizons[key(row.score, row.field, row.baseline)] = row.lead or false
  end
  return setmetatable(self, Results)
end

-- A value to four digits, and its interval if it has one.
---@param entry { value: number, low: number?, high: number? }?
---@return string value, string interval
function results.format(entry)
  local digits = literal.four_digits
  if not entry then return "", "" end
  return digits(entry.value), entry.low and digits(entry.low) .. " to " .. digits(entry.high) or ""
end

return results
