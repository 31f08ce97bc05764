-- Hourly 2 m temperature from ERA5: one month (744 frames), as the Climate Data Store serves it.
--   autocast run configs/era5.lua data.path=era5_t2m_uk_2019-03.nc
return {
  data = {
    path = "era5.nc",
    fields = { "t2m" },
    forcings = { "time_of_day" },
    inputs = 2,
    split = { train = { 1, 520 }, valid = { 521, 600 }, test = { 601, 744 } },
  },
  processor = { type = "fno", modes = { 16, 16 }, width = 32, layers = 4 },
  residual = true,
  train = { steps = 600, batch_size = 8, loss = "mse", optimizer = { type = "adamw", lr = 2e-3 } },
  evaluate = { leads = 24, windows = { { 7, 12 } } },
  forecast = { starts = { 602, 650 }, leads = 24 },
}
