-- `autocast submit`: checks a config, and queues it as a Slurm job, or its sweep as a job array.
local aside = require "autocast.base.aside"
local config = require "autocast.config"
local core = require "autocast.core"
local draft_of = require "autocast.run.automatic"
local errors = require "autocast.base.errors"
local plans = require "autocast.run.plan"
local log = require "autocast.base.log"
local capacity = require "autocast.run.capacity"
local sbatch = require "autocast.commands.sbatch"
local sweeps = require "autocast.config.sweep"
local tables = require "autocast.base.tables"

-- A bundle's program is started through the script that finds NVIDIA's libraries for it.
---@return string
local function program()
  local path = core.program_path()
  local launcher = path:gsub("/libexec/autocast$", "/bin/autocast")
  return core.exists(launcher) and launcher or path
end

-- On the CPU, since a login node seldom has the GPUs of the job.
---@param checked table
local function try(checked)
  if not checked.job.check_data then return end
  checked.device = "cpu"
  local plan, asked = log.quietly(plans.new, checked), checked.job
  local bytes = asked.gpus == 0 and asked.memory and core.size_bytes(asked.memory) or 0 -- to Slurm, 0 is all there is
  if bytes > 0 and os.getenv "AUTOCAST_MEMORY" ~= "unlimited" then
    local limit = { bytes = bytes, source = "job.memory", sharers = math.ceil(asked.tasks / asked.nodes) }
    capacity.check_memory(plan, capacity.pending(plan), asked.tasks, { limit })
  end
  plans.close(plan)
end

---@param path string
---@param overrides string[]
---@return ac.Submission, string the config's text
local function prepare(path, overrides)
  local draft = draft_of(path, overrides)
  local given = draft.given
  if not given.job then
    errors.refuse("job: missing; say what to ask Slurm for, as in job.tasks=4 job.time=12:00:00")
  end
  local sweep = sweeps.of(draft)
  local checked = sweep and sweep:check(try) or config.load(draft)
  if not sweep then try(checked) end
  local directory, folder = core.working_folder(), (sweep and sweep.folder or checked.output):gsub("(.)/+$", "%1")
  if folder:sub(1, 1) ~= "/" then folder = directory:gsub("/$", "") .. "/" .. folder end
  local text = assert(draft.origin.text)
  return {
    job = checked.job,
    folder = folder,
    directory = directory,
    program = program(),
    config = ("%s/submitted-%s.lua"):format(folder, core.digest(text):sub(1, 8)),
    overrides = overrides,
    points = sweep and tables.names(sweep.points),
  },
    text
end

---@param path string
---@param overrides string[]
---@param dry_run? boolean only print the script
return function(path, overrides, dry_run)
  local submission, text = prepare(path, overrides)
  local script = sbatch.script(submission)
  if dry_run then
    io.stdout:write(script)
    return
  end
  if not os.execute "command -v sbatch >/dev/null" then
    errors.refuse "submit: there is no sbatch on the PATH; use a Slurm login node, or see the script with --dry-run"
  end
  local file = submission.folder .. "/job.sbatch"
  core.make_folder(submission.folder)
  aside.write(submission.config, text)
  aside.write(file, script)
  local process = assert(io.popen(sbatch.command(file)))
  local answer = process:read "a"
  if not process:close() then
    errors.fail("submit: sbatch did not take %s, for the reason above; change the config's job table", file)
  end
  local number = ("\n" .. answer):match ".*\n(%d+)"
  if not number then errors.fail("submit: sbatch gave no job number for %s; see whether squeue lists it", file) end
  local points = submission.points
  log.say("script: %s", file)
  log.say("log: %s/slurm-%s%s.log", submission.folder, number, points and "_*" or "")
  print(("Submitted batch job %s%s"):format(number, points and (", an array of %d"):format(#points) or ""))
end
