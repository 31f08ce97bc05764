// Tensors: making them, looking at them, their gradients and their files.
#include "core/lua/bind.h"
#include "core/store/tensor_file.h"

#define PLACEMENT                                                                                                      \
  {.name = "dtype", .type = AC_OPTION_STRING}, { .name = "device", .type = AC_OPTION_STRING }
static const ac_option placement[] = {PLACEMENT, {0}};

static ac_dtype dtype_of(lua_State *L, const ac_value *options, ac_dtype dtype) {
  const char *name = ac_get_string(options, "dtype");
  ac_lua_require(L, !name || ac_dtype_parse(name, &dtype));
  return dtype;
}

static int new_tensor(lua_State *L) {
  const ac_value *options = ac_lua_options(L, 2, placement, "tensor");
  ac_tensor *x = ac_lua_test(L, 1, &ac_tensor_class);
  if (!x)
    return ac_lua_push_tensor(
        L, ac_lua_to_tensor(L, 1, "tensor", dtype_of(L, options, AC_FLOAT32), ac_lua_device(L, options)));
  ac_device *device = ac_value_get(options, "device") ? ac_lua_device(L, options) : x->device;
  return ac_lua_push_tensor(L, ac_to(ac_cast(ac_clone(ac_detach(x)), dtype_of(L, options, x->dtype)), device));
}

static ac_tensor *new_empty(lua_State *L, const char *name, int options_index) {
  const ac_value *options = ac_lua_options(L, options_index, placement, name);
  return ac_lua_need(L, ac_empty(ac_lua_shape(L, 1), dtype_of(L, options, AC_FLOAT32), ac_lua_device(L, options)));
}

static int push_filled(lua_State *L, ac_tensor *x, double value) {
  return ac_lua_push_tensor(L, ac_fill(x, value) ? x : NULL);
}
static int zeros(lua_State *L) { return push_filled(L, new_empty(L, "zeros", 2), 0); }
static int ones(lua_State *L) { return push_filled(L, new_empty(L, "ones", 2), 1); }

static int full(lua_State *L) {
  ac_tensor *x = new_empty(L, "full", 3);
  return ac_lua_push_tensor(L, ac_copy_into(x, ac_lua_to_tensor(L, 2, "full", x->dtype, ac_cpu())) ? x : NULL);
}

static int randn(lua_State *L) {
  static const ac_option schema[] = {PLACEMENT, {.name = "seed", .type = AC_OPTION_INTEGER}, {0}};
  const ac_value *options = ac_lua_options(L, 2, schema, "randn");
  ac_dtype dtype = dtype_of(L, options, AC_FLOAT32);
  if (ac_dtype_is_integer(dtype))
    ac_lua_refuse(L, "randn.dtype: expected a floating type, got %s", ac_dtype_name(dtype));
  ac_shape shape = ac_lua_shape(L, 1);
  bool pairs = ac_dtype_is_complex(dtype);
  ac_tensor *x = ac_normal(ac_stream_named(ac_lua_stream(options), "randn"),
                           pairs ? ac_shape_join(shape, AC_SHAPE(2)) : shape, ac_lua_device(L, options));
  return ac_lua_push_tensor(L, ac_cast(pairs ? ac_as_complex(ac_multiply_number(x, M_SQRT1_2)) : x, dtype));
}

// arange(last), arange(first, last) or arange(first, last, step), as Lua's `for` counts.
static int arange(lua_State *L) {
  int numbers = 1;
  while (numbers < 3 && !lua_isnoneornil(L, numbers + 1) && !lua_istable(L, numbers + 1)) numbers++;
  double first = numbers > 1 ? ac_lua_number(L, 1, "arange") : 1, last = ac_lua_number(L, AC_MIN(numbers, 2), "arange");
  double step = numbers > 2 ? ac_lua_number(L, 3, "arange") : 1, steps = floor((last - first) / step + 1e-10);
  if (!isfinite(steps) || steps > 1e15)
    ac_lua_refuse(L, "arange: cannot count from %g to %g in steps of %g", first, last, step);
  const ac_value *options = ac_lua_options(L, numbers + 1, placement, "arange");
  ac_tensor *x = ac_lua_need(L, ac_empty(AC_SHAPE((int64_t)fmax(steps + 1, 0)), AC_FLOAT64, ac_cpu()));
  for (int64_t i = 0; i < x->shape.size[0]; i++) ((double *)x->data)[i] = first + (double)i * step;
  return ac_lua_push_tensor(L, ac_to(ac_cast(x, dtype_of(L, options, AC_FLOAT32)), ac_lua_device(L, options)));
}

static int get_shape(lua_State *L) { return ac_lua_push_shape(L, ac_lua_tensor(L, 1)->shape); }
static int get_ndim(lua_State *L) { return lua_pushinteger(L, ac_lua_tensor(L, 1)->shape.ndim), 1; }
static int get_size(lua_State *L) { return lua_pushinteger(L, ac_tensor_count(ac_lua_tensor(L, 1))), 1; }
static int get_dtype(lua_State *L) { return lua_pushstring(L, ac_dtype_name(ac_lua_tensor(L, 1)->dtype)), 1; }
static int get_device(lua_State *L) { return lua_pushstring(L, ac_lua_tensor(L, 1)->device->name), 1; }
static int get_needs_grad(lua_State *L) { return lua_pushboolean(L, ac_lua_tensor(L, 1)->requires_grad), 1; }

