-- Records, samples and batches.
local ac = require "autocast"
local t = require "testing"

local Square = ac.record("Square", { pos = "float32[2]", scale = "float32[]", name = "static" })
local p = Square { pos = { { 0, 1 }, { 2, 3 }, { 4, 5 } }, scale = { 1, 2, 3 }, name = "mine" }
local Scene = ac.record("Scene", {
  square = Square,
  spare = { Square, optional = true },
  grid = "shared float32[n]",
  mask = "bool[n]?",
  extras = "table",
})
local scene = Scene { square = p, grid = { 7, 8 }, extras = { age = ac.arange(3) } }

t.test("a record is an array of its items", function()
  t.equal({ p.shape, p.size, p.ndim, p.device, #p }, { { 3 }, 3, 1, "cpu", 3 })
  t.equal(p[2], { pos = { 2, 3 }, scale = 2, name = "mine" })
  local scales = {}
  for i, item in ipairs(p) do
    scales[i] = item.scale:item()
  end
  t.equal({ scales, p[-1].shape, p:slice(1, 2, 3).scale:totable() }, { { 1, 2, 3 }, {}, { 2, 3 } })
  assert(p == p:slice(1, 1, -1) and p ~= p:slice(1, 1, 2) and p ~= p:replace { name = "yours" } and p ~= p.pos)
  assert(p:replace { name = math.maxinteger } ~= p:replace { name = math.maxinteger - 1 })
  t.raises(function() return p[5] end, "index 5", "there are 3")
  t.raises(function() return p[1][1] end, "no batch axes")
  t.raises(function() return p:slice(2, 1, 1) end, "axis 2", "[3]")
  t.raises(function() return p.scal end, 'did you mean "scale"')
  t.raises(function() p.scale = 1 end, "cannot be changed", "replace")
end)

t.test("declarations are checked", function()
  t.raises(function() ac.record("A", { x = "float32[2" }) end, "A.x", "float32[2")
  t.raises(function() ac.record("A", { x = "flaot32[2]" }) end, "A.x", "float32")
  t.raises(function() ac.record("A", { x = "float32[*a *b]" }, { batch_rank = 0 }) end, "at most one run")
  t.raises(function() ac.record("A", { x = "float32[*space]" }) end, "batch_rank")
  t.raises(function() ac.record("A", { x = "float32[]" }, { rank = 1 }) end, "A.rank", "batch_rank")
  t.raises(function() ac.record("A", { shape = "float32[]" }) end, "A.shape", "choose another")
  t.raises(function() ac.record("A", { x = 2 }) end, "A.x", "expected a layout")
  t.raises(function() ac.record("A", { x = "static" }) end, "no array field")
  t.raises(function() ac.record { x = "float32[]" } end, "a name")
end)

t.test("fields are checked against the type and one another", function()
  local line = "test_records.lua:" .. debug.getinfo(1, "l").currentline + 1 .. ":"
  t.raises(function() Square { pos = p.pos, scale = { 1, 2 } } end, line, "Square.scale", "[3]", "[2]")
  t.raises(function() Square { pos = ac.zeros { 3, 5 }, scale = p.scale } end, "Square.pos", "float32[2]", "[3, 5]")
  t.raises(function() Square { pos = p.pos:cast "int32", scale = p.scale } end, "float32[2]", "int32[3, 2]")
  t.raises(function() Square { pos = p.pos } end, "Square.scale", "missing")
  t.raises(function() Square { pos = p.pos, scale = "large" } end, "Square.scale", "a tensor")
  t.raises(function() Square { pos = { { 1, 2 }, { 3 } }, scale = 1 } end, "Square.pos", "ragged")
  t.raises(function() p[1]:replace { scale = false } end, "Square.scale", "got false")
  t.raises(function() p:replace { sclae = 1 } end, 'did you mean "scale"')
  t.raises(function() scene:replace { mask = ac.zeros({ 3, 5 }, { dtype = "bool" }) } end, '"n"', "[5]", "[2]")
  t.raises(function() scene:replace { spare = p[1] } end, "[]", "[3]")
  t.raises(function() scene:replace { spare = scene } end, "expected a Square, got a Scene")
  t.raises(function() scene:replace { extras = { age = ac.zeros { 4 } } } end, "Scene.extras", "[4]", "[3]")
  t.raises(function() scene:replace { extras = { age = 1 } } end, "age is not a tensor")
end)

t.test("a run of axes must agree, and the batch rank is stored", function()
  local Clip = ac.record("Clip", { frames = "float32[time *space channel]", land = "any[*space]" }, { batch_rank = 1 })
  local clip = Clip { frames = ac.zeros { 2, 3, 4, 5, 1 }, land = ac.zeros { 2, 4, 5 } }
  t.equal({ clip.shape, clip[1].shape, ac.stack({ clip, clip, clip }).shape }, { { 2 }, {}, { 3, 2 } })
  t.equal(clip[1]:replace({ land = ac.ones { 4, 5 } }).shape, {})
  t.raises(function() clip:replace { land = ac.zeros { 2, 5, 4 } } end, '"space"', "[5, 4]", "[4, 5]")
end)

t.test("the batch axes are reshaped, broadcast and joined", function()
  t.equal(p:reshape({ 3, 1 }).pos.shape, { 3, 1, 2 })
  assert(p:reshape("(h w) -> h w", { w = 1 }) == p:reshape { -1, 1 } and p:reshape(3, 1) == p:reshape { 3, 1 })
  assert(p:reshape({ 1, 3 }):flatten() == p and p[1]:flatten() == p:slice(1, 1, 1))
  assert(p:broadcast_to { 2, 3 } == ac.stack({ p, p }, 1))
  t.equal({ ac.stack({ p, p }, -1).pos.shape, ac.concat({ p, p }, 1).shape }, { { 3, 2, 2 }, { 6 } })
  t.raises(function() p:reshape { 2, 2 } end, "[3]", "[2, 2]")
  t.raises(function() p:reshape "a b -> b a" end, "a b -> b a")
  t.raises(function() p:broadcast_to { 3, 2 } end, "[3]", "[3, 2]")
  t.raises(function() p:flatten(1) end, "too many arguments")
  t.raises(function() ac.stack { p, p:slice(1, 1, 2) } end, "[3, 2]", "[2, 2]")
  t.raises(function() ac.stack { p, scene } end, "Scene [3]", "Square [3]")
  t.raises(function() ac.concat { p, p.pos } end, "item 2")
  t.raises(function() ac.stack { p, p:replace { name = "yours" } } end, "name is static", "item 2")
end)

t.test("nested, optional, shared and table fields", function()
  t.equal(scene[2], { square = p[2]:totable(), grid = { 7, 8 }, extras = { age = 2 } })
  local both = ac.stack { scene, scene }
  t.equal({ both.square.shape, both.grid.shape, both.extras.age.shape }, { { 2, 3 }, { 2 }, { 2, 3 } })
  local full = scene:replace { spare = p }
  assert(scene.spare == nil and full[1].spare == p[1] and full:replace { spare = false } == scene)
  t.raises(function() ac.stack { scene, full } end, "item 2 has spare, but item 1 does not")
  t.raises(function() ac.stack { scene, scene:replace { grid = { 7, 9 } } } end, "grid is shared")
  t.raises(function() ac.stack { scene, scene:replace { extras = { size = p.scale } } } end, "item 2 lacks extras.age")
end)

t.test("static fields pass through as the very same value", function()
  for _, value in ipairs { { 1, a = 2 }, { list = { 1 } }, print, io.stdout, false, 2.5, "a\0b" } do
    local q = p:replace { name = value }
    assert(rawequal(ac.stack({ q, q })[2]:reshape({ 3, 1 }):flatten():map_field(ac.tensor(1).clone).name, value))
  end
end)

t.test("map_field, replace and devices", function()
  local names = {}
  local doubled = scene:map_field(function(x, name)
    names[#names + 1] = name
    return x * 2
  end)
  t.equal(names, { "extras.age", "square.pos", "square.scale" })
  t.equal({ doubled.square.scale:totable(), doubled.grid:totable() }, { { 2, 4, 6 }, { 7, 8 } })
  t.equal(p:map_field(function(x) return x:sum(1) end), { pos = { 6, 9 }, scale = 6, name = "mine" })
  t.equal({ p:replace({ scale = { 4, 5, 6 } }).scale:totable(), p.scale:totable() }, { { 4, 5, 6 }, { 1, 2, 3 } })
  assert(p:to "cpu" == p and p:cpu() == p and p:assert_same_device(p.pos) == p)
  t.raises(function()
    p:map_field(function() end)
  end, "must return a tensor", "pos")
  t.raises(function()
    p:map_field(function() error "my own" end)
  end, "my own")
  t.raises(function() p:replace { scale = { 1, 2 } } end, "[2]", "[3]")
  t.raises(function() p:assert_same_device "cpu" end, "a tensor or a record")
  t.raises(function() p:to "abacus" end, "abacus")
  local ok, moved = pcall(p.cuda, p)
  t.contains(ok and moved.device or moved:lower(), "cuda")
end)

t.test("every tensor moves with its record", function()
  local moved = scene:to "check"
  for _, leaf in ipairs(moved:tree_flatten()) do
    t.equal(leaf.device, moved.device)
  end
  assert(moved.device ~= "cpu" and moved:cpu() == scene and ac.stack({ moved, moved })[2][3]:cpu() == scene[3])
  t.equal(moved:replace({ grid = { 1, 2 } }).grid.device, moved.device)
  t.contains(moved, "Scene [3] on check", "[7, 8]")
  t.raises(function() scene:assert_same_device(moved.grid) end, "on cpu", "on check", "to()")
  t.raises(function() moved:replace { grid = scene.grid } end, "Scene.", "cpu", "check")
  t.raises(function() ac.stack { scene, moved } end, "cpu", "check")
  t.raises(function() return p.pos + moved.square.pos end, "cpu", "check")
  ac.write(t.path "moved.npz", moved)
  assert(Scene.read(t.path "moved.npz") == scene)
  local nested = Scene { square = moved.square, grid = { 7, 8 }, extras = moved.extras }
  assert(nested == moved)
end)

t.test("gradients flow through records", function()
  local scale = ac.tensor({ 1, 2, 3 }):requires_grad()
  local q = p:replace { scale = scale }
  ac.concat({ q, q:slice(1, 3, 3) }):broadcast_to({ 2, 4 }).scale:sum():backward()
  t.equal(scale.grad, { 2, 2, 4 })
end)

t.test("tree_flatten and tree_unflatten", function()
  local leaves, layout = p:tree_flatten()
  assert(#leaves == 2 and Square.tree_unflatten(layout, leaves) == p)
  assert(Square.tree_unflatten(layout, { leaves[1][2], leaves[2][2] }) == p[2])
  local all, nested = scene:tree_flatten()
  assert(#all == 4 and Scene.tree_unflatten(nested, all) == scene)
  t.raises(function() Square.tree_unflatten(layout, { leaves[1] }) end, "expected 2 leaves, got 1")
  t.raises(function() Square.tree_unflatten(layout, { leaves[1], 2 }) end, "leaf 2")
  t.raises(function() Square.tree_unflatten(nested, all) end, "layout of a Scene")
  t.raises(function() Square.tree_unflatten(leaves, layout) end, "the layout from tree_flatten, then the leaves")
end)

t.test("printing", function()
  t.equal(tostring(p[1]), 'Square []\n  name: "mine"\n  pos: float32[2]: [0, 1]\n  scale: float32[]: 1')
  t.contains(scene, "Scene [3]\n", "extras: { age: float32[3] }", "  square: Square [3]\n    name:")
  t.contains(Scene, "record type Scene", "grid: shared float32[n]", "spare: Square?")
end)

local function sample(value)
  return ac.Sample {
    input_fields = ac.full({ 2, 4, 5, 3 }, value),
    output_fields = ac.full({ 1, 4, 5, 2 }, value),
    constant_scalars = { value, 0 },
    constant_fields = ac.zeros { 4, 5, 1 },
    boundary_conditions = { { 0, 0 }, { 1, 1 } },
    forcing_fields = ac.zeros { 3, 4, 5, 1 },
    origin = { trajectory = value, frame = 2, time = 0.5 },
  }
end

t.test("samples collate into a batch, and come back", function()
  local batch = ac.collate { sample(1), sample(2) }
  assert(batch.record_type == ac.Batch and batch[2].record_type == ac.Sample and batch[2] == sample(2))
  t.equal({ batch.input_fields.shape, batch.output_fields.shape }, { { 2, 2, 4, 5, 3 }, { 2, 1, 4, 5, 2 } })
  t.equal({ batch.constant_scalars.shape, batch.constant_fields.shape }, { { 2, 2 }, { 2, 4, 5, 1 } })
  t.equal({ batch.boundary_conditions.shape, batch.forcing_fields.shape }, { { 2, 2 }, { 2, 3, 4, 5, 1 } })
  t.equal(batch.origin, { trajectory = { 1, 2 }, frame = { 2, 2 }, time = { 0.5, 0.5 } })
  local members = batch:repeat_members(3)
  t.equal(members.origin.trajectory, { 1, 1, 1, 2, 2, 2 })
  assert(members[4] == sample(2) and batch:to "cpu" == batch)
  local leaves, layout = batch:tree_flatten()
  assert(ac.Batch.tree_unflatten(layout, leaves) == batch)
  local bare = ac.Batch { input_fields = ac.zeros { 2, 1, 8, 1 }, output_fields = ac.zeros { 2, 0, 8, 1 } }
  t.equal({ bare[1].output_fields.shape, bare.origin }, { { 0, 8, 1 } })
end)

t.test("samples that do not fit are refused", function()
  local one = sample(1)
  t.raises(function() one:replace { output_fields = ac.zeros { 1, 4, 6, 2 } } end, "output_fields", "[4, 6]", "[4, 5]")
  t.raises(function() ac.Sample { input_fields = one.input_fields } end, "Sample.output_fields", "missing")
  t.raises(function() ac.collate { one, one:replace { boundary_conditions = { 1 } } } end, "is shared")
  t.raises(function() ac.collate { one, one:replace { origin = false } } end, "item 1 has origin")
  t.raises(
    function() ac.collate { one, one:replace { constant_scalars = { 1 } } } end,
    "constant_scalars",
    "[1]",
    "[2]"
  )
  t.raises(function() ac.collate {} end, "at least one")
  t.raises(function() ac.collate({ one }):repeat_members(0) end, "at least 1 member")
  t.raises(function() one:repeat_members(2) end, "Sample", "no batch axis")
end)

t.test("encoded samples collate too", function()
  local plain = ac.EncodedSample { encoded_inputs = ac.zeros { 4, 3 }, encoded_output_fields = ac.zeros { 2 } }
  local full = plain:replace { global_cond = { 1, 2 }, encoded_info = { mean = ac.tensor { 5 } } }
  local batch = ac.collate({ full, full }):repeat_members(2)
  assert(batch.record_type == ac.EncodedBatch and batch[3] == full and next(plain.encoded_info) == nil)
  t.equal({ batch.global_cond.shape, batch.encoded_info.mean.shape }, { { 4, 2 }, { 4, 1 } })
  t.raises(function() ac.collate { full, sample(1) } end, "Sample", "EncodedSample")
  t.raises(function() batch:replace { encoded_info = { mean = ac.zeros { 3 } } } end, "[3]", "[4]")
end)

t.test("a table field takes lists, so totable round-trips", function()
  local Noted = ac.record("Noted", { x = "float32[]", notes = "table" })
  local record = Noted { x = { 1, 2 }, notes = { a = ac.ones { 2, 3 } } }
  assert(Noted(record:totable()) == record)
end)
