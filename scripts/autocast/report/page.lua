-- A self-contained HTML page, and the figures that are saved beside it. Only `add` and figures are markup.
local aside = require "autocast.base.aside"
local assets = require "autocast.report.assets"
local core = require "autocast.core"
local svg = require "autocast.api.plot.svg"

local escape = svg.escape

---@class ac.Page
---@field title string
---@field figures table<string, string> contents by file name
---@field [integer] string
local Page = { MARK = '<meta name="generator" content="autocast">' }
Page.__index = Page

---@param title string
---@return ac.Page
function Page.new(title) return setmetatable({ title = title, figures = {} }, Page) end

---@param format string
function Page:add(format, ...) self[#self + 1] = format:format(...) end

---@param text string
---@param class? string
function Page:paragraph(text, class) self:add('<p class="%s">%s</p>', class or "", escape(text)) end

---@param heading string
---@param text? string
function Page:section(heading, text)
  self:add("<h2>%s</h2>", escape(heading))
  if text then self:paragraph(text) end
end

---@param lines string[]
function Page:list(lines)
  self:add "<ul>"
  for _, line in ipairs(lines) do
    self:add("<li>%s</li>", escape(line))
  end
  self:add "</ul>"
end

---@param figures string[] markup
---@param width? "wide"|"widest"
function Page:grid(figures, width)
  self:add('<div class="grid %s"><div>%s</div></div>', width or "", table.concat(figures, "</div><div>"))
end

-- A section of figures, unless there are none.
---@param heading string
---@param text string?
---@param figures string[] markup
---@param width? "wide"|"widest"
function Page:gallery(heading, text, figures, width)
  if #figures == 0 then return end
  self:section(heading, text)
  self:grid(figures, width)
end

-- A cell is its text, or a list of lines with perhaps `best`.
---@param heading string[]
---@param rows (string|table)[][]
function Page:table(heading, rows)
  self:add '<div class="card"><table>'
  for i = 0, #rows do
    local tag = i == 0 and "th" or "td"
    self:add "<tr>"
    for _, cell in ipairs(rows[i] or heading) do
      local lines = type(cell) == "table" and cell or { cell }
      self:add("<%s%s>%s", tag, lines.best and ' class="best"' or "", escape(lines[1]))
      for line = 2, #lines do
        self:add("<small>%s</small>", escape(lines[line]))
      end
      self:add("</%s>", tag)
    end
    self:add "</tr>"
  end
  self:add "</table></div>"
end

-- Keeps a figure under a file name that is safe anywhere, and unused. Returns its contents.
---@param name string
---@param ending string
---@param contents string
---@return string
function Page:keep(name, ending, contents)
  local stem, number = name:gsub("[^A-Za-z0-9_%-]", "_"):sub(1, 100), 1
  local file = stem .. "." .. ending
  while self.figures[file] do
    number = number + 1
    file = ("%s-%d.%s"):format(stem, number, ending)
  end
  self.figures[file] = contents
  return contents
end

---@param name string
---@param chart ac.Chart
---@return string
function Page:chart(name, chart) return self:keep(name, "svg", svg.chart(chart)) end

---@param head? string markup
---@return string
function Page:html(head)
  local rest = table.concat({
    '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
    ("<title>%s</title><style>%s</style></head>"):format(escape(self.title), assets.STYLE),
    ("<body><main><h1>%s</h1>"):format(escape(self.title)),
    table.concat(self, "\n"),
    ("<p><small>autocast %s</small></p></main><script>%s</script></body></html>\n"):format(core.version, assets.SCRIPT),
  }, "\n")
  local first = '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">%s%s<meta name="checksum" content="%s">\n'
  return first:format(Page.MARK, head or "", core.digest(rest)) .. rest
end

-- The first line of a file, which in a page holds the mark and `head`; empty if there is none.
---@param path string
---@return string
function Page.first_line(path)
  local file = io.open(path, "rb")
  local start = file and file:read(1e5) or ""
  if file then file:close() end
  return start:match "^[^\n]*"
end

---@param path string
---@return boolean
local function is_unedited_page(path)
  local first = Page.first_line(path)
  if not first:find(Page.MARK, 1, true) then return false end
  local checksum = first:match '<meta name="checksum" content="(%x+)">'
  return not checksum or checksum == core.digest(core.read_text(path):sub(#first + 2))
end

-- Replaces a page that is as it was written, and moves any other file aside.
---@param path string
---@param head? string markup
function Page:write(path, head)
  if core.exists(path) and not is_unedited_page(path) then aside.move(path) end
  core.write_text(path, self:html(head))
end

return Page
