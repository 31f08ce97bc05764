-- One run: takes a config through its stages. The same call starts afresh, resumes, or finds its work done.
local bounds = require "autocast.run.bounds"
local calibration = require "autocast.run.calibration"
local check_overlap = require "autocast.run.overlap"
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local description = require "autocast.run.description"
local earlier = require "autocast.run.earlier"
local errors = require "autocast.base.errors"
local extension = require "autocast.run.extension"
local findings = require "autocast.base.findings"
local folders = require "autocast.run.folder"
local plans = require "autocast.run.plan"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local read_scores = require "autocast.run.scores"
local reads = require "autocast.run.reads"
local results = require "autocast.run.results"
local capacity = require "autocast.run.capacity"
local screening = require "autocast.run.screening"
local simulation = require "autocast.run.simulation"
local tables = require "autocast.base.tables"
local texts = require "autocast.run.texts"
local tuning = require "autocast.run.tuning"
local watch = require "autocast.base.watch"

---@class ac.Result
---@field output string the run folder
---@field model ac.Model
---@field scores? ac.Scores
---@field findings string[] every reason to doubt the run
---@field points? ac.PointResult[] of a sweep, in place of the model and scores

local FILES = folders.CHECKPOINTS

---@param run ac.Running
---@param stage string
---@param read? ac.Dependencies
---@param added? ac.Extension
---@return ac.StageRecord of a training that has not finished
local function record_of(run, stage, read, added)
  local model = stage == "train" and run.depends.model or nil
  local record = { model = model, depends_on = run.depends[stage], read = read, finished = false, extension = added }
  local empty_frames = run.plan[stage] and run.plan[stage]:empty_frames() or {}
  record.empty_frames = empty_frames[1] and empty_frames
  return record
end

-- Refuses a change to what the folder's model was trained with. Returns the record of that training, if there is one.
---@param run ac.Running
---@param stage string
---@return ac.StageRecord?
local function check_training(run, stage)
  local plan, folder = run.plan, run.folder
  local record, files = folder.stages[stage], FILES[stage]
  if not record or not folder:has(files.last) and not folder:has(files.best) then return nil end
  if config.borrows(plan.config) or stage == "train" and not plan.config.processor then return nil end
  local _, model = tables.split(record.model or {}, dependencies.of_sampling(plan))
  local changes = dependencies.changes(model, record_of(run, stage).model or {})
  local before, now = record.depends_on, run.depends[stage]
  local may_grow = folder:has_work(stage) and (stage == "train" or not folder:has_work "train")
  local earlier_steps = may_grow and extension.earlier_steps(plan, stage, record)
  if earlier_steps then
    before, now = extension.without_length(plan, stage, before), extension.without_length(plan, stage, now)
  end
  local own = plan[stage] and dependencies.changes(before, now) or {}
  changes = tables.union(tables.union(changes, own), run.reads:changes(stage, record))
  if #changes == 0 and earlier_steps then
    return record_of(run, stage, record.read, extension.new(plan, folder, stage, earlier_steps))
  end
  if #changes == 0 then return record end
  if not folder:has_work(stage) then return nil end
  errors.refuse(
    "%s holds %s that was trained with other settings:\n  %s\n"
      .. "Undo that, choose another output, or use --fresh to move the folder aside",
    folder.path,
    stage == "train" and "a model" or "an autoencoder",
    table.concat(changes, "\n  ")
  )
end

-- Gives the plan's model its statistics, and the weights that it starts from.
---@param plan ac.Plan
---@param folder ac.Folder
local function prepare(plan, folder)
  core.prepare(plan.config, plan.data, plan.model, plan.autoencoder and folder:file(FILES.autoencoder.best) or nil)
  bounds.spare(plan)
end

