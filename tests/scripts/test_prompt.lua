-- The prompt without a terminal: statements from a pipe, completion, printing and help.
local Session = require "autocast.prompt.session"
local ac = require "autocast"
local complete = require "autocast.prompt.complete"
local manual = require "autocast.prompt.manual"
local pretty = require "autocast.base.pretty"
local t = require "testing"

local function piped(text)
  t.write("input", text)
  return t.shell("cat input | AUTOCAST_HISTORY=history " .. t.quote(t.program))
end

t.test("a pipe gets values, and no banner, prompts or history", function()
  local input = "x = ac.arange(2)\n\nx\n1 +\n2, nil, 'a'\nfunction f()\n  return { a = { 1 } }\nend\nf() -- why\nf();\n"
  t.equal({ piped(input) }, { 0, "tensor float32[2]: [1, 2]\n3\tnil\ta\n{ a = { 1 } }\n", "" })
  assert(not t.read "history")
end)

t.test("a failed statement is reported with its line, and the prompt goes on, as the stock one does", function()
  local status, out, err = piped "x = ac.zeros { 2 }\nfunction f(y)\n  return x + y\nend\nf(ac.zeros { 3 })\n'on'\n"
  t.equal({ status, out }, { 0, "on\n" })
  t.contains(err, "stdin:3: ", "[2]", "[3]", "called from stdin:5")
  for input, message in pairs {
    ["\nac.zeros 'a'"] = "stdin:2: shape",
    ["ac.ones(2)[0]"] = "stdin:1: index 0",
    ["1 + * 2"] = "near '*'",
    ["for i = 1, do end"] = "near 'do'",
    ["x = = 1"] = "unexpected symbol near '='",
    ["if true then"] = "'end' expected",
    ["error { code = 3 }"] = "{ code = 3 }",
    ["setmetatable({}, { __tostring = function() error 'unprintable' end })"] = "unprintable",
    ["function f() return 1 + f() end f()"] = "stack overflow",
  } do
    status, out, err = piped(input)
    t.equal({ status, out }, { 0, "" })
    t.contains(err, message)
  end
end)

t.test("a top-level local lasts, and hides a global from typed code alone", function()
  local status, out, err = piped [[
local a, b <const>, c = 1, 2; local type = "fno" local n
local function grow() n = (n or 0) + 1 end
grow() grow()
do local a = 10 end -- local b
text = "local c = 3"
local print = print
local d print(d)
a, b, c, n, type, text, _G.a, ac.zeros({ 1 }).size
]]
  t.equal({ status, out, err }, { 0, "nil\n1\t2\tnil\t2\tfno\tlocal c = 3\tnil\t1\n", "" })
end)

t.test("plain tables print readably, however large or tangled", function()
  local mixed = { 1, "two", [5] = 0 / 0, ["a b"] = print, x = ac.arange(2), y = ac.zeros { 3, 3 } }
  t.contains(pretty.text(mixed), '1,\n  "two",\n  [5] = nan', '["a b"] = <function>', "x = float32[2]: [1, 2]")
  local loop = {}
  loop.self = loop
  t.equal(pretty.text(loop), "{ self = <cycle> }")
  t.equal(pretty.text { { { { { { 1 } } } } } }, "{ { { { { { ... } } } } } }")
  t.contains(pretty.text(ac.arange(150):cast("int64"):totable()), "{\n  1, 2, 3,", "100,", "... 50 more")
end)

t.test("completion knows globals, locals, fields and methods", function()
  local session = Session.new()
  rawset(_G, "ac", ac)
  session:compile('local x, text, p = ac.zeros { 2 }, "", { ac.tensor_dataset(ac.arange(2), ac.arange(2)) }', 1)()
  session:compile("local loader, gone = ac.loader(x); ac.scope(function() gone = p[1][1] end)", 1)()
  for text, names in pairs {
    ["pri"] = { "print" },
    ["loade"] = { "loader" },
    ["whi"] = { "while" },
    ["y = f(ac.ze"] = { "zeros" },
    ["x:re"] = { "real", "rearrange", "relu", "requires_grad", "reshape" },
    ["x.s"] = { "shape", "size" },
    ["p[1].f"] = { "feature" },
    ["p[1][2].feature:ite"] = { "item" },
    ["ac.Sample.rea"] = { "read" },
    ["loader:"] = { "epoch" },
    ["text:up"] = { "upper" },
    ["'a' ..pri"] = { "print" },
    ["gone.feature:s"] = {},
    ["absent.deeper.a"] = {},
    ["f().a"] = {},
    ["'pri"] = {},
  } do
    t.equal({ [text] = (complete.names(text, session)) }, { [text] = names })
  end
  t.equal({ complete.respond("x:broad", session, 80) }, { "cast_to" })
  t.equal({ complete.respond("x.s", session, 80) }, { nil, "shape  size" })
  t.equal({ complete.respond("", session, 80) }, { "  " })
end)

t.test("completion runs none of the user's code", function()
  local session, calls = Session.new(), 0
  local function spy() calls = calls + 1 end
  session.declared.trap = true
  session.locals.trap = setmetatable({ act = spy }, { __index = spy, __pairs = spy, __call = spy, __eq = spy })
  for _, text in ipairs { "trap.", "trap.a.b", "trap[1].", "trap().", "trap.act().", "trap:act():" } do
    complete.respond(text, session, 80)
  end
  t.equal({ calls, (complete.names("trap.", session)) }, { 0, { "act" } })
end)

t.test("every public name has help in scripts/autocast/prompt/entries.lua", function()
  local INTERNAL, missing, count = { ["batch order"] = true, stage = true }, {}, 0
  for path in pairs(manual.public()) do
    count = count + 1
    if not manual.has(path) and not INTERNAL[path:match "^[^.]*"] then missing[#missing + 1] = path end
  end
  table.sort(missing)
  assert(count > 150 and #missing == 0, "no help for " .. table.concat(missing, ", "))
end)

t.test("help describes the package, functions, objects and components", function()
  t.contains(manual.text(), "tensors", "zeros", "loader", 'help "fno"')
  t.equal(manual.text(ac), manual.text())
  t.contains(manual.text(ac.randn), "ac.randn(shape", "normal")
  t.contains(manual.text(ac.zeros({ 1 }).std), "tensor:std(", "divides by n")
  t.contains(manual.text "reshape", "tensor:reshape", "record:reshape")
  t.contains(manual.text(ac.zeros { 2 }), "float32[2]", "methods", "matmul", "shape")
  t.contains(manual.text(ac.loader { 1 }), "epoch")
  t.contains(manual.text(ac.Batch), "ac.Batch {", "forcing_fields")
  t.contains(manual.text(ac.nn), "linear", "layer_norm")
  t.contains(manual.text "fno", "width = 64")
  t.contains(manual.text "processor", "ac.processor {", "fno")
  t.contains(manual.text(function(first, ...) return first, ... end), "function(first, ...)", "test_prompt.lua")
  t.raises(function() manual.text "zeroes" end, 'did you mean "zeros"')
  t.raises(function() manual.text(ac.zeroes) end, "nil")
  t.contains(select(2, piped "help(ac.ones)\nac.ones\nhelp"), "A tensor of", "function ac.ones(shape", "loaded as ac")
end)
