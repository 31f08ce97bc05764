-- Reasons to doubt a run, and summaries that hide no field.
local ac = require "autocast"
local forecasts = require "forecasts"
local jobs = require "jobs"
local ranks = require "ranks"
local series = require "series"
local t = require "testing"

local FNO = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1 }

-- Trajectories that halve at each step, as the processor `times` with a factor of 0.5 does.
local function halving(edits)
  local first = ac.randn({ 200, 1, 4, 4, 1 }, { seed = 1 })
  ac.write(t.path "a.h5", { data = ac.concat({ first, first / 2, first / 4, first / 8 }, 2) })
  local config = {
    data = { path = t.path "a.h5" },
    processor = { type = "times", factor = 0.5 },
    normalization = "none",
    evaluate = { leads = 2 },
  }
  for key, value in pairs(edits or {}) do
    config[key] = value
  end
  return config
end

t.test("a sound run has none, and an untrained one says so", function()
  local config = halving { processor = FNO, residual = true, normalization = "data" }
  config.train, config.evaluate.leads = { steps = 300, batch_size = 8, optimizer = { type = "adamw", lr = 0.02 } }, 1
  local result = series.run(config)
  t.equal(result.findings, {})
  t.equal(t.read(result.output .. "/findings.txt"), "")
  t.equal(
    series.run(halving()).findings,
    { "the config has no train table and no checkpoint, so the model is untrained" }
  )
end)

t.test("they come first, stay when the work is found done, and are the same on ranks", function()
  jobs.prepare "config.evaluate.members, config.residual = 2, false"
  local _, out = jobs.run()
  local text = t.read "runs/job/findings.txt"
  t.contains(text, "no better than a baseline", "at lead 1 (1 hour)", "will be identical", "2 independent cases")
  jobs.lacks(text, "are identical")
  assert(out:find "^Findings:\n%- ", out)
  t.equal(select(2, jobs.run()), out)
  t.equal(t.read "runs/job/findings.txt", text)
  jobs.exits(0, ranks.autocast(2, "run", "job.lua", "output=shared"))
  t.equal((t.read("shared/findings.txt"):gsub("%d%.%d+", "")), (text:gsub("%d%.%d+", "")))
  jobs.run "evaluate=false"
  t.equal(t.read "runs/job/findings.txt", "")
end)

t.test("unfinished training is one, wherever its checkpoint is used", function()
  jobs.prepare()
  jobs.exits(75, t.autocast("run", "job.lua", "train.time_limit=0.0001"))
  t.contains(t.read "runs/job/findings.txt", "the run has not finished")
  local result = series.run {
    data = { path = t.path "weather.nc" },
    checkpoint = t.path "runs/job/checkpoints/last.h5",
    forecast = {},
  }
  t.contains(series.findings(result), "last.h5 has not finished")
end)

t.test("spread far from the error is one, whichever scores are asked for", function()
  local noise = series.noise()
  series.write("a.nc", series.hours(400), function() return noise() end)
  local function found(std)
    return series.findings(
      series.run { evaluate = { members = 8, scores = "mae", perturb = { type = "gaussian", std = std } } }
    )
  end
  t.contains(found(0.2), "the spread of t is 0.1", "too confident")
  jobs.lacks(found(1.4), "spread")
  t.contains(found(6), "too uncertain")
  local coordinates = {
    { "init_time", { 1, 2 }, forecasts.SINCE },
    { "step", { 1 }, "hours" },
    { "number", { 0, 1 } },
    series.Y,
    series.X,
  }
  forecasts.write("other.nc", coordinates, { { "t", "init_time step number y x", function(at) return at.x end, "K" } })
  t.contains(
    select(2, jobs.exits(0, t.autocast("score", "other.nc", "data.path=a.nc"))),
    "the members of t are identical",
    "are of the training part"
  )
end)

