-- train.on_step watches a run, and changes nothing of it.
local ac = require "autocast"
local jobs = require "jobs"
local ranks = require "ranks"
local t = require "testing"

t.test("on_step hears of every step, and can use the model", function()
  local config, states = jobs.table(), {}
  config.train.validate_every, config.train.optimizer = 3, { type = "sgd", lr = 0.1 }
  local plain = ac.run(config).model:parameters()
  local batch = ac.collate { ac.dataset(config.data)[1] }
  config.output = t.path "watched"
  function config.train.on_step(state)
    local squares = 0
    for _, w in pairs(state.model:parameters()) do
      squares = squares + (w.grad:abs() ^ 2):sum():item()
    end
    t.near(state.gradient_norm, math.sqrt(squares), 1e-5)
    t.equal(state.model:rollout(batch).shape, { 1, 1, 1, 6, 8, 1 })
    states[#states + 1] = state
    return state -- which nothing looks at
  end
  for name, w in pairs(ac.run(config).model:parameters()) do
    t.equal(w, plain[name])
  end
  t.equal(#states, 6)
  for i, row in ipairs(jobs.csv "watched/history.csv") do
    local state = states[i]
    t.near(
      { state.step, state.loss, state.lr, state.valid_loss or "" },
      { i, row.train_loss, row.lr, row.valid_loss },
      1e-5
    )
  end
end)

local WATCH = [[
  local started = os.clock()
  function config.train.on_step(state)
    if state.step == FAILS then error "no more" end
    local file = assert(io.open("steps.txt", "a"))
    file:write(state.step, started and " ")
    file:close()
    require("autocast").dataset(config.data)
  end]]

local function stops_and_goes_on(run)
  jobs.prepare()
  jobs.exits(0, run("run", "job.lua", "output=plain"))
  jobs.config((WATCH:gsub("FAILS", "4")))
  t.contains(jobs.exits(1, run("run", "job.lua")), "train.on_step", "job.lua:", "no more", "Step 4 is saved")
  jobs.config((WATCH:gsub("FAILS", "0")))
  jobs.exits(0, run("run", "job.lua"))
  t.equal(t.read "steps.txt", "1 2 3 5 6 ")
  t.equal(jobs.weights "runs/job/checkpoints/last.h5", jobs.weights "plain/checkpoints/last.h5")
end

t.test("an error in on_step stops the run, which goes on with another function or none", function()
  stops_and_goes_on(t.autocast)
  t.contains(t.read "runs/job/config.source.lua", "on_step")
  jobs.config()
  jobs.run()
  t.equal(t.read "steps.txt", "1 2 3 5 6 ")
  t.contains(jobs.refused "train.on_step=3", "train.on_step: expected a function")
end)

t.test("on ranks, only the first calls on_step", function()
  stops_and_goes_on(function(...) return ranks.autocast(2, ...) end)
end)

t.test("an autoencoder's stage and a fit call it too", function()
  local config, seen = jobs.table(), {}
  local function note(state) seen[#seen + 1] = { state.step, state.model.processor ~= nil } end
  config.encoder = { type = "dc", widths = { 4 }, blocks = 1, latent = 2 }
  config.autoencoder, config.processor, config.train =
    { steps = 2, on_step = note }, "spectral_linear", { on_step = note }
  ac.run(config)
  t.equal(seen, { { 1, false }, { 2, false }, { 1, true } })
end)
