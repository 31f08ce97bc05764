-- Keeps a file that is in a command's way, beside its place, as NAME.old-1, NAME.old-2 and so on.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local log = require "autocast.base.log"

local aside = {}

---@param path string
---@param most integer bytes
---@return string? its beginning; nil if it is no file that can be read
local function head_of(path, most)
  local file = io.open(path, "rb")
  if not file then return nil end
  local text, problem = file:read(most)
  file:close()
  return text or not problem and "" or nil
end

-- Whether writing `text` there would lose nothing: there is no file, or it has just that text or the beginning of it.
---@param path string
---@param text string
---@return boolean
function aside.is_within(path, text)
  if not core.exists(path) then return true end
  local head = head_of(path, #text + 1)
  return head ~= nil and text:sub(1, #head) == head
end

---@param path string
function aside.move(path)
  local number = 1
  while core.exists(path .. ".old-" .. number) do
    number = number + 1
  end
  local kept = path .. ".old-" .. number
  local moved, reason = os.rename(path, kept)
  if not moved then errors.fail("cannot move %s out of the way (%s); move it yourself", path, reason) end
  log.say("kept the earlier %s as %s", path, kept)
end

-- For a file that several jobs may find in their way at once. One that moved it could take another's new file instead.
---@param path string
---@param text string what it held
function aside.copy(path, text)
  local number = 1
  while not aside.is_within(path .. ".old-" .. number, text) do
    number = number + 1
  end
  local kept = path .. ".old-" .. number
  local ok, problem = pcall(core.write_text, kept, text)
  if not ok and head_of(kept, #text + 1) ~= text then error(problem, 0) end
  log.say("kept the earlier %s as %s", path, kept)
end

-- Writes a file, and keeps any other that has its name.
---@param path string
---@param text string
function aside.write(path, text)
  if not aside.is_within(path, text) then aside.move(path) end
  core.write_text(path, text)
end

return aside
