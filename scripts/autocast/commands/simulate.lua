-- `autocast simulate`: writes a simulator's trajectories as a data set in The Well's layout. They are simulated into a
-- hidden folder and gathered into files there, and `data` is moved into place last. The same command goes on from
-- whatever a stopped one finished.
local aside = require "autocast.base.aside"
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local capacity = require "autocast.run.capacity"
local simulation = require "autocast.run.simulation"
local tables = require "autocast.base.tables"

local PARTS = { "train", "valid", "test" }
local FIGURES = { "mean", "std", "rms", "mean_delta", "std_delta", "rms_delta" }
local RECORD, STAGING, LOCK = "simulation.txt", ".unfinished", ".lock"
local FILE_BYTES = 2 ^ 29 -- few files, so that a reader seldom reopens one

---@class ac.SimulationPlan
---@field output string
---@field simulator table checked
---@field source ac.Source
---@field files { part: string, name: string, first: integer, last: integer }[]
---@field record string says what the folder holds; a rerun must give the same

---@param subject string a simulator's name, or a config
---@param arguments string[]
---@return table data, string output
local function read_arguments(subject, arguments)
  local options, splits, output = {}, {}, ""
  for _, argument in ipairs(arguments) do
    if argument:match "^output=" then
      output = argument:match "=(.*)":gsub("(.)/+$", "%1")
    else
      table.insert(argument:match "^split[.=]" and splits or options, argument)
    end
  end
  if output == "" then errors.refuse "simulate: say where the data go, as in output=data/waves" end
  local data = { simulator = { type = subject } } ---@type any
  if subject:match "%.lua$" then data = config.draft(subject).given.data end
  if type(data) ~= "table" or not data.simulator then
    errors.refuse("%s has no data.simulator; give a config that has, or a simulator's name", subject)
  end
  local simulator = type(data.simulator) == "table" and data.simulator or { type = data.simulator }
  local split = config.part("data", { split = data.split }, splits).split or {}
  if type(split) == "table" and #split > 0 then split = { train = split[1], valid = split[2], test = split[3] } end
  if type(split) == "table" and split.by == "time" then
    errors.refuse 'split.by: The Well\'s layout is split by trajectory; use "trajectory"'
  end
  if type(split) == "table" then split.by = "trajectory" end
  output = core.expand_home(output, "output")
  return { simulator = core.check_simulator(config.part("data.simulator", simulator, options)), split = split }, output
end

---@param source ac.Source
local function check_names(source)
  for _, role in ipairs { "fields", "constant_scalars" } do
    for _, name in ipairs(tables.names(source.layout[role])) do
      if name:find "/" or name == "." then errors.refuse("simulate: HDF5 cannot hold the name %q; rename it", name) end
    end
  end
end

