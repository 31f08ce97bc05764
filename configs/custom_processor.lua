-- Defines a processor in Lua, and trains it as a built-in one would be. Each point sees its four neighbours on a
-- periodic grid, which suits reaction and diffusion.
local ac = require "autocast"

---@param x ac.Tensor
---@param axis integer
---@return ac.Tensor the sum of the two neighbours along that axis, less twice the point
local function curvature(x, axis)
  local wrapped = ac.concat({ x:slice(axis, -1, -1), x, x:slice(axis, 1, 1) }, axis)
  return wrapped:slice(axis, 1, -3) + wrapped:slice(axis, 3, -1) - 2 * x
end

ac.register("processor", "stencil", {
  help = "a small network on each point and its Laplacian",
  options = { width = { type = "integer", default = 32, min = 1, help = "hidden channels" } },
  build = function(options, shapes)
    local network = ac.nn.mlp { 2 * shapes.in_channels, options.width, options.width, shapes.out_channels }
    return {
      parameters = { network = network },
      map = function(_, x) return network(ac.concat({ x, curvature(x, 2) + curvature(x, 3) }, -1)) end,
    }
  end,
})

return {
  data = {
    simulator = {
      type = "gray_scott",
      patterns = "maze",
      trajectories = 10,
      frames = 40,
      spin_up = 100,
      grid = 32,
      length = 0.5,
    },
  },
  processor = { type = "stencil", width = 32 },
  residual = true,
  train = { steps = 400, optimizer = { type = "adamw", lr = 1e-2 } },
  evaluate = { leads = 16, scores = { "mae", "vrmse" } },
}
