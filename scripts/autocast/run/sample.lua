-- What a few frames of the training part show. Defaults are chosen from this before the whole part is read.
local core = require "autocast.core"

local sample = {}

local MOST_PAIRS, FEWEST_PAIRS, MOST_VALUES = 32, 4, 2 ^ 26
local MOST_TRAJECTORIES = 4 -- since each may have to be simulated
local GOLDEN = 0.6180339887498949

---@class ac.FieldSample
---@field name string
---@field mean number
---@field std number
---@field change number the root mean square from one frame to another `lag` later
---@field min number
---@field at_min number the share of values that equal the least
---@field skewness number

-- Evenly spread, but not so regularly as to fall in with a cycle.
---@param data ac.Source
---@param lag integer
---@return integer[][] each { trajectory, frame }
local function choose_pairs(data, lag)
  local ranges, values, chosen = {}, #data.fields, {}
  for _, range in ipairs(core.part_ranges(data, "train")) do
    if range[3] - range[2] >= lag then ranges[#ranges + 1] = range end
  end
  for _, size in ipairs(data.grid) do
    values = values * size
  end
  local used = math.min(#ranges, MOST_TRAJECTORIES)
  local wanted = math.max(FEWEST_PAIRS, math.min(MOST_PAIRS, math.floor(MOST_VALUES / values)))
  for i = 1, used do
    local trajectory, first, last = table.unpack(ranges[math.floor((i - 1) * #ranges / used) + 1])
    local frames = last - lag - first + 1
    local count = math.min(frames, math.ceil(wanted / used))
    for j = 0, count - 1 do
      chosen[#chosen + 1] = { trajectory, first + math.floor((j + j * GOLDEN % 1) * frames / count) }
    end
  end
  return chosen
end

---@param x ac.Tensor [point, field]
---@return number[]
local function sum_of(x) return x:fill_missing(0):sum(1):totable() end

---@param totals table<string, number[]>
---@param frame ac.Tensor [point, field], less the origin
---@param change ac.Tensor
local function add_moments(totals, frame, change)
  local terms = {
    count = frame * 0 + 1,
    first = frame,
    second = frame * frame,
    third = frame * frame * frame,
    changes = change * 0 + 1,
    change = change * change,
  }
  for name, term in pairs(terms) do
    totals[name] = totals[name] or {}
    for field, value in ipairs(sum_of(term)) do
      totals[name][field] = (totals[name][field] or 0) + value
    end
  end
end

---@param fields ac.FieldSample[]
---@param frame ac.Tensor [point, field]
local function add_least(fields, frame)
  local least = frame:fill_missing(math.huge):min(1)
  local counts = frame:equal(least):sum(1):totable()
  for i, value in ipairs(least:totable()) do
    if value < fields[i].min then
      fields[i].min, fields[i].at_min = value, 0
    end
    if value == fields[i].min then fields[i].at_min = fields[i].at_min + counts[i] end
  end
end

-- For each predicted field. Where there are no such frames, or all are missing, the figures are NaN.
---@param data ac.Source
---@param lag? integer by default 1
---@return ac.FieldSample[]
function sample.of(data, lag)
  lag = lag or 1
  local fields, totals, origin = {}, {}, nil
  for i, name in ipairs(data.fields) do
    fields[i] = { name = name, min = math.huge, at_min = 0 }
  end
  for _, pair in ipairs(choose_pairs(data, lag)) do
    core.scope(function()
      local function read(frame) return data:read(pair[1], frame, frame):reshape({ -1, #fields }):cast "float64" end
      local frame = read(pair[2])
      origin = origin
        or (frame:fill_missing(0):sum(1) / (frame * 0 + 1):fill_missing(0):sum(1)):fill_missing(0):totable()
      local change = core.is_unbroken(data, pair[1], pair[2], pair[2] + lag) and read(pair[2] + lag) - frame
      add_moments(totals, frame - core.tensor(origin, { dtype = "float64" }), change or frame * (0 / 0))
      add_least(fields, frame)
    end)
  end
  for i, field in ipairs(fields) do
    local function mean_of(name, count) return origin and totals[name][i] / totals[count or "count"][i] or 0 / 0 end
    local shift = mean_of "first"
    field.mean = shift + (origin and origin[i] or 0)
    field.std = math.sqrt(math.max(mean_of "second" - shift ^ 2, 0))
    field.skewness = (mean_of "third" - 3 * shift * field.std ^ 2 - shift ^ 3) / field.std ^ 3
    field.change = math.sqrt(mean_of("change", "changes"))
    field.at_min = origin and field.at_min / totals.count[i] or 0 / 0
  end
  return fields
end

-- The root mean square, over the state's fields that vary, of their change over their standard deviation; or nil.
---@param fields ac.FieldSample[]
---@param state integer how many of them are the state
---@return number?
function sample.relative_change(fields, state)
  local total, count = 0, 0
  for i = 1, state do
    local ratio = fields[i].change / fields[i].std
    if ratio < math.huge then
      total, count = total + ratio ^ 2, count + 1
    end
  end
  return count > 0 and math.sqrt(total / count) or nil
end

return sample
