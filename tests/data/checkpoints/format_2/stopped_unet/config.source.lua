return {
  output = "new",
  data = { path = "weather.nc", fields = { "temperature" }, split = { train = { 1, 16 }, valid = { 17, 28 } } },
  processor = { type = "unet", widths = { 2 }, blocks = 0 },
  train = { steps = 4, batch_size = 2 },
  forecast = { starts = { 22 }, leads = 3 },
  report = false,
}
