// Pictures, for autocast.plot and the report. An axis is { label, coordinates }, and a scale { low, high, centred }.
#include "core/lua/bind.h"
#include "core/plot/plot.h"

// What these take from the table at `index` stays on the stack, which keeps it alive.
static int field(lua_State *L, int index, const char *key) {
  luaL_checktype(L, index, LUA_TTABLE);
  luaL_checkstack(L, 2, NULL);
  lua_getfield(L, index, key);
  return lua_gettop(L);
}

static const char *text_field(lua_State *L, int index, const char *key) {
  int at = field(L, index, key);
  return lua_isnil(L, at) ? "" : ac_lua_string(L, at, key);
}

static int size_at(lua_State *L, int index, const char *name) {
  int64_t size = ac_lua_integer(L, index, name);
  return (int)AC_MAX(0, AC_MIN(size, 1 << 20));
}

static const double *values_at(lua_State *L, int index, int64_t *count) {
  const ac_tensor *x = ac_lua_tensor(L, index);
  *count = 1;
  for (int axis = 0; axis < x->shape.ndim; axis++) *count *= x->shape.size[axis];
  if (*count == 0) ac_lua_refuse(L, "plot: the tensor is empty");
  return ac_lua_need(L, ac_to_host(x, AC_FLOAT64));
}

static const double *cells_at(lua_State *L, int index, int64_t expected) {
  int64_t count = 0;
  const double *values = values_at(L, index, &count);
  if (count != expected)
    ac_lua_refuse(L, "plot: %lld values for axes of %lld cells", (long long)count, (long long)expected);
  return values;
}

static ac_plot_axis axis_at(lua_State *L, int index) {
  ac_plot_axis axis = {.label = text_field(L, index, "label")};
  axis.coordinates = values_at(L, field(L, index, "coordinates"), &axis.count);
  return axis;
}

static ac_colour_scale scale_at(lua_State *L, int index) {
  return (ac_colour_scale){ac_lua_number(L, field(L, index, "low"), "low"),
                           ac_lua_number(L, field(L, index, "high"), "high"),
                           lua_toboolean(L, field(L, index, "centred"))};
}

static int push_png(lua_State *L, const ac_png *png) {
  ac_lua_require(L, png != NULL);
  return lua_pushlstring(L, (const char *)png->bytes, png->size), 1;
}

// plot_scale(tensor, centred)
static int plot_scale(lua_State *L) {
  int64_t count = 0;
  const double *values = values_at(L, 1, &count);
  ac_colour_scale scale = ac_colour_scale_fit(values, count, lua_toboolean(L, 2));
  lua_newtable(L);
  lua_pushnumber(L, scale.low), lua_setfield(L, -2, "low");
  lua_pushnumber(L, scale.high), lua_setfield(L, -2, "high");
  lua_pushboolean(L, scale.centred), lua_setfield(L, -2, "centred");
  return 1;
}

// plot_ticks(axis or scale, how many): a list of { position, text }.
static int plot_ticks(lua_State *L) {
  ac_tick ticks[AC_MOST_TICKS];
  int wanted = size_at(L, 2, "count"), count = 0;
  if (lua_isnil(L, field(L, 1, "coordinates"))) {
    ac_colour_scale scale = scale_at(L, 1);
    count = ac_ticks_of_range(scale.low, scale.high, wanted, ticks);
  } else {
    count = ac_ticks_of_axis(axis_at(L, 1), wanted, ticks);
  }
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_newtable(L);
    lua_pushnumber(L, ticks[i].position), lua_setfield(L, -2, "position");
    lua_pushstring(L, ticks[i].text), lua_setfield(L, -2, "text");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

// plot_cells(values, x, y, scale, width, height)
static int plot_cells(lua_State *L) {
  int width = size_at(L, 5, "width"), height = size_at(L, 6, "height");
  ac_plot_axis x = axis_at(L, 2), y = axis_at(L, 3);
  const double *values = cells_at(L, 1, x.count * y.count);
  return push_png(L, ac_plot_cells(values, x, y, scale_at(L, 4), width, height));
}

static int list_length(lua_State *L, int index) {
  lua_Integer count = luaL_len(L, index);
  if (count < 1 || count > AC_MOST_PANELS) ac_lua_refuse(L, "plot: a figure has 1 to %d panels a side", AC_MOST_PANELS);
  luaL_checkstack(L, 8 * AC_MOST_PANELS, NULL);
  return (int)count;
}

// plot_figure { title, x, y, width, height, headings, rows = { { name, units, values, scale } } }
static int plot_figure(lua_State *L) {
  ac_figure figure = {.title = text_field(L, 1, "title")};
  figure.x = axis_at(L, field(L, 1, "x"));
  figure.y = axis_at(L, field(L, 1, "y"));
  figure.width = size_at(L, field(L, 1, "width"), "width");
  figure.height = size_at(L, field(L, 1, "height"), "height");
  int headings = field(L, 1, "headings"), rows = field(L, 1, "rows");
  figure.column_count = list_length(L, headings);
  for (int i = 0; i < figure.column_count; i++) {
    lua_geti(L, headings, i + 1);
    figure.headings[i] = ac_lua_string(L, lua_gettop(L), "heading");
  }
  figure.row_count = list_length(L, rows);
  for (int i = 0; i < figure.row_count; i++) {
    lua_geti(L, rows, i + 1);
    int row = lua_gettop(L);
    figure.rows[i].name = text_field(L, row, "name");
    figure.rows[i].units = text_field(L, row, "units");
    figure.rows[i].values = cells_at(L, field(L, row, "values"), figure.column_count * figure.y.count * figure.x.count);
    figure.rows[i].scale = scale_at(L, field(L, row, "scale"));
  }
  return push_png(L, ac_plot_figure(&figure));
}

static int base64(lua_State *L) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t size = 0, length = 0;
  const uint8_t *bytes = (const uint8_t *)luaL_checklstring(L, 1, &size);
  char *text = ac_lua_need(L, ac_array_new((int64_t)(size / 3 + 1), 4));
  for (size_t i = 0; i < size; i += 3) {
    uint32_t group = 0;
    for (size_t j = i; j < i + 3; j++) group = group << 8 | (j < size ? bytes[j] : 0);
    for (size_t j = 0; j < 4; j++) text[length++] = (char)(i + j <= size ? digits[group >> (18 - 6 * j) & 63] : '=');
  }
  return lua_pushlstring(L, text, length), 1;
}

void ac_lua_open_plots(lua_State *L) {
  static const luaL_Reg functions[] = {{"plot_scale", plot_scale}, {"plot_ticks", plot_ticks},
                                       {"plot_cells", plot_cells}, {"plot_figure", plot_figure},
                                       {"base64", base64},         {0}};
  ac_lua_set_functions(L, functions);
}
