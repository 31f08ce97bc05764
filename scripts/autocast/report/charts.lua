-- Charts of losses and of scores by lead.
local results = require "autocast.report.results"
local score_kinds = require "autocast.report.score_kinds"
local svg = require "autocast.api.plot.svg"

local charts = { MOST_SCORES = 16 }

local COLOURS = { model = 1, calibrated = 2, persistence = 3, autoencoder = 7, cycle = 4, climatology = 8 }

---@param title string
---@param series ac.Series[]
---@return ac.Chart
function charts.losses(title, series)
  local chart = { title = title, series = series, x_label = "step", y_label = "loss", log_y = true, whole_x = true }
  for _, one in ipairs(series) do
    if math.min(table.unpack(one.y)) <= 0 then chart.log_y = false end
  end
  return chart
end

---@param title string
---@param score string
---@param series ac.Series[]
---@param times ac.LeadTimes
---@param units? string
---@return ac.Chart
function charts.by_lead(title, score, series, times, units)
  local kind = score_kinds.of(score)
  local label = kind.in_field_units and units and ("%s (%s)"):format(score, units) or score
  return {
    title = title,
    series = series,
    x_label = times:axis_label(),
    y_label = kind.better == "higher" and label .. " (higher is better)" or label,
    y_span = kind.type == "ssr" and { 0, 1 }
      or kind.better == "higher" and { 1 }
      or (kind.type == "spread" or kind.better) and { 0 }
      or nil,
    whole_x = times.step >= 1,
  }
end

---@param page ac.Page
---@param scores ac.Results
---@param field { name: string, units: string? } "all" without units stands for fields whose units differ
---@param times ac.LeadTimes
function charts.add_scores(page, scores, field, times)
  local figures, name = {}, field.name == "all" and "all fields" or field.name
  local mixed = field.name == "all" and not field.units
  for _, score in ipairs(table.move(scores.scores, 1, charts.MOST_SCORES, 1, {})) do
    local series = {}
    for _, source in ipairs(mixed and not score_kinds.of(score).unitless and {} or scores.sources) do
      local one = scores:series(source, score, field.name, times)
      if one then
        one.colour = svg.COLOURS[COLOURS[source] or 5]
        one.style = (results.is_baseline(source) or source == "autoencoder") and "dashed" or nil
        series[#series + 1] = one
      end
    end
    local chart = charts.by_lead(("%s of %s"):format(score, name), score, series, times, field.units)
    if #series > 0 then figures[#figures + 1] = page:chart(("score-%s-%s"):format(score, field.name), chart) end
  end
  local note = scores.level and ("Bands are %g%% bootstrap intervals."):format(100 * scores.level)
  if mixed then note = "Only scores without units are averaged over these fields. " .. (note or "") end
  page:gallery("Scores by lead: " .. name, note, figures)
end

---@param page ac.Page
---@param folder string
function charts.add_training(page, folder)
  local figures = {}
  for _, prefix in ipairs { "autoencoder_", "" } do
    local train, valid = results.history(("%s/%shistory.csv"):format(folder, prefix))
    if train then
      train.name, train.style = "training", "faint"
      if valid then valid.name = "validation" end
      local title = prefix == "" and "loss" or "loss of the autoencoder"
      figures[#figures + 1] = page:chart(prefix .. "loss", charts.losses(title, { train, valid }))
    end
  end
  page:gallery("Training", nil, figures)
end

return charts
