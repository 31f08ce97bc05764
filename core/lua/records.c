// Records and their types.
#include "core/batch/batch.h"
#include "core/data/loader.h"
#include "core/lua/bind.h"

#define TYPES_KEY "autocast.record_types" // one handle for each type, by its address; types are never freed

static int push_type(lua_State *L, const ac_record_type *type) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, TYPES_KEY);
  if (lua_rawgetp(L, -1, type) == LUA_TNIL) {
    lua_pop(L, 1);
    const ac_record_type **box = ac_lua_need(L, ac_object_new(sizeof(ac_record_type *), NULL));
    *box = type;
    ac_lua_push(L, &ac_record_type_class, box);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, type);
  }
  lua_remove(L, -2);
  return 1;
}

static const ac_record_type *check_type(lua_State *L, int index) {
  return *(const ac_record_type **)ac_lua_check(L, index, &ac_record_type_class);
}

static ac_record *check_record(lua_State *L) { return ac_lua_check(L, 1, &ac_record_class); }

static const char *const kind_names[] = {"array", "shared", "record", "table", "static"};

// record_type(name, { { name, kind, layout or type, optional }, ... }, batch_rank)
static int define_type(lua_State *L) {
  static void *all_types; // records point to their types without holding them
  if (!all_types) all_types = ac_retain(ac_lua_need(L, ac_object_new(1, NULL)));
  int count = (int)luaL_len(L, 2);
  ac_record_type *type = ac_lua_need(L, ac_object_new(sizeof *type, NULL));
  ac_record_field *fields = ac_lua_need(L, ac_hold(type, ac_array_new(count, sizeof *fields)));
  *type =
      (ac_record_type){.name = ac_lua_need(L, ac_hold(type, ac_text("%s", ac_lua_string(L, 1, "name")))),
                       .fields = fields,
                       .count = count,
                       .batch_rank = lua_isnoneornil(L, 3) ? AC_INFER_RANK : (int)ac_lua_integer(L, 3, "batch_rank")};
  lua_settop(L, 3);
  for (int i = 0; i < count; i++, lua_settop(L, 3)) {
    lua_geti(L, 2, i + 1);
    for (int k = 1; k <= 4; k++) lua_geti(L, 4, k);
    fields[i].name = ac_lua_need(L, ac_hold(type, ac_text("%s", ac_lua_string(L, 5, "field"))));
    fields[i].kind =
        (ac_field_kind)ac_names_find(AC_NAMES(kind_names, AC_COUNT(kind_names)), ac_lua_string(L, 6, "kind"));
    if (fields[i].kind == AC_FIELD_RECORD) fields[i].type = check_type(L, 7);
    if (fields[i].kind <= AC_FIELD_SHARED)
      fields[i].layout = ac_lua_need(L, ac_hold(type, ac_text("%s", ac_lua_string(L, 7, "layout"))));
    fields[i].optional = lua_toboolean(L, 8);
  }
  ac_lua_require(L, ac_record_type_check(type) && ac_hold(all_types, type));
  return push_type(L, type);
}

static int type_name(lua_State *L) { return lua_pushstring(L, check_type(L, 1)->name), 1; }

