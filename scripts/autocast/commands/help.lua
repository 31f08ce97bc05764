-- `autocast help`: everything here comes from the option schemas.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"
local usage = require "autocast.commands.usage"

local SCORE_COMMAND = [=[
autocast score FORECAST.nc data.path=PATH [key=value ...]: scores a forecast file beside persistence
  data.KEY   as in a config: data.fields, data.weights and so on
  scores, climatology, regions, windows, bootstrap, bootstrap_level, diagnostics
             as in `autocast help evaluate`; they may be written evaluate.KEY too
  rename     the file's names with what they stand for, as in 'rename={t2m="tas",fhour="lead"}'
  seed       of the bootstrap
  output     a folder for scores.csv, intervals.csv, horizons.csv, diagnostics.h5, findings.txt and regions/]=]

---@param title string
---@param options ac.Option[]
---@return string
local function describe(title, options)
  local lines = { title }
  for _, option in ipairs(options) do
    local default = option.default ~= nil and " = " .. literal.line(option.default)
      or option.required and " (required)"
      or ""
    local expects, see = option.expects, "see `autocast help " .. option.name .. "`"
    if option.members or option.table_form then expects = option.members and see or expects .. "; " .. see end
    lines[#lines + 1] = ("  %s%s"):format(option.name, default)
    lines[#lines + 1] = ("      %s%s"):format(
      option.help or "",
      expects and (option.help and "; " or "") .. expects or ""
    )
  end
  if #options == 0 then lines[2] = "  no options" end
  return table.concat(lines, "\n")
end

---@param kind string
---@return string
local function list_kind(kind)
  local lines = { kind .. ":" }
  for _, component in ipairs(core.components(kind)) do
    lines[#lines + 1] = ("  %-16s %s"):format(component.name, component.help or "")
  end
  return table.concat(lines, "\n")
end

---@return table<string, string[]> pages by topic; a name may be of several kinds
local function topics()
  local pages = {}
  ---@param name string
  ---@param page string
  local function add(name, page)
    pages[name] = pages[name] or {}
    table.insert(pages[name], page)
  end
  ---@param options ac.Option[]
  local function add_tables(options)
    for _, option in ipairs(options) do
      local keys = option.members or option.table_form
      if keys and not pages[option.name] then
        add(option.name, describe(option.name .. ": " .. option.help, keys))
        add_tables(keys)
      end
    end
  end
  add("config", describe("config: the keys of the table that a config returns", core.config_schema()))
  add_tables(core.config_schema())
  for _, kind in ipairs(schema.KINDS) do
    add(kind, list_kind(kind))
    for _, component in ipairs(core.components(kind)) do
      add(
        component.name,
        describe(("%s (%s): %s"):format(component.name, kind, component.help or ""), component.options)
      )
      add_tables(component.options)
    end
  end
  add("score", SCORE_COMMAND)
  for _, command in ipairs {
    "run",
    "check",
    "submit",
    "sweep",
    "compare",
    "inspect",
    "simulate",
    "doctor",
    "lua",
    "help",
  } do
    add(command, usage)
  end
  return pages
end

---@param name? string
---@return string
return function(name)
  if name == "reference" then return require "autocast.commands.reference"() end
  local pages = topics()
  if name == "topics" then return table.concat(tables.keys(pages), "\n") end
  if name and not pages[name] then
    errors.refuse("help: nothing is called %q; %s", name, core.suggest(tables.keys(pages), name))
  end
  if name then return table.concat(pages[name], "\n\n") end
  local parts = {
    usage,
    "Config tables: config, data, autoencoder, train, calibrate, evaluate, forecast, job.",
    "`autocast help reference` is all of this as Markdown.",
    "Components:",
  }
  for _, kind in ipairs(schema.KINDS) do
    parts[#parts + 1] = list_kind(kind)
  end
  return table.concat(parts, "\n\n")
end
