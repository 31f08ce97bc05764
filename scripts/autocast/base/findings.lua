-- Findings: reasons to doubt the results of a run. Any layer may make one, and a run collects them.
local findings = {}

local lists = {} ---@type string[][] of the collections under way

-- log.finding does this, and logs it too.
---@param text string
function findings.add(text)
  local line = text:gsub("%c+", " ")
  for _, list in ipairs(lists) do
    local is_new = true
    for _, known in ipairs(list) do
      is_new = is_new and known ~= line
    end
    if is_new then list[#list + 1] = line end
  end
end

-- Calls a function, and appends to `list` the findings that it makes, even if it fails.
---@param list string[]
---@param action function
---@return any result its first
function findings.collect(list, action, ...)
  lists[#lists + 1] = list
  local ok, result = pcall(action, ...)
  lists[#lists] = nil
  if not ok then error(result, 0) end
  return result
end

-- For a terminal; empty if there are none.
---@param list string[]
---@return string
function findings.text(list)
  if #list == 0 then return "" end
  return "Findings:\n- " .. table.concat(list, "\n- ") .. "\n\n"
end

-- The contents of findings.txt.
---@param list string[]
---@return string
function findings.lines(list) return table.concat(list, "\n") .. (#list > 0 and "\n" or "") end

return findings
