-- One run: takes a config through its stages. The same call starts afresh, resumes, or finds its work done.
local bounds = require "autocast.run.bounds"
local calibration = require "autocast.run.calibration"
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local description = require "autocast.run.description"
local errors = require "autocast.base.errors"
local extension = require "autocast.run.extension"
local findings = require "autocast.base.findings"
local folders = require "autocast.run.folder"
local plans = require "autocast.run.plan"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local read_scores = require "autocast.run.scores"
local capacity = require "autocast.run.capacity"
local screening = require "autocast.run.screening"
local simulation = require "autocast.run.simulation"
local tables = require "autocast.base.tables"
local tuning = require "autocast.run.tuning"

---@class ac.Result
---@field output string the run folder
---@field model ac.Model
---@field scores? ac.Scores
---@field findings string[] every reason to doubt the run
---@field points? ac.PointResult[] of a sweep, in place of the model and scores

local FILES = folders.CHECKPOINTS

---@param depends ac.StageDependencies
---@param stage string
---@param finished boolean
---@param added? ac.Extension
---@return ac.StageRecord
local function record_of(depends, stage, finished, added)
  local model = stage == "train" and depends.model or nil
  return { model = model, depends_on = depends[stage], finished = finished, extension = added }
end

-- Refuses a change to what the folder's model was trained with. Returns the record of that training, if there is one.
---@param plan ac.Plan
---@param folder ac.Folder
---@param depends ac.StageDependencies
---@param stage string
---@return ac.StageRecord?
local function check_training(plan, folder, depends, stage)
  local record, files = folder.stages[stage], FILES[stage]
  if not record or not folder:has(files.last) and not folder:has(files.best) then return nil end
  if config.borrows(plan.config) or stage == "train" and not plan.config.processor then return nil end
  local _, model = tables.split(record.model or {}, dependencies.of_sampling(plan))
  local changes = dependencies.changes(model, record_of(depends, stage, false).model or {})
  local before, now = record.depends_on, depends[stage]
  local may_grow = folder:has_work(stage) and (stage == "train" or not folder:has_work "train")
  local earlier_steps = may_grow and extension.earlier_steps(plan, stage, record)
  if earlier_steps then
    before, now = extension.without_length(plan, stage, before), extension.without_length(plan, stage, now)
  end
  local own = plan[stage] and dependencies.changes(before, now) or {}
  table.move(own, 1, #own, #changes + 1, changes)
  if #changes == 0 and earlier_steps then
    return record_of(depends, stage, false, extension.new(plan, folder, stage, earlier_steps))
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

---@param plan ac.Plan
---@param folder ac.Folder
---@param depends ac.StageDependencies
---@param stage string
---@param record ac.StageRecord?
---@param started number
local function train(plan, folder, depends, stage, record, started)
  if record and record.finished then return log.say("%s: finished earlier", stage) end
  local added ---@type ac.Extension?
  if record and folder:has(FILES[stage].last) then
    core.simulate(plan.data)
    plan[stage]:resume(folder.path)
    log.say("%s: resuming after step %d", stage, plan[stage]:sizes().step)
    if stage == "train" then screening.from(plan, "calibrate") end
    added = record.extension
  else
    screening.all(plan, stage)
    folder:record(stage, record_of(depends, stage, false))
    if stage == "train" then
      prepare(plan, folder)
    else
      core.prepare(plan.pretraining.config, plan.data, plan.pretraining.model)
    end
    if plan.source then tuning.inherit(plan, stage) end
  end
  if added then
    folder:record(stage, record)
    plan[stage]:extend(added.from, added.earlier_steps)
    log.say("%s: going on to %d steps, from a run of %d", stage, plan[stage]:sizes().steps, added.earlier_steps)
  end
  if stage == "train" then bounds.settle(plan, folder) end
  plan[stage]:run(folder.path, literal.line(depends.autoencoder), started)
  folder:record(stage, record_of(depends, stage, true, added))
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

---@param plan ac.Plan
---@param folder ac.Folder
---@param stage string
---@param file string
---@param depends_on ac.Dependencies
---@param started number
local function run_stage(plan, folder, stage, file, depends_on, started)
  local record = folder.stages[stage]
  local changes = record
    and record.finished
    and folder:has(file)
    and dependencies.changes(record.depends_on, depends_on)
  if changes and #changes == 0 then
    log.say("%s: finished earlier", stage)
    return folder:repeat_findings(stage)
  end
  if record and record.finished then capacity.check(plan, { stage }) end -- the others were checked at the start
  if changes then log.say("%s: running again, because %s", stage, table.concat(changes, "; ")) end
  screening.from(plan, stage)
  folder:record(stage, { depends_on = depends_on, finished = false })
  core.simulate(plan.data)
  local found = folder:run_stage(plan[stage], file, literal.line(depends_on), started)
  folder:record(stage, { depends_on = depends_on, finished = true, findings = found })
  log.say("%s: wrote %s", stage, folder:file(file))
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param origin ac.ConfigFile
local function write_configs(plan, folder, origin)
  os.remove(folder:file "stopped")
  local is_saved_config = folder:has "config.lua" and core.read_text(folder:file "config.lua") == origin.text
  if config.borrows(plan.config) and folder.stages.train and not folder:has "config.train.lua" then
    for _, ending in ipairs { "source.lua", "lua" } do
      local from, to = "config." .. ending, "config.train." .. ending
      if folder:has(from) then core.write_text(folder:file(to), core.read_text(folder:file(from))) end
    end
    log.say("kept the config that this folder's model was trained with as %s", folder:file "config.train.lua")
  end
  if origin.text and not is_saved_config then core.write_text(folder:file "config.source.lua", origin.text) end
  local text = config.text(plan.config)
  if is_saved_config and origin.text ~= text then core.write_text(folder:file "config.previous.lua", origin.text) end
  core.write_text(folder:file "config.lua", text)
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param depends ac.StageDependencies
---@return table<string, ac.StageRecord>
local function check_trainings(plan, folder, depends)
  local records = {}
  for _, stage in ipairs(plans.TRAINING_STAGES) do
    records[stage] = ranks.lead(check_training, plan, folder, depends, stage)
  end
  return records
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param origin ac.ConfigFile
local function begin(plan, folder, origin)
  plan.config.output = folder.path
  if not config.borrows(plan.config) then folder.defaults = plan.defaults end
  log.open(folder:file "log.txt")
  log.line(table.concat(description.of_plan(plan), "\n"))
  -- A config that was chosen from bad data must not be kept.
  if not next(folder.stages) and not plan.config.data.simulator then screening.all(plan) end
  ranks.lead(write_configs, plan, folder, origin)
  ranks.each(simulation.keep, plan.data, plan.config.data, folder:file "simulation")
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param records table<string, ac.StageRecord>
---@param depends ac.StageDependencies
---@param started number
---@return ac.Result
local function run_stages(plan, folder, records, depends, started)
  if plan.source then tuning.doubt_step(plan) end
  for _, stage in ipairs(plans.TRAINING_STAGES) do
    if plan[stage] then train(plan, folder, depends, stage, records[stage], started) end
    core.release(plan[stage])
  end
  local weights = choose_weights(plan, folder, plan.train ~= nil or records.train ~= nil)
  bounds.settle(plan, folder)
  if plan.calibrate then
    calibration.run(plan, folder, depends, weights, started)
  else
    calibration.remove(plan, folder)
    ranks.lead(calibration.doubt, plan)
  end
  local result = { output = folder.path, model = plan.model }
  if plan.evaluate then
    run_stage(plan, folder, "evaluate", "scores.csv", ranks.lead(depends.after_training, "evaluate", weights), started)
    result.scores = ranks.each(read_scores, folder:file "scores.csv", plan.evaluate:sizes().leads, plan.model.layout)
  end
  if plan.forecast then
    run_stage(plan, folder, "forecast", "forecast.nc", ranks.lead(depends.after_training, "forecast", weights), started)
  end
  return result
end

---@param folder ac.Folder
---@param found string[]
---@return string[]
local function write_findings(folder, found)
  core.write_text(folder:file "findings.txt", findings.lines(found))
  return found
end

local Result = {
  __tostring = function(self)
    local scores = self.scores and "\n" .. tostring(self.scores) or ""
    return ("%srun in %s%s"):format(findings.text(self.findings), self.output, scores)
  end,
}

---@param source string|table a config, or its path
---@param options { fresh?: boolean, overrides?: string[] }
---@return ac.Result
return function(source, options)
  local started = core.clock()
  local plan, folder ---@type ac.Plan?, ac.Folder?
  local found, is_running = {}, false
  local function work()
    log.begin()
    local checked, origin = table.unpack(ranks.each(function() return { config.load(source, options.overrides) } end))
    if ranks.count() > 1 then
      local remedy = "a config must not depend on the rank, the clock or math.random"
      ranks.require_same(dependencies.of_config(checked), remedy)
    end
    -- A stop waits until there is a folder to mark, and a place where ranks agree on it.
    plan = core.defer_stop(plans.new, checked, options.fresh)
    if origin.path then
      log.say("config: %s", table.concat({ origin.path, table.unpack(options.overrides or {}) }, " "))
    end
    capacity.check(plan, nil, options.fresh)
    local depends = ranks.each(dependencies.of, plan)
    if ranks.count() > 1 then
      ranks.require_same(ranks.each(dependencies.of_files, plan, depends), "give every node the same files")
    end
    folder = folders.open(checked.output, options.fresh, plans.input_files(plan))
    started = origin.started or started
    local records = check_trainings(plan, folder, depends)
    is_running = true
    begin(plan, folder, origin)
    local result = run_stages(plan, folder, records, depends, started)
    is_running = false
    result.findings = ranks.lead(write_findings, folder, found)
    plans.close(plan) -- the report needs none of its caches
    if plan.config.report then ranks.lead(require "autocast.report", folder.path) end
    log.say("finished in %s: %s", log.duration(core.clock() - started), folder.path)
    return result
  end
  local result = ranks.together(function() return findings.collect(found, work) end, function(ok, problem)
    if is_running and folder and folder.lock then
      found[#found + 1] = "the run has not finished: " .. tostring(problem):gsub("%c+", " ")
      pcall(write_findings, folder, found) -- the disk may be full, which the error says already
    end
    local stopped = not ok and core.status_of(problem) == errors.STOPPED
    local mark = stopped and folder and folder.lock and io.open(folder:file "stopped", "w")
    if mark then
      mark:write(problem, "\n")
      mark:close()
    end
    log.finish(not ok and (stopped and "stopped: " or "error: ") .. tostring(problem) or nil)
    if folder then folder:close() end
    if plan then plans.close(plan) end
  end)
  return setmetatable(result, Result)
end
