-- The `output` of `autocast score`. Files are drafted in a hidden folder, so a failure leaves the earlier ones whole.
-- Those then go to earlier/N/ unless they are the same, since the forecast that they came from may be gone.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local log = require "autocast.base.log"

local output = {}

local TABLES = { "intervals.csv", "horizons.csv", "diagnostics.h5", "scores.csv" }
local DRAFT, LOCK = ".scoring", ".scoring.lock"

-- The files in a folder that have the names of a scoring's, as paths within it. scores.csv is the last.
---@param folder string
---@return string[]
local function files_in(folder)
  local names = {}
  local function add(place, candidates)
    for _, name in ipairs(candidates) do
      if core.exists(folder .. "/" .. place .. name) then names[#names + 1] = place .. name end
    end
  end
  for _, region in ipairs(core.list_folder(folder .. "/regions") or {}) do
    add("regions/" .. region .. "/", TABLES)
  end
  add("", { "findings.txt", table.unpack(TABLES) })
  return names
end

-- Whether a diagnostics.h5 in the folder would be read as data.
---@param folder string
---@param data string a file, a folder or a glob
---@return boolean
local function feeds(folder, data)
  local parent, name = data:match "^(.-)([^/]*)$"
  local takes_hdf5 = name:find "%*$" or name:find "%*%.h5$"
  return core.same_file(data, folder) or takes_hdf5 ~= nil and core.same_file(parent .. ".", folder)
end

-- The store that a folder lies in, if any. The folder need not exist yet.
---@param folder string
---@return string?
local function store_around(folder)
  local path = core.real_path(folder) or folder:gsub("/+$", "")
  if core.is_store(path) then return path end
  local above = path:match "^(.*)/[^/]*$" or "."
  return above ~= "" and above ~= path and store_around(above) or nil
end

-- Refuses a folder in which the new files would spoil a run or an input.
---@param folder string
---@param forecast string
---@param settings table
function output.check(folder, forecast, settings)
  if core.exists(folder .. "/state.json") then
    errors.refuse("output: %s is a run folder, whose scores would be overwritten; choose another", folder)
  end
  local store = store_around(folder)
  if store then errors.refuse("output: %s lies in the store %s; choose a folder apart from it", folder, store) end
  local inputs = { core.expand_home(forecast, "forecast") }
  for _, path in ipairs(settings.data.path or {}) do
    inputs[#inputs + 1] = core.expand_home(path, "data.path")
    if feeds(folder, inputs[#inputs]) then
      errors.refuse("output: data.path would take the files in %s for data; choose another folder", folder)
    end
  end
  for _, name in ipairs(files_in(folder)) do
    for _, input in ipairs(inputs) do
      if core.same_file(input, folder .. "/" .. name) then
        errors.refuse("output: the new %s would take the place of the input %s; choose another folder", name, input)
      end
    end
  end
end

-- Only those that are empty go.
---@param folder string
local function remove_region_folders(folder)
  for _, region in ipairs(core.list_folder(folder .. "/regions") or {}) do
    os.remove(folder .. "/regions/" .. region .. "/")
  end
  os.remove(folder .. "/regions/")
end

-- Removes a folder that a scoring was drafted in.
---@param folder string
function output.remove(folder)
  for _, name in ipairs(files_in(folder)) do
    os.remove(folder .. "/" .. name)
  end
  remove_region_folders(folder)
  os.remove(folder)
end

---@param from string
---@param to string
local function move_files(from, to)
  for _, name in ipairs(files_in(from)) do
    local path = to .. "/" .. name
    core.make_folder(path:match "^(.*)/")
    local moved, reason = os.rename(from .. "/" .. name, path)
    if not moved then errors.fail("output: cannot make %s (%s); choose another folder", path, reason) end
  end
end

---@param folder string
---@param draft string
---@return boolean
local function is_made_again(folder, draft)
  for _, name in ipairs(files_in(folder)) do
    local is_file, old = pcall(core.digest_file, folder .. "/" .. name, 1)
    local is_drafted, new = pcall(core.digest_file, draft .. "/" .. name, 1)
    if not (is_file and is_drafted and old == new) then return false end
  end
  return true
end

---@param folder string
local function keep_earlier(folder)
  local number = 1
  while core.exists(folder .. "/earlier/" .. number) do
    number = number + 1
  end
  move_files(folder, folder .. "/earlier/" .. number)
  remove_region_folders(folder)
  log.say("score: kept the earlier files in %s/earlier/%d", folder, number)
end

---@param folder string
---@param write fun(draft: string) writes a scoring's files in that folder
function output.fill(folder, write)
  local draft, is_new = folder .. "/" .. DRAFT, not core.exists(folder)
  core.make_folder(folder)
  local lock = core.lock(folder .. "/" .. LOCK)
  if not lock then errors.refuse("output: another job is scoring into %s; wait for it, or choose another", folder) end
  local ok, problem = pcall(function()
    output.remove(draft) -- of a job that was killed
    write(draft)
    if not is_made_again(folder, draft) then keep_earlier(folder) end
    move_files(draft, folder)
  end)
  output.remove(draft)
  os.remove(folder .. "/" .. LOCK)
  core.release(lock)
  if ok then return end
  if is_new then os.remove(folder) end
  error(problem, 0)
end

return output
