-- Fingerprints of files: text that is the same only while their contents are.
local config = require "autocast.config"
local core = require "autocast.core"
local watch = require "autocast.base.watch"

local fingerprints = {
  -- Files of up to this many bytes together are read whole. Larger ones are known by their sizes and times, which errs
  -- towards doing the work again. That would refuse a training, so it gets more: at least a few times what it reads.
  WHOLE = 2 ^ 30,
  WHOLE_FOR_TRAINING = 2 ^ 34,
}
local PASSES = 4
-- A file's times move in ticks, so one that has just changed may do so again unseen.
local SETTLING_SECONDS = 3

---@class ac.DigestMemory the digests of sets of files by those of their stamps, so that each set is read once
---@field earlier table<string, string>
---@field used table<string, string>

---@param folder ac.Folder
---@return ac.DigestMemory
function fingerprints.memory(folder) return { earlier = folder.digests, used = {} } end

---@param paths string[]
---@return string[] all those and then the files that they take values from
function fingerprints.with_files_behind(paths)
  local all = table.move(paths, 1, #paths, 1, {})
  for _, path in ipairs(paths) do
    local behind = core.files_behind(path)
    table.move(behind, 1, #behind, #all + 1, all)
  end
  return all
end

---@param path string
---@return string
function fingerprints.of_file(path)
  local stamp, kept, _, bytes = watch.stamp(path)
  if not stamp then return "absent" end
  return bytes > fingerprints.WHOLE and kept or core.digest_whole_file(path)
end

---@param plan? ac.Plan
---@return number
local function most_bytes(plan)
  if not plan or config.borrows(plan.config) then return fingerprints.WHOLE end
  local values = 0
  for _, range in ipairs(core.part_ranges(plan.data, "train")) do
    values = values + (range[3] - range[2] + 1) * #plan.data.fields
  end
  for _, size in ipairs(plan.data.grid) do
    values = values * size
  end
  return math.max(fingerprints.WHOLE_FOR_TRAINING, PASSES * 4 * values)
end

---@param paths string[]
---@return string
local function digest_whole(paths)
  local digests = {}
  for i, path in ipairs(paths) do
    digests[i] = core.digest_whole_file(path)
  end
  return core.digest(table.concat(digests))
end

-- Of files in their order, wherever they lie.
---@param paths string[]
---@param key string that names them
---@param memory ac.DigestMemory
---@param plan? ac.Plan if they are its data
---@return ac.Dependencies
function fingerprints.of_data(paths, key, memory, plan)
  local stamps, times, bytes, is_settled = {}, {}, 0, true
  for i, path in ipairs(paths) do
    local stamp, kept, age, size = watch.stamp(path)
    stamps[i], times[i] = stamp or "absent", kept or "absent"
    bytes = bytes + (size or 0)
    is_settled = is_settled and (age or 0) >= SETTLING_SECONDS
  end
  local stamp = core.digest(table.concat(stamps, ","))
  local digest = memory.earlier[stamp] or bytes <= most_bytes(plan) and digest_whole(paths)
  if digest and is_settled then memory.used[stamp] = digest end
  local contents = "the contents of " .. key
  local sizes = ("the sizes or times of %s, which is too large to compare (cp -p keeps them),"):format(key)
  if digest then return { [contents] = digest } end
  return { [contents] = "not read", [sizes] = core.digest(table.concat(times, ",")) }
end

return fingerprints
