-- One run: takes a config through its stages. The same call starts afresh, resumes, or finds its work done.
local calibration = require "autocast.run.calibration"
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local jobs = require "autocast.run.plan"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local read_scores = require "autocast.run.scores"
local room = require "autocast.run.capacity"
local simulation = require "autocast.run.simulation"

---@class ac.Result
---@field output string the run folder
---@field model ac.Model
---@field scores? ac.Scores
---@field points? ac.PointResult[] of a sweep, in place of the model and scores

local FILES = folders.CHECKPOINTS

---@param needs ac.Needs
---@param stage string
---@param finished boolean
---@return ac.StageRecord
local function record_of(needs, stage, finished)
  return { model = stage == "train" and needs.model or nil, depends_on = needs[stage], finished = finished }
end

-- Refuses a change to what the folder's model was trained with. Returns the record of that training, if there is one.
---@param job ac.Job
---@param folder ac.Folder
---@param needs ac.Needs
---@param stage string
---@return ac.StageRecord?
local function check_training(job, folder, needs, stage)
  local record, files = folder.stages[stage], FILES[stage]
  if not record or not folder:has(files.last) and not folder:has(files.best) then return nil end
  if job.config.checkpoint or stage == "train" and not job.config.processor then return nil end
  local changes = dependencies.changes(record.model or {}, record_of(needs, stage, false).model or {})
  local own = job[stage] and dependencies.changes(record.depends_on, needs[stage]) or {}
  table.move(own, 1, #own, #changes + 1, changes)
  if #changes == 0 then return record end
  local has_work = folder:has(files.best) or core.describe_checkpoint(folder:file(files.last)).step > 0
  if not has_work then return nil end
  errors.refuse(
    "%s holds %s that was trained with other settings:\n  %s\n"
      .. "Undo that, choose another output, or use --fresh to move the folder aside",
    folder.path,
    stage == "train" and "a model" or "an autoencoder",
    table.concat(changes, "\n  ")
  )
end

-- Gives the job's model its statistics, and the weights that it starts from.
---@param job ac.Job
---@param folder ac.Folder
local function prepare(job, folder)
  core.prepare(job.config, job.data, job.model, job.autoencoder and folder:file(FILES.autoencoder.best) or nil)
end

---@param job ac.Job
---@param folder ac.Folder
---@param needs ac.Needs
---@param stage string
---@param record ac.StageRecord?
---@param started number
local function train(job, folder, needs, stage, record, started)
  if record and record.finished then return log.say("%s: finished earlier", stage) end
  if record and folder:has(FILES[stage].last) then
    core.simulate(job.data)
    job[stage]:resume(folder.path)
    log.say("%s: resuming after step %d", stage, job[stage]:sizes().step)
  else
    folder:record(stage, record_of(needs, stage, false))
    if stage == "train" then
      prepare(job, folder)
    else
      core.prepare(job.coding.config, job.data, job.coding.model)
    end
  end
  job[stage]:run(folder.path, started, literal.line(needs.autoencoder))
  folder:record(stage, record_of(needs, stage, true))
end

-- Gives the model the weights that later stages use, and returns their files, if they have any.
---@param job ac.Job
---@param folder ac.Folder
---@param trained boolean
---@return string[]?
local function choose_weights(job, folder, trained)
  if job.config.checkpoint then return config.checkpoints(job.config) end
  if not trained then
    if job.config.processor and not job.config.processor.weights then
      log.say "warning: the config has no train table and no checkpoint, so the model is untrained"
    end
    prepare(job, folder)
    return nil
  end
  if not folder.stages.train.finished then log.say "warning: this folder's training has not finished" end
  local path = folder:file(("checkpoints/%s.h5"):format(job.config.use))
  if not ranks.lead(core.exists, path) then
    errors.refuse("use: %s is missing; use the other checkpoint, put it back, or train again with --fresh", path)
  end
  local remedy = ("Or go on with use=%s, or train again with --fresh"):format(
    job.config.use == "best" and "last" or "best"
  )
  ranks.each(errors.with_remedy, remedy, core.restore, job.model, path)
  log.say("using %s, from step %d", path, core.describe_checkpoint(path).step)
  return { path }
end

---@param job ac.Job
---@param folder ac.Folder
---@param stage string
---@param file string
---@param depends_on ac.Dependencies
---@param started number
local function run_stage(job, folder, stage, file, depends_on, started)
  local record = folder.stages[stage]
  local changes = record
    and record.finished
    and folder:has(file)
    and dependencies.changes(record.depends_on, depends_on)
  if changes and #changes == 0 then return log.say("%s: finished earlier", stage) end
  if record and record.finished then room.check(job, { stage }) end -- the others were checked at the start
  if changes then log.say("%s: running again, because %s", stage, table.concat(changes, "; ")) end
  folder:record(stage, { depends_on = depends_on, finished = false })
  core.simulate(job.data)
  job[stage]:run(folder:file(file), literal.line(depends_on), started, job.config)
  folder:record(stage, { depends_on = depends_on, finished = true })
  log.say("%s: wrote %s", stage, folder:file(file))
end

---@param job ac.Job
---@param folder ac.Folder
---@param origin ac.Origin
local function write_configs(job, folder, origin)
  os.remove(folder:file "stopped")
  local is_saved_config = folder:has "config.lua" and core.read_text(folder:file "config.lua") == origin.text
  if job.config.checkpoint and folder.stages.train and not folder:has "config.train.lua" then
    for _, ending in ipairs { "source.lua", "lua" } do
      local from, to = "config." .. ending, "config.train." .. ending
      if folder:has(from) then core.write_text(folder:file(to), core.read_text(folder:file(from))) end
    end
    log.say("kept the config that this folder's model was trained with as %s", folder:file "config.train.lua")
  end
  if origin.text and not is_saved_config then core.write_text(folder:file "config.source.lua", origin.text) end
  local text = config.text(job.config)
  if is_saved_config and origin.text ~= text then core.write_text(folder:file "config.previous.lua", origin.text) end
  core.write_text(folder:file "config.lua", text)
end

---@param job ac.Job
---@param folder ac.Folder
---@param origin ac.Origin
---@param needs ac.Needs
---@param started number
---@return ac.Result
local function run_stages(job, folder, origin, needs, started)
  local records = {}
  for _, stage in ipairs(jobs.TRAINING_STAGES) do
    records[stage] = ranks.lead(check_training, job, folder, needs, stage)
  end
  job.config.output = folder.path
  log.open(folder:file "log.txt")
  ranks.lead(write_configs, job, folder, origin)
  log.line(table.concat(jobs.describe(job), "\n"))
  ranks.each(simulation.keep, job.data, job.config.data, folder:file "simulation")

  for _, stage in ipairs(jobs.TRAINING_STAGES) do
    if job[stage] then train(job, folder, needs, stage, records[stage], started) end
    core.release(job[stage])
  end
  local weights = choose_weights(job, folder, job.train ~= nil or records.train ~= nil)
  if job.calibrate then
    calibration.run(job, folder, needs, weights, started)
  else
    calibration.remove(job, folder)
  end
  local result = { output = folder.path, model = job.model }
  if job.evaluate then
    run_stage(job, folder, "evaluate", "scores.csv", ranks.lead(needs.after_training, "evaluate", weights), started)
    result.scores = ranks.each(read_scores, folder:file "scores.csv", job.evaluate:sizes().leads)
  end
  if job.forecast then
    run_stage(job, folder, "forecast", "forecast.nc", ranks.lead(needs.after_training, "forecast", weights), started)
  end
  jobs.close(job) -- the report needs none of its caches
  if job.config.report then ranks.lead(require "autocast.report", folder.path) end
  log.say("finished in %s: %s", log.duration(core.clock() - started), folder.path)
  return result
end

local Result = {
  __tostring = function(self)
    return ("run in %s%s"):format(self.output, self.scores and "\n" .. tostring(self.scores) or "")
  end,
}

---@param source string|table a config, or its path
---@param options { fresh?: boolean, overrides?: string[] }
---@return ac.Result
return function(source, options)
  local started = core.clock()
  local job, folder ---@type ac.Job?, ac.Folder?
  local function work()
    log.begin()
    local checked, origin = table.unpack(ranks.each(function() return { config.load(source, options.overrides) } end))
    if ranks.count() > 1 then
      local remedy = "a config must not depend on the rank, the clock or math.random"
      ranks.require_same(dependencies.of_config(checked), remedy)
    end
    job = core.defer_stop(jobs.plan, checked) -- until there is a folder to mark, and a place where ranks agree on it
    if origin.path then
      log.say("config: %s", table.concat({ origin.path, table.unpack(options.overrides or {}) }, " "))
    end
    room.check(job, nil, options.fresh)
    local needs = ranks.each(dependencies.of, job)
    if ranks.count() > 1 then
      ranks.require_same(ranks.each(dependencies.of_files, job, needs), "give every node the same files")
    end
    folder = folders.open(checked.output, options.fresh, jobs.input_files(job))
    return run_stages(job, folder, origin, needs, origin.started or started)
  end
  local result = ranks.together(work, function(ok, problem)
    local stopped = not ok and core.status_of(problem) == errors.STOPPED
    local mark = stopped and folder and folder.lock and io.open(folder:file "stopped", "w")
    if mark then
      mark:write(problem, "\n")
      mark:close()
    end
    log.finish(not ok and (stopped and "stopped: " or "error: ") .. tostring(problem) or nil)
    if folder then folder:close() end
    if job then jobs.close(job) end
  end)
  return setmetatable(result, Result)
end
