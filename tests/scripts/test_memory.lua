-- When tensors are freed: by scopes, and without them.
local ac = require "autocast"
local t = require "testing"

local MB = 2 ^ 20
local Point = ac.record("Point", { pos = "float32[2]" })

local function settled()
  collectgarbage()
  return ac.memory().live
end

-- This comes first, because the peak is the whole process's.
t.test("a loop with no scope stays bounded", function()
  local x = ac.ones { 2 * MB }
  local point = Point { pos = x:reshape { -1, 2 } }
  for _ = 1, 100 do
    x = x * 2 - x
    point = point:map_field(function(pos) return pos + 1 end)
  end
  t.equal({ x:max():item(), point.pos:min():item() }, { 1, 101 })
  assert(ac.memory().peak < 128 * MB, ac.memory().peak)
end)

t.test("a scope frees all but what it returns or keeps", function()
  local before, lost, kept, record = settled(), nil, nil, nil
  local first, nothing, nested = ac.scope(function(size)
    lost, kept, record = ac.ones { size }, ac.ones({ 2 }):keep(), Point { pos = { 1, 2 } }
    assert(ac.memory().live >= before + 4 * size)
    return kept + 1, nil, { deep = { kept + 2 }, [kept + 3] = true, point = Point { pos = kept * 5 } }
  end, MB)
  assert(ac.memory().live < before + MB and nothing == nil)
  t.equal({ kept:totable(), first:totable(), nested.deep[1]:totable() }, { { 1, 1 }, { 2, 2 }, { 3, 3 } })
  t.equal(nested.point.pos, { 5, 5 })
  for key in pairs(nested) do
    if type(key) == "userdata" then t.equal(key, { 4, 4 }) end
  end
  for _, use in ipairs {
    function() return lost + 1 end,
    function() return lost.shape end,
    function() return lost[1] end,
    function() return lost:keep() end,
    function() return ac.stack { lost } end,
    function() return Point { pos = lost } end,
    function() return record.pos end,
  } do
    t.raises(use, "test_memory.lua:", "was freed when its scope ended", "keep()")
  end
  t.equal({ tostring(lost), tostring(record) }, { "freed tensor", "freed record" })
end)

t.test("scopes nest, and leave older tensors alone", function()
  local older, passed, kept = ac.ones { 2 }, nil, nil
  ac.scope(function()
    passed = ac.scope(function()
      kept = older:clone():keep()
      return older:to "cpu"
    end)
    t.equal(passed, { 1, 1 })
  end)
  t.raises(function() return passed:sum() end, "freed")
  assert(older == kept)
end)

t.test("a view and a gradient outlive the tensors they came from", function()
  local w = ac.tensor({ 1, 2 }):requires_grad()
  local row, loss = ac.scope(function() return ac.arange(4):reshape({ 2, 2 })[2], ((w + 1) ^ 2):sum() end)
  loss:backward()
  t.near({ row:totable(), w.grad:totable() }, { { 3, 4 }, { 4, 6 } }, 1e-6)
end)

t.test("an error ends the scope too", function()
  local before, inside = settled(), nil
  t.raises(function()
    ac.scope(function()
      inside = ac.ones { MB }
      error "halfway"
    end)
  end, "halfway")
  t.equal({ ac.memory().live, tostring(inside) }, { before, "freed tensor" })
  local after = ac.ones { 1 }
  ac.scope(function() end)
  t.equal(after, { 1 })
  t.raises(function() ac.scope {} end, "a function")
end)
