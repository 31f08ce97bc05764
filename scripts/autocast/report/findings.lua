-- A run's findings.txt, on a page.
local core = require "autocast.core"
local svg = require "autocast.api.plot.svg"

local findings = {}

local MOST_LINES, LONGEST_LINE = 100, 2000

---@class ac.Findings
---@field verdict string a sentence, which leads into the lines if there are any
---@field lines string[]

---@param folder string
---@return ac.Findings
function findings.read(folder)
  local path, lines, count = folder .. "/findings.txt", {}, 0
  if not core.exists(path) then
    return { verdict = "The folder has no findings.txt, so it is not known whether to doubt this run.", lines = lines }
  end
  for line in core.read_text(path):gmatch "%S[^\r\n]*" do
    count = count + 1
    if count <= MOST_LINES then lines[count] = #line > LONGEST_LINE and line:sub(1, LONGEST_LINE) .. "..." or line end
  end
  if count == 0 then return { verdict = "No findings: the checks gave no reason to doubt this run.", lines = lines } end
  if count > MOST_LINES then lines[#lines + 1] = ("... and %d more in findings.txt"):format(count - MOST_LINES) end
  return { verdict = ("%d %s to doubt this run:"):format(count, count == 1 and "reason" or "reasons"), lines = lines }
end

---@param page ac.Page
---@param found ac.Findings
---@param run? string its name, on a page of several
function findings.add(page, found, run)
  page:add('<div class="%s">', #found.lines > 0 and "findings" or "card")
  page:add("%s%s", run and ("<strong>%s</strong>: "):format(svg.escape(run)) or "", svg.escape(found.verdict))
  if #found.lines > 0 then page:list(found.lines) end
  page:add "</div>"
end

return findings
