// What a job script must know of this process.
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "core/lua/bind.h"

static int working_folder(lua_State *L) {
  char path[PATH_MAX];
  if (!getcwd(path, sizeof path)) ac_lua_refuse(L, "cannot name the working directory: %s", strerror(errno));
  return lua_pushstring(L, path), 1;
}

static int program_path(lua_State *L) {
  char path[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
    ac_lua_refuse(L, "cannot find the program's own path: %s", strerror(errno));
  return lua_pushstring(L, path), 1;
}

void ac_lua_open_slurm(lua_State *L) {
  static const luaL_Reg functions[] = {{"working_folder", working_folder}, {"program_path", program_path}, {0}};
  ac_lua_set_functions(L, functions);
}
