-- The report's pictures of one forecast: truth, mean, one member, error and spread.
local core = require "autocast.core"
local grid = require "autocast.api.plot.grid"
local lead_times = require "autocast.report.lead_times"
local results = require "autocast.report.results"
local svg = require "autocast.api.plot.svg"

local pictures = {}

local MOST_FRAMES, MOST_PIXELS = 24, 6e6 -- the second over the whole page

---@param x ac.Tensor
---@param items integer[]
---@return ac.Tensor[]
local function pick(x, items)
  local list = {}
  for i, item in ipairs(items) do
    list[i] = x[item]
  end
  return list
end

---@param found ac.Diagnostics
---@return ac.LeadTimes
local function times_of(found) return lead_times.new(found.step, found.arrays["sample/leads"]:max():item()) end

-- The positions in the sample that the slider can show, and their leads in words.
---@param found ac.Diagnostics?
---@return integer[], string[]
function pictures.frames(found)
  local stored = found and found.arrays["sample/truth"] and found.arrays["sample/leads"]
  local frames, leads = grid.spread(stored and #stored or 0, MOST_FRAMES), {}
  for i, lead in ipairs(stored and pick(stored, frames) or {}) do
    ---@cast found ac.Diagnostics
    leads[i] = times_of(found):name(lead:item())
  end
  return frames, leads
end

---@param name string
---@param units string?
---@return string
local function labelled(name, units) return units and ("%s (%s)"):format(name, units) or name end

-- The axes of the pictures, and whether the stored order is turned to put latitude, y or z upright.
---@param found ac.Diagnostics
---@return ac.PlotAxis x, ac.PlotAxis y, boolean turned
function pictures.axes(found)
  local shape = found.arrays["sample/truth"].shape
  local count = #shape - 2
  local function axis(i)
    local about, coordinates = found.axes[i] or { name = "axis " .. i }, found.arrays["sample/coordinates_" .. i]
    if not coordinates or coordinates.size ~= shape[i + 1] then coordinates = core.arange(1, shape[i + 1]) end
    return { label = labelled(about.name, about.units), coordinates = coordinates }, about
  end
  local x, last = axis(count)
  if count == 1 then
    local times = times_of(found)
    return x, { label = times:axis_label(), coordinates = found.arrays["sample/leads"] * times:position(1) }, false
  end
  local y, first = axis(count - 1)
  if last.is_latitude or first.name:lower() == "x" or last.name:lower():match "^[yz]$" then return y, x, true end
  return x, y, false
end

-- One channel of [lead, *space, channel], as [lead, y, x], or [lead, x] in 1-D.
---@param values ac.Tensor
---@param channel integer
---@param turned boolean
---@return ac.Tensor
function pictures.plane(values, channel, turned)
  local x = values:slice(-1, channel, channel)
  x = x:reshape(x.ndim == 3 and { #x, -1 } or { #x, -1, x.shape[x.ndim - 1] })
  return turned and x:permute { 1, 3, 2 } or x
end

-- As many values along a 1-D grid as a curve can show.
---@param values ac.Tensor
---@return number[]
function pictures.along(values)
  local all, kept = values:totable(), {}
  for i, cell in ipairs(grid.spread(#all, 2 * results.MOST_POINTS)) do
    kept[i] = all[cell]
  end
  return kept
end

-- A sentence to append, or nothing unless the grid is 3-D.
---@param found ac.Diagnostics
---@return string
function pictures.slice_note(found)
  if found.arrays["sample/truth"].ndim < 5 then return "" end
  return (" This is the middle slice along %s."):format(found.axes[1].name)
end

-- What is drawn of a channel, each with values [lead, y, x], or [lead, x] in 1-D. The first few share a scale.
---@param found ac.Diagnostics
---@param channel integer
---@param turned boolean
---@return { name: string, values: ac.Tensor, scale: ac.ColourScale, units: string }[]
local function quantities(found, channel, turned)
  local function read(name) return pictures.plane(found.arrays["sample/" .. name], channel, turned) end
  local truth, mean, list = read "truth", read "mean", {}
  local function add(name, values, scale)
    list[#list + 1] = { name = name, values = values, scale = scale, units = found.fields[channel].units or "" }
  end
  local shared, is_ensemble = core.plot_scale(truth), found.members > 1
  add("truth", truth, shared)
  add(is_ensemble and "ensemble mean" or "forecast", mean, shared)
  if is_ensemble then add("one member", read "member", shared) end
  add("error", mean - truth, core.plot_scale(mean - truth, true))
  if is_ensemble then add("spread", read "spread", { low = 0, high = core.plot_scale(read "spread", true).high }) end
  return list
end

-- A 1-D field along its axis, at each lead of the slider.
---@param list { name: string, values: ac.Tensor, scale: ac.ColourScale, units: string }[]
---@param x ac.PlotAxis
---@param frames integer[]
---@param leads string[]
---@return string
local function profiles(list, x, frames, leads)
  local parts, scale = {}, list[1].scale
  for i, frame in ipairs(frames) do
    local chart = { title = leads[i], series = {}, x_label = x.label, y_label = list[1].units }
    chart.y_span = { scale.low, scale.high }
    for j, item in ipairs(list) do
      if item.scale == scale then
        chart.series[j] =
          { name = item.name, x = pictures.along(x.coordinates), y = pictures.along(item.values[frame]) }
      end
    end
    parts[i] = ('<div data-frame="%d">%s</div>'):format(i, svg.chart(chart))
  end
  return table.concat(parts)
end

---@param page ac.Page
---@param found ac.Diagnostics
---@param channel integer
function pictures.add(page, found, channel)
  local frames, leads = pictures.frames(found)
  if #frames == 0 then return end
  local x, y, turned = pictures.axes(found)
  local list, name = quantities(found, channel, turned), found.fields[channel].name
  local dimensions = found.arrays["sample/truth"].ndim - 2
  local columns, rows = #x.coordinates, dimensions == 1 and #x.coordinates or #y.coordinates
  local width, height = grid.panel_size(columns, rows, 240)
  local share = MOST_PIXELS / (math.min(#found.fields, results.MOST_FIELDS) * #list * #frames)
  local most_pixels = math.floor(math.min(720, math.max(math.sqrt(share), share / math.min(columns, rows))))
  local panels = {}
  for i, item in ipairs(list) do
    panels[i] = svg.panel {
      title = item.name,
      units = item.units,
      frames = dimensions == 1 and { item.values } or pick(item.values, frames),
      x = x,
      y = y,
      scale = item.scale,
      width = width,
      height = height,
      most_pixels = most_pixels,
    }
  end
  if dimensions == 1 then panels[#panels + 1] = profiles(list, x, frames, leads) end
  local note = "One start from the test part. The error is the forecast less the truth, and missing cells are grey. "
    .. "Forecasts take the truth's colour scale."
    .. pictures.slice_note(found)
  page:gallery(
    "A forecast of " .. name,
    note,
    panels,
    width > 4 * height and "widest" or width > 2 * height and "wide" or nil
  )

  local figure, chosen = { title = name, x = x, y = y, rows = list, headings = { "" } }, {}
  figure.width, figure.height = grid.panel_size(columns, rows, 180)
  for i, place in ipairs(dimensions > 1 and grid.spread(#frames, width > 2 * height and 2 or 4) or {}) do
    chosen[i], figure.headings[i] = frames[place], leads[place]
  end
  for _, item in ipairs(dimensions > 1 and list or {}) do
    item.values = core.stack(pick(item.values, chosen), 1)
  end
  page:keep("fields-" .. name, "png", core.plot_figure(figure))
  figure.rows = { list[1], list[2] }
  page:keep("forecast-" .. name, "png", core.plot_figure(figure))
end

return pictures
