-- Work that ranks share. With one rank, each of these just does the work.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local tables = require "autocast.base.tables"

local ranks = {}

---@return integer
function ranks.rank() return (core.join()) end

---@return integer
function ranks.count() return (select(2, core.join())) end

---@return boolean
local function is_shared() return select(2, core.team()) > 1 end

-- Takes what pcall returns.
---@param ok boolean
---@param problem any
---@return integer? status, string? message
local function outcome(ok, problem)
  if ok then return nil end
  return core.status_of(problem) or errors.FAILED, tostring(problem)
end

-- Calls `action` on each rank, with the team switched off. If it fails on one, it fails on all.
---@generic T
---@param action fun(...): T?
---@return T
function ranks.each(action, ...)
  if not is_shared() then return action(...) end
  core.share(false)
  local ok, result = pcall(action, ...)
  core.share(true)
  core.agree(outcome(ok, result))
  return result
end

-- Calls `action` on rank 0 alone, and gives every rank its error or its result, which must be plain data.
---@generic T
---@param action fun(...): T?
---@return T
function ranks.lead(action, ...)
  if not is_shared() then return action(...) end
  local leads = core.team() == 0
  local result = ranks.each(leads and action or function() end, ...)
  local text = core.broadcast(leads and "return " .. literal.line { result } or nil)
  if leads then return result end
  return assert(load(text, "=rank 0", "t", { math = math }))()[1]
end

-- Refuses unless every rank has the same facts.
---@param facts table<string, string>
---@param remedy string
function ranks.require_same(facts, remedy)
  local first = ranks.lead(function() return facts end)
  ranks.each(function()
    for _, side in ipairs { first, facts } do
      for _, key in ipairs(tables.keys(side)) do
        if facts[key] ~= first[key] then
          local here, there = facts[key] or "the default", first[key] or "the default"
          errors.refuse("the ranks differ in %s, which is %s here and %s on rank 0; %s", key, here, there, remedy)
        end
      end
    end
  end)
end

---@param message string
---@param status integer
local function last_words(message, status)
  log.abandon((status == errors.STOPPED and "stopped: " or "error: ") .. message)
end

-- Calls `work` on every rank, with the team switched on, and then `finish` with what pcall gave, which by then is the
-- same error on all ranks or on none. If the others cannot be told of an error, the job ends here.
---@generic T
---@param work fun(): T?
---@param finish? fun(ok: boolean, result: any)
---@return T
function ranks.together(work, finish)
  local several = ranks.count() > 1
  if several then core.meet("begin", last_words) end
  core.share(true)
  log.silent = ranks.rank() > 0
  local ok, result = pcall(core.with_stop_signals, work)
  if several then
    local all_ok, problem = pcall(core.meet, "end", last_words, outcome(ok, result))
    if not all_ok then
      ok, result = false, problem
    end
  end
  core.share(false)
  local finished, problem = pcall(finish or function() end, ok, result)
  log.silent = false
  if several then core.meet("end", last_words, outcome(finished, problem)) end
  if not finished then error(problem, 0) end
  if not ok then error(result, 0) end
  return result
end

-- For the program, when it is about to exit with an error: calls `report` on one rank. Returns the exit status.
---@param status integer
---@param message string
---@param report fun(message: string, status: integer)
---@return integer
function ranks.exit(status, message, report)
  if select(2, core.world()) > 1 then
    local _, problem = pcall(core.meet, "exit", report, status, message)
    status, message = core.status_of(problem), problem
  end
  if core.reports() then report(message, status) end
  return status
end

return ranks
