-- `autocast simulate`, and the trajectories that data.simulator keeps on disk.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

local TINY = { "trajectories=10", "frames=3", "grid=16", "spin_up=1" }
local SIMULATOR = { type = "gray_scott", trajectories = 10, frames = 3, grid = 16, spin_up = 1 }
local TRAIN = "/data/train/gray_scott_00000001.hdf5"

-- A Lua simulator that notes each trajectory in calls.txt, and fails at the one that the file `fail` names.
local COUNTING = [[
  local ac = require "autocast"
  ac.register("simulator", "counting", { build = function() return {
    axes = { "x" }, fields = { "no: #1" }, scalars = { "index" },
    run = function(_, trajectory)
      local fail = io.open "fail"
      if fail and fail:read "n" == trajectory.index then error "as asked" end
      io.open("calls.txt", "a"):write(trajectory.index, " "):close()
      return ac.randn { trajectory.frames, trajectory.grid[1], 1 } * SCALE, { trajectory.index }
    end } end })
  config.data = { simulator = { type = "counting", trajectories = 5, frames = 4, grid = 8 } }
  config.processor.modes, config.forecast = { 4 }, nil]]

local function counting(scale) jobs.config((COUNTING:gsub("SCALE", scale or 1))) end

local function simulate(status, ...) return jobs.exits(status, t.autocast("simulate", ...)) end

t.test("the files hold the simulator's values, split as asked, with their statistics", function()
  simulate(0, "gray_scott", "output=set", "split={0.6,0.2,0.2}", table.unpack(TINY))
  t.equal(select(2, t.shell "LC_ALL=C ls -A set"), "data\nsimulation.txt\nstats.yaml\n")
  local source = ac.open { simulator = SIMULATOR }
  local name = source.fields[2]
  local train = jobs.tensor("set" .. TRAIN, "t0_fields/" .. name)
  t.equal(train.shape, { 6, 3, 16, 16 })
  t.equal(train[6], source:read(6):select(-1, 2):totable())
  local test = jobs.tensor("set/data/test/gray_scott_00000009.hdf5", "t0_fields/" .. name)
  t.equal(test[2], source:read(10):select(-1, 2):totable())
  local function stated(figure)
    return tonumber(("\n" .. t.read "set/stats.yaml"):match("\n" .. figure .. ':\n[^\n]*\n  "' .. name .. '": (%S+)'))
  end
  train = train:cast "float64"
  local changes = train:slice(2, 2, 3) - train:slice(2, 1, 2)
  t.near(stated "mean", train:mean():item(), 1e-8)
  t.near(stated "std", math.sqrt((train * train):mean():item() - stated "mean" ^ 2), 1e-7)
  t.near(stated "rms_delta", math.sqrt((changes * changes):mean():item()), 1e-8)
end)

t.test("nothing is overwritten, and bad options write nothing", function()
  simulate(0, "gray_scott", "output=set", table.unpack(TINY))
  t.contains(simulate(0, "gray_scott", "output=set", table.unpack(TINY)), "finished earlier")
  t.contains(simulate(2, "gray_scott", "output=set", "seed=1", table.unpack(TINY)), "other options")
  t.contains(simulate(2, "gray_scott", "output=set/data", table.unpack(TINY)), "not an empty folder")
  t.contains(simulate(2, "gray_scott", "output=set/stats.yaml", table.unpack(TINY)), "not an empty folder")
  t.contains(simulate(2, "gray_scott"), "output=")
  t.contains(simulate(2, "grey_scott", "output=new"), "gray_scott")
  t.contains(simulate(2, "gray_scott", "output=new", "frame=3"), "frames")
  t.contains(simulate(2, "gray_scott", "output=new", "split.by=time"), "by trajectory")
  assert(not jobs.exists "new")
end)

