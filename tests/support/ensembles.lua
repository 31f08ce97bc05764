-- A job with noise, forcings, missing cells and a processor and a score written in Lua, for sharing and resuming.
-- The processor runs the shell command $EVENT at its call number $AT. Each process adds its rows to the file `rows`.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local ensembles = {}

local JOB = [[
local ac = require "autocast"
local getenv = require("autocast.base.watch").original(os.getenv) -- so that no result depends on it
local calls = 0
ac.register("processor", "noisy", { build = function(_, shapes)
  local layer, shift = ac.nn.linear(shapes.in_channels, shapes.out_channels), ac.nn.linear(2, shapes.out_channels)
  return { parameters = { layer = layer, shift = shift }, map = function(_, x, context)
    calls = calls + 1
    if calls == tonumber(getenv "AT" or "") then io.popen(getenv "EVENT"):close() end
    assert(io.open("rows", "a")):write(ac.rank(), " ", #x, "\n"):close()
    return (layer(x) + shift(context.noise):reshape { #x, 1, 1, -1 }):tanh()
  end }
end })
ac.register("score", "second", function(forecast, truth, weights)
  return ((forecast:slice(2, math.min(2, forecast.shape[2]), -1):mean(2) - truth) * weights):abs():mean()
end)
config.data.forcings, config.data.outputs = { "sun" }, 2
config.processor, config.train = { type = "noisy", noise = 2 }, nil
config.evaluate = { starts = { 52, 53, 54 }, leads = 4, members = 3, batch_size = 2 }
config.evaluate.scores = { "crps", "spread", "second" }
config.forecast = { starts = { 41, 42, 43, 44, 45 }, leads = 5, members = 4, batch_size = 2 }
]]

local function with_gap(hour, y, x) return y == 2 and x == 3 and 0 / 0 or jobs.temperature(hour, y, x) end

function ensembles.prepare(edits)
  jobs.prepare(JOB .. (edits or ""), { fields = { { "temperature", with_gap, "K" }, { "sun", jobs.sun, "W" } } })
end

-- What goes before the program in a command, for it to get a signal during that call of the processor.
function ensembles.signal(name, call) return ("AT=%d EVENT='kill -%s $PPID'"):format(call, name) end

-- The rows that each rank has computed since this was last called.
function ensembles.rows()
  local counts = {}
  for rank, rows in (t.read "rows" or ""):gmatch "(%d+) (%d+)" do
    counts[rank + 1] = (counts[rank + 1] or 0) + tonumber(rows)
  end
  os.remove(t.path "rows")
  return counts
end

local function scores(folder)
  local values = {}
  for _, row in ipairs(jobs.csv(folder .. "/scores.csv")) do
    values[table.concat({ row.source, row.score, row.field, row.first_lead, row.last_lead }, " ")] = row.value
  end
  return values
end

local function forecast(folder) return ac.read(t.path(folder .. "/forecast.nc"), "temperature") end

-- Two run folders hold the same files, with the same results. The temperatures are about 280.
function ensembles.agree(folder, other, tolerance)
  t.equal(jobs.list(folder), jobs.list(other))
  t.near(scores(folder), scores(other), tolerance)
  if jobs.exists(other .. "/diagnostics.h5") then
    t.near(jobs.csv(folder .. "/intervals.csv"), jobs.csv(other .. "/intervals.csv"), tolerance)
    for name, tensor in pairs(jobs.tensor(other .. "/diagnostics.h5", "sample")) do
      t.near(jobs.tensor(folder .. "/diagnostics.h5", "sample/" .. name), tensor, 10 * tolerance)
    end
  end
  if jobs.exists(other .. "/forecast.nc") then t.near(forecast(folder), forecast(other), 10 * tolerance) end
end

return ensembles
