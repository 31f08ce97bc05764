-- What may come next on a command line, for the shell. It all comes from the summary of commands and the option
-- schemas. The config is not read, since that would run it.
local core = require "autocast.core"
local schema = require "autocast.config.schema"
local synopsis = require "autocast.commands.synopsis"
local tables = require "autocast.base.tables"

---@param kind string
---@return string[]
local function components(kind) return tables.names(core.components(kind)) end

-- The options inside `option`; for a component, those of every type.
---@param option ac.Option?
---@return table[]
local function members(option)
  if not option or not option.kind then return option and (option.members or option.table_form) or {} end
  local all = { { name = "type", choice = option.kind } }
  for _, component in ipairs(core.components(option.kind)) do
    table.move(component.options, 1, #component.options, #all + 1, all)
  end
  return all
end

-- Keys up to their next dot or =, and after that, the names of components.
---@param options table[]
---@param word string
---@return string[]
local function overrides(options, word)
  local path, name = word:match("^[^=]*"):match "^(.-)([^.]*)$"
  for part in path:gmatch "[^.]+" do
    options = members(schema.find(options, part))
  end
  local found = {}
  for _, option in ipairs(options) do
    local key, kind = path .. option.name, option.kind or option.choice
    if not word:find "=" then
      found[#found + 1] = key .. ((option.members or option.kind and not option.list) and "." or "=")
    elseif option.name == name and kind then
      for _, component in ipairs(components(kind)) do
        found[#found + 1] = key .. "=" .. component
      end
    end
  end
  return found
end

---@return string[]
local function topics()
  local found = { "reference", "topics" }
  for name in require "autocast.commands.help"("topics"):gmatch "[^\n]+" do
    found[#found + 1] = name
  end
  return found
end

-- The keys that a command takes after its first argument.
---@param command string
---@param first string
---@return table[]
local function keys_of(command, first)
  local root = core.config_schema()
  if command == "run" or command == "check" or command == "submit" then return root end
  if command == "inspect" then return members(schema.find(root, "data")) end
  if command == "score" then return { schema.find(root, "data"), { name = "output" } } end
  if command ~= "simulate" then return {} end
  local simulator = schema.find(core.components "simulator", first)
  return { { name = "output" }, table.unpack(simulator and simulator.options or {}) }
end

---@param words string[]
---@return string[]
local function candidates(words)
  local name, word, found = words[1], words[#words], {}
  if #words == 1 then
    for _, command in ipairs(synopsis.commands) do
      found[#found + 1] = command.name
    end
    return { "--help", table.unpack(found) }
  end
  if word:find "^%-" then
    local command = schema.find(synopsis.commands, name)
    for flag in (command and command.form or ""):gmatch "%[(%-[%a-]+)" do
      found[#found + 1] = flag
    end
    return found
  end
  if name == "doctor" and words[#words - 1] == "--device" then
    for _, plugin in ipairs(core.plugins()) do
      if plugin ~= "mpi" and plugin ~= "grib" then found[#found + 1] = plugin end
    end
    return { "auto", "cpu", table.unpack(found) }
  end
  for i = 2, #words - 1 do
    if not words[i]:find "^%-" then return overrides(keys_of(name, words[i]), word) end
  end
  return name == "help" and topics() or name == "simulate" and components "simulator" or {}
end

-- `words` follow the program's name, and the last is being typed. Returns its completions, in order.
---@param words string[]
---@return string[]
return function(words)
  local word, found = words[#words], {}
  for _, candidate in ipairs(candidates(words)) do
    if candidate:sub(1, #word) == word then found[candidate] = true end
  end
  return tables.keys(found)
end
