-- Refuses a run that would write over its own inputs, or among the files that a path of its data stands for.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"

local FILE_OF_A_SERIES = "forecast.series/start1_member1.nc"

---@param plan ac.Plan
---@return string[] the names in the run folder that this run may write or move aside
local function names_written(plan)
  local names = { "latents.bin" }
  for _, stage in ipairs(folders.STAGES) do
    local checkpoints = plan[stage] and folders.CHECKPOINTS[stage]
    local own = checkpoints and { checkpoints.best, checkpoints.last } or folders.RESULTS[stage] or {}
    -- A run from this folder's calibrated model leaves that alone.
    if stage == "calibrate" and not plan.train then own = { own[1] } end
    table.move(own, 1, #own, #names + 1, names)
  end
  for _, name in ipairs(folders.RESULTS.forecast) do
    names[#names + 1] = name .. ".partial"
  end
  return names
end

---@param path string
---@return string path without links, whether or not it exists yet
local function resolved(path)
  local real = core.real_path(path)
  if real then return real end
  local above, name = path:gsub("/+$", ""):match "^(.-)/?([^/]*)$"
  if above == "" then above = path:sub(1, 1) == "/" and "/" or "." end
  return (above ~= path and resolved(above):gsub("/$", "") or "") .. "/" .. name
end

---@param path string
---@return string[]
local function names_in(path)
  local names = {}
  for name in path:gmatch "[^/]+" do
    names[#names + 1] = name
  end
  return names
end

-- Whether a glob would take a file.
---@param pattern string
---@param file string resolved
---@return boolean
local function takes(pattern, file)
  local fixed, rest = pattern:match "^([^*?%[{]*/)(.*)$"
  local wanted, names = names_in(resolved(fixed or ".") .. "/" .. (rest or pattern):gsub("%b{}", "*")), names_in(file)
  for i = 1, math.max(#wanted, #names) do
    if not wanted[i] or not names[i] or not core.matches_glob(wanted[i], names[i]) then return false end
  end
  return true
end

---@param key string
---@param path string as the config has it
---@param output string
---@param names string[]
local function check_path(key, path, output, names)
  local folder, above = resolved(output), resolved(output):match "^(.*)/[^/]*$"
  local is_part = ({ train = true, valid = true, validation = true, val = true, test = true })[folder:match "[^/]*$"]
  local is_inside = resolved(path) == folder and not core.stamp_file(path)
  is_inside = is_inside or is_part and (resolved(path) == above or resolved(path .. "/data") == above)
  for _, name in ipairs(not core.exists(path) and names or {}) do
    is_inside = is_inside or takes(path, folder .. "/" .. name)
  end
  if not core.exists(path) then is_inside = is_inside or takes(path, folder .. "/" .. FILE_OF_A_SERIES) end
  if not is_inside then return end
  errors.refuse(
    "output: the files written in %s would become a part of %s, which is %s; choose a folder apart from the data",
    output,
    key,
    path
  )
end

-- Whether a path is among these, or lies in a folder that is.
---@param path string resolved
---@param paths table<string, true>
---@return boolean
local function lies_in(path, paths)
  local above = path:match "^(.+)/[^/]*$"
  return paths[path] or above ~= nil and lies_in(above, paths)
end

---@param plan ac.Plan
---@param inputs string[] every file that it reads
return function(plan, inputs)
  local settings, names = plan.config, names_written(plan)
  if not settings.output then return end
  local written = {}
  for _, name in ipairs(names) do
    written[resolved(settings.output .. "/" .. name)] = true
  end
  for _, input in ipairs(inputs) do
    if lies_in(resolved(input), written) then
      errors.refuse("output: this run reads %s, and would replace it; choose another output, or move that file", input)
    end
  end
  for _, input in ipairs(inputs) do
    local store = core.is_store(input) and resolved(input) .. "/"
    if store and (resolved(settings.output) .. "/"):sub(1, #store) == store then
      errors.refuse("output: %s lies in the store %s; choose a folder apart from the data", settings.output, input)
    end
  end
  local paths = { ["data.path"] = settings.data.path }
  paths["forecast.forcing_path"] = settings.forecast and settings.forecast.forcing_path or nil
  for key, list in pairs(paths) do
    for _, path in ipairs(type(list) == "table" and list or { list }) do
      check_path(key, core.expand_home(path, key), settings.output, names)
    end
  end
end
