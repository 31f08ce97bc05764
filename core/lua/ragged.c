// Batch sizes, and packing sequences of unequal length.
#include "core/batch/batch_sizes.h"
#include "core/lua/bind.h"

static const ac_class sizes_class;

static ac_batch_sizes *check_sizes(lua_State *L) { return ac_lua_check(L, 1, &sizes_class); }

// The items of a list, which may be empty.
static const ac_value *list_argument(lua_State *L, int index, const char *name, const char *expected) {
  const ac_value *list = lua_istable(L, index) ? ac_lua_value(L, index, name) : NULL;
  if (!list || (list->kind != AC_LIST && list->count)) ac_lua_mismatch(L, index, name, expected);
  return list;
}

// A list of integers, or an integer tensor with one axis.
static const int64_t *integers_argument(lua_State *L, int index, const char *name, int64_t *count) {
  static const ac_option whole = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  const ac_tensor *x = ac_lua_test(L, index, &ac_tensor_class);
  if (x && (x->shape.ndim != 1 || !ac_dtype_is_integer(x->dtype) || x->shape.size[0] > AC_MAX_STEPS))
    ac_lua_refuse(L, "%s: expected at most %d integers along one axis, got %s", name, AC_MAX_STEPS, ac_tensor_text(x));
  if (x) return *count = x->shape.size[0], ac_lua_need(L, ac_to_host(x, AC_INT64));
  const ac_value *list =
      ac_lua_need(L, ac_option_check(&whole, list_argument(L, index, name, "a list of integers"), name));
  int64_t *integers = ac_lua_need(L, ac_array_new(*count = list->count, sizeof *integers));
  for (int i = 0; i < list->count; i++) integers[i] = list->items[i]->integer;
  return integers;
}

static int push_integers(lua_State *L, const int64_t *integers, int64_t count, int64_t added) {
  lua_createtable(L, (int)count, 0);
  for (int64_t i = 0; i < count; i++) lua_pushinteger(L, integers[i] + added), lua_rawseti(L, -2, i + 1);
  return 1;
}

static int from_sizes(lua_State *L) {
  int64_t count = 0;
  const int64_t *sizes = integers_argument(L, 1, "batch sizes", &count);
  return ac_lua_push(L, &sizes_class, ac_batch_sizes_from_sizes(sizes, count));
}

static int from_lengths(lua_State *L) {
  int64_t count = 0;
  const int64_t *lengths = integers_argument(L, 1, "sequence lengths", &count);
  return ac_lua_push(L, &sizes_class, ac_batch_sizes_from_lengths(lengths, count));
}

static int deserialize(lua_State *L) {
  if (lua_type(L, 1) != LUA_TSTRING) ac_lua_mismatch(L, 1, "deserialize", "the string that serialize returned");
  size_t bytes = 0;
  const char *serialized = lua_tolstring(L, 1, &bytes);
  return ac_lua_push(L, &sizes_class, ac_batch_sizes_deserialize(serialized, bytes));
}

static int serialize(lua_State *L) {
  size_t bytes = 0;
  const char *serialized = ac_lua_need(L, ac_batch_sizes_serialize(check_sizes(L), &bytes));
  return lua_pushlstring(L, serialized, bytes), 1;
}

static int as_slice(lua_State *L) {
  const ac_batch_sizes *sizes = check_sizes(L);
  return push_integers(L, sizes->sizes, sizes->steps, 0);
}

static int shared_tensor(lua_State *L) { return ac_lua_push_tensor(L, check_sizes(L)->tensor); }
static int len(lua_State *L) { return lua_pushinteger(L, check_sizes(L)->len), 1; }
static int is_empty(lua_State *L) { return lua_pushboolean(L, ac_batch_sizes_is_empty(check_sizes(L))), 1; }

static int trim(lua_State *L) {
  const ac_batch_sizes *sizes = check_sizes(L);
  return ac_lua_push(L, &sizes_class, ac_batch_sizes_trim(sizes, ac_lua_integer(L, 2, "trim")));
}

static int equal(lua_State *L) {
  const ac_batch_sizes *a = ac_lua_test(L, 1, &sizes_class), *b = ac_lua_test(L, 2, &sizes_class);
  return lua_pushboolean(L, a && b && ac_batch_sizes_equal(a, b)), 1;
}

// pack(list of tensors) gives data, sizes, order.
static int pack(lua_State *L) {
  const ac_value *list = list_argument(L, 1, "pack", "a list of tensors");
  ac_tensor **sequences = ac_lua_need(L, ac_array_new(list->count, sizeof(ac_tensor *)));
  for (int i = 0; i < list->count; i++) {
    if (list->items[i]->kind != AC_TENSOR)
      ac_lua_refuse(L, "pack: item %d is %s; make it a tensor", i + 1, ac_value_describe(list->items[i]));
    sequences[i] = list->items[i]->object;
  }
  const ac_ragged *ragged = ac_lua_need(L, ac_ragged_pack(sequences, list->count));
  ac_lua_push_tensor(L, ragged->data);
  ac_lua_push(L, &sizes_class, ragged->sizes);
  push_integers(L, ragged->order, ragged->count, 1);
  return 3;
}

// unpack(data, sizes, order or nil)
static int unpack(lua_State *L) {
  ac_ragged ragged = {.data = ac_lua_test(L, 1, &ac_tensor_class), .sizes = ac_lua_test(L, 2, &sizes_class)};
  if (!ragged.data) ac_lua_mismatch(L, 1, "unpack: data", "a tensor");
  if (!ragged.sizes) ac_lua_mismatch(L, 2, "unpack: sizes", "batch sizes");
  int64_t count = ac_batch_sizes_at(ragged.sizes, 0);
  if (!lua_isnoneornil(L, 3)) {
    const int64_t *given = integers_argument(L, 3, "unpack: order", &count);
    int64_t *order = ac_lua_need(L, ac_array_new(count, sizeof *order));
    for (int64_t k = 0; k < count; k++) order[k] = given[k] - (given[k] > INT64_MIN);
    ragged.order = order;
  }
  ragged.count = (int)count;
  ac_tensor **sequences = ac_lua_need(L, ac_ragged_unpack(&ragged));
  lua_createtable(L, ragged.count, 0);
  for (int i = 0; i < ragged.count; i++) ac_lua_push_tensor(L, sequences[i]), lua_rawseti(L, -2, i + 1);
  return 1;
}

static const luaL_Reg methods[] = {
    {"as_slice", as_slice}, {"tensor", shared_tensor}, {"len", len}, {"is_empty", is_empty},
    {"trim", trim},         {"serialize", serialize},  {0}};
static const luaL_Reg metamethods[] = {{"__eq", equal}, {0}};
static const ac_class sizes_class = {
    .name = "list of batch sizes", .scoped = false, .methods = methods, .properties = NULL, .metamethods = metamethods};

void ac_lua_open_ragged(lua_State *L) {
  static const luaL_Reg constructors[] = {{"from_batch_sizes", from_sizes},
                                          {"from_sorted_sequence_lengths", from_lengths},
                                          {"deserialize", deserialize},
                                          {0}};
  ac_lua_set_functions(L, (const luaL_Reg[]){{"pack", pack}, {"unpack", unpack}, {0}});
  ac_lua_add_class(L, &sizes_class);
  lua_newtable(L);
  ac_lua_set_functions(L, constructors);
  lua_setfield(L, -2, "batch_sizes");
}
