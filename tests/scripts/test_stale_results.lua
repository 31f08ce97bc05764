-- A result is used again only while every file and piece of code that its stage read is as it was.
local ac = require "autocast"
local fingerprints = require "autocast.run.fingerprints"
local jobs = require "jobs"
local t = require "testing"

local BORROW = "config.checkpoint, config.processor, config.train = 'trained/checkpoints/best.h5', nil, nil\n"

local function cold(hour, y, x) return jobs.temperature(hour, y, x) - 287 end

for name, spoil in pairs {
  ["overwritten"] = "cat other.nc >weather.nc",
  ["cut short"] = "truncate -s 3000 weather.nc",
  ["overwritten, and put back with its time"] = "cat other.nc >weather.nc; cp -p good.nc weather.nc",
} do
  for stage, call in pairs { train = 3, forecast = 1 } do
    t.test(("a file that is %s during %s leaves no result"):format(name, stage), function()
      jobs.weather("other.nc", { fields = { { "temperature", cold, "K" } } })
      jobs.prepare(([[
        local calls = 0
        require("autocast").register("processor", "spoiler", { build = function(_, shapes)
          local layer = require("autocast").nn.linear(shapes.in_channels, shapes.out_channels)
          return { parameters = layer, map = function(_, x)
            calls = calls + 1
            if calls == %d then os.execute(%q) end
            return layer(x)
          end }
        end })
        config.processor, config.evaluate, config.data.cache_megabytes = "spoiler", nil, 0
        config.train.checkpoint_every = 1]]):format(call, "test -e armed && rm armed && { " .. spoil .. "; }"))
      t.shell "cp -p weather.nc good.nc"
      if stage == "forecast" then jobs.run "forecast=false" end
      t.write("armed", "")
      t.contains(jobs.exits(1, t.autocast("run", "job.lua")), "weather.nc was changed while the run was reading it")
      assert(not jobs.exists "runs/job/forecast.nc")
      t.shell "cp -p good.nc weather.nc"
      jobs.run()
      jobs.run "output=clean"
      t.equal(jobs.tensor("runs/job/forecast.nc", "temperature"), jobs.tensor("clean/forecast.nc", "temperature"))
    end)
  end
end

local function write_values(name, seed)
  local values = ac.randn({ 6, 8, 4, 4, 1 }, { seed = seed })
  ac.write(t.path(name), { data = values })
end

local ARRAYS = "config.data, config.forecast = { path = %q }, nil"

for _, name in ipairs { "virtual.h5", "linked.h5", "nested.h5" } do
  t.test("the file behind " .. name .. " counts", function()
    t.shell("cp " .. t.quote(t.data "links") .. "/*.h5 .")
    write_values("values.h5", 1)
    jobs.config(ARRAYS:format(name))
    jobs.run()
    t.shell "mkdir moved && cp *.h5 moved && rm values.h5 virtual.h5"
    t.contains(jobs.run("data.path=moved/" .. name), "train: finished earlier", "evaluate: finished earlier")
    write_values("moved/values.h5", 2)
    t.contains(jobs.refused("data.path=moved/" .. name), "the contents of data.path changed")
  end)
end

t.test("the data's statistics file counts", function()
  t.shell("cp -r " .. t.quote(t.data "formats/well") .. " well")
  jobs.config "config.data, config.forecast, config.evaluate = { path = 'well' }, nil, nil"
  jobs.run "normalization=file"
  t.write("well/stats.yaml", (t.read("well/stats.yaml"):gsub("(%d)%.(%d)", "%1.1%2", 1)))
  t.contains(jobs.refused "normalization=file", "statistics file changed")
end)

t.test("a file that moves from one part to the next counts, though the order of all stays", function()
  t.shell "mkdir -p set/train set/valid set/test"
  for i, name in ipairs { "train/a", "train/b", "valid/c", "test/d" } do
    write_values("set/" .. name .. ".h5", i)
  end
  jobs.config(ARRAYS:format "set")
  jobs.run()
  t.shell "mv set/train/b.h5 set/valid"
  t.contains(jobs.refused(), "which files are in train, valid and test changed")
end)

t.test("one value in a file that is too large to sample counts, even if its time is put back", function()
  t.shell "truncate -s 530M large && touch -d 2020-01-01 large"
  local memory = { earlier = {}, used = {} }
  local function fingerprint() return fingerprints.of_data({ t.path "large" }, "data.path", memory) end
  local before = fingerprint()["the contents of data.path"]
  t.shell "printf x | dd of=large bs=1 seek=1500000 conv=notrunc && touch -d 2020-01-01 large"
  assert(fingerprint()["the contents of data.path"] ~= before)
  t.shell "rm large"
end)

t.test("data that are too large to read whole count by their times", function()
  jobs.prepare()
  jobs.run "output=trained"
  jobs.config(BORROW .. 'require("autocast.run.fingerprints").WHOLE = 100')
  jobs.run()
  t.shell "cp -p weather.nc copy.nc"
  t.contains(jobs.run "data.path=copy.nc", "evaluate: finished earlier")
  t.shell "touch -d 2020-01-01 copy.nc"
  t.contains(jobs.run "data.path=copy.nc", "evaluate: running again, because the sizes or times of data.path")
end)

local function loss_with(setup, power)
  return ("%s\nconfig.train.loss = function(f, y) return ((f - y):abs() ^ %s):mean() end"):format(setup, power)
end

