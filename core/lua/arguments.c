// Checked arguments of bound functions.
#include "core/base/file.h"
#include "core/lua/bind.h"

const char *ac_lua_string(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TSTRING) ac_lua_mismatch(L, index, name, "a string");
  size_t length = 0;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) ac_lua_refuse(L, "%s: the text has a zero byte in it; remove that", name);
  return text;
}

const char *ac_lua_path(lua_State *L, int index, const char *name) {
  const char *path = ac_path_expand_home(ac_lua_string(L, index, name));
  return ac_lua_need(L, path ? path : ac_explain("%s", name));
}

int64_t ac_lua_integer(lua_State *L, int index, const char *name) {
  int whole = 0;
  lua_Integer value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (!whole) ac_lua_mismatch(L, index, name, "an integer");
  return value;
}

double ac_lua_number(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TNUMBER) ac_lua_mismatch(L, index, name, "a number");
  return lua_tonumber(L, index);
}

ac_shape ac_lua_shape(lua_State *L, int index) {
  static const ac_option sizes = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  if (!lua_istable(L, index) && lua_type(L, index) != LUA_TNUMBER)
    ac_lua_mismatch(L, index, "shape", "a table of sizes");
  const ac_value *list = ac_lua_need(L, ac_option_check(&sizes, ac_lua_value(L, index, "shape"), "shape"));
  if (list->count > AC_MAX_AXES) ac_lua_refuse(L, "a tensor has at most %d axes, not %d", AC_MAX_AXES, list->count);
  ac_shape shape = {.ndim = list->count};
  for (int i = 0; i < list->count; i++) shape.size[i] = list->items[i]->integer;
  return shape;
}

ac_shape ac_lua_sizes(lua_State *L, int first) {
  int count = lua_gettop(L) - first + 1;
  if (count <= 1) return ac_lua_shape(L, first);
  if (count > AC_MAX_AXES) ac_lua_refuse(L, "a tensor has at most %d axes, not %d", AC_MAX_AXES, count);
  ac_shape shape = {.ndim = count};
  for (int i = 0; i < count; i++) shape.size[i] = ac_lua_integer(L, first + i, "shape");
  return shape;
}

void ac_lua_no_more(lua_State *L, int count, const char *usage) {
  for (int i = count + 1; i <= lua_gettop(L); i++)
    if (!lua_isnil(L, i)) ac_lua_refuse(L, "too many arguments; the call is %s", usage);
}

int ac_lua_push_shape(lua_State *L, ac_shape shape) {
  lua_createtable(L, shape.ndim, 0);
  for (int i = 0; i < shape.ndim; i++) {
    lua_pushinteger(L, shape.size[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int resolve_axis(lua_State *L, int64_t axis, ac_shape shape) {
  if (axis == 0 || axis < -shape.ndim || axis > shape.ndim)
    ac_lua_refuse(L, "axis %lld is out of range for the shape %s; axes count from 1, or from -1 at the end",
                  (long long)axis, ac_shape_text(shape));
  return (int)(axis < 0 ? axis + shape.ndim : axis - 1);
}

int ac_lua_axis(lua_State *L, int index, ac_shape shape) {
  return resolve_axis(L, ac_lua_integer(L, index, "axis"), shape);
}

int ac_lua_axes(lua_State *L, int index, ac_shape shape, int axes[AC_MAX_AXES]) {
  ac_shape given = {shape.ndim, {1, 2, 3, 4, 5, 6, 7, 8}};
  if (!lua_isnoneornil(L, index)) given = ac_lua_shape(L, index);
  for (int i = 0; i < given.ndim; i++) {
    axes[i] = resolve_axis(L, given.size[i], shape);
    for (int j = 0; j < i; j++)
      if (axes[j] == axes[i]) ac_lua_refuse(L, "axis %d is listed twice", axes[i] + 1);
  }
  return given.ndim;
}

int64_t ac_lua_position(lua_State *L, int index, int64_t size, const char *name) {
  int64_t position = ac_lua_integer(L, index, name);
  if (position == 0 || position < -size || position > size)
    ac_lua_refuse(L, "%s %lld is out of range: there %s %lld, counted from 1, or from -1 at the end", name,
                  (long long)position, size == 1 ? "is" : "are", (long long)size);
  return position < 0 ? position + size : position - 1;
}

void ac_lua_range(lua_State *L, int index, int64_t size, int64_t *first, int64_t *count) {
  int64_t from = lua_isnoneornil(L, index) ? 1 : ac_lua_integer(L, index, "first");
  int64_t to = lua_isnoneornil(L, index + 1) ? size : ac_lua_integer(L, index + 1, "last");
  int64_t start = from < 0 ? from + size : from - 1, end = to < 0 ? to + size + 1 : to;
  if (start < 0 || end > size || end < start)
    ac_lua_refuse(L,
                  "the range %lld to %lld is out of range: there %s %lld, counted from 1, and both ends are included",
                  (long long)from, (long long)to, size == 1 ? "is" : "are", (long long)size);
  *first = start;
  *count = end - start;
}

bool ac_lua_item(lua_State *L, int index, int64_t size, int64_t *position) {
  if (ac_lua_integer(L, index, "index") == size + 1) return false;
  *position = ac_lua_position(L, index, size, "index");
  return true;
}

const ac_value *ac_lua_options(lua_State *L, int index, const ac_option *schema, const char *name) {
  return ac_lua_need(L,
                     ac_options_check(schema, lua_isnoneornil(L, index) ? NULL : ac_lua_value(L, index, name), name));
}

const ac_value *ac_lua_component(lua_State *L, int index, const char *kind) {
  ac_option option = {.name = kind, .type = AC_OPTION_COMPONENT, .kind = kind};
  return ac_lua_need(L, ac_option_check(&option, ac_lua_value(L, index, kind), kind));
}

ac_device *ac_lua_device(lua_State *L, const ac_value *options) {
  const char *name = ac_get_string(options, "device");
  return ac_lua_need(L, !name ? ac_cpu() : strcmp(name, "auto") == 0 ? ac_device_choose(name) : ac_device_open(name));
}

static _Thread_local ac_lua_draws unseeded;

ac_lua_draws ac_lua_swap_draws(ac_lua_draws draws) {
  ac_lua_draws previous = unseeded;
  unseeded = draws;
  return previous;
}

ac_stream ac_lua_stream(const ac_value *options) {
  if (ac_value_get(options, "seed")) return (ac_stream)ac_get_integer(options, "seed");
  return ac_stream_split(ac_stream_named(unseeded.stream, "unseeded"), unseeded.taken++);
}

const ac_value *ac_lua_check_tensor_option(const ac_value *value, const char *path) {
  return value->kind == AC_TENSOR ? value : ac_refuse("%s: expected a tensor, got %s", path, ac_value_describe(value));
}
