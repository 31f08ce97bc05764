-- The run folder: its lock, and state.json, which records what each stage was run with, whether it finished, and the
-- defaults that training started with. Rank 0 alone looks at it and writes it; the other ranks are told.
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local findings = require "autocast.base.findings"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local ranks = require "autocast.base.ranks"
local tables = require "autocast.base.tables"

-- In the order in which they run.
local STAGES = { "autoencoder", "train", "calibrate", "evaluate", "forecast" }

local FORMAT_VERSION = 2
-- Format 1 kept no defaults. These are those of its time that have since changed.
local FORMAT_1_DEFAULTS = {
  first_format = 1,
  ["data.attributes"] = false,
  ["data.constants"] = "first",
  ["data.order"] = "bytes",
  ["data.weights"] = "none",
  ["data.wrap_longitude"] = false,
  ["encoder.periodic"] = false,
  ["processor.metadata"] = false,
  ["processor.periodic"] = false,
  ["processor.backbone.periodic"] = false,
  ["autoencoder.augment.infer"] = false,
  ["train.augment.infer"] = false,
  ["autoencoder.ema_warmup"] = false,
  ["autoencoder.shorten_warmup"] = false,
  ["train.ema_warmup"] = false,
  ["train.shorten_warmup"] = false,
  ["train.best_by.relative"] = false,
  ["train.best_by.score.pooled"] = false,
}
local CHECKPOINTS = {
  autoencoder = { last = "checkpoints/autoencoder_last.h5", best = "checkpoints/autoencoder.h5" },
  train = { last = "checkpoints/last.h5", best = "checkpoints/best.h5" },
}
-- The files of the stages after training. The first is written last, and names the file of the stage's progress.
local RESULTS = {
  calibrate = { "calibration.h5", "checkpoints/calibrated.h5" },
  evaluate = { "scores.csv", "intervals.csv", "horizons.csv", "diagnostics.h5", "regions" },
  forecast = { "forecast.nc" },
}
-- Any other name that a run writes. A folder that has one of these or of those is not taken for a new run.
local OUTPUTS = [[
  config.lua config.source.lua config.previous.lua config.train.lua config.train.source.lua code log.txt history.csv
  autoencoder_history.csv checkpoints tensorboard latents.bin simulation findings.txt report.html figures stopped
]]

---@class ac.StageRecord
---@field depends_on ac.Dependencies
---@field model? ac.Dependencies of training: those that do not come from the `train` table
---@field read? ac.Dependencies the fingerprints of all that it read; absent in format 1
---@field wrote? string the digest of its main file, after training
---@field finished boolean
---@field findings? string[] those that running it made
---@field extension? ac.Extension of a training that was given more steps: the latest
---@field empty_frames? integer[][] of a training: those that were known when it began

---@class ac.Folder
---@field path string
---@field stages table<string, ac.StageRecord>
---@field defaults ac.Defaults
---@field lock? userdata on rank 0, as are the rest
---@field written table<string, string> the digests of the texts that runs wrote, by name
---@field digests table<string, string> see ac.DigestMemory
---@field borrows? boolean the latest run took its model from outside the folder
---@field aside? string where this run has moved files to
---@field last_configs table<string, string> the texts of the run before this one, by name
local Folder = {}
Folder.__index = Folder

---@param name string
---@return string
function Folder:file(name) return self.path .. "/" .. name end

---@param name string
---@return boolean
function Folder:has(name) return ranks.lead(core.exists, self:file(name)) end

-- Whether a training stage has taken a step here. A checkpoint that cannot be read may hold some. For rank 0.
---@param stage string
---@return boolean
function Folder:has_work(stage)
  local files = CHECKPOINTS[stage]
  if not self.stages[stage] then return false end
  if core.exists(self:file(files.best)) then return true end
  if not core.exists(self:file(files.last)) then return false end
  local readable, last = pcall(core.describe_checkpoint, self:file(files.last))
  return not readable or last.step > 0
end

-- One changed letter in a stage's name would have it run again, over its trained model.
---@param state table
---@return string
local function checksum(state)
  return core.digest(literal.line(state.stages) .. (state.defaults and core.to_json(state.defaults) or ""))
end

-- For rank 0.
function Folder:save()
  local state = {
    format_version = FORMAT_VERSION,
    stages = self.stages,
    defaults = self.defaults,
    written = self.written,
    digests = self.digests,
    borrows = self.borrows,
  }
  state.checksum = checksum(state)
  core.write_text(self:file "state.json", core.to_json(state) .. "\n")
end

---@param stage? string
---@param record? ac.StageRecord
function Folder:record(stage, record)
  if stage then self.stages[stage] = record end
  ranks.lead(self.save, self)
end

-- Has a stage write one of the folder's files, and returns the findings that it made, if any, for its record.
---@param stage ac.Stage
---@param name string
---@param key string stands for all that the result depends on
---@param started number
---@return string[]?
function Folder:run_stage(stage, name, key, started)
  local found = {}
  findings.collect(found, stage.run, stage, self:file(name), key, started)
  return #found > 0 and found or nil
end