t.test(
  "a free run is flagged when it leaves the training range far behind, and stops once all of it has blown up",
  function()
    series.write("a.nc", series.hours(40), function(at) return at.x % 2 == 0 and 290 or 270 end)
    local function run(leads)
      return series.run {
        processor = { type = "times", factor = 1.1 },
        forecast = { leads = leads },
        output = t.path "free",
      }
    end
    jobs.lacks(series.findings(run(7)), "range")
    -- 1.1 ^ 8 is the first power above 2: half the range beyond its end.
    t.contains(series.findings(run(20)), "1 of 1 members left the range of the training data far behind", "at lead 8")
    os.remove(t.path "free/forecast.nc")
    t.raises(function() run(2000) end, "every member blew up, the last at lead 97")
    t.contains(t.read "free/findings.txt", "at lead 8", "blew up")
    jobs.lacks(jobs.list "free", "forecast.nc")
  end
)

local function write_two_fields()
  local noise = series.noise()
  local function halves(at) return 1000 * (at.x - 4.5) * 0.5 ^ (at.time % 8) end
  series.write(
    "a.nc",
    series.hours(200, 1),
    { { "z", halves, "m2 s-2" }, { "t", function(at) return at.x + 0.01 * noise() end, "K" } }
  )
end

t.test("a field that loses is not hidden by a larger one that wins", function()
  write_two_fields()
  local starts = { 185, 186, 193, 194 }
  local result =
    series.run { processor = { type = "times", factor = 0.5 }, evaluate = { starts = starts, scores = "rmse" } }
  assert(result.scores.model.rmse < result.scores.persistence.rmse)
  t.equal(
    { result.scores:horizon("rmse", { field = "z" }), result.scores:horizon("rmse", { field = "t" }) },
    { false, 1 }
  )
  t.equal(result.scores:horizon "rmse", 1)
  t.contains(series.findings(result), "t is no better than a baseline")
  t.contains(tostring(result.scores), "z (m2 s-2)\nscore", "t (K)\nscore", "not at lead 1")
end)

t.test("many fields get a line each, against their best baseline", function()
  local config = halving()
  local first = ac.randn({ 20, 1, 4, 4, 5 }, { seed = 1 })
  ac.write(t.path "a.h5", { data = ac.concat({ first, first * ac.tensor { 0.5, 0.5, 0.5, 0.5, 0.9 } }, 2) })
  config.evaluate = {}
  local text = tostring(series.run(config).scores)
  assert(text:find "\nfield_0 +%a+ +0%.0+  at every lead\n", text)
  assert(text:find "\nfield_4 +persistence +4%.000  not at lead 1$", text)
end)

t.test("best_by and a sweep's summary do not depend on which field is the larger", function()
  local function chosen(unit, relative)
    local noise = series.noise()
    local function wave(at) return math.sin(at.time + at.x) end
    series.write("a.nc", series.hours(60), { { "z", function() return unit * noise() end, "m" }, { "t", wave, "K" } })
    local best_by = { score = "rmse", relative = relative }
    local result = series.run { processor = FNO, train = { steps = 4, best_by = best_by } }
    return tonumber(t.read(result.output .. "/log.txt"):match "([%d.e+]+) from the ideal")
  end
  t.near(chosen(1024), chosen(1), 1e-3)
  assert(chosen(1024, false) > 100 * chosen(1, false))
  write_two_fields()
  local sweep = series.run { evaluate = { scores = "mae" }, sweep = { seed = { 1, 2 } } }
  t.contains(t.read(sweep.output .. "/summary.csv"), "seed,status,mae_t,mae_z,folder")
  t.contains(tostring(sweep), "Findings:", "untrained")
end)

t.test("members that share dates are split by time, so that noise cannot be remembered", function()
  local noise, weather = series.noise(), {}
  local function value(at)
    local key = at.time * 100 + at.y * 10 + at.x
    weather[key] = weather[key] or noise()
    return weather[key] + 0.01 * noise()
  end
  forecasts.write(
    "a.nc",
    { { "number", forecasts.range(0, 9) }, series.hours(40, 24), series.Y, series.X },
    { { "t", "number time y x", value, "K" } }
  )
  local result = series.run { evaluate = {} }
  t.equal(dofile(result.output .. "/config.lua").data.split.by, "time")
  t.contains(t.read(result.output .. "/log.txt"), "evaluate: 30 starts")
  t.contains(series.findings(result), "3 independent cases")
  jobs.lacks(series.findings(result), "data.split")
  local leaking = series.run { data = { split = { by = "trajectory" } }, evaluate = {} }
  t.contains(series.findings(leaking), "has dates of the training part")
end)
