-- Mistakes in a config exit with status 2 before any work, and say what to change.
local jobs = require "jobs"
local t = require "testing"

local function refuses(overrides, ...)
  for _, command in ipairs { "run", "check" } do
    local log, out = jobs.exits(2, t.autocast(command, "job.lua", table.unpack(overrides)))
    t.contains(log:match "error: .*", ...)
    jobs.lacks(log, "traceback")
    t.equal({ out, jobs.exists "runs" }, { "", false })
  end
end

local OVERRIDES = {
  { { "trian.steps=3" }, "trian", '"train"' },
  { { "processor.widht=8" }, "processor.widht", '"width"' },
  { { "train.optimizer.rl=1" }, "train.optimizer.rl", "lr" },
  { { "processor.type=fnoo" }, "fnoo", '"fno"' },
  { { "train.steps=many" }, "train.steps", "integer", "many" },
  { { "train.steps=0" }, "train.steps", "1" },
  { { "train.epochs=1" }, "steps and epochs" },
  { { "train.loss=afcrps", "train.members=1" }, "train.members", "at least 2" },
  { { "train.time_limit=soon" }, "train.time_limit", "11:50:00" },
  { { "residual=True" }, "residual", "true" },
  { { "device=tpu" }, "tpu" },
  { { "processor=nil" }, "processor", "missing" },
  { { "processor.modes={4,4,4}" }, "processor.modes" },
  { { "data.path=absent.nc" }, "absent.nc" },
  { { "data.path=job.lua" }, "job.lua" },
  { { "data.fields=temperatur" }, "temperatur", '"temperature"' },
  { { "data.forcings=time_of_dya" }, "time_of_dya", '"time_of_day"' },
  { { "data.weights=latitud" }, "data.weights", "latitud" },
  { { "data.inputs=40" }, "data.inputs", "41" },
  { { "train.unroll=9" }, "train.unroll", "valid" },
  { { "evaluate.leads=9" }, "evaluate.leads", "test" },
  { { "evaluate.scores={mae,rsme}" }, "rsme", '"rmse"' },
  { { "data.split.test={51,61}" }, "data.split", "60" },
  { { "forecast.starts={1}" }, "forecast.starts[1]", "frame 1" },
  { { "forecast.starts={61}" }, "forecast.starts[1]", "frames 1 to 60" },
  { { "forecast.starts=2021-01-01" }, "2021-01-01", "2020-01-03" },
  { { "steps" }, "steps", "key=value" },
  { { "train..steps=3" }, "key=value" },
  { { "seed=1", "seed.x=2" }, "seed.x", "no keys" },
  { { "processor.modes={4,4" }, "processor.modes", "literal" },
  { { "processor.modes=[4,4]" }, "'processor.modes={4,4}'" },
  { { "evaluate.scores=mae,rmse" }, "'evaluate.scores={mae,rmse}'" },
  { { "checkpoint=absent.h5" }, "absent.h5", "No such file" },
  { { "data.path={'weather.nc', more.nc}" }, "data.path", "more.nc", "quotes" },
  { { "forecast.starts={2019-1990-01}" }, "forecast.starts", "quotes" },
}

for _, case in ipairs(OVERRIDES) do
  t.test(table.concat(case[1], " "), function()
    jobs.prepare()
    refuses(table.unpack(case))
  end)
end

local CONFIGS = {
  { "that is absent", nil, "job.lua", "No such file" },
  { "that is empty", "", "job.lua", "return { ... }" },
  { "without return", jobs.CONFIG, "job.lua", "put `return`" },
  { "with a syntax error", "return {\n  seed = 1\n  data = {} }", "job.lua:3" },
  { "with curly quotes", "return { use = “last” }", "job.lua:1", "curly quote" },
  { "in YAML", "data:\n  path: weather.nc\n", "job.lua", "not valid Lua" },
  { "with unquoted text", "return { use = last }", "job.lua:1", "last", "quotes" },
  { "that raises an error", "error 'no such site'", "job.lua:1", "no such site" },
  { "without data", "return { processor = 'fno' }", "data" },
  { "that contains itself", "local c = { data = {} }; c.data.select = c; return c", "data" },
}

for _, case in ipairs(CONFIGS) do
  t.test("a config " .. case[1], function()
    if case[2] then t.write("job.lua", case[2]) end
    refuses({}, table.unpack(case, 3))
  end)
end

t.test("a folder with someone else's files is left alone", function()
  jobs.prepare()
  t.shell "mkdir mine && echo precious >mine/scores.csv"
  t.contains(jobs.refused "output=mine", "mine", "scores.csv")
  t.contains(jobs.refused("output=mine", "--fresh"), "not a run folder")
  t.contains(jobs.refused "output=weather.nc", "weather.nc", "choose another")
  t.equal({ jobs.list "mine", t.read "mine/scores.csv" }, { "scores.csv", "precious\n" })
end)
