// What layers and networks written in Lua are made from.
#include "core/lua/bind.h"
#include "core/nn/parameters.h"

// dense(x, { { weight, bias, activation }, ... })
static int dense(lua_State *L) {
  const ac_value *list = ac_lua_value(L, 2, "layer");
  ac_layer layers[AC_DENSE_LAYERS] = {0};
  for (int i = 0; i < AC_MIN(list->count, AC_DENSE_LAYERS); i++) {
    const char *activation = ac_get_string(list->items[i], "activation");
    layers[i] = (ac_layer){.weight = ac_table_tensor(list->items[i], "weight"),
                           .bias = ac_table_tensor(list->items[i], "bias")};
    if (!layers[i].weight) ac_lua_refuse(L, "a layer's weight must be a tensor");
    if (activation) layers[i].activation = strcmp(activation, "gelu") == 0 ? AC_FORMULA_gelu : AC_FORMULA_silu;
  }
  ac_tensor *x = ac_lua_test(L, 1, &ac_tensor_class);
  if (!x) ac_lua_mismatch(L, 1, "a layer's input", "a tensor");
  return ac_lua_push_tensor(L, ac_dense(x, layers, list->count));
}

// uniform(shape, bound, stream, name); without a stream, the next unseeded one.
static int uniform(lua_State *L) {
  bool named = !lua_isnoneornil(L, 3);
  ac_builder builder = {ac_value_table(), named ? (ac_stream)ac_lua_integer(L, 3, "stream") : ac_lua_stream(NULL),
                        ac_cpu()};
  const char *name = named ? ac_lua_string(L, 4, "name") : "weights";
  return ac_lua_push_tensor(L, ac_parameter_uniform(&builder, name, ac_lua_shape(L, 1), ac_lua_number(L, 2, "bound")));
}

// adopt(x, values, device) turns x itself, which closures already hold, into a parameter with its own copy of `values`.
static int adopt(lua_State *L) {
  ac_tensor *x = ac_lua_tensor(L, 1), *values = ac_lua_tensor(L, 2);
  ac_tensor *own = ac_lua_need(
      L, ac_require_grad(ac_empty(values->shape, values->dtype, ac_device_open(ac_lua_string(L, 3, "device")))));
  ac_strides_like(values, own->strides);
  ac_lua_require(L, ac_copy_into(own, values));
  ac_tensor previous = *x; // the scope releases what x referred to, along with `own`
  *x = *own;
  *own = previous;
  return 0;
}

// identity(x) is the same for every handle of one tensor.
static int identity(lua_State *L) {
  lua_pushlightuserdata(L, ac_lua_tensor(L, 1));
  return 1;
}

// seeded(stream, function, ...) calls the function with unseeded draws following from `stream`.
static int seeded(lua_State *L) {
  ac_lua_draws previous = ac_lua_swap_draws((ac_lua_draws){.stream = (ac_stream)ac_lua_integer(L, 1, "stream")});
  int outcome = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  ac_lua_swap_draws(previous);
  return outcome == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

// unscoped(function, ...) calls the function outside every ac.scope, so that what it makes can last.
static int unscoped(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);
  lua_insert(L, 1);
  lua_pushnil(L);
  lua_setfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);
  int outcome = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  luaL_checkstack(L, 1, NULL);
  lua_pushvalue(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, AC_LUA_SCOPE_KEY);
  return outcome == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

void ac_lua_open_layers(lua_State *L) {
  static const luaL_Reg functions[] = {{"dense", dense},
                                       {"uniform", uniform},
                                       {"adopt", adopt},
                                       {"seeded", seeded},
                                       {"unscoped", unscoped},
                                       {"identity", identity},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
