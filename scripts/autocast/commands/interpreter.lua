-- `autocast lua`, which takes the stock interpreter's arguments, and `autocast` alone.

---@param problem any
---@return string
local function with_traceback(problem)
  local text = debug.traceback(tostring(problem), 2)
  return (text:gsub("\n\t%[C%]: in [^\n]*xpcall'\n\t[^\n]*autocast/interpreter.*$", ""))
end

-- Runs a chunk, and returns an exit status if it fails.
---@param chunk function?
---@param problem string? why there is no chunk
---@return integer?
local function attempt(chunk, problem, ...)
  local status = 1
  local function handler(raised)
    local core = package.loaded["autocast.core"]
    if core and core.status_of(raised) == 75 then status = 75 end -- so that a batch script requeues it
    return with_traceback(raised)
  end
  if chunk then
    local ok, result = xpcall(chunk, handler, ...)
    if ok then return nil end
    problem = result
  end
  local function report(message) io.stderr:write("autocast: " .. message .. "\n") end
  local ranks = package.loaded["autocast.base.ranks"]
  if ranks then return ranks.exit(status, problem or "", report) end
  report(problem or "")
  return status
end

---@param arguments table<integer, string>
---@return { steps: function[], interactive: boolean?, acts: boolean?, script: integer }? options, string? problem
local function parse(arguments)
  local options, at = { steps = {} }, 2
  while arguments[at] and arguments[at]:match "^%-." do
    local flag, value = arguments[at]:sub(1, 2), arguments[at]:sub(3)
    at = at + 1
    if (flag == "-e" or flag == "-l") and value == "" then
      value, at = arguments[at], at + 1
      if not value then return nil, flag .. " needs an argument" end
    elseif value ~= "" and flag ~= "-e" and flag ~= "-l" then
      flag = flag .. value
    end
    local steps = {
      ["-e"] = function() return assert(load(value, "=(command line)"))() end,
      ["-l"] = function() _G[value:match "^[^=]*"] = require(value:match "[^=]*$") end,
      ["-v"] = function() print(_VERSION) end,
      ["-W"] = function() warn "@on" end,
      ["--help"] = function() print(require "autocast.commands.usage") end,
    }
    if flag == "--" then break end
    if flag ~= "-i" and not steps[flag] then return nil, "unknown flag " .. flag end
    options.interactive = options.interactive or flag == "-i"
    options.acts = options.acts or flag == "-e" or flag == "-v" or flag == "--help"
    options.steps[#options.steps + 1] = steps[flag]
  end
  options.script = at
  return options
end

---@param arguments table<integer, string> the whole command line
---@return integer status
return function(arguments)
  local options, problem = parse(arguments)
  if not options then
    io.stderr:write(
      "error: lua: ",
      problem or "",
      "\nusage: autocast lua [-i] [-e CODE] [-l MODULE] [SCRIPT [ARG ...]]\n"
    )
    return 2
  end
  local script, shifted = arguments[options.script], {}
  for i = 0, #arguments do
    shifted[i - (script and options.script or 0)] = arguments[i]
  end
  _G.arg = shifted
  for _, step in ipairs(options.steps) do
    local status = attempt(step)
    if status then return status end
  end
  local idle = not script and not options.acts
  local interactive = options.interactive or #arguments == 0 or idle and require("autocast.core").terminal_width(0)
  if script or idle and not interactive then
    local chunk, reason = loadfile(script ~= "-" and script or nil)
    local status = attempt(chunk, reason, table.unpack(shifted, 1, script and #shifted or 0))
    if status then return status end
  end
  return interactive and require "autocast.prompt"() or 0
end
