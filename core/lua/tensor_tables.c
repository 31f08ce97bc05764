// Tensors from and to nested Lua tables. A complex element is a table { real, imaginary }.
#include "core/lua/bind.h"

// The shape that the first item at each depth implies.
static ac_shape first_shape(lua_State *L, int index) {
  ac_shape shape = {0};
  int top = lua_gettop(L);
  luaL_checkstack(L, AC_MAX_AXES + 8, NULL);
  for (lua_pushvalue(L, index); lua_istable(L, -1) && shape.ndim <= AC_MAX_AXES; lua_rawgeti(L, -1, 1))
    shape = ac_shape_join(shape, AC_SHAPE((int64_t)lua_rawlen(L, -1)));
  const ac_tensor *inner = ac_lua_test(L, -1, &ac_tensor_class);
  lua_settop(L, top);
  return inner ? ac_shape_join(shape, inner->shape) : shape;
}

static void read_element(lua_State *L, const char *name, const ac_tensor *out, char *to) {
  if (lua_type(L, -1) != LUA_TNUMBER && !lua_isboolean(L, -1)) ac_lua_mismatch(L, -1, name, "a number");
  int64_t integer = lua_tointeger(L, -1);
  double number = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : lua_tonumber(L, -1), stored = 0;
  bool exact = lua_isinteger(L, -1);
  memset(to, 0, ac_dtype_bytes(out->dtype)); // for an imaginary part
  ac_convert(to, ac_dtype_part(out->dtype), 1, exact ? (void *)&integer : &number, exact ? AC_INT64 : AC_FLOAT64, 1, 1);
  if (!ac_dtype_is_integer(out->dtype)) return;
  ac_convert(&stored, AC_FLOAT64, 1, to, out->dtype, 1, 1);
  if (stored != number)
    ac_lua_refuse(L, "%s: %s cannot hold %.14g; choose another dtype", name, ac_dtype_name(out->dtype), number);
}

// Reads the value on top of the stack into the part of `out` that starts at `to`.
static void read_items(lua_State *L, const char *name, ac_tensor *out, int depth, char *to) {
  const ac_tensor *inner = lua_isuserdata(L, -1) ? ac_lua_test(L, -1, &ac_tensor_class) : NULL;
  if (!inner && depth == out->shape.ndim && !lua_istable(L, -1)) {
    read_element(L, name, out, to);
    return;
  }
  ac_shape shape = ac_shape_part(out->shape, depth, out->shape.ndim);
  if (inner ? !ac_shape_equal(inner->shape, shape)
            : !shape.ndim || !lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != shape.size[0])
    ac_lua_refuse(L,
                  "%s: the table is ragged; its first items have the shape %s, and every item at depth %d must be %s",
                  name, ac_shape_text(out->shape), depth, shape.ndim ? ac_shape_text(shape) : "a number");
  if (inner) {
    ac_lua_require(L, ac_copy_into(ac_tensor_over(out->storage, to, shape, out->dtype), inner));
    return;
  }
  int64_t entries = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) entries++;
  if (entries != shape.size[0])
    ac_lua_refuse(L, "%s: expected lists of numbers, but a table has named keys or gaps; 0/0 stands for missing", name);
  for (int64_t i = 0; i < shape.size[0]; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, i + 1);
    read_items(L, name, out, depth + 1,
               ac_tensor_count(out) ? to + i * out->strides[depth] * (int64_t)ac_dtype_bytes(out->dtype) : to);
  }
}

ac_tensor *ac_lua_to_tensor(lua_State *L, int index, const char *name, ac_dtype dtype, ac_device *device) {
  if (!lua_istable(L, index) && !lua_isboolean(L, index) && lua_type(L, index) != LUA_TNUMBER &&
      !ac_lua_test(L, index, &ac_tensor_class))
    ac_lua_mismatch(L, index, name, "a number, or nested tables of numbers");
  ac_tensor *out = ac_lua_need(L, ac_empty(first_shape(L, index), dtype, ac_cpu()));
  lua_pushvalue(L, index);
  read_items(L, name, out, 0, out->data);
  lua_pop(L, 1);
  return ac_lua_need(L, ac_to(out, device));
}

static void push_items(lua_State *L, ac_shape shape, int depth, ac_dtype dtype, const void *values, int64_t *next) {
  if (depth < shape.ndim) {
    lua_createtable(L, (int)AC_MIN(shape.size[depth], INT32_MAX), 0);
    for (int64_t i = 0; i < shape.size[depth]; i++) {
      push_items(L, shape, depth + 1, dtype, values, next);
      lua_rawseti(L, -2, i + 1);
    }
  } else if (dtype == AC_BOOL) {
    lua_pushboolean(L, ((const int64_t *)values)[(*next)++] != 0);
  } else if (ac_dtype_is_integer(dtype)) {
    lua_pushinteger(L, ((const int64_t *)values)[(*next)++]);
  } else {
    lua_pushnumber(L, ((const double *)values)[(*next)++]);
  }
}

int ac_lua_push_table(lua_State *L, const ac_tensor *x) {
  if (x && ac_dtype_is_complex(x->dtype)) x = ac_as_real(ac_detach(x));
  ac_lua_need(L, x);
  const void *values = ac_lua_need(L, ac_to_host(x, ac_dtype_is_integer(x->dtype) ? AC_INT64 : AC_FLOAT64));
  int64_t next = 0;
  luaL_checkstack(L, AC_MAX_AXES + 4, NULL);
  push_items(L, x->shape, 0, x->dtype, values, &next);
  return 1;
}
