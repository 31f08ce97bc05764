-- Where the time and the memory of some work went: ac.profile, and `autocast run --profile`.
local core = require "autocast.core"
local errors = require "autocast.base.errors"

---@class ac.ProfileRow
---@field name string a kernel or an activity
---@field calls integer
---@field seconds number
---@field multiply_adds number
---@field bytes integer of the tensors that it had made, at the peak

---@class ac.Profile
---@field seconds number
---@field peak number bytes, of the tensors made meanwhile
---@field rows ac.ProfileRow[] the slowest first
local Profile = { __name = "profile" }

---@return string
function Profile:__tostring()
  local layout = "%-22s %9s %9s %7s %9s %15s"
  local lines, rest = { layout:format("where", "calls", "seconds", "share", "GFLOP/s", "MB at the peak") }, self.seconds
  ---@param row { name: string, calls: integer?, seconds: number, multiply_adds: number?, bytes: number? }
  local function add(row)
    local rate = (row.multiply_adds or 0) > 0 and ("%.1f"):format(2e-9 * row.multiply_adds / row.seconds) or ""
    local share = ("%.1f%%"):format(100 * row.seconds / self.seconds)
    local memory = row.bytes and ("%.1f"):format(row.bytes / 1e6) or ""
    local line = layout:format(row.name, row.calls or "", ("%.3f"):format(row.seconds), share, rate, memory)
    lines[#lines + 1] = line:gsub(" +$", "")
  end
  for _, row in ipairs(self.rows) do
    add(row)
    rest = rest - row.seconds
  end
  add { name = "everything else", seconds = rest }
  add { name = "total", seconds = self.seconds, bytes = self.peak }
  return table.concat(lines, "\n")
end

-- Calls `action`, and returns its profile and then its results.
---@param action function
---@return ac.Profile, any ...
return function(action, ...)
  if type(action) ~= "function" then errors.refuse("profile: expected a function, got a %s", type(action)) end
  core.start_profile()
  local results = table.pack(pcall(action, ...))
  local profile = setmetatable(core.stop_profile(), Profile)
  if not results[1] then error(results[2], 0) end
  table.sort(profile.rows, function(a, b) return a.seconds > b.seconds end)
  return profile, table.unpack(results, 2, results.n)
end
