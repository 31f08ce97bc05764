-- The shapes of a workload's tensors.
local shapes = {}

---@param workload bench.Workload
---@return integer[]
function shapes.grid(workload)
  local grid = {}
  for size in tostring(workload.grid):gmatch "%d+" do
    grid[#grid + 1] = math.tointeger(size)
  end
  return grid
end

---@param workload bench.Workload
---@param ... integer the axes before the grid's
---@return integer[]
function shapes.fields(workload, ...)
  local shape, grid = { ... }, shapes.grid(workload)
  table.move(grid, 1, #grid, #shape + 1, shape)
  shape[#shape + 1] = workload.channels
  return shape
end

return shapes
