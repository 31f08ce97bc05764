-- The installed tree, after it has been moved, as its users meet it.
local ac = require "autocast"
local building = require "building"
local jobs = require "jobs"
local t = require "testing"

local run, cmake = building.run, building.setting "CMAKE_COMMAND"
local installed

-- Installs once, beside the tests' folder. The list of files that a real installation left in the build is kept.
local function prefix()
  building.skip_if_sanitized()
  if installed then return installed end
  local moved, manifest = t.folder:gsub("[^/]*$", "moved here"), building.folder .. "/install_manifest.txt"
  run("rm -rf %s; test ! -e %s || mv %s manifest", moved, manifest, manifest)
  local ok, problem = pcall(run, "env -u DESTDIR %s --install %s --prefix %s", cmake, building.folder, t.path "first")
  run("rm -f %s; test ! -e manifest || mv manifest %s", manifest, manifest)
  assert(ok, problem)
  run("mv first %s", moved)
  installed = moved
  return installed
end

local function program() return prefix() .. "/bin/autocast" end

-- Trains with the installed program, and returns what consumer/forecast.c should print.
local function expected_forecast()
  jobs.prepare()
  run("%s run job.lua", program())
  local frames = (ac.arange(1, 96):cast "float32" - 1):reshape { 1, 2, 6, 8, 1 }
  local batch = ac.Batch { input_fields = frames, output_fields = ac.zeros { 1, 0, 6, 8, 1 } }
  return ac.load(t.path "runs/job/checkpoints/best.h5"):rollout(batch, { leads = 2 }):reshape { -1 }
end

