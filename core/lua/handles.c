// Handles: userdata that retain an object of the core. They are freed by ac.scope, or failing that by the collector.
#include "core/lua/bind.h"

typedef struct {
  const ac_class *class;
  void *object;
  const char *freed_by;
  bool kept;
} handle;

static const char handle_mark; // its address is a key in every class's metatable

static handle *to_handle(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  bool ours = lua_rawgetp(L, -1, &handle_mark) != LUA_TNIL;
  lua_pop(L, 2);
  return ours ? lua_touserdata(L, index) : NULL;
}

void *ac_lua_test(lua_State *L, int index, const ac_class *class) {
  const handle *h = to_handle(L, index);
  if (!h || h->class != class) return NULL;
  if (!h->object) ac_lua_refuse(L, "this %s was freed %s", class->name, h->freed_by);
  return ac_lua_need(L, ac_scope_add(h->object)); // Lua code that this call runs might free the handle
}

void *ac_lua_check(lua_State *L, int index, const ac_class *class) {
  void *object = ac_lua_test(L, index, class);
  if (object) return object;
  ac_lua_mismatch(L, index, index == 1 ? "argument 1 (call methods with a colon)" : "", ac_phrase("a %s", class->name));
}

void ac_lua_free(lua_State *L, int index, const char *reason) {
  handle *h = to_handle(L, index);
  if (!h || !h->object) return;
  h->freed_by = reason;
  ac_assign(&h->object, NULL);
}

// Puts the handle at `index` into the set at `set`, or takes it out.
static void set_member(lua_State *L, int set, int index, bool member) {
  if (!lua_istable(L, set)) return;
  set = lua_absindex(L, set);
  lua_pushvalue(L, index);
  if (member)
    lua_pushboolean(L, true);
  else
    lua_pushnil(L);
  lua_rawset(L, set);
}

int ac_lua_push(lua_State *L, const ac_class *class, const void *object) {
  ac_lua_need(L, object);
  luaL_checkstack(L, 5, NULL);
  handle *h = lua_newuserdatauv(L, sizeof *h, 0);
  *h = (handle){.class = class};
  lua_rawgetp(L, LUA_REGISTRYINDEX, class);
  lua_setmetatable(L, -2);
  h->object = ac_retain(object);
  if (!class->scoped) return 1;
  lua_getfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);
  set_member(L, -1, lua_gettop(L) - 1, true);
  lua_pop(L, 1);
  return 1;
}

// Moves the handles in the value on top of the stack from scope `inner` to scope `outer`, and pops it.
static void hand_over(lua_State *L, int inner, int outer, int seen, int depth) {
  int value = lua_gettop(L);
  luaL_checkstack(L, 6, NULL);
  lua_pushvalue(L, value);
  if (lua_type(L, value) == LUA_TUSERDATA && lua_rawget(L, inner) != LUA_TNIL) {
    set_member(L, inner, value, false);
    set_member(L, outer, value, true);
  } else if (lua_istable(L, value) && depth < 150 && lua_rawget(L, seen) == LUA_TNIL) {
    set_member(L, seen, value, true);
    for (lua_pushnil(L); lua_next(L, value);) {
      hand_over(L, inner, outer, seen, depth + 1);
      lua_pushvalue(L, -1); // the key
      hand_over(L, inner, outer, seen, depth + 1);
    }
  }
  lua_settop(L, value - 1);
}

int ac_lua_call_scoped(lua_State *L, int arguments) {
  luaL_checkstack(L, 8, NULL);
  int outer = lua_gettop(L) - arguments, inner = outer + 1;
  lua_getfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);
  lua_newtable(L);
  luaL_setmetatable(L, "autocast.weak");
  lua_rotate(L, outer, 2);
  lua_pushvalue(L, inner);
  lua_setfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);
  int outcome = lua_pcall(L, arguments, LUA_MULTRET, 0), last = lua_gettop(L);
  luaL_checkstack(L, 8, NULL);
  lua_pushvalue(L, outer);
  lua_setfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);

  lua_newtable(L);
  for (int i = inner + 1; i <= last; i++) {
    lua_pushvalue(L, i);
    hand_over(L, inner, outer, last + 1, 0);
  }
  for (lua_pushnil(L); lua_next(L, inner); lua_pop(L, 1))
    if (!((handle *)lua_touserdata(L, -2))->kept)
      ac_lua_free(L, -2, "when its scope ended; return it from the scope, or call keep() on it");
  lua_settop(L, last);
  if (outcome != LUA_OK) return lua_error(L);
  lua_rotate(L, outer, -2);
  lua_pop(L, 2);
  return last - inner;
}

