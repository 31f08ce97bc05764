-- `autocast inspect`: describes a data set, a run folder, a checkpoint or a file of weights. It runs nothing that it
-- finds, and writes nothing.
local config = require "autocast.config"
local core = require "autocast.core"
local errors = require "autocast.base.errors"
local folders = require "autocast.run.folder"
local description = require "autocast.run.description"
local literal = require "autocast.base.literal"
local terminal = require "autocast.base.terminal"
local show_data = require "autocast.commands.inspect.data"
local tables = require "autocast.base.tables"

local CHOICES = { constants = true, fields = true, files = true, select = true, step = true, time = true }
local ROLES = { "fields", "diagnostics", "forcings", "clocks", "constant_fields", "constant_scalars" }

---@param shape integer[]
---@return number
local function count_of(shape)
  local count = 1.0
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

---@param heading string
---@param shapes table<string, integer[]>
local function show_shapes(heading, shapes)
  local rows = {}
  for i, name in ipairs(tables.keys(shapes)) do
    rows[i] = { name == "" and "(unnamed)" or name, "[" .. table.concat(shapes[name], ", ") .. "]" }
  end
  terminal.table({ heading, "shape" }, rows)
end

---@param path string
local function show_checkpoint(path)
  local found, attributes = core.describe_checkpoint(path), core.hdf5_attributes(path)
  local layout, groups, parameters = found.layout, {}, 0
  for name, tensor in pairs(core.read(path)) do -- all of it, which tests every checksum
    groups[name:match "^[^/]*"] = true
    if name:match "^weights/" then
      parameters = parameters + count_of(tensor.shape) * (tensor.dtype:match "^complex" and 2 or 1)
    end
  end
  terminal.fact("checkpoint", "%s", path)
  terminal.fact("format", "version %s, written by autocast %s", attributes.format_version, attributes.autocast_version)
  terminal.fact("step", "%d%s", found.step, groups.resume and ", with the state to resume training" or "")
  terminal.fact("parameters", "%.0f", parameters)
  for _, key in ipairs(tables.keys(found.architecture)) do
    terminal.fact(key, "%s", literal.line(found.architecture[key]))
  end
  terminal.fact("frames", "%s in, %s out", layout.inputs, layout.outputs)
  terminal.fact("grid", "%s%s", table.concat(layout.grid or {}, " x "), layout.north_first and ", north first" or "")
  for _, role in ipairs(ROLES) do
    local label = role:gsub("constant_fields", "constants"):gsub("constant_", "")
    if layout[role] and #layout[role] > 0 then terminal.fact(label, "%s", description.of_fields(layout[role])) end
  end
  local readable, calibration = pcall(core.from_json, attributes.calibration)
  if attributes.calibration then
    terminal.fact("calibration", "%s", readable and literal.line(calibration) or "damaged")
  end
end

---@param folder string
local function show_run(folder)
  local ok, state = pcall(core.from_json, core.read_text(folder .. "/state.json"))
  if not ok or type(state) ~= "table" or type(state.stages) ~= "table" then
    errors.refuse("%s/state.json is damaged; inspect a file in its checkpoints folder", folder)
  end
  terminal.fact("run", "%s, format version %s", folder, state.format_version)
  for _, stage in ipairs(folders.STAGES) do
    local record = state.stages[stage]
    if type(record) == "table" then terminal.fact(stage, record.finished and "finished" or "not finished") end
  end
  for _, name in ipairs { "best", "last", "autoencoder", "autoencoder_last" } do
    local path = ("%s/checkpoints/%s.h5"):format(folder, name)
    if core.exists(path) then
      print()
      return show_checkpoint(path)
    end
  end
  terminal.fact("checkpoint", "none")
end

-- The arrays of a file, or of a folder's first file that has any.
---@param path string
---@return table<string, integer[]>? shapes, string? file
local function find_arrays(path)
  local names = core.list_folder(path)
  if names then table.sort(names) end
  for _, name in ipairs(names or { "" }) do
    local file = names and path .. "/" .. name or path
    local ok, shapes = pcall(core.array_shapes, file)
    if ok and next(shapes) then return shapes, file end
  end
end

-- The variables of a file with named dimensions, or of a folder's first such file.
---@param path string
---@return table? contents, string? file
local function find_variables(path)
  local files = core.list_folder(path) or {}
  table.sort(files)
  for i = 0, #files do
    local file = i == 0 and path or path .. "/" .. files[i]
    local ok, contents = pcall(core.store_overview, file)
    if ok then return contents, file end
  end
