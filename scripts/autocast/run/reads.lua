-- All that each stage of a run has read: its data, other files, modules and environment variables, and its Lua code.
-- A stage's record keeps a fingerprint of each, and its result is used again only while they all still hold.
local code_digest = require "autocast.run.code_digest"
local config = require "autocast.config"
local core = require "autocast.core"
local dependencies = require "autocast.run.dependencies"
local fingerprints = require "autocast.run.fingerprints"
local folders = require "autocast.run.folder"
local literal = require "autocast.base.literal"
local tables = require "autocast.base.tables"
local watch = require "autocast.base.watch"

---@class ac.Reads
---@field watch ac.Watch
---@field planned table<string, table<string, true>> the names read in planning each stage, and under "all" the rest
---@field running table<string, true> those read since; code may keep them for the stages that follow
---@field known table<string, string> the fingerprints of names, each taken once
---@field named table<string, true> the real paths of the files that a key of the config names
---@field given table<string, ac.Dependencies> by stage: the fingerprints of those files, and of its code
---@field sources string[] the files of that code
local Reads = {}
Reads.__index = Reads

local reads = {}
local planning ---@type ac.Reads?

---@param name string
---@return ac.InputKind?, string
local function parse(name)
  local kind, rest = name:match "^the (%l+) (.*)"
  return (kind == "file" or kind == "module" or kind == "variable") and kind or nil, rest
end

---@param a string
---@param b string
---@return integer how many names two paths share at their ends
local function shared_ending(a, b)
  local count, next_of_b = 0, b:reverse():gmatch "[^/]+"
  for name in a:reverse():gmatch "[^/]+" do
    if name ~= next_of_b() then break end
    count = count + 1
  end
  return count
end

-- Files that lie beside the data move with them, so one that this run has read stands for an earlier one of its name.
---@param self ac.Reads
---@param path string
---@return string
local function present_path(self, path)
  if self.watch.stamps[path] then return path end
  local best, most = path, 0
  for _, name in ipairs(tables.keys(self.planned.all)) do
    local kind, other = parse(name)
    local count = kind == "file" and shared_ending(path, other) or 0
    if count > most then
      best, most = other, count
    end
  end
  return best
end

---@param self ac.Reads
---@param name string
---@return string
local function fingerprint(self, name)
  if self.known[name] then return self.known[name] end
  local kind, rest = parse(name)
  if kind == "file" then
    self.known[name] = fingerprints.of_file(present_path(self, rest))
  elseif kind == "module" then
    local is_loaded, module = pcall(require, rest)
    self.known[name] = is_loaded and code_digest(module, true) or "absent"
  else
    self.known[name] = core.digest(literal.line(os.getenv(rest))) -- which may be a secret
  end
  return self.known[name]
end

---@param self ac.Reads
---@param names table<string, true> gains what is read
---@param on_new? fun(name: string)
---@return fun(kind: ac.InputKind, name: string)
local function listener(self, names, on_new)
  return function(kind, rest)
    local name = ("the %s %s"):format(kind, rest)
    if names[name] or kind == "module" and (rest .. "."):find "^autocast%." then return end
    if kind == "file" and self.named[core.real_path(rest) or rest] then return end
    names[name] = true
    if kind ~= "file" then fingerprint(self, name) end -- before the code can change it
    if on_new then on_new(name) end
  end
end

---@param output? string the run folder
---@return ac.Reads
function reads.begin(output)
  local self = { watch = watch.begin(output), planned = { all = {} }, running = {}, known = {}, named = {} }
  return setmetatable(self, Reads)
end

-- Calls a function that makes the plan.
---@param action function
---@return any result its first
function Reads:plan(action, ...)
  planning = self
  local ok, result = pcall(watch.listening, listener(self, self.planned.all), action, ...)
  planning = nil
  if not ok then error(result, 0) end
  return result
end

-- Within that, calls a function whose reading concerns one stage alone.
---@param stage string
---@param action function
---@return any result its first
function reads.for_stage(stage, action, ...)
  if not planning then return action(...) end
  planning.planned[stage] = {}
  return watch.listening(listener(planning, planning.planned[stage]), action, ...)
end

-- Takes note of files that are read as the run goes, and of those that they lead to.
---@param self ac.Reads
---@param paths string[]
---@return string[]
local function watch_all(self, paths)
  local all = fingerprints.with_files_behind(paths)
  for _, path in ipairs(all) do
    self.watch:add(path)
    self.named[core.real_path(path) or path] = true
  end
  return all
