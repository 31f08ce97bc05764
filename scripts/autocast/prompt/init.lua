-- The prompt: reads statements from a terminal or a pipe, runs them, and prints their values.
local Session = require "autocast.prompt.session"
local ac = require "autocast"
local complete = require "autocast.prompt.complete"
local core = require "autocast.core"
local history = require "autocast.prompt.history"
local log = require "autocast.base.log"
local manual = require "autocast.prompt.manual"
local pretty = require "autocast.base.pretty"

local HOME = debug.getinfo(1, "S").source:match "^(.*/)prompt/" or "@autocast"
local MOST_CALLERS = 8

-- The message, and the user's own lines that led to it.
---@param problem any
---@return string
local function with_callers(problem)
  local lines, first = { pretty.text(problem) }, true
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if not frame or #lines > MOST_CALLERS then break end
    if frame.currentline > 0 and frame.source:sub(1, #HOME) ~= HOME then
      local line = ("  called from %s:%d"):format(frame.short_src, frame.currentline)
      local nameless = frame.what == "main" and frame.source == "=stdin" and frame.currentline == 1
      if not first and not nameless and line ~= lines[#lines] then lines[#lines + 1] = line end
      first = false
    end
  end
  return table.concat(lines, "\n")
end

---@param ... any
local function print_values(...)
  local texts, gap = {}, "\t"
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    texts[i] = manual.signature(value) or pretty.text(value)
    if texts[i]:find "\n" then gap = "\n" end
  end
  if #texts > 0 then io.stdout:write(table.concat(texts, gap), "\n") end
end

---@param chunk function?
---@param problem string? why there is no chunk
local function execute(chunk, problem)
  local ok = false
  if chunk then
    ok, problem = core.interruptible(function() print_values(chunk()) end, with_callers)
  end
  io.stdout:flush()
  log.finish() -- an interrupted call may have left its progress bar
  if not ok then io.stderr:write(tostring(problem), "\n") end
end

local function catch_interrupts()
  core.catch_interrupts()
  for _, name in ipairs { "create", "wrap" } do
    local start = coroutine[name]
    rawset(coroutine, name, function(body)
      return start(type(body) ~= "function" and body or function(...)
        core.watch_coroutine()
        return body(...)
      end)
    end)
  end
end

-- A reader gives a line, false if the statement is abandoned, or nil at the end.
---@param session ac.Session
---@return fun(continued: boolean): string|false|nil
local function terminal_reader(session)
  local editor = require("autocast.editor").new(history.LINES)
  local remember = history.open(editor)
  ---@param text string
  local function completer(text) return complete.respond(text, session, core.terminal_width(0) or 80) end
  catch_interrupts()
  io.stderr:write(("%s on %s. Try help(). Tab completes, Ctrl-C interrupts, Ctrl-D leaves.\n"):format(ac, _VERSION))
  return function(continued)
    local line = editor:read(continued and ">> " or "> ", completer)
    if line then remember(line) end
    return line
  end
end

---@return integer status
return function()
  if rawget(_G, "ac") == nil then rawset(_G, "ac", ac) end
  if rawget(_G, "help") == nil then rawset(_G, "help", manual.help) end
  local session, on_terminal = Session.new(), core.terminal_width(0) ~= nil
  local read = on_terminal and terminal_reader(session) or function() return io.stdin:read() end
  local lines_read = 0
  local code, first_line, unfinished
  while true do
    local line = read(code ~= nil)
    lines_read = lines_read + 1
    if line then
      first_line = code and first_line or on_terminal and 1 or lines_read
      code = code and code .. "\n" .. line or line
      local chunk, problem, incomplete = session:compile(code, first_line)
      unfinished = incomplete and problem
      if not incomplete then
        code = nil
        execute(chunk, problem)
      end
    elseif line == nil then
      if code then execute(nil, unfinished) end
      return 0
    else
      code = nil
    end
  end
end
