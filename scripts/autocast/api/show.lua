-- How objects print.
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local pretty = require "autocast.base.pretty"
local tables = require "autocast.base.tables"

local EDGE, MOST = 3, 200 -- a tensor of over MOST elements shows EDGE items at each end of a long axis

---@param shape integer[]
---@return string
local function shape_text(shape) return "[" .. table.concat(shape, ", ") .. "]" end

---@param x ac.Tensor
---@return string
local function summary(x)
  return x.dtype
    .. shape_text(x.shape)
    .. (x.device ~= "cpu" and " on " .. x.device or "")
    .. (x.needs_grad and ", requires grad" or "")
end

---@param value any
---@return string
local function element_text(value)
  if type(value) == "table" then
    return (element_text(value[1]) .. "+" .. element_text(value[2]) .. "i"):gsub("%+%-", "-") .. ""
  end
  if math.type(value) ~= "float" then return tostring(value) end
  if value ~= value then return "nan" end
  local size = math.abs(value)
  return (size >= 99999.5 and size < 1e7 and "%.0f" or "%.5g"):format(value) -- pascals, without an exponent
end

-- Nested lists of text, with "..." for what is left out.
---@param x ac.Tensor
---@param edge number
---@param widest { width: integer }
---@return table|string
local function gather(x, edge, widest)
  if x.ndim == 0 then
    local text = element_text(x:item())
    widest.width = math.max(widest.width, #text)
    return text
  end
  local items, i = {}, 1
  while i <= #x do
    if i == edge + 1 and #x > 2 * edge + 1 then
      items[#items + 1], i = "...", #x - edge + 1
    end
    items[#items + 1], i = gather(x[i], edge, widest), i + 1
  end
  return items
end

---@param items table|string
---@param depth integer
---@param ndim integer
---@param width integer
---@return string
local function render(items, depth, ndim, width)
  if type(items) == "string" then
    return (depth == ndim and items ~= "..." and (" "):rep(width - #items) or "") .. items
  end
  local parts, per_line = {}, depth + 1 == ndim and math.max(math.floor((79 - ndim) / (width + 2)), 1) or 1
  for i, item in ipairs(items) do
    local gap = i == 1 and "" or (i - 1) % per_line == 0 and ",\n" .. (" "):rep(depth + 1) or ", "
    parts[i] = gap .. render(item, depth + 1, ndim, width)
  end
  return "[" .. table.concat(parts) .. "]"
end

---@param x ac.Tensor
---@return string
local function show_tensor(x)
  local head = "tensor " .. summary(x)
  if x.size == 0 then return head end
  if x.size > MOST and x.ndim > 2 then -- too many rows to be of use: give the range instead
    return core.scope(function()
      local values = x.dtype:match "^complex" and x:detach():abs() or x:detach()
      if values.dtype ~= "float64" then values = values:cast "float32" end
      local missing = values:isnan():sum():item()
      if missing == x.size then return head .. ": all missing" end
      local low, high = values:fill_missing(math.huge):min():item(), values:fill_missing(-math.huge):max():item()
      local mean = values:fill_missing(0):sum():item() / (x.size - missing)
      return ("%s: from %.5g to %.5g, mean %.5g%s"):format(
        head,
        low,
        high,
        mean,
        missing > 0 and (", %d missing"):format(missing) or ""
      )
    end)
  end
  local widest = { width = 0 }
  local items = core.scope(function() return gather(x:detach(), x.size > MOST and EDGE or math.huge, widest) end)
  local body = render(items, 0, x.ndim, widest.width)
  return head .. (body:find "\n" and "\n" or ": ") .. body
end

---@param x ac.Tensor
---@return string
local function brief_tensor(x)
  if x.size > 8 or x.ndim > 2 then return summary(x) end
  local text = show_tensor(x):gsub("^tensor ", ""):gsub("\n", ": ", 1):gsub("%s+", " "):gsub("%[ ", "[")
  return #text <= 50 and text or summary(x)
end

pretty.briefs.tensor = brief_tensor

---@param record ac.Record
---@param indent? string
---@return string
local function show_record(record, indent)
  indent = (indent or "") .. "  "
  local lines = { record.record_type.name .. " " .. shape_text(record.shape) }
  if record.device ~= "cpu" then lines[1] = lines[1] .. " on " .. record.device end
  for _, field in ipairs(record.record_type.fields) do
    local content, text = record[field.name], nil
    if field.kind == "static" and content ~= nil then
      text = pretty.inner(content, indent)
    elseif field.kind == "table" then
      local parts = {}
      for i, key in ipairs(tables.keys(content)) do
        parts[i] = key .. ": " .. summary(content[key])
      end
      text = #parts > 0 and "{ " .. table.concat(parts, ", ") .. " }" or "{}"
    elseif content and field.kind == "record" then
      text = show_record(content, indent)
    elseif content then
      text = brief_tensor(content)
    end
    if text then lines[#lines + 1] = ("%s%s: %s"):format(indent, field.name, text) end
  end
  return table.concat(lines, "\n")
end

-- A component's type, then its options on as many lines as they need.
---@param label string
---@param component table
---@return string
local function show_component(label, component)
  local parts = {}
  for _, key in ipairs(tables.keys(component)) do
    if key ~= "type" then parts[#parts + 1] = key .. " = " .. literal.line(component[key]) end
  end
  local options = #parts > 0 and "\n    " .. table.concat(pretty.fill(parts, "    "), ",\n    ") or ""
  return ("  %s: %s%s"):format(label, component.type, options)
end

---@type table<string, fun(object: any): string>
local shows = { tensor = show_tensor, record = show_record }

shows["record type"] = function(record_type)
  local lines = { "record type " .. record_type.name }
  for i, field in ipairs(record_type.fields) do
    local what = field.type and field.type.name
      or field.kind == "shared" and "shared " .. field.layout
      or field.layout
      or field.kind
    lines[i + 1] = ("  %s: %s%s"):format(field.name, what, field.optional and "?" or "")
  end
  return table.concat(lines, "\n")
end

---@param packed ac.Packed
shows["packed sample"] = function(packed)
  return ("packed %s%s%s: %d bits, scale %.9g, offset %.9g%s"):format(
    packed.kind,
    shape_text(packed.shape),
    packed.device ~= "cpu" and " on " .. packed.device or "",
    packed.bits,
    packed.scale,
    packed.offset,
    packed.fill and ", fill " .. packed.fill or ""
  )
end

---@param sizes ac.BatchSizes
shows["list of batch sizes"] = function(sizes)
  return core.scope(function()
    local list = sizes:tensor()
    local items = gather(list, #list > 20 and EDGE or math.huge, { width = 0 }) --[[@as string[] ]]
    return ("batch sizes [%s]: sequences %d, steps %d, elements %d"):format(
      table.concat(items, ", "),
      sizes:is_empty() and 0 or list[1]:item(),
      #list,
      sizes:len()
    )
  end)
end

function shows.source(source)
  return ("source: %s\n  %d trajector%s, the first of %d frames\n  grid: %s\n  fields: %s"):format(
    source.name,
    #source,
    #source == 1 and "y" or "ies",
    source:length(1),
    shape_text(source.grid),
    table.concat(source.fields, ", ")
  )
end

pretty.briefs["data set"] = function(set) return ("data set of %d windows"):format(#set) end

shows["data set"] = function(set)
  local first = #set > 0 and "; the first is a " .. core.scope(function() return tostring(set[1]) end) or ""
  return pretty.briefs["data set"](set) .. first
end

function shows.encoder(encoder) return "encoder\n" .. show_component("type", encoder.options) end

function shows.processor(processor)
  local head = ("processor: %d parameters on %s\n"):format(processor.parameter_count, processor.device)
  return head .. show_component("type", processor.options)
end

function shows.optimizer(optimizer)
  return ("optimizer: at step %d\n"):format(optimizer.steps) .. show_component("type", optimizer.options)
end

function shows.model(model)
  local layout, architecture = model.layout, model.architecture
  local lines = {
    ("model: %d parameters on %s; %d frame%s in, %d out%s"):format(
      model.parameter_count,
      model.device,
      layout.inputs,
      layout.inputs == 1 and "" or "s",
      layout.outputs,
      architecture.residual and "; residual" or ""
    ),
  }
  for _, role in ipairs { "fields", "diagnostics", "forcings", "clocks", "constant_fields", "constant_scalars" } do
    if #layout[role] > 0 then
      lines[#lines + 1] = ("  %s: %s"):format(role, table.concat(tables.names(layout[role]), ", "))
    end
  end
  lines[#lines + 1] = show_component("encoder", architecture.encoder)
  if architecture.processor then lines[#lines + 1] = show_component("processor", architecture.processor) end
  return table.concat(lines, "\n")
end

for name, show in pairs(shows) do
  core.classes[name].metatable.__tostring = function(object)
    return select(2, core.class_of(object)) and "freed " .. name or core.in_c_locale(show, object)
  end
end
