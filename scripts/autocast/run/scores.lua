-- Reads scores.csv and horizons.csv back, for `result.scores`.
local c_locale = require "autocast.base.c_locale"
local core = require "autocast.core"
local csv = require "autocast.base.csv"
local errors = require "autocast.base.errors"
local score_table = require "autocast.run.score_table"

---@class ac.ScoreRow
---@field source string
---@field score string
---@field field string
---@field first_lead integer
---@field last_lead integer
---@field value number

-- `scores.model.mae` and the like are the means over all fields and leads.
---@class ac.Scores
---@field path string
---@field leads integer
---@field layout table of what was scored
---@field [string] table<string, number>
local Scores = { __name = "scores" }
Scores.__index = Scores

-- Iterates over the file's rows.
---@return fun(): ac.ScoreRow?
function Scores:rows()
  local next_record = csv.rows(self.path)
  return function()
    local c = next_record()
    if not c then return nil end
    local first, last, value = math.tointeger(c[4]), math.tointeger(c[5]), csv.number(self.path, c[6])
    if not (first and last) then csv.damaged(self.path) end
    return { source = c[1], score = c[2], field = c[3], first_lead = first, last_lead = last, value = value }
  end
end

-- One value, or nil if it is undefined. `lead` is a lead or a window { first, last }; by default the whole range.
---@param score string
---@param options? { source?: string, field?: string, lead?: integer|integer[] }
---@return number?
function Scores:get(score, options)
  options = errors.check_keys(options, { "source", "field", "lead" }, "get")
  local lead, value = options.lead or { 1, self.leads }, nil
  local range = type(lead) == "table" and lead or { lead, lead }
  for row in self:rows() do
    local same = row.score == score
      and row.source == (options.source or "model")
      and row.field == (options.field or "all")
    if same and row.first_lead == range[1] and row.last_lead == range[2] then value = row.value end
  end
  return value
end

---@class ac.Horizon
---@field score string
---@field field string
---@field baseline string
---@field lead? integer the first at which the model no longer beats the baseline; absent if it always does

-- The rows of horizons.csv. Older run folders have none.
---@return ac.Horizon[]
function Scores:horizons()
  local path, list = self.path:match "^(.-)[^/]*$" .. "horizons.csv", {}
  if not core.exists(path) then return list end
  for c in csv.rows(path) do
    if #c ~= 4 then errors.fail("%s is damaged; delete it and run again", path) end
    list[#list + 1] = { score = c[1], field = c[2], baseline = c[3], lead = math.tointeger(c[4]) }
  end
  return list
end

-- The first lead at which the model no longer beats a baseline: false if it always does, nil if they are not compared.
---@param score string
---@param options? { baseline?: string, field?: string }
---@return integer|false|nil
function Scores:horizon(score, options)
  options = errors.check_keys(options, { "baseline", "field" }, "horizon")
  for _, row in ipairs(self:horizons()) do
    local same = row.baseline == (options.baseline or "persistence") and row.field == (options.field or "all")
    if same and row.score == score then return row.lead or false end
  end
  return nil
end

Scores.__tostring = c_locale(score_table)

---@param path string
---@param leads integer
---@param layout table
---@return ac.Scores
return function(path, leads, layout)
  local self = setmetatable({ path = path, leads = leads, layout = layout }, Scores)
  for row in self:rows() do
    if row.field == "all" and row.first_lead == 1 and row.last_lead == leads then
      self[row.source] = self[row.source] or {}
      self[row.source][row.score] = row.value
    end
  end
  return self
end
