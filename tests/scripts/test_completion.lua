-- bash's completion, called as bash calls it.
local completion = require "autocast.commands.completion"
local help = require "autocast.commands.help"
local jobs = require "jobs"
local t = require "testing"

-- What bash is offered when Tab is pressed at the end of `autocast LINE`.
local function offered(line)
  local script =
    'source "$1"; COMP_LINE="autocast $3"; COMP_POINT=${#COMP_LINE}; _autocast "$2"; echo "${COMPREPLY[*]}"'
  local words = { "bash", "-c", script, "bash", t.root .. "/scripts/tools/install/completion.sh", t.program, line }
  for i, word in ipairs(words) do
    words[i] = t.quote(word)
  end
  local log, out = jobs.exits(0, t.shell(table.concat(words, " ")))
  t.equal(log, "")
  return (out:gsub("\n$", ""))
end

t.test("commands and their flags", function()
  t.equal(offered "s", "score simulate submit")
  t.contains(offered "", "run", "doctor", "--version")
  t.contains(offered "run my.lua --", "--fresh", "--profile")
  t.equal(offered "submit --", "--dry-run")
  t.equal(offered "doctor --device cp", "cpu")
end)

t.test("keys, level by level, and components", function()
  t.equal(offered "run my.lua train", "train.")
  t.equal(offered "run --fresh my.lua seed=1 train.optimizer.weight_d", "train.optimizer.weight_decay=")
  t.equal(offered "check my.lua processor.type=f", "flow_matching fno")
  t.equal(offered "help inspe", "inspect")
  t.equal(offered "simulate gray", "gray_scott")
  t.equal(offered "simulate gray_scott patt", "patterns=")
  t.equal(offered "inspect era5.nc axe", "axes=")
end)

t.test("paths and unknown words are left to bash", function()
  for _, line in ipairs { "run ", "run --fresh t", "run my.lua data.path=", "run my.lua no.such.", "nonsense x -" } do
    t.equal(offered(line), "")
  end
end)

t.test("every topic that is offered has a page", function()
  local topics = completion { "help", "" }
  assert(#topics > 40)
  for _, topic in ipairs(topics) do
    assert(#help(topic) > 20, topic)
  end
end)
