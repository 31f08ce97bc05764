-- The defaults that follow from the data, or from the rest of a config. docs/training.md has the evidence for them.
local config = require "autocast.config"
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local ranks = require "autocast.base.ranks"
local sample = require "autocast.run.sample"
local tables = require "autocast.base.tables"

local choices = {}

local NOISE, ENSEMBLE_LOSS = 16, "afcrps"
local OF_MEMBERS = { crps = true, fcrps = true, afcrps = true }
local TAKES_NOISE = { fno = true, unet = true, vit = true }
local GENERATIVE = { flow_matching = true, diffusion = true }
local SIMULATED_CHANGE = 0.1
local KEPT = " chosen" -- ends the keys under which a run folder keeps them

---@class ac.Choice
---@field key string
---@field value any
---@field reason string

---@class ac.Chooser
---@field checked table
---@field data ac.Source
---@field made ac.Choice[]
---@field change? number
local Chooser = {}
Chooser.__index = Chooser

---@param key string
---@return boolean
function Chooser:has_chosen(key)
  for _, choice in ipairs(self.made) do
    if choice.key == key then return true end
  end
  return false
end

---@param key string
---@return boolean
function Chooser:is_open(key) return not self:has_chosen(key) and not config.states(self.checked, key) end

-- Does nothing if the config states that key.
---@param key string
---@param value any
---@param reason string
function Chooser:choose(key, value, reason)
  if not self:is_open(key) then return end
  config.set(self.checked, key, tables.copy(value))
  table.insert(self.made, { key = key, value = value, reason = reason })
end

