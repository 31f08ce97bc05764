-- The table of each score over all leads, beside the baselines', with verdicts in words.
local results = require "autocast.report.results"
local score_kinds = require "autocast.report.score_kinds"

local summary = {}

---@param kind ac.ScoreKind
---@param model number
---@param other number
---@return string?
local function margin(kind, model, other)
  if kind.better == "higher" and math.abs(model - other) < math.huge then
    local side = model > other and "higher (better)" or "lower (worse)"
    return model == other and "the model's is the same"
      or ("the model's is %.2g %s"):format(math.abs(model - other), side)
  end
  local ratio = model / other
  if kind.better == "lower" and ratio >= 0 and ratio < math.huge then
    return ratio > 2 and ("the model's is %.3g times this"):format(ratio)
      or ratio < 0.01 and "the model's is over 99% lower"
      or ("the model's is %.0f%% %s"):format(100 * math.abs(1 - ratio), ratio <= 1 and "lower" or "higher")
  end
  return nil
end

---@param lead integer|false|nil a horizon
---@param times ac.LeadTimes
---@return string?
local function reach(lead, times)
  if lead == nil then return nil end
  if not lead then return "beaten at every lead" end
  return lead > 1 and "beaten up to " .. times:name(lead - 1) or "not beaten at " .. times:name(1)
end

---@param scores ac.Results
---@param score string
---@param field string
---@param times ac.LeadTimes
---@return (string|table)[]? nil if no source has the score
local function row_of(scores, score, field, times)
  local kind, model = score_kinds.of(score), scores:get("model", score, field)
  local row, any = { { score, kind.better and kind.better .. " is better" } }, false
  local best, least = nil, math.huge
  for i, source in ipairs(scores.sources) do
    local entry = scores:get(source, score, field)
    local cell = { results.format(entry) }
    if model and entry and results.is_baseline(source) then
      cell[#cell + 1] = margin(kind, model.value, entry.value)
      cell[#cell + 1] = reach(scores:horizon(score, field, source), times)
    end
    local shortfall = source ~= "autoencoder" and score_kinds.shortfall(kind, entry and entry.value)
    -- A tie as shown goes to the first: calibration leaves the mean's scores alone, but for rounding.
    if shortfall and shortfall < least and not (best and best[1] == cell[1]) then
      best, least = cell, shortfall
    end
    row[i + 1] = cell
    any = any or entry ~= nil
  end
  if best then best.best = true end
  return any and row or nil
end

---@param page ac.Page
---@param scores ac.Results
---@param field { name: string, units: string? } "all" only if the fields share their units
---@param times ac.LeadTimes
---@param members integer?
function summary.add(page, scores, field, times, members)
  local rows = {}
  for _, score in ipairs(scores.scores) do
    rows[#rows + 1] = row_of(scores, score, field.name, times)
  end
  if #rows == 0 then return end
  local note = ("Over %s of the test part%s.%s%s"):format(
    times:range(scores.leads),
    members and members > 1 and (", with %d members"):format(members) or "",
    field.units and (" Units: %s."):format(field.units) or "",
    scores.level and (" Ranges are %g%% bootstrap intervals."):format(100 * scores.level) or ""
  )
  page:section("Summary: " .. (field.name == "all" and "the mean over fields" or field.name), note)
  page:table({ "score", table.unpack(scores.sources) }, rows)
end

local MEANINGS = {
  persistence = "persistence (pers): the last input frame, unchanged",
  cycle = "cycle: the latest known frame at the same time of day or of year",
}

-- Says what each baseline of the tables is.
---@param page ac.Page
---@param scores ac.Results
---@param found ac.Diagnostics?
function summary.add_baselines(page, scores, found)
  -- Files that name no climatology date from when there was only one kind.
  local climatology = found and (found.climatology or "the all-time mean") or "as evaluate.climatology chose it"
  local lines = {}
  for _, source in ipairs(scores.sources) do
    lines[#lines + 1] = source == "climatology" and "climatology (clim): " .. climatology or MEANINGS[source]
  end
  if #lines == 0 then return end
  page:paragraph "The baselines:"
  page:list(lines)
end

return summary
