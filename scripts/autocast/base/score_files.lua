-- The one reader of scores.csv, intervals.csv and horizons.csv. Their rows may come in any order.
local core = require "autocast.core"
local csv = require "autocast.base.csv"

local score_files = {}

local SCORES = { "source", "score", "field", "first_lead", "last_lead", "value" }
local INTERVALS = { "source", "score", "field", "first_lead", "last_lead", "level", "low", "high" }
local HORIZONS = { "score", "field", "baseline", "lead" }

---@class ac.ScoreRange
---@field source string
---@field score string
---@field field string
---@field first_lead integer
---@field last_lead integer

---@class ac.ScoreRow: ac.ScoreRange
---@field value number

---@class ac.IntervalRow: ac.ScoreRange
---@field level number
---@field low number
---@field high number

---@class ac.Horizon
---@field score string
---@field field string
---@field baseline string
---@field lead? integer the first at which the model no longer beats the baseline; absent if it always does

---@param path string
---@param cell string
---@return integer
local function lead_of(path, cell)
  local lead = math.tointeger(tonumber(cell) or 0) or 0
  if lead < 1 then csv.damaged(path, ('"%s" is not a lead'):format(cell)) end
  return lead
end

-- A file that is absent has no rows.
---@param path string
---@param columns string[]
---@return function
local function rows(path, columns)
  return core.exists(path) and csv.rows(path, columns) or function() end
end

---@param path string
---@param wanted? table<integer, any> only the rows that end at these leads
---@return fun(): ac.ScoreRow?
function score_files.scores(path, wanted)
  local next_row = rows(path, SCORES)
  return function()
    for source, score, field, first, last, value in next_row do
      if source == "" or score == "" then csv.damaged(path, "a row has no source or no score") end
      local last_lead = lead_of(path, last)
      if not wanted or wanted[last_lead] then
        return {
          source = source,
          score = score,
          field = field,
          first_lead = lead_of(path, first),
          last_lead = last_lead,
          value = csv.number(path, value),
        }
      end
    end
  end
end

-- The number of leads that were scored; 0 if none.
---@param path string of scores.csv
---@return integer
function score_files.leads(path)
  local leads = 0
  for _, _, _, _, last in rows(path, SCORES) do
    leads = math.max(leads, lead_of(path, last))
  end
  return leads
end

---@param path string
---@param wanted table<integer, any> only the rows that end at these leads
---@return fun(): ac.IntervalRow?
function score_files.intervals(path, wanted)
  local next_row = rows(path, INTERVALS)
  return function()
    for source, score, field, first, last, level, low, high in next_row do
      local last_lead = lead_of(path, last)
      if wanted[last_lead] then
        return {
          source = source,
          score = score,
          field = field,
          first_lead = lead_of(path, first),
          last_lead = last_lead,
          level = csv.number(path, level),
          low = csv.number(path, low),
          high = csv.number(path, high),
        }
      end
    end
  end
end

---@param path string
---@return ac.Horizon[]
function score_files.horizons(path)
  local list = {}
  for score, field, baseline, cell in rows(path, HORIZONS) do
    local lead = cell ~= "" and cell ~= "NA" and lead_of(path, cell) or nil
    list[#list + 1] = { score = score, field = field, baseline = baseline, lead = lead }
  end
  return list
end

return score_files
