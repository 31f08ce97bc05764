-- An ensemble for the data of era5.lua. It sees a whole day, and is small, since three weeks are soon learnt by heart.
--   autocast run configs/era5_ensemble.lua data.path=era5_t2m_uk_2019-03.nc
return {
  data = {
    path = "era5.nc",
    fields = { "t2m" },
    inputs = 24,
    split = { train = { 1, 520 }, valid = { 521, 600 }, test = { 601, 744 } },
  },
  processor = { type = "fno", modes = { 8, 8 }, width = 12, layers = 2, noise = 8 },
  train = {
    steps = 400,
    members = 4,
    unroll = { { 1, 4 }, { 200, 8 }, { 320, 24 } },
    optimizer = { type = "adamw", lr = 1e-2 },
    warmup = 20,
    clip = 1,
    valid_samples = 16,
  },
  use = "last",
  evaluate = { leads = 24, members = 50, scores = { "mae", "crps", "ssr" } },
}
