#include "apps/autocast/host.h"

#include <lauxlib.h>
#include <limits.h>
#include <lua.h>
#include <lualib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apps/autocast/editor.h"
#include "core/base/version.h"
#include "core/parallel/launchers.h"

static void prepend_path(lua_State *L, const char *key, const char *prefix, const char *pattern) {
  lua_getglobal(L, "package");
  lua_getfield(L, -1, key);
  lua_pushfstring(L, "%s/%s;%s", prefix, pattern, lua_tostring(L, -1));
  lua_setfield(L, -3, key);
  lua_pop(L, 2);
}

// The package lies beside the program's own folder, so a build or an installation can be moved.
static void find_package(lua_State *L) {
  char prefix[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
    luaL_error(L, "cannot find the program's folder: /proc is not mounted");
  for (int i = 0; i < 2; i++) {
    char *slash = strrchr(prefix, '/');
    if (slash) *slash = '\0';
  }
  prepend_path(L, "path", prefix, "share/lua/5.4/?/init.lua");
  prepend_path(L, "path", prefix, "share/lua/5.4/?.lua");
  prepend_path(L, "cpath", prefix, "lib/lua/5.4/?.so");
}

static int run(lua_State *L) {
  char **arguments = lua_touserdata(L, 1);
  luaL_openlibs(L);
  find_package(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, ac_open_editor);
  lua_setfield(L, -2, "autocast.editor");
  lua_getglobal(L, "require");
  lua_pushliteral(L, "autocast.commands");
  lua_call(L, 1, 1);
  lua_newtable(L);
  for (int i = 0; arguments[i]; i++) {
    lua_pushstring(L, arguments[i]);
    lua_rawseti(L, -2, i);
  }
  lua_pushliteral(L, AC_VERSION);
  lua_pushboolean(L, ac_any_launcher_fits());
  lua_call(L, 3, 1);
  return 1;
}

// Loading the library can take long on a cluster. A stop signal that comes meanwhile waits for its handler.
static void hold_stop_signals(void) {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGTERM);
  sigaddset(&held, SIGUSR1);
  sigaddset(&held, SIGINT);
  sigprocmask(SIG_BLOCK, &held, NULL);
}

// GCC's OpenMP spins for milliseconds at each barrier, which on a busy machine keeps the awaited thread off its core.
// It reads the setting when the core is loaded, which is later.
static void spin_less_if_busy(void) {
  double load = 0;
  if (!getenv("OMP_WAIT_POLICY") && getloadavg(&load, 1) == 1 && 2 * load >= (double)sysconf(_SC_NPROCESSORS_ONLN))
    setenv("GOMP_SPINCOUNT", "3000", 0);
}

int ac_host_run(char **arguments) {
  if (arguments[0] && arguments[1] && strcmp(arguments[1], "run") == 0) {
    hold_stop_signals();
    spin_less_if_busy();
  }
  lua_State *L = luaL_newstate();
  if (!L) {
    fputs("autocast: out of memory\n", stderr);
    return 1;
  }
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, arguments);
  bool ran = lua_pcall(L, 1, 1, 0) == LUA_OK;
  if (!ran) fprintf(stderr, "autocast: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "error");
  int status = ran ? (int)lua_tointeger(L, -1) : 1;
  lua_close(L);
  if ((fflush(stdout) == 0 && !ferror(stdout)) || status != 0) return status;
  fputs("autocast: cannot write to standard output; check that its disk has room\n", stderr);
  return 1;
}
