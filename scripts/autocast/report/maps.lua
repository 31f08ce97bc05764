-- Where on the grid the model errs, and where it beats the baselines, over all starts.
local core = require "autocast.core"
local grid = require "autocast.api.plot.grid"
local lead_times = require "autocast.report.lead_times"
local pictures = require "autocast.report.pictures"
local results = require "autocast.report.results"
local svg = require "autocast.api.plot.svg"

local maps = {}

local MOST_PIXELS = 256 -- to a side
local TINY = 1e-300 -- makes a tie of two errors of 0
local SKILL_SCALE = { low = -1, high = 1, centred = true }

-- 1 less the model's rmse over that of the best baseline at each point, and at least -1. NaN where the model or every
-- baseline has none.
---@param arrays table<string, ac.Tensor>
---@param channel integer
---@return ac.Tensor? [lead, *space, 1]
function maps.skill(arrays, channel)
  local function read(source)
    local x = arrays["maps/rmse_" .. source]
    return x and x:slice(-1, channel, channel):cast "float64" + TINY
  end
  local model, ratio = read "model", nil
  for _, source in ipairs(results.BASELINES) do
    local rival = model and read(source)
    local own = rival and (model / rival):fill_missing(-1)
    if own then ratio = ratio and ratio:maximum(own) or own end
  end
  if not ratio then return nil end
  -- A ratio's root is NaN just where the -1 that stood for "missing" has remained.
  return (1 - ratio):maximum(-1) + 0 * ratio:sqrt()
end

---@class ac.Map
---@field name string
---@field values ac.Tensor [lead, y, x], or [lead, x] in 1-D
---@field scale ac.ColourScale
---@field units string
---@field reversed? boolean

---@param page ac.Page
---@param map ac.Map
---@param field string
---@param x ac.PlotAxis
---@param leads string[]
---@return string
local function as_curves(page, map, field, x, leads)
  local chart = { title = map.name .. " of " .. field, series = {}, x_label = x.label, y_span = { 0 } }
  chart.y_label = map.units == "" and map.name or ("%s (%s)"):format(map.name, map.units)
  for i, lead in ipairs(leads) do
    chart.series[i] = { name = lead, x = pictures.along(x.coordinates), y = pictures.along(map.values[i]) }
  end
  return page:chart(map.name .. "-" .. field, chart)
end

---@param page ac.Page
---@param found ac.Diagnostics
---@param channel integer
function maps.add(page, found, channel)
  local arrays, field = found.arrays, found.fields[channel]
  if not (arrays["maps/leads"] and arrays["maps/mean_error"] and arrays["sample/truth"]) then return end
  local numbers, leads = arrays["maps/leads"]:totable(), {}
  local times = lead_times.new(found.step, numbers[#numbers])
  for i, lead in ipairs(numbers) do
    leads[i] = times:name(lead)
  end
  local x, y, turned = pictures.axes(found)
  local errors = pictures.plane(arrays["maps/mean_error"], channel, turned)
  ---@type ac.Map[]
  local list =
    { { name = "mean error", values = errors, scale = core.plot_scale(errors, true), units = field.units or "" } }
  local skill = maps.skill(arrays, channel)
  if skill then
    list[2] =
      { name = "skill", values = pictures.plane(skill, 1, turned), scale = SKILL_SCALE, units = "", reversed = true }
  end
  local note = "Over all starts. The mean error is the forecast less the truth. Skill is 1 less the model's rmse over "
    .. "that of the best baseline at each point, cut off at −1: above 0 the model is better."
  if errors.ndim == 2 then
    local charts = {}
    for i, map in ipairs(list) do
      charts[i] = as_curves(page, map, field.name, x, leads)
    end
    return page:gallery("Where it errs: " .. field.name, note, charts)
  end
  note = note .. " Such skill is blue, and missing cells are grey." .. pictures.slice_note(found)
  page:section("Where it errs: " .. field.name, note)
  local width, height = grid.panel_size(#x.coordinates, #y.coordinates, 240)
  for _, map in ipairs(list) do
    local panels = {}
    for i, lead in ipairs(leads) do
      local panel = svg.panel {
        title = ("%s at %s"):format(map.name, lead),
        units = map.units,
        frames = { map.values[i] },
        x = x,
        y = y,
        scale = map.scale,
        reversed = map.reversed,
        width = width,
        height = height,
        most_pixels = MOST_PIXELS,
      }
      panels[i] = page:keep(("%s-%s-%d"):format(map.name, field.name, numbers[i]), "svg", panel)
    end
    page:grid(panels, width > 4 * height and "widest" or nil)
  end
end

return maps
