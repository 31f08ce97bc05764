-- Simulates Gray-Scott patterns, trains an FNO ensemble on them with the CRPS, and scores it on unseen trajectories.
return {
  data = {
    simulator = {
      type = "gray_scott",
      patterns = { "maze", "spirals" },
      trajectories = 40,
      frames = 40,
      frame_spacing = 16,
      spin_up = 100,
      grid = 48,
      length = 0.75,
    },
    inputs = 2,
  },
  processor = { type = "fno", modes = { 24, 24 }, width = 16, layers = 3, noise = 16 },
  residual = true,
  train = {
    steps = 800,
    batch_size = 4,
    members = 2,
    unroll = 2,
    loss = "afcrps",
    optimizer = { type = "adamw", lr = 1e-2 },
    warmup = 20,
    clip = 1,
    valid_samples = 32,
  },
  evaluate = { leads = 16, members = 8, every = 4 },
  forecast = { starts = { { -1, 2 } }, leads = 32, members = 8 },
}
