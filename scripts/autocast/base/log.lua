-- The log and progress, on standard error and in the run's log.txt. A terminal gets a bar; anything else plain lines.
local core = require "autocast.core"
local findings = require "autocast.base.findings"
local watch = require "autocast.base.watch"

local log = {}

local file ---@type file*?
local waiting ---@type string[]? lines for a file that is not open yet
local bar_shown = false
local leaders_file ---@type string? the path of a log that rank 0 writes
log.silent = false -- on all ranks but the first, while they work together

---@param text string
local function record(text)
  local line = os.date "!%Y-%m-%dT%H:%M:%SZ " .. text .. "\n"
  if file then
    file:write(line)
    file:flush()
  elseif waiting then
    waiting[#waiting + 1] = line
  end
end

local function clear_bar()
  if bar_shown then io.stderr:write "\r\27[K" end
  bar_shown = false
end

---@param text string
function log.line(text)
  if log.silent then return end
  clear_bar()
  io.stderr:write(text, "\n")
  record(text)
end

---@param format string
---@param ... any
function log.say(format, ...) log.line(format:format(...)) end

-- A reason to doubt the results of a run.
---@param text string
function log.finding(text)
  findings.add(text)
  log.line("warning: " .. text)
end

-- Calls a function, and drops the lines that it logs.
---@param action function
---@return any result its first
function log.quietly(action, ...)
  local was_silent = log.silent
  log.silent = true
  local ok, result = pcall(action, ...)
  log.silent = was_silent
  if not ok then error(result, 0) end
  return result
end

-- Keeps lines from now on, for the file that `open` will name.
function log.begin() waiting = {} end

---@param path string
function log.open(path)
  leaders_file = log.silent and path or nil
  file = not leaders_file and io.open(path, "a") or nil
  if file then file:write(table.concat(waiting or {})) end
  waiting = nil
  if not file and not leaders_file then log.say("warning: cannot write %s, so this run has no log", path) end
end

---@param last_words? string for the file alone
function log.finish(last_words)
  clear_bar()
  if last_words then record(last_words) end
  if file then file:close() end
  file, waiting, leaders_file = nil, nil, nil
end

-- For the rank that ends the job. Rank 0 will not hear of it, so this is the one line that another rank may write.
---@param last_words string
function log.abandon(last_words)
  file = file or leaders_file and io.open(leaders_file, "a") or nil
  clear_bar()
  io.stderr:write(last_words .. "\n")
  log.finish(last_words)
end

---@param seconds number
---@return string
function log.duration(seconds)
  if seconds < 0.9995 then return ("%.3g ms"):format(seconds * 1000) end
  if seconds < 59.95 then return ("%.1f s"):format(seconds) end
  local whole = math.floor(seconds + 0.5)
  if whole < 3600 then return ("%d min %02d s"):format(math.floor(whole / 60), whole % 60) end
  return ("%d h %02d min"):format(math.floor(whole / 3600), math.floor(whole % 3600 / 60))
end

---@type table? the one in progress: its name and counts, and when it was started, drawn and logged
local task

---@param width integer
---@param name string
---@param share number
---@param text string
local function draw_bar(width, name, share, text)
  local room = math.min(30, width - #name - #text - 6)
  local filled = math.floor(share * room + 0.5)
  local bar = room >= 5 and (" [%s%s]"):format(("#"):rep(filled), ("."):rep(room - filled)) or ""
  io.stderr:write("\r", (name .. bar .. " " .. text):sub(1, width - 1), "\27[K")
  bar_shown = true
end

---@param name string
---@param done integer
---@param total integer
---@param detail? string
function log.progress(name, done, total, detail)
  if log.silent then return end
  local now = core.clock()
  if not task or task.name ~= name or task.total ~= total or done < task.done then
    task = { name = name, total = total, first = done, done = done, started = now, drawn = now, logged = now }
  end
  task.done = done
  local elapsed, finished = now - task.started, done >= total
  if done == task.first or (not finished and now - task.drawn < 0.1) then return end
  local rate = (done - task.first) / math.max(elapsed, 1e-9)
  local timing = finished and "in " .. log.duration(elapsed)
    or log.duration(math.max((total - done) / rate, 1)) .. " left"
  local speed = rate >= 100 and ("%.0f/s"):format(rate) or ("%.3g/s"):format(rate)
  local text = ("%d/%d  %s%s  %s"):format(done, total, detail and detail .. "  " or "", speed, timing)
  local width = os.getenv "TERM" ~= "dumb" and core.terminal_width(2)
  task.drawn = now
  if finished then
    task = nil
    if detail or elapsed >= 1 or bar_shown then log.say("%s: %s", name, text) end
    return
  end
  if now - task.logged >= math.min(5 + elapsed / 10, 60) then
    task.logged = now
    local emit = width and record or log.line
    emit(name .. ": " .. text)
  end
  if width then draw_bar(width, name, done / total, text) end
end

log.OBSERVER = {
  line = log.line,
  finding = log.finding,
  progress = log.progress,
  input = watch.note_file,
  check_inputs = watch.check,
}
core.observe(log.OBSERVER)

return log
