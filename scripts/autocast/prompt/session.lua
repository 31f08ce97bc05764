-- Compiles what is typed at the prompt. A top-level `local` lasts for the session, and hides a global of its name from
-- typed code alone.

---@class ac.Session
---@field declared table<string, boolean>
---@field locals table<string, any>
---@field environment table
local Session = {}
Session.__index = Session

local STATEMENTS = {}
for word in ("local if for while repeat do return function goto break"):gmatch "%a+" do
  STATEMENTS[word] = true
end

---@return ac.Session
function Session.new()
  local declared, locals = {}, {}
  local environment = setmetatable({}, {
    __index = function(_, name) return (declared[name] and locals or _G)[name] end,
    __newindex = function(_, name, value)
      local holder = declared[name] and locals or _G
      holder[name] = value
    end,
  })
  return setmetatable({ declared = declared, locals = locals, environment = environment }, Session)
end

-- The names in a declaration, and the assignment that does its work; nil if it must stay as it is.
---@param rest string what follows `local`
---@return string[]? names, string? assignment
local function as_assignment(rest)
  local function_name = rest:match "^%s*function%s+([%a_][%w_]*)"
  if function_name then return { function_name }, rest end
  local names, at, more = {}, 1, true
  while more do
    local name, after = rest:match("^%s*([%a_][%w_]*)()", at)
    if not name or rest:match("^%s*<%s*close", after) then return nil end
    names[#names + 1], at = name, rest:match("^%s*<%s*const%s*>()", after) or after
    more = rest:match("^%s*,()", at)
    at = more or at
  end
  local list = rest:sub(1, at - 1):gsub("<%s*const%s*>", "")
  local assignment = list .. rest:sub(at)
  return names, load(assignment) and rest:match("^%s*[=-]", at) and assignment or list .. " = nil;" .. rest:sub(at)
end

-- Lua's own parser finds the declarations: what precedes one at the top level is a whole chunk, and ends in no comment.
---@param code string which compiles
---@return string
function Session:lift_locals(code)
  local at = code:find "%f[%w_]local%f[^%w_]"
  while at do
    local before = code:sub(1, at - 1)
    if load(before) and not load(before .. "local") then
      local names, assignment = as_assignment(code:sub(at + #"local"))
      for _, name in ipairs(names or {}) do
        if not self.declared[name] then
          self.declared[name], self.locals[name] = true, rawget(_G, name) -- for `local x = x`
        end
      end
      if names then code = before .. ";" .. assignment end
    end
    at = code:find("%f[%w_]local%f[^%w_]", at + 1)
  end
  return code
end

-- An expression becomes a chunk that returns its values.
---@param code string
---@param first_line integer the number that messages give its first line
---@return function? chunk, string? problem, boolean? incomplete
function Session:compile(code, first_line)
  ---@param text string
  local function compile(text) return load(("\n"):rep(first_line - 1) .. text, "=stdin", "t", self.environment) end
  -- The call is not left in tail position, where an error could not tell which line made it.
  local expression, as_expression = compile("return " .. code)
  if expression then
    local framed = "return (function(...) return ... end)(" .. code
    return compile(framed .. ")") or compile(framed .. "\n)") or compile(code) or expression
  end
  local statement, as_statement = compile(code)
  if statement then return compile(self:lift_locals(code)) or statement end
  for _, problem in ipairs { as_statement, as_expression } do
    if problem:match "near <eof>$" then return nil, problem, true end
  end
  local is_statement = STATEMENTS[code:match "^%s*([%w_]*)"] or as_expression:match "<eof> expected"
  return nil, is_statement and as_statement or as_expression, false
end

return Session
