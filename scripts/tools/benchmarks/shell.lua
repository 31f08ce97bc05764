-- Running other programs, for the benchmarks.
local shell = {}

shell.FAILED, shell.REFUSED = 1, 2

---@param status integer
---@param format string
function shell.quit(status, format, ...)
  io.stderr:write("error: ", format:format(...), "\n")
  os.exit(status, true)
end

---@param word string
---@return string
function shell.quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

---@param ... string
---@return string
function shell.join(...)
  local words = { ... }
  for i, word in ipairs(words) do
    words[i] = shell.quote(word)
  end
  return table.concat(words, " ")
end

-- Ends the benchmark if the command fails.
---@param command string
---@return string
function shell.output_of(command)
  local process = assert(io.popen(command))
  local output = process:read "a"
  local ok, how, code = process:close()
  if how == "exit" and code == shell.REFUSED then os.exit(shell.REFUSED, true) end -- it has said why
  if not ok then shell.quit(shell.FAILED, "this command ended with %s %d: %s", how, code, command) end
  return (output:gsub("%s+$", ""))
end

-- Gives a command its settings as key=value, and reads its results in the same form.
---@param command string
---@param settings table<string, string|number>
---@return table
function shell.measure(command, settings)
  for _, key in ipairs(require("autocast.base.tables").keys(settings)) do
    command = command .. " " .. shell.quote(key .. "=" .. settings[key])
  end
  local result = {}
  for key, value in shell.output_of(command):gmatch "([%w_]+)=([^\n]*)" do
    result[key] = tonumber(value) or value
  end
  for _, key in ipairs { "version", "parameters", "memory", result.whole and "whole" or "forward" } do
    if not result[key] then shell.quit(shell.FAILED, "this command did not report its %s: %s", key, command) end
  end
  return result
end

local guards = {}

-- Calls `action` with a folder that is removed when the benchmark ends, however it does.
---@param action fun(folder: string, ...): any
---@return any
function shell.in_new_folder(action, ...)
  local folder = shell.output_of "mktemp -d"
  guards[#guards + 1] = setmetatable({}, { __gc = function() os.execute("rm -r " .. shell.quote(folder)) end })
  return action(folder, ...)
end

return shell
