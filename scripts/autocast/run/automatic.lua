-- `autocast run DATA`: writes the config for data that come without one.
local config = require "autocast.config"
local core = require "autocast.core"
local literal = require "autocast.base.literal"
local log = require "autocast.base.log"
local recipe_for = require "autocast.run.recipe"
local tables = require "autocast.base.tables"

local FILE = "config.source.lua"
local OWN_LOSS = { flow_matching = true, diffusion = true, spectral_linear = true }

-- Data are a folder, a glob, or a file that is not text.
---@param source any
---@return boolean
local function is_data(source)
  if type(source) ~= "string" or source:find "%.lua$" then return false end
  local path = core.expand_home(source, "run")
  local file = io.open(path, "rb")
  if not file then return path:find "[*?%[]" ~= nil end
  local head, problem = file:read(512)
  file:close()
  if not head then return problem ~= nil end
  return head:find "\0" ~= nil and not head:find "^\255\254" and not head:find "^\254\255"
end

---@param path string
---@return string
local function folder_for(path)
  local name = path:gsub("[*?%[].*", ""):gsub("[/._-]+$", ""):match "[^/]*$":gsub("%.%w+$", "")
  return "runs/" .. (name:find "^[^.]" and name or "data")
end

---@param path string
---@return string
local function title_for(path)
  return ("-- Chosen for %s. Edit it, and run it with --fresh."):format(literal.line(path):gsub("%c", " "))
end

---@class ac.ConfigLines
---@field [integer] string
local Lines = {}
Lines.__index = Lines

---@param depth integer
---@param text string
---@param comment? string
function Lines:add(depth, text, comment)
  self[#self + 1] = ("  "):rep(depth) .. text .. (comment and " -- " .. comment or "")
end

---@param depth integer
---@param key string
---@param value any
---@param comment? string
function Lines:set(depth, key, value, comment)
  local entry = ("%s = %s,"):format(key, literal.line(value))
  self:add(depth, entry, comment)
end

---@param lines ac.ConfigLines
---@param stated table the config's `data`
---@param recipe? ac.Recipe
local function write_data(lines, stated, recipe)
  lines:add(1, "data = {")
  for _, key in ipairs(tables.keys(stated)) do
    lines:set(2, key, stated[key])
  end
  if recipe and not stated.inputs then
    lines:set(
      2,
      "inputs",
      recipe.inputs,
      recipe.sees_a_day and "frames that the model sees: a whole day" or "frames that the model sees"
    )
  end
  if recipe and not stated.forcings and #recipe.clocks > 0 then
    lines:set(2, "forcings", recipe.clocks, "the data cover such a cycle twice")
  end
  lines:add(1, "},")
end

---@param lines ac.ConfigLines
---@param recipe ac.Recipe
local function write_model(lines, recipe)
  local transform = {}
  for _, name in ipairs(recipe.roots) do
    transform[name] = "sqrt"
  end
  for _, name in ipairs(recipe.anomalies) do
    transform[name] = { type = "anomaly", scaled = true }
  end
  local reasons = { #recipe.roots > 0 and "roots tame a long tail" or nil }
  if #recipe.anomalies > 0 then table.insert(reasons, "the seasons need not be learnt") end
  if next(transform) then lines:set(1, "transform", transform, table.concat(reasons, "; ")) end
  lines:set(1, "processor", recipe.processor, "the noise makes members differ")
  lines:set(
    1,
    "residual",
    recipe.residual,
    recipe.residual and "predict the change" or "predict the state, which soon forgets its past"
  )
end

---@param lines ac.ConfigLines
---@param recipe ac.Recipe
---@param kind string the processor's type
local function write_training(lines, recipe, kind)
  if kind == "spectral_linear" then return lines:add(1, "train = {},") end
  lines:add(1, "train = {")
  lines:set(2, "steps", recipe.steps, "a short training; with plenty of data, more steps and a wider network do better")
  lines:set(2, "batch_size", recipe.batch_size)
  if not OWN_LOSS[kind] then
    lines:add(2, ('loss = "afcrps", members = %d,'):format(recipe.train_members), "rewards the right spread")
    if recipe.unroll ~= 1 then
      lines:set(2, "unroll", recipe.unroll, "from these steps on, the loss covers so many leads")
    end
  end
  lines:add(2, ('optimizer = { type = "adamw", lr = %g }, warmup = %d, clip = 1,'):format(recipe.lr, recipe.steps / 25))
  lines:set(2, "valid_samples", recipe.valid_samples)
  lines:add(1, "},")
end

---@param lines ac.ConfigLines
---@param recipe ac.Recipe
local function write_stages(lines, recipe)
  local function thinned(every) return every > 1 and (", every = %d"):format(every) or "" end
  local ensemble = ("leads = %d, members = %d"):format(recipe.leads, recipe.members)
  lines:add(
    1,
    ("calibrate = { levels = { 0.5, 0.9 }%s },"):format(thinned(recipe.every.valid)),
    "intervals that cover, from the valid part"
  )
  lines:add(
    1,
    ("evaluate = { %s%s },"):format(ensemble, thinned(recipe.every.test)),
    "on the test part, beside the baselines"
  )
  lines:add(
    1,
    ("forecast = { %s, starts = %s },"):format(ensemble, literal.line { recipe.start }),
    "from the latest frame that allows it"
  )
end

---@param path string
---@param given table what the overrides say, with the data's path
---@return string
local function compose(path, given)
  local data_options = core.check_config({ data = given.data }).data
  local data = log.quietly(core.open, data_options)
  local recipe = recipe_for(data, given.data)
  core.release(data)
  local lines = setmetatable({ title_for(path), "return {" }, Lines)
  lines:set(1, "output", given.output)
  write_data(lines, given.data, not given.checkpoint and recipe or nil)
  if not given.checkpoint then
    write_model(lines, recipe)
    write_training(
      lines,
      recipe,
      type(given.processor) == "table" and given.processor.type or given.processor or recipe.processor.type
    )
  end
  write_stages(lines, recipe)
  lines:add(0, "}\n")
  return table.concat(lines, "\n")
end

-- The run folder's own is taken if it was made for these data, so that neither edits nor a stopped run are lost.
---@param path string
---@param overrides? string[]
---@param fresh? boolean
---@return ac.ConfigFile
local function config_for(path, overrides, fresh)
  local given = config.draft({ data = { path = path }, processor = "fno" }, overrides).given
  given.output = given.output or folder_for(path)
  local file = core.expand_home(given.output, "output") .. "/" .. FILE
  local earlier = not fresh and core.exists(file) and core.read_text(file) or ""
  local is_kept = earlier:sub(1, #title_for(path)) == title_for(path)
  return { path = file, text = is_kept and earlier or compose(path, given) }
end

-- config.draft, but the source may be data.
---@param source string|table
---@param overrides? string[]
---@param fresh? boolean the run folder will be moved aside
---@return ac.Draft
return function(source, overrides, fresh)
  if not is_data(source) then return config.draft(source, overrides) end
  return config.draft_of_text(config_for(source --[[@as string]], overrides, fresh), overrides)
end
