// A run's results, each of which is a file or a folder of them.
#include <sys/stat.h>

#include "core/base/removal.h"
#include "core/base/survey.h"
#include "core/lua/bind.h"

// Of a file, this is the first result of digest_file(path, 1).
static int digest_tree(lua_State *L) {
  const char *path = ac_lua_string(L, 1, "path");
  struct stat status;
  bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
  ac_file_digest digest;
  ac_lua_require(L, is_folder ? ac_digest_folder(path, 1, &digest) : ac_digest_file(path, 1, &digest));
  lua_pushstring(L, ac_phrase("%016llx", (unsigned long long)digest.value));
  return 1;
}

// 0 if there is nothing.
static int tree_bytes(lua_State *L) {
  ac_survey survey;
  ac_lua_require(L, ac_survey_folder(ac_lua_string(L, 1, "path"), &survey));
  lua_pushinteger(L, survey.bytes);
  return 1;
}

static int remove_tree(lua_State *L) {
  ac_lua_require(L, ac_tree_remove(ac_lua_string(L, 1, "path")));
  return 0;
}

void ac_lua_open_trees(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"digest_tree", digest_tree}, {"tree_bytes", tree_bytes}, {"remove_tree", remove_tree}, {0}};
  ac_lua_set_functions(L, functions);
}
