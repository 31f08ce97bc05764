-- Writes the man page: autocast lua man_page.lua VERSION FILE. Its commands are those of `autocast --help`.
local synopsis = require "autocast.commands.synopsis"

local version, file = ...

local ENVIRONMENT = {
  { "OMP_NUM_THREADS", "The threads of the CPU's kernels; by default the cores that Slurm and the cgroups allot." },
  { "AUTOCAST_ISA", "baseline, avx2 or avx512: overrides the choice of the CPU's kernels." },
  { "AUTOCAST_MEMORY, AUTOCAST_DISK", "What a job must fit in, such as 64G or unlimited, in place of what is found." },
  { "AUTOCAST_ALONE", "If 1, the processes that an MPI launcher starts are independent jobs." },
  { "AUTOCAST_CUDA_GRAPHS", "If 0, a GPU's work is not replayed as graphs." },
  { "AUTOCAST_NCCL", "The NCCL library to load." },
  { "AUTOCAST_HISTORY", "The file that keeps the prompt's history." },
}

local FILES = {
  { "runs/NAME", "Where the config NAME.lua runs, unless it has an output: checkpoints, scores, forecast and report." },
  { "PREFIX/share/autocast/configs", "Example configs. PREFIX is the folder above the program's, such as /usr." },
  { "PREFIX/share/doc/autocast", "The manual. Begin with README.md." },
}

local EXAMPLES = {
  { "autocast run PREFIX/share/autocast/configs/quickstart.lua", "Simulates data, then trains, scores and forecasts." },
  { "autocast inspect era5.nc", "Shows what a file holds, and a data table to paste into a config." },
  { "mpirun -n 4 autocast run my.lua train.steps=5000", "Runs on four ranks, with one key overridden." },
}

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["`"] = "\\(ga", ['"'] = "\\(dq" }

-- \& keeps a full stop at the start of a line from being a request.
---@param text string
---@return string
local function escape(text) return "\\&" .. text:gsub(".", ESCAPES) end

local lines = {}

---@param ... string
local function add(...)
  for _, line in ipairs { ... } do
    lines[#lines + 1] = line
  end
end

---@param title string
---@param items string[][] each a term and its meaning
local function add_section(title, items)
  add(".SH " .. title)
  for _, item in ipairs(items) do
    add(".TP", "\\fB" .. escape(item[1]) .. "\\fR", escape(item[2]))
  end
end

add(('.TH AUTOCAST 1 "" "autocast %s" "User Commands"'):format(version), ".nh", ".ad l")
add(".SH NAME", "autocast \\- autoregressive forecasting of physical fields")
add(".SH SYNOPSIS", ".B autocast", ".I COMMAND", ".RI [ ARGUMENT \\ ...]")
add(
  ".SH DESCRIPTION",
  "Given gridded data and a config, which is a Lua file that returns a table, autocast trains a neural surrogate,",
  "rolls out an ensemble, and scores it beside persistence and climatology.",
  "Results go to standard output, and progress to standard error."
)
local commands = {}
for i, command in ipairs(synopsis.commands) do
  commands[i] = { "autocast " .. command.form, command.help }
end
add_section("COMMANDS", commands)
add ".SH NOTES"
for i, note in ipairs(synopsis.notes) do
  if i > 1 then add ".PP" end
  add(escape(note))
end
add_section("ENVIRONMENT", ENVIRONMENT)
add_section("FILES", FILES)
add_section("EXAMPLES", EXAMPLES)

local handle = assert(io.open(file, "w"))
assert(handle:write(table.concat(lines, "\n"), "\n"))
assert(handle:close())
