-- The CSV files of a run folder. Text that a spreadsheet would run as a formula is stored behind an apostrophe.
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"

local csv = {}

local SPECIAL = { nan = 0 / 0, ["-nan"] = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }

---@param text string
---@return boolean
local function ends_in_quotes(text) return text:find('"', 1, true) ~= nil and select(2, text:gsub('"', "")) % 2 == 1 end

---@param line string
---@return string[]
local function cells(line)
  local list, at = {}, 1
  while at <= #line + 1 do
    local cell = line:match("^[^,]*", at)
    while ends_in_quotes(cell) and at + #cell <= #line do
      cell = cell .. line:match("^,[^,]*", at + #cell)
    end
    at = at + #cell + 1
    list[#list + 1] = cell:find "^[\"']" and cell:gsub('^"(.*)"$', "%1"):gsub('""', '"'):gsub("^'", "") or cell
  end
  return list
end

---@param path string
function csv.damaged(path)
  errors.refuse("%s is damaged, or a spreadsheet has saved it in another form; delete it and run again", path)
end

-- Iterates over the cells of a file's rows, after its header.
---@param path string
---@param skip? fun(line: string): boolean? spares the work of splitting a row
---@return fun(): string[]?
function csv.rows(path, skip)
  local lines = io.lines(path)
  if (lines() or ";"):find "[;\t]" then csv.damaged(path) end
  return function()
    for first in lines do
      local line = first
      while ends_in_quotes(line) do
        line = line .. "\n" .. (lines() or '"')
      end
      line = line:byte(-1) == 13 and line:sub(1, -2) or line
      if line:find "[^%s,]" and not (skip and skip(line)) then return cells(line) end
    end
  end
end

---@param path string
---@param cell string?
---@return number
function csv.number(path, cell) return tonumber(cell or "") or SPECIAL[cell] or csv.damaged(path) or 0 end

---@param value string|number
---@return string
function csv.cell(value)
  if type(value) == "number" then return math.abs(value) == math.huge and tostring(value) or literal.line(value) end
  local text = value:gsub("^[=+@\t\r'-]", "'%0")
  return text:find '[,"\r\n]' and '"' .. text:gsub('"', '""') .. '"' or text
end

return csv
