-- Commands other than `run` replace only what they made and can make again.
local jobs = require "jobs"
local report = require "autocast.report"
local slurm = require "slurm"
local t = require "testing"

local function score(status, ...)
  return jobs.exits(status, t.autocast("score", "runs/job/forecast.nc", "data.path=weather.nc", ...))
end

t.test("submit keeps a script and a config that are in its way", function()
  jobs.prepare 'config.job = { time = "1:00:00" }'
  slurm.install()
  t.shell "mkdir -p runs/job; echo mine >runs/job/job.sbatch"
  t.contains(jobs.exits(0, slurm.submit()), "job.sbatch.old-1")
  t.equal({ t.read "runs/job/job.sbatch.old-1", t.read "runs/job/job.sbatch" }, { "mine\n", t.read "queued" })
  jobs.lacks(jobs.exits(0, slurm.submit()), ".old-")
  local copy = "runs/job/" .. jobs.list("runs/job"):match "submitted%S+"
  t.write(copy, "-- edited")
  jobs.exits(0, slurm.submit())
  t.equal({ t.read(copy .. ".old-1"), t.read(copy) }, { "-- edited", t.read "job.lua" })
end)

t.test("submit takes data, and the job runs the config that run would choose", function()
  jobs.weather("weather.nc", { frames = 120 })
  slurm.install()
  local quick = "train.steps=2 train.warmup=0 train.unroll=1 calibrate=false evaluate=false forecast=false report=false"
  local command = ('PATH="$PWD/bin:$PATH" HERE="$PWD" %s %%s weather.nc %s'):format(t.quote(t.program), quick)
  t.contains(jobs.exits(2, t.shell(command:format "submit")), "job.time=")
  jobs.exits(0, t.shell(command:format "submit" .. " job.time=10"))
  jobs.exits(0, slurm.turn())
  t.contains(jobs.exits(0, t.shell(command:format "run")), "train: finished earlier")
end)

t.test("score keeps earlier files that it does not make again, and a failure leaves them be", function()
  jobs.prepare "config.train, config.evaluate, config.report = nil, nil, false"
  jobs.run()
  t.shell "mkdir -p out/regions/x; cd out; echo a >scores.csv; echo b >regions/x/horizons.csv; echo c >regions/map.txt"
  t.contains(score(0, "output=out", "regions={n={latitude={40,80}}}"), "out/earlier/1")
  t.equal({ t.read "out/earlier/1/scores.csv", t.read "out/earlier/1/regions/x/horizons.csv" }, { "a\n", "b\n" })
  t.equal(jobs.list "out/regions", "map.txt n")
  local scores = t.read "out/scores.csv"
  t.shell "sleep 1" -- a file that held the time would now differ
  jobs.lacks(score(0, "output=out", "regions={n={latitude={40,80}}}"), "earlier")
  score(2, "output=out", "data.fields=absent")
  t.equal(t.read "out/scores.csv", scores)
  score(0, "output=out", "scores=mae", "diagnostics=false", "bootstrap=false")
  t.equal(select(2, t.shell "LC_ALL=C ls -A out"), "earlier\nfindings.txt\nhorizons.csv\nregions\nscores.csv\n")
  t.equal({ t.read "out/earlier/2/scores.csv", jobs.list "out/regions" }, { scores, "map.txt" })
  score(2, "output=new", "data.fields=absent")
  assert(not jobs.exists "new")
end)

t.test("score does not write among its data, or over an input", function()
  jobs.prepare "config.train, config.evaluate, config.report = nil, nil, false"
  jobs.run()
  t.shell "mkdir data; cp weather.nc data; cp weather.nc diagnostics.h5"
  t.contains(score(2, "data.path=data", "output=./data/"), "for data")
  t.contains(score(2, "data.path=data/*", "output=data"), "for data")
  t.contains(score(2, "data.path=diagnostics.h5", "output=."), "the input diagnostics.h5")
  t.equal(jobs.list "data", "weather.nc")
  score(0, "data.path=data/*.nc", "output=data")
end)

local function write_scores(value)
  t.write("scores.csv", ("source,score,field,first_lead,last_lead,value\nmodel,mae,u,1,1,%g\n"):format(value))
end

t.test("a report replaces its own page and figures, unless they were edited", function()
  t.write("report.html", "mine")
  write_scores(1)
  report(t.folder)
  write_scores(2)
  report(t.folder)
  t.equal(
    jobs.list "." .. " " .. jobs.list "figures",
    "figures report.html report.html.old-1 scores.csv score-mae-u.svg"
  )
  local page = t.read("report.html"):gsub("</h1>", "</h1>My notes")
  local figure = t.read("figures/score-mae-u.svg"):gsub("mae", "error")
  t.write("report.html", page)
  t.write("figures/score-mae-u.svg", figure)
  write_scores(3)
  report(t.folder)
  t.equal({ t.read "report.html.old-1", t.read "report.html.old-2" }, { "mine", page })
  t.equal(t.read "figures/score-mae-u.svg.old-1", figure)
end)

t.test("compare keeps a page that was edited, and refuses a run's report", function()
  jobs.prepare "config.train, config.forecast = nil, nil"
  jobs.run()
  local function compare(status, ...) return jobs.exits(status, t.autocast("compare", "runs/job", ...)) end
  compare(0)
  jobs.lacks(compare(0, "runs/job"), ".old-")
  local page = t.read "compare.html" .. "My notes"
  t.write("compare.html", page)
  compare(0)
  t.equal(t.read "compare.html.old-1", page)
  t.contains(compare(2, "output=runs/job/report.html"), "not an earlier comparison")
end)
