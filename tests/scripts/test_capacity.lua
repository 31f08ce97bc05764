-- A job that cannot fit in memory or on disk is refused before it starts, and one that can is not.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local function run(prefix, arguments) return t.shell(("%s %s %s"):format(prefix, t.quote(t.program), arguments)) end
local function limit(name, bytes) return ("AUTOCAST_%s=%dK"):format(name, math.ceil(bytes / 1024)) end

local function refused(prefix, overrides, ...)
  t.contains(jobs.exits(2, run(prefix, "run job.lua " .. overrides)):match "error: .*", ...)
  t.equal(jobs.exists "runs", false)
end

local function prepare(edits)
  ac.write(t.path "noise.npy", ac.randn({ 10, 10, 32, 32, 2 }, { seed = 1 }))
  jobs.config([[
    config.data = { path = "noise.npy", axes = { "trajectory", "time", "y", "x", "channel" } }
    config.train = { steps = 2, batch_size = 12, valid_samples = 1 }
    config.processor.width, config.evaluate, config.forecast, config.report = 16, nil, nil, false
    local DC = { type = "dc", latent = 2, widths = { 4, 8 }, blocks = 1 }
    local VIT = { type = "vit", width = 32, heads = 2, layers = 2, patch = 2 }
  ]] .. edits)
end

local KINDS = {
  ["an FNO"] = "",
  ["large weights"] = "config.processor.width, config.processor.modes, config.train.batch_size = 32, { 32, 32 }, 1",
  ["unrolled members"] = "config.processor.noise, config.train.members, config.train.unroll = 2, 2, { 1, 3 }",
  ["accumulation"] = "config.train.accumulate = 2",
  ["recomputation"] = "config.processor.width, config.train.unroll, config.train.recompute = 32, 3, true",
  ["a ViT"] = "config.processor = VIT",
  ["a U-Net"] = "config.processor = { type = 'unet', widths = { 8, 16 }, blocks = 1 }",
  ["flow matching"] = "config.processor, VIT.embedding = { type = 'flow_matching', backbone = VIT }, 8",
  ["an autoencoder"] = "config.encoder, config.autoencoder, config.processor, config.train = DC, config.train",
  ["an autoencoder that is trained along"] = "config.encoder = DC",
  ["an ensemble"] = "config.train, config.forecast = nil, { starts = { { 1, 3 } }, leads = 2, members = 500 }",
}

for name, edits in pairs(KINDS) do
  t.test(name .. " runs in the memory that it takes, and is refused in a third of it", function()
    prepare(edits)
    local script = 'local ac = require "autocast" ac.run("job.lua", { overrides = { "output=free" } })'
    local peak = tonumber((select(2, jobs.exits(0, t.autocast("lua", "-e", script .. "print(ac.memory().peak)")))))
    refused(limit("MEMORY", peak / 3), "", "AUTOCAST_MEMORY=unlimited")
    jobs.exits(0, run(limit("MEMORY", peak), "run job.lua"))
    for _, file in ipairs { "checkpoints/best.h5", "checkpoints/autoencoder.h5", "forecast.nc" } do
      assert(t.read("runs/job/" .. file) == t.read("free/" .. file), "measuring changed " .. file)
    end
  end)
end

t.test("the refusal gives the stage, the sizes, the limit and the keys", function()
  prepare ""
  local many = "processor.noise=2 train.members=4096 train.batch_size=72 processor.width=256 'processor.modes={2,2}'"
  refused("SLURM_MEM_PER_NODE=100", many, "train needs at least", "for activations", "Slurm", "105 MB", "train.members")
  refused("", many .. " train.unroll=8", "TB for activations", "raise train.accumulate")
  refused("AUTOCAST_MEMORY=1G", "forecast.members=100000", "forecast needs at least", "lower forecast.members")
  refused("AUTOCAST_MEMORY=100M", "processor.width=16384", "the model and its optimizer do not fit", "105 MB allowed")
  t.contains(jobs.exits(2, run("AUTOCAST_MEMORY=1M", "check job.lua")), "train needs at least")
  refused("AUTOCAST_MEMORY=lots", "", "AUTOCAST_MEMORY", "64G")
  jobs.exits(0, run("SLURM_MEM_PER_NODE=1 AUTOCAST_MEMORY=unlimited", "run job.lua"))
end)

t.test("ulimit counts", function()
  prepare ""
  if run("ulimit -v 4000000;", "lua -l autocast -e ''") ~= 0 then t.skip "this build cannot run under ulimit -v" end
  refused("ulimit -v 4000000;", "forecast.members=100000", "ulimit -v allows")
  refused("ulimit -d 4000000;", "forecast.members=100000", "ulimit -d allows")
  jobs.exits(0, run("ulimit -v 4000000;", "run job.lua"))
end)

