-- The prompt's history file. Lines are appended as they are typed, so prompts that run side by side lose none.
local core = require "autocast.core"

local history = { LINES = 1000 }

---@return string? path nil if none is to be kept
local function locate()
  local chosen, state, home = os.getenv "AUTOCAST_HISTORY", os.getenv "XDG_STATE_HOME", os.getenv "HOME"
  if chosen then return chosen ~= "" and chosen or nil end
  if state and state:sub(1, 1) == "/" then return state .. "/autocast/history" end
  return home and home ~= "" and home .. "/.local/state/autocast/history" or nil
end

-- The newest lines. A file that has grown to twice their number is cut down to them.
---@param path string
---@return string[]
local function recall(path)
  local file, lines = io.open(path), {}
  if not file then return lines end
  local size = file:seek "end" or 0
  local text = file:seek "set" and file:read(math.min(size, 2 ^ 26)) or ""
  file:close()
  for line in text:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  local newest = table.move(lines, math.max(#lines - history.LINES + 1, 1), #lines, 1, {})
  if #lines > 2 * history.LINES then pcall(core.write_text, path, table.concat(newest, "\n") .. "\n") end
  return newest
end

-- Gives the editor the lines of earlier runs, and returns a function that adds one.
---@param editor { remember: fun(self: any, line: string) }
---@return fun(line: string)
function history.open(editor)
  local path, last = locate(), nil
  for _, line in ipairs(path and recall(path) or {}) do
    editor:remember(line)
    last = line
  end
  return function(line)
    if line == last or not line:match "%S" then return end
    editor:remember(line)
    last = line
    if not path then return end
    pcall(core.make_folder, path:match "^(.+)/" or ".")
    local file, problem = io.open(path, "a")
    if file then
      file:write(line, "\n")
      problem = select(2, file:close())
    end
    if not problem then return end
    io.stderr:write("warning: history is not being saved (", problem, "); set AUTOCAST_HISTORY to another file\n")
    path = nil
  end
end

return history
