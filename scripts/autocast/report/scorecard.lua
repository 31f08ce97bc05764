-- The scorecard: every field by lead, against whichever baseline is best there.
local literal = require "autocast.base.literal"
local results = require "autocast.report.results"
local score_kinds = require "autocast.report.score_kinds"
local svg = require "autocast.api.plot.svg"

local scorecard = {}

local SHORT_NAMES = { persistence = "pers", climatology = "clim", cycle = "cycle" }
local SHADES_FROM = { 1, 5, 20, 50 } -- percent

---@class ac.Contest
---@field baseline string the best
---@field model number
---@field rival number that baseline's score
---@field gain number the percent by which the model's is lower; NaN if it has no score
---@field unclear boolean their intervals overlap

---@param scores ac.Results
---@param score string
---@param field string
---@param lead integer
---@return ac.Contest?
function scorecard.contest(scores, score, field, lead)
  local model, best, name = scores:get("model", score, field, lead), nil, nil
  for _, baseline in ipairs(results.BASELINES) do
    local entry = scores:get(baseline, score, field, lead)
    if entry and entry.value < (best and best.value or math.huge) then
      best, name = entry, baseline
    end
  end
  if not (model and best) then return nil end
  local own, rival = math.abs(model.value), math.abs(best.value)
  return {
    baseline = name,
    model = model.value,
    rival = best.value,
    gain = own == rival and 0 or 100 * (1 - own / rival),
    unclear = model.low ~= nil and best.low ~= nil and model.low <= best.high and best.low <= model.high,
  }
end

---@param gain number
---@return string
local function wording(gain)
  if gain ~= gain then return "NaN" end
  if gain < -900 then return gain < -99800 and ">999×" or ("%.0f×"):format(1 - gain / 100) end
  if math.abs(gain) < 0.5 then return "0%" end
  return ("%s%.0f%%"):format(gain > 0 and "+" or "−", math.abs(gain))
end

---@param contest ac.Contest
---@param with_values boolean
---@return string
local function cell(contest, with_values)
  local shade, text = 0, svg.escape(wording(contest.gain))
  for i, from in ipairs(SHADES_FROM) do
    if math.abs(contest.gain) >= from or contest.gain ~= contest.gain then shade = i end
  end
  local values = (' title="%s against %s"'):format(
    literal.four_digits(contest.model),
    literal.four_digits(contest.rival)
  )
  return ('<td class="%s%d%s"%s>%s <em>%s</em></td>'):format(
    contest.gain > 0 and "up" or "down",
    shade,
    contest.unclear and " unclear" or "",
    with_values and values or "",
    contest.unclear and "(" .. text .. ")" or text,
    SHORT_NAMES[contest.baseline]
  )
end

---@param scores ac.Results
---@param score string
---@return boolean
local function is_contested(scores, score)
  for _, field in ipairs(scores.fields) do
    for _, lead in ipairs(scores.columns) do
      if scorecard.contest(scores, score, field, lead) then return true end
    end
  end
  return false
end

-- rmse, and the crps of an ensemble; or else the first error.
---@param scores ac.Results
---@param members integer? nil if it is not known
---@return string[]
local function choose_scores(scores, members)
  local chosen = {}
  if is_contested(scores, "rmse") then chosen[1] = "rmse" end
  if members ~= 1 and is_contested(scores, "crps") then chosen[#chosen + 1] = "crps" end
  for _, score in ipairs(scores.scores) do
    local kind = score_kinds.of(score)
    local is_error = kind.better == "lower" and not kind.type:find "^multicoverage"
    if #chosen == 0 and is_error and is_contested(scores, score) then chosen[1] = score end
  end
  return chosen
end

---@param page ac.Page
---@param scores ac.Results
---@param score string
---@param times ac.LeadTimes
---@param region string?
local function add_table(page, scores, score, times, region)
  local heads, rows, won, lost = {}, {}, { all = 0, clear = 0 }, { all = 0, clear = 0 }
  for i, lead in ipairs(scores.columns) do
    heads[i] = ("<th>%s</th>"):format(times:name(lead))
  end
  for i, field in ipairs(scores.fields) do
    local cells = {}
    for j, lead in ipairs(scores.columns) do
      local contest = scorecard.contest(scores, score, field, lead)
      cells[j] = contest and cell(contest, not region) or "<td></td>"
      if contest then
        local count = contest.gain > 0 and won or lost
        count.all = count.all + 1
        count.clear = count.clear + (contest.unclear and 0 or 1)
      end
    end
    rows[i] = ("<tr><th>%s</th>%s</tr>"):format(svg.escape(field), table.concat(cells))
  end
  local function tally(count)
    return scores.level and count.all > 0 and ("%d (%d clearly)"):format(count.all, count.clear) or count.all
  end
  page:add(
    '<details class="score"%s><summary><strong>%s</strong>: of %d cells, better in %s, no better in %s</summary>',
    region and #rows > results.MOST_FIELDS and "" or " open",
    svg.escape(region and ("%s in %s"):format(score, region) or score),
    won.all + lost.all,
    tally(won),
    tally(lost)
  )
  page:add('<div class="card"><table class="scorecard"><thead><tr><th>field</th>%s</tr></thead>', table.concat(heads))
  page:add("%s</table></div></details>", table.concat(rows, "\n"))
end

---@param scores ac.Results
---@return string
local function legend(scores)
  local clarity = "There are no bootstrap intervals to say which differences are clear."
  if scores.level then
    local format = "Striped cells in brackets are not clear: the two %g%% bootstrap intervals overlap. "
      .. "With few independent cases the intervals run narrow, and other cells may be chance too."
    clarity = format:format(100 * scores.level)
  end
  return "The percent by which the model's error is lower (+, blue) or higher (−, orange) than that of the best "
    .. "baseline at that field and lead, which each cell names. An error over ten times the baseline's is given as a "
    .. "multiple (×). "
    .. clarity
    .. (#scores.columns < scores.leads and (" Of %d leads, %d are shown."):format(scores.leads, #scores.columns) or "")
end

-- Adds nothing if no error has a baseline.
---@param page ac.Page
---@param scores ac.Results
---@param times ac.LeadTimes
---@param members integer?
---@param region? string
function scorecard.add(page, scores, times, members, region)
  for i, score in ipairs(choose_scores(scores, members)) do
    if i == 1 and not region then page:section("Scorecard", legend(scores)) end
    add_table(page, scores, score, times, region)
  end
end

return scorecard