---@param subject string
---@param arguments string[]
---@return ac.SimulationPlan
local function make_plan(subject, arguments)
  local data, output = read_arguments(subject, arguments)
  local source, files = core.open(data), {}
  check_names(source)
  local bytes = 4 * source:length(1) * #source.fields
  for _, size in ipairs(source.grid) do
    bytes = bytes * size
  end
  local per_file, starts = math.max(1, math.floor(FILE_BYTES / bytes)), core.part_starts(source)
  if not starts.train then
    errors.refuse "split: the train part is empty, but stats.yaml comes from it; give it some"
  end
  local lines = { "simulator = " .. literal.line(data.simulator), "key = " .. simulation.key(data.simulator) }
  for _, part in ipairs(PARTS) do
    local start = starts[part] or 1
    local last = start + source.parts[part] - 1
    for first = start, last, per_file do
      local name = ("%s/%s_%08d.hdf5"):format(part, data.simulator.type, first)
      files[#files + 1] = { part = part, name = name, first = first, last = math.min(first + per_file - 1, last) }
    end
    if starts[part] then lines[#lines + 1] = ("%s = trajectories %d to %d"):format(part, start, last) end
  end
  local record = table.concat(lines, "\n") .. "\n"
  return { output = output, simulator = data.simulator, source = source, files = files, record = record }
end

-- Refuses a folder that holds anything else.
---@param plan ac.SimulationPlan
---@return boolean finished
local function check_output(plan)
  local record = plan.output .. "/" .. RECORD
  if not core.exists(record) then
    local names = core.list_folder(plan.output)
    local taken = not names and core.exists(plan.output)
    for _, name in ipairs(names or {}) do
      taken = taken or name ~= LOCK and name ~= RECORD .. ".partial"
    end
    if taken then errors.refuse("output: %s exists and is not an empty folder; choose another", plan.output) end
    return false
  end
  if core.read_text(record) ~= plan.record then
    errors.refuse(
      "output: %s is from other options, code or another version (see its %s); choose another, or remove it",
      plan.output,
      RECORD
    )
  end
  if not core.exists(plan.output .. "/data") then return false end
  for _, file in ipairs(plan.files) do
    if not core.exists(plan.output .. "/data/" .. file.name) then
      errors.refuse("output: %s has lost data/%s; choose another, or remove it", plan.output, file.name)
    end
  end
  return true
end

-- Every trajectory is staged before the first file is gathered from them.
---@param plan ac.SimulationPlan
local function check_room(plan)
  local bytes, first = core.simulated_bytes(plan.source), plan.files[1]
  local peak = bytes * (1 + (first.last - first.first + 1) / #plan.source)
  local remedy = "lower trajectories, frames or grid"
  capacity.check_disk { { path = plan.output, bytes = bytes, growth = bytes, peak = peak, remedy = remedy } }
end

---@param plan ac.SimulationPlan
---@param path string
local function write_statistics(plan, path)
  if core.exists(path) then return end
  local source, first, lines = plan.source, plan.files[1].first, {}
  local figures = core.well_statistics(source, first, first + source.parts.train - 1)
  for _, figure in ipairs(FIGURES) do
    lines[#lines + 1] = figure .. ":"
    for i, name in ipairs(source.fields) do
      lines[#lines + 1] = ("  %s: %.8E"):format(core.to_json { name }:match '".*"', figures[figure][i])
    end
  end
  core.write_text(path, table.concat(lines, "\n") .. "\n")
end

---@param path string
local function remove_tree(path)
  if os.remove(path) then return end -- a link is removed here, never followed
  for _, name in ipairs(core.list_folder(path) or {}) do
    remove_tree(path .. "/" .. name)
  end
  os.remove(path)
end

---@param from string
---@param to string
local function move(from, to)
  local moved, reason = os.rename(from, to)
  if not moved then errors.fail("cannot make %s (%s); check the folder, and run the command again", to, reason) end
end

---@param plan ac.SimulationPlan
local function write_files(plan)
  local source, staging = plan.source, plan.output .. "/" .. STAGING
  local attributes = { dataset_name = plan.simulator.type, autocast_simulator = literal.line(plan.simulator) }
  local pending = ranks.lead(function()
    local unwritten = {}
    for _, file in ipairs(plan.files) do
      core.make_folder(staging .. "/files/" .. file.part)
      if not core.exists(staging .. "/files/" .. file.name) then unwritten[#unwritten + 1] = file end
    end
    return unwritten
  end)
  ranks.each(function()
    core.keep_simulated(source, staging .. "/trajectories")
    local needed = {}
    for _, file in ipairs(pending) do
      for i = file.first, file.last do
        needed[i] = true
      end
    end
    for i = 1, #source do
      if not needed[i] then core.discard_simulated(source, i, i) end
    end
  end)
  core.simulate(source)
  ranks.lead(write_statistics, plan, staging .. "/stats.yaml")
  for round = 0, #pending - 1, ranks.count() do
    log.progress("writing", round, #pending)
    local file = pending[round + ranks.rank() + 1]
    ranks.each(function()
      if not file then return end
      core.write_well(source, file.first, file.last, staging .. "/files/" .. file.name, attributes)
      core.discard_simulated(source, file.first, file.last)
    end)
  end
  log.progress("writing", #pending, #pending)
  ranks.lead(function()
    aside.write(plan.output .. "/stats.yaml", core.read_text(staging .. "/stats.yaml"))
    move(staging .. "/files", plan.output .. "/data")
    remove_tree(staging)
    os.remove(plan.output .. "/" .. LOCK)
  end)
end

---@param subject string a simulator's name, or a config with data.simulator
---@param arguments string[] each "key=value"
return function(subject, arguments)
  local lock
  ---@param plan ac.SimulationPlan
  ---@return boolean finished
  local function claim(plan)
    if check_output(plan) then return true end
    if not core.exists(plan.output .. "/" .. RECORD) then check_room(plan) end
    core.make_folder(plan.output)
    lock = core.lock(plan.output .. "/" .. LOCK)
    if not lock then errors.refuse("output: another job is writing %s; wait for it, or choose another", plan.output) end
    if check_output(plan) then return true end -- in case that job has just ended
    core.write_text(plan.output .. "/" .. RECORD, plan.record)
    return false
  end
  ranks.together(function()
    local plan = ranks.each(make_plan, subject, arguments)
    ranks.require_same({ simulation = plan.record }, "a config must not depend on the rank, the clock or math.random")
    if ranks.lead(claim, plan) then
      log.say "simulate: finished earlier"
    else
      write_files(plan)
    end
    if ranks.rank() > 0 then return end
    local parts = plan.source.parts
    print(("%s: %d train, %d valid and %d test trajectories"):format(plan.output, parts.train, parts.valid, parts.test))
    print(("data = { path = %s },"):format(literal.line(plan.output)))
  end, function() core.release(lock) end)
end