for name, case in pairs {
  ["a metatable"] = { "local own = setmetatable({}, { __index = dofile 'power.lua' })", "own.power" },
  ["a module that is required as it runs"] = { "", "require('power').power" },
  ["a module whose name is computed"] = { "", "require(('POWER'):lower()).power" },
  ["a script that is run"] = { "", "dofile('power' .. '.lua').power" },
  ["a file that is opened"] = { "local open = io.open", "tonumber(open('power.lua'):read('a'):match '%d')" },
  ["a file of tensors"] = { "local read = require('autocast').read", "read('power.npy'):item()" },
  ["the environment"] = { "", "tonumber(os.getenv 'POWER')" },
} do
  t.test("a value reached through " .. name .. " counts", function()
    local function run(power)
      t.write("power.lua", ("return { power = %d }"):format(power))
      ac.write(t.path "power.npy", ac.tensor { power })
      return t.shell(("POWER=%d %s run job.lua"):format(power, t.quote(t.program)))
    end
    jobs.prepare(loss_with(case[1], case[2]))
    jobs.exits(0, run(2))
    t.contains(jobs.exits(0, run(2)), "train: finished earlier", "evaluate: finished earlier")
    t.contains(jobs.exits(2, run(3)), " changed", "--fresh")
  end)
end

t.test("what a killed training had read counts", function()
  t.write("power", "2")
  jobs.prepare [[
    local calls = 0
    config.train.checkpoint_every = 1
    config.train.loss = function(f, y)
      calls = calls + 1
      if calls == 4 then os.execute "kill -KILL $PPID" end
      return ((f - y):abs() ^ io.open("power"):read "n"):mean()
    end]]
  jobs.exits(137, t.shell(t.quote(t.program) .. " run job.lua"))
  t.write("power", "3")
  t.contains(jobs.refused(), "the file power changed")
end)

t.test("what on_step reads does not count", function()
  t.write("note", "a")
  jobs.prepare "config.train.on_step = function() io.open('note'):close() io.open('note', 'a'):write('a'):close() end"
  jobs.run()
  t.contains(jobs.run(), "train: finished earlier")
end)

t.test("a config has the keys that its tables inherit", function()
  jobs.prepare "config.train = setmetatable({ batch_size = 2 }, { __index = { steps = 3, batch_size = 8 } })"
  jobs.run()
  local saved = dofile(t.path "runs/job/config.lua").train
  t.equal({ saved.steps, saved.batch_size }, { 3, 2 })
  jobs.config "config.train = setmetatable({}, { __index = function() return 3 end })"
  t.contains(jobs.refused(), "train inherits keys from a function")
end)

local NETWORK = [[
local ac = require "autocast"
ac.register("processor", "mine", { build = function(_, shapes)
  local layer = ac.nn.linear(shapes.in_channels, shapes.out_channels)
  return { parameters = layer, map = function(_, x) return layer(x:gelu()) end }
end })]]

t.test("a checkpoint runs only under the Lua code that it was trained with, of which its run keeps a copy", function()
  t.write("mine.lua", NETWORK)
  jobs.prepare "dofile 'mine.lua' config.processor = 'mine'"
  jobs.run "output=trained"
  jobs.config("dofile 'mine.lua'\n" .. BORROW)
  t.write("mine.lua", "-- with a comment\n" .. NETWORK)
  jobs.run()
  local scores = t.read "runs/job/scores.csv"
  t.write("mine.lua", (NETWORK:gsub("gelu", "tanh")))
  t.contains(jobs.refused(), 'the Lua code of the processor "mine" is not that which', "code/", "other_code")
  t.contains(jobs.refused("train={steps=2}", "output=tuned"), "other_code")
  t.write("load.lua", "dofile 'mine.lua' require('autocast').load 'trained/checkpoints/best.h5'")
  t.contains(jobs.exits(1, t.autocast("lua", "load.lua")), "other_code")
  t.equal(t.read "trained/code/mine.lua", NETWORK)
  t.contains(jobs.run "other_code=true", "evaluate: running again, because processor, its Lua code changed")
  t.contains(t.read "runs/job/findings.txt", "is not that which")
  assert(t.read "runs/job/scores.csv" ~= scores)
end)

t.test("scores are not left to stand for another model", function()
  jobs.prepare()
  jobs.run "output=trained"
  jobs.run("output=other", "seed=1")
  jobs.config(BORROW)
  jobs.run()
  local scores = t.read "runs/job/scores.csv"
  jobs.run("evaluate=false", "forecast.leads=2")
  t.equal(t.read "runs/job/scores.csv", scores)
  jobs.run("evaluate=false", "checkpoint=other/checkpoints/best.h5")
  assert(not jobs.exists "runs/job/scores.csv" and not jobs.exists "runs/job/diagnostics.h5")
  t.equal(t.read "runs/job/earlier/2/scores.csv", scores)
  t.contains(t.read "runs/job/report.html", "There are no scores to show")
end)

t.test("nor for a model whose training goes on, or is another's", function()
  jobs.prepare()
  jobs.run()
  t.contains(t.read "runs/job/report.html", "<h2>Training")
  jobs.exits(75, t.autocast("run", "job.lua", "train.steps=9", "train.time_limit=1e-9"))
  assert(not jobs.exists "runs/job/scores.csv" and not jobs.exists "runs/job/forecast.nc")
  jobs.run "output=trained"
  jobs.config(BORROW)
  jobs.run()
  jobs.lacks(t.read "runs/job/report.html", "<h2>Training")
end)
