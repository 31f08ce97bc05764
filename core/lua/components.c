// Components written in Lua. Each becomes an ordinary entry of the registry whose functions call one Lua function;
// scripts/autocast/api/register.lua supplies that, and has checked the user's definition and what it returns.
#include "core/lua/bind.h"
#include "core/nn/encoder.h"
#include "core/nn/processor.h"
#include "core/score/score.h"
#include "core/simulators/simulator.h"
#include "core/train/loss.h"

typedef struct {
  union {
    ac_component component;
    ac_processor_type processor;
    ac_encoder_type encoder;
    ac_loss loss;
    ac_score score;
    ac_simulator simulator;
  } as;
  const ac_function *function;
} scripted_type;

static const ac_value *call(const ac_function *function, const ac_value *arguments) {
  return arguments ? function->call(function, arguments) : NULL;
}

static const ac_value *call_type(const void *type, const ac_value *arguments) {
  return call(((const scripted_type *)type)->function, arguments);
}

static const ac_value *call_member(const ac_value *table, const char *name, const ac_value *arguments) {
  return call(ac_value_get(table, name)->object, arguments);
}

static ac_tensor *tensor_of(const ac_value *value) { return value ? value->object : NULL; }

static ac_value *shape_value(ac_shape shape) {
  ac_value *list = ac_value_list();
  for (int i = 0; i < shape.ndim; i++) list = ac_value_append(list, ac_value_integer(shape.size[i]));
  return list;
}

// Calls a network's build function, and keeps what it returns for as long as `owner`.
static const ac_value *build_network(void *owner, const void *type, const ac_value *options, ac_value *shapes,
                                     ac_builder *builder) {
  shapes = ac_value_set(shapes, "device", ac_value_string(builder->device->name));
  const ac_value *built =
      ac_hold(owner, call_type(type, AC_LIST_OF(options, shapes, ac_value_integer((int64_t)builder->stream))));
  builder->table = built ? ac_value_merge(builder->table, "", ac_value_get(built, "parameters")) : NULL;
  return builder->table ? built : NULL;
}

static ac_value *put_sizes(const char *const *names, const int64_t *sizes, int count, ac_shape grid) {
  ac_value *table = ac_value_table();
  for (int i = 0; i < count; i++) table = ac_value_set(table, names[i], ac_value_integer(sizes[i]));
  return grid.ndim ? ac_value_set(table, "grid", shape_value(grid)) : table;
}

typedef struct {
  ac_processor base;
  const ac_value *built;
} scripted_processor;

static bool build_processor(ac_processor *p, ac_builder *builder) {
  static const char *const names[] = {"in_channels", "out_channels", "cond", "noise"};
  ac_value *shapes =
      put_sizes(names, (int64_t[]){p->in_channels, p->out_channels, p->cond, p->noise}, AC_COUNT(names), p->grid);
  return (((scripted_processor *)p)->built = build_network(p, p->type, p->options, shapes, builder));
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  ac_value *named = ac_value_table();
  if (context.cond) named = ac_table_put(named, "cond", context.cond);
  if (context.noise) named = ac_table_put(named, "noise", context.noise);
  const ac_context *enclosing = ac_lua_enclosing_context;
  ac_lua_enclosing_context = &context;
  const ac_value *arguments = AC_LIST_OF(ac_value_tensor(x), named);
  const ac_value *result = call_member(((scripted_processor *)processor)->built, "map", arguments);
  ac_lua_enclosing_context = enclosing;
  return tensor_of(result);
}

typedef struct {
  ac_encoder base;
  const ac_value *built;
} scripted_encoder;

static bool build_encoder(ac_encoder *encoder, ac_builder *builder) {
  static const char *const names[] = {"inputs",   "outputs",         "in_channels",     "out_channels",
                                      "forcings", "constant_fields", "constant_scalars"};
  ac_frame_shapes s = encoder->shapes;
  int64_t sizes[] = {s.inputs, s.outputs, s.state, s.predicted, s.forcings, s.constants, s.scalars};
  const ac_value *built = build_network(encoder, encoder->type, encoder->options,
                                        put_sizes(names, sizes, AC_COUNT(names), s.grid), builder);
  if (!built) return false;
  ((scripted_encoder *)encoder)->built = built;
  encoder->in_channels = ac_get_integer(built, "in_channels");
  encoder->out_channels = ac_get_integer(built, "out_channels");
  encoder->uses_constants = true;
  const ac_value *grid = ac_value_get(built, "grid");
  encoder->grid.ndim = grid->count;
  for (int i = 0; i < grid->count; i++) encoder->grid.size[i] = grid->items[i]->integer;
  return true;
}

