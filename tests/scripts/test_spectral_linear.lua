-- The processor that is fitted in closed form.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function rolled(x, axis) return ac.concat({ x:slice(axis, -1, -1), x:slice(axis, 1, -2) }, axis) end

-- Two fields that drift, spread and feed each other, with a fixed source and one as strong as a trajectory's scalar.
local function write_data(grid)
  local shape = { 16, table.unpack(grid) }
  shape[#shape + 1] = 2
  local scalars, x = ac.randn({ 16, 1 }, { seed = 3 }), ac.randn(shape, { seed = 1 })
  local source, ones = ac.randn(shape, { seed = 2 }):slice(1, 1, 1), { 16, 1, 1, 1, 1 }
  local forced = source + scalars:reshape { table.unpack(ones, 1, #shape) }
  local mixing, frames = ac.tensor { { 0.3, 0.2 }, { -0.1, 0.4 } }, { x }
  for i = 2, 4 do
    x = 0.5 * rolled(x, 2) + rolled(x, #grid + 1):matmul(mixing) + 0.2 * x + forced
    frames[i] = x
  end
  ac.write(t.path "data.h5", { data = ac.stack(frames, 2), constant_scalars = scalars })
end

local function write_job(grid, edits)
  write_data(grid)
  local axes = ("'z', 'y', 'x'"):sub(-5 * #grid + 2)
  t.write(
    "job.lua",
    ([[local config = {
      data = { path = "data.h5", axes = { "trajectory", "time", %s, "channel" },
        split = { train = 0.75, valid = 0.125, test = 0.125 } },
      encoder = { type = "permute_concat", with_constants = false },
      processor = { type = "spectral_linear", ridge = 1e-9 },
      train = {},
      evaluate = { leads = 3, scores = { "rmse" } },
    }
    %s
    return config]]):format(axes, edits or "")
  )
end

local function error_of(source) return jobs.score("runs/job", source, "rmse", 3) end

for _, case in ipairs { { { 8 }, "false" }, { { 5, 6 }, "true" }, { { 4, 3, 5 }, "false" } } do
  t.test("a linear evolution is recovered on the grid " .. table.concat(case[1], " x "), function()
    write_job(case[1], "config.residual = " .. case[2])
    jobs.run()
    assert(error_of "persistence" > 1)
    t.near(error_of "model", 0, 1e-4)
  end)
end

t.test("the stage leaves the files of any training, and is then found done", function()
  write_job { 5, 6 }
  local _, out = jobs.exits(0, t.autocast("check", "job.lua"))
  t.contains(out, "train: one pass over 36 windows; 6 to validate on", "time to train")
  assert(not jobs.exists "runs")
  jobs.run "processor.ridge=0.1"
  local history = jobs.csv "runs/job/history.csv"
  t.equal({ #history, history[1].step, history[1].epoch }, { 1, 1, 1 })
  assert(history[1].train_loss > 1e-4 and history[1].valid_loss > history[1].train_loss)
  t.equal(jobs.weights "runs/job/checkpoints/best.h5", jobs.weights "runs/job/checkpoints/last.h5")
  t.contains(jobs.exits(0, t.autocast("run", "runs/job/config.lua")), "train: finished earlier")
  t.contains(jobs.refused(), "processor.ridge was 0.1")
end)

t.test("ridge shrinks the answer to white noise by its variance", function()
  local x = ac.randn({ 600, 1, 4, 1 }, { seed = 1 })
  ac.write(t.path "data.h5", { data = ac.concat({ x, x }, 2) })
  local model = ac.run({
    output = t.path "run",
    data = { path = t.path "data.h5", axes = { "trajectory", "time", "x", "channel" } },
    processor = { type = "spectral_linear", ridge = 3, modes = 2 },
    normalization = "none",
    train = { batch_size = 200 },
  }).model
  local function gain(wave)
    wave = ac.tensor(wave):reshape { 1, 4, 1 }
    return ((model.processor:map(wave) - model.processor:map(0 * wave)) * wave):sum():item()
      / (wave * wave):sum():item()
  end
  t.near({ gain { 1, 1, 1, 1 }, gain { 0, 1, 0, -1 } }, { 0.25, 0.25 }, 0.03)
  t.near(gain { 1, -1, 1, -1 }, 0, 1e-6) -- beyond the kept modes
end)

t.test("it fits the latents of an autoencoder, which leaves only the autoencoder's error", function()
  write_job({ 5, 6 }, 'config.encoder = { type = "fourier", modes = { 3, 5 } }')
  local result =
    ac.run(t.path "job.lua", { overrides = { "output=" .. t.path "run", "data.path=" .. t.path "data.h5" } })
  t.near(jobs.csv("run/history.csv")[1].valid_loss, 0, 1e-9)
  assert(result.scores.model.rmse > 0.1)
end)

local function same_fit(folder)
  t.near(jobs.weights(folder .. "/checkpoints/best.h5"), jobs.weights "runs/job/checkpoints/best.h5", 1e-5)
  local own, other = jobs.csv(folder .. "/history.csv")[1], jobs.csv("runs/job/history.csv")[1]
  t.near({ own.train_loss, own.valid_loss }, { other.train_loss, other.valid_loss }, 1e-5)
end

t.test("the checking device gives the same fit, with missing cells too", function()
  local job = require("devices").write_job()
  local overrides = { "processor={type=spectral_linear,ridge=0.1}", "train={}", "evaluate=false", "forecast=false" }
  jobs.exits(0, t.autocast("run", job, table.unpack(overrides)))
  jobs.run("device=check", "output=check", table.unpack(overrides))
  same_fit "check"
end)

t.test("ranks give the same fit, even if one has no work", function()
  write_job({ 5, 6 }, "config.processor.ridge = 0.1; config.train.batch_size = 2; config.evaluate = nil")
  jobs.run()
  jobs.exits(0, ranks.autocast(3, "run", "job.lua", "output=shared"))
  same_fit "shared"
end)

t.test("options of descent are refused", function()
  write_job { 8 }
  for _, override in ipairs { "train.unroll=2", "train.loss=mae", "train.optimizer.lr=1" } do
    t.contains(jobs.refused(override), override:match "^%w+%.%w+" .. ": spectral_linear is fitted by least squares")
  end
  t.contains(jobs.refused "processor.noise=2", "processor.noise: spectral_linear takes none")
  t.contains(jobs.refused "processor.modes={2,2}", "processor.modes: the grid [8] has 1 axis")
  assert(not jobs.exists "runs")
end)
