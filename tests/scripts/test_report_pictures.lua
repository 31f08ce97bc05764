-- The report's maps, reliability diagram and spectra.
local Page = require "autocast.report.page"
local ac = require "autocast"
local core = require "autocast.core"
local diagnostics = require "autocast.report.diagnostics"
local jobs = require "jobs"
local maps = require "autocast.report.maps"
local reliability = require "autocast.report.reliability"
local t = require "testing"
local tables = require "autocast.base.tables"

local NAN = 0 / 0

local function line(values) return ac.tensor(values):reshape { 1, -1, 1 } end

t.test("skill is against the best baseline at each point, clipped, and missing only where it is unknown", function()
  local skill = maps.skill({
    ["maps/rmse_model"] = line { 1, 3, 9, 0, 1, 1, NAN, 1, 0 },
    ["maps/rmse_persistence"] = line { 4, 4, 1, 0, 0, NAN, 1, NAN, 2 },
    ["maps/rmse_cycle"] = line { 8, 2, 2, 1, 1, 2, 1, NAN, 2 },
  }, 1)
  t.equal(skill:fill_missing(99):reshape({ -1 }):totable(), { 0.75, -0.5, -1, 0, -1, 0.5, 99, 99, 1 })
  t.equal(maps.skill({ ["maps/rmse_model"] = line { 1 } }, 1), nil)
end)

t.test("maps are centred on 0, with good skill in blue and missing cells kept", function()
  local function plane(values) return ac.tensor(values):reshape { 1, 2, 2, 1 } end
  local arrays = {
    ["sample/truth"] = plane { 0, 0, 0, 0 },
    ["maps/leads"] = ac.tensor { 2 },
    ["maps/mean_error"] = plane { 1, 2, 4, NAN },
    ["maps/rmse_model"] = plane { 1, 2, 8, NAN },
    ["maps/rmse_climatology"] = plane { 2, 2, 2, NAN },
  }
  local page = Page.new "maps"
  maps.add(page, { step = "1 month", fields = { { name = "u" } }, axes = {}, arrays = arrays }, 1)
  local function image(values, high)
    local axis, scale = { coordinates = ac.arange(1, 2) }, { low = -high, high = high, centred = true }
    return core.base64(core.plot_cells(ac.tensor(values), axis, axis, scale, 2, 2))
  end
  t.contains(page.figures["mean_error-u-2.svg"], "mean error at 2 months", image({ 1, 2, 4, NAN }, 4))
  t.contains(page.figures["skill-u-2.svg"], image({ -0.5, 0, 1, NAN }, 1)) -- the colour map's low end is blue
end)

t.test("a reliability curve has the event's frequency at each probability that was forecast", function()
  t.equal(
    reliability.curve({ 0.5, 0, 0.25, 0, 0.25 }, { 0.0625, 0, 0.125, 0, 0.1875 }),
    { probability = { 0, 0.5, 1 }, frequency = { 0.125, 0.5, 0.75 }, share = { 0.5, 0.25, 0.25 }, base_rate = 0.375 }
  )
  local forecast, observed = {}, {}
  for members = 0, 100 do
    forecast[members + 1] = 1 / 101
    observed[members + 1] = members / 100 / 101
  end
  local curve = reliability.curve(forecast, observed)
  t.equal(#curve.share, 21)
  t.near(curve.probability[1], 0.02, 1e-12)
  t.near(curve.frequency, curve.probability, 1e-12)
end)

t.test("a run draws reliability for the fields that have a threshold, with their base rate", function()
  local function stripes(_, _, x) return x <= 2 and 5 or 0 end
  local edits = [[config.forecast = nil
    config.evaluate.members, config.evaluate.perturb = 3, "gaussian"
    config.evaluate.scores = { { type = "brier", threshold = { rain = 2.5 } } }]]
  jobs.prepare(edits, { fields = { { "temperature", jobs.temperature, "K" }, { "rain", stripes, "mm" } } })
  jobs.run()
  t.contains(t.read "runs/job/figures/reliability-rain.svg", "rain ≥ 2.5 mm", "base rate 0.25", "3 hours", "ideal")
  assert(jobs.exists "runs/job/figures/probabilities-rain.svg")
  assert(not jobs.exists "runs/job/figures/reliability-temperature.svg")
end)

t.test("a spectrum is labelled for its kind, and is periodic if the file names none", function()
  local function drawn(kind)
    local page, power = Page.new "spectra", ac.ones { 1, 1, 2 }
    local arrays = { wavenumber = ac.tensor { 0.25, 0.5 }, spectrum_model = power, spectrum_truth = power }
    diagnostics.add(page, { members = 1, spectrum = kind, fields = { { name = "u" } }, arrays = arrays }, 1)
    t.equal(tables.keys(page.figures), { "spectrum-u.svg" })
    return page:html()
  end
  t.contains(drawn "zonal", "zonal spectrum of u", "zonal wavenumber (cycles per grid step)")
  t.contains(drawn "tapered", "tapered spectrum of u", ">wavenumber (cycles per grid step)")
  t.contains(drawn(nil), ">spectrum of u", "taken as periodic")
end)