-- Clears the way for a training from its first step. For rank 0.
---@param run ac.Running
---@param stage string
local function clear_for_training(run, stage)
  local history = stage == "train" and "history.csv" or "autoencoder_history.csv"
  if not run.folder.stages[stage] then
    earlier.move(run.folder, { FILES[stage].best, FILES[stage].last, history }, "no stage of this folder wrote it")
  end
  watch.listening(nil, texts.copy_code, run.folder, run.reads.sources, true) -- the code counts, and not its files
end

---@param run ac.Running
---@param stage string
local function begin_training(run, stage)
  local plan = run.plan
  if stage == "train" then
    prepare(plan, run.folder)
  else
    core.prepare(plan.pretraining.config, plan.data, plan.pretraining.model)
  end
  if plan.source then tuning.inherit(plan, stage) end
end

---@param run ac.Running
---@param stage string
---@param record ac.StageRecord?
local function train(run, stage, record)
  if record and record.finished then return log.say("%s: finished earlier", stage) end
  local plan, folder = run.plan, run.folder
  local resumes = record ~= nil and folder:has(FILES[stage].last)
  if resumes then
    core.simulate(plan.data)
    plan[stage]:resume(folder.path)
    log.say("%s: resuming after step %d", stage, plan[stage]:sizes().step)
    if stage == "train" then screening.from(plan, "calibrate") end
  else
    screening.all(plan, stage)
    ranks.lead(clear_for_training, run, stage)
  end
  for _, later in ipairs(plans.LATER_STAGES) do
    results.retire(run, later, "the model is being trained")
  end
  local added = resumes and record and record.extension or nil
  local read = ranks.lead(run.reads.of, run.reads, stage, resumes and record and record.read or nil)
  local latents_key = ranks.lead(
    function() return literal.line { run.depends.autoencoder, run.reads.given.autoencoder } end
  )
  folder:record(stage, record_of(run, stage, read, added))
  if not resumes then begin_training(run, stage) end
  if added then
    plan[stage]:extend(added.from, added.earlier_steps)
    log.say("%s: going on to %d steps, from a run of %d", stage, plan[stage]:sizes().steps, added.earlier_steps)
  end
  if stage == "train" then bounds.settle(plan, folder) end
  plan[stage]:run(folder.path, latents_key, run.started)
  folder.stages[stage].finished = true
  folder:record()
end

-- A checkpoint that lies in its run folder can be seen to come from a training that was stopped.
---@param path string
local function doubt_checkpoint(path)
  local home = path:match "^(.*)checkpoints/[^/]+$"
  local training = home and folders.peek(home .. ".").stages.train
  if training and not training.finished then log.finding(("the training of %s has not finished"):format(path)) end
end

-- Gives the model the weights that later stages use, and returns their files, if they have any.
---@param plan ac.Plan
---@param folder ac.Folder
---@param trained boolean
---@return string[]?
local function choose_weights(plan, folder, trained)
  for _, path in ipairs(config.checkpoints(plan.config)) do
    ranks.lead(doubt_checkpoint, path)
  end
  if config.borrows(plan.config) then return config.checkpoints(plan.config) end
  if not trained then
    if plan.config.processor and not plan.config.processor.weights then
      log.finding "the config has no train table and no checkpoint, so the model is untrained"
    end
    screening.all(plan, "calibrate")
    prepare(plan, folder)
    return nil
  end
  if not folder.stages.train.finished then log.finding "this folder's training has not finished" end
  local path = folder:file(("checkpoints/%s.h5"):format(plan.config.use))
  if not ranks.lead(core.exists, path) then
    errors.refuse("use: %s is missing; use the other checkpoint, put it back, or train again with --fresh", path)
  end
  local remedy = ("Or go on with use=%s, or train again with --fresh"):format(
    plan.config.use == "best" and "last" or "best"
  )
  ranks.each(errors.with_remedy, remedy, core.restore, plan.model, path)
  log.say("using %s, from step %d", path, core.describe_checkpoint(path).step)
  return { path }
end

