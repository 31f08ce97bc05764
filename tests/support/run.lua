-- Runs one file of Lua tests: autocast lua run.lua FILE PROGRAM. Each test gets an empty folder, `t.folder`.
local file, program = arg[1], arg[2]
local root = arg[0]:match "^(.*)/support/run%.lua$"

local t = { program = program, root = root .. "/.." }
local counts = { passed = 0, failed = 0, skipped = 0 }
local SKIP = {}

function t.quote(word) return "'" .. tostring(word):gsub("'", [['\'']]) .. "'" end

-- Runs a shell command in the test's folder, and returns its status, output and error output.
function t.shell(command)
  local process = io.popen(("cd %s && { %s\n} 2>.stderr"):format(t.quote(t.folder), command))
  local out = process:read "a"
  local _, how, code = process:close()
  return how == "exit" and code or 128 + code, out, t.read ".stderr"
end

-- The same for the program, with each argument quoted.
function t.autocast(...)
  local words = { t.quote(program) }
  for i, word in ipairs { ... } do
    words[i + 1] = t.quote(word)
  end
  return t.shell(table.concat(words, " "))
end

function t.path(name) return t.folder .. "/" .. name end

function t.read(name)
  local handle = io.open(name:sub(1, 1) == "/" and name or t.path(name), "rb")
  if not handle then return nil end
  local text = handle:read "a"
  handle:close()
  return text
end

function t.write(name, text)
  local handle = assert(io.open(t.path(name), "wb"))
  handle:write(text)
  handle:close()
  return t.path(name)
end

function t.data(name) return root .. "/data/" .. name end

function t.skip(reason) error(setmetatable({ reason }, SKIP)) end

function t.real_data(name)
  local folder = os.getenv "AUTOCAST_TEST_DATA"
  if not folder or folder == "" then t.skip("set AUTOCAST_TEST_DATA to a folder that holds " .. name) end
  return folder .. "/" .. name
end

local function plain(value) return type(value) == "userdata" and value:totable() or value end

local function compare(actual, expected, tolerance, where)
  if type(expected) == "table" and type(actual) == "table" then
    for _, side in ipairs { actual, expected } do
      for key in pairs(side) do
        local problem = compare(actual[key], expected[key], tolerance, ("%s[%s]"):format(where, key))
        if problem then return problem end
      end
    end
    return nil
  end
  if actual == expected or (actual ~= actual and expected ~= expected) then return nil end
  if type(actual) == "number" and type(expected) == "number" and math.abs(actual - expected) <= tolerance then
    return nil
  end
  return ("%s is %s, not %s"):format(where, tostring(actual), tostring(expected))
end

-- Compare to any depth. Tensors and records count as their tables, and NaN equals NaN.
function t.near(actual, expected, tolerance)
  local problem = compare(plain(actual), plain(expected), tolerance, "the value")
  if problem then error(problem, 2) end
end

function t.equal(actual, expected)
  local problem = compare(plain(actual), plain(expected), 0, "the value")
  if problem then error(problem, 2) end
end

function t.contains(text, ...)
  for _, part in ipairs { ... } do
    if not tostring(text):find(part, 1, true) then error(("expected %q in:\n%s"):format(part, tostring(text)), 2) end
  end
end

-- The function raises an error whose message has every one of these parts.
function t.raises(action, ...)
  local ok, problem = pcall(action)
  if ok then error("no error was raised", 2) end
  t.contains(problem, ...)
end

local here = io.popen "pwd"
local home = here:read "l"
here:close()

function t.test(name, body)
  t.folder = home .. "/case"
  assert(os.execute(("rm -rf %s && mkdir %s"):format(t.quote(t.folder), t.quote(t.folder))))
  local ok, problem = xpcall(
    body,
    function(raised) return getmetatable(raised) == SKIP and raised or debug.traceback(raised, 2) end
  )
  local outcome = ok and "passed" or getmetatable(problem) == SKIP and "skipped" or "failed"
  counts[outcome] = counts[outcome] + 1
  print(outcome .. ": " .. name .. (ok and "" or "\n  " .. tostring(outcome == "skipped" and problem[1] or problem)))
end

package.loaded.testing = t
package.path = root .. "/support/?.lua;" .. package.path
dofile(file)
print(("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped))
os.exit((counts.failed > 0 or counts.passed + counts.skipped == 0) and 1 or counts.skipped > 0 and 77 or 0, true)
