-- Tensors and records in files. A record is its tensors, named by field, and a note: JSON in a uint8 entry.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local static_fields = require "autocast.api.static_fields"
local tables = require "autocast.base.tables"

local files = {}

local NOTE, VERSION = "record.json", 1 -- no field can have that name

---@param name any
---@return boolean
local function is_note(name) return type(name) == "string" and name:match "[^/]*$" == NOTE end

---@param text string
---@return ac.Tensor
local function to_bytes(text)
  local bytes = {}
  for i = 1, #text do
    bytes[i] = text:byte(i)
  end
  return core.tensor(bytes, { dtype = "uint8" })
end

local plain_entries

---@param record ac.Record
---@return table entries tensors, and tables of them
local function record_entries(record)
  local record_type, entries, stored = record.record_type, {}, {}
  for _, field in ipairs(record_type.fields) do
    local content = record[field.name]
    if field.kind == "static" then
      stored[field.name] = static_fields.encode(content, record_type.name .. "." .. field.name)
    elseif field.kind ~= "table" or next(content) then
      entries[field.name] = plain_entries(content, 0)
    end
  end
  local note =
    { version = VERSION, type = record_type.name, batch_rank = record.ndim, static = next(stored) and stored }
  entries[NOTE] = to_bytes(core.to_json(note))
  return entries
end

-- The same tree, with tables in place of records. The core refuses whatever else is wrong with it.
---@param value any
---@param depth integer
---@return any
function plain_entries(value, depth)
  if core.class_of(value) == "record" then return record_entries(value) end
  if type(value) ~= "table" then return value end
  if depth > 32 then errors.refuse "write: tables are nested over 32 deep; does one contain itself?" end
  local entries = {}
  for name, item in pairs(value) do
    if is_note(name) then errors.refuse("write: the name %q is kept for describing records; choose another", name) end
    entries[name] = plain_entries(item, depth + 1)
  end
  return entries
end

-- A .npy file has no room for a note, so it suits only a record that its one array gives back.
---@param record_type ac.RecordType
---@return string? field
local function sole_array(record_type)
  local found
  for _, field in ipairs(record_type.fields) do
    if field.kind ~= "static" and (found or field.kind ~= "array") then return nil end
    found = field.kind == "array" and field.name or found
  end
  return found
end

---@param path string
---@param value any a tensor, a record, or a table that holds tensors, records and tables by name
function files.write(path, value)
  if core.class_of(value) ~= "record" or type(path) ~= "string" or not path:lower():match "%.npy$" then
    return core.write(path, plain_entries(value, 0))
  end
  ---@cast value ac.Record
  local name = sole_array(value.record_type)
  local ok, rebuilt = pcall(function() return name and value.record_type { [name] = value[name] } end)
  if not ok or rebuilt ~= value then
    errors.refuse(
      "cannot write %s: one array cannot hold this %s; use .npz, .safetensors or .h5",
      path,
      value.record_type.name
    )
  end
  core.write(path, value[name])
end

---@param path string
---@param name? string a tensor or a group
---@return ac.Tensor|table<string, ac.Tensor>
function files.read(path, name)
  local found = core.read(path, name)
  if type(found) ~= "table" then return found end
  for key in pairs(found) do
    if is_note(key) then found[key] = nil end
  end
  return found
end

---@param bytes ac.Tensor
---@return { type: string, batch_rank: integer, static: table? }
local function parse_note(bytes)
  local ok, note = pcall(function()
    local characters = bytes:totable()
    for i, byte in ipairs(characters) do
      characters[i] = string.char(byte)
    end
    return core.from_json(table.concat(characters))
  end)
  ok = ok and type(note) == "table" and math.type(note.version) == "integer"
  if ok and note.version ~= VERSION then
    errors.refuse("its format is version %d, and this autocast reads %d; upgrade autocast", note.version, VERSION)
  end
  if not (ok and type(note.type) == "string" and math.type(note.batch_rank) and type(note.static or {}) == "table") then
    errors.refuse("its entry %s is damaged; write the file again, or take its tensors with ac.read", NOTE)
  end
  return note
end

-- Removes the entries of a group, and returns them without its prefix; nil if there are none.
---@param entries table<string, ac.Tensor>
---@param group string
---@return table<string, ac.Tensor>?
local function take_group(entries, group)
  local taken = {}
  for name, tensor in pairs(entries) do
    if name:sub(1, #group + 1) == group .. "/" then
      taken[name:sub(#group + 2)], entries[name] = tensor, nil
    end
  end
  return next(taken) and taken
end

---@param record_type ac.RecordType
---@param entries table<string, ac.Tensor> emptied
---@param nested? boolean then the field's own check of the type applies
---@return ac.Record
local function rebuild(record_type, entries, nested)
  local note = entries[NOTE] and parse_note(entries[NOTE]) or { type = record_type.name }
  if note.type ~= record_type.name and not nested then
    errors.refuse("it holds a %s, not a %s; read it with that type, or with ac.read", note.type, record_type.name)
  end
  local fields, stored = {}, note.static or {}
  entries[NOTE] = nil
  for _, field in ipairs(record_type.fields) do
    local name = field.name
    if field.kind == "static" then
      fields[name], stored[name] = static_fields.decode(stored[name]), nil
    elseif field.kind == "table" or field.kind == "record" then
      local group = take_group(entries, name)
      fields[name] = group and field.kind == "record" and rebuild(field.type, group, true) or group
    else
      fields[name], entries[name] = entries[name], nil
    end
  end
  local extra = tables.keys(entries)[1] or tables.keys(stored)[1]
  if extra then
    local known = core.suggest(tables.names(record_type.fields), tostring(extra))
    errors.refuse("it holds %q, and %s has no such field of that kind; %s", extra, record_type.name, known)
  end
  return record_type(fields, { batch_rank = note.batch_rank })
end

-- Called with a dot: Square.read(path), or Square.read(path, group) for a record that was written within a table.
core.classes["record type"].properties.read = function(record_type)
  return function(path, group)
    if path == record_type then errors.refuse("call it with a dot: %s.read(path)", record_type.name) end
    local entries = core.read(path, group)
    if type(entries) ~= "table" then
      local name = sole_array(record_type)
      if not name then errors.refuse("cannot read %s: a %s needs more than one array", path, record_type.name) end
      entries = { [name] = entries }
    end
    local ok, result = pcall(rebuild, record_type, entries)
    if not ok then errors.refuse("cannot read %s: %s", path, (result:gsub("^.-:%d+: ", "", 1))) end
    return result
  end
end

return files
