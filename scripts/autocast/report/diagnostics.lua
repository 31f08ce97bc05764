-- Reads diagnostics.h5, and charts its coverage, rank histograms and spectra.
local core = require "autocast.core"
local grid = require "autocast.api.plot.grid"
local lead_times = require "autocast.report.lead_times"
local results = require "autocast.report.results"
local svg = require "autocast.api.plot.svg"

local diagnostics = {}

local SPECTRA = {
  periodic = { title = "spectrum", note = "The spectrum is by rings of wavenumber, with the grid taken as periodic." },
  tapered = {
    title = "tapered spectrum",
    note = "The spectrum is by rings of wavenumber, after the field is faded out towards its open edges.",
  },
  zonal = { title = "zonal spectrum", note = "The spectrum is along circles of latitude, averaged by their areas." },
}

---@class ac.Diagnostics
---@field members integer
---@field step? string from one lead to the next, in words
---@field climatology? string what it is, in words
---@field spectrum? string its kind
---@field threshold? number|table<string, number> of the events
---@field fields { name: string, units: string? }[]
---@field axes { name: string, units: string?, is_latitude: boolean? }[]
---@field arrays table<string, ac.Tensor>

---@param text string? as JSON, or as plain text
---@return string?
local function unquoted(text) return text and (text:match '^"(.*)"$' or text) end

-- All but the arrays.
---@param path string
---@return ac.Diagnostics?
function diagnostics.describe(path)
  if not core.exists(path) then return nil end
  local attributes = core.hdf5_attributes(path)
  local fields, axes = core.from_json(attributes.fields), core.from_json(attributes.axes)
  for _, list in ipairs { fields, axes } do
    for _, item in ipairs(list) do
      if item.units == "" or item.units == "1" then item.units = nil end
    end
  end
  return {
    step = unquoted(attributes.step),
    climatology = unquoted(attributes.climatology),
    spectrum = unquoted(attributes.spectrum),
    threshold = attributes.threshold and core.from_json(attributes.threshold),
    members = math.tointeger(attributes.members) or 1,
    fields = fields,
    axes = axes,
    arrays = {},
  }
end

---@param path string
---@return ac.Diagnostics?
function diagnostics.read(path)
  local found = diagnostics.describe(path)
  if found then found.arrays = core.read(path) end
  return found
end

-- The mean over leads of one channel of [lead, channel, n], leaving out NaN; nil if all is NaN.
---@param x ac.Tensor
---@param channel integer
---@return number[]?
local function mean_over_leads(x, channel)
  local by_item, means, any = x:permute({ 2, 3, 1 })[channel], {}, false
  for i = 1, #by_item do
    local sum, count = 0.0, 0
    for _, value in ipairs(by_item[i]:totable()) do
      if value == value then
        sum, count, any = sum + value, count + 1, true
      end
    end
    means[i] = sum / count
  end
  return any and means or nil
end

---@param found ac.Diagnostics
---@param channel integer
---@return ac.Chart?
local function coverage(found, channel)
  local series = { { name = "ideal", x = { 0, 1 }, y = { 0, 1 }, style = "dashed", colour = "#889" } }
  for i, kind in ipairs {
    { "raw", "coverage", "levels" },
    { "calibrated", "calibrated_coverage", "calibrated_levels" },
    { "fair", "coverage_fair", "levels" },
  } do
    local values, levels = found.arrays[kind[2]], found.arrays[kind[3]]
    local shown = values and levels and levels.size > 0 and (found.members > 1 or kind[1] == "calibrated")
    local y = shown and mean_over_leads(values:permute { 2, 3, 1 }, channel)
    if y then series[#series + 1] = { name = kind[1], x = levels:totable(), y = y, colour = svg.COLOURS[i] } end
  end
  if #series == 1 then return nil end
  local limit = found.members > 1 and (found.members - 1) / (found.members + 1) or nil
  return { title = "coverage", series = series, x_label = "nominal level", y_label = "covered", shade_from = limit }
end

---@param found ac.Diagnostics
---@param channel integer
---@return ac.Chart?
local function rank_histogram(found, channel)
  local histogram = found.members > 1 and found.arrays.rank_histogram
  local shares = histogram and mean_over_leads(histogram, channel)
  if not shares then return nil end
  local ranks, ends = core.arange(0, #shares - 1):totable(), { -0.5, #shares - 0.5 }
  local flat = { name = "ideal", x = ends, y = { 1 / #shares, 1 / #shares }, style = "dashed", colour = "#223" }
  return {
    title = "rank histogram",
    series = { { x = ranks, y = shares, style = "bars", colour = "#6d9fd4" }, flat },
    x_label = "members below the truth",
    y_label = "share of points",
    y_span = { 0 },
    whole_x = true,
  }
end

---@param found ac.Diagnostics
---@param channel integer
---@return ac.Chart?
local function spectra(found, channel)
  local arrays, series = found.arrays, {}
  if not (arrays.wavenumber and arrays.spectrum_model and arrays.spectrum_truth) then return nil end
  local wavenumbers, times = arrays.wavenumber:totable(), lead_times.new(found.step, #arrays.spectrum_model)
  for i, lead in ipairs(grid.spread(#arrays.spectrum_model, 2)) do
    for _, source in ipairs { "model", "truth" } do
      local power, x, y = arrays["spectrum_" .. source][lead][channel]:totable(), {}, {}
      for _, ring in ipairs(grid.spread(#power, 4 * results.MOST_POINTS)) do
        if power[ring] > 0 then
          x[#x + 1], y[#y + 1] = wavenumbers[ring], power[ring]
        end
      end
      local name, style = ("%s, %s"):format(source, times:name(lead)), source == "truth" and "dashed" or nil
      if #x > 0 then series[#series + 1] = { name = name, x = x, y = y, colour = svg.COLOURS[i], style = style } end
    end
  end
  if #series == 0 then return nil end
  local x_label = (found.spectrum == "zonal" and "zonal " or "") .. "wavenumber (cycles per grid step)"
  return { title = "spectrum", series = series, x_label = x_label, y_label = "power", log_x = true, log_y = true }
end

---@param page ac.Page
---@param found ac.Diagnostics
---@param channel integer
function diagnostics.add(page, found, channel)
  local figures, notes, name = {}, {}, found.fields[channel].name
  for _, make in ipairs { coverage, rank_histogram, spectra } do
    local chart = make(found, channel)
    if chart then
      local file = chart.title .. "-" .. name
      local kind = make == spectra and (SPECTRA[found.spectrum] or SPECTRA.periodic)
      if kind then notes[#notes + 1] = kind.note end
      chart.title = (kind and kind.title or chart.title) .. " of " .. name
      figures[#figures + 1] = page:chart(file, chart)
    end
    if chart and chart.shade_from then
      local note = "Coverage and ranks are means over leads. With %d members, no raw interval can be expected to cover "
        .. "more than %.0f%%: levels above that are shaded, and there the fair form gives part credit to a truth "
        .. "outside the ensemble. A U-shaped histogram means too little spread."
      notes[1] = note:format(found.members, 100 * chart.shade_from)
    end
  end
  page:gallery("Diagnostics: " .. name, table.concat(notes, " "), figures)
end

return diagnostics
