return {
  data = { path = "europe.nc", coarsen = { 1, 2 }, split = { train = { 1, 8 }, valid = { 9, 12 } } },
  processor = { type = "unet", widths = { 2 }, blocks = 0 },
  train = { steps = 4, batch_size = 2, optimizer = { type = "adam", lr = 0.03 } },
  forecast = { leads = 1 },
  report = false,
}
