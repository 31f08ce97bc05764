-- The report's findings, scorecard, summary and lead times.
local jobs = require "jobs"
local lead_times = require "autocast.report.lead_times"
local report = require "autocast.report"
local score_kinds = require "autocast.report.score_kinds"
local t = require "testing"

local HEADER = "source,score,field,first_lead,last_lead,value\n"

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

local function write_rows(name, rows)
  local header = name:find "intervals" and HEADER:gsub("value", "level,low,high") or HEADER
  t.write(name, header .. table.concat(rows, "\n") .. "\n")
end

local function page()
  report(t.folder)
  return t.read "report.html"
end

-- The cells of the n-th scorecard's row for a field, each as "class: text".
local function cells(text, field, n)
  local rows, list = {}, {}
  for row in text:gmatch("<tr><th>" .. field .. "</th>(.-)</tr>") do
    rows[#rows + 1] = row
  end
  for attributes, inside in assert(rows[n or 1], "no such row"):gmatch "<td(.-)>(.-)</td>" do
    list[#list + 1] = ("%s: %s"):format(attributes:match 'class="(.-)"' or "", (inside:gsub("<.->", "")))
  end
  return list
end

t.test("the page begins with the findings, as text, and follows them", function()
  write_rows("scores.csv", { "model,rmse,u,1,1,1", "persistence,rmse,u,1,1,2" })
  t.contains(page(), "no findings.txt")
  t.write("findings.txt", "")
  t.contains(page(), "No findings")
  t.write("findings.txt", "<script>100% & more\r\n\r\nsecond\n")
  local text = page()
  t.equal(text:match "<h2>(.-)</h2>", "Findings")
  t.contains(text, "2 reasons to doubt", "<li>&lt;script&gt;100% &amp; more</li>\n<li>second</li>")
  jobs.lacks(text, "No findings")
  t.write("findings.txt", ("doubt\n"):rep(130))
  t.contains(page(), "130 reasons", "and 30 more")
end)

t.test("each cell of the scorecard is against the baseline that is best there", function()
  local rows = {}
  for source, values in pairs {
    model = { 1, 3, 3.3, 30, "nan", 0, 1 },
    persistence = { 4, 4, 9, 2, 1, 0, "nan" },
    climatology = { 5, 5, 3, 5, 5, 5, "nan" },
    cycle = { "nan", 2, 9, 9, 9, 9, "nan" },
    calibrated = { 0, 0, 0, 0, 0, 0, 0 },
  } do
    for lead, value in ipairs(values) do
      rows[#rows + 1] = ("%s,rmse,u,%d,%d,%s"):format(source, lead, lead, value)
    end
  end
  write_rows("scores.csv", rows)
  write_rows("intervals.csv", {
    "model,rmse,u,1,1,0.9,0.5,2",
    "persistence,rmse,u,1,1,0.9,3,5",
    "climatology,rmse,u,1,1,0.9,1,6",
    "model,rmse,u,3,3,0.9,3.1,3.5",
    "climatology,rmse,u,3,3,0.9,2.8,3.2",
  })
  local text = page()
  t.equal(cells(text, "u"), {
    "up4: +75% pers",
    "down4: −50% cycle",
    "down2 unclear: (−10%) clim",
    "down4: 15× pers",
    "down4: NaN pers",
    "down0: 0% pers",
    ": ",
  })
  t.contains(text, "of 6 cells, better in 1 (1 clearly), no better in 5 (4 clearly)", "two 90% bootstrap")
end)

t.test("without rmse, the scorecard takes the first error", function()
  local rows = {}
  for i, score in ipairs { "acc", "drift", "ssr", "multicoverage", "mae", "linf" } do
    rows[#rows + 1] = ("model,%s,u,1,1,0.%d\npersistence,%s,u,1,1,1"):format(score, i, score)
  end
  write_rows("scores.csv", rows)
  local text = page()
  t.equal({ count(text, 'class="scorecard"'), cells(text, "u") }, { 1, { "up4: +50% pers" } })
  t.contains(text, "<strong>mae</strong>", "no bootstrap intervals")
end)

t.test("the scorecard has all of 70 fields, at a few of 240 leads", function()
  local rows = {}
  for field = 1, 70 do
    for lead = 1, 240 do
      rows[#rows + 1] = ("model,rmse,f%d,%d,%d,%d"):format(field, lead, lead, field + lead)
      rows[#rows + 1] = ("climatology,rmse,f%d,%d,%d,100"):format(field, lead, lead)
    end
  end
  write_rows("scores.csv", rows)
  local text = page()
  local last = cells(text, "f70")
  t.equal({ #last, last[1], last[4], last[15] }, { 15, "up3: +29% clim", "up2: +10% clim", "down4: −210% clim" })
  t.equal(count(text, "<tr><th>f%d+</th>"), 70)
  assert(#text < 200e3)
end)

t.test("each region has a scorecard, which follows its files", function()
  write_rows("scores.csv", { "model,rmse,u,1,1,1", "persistence,rmse,u,1,1,2" })
  t.equal(count(page(), 'class="scorecard"'), 1)
  require("autocast.core").make_folder(t.path "regions/<b>")
  write_rows("regions/<b>/scores.csv", { "model,rmse,u,1,1,3", "persistence,rmse,u,1,1,2" })
  t.contains(page(), "rmse in &lt;b&gt;")
  t.equal(cells(page(), "u", 2), { "down4: −50% pers" })
  write_rows("regions/<b>/intervals.csv", { "model,rmse,u,1,1,0.9,1,4", "persistence,rmse,u,1,1,0.9,1,4" })
  t.equal(cells(page(), "u", 2), { "down4 unclear: (−50%) pers" })
  write_rows("regions/<b>/scores.csv", { "model,rmse,u,1,1,what" })
  t.contains(page(), "leaves out a region", "+50%")
end)

t.test("fields of unknown units get no verdict from their mean", function()
  local rows = {}
  for field, values in pairs { p = { 100, 1000 }, q = { 3, 2 }, all = { 51.5, 501 } } do
    for _, score in ipairs { "rmse", "vrmse" } do
      rows[#rows + 1] = ("model,%s,%s,1,1,%g"):format(score, field, values[1])
      rows[#rows + 1] = ("persistence,%s,%s,1,1,%g"):format(score, field, values[2])
    end
  end
  write_rows("scores.csv", rows)
  t.write("horizons.csv", "score,field,baseline,lead\nrmse,all,persistence,\nrmse,q,persistence,1\n")
  local text = page()
  t.contains(text, "Summary: p", "90% lower", "Summary: q", "50% higher", "not beaten at lead 1", "vrmse of all fields")
  for _, part in ipairs { "51.50", "beaten at every lead", ">rmse of all fields" } do
    jobs.lacks(text, part)
  end
end)

t.test("the best source is the highest for acc, csi and fss, the lowest for brier, and none for ssr", function()
  local function best(score)
    write_rows("scores.csv", { ("model,%s,u,1,1,0.25\ncycle,%s,u,1,1,0.75"):format(score, score) })
    return page():match '<td class="best">([%d.]+)' or "none"
  end
  for _, score in ipairs { "acc", "csi_1e-05", "fss_-1.5_5" } do
    t.equal(best(score), "0.7500")
    t.contains(page(), "0.5 lower (worse)")
  end
  t.equal({ best "ssr", best "coverage_0.9", best "unheard_of", best "brier_2" }, { "none", "none", "none", "0.2500" })
  t.contains(page(), "67% lower")
  t.equal(score_kinds.of "rmse_member_0", { type = "rmse", unitless = false, in_field_units = true, better = "lower" })
end)

t.test("leads are named in a unit that suits their range", function()
  local function named(step, last, lead)
    local times = lead_times.new(step, last)
    return { times:axis_label(), times:position(lead), times:name(lead) }
  end
  t.equal(named("6 hours", 12, 4), { "lead (hours)", 24, "24 hours" })
  t.equal(named("6 hours", 240, 4), { "lead (days)", 1, "1 day" })
  t.equal(named("6 hours", 240, 5), { "lead (days)", 1.25, "30 hours" })
  t.equal(named("10 minutes", 1000, 288), { "lead (days)", 2, "2 days" })
  t.equal(named("1 month", 6, 3), { "lead (months)", 3, "3 months" })
  t.equal(named("1 month", 120, 24), { "lead (years)", 2, "2 years" })
  for _, step in ipairs { "unknown", "0.2", false } do
    t.equal(named(step or nil, 9, 3), { "lead", 3, "lead 3" })
  end
end)

t.test("a run's page has times, its climatology, its regions, and a mean only over like units", function()
  local function run(units, output)
    local fields = { { "a", jobs.temperature, units[1] }, { "b", jobs.rain, units[2] } }
    jobs.prepare("config.forecast = nil", { fields = fields, step = 6 })
    local regions = "evaluate.regions={north={latitude={40,80}}}"
    jobs.run("output=" .. output, regions, "evaluate.members=3", "evaluate.perturb=gaussian", "train.steps=1")
    return t.read(output .. "/report.html")
  end
  local text = run({ "K", "K" }, "like")
  t.contains(text, "Summary: the mean over fields", ">rmse of all fields", "climatology (clim): by time of day")
  t.contains(text, "<th>18 hours</th>", 'data-leads="6 hours,12 hours,18 hours"', "lead (hours)", "crps in north")
  t.contains(text, "zonal spectrum of a", "skill at 12 hours")
  local function gain(folder)
    local least = math.huge
    for _, source in ipairs { "persistence", "climatology", "cycle" } do
      least = math.min(least, jobs.score(folder, source, "rmse", 2, 2, "b"))
    end
    return 100 * (1 - jobs.score(folder, "model", "rmse", 2, 2, "b") / least)
  end
  local function shown(n) return tonumber((cells(text, "b", n)[2]:gsub("−", "-")):match "([+-]?%d+)%%") end
  assert(math.abs(shown(1) - gain "like") <= 0.5 and math.abs(shown(3) - gain "like/regions/north") <= 0.5)
  local colours = {}
  for colour in t.read("like/figures/score-rmse-a.svg"):gmatch 'h16" fill="none" stroke="(#%x+)"' do
    colours[colour] = true
  end
  t.equal(#require("autocast.base.tables").keys(colours), 4)
  for i, units in ipairs { { "K", "mm" }, { "1", "1" } } do
    text = run(units, "unlike" .. i)
    jobs.lacks(text, "mean over fields")
    jobs.lacks(text, ">rmse of all fields")
    t.contains(text, "Summary: a", "Summary: b")
  end
end)
