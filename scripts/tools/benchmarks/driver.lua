-- Runs autocast and its peer in turn, each in a fresh process, and prints the comparison. scripts/bench starts this,
-- with the project's root, the program and the LD_LIBRARY_PATH for our side before the user's arguments.
local root, program, library_path = arg[1], arg[2], arg[3]
package.path = package.path .. ";" .. root .. "/scripts/tools/?.lua"

local shell = require "benchmarks.shell"
local statistics = require "benchmarks.statistics"
local workloads = require "benchmarks.workloads"

---@class bench.Options
---@field names string[] of workloads
---@field rounds integer
---@field threads integer
---@field batches integer[]
---@field device string
---@field precision string
---@field target? number
---@field python? string
---@field compile? integer
---@field profile? integer

---@class bench.Result
---@field version string
---@field card? string
---@field parameters integer
---@field memory number
---@field check? number a result that both sides must agree on
---@field peak? number the device's multiply-adds a second
---@field [string] number the milliseconds of each measure that the workload has; and as KEY_work, its multiply-adds

---@alias bench.Round { ours: bench.Result, peer: bench.Result }

local FAILED, REFUSED, quit, quote, run = shell.FAILED, shell.REFUSED, shell.quit, shell.quote, shell.output_of
local MEASURES = {
  { key = "forward", label = "forward, ms", has_target = true },
  { key = "step", label = "training step, ms", has_target = true },
  { key = "whole", label = "whole task, ms", has_target = true },
  { key = "memory", label = "peak memory, MB" },
}
-- Otherwise glibc returns every large tensor to the system, and the peer spends its time on page faults.
local PEER_ENVIRONMENT = "MALLOC_MMAP_THRESHOLD_=4294967296 MALLOC_TRIM_THRESHOLD_=4294967296"
local PRECISIONS = { float32 = true, tf32 = true, bfloat16 = true }
-- A GPU must raise its clocks, choose its algorithms and record its graphs; and its calls are too short to time singly.
local GPU_TIMING = { warm_up = 20, iterations = 7, calls = 10, seconds = 0 }

local USAGE = ([[
usage: scripts/bench [WORKLOAD ...] [OPTION ...]
Times autocast against PyTorch. Workloads: %s; by default fno.
  --device D     cpu by default. With cuda or cuda:N the peer takes the same card; otherwise the CPU
  --batch N      in place of the workload's batch size; may be repeated
  --precision P  float32 (the default), tf32 or bfloat16, for both sides
  --compile      also times the peer under torch.compile, and takes the faster. Some workloads always do on the CPU
  --profile      shows where our time and memory went
  --python PATH  runs the peer with this Python, as it is
  --rounds N     runs of each side, 5 by default
  --threads N    for both sides; by default OMP_NUM_THREADS, or every core
  --target R     fail unless every forward pass and training step is R times as fast as the peer's, or as
                 fast as the workload's own target asks, if that is less
Other benchmarks are `scripts/bench ranks`, `reading`, `scaling` and `simulators`; each has its own --help.
AUTOCAST_PEER_PYTHON names a Python with neuraloperator 2.0. Without it, one is found or made.]]):format(
  table.concat(require("autocast.base.tables").keys(workloads), ", ")
)

---@param option string
---@param text string
---@param most integer
---@return integer
local function parse_count(option, text, most)
  local count = math.tointeger(text) or 0
  if count < 1 or count > most then
    quit(REFUSED, "%s: expected an integer from 1 to %d, got %s", option, most, text)
  end
  return count
end

---@param arguments string[]
---@return bench.Options
local function parse_options(arguments)
  local options = { names = {}, batches = {}, device = "cpu", precision = "float32", rounds = 5 }
  options.threads = math.tointeger(run "nproc")
  local function value() return table.remove(arguments, 1) or "(nothing)" end
  while #arguments > 0 do
    local argument = table.remove(arguments, 1)
    if argument == "--help" or argument == "-h" then
      print(USAGE)
      os.exit(0)
    elseif argument == "--rounds" or argument == "--threads" then
      options[argument:sub(3)] = parse_count(argument, value(), 1024)
    elseif argument == "--compile" or argument == "--profile" then
      options[argument:sub(3)] = 1
    elseif argument == "--batch" then
      table.insert(options.batches, parse_count(argument, value(), 65536))
    elseif argument == "--device" then
      options.device = value()
      if options.device == "auto" or not options.device:match "^%l+:?%d*$" then
        quit(REFUSED, "--device: expected cpu, cuda or cuda:N, got %s", options.device)
      end
    elseif argument == "--precision" then
      options.precision = value()
      if not PRECISIONS[options.precision] then
        quit(REFUSED, "--precision: expected float32, tf32 or bfloat16, got %s", options.precision)
      end
    elseif argument == "--python" then
      options.python = value()
    elseif argument == "--target" then
      local text = value()
      options.target = tonumber(text) or 0
      if options.target <= 0 then quit(REFUSED, "--target: expected a number above 0, got %s", text) end
    elseif workloads[argument] then
      table.insert(options.names, argument)
    else
      quit(REFUSED, "unknown workload or option %q\n%s", argument, USAGE)
    end
  end
  if #options.names == 0 then options.names = { "fno" } end
  return options
end

