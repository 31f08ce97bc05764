-- Running again in the same folder: what is kept, what is redone and what is refused.
local jobs = require "jobs"
local t = require "testing"

local function redone(log)
  local stages = {}
  for _, stage in ipairs { "train", "evaluate", "forecast" } do
    if not log:find(stage .. ": finished earlier", 1, true) then stages[#stages + 1] = stage end
  end
  return table.concat(stages, " ")
end

t.test("a change reruns only the stages that depend on it", function()
  jobs.prepare()
  t.equal(redone(jobs.run()), "train evaluate forecast")
  local weights, scores = t.read "runs/job/checkpoints/last.h5", t.read "runs/job/scores.csv"
  t.equal(redone(jobs.run()), "")
  t.equal(redone(jobs.run("train.checkpoint_every=2", "train.time_limit=99", "evaluate.batch_size=1", "seed=0")), "")
  t.shell "cp weather.nc moved.nc"
  t.equal(redone(jobs.run "data.path=moved.nc"), "")

  local log = jobs.run "evaluate.leads=2"
  t.equal(redone(log), "evaluate")
  t.contains(log, "evaluate.leads was 3 and is now 2")
  t.equal(redone(jobs.run("evaluate.leads=2", "forecast.leads=5")), "forecast")
  t.equal(jobs.tensor("runs/job/forecast.nc", "lead"), { 1, 2, 3, 4, 5 })
  t.equal(redone(jobs.run()), "evaluate forecast")
  os.remove(t.path "runs/job/scores.csv")
  t.equal(redone(jobs.run()), "evaluate")
  t.equal({ t.read "runs/job/checkpoints/last.h5", t.read "runs/job/scores.csv" }, { weights, scores })
end)

t.test("a change to the model or its data is refused by name, and disturbs nothing", function()
  jobs.prepare()
  jobs.run()
  local saved = t.read "runs/job/config.lua"
  t.contains(jobs.refused "processor.width=6", "processor.width was 4 and is now 6", "--fresh")
  t.contains(jobs.refused("seed=1", "train.optimizer.lr=0.5"), "seed", "train.optimizer.lr")
  t.contains(jobs.refused "train.steps=5", "train.steps was 6 and is now 5")
  t.contains(jobs.refused "train.loss=mae", "train.loss", "mae")
  t.contains(jobs.refused("train=false", "residual=false"), "residual")
  jobs.weather("weather.nc", { from = 1 })
  t.contains(jobs.refused(), "the contents of data.path changed")
  t.equal(t.read "runs/job/config.lua", saved)
  jobs.weather "weather.nc"
  t.equal(redone(jobs.run()), "")
end)

local LOSS = [[
local power, pick = 2, math.max
offset = 0
function soften(x) return x * 1 end
config.train.loss = function(forecast, truth)
  local function size(x) return soften(x):abs() ^ pick(power, 1) end
  return size(forecast:mean(2) - truth + offset):mean()
end]]

t.test("a Lua loss counts by its code and the values it uses", function()
  jobs.prepare(LOSS)
  jobs.run()
  for old, new in pairs {
    ["%- truth"] = "+ truth",
    [":abs%(%)"] = ":exp()",
    ["= 2"] = "= 3",
    ["math.max"] = "math.min",
    ["offset = 0"] = "offset = 1",
    ["x %* 1"] = "x * 2",
  } do
    jobs.config((LOSS:gsub(old, new)))
    t.contains(jobs.refused(), "train.loss changed")
  end
end)

t.test("a Lua loss may be moved, commented and have its variables renamed", function()
  jobs.prepare(LOSS)
  jobs.run()
  jobs.config(
    ("\n"):rep(200) .. "local unrelated = 1\nother = 2\n" .. LOSS:gsub("\n", " -- why\n\n"):gsub("truth", "y")
  )
  t.equal(redone(jobs.run()), "")
end)

t.test("a processor written in Lua counts by its code", function()
  local code = [[
    local ac = require "autocast"
    local linear = ac.nn.linear
    ac.register("processor", "pointwise", {
      build = function(_, shapes)
        local layer = linear(shapes.in_channels, shapes.out_channels)
        return { parameters = { layer = layer }, map = function(_, x) return layer(x:gelu()) end }
      end,
    })
    config.processor = "pointwise"]]
  jobs.prepare(code)
  jobs.run()
  jobs.config("local unrelated\n" .. code)
  t.equal(redone(jobs.run()), "")
  jobs.config((code:gsub("gelu", "tanh")))
  t.contains(jobs.refused(), "processor, its Lua code changed")
end)

t.test("--fresh moves the old folder aside", function()
  jobs.prepare()
  jobs.run()
  local scores = t.read "runs/job/scores.csv"
  t.equal(redone(jobs.run("--fresh", "seed=1")), "train evaluate forecast")
  assert(t.read "runs/job/scores.csv" ~= scores)
  t.contains(jobs.run("output=runs/job/", "--fresh"), "runs/job.old-2")
  t.equal(jobs.list "runs", "job job.old-1 job.old-2")
  t.equal({ t.read "runs/job.old-1/scores.csv", t.read "runs/job/scores.csv" }, { scores, scores })
end)

t.test("--fresh does not move the run's own inputs away", function()
  jobs.prepare()
  jobs.run()
  t.shell "cp weather.nc runs/job"
  t.contains(jobs.refused("--fresh", "data.path=runs/job/weather.nc"), "--fresh", "runs/job/weather.nc")
  local best = "runs/job/checkpoints/best.h5"
  t.contains(jobs.refused("--fresh", "checkpoint=" .. best, "processor=nil", "train=nil"), "--fresh", best)
  t.equal(jobs.list "runs", "job")
  t.equal(redone(jobs.run()), "")
end)

t.test("a folder in use is refused", function()
  local second = ("for flag in seed=0 --fresh; do %s run job.lua $flag; echo status $?; done >second 2>&1"):format(
    t.quote(t.program)
  )
  jobs.prepare(([[
    config.train.loss = function(forecast)
      if not io.open "second" then os.execute(%q) end
      return (forecast ^ 2):mean()
    end]]):format(second))
  jobs.run()
  t.equal(select(2, t.read("second"):gsub("another run is using runs/job[^\n]*\nstatus 2", "")), 2)
  t.equal(jobs.list "runs", "job")
end)

t.test("use chooses between the best and the last weights", function()
  jobs.prepare "config.train.loss = function(f) return (f * 0):mean() + 1 end" -- never improves, but the weights decay
  t.contains(jobs.run "train.optimizer.lr=0.5", "best.h5, from step 1")
  local best = jobs.score("runs/job", "model", "mae", 1)
  local log = jobs.run("train.optimizer.lr=0.5", "use=last")
  t.contains(log, "last.h5, from step 6")
  t.equal(redone(log), "evaluate forecast")
  assert(jobs.score("runs/job", "model", "mae", 1) ~= best)
end)

t.test("ema_decay changes the weights that are used, but not training", function()
  jobs.prepare 'config.use = "last"'
  jobs.run "output=plain"
  jobs.run("output=averaged", "train.ema_decay=0.9")
  t.equal(jobs.csv("averaged/history.csv")[6].train_loss, jobs.csv("plain/history.csv")[6].train_loss)
  assert(jobs.score("averaged", "model", "mae", 1) ~= jobs.score("plain", "model", "mae", 1))
end)

t.test("without train, a run uses the folder's model and says if that is unfinished", function()
  jobs.prepare()
  t.contains(jobs.run "train=false", "untrained")
  jobs.exits(75, t.autocast("run", "job.lua", "train.time_limit=1e-9"))
  t.contains(jobs.run "train=false", "training has not finished")
  t.equal(redone(jobs.run()), "train evaluate forecast")
  t.contains(jobs.run "train=false", "evaluate: finished earlier")
end)

t.test("damaged records are reported with a remedy", function()
  jobs.prepare()
  jobs.run()
  local scores = t.read "runs/job/scores.csv"
  for _, text in ipairs { "", "source,score,field,first_lead,last_lead,value\nmodel;mae\n" } do
    t.write("runs/job/scores.csv", text)
    t.contains(jobs.run(), "evaluate: running again, because scores.csv is not as it was written")
    t.equal(t.read "runs/job/scores.csv", scores)
  end
  os.remove(t.path "runs/job/checkpoints/best.h5")
  t.contains(jobs.refused(), "best.h5 is missing", "--fresh")
  t.write("runs/job/state.json", '{"format_version": 3}')
  t.contains(jobs.refused(), "newer autocast")
  t.write("runs/job/state.json", '{"format_ver')
  t.contains(jobs.refused(), "state.json is damaged", "--fresh")
  t.equal(redone(jobs.run "--fresh"), "train evaluate forecast")
end)
