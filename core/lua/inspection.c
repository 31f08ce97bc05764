// What `autocast inspect` asks of data and files.
#include "core/data/open.h"
#include "core/data/overview.h"
#include "core/lua/bind.h"
#include "core/readers/paths.h"
#include "core/store/tensor_file.h"

static int check_data(lua_State *L) { return ac_lua_push_value(L, ac_lua_options(L, 1, ac_data_options, "data")); }

static int overview(lua_State *L) {
  return ac_lua_push_value(L, ac_source_overview(ac_source_open(ac_lua_options(L, 1, ac_data_options, "data"))));
}

static int expand_path(lua_State *L) {
  const ac_value *paths = ac_lua_need(L, AC_LIST_OF(ac_value_string(ac_lua_string(L, 1, "path"))));
  return ac_lua_push_value(L, ac_paths_expand(paths, AC_NATURAL_ORDER));
}

static int array_shapes(lua_State *L) { return ac_lua_push_value(L, ac_array_shapes(ac_lua_string(L, 1, "path"))); }

static int store_overview(lua_State *L) { return ac_lua_push_value(L, ac_store_overview(ac_lua_string(L, 1, "path"))); }

static int hdf5_attributes(lua_State *L) {
  return ac_lua_push_value(L, ac_tensors_read_hdf5_attributes(ac_lua_string(L, 1, "path")));
}

void ac_lua_open_inspection(lua_State *L) {
  static const luaL_Reg functions[] = {{"check_data", check_data},
                                       {"overview", overview},
                                       {"expand_path", expand_path},
                                       {"array_shapes", array_shapes},
                                       {"hdf5_attributes", hdf5_attributes},
                                       {"store_overview", store_overview},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