-- How much the state changes in one step, over its standard deviation; 1 if that cannot be told. A simulator is not run
-- to find out.
---@return number
function Chooser:relative_change()
  if self.checked.data.simulator then return SIMULATED_CHANGE end
  self.change = self.change
    or ranks.lead(function() return sample.relative_change(sample.of(self.data), #self.data.layout.fields) or 1 end)
  return self.change
end

---@param value number
---@return number
local function to_one_digit(value) return tonumber(("%.0e"):format(value)) or value end

---@param self ac.Chooser
---@return boolean
local function has_noise(self) return (self.checked.processor.noise or 0) > 0 or self.checked.input_noise ~= nil end

-- Noise, several members and a loss that rewards their spread are of no use without each other.
---@param self ac.Chooser
local function complete_ensemble(self)
  local train, kind = self.checked.train, self.checked.processor.type
  if GENERATIVE[kind] or kind == "spectral_linear" then return end
  local wants_members = type(train.loss) == "table"
    and OF_MEMBERS[train.loss.type]
    and (train.loss.type ~= "crps" or has_noise(self))
  if
    (wants_members or train.members > 1)
    and TAKES_NOISE[kind]
    and not has_noise(self)
    and not self.checked.processor.weights
  then
    self:choose("processor.noise", NOISE, "so that the members differ")
  end
  if not has_noise(self) then return end
  if train.members > 1 or self:is_open "train.members" then
    self:choose("train.loss", { type = ENSEMBLE_LOSS }, "so that the noise learns to give the right spread")
  end
  if type(train.loss) == "table" and OF_MEMBERS[train.loss.type] then
    self:choose("train.members", 2, "as that loss needs")
  end
end

---@param self ac.Chooser
---@param prefix string
---@param options table
local function choose_all(self, prefix, options)
  for _, name in ipairs(tables.keys(options)) do
    if name == "backbone" then
      choose_all(self, prefix .. name .. ".", options[name])
    else
      self:choose(prefix .. name, options[name], "to suit the data")
    end
  end
end

---@param self ac.Chooser
local function size_processor(self)
  local stated = config.stated_options(self.checked, "processor")
  stated.noise = self.checked.processor.noise
  choose_all(self, "processor.", ranks.each(core.suit, self.checked, self.data, stated))
end

-- The networks that are sized here are small, and learn faster at a higher rate than upstream's.
---@param self ac.Chooser
local function choose_rate(self)
  local train, kind = self.checked.train, self.checked.processor.type
  local is_small = self:has_chosen "processor.width"
    or self:has_chosen "processor.widths"
    or self:has_chosen "processor.backbone.widths"
    or self:has_chosen "processor.backbone.width"
  local is_adam = train.optimizer.type == "adamw" or train.optimizer.type == "adam"
  if not is_small or not is_adam or not self:is_open "train.optimizer.lr" then return end
  local reason = "for a small " .. kind
  self:choose("train.optimizer.lr", 0.004, reason)
  self:choose("train.clip", 1, reason)
  if train.steps then self:choose("train.warmup", math.min(100, math.floor(train.steps / 20)), reason) end
end

---@param self ac.Chooser
---@return boolean
local function has_monthly_anomalies(self)
  for _, transform in pairs(self.checked.transform or {}) do
    if transform.type == "anomaly" then return core.cycles(self.data).step >= 28 * 86400 end
  end
  return false
end

-- A user who states the scaling has said what the network's output stands for.
---@param self ac.Chooser
local function choose_residual(self)
  local normalization = self.checked.normalization
  if not self:is_open "residual" or normalization ~= "data" and normalization ~= "file" then return end
  if has_monthly_anomalies(self) then return self:choose("residual", false, "since a month's anomaly soon fades") end
  if self.checked.data.simulator then return self:choose("residual", true, "as suits a simulator's close frames") end
  local change = self:relative_change()
  self:choose(
    "residual",
    change < 1,
    ("since a step changes the state by %.2g of its standard deviation"):format(change)
  )
end

---@param self ac.Chooser
local function scale_input_noise(self)
  local noise = self.checked.input_noise
  if not noise or noise.type ~= "additive" or not self:is_open "input_noise.std" then return end
  self:choose(
    "input_noise.std",
    to_one_digit(0.1 * math.max(self:relative_change(), 1e-3)),
    "a tenth of a step's change"
  )
end

-- The penalty is a sum over a frame, and the error a mean over it. This weight stands for an error of a few hundredths.
---@param self ac.Chooser
local function weigh_penalty(self)
  local values = #self.data.fields
  for _, size in ipairs(self.data.grid) do
    values = values * size
  end
  self:choose("encoder.beta", to_one_digit(1e-3 / values), "to suit the size of a frame")
end

---@param self ac.Chooser
---@param kept ac.Defaults
---@param prefix string
local function repeat_kept(self, kept, prefix)
  for _, name in ipairs(tables.keys(kept)) do
    local key = name:sub(-#KEPT) == KEPT and name:sub(1, -#KEPT - 1)
    local applies = key and key:sub(1, #prefix) == prefix and (not key:find "%." or self.checked[key:match "^[^.]*"])
    if key and applies then self:choose(key, kept[name], "as this folder was started") end
  end
end

-- Changes a config wherever it states nothing. A folder that has trained keeps the choices that it was started with.
---@param checked table from config.load
---@param data ac.Source not used in fine-tuning, where the checkpoint decides the model
---@param kept ac.Defaults the run folder's
---@param has_trained boolean
---@return ac.Choice[]
function choices.make(checked, data, kept, has_trained)
  local self = setmetatable({ checked = checked, data = data, made = {} }, Chooser)
  local is_settled = has_trained or kept.first_format ~= nil
  repeat_kept(self, kept, is_settled and "" or "encoder.")
  local is_new = not is_settled and not checked.checkpoint
  if is_new and checked.encoder.variational and kept["encoder.type"] == nil then weigh_penalty(self) end
  if not is_settled and checked.processor and checked.train then complete_ensemble(self) end
  if is_new and checked.processor and not core.weights_path("processor", checked.processor) then
    scale_input_noise(self)
    if checked.train and checked.processor.type ~= "spectral_linear" then choose_residual(self) end
    size_processor(self)
    if checked.train then choose_rate(self) end
  end
  if checked.train and #self.made > 0 then checked.train.loss = core.check_config(checked).train.loss end
  return self.made
end

---@param made ac.Choice[]
---@param defaults ac.Defaults gains them
function choices.keep(made, defaults)
  for _, choice in ipairs(made) do
    defaults[choice.key .. KEPT] = choice.value
  end
end

-- A line for each run of choices with one reason.
---@param made ac.Choice[]
---@return string[]
function choices.describe(made)
  local lines, parts = {}, {}
  for i, choice in ipairs(made) do
    local value = choice.key == "train.loss" and choice.value.type or choice.value
    parts[#parts + 1] = ("%s = %s"):format(choice.key, literal.line(value))
    if not made[i + 1] or made[i + 1].reason ~= choice.reason then
      lines[#lines + 1], parts = table.concat(parts, ", ") .. ", " .. choice.reason, {}
    end
  end
  return lines
end

return choices
