-- `autocast submit`, and its script against stand-ins for Slurm.
local interruptions = require "interruptions"
local jobs = require "jobs"
local slurm = require "slurm"
local t = require "testing"

local JOB = '\nconfig.job = { time = "1:00:00" }\n'

local function queue(edits, arguments, environment)
  jobs.prepare((edits or "") .. JOB)
  slurm.install()
  return jobs.exits(0, slurm.submit(arguments, environment))
end

-- Signals the script from within step 12, and stays in that step until the script has passed the signal on.
local function signal_script(name)
  local wait = [[trap '' USR1; kill -STOP $PPID; kill -%s $SCRIPT
    until grep -q '^ShdPnd:.*[2367abef]..$' /proc/$PPID/status; do sleep 0.01; done; kill -CONT $PPID]]
  return "EVENT=" .. t.quote(wait:format(name))
end

t.test("a dry run prints every setting, and writes nothing", function()
  jobs.prepare [[config.device = "cuda"
    config.job = { nodes = 2, gpus = 8, gpu_type = "h100", cpus = 6, memory = "64G", time = "1-12", account = "a b",
      partition = "gpu", qos = "long", name = 'x "y" \\ #$z', modules = { "gcc/12", "a;b" }, setup = "export A=$B",
      options = { "--exclusive", "--comment=it's" }, launcher_options = "--mpi=pmix" }]]
  local _, script = jobs.exits(0, t.autocast("submit", "job.lua", "--dry-run", "output=/a/50%j", "job.qos=short"))
  for line in
    ([[--nodes=2|--ntasks=8|--ntasks-per-node=4|--gpus-per-node=h100:4|--cpus-per-task=6|--mem=64G|--time=1-12|
      --account="a b"|--partition=gpu|--qos=short|--job-name="x \"y\" \\ #$z"|--exclusive|--comment="it's"|--requeue|
      --signal=B:USR1@300|--open-mode=append|--output=/a/50%%j/slurm-%j.log]]):gmatch "%-%-[^|]+"
  do
    t.contains(script, "\n#SBATCH " .. line .. "\n")
  end
  t.contains(script, "module load gcc/12\nmodule load 'a;b'\nexport A=$B\n")
  t.contains(script, "srun --kill-on-bad-exit=1 --cpus-per-task=6 --mpi=pmix")
  _, script =
    jobs.exits(0, t.autocast("submit", "job.lua", "--dry-run", "job={nodes=2,gpus=3,launcher=mpirun,time='4'}"))
  t.contains(script, "#SBATCH --gpus=3\n", "USR1@60\n", "\nAUTOCAST_RANKS=3 mpirun -n 3 ")
  t.equal(jobs.list ".", "job.lua weather.nc")
end)

t.test("what is wrong is refused before anything is queued", function()
  jobs.prepare(JOB)
  slurm.install()
  for arguments, message in pairs {
    ["job=false"] = "job: missing",
    ["job.node=2"] = "job.node: unknown key",
    ["job.time=2h"] = "job.time: expected minutes",
    ["job.warning=3600"] = "job.warning: 3600 s leaves nothing",
    ["job.nodes=2 job.tasks=1"] = "job.tasks: counts the ranks of all nodes",
    ["job.memory=lots"] = "job.memory: expected a size",
    ["'job.account=a\nb'"] = "job.account: expected one line",
    ["'job.options=-C gpu'"] = "job.options[1]: expected one long option",
    ["job.options=--array=1-2"] = "give the config a sweep",
    ["'output=a\nb'"] = "Slurm cannot keep a log",
    ["data.path=absent.nc"] = "absent.nc",
  } do
    t.contains(jobs.exits(2, slurm.submit(arguments)), message)
  end
  t.contains(jobs.exits(2, slurm.submit("", "PATH=/absent")), "no sbatch")
  t.equal(jobs.list ".", "bin job.lua weather.nc")
  jobs.exits(0, slurm.submit "data.path=absent.nc job.check_data=false")
  t.contains(jobs.exits(1, slurm.submit("", "REFUSAL='bad account'")), "bad account", "sbatch did not take")
end)

t.test("a warned job saves, requeues, and finishes with the config as it was submitted", function()
  local _, out = queue(interruptions.JOB)
  t.equal({ out, t.read "queued" }, { "Submitted batch job 41\n", t.read "runs/job/job.sbatch" })
  t.write("job.lua", "edited")
  t.contains(jobs.exits(0, slurm.turn(signal_script "USR1")), "step 12 of 24")
  t.equal(slurm.requeued(), "41")
  t.contains(jobs.exits(0, slurm.turn "SLURM_RESTART_COUNT=1"), "turn 2", "resuming after step 12")
  t.equal(slurm.requeued(), nil)
  jobs.config(interruptions.JOB)
  t.contains(jobs.run "job.nodes=3", "train: finished earlier", "evaluate: finished earlier")
  t.shell "rm runs/job/job.sbatch runs/job/submitted-*.lua"
  interruptions.equals_unbroken_run()
end)

