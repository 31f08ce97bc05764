// The ops, as methods and operators of tensors.
#include "core/lua/bind.h"
#include "core/train/scripted_loss.h"

static ac_tensor *operand(lua_State *L, int index, const char *name) {
  ac_tensor *x = ac_lua_test(L, index, &ac_tensor_class);
  if (!x && lua_type(L, index) != LUA_TNUMBER) ac_lua_mismatch(L, index, name, "a tensor or a number");
  return x;
}

static int pointwise(lua_State *L, const char *name, ac_formula formula, int arguments, bool compares) {
  if (lua_gettop(L) > arguments && formula != AC_FORMULA_negate) // Lua passes the operand of a minus twice
    ac_lua_no_more(L, arguments, ac_phrase("x:%s(%s)", name, arguments == 1 ? "" : "y"));
  if (arguments == 1) return ac_lua_push_tensor(L, ac_pointwise(formula, ac_lua_tensor(L, 1), NULL));
  ac_tensor *a = operand(L, 1, name), *b = operand(L, 2, name);
  if (a && b) {
    ac_tensor *left = ac_lua_need(L, ac_scripted_loss_align(a, b));
    ac_tensor *right = ac_lua_need(L, ac_scripted_loss_align(b, a));
    return ac_lua_push_tensor(L, ac_pointwise(formula, left, right));
  }
  ac_tensor *x = a ? a : ac_lua_tensor(L, 2);
  int number = a ? 2 : 1;
  if (ac_dtype_is_integer(x->dtype) && !lua_isinteger(L, number) && !compares) x = ac_cast(x, AC_FLOAT32);
  double value = lua_tonumber(L, number);
  return ac_lua_push_tensor(L, a ? ac_pointwise_number(formula, x, value) : ac_number_pointwise(formula, value, x));
}

#define BIND_FORMULA(name, arguments, class, ...)                                                                      \
  static int formula_##name(lua_State *L) {                                                                            \
    return pointwise(L, #name, AC_FORMULA_##name, arguments, (class) == AC_TEST);                                      \
  }
AC_FORMULAS(BIND_FORMULA)

#define BIND_UNARY(name)                                                                                               \
  static int method_##name(lua_State *L) {                                                                             \
    ac_lua_no_more(L, 1, "x:" #name "()");                                                                             \
    return ac_lua_push_tensor(L, ac_##name(ac_lua_tensor(L, 1)));                                                      \
  }
BIND_UNARY(clone)
BIND_UNARY(contiguous)
BIND_UNARY(real)
BIND_UNARY(imag)
BIND_UNARY(conj)

static const ac_option reduce_options[] = {{.name = "keepdims", .type = AC_OPTION_BOOLEAN, .fallback = "false"}, {0}};
static const ac_option std_options[] = {
    {.name = "keepdims", .type = AC_OPTION_BOOLEAN, .fallback = "false"},
    {.name = "correction", .type = AC_OPTION_INTEGER, .fallback = "0", AC_AT_LEAST(0)},
    {0}};

// The options come last, so they may stand where the axes would: x:std { correction = 1 }.
static const ac_value *reduction_options(lua_State *L, const ac_option *schema, const char *name) {
  if (lua_gettop(L) == 2 && lua_istable(L, 2) && ac_lua_value(L, 2, name)->kind == AC_TABLE) {
    lua_pushnil(L);
    lua_insert(L, 2);
  }
  return ac_lua_options(L, 3, schema, name);
}

static ac_axes axes_of(lua_State *L, const ac_tensor *x) {
  int axes[AC_MAX_AXES];
  ac_axes mask = 0;
  for (int i = ac_lua_axes(L, 2, x->shape, axes) - 1; i >= 0; i--) mask |= 1u << axes[i];
  return mask;
}

#define BIND_REDUCTION(name)                                                                                           \
  static int method_##name(lua_State *L) {                                                                             \
    ac_tensor *x = ac_lua_tensor(L, 1);                                                                                \
    bool keep = ac_get_boolean(reduction_options(L, reduce_options, #name), "keepdims");                               \
    return ac_lua_push_tensor(L, ac_##name(x, axes_of(L, x), keep));                                                   \
  }
BIND_REDUCTION(sum)
BIND_REDUCTION(mean)
BIND_REDUCTION(max)
BIND_REDUCTION(min)

static int deviation(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1);
  const ac_value *options = reduction_options(L, std_options, "std");
  return ac_lua_push_tensor(
      L, ac_std(x, axes_of(L, x), ac_get_boolean(options, "keepdims"), ac_get_integer(options, "correction")));
}

static int matmul(lua_State *L) { return ac_lua_push_tensor(L, ac_matmul(ac_lua_tensor(L, 1), ac_lua_tensor(L, 2))); }

static int reshape(lua_State *L) { return ac_lua_push_tensor(L, ac_reshape(ac_lua_tensor(L, 1), ac_lua_sizes(L, 2))); }

static int flatten(lua_State *L) {
  ac_lua_no_more(L, 1, "x:flatten(), over all axes; reshape or rearrange joins only some");
  return ac_lua_push_tensor(L, ac_reshape(ac_lua_tensor(L, 1), AC_SHAPE(-1)));
}

static int broadcast_to(lua_State *L) {
  return ac_lua_push_tensor(L, ac_broadcast_to(ac_lua_tensor(L, 1), ac_lua_sizes(L, 2)));
}

static int permute(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1);
  int order[AC_MAX_AXES];
  if (lua_isnoneornil(L, 2) || ac_lua_axes(L, 2, x->shape, order) != x->shape.ndim)
    ac_lua_refuse(L, "permute: expected a table that lists each of the %d axes of %s once", x->shape.ndim,
                  ac_shape_text(x->shape));
  return ac_lua_push_tensor(L, ac_permute(x, order));
}

static int slice(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1);
  ac_lua_no_more(L, 4, "x:slice(axis, first, last)");
  int axis = ac_lua_axis(L, 2, x->shape);
  int64_t first = 0, count = 0;
  ac_lua_range(L, 3, x->shape.size[axis], &first, &count);
  return ac_lua_push_tensor(L, ac_slice(x, axis, first, count));
}

