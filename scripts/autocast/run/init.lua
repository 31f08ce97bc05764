-- ac.run: one run, or the points of a sweep in turn.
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
end

-- Points that failed or were killed before go last, so that one which ends the whole job cannot hold up the others.
---@param sweep ac.Sweep
---@param points ac.Point[]
---@return integer[] positions among the points
local function in_order(sweep, points)
  local sound, doubtful = {}, {}
  for i, point in ipairs(points) do
    local status = summary.outcome(sweep, point).status
    table.insert((status == "failed" or status == "started") and doubtful or sound, i)
  end
  return table.move(doubtful, 1, #doubtful, #sound + 1, sound)
end

---@param sweep ac.Sweep
---@param point ac.Point
---@param started number
---@return ac.PointResult?, string? problem, integer? status
local function run_point(sweep, point, started)
  local draft, values = sweep:draft(point), {}
  draft.origin.started = started
  lead(summary.record, sweep, point, { status = "started" })
  local ok, result = pcall(run, draft, { overrides = sweep.base.overrides })
  if not ok then
    local problem, status = tostring(result), core.status_of(result) or errors.FAILED
    lead(summary.record, sweep, point, { status = status == errors.STOPPED and "stopped" or "failed", error = problem })
    return nil, problem, status
  end
  lead(function() summary.record(sweep, point, { status = "finished", values = summary.values(result) }) end)
  for i, key in ipairs(sweep.keys) do
    values[key] = point.values[i]
  end
  return {
    name = point.name,
    values = values,
    output = result.output,
    scores = result.scores,
    findings = result.findings,
  }
end

---@param sweep ac.Sweep
---@param options { fresh?: boolean, point?: string }
---@return ac.Result
local function run_sweep(sweep, options)
  local started, points = core.clock(), options.point and { sweep:find(options.point) } or sweep.points
  ranks.together(function() return prepare(sweep, points, options.fresh) end)
  local results, failures, all_refused = {}, {}, true
  local function show() log.line(summary.text(sweep)) end
  for i, position in ipairs(lead(in_order, sweep, points)) do
    local point = points[position]
    collectgarbage() -- frees the model of the point before
    lead(log.say, "sweep: point %d of %d, %s", i, #points, point.name)
    local result, problem, status = run_point(sweep, point, started)
    if status == errors.STOPPED then
      lead(show)
      core.raise(status, ("%s: %s"):format(point.name, problem))
    end
    if not result then
      lead(log.say, "sweep: %s failed: %s", point.name, problem)
      failures[#failures + 1] = ("%s: %s"):format(point.name, problem)
      all_refused = all_refused and status == errors.REFUSED
    end
    results[point] = result
  end
  if #failures > 0 then
    lead(show)
    local raise = all_refused and errors.refuse or errors.fail
    raise("sweep: %d of %d points failed:\n  %s", #failures, #points, table.concat(failures, "\n  "))
  end
  lead(log.say, "sweep: wrote %s/summary.csv", sweep.folder)
  local result = { output = sweep.folder, points = {}, findings = {}, summary = lead(summary.text, sweep) }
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
