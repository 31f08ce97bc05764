-- Monthly air temperature on the whole globe from 25 years of the climate model ACCESS-ESM1.5, with the incoming
-- sunlight as a forcing. The folder has a file for each variable: tas and rsdt of the piControl run, at 10 degrees, in
-- github.com/Climate-REF/ref-sample-data (CC BY-SA 4.0; CSIRO, for CMIP6).
--   autocast run configs/global.lua data.path=access_25y
return {
  data = { path = "access_25y", fields = { "tas" }, forcings = { "rsdt", "time_of_year" }, inputs = 2 },
  processor = { type = "unet", widths = { 16, 32, 64 }, blocks = 1 },
  residual = false, -- a month is nearer to its season's mean than to the month before
  train = { steps = 2500, batch_size = 8, ema_decay = 0.99, optimizer = { type = "adamw", lr = 3e-3 } },
  evaluate = { leads = 6 },
  forecast = { starts = { -13 }, leads = 12 },
}
