-- Writes the text of a Slurm job script.
local errors = require "autocast.base.errors"

local sbatch = {}

---@class ac.Submission
---@field job table the config's, checked
---@field folder string of the run or the sweep; absolute
---@field directory string where the job works
---@field program string
---@field config string the path of the config's copy
---@field overrides string[]
---@field points? string[] the names of a sweep's points

-- One word for the shell.
---@param word string
---@return string
function sbatch.quote(word)
  if word:match "^[%w_./:,=+@-]+$" then return word end
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param words string[]
---@return string[]
local function quote_each(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = sbatch.quote(word)
  end
  return quoted
end

-- sbatch reads these lines itself: it knows quotes and backslashes, and expands nothing.
---@param option string
---@param value? string|integer
---@return string
local function directive(option, value)
  if not value then return "#SBATCH " .. option end
  value = tostring(value)
  if not value:match "^[%w_./:,=+@%%-]+$" then value = '"' .. value:gsub('["\\]', "\\%0") .. '"' end
  return ("#SBATCH %s=%s"):format(option, value)
end

---@param submission ac.Submission
---@return string
local function directives(submission)
  local job, points, lines = submission.job, submission.points, {}
  ---@param option string
  ---@param value? string|integer|false
  local function add(option, value) lines[#lines + 1] = value and directive(option, value) or nil end
  if submission.folder:find "[%c\\]" then
    errors.refuse(
      "output: Slurm cannot keep a log in %q, because of a backslash or a control character; choose another folder",
      submission.folder
    )
  end
  add("--job-name", job.name or submission.folder:match "[^/]+$")
  add("--account", job.account)
  add("--partition", job.partition)
  add("--qos", job.qos)
  add("--time", job.time)
  add("--nodes", job.nodes)
  add("--ntasks", job.tasks)
  add("--ntasks-per-node", job.nodes > 1 and job.tasks % job.nodes == 0 and math.floor(job.tasks / job.nodes))
  add("--cpus-per-task", job.cpus)
  local kind, is_even = job.gpu_type and job.gpu_type .. ":" or "", job.gpus % job.nodes == 0
  add("--gpus-per-node", job.gpus > 0 and is_even and kind .. math.floor(job.gpus / job.nodes))
  add("--gpus", not is_even and kind .. job.gpus)
  add("--mem", job.memory)
  add("--array", points and "1-" .. #points .. (job.at_once and "%" .. job.at_once or ""))
  add("--output", submission.folder:gsub("%%", "%%%%") .. (points and "/slurm-%A_%a.log" or "/slurm-%j.log"))
  add("--open-mode", "append")
  add("--signal", "B:USR1@" .. job.warning)
  lines[#lines + 1] = directive(job.requeues > 0 and "--requeue" or "--no-requeue")
  for _, option in ipairs(job.options or {}) do
    local name, value = option:match "^([^=]*)=(.*)$"
    lines[#lines + 1] = directive(name or option, value)
  end
  return table.concat(lines, "\n")
end

---@param job table
---@return string
local function set_up(job)
  local lines = {}
  for i, name in ipairs(quote_each(job.modules or {})) do
    lines[i] = "module load " .. name
  end
  table.move(job.setup or {}, 1, #(job.setup or {}), #lines + 1, lines)
  return #lines == 0 and "" or "\nset -e\n" .. table.concat(lines, "\n") .. "\nset +e\n"
end

-- Open MPI binds a rank to one core, or one socket, whatever the job has. These reach versions 4 and 5 and MVAPICH, and
-- other launchers, which might refuse a flag, ignore them.
local UNBOUND = [[

export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none MV2_ENABLE_AFFINITY=0]]

---@param job table
---@return string
local function binding(job)
  local options = " " .. table.concat(job.launcher_options or {}, " ")
  local is_placed = options:find " %-%-?bind%-to" or options:lower():find ":pe="
  return job.launcher == "mpirun" and (job.cpus or 1) > 1 and not is_placed and UNBOUND or ""
end

-- Slurm gives an array's last task the number of the whole array, so a task must go by its index.
local OF_ARRAY = [[
points=(
  %s
)
point=${points[SLURM_ARRAY_TASK_ID - 1]}
run=$output/$point
job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID]]

---@param submission ac.Submission
---@return string
local function command(submission)
  local job = submission.job
  local launcher = { "mpirun", "-n", tostring(job.tasks) }
  if job.launcher == "srun" then -- which does not inherit the cores per task
    launcher = { "srun", "--kill-on-bad-exit=1", job.cpus and "--cpus-per-task=" .. job.cpus }
  end
  table.move(job.launcher_options or {}, 1, #(job.launcher_options or {}), #launcher + 1, launcher)
  local words = quote_each { submission.program, "run", submission.config, table.unpack(submission.overrides) }
  words[#words + 1] = '"output=$output"'
  words[#words + 1] = submission.points and '"--point=$point"' or nil
  local expected = job.tasks > 1 and ("AUTOCAST_RANKS=%d "):format(job.tasks) or ""
  return expected .. table.concat(quote_each(launcher), " ") .. " \\\n  " .. table.concat(words, " ")
end

local SCRIPT = [=[
#!/bin/bash
# Written by `autocast submit`. It runs a copy of the config, so later edits of the original do not reach this job.
{{directives}}

output={{folder}}
{{identity}}

say() { echo "job $job: $*" >&2; }
give_up() { say "not requeued: $*"; exit 75; }
describe() { scontrol show job "$job" 2>/dev/null; }
is_running() { [[ ! $(describe) =~ JobState=(CANCELLED|COMPLETING|PENDING|PREEMPTED|REQUEUE|TIMEOUT) ]]; }
# Slurm counts the restart as soon as it requeues a job, while this turn is still ending.
leave_to_slurm() {
  if [[ $(describe) =~ Restarts=([0-9]+) ]] && ((BASH_REMATCH[1] > ${SLURM_RESTART_COUNT:-0})); then
    say "Slurm has requeued it, as after pre-emption; it goes on in its next turn"
    exit 75
  fi
  give_up "it was cancelled, or passed its time limit"
}
mark() { stat -c '%i %z' "$run/stopped" 2>/dev/null; }
progress() { cat "$run/stopped" "$run/state.json" 2>/dev/null; }

# Slurm sends SIGUSR1 before the time limit, and SIGTERM to end the job. Either way the run saves and stops.
launcher='' warned='' ended=''
pass_on() { if [[ $launcher ]]; then kill -USR1 "$launcher" 2>/dev/null; fi; }
trap 'warned=yes; pass_on' USR1
trap 'ended=yes; pass_on' TERM

# The ranks get this script's environment, even if sbatch was told to pass on none of its own.
export SLURM_EXPORT_ENV=ALL{{binding}}

cd {{directory}} || exit 1
{{set_up}}
[[ $ended ]] && leave_to_slurm
[[ $warned ]] && give_up "the job was stopped before the run began"
before=$(progress)
earlier_mark=$(mark)
say "turn $((${SLURM_RESTART_COUNT:-0} + 1)) starts at $(date)"
{{command}} &
launcher=$!

# A signal cuts `wait` short.
while kill -0 "$launcher" 2>/dev/null; do wait "$launcher"; done
wait "$launcher"
status=$?
launcher=''

# Launchers do not all pass on the status 75, so the mark in the folder decides.
[[ -e $run/stopped && $(mark) != "$earlier_mark" ]] || exit "$status"
if [[ $ended ]] || ! is_running; then leave_to_slurm; fi
[[ $(progress) == "$before" ]] && give_up "this turn got no further than the last; give it more time"
((${SLURM_RESTART_COUNT:-0} < {{requeues}})) || give_up "job.requeues allows no more turns; submit it again"
say "stopped with its state saved; requeueing"
scontrol requeue "$job" || give_up "scontrol failed; submit it again"
]=]

-- sbatch passes on the variables of the job that it is called in, such as its memory and its binding to cores, and the
-- new job's srun would take them for its options. Those that a site or a user sets are kept.
local OUTSIDE_THIS_JOB = [[
if [ -n "$SLURM_JOB_ID" ]; then
  for name in $(env | sed -nE 's/^((SLURM|SLURMD|PMI|PMIX|PALS)_[A-Za-z0-9_]*)=.*/\1/p'); do
    case $name in SLURM_CONF* | SLURM_CLUSTERS | SLURM_JWT | SLURM_MPI_TYPE | PMIX_MCA_*) ;; *) unset "$name" ;; esac
  done
fi
]]

-- The shell command that queues a script, and prints the job's number.
---@param file string
---@return string
function sbatch.command(file) return OUTSIDE_THIS_JOB .. "sbatch --parsable " .. sbatch.quote(file) end

---@param submission ac.Submission
---@return string
function sbatch.script(submission)
  local points = submission.points
  local parts = {
    directives = directives(submission),
    folder = sbatch.quote(submission.folder),
    identity = points and OF_ARRAY:format(table.concat(quote_each(points), "\n  ")) or "run=$output\njob=$SLURM_JOB_ID",
    directory = sbatch.quote(submission.directory),
    set_up = set_up(submission.job),
    binding = binding(submission.job),
    command = command(submission),
    requeues = submission.job.requeues,
  }
  return (SCRIPT:gsub("{{([%w_]+)}}", parts))
end

return sbatch
