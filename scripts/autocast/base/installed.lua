-- Where a file of the source tree lies on this machine, for messages that name an example or a page of the manual.
local core = require "autocast.core"

local FOLDERS = { configs = "share/autocast", docs = "share/doc/autocast" }

---@param name string such as "configs/quickstart.lua" or "docs/lua.md"
---@return string path its installed copy, or else the name itself
return function(name)
  local prefix = debug.getinfo(1, "S").source:match "^@(.*)/share/lua/5%.4/autocast/"
  local path = prefix and ("%s/%s/%s"):format(prefix, FOLDERS[name:match "^[^/]*"], name)
  return path and core.exists(path) and path or name
end