---@param run ac.Running
---@param stage string
local function run_stage(run, stage)
  local folder, file = run.folder, folders.planned_results(stage, run.plan.config)[1]
  local record = folder.stages[stage]
  if record and record.finished and folder:has(file) then
    log.say("%s: finished earlier", stage)
    return folder:repeat_findings(stage)
  end
  local key = literal.line(results.begin(run, stage))
  local found = run.reads:run(folder, stage, function()
    core.simulate(run.plan.data)
    return folder:run_stage(run.plan[stage], file, key, run.started)
  end)
  results.finish(run, stage, found)
  log.say("%s: wrote %s", stage, folder:file(file))
end

---@param run ac.Running
---@return table<string, ac.StageRecord>
local function check_trainings(run)
  local records = {}
  for _, stage in ipairs(plans.TRAINING_STAGES) do
    -- A training that goes on does not read its part again, so the folder remembers the gaps in it.
    local record = run.plan[stage] and run.folder.stages[stage]
    if record and record.empty_frames and ranks.lead(run.folder.has_work, run.folder, stage) then
      ranks.each(run.plan[stage].avoid, run.plan[stage], record.empty_frames)
    end
    records[stage] = ranks.lead(check_training, run, stage)
  end
  return records
end

-- For rank 0.
---@param run ac.Running
---@param origin ac.ConfigFile
local function write_texts(run, origin)
  local plan, folder = run.plan, run.folder
  folder.borrows = config.borrows(plan.config) and not run.reads.watch:owns(config.checkpoints(plan.config)[1]) or nil
  earlier.begin(folder)
  earlier.replace(folder, "stopped", nil)
  texts.write_configs(plan, folder, origin)
  texts.copy_code(folder, run.reads.sources, false)
  folder:save()
end

---@param run ac.Running
---@param origin ac.ConfigFile
local function begin(run, origin)
  local plan, folder = run.plan, run.folder
  plan.config.output = folder.path
  if not config.borrows(plan.config) then folder.defaults = plan.defaults end
  log.open(folder:file "log.txt")
  log.line(table.concat(description.of_plan(plan), "\n"))
  -- A config that was chosen from bad data must not be kept.
  if not next(folder.stages) and not plan.config.data.simulator then screening.all(plan) end
  ranks.lead(write_texts, run, origin)
  ranks.each(simulation.keep, plan.data, plan.config.data, folder:file "simulation")
end

---@param run ac.Running
---@param is_calibrated boolean
local function retire_stale(run, is_calibrated)
  results.retire_if_stale(run, "evaluate", is_calibrated)
  results.retire_if_stale(run, "forecast", is_calibrated)
end

---@param run ac.Running
---@param records table<string, ac.StageRecord>
---@return ac.Result
local function run_stages(run, records)
  local plan, folder = run.plan, run.folder
  if plan.source then tuning.doubt_step(plan) end
  for _, stage in ipairs(plans.TRAINING_STAGES) do
    if plan[stage] then run.reads:run(folder, stage, train, run, stage, records[stage]) end
    core.release(plan[stage])
  end
  run.weights = choose_weights(plan, folder, plan.train ~= nil or records.train ~= nil)
  bounds.settle(plan, folder)
  retire_stale(run, false)
  if plan.calibrate then
    calibration.run(run)
  else
    calibration.remove(run)
    ranks.lead(calibration.doubt, plan)
  end
  retire_stale(run, true)
  local result = { output = folder.path, model = plan.model }
  if plan.evaluate then
    run_stage(run, "evaluate")
    result.scores = ranks.each(read_scores, folder:file "scores.csv", plan.evaluate:sizes().leads, plan.model.layout)
  end
  if plan.forecast then run_stage(run, "forecast") end
  return result
end

---@param folder ac.Folder
---@param found string[]
---@return string[]
local function write_findings(folder, found)
  earlier.replace(folder, "findings.txt", findings.lines(found))
  return found
end

