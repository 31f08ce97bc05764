-- The copies that a run folder keeps of its config and of the user's Lua code. For rank 0.
local config = require "autocast.config"
local core = require "autocast.core"
local earlier = require "autocast.run.earlier"
local log = require "autocast.base.log"

local texts = {}

---@param folder ac.Folder
local function keep_training_config(folder)
  for _, ending in ipairs { "source.lua", "lua" } do
    local from = "config." .. ending
    if folder:has(from) then earlier.replace(folder, "config.train." .. ending, core.read_text(folder:file(from))) end
  end
  log.say("kept the config that this folder's model was trained with as %s", folder:file "config.train.lua")
end

---@param plan ac.Plan
---@param folder ac.Folder
---@param origin ac.ConfigFile
function texts.write_configs(plan, folder, origin)
  local is_saved_config = folder:has "config.lua" and core.read_text(folder:file "config.lua") == origin.text
  if config.borrows(plan.config) and folder.stages.train and not folder:has "config.train.lua" then
    keep_training_config(folder)
  end
  if origin.text and not is_saved_config then earlier.replace(folder, "config.source.lua", origin.text) end
  local text = config.text(plan.config)
  if is_saved_config and origin.text ~= text then
    earlier.replace(folder, "config.previous.lua", origin.text)
    folder.written["config.lua"] = core.digest_whole_file(folder:file "config.lua")
  end
  earlier.replace(folder, "config.lua", text)
end

-- A checkpoint is of no use without the code of its networks, so that of a training is never replaced.
---@param folder ac.Folder
---@param sources string[]
---@param is_for_training boolean
function texts.copy_code(folder, sources, is_for_training)
  local taken, is_kept = {}, not is_for_training and (folder.stages.train or folder.stages.autoencoder)
  for _, path in ipairs(sources) do
    local name = "code/" .. path:match "[^/]*$"
    while taken[name] do
      name = name:gsub("^code/", "code/_")
    end
    taken[name] = true
    if core.stamp_file(path) and not (is_kept and folder:has(name)) then
      earlier.replace(folder, name, core.read_text(path))
    end
  end
end

return texts
