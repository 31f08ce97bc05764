-- report.html, figures/, ac.plot, `autocast compare` and the TensorBoard file.
local ac = require "autocast"
local core = require "autocast.core"
local interruptions = require "interruptions"
local jobs = require "jobs"
local report = require "autocast.report"
local t = require "testing"

local NAME, ESCAPED = '<b>=x,"y"', "&lt;b&gt;=x,&quot;y&quot;"

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

-- Writes the tables of a run with one field.
local function write_scores(leads)
  local scores = { "source,score,field,first_lead,last_lead,value" }
  local intervals = { "source,score,field,first_lead,last_lead,level,low,high" }
  for source, size in pairs { model = 1, persistence = 4 } do
    for _, field in ipairs { '"<b>=x,""y"""', "all" } do
      for lead = 1, leads + 1 do
        local range = lead > leads and "1," .. leads or lead .. "," .. lead
        scores[#scores + 1] = ("%s,mae,%s,%s,%g"):format(source, field, range, lead > leads and size or size * lead)
      end
      intervals[#intervals + 1] = ("%s,mae,%s,1,%d,0.95,%g,%g"):format(source, field, leads, size / 2, size * 2)
    end
  end
  t.write("scores.csv", table.concat(scores, "\n") .. "\n")
  t.write("intervals.csv", table.concat(intervals, "\n") .. "\n")
  t.write("horizons.csv", 'score,field,baseline,lead\nmae,"<b>=x,""y""",persistence,7\n')
end

t.test("the page sums up the tables, keeps names as text, and does not grow with the leads", function()
  write_scores(200)
  report(t.folder)
  local page = t.read "report.html"
  t.contains(page, ESCAPED, "75% lower", "beaten up to lead 6", "0.5000 to 2.000", "95% bootstrap")
  local figure = t.read "figures/score-mae-_b__x__y_.svg"
  t.contains(figure, ESCAPED)
  jobs.lacks(page .. figure, "<b>")
  write_scores(2000)
  report(t.folder)
  t.contains(t.read "report.html", "leads 1 to 2000")
  assert(#t.read "report.html" < 1.05 * #page)
end)

t.test("a source is marked as the best only by a margin that shows", function()
  local function best(calibrated)
    local rows = "source,score,field,first_lead,last_lead,value\nmodel,mae,all,1,1,0.5\ncalibrated,mae,all,1,1,%s\n"
    t.write("scores.csv", rows:format(calibrated))
    report(t.folder)
    local before = assert(t.read("report.html"):match '^(.-)<td class="best"')
    return count(before, "0%.5000") == 0 and "model" or "calibrated"
  end
  t.equal({ best "0.49999999", best "0.4" }, { "model", "calibrated" })
end)

t.test("an absent or damaged file costs only its part, and the user's figures stay", function()
  report(t.folder)
  t.contains(t.read "report.html", "no scores")
  write_scores(2)
  t.write("history.csv", "step,epoch,lr,train_loss,valid_loss,seconds\n1,1,0.1,2,,0\n2,1,0.1,1,1.5,0\n")
  report(t.folder)
  t.write("figures/mine.svg", "mine")
  t.equal(jobs.list "figures", "loss.svg mine.svg score-mae-_b__x__y_.svg")
  t.write("diagnostics.h5", "damaged")
  t.write("history.csv", "step\nwhat\n")
  report(t.folder)
  t.contains(t.read "report.html", "leaves out diagnostics.h5", "history.csv is damaged", "75% lower")
  t.equal(jobs.list "figures", "mine.svg score-mae-_b__x__y_.svg")
end)

t.test("pictures put latitude or y upright, in one, two and three dimensions", function()
  local Page, pictures = require "autocast.report.page", require "autocast.report.pictures"
  local function drawn(values, names)
    local found = { members = 2, fields = { { name = NAME } }, axes = {}, arrays = {} }
    for _, name in ipairs { "truth", "mean", "member", "spread" } do
      found.arrays["sample/" .. name] = values
    end
    found.arrays["sample/leads"] = ac.arange(1, #values)
    for i, name in ipairs(names) do
      found.axes[i] = { name = name, is_latitude = name == "lat" }
    end
    local page = Page.new "pictures"
    pictures.add(page, found, 1)
    jobs.lacks(page:html(), "<b>")
    return page:html(), page.figures["forecast-_b__x__y_.png"]
  end
  local x = ac.randn({ 3, 4, 6, 1 }, { seed = 1 })
  local page, figure = drawn(x, { "lat", "lon" })
  t.equal({ count(page, 'data%-frame="3"'), figure:sub(2, 4) }, { 5, "PNG" })
  assert(page == drawn(x:permute { 1, 3, 2, 4 }, { "lon", "lat" }))
  assert(figure == select(2, drawn(x:reshape { 3, 1, 4, 6, 1 }, { "z", "lat", "lon" })))
  t.equal(count(drawn(x:reshape { 3, 24, 1 }, { "x" }), "<image"), 10) -- five space-time plots and their bars
end)

t.test("diagnostics flag the levels that the ensemble cannot reach, and skip what is NaN", function()
  local page, covered = require("autocast.report.page").new "diagnostics", ac.full({ 1, 2, 1 }, 0.5)
  local arrays = {
    levels = ac.tensor { 0.5 },
    coverage = covered,
    calibrated_levels = ac.tensor { 0.9 },
    calibrated_coverage = covered,
    rank_histogram = ac.tensor { { { 0.1, 0.2, 0.3, 0.2, 0.2 } }, { { 0 / 0, 0 / 0, 0 / 0, 0 / 0, 0 / 0 } } },
    wavenumber = ac.tensor { 0.5 },
    spectrum_model = ac.full({ 2, 1, 1 }, 0 / 0),
    spectrum_truth = ac.full({ 2, 1, 1 }, 0 / 0),
  }
  require("autocast.report.diagnostics").add(page, { members = 4, fields = { { name = "u" } }, arrays = arrays }, 1)
  t.equal(require("autocast.base.tables").keys(page.figures), { "coverage-u.svg", "rank_histogram-u.svg" })
  t.contains(page:html(), "more than 60%", ">raw<", ">calibrated<")
  t.equal(count(page.figures["rank_histogram-u.svg"], "<rect"), 5 + 2) -- the bars, the paper and the frame
end)

t.test("a run writes its report once, and report=false reruns nothing", function()
  jobs.prepare("config.forecast = nil", { fields = { { NAME, jobs.temperature, "<i>" } } })
  jobs.run "report=false"
  assert(not jobs.exists "runs/job/report.html" and not jobs.exists "runs/job/figures")
  t.contains(jobs.run(), "train: finished earlier", "evaluate: finished earlier", "report: wrote")
  local page = t.read "runs/job/report.html"
  t.contains(page, ESCAPED, "persistence", "validation")
  for _, part in ipairs { "<b>", "<i>", "src=", 'href="http', 'class="warning"' } do
    jobs.lacks(page, part)
  end
  jobs.lacks(jobs.run(), "report: wrote")
  os.remove(t.path "runs/job/figures/loss.svg")
  t.contains(jobs.run(), "report: wrote")
end)

t.test("compare sets runs side by side, and says how their scoring differed", function()
  jobs.prepare "config.forecast, config.report = nil, false"
  jobs.run "output=a"
  jobs.run("output=<b>", "seed=1")
  jobs.run("output=c", "evaluate.leads=2", "data.split.test={52,60}", "processor.noise=2", "evaluate.members=2")
  local _, out = jobs.exits(0, t.autocast("compare", "a", "<b>/"))
  t.contains(out, ("%#.4g"):format(jobs.score("a", "model", "mae", 1, 3)))
  t.contains(out, ("%#.4g"):format(jobs.score("<b>", "model", "mae", 3)))
  jobs.lacks(out, "different")
  t.contains(t.read "compare.html", "&lt;b&gt;", 'class="best"', "<svg")
  jobs.lacks(t.read "compare.html", "<b>")
  _, out = jobs.exits(0, t.autocast("compare", "a", "c", "output=pages/two.html"))
  t.contains(out, "different leads: a has 3; c has 2", "different data (data.split.test)", "members: a has 1; c has 2")
  t.contains(t.read "pages/two.html", "different leads")
  jobs.lacks(t.read "pages/two.html", 'class="best"')
  t.contains(jobs.exits(2, t.autocast("compare", "a", "absent")), "absent has no scores.csv")
  local scores, compared = t.read "a/scores.csv", select(2, jobs.exits(0, t.autocast("compare", "a")))
  t.write("a/scores.csv", "\239\187\191" .. scores:gsub("\n", "\r\n") .. ",,,,,\r\n\r\n")
  t.equal(select(2, jobs.exits(0, t.autocast("compare", "a"))), compared)
  t.write("a/scores.csv", (scores:gsub(",", ";"):gsub("%.", ",")))
  t.equal(select(2, jobs.exits(0, t.autocast("compare", "a"))), compared)
  t.write("a/scores.csv", (scores:gsub(",", ";"):gsub("%.(%d%d%d)", ".%1.")))
  t.contains(jobs.exits(2, t.autocast("compare", "a")), "a/scores.csv", "spreadsheet", "is not a number")
  t.write("a/scores.csv", scores)
  t.contains(jobs.exits(2, t.autocast("compare", "a", "output=job.lua")), "not an earlier comparison")
  t.contains(jobs.exits(2, t.autocast("compare", "a", "outptu=x")), "output=PATH")
end)

t.test("the event file has every step once after a kill that tore it", function()
  jobs.prepare(interruptions.JOB .. "\nconfig.evaluate, config.forecast = nil, nil")
  local name = "runs/job/tensorboard/events.out.tfevents.autocast"
  assert(interruptions.run_with "EVENT='kill -KILL $PPID'" ~= 0)
  t.write(name, t.read(name):sub(1, -10))
  jobs.run()
  local bytes, history = t.read(name), jobs.csv "runs/job/history.csv"
  local at, step = 17 + string.unpack("<I8", bytes), 0
  t.equal(bytes:sub(1, 12), "\24\0\0\0\0\0\0\0\163\127\75\34") -- a length of 24, as TensorFlow's files begin
  while at <= #bytes do
    local length = string.unpack("<I8", bytes, at)
    local event = bytes:sub(at + 12, at + 11 + length)
    at, step = at + 16 + length, step + 1
    t.equal(event:byte(11), step)
    t.near(string.unpack("<f", event, event:match "train_loss.()"), history[step].train_loss, 1e-5)
    t.equal(event:find "valid_loss" ~= nil, step % 8 == 0)
  end
  t.equal(step, 24)
end)

t.test("ac.plot draws fields and curves, and refuses what it cannot draw", function()
  local function drawn(x, name, options) return t.read(ac.plot(x, t.path(name), options)) end
  local up = drawn({ { 1, 2 }, { 3, 0 / 0 } }, "a.png", { coordinates = { y = { 10, 20 } } })
  assert(up == drawn({ { 3, 0 / 0 }, { 1, 2 } }, "a.png", { coordinates = { y = { 20, 10 } } }))
  assert(up ~= drawn({ { 3, 0 / 0 }, { 1, 2 } }, "a.png", { coordinates = { y = { 10, 20 } } }))
  t.equal(drawn(ac.zeros { 1, 5, 3, 3, 2 }, "b.png", { title = NAME .. "\255°" }):sub(2, 4), "PNG")
  local curves = drawn({ { 1, 0 / 0 }, { 2, 1 / 0 }, { 4, 3 } }, "c.svg", { names = { NAME, "other" }, log = true })
  t.contains(curves, ESCAPED)
  t.equal(count(curves, "<circle"), 4)
  t.equal({ core.base64 "a", core.base64 "ab", core.base64 "abc\255" }, { "YQ==", "YWI=", "YWJj/w==" })
  local x = ac.ones { 2, 2 }
  t.raises(function() drawn(x, "a.jpg") end, ".png", ".svg")
  t.raises(function() drawn(x, "a.png", { titel = "" }) end, "plot.titel", "title")
  t.raises(function() drawn(x, "a.png", { range = { 2, 1 } }) end, "plot.range")
  t.raises(function() drawn(x, "a.png", { coordinates = { x = { 1 } } }) end, "plot.coordinates.x", "2 values")
  t.raises(function() drawn(ac.ones { 2, 2, 40 }, "a.png") end, "40 channels", "axes")
  t.raises(function() drawn(ac.ones { 2, 2, 2 }, "a.svg") end, "[2, 2, 2]")
  t.raises(function() drawn(x, "absent/a.png") end, "cannot write")
end)
