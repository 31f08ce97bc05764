-- What each stage depends on, as flat tables of text that can be stored and compared. Options at the run folder's
-- defaults are left out, so that a release which adds an option does not disturb older folders.
local bounds = require "autocast.run.bounds"
local code_digest = require "autocast.run.code_digest"
local configs = require "autocast.config"
local core = require "autocast.core"
local folders = require "autocast.run.folder"
local literal = require "autocast.base.literal"
local schema = require "autocast.config.schema"
local tables = require "autocast.base.tables"

---@alias ac.Dependencies table<string, string>

local dependencies = {}

-- The definitions of components that are written in Lua, by kind and name, as "processor/name".
---@type table<string, table>
dependencies.scripted = {}

-- The digest of each network's code when it was first built, by the same names. Checkpoints keep it.
---@type table<string, string>
dependencies.built_with = {}

---@class ac.Flattening
---@field defaults ac.Defaults in place of the schema's
---@field floored? table<string, true> the fields whose bound of 0 counts as a default
---@field whole? boolean with the options that affect no result
---@field code? table<string, function|table> gathers the Lua code that is met, under its key

---@param flat ac.Dependencies
---@param path string
---@param value any
---@param option ac.Option?
---@param how ac.Flattening
local function flatten(flat, path, value, option, how)
  if value == nil or not how.whole and option and option.affects == "nothing" then return end
  if type(value) == "function" then
    if how.code then how.code[path] = value end
    -- One that only watches may hold a clock or a count, in which ranks differ.
    flat[path] = option and option.affects == "nothing" and "a function" or "the function " .. code_digest(value)
  elseif option and option.kind and option.list then
    local single = { kind = option.kind, name = "", list = false, required = true, textual = false }
    for i, item in ipairs(value) do
      flatten(flat, ("%s[%d]"):format(path, i), item, single, how)
    end
  elseif type(value) == "table" and type(next(value)) == "string" then
    local members = schema.members(option, value)
    for key, item in pairs(value) do
      flatten(flat, path .. "." .. key, item, schema.find(members, key), how)
    end
    local definition = option and option.kind and value.type and dependencies.scripted[option.kind .. "/" .. value.type]
    if definition and how.code then how.code[path .. ", its Lua code"] = definition end
    if definition then flat[path .. ", its Lua code"] = code_digest(definition) end
  else
    local default = how.defaults[path]
    if default == nil then default = option and option.default end
    if option and literal.line(value) == literal.line(default) then return end
    -- Once settled, `periodic` is true or "all" if every axis wraps.
    flat[path] = path:find "%.periodic$" and value == "all" and "true" or literal.line(value)
  end
end

---@param config table
---@param keys string[]
---@param how ac.Flattening
---@return ac.Dependencies
local function of_keys(config, keys, how)
  local flat, options = {}, core.config_schema()
  for _, key in ipairs(keys) do
    local value = config[key]
    if key == "bounds" then value = bounds.as_dependency(value, how.floored) end
    if key == "bounds" and how.defaults.first_format == 1 then value = value or nil end -- where none was the default
    flatten(flat, key, value, schema.find(options, key), how)
  end
  return flat
end

