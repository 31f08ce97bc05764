-- Writes small Zarr 2 stores without compression, as folders.
local core = require "autocast.core"
local t = require "testing"

local zarr = {}
local PACKINGS = { ["<f4"] = "<f", ["<f8"] = "<d", ["<i8"] = "<i8", ["<M8[s]"] = "<i8" }

function zarr.group(path, attributes)
  t.shell("mkdir -p " .. t.quote(path))
  t.write(path .. "/.zgroup", '{"zarr_format": 2}')
  if attributes then t.write(path .. "/.zattrs", core.to_json(attributes)) end
  return t.path(path)
end

-- `array` has shape, dimensions and value(index), and may have dtype, units, fill and metadata, which is JSON to add.
-- Indices count from 0. Each index of the first of several axes has a chunk.
function zarr.array(path, array)
  local chunks, size, dtype = {}, 1, array.dtype or "<f4"
  for axis, length in ipairs(array.shape) do
    chunks[axis] = axis == 1 and #array.shape > 1 and 1 or length
    size = size * chunks[axis]
  end
  t.shell("mkdir -p " .. t.quote(path))
  local text = '{"zarr_format": 2, "shape": [%s], "chunks": [%s], "dtype": "%s", "order": "C", "fill_value": %s%s}'
  local shape, extra = table.concat(array.shape, ","), array.metadata and ", " .. array.metadata or ""
  t.write(path .. "/.zarray", text:format(shape, table.concat(chunks, ","), dtype, array.fill or "null", extra))
  t.write(path .. "/.zattrs", core.to_json { _ARRAY_DIMENSIONS = array.dimensions, units = array.units or "" })
  for chunk = 0, array.shape[1] / chunks[1] - 1 do
    local bytes = {}
    for i = 1, size do
      bytes[i] = string.pack(PACKINGS[dtype], array.value(chunk * size + i - 1))
    end
    t.write(("%s/%d%s"):format(path, chunk, (".0"):rep(#chunks - 1)), table.concat(bytes))
  end
end

function zarr.temperature(hour, point) return 280 + math.sin(0.3 * hour + point) end

-- Hourly temperature on 6 x 8 points, for `frames` hours from hour `from` of 2020. `field` overrides its keys.
function zarr.weather(path, from, frames, field)
  local function axis(name, length, units, first, step)
    local function value(i) return first + step * i end
    zarr.array(
      path .. "/" .. name,
      { shape = { length }, dimensions = { name }, units = units, value = value, fill = 0 }
    )
  end
  zarr.group(path)
  axis("time", frames, "hours since 2020-01-01", from, 1)
  axis("lat", 6, "degrees_north", 0, 15)
  axis("lon", 8, "degrees_east", 0, 45)
  local array = { shape = { frames, 6, 8 }, dimensions = { "time", "lat", "lon" }, units = "K" }
  function array.value(i) return zarr.temperature(from + math.floor(i / 48), i % 48) end
  for key, value in pairs(field or {}) do
    array[key] = value
  end
  zarr.array(path .. "/temperature", array)
  return t.path(path)
end

return zarr
