-- Whole runs on the checking device give the CPU's results exactly.
local ac = require "autocast"
local t = require "testing"

local function run(job, device, ...) return t.autocast("run", job, "device=" .. device, "output=" .. device, ...) end

local function finish(config, device, ...)
  local status, out, err = run(config, device, ...)
  assert(status == 0, ("status %d on %s:\n%s%s"):format(status, device, out, err))
  t.contains(t.read(device .. "/log.txt"), "device: " .. device)
end

local function compare(device)
  local scores = t.read "cpu/scores.csv"
  assert(scores:find "crps" and scores:find "%d%.%d%d", scores)
  t.equal(t.read(device .. "/scores.csv"), scores)
  for _, file in ipairs { "checkpoints/best.h5", "forecast.nc" } do
    assert(assert(t.read("cpu/" .. file)) == t.read(device .. "/" .. file), file .. " differs")
  end
end

local function agree(config, ...)
  finish(config, "cpu", ...)
  finish(config, "check", ...)
  compare "check"
end

t.test(
  "a shortened quickstart",
  function()
    agree(
      t.root .. "/configs/quickstart.lua",
      "data.simulator.trajectories=10",
      "data.simulator.frames=12",
      "data.simulator.spin_up=4",
      "train.steps=6",
      "train.warmup=2",
      "train.validate_every=3",
      "evaluate.leads=3",
      "forecast.starts={{10,2}}",
      "forecast.leads=3"
    )
  end
)

-- Four fields with a point that is always missing and others that come and go, two constant fields and a scalar.
local function write_job()
  local values = ac.randn({ 5, 10, 6, 8, 4 }, { seed = 1 }):totable()
  for _, trajectory in ipairs(values) do
    for time, frame in ipairs(trajectory) do
      frame[2][3] = { 0 / 0, 0 / 0, 0 / 0, frame[2][3][4] }
      frame[5][time % 8 + 1][1] = 0 / 0
    end
  end
  ac.write(t.path "data.h5", {
    data = ac.tensor(values),
    constant_fields = ac.randn({ 6, 8, 2 }, { seed = 2 }):abs():broadcast_to { 5, 6, 8, 2 },
    constant_scalars = ac.randn({ 5, 1 }, { seed = 3 }),
  })
  return t.write(
    "job.lua",
    [[return {
      data = {
        path = "data.h5", inputs = 2, diagnostics = { "field_2" }, forcings = { "field_3" }, weights = "constant_0",
        split = { train = { 1, 3 }, valid = { 4, 4 }, test = { 5, 5 }, by = "trajectory" },
      },
      processor = { type = "fno", modes = { 4, 4 }, width = 6, layers = 2, noise = 3 },
      residual = true,
      train = { steps = 5, batch_size = 3, members = 2, unroll = 2, loss = "afcrps", clip = 1, ema_decay = 0.6 },
      evaluate = { leads = 4, members = 3, windows = { { 2, 3 } } },
      forecast = { starts = { { 5, 2 } }, leads = 4, members = 2 },
    }]]
  )
end

t.test(
  "masks, a forcing, a diagnostic, constants, area weights and averaged weights",
  function() agree(write_job()) end
)

t.test(
  "several outputs, the identity encoder, FFTs and SGD",
  function()
    agree(
      write_job(),
      "data.outputs=2",
      "encoder=identity",
      "processor.transform=fft",
      "residual=false",
      "train.loss=mae",
      "train.optimizer=sgd"
    )
  end
)

t.test(
  "a clock and latitude weights from NetCDF",
  function()
    agree(
      t.write(
        "job.lua",
        [[return {
        data = { forcings = { "time_of_year" }, weights = "latitude", split = { train = { 1, 3 }, test = { 4, 6 } } },
        processor = { type = "fno", modes = { 4, 4 }, width = 4, layers = 1 },
        train = { steps = 3 },
        evaluate = { leads = 2 },
        forecast = { leads = 3 },
      }]]
      ),
      "data.path=" .. t.data "formats/netcdf/several_variables.nc"
    )
  end
)

t.test("a run that is stopped and resumed, on a second device", function()
  local config = write_job()
  finish(config, "cpu")
  for step = 1, 2 do -- a limit that has always passed stops the run after each step
    t.equal(run(config, "check:1", "train.time_limit=1e-9"), 75)
    t.contains(t.read "check:1/stopped", ("at step %d of 5"):format(step))
  end
  finish(config, "check:1")
  t.contains(t.read "check:1/log.txt", "resuming after step 2")
  compare "check:1"
end)

t.test("a run that fails for want of memory says so, and can be finished", function()
  local config = write_job()
  finish(config, "cpu")
  local command = "AUTOCAST_CHECK_FAIL_AFTER=900 %s run job.lua device=check output=check train.checkpoint_every=1"
  local status, _, err = t.shell(command:format(t.quote(t.program)))
  t.equal(status, 1)
  t.contains(err, "out of memory on check:0", "lower the batch size")
  finish(config, "check")
  t.contains(t.read "check/log.txt", "resuming after step")
  compare "check"
end)
