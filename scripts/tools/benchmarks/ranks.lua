-- `scripts/bench ranks`: two one-thread ranks against two independent one-thread processes, with the same work for each
-- process. scripts/bench starts this with the project's root and the program before the user's arguments.
local root, program = arg[1], arg[2]
package.path = package.path .. ";" .. root .. "/scripts/tools/?.lua"

local ac = require "autocast"
local shapes = require "benchmarks.shapes"
local shell = require "benchmarks.shell"
local statistics = require "benchmarks.statistics"
local workloads = require "benchmarks.workloads"

local USAGE = [[
usage: scripts/bench ranks [WORKLOAD] [--rounds N]
Times two one-thread ranks against two independent processes, on training and on an ensemble forecast.
The workload is fno (the default), fno-large or fno-tiny, with 5 rounds. MPIEXEC replaces the launcher, mpiexec.]]
local STAGES = { "train", "forecast" }
local quit, quote = shell.quit, shell.quote

local name, rounds = "fno", 5
local arguments = { table.unpack(arg, 3) }
while #arguments > 0 do
  local argument = table.remove(arguments, 1)
  if argument == "--help" or argument == "-h" then
    print(USAGE)
    os.exit(0)
  elseif argument == "--rounds" then
    rounds = math.tointeger(table.remove(arguments, 1) or "") or 0
    if rounds < 1 then quit(2, "--rounds: expected an integer of at least 1") end
  elseif argument == "fno" or argument == "fno-large" or argument == "fno-tiny" then
    name = argument
  else
    quit(2, "unknown workload or option %q\n%s", argument, USAGE)
  end
end

local folder = assert(io.popen "mktemp -d"):read "l"
local function remove_folder() os.execute("rm -rf " .. quote(folder)) end

-- Runs one job for each launcher, all at once.
---@param launchers string[]
---@param ranks integer of each job
---@return table<string, number> by stage, the processes' shares of work done per second; and the `parameters`
local function measure(launchers, ranks)
  local jobs, rates = {}, { train = 0, forecast = 0 }
  for i, launcher in ipairs(launchers) do
    local script = quote(root .. "/scripts/tools/benchmarks/ranks_job.lua")
    local command = "cd %s && rm -rf run%d && OMP_NUM_THREADS=1 %s %s lua %s %s %d run%d </dev/null"
    jobs[i] = assert(io.popen(command:format(quote(folder), i, launcher, quote(program), script, name, ranks, i)))
  end
  for _, job in ipairs(jobs) do
    local output = job:read "a"
    if not job:close() then
      remove_folder()
      quit(1, "a job failed; see above")
    end
    for _, stage in ipairs(STAGES) do
      rates[stage] = rates[stage] + ranks / tonumber(output:match(stage .. "=(%S+)"))
    end
    rates.parameters = tonumber(output:match "parameters=(%d+)")
  end
  return rates
end

local w = workloads[name]
local tensors = {} ---@type table
tensors.data = ac.randn(shapes.fields(w, 1, 4 * w.batch + 1), { seed = 1 })
ac.write(folder .. "/data.h5", tensors)
local launcher = (os.getenv "MPIEXEC" or "mpiexec") .. " -n 2"
local results = {}
for round = 1, rounds do
  io.stderr:write(("%s: round %d of %d\n"):format(name, round, rounds))
  results[round] = { apart = measure({ "", "" }, 1), together = measure({ launcher }, 2) }
end
remove_folder()

local ROW = "%-8s  %14s  %8s  %10s  %s"
print(("%s; two processes of one thread; rounds: %d; autocast %s"):format(name, rounds, ac.version))
print(ROW:format("median", "independent, s", "ranks, s", "throughput", "range"))
for _, stage in ipairs(STAGES) do
  local apart, together, ratios = {}, {}, {}
  for i, result in ipairs(results) do
    apart[i], together[i] = 2 / result.apart[stage], 2 / result.together[stage]
    ratios[i] = 100 * apart[i] / together[i]
  end
  table.sort(ratios)
  local function median(format, values) return format:format(statistics.median(values)) end
  local range = ("%.1f%% to %.1f%%"):format(ratios[1], ratios[#ratios])
  print(ROW:format(stage, median("%.3f", apart), median("%.3f", together), median("%.1f%%", ratios), range))
end
local parameters = results[1].together.parameters
print(("a training step sums %d bytes over the ranks: 4 for each of %d parameters"):format(4 * parameters, parameters))
