-- A rollout is streamed, so its length does not set its memory.
local ac = require "autocast"
local jobs = require "jobs"
local t = require "testing"

local function peak_kilobytes(stage, leads)
  local code = [[
    require("autocast").run("job.lua", { fresh = true, overrides = { "%s.leads=%d" } })
    print(io.open("/proc/self/status"):read("a"):match "VmHWM:%%s*(%%d+)")]]
  return tonumber((select(2, jobs.exits(0, t.autocast("lua", "-e", code:format(stage, leads))))))
end

-- By 200 leads the cache of chunks has filled, which alone adds most of a tenth to the peak of 20.
t.test("1,000 leads peak within 6% of 200, with data in chunks", function()
  if t.read("/proc/self/maps"):find "libasan" then t.skip "AddressSanitizer holds on to freed memory" end
  ac.write(t.path "data.h5", { data = ac.randn({ 1, 1020, 32, 32, 2 }, { seed = 1 }) })
  for stage, starts in pairs { evaluate = '"first"', forecast = "-1" } do
    jobs.config(([[
      config.data = { path = "data.h5", split = { train = { 1, 10 }, test = { 11, 1020 } } }
      config.evaluate, config.forecast = nil, nil
      config.%s = { starts = %s }]]):format(stage, starts))
    t.near(peak_kilobytes(stage, 1000) / peak_kilobytes(stage, 200), 1, 0.06)
  end
end)