---@param name string
---@param workload bench.Workload
---@param commands { ours: string, peer: string }
---@param count integer
---@return bench.Round[]
local function run_rounds(name, workload, commands, count)
  local rounds = {}
  for index = 1, count do
    io.stderr:write(("%s, batch %d: round %d of %d\n"):format(name, workload.batch, index, count))
    local ours = shell.measure(commands.ours, workload)
    local peer = shell.measure(commands.peer, workload)
    if ours.parameters ~= peer.parameters then
      quit(FAILED, "%s: our model has %d parameters, but the peer's has %d", name, ours.parameters, peer.parameters)
    end
    if ours.check and math.abs(ours.check / peer.check - 1) > 1e-4 then
      quit(FAILED, "%s: our result is %g, but the peer's is %g", name, ours.check, peer.check)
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

local ROW = "%-10s  %5s  %10s  %-17s  %9s  %9s  %15s  %-14s  %s"

---@param value number
---@return string
local function figure(value) return (value < 10 and "%.3f" or "%.1f"):format(value) end

---@param result bench.Result
---@return { key: string, label: string, has_target: boolean? }[]
local function measures_of(result)
  local present = {}
  for _, item in ipairs(MEASURES) do
    present[#present + 1] = result[item.key] and item
  end
  return present
end

-- Ratios are taken within a round, whose two runs met much the same load.
---@param name string
---@param batch integer
---@param rounds bench.Round[]
---@return number lowest of the median ratios that a target applies to
local function print_rows(name, batch, rounds)
  local lowest = math.huge
  for _, item in ipairs(measures_of(rounds[1].ours)) do
    local ours, peer, ratios, shares = {}, {}, {}, {}
    for i, round in ipairs(rounds) do
      ours[i], peer[i] = round.ours[item.key], round.peer[item.key]
      ratios[i] = peer[i] / ours[i]
      local work = round.ours[item.key .. "_work"]
      shares[i] = work and round.ours.peak and 1000 * work / ours[i] / round.ours.peak
    end
    table.sort(ratios)
    if item.has_target then lowest = math.min(lowest, statistics.median(ratios)) end
    print(
      ROW:format(
        name,
        batch,
        rounds[1].ours.parameters,
        item.label,
        figure(statistics.median(ours)),
        figure(statistics.median(peer)),
        ("%.2f"):format(statistics.median(ratios)),
        ("%.2f to %.2f"):format(ratios[1], ratios[#ratios]),
        shares[1] and ("%.0f%%"):format(100 * statistics.median(shares)) or ""
      )
    )
  end
  return lowest
end

---@param options bench.Options
---@param first bench.Round
local function print_heading(options, first)
  local place = ("%s on %s, %s"):format(options.device, first.peer.card or cpu_name(), options.precision)
  local heading = "%s; threads: %d; rounds: %d; %s against %s"
  print(heading:format(place, options.threads, options.rounds, first.ours.version, first.peer.version))
  if first.ours.peak then print(("multiply-add peak: %.0f GFLOP/s"):format(2e-9 * first.ours.peak)) end
  print(
    ROW:format(
      "workload",
      "batch",
      "parameters",
      "median",
      "autocast",
      "peer",
      "peer / autocast",
      "range",
      "share of peak"
    )
  )
end

---@param ... table
---@return table
local function merge(...)
  local merged = {}
  for _, part in ipairs { ... } do
    for key, value in pairs(part) do
      merged[key] = value
    end
  end
  return merged
end

local options = parse_options { table.unpack(arg, 4) }
local on_gpu = options.device:match "^cuda" ~= nil
local folder = root .. "/scripts/tools/benchmarks/"
local python = options.python or run(quote(folder .. "find_python"))
local threads = ("OMP_NUM_THREADS=%d MKL_NUM_THREADS=%d"):format(options.threads, options.threads)
local commands = {
  ours = ("%s LD_LIBRARY_PATH=%s %s lua %s device=%s"):format(
    threads,
    quote(library_path),
    quote(program),
    quote(folder .. "ours.lua"),
    options.device
  ),
  peer = ("%s %s %s %s device=%s"):format(
    threads,
    PEER_ENVIRONMENT,
    quote(python),
    quote(folder .. "peer.py"),
    on_gpu and options.device or "cpu"
  ),
}

-- The workload that is lowest beside its own target.
local lowest, target
for _, name in ipairs(options.names) do
  for _, batch in ipairs(#options.batches > 0 and options.batches or { workloads[name].batch }) do
    local timing = on_gpu and GPU_TIMING or { calls = 1 }
    local workload =
      merge(workloads[name], timing, { batch = batch, precision = options.precision, profile = options.profile })
    workload.compile = options.compile or not on_gpu and workload.compile or nil
    local rounds = run_rounds(name, workload, commands, options.rounds)
    if not lowest then print_heading(options, rounds[1]) end
    local ratio, own = print_rows(name, batch, rounds), math.min(options.target or 1, workload.target or math.huge)
    if not lowest or ratio * target < lowest * own then
      lowest, target = ratio, own
    end
  end
end
if options.target then
  local verdict = ("the lowest ratio is %.3f, and the target %g"):format(lowest, target)
  if lowest < target then quit(FAILED, "%s", verdict) end
  print(verdict)
end
