-- `scripts/bench scaling`: how an evaluation's time and memory grow with its size, and how soon a forecast starts.
-- Each job is a fresh process. scripts/bench starts this with the project's root and the program.
local root, program = arg[1], arg[2]
package.path = package.path .. ";" .. root .. "/scripts/tools/?.lua"

local ac = require "autocast"
local shapes = require "benchmarks.shapes"
local shell = require "benchmarks.shell"
local statistics = require "benchmarks.statistics"
local workloads = require "benchmarks.workloads"

local ROUNDS = 3
-- More leads than diagnostics.h5 keeps of its example.
local BASE = { members = 2, leads = 30, grid = "64x64" }
local LARGER = { { "members", 20 }, { "leads", 300 }, { "grid", "160x256" } }

---@param folder string
---@param name string
---@param change? { [1]: string, [2]: any }
---@return table results
local function evaluate(folder, name, change)
  local settings = { task = "ensemble", device = "cpu", precision = "float32", data = folder .. "/frames.h5" }
  for _, part in ipairs { workloads[name], BASE, change and { [change[1]] = change[2] } or {} } do
    for key, value in pairs(part) do
      settings[key] = value
    end
  end
  ac.write(settings.data, { data = ac.randn(shapes.fields(settings, 1, settings.leads + 3), { seed = 1 }) })
  return shell.measure(shell.join(program, "lua", root .. "/scripts/tools/benchmarks/ours.lua"), settings)
end

---@param folder string
---@param name string
local function print_scaling(folder, name)
  local times, memories = { {}, {}, {} }, { {}, {}, {} }
  for round = 1, ROUNDS do
    local base = evaluate(folder, name)
    for i, change in ipairs(LARGER) do
      local larger = evaluate(folder, name, change)
      times[i][round], memories[i][round] = larger.stage / base.stage, larger.memory / base.memory
    end
  end
  for i, change in ipairs(LARGER) do
    local line = "%-4s with 10 times the %-7s takes %5.2f times as long and %.2f times the memory"
    print(line:format(name, change[1], statistics.median(times[i]), statistics.median(memories[i])))
  end
end

---@param label string
---@param command fun(round: integer): string
local function print_time(label, command)
  local times = {}
  for round = 1, 11 do
    local line, start = command(round), ac.clock()
    shell.output_of(line)
    times[round] = 1000 * (ac.clock() - start)
  end
  print(("%s: %.0f ms"):format(label, statistics.median(times)))
end

---@param folder string
local function print_start_up(folder)
  local w, data = workloads.fno, folder .. "/data.h5"
  ac.write(data, { data = ac.randn({ 1, 8, 64, 64, w.channels }, { seed = 1 }) })
  require("autocast.base.log").line = function() end ---@diagnostic disable-line: duplicate-set-field
  ac.run({
    output = folder .. "/model",
    data = { path = data, split = { train = { 1, 8 } } },
    processor = { type = "fno", modes = { w.modes, w.modes }, width = w.width, layers = w.layers },
    train = { steps = 1, batch_size = 1 },
  })
  local config = "return { checkpoint = %q, data = { path = %q }, forecast = { leads = 1 } }"
  require("autocast.core").write_text(folder .. "/job.lua", config:format(folder .. "/model/checkpoints/best.h5", data))
  print_time("autocast --version", function() return shell.join(program, "--version") end)
  print_time(
    "autocast run, from a checkpoint of fno to one lead in forecast.nc",
    function(round)
      return shell.join(program, "run", folder .. "/job.lua", "output=" .. folder .. "/" .. round) .. " 2>&1"
    end
  )
end

if arg[3] then
  print "usage: scripts/bench scaling\nTimes start-up, and evaluations with ten times the members, leads or points."
  os.exit(arg[3] == "--help" and 0 or 2)
end
shell.in_new_folder(print_start_up)
shell.in_new_folder(print_scaling, "fno")
shell.in_new_folder(print_scaling, "unet")
