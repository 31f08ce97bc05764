-- A trained job, and configs that start from its checkpoint.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local tuning = { SOURCE = "runs/job/checkpoints/best.h5" }

tuning.FIELDS = { { "temperature", jobs.temperature, "K" }, { "sun", jobs.sun, "W m-2" }, { "rain", jobs.rain, "mm" } }

-- Writes tune.lua: job.lua without its model, and with the checkpoint and a rate of 0. `edits` may change `config`.
function tuning.config(edits)
  local text = [[
local config = dofile "job.lua"
for _, key in ipairs { "encoder", "processor", "autoencoder", "residual", "input_noise", "bounds", "conserve" } do
  config[key] = nil
end
config.normalization, config.transform = nil, nil
for _, key in ipairs { "fields", "forcings", "diagnostics", "inputs", "outputs" } do config.data[key] = nil end
config.checkpoint = %q
config.train = { steps = 2, batch_size = 4, optimizer = { type = "adamw", lr = 0 } }
%s
return config
]]
  t.write("tune.lua", text:format(tuning.SOURCE, edits or ""))
end

-- Trains job.lua on three fields, and writes tune.lua.
function tuning.prepare(edits)
  jobs.prepare(edits, { fields = tuning.FIELDS })
  jobs.run "report=false"
  tuning.config()
end

function tuning.run(...) return jobs.exits(0, t.autocast("run", "tune.lua", "report=false", ...)) end
function tuning.refused(...) return (jobs.exits(2, t.autocast("run", "tune.lua", ...))) end

function tuning.model(folder) return ac.load(t.path(folder .. "/checkpoints/best.h5")) end

-- The largest difference between two folders' forecasts of a field.
function tuning.difference(a, b, field)
  return jobs.distance(jobs.tensor(a .. "/forecast.nc", field), jobs.tensor(b .. "/forecast.nc", field))
end

return tuning
