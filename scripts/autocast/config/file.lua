-- Turns a config file, as an editor saved it, into its table; or says what keeps it from being one.
local core = require "autocast.core"
local errors = require "autocast.base.errors"

local config_file = {}

-- A misspelt or unquoted name would otherwise be nil, and its key would silently take the default.
local strict = {
  __index = function(_, name)
    if _G[name] ~= nil then return _G[name] end
    if name == "ac" then error('ac is not defined; begin the config with local ac = require "autocast"', 2) end
    error(("%s is not defined; text needs quotes, and Lua spells true and false in lower case"):format(name), 2)
  end,
}

-- Habits from other languages, each as a pattern of the line that Lua stumbles on.
local HABITS = {
  { "^%s*#", "a comment starts with --" },
  { "//", "a comment starts with --" },
  { "^%s*[\"']?[%w_]+[\"']?%s*:", "this is not YAML or JSON: write key = value, with commas between them" },
  { "=%s*%[[^[=]", "a list goes in braces, as in { 8, 8 }" },
}

---@param code string
---@param problem string what Lua says of it
---@return string? advice
local function advice_on(code, problem)
  if problem:find "'<\\%d+>'$" then
    return "retype that character, which may be a curly quote or a no-break space, or put it in quotes"
  end
  if problem:find "escape" or problem:find "hexadecimal digit" then return "write a path with /, not \\" end
  local number, lines = tonumber(problem:match ":(%d+): "), {}
  for line in (code .. "\n"):gmatch "([^\n]*)\n" do
    lines[#lines + 1] = line
  end
  -- Lua takes `key:` for the start of a call, and may notice only on the next line.
  for _, line in ipairs { lines[number] or "", lines[(number or 0) - 1] } do
    for _, habit in ipairs(HABITS) do
      if line:gsub("%-%-.*", ""):gsub('= *"[^"]*"', ""):find(habit[1]) then return habit[2] end
    end
  end
  if problem:find "'}' expected" then return "a comma may be missing before it" end
end

---@param path string
---@param text string the file's contents
---@return string code without a byte order mark or a first line for the shell
local function decode(path, text)
  local mark = text:sub(1, 2)
  local code = text
  if mark == "\255\254" or mark == "\254\255" then code = core.from_utf16(text) end
  if not code or code:find "\0" then
    errors.refuse("%s is not plain text; a config is a Lua file, saved as UTF-8", path)
  end
  return (code:gsub("^\239\187\191", ""):gsub("^#", "--"))
end

-- Text in an older encoding still runs, but its accents match no name of a file or a field.
---@param path string
---@param text string
---@return string? warning
function config_file.warning(path, text)
  local code = decode(path, text)
  local valid, position = utf8.len(code)
  if valid then return nil end
  local line = select(2, code:sub(1, position):gsub("\n", "")) + 1
  return ("warning: %s:%d is not UTF-8, so names with accents may not be found; save it as UTF-8"):format(path, line)
end

---@param path string
---@param text string the file's contents
---@return table
function config_file.evaluate(path, text)
  local code = decode(path, text)
  local chunk, problem = load(code, "@" .. path, "t", setmetatable({}, strict))
  if not chunk then
    if load("return " .. code) then errors.refuse("%s: put `return` before the config's table", path) end
    if load("return {" .. code .. "\n}") then errors.refuse("%s: put `return { ... }` round the keys", path) end
    local advice = advice_on(code, tostring(problem))
    errors.refuse("%s is not valid Lua: %s%s", path, problem, advice and "; " .. advice or "")
  end
  local ok, result = pcall(chunk --[[@as function]])
  if not ok then
    local advice = tostring(result):find " is not defined; " and advice_on(code, result) -- `# note` is a length
    core.raise(core.status_of(result) or errors.REFUSED, advice and result .. "; " .. advice or tostring(result))
  end
  if type(result) ~= "table" then
    errors.refuse(
      "%s returns %s; a config must end with `return { ... }`",
      path,
      result == nil and "nothing" or tostring(result)
    )
  end
  return result
end

return config_file
