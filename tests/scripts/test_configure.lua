-- What CMake refuses before anything is built.
local building = require "building"
local t = require "testing"

t.test("a Lua that is not 5.4 is refused", function()
  t.shell "mkdir packages"
  t.write("packages/lua5.4.pc", "Name: Lua\nDescription: a later one\nVersion: 5.5.0\n")
  local command = 'PKG_CONFIG_PATH="$PWD/packages:$PKG_CONFIG_PATH" %s -S %s -B build -DAUTOCAST_CUDA=OFF'
  local status, _, log = t.shell(command:format(t.quote(building.setting "CMAKE_COMMAND"), t.quote(t.root)))
  t.equal(status, 1)
  t.contains(log, "needs Lua 5.4, but pkg-config found 5.5.0")
end)
