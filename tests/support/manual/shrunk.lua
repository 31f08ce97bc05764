-- Stands in for the program in the manual's examples: autocast lua shrunk.lua ARGUMENT ...
-- It checks a config as it is written, and then runs the same command with overrides that make it quick.
local ac = require "autocast"
local core = require "autocast.core"
local draft_of = require "autocast.run.automatic"

local words = { [0] = arg[-2], table.unpack(arg) }

local function add(format, ...) words[#words + 1] = format:format(...) end

local function shrink_simulator(prefix, simulator)
  add("%strajectories=3", prefix)
  if simulator.frames <= 64 then return end -- one that was given its sizes may depend on them
  add("%sframes=8", prefix)
  add("%sspin_up=0", prefix)
end

local function shrink_config()
  local overrides = {}
  for i = 3, #words do
    if not words[i]:match "^%-" then overrides[#overrides + 1] = words[i] end
  end
  local checked = core.check_config(draft_of(words[2], overrides).given)
  if words[1] == "simulate" then return add "trajectories=3" end
  if checked.data.simulator then shrink_simulator("data.simulator.", checked.data.simulator) end
  local backbone = checked.processor and checked.processor.backbone
  if backbone then
    add "processor.steps=2"
    add("processor.backbone.%s=1", backbone.type == "vit" and "layers" or "blocks")
  end
  for _, stage in ipairs { "autoencoder", "train" } do
    local training = checked[stage]
    if training and training.steps then
      add("%s.steps=2", stage)
      add("%s.batch_size=2", stage)
      add("%s.valid_samples=2", stage)
      add("%s.warmup=0", stage)
      if type(training.unroll) == "table" then add("%s.unroll={1,2}", stage) end
    end
  end
  for _, stage in ipairs { "calibrate", "evaluate" } do
    if checked[stage] and (checked[stage].starts or "all") == "all" then add("%s.every=100", stage) end
  end
end

local runs_data = (words[1] == "run" or words[1] == "check") and (words[2] or ""):match "%.nc$"
if runs_data or words[2] and words[2]:match "%.lua$" and words[1] ~= "lua" then
  shrink_config()
elseif words[1] == "simulate" then
  shrink_simulator("", { frames = math.huge })
elseif words[1] == "doctor" then
  add "--quick"
end
os.exit(require "autocast.commands"(words, ac.version), true)
