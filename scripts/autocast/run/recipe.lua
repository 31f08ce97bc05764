-- What to train on data that come without a config. Every choice follows from the data, and none from the clock or the
-- machine, so that the run repeats. docs/first-run.md gives the rules.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local sample = require "autocast.run.sample"

local DAY = 86400
local MOST_INPUTS, MOST_LEADS, USUAL_LEADS, MEMBERS = 24, 24, 12, 32
-- Work is counted in grid points times calls of the network. These take a few minutes on two cores.
local TRAINING_WORK, SCORING_WORK = 6e7, 3e7
local FEWEST_STEPS, MOST_STEPS, MOST_EPOCHS = 200, 3000, 60

---@class ac.Recipe
---@field inputs integer
---@field sees_a_day boolean
---@field clocks string[]
---@field roots string[] fields that go through a square root
---@field anomalies string[] those that are taken from the climatology
---@field residual boolean
---@field processor table
---@field steps integer
---@field batch_size integer
---@field unroll integer|integer[][]
---@field lr number
---@field leads integer
---@field members integer
---@field every { valid: integer, test: integer } starts
---@field valid_samples integer
---@field start integer|integer[] of the forecast

---@param data ac.Source
---@param part string
---@return integer[] the lengths of its runs of frames, the longest first
local function lengths_of(data, part)
  local lengths = {}
  for i, range in ipairs(core.part_ranges(data, part)) do
    lengths[i] = range[3] - range[2] + 1
  end
  table.sort(lengths, function(a, b) return a > b end)
  return lengths
end

---@param lengths integer[]
---@param frames integer in a window
---@return integer
local function count_windows(lengths, frames)
  local count = 0
  for _, length in ipairs(lengths) do
    count = count + math.max(0, length - frames + 1)
  end
  return count
end

---@param value number
---@param least integer
---@param most integer
---@return integer
local function clamp(value, least, most) return math.max(least, math.min(most, math.floor(value))) end

-- The frames that a window may have: a typical run of each part must hold it.
---@param data ac.Source
---@param parts table<string, integer[]>
---@return integer
local function room_in(data, parts)
  local room = math.maxinteger
  for _, part in ipairs { "train", "valid", "test" } do
    room = math.min(room, parts[part][math.ceil(#parts[part] / 2)] or 0)
    if room < 2 then
      errors.refuse(
        "%s is too short to train on without a config, since its %s part has no two frames in a row; use more data, or set data.split",
        data.name,
        part
      )
    end
  end
  return room
end

---@param recipe table
---@param cycles { step: number, day: boolean, year: boolean }
---@param room integer
---@param stated table the config's `data`
local function choose_frames(recipe, cycles, room, stated)
  local per_day = cycles.day and math.ceil(DAY / cycles.step) or math.maxinteger
  recipe.sees_a_day = not stated.inputs and per_day <= math.min(MOST_INPUTS, room / 2)
  recipe.inputs = stated.inputs or recipe.sees_a_day and math.max(per_day, 2) or room >= 6 and 2 or 1
  local wanted = recipe.sees_a_day and math.max(per_day, USUAL_LEADS) or USUAL_LEADS
  recipe.leads = clamp((room - recipe.inputs) / 2, 1, math.min(wanted, MOST_LEADS))
end

-- Rain and its like are mostly nothing, with a long tail.
---@param recipe table
---@param data ac.Source
---@param cycles { year: boolean }
local function choose_transforms(recipe, data, cycles)
  local fields = sample.of(data)
  recipe.roots, recipe.anomalies = {}, {}
  for _, field in ipairs(fields) do
    if field.min >= 0 and field.min < 0.01 * field.std and field.skewness > 2 then
      table.insert(recipe.roots, field.name)
    elseif cycles.year then
      table.insert(recipe.anomalies, field.name)
    end
  end
  recipe.residual = #recipe.anomalies == 0 and (sample.relative_change(fields, #data.layout.fields) or 1) < 1
end

---@param recipe table
---@param points integer
---@param parts table<string, integer[]>
local function choose_lengths(recipe, points, parts)
  local calls = TRAINING_WORK / points / 2 -- for two members
  recipe.unroll = clamp(calls / 2000, math.min(2, recipe.leads), math.min(recipe.leads, 8))
  recipe.batch_size = clamp(calls / recipe.unroll / 500, 1, 8)
  local windows = count_windows(parts.train, recipe.inputs + recipe.unroll)
  local steps = math.min(calls / recipe.batch_size / (0.7 * recipe.unroll), MOST_EPOCHS * windows / recipe.batch_size)
  recipe.steps = 50 * clamp(steps / 50, FEWEST_STEPS / 50, MOST_STEPS / 50)
  recipe.valid_samples = clamp(calls / recipe.unroll / 40, 4, 256)
  recipe.members = SCORING_WORK / points / recipe.leads >= 8 * MEMBERS and MEMBERS or MEMBERS / 2
  local starts = math.max(10, SCORING_WORK / points / recipe.leads / recipe.members)
  recipe.every = {}
  for _, part in ipairs { "valid", "test" } do
    local every = math.ceil(count_windows(parts[part], recipe.inputs + recipe.leads) / starts)
    -- An even step would start at only some hours of the day, or months of the year.
    while every > 1 and (every % 2 == 0 or every % 3 == 0) do
      every = every + 1
    end
    recipe.every[part] = math.max(every, 1)
  end
end

---@param data ac.Source
---@param stated table the config's `data`
---@return ac.Recipe
return function(data, stated)
  local parts =
    { train = lengths_of(data, "train"), valid = lengths_of(data, "valid"), test = lengths_of(data, "test") }
  local recipe, cycles, points = { clocks = {} }, core.cycles(data), 1
  for _, size in ipairs(data.grid) do
    points = points * size
  end
  choose_frames(recipe, cycles, room_in(data, parts), stated)
  if cycles.day then table.insert(recipe.clocks, "time_of_day") end
  if cycles.year then table.insert(recipe.clocks, "time_of_year") end
  choose_transforms(recipe, data, cycles)
  choose_lengths(recipe, points, parts)
  recipe.processor = { type = "fno", width = 16, layers = 3, noise = 16 }
  recipe.lr = 0.01
  if recipe.unroll > 1 then
    local schedule =
      { { 1, 1 }, { recipe.steps / 5, math.ceil(recipe.unroll / 3) }, { recipe.steps / 2, recipe.unroll } }
    if recipe.unroll <= 3 then table.remove(schedule, 2) end
    for _, stage in ipairs(schedule) do
      stage[1] = math.floor(stage[1])
    end
    recipe.unroll = schedule
  end
  local frame = #data.layout.forcings == 0 and -1 or -1 - recipe.leads
  recipe.start = #data > 1 and { #data, frame } or frame
  return recipe
end
