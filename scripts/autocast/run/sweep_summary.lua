-- Writes a sweep's tables, as summary.csv and means.csv in its folder, and for a terminal.
local aside = require "autocast.base.aside"
local core = require "autocast.core"
local csv = require "autocast.base.csv"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local tables_of = require "autocast.run.sweep_tables"

local summary = {}

local FILES = { points = "summary.csv", means = "means.csv" }
-- The digest of every table that was written here, to tell them from a user's. If two jobs append at once and a line is
-- lost, a table is only kept for nothing.
local LEDGER = ".summaries"

---@param folder string
---@param text string
---@return boolean
local function was_written(folder, text)
  local path = folder .. "/" .. LEDGER
  return core.exists(path) and core.read_text(path):find(core.digest(text), 1, true) ~= nil
end

---@param folder string
---@param text string
local function note_written(folder, text)
  if was_written(folder, text) then return end
  local file, problem = io.open(folder .. "/" .. LEDGER, "a")
  if not file then return errors.fail("cannot write %s; check that the folder is writable", problem) end
  file:write(core.digest(text), "\n")
  file:close()
end

-- Without a text, the sweep has no such table, and an earlier one is removed.
---@param folder string
---@param name string
---@param text string?
---@param drafts string a folder that no other job writes in
local function replace(folder, name, text, drafts)
  local path, draft = folder .. "/" .. name, drafts .. "/." .. name
  local is_there, earlier = pcall(core.read_text, path)
  local is_own = is_there and was_written(folder, earlier)
  if not text then
    if is_own then os.remove(path) end
    return
  end
  if is_there and not is_own and earlier ~= text then aside.copy(path, earlier) end
  if not is_there and core.exists(path) and not pcall(core.read_text, path) then aside.move(path) end
  note_written(folder, text)
  core.write_text(draft, text)
  local moved, reason = os.rename(draft, path)
  if not moved then errors.fail("cannot write %s (%s); check that the folder is writable", path, reason) end
end

-- Tasks of an array do this at once, perhaps where there are no locks. So each drafts in its point's folder, and looks
-- again after renaming: the last to rename has then seen them all.
---@param outcomes ac.Outcomes
---@param point ac.Point the one that this job runs
function summary.write(outcomes, point)
  local written = {}
  repeat
    local current, is_settled = tables_of(outcomes), true
    for key, name in pairs(FILES) do
      local text = current[key] and csv.text(current[key])
      if written[key] ~= (text or "") then
        replace(outcomes.sweep.folder, name, text, outcomes:folder(point))
        written[key], is_settled = text or "", false
      end
    end
  until is_settled
end

---@param cell ac.Cell
---@param is_result boolean
---@return string
local function shown(cell, is_result)
  if type(cell) ~= "number" then return (cell:gsub("%c", " ")) end
  return is_result and literal.four_digits(cell) or literal.line(cell)
end

local COUNTS = { scoring = true, seeds = true, finished = true }

-- Without the folders, which repeat the values.
---@param rows ac.SweepTable
---@return string
local function lay_out(rows)
  local header, texts, widths, lines = rows[1], {}, {}, {}
  local count = header[#header] == "folder" and #header - 1 or #header
  for i, row in ipairs(rows) do
    texts[i] = {}
    for j = 1, count do
      texts[i][j] = shown(row[j], j > rows.keys and not COUNTS[header[j]])
      widths[j] = math.max(widths[j] or 0, #texts[i][j])
    end
  end
  for i, row in ipairs(texts) do
    for j, cell in ipairs(row) do
      row[j] = cell .. (" "):rep(widths[j] - #cell)
    end
    lines[i] = table.concat(row, "  "):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

---@param outcomes ac.Outcomes
---@return { text: string, findings: string[] }
function summary.for_terminal(outcomes)
  local current = tables_of(outcomes)
  local means = current.means and "\n\nMeans over the seeds, and standard deviations:\n" .. lay_out(current.means)
  return { text = lay_out(current.points) .. (means or ""), findings = current.findings }
end

return summary
