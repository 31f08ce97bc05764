-- What a config must state when it takes PyTorch's weights. Their file cannot tell these, and a wrong guess would
-- silently spoil every forecast.
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"

local imports = {}

-- Whether permute_concat's two orders give different channels.
---@param model ac.Model
---@return boolean
local function order_matters(model)
  local layout, processor = model.layout, model.architecture.processor
  local forcings = #layout.forcings
  for _, clock in ipairs(layout.clocks) do
    forcings = forcings + (clock.name == "solar" and 1 or 2)
  end
  local of_frames = processor.in_channels - forcings * (layout.inputs + layout.outputs)
  return forcings > 1
    or layout.inputs > 1 and of_frames > layout.inputs
    or layout.outputs > 1 and processor.out_channels > layout.outputs
end

-- Whether neuraloperator's shift of the frequencies would change the answer.
---@param processor table as it was built
---@return boolean
local function shift_matters(processor)
  for axis = 1, processor.type == "fno" and #processor.grid - 1 or 0 do
    if processor.grid[axis] % 2 == 1 and processor.grid[axis] > 1 then return true end
  end
  return false
end

-- Whether a network sees constant scalars that would be standardised.
---@param checked table
---@param model ac.Model
---@return boolean
local function scalars_matter(checked, model)
  local parts = model.architecture
  local are_seen = parts.encoder.with_constants or parts.processor and parts.processor.cond > 0
  return #(model.layout.constant_scalars or {}) > 0 and checked.normalization ~= "none" and are_seen
end

---@param checked table a config from config.load
---@param data ac.Source
---@param model ac.Model
---@param goes_on boolean its folder has been trained in, and keeps what that took for granted
function imports.check(checked, data, model, goes_on)
  local key
  for _, part in ipairs(config.weighted_parts(checked)) do
    if not pcall(core.describe_checkpoint, checked[part].weights) then key = part .. ".weights" end
  end
  if not key then return end
  local unstated = {}
  if not config.states(checked, "normalization") then
    unstated[#unstated + 1] = 'normalization: "none", "data", "file" or { mean = ..., std = ... }'
  end
  if
    checked.encoder.type == "permute_concat"
    and not config.states(checked, "encoder.order")
    and order_matters(model)
  then
    unstated[#unstated + 1] = 'encoder.order: "c t" if time varied fastest along the channels, or else "t c"'
  end
  if core.flips_latitude(data) and not config.states(checked, "data.flip_latitude") then
    unstated[#unstated + 1] = "data.flip_latitude: false if they saw north first, as the data store it; true if south"
  end
  if key == "processor.weights" and not goes_on then
    if not config.states(checked, "processor.frequency_shift") and shift_matters(model.architecture.processor) then
      unstated[#unstated + 1] = "processor.frequency_shift: true if neuraloperator 2.0 trained them on an odd grid"
    end
    if not config.states(checked, "normalize_scalars") and scalars_matter(checked, model) then
      unstated[#unstated + 1] = "normalize_scalars: false if they saw the constant scalars as the data store them"
    end
  end
  if #unstated == 0 then return end
  errors.refuse(
    "%s: the file cannot tell how the weights were trained; state\n  %s",
    key,
    table.concat(unstated, "\n  ")
  )
end

-- Writes into a plan's config the options that the processor took from its file of weights.
---@param plan ac.Plan
function imports.fill_in(plan)
  local settings, built = plan.config.processor, plan.model.architecture.processor
  if not settings or not core.weights_path("processor", settings) then return end
  for _, key in ipairs { "activation", "norm", "stabilizer", "domain_padding" } do
    if settings[key] == nil and built[key] ~= nil then
      settings[key] = built[key]
      table.insert(
        plan.wrappings,
        { key = "processor." .. key, value = built[key], reason = "as the weights' file says" }
      )
    end
  end
end

-- Whether the config takes weights that saw a file's longitudes as they are stored: all but those of a checkpoint that
-- says otherwise.
---@param checked table a config from config.load
---@return boolean
function imports.take_stored_longitudes(checked)
  for _, part in ipairs(config.weighted_parts(checked)) do
    local is_checkpoint, described = pcall(core.describe_checkpoint, checked[part].weights)
    local grid = is_checkpoint and described.grid
    if not grid or not grid.has_tensors or grid.seam == "ignored" then return true end
  end
  return false
end

return imports
