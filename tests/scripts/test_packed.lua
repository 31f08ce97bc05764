local ac = require "autocast"
local t = require "testing"

local function integers(values, dtype) return ac.tensor({ { { values } } }, { dtype = dtype or "int32" }) end

t.test("a packed sample decodes, moves and gives up its tensor", function()
  local q = ac.packed(integers { 0, 150, 4095 }, { bits = 12, signed = false, scale = 0.01, offset = 1, fill = 4095 })
  t.equal({ q.kind, q.bits, q.signed, q.scale, q.offset, q.fill }, { "u16", 12, false, 0.01, 1, 4095 })
  t.equal({ q.shape, q.device, q:tensor().dtype, q:decode().dtype }, { { 1, 1, 1, 3 }, "cpu", "uint16", "float32" })
  t.equal(tostring(q), "packed u16[1, 1, 1, 3]: 12 bits, scale 0.01, offset 1, fill 4095")
  for _, device in ipairs { "cpu", "check" } do
    local moved = q:to(device)
    t.equal(moved:decode(), { { { { 1, 2.5, 0 / 0 } } } })
    t.contains(moved:decode().device, device)
    t.equal(moved:into_tensor().dtype, "uint16")
  end
  t.equal(q:into_tensor(), { { { { 0, 150, 4095 } } } })
  t.raises(function() q:decode() end, "into_tensor()")
  t.equal(tostring(q), "freed packed sample")
end)

t.test("the kind follows the bits and the sign, which default to the tensor's", function()
  t.equal(ac.packed(integers { 255 }, { bits = 8 }).kind, "u8")
  t.equal(ac.packed(integers { 255 }, { bits = 9 }).kind, "u16")
  t.equal(ac.packed(integers { -8 }, { bits = 4, signed = true }).kind, "i16")
  for dtype, kind in pairs { uint8 = "u8", uint16 = "u16", int16 = "i16" } do
    local q = ac.packed(integers({ 7 }, dtype))
    t.equal({ q.kind, q.fill, q:decode():item() }, { kind, nil, 7 })
  end
  t.equal(
    ac.packed(ac.zeros({ 0, 1, 2, 3 }, { dtype = "int32" }), { bits = 3, fill = 1 }):decode().shape,
    { 0, 1, 2, 3 }
  )
end)

t.test("mistakes are refused", function()
  local function refused(x, options, ...)
    t.raises(function() ac.packed(x, options) end, "test_packed.lua", ...)
  end
  refused(integers({ 4096 }, "uint16"), { bits = 12 }, "4096 is beyond 12 unsigned bits", "raise bits")
  refused(integers({ -1 }, "int16"), { signed = false }, "set signed = true")
  refused(integers({ 40000 }, "uint16"), { signed = true }, "-32768 to 32767")
  refused(integers { 1 }, { bits = 8, fill = 256 }, "packed.fill")
  refused(integers { 1 }, { bits = 17 }, "packed.bits")
  refused(integers { 1 }, { bits = 0 }, "packed.bits")
  refused(integers { 1 }, nil, "packed.bits: missing")
  refused(integers { 1 }, { bits = 8, scale = 0 }, "packed.scale")
  refused(integers { 1 }, { bit = 8 }, 'did you mean "bits"')
  refused(integers({ 1 }, "float32"), { bits = 8 }, "expected a tensor of integers")
  refused(integers({ 1 })[1], { bits = 8 }, "rank 4", "[1, 1, 1]")
  refused({ 1 }, { bits = 8 }, "got a table")
  t.raises(function() ac.packed(integers { 1 }, { bits = 1 }):to "nowhere" end, "nowhere")
end)

t.test("packed data give the samples and the training of their float32 form", function()
  local stored = (ac.randn({ 4, 8, 6, 6, 2 }, { seed = 1 }) * 10):cast "int16"
  for name, values in pairs { packed = stored, plain = stored:cast "float32" } do
    ac.write(t.path(name .. ".h5"), { data = values })
  end
  local function data(name)
    return { path = t.path(name .. ".h5"), scale = 0.013, missing_value = 0, split = { 0.5, 0.25, 0.25 } }
  end
  local sample = ac.dataset(data "packed")[3]
  t.equal(sample.input_fields.dtype, "float32")
  assert(sample == ac.dataset(data "plain")[3])
  assert(sample.input_fields:isnan():sum():item() > 0)
  for _, run in ipairs { { "plain", "cpu" }, { "packed", "cpu" }, { "packed", "check" } } do
    local result = ac.run {
      output = t.path(run[1] .. run[2]),
      device = run[2],
      data = data(run[1]),
      processor = { type = "fno", modes = { 4, 4 }, width = 4, layers = 1 },
      train = { steps = 5, batch_size = 3, unroll = 2 },
      evaluate = { leads = 2 },
    }
    t.equal(t.read(result.output .. "/scores.csv"), t.read "plaincpu/scores.csv")
    assert(t.read(result.output .. "/checkpoints/best.h5") == t.read "plaincpu/checkpoints/best.h5")
  end
end)
