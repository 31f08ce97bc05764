-- autocast: autoregressive forecasting of physical fields. docs/lua.md is the manual of this package.
local core = require "autocast.core"

-- Errors point at the first line outside this folder.
core.set_home(debug.getinfo(1, "S").source:match "^(.*/)" or "@autocast")

local c_locale = require "autocast.base.c_locale"
local data = require "autocast.api.data"
local files = require "autocast.api.files"
local models = require "autocast.api.models"
local ranks = require "autocast.base.ranks"
local records = require "autocast.api.records"
require "autocast.base.log"
require "autocast.api.show"

---@class ac
local ac = {
  ---@type string
  version = core.version,

  tensor = core.tensor,
  zeros = core.zeros,
  ones = core.ones,
  full = core.full,
  randn = core.randn,
  arange = core.arange,
  complex = core.complex,
  concat = core.concat,
  stack = core.stack,
  rfft = core.rfft,
  irfft = core.irfft,
  read = files.read,
  write = c_locale(files.write),
  scope = core.scope,
  no_grad = core.no_grad,
  memory = core.memory,
  clock = core.clock,
  profile = require "autocast.api.profile",
  precision = core.precision,
  synchronize = core.synchronize,
  rank = ranks.rank,
  ranks = ranks.count,

  record = c_locale(records.define),
  Origin = records.types.Origin,
  Sample = records.types.Sample,
  Batch = records.types.Batch,
  EncodedSample = records.types.EncodedSample,
  EncodedBatch = records.types.EncodedBatch,
  collate = core.collate,

  packed = core.packed,
  batch_sizes = core.batch_sizes,
  pack = core.pack,
  unpack = core.unpack,

  open = c_locale(data.open),
  dataset = c_locale(data.dataset),
  Example = data.Example,
  tensor_dataset = data.tensor_dataset,
  loader = data.loader,

  processor = models.processor,
  optimizer = models.optimizer,
  loss = core.loss,
  nn = require("autocast.api.nn").layers,
  register = c_locale(require "autocast.api.register"),
  load = require "autocast.api.load",
  score = core.score,
  plot = c_locale(function(...) return require "autocast.api.plot"(...) end),
  run = c_locale(require "autocast.run"),
}

return setmetatable(ac, { __tostring = function() return "autocast " .. ac.version end })