t.test("a stage that is finished needs no room, until it is to run again", function()
  prepare "config.forecast = { starts = { { 1, 3 } } }"
  jobs.run()
  local forecast, small = t.read "runs/job/forecast.nc", "AUTOCAST_MEMORY=1M"
  t.contains(jobs.exits(0, run(small .. " AUTOCAST_DISK=1K", "run job.lua")), "train: finished earlier")
  t.contains(jobs.exits(2, run(small, "run job.lua forecast.members=1000")), "forecast needs at least")
  t.contains(jobs.exits(2, run(small, "run job.lua --fresh")), "train needs at least")
  t.contains(jobs.run(), "forecast: finished earlier")
  t.equal({ jobs.list "runs", t.read "runs/job/forecast.nc" == forecast }, { "job", true })
end)

t.test("a network in Lua is not tried, and fails with a message when it passes the limit", function()
  prepare [[
    local ac = require "autocast"
    ac.register("processor", "greedy", { build = function(_, shapes)
      local layer = ac.nn.linear(shapes.in_channels, shapes.out_channels)
      return { parameters = { layer = layer }, map = function(_, x) return layer(x) + ac.ones { 1e7 }:mean() end }
    end })
    config.processor = "greedy"]]
  t.contains(jobs.exits(1, run("AUTOCAST_MEMORY=10M", "run job.lua")), "40 MB more", "10.5 MB allowed")
end)

t.test("a node's ranks share its memory, and a batch", function()
  prepare ""
  local command = ("%s %s run job.lua"):format(ranks.launcher(2, "AUTOCAST_MEMORY=2M"), t.quote(t.program))
  t.contains(jobs.exits(2, t.shell(command .. " </dev/null")), "on each of a node's 2 ranks")
  t.equal(jobs.exists "runs", false)
end)

t.test("a sweep is refused for any point, and a submission by job.memory", function()
  prepare "config.job = { time = '10', memory = '1G' }"
  t.contains(jobs.exits(2, run("AUTOCAST_MEMORY=1G", "run job.lua 'sweep.forecast.members={1,100000}'")), "=100000")
  t.equal(jobs.exists "runs", false)
  local submit = "submit job.lua --dry-run forecast.members=100000 "
  t.contains(jobs.exits(2, run("", submit)), "job.memory allows 1.07 GB")
  jobs.exits(0, run("AUTOCAST_MEMORY=100M", submit .. "job.nodes=160"))
  jobs.exits(0, run("", submit .. "job.gpus=1"))
end)

local function bytes_in(pattern) return tonumber((select(2, t.shell(("cat %s | wc -c"):format(pattern))))) end

local FILES = {
  {
    "forecast.nc",
    "config.train, config.forecast = nil, { starts = { 3 }, leads = 8, members = 4, write = { 'members', 'mean' } }",
    "forecast.nc",
    "lower forecast.starts",
  },
  {
    "a forecast's bounds",
    "config.train, config.calibrate, config.forecast = nil, {}, { leads = 8, members = 2 }",
    "forecast.nc",
    "forecast.write",
  },
  {
    "checkpoints",
    "config.processor.modes, config.train.ema_decay = { 32, 32 }, 0.9",
    "checkpoints/last.h5 free/checkpoints/*",
    "width",
  },
  {
    "latents",
    "config.encoder, config.train.cache_latents = { type = 'fourier', modes = { 32, 32 } }, true",
    "latents.bin",
    "train.cache_latents=false",
  },
  {
    "simulated data",
    "config.data = { simulator = { type = 'advection_diffusion', trajectories = 10, frames = 20, grid = 32 } }",
    "simulation/*/*",
    "data.simulator.trajectories",
  },
}

for _, case in ipairs(FILES) do
  t.test("the disk must have room for " .. case[1], function()
    prepare(case[2])
    jobs.run "output=free"
    local bytes = bytes_in("free/" .. case[3])
    refused(limit("DISK", 0.85 * bytes), "", "the disk has", case[4], "AUTOCAST_DISK=unlimited")
    jobs.exits(
      0,
      run(limit("DISK", bytes + (case[4] == "width" and 0 or bytes_in "free/checkpoints/*")), "run job.lua")
    )
  end)
end

t.test("a forecast that no disk holds is refused before training, and so is such a data set", function()
  prepare ""
  refused("", "forecast.leads=1e8 forecast.members=100", "819 TB for runs/job/forecast.nc")
  local simulate = "simulate advection_diffusion output=waves grid=64 frames=10000 trajectories="
  t.contains(jobs.exits(2, run("", simulate .. "1e7")), "the disk has", "lower trajectories")
  t.equal(jobs.exists "waves", false)
end)
