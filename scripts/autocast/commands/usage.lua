-- The summary of commands. It needs no C module, so --help is instant.
return [=[
usage: autocast COMMAND [ARGUMENT ...]

  autocast run CONFIG|DATA [--fresh] [--profile] [key=value ...]
                                                  train, evaluate and forecast; the same command resumes
  autocast check CONFIG [key=value ...]           validate a config and measure its cost; writes nothing
  autocast submit CONFIG|DATA [--dry-run] [key=value ...]
                                                  queue it with Slurm; --dry-run only prints the script
  autocast inspect PATH [key=value ...]           describe data, a run, a checkpoint or weights; keys are those of data
  autocast simulate TYPE output=PATH [key=value ...]
                                                  write a data set in The Well's layout; TYPE may be a config
  autocast score FORECAST.nc data.path=PATH [key=value ...]
                                                  score a forecast file, ours or another system's
  autocast compare RUN... [output=PATH]           set runs, or a sweep's points, side by side here and in compare.html
  autocast doctor [--device D] [--quick]          show the build, and check every op on a device
  autocast lua [-i] [-e CODE] [SCRIPT [ARG ...]]  run Lua, with require "autocast" available
  autocast                                        a Lua prompt, with the package loaded as ac
  autocast help [NAME]                            list components, or show one's options: fno, train, config
  autocast --version

An override's value is a Lua literal, as in 'processor.modes={8,8}' or forecast=false, or else a string.
Given data in place of a config, run, check and submit choose one, kept as config.source.lua in the run folder.
--fresh moves an earlier run in the same folder aside. --profile prints where the time and the memory went.
A config with sweep = { seed = { 1, 2 } } runs each point in turn, or as a job array; run --point=NAME runs one.
Exit status: 0 finished, 1 failed, 2 refused, 75 stopped with its state saved.]=]
