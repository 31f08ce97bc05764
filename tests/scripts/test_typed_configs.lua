-- Configs and commands as people save and type them: each gives the plain one's result, or names the cause.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local TEXT = "-- température 🌡\nreturn " .. jobs.CONFIG:gsub("weather", "données météo") .. "\n"

local function utf16(text, order)
  local units = { 0xFEFF }
  for _, code in utf8.codes(text) do
    if code > 0xFFFF then units[#units + 1] = 0xD7C0 + math.floor(code / 1024) end
    units[#units + 1] = code > 0xFFFF and 0xDC00 + code % 1024 or code
  end
  return string.pack(order .. ("I2"):rep(#units), table.unpack(units))
end

t.test("every encoding and line end gives the same run", function()
  jobs.weather "données météo.nc"
  t.write("job.lua", TEXT)
  jobs.run()
  local saved, windows = t.read "runs/job/config.lua", TEXT:gsub("\n", "\r\n")
  for _, text in ipairs { "\239\187\191" .. windows, utf16(windows, "<"), utf16(TEXT, ">"), (TEXT:gsub("\n", "\r")) } do
    t.write("job.lua", text)
    local log = jobs.run()
    t.contains(log, "forecast: finished earlier")
    jobs.lacks(log, "UTF-8")
    t.equal({ t.read "runs/job/config.lua", t.read "runs/job/config.source.lua" }, { saved, text })
  end
end)

t.test("an older encoding runs, and is named for when an accent does not match", function()
  jobs.weather "weather.nc"
  t.write("job.lua", "\n-- temp\233rature\nreturn " .. jobs.CONFIG)
  t.contains(jobs.run(), "job.lua:2 is not UTF-8")
  jobs.weather "météo.nc"
  t.write("job.lua", "return " .. jobs.CONFIG:gsub("weather", "m\233t\233o"))
  t.contains(jobs.refused(), "job.lua:2 is not UTF-8", "No such file")
end)

local PLAIN = [[
return {
  seed = 3,
  data = {
    path = { "weather.nc" }, fields = { "temperature" }, forcings = { "time_of_day" }, inputs = 2, time_stride = 1,
    crop = { { 1, 4 }, { 1, 8 } }, coarsen = { 1, 2 },
    split = { train = { 1, 40 }, valid = { 41, 50 }, test = { 51, 60 } },
  },
  processor = { type = "fno", modes = { 2, 2 }, width = 4, layers = 1, noise = 2 },
  train = { steps = 4, batch_size = 4, members = 2, unroll = { { 1, 1 }, { 3, 2 } }, time_limit = 600 },
  evaluate = { leads = 3, members = 2, every = 2, scores = { "crps" }, windows = { { 2, 3 } }, bootstrap = 10 },
  forecast = { starts = { 52, { 1, 53 } }, leads = 3, members = 2, write = { "members" } },
}]]

t.test("whole numbers may have a point, and one string stands for a list", function()
  jobs.weather "weather.nc"
  t.write("job.lua", PLAIN)
  jobs.run()
  t.write("job.lua", (PLAIN:gsub("%d+", "%0.0"):gsub('{ ("[%w_.]+") }', "%1")))
  t.contains(jobs.run "processor.width=4.0", "train: finished", "evaluate: finished", "forecast: finished")
  jobs.run "output=again"
  t.equal(t.read "again/scores.csv", t.read "runs/job/scores.csv")
  t.equal(jobs.tensor("again/forecast.nc", "temperature"), jobs.tensor("runs/job/forecast.nc", "temperature"))
  t.contains(jobs.refused "processor.width=4.5", "processor.width", "integer")
end)

local function with(line) return ("return {\n  processor = 'spectral_linear',\n  %s\n}"):format(line) end

local MISTAKES = {
  { "keys with no table", "data = { path = 'weather.nc' },\nprocessor = 'fno',", "`return { ... }` round the keys" },
  { "a table that is only assigned", "config = " .. jobs.CONFIG, "returns nothing", "return { ... }" },
  { "a missing comma", with "seed = 1\n  use = 'last',", "job.lua:4", "comma" },
  { "a shell's comment", with "# mine", "job.lua:3", "a comment starts with --" },
  { "C's comment", with "// mine", "job.lua:3", "a comment starts with --" },
  { "JSON's colon", with '"seed": 1,', "job.lua:3", "key = value" },
  { "YAML's colon", with "seed: 1,", "job.lua:3", "key = value" },
  { "a list in brackets", with "forecast = { starts = [ 3, 4 ] },", "job.lua:3", "braces" },
  { "a no-break space", with "seed =\194\1601,", "job.lua:3", "no-break space" },
  { "a Windows path", with [[data = { path = "C:\data\weather.nc" },]], "job.lua:3", "with /" },
  { "a backslash that Lua takes", with [[data = { path = "data\new.nc" },]], "backslash" },
  { "a shell's variable", with 'data = { path = "$HOME/weather.nc" },', "os.getenv" },
  { "a space after a path", with 'data = { path = "weather.nc " },', "a space at one end" },
  { "a decimal comma", with "train = { optimizer = { lr = 0,01 } },", "train.optimizer", "0.5 for 0,5" },
  { "an unknown user's home", with 'data = { path = "weather.nc" }, output = "~no one/x",', "output", "home" },
  { "UTF-16 that is cut short", utf16(with "", "<"):sub(1, -2), "UTF-8" },
  { "UTF-16 with no mark", utf16(with "", "<"):sub(3), "UTF-8" },
}

for _, case in ipairs(MISTAKES) do
  t.test("a config with " .. case[1], function()
    jobs.weather "weather.nc"
    t.write("job.lua", case[2])
    t.contains(jobs.refused():match "error: .*", table.unpack(case, 3))
    t.equal(jobs.list ".", "job.lua weather.nc")
  end)
end

t.test("a command from a word processor or a Windows script is refused", function()
  jobs.prepare()
  t.contains(jobs.refused "output=mine\r", "carriage return")
  t.contains(jobs.refused "output=“mine”", "curly quotes")
  t.contains(jobs.refused "‘processor.modes={2,2}’", "curly quotes")
  t.contains(jobs.refused "–fresh", "retype that as --")
  t.contains(jobs.refused "train.optimizer.lr=0,01", "train.optimizer.lr", "without commas")
  t.equal(jobs.list ".", "job.lua weather.nc")
end)

t.test("every command takes paths with ~, spaces, accents and brackets", function()
  t.shell "mkdir 'à moi' 'à moi/[été 2020]'"
  jobs.weather "à moi/[été 2020]/météo.nc"
  t.write("à moi/mon modèle.lua", "return " .. jobs.CONFIG:gsub("weather", "~/[été 2020]/météo"))
  local function run(...)
    local words = { 'HOME="$PWD/à moi"', t.quote(t.program) }
    for _, word in ipairs { ... } do
      words[#words + 1] = t.quote(word)
    end
    return select(2, jobs.exits(0, t.shell(table.concat(words, " "))))
  end
  run("run", "~/mon modèle.lua", "output=~/résultat 1")
  t.contains(run("inspect", "~/résultat 1"), "best.h5")
  t.contains(run("score", "~/résultat 1/forecast.nc", "data.path=~/[été 2020]/météo.nc", "output=~/notes"), "rmse")
  run("compare", "~/résultat 1", "output=~/côte à côte.html")
  run("simulate", "advection_diffusion", "output=~/simulé", "trajectories=10", "frames=2", "grid=4")
  local script = [[
    local ac = require "autocast"
    local model = ac.load "~/résultat 1/checkpoints/best.h5"
    model:save "~/copie.h5"
    model.processor:save "~/poids.safetensors"
    model.processor:load "~/poids.safetensors"
    local options = model.processor.options
    options.weights = "~/poids.safetensors"
    ac.processor(options)
    ac.write("~/é.npy", ac.ones { 2, 2 })
    ac.plot(ac.read "~/é.npy", "~/é.png")]]
  run("lua", "-e", script)
  t.equal(jobs.list ".", "à moi")
  t.equal(
    jobs.list "à moi",
    "[été 2020] copie.h5 côte à côte.html mon modèle.lua notes poids.safetensors résultat 1 simulé é.npy é.png"
  )
  t.equal(ac.load(t.path "à moi/copie.h5").layout.inputs, 2)
end)
