-- Charts of losses and of scores by lead.
local results = require "autocast.report.results"
local svg = require "autocast.api.plot.svg"

local charts = { MOST_SCORES = 16 }

local COLOURS = { model = 1, calibrated = 2, persistence = 3, autoencoder = 4, climatology = 8 }
local BASELINES = { persistence = true, climatology = true, autoencoder = true }
local IN_FIELD_UNITS = { mae = true, rmse = true, crps = true, fcrps = true, afcrps = true, spread = true, linf = true }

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
---@param units? string
---@return ac.Chart
function charts.by_lead(title, score, series, units)
  return {
    title = title,
    series = series,
    x_label = "lead",
    y_label = IN_FIELD_UNITS[score] and units and ("%s (%s)"):format(score, units) or score,
    y_span = score == "ssr" and { 0, 1 } or (score == "spread" or results.is_error(score)) and { 0 } or nil,
    whole_x = true,
  }
end

---@param page ac.Page
---@param scores ac.Results
---@param field string
---@param units? string
function charts.add_scores(page, scores, field, units)
  local figures, name = {}, field == "all" and "all fields" or field
  for _, score in ipairs(table.move(scores.scores, 1, charts.MOST_SCORES, 1, {})) do
    local series = {}
    for _, source in ipairs(scores.sources) do
      local one = scores:series(source, score, field)
      if one then
        one.colour, one.style = svg.COLOURS[COLOURS[source] or 5], BASELINES[source] and "dashed" or nil
        series[#series + 1] = one
      end
    end
    local chart = charts.by_lead(("%s of %s"):format(score, name), score, series, units)
    if #series > 0 then figures[#figures + 1] = page:chart(("score-%s-%s"):format(score, field), chart) end
  end
  local note = scores.level and ("Bands are %g%% bootstrap intervals."):format(100 * scores.level)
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
