local ac = require "autocast"
local t = require "testing"

local from_lengths, from_sizes = ac.batch_sizes.from_sorted_sequence_lengths, ac.batch_sizes.from_batch_sizes

t.test("batch sizes", function()
  local s = from_lengths { 4, 2, 1 }
  assert(s == from_sizes { 3, 2, 1, 1 } and s ~= from_sizes { 3, 2, 1 } and s ~= s:tensor())
  assert(s == from_sizes(s:tensor()) and s == ac.batch_sizes.deserialize(s:serialize()))
  t.equal({ s:as_slice(), s:len(), s:is_empty(), s:tensor().dtype }, { { 3, 2, 1, 1 }, 7, false, "int64" })
  t.equal(tostring(s), "batch sizes [3, 2, 1, 1]: sequences 3, steps 4, elements 7")
  t.contains(from_lengths { 50, 2 }, "[2, 2, 1, ..., 1, 1, 1]")
  t.equal({ s:trim(1):as_slice(), s:trim(1):len() }, { { 2, 1, 1 }, 4 })
  assert(s:trim(0) == s and s:trim(1) == from_lengths { 3, 1, 0 } and s:trim(9) == from_sizes {})
  local empty = ac.batch_sizes.deserialize(from_lengths({}):serialize())
  t.equal({ empty:is_empty(), empty:len(), empty:as_slice(), empty:tensor().shape }, { true, 0, {}, { 0 } })
  t.contains(empty, "[]")
end)

t.test("the tensor and a trim take no memory of their own", function()
  local s = from_lengths { 1000 }
  local before = ac.memory().live
  local tensors = { s:tensor(), s:tensor(), s:trim(1):tensor() }
  assert(ac.memory().live <= before and #tensors[3] == 999)
  ac.scope(function() s:tensor() end)
  t.equal(s:tensor():sum():item(), 1000)
end)

t.test("wrong lists and bytes are refused", function()
  t.raises(function() from_lengths { 4, 2, 3 } end, "increases at position 3", "sort them", "test_batch_sizes.lua")
  t.raises(function() from_sizes { 1, 2 } end, "increases at position 2")
  t.raises(function() from_sizes { 1, 0 } end, "position 2")
  t.raises(function() from_lengths { -1 } end, "position 1")
  t.raises(function() from_lengths { 2, 1.5 } end, "[2]", "integer")
  t.raises(function() from_lengths { a = 1 } end, "a list of integers")
  t.raises(function() from_lengths(3) end, "a list of integers")
  t.raises(function() from_lengths(ac.ones { 2 }) end, "float32[2]")
  local s = from_lengths { 2 }
  t.raises(function() s:trim(-1) end, "0 or more")
  t.raises(function() s:trim() end, "an integer")
  t.raises(function() ac.batch_sizes.deserialize(s:serialize():sub(1, -2)) end, "cut short")
  t.raises(function() ac.batch_sizes.deserialize(s:serialize() .. "x") end, "damaged")
  t.raises(function() ac.batch_sizes.deserialize "" end, "not batch sizes")
  t.raises(function() ac.batch_sizes.deserialize(s) end, "the string")
end)

t.test("pack is time-major, and gradients pass both ways", function()
  for _, device in ipairs { "cpu", "check" } do
    local list = {}
    for i, values in ipairs { { 1, 2 }, { 3 }, { 4, 5, 6, 7 } } do
      list[i] = ac.tensor(values, { device = device }):requires_grad()
    end
    local data, sizes, order = ac.pack(list)
    t.equal({ data:totable(), sizes:as_slice(), order }, { { 4, 1, 3, 5, 2, 6, 7 }, { 3, 2, 1, 1 }, { 3, 1, 2 } })
    t.equal(ac.unpack(data, sizes)[1], list[3])
    local scaled = ac.unpack(data * ac.tensor({ 1, 2, 3, 4, 5, 6, 7 }, { device = device }), sizes, order)
    local loss = scaled[1]:sum() + 10 * scaled[2]:sum() + 100 * scaled[3]:sum()
    loss:backward()
    for i, expected in ipairs { { 2, 5 }, { 30 }, { 100, 400, 600, 700 } } do
      t.equal(list[i].grad, expected)
    end
  end
end)

t.test("random lists come back as they were, and trimming drops first steps", function()
  math.randomseed(7)
  for _ = 1, 100 do
    local list, tails, width = {}, {}, math.random(0, 3)
    for i = 1, math.random(6) do
      list[i] = ac.randn({ math.random(0, 5), width }, { seed = math.random(1000) })
      tails[i] = #list[i] > 0 and list[i]:slice(1, 2) or list[i]
    end
    local data, sizes, order = ac.pack(list)
    local restored = ac.unpack(data, sizes, order)
    t.equal({ #data, #restored }, { sizes:len(), #list })
    for i, x in ipairs(list) do
      t.equal({ restored[i].shape, restored[i]:totable() }, { x.shape, x:totable() })
    end
    assert(select(2, ac.pack(tails)) == sizes:trim(1))
  end
end)

t.test("what does not fit together is refused", function()
  local x = ac.zeros { 2, 3 }
  t.raises(function() ac.pack {} end, "empty")
  t.raises(function() ac.pack(x) end, "a list of tensors")
  t.raises(function() ac.pack { x, 1 } end, "item 2")
  t.raises(function() ac.pack { x:sum() } end, "first axis")
  t.raises(function() ac.pack { x, ac.zeros { 2, 4 } } end, "[2, 4]", "[2, 3]")
  t.raises(function() ac.pack { x, x:cast "float64" } end, "float64")
  t.raises(function() ac.pack { x, x:to "check" } end, "move one")
  local data, sizes = ac.pack { x, x }
  t.raises(function() ac.unpack(x, sizes) end, "count 4 elements")
  t.raises(function() ac.unpack(data, { 2, 2 }) end, "expected batch sizes")
  t.raises(function() ac.unpack(data, sizes, { 1 }) end, "lists 1 sequences")
  t.raises(function() ac.unpack(data, sizes, { 1, 1 }) end, "1 at position 2")
  t.raises(function() ac.unpack(data, sizes, { 0, 1 }) end, "0 at position 1")
end)