t.test("a cancelled job saves, and neither it nor a failure after it is requeued", function()
  queue(interruptions.JOB)
  t.contains(jobs.exits(75, slurm.turn(signal_script "TERM")), "step 12 of 24", "not requeued: it was cancelled")
  t.equal({ slurm.requeued(), jobs.exists "runs/job/stopped" }, { nil, true })
  os.remove(t.path "weather.nc")
  jobs.exits(2, slurm.turn())
  t.equal(slurm.requeued(), nil)
end)

t.test("requeueing ends when Slurm is ending the job, at the cap, and without progress", function()
  queue("config.train.time_limit = 1e-9", "job.requeues=2")
  t.contains(jobs.exits(75, slurm.turn "STATE=COMPLETING"), "cancelled")
  t.contains(jobs.exits(75, slurm.turn "SLURM_RESTART_COUNT=2"), "job.requeues")
  jobs.exits(0, slurm.turn "SLURM_RESTART_COUNT=1")
  t.equal(slurm.requeued(), "41")
  t.write("bin/srun", "#!/bin/sh\ncp mark runs/job/stopped; exit 75\n")
  t.write("mark", t.read "runs/job/stopped")
  t.contains(jobs.exits(75, slurm.turn()), "no further")
  t.equal(slurm.requeued(), nil)
end)

t.test("a job that Slurm has requeued says so", function()
  queue(interruptions.JOB)
  local log = jobs.exits(75, slurm.turn("STATE=PENDING RESTARTS=1 " .. signal_script "TERM"))
  t.contains(log, "step 12 of 24", "Slurm has requeued it")
  jobs.lacks(log, "not requeued")
  t.equal(slurm.requeued(), nil)
end)

t.test("tasks that find themselves alone are refused, and not requeued", function()
  queue("", "job.tasks=2")
  t.contains(jobs.exits(2, slurm.turn()), "job.tasks: 2 ranks were asked for, but this process is alone")
  t.equal(slurm.requeued(), nil)
end)

t.test("the ranks get what job.setup exports, even with --export=NONE", function()
  queue('assert(os.getenv "SET_UP")', "job.options=--export=NONE 'job.setup=export SET_UP=1'", "SET_UP=1")
  jobs.exits(0, slurm.turn "SLURM_EXPORT_ENV=NONE")
end)

t.test("mpirun does not bind ranks to fewer cores than job.cpus, unless it is told where they go", function()
  for arguments, unbound in pairs {
    ["job.cpus=4"] = true,
    ["job.cpus=1"] = false,
    [ [=[job.cpus=4 'job.launcher_options={"--map-by","slot:PE=4"}']=] ] = false,
  } do
    queue("", "job.launcher=mpirun " .. arguments)
    jobs.exits(0, slurm.turn())
    t.equal(t.read("calls.env"):find "OMPI_MCA_hwloc_base_binding_policy=none" ~= nil, unbound)
  end
end)

t.test("a job takes nothing from the job that it is submitted in", function()
  queue("", "", "SLURM_JOB_ID=7 SLURM_PTY_PORT=1 SLURM_MEM_PER_CPU=1 PMI_FD=11 SLURM_CONF=site")
  local environment = "\n" .. t.read "calls.env"
  t.contains(environment, "\nSLURM_CONF=site\n")
  for _, name in ipairs { "SLURM_PTY_PORT", "SLURM_MEM_PER_CPU", "PMI_FD" } do
    jobs.lacks(environment, "\n" .. name)
  end
end)

t.test("a module that fails to load ends the job", function()
  queue("", "job.modules=absent")
  jobs.exits(1, slurm.turn())
  t.equal(t.read "calls", "module load absent\n")
end)

t.test("odd paths and values reach the run as they are", function()
  local folder, data = [[a b'"$(touch x)`touch x`%j]], "w\n$HOME'\\ `touch x`.nc"
  jobs.weather(data)
  queue("", t.quote("output=" .. folder) .. " " .. t.quote("data.path=" .. data))
  jobs.exits(0, slurm.turn())
  t.equal({ dofile(t.path(folder .. "/config.lua")).data.path[1], jobs.exists "x" }, { data, false })
end)

t.test("a sweep is an array, whose tasks requeue alone and share one summary", function()
  queue("config.sweep = { seed = { 1, 2, 3 } }", "job.at_once=2")
  t.contains(t.read "queued", "#SBATCH --array=1-3%2\n", "/slurm-%A_%a.log\n")
  local task = "SLURM_ARRAY_JOB_ID=41 SLURM_ARRAY_TASK_ID="
  jobs.exits(
    0,
    t.shell(('export HERE="$PWD" PATH="$PWD/bin:$PATH"; for i in 1 3; do %s$i bash queued & done; wait'):format(task))
  )
  jobs.exits(0, slurm.submit "train.time_limit=1e-9")
  jobs.exits(0, slurm.turn(task .. 2))
  t.equal(slurm.requeued(), "41_2")
  local rows = jobs.csv "runs/job/summary.csv"
  t.equal({ rows[1].status, rows[2].status, rows[3].status }, { "finished", "stopped", "finished" })
end)
