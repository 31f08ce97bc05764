-- The calibrate stage of a run: fits calibration.h5, gives it to the model, and stores it in a checkpoint.
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local results = require "autocast.run.results"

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

---@param run ac.Running
function calibration.run(run)
  local plan, folder = run.plan, run.folder
  local home = ranks.lead(choose_home, plan, folder, run.weights)
  results.retire_if_stale(run, "calibrate", true)
  local record = folder.stages.calibrate
  if record and record.finished and folder:has(FILE) and (not home or ranks.lead(core.exists, home)) then
    local remedy = "Or delete it to calibrate again"
    ranks.each(errors.with_remedy, remedy, core.load_calibration, plan.model, folder:file(FILE))
    log.say "calibrate: finished earlier"
    return folder:repeat_findings "calibrate"
  end
  local key = literal.line(results.begin(run, "calibrate"))
  local found = run.reads:run(folder, "calibrate", function()
    core.simulate(plan.data)
    return folder:run_stage(plan.calibrate, FILE, key, run.started)
  end)
  ranks.each(core.load_calibration, plan.model, folder:file(FILE))
  ranks.lead(store, plan, folder, home)
  results.finish(run, "calibrate", found)
end

---@param folder ac.Folder
local function take_out_of_checkpoints(folder)
  for _, name in ipairs { "checkpoints/best.h5", "checkpoints/last.h5" } do
    if folder:has(name) then core.store_calibration(folder:file(name)) end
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
---@param run ac.Running
function calibration.remove(run)
  local plan, folder = run.plan, run.folder
  if not folder.stages.calibrate then return end
  if config.borrows(plan.config) and folder.stages.train or ranks.lead(is_input, plan, folder:file(COPY)) then
    return
  end
  ranks.lead(take_out_of_checkpoints, folder)
  results.retire(run, "calibrate", "the config no longer has calibrate")
end

return calibration