// The collector sees handles, not the buffers behind them, so it is run by the buffers' growth. The allowance grows
// with Lua's heap, which sets the cost of a collection.
void ac_lua_collect(lua_State *L, bool eagerly) {
  static _Thread_local size_t settled;
  size_t live = ac_devices_usage().live;
  settled = AC_MIN(settled, live);
  if (live - settled <= (eagerly ? settled / 32 : AC_MAX(settled / 2, (size_t)32 << 20))) return;
  if (lua_gc(L, LUA_GCISRUNNING) != 1 || live - settled < (size_t)lua_gc(L, LUA_GCCOUNT) * (eagerly ? 64 : 2048))
    return;
  lua_gc(L, LUA_GCCOLLECT);
  settled = ac_devices_usage().live;
}

static int finalize(lua_State *L) {
  ac_lua_free(L, 1, "by the collector");
  return 0;
}

// Upvalues: the methods, the properties, and the class's own indexer or nil.
static int index_handle(lua_State *L) {
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) return 1;
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) == LUA_TNIL) lua_pushvalue(L, lua_upvalueindex(3));
  if (lua_isnil(L, -1)) return 1;
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_call(L, 2, 1);
  return 1;
}

static int refuse_change(lua_State *L) {
  const handle *h = to_handle(L, 1);
  ac_lua_refuse(L, "this %s cannot be changed; make a new one%s", h ? h->class->name : "handle",
                h && h->class == &ac_record_class ? " with replace { ... }" : "");
}

static int keep(lua_State *L) {
  handle *h = to_handle(L, 1);
  ac_lua_check(L, 1, h ? h->class : &ac_tensor_class);
  if (h) h->kept = true;
  lua_settop(L, 1);
  return 1;
}

void ac_lua_add_class(lua_State *L, const ac_class *class) {
  int module = lua_gettop(L), entry = module + 2, methods = entry + 1, properties = entry + 2, meta = entry + 3;
  luaL_getsubtable(L, module, "classes");
  luaL_getsubtable(L, -1, class->name);
  luaL_getsubtable(L, entry, "methods");
  ac_lua_set_functions(L, class->methods);
  if (class->scoped) ac_lua_set_functions(L, (const luaL_Reg[]){{"keep", keep}, {0}});
  luaL_getsubtable(L, entry, "properties");
  ac_lua_set_functions(L, class->properties);
  luaL_getsubtable(L, entry, "metatable");
  ac_lua_set_functions(
      L, (const luaL_Reg[]){{"__newindex", refuse_change}, {class->index ? "__index" : NULL, class->index}, {0}});
  ac_lua_set_functions(L, class->metamethods);
  lua_pushvalue(L, methods);
  lua_pushvalue(L, properties);
  lua_getfield(L, meta, "__index");
  lua_pushcclosure(L, index_handle, 3);
  lua_setfield(L, meta, "__index");
  lua_pushcfunction(L, finalize);
  lua_setfield(L, meta, "__gc");
  lua_pushstring(L, class->name);
  lua_setfield(L, meta, "__name");
  lua_pushboolean(L, true);
  lua_rawsetp(L, meta, &handle_mark);
  lua_rawsetp(L, LUA_REGISTRYINDEX, class);
  lua_settop(L, module);
}

static void check_function(lua_State *L, const char *name) {
  if (!lua_isfunction(L, 1)) ac_lua_mismatch(L, 1, name, "a function");
}

static int scope(lua_State *L) {
  check_function(L, "scope");
  return ac_lua_call_scoped(L, lua_gettop(L) - 1);
}

static int no_grad(lua_State *L) {
  check_function(L, "no_grad");
  bool enabled = ac_tape_enable(false);
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  ac_tape_enable(enabled);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int memory(lua_State *L) {
  ac_pool_usage usage = ac_devices_usage();
  ac_value *table = ac_value_set(ac_value_table(), "live", ac_value_integer((int64_t)usage.live));
  return ac_lua_push_value(L, ac_value_set(table, "peak", ac_value_integer((int64_t)usage.peak)));
}

static int release(lua_State *L) {
  ac_lua_free(L, 1, "when its work was done");
  return 0;
}

// The class's name, and whether the handle is freed; nothing for other values.
static int class_of(lua_State *L) {
  const handle *h = to_handle(L, 1);
  if (!h) return 0;
  lua_pushstring(L, h->class->name);
  lua_pushboolean(L, !h->object);
  return 2;
}

void ac_lua_open_handles(lua_State *L) {
  static const luaL_Reg functions[] = {{"scope", scope},     {"no_grad", no_grad},   {"memory", memory},
                                       {"release", release}, {"class_of", class_of}, {0}};
  ac_lua_set_functions(L, functions);
  luaL_newmetatable(L, "autocast.weak");
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_pop(L, 1);
}
