// Lua values as the core's, and back; Lua functions as functions that the core can call.
#include "core/lua/bind.h"

// Keeps any Lua value, and calls it if asked to.
typedef struct {
  ac_function function;
  lua_State *main;
  int reference;
  bool scoped;
} lua_reference;

static void destroy_reference(void *object) {
  const lua_reference *kept = object;
  if (kept->main) luaL_unref(kept->main, LUA_REGISTRYINDEX, kept->reference);
}

void ac_lua_push_function(lua_State *L, const ac_function *function) {
  const lua_reference *kept = ac_lua_need(L, function);
  lua_rawgeti(L, LUA_REGISTRYINDEX, kept->reference);
}

typedef struct {
  const lua_reference *function;
  const ac_value *arguments, *result;
} call;

static int run_call(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  luaL_checkstack(L, c->arguments->count + 4, NULL);
  ac_lua_push_function(L, &c->function->function);
  for (int i = 0; i < c->arguments->count; i++) ac_lua_push_value(L, c->arguments->items[i]);
  lua_call(L, c->arguments->count, 1);
  c->result = lua_isnil(L, -1) ? ac_lua_need(L, ac_value_boolean(false)) : ac_lua_value(L, -1, "the function's result");
  return 0;
}

static int run_call_scoped(lua_State *L) {
  lua_pushcfunction(L, run_call);
  lua_insert(L, 1);
  return ac_lua_call_scoped(L, 1);
}

// A result of nil arrives as false.
static const ac_value *call_lua(const ac_function *function, const ac_value *arguments) {
  call c = {.function = (const lua_reference *)function, .arguments = arguments};
  return arguments && ac_lua_protect(c.function->scoped ? run_call_scoped : run_call, &c) ? c.result : NULL;
}

ac_function *ac_lua_function(lua_State *L, int index, bool scoped) {
  lua_reference *kept = ac_lua_need(L, ac_object_new(sizeof *kept, destroy_reference));
  kept->function = (ac_function){call_lua, lua_topointer(L, index)};
  kept->scoped = scoped;
  lua_pushvalue(L, index);
  kept->reference = luaL_ref(L, LUA_REGISTRYINDEX);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  kept->main = lua_tothread(L, -1);
  lua_pop(L, 1);
  return &kept->function;
}

enum { DEEPEST = 40 };

static ac_value *convert(lua_State *L, int index, const char *name, int depth);

static ac_value *convert_table(lua_State *L, int index, const char *name, int depth) {
  if (depth == DEEPEST)
    ac_lua_refuse(L, "%.100s: tables are nested over %d deep; does one contain itself?", name, DEEPEST);
  luaL_checkstack(L, 6, NULL);
  lua_Integer named = 0, others = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) ++*(lua_type(L, -2) == LUA_TSTRING ? &named : &others);
  if (named && others)
    ac_lua_refuse(L, "%s: this table mixes named keys with a list; %sgive every entry a name, as in { type = \"fno\" }",
                  *name ? name : "the config",
                  lua_rawgeti(L, index, 1) == LUA_TNUMBER ? "write 0.5 for 0,5, put a list in braces, or " : "");
  ac_value *value = ac_lua_need(L, named ? ac_value_table() : ac_value_list());
  for (lua_Integer i = 1; i <= others; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, index, i) == LUA_TNIL)
      ac_lua_refuse(L, "%s: item %lld of the list is nil; remove the gap", name, (long long)i);
    const char *path = lua_istable(L, -1) ? ac_phrase("%s[%lld]", name, (long long)i) : name;
    ac_lua_need(L, ac_value_append(value, convert(L, lua_gettop(L), path, depth + 1)));
  }
  if (!named) return value;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = ac_lua_string(L, -2, name), *path = *name ? ac_phrase("%s.%s", name, key) : key;
    ac_lua_need(L, ac_value_set(value, key, convert(L, lua_gettop(L), path, depth + 1)));
  }
  return value;
}

static ac_value *convert(lua_State *L, int index, const char *name, int depth) {
  const void *object = NULL;
  switch (lua_type(L, index)) {
  case LUA_TBOOLEAN: return ac_value_boolean(lua_toboolean(L, index));
  case LUA_TNUMBER:
    return lua_isinteger(L, index) ? ac_value_integer(lua_tointeger(L, index))
                                   : ac_value_number(lua_tonumber(L, index));
  case LUA_TSTRING: return ac_value_string(ac_lua_string(L, index, name));
  case LUA_TTABLE: return convert_table(L, index, name, depth);
  case LUA_TFUNCTION: return ac_value_object(AC_FUNCTION, ac_lua_function(L, index, true));
  default:
    if ((object = ac_lua_test(L, index, &ac_tensor_class))) return ac_value_object(AC_TENSOR, object);
    if ((object = ac_lua_test(L, index, &ac_record_class))) return ac_value_object(AC_RECORD, object);
    ac_lua_mismatch(L, index, name, "a number, string, table, function, tensor or record");
  }
}

ac_value *ac_lua_value(lua_State *L, int index, const char *name) {
  return ac_lua_need(L, convert(L, lua_absindex(L, index), name, 0));
}

static int try_convert(lua_State *L) {
  lua_pushlightuserdata(L, ac_lua_value(L, 1, ""));
  return 1;
}

// A table that converts can be compared by content. It also keeps a reference, so that it comes back as itself.
ac_value *ac_lua_static_value(lua_State *L, int index) {
  index = lua_absindex(L, index);
  lua_pushcfunction(L, try_convert);
  lua_pushvalue(L, index);
  ac_value *value = lua_pcall(L, 1, 1, 0) == LUA_OK ? lua_touserdata(L, -1) : NULL;
  lua_pop(L, 1);
  if (!value) return ac_lua_need(L, ac_value_object(AC_FUNCTION, ac_lua_function(L, index, false)));
  if (lua_istable(L, index)) value->object = ac_retain(ac_lua_function(L, index, false));
  return value;
}

int ac_lua_push_value(lua_State *L, const ac_value *value) {
  ac_lua_need(L, value);
  luaL_checkstack(L, 4, NULL);
  switch (value->object && value->kind < AC_FUNCTION ? AC_FUNCTION : value->kind) {
  case AC_BOOLEAN: lua_pushboolean(L, value->boolean); break;
  case AC_INTEGER: lua_pushinteger(L, value->integer); break;
  case AC_NUMBER: lua_pushnumber(L, value->number); break;
  case AC_STRING: lua_pushstring(L, value->string); break;
  case AC_FUNCTION: ac_lua_push_function(L, value->object); break;
  case AC_TENSOR: return ac_lua_push_tensor(L, value->object);
  case AC_RECORD: return ac_lua_push_record(L, value->object);
  case AC_LIST:
  case AC_TABLE:
    lua_newtable(L);
    for (int i = 0; i < value->count; i++) {
      ac_lua_push_value(L, value->items[i]);
      if (value->keys)
        lua_setfield(L, -2, value->keys[i]);
      else
        lua_rawseti(L, -2, i + 1);
    }
  }
  return 1;
}
