-- Telling a rank from a lone process, and finding its threads, in the environments that launchers leave.
local building = require "building"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local REPORT = t.quote(t.program)
  .. " lua -e "
  .. t.quote [[
  print(require("autocast").ranks(), io.open("/proc/self/maps"):read("a"):find("libautocast-mpi", 1, true))]]

local function with_environment(settings) return t.shell(("env %s %s"):format(settings, REPORT)) end

local function is_alone(...) t.equal((select(2, jobs.exits(0, ...)):gsub("\r", "")), "1\tnil\n") end

-- As Slurm 22.05 leaves them in `srun -n2 --pty bash`, and in all that is started from there.
local STEP = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 SLURM_PTY_PORT=1"
local PMIS = {
  "",
  "PMI_FD=11 PMI_JOBID=7.0 PMI_RANK=0 PMI_SIZE=2",
  "PMIX_NAMESPACE=slurm.pmix.7.0 PMIX_RANK=0",
  "PALS_APID=7.0 PALS_RANKID=0",
}

-- A script that is Slurm's task, and runs `command` as its child.
local function task(name, settings, command)
  t.write(name, ("export SLURM_TASK_PID=$$ %s\n%s\nexit $?\n"):format(settings, command))
  return "sh ./" .. name
end

local function on_terminal(command)
  if not building.has "script" then t.skip "util-linux's script is not installed" end
  return t.shell(("script -qec %s /dev/null </dev/null"):format(t.quote(command)))
end

t.test("a bare run and a batch script do not load MPI", function()
  for _, settings in ipairs {
    "",
    "SLURM_NTASKS=4 SLURM_PROCID=0",
    "OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0",
    "PMI_SIZE=4 PMI_RANK=1 AUTOCAST_ALONE=1",
    "PALS_RANKID=1 AUTOCAST_ALONE=1",
  } do
    is_alone(with_environment(settings))
  end
end)

t.test("nor does an interactive shell, with any PMI, or a batch script that was submitted from one", function()
  for _, pmi in ipairs(PMIS) do
    is_alone(on_terminal(task("shell", STEP .. " " .. pmi, REPORT)))
    is_alone(on_terminal(task("shell", STEP .. " " .. pmi, "setsid -w " .. REPORT)))
    is_alone(t.shell("setsid -w " .. task("slurm_script", STEP .. " " .. pmi .. " SLURM_JOB_ID=8", REPORT)))
  end
end)

t.test("the tasks of a step that is started from an interactive shell are ranks, without that shell's PMI", function()
  for _, pmi in ipairs(PMIS) do
    local log =
      jobs.exits(2, t.shell("setsid -w " .. task("wrapper", STEP .. " " .. pmi .. " SLURM_STEP_ID=1", REPORT)))
    t.contains(log, "srun started 2 ranks", "--mpi=pmix")
  end
  local status, screen = on_terminal(task("program", STEP, "exec " .. REPORT))
  t.equal(status, 2)
  t.contains(screen, "srun started 2 ranks")
end)

-- Another MPI's launcher: the one that we were built with finds itself alone.
t.test("ranks that cannot reach each other are refused, also if their launcher gives no size", function()
  for settings, message in pairs {
    ["MV2_COMM_WORLD_SIZE=2 MV2_COMM_WORLD_RANK=0"] = "MVAPICH's mpirun started 2 ranks",
    ["PALS_RANKID=0 PALS_LOCAL_SIZE=3"] = "PALS started 3 or more ranks",
  } do
    local log = jobs.exits(2, with_environment("OMPI_MCA_ess_singleton_isolated=1 " .. settings))
    t.contains(log, message, ranks.available() and "MPI sees 1" or "no mpi plug-in")
  end
end)

t.test("where the launcher gives no size, MPI is asked", function()
  local _, version = t.shell(ranks.launcher(1) .. " --version")
  local command = "%s -pmi-port %s"
  if not version:find "HYDRA" then -- Open MPI finds its ranks through PMIx, so it can pass for other launchers
    command = "%s sh disguise %s"
  end
  for _, disguise in ipairs { "PMI_PORT=none PMI_ID=$PMIX_RANK", "PALS_RANKID=$PMIX_RANK", "NOTHING=" } do
    t.write("disguise", ('export %s; unset OMPI_COMM_WORLD_SIZE; exec "$@"\n'):format(disguise))
    for count = 1, 2 do
      local _, out = jobs.exits(0, t.shell(command:format(ranks.launcher(count), REPORT .. " </dev/null")))
      t.equal(out:gsub("\t%d+", ""), (count .. "\n"):rep(count))
    end
  end
end)

t.test("threads keep to Slurm's allotment, unless they are stated", function()
  local script = t.quote 'print(select(2, require("autocast.core").describe_device "cpu"))'
  local function threads(settings, launcher)
    local command = ("%s env -u OMP_NUM_THREADS %s %s lua -e %s </dev/null"):format(
      launcher or "",
      settings,
      t.quote(t.program),
      script
    )
    return tonumber(select(2, jobs.exits(0, t.shell(command))):match "(%d+) thread")
  end
  local all = threads ""
  if all < 2 then t.skip "this machine has one core" end
  t.equal({ threads "SLURM_CPUS_PER_TASK=1", threads "SLURM_CPUS_ON_NODE=1" }, { 1, 1 })
  t.equal({ threads "SLURM_CPUS_PER_TASK=9999", threads "SLURM_CPUS_PER_TASK=1 OMP_NUM_THREADS=3" }, { all, 3 })
  t.equal(threads("SLURM_CPUS_PER_TASK=1", ranks.launcher(2)), 1)
end)