local function forecast_of(executable)
  local values = {}
  for line in run("%s runs/job/checkpoints/best.h5", executable):gmatch "[^\n]+" do
    values[#values + 1] = tonumber(line)
  end
  return values
end

t.test("the tree has the real plug-ins alone, and leads nowhere into the build", function()
  local expected = "cmake "
  for _, kind in ipairs { "cuda", "grib", "mpi" } do
    if building.has_plugin(kind) then expected = ("%slibautocast-%s.so "):format(expected, kind) end
  end
  local libraries = "libautocast.so libautocast.so.0 libautocast.so.%s libautocast_core.so lua pkgconfig"
  t.equal(jobs.list(prefix() .. "/lib"), expected .. libraries:format(ac.version))
  t.equal(jobs.list(prefix() .. "/bin"), "autocast")
  t.equal(run("find %s -type l -lname '/*'", prefix()), "")
  local links = run("cd %s && readelf -d bin/autocast lib/*.so lib/lua/5.4/autocast/core.so", prefix())
  t.contains(links, "soname: [libautocast.so.0]")
  jobs.lacks(links .. run("cd %s && cat lib/cmake/autocast/* lib/pkgconfig/*", prefix()), building.folder)
end)

t.test("the build looks for no library in the working directory", function()
  local links = run("cd %s && readelf -d bin/autocast lib/libautocast_core.so lib/lua/5.4/autocast/*", building.folder)
  t.contains(links, "$ORIGIN")
  assert(not links:find "[%[:][%]:]", links)
end)

t.test("libautocast exports exactly what autocast.h declares", function()
  local declared, exported = {}, {}
  for name in t.read(prefix() .. "/include/autocast.h"):gmatch "(autocast_[%l_]+)%(" do
    declared[name] = true
  end
  for kind, name in run("nm -D --defined-only %s", prefix() .. "/lib/libautocast.so"):gmatch " (%a) ([^@\n]+)" do
    if kind ~= "A" then exported[name] = true end -- that is the name of the symbols' version
  end
  assert(declared.autocast_model_load)
  t.equal(exported, declared)
end)

t.test("the program names its own quickstart and manual, and that config runs", function()
  local config = jobs.exits(2, t.shell(t.quote(program()) .. " run")):match "`autocast run (.*)`"
  t.equal(config, prefix() .. "/share/autocast/configs/quickstart.lua")
  local shorter = "data.simulator.trajectories=10 data.simulator.grid=12 'processor.modes={4,4}' train.steps=2"
  t.contains(run("%s run %s evaluate.members=2 evaluate.leads=2 " .. shorter, program(), config), "crps")
  assert(jobs.exists "runs/quickstart/report.html")
  t.contains(run("echo 'help()' | %s", program()), prefix() .. "/share/doc/autocast/docs/lua.md")
end)

t.test("stock Lua trains and forecasts with the module", function()
  if not building.has "lua5.4" then t.skip "there is no lua5.4" end
  jobs.prepare()
  local out = run(
    "LUA_PATH_5_4=%s LUA_CPATH_5_4=%s lua5.4 -e %s",
    ("%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua"):format(prefix(), prefix()),
    prefix() .. "/lib/lua/5.4/?.so",
    [[print(require("autocast").run("job.lua").scores, io.open("/proc/self/maps"):read "a")]]
  )
  t.contains(out, "persistence", prefix() .. "/lib/libautocast_core.so")
  assert(jobs.exists "runs/job/forecast.nc")
end)

t.test("a separate CMake project runs a forecast, and adds a processor", function()
  local configure = "%s -S %s -B consumer -G %s -DCMAKE_C_COMPILER=%s -DCMAKE_PREFIX_PATH=%s"
  local generator, compiler = building.setting "CMAKE_GENERATOR", building.setting "CMAKE_C_COMPILER"
  run(configure, cmake, t.root .. "/tests/consumer", generator, compiler, prefix())
  run("%s --build consumer", cmake)
  local expected = expected_forecast()
  t.near(forecast_of "consumer/forecast", expected, 1e-3)
  if building.has "gfortran" then t.equal(run "consumer/version", ac.version .. "\n") end

  jobs.config [[
    assert(package.loadlib("consumer/libdamping.so", "*"))
    config.processor, config.data.inputs = { type = "damping", start = 0.25 }, 1
    config.train.optimizer, config.residual = { type = "adamw", lr = 0.05 }, false
  ]]
  run("%s run job.lua output=damped use=last", program())
  local _, factor = next(jobs.tensor("damped/checkpoints/last.h5", "weights"))
  assert(factor:item() > 0.3, "the factor was not trained")
end)

t.test("pkg-config's flags build a program that runs", function()
  local build = 'export PKG_CONFIG_PATH=%s; eval "\\"\\$CC\\" forecast.c $(%s --cflags --libs autocast) -o forecast"'
  run("cp %s .", t.root .. "/tests/consumer/forecast.c")
  local compiler, pkg_config = building.setting "CMAKE_C_COMPILER", building.setting "PKG_CONFIG_EXECUTABLE"
  run("CC=%s; " .. build, compiler, prefix() .. "/lib/pkgconfig", pkg_config)
  local expected = expected_forecast()
  t.near(forecast_of "./forecast", expected, 1e-3)
end)

t.test("the core's headers include only each other", function()
  local folder = prefix() .. "/include/autocast"
  local headers = run("cd %s && grep -rhoP '#include \"\\K[^\"]+' . | sort -u", folder)
  t.contains(headers, "core/tensor/tensor.h")
  for header in headers:gmatch "[^\n]+" do
    assert(t.read(folder .. "/" .. header), header .. " is included, but not installed")
  end
end)

t.test("the man page has all of --help", function()
  local page = t.read(prefix() .. "/share/man/man1/autocast.1")
  local plain = page:gsub("\\f%u", ""):gsub("\\&", ""):gsub("\\%(..", { ["\\(aq"] = "'", ["\\(dq"] = '"' })
  plain = plain:gsub("\\%-", "-")
  for part in run("%s --help", program()):gsub("^[^\n]*", ""):gsub("  +", "\n"):gmatch "[^\n]+" do
    t.contains(plain, part)
  end
  t.contains(plain, ac.version, ".TP\nautocast check CONFIG [key=value ...]\nvalidate a config")
  t.equal(t.read(prefix() .. "/share/bash-completion/completions/autocast") ~= nil, true)
end)
