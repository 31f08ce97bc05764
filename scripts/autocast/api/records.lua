-- Declaring record types, and taking records apart.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local tables = require "autocast.base.tables"

local records = { types = core.record_types() }

local class = core.classes.record
local methods = class.methods

---@param name string
---@param field string
---@param declaration any
---@return table { field, kind, layout or type, optional }
local function parse_field(name, field, declaration)
  if type(field) ~= "string" or not field:match "^[%a_][%w_]*$" then
    errors.refuse("%s: %s is not a field's name", name, tostring(field))
  end
  if methods[field] or class.properties[field] then
    errors.refuse("%s.%s: every record has a member of that name; choose another", name, field)
  end
  if core.class_of(declaration) == "record type" then return { field, "record", declaration, false } end
  if type(declaration) == "table" and core.class_of(declaration[1]) == "record type" then
    return {
      field,
      "record",
      declaration[1],
      errors.check_keys(select(2, tables.split(declaration, { 1 })), { "optional" }, name .. "." .. field).optional,
    }
  end
  if type(declaration) ~= "string" then
    errors.refuse(
      '%s.%s: expected a layout such as "float32[2]", a record type, "shared", "table" or "static"',
      name,
      field
    )
  end
  local text, optional = declaration:match "^%s*(.-)%s*(%??)%s*$"
  if text == "static" or text == "table" then return { field, text } end
  local shared = text == "shared" and "any[*]" or text:match "^shared%s+(.*)$"
  return { field, shared and "shared" or "array", shared or text, optional == "?" }
end

---@param name string
---@param fields table<string, string|ac.RecordType|table>
---@param options? { batch_rank?: integer }
---@return ac.RecordType
function records.define(name, fields, options)
  if type(name) ~= "string" or type(fields) ~= "table" then
    errors.refuse 'record: expected a name and a table of fields, as in ac.record("Point", { pos = "float32[2]" })'
  end
  local rank = errors.check_keys(options, { "batch_rank" }, name).batch_rank
  if rank and not (type(rank) == "number" and math.tointeger(rank) and rank >= 0 and rank <= 8) then
    errors.refuse("%s.batch_rank: expected an integer from 0 to 8, got %s", name, tostring(rank))
  end
  local list = {}
  for i, field in ipairs(tables.keys(fields)) do
    list[i] = parse_field(name, field, fields[field])
  end
  return core.record_type(name, list, rank)
end

for _, movable in ipairs { methods, core.classes.tensor.methods } do
  function movable.cpu(self) return self:to "cpu" end
  function movable.cuda(self, index) return self:to(index and "cuda:" .. index or "cuda") end
end

---@param self ac.Record
---@param other ac.Record|ac.Tensor
---@return ac.Record
function methods.assert_same_device(self, other)
  local class_name = core.class_of(other)
  if class_name ~= "tensor" and class_name ~= "record" then
    errors.refuse "assert_same_device: expected a tensor or a record"
  end
  if other.device == self.device then return self end
  errors.refuse(
    "this %s is on %s, but the other is on %s; move one with to()",
    self.record_type.name,
    self.device,
    other.device
  )
  return self
end

-- The fields in a plain table, with tensors as nested tables.
---@param self ac.Record
---@return table
function methods.totable(self)
  local plain = {}
  for _, field in ipairs(self.record_type.fields) do
    local content = self[field.name]
    if field.kind == "table" then
      for key, tensor in pairs(content) do
        content[key] = tensor:totable()
      end
    elseif content ~= nil and field.kind ~= "static" then
      content = content:totable()
    end
    plain[field.name] = content
  end
  return plain
end

-- What tree_flatten leaves behind: for each field, a static value, the index of a leaf, or a layout of its own.
---@class ac.TreeLayout
---@field type ac.RecordType
---@field count integer of leaves, up to the end of this record
---@field static_fields table<string, any>
---@field leaves table<string, integer>
---@field nested table<string, ac.TreeLayout>
---@field tables table<string, table<string, integer>>
---@field anchor? { leaf: integer, inner: integer } an array, and how many of its axes are not batch axes

---@param record ac.Record
---@param leaves ac.Tensor[]
---@return ac.TreeLayout
local function flatten(record, leaves)
  local layout = { type = record.record_type, static_fields = {}, leaves = {}, nested = {}, tables = {} }
  ---@param tensor ac.Tensor
  local function add(tensor)
    leaves[#leaves + 1] = tensor
    return #leaves
  end
  for _, field in ipairs(layout.type.fields) do
    local name, content = field.name, record[field.name]
    if field.kind == "static" or content == nil then
      layout.static_fields[name] = content
    elseif field.kind == "record" then
      layout.nested[name] = flatten(content, leaves)
      layout.anchor = layout.anchor or layout.nested[name].anchor
    elseif field.kind == "table" then
      layout.tables[name] = {}
      for _, key in ipairs(tables.keys(content)) do
        layout.tables[name][key] = add(content[key])
      end
    else
      layout.leaves[name] = add(content)
      layout.anchor = layout.anchor
        or field.kind == "array" and { leaf = #leaves, inner = content.ndim - record.ndim }
        or nil
    end
  end
  layout.count = #leaves
  return layout
end

---@param self ac.Record
---@return ac.Tensor[] leaves, ac.TreeLayout layout
function methods.tree_flatten(self)
  local leaves = {}
  return leaves, flatten(self, leaves)
end

---@param layout ac.TreeLayout
---@param leaves ac.Tensor[]
---@return ac.Record
local function unflatten(layout, leaves)
  local fields = select(2, tables.split(layout.static_fields, {}))
  for name, index in pairs(layout.leaves) do
    fields[name] = leaves[index]
  end
  for name, nested in pairs(layout.nested) do
    fields[name] = unflatten(nested, leaves)
  end
  for name, indices in pairs(layout.tables) do
    fields[name] = {}
    for key, index in pairs(indices) do
      fields[name][key] = leaves[index]
    end
  end
  return layout.type(fields, { batch_rank = math.max(leaves[layout.anchor.leaf].ndim - layout.anchor.inner, 0) })
end

-- Called with a dot: Square.tree_unflatten(layout, leaves). The leaves may have gained or lost batch axes.
core.classes["record type"].properties.tree_unflatten = function(record_type)
  return function(layout, leaves)
    local name = record_type.name
    if type(layout) ~= "table" or core.class_of(layout.type) ~= "record type" or type(leaves) ~= "table" then
      errors.refuse("%s.tree_unflatten: expected the layout from tree_flatten, then the leaves", name)
    end
    if layout.type ~= record_type and layout.type.name:gsub("Sample", "Batch") ~= name:gsub("Sample", "Batch") then
      errors.refuse("%s.tree_unflatten: this is the layout of a %s", name, layout.type.name)
    end
    if #leaves ~= layout.count then
      errors.refuse("%s.tree_unflatten: expected %d leaves, got %d", name, layout.count, #leaves)
    end
    for i = 1, #leaves do
      if core.class_of(leaves[i]) ~= "tensor" then
        errors.refuse("%s.tree_unflatten: leaf %d is not a tensor", name, i)
      end
    end
    return unflatten(layout, leaves)
  end
end

return records
