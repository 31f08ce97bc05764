-- The commands, their streams and exit statuses, and the run folder.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

t.test("--help and --version print to standard output", function()
  for _, words in ipairs { { "--help" }, { "-h" }, { "run", "--help" }, { "lua", "--help" } } do
    local log, out = jobs.exits(0, t.autocast(table.unpack(words)))
    t.contains(out, "autocast run CONFIG", "Exit status")
    t.equal(log, "")
  end
  t.equal({ t.autocast "--version" }, { 0, "autocast " .. ac.version .. "\n", "" })
end)

t.test("help lists components and shows options with their defaults", function()
  local function help(...) return select(2, jobs.exits(0, t.autocast("help", ...))) end
  t.contains(help(), "autocast check", "fno", "permute_concat", "afcrps", "adamw", "gray_scott")
  t.contains(help "fno", "modes", "width = 64")
  t.contains(help "train", "batch_size = 8", "time_limit")
  t.contains(help "config", "see `autocast help data`")
  t.contains(jobs.exits(2, t.autocast("help", "fnoo")), "fnoo", '"fno"')
end)

t.test("a wrong command line is refused", function()
  t.contains(jobs.exits(2, t.autocast "rnu"), "rnu", '"run"')
  t.contains(jobs.exits(2, t.autocast "run"), "which config")
  t.contains(jobs.exits(2, t.autocast("run", "job.lua", "--steps=3")), "--steps=3", "key=value")
  t.contains(jobs.exits(2, t.autocast("check", "job.lua", "--fresh")), "--fresh")
  t.contains(jobs.exits(2, t.autocast("lua", "-x")), "unknown flag -x")
end)

t.test("lua runs code, scripts and standard input", function()
  t.equal({ t.autocast("lua", "-e", "print(require('autocast').ones({ 2, 3 }).size)") }, { 0, "6\n", "" })
  t.write("script.lua", "#!/usr/bin/env lua\nprint(arg[0], #arg, ...)")
  t.equal({ t.autocast("lua", "script.lua", "a b", "--help") }, { 0, "script.lua\t2\ta b\t--help\n", "" })
  t.equal({ t.shell("echo 'print(1 + 1)' | " .. t.quote(t.program) .. " lua") }, { 0, "2\n", "" })
  t.equal(t.autocast("lua", "-e", "os.exit(7)"), 7)
  t.contains(jobs.exits(1, t.autocast("lua", "-e", "error 'boom'")), "boom", "traceback")
  t.contains(jobs.exits(1, t.autocast("lua", "absent.lua")), "absent.lua")
end)

t.test("the prompt has the package, and outlives an error", function()
  t.write("typed", "error 'boom'\nac.ones { 5 }.size\n")
  local log, out = jobs.exits(0, t.shell(t.quote(t.program) .. " <typed"))
  t.contains(log, "boom")
  t.contains(out, "5")
end)

t.test("check describes the job and writes nothing", function()
  jobs.prepare()
  local _, out = jobs.exits(0, t.autocast("check", "job.lua"))
  t.contains(out, "1 trajectory of 60 frames, grid 6 x 8", "temperature (K)", "inputs [batch, 2, 6, 8, 1]")
  t.contains(out, "parameters", "evaluate: 6 starts", "per step", "memory:")
  t.equal(jobs.list ".", "job.lua weather.nc")
end)

