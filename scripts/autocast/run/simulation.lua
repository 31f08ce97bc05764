-- Where simulated trajectories are kept, so that they are computed once.
local code_digest = require "autocast.run.code_digest"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"

local simulation = {}

-- A name for all that a simulator's values depend on: its options, and its Lua code or our version.
---@param simulator table|string as in data.simulator
---@return string
function simulation.key(simulator)
  local options = core.check_simulator(simulator)
  local definition = dependencies.scripted["simulator/" .. options.type]
  return options.type .. "-" .. code_digest({ options, core.version, definition }, definition ~= nil)
end

---@param data table that a source was opened with
---@param fallback? string a folder, for when there is no data.simulator_cache
---@return string? folder of its trajectories, if it is simulated and they are not to stay in memory
function simulation.folder(data, fallback)
  local folder = data.simulator_cache and core.expand_home(data.simulator_cache, "data.simulator_cache") or fallback
  return data.simulator and folder and folder .. "/" .. simulation.key(data.simulator) or nil
end

-- Has a source keep its trajectories there.
---@param source ac.Source
---@param data table
---@param fallback? string
---@return ac.Source source
function simulation.keep(source, data, fallback)
  local folder = simulation.folder(data, fallback)
  if folder then core.keep_simulated(source, folder) end
  return source
end

return simulation
