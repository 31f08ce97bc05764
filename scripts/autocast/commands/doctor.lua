-- `autocast doctor`: shows the build and its devices, and checks one device against the CPU.
local core = require "autocast.core"
local log = require "autocast.base.log"

-- A device that has broken down fails every case in the same way.
local MOST_LISTED = 10

local function list_devices()
  local plugins = core.plugins()
  print("plug-ins: " .. (#plugins > 0 and table.concat(plugins, ", ") or "none"))
  print "devices:"
  local kinds = { "cpu", "cuda" }
  for _, kind in ipairs(plugins) do
    if kind ~= "cuda" and kind ~= "mpi" and kind ~= "grib" then kinds[#kinds + 1] = kind end
  end
  for _, kind in ipairs(kinds) do
    local ok, name, description = pcall(core.describe_device, kind)
    print(("  %s: %s"):format(ok and name or kind, ok and description or name))
  end
end

---@param row { name: string, cases: integer, skipped: integer, worst: number, failures: string[] }
local function print_family(row)
  local verdict = #row.failures > 0 and ("%d FAILED"):format(#row.failures) or row.cases > 0 and "ok" or "skipped"
  print(("  %-16s %5d  %11.1e  %s"):format(row.name:gsub("_", " "), row.cases, row.worst, verdict))
  for i = 1, math.min(#row.failures, MOST_LISTED) do
    print("    " .. row.failures[i])
  end
  if #row.failures > MOST_LISTED then print(("    and %d more"):format(#row.failures - MOST_LISTED)) end
  io.stdout:flush()
end

---@param wanted string a device's name, or "auto"
---@param quick boolean
return function(wanted, quick)
  print(core.describe_build())
  list_devices()
  local device, description = core.describe_device(wanted)
  print(("checking %s (%s)%s"):format(device, description, quick and ", with a sample of the cases" or ""))
  print(("  %-16s %5s  %11s"):format("family", "cases", "worst error"))
  io.stdout:flush()
  local started, cases, skipped = core.clock(), 0, 0
  core.check_device(device, quick, function(row)
    cases, skipped = cases + row.cases, skipped + row.skipped
    print_family(row)
    return true
  end)
  if device == "cpu" then print(("%d cases were skipped, which only compare a device with the CPU"):format(skipped)) end
  print(("all %d cases passed on %s, in %s"):format(cases, device, log.duration(core.clock() - started)))
end
