-- Reads scores.csv and horizons.csv back, for `result.scores`.
local c_locale = require "autocast.base.c_locale"
local errors = require "autocast.base.errors"
local score_files = require "autocast.base.score_files"
local score_table = require "autocast.run.score_table"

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
function Scores:rows() return score_files.scores(self.path) end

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

-- The rows of horizons.csv. Older run folders have none.
---@return ac.Horizon[]
function Scores:horizons() return score_files.horizons(self.path:match "^(.-)[^/]*$" .. "horizons.csv") end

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
  local reached = 0 -- gaps may have cut the rollouts shorter than a plan can tell
  for row in self:rows() do
    if row.first_lead == row.last_lead then reached = math.max(reached, row.last_lead) end
  end
  if reached > 0 then self.leads = math.min(leads, reached) end
  for row in self:rows() do
    if row.field == "all" and row.first_lead == 1 and row.last_lead == self.leads then
      self[row.source] = self[row.source] or {}
      self[row.source][row.score] = row.value
    end
  end
  return self
end
