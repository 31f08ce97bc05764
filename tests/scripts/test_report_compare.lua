-- `autocast compare` on fields in different units, on findings, and on runs that were not scored alike.
local core = require "autocast.core"
local jobs = require "jobs"
local t = require "testing"

local function compare(...) return select(2, jobs.exits(0, t.autocast("compare", ...))) end

local function digits(...) return ("%#.4g"):format(jobs.score(...)) end

local function prepare(units)
  local fields = {}
  for i, unit in ipairs(units) do
    fields[i] = { "f" .. i, function(...) return i * jobs.rain(...) end, unit }
  end
  jobs.prepare("config.forecast, config.report = nil, false", { fields = fields, step = 6 })
end

t.test("fields are averaged only if they are known to share their units", function()
  prepare { "K", "K" }
  jobs.run "output=like"
  t.contains(compare "like", "averaged over fields", digits("like", "model", "mae", 1, 3), "18 hours")
  os.remove(t.path "like/diagnostics.h5")
  jobs.lacks(compare "like", "averaged")
  prepare { "K", "mm" }
  jobs.run "output=unlike"
  local out = compare "unlike"
  t.contains(out, "of f1 (K)", "of f2 (mm)", digits("unlike", "model", "mae", 1, 3, "f2"))
  jobs.lacks(out .. t.read "compare.html", digits("unlike", "model", "mae", 1, 3))
  t.contains(t.read "compare.html", "rmse of f2", "rmse (mm)", "lead (hours)")
end)

t.test("every one of many fields is compared", function()
  prepare { "K", "mm", "K", "K", "K", "K", "K", "K", "K", "Pa" }
  jobs.run "output=a"
  t.equal(compare("a"):match "Test rmse.-f10 %(Pa%) +all +(%S+)", digits("a", "model", "rmse", 1, 3, "f10"))
end)

t.test("findings come first, as text, and the best acc is the highest", function()
  prepare { "K" }
  jobs.run("output=a", "evaluate.scores={'acc'}")
  jobs.run("output=b", "evaluate.scores={'acc'}", "seed=1")
  t.write("a/findings.txt", "<i>odd\27\n")
  t.write("b/findings.txt", "")
  local expected = "a: 1 reason to doubt this run:\n- <i>odd\\x1b\nb: No findings"
  t.equal(compare("a", "b"):sub(1, #expected), expected)
  local page = t.read "compare.html"
  t.contains(page:match "^(.-)<table", "&lt;i&gt;odd", "No findings")
  local highest = math.max(jobs.score("a", "model", "acc", 1), jobs.score("b", "model", "acc", 1))
  t.equal(page:match '<td class="best">(%S+)', ("%#.4g"):format(highest))
end)

t.test("another climatology, region or definition of a score makes runs unlike", function()
  prepare { "K" }
  jobs.run("output=a", "evaluate.climatology=mean")
  local function unlike(...)
    t.shell "rm -rf b; cp -r a b"
    jobs.run("output=b", "evaluate.climatology=mean", ...)
    local out = compare("a", "b")
    t.equal(t.read("compare.html"):find 'class="best"' == nil, out:find "different" ~= nil)
    return out:match "scored with different ([^\n]*)" or "alike"
  end
  t.equal(unlike "evaluate.climatology=time_of_day", 'climatology: a has "mean"; b has "time_of_day"')
  t.equal(unlike "evaluate.regions={n={latitude={40,80}}}", "regions: a has none; b has n.latitude = { 40, 80 }")
  t.equal(
    unlike "evaluate.scores={{type='rmse',pooled=false}}",
    "definitions of rmse: a has the default; b has pooled = false"
  )
  t.equal(unlike "evaluate.scores={'linf','rmse'}", "alike")
  local state = core.from_json(t.read "b/state.json")
  state.stages.evaluate.depends_on["evaluate.climatology"] = nil
  t.write("b/state.json", core.to_json(state))
  os.remove(t.path "b/findings.txt")
  t.contains(compare("a", "b"), "different score definitions", "a mean of roots", "b: The folder has no findings.txt")
  jobs.lacks(t.read "compare.html", 'class="best"')
end)

-- The text of a CSV file without quotes, with its rows changed. `change` gets a row's cells and its number, 0 for the
-- header.
local function resaved(text, change)
  local lines = {}
  for line in text:gmatch "[^\n]+" do
    local cells = {}
    for cell in (line .. ","):gmatch "([^,]*)," do
      cells[#cells + 1] = cell
    end
    lines[#lines + 1] = table.concat(change(cells, #lines), ",")
  end
  return table.concat(lines, "\n")
end

t.test("tables that another program has saved again give the same results, or are refused", function()
  prepare { "K" }
  local printed = select(2, jobs.run "output=a")
  local compared, texts = compare "a", {}
  local page = t.read "compare.html"
  for _, name in ipairs { "a/scores.csv", "a/intervals.csv", "a/horizons.csv" } do
    texts[name] = t.read(name)
  end
  for _, change in ipairs {
    function(cells) return { '"' .. table.concat(cells, '","') .. '"' } end,
    function(cells, row) return { row > 0 and row or "", table.unpack(cells) } end,
    function(cells) return { table.remove(cells), table.unpack(cells) } end,
    function(cells, row) return { table.concat(cells, ","), row > 0 and "7" or "note" } end,
    function(cells) return { (table.concat(cells, ","):gsub(",(%d),(%d),", ",%1.0,%2.0,")) } end,
  } do
    for name, text in pairs(texts) do
      t.write(name, resaved(text, change))
    end
    t.equal({ compare "a", t.read "compare.html" }, { compared, page })
    t.equal(select(2, jobs.run "output=a"), printed)
  end
  local scores = texts["a/scores.csv"]
  for text, cause in pairs {
    [scores:gsub("^[^\n]*\n", "")] = "does not name a column source",
    [scores:gsub("(%d)%.(%d)", "%1,%2")] = "line 2 has 7 cells",
    [scores .. "model,mae,f1,1,3,0\n"] = "two values of mae for f1",
    [scores:gsub(",1,1,", ",1,1.5,")] = '"1.5" is not a lead',
  } do
    t.write("a/scores.csv", text)
    t.contains(jobs.exits(2, t.autocast("compare", "a")), "a/scores.csv", cause)
  end
end)
