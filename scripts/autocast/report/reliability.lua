-- The reliability diagram: how often an event happened, by the probability that the members gave it.
local grid = require "autocast.api.plot.grid"
local lead_times = require "autocast.report.lead_times"
local svg = require "autocast.api.plot.svg"

local reliability = {}

local MOST_LEADS, MOST_BINS = 3, 21

---@class ac.ReliabilityCurve
---@field probability number[] of each bin that was ever forecast
---@field frequency number[] of the event, in it
---@field share number[] of all forecasts
---@field base_rate number

-- Both lists go by the number of members with the event, from 0. A large ensemble's are merged, as each would be noise.
---@param forecast number[] the share of all points
---@param observed number[] the share of all points that had the event as well
---@return ac.ReliabilityCurve
function reliability.curve(forecast, observed)
  local curve, width = { probability = {}, frequency = {}, share = {}, base_rate = 0 }, math.ceil(#forecast / MOST_BINS)
  for first = 1, #forecast, width do
    local share, expected, happened = 0, 0, 0
    for i = first, math.min(first + width - 1, #forecast) do
      share = share + forecast[i]
      expected = expected + forecast[i] * (i - 1) / (#forecast - 1)
      happened = happened + observed[i]
    end
    if share > 0 then
      table.insert(curve.probability, expected / share)
      table.insert(curve.frequency, happened / share)
      table.insert(curve.share, share)
      curve.base_rate = curve.base_rate + happened
    end
  end
  return curve
end

---@param found ac.Diagnostics
---@param channel integer
---@return string
local function event_of(found, channel)
  local field = found.fields[channel]
  local threshold = type(found.threshold) == "table" and found.threshold[field.name] or found.threshold
  if type(threshold) ~= "number" then return field.name end
  return ("%s ≥ %g%s"):format(field.name, threshold, field.units and " " .. field.units or "")
end

---@param page ac.Page
---@param found ac.Diagnostics
---@param channel integer
function reliability.add(page, found, channel)
  local forecast, observed = found.arrays["events/forecast"], found.arrays["events/observed"]
  if not (forecast and observed) then return end
  local times, curves, shares, rates = lead_times.new(found.step, #forecast), {}, {}, 0
  for i, lead in ipairs(grid.spread(#forecast, MOST_LEADS)) do
    local curve = reliability.curve(forecast[lead][channel]:totable(), observed[lead][channel]:totable())
    if #curve.share > 0 then
      local name, colour = times:name(lead), svg.COLOURS[i]
      table.insert(curves, { name = name, colour = colour, x = curve.probability, y = curve.frequency })
      table.insert(shares, { name = name, colour = colour, x = curve.probability, y = curve.share })
      rates = rates + curve.base_rate
    end
  end
  if #curves == 0 then return end
  local ends, rate, name = { 0, 1 }, rates / #curves, found.fields[channel].name
  table.insert(curves, { name = "ideal", x = ends, y = ends, style = "dashed", colour = "#889" })
  table.insert(
    curves,
    { name = ("base rate %.2g"):format(rate), x = ends, y = { rate, rate }, style = "faint", colour = "#223" }
  )
  local diagram = page:chart("reliability-" .. name, {
    title = "reliability of " .. event_of(found, channel),
    series = curves,
    x_label = "forecast probability",
    y_label = "observed frequency",
  })
  local usage = page:chart("probabilities-" .. name, {
    title = "how often each was forecast",
    series = shares,
    x_label = "forecast probability",
    y_label = "share of points",
    x_span = ends,
    log_y = true,
  })
  local note = "The probability is the share of members with the event. On the diagonal, it can be taken at its word. "
    .. "The base rate is how often the event happened at these leads: a curve that follows it tells nothing. "
    .. "A probability that was seldom forecast has an uncertain frequency."
  page:gallery("Reliability: " .. event_of(found, channel), note, { diagram, usage })
end

return reliability