static bool encode(ac_encoder *encoder, const ac_batch *batch, ac_encoded_batch *encoded) {
  const ac_value *parts =
      call_member(((scripted_encoder *)encoder)->built, "encode", AC_LIST_OF(ac_value_object(AC_RECORD, batch)));
  encoded->encoded_inputs = ac_table_tensor(parts, "inputs");
  encoded->encoded_output_fields = ac_table_tensor(parts, "outputs");
  encoded->encoded_info = (ac_value *)ac_value_get(parts, "info");
  if (ac_value_get(parts, "cond")) encoded->global_cond = ac_table_tensor(parts, "cond");
  return parts;
}

static ac_tensor *decode(ac_encoder *encoder, ac_tensor *latent) {
  return tensor_of(call_member(((scripted_encoder *)encoder)->built, "decode", AC_LIST_OF(ac_value_tensor(latent))));
}

static ac_value *frames_value(const ac_value *options, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights) {
  return AC_LIST_OF(options, ac_value_tensor(forecast), ac_value_tensor(truth), ac_value_tensor(weights));
}

static ac_tensor *compute_loss(const ac_loss *loss, const ac_value *options, ac_tensor *forecast, ac_tensor *truth,
                               ac_tensor *weights) {
  return ac_loss_call_function(((const scripted_type *)loss)->function,
                               frames_value(options, forecast, truth, weights));
}

static bool score_cell(const ac_score *score, const ac_value *options, ac_scored_frame cell, double *value) {
  const ac_value *result = call_type(score, frames_value(options, cell.forecast, cell.truth, cell.weights));
  if (result) *value = result->number;
  return result;
}

static ac_fields named_fields(const ac_value *names) {
  ac_fields fields = {ac_array_new(names->count, sizeof(ac_field)), names->count};
  for (int i = 0; fields.items && i < names->count; i++) fields.items[i].name = names->items[i]->string;
  return fields;
}

static bool describe_system(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  const ac_value *described = call_type(simulator, AC_LIST_OF(options));
  if (!described) return false;
  const ac_value *axes = ac_value_get(described, "axes");
  *system = (ac_system){.rank = axes->count,
                        .fields = named_fields(ac_value_get(described, "fields")),
                        .scalars = named_fields(ac_value_get(described, "scalars")),
                        .frame_spacing = ac_get_number(described, "frame_spacing")};
  for (int i = 0; i < axes->count; i++) {
    system->axes[i].name = axes->items[i]->string;
    system->axes[i].length = ac_get_number(described, "length");
  }
  const ac_value *boundary = ac_value_get(described, "boundary"), *vector = ac_value_get(described, "vector");
  system->has_boundary = boundary != NULL;
  if (boundary) system->boundary = ac_boundary_of_code(boundary->integer);
  for (int i = 0; vector && i < axes->count; i++) system->vector[i] = vector->items[i]->string;
  return system->fields.items && system->scalars.items;
}

static bool copy_out(float *to, const ac_tensor *x) {
  const float *values = ac_to_host(x, AC_FLOAT32);
  if (values && ac_tensor_count(x)) memcpy(to, values, (size_t)ac_tensor_count(x) * sizeof *to);
  return values;
}

static ac_simulation_outcome simulate(const ac_simulator *simulator, const ac_simulation *simulation) {
  const ac_value *made = call_type(simulator, AC_LIST_OF(simulation->options, ac_value_integer(simulation->index + 1),
                                                         ac_value_integer((int64_t)simulation->stream)));
  return made && copy_out(simulation->frames, ac_table_tensor(made, "frames")) &&
                 copy_out(simulation->scalars, ac_table_tensor(made, "scalars"))
             ? AC_SIMULATION_KEPT
             : AC_SIMULATION_FAILED;
}

static const ac_option processor_options[] = {AC_PROCESSOR_OPTIONS, {0}};
static const ac_option simulator_options[] = {AC_SIMULATOR_OPTIONS("32", "32"), {0}};

