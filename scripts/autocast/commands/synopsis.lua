-- The summary of commands, taken apart for the man page and for the shell's completion.
local usage = require "autocast.commands.usage"

---@class ac.Synopsis
---@field name string? of the command; nil for the prompt
---@field form string what follows `autocast`
---@field help string

---@type { commands: ac.Synopsis[], notes: string[] }
local synopsis = { commands = {}, notes = {} }

for line in usage:gsub("^usage:[^\n]*", ""):gmatch "[^\n]+" do
  local rest, last = line:match "^  autocast(.*)", synopsis.commands[#synopsis.commands]
  if rest then
    local form, help = (rest .. "  "):match "^(.-)  +(.-) *$"
    table.insert(synopsis.commands, { name = form:match "%S+", form = form:sub(2), help = help })
  elseif line:find "^ " then
    last.help = (last.help .. line:gsub("^ +", " ")):match "%S.*"
  else
    table.insert(synopsis.notes, line)
  end
end

return synopsis
