-- Records to and from files.
local ac = require "autocast"
local t = require "testing"

local Square = ac.record("Square", { pos = "float32[2]", scale = "float32[]", name = "static" })
local Scene = ac.record("Scene", { square = Square, grid = "shared", mask = "bool[]?", extras = "table" })
local p = Square { pos = { { 0, 1 }, { 2, 3 } }, scale = { 1, 0 / 0 }, name = "mine" }
local scene = Scene { square = p, grid = { 7, 8, 9 }, extras = { age = ac.arange(2), ["a/b"] = ac.ones { 2, 3 } } }
local sample = ac.Sample {
  input_fields = ac.randn { 2, 3, 4, 1 },
  output_fields = ac.zeros { 0, 3, 4, 1 },
  origin = { trajectory = 1, frame = 2, time = 0.1 },
}

for _, ending in ipairs { "npz", "safetensors", "h5" } do
  t.test("records come back from ." .. ending, function()
    local path = t.path("record." .. ending)
    local batch = ac.collate { sample, sample }
    local examples = ac.tensor_dataset(ac.randn { 3, 2 }, ac.arange(3))
    for _, record in ipairs {
      p,
      p[1],
      p:slice(1, 1, 0),
      scene:broadcast_to { 3, 2 },
      scene:replace { extras = {}, mask = { true, false } },
      sample,
      batch,
      ac.stack { batch, batch },
      examples,
      examples[1],
    } do
      ac.write(path, record)
      assert(record.record_type.read(path) == record, tostring(record))
    end
    ac.write(path, { first = scene, weights = p.pos })
    assert(Scene.read(path, "first") == scene and Square.read(path, "first/square") == p)
    ac.write(path, p)
    local plain = ac.read(path)
    assert(plain.pos == p.pos and plain.scale == p.scale and next(plain, next(plain, next(plain))) == nil)
  end)
end

t.test("static data come back exactly", function()
  local numbers = { 1, 2.0, -0.0, 0.1, -1e-300, 1e300, 0 / 0, math.huge, -math.huge, math.maxinteger, math.mininteger }
  local value = { numbers = numbers, text = 'é "x"\n', no = false, empty = {}, deep = { { a = true } } }
  ac.write(t.path "p.npz", p:replace { name = value })
  local back = Square.read(t.path "p.npz").name
  t.equal(back, value)
  for i, number in ipairs(numbers) do
    t.equal(("%q"):format(back.numbers[i]), ("%q"):format(number))
  end
  ac.write(t.path "p.npz", p:replace { name = false })
  t.equal(Square.read(t.path "p.npz").name, false)
end)

t.test("static values that cannot be stored are refused", function()
  local loop = {}
  loop.self = loop
  for reason, value in pairs {
    ["is a function"] = { act = print },
    ["is an object"] = p.pos,
    ["has a metatable"] = setmetatable({}, {}),
    ["contains itself"] = loop,
    ["not UTF-8"] = "\255",
    ["neither a list"] = { 1, a = 2 },
    ["reserved key"] = { ["$number"] = "1" },
  } do
    t.raises(function() ac.write(t.path "p.npz", p:replace { name = value }) end, "Square.name", reason)
  end
  assert(not t.read "p.npz")
end)

t.test("a file from another writer is read by its names", function()
  local path = t.path "plain.npz"
  ac.write(path, { pos = p.pos, scale = p.scale })
  assert(Square.read(path) == Square { pos = p.pos, scale = p.scale })
  ac.write(path, { pos = p.pos, scales = p.scale })
  t.raises(function() Square.read(path) end, "test_record_files.lua:", "plain.npz", 'did you mean "scale"')
  ac.write(path, { pos = p.pos })
  t.raises(function() Square.read(path) end, "plain.npz", "Square.scale", "missing")
  ac.write(path, { pos = p.pos:cast "float64", scale = p.scale })
  t.raises(function() Square.read(path) end, "float32[2]", "float64[2, 2]")
end)

t.test("another type, version or a damaged note is refused", function()
  local path = t.path "p.npz"
  ac.write(path, sample)
  t.raises(function() ac.Batch.read(path) end, "holds a Sample, not a Batch")
  t.raises(function() ac.Sample:read(path) end, "with a dot")
  ac.write(path, p)
  t.raises(function() ac.record("Square", { pos = "float32[2]", scale = "float32[]" }).read(path) end, '"name"')
  for text, reason in pairs { ['{"version":2}'] = "version 2", ['{"version":1}'] = "damaged", ["{"] = "damaged" } do
    local note = ac.tensor({ text:byte(1, -1) }, { dtype = "uint8" })
    require("autocast.core").write(path, { pos = p.pos, scale = p.scale, ["record.json"] = note })
    t.raises(function() Square.read(path) end, "p.npz", reason)
  end
  t.raises(function() ac.write(path, { ["record.json"] = p.pos }) end, "choose another")
end)

t.test(".npy takes a record that one array gives back", function()
  local Point, path = ac.record("Point", { pos = "float32[2]", name = "static" }), t.path "p.npy"
  ac.write(path, Point { pos = p.pos })
  assert(Point.read(path) == Point { pos = p.pos })
  t.raises(function() Square.read(path) end, "more than one array")
  t.raises(function() ac.write(path, p) end, "use .npz")
  t.raises(function() ac.write(path, Point { pos = p.pos, name = "lost" }) end, "use .npz")
end)
