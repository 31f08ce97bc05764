-- `scripts/bench reading`: shuffled windows from files in The Well's layout, through ac.dataset and through The Well's
-- own loader. scripts/bench starts this with the project's root before the user's arguments.
local root = arg[1]
package.path = package.path .. ";" .. root .. "/scripts/tools/?.lua"

local ac = require "autocast"
local shell = require "benchmarks.shell"
local statistics = require "benchmarks.statistics"

local USAGE = [[
usage: scripts/bench reading [--rounds N]
Times the reading of windows against the_well's loader, on one thread and with no frame cache, in 5 rounds by default.
AUTOCAST_PEER_PYTHON names a Python that has the_well; the default is python3.]]
local INPUTS, WINDOWS = 4, 400
local output_of, quote = shell.output_of, shell.quote

---@param folder string
---@param rounds integer
local function compare(folder, rounds)
  local python = quote(os.getenv "AUTOCAST_PEER_PYTHON" or "python3")
  local peer = python .. " " .. quote(root .. "/scripts/tools/benchmarks/reading_peer.py")
  output_of(peer .. " write " .. quote(folder))
  local split = { train = 1, valid = 0, test = 0 }
  local set = ac.dataset { path = folder, inputs = INPUTS, cache_megabytes = 0, split = split, part = "train" }
  math.randomseed(1)
  local indices = {}
  for i = 1, WINDOWS do
    indices[i] = math.random(#set) - 1
  end
  local command = ("%s measure %s %d %s"):format(peer, quote(folder), INPUTS, table.concat(indices, " "))
  local ratios = {}
  for round = 1, rounds do
    local seconds, last
    for _ = 1, 2 do -- the first pass warms up
      local start = ac.clock()
      for _, index in ipairs(indices) do
        last = set[index + 1]
      end
      seconds = ac.clock() - start
    end
    local count, theirs, sum = output_of(command):match "(%S+) (%S+) (%S+)%s*$"
    local own_sum = last.input_fields:cast("float64"):sum():item()
    if tonumber(count) ~= #set or math.abs(own_sum / tonumber(sum) - 1) > 1e-9 then
      shell.quit(shell.FAILED, "the two loaders read different windows")
    end
    ratios[round] = tonumber(theirs) / seconds
    print(("round %d: autocast %.0f, the_well %.0f windows/s"):format(round, WINDOWS / seconds, WINDOWS / theirs))
  end
  local low, high = math.min(table.unpack(ratios)), math.max(table.unpack(ratios))
  print(("autocast reads %.2f times as fast (median; %.2f to %.2f)"):format(statistics.median(ratios), low, high))
end

local rounds = not arg[2] and 5 or arg[2] == "--rounds" and not arg[4] and math.tointeger(tonumber(arg[3] or ""))
if not rounds or rounds < 1 then
  print(USAGE)
  os.exit(arg[2] == "--help" and 0 or 2)
end
shell.in_new_folder(compare, rounds)