t.test("a simulator in Lua that failed leaves no data set, and goes on where it was", function()
  counting()
  t.write("fail", "4")
  t.contains(select(3, t.autocast("simulate", "job.lua", "output=set")), "as asked")
  t.equal(jobs.list "set", "simulation.txt")
  t.shell "rm fail; echo mine >set/stats.yaml"
  simulate(0, "job.lua", "output=set")
  t.equal(t.read "set/stats.yaml.old-1", "mine\n")
  t.equal(t.read "calls.txt", "1 2 3 4 5 ")
  t.equal(jobs.tensor("set/data/train/counting_00000001.hdf5", "scalars/index"), { 1, 2, 3 })
  t.contains(t.read "set/stats.yaml", '"no: #1": ')
end)

t.test("vectors and boundaries are written and read back", function()
  local system = [[
    require("autocast").register("simulator", "still", { build = function() return {
      axes = { "x", "y" }, fields = { "p", "u", "v" }, boundary = "wall", vector = %s,
      run = function() return require("autocast").ones { 2, 4, 4, 3 } end } end })
    return { data = { simulator = { type = "still", trajectories = 1, frames = 2, grid = 4 } } }]]
  t.contains(simulate(2, t.write("bad.lua", system:format '{ "u", "w" }'), "output=set"), "vector must name")
  simulate(0, t.write("good.lua", system:format '{ "u", "v" }'), "output=set")
  t.contains(select(2, t.autocast("inspect", "set")):gsub(" +", " "), "vector u, v", "y 4 0 0.75 wall")
end)

t.test("threads and ranks give the same bytes", function()
  local command = ("%s simulate gray_scott %s output="):format(t.quote(t.program), table.concat(TINY, " "))
  jobs.exits(0, t.shell("OMP_NUM_THREADS=1 " .. command .. "one && OMP_NUM_THREADS=3 " .. command .. "three"))
  jobs.exits(0, t.shell "diff -r one three")
  jobs.exits(0, ranks.autocast(2, "simulate", "gray_scott", "output=shared", table.unpack(TINY)))
  jobs.exits(0, t.shell "diff -r one shared")
end)

t.test("a run simulates once, check writes nothing, and damage is mended", function()
  counting()
  jobs.exits(0, t.autocast("check", "job.lua"))
  t.equal(jobs.list ".", "calls.txt job.lua")
  t.write("calls.txt", "")
  jobs.run()
  local scores = t.read "runs/job/scores.csv"
  t.contains(jobs.run "evaluate.leads=2", "found 5 of 5")
  t.equal(t.read "calls.txt", "1 2 3 4 5 ")
  t.shell "cd runs/job/simulation/* && printf damage | dd of=000005.v1 bs=1 seek=60 conv=notrunc && : > 000002.v1"
  t.contains(jobs.run(), "000005.v1 is damaged; simulating it again")
  t.equal({ t.read "calls.txt", t.read "runs/job/scores.csv" }, { "1 2 3 4 5 2 5 ", scores })
end)

t.test("runs share a cache, even at once, unless their options or code differ", function()
  counting()
  local run = t.quote(t.program) .. " run job.lua data.simulator_cache=cache output="
  jobs.exits(0, t.shell(("%sa & %sb && wait $!"):format(run, run)))
  t.equal(t.read "a/scores.csv", t.read "b/scores.csv")
  t.write("calls.txt", "")
  jobs.run("data.simulator_cache=cache", "seed=1")
  t.equal(t.read "calls.txt", "")
  assert(not jobs.exists "runs/job/simulation")
  t.contains(jobs.run "seed=1", "train: finished earlier", "evaluate: finished earlier")
  jobs.run("data.simulator_cache=cache", "output=c", "data.simulator.seed=1")
  counting(2)
  jobs.run("data.simulator_cache=cache", "output=d")
  t.equal(t.read "calls.txt", "1 2 3 4 5 1 2 3 4 5 ")
end)

t.test("values from the disk are those from memory", function()
  local kept = ac.open { simulator = SIMULATOR, simulator_cache = t.path "cache" }
  assert(not jobs.exists "cache")
  t.equal(kept:read(7, 2, 3), ac.open({ simulator = SIMULATOR }):read(7, 2, 3):totable())
  assert(jobs.exists "cache")
end)
