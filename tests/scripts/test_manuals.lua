-- The examples in README.md and docs/*.md. Those of a page run in order, in one folder, as its reader would run them.
--
--   ```lua   A script, with only `ac` defined; or a config, or some keys of one, which is run. If the first line is
--            `-- NAME.lua`, it is saved under that name for the page's commands.
--   ```sh    Commands that start autocast are run. The rest are only parsed, and are reported as not run.
--   ```text  If it starts with `> `, it is typed at the prompt, which must print the other lines.
--
-- support/manual/files.lua makes the data and runs that examples mention, and shrunk.lua there makes runs quick.
local core = require "autocast.core"
local files = require "manual.files"
local markdown = require "markdown"
local ranks = require "ranks"
local schema = require "autocast.config.schema"
local slurm = require "slurm"
local t = require "testing"

local counts = { run = 0, parsed = 0 }

local function not_run(where, what, reason)
  counts.parsed = counts.parsed + 1
  print(("not run: %s: %s (%s)"):format(where, what, reason))
end

local function prepare_folder()
  slurm.install()
  local shrunk = t.root .. "/tests/support/manual/shrunk.lua"
  t.write("bin/autocast", ('#!/bin/sh\nexec %s lua %s "$@"\n'):format(t.quote(t.program), t.quote(shrunk)))
  local links = "chmod +x bin/autocast && mkdir build && ln -s ../bin build/bin && ln -s %s/configs configs"
  t.equal(t.shell(links:format(t.quote(t.root))), 0)
end

local function run(where, command)
  local status, out, log = t.shell('export HERE="$PWD" PATH="$PWD/bin:$PATH"; exec </dev/null; ' .. command)
  if status ~= 0 then error(("%s: exit status %d from\n%s\n%s%s"):format(where, status, command, out, log), 0) end
  counts.run = counts.run + 1
  return out
end

local RUNNABLE = { autocast = true, ["build/bin/autocast"] = true, mpirun = true, srun = true }

---@return string? why this command cannot be run here
local function obstacle(command)
  local program = command:gsub("^%u[%u_]*=%S* +", ""):match "^%S+"
  if not RUNNABLE[program] or not command:find "autocast" then
    return "it builds, installs or starts another program"
  end
  if command:find "cuda" then return "needs a GPU" end
  if command:find "[ =]['\"]?[/~$]" then return "needs files outside the project" end
  if program == "mpirun" and not ranks.available() then return "this build has no MPI plug-in" end
end

local function try_command(where, command)
  local script, reason = command:match "^scripts/%S+", obstacle(command)
  assert(not script or t.read(t.root .. "/" .. script), where .. ": there is no such script")
  if reason then return not_run(where, command, reason) end
  files.provide(command)
  run(where, (command:gsub("^mpirun %-n (%d+)", function(count) return ranks.launcher(tonumber(count)) end)))
end

local function try_commands(name, block)
  t.write("example.sh", block.code)
  local status, _, problem = t.shell "bash -n example.sh"
  assert(status == 0, ("%s:%d: %s"):format(name, block.line, problem))
  local number, command = block.line, ""
  for line in block.code:gmatch "([^\n]*)\n" do
    number, command = number + 1, command .. (" " .. line):gsub(" +#.*", ""):gsub("\\$", "")
    if not line:match "\\$" then
      if command:find "%S" then try_command(("%s:%d"):format(name, number), command:match "%S.*") end
      command = ""
    end
  end
end

-- A whole config around some of its keys. It keeps what they need, and is otherwise as small as can be.
local function complete(keys)
  return ([[local config, keys = %s, { %s
}
for key, value in pairs(keys) do config[key] = value end
if keys.checkpoint then config.processor, config.train = nil, nil end
return config
]]):format(files.CONFIG, keys)
end

local function run_config(where, text)
  files.provide(text)
  t.write("example.lua", text)
  run(where, "rm -rf runs/example && autocast run example.lua")
end

local function try_lua(name, block, text)
  local where, code = ("%s:%d"):format(name, block.line), block.code
  local file = code:match "^%-%- (%S+%.lua)\n"
  if file then
    files.provide(code)
    t.write(file, code)
    assert(text:find("autocast [^\n]*" .. file:gsub("%p", "%%%0")), where .. ": no command on the page uses this file")
  elseif ("\n" .. code):find "\nreturn {" then
    run_config(where, code)
  elseif schema.find(core.config_schema(), code:match "^([%w_]+) = ") then
    -- Lines that make no table together are alternatives.
    for keys in code:gmatch(load("return {" .. code .. "}") and ".+" or "[^\n]+") do
      run_config(where, complete(keys))
    end
  else
    files.provide(code)
    t.write("example.lua", ("\n"):rep(block.line) .. code) -- so that an error gives the line of the page
    run(where, t.quote(t.program) .. " lua -l ac=autocast example.lua")
  end
end

local function try_prompt(name, block)
  local typed = {}
  local printed = block.code:gsub("%f[^\n%z]> ([^\n]*\n)", function(line)
    typed[#typed + 1] = line
    return ""
  end)
  t.write("typed", table.concat(typed))
  local out = run(("%s:%d"):format(name, block.line), t.quote(t.program) .. " <typed 2>&1")
  t.equal(out:gsub("stdin:%d+:", "stdin:1:"), printed) -- a terminal counts lines from each statement
end

local function try_page(name, text)
  prepare_folder()
  for _, block in ipairs(markdown.parse(text).blocks) do
    if block.language == "lua" then
      try_lua(name, block, text)
    elseif block.language == "sh" then
      try_commands(name, block)
    elseif block.language == "text" or block.language == "" then
      if block.code:match "^> " then try_prompt(name, block) end
    else
      not_run(("%s:%d"):format(name, block.line), block.language, "neither Lua nor shell")
    end
  end
end

for _, name in ipairs(markdown.pages()) do
  t.test("the examples in " .. name, function() try_page(name, t.read(t.root .. "/" .. name)) end)
end
print(("%d examples ran, and %d did not"):format(counts.run, counts.parsed))

for _, wrong in ipairs {
  { "lua", "assert(ac.ones { 2 } == ac.zeros { 2 })", "example.lua:2: assertion failed" },
  { "lua", "train = { steps = -1 },", "train.steps: expected an integer" },
  { "sh", "autocast run my.lua evaluate.lead=2", "evaluate.lead: unknown key" },
  { "sh", "cmake 'unclosed", "unexpected EOF" },
  { "text", "> 1 + 1\n3", "is 2" },
} do
  t.test("a wrong example fails: " .. wrong[3], function()
    t.raises(function() try_page("page.md", ("```%s\n%s\n```\n"):format(wrong[1], wrong[2])) end, wrong[3])
  end)
end
