-- Refuses work that cannot fit in memory or on disk. What a stage needs is a floor and what there is a ceiling, so work
-- that would fit is never refused.
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local ranks = require "autocast.base.ranks"
local simulation = require "autocast.run.simulation"

local capacity = {}

---@class ac.MemoryLimit
---@field bytes number
---@field source string what sets it
---@field sharers integer the ranks that it is for, together

---@class ac.PlannedFile
---@field path string
---@field bytes number
---@field growth number of what the disk holds, once it is written
---@field peak number the same, while it is written
---@field remedy string

local SMALLER_MODEL = "lower the model's width, modes or layers"

-- What memory holds, and how to make it less. STAGE stands for the stage's name.
local PARTS = {
  { "activations", "raise STAGE.accumulate, or lower STAGE.batch_size, STAGE.members or STAGE.unroll" },
  { "weights", SMALLER_MODEL },
  { "batch", "lower STAGE.batch_size or STAGE.unroll, or use data.coarsen or data.crop" },
  { "rollouts", "lower STAGE.members or STAGE.batch_size, or use data.coarsen or data.crop" },
  { "margins", "lower calibrate.samples" },
}

-- Has tensors fail with a message beyond the host's memory, where the system would kill the job.
---@return fun() undo
function capacity.limit_tensors()
  local least = math.huge
  for _, limit in ipairs(core.memory_limits "cpu") do
    least = math.min(least, limit.bytes)
  end
  local earlier = core.limit_tensors(least)
  return function() core.limit_tensors(earlier) end
end

-- Raises again an error that came while a plan was planned. By then, only a model can have filled the memory.
---@param problem any
function capacity.raise(problem)
  local shortage = tostring(problem):match "(out of memory on [^;]*);"
  if not shortage then error(problem, 0) end
  local override = shortage:find "allowed" and ". AUTOCAST_MEMORY=unlimited tries all the same" or ""
  errors.refuse("the model and its optimizer do not fit: %s; %s%s", shortage, SMALLER_MODEL, override)
end

-- Trying a network that is written in Lua might change its state, and so the run's result.
---@param plan ac.Plan
---@return boolean
local function has_lua_network(plan)
  for _, kind in ipairs { "encoder", "processor" } do
    local component = plan.model.architecture[kind]
    if component and dependencies.scripted[kind .. "/" .. component.type] then return true end
  end
  return false
end

