-- The C and Fortran examples beside Lua, and the Fortran module.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local ROWS, COLUMNS, MEMBERS, LEADS = 3, 5, 3, 4

local function program(name)
  local path = t.program:gsub("autocast$", name)
  if not jobs.exists(path) then t.skip(name .. " was not built, for want of a Fortran compiler") end
  return t.quote(path)
end

-- Trains a model, and gives its forecast from the examples' frames: lead, member, y, x, field.
local function lua_forecast()
  ac.write(t.path "data.h5", { data = ac.randn({ 4, 6, ROWS, COLUMNS, 2 }, { seed = 1 }) })
  ac.run {
    output = t.path "run",
    report = false,
    data = { path = t.path "data.h5", inputs = 2 },
    processor = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1, noise = 2 },
    train = { steps = 3, members = 2, loss = "afcrps", optimizer = { type = "adamw", lr = 0.05 } },
  }
  local values = {}
  for point = 0, 2 * ROWS * COLUMNS - 1 do
    local time, y, x = math.floor(point / (ROWS * COLUMNS)), math.floor(point / COLUMNS) % ROWS, point % COLUMNS
    for field = 0, 1 do
      values[#values + 1] = ((time + 5 * y + 3 * x) % 16 + 16 * field) / 32
    end
  end
  local frames = ac.tensor(values):reshape { 1, 2, ROWS, COLUMNS, 2 }
  local batch = ac.Batch { input_fields = frames, output_fields = frames }
  local model, leads = ac.load(t.path "run/checkpoints/best.h5"), {}
  for lead, frame in model:stream(batch, { leads = LEADS, members = MEMBERS, seed = 7 }) do
    leads[lead] = frame:select(1, 1):totable()
  end
  assert(leads[1][1][1][1][1] ~= leads[1][2][1][1][1], "the members do not differ")
  return ac.tensor(leads)
end

for language, name in pairs { C = "embed_c", Fortran = "embed_fortran" } do
  t.test(language .. " gives Lua's forecast of two channels on a 3x5 grid, bit for bit", function()
    local command, expected = program(name), lua_forecast()
    local log, out = jobs.exits(0, t.shell(command .. " run/checkpoints/best.h5 forecast.bin"))
    t.equal(log, "")
    t.contains(out, "lead 4: field_0", "field_1")
    local bytes = t.read "forecast.bin"
    t.equal(#bytes, 4 * LEADS * MEMBERS * ROWS * COLUMNS * 2)
    local values = { string.unpack(("f"):rep(math.floor(#bytes / 4)), bytes) }
    table.remove(values)
    t.equal(ac.tensor(values):reshape(expected.shape), expected)
    t.contains(jobs.exits(1, t.shell(command .. " data.h5 forecast.bin")), "error: data.h5")
  end)
end

t.test("each call of the Fortran module works, with its axes reversed", function()
  local command = program "every_call"
  jobs.prepare('config.data.forcings = { "sun", "time_of_day" }', {
    fields = { { "temperature", jobs.temperature, "K" }, { "sun", jobs.sun, "W" } },
    constants = { { "height", jobs.sun, "m" } },
  })
  jobs.run()
  local _, out = jobs.exits(0, t.shell(command .. " runs/job/checkpoints/best.h5"))
  t.contains(out, "2 cannot read absent.h5", "version " .. ac.version .. "\n", "grid 8 6 F\n", "frames 2 1 3600\n")
  t.contains(out, "state 1 temperature K\n", "others sun time_of_day height 0\n", "forecast T T\n")
  t.contains(out, ": the model takes none", "expected 8 floats for height: (1, 4, 2) in Fortran")
  t.contains(
    out,
    "axes lon lat 315 75 45 15\n",
    "(1, 4, 2, 2) in Fortran, or [2, 2, 4, 1] in C; but the array is (2, 4, 2, 1)"
  )
  t.contains(out, "lat has -75 to 0 degrees_north in 6 points, against 0 to 75", "reordered T\n")
end)
