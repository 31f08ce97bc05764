-- Stand-ins for Slurm's commands, which note their arguments in the file `calls`.
local t = require "testing"

local slurm = {}

local COMMANDS = {
  sbatch = 'if [ -n "$REFUSAL" ]; then echo "$REFUSAL" >&2; exit 1; fi; cp "$2" "$HERE/queued"; '
    .. 'env >"$HERE/calls.env"; echo "41;cluster"',
  mpirun = 'env >"$HERE/calls.env"',
  srun = 'while [ "${1#--}" != "$1" ]; do shift; done; '
    .. '[ "$SLURM_EXPORT_ENV" = NONE ] && exec env -i "$@"; exec "$@"',
  scontrol = 'if [ "$1" = show ]; then echo "JobState=${STATE:-RUNNING} Restarts=${RESTARTS:-0}"; fi',
  module = 'test "$2" != absent',
}

function slurm.install()
  t.shell "mkdir bin"
  for name, body in pairs(COMMANDS) do
    t.write("bin/" .. name, ('#!/bin/sh\necho "%s $*" >>"$HERE/calls"\n%s\n'):format(name, body))
  end
  t.shell "chmod +x bin/*"
end

local function shell(command)
  os.remove(t.path "calls")
  return t.shell('export HERE="$PWD" PATH="$PWD/bin:$PATH"; ' .. command)
end

function slurm.submit(arguments, environment)
  return shell(("%s %s submit job.lua %s"):format(environment or "", t.quote(t.program), arguments or ""))
end

-- Runs the script that was queued last, from another folder. $SCRIPT is its process id.
function slurm.turn(environment)
  local start = [[bash -c 'cd / && SCRIPT=$$ exec bash "$HERE/queued"']]
  return shell(("SLURM_JOB_ID=41 %s %s"):format(environment or "", start))
end

-- The job that the last turn requeued, if any.
function slurm.requeued() return (t.read "calls" or ""):match "scontrol requeue (%S+)" end

return slurm
