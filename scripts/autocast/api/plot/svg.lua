-- Curves and fields as SVG, which stands alone or goes in a page. All text is escaped here.
local core = require "autocast.core"
local harmless = require("autocast.base.terminal").harmless

local svg = {}

svg.COLOURS = { "#1f66b3", "#d9691c", "#1b8a66", "#9a4fa8", "#b8332f", "#8a7a12", "#2a9db8", "#555b66" }
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---@param text any
---@return string
function svg.escape(text) return (harmless(text):gsub("[&<>\"']", ENTITIES)) end

---@alias ac.PlotBox { left: number, top: number, width: number, height: number }
---@alias ac.Tick { position: number, text: string }
---@alias ac.PlotAxis { label?: string, coordinates: ac.Tensor }
---@alias ac.ColourScale { low: number, high: number, centred?: boolean }

---@class ac.Drawing
---@field [integer] string
local Drawing = {}
Drawing.__index = Drawing

---@param format string
function Drawing:add(format, ...) self[#self + 1] = format:format(...) end

---@param x number
---@param y number
---@param anchor string
---@param text string
---@param extra? string attributes
function Drawing:text(x, y, anchor, text, extra)
  self:add('<text x="%.1f" y="%.1f" text-anchor="%s" %s>%s</text>', x, y, anchor, extra or "", svg.escape(text))
end

---@param box ac.PlotBox
---@param attributes string
---@param element? string
function Drawing:place(box, attributes, element)
  local format = '<%s x="%.1f" y="%.1f" width="%.1f" height="%.1f" %s/>'
  self:add(format, element or "rect", box.left, box.top, box.width, box.height, attributes)
end

---@param box ac.PlotBox
---@param x { label: string?, ticks: ac.Tick[] }
---@param y { label: string?, ticks: ac.Tick[] }
---@param grid? boolean
function Drawing:axes(box, x, y, grid)
  local bottom, line = box.top + box.height, '<path d="M%.1f %.1f%s%.1f" stroke="%s"/>'
  for _, tick in ipairs(x.ticks) do
    local at = box.left + tick.position * box.width
    self:add(line, at, bottom, "v", 4, "#667")
    self:text(at, bottom + 17, "middle", tick.text)
  end
  for _, tick in ipairs(y.ticks) do
    local at = bottom - tick.position * box.height
    self:add(line, box.left, at, "h", grid and box.width or -4, grid and "#e4e6ea" or "#667")
    self:text(box.left - 7, at + 4, "end", tick.text)
  end
  self:place(box, 'fill="none" stroke="#99a"')
  self:text(box.left + box.width / 2, bottom + 35, "middle", x.label or "")
  self:text(-box.top - box.height / 2, 13, "middle", y.label or "", 'transform="rotate(-90)"')
end

---@param width number
---@param height number
---@param title string
---@return string
function Drawing:finish(width, height, title)
  self:text(width / 2, 18, "middle", title, 'font-size="14" font-weight="600"')
  local format = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" role="img" aria-label="%s" '
    .. 'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#223">'
    .. '<rect width="100%%" height="100%%" fill="#fff"/>%s</svg>\n'
  return format:format(width, height, svg.escape(title), table.concat(self))
end

---@class ac.Series
---@field name? string
---@field x number[]
---@field y number[] a value that is not finite leaves a gap
---@field low? table<integer, number> with `high`, a band
---@field high? table<integer, number>
---@field colour? string
---@field style? "dashed"|"bars"|"faint"

---@class ac.Chart
---@field title string
---@field series ac.Series[]
---@field x_label? string
---@field y_label? string
---@field log_x? boolean
---@field log_y? boolean
---@field whole_x? boolean mark whole numbers only
---@field x_span? number[] values that the axis must take in
---@field y_span? number[]
---@field shade_from? number shades the chart from this x on

---@param value number?
---@param log boolean?
---@return number? nil if it cannot be drawn
local function drawable(value, log)
  if not value or value ~= value or math.abs(value) > 1e300 or log and value <= 0 then return nil end
  return log and math.log(value, 10) or value
end

-- The ticks of an axis that takes in all these lists, and a function from a value to its position.
---@param lists table<integer, number>[]
---@param log boolean?
---@param margin number
---@param whole boolean?
---@return ac.Tick[], fun(value: number?): number?
local function fit(lists, log, margin, whole)
  local low, high = math.huge, -math.huge
  for _, list in ipairs(lists) do
    for _, value in pairs(list) do
      local at = drawable(value, log)
      low, high = math.min(low, at or low), math.max(high, at or high)
    end
  end
  if low > high then
    low, high = 0, 1
  end
  local room = high - low > 1e-12 * math.abs(high) and margin * (high - low) or math.max(math.abs(high) / 10, 0.5)
  low, high = low == 0 and high > 0 and not log and 0 or low - room, high + room
  local function position(value)
    local at = drawable(value, log)
    return at and (at - low) / (high - low)
  end
  local ticks, decades = {}, log and high - low > 1
  for power = math.floor(low), decades and high or -math.huge, decades and math.ceil((high - low) / 7) or 1 do
    for _, factor in ipairs(high - low < 2.5 and { 1, 2, 5 } or { 1 }) do
      local at = position(factor * 10 ^ power) or -1
      if at >= 0 and at <= 1 then ticks[#ticks + 1] = { position = at, text = ("%g"):format(factor * 10 ^ power) } end
    end
  end
  local range = log and { low = 10 ^ low, high = 10 ^ high } or { low = low, high = high }
  for _, tick in ipairs(decades and {} or core.plot_ticks(range, 5)) do
    tick.position = position(tonumber(tick.text))
    if tick.position and not (whole and tonumber(tick.text) % 1 ~= 0) then ticks[#ticks + 1] = tick end
  end
  return ticks, position
end

---@param series ac.Series
---@param colour string
---@return string attributes
local function stroke(series, colour)
  local style = series.style == "dashed" and 'stroke-width="1.4" stroke-dasharray="5 4"'
    or series.style == "faint" and 'stroke-width="1.2" stroke-opacity=".6"'
    or 'stroke-width="2"'
  return ('fill="none" stroke="%s" stroke-linejoin="round" %s'):format(colour, style)
end

---@param drawing ac.Drawing
---@param series ac.Series
---@param colour string
---@param point fun(x: number?, y: number?): number?, number?
local function draw_series(drawing, series, colour, point)
  local path, above, below, joined = {}, {}, {}, false
  local function close_band()
    local format = '<path d="M%s %s" fill="%s" fill-opacity=".17" stroke="%s" stroke-opacity=".17"/>'
    if #above > 0 then drawing:add(format, table.concat(above, " "), table.concat(below, " "), colour, colour) end
    above, below = {}, {}
  end
  for i, value in ipairs(series.x) do
    local x, y = point(value, series.y[i])
    local _, low = point(value, series.low and series.low[i])
    local _, high = point(value, series.high and series.high[i])
    if low and high then
      table.insert(above, ("%.1f %.1f"):format(x, high))
      table.insert(below, 1, ("%.1f %.1f"):format(x, low))
    else
      close_band()
    end
    if y and series.style == "bars" then
      local left, floor = point(value - 0.44, 0)
      ---@cast left number
      drawing:place({ left = left, top = y, width = 2 * (x - left), height = floor - y }, ('fill="%s"'):format(colour))
    elseif y then
      path[#path + 1] = ("%s%.1f %.1f"):format(joined and "L" or "M", x, y)
      local alone = not joined and not point(series.x[i + 1], series.y[i + 1])
      if alone or #series.x <= 20 and not series.style then
        drawing:add('<circle cx="%.1f" cy="%.1f" r="2.5" fill="%s"/>', x, y, colour)
      end
    end
    joined = y ~= nil
  end
  close_band()
  if #path > 0 then drawing:add('<path d="%s" %s/>', table.concat(path), stroke(series, colour)) end
end

---@param chart ac.Chart
---@return string
function svg.chart(chart)
  local drawing, box = setmetatable({}, Drawing), { left = 68, top = 30, width = 338, height = 200 }
  local xs, ys = { chart.x_span or {} }, { chart.y_span or {} }
  for _, series in ipairs(chart.series) do
    xs[#xs + 1] = series.x
    table.move({ series.y, series.low or {}, series.high or {} }, 1, 3, #ys + 1, ys)
  end
  local x_ticks, x_position = fit(xs, chart.log_x, 0.03, chart.whole_x)
  local y_ticks, y_position = fit(ys, chart.log_y, 0.05)
  local function point(x, y)
    x, y = x_position(x), y_position(y)
    if x and y then return box.left + x * box.width, box.top + (1 - y) * box.height end
  end
  if chart.shade_from then
    local left = x_position(chart.shade_from) * box.width
    local shade = { left = box.left + left, top = box.top, width = box.width - left, height = box.height }
    drawing:place(shade, 'fill="#fbf0dc"')
  end
  drawing:axes(box, { label = chart.x_label, ticks = x_ticks }, { label = chart.y_label, ticks = y_ticks }, true)
  local x, y = 24, 284
  for i, series in ipairs(chart.series) do
    local colour = series.colour or svg.COLOURS[(i - 1) % #svg.COLOURS + 1]
    draw_series(drawing, series, colour, point)
    if series.name then
      local width = 34 + 6.2 * #series.name
      if x > 24 and x + width > 424 then
        x, y = 24, y + 16
      end
      drawing:add('<path d="M%.1f %dh16" %s/>', x, y - 4, stroke(series, colour))
      drawing:text(x + 21, y, "start", series.name)
      x = x + width
    end
  end
  return drawing:finish(420, y + 10, chart.title)
end

---@class ac.Panel
---@field title string
---@field units string
---@field frames ac.Tensor[] each [y, x]; of several, a page shows the one that its slider chooses
---@field x ac.PlotAxis
---@field y ac.PlotAxis
---@field scale ac.ColourScale
---@field reversed? boolean swaps the two colours of a centred scale
---@field width number
---@field height number
---@field most_pixels integer to a side of a frame

-- Fields with their axes and a colour bar.
---@param panel ac.Panel
---@return string
function svg.panel(panel)
  local drawing, box = setmetatable({}, Drawing), { left = 58, top = 30, width = panel.width, height = panel.height }
  local function image(where, extra, values, x, y)
    local width, height = math.min(#x.coordinates, panel.most_pixels), math.min(#y.coordinates, panel.most_pixels)
    local png = core.base64(core.plot_cells(panel.reversed and -values or values, x, y, panel.scale, width, height))
    local format = '%s preserveAspectRatio="none" style="image-rendering:pixelated" href="data:image/png;base64,%s"'
    drawing:place(where, format:format(extra, png), "image")
  end
  for i, frame in ipairs(panel.frames) do
    image(box, #panel.frames > 1 and ('data-frame="%d"'):format(i) or "", frame, panel.x, panel.y)
  end
  drawing:axes(
    box,
    { label = panel.x.label, ticks = core.plot_ticks(panel.x, math.max(math.floor(box.width / 60), 2)) },
    { label = panel.y.label, ticks = core.plot_ticks(panel.y, math.max(math.floor(box.height / 45), 3)) }
  )
  local bar, scale = { left = box.left + box.width + 10, top = box.top, width = 11, height = box.height }, panel.scale
  local ramp = (core.arange(1, 100):cast "float64" - 0.5) / 100 * (scale.high - scale.low) + scale.low
  image(bar, "", ramp, { coordinates = core.zeros { 1 } }, { coordinates = ramp })
  drawing:place(bar, 'fill="none" stroke="#99a"')
  for _, tick in ipairs(core.plot_ticks(scale, math.max(math.floor(box.height / 45), 3))) do
    drawing:text(bar.left + 15, bar.top + (1 - tick.position) * bar.height + 4, "start", tick.text)
  end
  drawing:text(bar.left, bar.top - 9, "start", panel.units)
  return drawing:finish(bar.left + 64, box.top + box.height + 42, panel.title)
end

return svg
