-- What a score's label in a table says of it: whether it has units, and which way is better.
local core = require "autocast.core"

local score_kinds = {}

-- A climatology gets its spread right with no skill at all, so these rank no forecasts. Nor does drift, whose signs
-- cancel in a mean.
local UNRANKED = { ssr = true, coverage = true, coverage_fair = true, drift = true }
local IN_FIELD_UNITS = "mae rmse crps fcrps afcrps spread skill linf drift winkler multiwinkler"

---@class ac.ScoreKind
---@field type string
---@field unitless boolean
---@field in_field_units boolean
---@field better? "lower"|"higher"

-- A label is a type, then perhaps a threshold, a window or a level. A type that is not registered here, such as a
-- user's own in a comparison, is taken to have units and no better side.
---@param label string
---@return ac.ScoreKind
function score_kinds.of(label)
  local name, traits = label, core.score_traits(label)
  while not traits and name:find "_%-?%d[%d.e+-]*$" do
    name = name:match "^(.*)_"
    traits = core.score_traits(name)
  end
  name = name:gsub("_member_%w+$", "")
  local ideal = traits and not UNRANKED[name] and traits.ideal
  return {
    type = name,
    unitless = traits ~= nil and traits.unitless,
    in_field_units = (" " .. IN_FIELD_UNITS .. " "):find(" " .. name .. " ", 1, true) ~= nil,
    better = ideal == 0 and "lower" or ideal == 1 and "higher" or nil,
  }
end

-- How far a value is from a perfect forecast's; nil if the score ranks nothing, or the value is NaN.
---@param kind ac.ScoreKind
---@param value number?
---@return number?
function score_kinds.shortfall(kind, value)
  if not (kind.better and value) or value ~= value then return nil end
  return math.abs(kind.better == "higher" and 1 - value or value)
end

-- Whether a mean of scores over these fields means anything.
---@param fields { units: string? }[] without the units "" and "1"
---@return boolean
function score_kinds.share_units(fields)
  for i = 2, #fields do
    if not fields[i].units or fields[i].units ~= fields[1].units then return false end
  end
  return true
end

return score_kinds
