-- `scripts/bench stores`: shuffled windows from compressed Zarr and NetCDF, through ac.dataset and through xarray, and
-- how long training waits for them. scripts/bench starts this with the project's root and the program.
local root, program = arg[1], arg[2]
package.path = package.path .. ";" .. root .. "/scripts/tools/?.lua"

local ac = require "autocast"
local shell = require "benchmarks.shell"
local workloads = require "benchmarks.workloads"

local USAGE = [[
usage: scripts/bench stores [GIGABYTES] [zarr] [zarr-short] [netcdf]
Writes compressed stores, of about 5 GB by default, one at a time. zarr and netcdf have their libraries' own
chunks, which are long in time, and zarr-short has 8 frames in each. Times shuffled windows against xarray,
and trains the fno workload.
AUTOCAST_PEER_PYTHON names a Python that has xarray, dask, zarr and netCDF4; the default is python3.]]
local INPUTS, WINDOWS, STEPS, THREADS = 4, 10000, 300, 2
local PEER =
  shell.join(os.getenv "AUTOCAST_PEER_PYTHON" or "python3", root .. "/scripts/tools/benchmarks/stores_peer.py")

---@return number gigabytes the most that this process has held
local function peak_memory()
  local status = assert(io.open "/proc/self/status"):read "a"
  return status:match "VmHWM:%s*(%d+)" * 1024 / 1e9
end

---@param count integer of windows in the store
---@return integer[] their first frames, from 0
local function draw_windows(count)
  math.randomseed(1)
  local indices = {}
  for i = 1, WINDOWS do
    indices[i] = math.random(count) - 1
  end
  return indices
end

-- The time includes making any copy of the chunks.
---@param path string
local function read_windows(path)
  local set = ac.dataset { path = path, inputs = INPUTS, split = { train = 1, valid = 0, test = 0 }, part = "train" }
  local indices, start, sum = draw_windows(#set), ac.clock(), nil
  for _, index in ipairs(indices) do
    ac.scope(function()
      local window = set[index + 1]
      sum = sum or ac.concat({ window.input_fields, window.output_fields }, 1):cast("float64"):sum():item()
    end)
  end
  print(#set, WINDOWS / (ac.clock() - start), ("%.17g"):format(sum), peak_memory())
end

---@param path string
---@param folder string
local function train(path, folder)
  local fno = workloads.fno
  ac.run {
    output = folder .. "/run",
    data = { path = path, split = { train = 0.998, valid = 0.001, test = 0.001 } },
    processor = { type = "fno", modes = { fno.modes, fno.modes }, width = fno.width, layers = fno.layers },
    train = { steps = STEPS, batch_size = fno.batch, validate_every = STEPS },
    report = false,
  }
  local log = assert(io.open(folder .. "/run/log.txt")):read "a"
  print(log:match "waited for data (%S+)", peak_memory())
end

-- Each measurement has a process of its own, for its peak of memory.
---@param ... string
---@return string
local function apart(...)
  return shell.output_of(
    ("OMP_NUM_THREADS=%d %s"):format(THREADS, shell.join(program, "lua", arg[0], root, program, ...))
  )
end

---@param folder string
---@param kind string
---@param gigabytes number
local function compare(folder, kind, gigabytes)
  local path = folder .. (kind == "netcdf" and "/data.nc" or "/data.zarr")
  local chunks = shell.output_of(PEER .. " " .. shell.join("write", kind, path, tostring(gigabytes)))
  local size = shell.output_of("du -sb " .. shell.quote(path)):match "%d+" / 1e9
  -- Or the first to read would wait for the disk, and leave the windows in memory for the second.
  shell.output_of(("sync && find %s -type f -exec cat {} + >/dev/null"):format(shell.quote(path)))
  local count, ours, own_sum, memory = apart("--read", path):match "(%S+)%s+(%S+)%s+(%S+)%s+(%S+)"
  local indices = table.concat(draw_windows(math.floor(count)), " ")
  local command = ("%s measure %s %d %d %s"):format(PEER, shell.quote(path), THREADS, INPUTS + 1, indices)
  local theirs, sum = shell.output_of(command):match "(%S+) (%S+)%s*$"
  if math.abs(own_sum / sum - 1) > 1e-9 then shell.quit(shell.FAILED, "the two read different windows") end
  print(("%s, %.1f GB in chunks of %s:"):format(kind, size, chunks))
  print(
    ("  autocast %.0f windows/s in %.2f GB, xarray %.3g: %.1f times as many"):format(
      ours,
      memory,
      theirs,
      ours / theirs
    )
  )
  print(("  training waited %s of the time, in %.2f GB"):format(apart("--train", path, folder):match "(%S+)%s+(%S+)"))
end

if arg[3] == "--read" then return read_windows(arg[4]) end
if arg[3] == "--train" then return train(arg[4], arg[5]) end

local ALL = { "zarr", "zarr-short", "netcdf" }
local gigabytes, kinds = 5.0, {}
for i = 3, #arg do
  if (tonumber(arg[i]) or 0) > 0 then
    gigabytes = assert(tonumber(arg[i]))
  elseif (" " .. table.concat(ALL, " ") .. " "):find(" " .. arg[i] .. " ", 1, true) then
    kinds[#kinds + 1] = arg[i]
  else
    print(USAGE)
    os.exit(arg[i] == "--help" and 0 or 2)
  end
end
for _, kind in ipairs(#kinds > 0 and kinds or ALL) do
  shell.in_new_folder(function(folder)
    compare(folder, kind, gigabytes)
    os.execute("rm -r " .. shell.quote(folder) .. "/*")
  end)
end
