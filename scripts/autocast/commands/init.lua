-- The command line. Results go to standard output, and everything else to standard error.
local usage = require "autocast.commands.usage"

---@type table<string, fun(arguments: string[]): integer?>
local commands = {}

---@param format string
local function refuse(format, ...) require("autocast.base.errors").refuse(format, ...) end

---@param command string
---@param arguments string[]
---@param known table<string, boolean> the flags that the command takes; one that has a value ends in =
---@return string config, string[] overrides, table<string, any> flags
local function parse_job(command, arguments, known)
  local words, flags = {}, {}
  for _, argument in ipairs(arguments) do
    local flag, value = argument:match "^(%-[^=]+=?)(.*)$"
    if flag and not known[flag] then
      refuse(
        "%s: unknown flag %s; config keys are set as key=value, and `autocast --help` lists the flags",
        command,
        argument
      )
    end
    if flag then
      flags[flag] = flag:sub(-1) ~= "=" or value
    else
      words[#words + 1] = argument
    end
  end
  if #words == 0 then
    local example = require "autocast.base.installed" "configs/quickstart.lua"
    refuse("%s: which config? Try `autocast %s %s`", command, command, example)
  end
  return table.remove(words, 1), words, flags
end

function commands.run(arguments)
  local known = { ["--fresh"] = true, ["--profile"] = true, ["--point="] = true }
  local path, overrides, flags = parse_job("run", arguments, known)
  local options = { fresh = flags["--fresh"], overrides = overrides, point = flags["--point="] }
  local ac = require "autocast"
  local profile, result ---@type ac.Profile?, ac.Result
  if flags["--profile"] then
    profile, result = ac.profile(ac.run, path, options)
  else
    result = ac.run(path, options)
  end
  if ac.rank() > 0 then return end
  if profile then print(("Profile%s:\n%s\n"):format(ac.ranks() > 1 and " of rank 0" or "", profile)) end
  if result.points then return print(result) end
  io.write(require("autocast.base.findings").text(result.findings))
  if not result.scores then return end
  print(("Test scores, %s:"):format(require("autocast.run.description").of_scored(result.scores.layout)))
  print(result.scores)
end

function commands.check(arguments)
  local path, overrides = parse_job("check", arguments, {})
  local ranks = require "autocast.base.ranks"
  ranks.together(function() ranks.lead(require "autocast.commands.check", path, overrides) end)
end

function commands.submit(arguments)
  local path, overrides, flags = parse_job("submit", arguments, { ["--dry-run"] = true })
  require "autocast.commands.submit"(path, overrides, flags["--dry-run"])
end

---@param command string
---@param arguments string[]
---@param question string for when the first argument is missing
---@return string first, string[] options
local function parse_options(command, arguments, question)
  for _, argument in ipairs(arguments) do
    if argument:match "^%-" then refuse("%s: unknown flag %s; options are set as key=value", command, argument) end
  end
  if #arguments == 0 then refuse("%s: %s", command, question) end
  return table.remove(arguments, 1), arguments
end

function commands.inspect(arguments)
  local path, options = parse_options("inspect", arguments, "give a data set, a run folder, a checkpoint or weights")
  local ranks = require "autocast.base.ranks"
  ranks.together(function() ranks.lead(require "autocast.commands.inspect", path, options) end)
end

function commands.score(arguments)
  local path, options = parse_options("score", arguments, "which forecast? Give its file, and data.path=PATH")
  local ranks = require "autocast.base.ranks"
  ranks.together(function() ranks.lead(require "autocast.commands.score", path, options) end)
end

function commands.compare(arguments)
  local first, rest = parse_options("compare", arguments, "which runs? Try `autocast compare runs/a runs/b`")
  local ranks = require "autocast.base.ranks"
  ranks.together(function() ranks.lead(require "autocast.commands.compare", { first, table.unpack(rest) }) end)
end

function commands.simulate(arguments)
  local question = "which system? Try `autocast simulate gray_scott output=data/gray_scott`; `autocast help` lists them"
  require "autocast.commands.simulate"(parse_options("simulate", arguments, question))
end

function commands.doctor(arguments)
  local device, quick = "auto", false
  while #arguments > 0 do
    local argument = table.remove(arguments, 1)
    if argument == "--quick" then
      quick = true
    elseif argument == "--device" or argument:match "^%-%-device=" then
      device = argument:match "=(.*)" or table.remove(arguments, 1)
      if not device then refuse "doctor: --device needs a name, such as cuda or cpu" end
    else
      refuse("doctor: unknown argument %s; it takes --device NAME and --quick", argument)
    end
  end
  require "autocast.commands.doctor"(device, quick)
end

function commands.help(arguments)
  if #arguments > 1 then refuse "help: give one name at most" end
  print(require "autocast.commands.help"(arguments[1]))
end

---@param arguments string[]
local function dispatch(arguments)
  local name = table.remove(arguments, 1)
  if commands[name] then return commands[name](arguments) end
  local known = { "lua", table.unpack(require("autocast.base.tables").keys(commands)) }
  local suggestion = require("autocast.core").suggest(known, name)
  refuse("unknown command %q; %s", name, suggestion)
end

---@param message string
---@param status integer
local function report(message, status)
  local stopped = status == require("autocast.base.errors").STOPPED
  io.stderr:write((stopped and "stopped: %s; run the same command again to go on\n" or "error: %s\n"):format(message))
end

-- Ranks join before a script starts, since it may use the library on only some of them. Returns an exit status if they
-- cannot join.
---@return integer?
local function join_ranks()
  local ranks = require "autocast.base.ranks"
  local ok, problem = pcall(require("autocast").ranks)
  return not ok and ranks.exit(require("autocast.base.errors").REFUSED, tostring(problem), report) or nil
end

-- The words of the command line, with the program at 0. Returns the exit status.
---@param arguments table<integer, string>
---@param version string
---@param launched boolean whether a launcher may have started this; if not, a script need not load the library
---@return integer
return function(arguments, version, launched)
  if #arguments == 0 or arguments[1] == "lua" then
    return launched and join_ranks() or require "autocast.commands.interpreter"(arguments)
  end
  for _, argument in ipairs(arguments) do
    if argument == "--help" or argument == "-h" or argument == "--version" then
      print(argument == "--version" and "autocast " .. version or usage)
      return 0
    end
  end
  require "autocast"
  if arguments[1] == "run" or arguments[1] == "simulate" then require("autocast.core").catch_stop_signals() end
  local ok, result = pcall(require("autocast.core").in_c_locale, dispatch, arguments)
  if ok then return result or 0 end
  local status = require("autocast.core").status_of(result) or require("autocast.base.errors").FAILED
  return require("autocast.base.ranks").exit(status, tostring(result), report)
end
