-- Errors that carry an exit status. To whoever catches one, it is a plain string.
local core = require "autocast.core"

local errors = { FAILED = 1, REFUSED = 2, STOPPED = 75 }

-- The request, config or data is wrong.
---@param format string
---@param ... any
function errors.refuse(format, ...) core.raise(errors.REFUSED, format:format(...)) end

---@param format string
---@param ... any
function errors.fail(format, ...) core.raise(errors.FAILED, format:format(...)) end

-- Calls a function, and adds a remedy to any refusal.
---@param remedy string
---@param action function
function errors.with_remedy(remedy, action, ...)
  local ok, problem = pcall(action, ...)
  if ok then return end
  if core.status_of(problem) ~= errors.REFUSED then error(problem, 0) end
  errors.refuse("%s. %s", problem:gsub("^[^\n]-%.lua:%d+: ", ""), remedy)
end

-- Refuses all but a table, or nil, whose keys are among `known`.
---@param options any
---@param known string[]
---@param name string
---@return table options
function errors.check_keys(options, known, name)
  if options == nil then return {} end
  if type(options) ~= "table" then errors.refuse("%s: expected a table of options, got %s", name, tostring(options)) end
  local allowed = {}
  for _, key in ipairs(known) do
    allowed[key] = true
  end
  for key in pairs(options) do
    if not allowed[key] then errors.refuse("%s.%s: unknown key; %s", name, key, core.suggest(known, tostring(key))) end
  end
  return options
end

return errors
