-- File systems that refuse locks or do not keep their nodes coherent, and paths that netCDF would misread.
local cluster = require "cluster"
local ensembles = require "ensembles"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local PROGRAM = t.quote(t.program)

local function forecast(folder) return jobs.tensor(folder .. "/forecast.nc", "temperature") end

-- forecast.nc is the NetCDF-4 file at hand, so it is also read back.
local function run_and_score(prefix, folder)
  jobs.exits(0, t.shell(("%s %s run job.lua %s"):format(prefix, PROGRAM, t.quote("output=" .. folder))))
  local file = t.quote(folder .. "/forecast.nc")
  t.contains(select(2, jobs.exits(0, t.shell(("%s %s inspect %s"):format(prefix, PROGRAM, file)))), "temperature")
  jobs.exits(0, t.shell(("%s %s score %s data.path=weather.nc output=scored"):format(prefix, PROGRAM, file)))
  t.shell "rm -r scored"
  t.equal(forecast(folder), forecast "runs/job")
end

t.test("NetCDF-4 is written and read where flock fails", function()
  jobs.prepare()
  jobs.run()
  for name, number in pairs { ENOLCK = 37, EOPNOTSUPP = 95, ENOTSUPP = 524 } do
    run_and_score(("%s FLOCK_ERRNO=%d HDF5_USE_FILE_LOCKING=TRUE"):format(cluster.preload "file_system", number), name)
  end
end)

t.test("a file that another program has locked to write is refused for that", function()
  jobs.prepare()
  local log = jobs.exits(2, t.shell(("flock weather.nc %s run job.lua"):format(PROGRAM)))
  t.contains(log, "weather.nc", "another program has it open for writing")
  jobs.exits(0, t.shell(("flock --shared weather.nc %s check job.lua"):format(PROGRAM)))
end)

t.test(
  "where flock may be local to a node, a run on another keeps this one out, and a dead one here does not",
  function()
    jobs.prepare()
    local run = ("%s FILE_SYSTEM=0x47504653 %s run job.lua"):format(cluster.preload "file_system", PROGRAM)
    t.shell "mkdir -p runs/job"
    local other_node = 'while :; do echo "elsewhere $(date +%N)" 1<>runs/job/.lock; sleep 0.1; done'
    local together = "echo elsewhere >runs/job/.lock; (%s) & %s; status=$?; kill $!; wait; exit $status"
    t.contains(jobs.exits(2, t.shell(together:format(other_node, run))), "watching", "another run is using")
    t.shell "printf '%-64s 1 2\\n' $(uname -n) >runs/job/.lock"
    jobs.lacks(jobs.exits(0, t.shell(run)), "watching")
    t.equal(t.read "runs/job/.lock", "")
  end
)

t.test("a backslash in the run folder, or above it, is a character like any other", function()
  jobs.prepare()
  jobs.run()
  run_and_score("", [[a\b]])
  t.shell [[ln -s 'a\b' link]]
  run_and_score("", "link/run")
end)

-- Returns how many processes wrote to the forecast, and the log.
local function run_on_nodes(status, settings, folder)
  t.write("writers", "")
  local words = "%s env %s WRITERS=writers %s %s run job.lua output=%s </dev/null"
  local preload = cluster.preload("file_system", "nodes")
  local log = jobs.exits(status, t.shell(words:format(ranks.launcher(3), preload, settings, PROGRAM, folder)))
  return tonumber((select(2, t.shell "sort -u writers | wc -l"))), log
end

t.test("ranks on several nodes leave the writing to one, except on Lustre and GPFS", function()
  ensembles.prepare 'config.evaluate.leads, config.forecast.write = 1, { "members", "mean" }'
  jobs.exits(0, ranks.autocast(3, "run", "job.lua"))
  for name, system in pairs { nfs = { 0x6969, 1 }, lustre = { 0x0bd00bd0, 3 }, gpfs = { 0x47504653, 3 } } do
    t.equal(run_on_nodes(0, "FILE_SYSTEM=" .. system[1], name), system[2])
    assert(t.read(name .. "/forecast.nc") == t.read "runs/job/forecast.nc", name)
  end
end)

t.test("such a forecast is saved whole at a stop, and resumed", function()
  ensembles.prepare "config.evaluate.leads = 1"
  jobs.exits(0, ranks.autocast(3, "run", "job.lua"))
  local writers, log = run_on_nodes(75, ensembles.signal("TERM", 2), "nodes")
  t.contains(log, "forecast was stopped")
  t.equal(writers, 1)
  writers, log = run_on_nodes(0, "", "nodes")
  t.contains(log, "forecast: resuming", "rank 0 writes for all")
  t.equal(writers, 1)
  assert(t.read "nodes/forecast.nc" == t.read "runs/job/forecast.nc")
end)
