-- A sweep's summary. Each point keeps its outcome in its own folder, and the table is put together from those.
local core = require "autocast.core"
local csv = require "autocast.base.csv"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"

local summary = {}

---@class ac.Outcome
---@field status "waiting"|"started"|"stopped"|"failed"|"finished"
---@field error? string
---@field values? table<string, string> results by column, as text, since JSON has no NaN

---@param sweep ac.Sweep
---@param point ac.Point
---@return string
local function outcome_file(sweep, point) return ("%s/%s/outcome.json"):format(sweep.folder, point.name) end

---@param sweep ac.Sweep
---@param point ac.Point
---@return ac.Outcome
function summary.outcome(sweep, point)
  local ok, outcome = pcall(function() return core.from_json(core.read_text(outcome_file(sweep, point))) end)
  return ok and type(outcome) == "table" and outcome.status and outcome or { status = "waiting" }
end

-- A finished run's scores over all leads. Where the fields' units differ, each has a column of its own.
---@param result ac.Result
---@return table<string, string>
local function scores_of(result)
  local values, scores = {}, result.scores
  if not scores then return values end
  local together = core.shares_units(result.model)
  for row in scores:rows() do
    local is_wanted = row.source == "model" and row.first_lead == 1 and row.last_lead == scores.leads
    if is_wanted and (row.field == "all") == together then
      values[together and row.score or row.score .. "_" .. row.field] = row.value ~= row.value and "nan"
        or ("%.10g"):format(row.value)
    end
  end
  return values
end

-- Those, and the run's lowest validation loss.
---@param result ac.Result
---@return table<string, string>
function summary.values(result)
  local values, history, lowest = scores_of(result), result.output .. "/history.csv", nil
  if not core.exists(history) then return values end
  for cells in csv.rows(history) do
    local loss = tonumber(cells[5] or "")
    if loss and (not lowest or loss < lowest) then lowest = loss end
  end
  if lowest then values.valid_loss = ("%.10g"):format(lowest) end
  return values
end

---@param sweep ac.Sweep
---@return (string|number)[][] rows of which the first is the header
local function gather(sweep)
  local outcomes, seen = {}, {}
  for i, point in ipairs(sweep.points) do
    outcomes[i] = summary.outcome(sweep, point)
    for name in pairs(outcomes[i].values or {}) do
      seen[name] = true
    end
  end
  local columns = tables.keys(select(2, tables.split(seen, { "valid_loss" })))
  if seen.valid_loss then table.insert(columns, 1, "valid_loss") end
  local header = { table.unpack(sweep.keys) }
  for _, names in ipairs { { "status" }, columns, { "folder" } } do
    table.move(names, 1, #names, #header + 1, header)
  end
  local rows = { header }
  for i, point in ipairs(sweep.points) do
    local row = {}
    for j, value in ipairs(point.values) do
      row[j] = (type(value) == "string" or type(value) == "number") and value or literal.line(value)
    end
    row[#row + 1] = outcomes[i].status
    for _, name in ipairs(columns) do
      local text = (outcomes[i].values or {})[name] or ""
      row[#row + 1] = tonumber(text) or text == "-inf" and -math.huge or text
    end
    row[#row + 1] = point.name
    rows[i + 1] = row
  end
  return rows
end

---@param sweep ac.Sweep
---@return string
local function as_csv(sweep)
  local lines = {}
  for i, row in ipairs(gather(sweep)) do
    local cells = {}
    for j, cell in ipairs(row) do
      cells[j] = csv.cell(cell)
    end
    lines[i] = table.concat(cells, ",") .. "\n"
  end
  return table.concat(lines)
end

-- Notes a point's outcome, and rewrites summary.csv. Tasks of an array do this at once, perhaps where there are no
-- locks. So each drafts in its own folder, and looks again after renaming: the last to rename has then seen them all.
---@param sweep ac.Sweep
---@param point ac.Point
---@param outcome ac.Outcome
function summary.record(sweep, point, outcome)
  local folder, written = sweep.folder .. "/" .. point.name, nil
  core.make_folder(folder)
  core.write_text(outcome_file(sweep, point), core.to_json(outcome) .. "\n")
  local text = as_csv(sweep)
  while text ~= written do
    core.write_text(folder .. "/summary.csv", text)
    assert(os.rename(folder .. "/summary.csv", sweep.folder .. "/summary.csv"))
    written, text = text, as_csv(sweep)
  end
end

-- The table for a terminal, without the folders, which repeat the values.
---@param sweep ac.Sweep
---@return string
function summary.text(sweep)
  local rows, widths, lines = gather(sweep), {}, {}
  for _, row in ipairs(rows) do
    row[#row] = nil
    for j, cell in ipairs(row) do
      local is_result = type(cell) == "number" and j > #sweep.keys
      row[j] = is_result and literal.four_digits(cell --[[@as number]])
        or type(cell) == "number" and literal.line(cell)
        or tostring(cell):gsub("%c", " ")
      widths[j] = math.max(widths[j] or 0, #row[j])
    end
  end
  for i, row in ipairs(rows) do
    for j, cell in ipairs(row) do
      row[j] = cell .. (" "):rep(widths[j] - #tostring(cell))
    end
    lines[i] = table.concat(row, "  "):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

return summary
