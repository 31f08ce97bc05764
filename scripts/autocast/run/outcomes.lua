-- What became of a sweep's points. Each keeps its outcome in its own folder, with what that followed from, so that the
-- results of an earlier config or earlier data are not taken for today's.
local aside = require "autocast.base.aside"
local config = require "autocast.config"
local core = require "autocast.core"
local csv = require "autocast.base.csv"
local dependencies = require "autocast.run.dependencies"
local description = require "autocast.run.description"
local folders = require "autocast.run.folder"
local likeness = require "autocast.report.likeness"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local tables = require "autocast.base.tables"

-- The keys that decide what a validation loss measures. A loss on latents also depends on the encoder's, and one that
-- a processor brings on the processor's type.
local OF_LOSS =
  { "train.loss", "train.members", "train.unroll", "train.field_weights", "data.outputs", "normalization", "transform" }
local PLAIN_ENCODERS = { permute_concat = true, identity = true }

-- The list of a point's input files may be long, and outcomes are read often, so it has a file of its own.
local OUTCOME, INPUTS = "/outcome.json", "/.inputs.json"

---@class ac.Outcome
---@field status "waiting"|"outdated"|"started"|"stopped"|"failed"|"finished"
---@field error? string
---@field settings? string a digest of the point's config
---@field contents? string a digest of the files that it read
---@field values? table<string, string> results by column, as text, since JSON has no NaN
---@field scoring? ac.ScoringFacts
---@field loss? string stands for what its validation loss measures

---@class ac.Outcomes
---@field sweep ac.Sweep
---@field settings table<ac.Point, string> absent for a point whose config is refused
---@field contents table<string, string> by list of files; most points share one
---@field unchanged table<string, boolean> by an outcome's `contents`
local Outcomes = {}
Outcomes.__index = Outcomes

-- The keys that choose files count too. A run looks only at the contents, but those of another point cost too much.
---@param checked table
---@return string
local function digest_settings(checked)
  return core.digest(literal.line {
    keys = dependencies.of_results(checked),
    data = checked.data.path,
    checkpoint = checked.checkpoint,
    use = checked.use,
    forcings = checked.forecast and checked.forecast.forcing_path,
  })
end

-- It runs the config's file again, which must not happen while a point runs.
---@param sweep ac.Sweep
---@return ac.Outcomes
function Outcomes.new(sweep)
  local settings = {}
  for _, point in ipairs(sweep.points) do
    local ok, checked = pcall(log.quietly, function() return config.load(sweep:draft(point)) end)
    if ok then settings[point] = digest_settings(checked) end
  end
  return setmetatable({ sweep = sweep, settings = settings, contents = {}, unchanged = {} }, Outcomes)
end

---@param point ac.Point
---@return string
function Outcomes:folder(point) return self.sweep.folder .. "/" .. point.name end

---@param files string[]
---@return string
function Outcomes:digest(files)
  local key = table.concat(files, "\0")
  if not self.contents[key] then
    local digests = {}
    for i, path in ipairs(files) do
      local ok, digest, modified = pcall(core.digest_file, path, #files)
      digests[i] = ok and digest .. (modified or "") or "absent"
    end
    self.contents[key] = core.digest(key .. table.concat(digests))
  end
  return self.contents[key]
end

---@param path string
---@return table empty if it cannot be read
local function read_json(path)
  local ok, value = pcall(function() return core.from_json(core.read_text(path)) end)
  return ok and type(value) == "table" and value or {}
end

---@param point ac.Point
---@return ac.Outcome
function Outcomes:get(point)
  local outcome = read_json(self:folder(point) .. OUTCOME)
  if not outcome.status then return { status = "waiting" } end
  if not outcome.contents or outcome.settings ~= self.settings[point] then return { status = "outdated" } end
  if self.unchanged[outcome.contents] == nil then
    self.unchanged[outcome.contents] = outcome.contents == self:digest(read_json(self:folder(point) .. INPUTS))
  end
  return self.unchanged[outcome.contents] and outcome or { status = "outdated" }
end

---@param point ac.Point
---@param outcome ac.Outcome
---@param files string[] those that the point reads
function Outcomes:set(point, outcome, files)
  local path = self:folder(point) .. OUTCOME
  if core.exists(path) and not read_json(path).status then aside.move(path) end
  outcome.settings, outcome.contents = self.settings[point], self:digest(files)
  self.unchanged[outcome.contents] = true
  core.write_text(self:folder(point) .. INPUTS, core.to_json(files))
  core.write_text(path, core.to_json(outcome) .. "\n")
end

---@param value number
---@return string
local function as_text(value) return value ~= value and "nan" or ("%.10g"):format(value) end

-- A run's scores over all leads. Where the fields' units differ, each has a column of its own.
---@param result ac.Result
---@return table<string, string>
local function scores_of(result)
  local values, scores = {}, result.scores
  if not scores then return values end
  local together = core.shares_units(result.model)
  for row in scores:rows() do
    local is_wanted = row.source == "model" and row.first_lead == 1 and row.last_lead == scores.leads
    if is_wanted and (row.field == "all") == together then
      values[together and row.score or row.score .. "_" .. row.field] = as_text(row.value)
    end
  end
  return values
end

---@param history string its path
---@return string?
local function lowest_loss(history)
  if not core.exists(history) then return nil end
  local lowest
  for cell in csv.rows(history, { "valid_loss" }) do
    local loss = cell ~= "" and csv.number(history, cell)
    if loss and loss == loss and (not lowest or loss < lowest) then lowest = loss end
  end
  return lowest and as_text(lowest)
end

-- With scores, the data that the loss was measured on are told by those.
---@param result ac.Result
---@return string
local function meaning_of_loss(result)
  local training, parts = folders.peek(result.output).stages.train or {}, result.model.architecture
  local prefixes, found = { table.unpack(OF_LOSS) }, {}
  if not PLAIN_ENCODERS[parts.encoder.type] then prefixes[#prefixes + 1] = "encoder" end
  if not result.scores then prefixes[#prefixes + 1] = "data" end
  if parts.processor and parts.processor.backbone then found.processor = parts.processor.type end
  for _, settings in ipairs { training.model or {}, training.depends_on or {} } do
    for key, value in pairs(settings) do
      for _, prefix in ipairs(prefixes) do
        if key:sub(1, #prefix) == prefix then found[key] = value end
      end
    end
  end
  return core.digest(literal.line(found))
end

---@param result ac.Result
---@return ac.Outcome
function Outcomes.finished(result)
  local outcome, scores = { status = "finished", values = scores_of(result) }, result.scores
  local loss = lowest_loss(result.output .. "/history.csv")
  if loss then
    outcome.values.valid_loss, outcome.loss = loss, meaning_of_loss(result)
  end
  if scores then
    outcome.scoring = likeness.facts(result.output, tables.names(description.predicted(scores.layout)), scores.leads)
  end
  return outcome
end

return Outcomes
