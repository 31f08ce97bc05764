-- The prompt in a pseudo-terminal, which util-linux's `script` provides.
local t = require "testing"

local UP, LEFT, CTRL_C, CTRL_D = "\27[A", "\27[D", "\3", "\4"

-- Starts the prompt, and gives `act` a function that types keys and then waits for each text in turn. Every statement
-- must be followed by a wait for the next prompt. Returns the exit status.
local function drive(environment, act)
  if t.shell "script --version" ~= 0 then t.skip "util-linux's script is not installed" end
  t.write("screen", "")
  local command = "cd %s && env -u AUTOCAST_HISTORY -u XDG_STATE_HOME HOME=$PWD SHELL=/bin/sh TERM=xterm %s "
    .. "timeout 300 script -qfec %s /dev/null >>screen 2>&1"
  local program = t.quote("stty cols 200 rows 50; exec " .. t.quote(t.program))
  local keyboard, seen = assert(io.popen(command:format(t.quote(t.folder), environment, program), "w")), 0
  local function type_keys(keys, ...)
    keyboard:write(keys):flush()
    for _, text in ipairs { ... } do
      local deadline = os.time() + 60
      while not t.read("screen"):find(text, seen + 1, true) do
        assert(os.time() < deadline, ("%q never came after:\n%s"):format(text, t.read("screen"):sub(seen + 1)))
        os.execute "sleep 0.01"
      end
      seen = select(2, t.read("screen"):find(text, seen + 1, true))
    end
  end
  local ok, problem = pcall(function()
    type_keys("", "Try help()", "> ")
    act(type_keys)
  end)
  keyboard:write(ok and CTRL_D or "\28"):flush() -- Ctrl-\ ends even a prompt that is stuck
  local _, _, status = keyboard:close()
  assert(ok, problem)
  return status
end

t.test("editing, several lines, completion, errors and Ctrl-D", function()
  local status = drive("", function(keys)
    keys("6 7" .. LEFT .. "* \r", "\n42\r", "> ")
    keys("function twice(x)\r", ">> ")
    keys("\treturn 2 * x\r", ">> ")
    keys("end\r", "\n> ")
    keys("local x = twi\t(ac.ara\t(2))\r", "\n> ")
    keys("x.s\t", "shape  size", "> x.s")
    keys("h\t\r", "{ 2 }", "> ")
    keys("x + ac.ones { 3 }\r", "stdin:1: ", "[2]", "[3]", "> ")
    keys("#'é' * 111\r", "222", "> ")
  end)
  t.equal(status, 0)
end)

t.test("Ctrl-C abandons what is being typed", function()
  drive("", function(keys)
    keys("for i = 1, 2 do\r", ">> ")
    keys("os.exit(" .. CTRL_C, "^C", "\n> ")
    keys("6 * 7\r", "\n42\r", "> ")
  end)
end)

t.test("Ctrl-C interrupts Lua and the core, and unwinds scopes and no_grad", function()
  drive("", function(keys)
    keys("function go() print(('go'):upper()) end\r", "\n> ")
    keys("function spin() go() while true do end end\r", "\n> ")
    for _, statement in ipairs {
      "ac.scope(function() inner = ac.ones { 2 } ac.no_grad(spin) end)",
      "while true do pcall(spin) end",
      "coroutine.wrap(spin)()",
      "go() local x = ac.ones { 1000 } while true do x = x + 1 end",
    } do
      keys(statement .. "\r", "GO")
      keys(CTRL_C, "interrupted", "> ")
    end
    keys("inner, (ac.ones({ 1 }):requires_grad() * 2).needs_grad\r", "freed tensor\ttrue", "> ")
    keys("slow = ac.open { simulator = { type = 'gray_scott', frames = 2, grid = 512, spin_up = 1e6 } }\r", "\n> ")
    keys("go() slow:read(1)\r", "GO")
    keys(CTRL_C, "stdin:1: ", "> ")
    keys("data = { simulator = { type = 'gray_scott', trajectories = 10, frames = 2, grid = 16 } }\r", "\n> ")
    keys(
      "ac.run { data = data, processor = { type = 'fno', modes = { 4, 4 }, width = 4 }, train = { steps = 1e7 } }\r",
      "/10000000"
    )
    keys(CTRL_C, "was stopped", "> ")
    -- The wait for a line keeps the two signals apart.
    keys("stuck = { steps = 1, loss = function() go() io.read() spin() end }\r", "\n> ")
    keys("ac.run { data = data, processor = { type = 'fno', modes = { 4, 4 } }, train = stuck }\r", "GO")
    keys(CTRL_C, "^C")
    keys("\r", "GO")
    keys(CTRL_C, "interrupted", "> ")
    keys("spin()\r", "GO")
    keys(CTRL_C, "interrupted", "> ")
    keys("ac.open(data):read(1).size\r", "1024", "> ")
  end)
end)

t.test("history lasts from one run to the next", function()
  for environment, file in pairs {
    [""] = ".local/state/autocast/history",
    ["XDG_STATE_HOME=$PWD/state"] = "state/autocast/history",
    ["XDG_STATE_HOME=$PWD/unused AUTOCAST_HISTORY=mine"] = "mine",
  } do
    drive(environment, function(keys) keys("6 * 7\r", "\n42\r", "> ") end)
    drive(environment, function(keys) keys(UP .. "\r", "\n42\r", "> ") end)
    t.equal(t.read(file), "6 * 7\n")
  end
  t.write("mine", ("old\n"):rep(3000))
  drive("AUTOCAST_HISTORY=mine", function(keys) keys("1\r", "\n> ") end)
  t.equal(t.read "mine", ("old\n"):rep(1000) .. "1\n")
  drive("AUTOCAST_HISTORY=mine/below", function(keys) keys("6 * 7\r", "history is not being saved", "42\r", "> ") end)
end)
