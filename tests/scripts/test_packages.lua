-- The Debian packages that CPack makes.
local ac = require "autocast"
local building = require "building"
local jobs = require "jobs"
local t = require "testing"

local run = building.run

t.test("autocast depends on its libraries, and only a plug-in's package on MPI", function()
  building.skip_if_sanitized()
  if not (building.has "dpkg-shlibdeps" and building.has "file") then
    t.skip "there is no dpkg-shlibdeps, or no file"
  end
  if not building.setting("DNNL_LIBRARY"):find "^/usr/lib/" then t.skip "this build does not use Debian's libraries" end
  run("%s -G DEB --config %s -B .", building.setting "CMAKE_CPACK_COMMAND", building.folder .. "/CPackConfig.cmake")
  local depends = run "dpkg-deb --field autocast_*.deb Depends"
  t.contains(depends, "libc6", "libdnnl", "libfftw3", "libhdf5", "libnetcdf", "liblua5.4", "libedit")
  assert(not depends:find "mpi" and not depends:find "cuda" and not depends:find "autocast", depends)
  local files = run "dpkg-deb --contents autocast_*.deb"
  t.contains(files, "./usr/bin/autocast", "./usr/lib/lua/5.4/autocast/core.so", "/autocast/configs/quickstart.lua")
  jobs.lacks(files, "libautocast-")
  for _, kind in ipairs { "cuda", "grib", "mpi" } do
    if building.has_plugin(kind) then
      local package = ("autocast-%s_*.deb"):format(kind)
      t.contains(run("dpkg-deb --field " .. package .. " Depends"), ("autocast (= %s)"):format(ac.version))
      t.contains(run("dpkg-deb --contents " .. package), ("./usr/lib/libautocast-%s.so"):format(kind))
    end
  end
  if building.has_plugin "mpi" then t.contains(run "dpkg-deb --field autocast-mpi_*.deb Depends", "mpi") end
end)
