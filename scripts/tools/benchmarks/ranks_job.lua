-- One job of `scripts/bench ranks`: WORKLOAD RANKS OUTPUT. Its work grows with the ranks. Prints `key=value` results.
package.path = package.path .. ";" .. arg[0]:gsub("[^/]*$", "") .. "../?.lua"

local ac = require "autocast"
local core = require "autocast.core"
local log = require "autocast.base.log"
local w, ranks = require("benchmarks.workloads")[arg[1]], math.tointeger(arg[2])

local STEPS, LEADS, MEMBERS = 20, 20, 8

-- Training is timed from its warm-up to its last step, and the forecast from its first call until it is renamed.
local begun, seconds = {}, {}
core.observe {
  line = function() end,
  progress = function(task, done, total)
    if done == (task == "train" and w.warm_up or 0) then begun[task] = ac.clock() end
    if task == "train" and done == total - 1 then seconds.train = ac.clock() - begun.train end -- the last one saves
  end,
}
---@diagnostic disable: duplicate-set-field
log.line = function() end
log.say = function(format, stage)
  if format:find "wrote" and begun[stage] then seconds[stage] = ac.clock() - begun[stage] end
end

local starts = {}
for i = 1, 4 * ranks do
  starts[i] = i
end
local result = ac.run {
  output = arg[3],
  device = "cpu",
  data = { path = "data.h5", split = { train = { 1, 4 * w.batch + 1 } } },
  -- The workload's model, with noise for the members.
  processor = { type = "fno", modes = { w.modes, w.modes }, width = w.width, layers = w.layers, noise = 8 },
  train = { steps = w.warm_up + STEPS + 1, batch_size = w.batch * ranks, loss = "mse", members = 1 },
  forecast = { starts = starts, leads = LEADS, members = MEMBERS },
}
local parameters = 0
for _, tensor in pairs(result.model:parameters()) do
  parameters = parameters + tensor.size * (tensor.dtype == "complex64" and 2 or 1)
end
if ac.rank() == 0 then
  print(("train=%g forecast=%g parameters=%d"):format(seconds.train, seconds.forecast, parameters))
end
