-- A run replaces only what it made and can make again from the same config. The rest is moved to earlier/N.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local log = require "autocast.base.log"

local earlier = {}

local CONFIGS = { "config.lua", "config.source.lua" }

-- How the files begin that a run replaces or removes with no record of having made them.
local PROGRESS = "^autocast progress"
local MARKS = {
  ["calibration.h5.progress"] = PROGRESS,
  ["scores.csv.progress"] = PROGRESS,
  ["forecast.nc.progress"] = PROGRESS,
  ["forecast.zarr.progress"] = PROGRESS,
  ["forecast.series.progress"] = PROGRESS,
  ["latents.bin"] = "^autocast latents",
  ["report.html"] = '<meta name="made%-from"',
}

---@param path string
---@return string
local function beginning(path)
  local file = io.open(path, "rb")
  if not file then return "" end
  local text = file:read(4096) or ""
  file:close()
  return text
end

---@param folder ac.Folder
---@return string the folder of all that this run moves
local function place_in(folder)
  if folder.aside then return folder.aside end
  local number = 1
  while core.exists(folder:file("earlier/" .. number)) do
    number = number + 1
  end
  folder.aside = folder:file("earlier/" .. number)
  core.make_folder(folder.aside)
  return folder.aside
end

-- Moves those of the folder's files that exist, and notes why. For rank 0.
---@param folder ac.Folder
---@param names string[]
---@param reason string
---@return string? place if there were any
function earlier.move(folder, names, reason)
  local moved = {}
  for _, name in ipairs(names) do
    if core.exists(folder:file(name)) then
      local to = place_in(folder) .. "/" .. name
      while core.exists(to) do
        to = to .. "~"
      end
      core.make_folder(to:match "^(.*)/")
      local ok, problem = os.rename(folder:file(name), to)
      if not ok then errors.fail("cannot move %s aside (%s); move it yourself", folder:file(name), problem) end
      moved[#moved + 1] = name
    end
  end
  if #moved == 0 then return nil end
  local line, why = ("%s: %s\n"):format(table.concat(moved, ", "), reason), folder.aside .. "/why.txt"
  core.write_text(why, (core.exists(why) and core.read_text(why) or "") .. line)
  log.say("moved %s to %s: %s", table.concat(moved, ", "), folder.aside, reason)
  return folder.aside
end

-- The same for results, which get a copy of the config of the run before this one.
---@param folder ac.Folder
---@param names string[]
---@param reason string
function earlier.move_results(folder, names, reason)
  local place = earlier.move(folder, names, reason)
  for name, text in pairs(place and folder.last_configs or {}) do
    if not core.exists(place .. "/" .. name) then core.write_text(place .. "/" .. name, text) end
  end
end

-- Writes one of the folder's texts, or without `text` removes it. For rank 0.
---@param folder ac.Folder
---@param name string
---@param text? string
function earlier.replace(folder, name, text)
  local path = folder:file(name)
  local present = core.exists(path) and (core.stamp_file(path) and core.digest_whole_file(path) or "a folder")
  if present and text and core.file_bytes(path) == #text and core.read_text(path) == text then
    if folder.written[name] == present then return end
  elseif present and present ~= folder.written[name] then
    earlier.move(folder, { name }, "it is not as a run wrote it")
  end
  if text then
    core.make_folder(path:match "^(.*)/")
    core.write_text(path, text)
  else
    os.remove(path)
  end
  local digest = text and core.digest_whole_file(path)
  if digest == folder.written[name] then return end
  folder.written[name] = digest
  folder:save()
end

-- Comes before a run writes anything. For rank 0.
---@param folder ac.Folder
function earlier.begin(folder)
  for _, name in ipairs(CONFIGS) do
    local path = folder:file(name)
    if core.stamp_file(path) and core.digest_whole_file(path) == folder.written[name] then
      folder.last_configs[name] = core.read_text(path)
    end
  end
  for name, mark in pairs(MARKS) do
    local path = folder:file(name)
    if core.file_bytes(path) > 0 and not beginning(path):find(mark) then
      earlier.move(folder, { name }, "it is not as a run wrote it")
    end
  end
end

return earlier