t.test("run prints scores, logs to standard error and fills the folder", function()
  jobs.prepare()
  local log, out = jobs.run "train.validate_every=3"
  t.contains(out, "temperature (K)", "lead 1", "mae", "model", "persistence", "climatology")
  jobs.lacks(out, "train:")
  jobs.lacks(log, "all leads")
  jobs.lacks(log, "\27")
  t.equal(
    jobs.list "runs/job",
    "checkpoints config.lua config.source.lua diagnostics.h5 figures findings.txt forecast.nc history.csv horizons.csv "
      .. "intervals.csv log.txt report.html scores.csv state.json tensorboard"
  )
  t.equal(jobs.list "runs/job/checkpoints", "best.h5 last.h5")
  t.equal(t.read "runs/job/config.source.lua", t.read "job.lua")
  t.contains(
    t.read "runs/job/log.txt",
    "autocast " .. ac.version,
    "1 rank",
    "cpu",
    "train.validate_every=3",
    "finished in"
  )

  t.equal(t.read("runs/job/history.csv"):match "[^\n]*", "step,epoch,lr,train_loss,valid_loss,seconds")
  local history = jobs.csv "runs/job/history.csv"
  t.equal(#history, 6)
  for step, row in ipairs(history) do
    t.equal({ row.step, row.epoch, row.train_loss > 0, row.valid_loss ~= "" }, { step, 1, true, step % 3 == 0 })
    t.near(row.lr, history[1].lr * (1 + math.cos(math.pi * (step - 1) / 6)) / 2, 1e-9)
  end

  t.equal(t.read("runs/job/scores.csv"):match "[^\n]*", "source,score,field,first_lead,last_lead,value")
  t.equal(#jobs.csv "runs/job/scores.csv", 4 * 4 * 2 * 4) -- sources, scores, fields, ranges of leads
  t.contains(out, ("%.3f"):format(jobs.score("runs/job", "persistence", "mae", 1, 3)))
  t.equal(jobs.tensor("runs/job/forecast.nc", "temperature").shape, { 1, 1, 3, 6, 8 })
  t.equal(jobs.tensor("runs/job/forecast.nc", "lat"), jobs.LATITUDES)
end)

t.test("the saved config has the defaults, runs as it is and finds its work done", function()
  jobs.prepare()
  local _, scores = jobs.run("data.split=nil", "processor.noise=2", "evaluate.members=2", "train.optimizer.lr=0.003")
  local text, saved = t.read "runs/job/config.lua", dofile(t.path "runs/job/config.lua")
  t.equal(
    { saved.output, saved.seed, saved.data.fields, saved.data.split.train },
    { "runs/job", 0, { "temperature" }, 0.8 }
  )
  t.equal({ saved.train.optimizer.lr, saved.train.optimizer.weight_decay }, { 0.003, 0.01 })
  local log, out = jobs.exits(0, t.autocast("run", "runs/job/config.lua"))
  t.contains(log, "train: finished earlier", "evaluate: finished earlier", "forecast: finished earlier")
  t.equal(
    { out, t.read "runs/job/config.lua", t.read "runs/job/config.source.lua" },
    { scores, text, t.read "job.lua" }
  )
  jobs.exits(0, t.autocast("run", "runs/job/config.lua", "output=again"))
  t.equal(t.read "again/scores.csv", t.read "runs/job/scores.csv")
  t.write("runs/job/config.lua", "-- my note\n" .. text)
  jobs.exits(0, t.autocast("run", "runs/job/config.lua"))
  t.contains(t.read "runs/job/config.previous.lua", "-- my note")
end)

t.test("a saved config that held a function says what to run", function()
  jobs.prepare "config.train.loss = function(forecast) return (forecast ^ 2):mean() end"
  jobs.run()
  t.contains(jobs.exits(2, t.autocast("run", "runs/job/config.lua")), "Lua function", "config.source.lua")
end)

t.test("overrides take numbers, booleans, tables, text and nil", function()
  jobs.prepare()
  jobs.weather "a b=1.nc"
  jobs.run(
    "output=007",
    "data.path=a b=1.nc",
    "data.forcings={time_of_day, 'time_of_year'}",
    "seed=-3",
    "residual=true",
    "processor.modes={2,6}",
    "processor.noise=2",
    "train.members=2",
    "train.loss=afcrps",
    "train.loss.alpha=.5",
    "train.optimizer={type=sgd, lr=1e-2}",
    "train.time_limit=1:00:00",
    "train.steps=nil",
    "train.epochs=2",
    "evaluate=false",
    "forecast.starts=2020-01-02T06:00"
  )
  local saved = dofile(t.path "007/config.lua")
  t.equal({ saved.data.path, saved.data.forcings }, { { "a b=1.nc" }, { "time_of_day", "time_of_year" } })
  t.equal({ saved.seed, saved.residual, saved.processor.modes }, { -3, true, { 2, 6 } })
  t.equal(saved.train.loss, { type = "afcrps", alpha = 0.5 })
  t.equal({ saved.train.optimizer.type, saved.train.optimizer.lr }, { "sgd", 0.01 })
  t.equal(jobs.exists "007/scores.csv", false)
  t.equal(jobs.tensor("007/forecast.nc", "frame"), { 31 })
  local history = jobs.csv "007/history.csv"
  t.equal({ #history, history[10].epoch, history[11].epoch }, { 20, 1, 2 }) -- 38 windows in batches of 4
end)

t.test("~ in output and checkpoint is the home folder", function()
  jobs.prepare 'config.output = "~/trained"'
  local run = ("HOME=$PWD/home %s run job.lua"):format(t.quote(t.program))
  jobs.exits(0, t.shell(run))
  jobs.exits(0, t.shell(run .. " 'output=~/used' 'checkpoint=~/trained/checkpoints/best.h5' processor=nil train=nil"))
  t.equal({ jobs.list "home", jobs.exists "~" }, { "trained used", false })
end)

t.test(
  "results that cannot be printed are a failure",
  function() t.contains(jobs.exits(1, t.shell(t.quote(t.program) .. " --version >/dev/full")), "standard output") end
)
