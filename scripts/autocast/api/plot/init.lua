-- ac.plot: a field as PNG, or curves as SVG.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local grid = require "autocast.api.plot.grid"
local svg = require "autocast.api.plot.svg"

local KEYS = {
  png = { "title", "units", "names", "axes", "coordinates", "range", "centred" },
  svg = { "title", "units", "names", "axes", "coordinates", "log" },
}
local TYPES = { title = "string", units = "string", centred = "boolean", log = "boolean" }
local AXES = {
  png = { { "x" }, { "y", "x" }, { "y", "x", "channel" }, { "slice", "y", "x", "channel" } },
  svg = { { "x" }, { "x", "channel" } },
}
local MOST_CHANNELS = 16

---@param options table
---@param key string
---@param kind string
local function check_list(options, key, kind)
  local list, count = options[key], 0
  for _, item in pairs(type(list) == "table" and list or {}) do
    count = count + (type(item) == kind and 1 or math.huge)
  end
  if list ~= nil and (type(list) ~= "table" or count ~= #list) then
    errors.refuse("plot.%s: expected a list of %ss, got %s", key, kind, tostring(list))
  end
end

-- Puts the channels first, and describes the other axes.
---@param x ac.Tensor
---@param format string
---@param options table
---@return ac.Tensor, ac.PlotAxis[]
local function arrange(x, format, options)
  while not options.axes and x.ndim > #AXES[format] and #x == 1 do
    x = x[1]
  end
  local names, shape = options.axes or AXES[format][x.ndim] or {}, "[" .. table.concat(x.shape, ", ") .. "]"
  local count = #names - (names[#names] == "channel" and 1 or 0)
  if x.size == 0 or #names ~= x.ndim or count < 1 or count > (format == "png" and 3 or 1) then
    local takes = format == "png" and "[y, x], [y, x, channel] or [slice, y, x, channel]" or "[x] or [x, channel]"
    errors.refuse("plot: cannot draw a tensor of %s; a .%s takes %s, or one name for each axis", shape, format, takes)
  end
  local sizes, order, axes = { table.unpack(x.shape, 1, count) }, { count + 1 }, {}
  local given = errors.check_keys(options.coordinates, { table.unpack(names, 1, count) }, "plot.coordinates")
  for i, size in ipairs(sizes) do
    local values = given[names[i]] or core.arange(1, size)
    values = core.class_of(values) == "tensor" and values or core.tensor(values, { dtype = "float64" })
    if values.ndim ~= 1 or #values ~= size then
      errors.refuse("plot.coordinates.%s: expected %d values, one for each cell", names[i], size)
    end
    order[i + 1], axes[i] = i, { label = names[i], coordinates = values }
  end
  sizes[count + 1] = -1
  x = x:detach():reshape(sizes):permute(order)
  if #x > MOST_CHANNELS then
    local remedy = 'slice it, or name its axes, as in { axes = { "z", "y", "x" } }'
    errors.refuse("plot: a tensor of %s has %d channels, and %d fit; %s", shape, #x, MOST_CHANNELS, remedy)
  end
  if options.names and #options.names ~= #x then errors.refuse("plot.names: expected %d, one for each channel", #x) end
  return x, axes
end

---@param channels ac.Tensor
---@param axes ac.PlotAxis[]
---@param options table
---@return string
local function curves(channels, axes, options)
  local series, x = {}, axes[1].coordinates:cast("float64"):totable()
  for i = 1, #channels do
    series[i] = { name = options.names[i], x = x, y = channels[i]:cast("float64"):totable() }
  end
  return svg.chart {
    title = options.title or "",
    series = series,
    x_label = axes[1].label,
    y_label = options.units,
    log_y = options.log,
  }
end

---@param channels ac.Tensor
---@param axes ac.PlotAxis[]
---@param options table
---@return string
local function picture(channels, axes, options)
  local x, y, range = axes[#axes], axes[#axes - 1] or { coordinates = core.ones { 1 } }, options.range
  local figure = { title = options.title, x = x, y = y, headings = { "" }, rows = {} }
  figure.width, figure.height = grid.panel_size(#x.coordinates, #y.coordinates, #axes == 3 and 240 or 400)
  for i = 1, #channels do
    local values, slices = channels[i], {}
    for column, slice in ipairs(#axes == 3 and grid.spread(#values, 4) or {}) do
      slices[column] = values[slice]
      figure.headings[column] = ("%s %g"):format(axes[1].label, axes[1].coordinates[slice]:item())
    end
    values = #axes == 3 and core.stack(slices, 1) or values
    local scale = range and { low = range[1], high = range[2], centred = options.centred }
      or core.plot_scale(values, options.centred)
    figure.rows[i] = { name = options.names[i], units = options.units, values = values, scale = scale }
  end
  return core.plot_figure(figure)
end

---@param field ac.Tensor|table
---@param path string ends in .png or .svg
---@param options? table
---@return string path
return function(field, path, options)
  local format = type(path) == "string" and path:lower():match "%.(%a+)$"
  if not KEYS[format] then
    errors.refuse("plot: expected a path that ends in .png, for a field, or .svg, for curves; got %s", tostring(path))
  end
  options = errors.check_keys(options, KEYS[format], "plot")
  for key, kind in pairs(TYPES) do
    if options[key] ~= nil and type(options[key]) ~= kind then
      errors.refuse("plot.%s: expected a %s, got %s", key, kind, tostring(options[key]))
    end
  end
  check_list(options, "names", "string")
  check_list(options, "axes", "string")
  check_list(options, "range", "number")
  local range = options.range
  if range and not (#range == 2 and range[1] < range[2] and range[2] - range[1] < math.huge) then
    errors.refuse "plot.range: expected { low, high }, both finite, with low below high"
  end
  if type(field) ~= "table" and core.class_of(field) ~= "tensor" then
    errors.refuse("plot: expected a tensor or a table of numbers, got %s", tostring(field))
  end
  core.scope(function()
    local x = type(field) == "table" and core.tensor(field, { dtype = "float64" }) or field
    if x.dtype:find "complex" then errors.refuse "plot: the tensor is complex; draw x:abs(), or one of its parts" end
    local channels, axes = arrange(x, format, options)
    local names = options.names or {}
    for i = #names + 1, #channels > 1 and #channels or 0 do
      names[i] = "channel " .. i
    end
    local draw = format == "png" and picture or curves
    core.write_text(path, draw(channels, axes, setmetatable({ names = names }, { __index = options })))
  end)
  return path
end
