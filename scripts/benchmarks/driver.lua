-- Runs autocast and its peer in turn, each in a fresh process, and prints the comparison. scripts/bench starts this,
-- with the project's root before the user's arguments.
local root = arg[1]
package.path = package.path .. ";" .. root .. "/scripts/?.lua"

local statistics = require "benchmarks.statistics"
local workloads = require "benchmarks.workloads"

---@class bench.Options
---@field names string[] of workloads
---@field rounds integer
---@field threads integer

---@class bench.Result
---@field version string
---@field parameters integer
---@field forward number
---@field step number
---@field memory number

---@alias bench.Round { ours: bench.Result, peer: bench.Result }

local FAILED, REFUSED = 1, 2
local MEASURES = {
  { key = "forward", label = "forward, ms" },
  { key = "step", label = "training step, ms" },
  { key = "memory", label = "peak memory, MB" },
}
-- Otherwise glibc returns every large tensor to the system, and the peer spends its time on page faults.
local PEER_ENVIRONMENT = "MALLOC_MMAP_THRESHOLD_=4294967296 MALLOC_TRIM_THRESHOLD_=4294967296"

---@param status integer
---@param format string
local function quit(status, format, ...)
  io.stderr:write("error: ", format:format(...), "\n")
  os.exit(status)
end

---@param map table<string, any>
---@return string[]
local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---@param word string
---@return string
local function quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

---@param command string
---@return string output
local function run(command)
  local process = assert(io.popen(command))
  local output = process:read "a"
  local ok, how, code = process:close()
  if how == "exit" and code == REFUSED then os.exit(REFUSED) end -- it has said why
  if not ok then quit(FAILED, "this command ended with %s %d: %s", how, code, command) end
  return (output:gsub("%s+$", ""))
end

local USAGE = ([[
usage: scripts/bench [WORKLOAD ...] [--rounds N] [--threads N]
Times autocast against PyTorch. Workloads: %s; by default fno.
  --rounds N   runs of each side, 5 by default
  --threads N  for both sides; by default OMP_NUM_THREADS, or every core
AUTOCAST_PEER_PYTHON names a Python with neuraloperator 2.0. Without it, one is found or made.]]):format(
  table.concat(sorted_keys(workloads), ", ")
)

---@param arguments string[]
---@return bench.Options
local function parse_options(arguments)
  local options = { names = {}, rounds = 5, threads = math.tointeger(run "nproc") }
  while #arguments > 0 do
    local argument = table.remove(arguments, 1)
    if argument == "--help" or argument == "-h" then
      print(USAGE)
      os.exit(0)
    elseif argument == "--rounds" or argument == "--threads" then
      local text = table.remove(arguments, 1) or "nothing"
      local count = math.tointeger(text) or 0
      if count < 1 or count > 1024 then
        quit(REFUSED, "%s: expected an integer from 1 to 1024, got %s", argument, text)
      end
      options[argument:sub(3)] = count
    elseif workloads[argument] then
      table.insert(options.names, argument)
    else
      quit(REFUSED, "unknown workload or option %q\n%s", argument, USAGE)
    end
  end
  if #options.names == 0 then options.names = { "fno" } end
  return options
end

---@param command string
---@param workload bench.Workload
---@return bench.Result
local function measure(command, workload)
  for _, key in ipairs(sorted_keys(workload)) do
    command = ("%s %s=%d"):format(command, key, workload[key])
  end
  local result = {}
  for key, value in run(command):gmatch "(%w+)=([^\n]*)" do
    result[key] = tonumber(value) or value
  end
  for _, key in ipairs { "version", "parameters", "forward", "step", "memory" } do
    if not result[key] then quit(FAILED, "this command did not report its %s: %s", key, command) end
  end
  return result
end

---@param name string
---@param commands { ours: string, peer: string }
---@param count integer
---@return bench.Round[]
local function run_rounds(name, commands, count)
  local rounds = {}
  for index = 1, count do
    io.stderr:write(("%s: round %d of %d\n"):format(name, index, count))
    local ours = measure(commands.ours, workloads[name])
    local peer = measure(commands.peer, workloads[name])
    if ours.parameters ~= peer.parameters then
      quit(FAILED, "%s: our model has %d parameters, but the peer's has %d", name, ours.parameters, peer.parameters)
    end
    rounds[index] = { ours = ours, peer = peer }
  end
  return rounds
end

---@return string
local function cpu_name()
  for line in io.lines "/proc/cpuinfo" do
    local name = line:match "^model name%s*:%s*(.+)"
    if name then return name end
  end
  return run "uname -m"
end

local ROW = "%-10s  %10s  %-17s  %9s  %9s  %15s  %s"

-- Ratios are taken within a round, whose two runs met much the same load.
---@param name string
---@param rounds bench.Round[]
local function print_rows(name, rounds)
  for _, item in ipairs(MEASURES) do
    local ours, peer, ratios = {}, {}, {}
    for i, round in ipairs(rounds) do
      ours[i], peer[i] = round.ours[item.key], round.peer[item.key]
      ratios[i] = peer[i] / ours[i]
    end
    table.sort(ratios)
    print(
      ROW:format(
        name,
        rounds[1].ours.parameters,
        item.label,
        ("%.1f"):format(statistics.median(ours)),
        ("%.1f"):format(statistics.median(peer)),
        ("%.2f"):format(statistics.median(ratios)),
        ("%.2f to %.2f"):format(ratios[1], ratios[#ratios])
      )
    )
  end
end

local options = parse_options { table.unpack(arg, 2) }
local folder = root .. "/scripts/benchmarks/"
local python = run(quote(folder .. "find_python"))
local threads = ("OMP_NUM_THREADS=%d MKL_NUM_THREADS=%d"):format(options.threads, options.threads)
local commands = {
  ours = table.concat({ threads, quote(root .. "/build/bin/autocast"), "lua", quote(folder .. "ours.lua") }, " "),
  peer = table.concat({ threads, PEER_ENVIRONMENT, quote(python), quote(folder .. "peer.py") }, " "),
}

local results = {}
for i, name in ipairs(options.names) do
  results[i] = run_rounds(name, commands, options.rounds)
end

local first = results[1][1]
local heading = "%s; threads: %d; rounds: %d; %s against %s"
print(heading:format(cpu_name(), options.threads, options.rounds, first.ours.version, first.peer.version))
print(ROW:format("workload", "parameters", "median", "autocast", "peer", "peer / autocast", "range"))
for i, name in ipairs(options.names) do
  print_rows(name, results[i])
end