end

-- Weights are read whole at the start, so they may be replaced afterwards, as a training under way does.
---@param self ac.Reads
---@param paths string[]
local function let_go(self, paths)
  for _, path in ipairs(paths) do
    self.named[core.real_path(path) or path] = true
    self.watch.stamps[path] = nil
  end
end

---@param plan ac.Plan
---@param parts string[]
---@return string
local function describe_parts(plan, parts)
  local ranges = {}
  for i, part in ipairs(parts) do
    ranges[i] = core.part_ranges(plan.data, part)
  end
  return core.digest(literal.line(ranges))
end

-- Fingerprints what the plan's keys name. For rank 0, which alone decides what has to be done.
---@param plan ac.Plan
---@param folder ac.Folder
function Reads:settle(plan, folder)
  self.watch.own = folder.path
  local memory = fingerprints.memory(folder)
  local common = fingerprints.of_data(watch_all(self, plan.data.files), "data.path", memory, plan)
  local statistics = core.settled_data(plan.data).statistics
  if statistics then common["the data's statistics file"] = fingerprints.of_file(watch_all(self, { statistics })[1]) end
  for _, part in ipairs(config.weighted_parts(plan.config)) do
    local path = plan.config[part].weights
    common[("the contents of %s.weights"):format(part)] = fingerprints.of_file(watch_all(self, { path })[1])
  end
  local sources = {}
  self.given = {}
  for _, stage in ipairs(folders.STAGES) do
    local own, files = tables.copy(common), watch_all(self, plan[stage] and plan[stage]:files() or {})
    if #files > 0 then
      local key = stage == "forecast" and "forecast.forcing_path" or "evaluate.climatology"
      for name, value in pairs(fingerprints.of_data(files, key, memory)) do
        own[name] = value
      end
    end
    if plan.data.parts.by == "folder" then
      local parts = stage == "evaluate" and { "train", "valid", "test" } or { "train", "valid" }
      own["which files are in train, valid and test"] = describe_parts(plan, parts)
    end
    for key, code in pairs(dependencies.code(plan, stage)) do
      local digest, paths = code_digest(code, true)
      own[key] = "the function " .. digest
      for _, path in ipairs(paths) do
        sources[path] = true
      end
    end
    self.given[stage] = own
  end
  self.sources = tables.keys(sources)
  folder.digests = memory.used
  watch.check()
  let_go(self, config.checkpoints(plan.config))
end

-- The files of the data and the code, as far as they are known. For rank 0.
---@param config_path? string is left out, since its keys are compared one by one
---@return string[]
function Reads:files(config_path)
  local files = {}
  for _, path in ipairs(tables.union(tables.keys(self.watch.stamps), self.sources or {})) do
    if path ~= config_path then files[#files + 1] = path end
  end
  return files
end

-- What a stage has read so far, in this run and in those of its earlier record. For rank 0.
---@param stage string
---@param earlier? ac.Dependencies
---@return ac.Dependencies
function Reads:of(stage, earlier)
  local read = tables.copy(self.given[stage])
  for _, names in ipairs { self.planned.all, self.planned[stage] or {}, self.running, earlier or {} } do
    for name in pairs(names) do
      local kind, rest = parse(name)
      if kind and not (kind == "file" and self.named[core.real_path(rest) or rest]) then
        read[name] = fingerprint(self, name)
      end
    end
  end
  return read
end

-- What is no longer as a stage read it, in words. A record of format 1 does not tell. For rank 0.
---@param stage string
---@param record ac.StageRecord
---@return string[]
function Reads:changes(stage, record)
  local changes = {}
  for _, name in ipairs(tables.keys(record.read or {})) do
    local now = parse(name) and fingerprint(self, name) or self.given[stage][name]
    if now and now ~= record.read[name] then changes[#changes + 1] = name .. " changed" end
  end
  return changes
end

-- Calls a function that runs a stage. What it reads goes into the stage's record at once, in case the run is killed.
---@param folder ac.Folder
---@param stage string
---@param action function
---@return any result its first
function Reads:run(folder, stage, action, ...)
  local function on_new(name)
    local record = folder.lock and folder.stages[stage]
    if not record or not record.read then return end
    record.read[name] = fingerprint(self, name)
    folder:save()
  end
  return watch.listening(listener(self, self.running, on_new), action, ...)
end

return reads