---@param stage string
---@param footprint table<string, number>
---@param limit ac.MemoryLimit
local function check_limit(stage, footprint, limit)
  local total, parts, largest = 0, {}, nil
  for _, part in ipairs(PARTS) do
    local bytes = footprint[part[1]] or 0
    total = total + bytes
    if bytes > 0 then parts[#parts + 1] = ("%s for %s"):format(core.format_bytes(bytes), part[1]) end
    if not largest or bytes > (footprint[largest[1]] or 0) then largest = part end
  end
  if total * limit.sharers <= limit.bytes then return end
  errors.refuse(
    "%s needs at least %s of memory%s (%s), and %s allows %s; %s. AUTOCAST_MEMORY=unlimited tries all the same",
    stage,
    core.format_bytes(total),
    limit.sharers > 1 and (" on each of a node's %d ranks"):format(limit.sharers) or "",
    table.concat(parts, ", "),
    limit.source,
    core.format_bytes(limit.bytes),
    largest[2]:gsub("STAGE", stage)
  )
end

---@param plan ac.Plan
---@param stages string[]
---@param count integer of the ranks that share the work
---@param limits ac.MemoryLimit[]
function capacity.check_memory(plan, stages, count, limits)
  local each = math.huge
  for _, limit in ipairs(limits) do
    limit.sharers = math.min(limit.sharers, count)
    each = math.min(each, limit.bytes / limit.sharers)
  end
  for _, stage in ipairs(stages) do
    local footprint = plan[stage]:footprint(count, has_lua_network(plan) and math.huge or each)
    for _, limit in ipairs(limits) do
      check_limit(stage, footprint, limit)
    end
  end
end

-- Refuses files, in the order in which they are written, if at some point a disk would be full.
---@param files ac.PlannedFile[]
function capacity.check_disk(files)
  local disks = {}
  for _, file in ipairs(files) do
    local free, number = core.disk_room(file.path)
    local disk = disks[number] or { used = 0, parts = {}, largest = file }
    disks[number] = disk
    disk.parts[#disk.parts + 1] = ("%s for %s"):format(core.format_bytes(file.bytes), file.path)
    if file.peak > disk.largest.peak then disk.largest = file end
    if disk.used + file.peak > free then
      errors.refuse(
        "the disk has %s free, and at least %s more are needed (%s); %s, or choose another disk. "
          .. "AUTOCAST_DISK=unlimited tries all the same",
        core.format_bytes(free),
        core.format_bytes(disk.used + file.peak),
        table.concat(disk.parts, ", "),
        disk.largest.remedy
      )
    end
    disk.used = disk.used + file.growth
  end
end

-- A file is written beside any earlier one, and over what a stopped run left of it.
---@param plan ac.Plan
---@param stages string[]
---@param folder string
---@param size fun(path: string): number
---@return ac.PlannedFile[]
local function files_of(plan, stages, folder, size)
  local files = {}
  local function add(name, bytes, remedy, rewritten)
    local path = folder .. "/" .. name
    local growth = bytes - size(path) - size(path .. ".partial")
    local peak = growth + (rewritten and bytes or size(path))
    files[#files + 1] = { path = path, bytes = bytes, growth = growth, peak = peak, remedy = remedy }
  end
  for _, stage in ipairs(stages) do
    if folders.CHECKPOINTS[stage] then
      local footprint = plan[stage]:footprint(1, math.huge)
      if footprint.latents > size(folder .. "/latents.bin") then
        add("latents.bin", footprint.latents, "set train.cache_latents=false")
      end
      local best = folders.CHECKPOINTS[stage].best
      if size(folder .. "/" .. best) == 0 then add(best, footprint.best, SMALLER_MODEL) end
      add(folders.CHECKPOINTS[stage].last, footprint.last, SMALLER_MODEL, true)
    elseif stage == "forecast" then
      local remedy = "lower forecast.starts, leads or members, or set forecast.write={mean,spread}, every or mean_over"
      add(folders.planned_results(stage, plan.config)[1], plan.forecast:footprint(1, math.huge).file, remedy)
    end
  end
  return files
end

---@param plan ac.Plan
---@param stages string[]
---@param folder string
---@param fresh? boolean what the folder holds will be moved aside
local function check_files(plan, stages, folder, fresh)
  local function size(path)
    if fresh and path:sub(1, #folder + 1) == folder .. "/" then return 0 end
    return core.tree_bytes(path)
  end
  local files = files_of(plan, stages, folder, size)
  if plan.config.data.simulator and #stages > 0 then
    local path = simulation.folder(plan.config.data, folder .. "/simulation") --[[@as string]]
    local bytes = core.simulated_bytes(plan.data)
    local missing = bytes
    for _, name in ipairs(core.list_folder(path) or {}) do
      missing = math.max(missing - size(path .. "/" .. name), 0)
    end
    local remedy = "lower data.simulator.trajectories, frames or grid"
    table.insert(files, 1, { path = path, bytes = bytes, growth = missing, peak = missing, remedy = remedy })
  end
  capacity.check_disk(files)
end

-- The plan's stages that its folder does not record as finished.
---@param plan ac.Plan
---@param fresh? boolean
---@return string[]
function capacity.pending(plan, fresh)
  local records, stages = not fresh and plan.config.output and folders.peek(plan.config.output).stages or {}, {}
  for _, stage in ipairs(folders.STAGES) do
    if plan[stage] and not (records[stage] and records[stage].finished) then stages[#stages + 1] = stage end
  end
  return stages
end

-- For every rank of the team.
---@param plan ac.Plan
---@param stages? string[] by default, those that are pending
---@param fresh? boolean
function capacity.check(plan, stages, fresh)
  stages = stages or ranks.lead(capacity.pending, plan, fresh)
  local count = select(2, core.team())
  ranks.each(function() capacity.check_memory(plan, stages, count, core.memory_limits(plan.model.device)) end)
  ranks.lead(check_files, plan, stages, plan.config.output or "runs/(new)", fresh)
end

return capacity