-- Makes the findings of a stage that finished earlier again.
---@param stage string
function Folder:repeat_findings(stage)
  for _, text in ipairs(self.stages[stage].findings or {}) do
    log.finding(text)
  end
end

function Folder:close() core.release(self.lock) end

---@param stem string
---@return string the first of stem1, stem2 and so on that does not exist
local function unused_path(stem)
  local number = 1
  while core.exists(stem .. number) do
    number = number + 1
  end
  return stem .. number
end

---@param path string
---@return ac.Folder
local function blank(path)
  return setmetatable(
    { path = path, stages = {}, defaults = {}, written = {}, digests = {}, last_configs = {} },
    Folder
  )
end

---@return string[]
local function output_names()
  local names = {}
  for name in OUTPUTS:gmatch "%S+" do
    names[#names + 1] = name
  end
  for _, stage in ipairs(STAGES) do
    local own = RESULTS[stage] or {}
    table.move(own, 1, #own, #names + 1, names)
    names[#names + 1] = own[1] and own[1] .. ".progress"
  end
  return names
end

---@param path string
---@return ac.Folder
local function take(path)
  local self = blank(path)
  for _, name in ipairs(self:has "state.json" and {} or output_names()) do
    for _, own in ipairs { name, name .. ".partial" } do
      if self:has(own) then
        errors.refuse("output: %s is not a run folder, and its %s would be overwritten; choose another", path, own)
      end
    end
  end
  core.make_folder(path)
  self.lock = core.lock(self:file ".lock")
  if not self.lock then
    errors.refuse("output: another run is using %s; wait for it, or choose another folder", path)
  end
  return self
end

-- Format 1 split data by trajectory even where those share their dates.
---@param stages table<string, ac.StageRecord>
---@return ac.Defaults
local function first_defaults(stages)
  local found, training = tables.copy(FORMAT_1_DEFAULTS), stages.train or stages.autoencoder
  local trained_with = training and (training.model or training.depends_on) or {}
  if trained_with["data.split.by"] == '"trajectory"' then found.split_by = "trajectory" end
  return found
end

---@param self ac.Folder
local function read_state(self)
  local path = self:file "state.json"
  local ok, state = pcall(core.from_json, core.read_text(path))
  if ok and type(state) == "table" and (tonumber(state.format_version) or 0) > FORMAT_VERSION then
    errors.refuse("%s was written by a newer autocast; upgrade, or choose another output", path)
  end
  ok = ok and type(state) == "table" and type(state.stages) == "table"
  ok = ok and (state.format_version == 1 or state.format_version == FORMAT_VERSION and type(state.defaults) == "table")
  for _, record in pairs(ok and state.stages or {}) do
    ok = ok and type(record) == "table" and type(record.depends_on) == "table"
  end
  if not ok then errors.refuse("%s is damaged; run with --fresh, which moves the folder aside", path) end
  if state.checksum and state.checksum ~= checksum(state) then
    errors.refuse(
      "%s is damaged, as its checksum shows; run with --fresh, or if you edited it, delete its checksum",
      path
    )
  end
  self.stages, self.defaults = state.stages, state.defaults or first_defaults(state.stages)
  self.written = type(state.written) == "table" and state.written or {}
  self.digests = type(state.digests) == "table" and state.digests or {}
  self.borrows = state.borrows
end

-- Makes or reopens a run folder, and locks it.
---@param path? string a new one if absent
---@param fresh? boolean move an earlier run aside
---@param inputs? string[] files that must stay where they are
---@return ac.Folder
local function open(path, fresh, inputs)
  path = path and path:gsub("(.)/+$", "%1") or unused_path(os.date "runs/%Y%m%d-%H%M%S-" --[[@as string]])
  local self = take(path)
  local ok, problem = pcall(function()
    if not self:has "state.json" then return self:record() end
    if not fresh then return read_state(self) end
    local aside = unused_path(path .. ".old-")
    local moved, reason = os.rename(path, aside)
    if not moved then
      errors.refuse("--fresh: cannot move the old run aside (%s); move it yourself, or choose another output", reason)
    end
    for _, input in ipairs(inputs or {}) do
      if not core.exists(input) and os.rename(aside, path) then
        errors.refuse("--fresh: this run reads %s, which would be moved aside; choose another output", input)
      end
    end
    log.say("moved the old run to %s", aside)
    self:close()
    self = open(path)
  end)
  if ok then return self end
  self:close()
  error(problem, 0)
end

---@param path? string
---@param fresh? boolean
---@param inputs? string[]
---@return ac.Folder
local function open_for_all(path, fresh, inputs)
  local own
  local told = ranks.lead(function()
    own = open(path, fresh, inputs)
    return { path = own.path, stages = own.stages, defaults = own.defaults }
  end)
  return own or setmetatable(told, Folder)
end

-- A folder as it is, without locking it. Whatever is wrong with it is left for `open` to report.
---@param path string
---@return ac.Folder
local function peek(path)
  local self = blank(path)
  pcall(read_state, self)
  return self
end

return { STAGES = STAGES, CHECKPOINTS = CHECKPOINTS, RESULTS = RESULTS, open = open_for_all, peek = peek }
