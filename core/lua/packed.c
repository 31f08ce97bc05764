// Packed samples.
#include "core/batch/packed.h"

#include "core/lua/bind.h"

static const ac_class packed_class;

static ac_packed *check_packed(lua_State *L) { return ac_lua_check(L, 1, &packed_class); }

static const ac_option packed_options[] = {
    {.name = "bits",
     .type = AC_OPTION_INTEGER,
     .help = "the exact precision; by default that of the tensor's type",
     AC_RANGE(1, 16)},
    {.name = "signed",
     .type = AC_OPTION_BOOLEAN,
     .help = "whether values may be negative; by default only for an int16 tensor"},
    {.name = "scale", .type = AC_OPTION_NUMBER, .fallback = "1", .help = "multiplies the stored values"},
    {.name = "offset", .type = AC_OPTION_NUMBER, .fallback = "0", .help = "is added after that"},
    {.name = "fill", .type = AC_OPTION_INTEGER, .help = "the stored value that means missing"},
    {0},
};

// packed(integers, options)
static int new_packed(lua_State *L) {
  ac_tensor *integers = ac_lua_test(L, 1, &ac_tensor_class);
  if (!integers) ac_lua_mismatch(L, 1, "packed", "a tensor of integers");
  const ac_value *options = ac_lua_options(L, 2, packed_options, "packed");
  const ac_value *bits = ac_value_get(options, "bits"), *sign = ac_value_get(options, "signed");
  if (!bits && (integers->dtype == AC_INT32 || integers->dtype == AC_INT64))
    ac_lua_refuse(L, "packed.bits: missing; say how many bits, from 1 to 16, the values of %s need",
                  ac_tensor_text(integers));
  ac_packed_format format = {.bits = bits ? (int)bits->integer : 8 * (int)AC_MIN(ac_dtype_bytes(integers->dtype), 2),
                             .is_signed = sign ? sign->boolean : integers->dtype == AC_INT16,
                             .has_fill = ac_value_get(options, "fill") != NULL,
                             .fill = ac_get_integer(options, "fill"),
                             .scale = ac_get_number(options, "scale"),
                             .offset = ac_get_number(options, "offset")};
  return ac_lua_push(L, &packed_class, ac_packed_new(integers, format));
}

static int borrow_tensor(lua_State *L) { return ac_lua_push_tensor(L, check_packed(L)->tensor); }
static int decode(lua_State *L) { return ac_lua_push_tensor(L, ac_packed_decode(check_packed(L))); }

static int into_tensor(lua_State *L) {
  ac_tensor *tensor = ac_lua_need(L, ac_packed_into_tensor(check_packed(L)));
  ac_lua_free(L, 1, "by into_tensor(); use the tensor that it returned, or borrow one with tensor()");
  return ac_lua_push_tensor(L, tensor);
}

static int move(lua_State *L) {
  const ac_packed *packed = check_packed(L);
  return ac_lua_push(L, &packed_class, ac_packed_to(packed, ac_device_open(ac_lua_string(L, 2, "device"))));
}

static int get_kind(lua_State *L) {
  return lua_pushstring(L, ac_packed_kind_name(ac_packed_kind_of(check_packed(L)->format))), 1;
}
static int get_bits(lua_State *L) { return lua_pushinteger(L, check_packed(L)->format.bits), 1; }
static int get_signed(lua_State *L) { return lua_pushboolean(L, check_packed(L)->format.is_signed), 1; }
static int get_scale(lua_State *L) { return lua_pushnumber(L, check_packed(L)->format.scale), 1; }
static int get_offset(lua_State *L) { return lua_pushnumber(L, check_packed(L)->format.offset), 1; }
static int get_shape(lua_State *L) { return ac_lua_push_shape(L, check_packed(L)->tensor->shape); }
static int get_device(lua_State *L) { return lua_pushstring(L, check_packed(L)->tensor->device->name), 1; }

static int get_fill(lua_State *L) {
  ac_packed_format format = check_packed(L)->format;
  return format.has_fill ? (lua_pushinteger(L, format.fill), 1) : 0;
}

static const luaL_Reg methods[] = {
    {"tensor", borrow_tensor}, {"into_tensor", into_tensor}, {"to", move}, {"decode", decode}, {0}};
static const luaL_Reg properties[] = {{"kind", get_kind},   {"bits", get_bits},     {"signed", get_signed},
                                      {"scale", get_scale}, {"offset", get_offset}, {"fill", get_fill},
                                      {"shape", get_shape}, {"device", get_device}, {0}};
static const ac_class packed_class = {
    .name = "packed sample", .scoped = true, .methods = methods, .properties = properties};

void ac_lua_open_packed(lua_State *L) {
  ac_lua_set_functions(L, (const luaL_Reg[]){{"packed", new_packed}, {0}});
  ac_lua_add_class(L, &packed_class);
}
