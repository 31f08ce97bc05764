-- The interactive prompt.

---@return integer status
return function()
  local ac = require "autocast"
  rawset(_G, "ac", ac)
  local code
  while true do
    io.stderr:write(code and ">> " or "> ")
    local line = io.read()
    if not line then return 0 end
    code = code and code .. "\n" .. line or line
    local chunk, problem = load("return " .. code, "=stdin")
    if not chunk then
      chunk, problem = load(code, "=stdin")
    end
    if chunk or not problem or not problem:match "<eof>$" then
      code = nil
      local results = chunk and table.pack(pcall(chunk)) or { false, problem }
      if not results[1] then io.stderr:write(tostring(results[2]), "\n") end
      if results[1] and results.n > 1 then print(table.unpack(results, 2, results.n)) end
    end
  end
end