-- Makes a config's plan and opens its folder, once all is refused that can be known without that.
---@param run table gains the members of ac.Running, one by one
---@param checked table
---@param origin ac.ConfigFile
---@param options { fresh?: boolean, overrides?: string[] }
local function open(run, checked, origin, options)
  if ranks.count() > 1 then
    local remedy = "a config must not depend on the rank, the clock or math.random"
    ranks.require_same(dependencies.of_config(checked), remedy)
  end
  run.reads = reads.begin(checked.output)
  -- A stop waits until there is a folder to mark, and a place where ranks agree on it.
  run.plan = run.reads:plan(core.defer_stop, plans.new, checked, options.fresh)
  if origin.path then
    log.say("config: %s", table.concat({ origin.path, table.unpack(options.overrides or {}) }, " "))
  end
  local inputs = plans.input_files(run.plan)
  ranks.lead(check_overlap, run.plan, inputs)
  local pending = ranks.lead(capacity.pending, run.plan, options.fresh)
  capacity.check(run.plan, pending, options.fresh)
  for _, stage in ipairs(pending) do
    run.is_checked[stage] = true
  end
  run.depends = ranks.each(dependencies.of, run.plan)
  if ranks.count() > 1 then
    ranks.require_same(ranks.each(dependencies.of_files, run.plan, run.depends), "give every node the same files")
  end
  run.folder = folders.open(checked.output, options.fresh, inputs)
  ranks.lead(run.reads.settle, run.reads, run.plan, run.folder)
  run.started = origin.started or run.started
end

-- A file that changes under a run may make it fail in any way, so that is given as the cause.
---@param action function
---@return any result its first
local function blaming_changes(action, ...)
  local ok, result = pcall(action, ...)
  if ok then return result end
  if core.status_of(result) ~= errors.STOPPED then watch.check() end
  error(result, 0)
end

local Result = {
  __tostring = function(self)
    local scores = self.scores and "\n" .. tostring(self.scores) or ""
    return ("%srun in %s%s"):format(findings.text(self.findings), self.output, scores)
  end,
}

---@param source string|table a config, or its path
---@param options { fresh?: boolean, overrides?: string[], on_begin?: fun(files: string[]) } that hears what it
---reads, once nothing refuses it
---@return ac.Result
return function(source, options)
  local run = { started = core.clock(), is_checked = {} }
  local found, is_running = {}, false
  local function work()
    log.begin()
    local checked, origin = table.unpack(ranks.each(function() return { config.load(source, options.overrides) } end))
    open(run, checked, origin, options)
    local records = check_trainings(run)
    is_running = true
    begin(run, origin)
    if options.on_begin then options.on_begin(run.reads:files(origin.path)) end
    local result = blaming_changes(run_stages, run, records)
    is_running = false
    run.reads.watch:finish()
    result.findings = ranks.lead(write_findings, run.folder, found)
    plans.close(run.plan) -- the report needs none of its caches
    if checked.report then ranks.lead(require "autocast.report", run.folder.path) end
    log.say("finished in %s: %s", log.duration(core.clock() - run.started), run.folder.path)
    return result
  end
  local result = ranks.together(function() return findings.collect(found, work) end, function(ok, problem)
    if run.reads then run.reads.watch:finish() end
    local folder = run.folder
    local stopped = not ok and core.status_of(problem) == errors.STOPPED
    -- The disk may be full, which the error says already.
    if is_running and folder.lock then
      found[#found + 1] = "the run has not finished: " .. tostring(problem):gsub("%c+", " ")
      pcall(write_findings, folder, found)
    end
    if stopped and folder and folder.lock then pcall(earlier.replace, folder, "stopped", problem .. "\n") end
    log.finish(not ok and (stopped and "stopped: " or "error: ") .. tostring(problem) or nil)
    if folder then folder:close() end
    if run.plan then plans.close(run.plan) end
  end)
  return setmetatable(result, Result)
end
