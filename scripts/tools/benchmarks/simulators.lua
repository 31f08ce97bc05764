-- `scripts/bench simulators`: CPU seconds for a trajectory of each simulator at its defaults, redraws included.
-- scripts/bench starts this on one thread.
local ac = require "autocast"

local USAGE = [[
usage: scripts/bench simulators [--trajectories N]
Prints CPU seconds per trajectory (321 frames of 64 x 64), averaged over N trajectories, 6 by default.
Fails if a simulator takes more than a fifth of the time recorded for autosim, which is not run here.]]

-- autosim's are wall seconds on one thread of a busy AMD EPYC host, at its commit 8fee136.
local SYSTEMS = {
  { type = "advection_diffusion", autosim = 2.4 },
  { type = "gray_scott", autosim = 6.5 },
  { type = "reaction_diffusion", autosim = 7.0 },
  { type = "navier_stokes", autosim = 4.8 },
  { type = "shallow_water", autosim = 48 },
  { type = "gross_pitaevskii", variant = "wake", autosim = 20 },
  { type = "gross_pitaevskii", variant = "lattice", autosim = 58 },
}

if arg[1] == "--help" or arg[1] == "-h" then
  print(USAGE)
  os.exit(0)
end
local count = #arg == 0 and 6 or #arg == 2 and arg[1] == "--trajectories" and math.tointeger(arg[2]) or 0
if count < 1 then
  io.stderr:write("error: expected no arguments, or --trajectories and an integer of at least 1\n", USAGE, "\n")
  os.exit(2)
end

local all_met = true
print(("%-26s %8s %8s %8s"):format("simulator", "seconds", "autosim", "ratio"))
for _, system in ipairs(SYSTEMS) do
  local simulator = { type = system.type, variant = system.variant, trajectories = count }
  local source = ac.open { simulator = simulator }
  local start = os.clock()
  source:read(1, 1, 1) -- simulates them all
  local seconds = (os.clock() - start) / count
  local ratio, name = system.autosim / seconds, system.type .. " " .. (system.variant or "")
  all_met = all_met and ratio >= 5
  print(("%-26s %8.2f %8.1f %8.1f%s"):format(name, seconds, system.autosim, ratio, ratio >= 5 and "" or "  too slow"))
  collectgarbage()
end
os.exit(all_met and 0 or 1)