static int select_item(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1);
  int axis = ac_lua_axis(L, 2, x->shape);
  return ac_lua_push_tensor(L, ac_select(x, axis, ac_lua_position(L, 3, x->shape.size[axis], "index")));
}

static int rearrange(lua_State *L) {
  const ac_value *sizes = lua_isnoneornil(L, 3) ? NULL : ac_lua_value(L, 3, "sizes");
  return ac_lua_push_tensor(L, ac_rearrange(ac_lua_tensor(L, 1), ac_lua_string(L, 2, "pattern"), sizes, 0));
}

static int cast(lua_State *L) {
  ac_dtype dtype = AC_FLOAT32;
  ac_lua_require(L, ac_dtype_parse(ac_lua_string(L, 2, "dtype"), &dtype));
  return ac_lua_push_tensor(L, ac_cast(ac_lua_tensor(L, 1), dtype));
}

static int move(lua_State *L) {
  ac_lua_no_more(L, 2, "x:to(device); cast changes the type");
  return ac_lua_push_tensor(L, ac_to(ac_lua_tensor(L, 1), ac_device_open(ac_lua_string(L, 2, "device"))));
}

// Serves tensors and records.
static int join(lua_State *L, const char *name, bool stacks) {
  const ac_value *list = lua_istable(L, 1) ? ac_lua_value(L, 1, name) : NULL;
  if (!list || list->kind != AC_LIST) ac_lua_mismatch(L, 1, name, "a list of tensors or of records");
  if (!list->count) ac_lua_refuse(L, "%s: the list is empty; give at least one item", name);
  ac_value_kind kind = list->items[0]->kind == AC_RECORD ? AC_RECORD : AC_TENSOR;
  void **items = ac_lua_need(L, ac_array_new(list->count, sizeof *items));
  for (int i = 0; i < list->count; i++) {
    if (list->items[i]->kind != kind)
      ac_lua_refuse(L, "%s: item %d is %s; expected all tensors or all records", name, i + 1,
                    ac_value_describe(list->items[i]));
    items[i] = list->items[i]->object;
  }
  ac_shape shape = kind == AC_RECORD ? ((ac_record *)items[0])->shape : ((ac_tensor *)items[0])->shape;
  if (stacks) shape = ac_shape_join(AC_SHAPE(list->count), shape);
  int axis = lua_isnoneornil(L, 2) ? 0 : ac_lua_axis(L, 2, shape);
  if (kind == AC_RECORD)
    return ac_lua_push_record(
        L, (stacks ? ac_record_stack : ac_record_concat)((const ac_record *const *)items, list->count, axis));
  return ac_lua_push_tensor(L, (stacks ? ac_stack : ac_concat)((ac_tensor *const *)items, list->count, axis));
}

