-- ac.run: one run, or the points of a sweep in turn.
local Outcomes = require "autocast.run.outcomes"
local core = require "autocast.core"
local draft_of = require "autocast.run.automatic"
local errors = require "autocast.base.errors"
local findings = require "autocast.base.findings"
local folders = require "autocast.run.folder"
local plans = require "autocast.run.plan"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local capacity = require "autocast.run.capacity"
local run = require "autocast.run.single"
local summary = require "autocast.run.sweep_summary"
local sweeps = require "autocast.config.sweep"
local tables = require "autocast.base.tables"

---@class ac.PointResult
---@field name string
---@field values table<string, any> by swept key
---@field output string
---@field scores? ac.Scores
---@field findings string[]

local SweepResult = { __tostring = function(self) return findings.text(self.findings) .. self.summary end }

-- ranks.lead, for the time between runs.
---@param action function
---@return any
local function lead(action, ...)
  local arguments = table.pack(...)
  return ranks.together(function() return ranks.lead(action, table.unpack(arguments, 1, arguments.n)) end)
end

-- Refuses a sweep that has a bad point. With `fresh`, then moves every earlier run aside at once, so that a sweep which
-- is stopped and resumed does not mix old points with new.
---@param sweep ac.Sweep
---@param points ac.Point[]
---@param fresh? boolean
---@return table<ac.Point, string[]> the files that each reads
local function prepare(sweep, points, fresh)
  local inputs, names = {}, core.digest(table.concat(tables.names(points), "/"))
  ranks.require_same({ ["the digest of the sweep's points"] = names }, "a sweep must not depend on the rank")
  sweep:check(function(checked, point)
    local plan = log.quietly(plans.new, checked, fresh)
    inputs[point] = plans.input_files(plan)
    local fits, problem = pcall(capacity.check, plan, nil, fresh)
    plans.close(plan)
    if not fits then error(problem, 0) end
  end, points)
  for _, point in ipairs(fresh and points or {}) do
    local path = sweep.folder .. "/" .. point.name
    if ranks.lead(core.exists, path .. "/state.json") then folders.open(path, true, inputs[point]):close() end
  end
  return inputs
end

-- Points that failed or were killed before go last, so that one which ends the whole job cannot hold up the others.
---@param outcomes ac.Outcomes
---@param points ac.Point[]
---@return integer[] positions among the points
local function in_order(outcomes, points)
  local sound, doubtful = {}, {}
  for i, point in ipairs(points) do
    local status = outcomes:get(point).status
    table.insert((status == "failed" or status == "started") and doubtful or sound, i)
  end
  return table.move(doubtful, 1, #doubtful, #sound + 1, sound)
end

---@class ac.Attempt
---@field began boolean its run got as far as to change its folder
---@field result? ac.PointResult
---@field problem? string
---@field status? integer

-- A point that is refused before it begins keeps its outcome, as its folder keeps its results.
---@param outcomes ac.Outcomes
---@param point ac.Point
---@param files string[] those that it reads
---@param started number
---@return ac.Attempt
local function run_point(outcomes, point, files, started)
  local sweep, values, began = outcomes.sweep, {}, false
  local draft = sweep:draft(point)
  draft.origin.started = started
  local function record(outcome)
    outcomes:set(point, outcome, files)
    summary.write(outcomes, point)
  end
  local function on_begin(read)
    began = true
    files = tables.union(files, read)
    ranks.lead(record, { status = "started" })
  end
  local ok, result = pcall(run, draft, { overrides = sweep.base.overrides, on_begin = on_begin })
  if not ok then
    local problem, status = tostring(result), core.status_of(result) or errors.FAILED
    lead(function()
      if began then record { status = status == errors.STOPPED and "stopped" or "failed", error = problem } end
    end)
    return { began = began, problem = problem, status = status }
  end
  lead(function() record(Outcomes.finished(result)) end)
  for i, key in ipairs(sweep.keys) do
    values[key] = point.values[i]
  end
  local own = { name = point.name, values = values, output = result.output }
  own.scores, own.findings = result.scores, result.findings
  return { began = true, result = own }
end

---@param sweep ac.Sweep
---@param options { fresh?: boolean, point?: string }
---@return ac.Result
local function run_sweep(sweep, options)
  local started, points = core.clock(), options.point and { sweep:find(options.point) } or sweep.points
  local outcomes = ranks.together(function() return ranks.each(Outcomes.new, sweep) end)
  local inputs = ranks.together(function() return prepare(sweep, points, options.fresh) end)
  local results, failures, all_refused, any_began = {}, {}, true, false
  local function show()
    if not any_began then return end
    local shown = summary.for_terminal(outcomes)
    log.line(findings.text(shown.findings) .. shown.text)
  end
  for i, position in ipairs(lead(in_order, outcomes, points)) do
    local point = points[position]
    collectgarbage() -- frees the model of the point before
    lead(log.say, "sweep: point %d of %d, %s", i, #points, point.name)
    local attempt = run_point(outcomes, point, inputs[point], started)
    any_began = any_began or attempt.began
    if attempt.status == errors.STOPPED then
      lead(show)
      core.raise(attempt.status, ("%s: %s"):format(point.name, attempt.problem))
    end
    if not attempt.result then
      local verb = attempt.status == errors.REFUSED and "is refused" or "failed"
      lead(log.say, "sweep: %s %s: %s", point.name, verb, attempt.problem)
      failures[#failures + 1] = ("%s: %s"):format(point.name, attempt.problem)
      all_refused = all_refused and attempt.status == errors.REFUSED
    end
    results[point] = attempt.result
  end
  if #failures > 0 then
    lead(show)
    local raise, verb = all_refused and errors.refuse or errors.fail, all_refused and "are refused" or "failed"
    raise("sweep: %d of %d points %s:\n  %s", #failures, #points, verb, table.concat(failures, "\n  "))
  end
  lead(log.say, "sweep: wrote %s/summary.csv", sweep.folder)
  local shown = lead(summary.for_terminal, outcomes)
  local result = { output = sweep.folder, points = {}, findings = shown.findings, summary = shown.text }
  for i, point in ipairs(points) do
    result.points[i] = results[point]
    for _, line in ipairs(results[point].findings) do
      table.insert(result.findings, point.name .. ": " .. line)
    end
  end
  return setmetatable(result, SweepResult)
end

---@param source string|table a config, or its path
---@param options? { fresh?: boolean, overrides?: string[], point?: string }
---@return ac.Result
return function(source, options)
  options = errors.check_keys(options, { "fresh", "overrides", "point" }, "run")
  if type(options.fresh or false) ~= "boolean" then errors.refuse "run.fresh: expected true or false" end
  return core.with_stop_signals(function()
    local draft = ranks.together(function() return ranks.each(draft_of, source, options.overrides, options.fresh) end)
    local sweep = sweeps.of(draft)
    if sweep then return run_sweep(sweep, options) end
    if options.point then errors.refuse "--point: the config has no sweep" end
    return run(draft, { fresh = options.fresh, overrides = options.overrides })
  end)
end
