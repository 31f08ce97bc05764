return {
  data = { path = "weather.nc", fields = { "temperature" }, split = { train = { 1, 16 }, valid = { 17, 28 } } },
  encoder = { type = "dc", latent = 2, widths = { 2 }, blocks = 0, periodic = true },
  autoencoder = { steps = 3, batch_size = 2 },
  processor = { type = "unet", widths = { 2 }, blocks = 0 },
  train = { steps = 4, batch_size = 2, optimizer = { type = "adam", lr = 0.03 } },
  forecast = { starts = { 22 }, leads = 1, members = 2, perturb = { type = "correlated", std = 0.5, length = 1 } },
  report = false,
}
