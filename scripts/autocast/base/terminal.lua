-- Prints lines and tables in which text from files cannot act on a terminal.
local terminal = {}

local MOST_ROWS = 200

---@param bytes string
---@return string
local function escaped(bytes)
  return (bytes:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end))
end

---@param code integer
---@return boolean
local function acts(code) -- controls, and marks that break or reorder a line
  return code < 0x20
    or code >= 0x7f and code < 0xa0
    or code >= 0x2028 and code <= 0x202e
    or code >= 0x2066 and code <= 0x2069
end

-- With controls and whatever is not UTF-8 as Lua's escapes, so that a string literal keeps its meaning.
---@param text any
---@return string
function terminal.harmless(text)
  return (
    tostring(text):gsub(
      "[^ -~][\128-\191]*",
      function(character)
        return (utf8.len(character) ~= 1 or acts(utf8.codepoint(character))) and escaped(character) or nil
      end
    )
  )
end

---@param format string
---@param ... any
function terminal.line(format, ...) print(terminal.harmless(format:format(...))) end

-- A line with a label.
---@param label string
---@param format string
---@param ... any
function terminal.fact(label, format, ...) terminal.line("%-14s%s", label, format:format(...)) end

-- Columns under a heading. One that is empty in every row is left out.
---@param heading string[]
---@param rows string[][]
function terminal.table(heading, rows)
  if #rows == 0 then return end
  local shown, widths, used = {}, {}, {}
  for i = 0, math.min(#rows, MOST_ROWS) do
    shown[i + 1] = {}
    for column, cell in ipairs(rows[i] or heading) do
      shown[i + 1][column] = terminal.harmless(cell)
      widths[column] = math.max(widths[column] or 0, utf8.len(shown[i + 1][column]))
      used[column] = used[column] or i > 0 and cell ~= ""
    end
  end
  print()
  for _, row in ipairs(shown) do
    local cells = {}
    for column, cell in ipairs(row) do
      if used[column] then cells[#cells + 1] = cell .. (" "):rep(widths[column] - utf8.len(cell)) end
    end
    print((table.concat(cells, "  "):gsub(" +$", "")))
  end
  if #rows > MOST_ROWS then terminal.line("... and %d more", #rows - MOST_ROWS) end
end

return terminal
