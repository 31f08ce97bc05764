-- ac.load: the model in a checkpoint, if any network of it that is written in Lua still has the code that it had.
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local errors = require "autocast.base.errors"
local log = require "autocast.base.log"

---@param path string
---@param is_allowed boolean
local function check_code(path, is_allowed)
  local attributes = core.hdf5_attributes(core.expand_home(path, "checkpoint"))
  local architecture = core.from_json(attributes.architecture)
  for _, part in ipairs { "encoder", "processor" } do
    local name, before = architecture[part] and architecture[part].type, attributes[part .. "_code"]
    if before and before ~= dependencies.built_with[part .. "/" .. name] then
      local change = ("the Lua code of the %s %q is not that which %s was trained with"):format(part, name, path)
      if not is_allowed then
        errors.refuse(
          "%s; use the copy in its run folder's code/, or set other_code = true if the weights suit this code too",
          change
        )
      end
      log.finding(change)
    end
  end
end

---@param paths string|string[]
---@param options? { device?: string, other_grid?: boolean, other_code?: boolean, processor?: table }
---@return ac.Model
return function(paths, options)
  local model = core.load(paths, options)
  if not next(dependencies.built_with) then return model end
  for _, path in ipairs(type(paths) == "table" and paths or { paths }) do
    check_code(tostring(path), options ~= nil and options.other_code == true)
  end
  return model
end
