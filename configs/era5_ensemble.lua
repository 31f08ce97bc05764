-- An ensemble for the data of era5.lua. Training on ever longer rollouts widens its spread, though not enough.
--   autocast run configs/era5_ensemble.lua data.path=era5_t2m_uk_2019-03.nc
return {
  data = {
    path = "era5.nc",
    fields = { "t2m" },
    forcings = { "time_of_day" },
    inputs = 2,
    split = { train = { 1, 520 }, valid = { 521, 600 }, test = { 601, 744 } },
  },
  processor = { type = "fno", modes = { 12, 16 }, width = 16, layers = 3, noise = 16 },
  residual = true,
  train = {
    steps = 600,
    batch_size = 4,
    members = 2,
    unroll = { { 1, 1 }, { 200, 4 }, { 400, 12 } },
    loss = "afcrps",
    optimizer = { type = "adamw", lr = 5e-3 },
    warmup = 20,
    clip = 1,
    valid_samples = 16,
  },
  use = "last",
  evaluate = { leads = 24, members = 16, scores = { "mae", "crps", "ssr" } },
}
