-- Monthly sea surface temperature near the equator from OSTIA: 54 months on 18 x 432 cells, with land missing. It is
-- ostia_monthly.nc of github.com/SciTools/iris-sample-data (Open Government Licence; British Crown copyright, Met
-- Office). Land counts in no loss or score, and is missing in forecast.nc.
--   autocast run configs/ostia.lua data.path=ostia_monthly.nc
return {
  data = {
    path = "ostia_monthly.nc",
    fields = { "surface_temperature" },
    forcings = { "time_of_year" },
    split = { train = { 1, 38 }, valid = { 39, 44 }, test = { 45, 54 } },
  },
  processor = { type = "fno", modes = { 4, 16 }, width = 12, layers = 2 },
  residual = true,
  train = { steps = 300, batch_size = 4, loss = "mse", optimizer = { type = "adamw", lr = 5e-3 }, validate_every = 20 },
  evaluate = { leads = 3 },
  forecast = { starts = { -1 }, leads = 12 },
}
