-- Reads a config, applies overrides to it and checks it.
local config_file = require "autocast.config.file"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local inheritance = require "autocast.config.inheritance"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"

local config = {}

---@class ac.ConfigFile
---@field path? string
---@field text? string the file as written
---@field started? number when the sweep began that this is a point of; time limits count from then

local WORDS = { ["true"] = true, ["false"] = false }
local names_as_text = setmetatable({}, { __index = function(_, name) return name end })

-- The first unquoted item that Lua would compute, as it would 2019-03-26 or era5.nc.
---@param text string
---@return string?
local function find_expression(text)
  for item in text:gsub("\\.", ""):gsub("([\"']).-%1", ","):gmatch "[^{}%[%],;=%s][^{}%[%],;=]*" do
    if not tonumber(item) and not item:match "^[%a_][%w_]*%s*$" then return item end
  end
end

---@param key string
---@param text string
---@param option ac.Option?
---@return any
local function parse_value(key, text, option)
  local is_table = text:match "^%s*{.*}%s*$"
  if option and option.textual and not (option.list and (is_table or text == "false")) then return text end
  if WORDS[text] ~= nil then return WORDS[text] end
  if text == "nil" then return nil end
  if option and option.list and text:match "^[^{]*,[^}]*$" then
    errors.refuse("%s: a list goes in braces, as in '%s={%s}'", key, key, text:match "^[%[(]?(.-)[%])]?$")
  end
  if not text:match "^%s*[{\"']" then return tonumber(text) or text end
  local expression = find_expression(text)
  if expression then
    errors.refuse(
      "%s: %s is neither a number nor a name; put it in quotes, as in '%s={\"text\"}'",
      key,
      expression,
      key
    )
  end
  local chunk, problem = load("return " .. text, "=" .. key, "t", names_as_text)
  if chunk then
    local ok, value = pcall(chunk)
    if ok then return value end
    problem = value
  end
  errors.refuse(
    "the override %s=%s is not a Lua literal (%s); quote it for the shell, as in 'key={8,8}'",
    key,
    text,
    problem
  )
end

-- Whether this has the form of a key, such as train.steps.
---@param key string
---@return boolean
function config.is_key(key) return key:match "^[%w_][%w_.]*$" and not (key .. "."):find "%.%." end

-- Finds where a key belongs, making the tables on the way.
---@param root table
---@param key string
---@return table holder, string name, ac.Option? option
local function locate(root, key)
  local swept = key:match "^sweep%.(.*)"
  if swept then -- whose keys have dots of their own
    root.sweep = type(root.sweep) == "table" and root.sweep or {}
    return root.sweep, swept, nil
  end
  local holder, option, path = root, schema.root(), "" ---@type table, ac.Option?, string
  for name in key:gmatch "([^.]+)%." do
    option = schema.find(schema.members(option, holder), name)
    path = path .. name
    local inner = holder[name]
    if option and option.kind and type(inner or option.default) == "string" then
      inner = { type = inner or option.default }
    end
    if inner and type(inner) ~= "table" then
      errors.refuse(
        "%s: %s is %s, which has no keys; set it whole",
        key,
        path,
        type(inner) == "function" and "a function" or literal.line(inner)
      )
    end
    holder[name] = inner or {}
    holder, path = holder[name], path .. "."
  end
  local name = key:match "[^.]+$"
  return holder, name, schema.find(schema.members(option, holder), name)
end

---@param root table
---@param key string
---@param value any
function config.set(root, key, value)
  local holder, name = locate(root, key)
  holder[name] = value
end

-- What a word processor or an editor on Windows does to a command. A shell leaves it all in the argument, where it
-- would become part of a name.
local SLIPS = {
  { "\r$", "it ends in a carriage return; save the script with Unix line ends" },
  { "^\226\128[\152-\158]", "it has curly quotes; retype them as plain ones" },
  { "^[^=]*=%s*{?%s*\226\128[\152-\158]", "it has curly quotes; retype them as plain ones" },
  { "^\226\128[\147\148]", "it starts with a dash; retype that as --" },
}

---@param root table
---@param override string
local function apply(root, override)
  for _, slip in ipairs(SLIPS) do
    if override:find(slip[1]) then errors.refuse("%s: %s", literal.line(override), slip[2]) end
  end
  local key, text = override:match "^([^=]*)=(.*)$"
  if not key or not config.is_key(key) then
    errors.refuse("%q is not an override; write key=value, as in train.steps=100", override)
  end
  local holder, name, option = locate(root, key)
  holder[name] = parse_value(key, text, option)
end

