-- Settings for `env` that preload the stand-ins of tests/support/cluster.
local building = require "building"
local t = require "testing"

local cluster = {}

---@param ... string the stand-ins' names
---@return string
function cluster.preload(...)
  building.skip_if_sanitized()
  local paths = {}
  for i, name in ipairs { ... } do
    paths[i] = ("%s/lib/libcluster_%s.so"):format(building.folder, name)
  end
  return "LD_PRELOAD=" .. t.quote(table.concat(paths, ":"))
end

return cluster
