-- evaluate.leads = "all", on a folder of files of different lengths.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local LENGTHS = { 9, 5, 12, 3, 8, 12, 2 } -- the first is for training, and the last is too short for a start
local rows = 0

ac.register("processor", "counting", {
  build = function(_, shapes)
    local layer = ac.nn.linear(shapes.in_channels, shapes.out_channels)
    return {
      parameters = { layer = layer },
      map = function(_, x)
        rows = rows + #x
        return layer(x):tanh()
      end,
    }
  end,
})

local function write_files()
  t.shell "mkdir data"
  for i, length in ipairs(LENGTHS) do
    ac.write(t.path(("data/%d.h5"):format(i)), {
      data = (ac.randn({ 1, length, 4, 6, 3 }, { seed = i }) + 2):sqrt(), -- with a few NaN
      constant_fields = ac.randn({ 1, 4, 6, 1 }, { seed = 10 + i }),
      constant_scalars = ac.tensor { { i } },
    })
  end
end

local runs = 0

-- Returns the result, and the rows that the counting processor computed.
local function evaluate(options, data, processor, device)
  data = data or {}
  data.path, data.inputs, data.split = t.path "data", 2, { train = { 1, 1 }, test = { 2, #LENGTHS } }
  runs, rows = runs + 1, 0
  local config = { device = device, data = data, processor = processor or "counting", evaluate = options }
  config.output = t.path("run" .. runs)
  local result = ac.run(config)
  return result, rows
end

local function by_lead(result)
  local values = {}
  for row in result.scores:rows() do
    local key = table.concat({ row.source, row.score, row.field, row.first_lead }, " ")
    if row.first_lead == row.last_lead then values[key] = row.value end
  end
  return values
end

-- `leads` gives those of trajectories 2 to 6.
local function check_against_lone_runs(data, stride, leads)
  write_files()
  local fno = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1, noise = 3 }
  local sums, counts, means, scores = {}, {}, {}, { "mae", "crps", "mse", { type = "spread", pooled = false } }
  for i, own in ipairs(leads) do
    local options = { starts = { { i + 1, 2 } }, leads = own, members = 2, stride = stride, scores = scores }
    local alone = evaluate(options, data, fno)
    for key, value in pairs(by_lead(alone)) do
      sums[key], counts[key] = (sums[key] or 0) + value, (counts[key] or 0) + 1
      means[key] = sums[key] / counts[key]
    end
  end
  assert(means["model crps all 1"] > 0 and means["model spread field_0 " .. leads[2]] > 0)
  for _, case in ipairs { { 8, "cpu" }, { 3, "check" } } do
    local options = { leads = "all", members = 2, stride = stride, batch_size = case[1], scores = scores }
    if leads[3] == nil then options.starts = { { 2, 2 }, { 3, 2 } } end
    local result = evaluate(options, data, fno, case[2])
    t.near(by_lead(result), means, 1e-5)
    t.equal(result.scores.model.mae, jobs.score(result.output:match "[^/]*$", "model", "mae", 1, leads[2]))
  end
end

t.test("it equals each trajectory alone", function() check_against_lone_runs({}, nil, { 3, 10, 1, 6, 10 }) end)

t.test(
  "so it does with forcings and diagnostics",
  function()
    check_against_lone_runs({ forcings = { "field_1" }, diagnostics = { "field_2" } }, nil, { 3, 10, 1, 6, 10 })
  end
)

t.test(
  "and where trajectories end within a call",
  function() check_against_lone_runs({ outputs = 3 }, 2, { 3, 10, 1, 6, 10 }) end
)

t.test("a start ends early where a call would lack forcings", function()
  local data = { outputs = 3, forcings = { "field_1" } }
  check_against_lone_runs(data, nil, { 3, 9 })
  t.contains(t.read("run" .. runs .. "/log.txt"), "1 of 2 starts end early")
  t.raises(function() evaluate({ leads = "all" }, data) end, 'no forcing "field_1"')
end)

t.test("no row is computed beyond a trajectory's end", function()
  write_files()
  for _, batch_size in ipairs { 1, 2, 100 } do
    local _, computed = evaluate { leads = "all", members = 3, batch_size = batch_size }
    t.equal(computed, 3 * (3 + 10 + 1 + 6 + 10))
  end
  t.equal(select(2, evaluate({ leads = "all" }, { outputs = 4 })), 1 + 3 + 1 + 2 + 3)
  t.equal(select(2, evaluate { leads = "all", starts = { { 3, 11 }, { 5, 4 }, { 3, 7 } } }), 1 + 4 + 5)
end)

t.test("a series runs to the end of the test part, and the saved config finds that done", function()
  jobs.prepare 'config.data.forcings = { "time_of_day" }; config.data.split.test = { 51, 58 }; config.forecast = nil'
  t.contains(jobs.run "evaluate.leads=all", "evaluate: 1 start, up to 6 leads")
  local scores = t.read "runs/job/scores.csv"
  t.contains(t.read "runs/job/config.lua", 'starts = "first"', 'leads = "all"')
  t.contains(jobs.exits(0, t.autocast("run", "runs/job/config.lua")), "evaluate: finished earlier")
  t.contains(jobs.run "evaluate.leads=all", "evaluate: finished earlier")
  t.contains(jobs.run("evaluate.leads=6", "evaluate.starts=first"), "evaluate: running again")
  t.equal(t.read "runs/job/scores.csv", scores)
  t.contains(select(2, jobs.exits(0, t.autocast("check", "job.lua", "evaluate.leads=all"))), "time to evaluate")
end)

t.test("mistakes are refused", function()
  write_files()
  t.raises(function() evaluate { leads = "al" } end, "evaluate.leads", 'or "all"')
  t.raises(function() evaluate { leads = 0 } end, "evaluate.leads")
  t.raises(function() evaluate { leads = "all", every = 2 } end, "evaluate.every")
  t.raises(function() evaluate { leads = "all", starts = { { 2, -1 } } } end, "evaluate.starts[1]", "frames 1 to 5")
end)
