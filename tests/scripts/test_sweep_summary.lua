-- A sweep's summary shows only what follows from today's config, keeps unlike results apart, and averages over seeds.
local jobs = require "jobs"
local t = require "testing"

local SEEDS = "config.forecast, config.report, config.sweep = nil, false, { seed = { 1, 2 } }\n"

local function column(name, file)
  local values = {}
  for i, row in ipairs(jobs.csv("runs/job/" .. (file or "summary.csv"))) do
    values[i] = row[name]
  end
  return values
end

local function mae(point, leads) return jobs.score("runs/job/" .. point, "model", "mae", 1, leads or 3) end

t.test("a point that an earlier config or earlier data left has no results", function()
  jobs.prepare(SEEDS)
  jobs.run()
  jobs.weather("later.nc", { from = 7 })
  for _, change in ipairs { "evaluate.leads=2", "evaluate.starts={52}", "use=last", "data.path=later.nc" } do
    jobs.run("--point=seed=1", "--fresh", change)
    t.equal({ column "status", column("mae")[2] }, { { "finished", "outdated" }, "" })
    t.equal(column("mae", "means.csv"), { "" })
  end
  jobs.run("--point=seed=1", "--fresh", "train.time_limit=1e6", "job.time=5", "device=cpu", "output=./runs/job/")
  t.equal(column "mae", { mae "seed=1", mae "seed=2" })
  jobs.weather("weather.nc", { from = 7 })
  jobs.run("--point=seed=1", "--fresh")
  t.equal(column "status", { "finished", "outdated" })
end)

t.test("points that were scored otherwise are told apart, and so are their means", function()
  jobs.prepare(SEEDS .. 'config.sweep["evaluate.leads"] = { 2, 3 }')
  local _, out = jobs.run()
  t.contains(out, "same scoring", "different leads: scoring 1 has 2; scoring 2 has 3")
  t.equal({ column "scoring", column("scoring", "means.csv") }, { { 1, 1, 2, 2 }, { 1, 2 } })
  t.equal(column("mae")[1], mae("evaluate.leads=2,seed=1", 2))
  jobs.weather("later.nc", { from = 7 })
  jobs.config(SEEDS .. 'config.sweep = { ["data.path"] = { "weather.nc", "later.nc" } }')
  t.contains(select(2, jobs.run()), "different data")
  t.equal({ column "scoring", jobs.exists "runs/job/means.csv" }, { { 1, 2 }, false })
end)

t.test("losses that are not the same function share no column", function()
  jobs.prepare(SEEDS .. 'config.sweep = { ["train.loss"] = { "mse", "mae" } }')
  jobs.run()
  t.equal({ column "valid_loss", column "scoring", #column "mae" }, { {}, {}, 2 })
end)

t.test("a refused rerun changes neither the summary nor an outcome", function()
  jobs.prepare(SEEDS)
  jobs.run()
  local before = { t.read "runs/job/summary.csv", t.read "runs/job/seed=1/outcome.json" }
  t.contains(jobs.refused "processor.width=6", "2 of 2 points are refused", "processor.width was 4")
  t.equal({ t.read "runs/job/summary.csv", t.read "runs/job/seed=1/outcome.json" }, before)
  jobs.refused("processor.width=6", "sweep.seed={1,2,3}")
  t.equal(column "status", { "outdated", "outdated", "finished" })
end)

t.test("means are over all seeds, or over none", function()
  jobs.prepare(SEEDS .. 'config.sweep["train.batch_size"] = { 2, 4 }')
  jobs.run "--point=seed=1,train.batch_size=4"
  t.equal({ column("finished", "means.csv"), column("mae", "means.csv") }, { { 0, 1 }, { "", "" } })
  t.contains(select(2, jobs.run()), "Means over the seeds", "mae_std")
  local a, b = mae "seed=1,train.batch_size=4", mae "seed=2,train.batch_size=4"
  local row = jobs.csv("runs/job/means.csv")[2]
  t.equal({ row["train.batch_size"], row.seeds, row.finished }, { 4, 2, 2 })
  t.near({ row.mae, row.mae_std }, { (a + b) / 2, math.abs(a - b) / math.sqrt(2) }, 1e-8)
end)

t.test("a user's tables in the sweep's folder are kept, and so are notes in ours", function()
  jobs.prepare(SEEDS)
  t.shell "mkdir -p runs/job/seed=1; cd runs/job; echo a >summary.csv; echo b >means.csv; echo c >seed=1/summary.csv"
  t.write("runs/job/seed=1/outcome.json", "d")
  jobs.run()
  t.equal(t.read "runs/job/seed=1/outcome.json.old-1", "d")
  local noted = t.read("runs/job/summary.csv"):gsub("finished", "my best", 1)
  t.write("runs/job/summary.csv", noted)
  jobs.run()
  jobs.run "evaluate.leads=2"
  t.equal(
    jobs.list "runs/job",
    "means.csv means.csv.old-1 seed=1 seed=2 summary.csv summary.csv.old-1 summary.csv.old-2"
  )
  t.equal({ t.read "runs/job/summary.csv.old-1", t.read "runs/job/means.csv.old-1" }, { "a\n", "b\n" })
  t.equal(t.read "runs/job/seed=1/summary.csv", "c\n")
  t.equal(t.read "runs/job/summary.csv.old-2", noted)
end)

t.test("compare takes the finished points of a sweep's latest config", function()
  jobs.prepare(SEEDS)
  jobs.run "sweep.seed={1,2,3}"
  jobs.run()
  local function compare(...) return select(2, jobs.exits(0, t.autocast("compare", ...))) end
  t.equal(compare "runs/job/", compare("runs/job/seed=1", "runs/job/seed=2"))
  jobs.run("--point=seed=2", "evaluate.leads=2")
  local note = "runs/job/seed=1 is left out, since its status is outdated\n"
  t.equal(compare "runs/job", note .. compare "runs/job/seed=2")
end)
