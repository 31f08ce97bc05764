-- How objects print.
local core = require "autocast.core"
local literal = require "autocast.literal"
local tables = require "autocast.tables"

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
  return value ~= value and "nan" or ("%.5g"):format(value)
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
  local parts, per_line = {}, depth + 1 == ndim and math.max(math.floor(100 / (width + 2)), 1) or 1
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
  if x.size > MOST and x.ndim > 3 then -- too many rows to be of use: give the range instead
    return core.scope(function()
      local values = x.dtype:match "^complex" and x:detach():abs() or x:detach():cast "float64"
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

---@param record ac.Record
---@param indent? string
---@return string
local function show_record(record, indent)
  indent = (indent or "") .. "  "
  local lines = { record.record_type.name .. " " .. shape_text(record.shape) }
  for _, field in ipairs(record.record_type.fields) do
    local content, text = record[field.name], nil
    if field.kind == "static" and content ~= nil then
      local plain = type(content) ~= "function" and not getmetatable(content) and pcall(core.to_json, content)
      text = (plain or type(content) == "string") and literal.line(content) or tostring(content)
    elseif field.kind == "table" then
      local parts = {}
      for i, key in ipairs(tables.keys(content)) do
        parts[i] = key .. ": " .. summary(content[key])
      end
      text = #parts > 0 and "{ " .. table.concat(parts, ", ") .. " }" or "{}"
    elseif content and field.kind == "record" then
      text = show_record(content, indent)
    elseif content then
      text = content.size <= 8
          and content.ndim <= 2
          and show_tensor(content):sub(8):gsub("\n", ": ", 1):gsub("\n%s*", " ")
        or summary(content)
    end
    if text then lines[#lines + 1] = ("%s%s: %s"):format(indent, field.name, text) end
  end
  return table.concat(lines, "\n")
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

function shows.source(source)
  return ("source %s: %d trajector%s, the first of %d frames; grid %s; fields %s"):format(
    source.name,
    #source,
    #source == 1 and "y" or "ies",
    source:length(1),
    shape_text(source.grid),
    table.concat(source.fields, ", ")
  )
end

shows["data set"] = function(set)
  return ("data set of %d windows, each a %s"):format(#set, core.scope(function() return tostring(set[1]) end))
end

function shows.processor(processor)
  return ("processor %s: %d parameters on %s"):format(
    literal.line(processor.options),
    processor.parameter_count,
    processor.device
  )
end

function shows.optimizer(optimizer)
  return ("optimizer %s: %d steps taken"):format(literal.line(optimizer.options), optimizer.steps)
end

function shows.model(model)
  local layout, architecture = model.layout, model.architecture
  local lines = {
    ("model: %d parameters on %s; %d frames in, %d out%s"):format(
      model.parameter_count,
      model.device,
      layout.inputs,
      layout.outputs,
      architecture.residual and "; residual" or ""
    ),
  }
  for _, role in ipairs { "fields", "diagnostics", "forcings", "clocks", "constant_fields", "constant_scalars" } do
    if #layout[role] > 0 then
      lines[#lines + 1] = ("  %s: %s"):format(role, table.concat(tables.names(layout[role]), ", "))
    end
  end
  lines[#lines + 1] = "  encoder: " .. literal.line(architecture.encoder)
  lines[#lines + 1] = "  processor: " .. literal.line(architecture.processor)
  return table.concat(lines, "\n")
end

for name, show in pairs(shows) do
  core.classes[name].metatable.__tostring = function(object)
    return select(2, core.class_of(object)) and "freed " .. name or show(object)
  end
end
