-- The source includes headers only from its own layer and from those above it in docs/architecture.md.
local t = require "testing"

t.test("layers point one way", function()
  local ranks, rank = {}, 0
  local layers = t.read(t.root .. "/docs/architecture.md"):match "## Layers(.-)\nThe Lua package"
  for folders in layers:gmatch "\n| (`.-`) |" do
    rank = rank + 1
    for folder in folders:gmatch "`(.-)`" do
      ranks[folder] = rank
    end
  end
  local function rank_of(path) return assert(ranks[path:match "^[^/]+/[^/]+"] or ranks[path:match "^[^/]+"], path) end
  local _, includes =
    t.shell(("cd %s && grep -r '^#include \".*/' core encoders processors apps"):format(t.quote(t.root)))
  local count, wrong = 0, {}
  for file, header in includes:gmatch '([^\n:]+):#include "(.-)"' do
    count = count + 1
    if rank_of(header) > rank_of(file) then wrong[#wrong + 1] = file .. " includes " .. header end
  end
  assert(count > 100, "the includes were not found")
  t.equal(table.concat(wrong, "\n"), "")
end)

t.test("the layers' table names every folder of C, and the package's every folder of Lua", function()
  local page = t.read(t.root .. "/docs/architecture.md")
  local _, folders = t.shell(("cd %s && ls -d core/*/ scripts/autocast/*/"):format(t.quote(t.root)))
  t.contains(folders, "core/base/")
  for folder in folders:gmatch "(%S+)/\n" do
    t.contains(page, ("`%s`"):format((folder:gsub("^scripts/autocast/", ""))))
  end
end)
