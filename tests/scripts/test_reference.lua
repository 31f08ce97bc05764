-- docs/reference.md, and the schemas that it and `autocast help` are made from.
require "autocast"
local core = require "autocast.core"
local help = require "autocast.commands.help"
local jobs = require "jobs"
local schema = require "autocast.config.schema"
local t = require "testing"

local function each_option(visit)
  local function walk(options, path)
    for _, option in ipairs(options) do
      visit(option, path .. option.name)
      walk(option.members or option.table_form or {}, path .. option.name .. ".")
    end
  end
  walk(core.config_schema(), "")
  for _, kind in ipairs(schema.KINDS) do
    for _, component in ipairs(core.components(kind)) do
      walk(component.options, component.name .. ".")
    end
  end
end

t.test("docs/reference.md is up to date", function()
  local _, made = jobs.exits(0, t.autocast("help", "reference"))
  if made == t.read(t.root .. "/docs/reference.md") then return end
  t.write("reference.md", made)
  local _, changes = t.shell(("diff %s/docs/reference.md reference.md"):format(t.quote(t.root)))
  error("the schemas have changed; run `build/bin/autocast help reference > docs/reference.md`\n" .. changes, 0)
end)

t.test("every key has a type and a meaning, in the reference and in help", function()
  local page, count = help "reference", 0
  each_option(function(option, path)
    assert(option.help, path .. " has no help in its schema")
    assert(option.expects, path .. " is custom, and needs .takes in its schema")
    t.contains(page, ("\n| `%s` | "):format(option.name))
    for _, key in ipairs(option.members or option.table_form or {}) do
      t.contains(help(option.name), "\n  " .. key.name)
    end
    count = count + 1
  end)
  assert(count > 300)
end)

t.test(
  "a row gives the type, the default and the meaning, with code marked and Markdown escaped",
  function()
    t.contains(
      help "reference",
      "| `modes` | a list, each an integer from 1 to 65536 | required | Fourier modes",
      '| `order` | `"c t"` or `"t c"` | `"c t"` |',
      '| `optimizer` | [an optimizer](#optimizers) | `"adamw"` |',
      "| `autoencoder` | [a table](#train) |",
      '`{ { x = "u", y = "v" } }`',
      "runs/\\<config name>"
    )
  end
)
