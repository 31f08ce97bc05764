-- Describes a data set.
local literal = require "autocast.base.literal"
local terminal = require "autocast.base.terminal"
local tables = require "autocast.base.tables"

local MOST_NAMES = 24 -- in the table to paste; without `fields`, all are read

---@param value number?
---@return string
local function figure(value) return value and ("%.6g"):format(value) or "" end

---@param found table from core.overview
local function show_layout(found)
  terminal.fact("format", "%s, %d file%s", found.format, #found.files, #found.files == 1 and "" or "s")
  local parts = found.parts
  local split = parts and (" (%d train, %d valid, %d test)"):format(parts.train, parts.valid, parts.test)
  terminal.fact("trajectories", "%d%s", found.trajectories, split or "")
  terminal.fact("frames", "%s%d", found.shortest < found.longest and found.shortest .. " to " or "", found.longest)
  terminal.fact("time step", "%s", found.step)
  if found.gaps then terminal.fact("gaps in time", "%d; the first is %s", found.gaps, found.first_gap) end
  if found.calendar then
    terminal.fact("dates", "%s to %s, %s calendar", found.first_date, found.last_date, found.calendar)
  end
  local sizes, rows = {}, {}
  for i, axis in ipairs(found.axes) do
    local boundary = axis.low == axis.high and (axis.low or "") or axis.low .. ", " .. axis.high
    local note = axis.flipped and "stored in reverse" or ""
    sizes[i] = axis.size
    rows[i] = { axis.name, axis.size, figure(axis.first), figure(axis.last), axis.units, boundary, note }
  end
  terminal.fact("grid", "%s", table.concat(sizes, " x "))
  for _, names in ipairs(found.vectors or {}) do
    terminal.fact(#names > #found.axes and "tensor" or "vector", "%s", table.concat(names, ", "))
  end
  if found.statistics_path then terminal.fact("statistics", "%s", found.statistics_path) end
  terminal.table({ "axis", "points", "first", "last", "units", "boundary", "note" }, rows)
end

---@param heading string
---@param fields table[]
local function show_fields(heading, fields)
  local rows = {}
  for i, field in ipairs(fields) do
    local missing = field.missing > 0 and ("%d (%.3g%%)"):format(field.missing, 100 * field.missing / field.count)
      or field.count > 0 and "0"
    rows[i] = {
      field.name,
      field.units,
      figure(field.least),
      figure(field.most),
      figure(field.mean),
      missing or "",
      field.long_name,
    }
  end
  terminal.table({ heading, "units", "least", "most", "mean", "missing", "description" }, rows)
end

---@param found table
---@param given table
local function show_table(found, given)
  local data = tables.copy(given)
  if not data.fields and not data.forcings and not data.diagnostics and #found.fields <= MOST_NAMES then
    local spread = {} -- scalars that the source also offers as fields
    for _, name in ipairs(tables.names(found.time_scalars)) do
      spread[name] = true
    end
    local names = {}
    for _, name in ipairs(tables.names(found.fields)) do
      if not spread[name] then names[#names + 1] = name end
    end
    -- Plain arrays are asked for by their own names, which need not be those of their channels.
    if not data.axes then data.fields = names end
  end
  print()
  for line in ("data = %s,"):format(literal.block(data, { "path", "fields" })):gmatch "[^\n]+" do
    terminal.line("%s", line)
  end
end

---@param found table from core.overview
---@param given table the `data` table that it was opened with
return function(found, given)
  show_layout(found)
  show_fields("field", found.fields)
  show_fields("constant field", found.constants)
  show_fields("scalar", found.scalars)
  show_fields("scalar by frame", found.time_scalars)
  if found.problem then return end
  if found.frames_read < found.frames then
    print(("\nThe fields' figures are from a sample: %d of %d frames."):format(found.frames_read, found.frames))
  end
  if found.trajectories_read < found.trajectories and #found.constants + #found.scalars > 0 then
    local sample = ("%d of %d trajectories"):format(found.trajectories_read, found.trajectories)
    print(("\nThe figures of constants and scalars are from a sample: %s."):format(sample))
  end
  show_table(found, given)
end