static int get_grad(lua_State *L) {
  const ac_tensor *grad = ac_lua_tensor(L, 1)->grad;
  return grad ? ac_lua_push_tensor(L, ac_clone(ac_detach(grad))) : 0; // the original is added to and cleared in place
}

static ac_tensor *with_items(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1);
  if (!x->shape.ndim) ac_lua_refuse(L, "a tensor with no axes has no length or items; item() gives its value");
  return x;
}

static int length(lua_State *L) { return lua_pushinteger(L, with_items(L)->shape.size[0]), 1; }

static int index_tensor(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) return 0;
  ac_tensor *x = with_items(L);
  int64_t position = 0;
  return ac_lua_item(L, 2, x->shape.size[0], &position) ? ac_lua_push_tensor(L, ac_select(x, 0, position)) : 0;
}

static int equals(lua_State *L) {
  ac_tensor *a = ac_lua_test(L, 1, &ac_tensor_class), *b = ac_lua_test(L, 2, &ac_tensor_class);
  bool equal = false;
  ac_lua_require(L, !a || !b || ac_tensors_equal(a, b, &equal));
  return lua_pushboolean(L, equal), 1;
}

static int totable(lua_State *L) {
  ac_lua_no_more(L, 1, "x:totable()");
  return ac_lua_push_table(L, ac_lua_tensor(L, 1));
}

static int item(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1);
  if (ac_tensor_count(x) != 1)
    ac_lua_refuse(L, "item: expected one element, got %s; index or reduce it first", ac_tensor_text(x));
  return ac_lua_push_table(L, ac_reshape(ac_detach(x), AC_SCALAR_SHAPE));
}

static int requires_grad(lua_State *L) {
  if (!lua_isboolean(L, 2) || !lua_toboolean(L, 2)) ac_lua_no_more(L, 1, "x:requires_grad(); detach() undoes it");
  ac_lua_need(L, ac_require_grad(ac_lua_tensor(L, 1)));
  lua_settop(L, 1);
  return 1;
}

static int backward(lua_State *L) {
  ac_lua_require(L, ac_backward(ac_lua_tensor(L, 1), lua_isnoneornil(L, 2) ? NULL : ac_lua_tensor(L, 2)));
  return 0;
}

static int detach(lua_State *L) {
  ac_lua_no_more(L, 1, "x:detach()");
  return ac_lua_push_tensor(L, ac_detach(ac_lua_tensor(L, 1)));
}

static int read_file(lua_State *L) {
  const char *name = lua_isnoneornil(L, 2) ? NULL : ac_lua_string(L, 2, "name");
  return ac_lua_push_value(L, ac_tensors_read(ac_lua_path(L, 1, "path"), name));
}

static void flatten(lua_State *L, ac_value *flat, const char *name, const ac_value *value) {
  const char *prefix = *name ? ac_phrase("%s/", name) : "";
  if (value->kind == AC_TENSOR) {
    if (ac_value_get(flat, name)) ac_lua_refuse(L, "write: two tensors would be named \"%s\"; rename one", name);
    ac_lua_need(L, ac_value_set(flat, *name ? name : "data", value));
  } else if (value->kind == AC_TABLE) {
    for (int i = 0; i < value->count; i++) flatten(L, flat, ac_phrase("%s%s", prefix, value->keys[i]), value->items[i]);
  } else {
    ac_lua_refuse(L, "write: expected a tensor, a record or a table of named ones, but %s is %s", *name ? name : "this",
                  ac_value_describe(value));
  }
}

static int write_file(lua_State *L) {
  const char *path = ac_lua_path(L, 1, "path");
  ac_value *flat = ac_lua_need(L, ac_value_table());
  flatten(L, flat, "", ac_lua_value(L, 2, "write"));
  ac_lua_require(L, ac_tensors_write(path, flat));
  return 0;
}

static const luaL_Reg methods[] = {{"totable", totable},   {"item", item},     {"requires_grad", requires_grad},
                                   {"backward", backward}, {"detach", detach}, {0}};
static const luaL_Reg properties[] = {{"shape", get_shape},
                                      {"ndim", get_ndim},
                                      {"size", get_size},
                                      {"dtype", get_dtype},
                                      {"device", get_device},
                                      {"grad", get_grad},
                                      {"needs_grad", get_needs_grad},
                                      {0}};
static const luaL_Reg metamethods[] = {{"__len", length}, {"__eq", equals}, {0}};
const ac_class ac_tensor_class = {.name = "tensor",
                                  .scoped = true,
                                  .methods = methods,
                                  .properties = properties,
                                  .metamethods = metamethods,
                                  .index = index_tensor};

void ac_lua_open_tensors(lua_State *L) {
  static const luaL_Reg functions[] = {{"tensor", new_tensor}, {"zeros", zeros},      {"ones", ones},
                                       {"full", full},         {"randn", randn},      {"arange", arange},
                                       {"read", read_file},    {"write", write_file}, {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &ac_tensor_class);
}
