// The Lua state of the `autocast` program.
#ifndef AC_APPS_AUTOCAST_HOST_H
#define AC_APPS_AUTOCAST_HOST_H

// Runs a command line, which ends with NULL, through the Lua module `autocast.cli`, and returns the exit status.
int ac_host_run(char **arguments);

#endif