-- A table within a config, from overrides that are written without its key.
---@param key string such as "data"
---@param start table what it holds before them; left as it is
---@param overrides string[]
---@return table
function config.part(key, start, overrides)
  local root = {}
  config.set(root, key, tables.copy(start))
  for _, override in ipairs(overrides) do
    if not override:find "=" then errors.refuse("%q is not an option; write key=value", override) end
    apply(root, key .. "." .. override)
  end
  local holder, name = locate(root, key)
  return holder[name]
end

---@param layout table
---@return table<string, any> the keys of `data` that a model's layout settles
function config.data_keys(layout)
  local forcings = tables.names(layout.forcings)
  table.move(tables.names(layout.clocks), 1, #layout.clocks, #forcings + 1, forcings)
  return {
    fields = tables.names(layout.fields),
    diagnostics = tables.names(layout.diagnostics),
    forcings = forcings,
    inputs = layout.inputs,
    outputs = layout.outputs,
  }
end

---@param value any
---@return string the same for lists with the same items
local function unordered(value)
  if type(value) == "table" then
    value = tables.copy(value)
    table.sort(value)
  end
  return literal.line(value)
end

---@param checked table
---@return string[] paths of the checkpoints that it names
function config.checkpoints(checked)
  return type(checked.checkpoint) == "table" and checked.checkpoint or { checked.checkpoint }
end

-- Whether the config runs its checkpoint as it is, and does not fine-tune it.
---@param checked table
---@return boolean
function config.borrows(checked) return checked.checkpoint ~= nil and not checked.train end

-- What a checkpoint decides may be stated too, but not otherwise.
---@param given table
---@param checked table
local function follow_checkpoint(given, checked)
  local first = config.checkpoints(checked)[1]
  local layout = core.describe_checkpoint(first).layout
  local decided = config.data_keys(layout)
  if layout.north_first then decided.flip_latitude = false end
  if checked.autoencoder then
    errors.refuse "autoencoder: a checkpoint's processor must then learn the new latents; add train, or remove this"
  end
  for _, key in ipairs(schema.keys_affecting("encoding", "model")) do
    if given[key] and key ~= "processor" then
      errors.refuse("%s: the checkpoint decides this; remove it, as with %s=nil, or remove the checkpoint", key, key)
    end
    checked[key] = nil
  end
  checked.processor = inheritance.sampling(given, config.checkpoints(checked))
  for _, key in ipairs(tables.keys(decided)) do
    if given.data[key] and unordered(checked.data[key]) ~= unordered(decided[key]) then
      errors.refuse(
        "data.%s: %s has %s, not %s; remove this key",
        key,
        first,
        literal.line(decided[key]),
        literal.line(checked.data[key])
      )
    end
    checked.data[key] = decided[key]
  end
end

-- With the default of one member, a list of checkpoints would be just its first.
---@param given table
---@param checked table
local function use_every_checkpoint(given, checked)
  local count = #config.checkpoints(checked)
  for _, stage in ipairs(count > 1 and { "evaluate", "forecast" } or {}) do
    if checked[stage] and not (type(given[stage]) == "table" and given[stage].members) then
      checked[stage].members = count
    end
  end
end

-- A config that is read and overridden, but not yet checked.
---@class ac.Draft
---@field given table
---@field origin ac.ConfigFile
---@field overrides string[]
local Draft = {}

-- A copy in which every table also has what it inherits through its metatable's __index.
---@param value any
---@param key string
---@param open table<table, table>
---@return any
local function with_inherited(value, key, open)
  if type(value) ~= "table" then return value end
  if open[value] then return open[value] end
  local copy, visited, layer = {}, {}, value
  open[value] = copy
  while layer and not visited[layer] do
    if type(layer) ~= "table" then
      errors.refuse("%s inherits keys from a function, so they cannot be listed; make its __index a table", key)
    end
    for name, item in pairs(layer) do
      if copy[name] == nil and name ~= "__index" then copy[name] = with_inherited(item, tostring(name), open) end
    end
    visited[layer], layer = true, rawget(debug.getmetatable(layer) or {}, "__index")
  end
  open[value] = nil
  return copy
end

---@param given table
---@param origin ac.ConfigFile
---@param overrides string[]
---@return ac.Draft
local function new_draft(given, origin, overrides)
  given = with_inherited(given, "the config", {})
  for _, override in ipairs(overrides) do
    apply(given, tostring(override))
  end
  return setmetatable({ given = given, origin = origin, overrides = overrides }, Draft)
end

-- The config that was given is left as it is.
---@param source string|table a path, the config itself, or a draft, which is returned
---@param overrides? string[] each "key=value"
---@return ac.Draft
function config.draft(source, overrides)
  if getmetatable(source) == Draft then
    return source --[[@as ac.Draft]]
  end
  if overrides and (type(overrides) ~= "table" or #overrides ~= #tables.keys(overrides)) then
    errors.refuse 'run.overrides: expected a list such as { "train.steps=100" }'
  end
  if type(source) == "table" then return new_draft(source, {}, overrides or {}) end
  if type(source) ~= "string" then
    errors.refuse("run: expected a config's table or its path, got %s", tostring(source))
  end
  local text = core.read_text(source)
  local warning = config_file.warning(source, text)
  if warning then log.line(warning) end
  return new_draft(config_file.evaluate(source, text), { path = source, text = text }, overrides or {})
end

-- The draft of a config whose text is in hand, and may not have been written yet.
---@param origin ac.ConfigFile
---@param overrides? string[]
---@return ac.Draft
function config.draft_of_text(origin, overrides)
  return new_draft(config_file.evaluate(origin.path, origin.text), origin, overrides or {})
end

-- Another like it, from the text as it was first read.
---@param draft ac.Draft
---@return ac.Draft
function config.redraft(draft)
  local origin = tables.copy(draft.origin)
  if not origin.text then return new_draft(draft.given, origin, {}) end
  return config.draft_of_text(origin, draft.overrides)
end

---@param path any
---@param key string
---@return any
local function expand_home(path, key) return type(path) == "string" and core.expand_home(path, key) or path end

---@param draft ac.Draft
---@return string? folder that it names, or else the default for a file
function config.output(draft)
  local path = draft.origin.path
  return expand_home(draft.given.output, "output") or path and "runs/" .. path:match "[^/]*$":gsub("%.lua$", "")
end

---@param checked table
---@return string[] those of "encoder" and "processor" that name a file of weights
function config.weighted_parts(checked)
  local parts = {}
  for _, part in ipairs { "encoder", "processor" } do
    if checked[part] and core.weights_path(part, checked[part]) then parts[#parts + 1] = part end
  end
  return parts
end

---@type table<table, table> each checked config as it was given
local givens = setmetatable({}, { __mode = "k" })

---@type table<table, table> each config that fine-tunes, before it took its checkpoint's options
local originals = setmetatable({}, { __mode = "k" })

-- Whether a key such as "encoder.order" was written, rather than filled in. What a config takes from the checkpoint
-- that it fine-tunes counts as written, unless `itself`.
---@param checked table a config from config.load
---@param key string
---@param itself? boolean
---@return boolean
function config.states(checked, key, itself)
  local value = itself and originals[checked] or givens[checked] or checked ---@type any
  for name in key:gmatch "[^.]+" do
    if type(value) ~= "table" then return false end
    value = value[name]
  end
  return value ~= nil
end

-- A component's options as they were written.
---@param checked table a config from config.load
---@param key string such as "processor"
---@return table
function config.stated_options(checked, key)
  local given = (givens[checked] or checked)[key]
  return type(given) == "table" and tables.copy(given) or { type = given }
end

-- The config with its defaults filled in. It takes what config.draft does.
---@param source string|table
---@param overrides? string[]
---@return table, ac.ConfigFile
function config.load(source, overrides)
  local draft = config.draft(source, overrides)
  local given = draft.given
  local checked = core.check_config(given.checkpoint and inheritance.without_model(given) or given)
  checked.output, checked.checkpoint = config.output(draft), expand_home(checked.checkpoint, "checkpoint")
  for i, path in ipairs(type(checked.checkpoint) == "table" and checked.checkpoint or {}) do
    checked.checkpoint[i] = expand_home(path, "checkpoint")
  end
  if config.borrows(checked) then
    follow_checkpoint(given, checked)
    use_every_checkpoint(given, checked)
  elseif checked.checkpoint then
    given = inheritance.complete(given, config.checkpoints(checked), config.data_keys)
    given.output, given.checkpoint = checked.output, checked.checkpoint
    checked = core.check_config(given)
    originals[checked] = draft.given
  end
  if not checked.checkpoint and not checked.processor then
    if not checked.autoencoder or checked.train or checked.calibrate or checked.evaluate or checked.forecast then
      errors.refuse 'processor: missing; give one, such as "unet" or "fno", or a checkpoint'
    end
  end
  givens[checked] = given
  return checked, draft.origin
end

---@param checked table
---@return string Lua source
function config.text(checked)
  return "-- The config of this run, with every default filled in.\nreturn "
    .. literal.block(checked, tables.names(core.config_schema()))
    .. "\n"
end

return config
