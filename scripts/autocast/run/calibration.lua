-- The calibrate stage of a run: fits calibration.h5, gives it to the model, and stores it in a checkpoint.
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local capacity = require "autocast.run.capacity"
local screening = require "autocast.run.screening"

local calibration = {}

local FILE, COPY = "calibration.h5", "checkpoints/calibrated.h5"

---@param plan ac.Plan
---@param path string
---@return boolean
local function is_input(plan, path)
  for _, checkpoint in ipairs(config.checkpoints(plan.config)) do
    if core.same_file(checkpoint, path) then return true end
  end
  return false
end

-- The checkpoint that gets the calibration: the run's own, or else a copy. Several have none that could hold it.
---@param plan ac.Plan
---@param folder ac.Folder
---@param weights string[]?
---@return string?
local function choose_home(plan, folder, weights)
  if weights and not config.borrows(plan.config) then return weights[1] end
  if weights and #weights > 1 then return nil end
  if is_input(plan, folder:file(COPY)) then
    errors.refuse("calibrate: it would overwrite the config's checkpoint, %s; choose another output", folder:file(COPY))
  end
  return folder:file(COPY)
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param home string?
local function store(plan, folder, home)
  if not home then return log.say "warning: calibrate: no checkpoint holds the calibration of several together" end
  if home == folder:file(COPY) then
    core.make_folder(folder:file "checkpoints")
    plan.model:save(home)
  else
    core.store_calibration(home, plan.model)
  end
  log.say("calibrate: stored in %s", home)
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param depends ac.StageDependencies
---@param weights string[]? the checkpoints that the model came from
---@param started number
function calibration.run(plan, folder, depends, weights, started)
  local home = ranks.lead(choose_home, plan, folder, weights)
  local depends_on, record = ranks.lead(depends.after_training, "calibrate", weights), folder.stages.calibrate
  local whole = record and record.finished and folder:has(FILE) and (not home or ranks.lead(core.exists, home))
  local changes = whole and dependencies.changes(record.depends_on, depends_on)
  if changes and #changes == 0 then
    ranks.each(
      errors.with_remedy,
      "Or delete it to calibrate again",
      core.load_calibration,
      plan.model,
      folder:file(FILE)
    )
    log.say "calibrate: finished earlier"
    return folder:repeat_findings "calibrate"
  end
  if record and record.finished then capacity.check(plan, { "calibrate" }) end
  if changes then log.say("calibrate: running again, because %s", table.concat(changes, "; ")) end
  screening.from(plan, "calibrate")
  folder:record("calibrate", { depends_on = depends_on, finished = false })
  core.simulate(plan.data)
  local found = folder:run_stage(plan.calibrate, FILE, literal.line(depends_on), started)
  ranks.each(core.load_calibration, plan.model, folder:file(FILE))
  ranks.lead(store, plan, folder, home)
  -- Storing may have changed the file that the stage depends on.
  depends_on = ranks.lead(depends.after_training, "calibrate", weights)
  folder:record("calibrate", { depends_on = depends_on, finished = true, findings = found })
end

---@param folder ac.Folder
local function remove_files(folder)
  for _, name in ipairs { "checkpoints/best.h5", "checkpoints/last.h5" } do
    if folder:has(name) then core.store_calibration(folder:file(name)) end
  end
  for _, name in ipairs { FILE, FILE .. ".progress", COPY } do
    os.remove(folder:file(name))
  end
  log.say "calibrate: the config no longer has it, so its calibration is removed"
end

-- A checkpoint loses its calibration to options that change its rollouts.
---@param plan ac.Plan
function calibration.doubt(plan)
  local path = plan.config.checkpoint
  if not config.borrows(plan.config) or type(path) ~= "string" or plan.model.calibration then return end
  if not core.hdf5_attributes(path).calibration then return end
  log.finding(
    ("the calibration of %s was fitted to rollouts with other options, so it is not applied; add calibrate"):format(
      path
    )
  )
end

-- Undoes the stage, unless the run only borrows the folder that its checkpoint lies in.
---@param plan ac.Plan
---@param folder ac.Folder
function calibration.remove(plan, folder)
  if not folder.stages.calibrate then return end
  if config.borrows(plan.config) and folder.stages.train or ranks.lead(is_input, plan, folder:file(COPY)) then
    return
  end
  ranks.lead(remove_files, folder)
  folder:record("calibrate", nil)
end

return calibration
