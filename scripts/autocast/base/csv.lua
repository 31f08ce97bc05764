-- The CSV files of a run folder. Text that a spreadsheet would run as a formula is stored behind an apostrophe. Columns
-- are found by name, since a file may have been saved again by a spreadsheet, pandas or R.
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"

local csv = {}

-- pandas saves NaN as nothing, and R as NA.
local SPECIAL = { [""] = 0 / 0, na = 0 / 0, nan = 0 / 0, ["-nan"] = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }

---@param text string
---@return boolean
local function ends_in_quotes(text) return text:find('"', 1, true) ~= nil and select(2, text:gsub('"', "")) % 2 == 1 end

---@param line string
---@param separator string
---@return string[]
local function cells(line, separator)
  local list, at, piece = {}, 1, "[^" .. separator .. "]*"
  while at <= #line + 1 do
    local cell = line:match("^" .. piece, at)
    while ends_in_quotes(cell) and at + #cell <= #line do
      cell = cell .. line:match("^." .. piece, at + #cell)
    end
    at = at + #cell + 1
    list[#list + 1] = cell:find "^[\"']" and cell:gsub('^"(.*)"$', "%1"):gsub('""', '"'):gsub("^'", "") or cell
  end
  return list
end

---@param path string
---@param cause string
function csv.damaged(path, cause)
  errors.refuse(
    "%s is damaged, or a spreadsheet has saved it in another form: %s; delete it and run again",
    path,
    (cause:sub(1, 200):gsub("%c", " "))
  )
end

-- Iterates over the rows that are not blank, each with the number of its last line.
---@param path string
---@return fun(): string?, integer
local function records(path)
  local lines, number = io.lines(path), 0
  return function()
    for first in lines do
      local line = number == 0 and first:gsub("^\239\187\191", "") or first
      number = number + 1
      while ends_in_quotes(line) do
        line, number = line .. "\n" .. (lines() or '"'), number + 1
      end
      line = line:byte(-1) == 13 and line:sub(1, -2) or line
      if line:find '[^%s,;"]' then return line, number end
    end
    return nil, number
  end
end

---@param path string
---@param header string[]
---@param columns string[]
---@return integer[] where each column is in the header
local function places_of(path, header, columns)
  local places = {}
  for i, column in ipairs(columns) do
    for place, name in ipairs(header) do
      if name == column and places[i] then csv.damaged(path, ("it has the column %s twice"):format(column)) end
      if name == column then places[i] = place end
    end
    if not places[i] then csv.damaged(path, ("its first row does not name a column %s"):format(column)) end
  end
  return places
end

-- Iterates over a file's rows, and gives the cells of these columns.
---@param path string
---@param columns string[]
---@return fun(): ...
function csv.rows(path, columns)
  local next_record = records(path)
  local first = next_record() or ""
  local separator = first:match "[,;\t]" or ","
  local header = cells(first, separator)
  local places = places_of(path, header, columns)
  -- One match splits a row that is as it was written, several times faster. There may be millions.
  local is_as_written = first == table.concat(columns, ",")
  local plain = "^" .. ("([^,\"']*)"):rep(#columns, ",") .. "$"
  local function split(line, number, ...)
    if ... then return ... end
    local all, chosen = cells(line, separator), {}
    if #all ~= #header then csv.damaged(path, ("line %d has %d cells, not %d"):format(number, #all, #header)) end
    for i, place in ipairs(places) do
      chosen[i] = all[place]
    end
    return table.unpack(chosen)
  end
  return function()
    local line, number = next_record()
    if not line then return nil end
    if is_as_written then return split(line, number, line:match(plain)) end
    return split(line, number)
  end
end

-- A comma is a decimal one: no number here was written with its thousands apart.
---@param path string
---@param cell string
---@return number
function csv.number(path, cell)
  local value = tonumber(cell) or tonumber((cell:gsub(",", "."))) or SPECIAL[cell:lower()]
  if not value then csv.damaged(path, ('"%s" is not a number'):format(cell)) end
  return value
end

---@param value string|number
---@return string
function csv.cell(value)
  if value ~= value then return "nan" end
  if type(value) == "number" then return math.abs(value) == math.huge and tostring(value) or literal.line(value) end
  local text = value:gsub("^[=+@\t\r'-]", "'%0")
  return text:find '[,"\r\n]' and '"' .. text:gsub('"', '""') .. '"' or text
end

---@param rows (string|number)[][]
---@return string
function csv.text(rows)
  local lines = {}
  for i, row in ipairs(rows) do
    local written = {}
    for j, cell in ipairs(row) do
      written[j] = csv.cell(cell)
    end
    lines[i] = table.concat(written, ",") .. "\n"
  end
  return table.concat(lines)
end

return csv