static int type_fields(lua_State *L) {
  const ac_record_type *type = check_type(L, 1);
  lua_newtable(L);
  for (int i = 0; i < type->count; i++) {
    const ac_record_field *field = &type->fields[i];
    ac_value *entry = ac_value_set(ac_value_table(), "name", ac_value_string(field->name));
    entry = ac_value_set(entry, "kind", ac_value_string(kind_names[field->kind]));
    if (field->layout) entry = ac_value_set(entry, "layout", ac_value_string(field->layout));
    ac_lua_push_value(L, ac_value_set(entry, "optional", ac_value_boolean(field->optional)));
    if (field->type) push_type(L, field->type), lua_setfield(L, -2, "type");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int find_field(lua_State *L, const ac_record_type *type, const char *name) {
  ac_names names = AC_NAMES(type->fields, type->count);
  int index = ac_names_find(names, name);
  if (index < 0) ac_lua_refuse(L, "%s has no field \"%s\"; %s", type->name, name, ac_names_suggest(names, name));
  return index;
}

static ac_record *build(lua_State *L, const ac_record_type *type, int index, const ac_record *base, int batch_rank);

// Lists of numbers among the entries become tensors. The record's own check refuses whatever else is not one.
static ac_value *read_table(lua_State *L, const char *name, ac_device *device) {
  ac_value *table = ac_lua_value(L, -1, name);
  for (int i = 0; table->keys && i < table->count; i++) {
    if (table->items[i]->kind != AC_LIST) continue;
    lua_getfield(L, -1, table->keys[i]);
    ac_lua_need(L, ac_table_put(table, table->keys[i], ac_lua_to_tensor(L, lua_gettop(L), name, AC_FLOAT32, device)));
    lua_pop(L, 1);
  }
  return table;
}

// Converts the value on top of the stack. Tables of numbers become tensors on `device`.
static void *read_field(lua_State *L, const ac_record_type *type, const ac_record_field *field, ac_device *device) {
  const char *name = ac_phrase("%s.%s", type->name, field->name);
  if (field->kind == AC_FIELD_STATIC) return ac_lua_static_value(L, -1);
  if (field->optional && lua_isboolean(L, -1) && !lua_toboolean(L, -1)) return NULL;
  if (field->kind == AC_FIELD_TABLE) return read_table(L, name, device);
  void *given = ac_lua_test(L, -1, field->kind == AC_FIELD_RECORD ? &ac_record_class : &ac_tensor_class);
  if (given) return given;
  if (field->kind == AC_FIELD_RECORD && lua_istable(L, -1))
    return ac_lua_need(L, ac_record_to(build(L, field->type, lua_gettop(L), NULL, field->type->batch_rank), device));
  if (field->kind == AC_FIELD_RECORD || lua_isuserdata(L, -1) || lua_type(L, -1) == LUA_TSTRING ||
      lua_isfunction(L, -1) || (lua_isboolean(L, -1) && ac_record_field_dtype(field, AC_FLOAT32) != AC_BOOL))
    ac_lua_mismatch(L, -1, name,
                    field->type ? ac_phrase("a %s", field->type->name) : ac_phrase("a tensor %s", field->layout));
  return ac_lua_to_tensor(L, lua_gettop(L), name, ac_record_field_dtype(field, AC_FLOAT32), device);
}

static ac_device *device_among(lua_State *L, int index) {
  ac_device *device = ac_cpu();
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const ac_tensor *x = ac_lua_test(L, -1, &ac_tensor_class);
    const ac_record *nested = ac_lua_test(L, -1, &ac_record_class);
    if (x && x->device != ac_cpu()) device = x->device;
    if (nested && nested->device != ac_cpu()) device = nested->device;
  }
  return device;
}

static ac_record *build(lua_State *L, const ac_record_type *type, int index, const ac_record *base, int batch_rank) {
  if (!lua_istable(L, index)) ac_lua_mismatch(L, index, type->name, "a table of fields");
  luaL_checkstack(L, 8, NULL);
  void **fields = ac_lua_need(L, ac_array_new(type->count, sizeof *fields));
  if (base) memcpy(fields, ac_record_fields(base), (size_t)type->count * sizeof *fields);
  ac_device *device = base ? base->device : device_among(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    int at = find_field(L, type, ac_lua_string(L, -2, "a field's name"));
    fields[at] = read_field(L, type, &type->fields[at], device);
  }
  return ac_lua_need(L, ac_record_with_rank(type, fields, batch_rank));
}

static int construct(lua_State *L) {
  static const ac_option schema[] = {{.name = "batch_rank", .type = AC_OPTION_INTEGER, AC_RANGE(0, AC_MAX_AXES)}, {0}};
  const ac_record_type *type = check_type(L, 1);
  const ac_value *rank = ac_value_get(ac_lua_options(L, 3, schema, type->name), "batch_rank");
  return ac_lua_push_record(L, build(L, type, 2, NULL, rank ? (int)rank->integer : type->batch_rank));
}

static int replace(lua_State *L) {
  const ac_record *record = check_record(L);
  int rank = record->type->batch_rank == AC_INFER_RANK ? AC_INFER_RANK : record->shape.ndim;
  return ac_lua_push_record(L, build(L, record->type, 2, record, rank));
}

static ac_record *with_items(lua_State *L) {
  ac_record *record = check_record(L);
  if (!record->shape.ndim)
    ac_lua_refuse(L, "this %s has no batch axes, so it has no length or items", record->type->name);
  return record;
}

static int index_record(lua_State *L) {
  int64_t position = 0;
  if (lua_type(L, 2) != LUA_TSTRING) {
    const ac_record *record = with_items(L);
    return ac_lua_item(L, 2, record->shape.size[0], &position)
               ? ac_lua_push_record(L, ac_record_select(record, 0, position))
               : 0;
  }
  const ac_record *record = check_record(L);
  int at = find_field(L, record->type, lua_tostring(L, 2));
  const void *content = ac_record_fields(record)[at];
  ac_field_kind kind = record->type->fields[at].kind;
  if (!content) return 0;
  if (kind == AC_FIELD_RECORD) return ac_lua_push_record(L, content);
  return kind <= AC_FIELD_SHARED ? ac_lua_push_tensor(L, content) : ac_lua_push_value(L, content);
}

static int length(lua_State *L) { return lua_pushinteger(L, with_items(L)->shape.size[0]), 1; }
static int get_shape(lua_State *L) { return ac_lua_push_shape(L, check_record(L)->shape); }
static int get_ndim(lua_State *L) { return lua_pushinteger(L, check_record(L)->shape.ndim), 1; }
static int get_size(lua_State *L) { return lua_pushinteger(L, ac_shape_count(check_record(L)->shape)), 1; }
static int get_device(lua_State *L) { return lua_pushstring(L, check_record(L)->device->name), 1; }
static int get_type(lua_State *L) { return push_type(L, check_record(L)->type); }

static int equals(lua_State *L) {
  const ac_record *a = ac_lua_test(L, 1, &ac_record_class), *b = ac_lua_test(L, 2, &ac_record_class);
  bool equal = false;
  ac_lua_require(L, !a || !b || ac_values_equal(ac_value_object(AC_RECORD, a), ac_value_object(AC_RECORD, b), &equal));
  return lua_pushboolean(L, equal), 1;
}

static int slice(lua_State *L) {
  const ac_record *record = check_record(L);
  ac_lua_no_more(L, 4, "record:slice(axis, first, last)");
  int axis = ac_lua_axis(L, 2, record->shape);
  int64_t first = 0, count = 0;
  ac_lua_range(L, 3, record->shape.size[axis], &first, &count);
  return ac_lua_push_record(L, ac_record_slice(record, axis, first, count));
}

static int reshape(lua_State *L) {
  const ac_record *record = check_record(L);
  if (lua_type(L, 2) != LUA_TSTRING) return ac_lua_push_record(L, ac_record_reshape(record, ac_lua_sizes(L, 2)));
  const ac_value *sizes = lua_isnoneornil(L, 3) ? NULL : ac_lua_value(L, 3, "sizes");
  return ac_lua_push_record(L, ac_record_rearrange(record, ac_lua_string(L, 2, "pattern"), sizes));
}

static int flatten(lua_State *L) {
  ac_lua_no_more(L, 1, "record:flatten(), over all batch axes; reshape joins only some");
  return ac_lua_push_record(L, ac_record_reshape(check_record(L), AC_SHAPE(-1)));
}

static int broadcast_to(lua_State *L) {
  return ac_lua_push_record(L, ac_record_broadcast_to(check_record(L), ac_lua_sizes(L, 2)));
}

static int repeat_members(lua_State *L) {
  return ac_lua_push_record(L, ac_record_repeat_interleave(check_record(L), ac_lua_integer(L, 2, "members")));
}

static int move(lua_State *L) {
  return ac_lua_push_record(L, ac_record_to(check_record(L), ac_device_open(ac_lua_string(L, 2, "device"))));
}

typedef struct {
  const ac_function *function;
  bool takes_name; // only one that declares a second parameter, so that a tensor's own methods can be mapped
} leaf_function;

static ac_tensor *call_on_leaf(const void *context, ac_leaves leaves) {
  const leaf_function *mapped = context;
  ac_value *arguments = AC_LIST_OF(ac_value_tensor(leaves.arrays[0]));
  if (mapped->takes_name) arguments = ac_value_append(arguments, ac_value_string(leaves.name));
  const ac_value *result = mapped->function->call(mapped->function, arguments);
  if (!result || result->kind == AC_TENSOR) return result ? result->object : NULL;
  return ac_refuse("map_field: the function must return a tensor, but for %s it gave %s", leaves.name,
                   ac_value_describe(result));
}

static int map_field(lua_State *L) {
  const ac_record *record = check_record(L);
  if (!lua_isfunction(L, 2)) ac_lua_mismatch(L, 2, "map_field", "a function");
  lua_Debug about;
  lua_pushvalue(L, 2);
  lua_getinfo(L, ">u", &about);
  leaf_function mapped = {ac_lua_function(L, 2, false), about.nparams > 1};
  ac_record_mapping mapping = {.apply = call_on_leaf, .context = &mapped, .batch_rank = AC_INFER_RANK};
  return ac_lua_push_record(L, ac_record_map(&record, 1, mapping));
}

static int collate(lua_State *L) { return ac_lua_push_value(L, ac_collate(ac_lua_value(L, 1, "collate"))); }

static const luaL_Reg methods[] = {{"slice", slice},
                                   {"reshape", reshape},
                                   {"flatten", flatten},
                                   {"broadcast_to", broadcast_to},
                                   {"repeat_members", repeat_members},
                                   {"to", move},
                                   {"map_field", map_field},
                                   {"replace", replace},
                                   {0}};
static const luaL_Reg properties[] = {{"shape", get_shape},   {"ndim", get_ndim},        {"size", get_size},
                                      {"device", get_device}, {"record_type", get_type}, {0}};
static const luaL_Reg metamethods[] = {{"__len", length}, {"__eq", equals}, {0}};
const ac_class ac_record_class = {.name = "record",
                                  .scoped = true,
                                  .methods = methods,
                                  .properties = properties,
                                  .metamethods = metamethods,
                                  .index = index_record};

static const luaL_Reg type_properties[] = {{"name", type_name}, {"fields", type_fields}, {0}};
static const luaL_Reg type_metamethods[] = {{"__call", construct}, {0}};
const ac_class ac_record_type_class = {.name = "record type",
                                       .scoped = false,
                                       .methods = NULL,
                                       .properties = type_properties,
                                       .metamethods = type_metamethods};

static int builtin_types(lua_State *L) {
  const ac_record_type *types[] = {&ac_origin_type, &ac_sample_type, &ac_batch_type, &ac_encoded_sample_type,
                                   &ac_encoded_batch_type};
  lua_newtable(L);
  for (int i = 0; i < AC_COUNT(types); i++) push_type(L, types[i]), lua_setfield(L, -2, types[i]->name);
  return 1;
}

void ac_lua_open_records(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"record_type", define_type}, {"record_types", builtin_types}, {"collate", collate}, {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &ac_record_class);
  ac_lua_add_class(L, &ac_record_type_class);
}
