-- Whether the results in a run folder still follow from its config, its weights and all that their stages read.
local capacity = require "autocast.run.capacity"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local earlier = require "autocast.run.earlier"
local folders = require "autocast.run.folder"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local screening = require "autocast.run.screening"
local tables = require "autocast.base.tables"

---@class ac.Running a run under way
---@field plan ac.Plan
---@field folder ac.Folder
---@field depends ac.StageDependencies
---@field reads ac.Reads
---@field started number
---@field is_checked table<string, true> the stages whose memory and disk have been checked
---@field weights? string[] the checkpoints that the stages after training use, once they are chosen

local results = {}

local CALIBRATION = "the calibration"

-- A stage that the config leaves out is held to the model and the data, and not to its own keys.
---@param flat ac.Dependencies
---@param stage string
---@return ac.Dependencies
local function without_own(flat, stage)
  local shared = {}
  for key, value in pairs(flat) do
    if not key:find("^" .. stage .. "%.") and not key:find("of " .. stage .. "%.") then shared[key] = value end
  end
  return shared
end

---@param run ac.Running
---@param stage string
---@param is_calibrated boolean the calibrate stage has had its turn
---@return string[]
local function changes_of(run, stage, is_calibrated)
  local record = run.folder.stages[stage]
  local before, now = record.depends_on, run.depends.after_training(stage, run.weights)
  if not run.plan[stage] then
    before, now = without_own(before, stage), without_own(now, stage)
  end
  if not is_calibrated then now[CALIBRATION] = before[CALIBRATION] end
  local changes = tables.union(dependencies.changes(before, now), run.reads:changes(stage, record))
  local name = folders.recorded_results(stage, record)[1]
  local path = run.folder:file(name)
  if record.wrote and core.exists(path) and core.digest_tree(path) ~= record.wrote then
    changes[#changes + 1] = name .. " is not as it was written"
  end
  return changes
end

-- For rank 0.
---@param run ac.Running
---@param stage string
---@param reason string
local function move_aside(run, stage, reason)
  local names = tables.copy(folders.recorded_results(stage, run.folder.stages[stage]))
  if stage == "evaluate" then table.move({ "report.html", "figures" }, 1, 2, #names + 1, names) end
  earlier.move_results(run.folder, names, reason)
  os.remove(run.folder:file(names[1] .. ".progress"))
  core.remove_tree(run.folder:file(names[1] .. ".partial"))
end

-- Moves a stage's files aside, and forgets it.
---@param run ac.Running
---@param stage string
---@param reason string
function results.retire(run, stage, reason)
  if not run.folder.stages[stage] then return end
  ranks.lead(move_aside, run, stage, reason)
  run.folder:record(stage, nil)
end

-- Refuses a stage that cannot fit, or whose data are bad, before its earlier results are moved.
---@param run ac.Running
---@param stage string
local function admit(run, stage)
  if not run.is_checked[stage] then capacity.check(run.plan, { stage }) end
  run.is_checked[stage] = true
  screening.from(run.plan, stage)
end

-- Retires a stage if anything has changed that the stage rests on.
---@param run ac.Running
---@param stage string
---@param is_calibrated boolean
function results.retire_if_stale(run, stage, is_calibrated)
  local record = run.folder.stages[stage]
  local changes = record and ranks.lead(changes_of, run, stage, is_calibrated) or {}
  if #changes == 0 then return end
  local reason = table.concat(changes, "; ")
  if run.plan[stage] then
    admit(run, stage)
    log.say("%s: %s again, because %s", stage, record.finished and "running" or "starting", reason)
  end
  results.retire(run, stage, reason)
end

-- Records that a stage begins or goes on, and returns what it depends on. Files of its names that no record accounts
-- for, or that a finished stage left beside one that is now missing, are moved aside.
---@param run ac.Running
---@param stage string
---@return ac.Dependencies
function results.begin(run, stage)
  local folder, record = run.folder, run.folder.stages[stage]
  admit(run, stage)
  -- A forecast gets its name last of all, so none that is unfinished can own that.
  if not record or record.finished or stage == "forecast" then
    local reason = record and stage .. " runs again" or "no stage of this folder wrote it"
    ranks.lead(earlier.move, folder, folders.planned_results(stage, run.plan.config), reason)
  end
  local depends_on = ranks.lead(run.depends.after_training, stage, run.weights)
  local read = ranks.lead(run.reads.of, run.reads, stage, record and record.read)
  folder:record(stage, { depends_on = depends_on, read = read, finished = false })
  return depends_on
end

---@param run ac.Running
---@param stage string
---@param found string[]? its findings
function results.finish(run, stage, found)
  local record = run.folder.stages[stage]
  -- Storing a calibration changes the checkpoint that the stage depends on.
  if stage == "calibrate" then record.depends_on = ranks.lead(run.depends.after_training, stage, run.weights) end
  record.wrote = ranks.lead(core.digest_tree, run.folder:file(folders.recorded_results(stage, record)[1]))
  record.finished, record.findings = true, found
  run.folder:record(stage, record)
end

return results