static int stack(lua_State *L) { return join(L, "stack", true); }
static int concat(lua_State *L) { return join(L, "concat", false); }
static int make_complex(lua_State *L) {
  return ac_lua_push_tensor(L, ac_complex(ac_lua_tensor(L, 1), ac_lua_tensor(L, 2)));
}

static int transform_axes(lua_State *L, const ac_tensor *x, int axes[AC_MAX_AXES]) {
  int count = ac_lua_axes(L, 2, x->shape, axes);
  if (!count) ac_lua_refuse(L, "a Fourier transform needs at least one axis");
  return count;
}

static int rfft(lua_State *L) {
  ac_lua_no_more(L, 2, "ac.rfft(x, axes)");
  ac_tensor *x = ac_lua_tensor(L, 1);
  int axes[AC_MAX_AXES], count = transform_axes(L, x, axes);
  return ac_lua_push_tensor(L, ac_rfft(x, axes, count));
}

static int irfft(lua_State *L) {
  ac_lua_no_more(L, 3, "ac.irfft(z, axes, sizes)");
  ac_tensor *z = ac_lua_tensor(L, 1);
  int axes[AC_MAX_AXES], count = transform_axes(L, z, axes);
  ac_shape sizes = {.ndim = count};
  for (int i = 0; i < count; i++)
    sizes.size[i] = i < count - 1 ? z->shape.size[axes[i]] : 2 * (z->shape.size[axes[i]] - 1);
  if (!lua_isnoneornil(L, 3)) sizes = ac_lua_shape(L, 3);
  if (sizes.ndim != count)
    ac_lua_refuse(L, "irfft: expected a size for each of the %d axes, got %s", count, ac_shape_text(sizes));
  return ac_lua_push_tensor(L, ac_irfft(z, axes, sizes.size, count));
}

#define LIST_FORMULA(name, ...) {#name, formula_##name},
#define METHOD(name)                                                                                                   \
  { #name, method_##name }

void ac_lua_open_tensor_ops(lua_State *L) {
  static const luaL_Reg formulas[] = {AC_FORMULAS(LIST_FORMULA){0}};
  static const luaL_Reg methods[] = {METHOD(clone),
                                     METHOD(contiguous),
                                     METHOD(real),
                                     METHOD(imag),
                                     METHOD(conj),
                                     METHOD(sum),
                                     METHOD(mean),
                                     METHOD(max),
                                     METHOD(min),
                                     {"std", deviation},
                                     {"matmul", matmul},
                                     {"reshape", reshape},
                                     {"flatten", flatten},
                                     {"broadcast_to", broadcast_to},
                                     {"permute", permute},
                                     {"slice", slice},
                                     {"select", select_item},
                                     {"rearrange", rearrange},
                                     {"cast", cast},
                                     {"to", move},
                                     {0}};
  static const luaL_Reg operators[] = {{"__add", formula_add},
                                       {"__sub", formula_subtract},
                                       {"__mul", formula_multiply},
                                       {"__div", formula_divide},
                                       {"__pow", formula_power},
                                       {"__unm", formula_negate},
                                       {0}};
  static const luaL_Reg functions[] = {{"stack", stack}, {"concat", concat}, {"complex", make_complex},
                                       {"rfft", rfft},   {"irfft", irfft},   {0}};
  ac_lua_set_functions(L, functions);
  int module = lua_gettop(L);
  lua_getfield(L, module, "classes");
  lua_getfield(L, -1, ac_tensor_class.name);
  lua_getfield(L, -1, "methods");
  ac_lua_set_functions(L, formulas);
  ac_lua_set_functions(L, methods);
  lua_getfield(L, -2, "metatable");
  ac_lua_set_functions(L, operators);
  lua_settop(L, module);
}
