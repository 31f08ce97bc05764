-- Sources, data sets and loaders.
local ac = require "autocast"
local t = require "testing"

-- Three trajectories of six frames on a grid of 4 by 5, with two channels.
local values = ac.arange(3 * 6 * 4 * 5 * 2):reshape { 3, 6, 4, 5, 2 }
local function data_file()
  ac.write(t.path "data.h5", { data = values })
  return t.path "data.h5"
end

local function epoch(loader, number)
  local batches = {}
  for batch in loader:epoch(number) do
    batches[#batches + 1] = batch
  end
  return batches
end

t.test("a source gives its trajectories", function()
  local source = ac.open { path = data_file() }
  t.equal({ #source, source.fields, source.grid, source:length(2) }, { 3, { "field_0", "field_1" }, { 4, 5 }, 6 })
  assert(source:read(2, 3, 5) == values[2]:slice(1, 3, 5) and source:read(-1) == values[3])
  t.contains(source, "3 trajectories", "grid: [4, 5]", "field_0, field_1")
  t.raises(function() source:read(4, 1, 2) end, "test_loaders.lua:", "trajectory 4", "there are 3")
  t.raises(function() source:read(1, 2, 7) end, "2 to 7", "there are 6")
  t.raises(function() source:length(0) end, "counted from 1")
  t.raises(function() ac.open { path = t.path "absent.nc" } end, "absent.nc")
  t.raises(function() ac.open { pth = "a" } end, "data.pth", 'did you mean "path"')
  t.raises(function() ac.open { path = data_file(), fields = { "field_2" } } end, "field_2", "field_1")
end)

t.test("a data set gives the windows of its part", function()
  local options = { path = data_file(), inputs = 2, outputs = 1, part = "test" }
  options.split = { train = { 1, 1 }, valid = { 2, 2 }, test = { 3, 3 } }
  local set = ac.dataset(options)
  assert(#set == 4 and set[2].record_type == ac.Sample and set[-1] == set[4] and set[5] == nil)
  assert(set[2].input_fields == values[3]:slice(1, 2, 3) and set[2].output_fields == values[3]:slice(1, 4, 4))
  t.equal({ set[2].origin.trajectory:item(), set[2].origin.frame:item() }, { 3, 3 })
  t.contains(set, "4 windows", "input_fields: float32[2, 4, 5, 2]")
  t.raises(function() return set[6] end, "index 6", "there are 4")
  options.leads = 3
  assert(#ac.dataset(options) == 2 and ac.dataset(options)[2].output_fields == values[3]:slice(1, 4, 6))
  options.leads = 5
  t.raises(function() ac.dataset(options) end, "leads")
  options.leads, options.part = nil, "tset"
  t.raises(function() ac.dataset(options) end, "part", '"test"')
  t.equal(#ac.dataset { path = options.path }, 15)
  t.raises(function() ac.dataset(options.path) end, "expected a table")
end)

t.test("leads extend the forcings too", function()
  local set = ac.dataset { path = data_file(), fields = { "field_0" }, forcings = { "field_1" }, leads = 3 }
  assert(set[1].forcing_fields == values[1]:slice(1, 1, 4):slice(-1, 2, 2))
end)

t.test("a loader batches a data set", function()
  local set = ac.dataset { path = data_file() }
  local loader = ac.loader(set, { batch_size = 8 })
  local batches = epoch(loader, 1)
  assert(#loader == 2 and #batches == 2 and batches[1].record_type == ac.Batch)
  assert(#batches[2] == 7 and batches[2][3] == set[11])
  t.equal(tostring(loader), "loader: 15 items in 2 batches of 8")
  t.equal(#epoch(ac.loader(set, { batch_size = 8, drop_last = true }), 1), 1)
  t.equal(#epoch(ac.loader(set, { batch_size = 16, drop_last = true }), 1), 0)
end)

t.test("a shuffle depends on the seed and the epoch alone, and keeps every item", function()
  local function shuffled(seed) return ac.loader(ac.arange(50), { batch_size = 8, shuffle = true, seed = seed }) end
  local function order(loader, number) return ac.concat(epoch(loader, number)) end
  local loader = shuffled(1)
  local first, second = order(loader, 1), order(loader, 2)
  assert(first ~= second and first ~= ac.arange(50) and first ~= order(shuffled(2), 1))
  assert(second == order(shuffled(1), 2) and first == order(loader, 1))
  local sorted = first:totable()
  table.sort(sorted)
  t.equal(sorted, ac.arange(50))
  local one, two = loader:epoch(1), loader:epoch(2)
  assert(one() == first:slice(1, 1, 8) and two() == second:slice(1, 1, 8) and one() == first:slice(1, 9, 16))
end)

t.test("each kind of item is stacked into its own kind", function()
  local features, targets = ac.arange(6):reshape { 3, 2 }, ac.tensor({ 7, 8, 9 }, { dtype = "int64" })
  local function first(items, collate) return ac.loader(items, { batch_size = 2, collate = collate }):epoch(1)() end
  local examples = ac.tensor_dataset(features, targets)
  assert(#examples == 3 and examples[2].record_type == ac.Example)
  t.equal(examples[2], { feature = { 3, 4 }, target = 8 })
  t.equal(first(examples), { feature = { { 1, 2 }, { 3, 4 } }, target = { 7, 8 } })
  t.equal(first(features), { { 1, 2 }, { 3, 4 } })
  local tuple = first { { features[1], 1, "a" }, { features[3], 2.5, "b" } }
  t.equal({ tuple[1]:totable(), tuple[2]:totable(), tuple[3] }, { { { 1, 2 }, { 5, 6 } }, { 1, 2.5 }, { "a", "b" } })
  local named = first { { label = 1, known = true }, { label = 2, known = false } }
  t.equal({ named.label.dtype, named.known:totable() }, { "int64", { true, false } })
  local squares = setmetatable({}, { __len = function() return 5 end, __index = function(_, i) return i * i end })
  t.equal(first(squares), { 1, 4 })
  t.equal(first({ "a", "b", "c" }, table.concat), "ab")
  t.equal(first {}, nil)
end)

t.test("a loader's mistakes are refused", function()
  local x = ac.arange(4)
  local function first(items, collate) return ac.loader(items, { batch_size = 2, collate = collate }):epoch(1)() end
  t.raises(function() ac.loader(x, { batchsize = 2 }) end, "test_loaders.lua:", 'did you mean "batch_size"')
  t.raises(function() ac.loader(x, { batch_size = 0 }) end, "loader.batch_size")
  t.raises(function() ac.loader(x, { collate = "stack" }) end, "loader.collate", "a function")
  t.raises(function() ac.loader(x):epoch(0) end, "at least 1")
  t.raises(function()
    ac.loader(setmetatable({}, { __len = function() return -1 end }))
  end, "length", "-1")
  t.raises(function() ac.loader(4) end, "got a number")
  t.raises(function() ac.loader { features = x } end, "named keys")
  t.raises(function() ac.loader(ac.open(data_file())) end, "got a source")
  t.raises(function() ac.tensor_dataset(x, ac.arange(3)) end, "[4]", "[3]")
  t.raises(function() first { x, ac.arange(3) } end, "[4]", "[3]")
  t.raises(function() first { x, 1 } end, "item 2", "collate function")
  t.raises(function() first { { x, x }, { x } } end, "item 2")
  t.raises(function() first { { a = x }, { b = x } } end, 'item 2 lacks "a"')
  t.raises(function()
    first(x, function() end)
  end, "must return the batch")
end)