-- The keys with one of these effects that are no stage's own table, and that of one stage.
---@param stage string
---@param ... ac.Effect
---@return string[]
function dependencies.keys(stage, ...)
  local stages, keys = {}, { stage }
  for _, name in ipairs(folders.STAGES) do
    stages[name] = true
  end
  for _, key in ipairs(schema.keys_affecting(...)) do
    if not stages[key] then keys[#keys + 1] = key end
  end
  return keys
end

-- The Lua code that a stage runs, by the key that names it. A checkpoint's networks count, though no key names them.
---@param plan ac.Plan
---@param stage string
---@return table<string, function|table>
function dependencies.code(plan, stage)
  local how = { defaults = {}, code = {} }
  local keys = dependencies.keys(stage, "result", "encoding", stage ~= "autoencoder" and "rollouts" or nil)
  of_keys(plan.config, keys, how)
  for _, part in ipairs { "encoder", stage ~= "autoencoder" and "processor" or nil } do
    local built = plan.model.architecture[part]
    how.code[part .. ", its Lua code"] = built and dependencies.scripted[part .. "/" .. built.type]
  end
  return how.code
end

-- One digest of the files' contents, and one that also changes whenever a file too large to read whole is touched.
---@param paths string[]
---@return string contents, string wary
local function digest_files(paths)
  local contents, wary = {}, {}
  for i, path in ipairs(paths) do
    local digest, modified = core.digest_file(path, #paths)
    contents[i], wary[i] = digest, digest .. (modified or "")
  end
  return core.digest(table.concat(contents)), core.digest(table.concat(wary))
end

local CONTENTS = "the contents of data.path"

-- The keys of the processor's options that affect only rollouts, such as a sampler's.
---@param plan ac.Plan
---@return string[]
function dependencies.of_sampling(plan)
  local keys, option = {}, schema.find(core.config_schema(), "processor")
  for _, member in ipairs(schema.members(option, plan.model.architecture.processor) or {}) do
    if member.affects == "rollouts" then keys[#keys + 1] = "processor." .. member.name end
  end
  return keys
end

---@class ac.StageDependencies
---@field autoencoder ac.Dependencies
---@field model ac.Dependencies
---@field train ac.Dependencies
---@field after_training fun(stage: string, weights: string[]?): ac.Dependencies

---@param plan ac.Plan
---@return ac.StageDependencies
function dependencies.of(plan)
  local config, how = plan.config, { defaults = plan.defaults }
  local contents, wary = digest_files(plan.data.files)
  local source = plan.source and core.digest_model(plan.source)
  -- Another run may replace these at any time, so they are taken as they were loaded.
  local borrowed = configs.borrows(config) and select(2, digest_files(configs.checkpoints(config)))

  ---@param keys string[]
  ---@return ac.Dependencies
  local function of_training(keys)
    local flat = of_keys(config, keys, how)
    flat[CONTENTS], flat["the model in checkpoint"] = contents, source
    if type((config.data.split or {}).test) == "table" then flat["data.split.test"] = nil end
    for _, part in ipairs(configs.weighted_parts(config)) do
      local key = part .. ".weights"
      flat[key] = flat[key] and "a file with the digest " .. digest_files { config[part].weights }
    end
    return flat
  end
  local autoencoder = of_training(dependencies.keys("autoencoder", "result", "encoding"))
  autoencoder["encoder.frozen"], autoencoder["encoder.with_constants"] = nil, nil
  local model_keys = dependencies.keys("autoencoder", "result", "encoding", "model")
  local sampling, model = tables.split(of_training(model_keys), dependencies.of_sampling(plan))
  -- These act on training only where it feeds frames back, or scores forecasts for best_by.
  local frozen = plan.model.architecture.encoder.frozen
  local unrolls = config.train and (config.train.best_by or config.train.unroll ~= 1 and not frozen)
  local own = unrolls and dependencies.keys("train", "rollouts") or { "train" }
  local train = of_keys(config, own, { defaults = plan.defaults, floored = plan.defaults.floored })

  ---@param stage string
  ---@param weights? string[] the checkpoints that the stage uses
  local function after_training(stage, weights)
    local flat = of_keys(config, dependencies.keys(stage, "result", "rollouts"), how)
    flat[CONTENTS] = wary
    for key, value in pairs(sampling) do
      flat[key] = value
    end
    if stage == "calibrate" then flat["the method of inflation"] = "pooled" end
    local calibration = config.output .. "/calibration.h5"
    if stage ~= "calibrate" and config.calibrate then
      flat["the calibration"] = core.exists(calibration) and digest_files { calibration } or "to come"
    end
    flat["the weights"] = borrowed or weights and select(2, digest_files(weights)) or core.digest(literal.line(model))
    if not plan[stage] then return flat end
    if stage == "forecast" then
      flat["the contents of forecast.forcing_path"] = select(2, digest_files(plan.forecast:files()))
    elseif stage == "evaluate" and #plan.evaluate:files() > 0 then
      flat["the contents of evaluate.climatology"] = select(2, digest_files(plan.evaluate:files()))
    end
    return flat
  end
  return { autoencoder = autoencoder, model = model, train = train, after_training = after_training }
end

-- All that ranks must agree on in a config. Each may name its own device.
---@param config table
---@return ac.Dependencies
function dependencies.of_config(config)
  local flat = of_keys(config, tables.keys(config), { defaults = {}, whole = true })
  flat.device = nil
  return flat
end

-- All in a config that affects any result.
---@param config table
---@return ac.Dependencies
function dependencies.of_results(config) return of_keys(config, tables.keys(config), { defaults = {} }) end

-- What ranks must agree on in the plan's files.
---@param plan ac.Plan
---@param depends ac.StageDependencies
---@return ac.Dependencies
function dependencies.of_files(plan, depends)
  return {
    [CONTENTS] = depends.model[CONTENTS],
    ["the contents of checkpoint"] = digest_files(configs.checkpoints(plan.config)),
    ["the contents of evaluate.climatology"] = digest_files(plan.evaluate and plan.evaluate:files() or {}),
    ["the contents of forecast.forcing_path"] = digest_files(plan.forecast and plan.forecast:files() or {}),
  }
end

---@param before ac.Dependencies
---@param now ac.Dependencies
---@return string[] what differs, in words
function dependencies.changes(before, now)
  local all, changes = {}, {}
  for _, flat in ipairs { before, now } do
    for key in pairs(flat) do
      all[key] = true
    end
  end
  for _, key in ipairs(tables.keys(all)) do
    local old, new = before[key] or "the default", now[key] or "the default"
    local is_digest = key:find " " or old:match "^the function" and new:match "^the function"
    if old ~= new then
      changes[#changes + 1] = is_digest and key .. " changed" or ("%s was %s and is now %s"):format(key, old, new)
    end
  end
  return changes
end

return dependencies
