-- What to train on data that come without a config. Every choice follows from the data, and none from the clock or the
-- machine, so that the run repeats. docs/first-run.md gives the rules.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local sample = require "autocast.run.sample"

local DAY = 86400
local MOST_INPUTS, MOST_LEADS, USUAL_LEADS, MEMBERS = 24, 24, 12, 50
-- Work is counted in grid points times calls of the network. These take a few minutes on two cores.
local TRAINING_WORK, SCORING_WORK = 1.3e8, 8e7
local FEWEST_STEPS, MOST_STEPS, MOST_EPOCHS = 200, 3000, 12
local FEW_WINDOWS = 2000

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
---@field train_members integer
---@field has_cycle boolean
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
  local lengths, runs = {}, core.whole_runs(data, part)
  -- Where gaps leave nothing, the run's own refusal says more about why.
  for i, range in ipairs(runs[1] and runs or core.part_ranges(data, part)) do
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
        "%s is too short to train on without a config, since its %s part has no two frames in a row; "
          .. "use more data, or set data.split",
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
---@param cycles { step: number, year: boolean }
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
  local soon_fades = #recipe.anomalies > 0 and cycles.step >= 28 * DAY
  recipe.residual = not soon_fades and (sample.relative_change(fields, #data.layout.fields) or 1) < 1
end

-- A short series is soon learnt by heart, and most readily by the many weights of high modes.
---@param recipe table
---@param data ac.Source
---@param is_scarce boolean
local function choose_network(recipe, data, is_scarce)
  local modes, most = {}, ({ 32, 16, 8 })[#data.grid]
  for axis, size in ipairs(data.grid) do
    modes[axis] = math.min(size, is_scarce and 2 * clamp(size / 12, 4, math.floor(most / 2)) or most)
  end
  local width = 4 * math.ceil(math.max(is_scarce and 12 or 24, 8 * math.sqrt(#data.fields), 1.5 * #data.fields) / 4)
  recipe.processor = { type = "fno", modes = modes, width = width, layers = is_scarce and 2 or 4, noise = 8 }
end

-- The cost of a call, in grid points of the smallest network.
---@param recipe table
---@param data ac.Source
---@return number
local function work_of_call(recipe, data)
  local work, width = 1, recipe.processor.width
  for _, size in ipairs(data.grid) do
    work = work * size
  end
  local channels = #data.fields * recipe.inputs + (#data.layout.forcings + 2 * #recipe.clocks) * (recipe.inputs + 1)
  return math.max(work, 256) * (width * (recipe.processor.layers + 2) + 1.5 * channels) / 84
end

---@param recipe table
---@param call number its work
---@param lengths integer[] of the training part
local function choose_training(recipe, call, lengths)
  local calls = TRAINING_WORK / call
  local unroll = clamp(calls / 8000, math.min(2, recipe.leads), math.min(recipe.leads, 8))
  local first = math.ceil(unroll / 2)
  calls = calls / ((first + unroll) / 2)
  recipe.train_members = calls >= 400 * 8 * 3 and 4 or 2
  calls = calls / recipe.train_members
  recipe.batch_size = clamp(calls / 400 + 0.5, 1, 8)
  local windows = count_windows(lengths, recipe.inputs + unroll)
  local steps = math.min(calls, MOST_EPOCHS * windows * (recipe.processor.layers > 2 and 4 or 1)) / recipe.batch_size
  recipe.steps = 50 * clamp(steps / 50 + 0.5, math.floor(FEWEST_STEPS / 50), math.floor(MOST_STEPS / 50))
  recipe.unroll = unroll > first and { { 1, first }, { math.floor(recipe.steps / 2), unroll } } or unroll
  -- Where the budget allows, the last steps cover every lead, so that long rollouts do not drift.
  if unroll == 8 and recipe.leads > unroll and count_windows(lengths, recipe.inputs + recipe.leads) >= windows / 2 then
    table.insert(recipe.unroll --[[@as integer[][] ]], { math.floor(0.8 * recipe.steps), recipe.leads })
  end
  recipe.valid_samples = clamp(calls / 100, 4, 256)
  recipe.lr = recipe.processor.layers > 2 and 0.005 or 0.01
end

---@param recipe table
---@param call number its work
---@param parts table<string, integer[]>
local function choose_scoring(recipe, call, parts)
  local rollouts = SCORING_WORK / call / recipe.leads
  recipe.members = rollouts >= 8 * MEMBERS and MEMBERS or 16
  recipe.every = {}
  for _, part in ipairs { "valid", "test" } do
    local windows = count_windows(parts[part], recipe.inputs + recipe.leads)
    local every = math.max(1, math.floor(windows / math.max(10, rollouts / recipe.members)))
    -- A step that divides a day or a year would start at only some of its hours or months.
    while every > 1 and recipe.has_cycle and (every % 2 == 0 or every % 3 == 0) do
      every = every + 1
    end
    recipe.every[part] = every
  end
end

-- How far before the data's end the newest run of so many frames ends, if gaps in the test part spoil the end itself.
---@param data ac.Source
---@param frames integer
---@return integer
local function frames_to_skip(data, frames)
  local ranges, length, skipped = core.part_ranges(data, "test"), data:length(#data), 0
  if ranges[#ranges][1] ~= #data or ranges[#ranges][3] ~= length then return 0 end
  for _, run in ipairs(core.whole_runs(data, "test")) do
    if run[1] == #data and run[3] - run[2] + 1 >= frames then skipped = length - run[3] end
  end
  return skipped
end

---@param data ac.Source
---@param stated table the config's `data`
---@return ac.Recipe
return function(data, stated)
  local parts =
    { train = lengths_of(data, "train"), valid = lengths_of(data, "valid"), test = lengths_of(data, "test") }
  local cycles = core.cycles(data)
  local recipe = { clocks = {}, has_cycle = cycles.day or cycles.year }
  choose_frames(recipe, cycles, room_in(data, parts), stated)
  local is_scarce = count_windows(parts.train, recipe.inputs + 1) < FEW_WINDOWS and #core.part_ranges(data, "train") < 4
  -- The frames of a whole day show the hour, and a clock beside them helps only to learn a short series by heart.
  if cycles.day and not (recipe.sees_a_day and is_scarce) then table.insert(recipe.clocks, "time_of_day") end
  if cycles.year then table.insert(recipe.clocks, "time_of_year") end
  choose_transforms(recipe, data, cycles)
  choose_network(recipe, data, is_scarce)
  choose_training(recipe, work_of_call(recipe, data), parts.train)
  choose_scoring(recipe, work_of_call(recipe, data), parts)
  local ahead = #data.layout.forcings == 0 and 0 or recipe.leads
  local frame = -1 - ahead - frames_to_skip(data, recipe.inputs + ahead)
  recipe.start = #data > 1 and { #data, frame } or frame
  return recipe
end
