-- What every picture of a grid shares: which slices are shown, and how large.
local grid = {}

-- Up to `most` of 1 to `count`, evenly spread, with both ends.
---@param count integer
---@param most integer
---@return integer[]
function grid.spread(count, most)
  local chosen, kept = {}, math.min(count, most)
  for i = 1, kept do
    chosen[i] = 1 + math.floor((i - 1) * (count - 1) / math.max(kept - 1, 1) + 0.5)
  end
  return chosen
end

-- The width and height of a panel, given the side of a square one. Cells are square unless the grid is very long.
---@param columns integer
---@param rows integer
---@param side integer
---@return integer, integer
function grid.panel_size(columns, rows, side)
  local aspect = math.max(0.6, math.min(columns / rows, 7))
  local height = side / aspect ^ 0.35
  return math.floor(height * aspect), math.floor(height)
end

return grid