// The component's own options, then those of `common` that it does not declare itself.
static const ac_option *make_schema(lua_State *L, void *owner, const ac_value *declared, const ac_option *common) {
  static const char *const types[] = {"boolean", "integer", "number", "string"}; // in the order of ac_option_type
  ac_option *schema = ac_lua_need(L, ac_hold(owner, ac_array_new(declared->count + 8, sizeof *schema)));
  int count = declared->count;
  for (int i = 0; i < count; i++) {
    const ac_value *entry = declared->items[i], *choices = ac_value_get(entry, "choices"),
                   *fallback = ac_value_get(entry, "default");
    int type = ac_names_find(AC_NAMES(types, AC_COUNT(types)), ac_get_string(entry, "type"));
    schema[i] = (ac_option){.name = ac_get_string(entry, "name"),
                            .type = type < 0 ? AC_OPTION_CUSTOM : (ac_option_type)type,
                            .fallback = fallback ? ac_lua_need(L, ac_hold(owner, ac_value_to_json(fallback))) : NULL,
                            .help = ac_get_string(entry, "help"),
                            .required = ac_get_boolean(entry, "required"),
                            .list = ac_get_boolean(entry, "list")};
    if (ac_value_get(entry, "min"))
      schema[i].range = (ac_range){.low = ac_get_number(entry, "min"), .high = ac_get_number(entry, "max")};
    const char **names =
        choices ? ac_lua_need(L, ac_hold(owner, ac_array_new(choices->count + 1, sizeof *names))) : NULL;
    for (int k = 0; names && k < choices->count; k++) names[k] = choices->items[k]->string;
    schema[i].choices = names;
    if (fallback)
      ac_lua_need(L, ac_option_check(&schema[i], fallback, ac_phrase("options.%s.default", schema[i].name)));
  }
  for (; common && common->name; common++)
    if (ac_names_find(AC_NAMES(schema, count), common->name) < 0) schema[count++] = *common;
  return schema;
}

// register { kind, name, help, options, members, call }
static int register_component(lua_State *L) {
  static void *all_types; // a model may outlive its type's place in the registry, so none is freed
  if (!all_types) all_types = ac_retain(ac_lua_need(L, ac_object_new(1, NULL)));
  scripted_type *type = ac_lua_need(L, ac_object_new(sizeof *type, NULL));
  const ac_value *given = ac_lua_need(L, ac_hold(type, ac_lua_value(L, 1, "register")));
  const char *kind = ac_get_string(given, "kind");
  int64_t members = ac_get_integer(given, "members");
  const ac_option *common = NULL;
  if (strcmp(kind, "processor") == 0) {
    type->as.processor = (ac_processor_type){.bytes = sizeof(scripted_processor), .build = build_processor, .map = map};
    common = processor_options;
  } else if (strcmp(kind, "encoder") == 0) {
    type->as.encoder = (ac_encoder_type){
        .bytes = sizeof(scripted_encoder), .build = build_encoder, .encode = encode, .decode = decode};
  } else if (strcmp(kind, "loss") == 0) {
    type->as.loss = (ac_loss){.least_members = members, .compute = compute_loss, .scripted = true};
  } else if (strcmp(kind, "score") == 0) {
    double ideal = ac_value_get(given, "ideal") ? ac_get_number(given, "ideal") : NAN;
    type->as.score = (ac_score){.least_members = members, .from_cell = score_cell, .ideal = ideal};
  } else {
    type->as.simulator = (ac_simulator){.serial = true, .describe = describe_system, .run = simulate};
    common = simulator_options;
  }
  type->as.component = (ac_component){.name = ac_get_string(given, "name"),
                                      .kind = kind,
                                      .help = ac_get_string(given, "help"),
                                      .options = make_schema(L, type, ac_value_get(given, "options"), common)};
  type->function = ac_value_get(given, "call")->object;
  return ac_lua_require(L, ac_hold(all_types, type) && ac_registry_add(&type->as.component)), 0;
}

// set_code(kind, name, digest), of a component that was registered from Lua.
static int set_code(lua_State *L) {
  ac_component *component = ac_lua_need(L, ac_registry_find(ac_lua_string(L, 1, "kind"), ac_lua_string(L, 2, "name")));
  snprintf(component->code, sizeof component->code, "%s", ac_lua_string(L, 3, "digest"));
  return 0;
}

void ac_lua_open_components(lua_State *L) {
  static const luaL_Reg functions[] = {{"register", register_component}, {"set_code", set_code}, {0}};
  ac_lua_set_functions(L, functions);
}
