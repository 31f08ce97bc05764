-- Leads as spans of time, where the data have dates, and otherwise as their numbers.
local lead_times = {}

-- The next larger unit, and how many make one of it.
local LARGER = { second = { "minute", 60 }, minute = { "hour", 60 }, hour = { "day", 24 }, month = { "year", 12 } }
local FEWEST_UNITS = 5 -- over the whole range, so that an axis has whole numbers to mark

---@class ac.LeadTimes
---@field step number in `step_unit`
---@field step_unit? string nil without dates
---@field unit? string that of axes
---@field size number of `unit`, in `step_unit`
local LeadTimes = {}
LeadTimes.__index = LeadTimes

---@param step string? as in diagnostics.h5: "6 hours", "1 month", "unknown" or a bare number
---@param last number the last lead
---@return ac.LeadTimes
function lead_times.new(step, last)
  local count, unit = (step or ""):match "^(%S+) (%l-)s?$"
  local length = tonumber(count or "")
  if not length then return setmetatable({ step = 1, size = 1 }, LeadTimes) end
  local self = { step = length, step_unit = unit, unit = unit, size = 1 }
  while LARGER[self.unit] and last * length >= FEWEST_UNITS * self.size * LARGER[self.unit][2] do
    self.size = self.size * LARGER[self.unit][2]
    self.unit = LARGER[self.unit][1]
  end
  return setmetatable(self, LeadTimes)
end

-- Where a lead lies on an axis.
---@param lead number
---@return number
function LeadTimes:position(lead) return lead * self.step / self.size end

---@param leads number[]
---@return number[]
function LeadTimes:positions(leads)
  local positions = {}
  for i, lead in ipairs(leads) do
    positions[i] = self:position(lead)
  end
  return positions
end

---@return string
function LeadTimes:axis_label() return self.unit and ("lead (%ss)"):format(self.unit) or "lead" end

-- "6 hours", "5 days" or "lead 3".
---@param lead number
---@return string
function LeadTimes:name(lead)
  if not self.unit then return ("lead %d"):format(lead) end
  local count, unit = self:position(lead), self.unit
  if count % 1 ~= 0 then
    count, unit = lead * self.step, self.step_unit
  end
  return ("%.9g %s%s"):format(count, unit, count == 1 and "" or "s")
end

-- From the first lead on: "leads of 6 hours to 5 days" or "leads 1 to 20".
---@param last number
---@return string
function LeadTimes:range(last)
  if not self.unit then return last == 1 and "lead 1" or ("leads 1 to %d"):format(last) end
  return last == 1 and "a lead of " .. self:name(1) or ("leads of %s to %s"):format(self:name(1), self:name(last))
end

return lead_times
