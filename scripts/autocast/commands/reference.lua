-- `autocast help reference`: every config key and component as Markdown, from the option schemas.
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local schema = require "autocast.config.schema"

local INTRODUCTION = [[
# Config reference

<!-- Generated from the option schemas: autocast help reference > docs/reference.md -->

Every key that a config takes. [config.md](config.md) explains how they work together, and `autocast help NAME` shows
one table or component, such as `train` or `fno`.

- A component is a table with a `type` and that type's options, or just the type's name.
- Where a list is wanted, one item alone stands for a list of one.
- A key with no default may be left out, or removed with `false`.]]

---@param text string
---@return string
local function code(text) return "`" .. text .. "`" end

-- A schema's prose, with its Lua tables and strings as code.
---@param text string?
---@return string
local function prose(text)
  local escaped = (text or ""):gsub("[|<]", "\\%0")
  return (escaped:gsub(escaped:find "{" and "%b{}" or '%b""', code))
end

---@param text string
---@return string
local function capitalised(text) return (text:gsub("^%l", string.upper)) end

---@param text string
---@param heading string
---@return string
local function link(text, heading)
  local anchor = heading:lower():gsub("%.", ""):gsub(" ", "-")
  return ("[%s](#%s)"):format(text, anchor)
end

---@param kind string
---@return string
local function kind_heading(kind) return capitalised(kind) .. (kind:sub(-1) == "s" and "es" or "s") end

---@param option ac.Option
---@param heading string? of the section with its keys
---@return string
local function takes(option, heading)
  local each = option.list and "a list, each " or ""
  if heading then
    return ((option.members and "a table" or prose(option.expects)):gsub("a table", link("a table", heading)))
  end
  if option.kind then
    local name = (option.kind:match "^[aeiou]" and "an " or "a ") .. option.kind
    local text = option.custom and prose(option.expects) or each .. name
    return (text:gsub(name, link(name, kind_heading(option.kind)), 1))
  end
  if not option.choices then return prose(option.expects) end
  local choices = {}
  for i, choice in ipairs(option.choices) do
    choices[i] = code(literal.line(choice))
  end
  return each .. table.concat(choices, ", "):gsub("(.*), ", "%1 or ")
end

-- The page so far, and the heading of each table of keys that it has, so that a shared one is given once.
---@class ac.Reference
---@field parts string[]
---@field headings table<string, string>

-- Adds a table of options, and then a section for each one that has keys of its own.
---@param page ac.Reference
---@param options ac.Option[]
---@param path string that leads to them, with its dot
local function add_options(page, options, path)
  local rows, inner = { "| Key | Takes | Default | Meaning |", "| --- | --- | --- | --- |" }, {}
  local last = {} ---@type table<string, string> the last key with each table: train, rather than autoencoder
  for _, option in ipairs(options) do
    last[literal.line(option.members or option.table_form)] = option.name
  end
  for _, option in ipairs(options) do
    local keys = option.members or option.table_form
    local identity = literal.line(keys)
    if keys and not page.headings[identity] and last[identity] == option.name then inner[#inner + 1] = option end
    local heading = keys and (page.headings[identity] or path .. last[identity])
    local default = option.default ~= nil and code(literal.line(option.default)) or option.required and "required" or ""
    rows[#rows + 1] = ("| %s | %s | %s | %s |"):format(
      code(option.name),
      takes(option, heading),
      default,
      prose(option.help)
    )
  end
  table.insert(page.parts, table.concat(rows, "\n"))
  for _, option in ipairs(inner) do
    local keys = assert(option.members or option.table_form)
    page.headings[literal.line(keys)] = path .. option.name
    table.insert(page.parts, "### " .. path .. option.name)
    add_options(page, keys, path .. option.name .. ".")
  end
end

-- The options that every one of several components declares alike.
---@param components ac.Component[]
---@return ac.Option[]
local function common_options(components)
  local common = {}
  for _, option in ipairs(#components > 1 and components[1].options or {}) do
    local everywhere = true
    for _, component in ipairs(components) do
      everywhere = everywhere and literal.line(schema.find(component.options, option.name)) == literal.line(option)
    end
    if everywhere then common[#common + 1] = option end
  end
  return common
end

---@param page ac.Reference
---@param kind string
local function add_kind(page, kind)
  local components = core.components(kind)
  local common, rows, own = common_options(components), { "| Type | Is |", "| --- | --- |" }, {}
  for i, component in ipairs(components) do
    own[i] = {}
    for _, option in ipairs(component.options) do
      if not schema.find(common, option.name) then table.insert(own[i], option) end
    end
    local name = code(component.name)
    if #own[i] > 0 then name = link(name, kind .. " " .. component.name) end
    rows[#rows + 1] = ("| %s | %s |"):format(name, prose(component.help))
  end
  table.insert(page.parts, "## " .. kind_heading(kind))
  table.insert(page.parts, table.concat(rows, "\n"))
  if #common > 0 then
    table.insert(page.parts, ("Every %s takes:"):format(kind))
    add_options(page, common, kind .. ".")
  end
  for i, component in ipairs(components) do
    if #own[i] > 0 then
      table.insert(page.parts, ("### %s %s"):format(capitalised(kind), component.name))
      add_options(page, own[i], kind .. ".")
    end
  end
end

---@return string
return function()
  local contents = { link("Keys", "Keys") }
  for _, kind in ipairs(schema.KINDS) do
    contents[#contents + 1] = link(kind_heading(kind), kind_heading(kind))
  end
  local page = { parts = { INTRODUCTION, table.concat(contents, " · "), "## Keys" }, headings = {} }
  add_options(page, core.config_schema(), "")
  for _, kind in ipairs(schema.KINDS) do
    add_kind(page, kind)
  end
  return table.concat(page.parts, "\n\n")
end
