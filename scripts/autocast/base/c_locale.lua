-- Lua formats numbers and orders text as the locale says, and a script or a host program may have set one. Whatever
-- writes a file, takes a digest or prints an object is therefore wrapped by this.
local core = require "autocast.core"

---@generic F: function
---@param action F
---@return F the same, but it runs in the C locale
return function(action)
  return function(...) return core.in_c_locale(action, ...) end
end