end

---@param file string
---@param contents table from core.store_overview
local function show_variables(file, contents)
  terminal.fact("file", "%s", file)
  terminal.fact("format", "%s", contents.format)
  local rows = {}
  for i, variable in ipairs(contents.variables) do
    local shape = "[" .. table.concat(variable.shape, ", ") .. "]"
    rows[i] = { variable.name, table.concat(variable.dimensions, ", "), shape, variable.units, variable.long_name }
  end
  terminal.table({ "variable", "dimensions", "shape", "units", "description" }, rows)
end

-- Where a key would settle the matter, nothing is wrong with the data, and that is no failure of this command.
---@param problem string why the data could not be opened
---@param options string[]
local function show_problem(problem, options)
  local is_choice = false
  for key in problem:gmatch "data%.(%a+)" do
    is_choice = is_choice or CHOICES[key] == true
  end
  if #options > 0 or not is_choice then return errors.refuse("%s", problem) end
  print()
  terminal.line("To read this as data takes a choice: %s.", problem)
  print "This command takes the keys of `data`, as in 'fields={t}'."
end

---@param file string
---@param shapes table<string, integer[]>
---@return boolean
local function are_weights(file, shapes)
  for name in pairs(shapes) do
    if name:match "[./]weight$" or name:match "[./]bias$" or name == "weight" then return true end
  end
  return file:match "%.safetensors$" or file:match "%.ckpt$" or file:match "%.pth$"
end

---@param file string
---@param shapes table<string, integer[]>
local function show_weights(file, shapes)
  local total = 0
  for _, shape in pairs(shapes) do
    total = total + count_of(shape)
  end
  terminal.fact("weights", "%s", file)
  terminal.fact("tensors", "%d, with %.0f values", #tables.keys(shapes), total)
  show_shapes("name", shapes)
end

---@param line string that the reader suggests
---@param several boolean there may be other files
local function show_line_to_add(line, several)
  print "\nThe file does not name its axes. Name each in the stored order, as trajectory, time, channel or a space"
  print "axis, by adding to `data` a line like this one, which is only a guess from the shape:\n"
  terminal.line("  %s,", line)
  print()
  local as_frames = line:match 'files = "time"$'
  if as_frames then
    print 'If each file is a whole trajectory, name its time axis, and set files = "trajectory".'
  elseif several then
    print 'If each file is one frame, name no time axis, and add files = "time".'
  end
  local axes = line:match ".*axes = ({[^}]*})":gsub('[" ]', "")
  terminal.line("This command takes the same keys, as in 'axes=%s'%s.", axes, as_frames and " files=time" or "")
end

---@param path string
---@param options string[]
local function inspect(path, options)
  local given = config.part("data", { path = path }, options)
  core.check_data(given)
  local first = core.expand_path(path)[1]
  local is_hdf5, attributes = pcall(core.hdf5_attributes, first)
  local show = core.exists(first .. "/state.json") and show_run
    or is_hdf5 and attributes.format == "autocast checkpoint" and show_checkpoint
  if show and #options > 0 then
    errors.refuse("inspect: %s is not data, so it takes no key=value; remove them", path)
  end
  if show then return show(first) end

  local ok, found = pcall(core.overview, given)
  if ok then
    show_data(found, given)
    return found.problem and errors.refuse("%s", found.problem)
  end
  if core.status_of(found) ~= errors.REFUSED then error(found, 0) end
  local contents, store = find_variables(first)
  if contents and store and not given.axes then
    show_variables(store, contents)
    return show_problem(tostring(found), options)
  end
  local shapes, file = find_arrays(first)
  if not shapes or not file then return errors.refuse("%s", found) end
  if #options == 0 and are_weights(file, shapes) then return show_weights(file, shapes) end
  local line = not given.axes and tostring(found):match ".*a line such as (.*axes = {[^}]*}.-) to data"
  terminal.fact("file", "%s", file)
  show_shapes("array", shapes)
  if not line then return show_problem(tostring(found), options) end
  show_line_to_add(line, file ~= path)
end

---@param path string
---@param options string[] keys of `data`, each "key=value"
return function(path, options)
  local ok, problem = pcall(inspect, path, options)
  if not ok then core.raise(core.status_of(problem) or errors.FAILED, terminal.harmless(problem)) end
end
