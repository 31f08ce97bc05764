// The module `autocast.core`, and the boundary between Lua's errors and the core's.
#include "core/lua/bind.h"

#include "core/base/file_lock.h"
#include "core/base/version.h"
#include "core/parallel/world.h"

#define HOME_KEY "autocast.home"     // the start of the chunk names of the package's own files
#define ERROR_KEY "autocast.error"   // the last message raised here
#define STATUS_KEY "autocast.status" // and its status

static _Thread_local lua_State *caller;

bool ac_lua_is_user_frame(lua_State *L, lua_Debug *frame) {
  lua_getfield(L, LUA_REGISTRYINDEX, HOME_KEY);
  const char *home = lua_tostring(L, -1);
  lua_pop(L, 1); // the registry keeps the string
  lua_getinfo(L, "Sl", frame);
  return frame->currentline > 0 && !(home && strncmp(frame->source, home, strlen(home)) == 0);
}

static void push_user_line(lua_State *L) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++) {
    if (!ac_lua_is_user_frame(L, &frame)) continue;
    lua_pushfstring(L, "%s:%d: ", frame.short_src, frame.currentline);
    return;
  }
  lua_pushliteral(L, "");
}

// Raises the text on top of the stack, followed by the recorded message.
static _Noreturn void raise_after(lua_State *L) {
  lua_pushstring(L, ac_error_message());
  lua_concat(L, 2);
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, ERROR_KEY);
  lua_pushinteger(L, ac_error_status());
  lua_setfield(L, LUA_REGISTRYINDEX, STATUS_KEY);
  lua_error(L);
  __builtin_unreachable();
}

void ac_lua_raise(lua_State *L) {
  luaL_checkstack(L, 4, NULL);
  push_user_line(L);
  raise_after(L);
}

void ac_lua_raise_again(lua_State *L) {
  luaL_checkstack(L, 4, NULL);
  lua_pushliteral(L, "");
  raise_after(L);
}

// The status of a Lua error, or AC_OK if it was not raised here.
static ac_status status_of(lua_State *L, int index) {
  index = lua_absindex(L, index);
  lua_getfield(L, LUA_REGISTRYINDEX, ERROR_KEY);
  lua_getfield(L, LUA_REGISTRYINDEX, STATUS_KEY);
  ac_status status = lua_rawequal(L, index, -2) ? (ac_status)lua_tointeger(L, -1) : AC_OK;
  lua_pop(L, 2);
  return status;
}

void ac_lua_mismatch(lua_State *L, int index, const char *name, const char *expected) {
  int type = lua_type(L, index);
  const char *got = type <= LUA_TNIL ? "nothing" : ac_phrase("a %s", lua_typename(L, type));
  if (type == LUA_TSTRING) got = ac_phrase("\"%.80s\"", lua_tostring(L, index));
  if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) got = luaL_tolstring(L, index, NULL);
  if (type == LUA_TUSERDATA && luaL_getmetafield(L, index, "__name") == LUA_TSTRING)
    got = ac_phrase("a %s", lua_tostring(L, -1));
  ac_lua_refuse(L, "%s%sexpected %s, got %s", name, *name ? ": " : "", expected, got);
}

static int guarded(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_State *previous = caller;
  caller = L;
  ac_scope scope = ac_scope_enter();
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  ac_scope_leave(scope);
  caller = previous;
  if (outcome != LUA_OK) return lua_error(L);
  ac_lua_collect(L, false);
  return lua_gettop(L);
}

void ac_lua_set_functions(lua_State *L, const luaL_Reg *functions) {
  for (; functions && functions->name; functions++) {
    lua_pushcfunction(L, functions->func);
    lua_pushcclosure(L, guarded, 1);
    lua_setfield(L, -2, functions->name);
  }
}

bool ac_lua_protect(lua_CFunction function, void *context) {
  lua_State *L = caller;
  if (!L) return ac_fail("Lua code can run only on the thread that called autocast from Lua");
  if (!lua_checkstack(L, 8)) return ac_fail("Lua's stack is full");
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, context);
  if (lua_pcall(L, 1, 0, 0) == LUA_OK) return true;
  ac_status status = status_of(L, -1);
  ac_error_set(status ? status : AC_FAILED, "%s",
               lua_isstring(L, -1) ? lua_tostring(L, -1) : "Lua code raised an error that is not text");
  lua_pop(L, 1);
  return false;
}

static int get_status(lua_State *L) {
  ac_status status = status_of(L, 1);
  if (status) lua_pushinteger(L, status);
  return status != AC_OK;
}

static int raise_error(lua_State *L) {
  ac_error_set((ac_status)ac_lua_integer(L, 1, "status"), "%s", ac_lua_string(L, 2, "message"));
  ac_lua_raise(L);
}

static int set_home(lua_State *L) {
  lua_pushstring(L, ac_lua_string(L, 1, "home"));
  lua_setfield(L, LUA_REGISTRYINDEX, HOME_KEY);
  return 0;
}

__attribute__((visibility("default"))) int luaopen_autocast_core(lua_State *L);

int luaopen_autocast_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"status_of", get_status}, {"raise", raise_error}, {"set_home", set_home}, {0}};
  luaL_checkversion(L);
  ac_file_lock_disable_in_hdf5();
  ac_world_limit_threads();
  lua_newtable(L);
  ac_lua_set_functions(L, functions);
  lua_pushliteral(L, AC_VERSION);
  lua_setfield(L, -2, "version");
  ac_lua_open_handles(L);
  ac_lua_open_tensors(L);
  ac_lua_open_tensor_ops(L);
  ac_lua_open_records(L);
  ac_lua_open_packed(L);
  ac_lua_open_ragged(L);
  ac_lua_open_data(L);
  ac_lua_open_simulation(L);
  ac_lua_open_inspection(L);
  ac_lua_open_plots(L);
  ac_lua_open_networks(L);
  ac_lua_open_layers(L);
  ac_lua_open_components(L);
  ac_lua_open_models(L);
  ac_lua_open_stages(L);
  ac_lua_open_tuning(L);
  ac_lua_open_slurm(L);
  ac_lua_open_schemas(L);
  ac_lua_open_system(L);
  ac_lua_open_inputs(L);
  ac_lua_open_trees(L);
  ac_lua_open_capacity(L);
  ac_lua_open_devices(L);
  ac_lua_open_ranks(L);
  ac_lua_open_interrupts(L);
  return 1;
}
