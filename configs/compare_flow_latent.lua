-- One of the four models that docs/models.md compares: flow matching, in a learned latent space.
return {
  data = {
    simulator = {
      type = "gray_scott",
      patterns = { "maze", "spirals" },
      trajectories = 100,
      frames = 40,
      frame_spacing = 16,
      spin_up = 100,
      grid = 32,
      length = 0.5,
    },
    inputs = 2,
  },
  encoder = { type = "dc", widths = { 8, 16, 32 }, blocks = { 1, 1, 1 }, latent = 8 },
  autoencoder = {
    steps = 1500,
    batch_size = 8,
    optimizer = { type = "adamw", lr = 3e-3 },
    warmup = 50,
    clip = 1,
    valid_samples = 64,
  },
  processor = {
    type = "flow_matching",
    steps = 8,
    backbone = { type = "vit", width = 64, heads = 4, layers = 3, patch = 1, embedding = 32 },
  },
  residual = true,
  train = {
    steps = 1500,
    batch_size = 16,
    cache_latents = true,
    optimizer = { type = "adamw", lr = 3e-3 },
    warmup = 50,
    clip = 1,
    valid_samples = 64,
  },
  evaluate = {
    leads = 16,
    members = 8,
    every = 11,
    scores = { "rmse", "crps", "ssr", { type = "coverage_fair", level = 0.75 } },
  },
  forecast = { starts = { { -1, 2 } }, leads = 16, members = 8 },
}
