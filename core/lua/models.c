// Models, their rollouts, and scores.
#include "core/base/digest.h"
#include "core/base/log.h"
#include "core/lua/bind.h"
#include "core/model/checkpoint.h"
#include "core/model/members.h"
#include "core/score/score.h"

static ac_model *check_model(lua_State *L) { return ac_lua_check(L, 1, &ac_model_class); }

static const ac_batch *check_batch(lua_State *L, int index) {
  const ac_record *record = ac_lua_test(L, index, &ac_record_class);
  if (!record) ac_lua_mismatch(L, index, "batch", "a Batch");
  if (record->type != &ac_batch_type)
    ac_lua_refuse(L, "batch: expected a Batch, got a %s%s", record->type->name,
                  record->type == &ac_sample_type ? "; ac.collate { sample } makes one" : "");
  return (const ac_batch *)record;
}

static int load(lua_State *L) {
  static const ac_option schema[] = {{.name = "device", .type = AC_OPTION_STRING},
                                     {.name = "other_grid", .type = AC_OPTION_BOOLEAN},
                                     {.name = "other_code", .type = AC_OPTION_BOOLEAN},
                                     {.name = "processor", .type = AC_OPTION_CUSTOM},
                                     {0}};
  const ac_value *options = ac_lua_options(L, 2, schema, "load");
  ac_device *device = ac_lua_device(L, options);
  static const ac_option list = {.name = "", .type = AC_OPTION_STRING, .list = true, .check = ac_checkpoints_check};
  const ac_value *paths = lua_istable(L, 1) ? ac_option_check(&list, ac_lua_value(L, 1, "path"), "path")
                                            : ac_value_string(ac_lua_string(L, 1, "path"));
  ac_model *model = ac_lua_need(L, ac_checkpoints_load(paths, ac_value_get(options, "processor"), device));
  for (int i = 0; i <= model->other_count; i++)
    ac_model_of_member(model, i)->other_grid = ac_get_boolean(options, "other_grid");
  return ac_lua_push(L, &ac_model_class, model);
}

static int save(lua_State *L) {
  const ac_model *model = check_model(L);
  if (model->other_count) ac_lua_refuse(L, "save: a checkpoint holds one model, and this has several; load each alone");
  if (!model->statistics) ac_lua_refuse(L, "save: the model has no statistics yet");
  return ac_lua_require(L, ac_checkpoint_save(ac_lua_path(L, 2, "path"), model, model->parameters, 0, NULL)), 0;
}

static int encode(lua_State *L) { return ac_lua_push_record(L, ac_model_encode(check_model(L), check_batch(L, 2))); }

static int decode(lua_State *L) {
  const ac_record *encoded = ac_lua_test(L, 3, &ac_record_class);
  if (!lua_isnoneornil(L, 3) && (!encoded || encoded->type != &ac_encoded_batch_type))
    ac_lua_mismatch(L, 3, "encoded", "the EncodedBatch that model:encode gave");
  return ac_lua_push_tensor(L, ac_model_decode(check_model(L), ac_lua_tensor(L, 2), (const ac_encoded_batch *)encoded));
}

static int parameters(lua_State *L) { return ac_lua_push_value(L, check_model(L)->parameters); }
static int get_processor(lua_State *L) {
  ac_processor *processor = check_model(L)->processor;
  return processor ? ac_lua_push_processor(L, processor) : 0;
}

static int get_encoder(lua_State *L) {
  const ac_model *model = check_model(L);
  return ac_lua_push_encoder(L, model->autoencoder ? model->autoencoder : model->encoder);
}

static int get_architecture(lua_State *L) { return ac_lua_push_value(L, check_model(L)->architecture); }
static int get_layout(lua_State *L) { return ac_lua_push_value(L, check_model(L)->layout->description); }
static int get_device(lua_State *L) { return lua_pushstring(L, check_model(L)->device->name), 1; }
static int get_count(lua_State *L) { return lua_pushinteger(L, ac_parameters_count(check_model(L)->parameters)), 1; }

static int get_statistics(lua_State *L) {
  const ac_value *statistics = check_model(L)->statistics;
  return statistics ? ac_lua_push_value(L, statistics) : 0;
}

static int get_calibration(lua_State *L) {
  const ac_value *calibration = check_model(L)->calibration;
  return calibration ? ac_lua_push_value(L, calibration) : 0;
}

static const ac_value *check_function(const ac_value *value, const char *path) {
  return value->kind == AC_FUNCTION
             ? value
             : ac_refuse("%s: expected a function of the lead, got %s", path, ac_value_describe(value));
}

static const ac_option rollout_options[] = {
    {.name = "leads", .type = AC_OPTION_INTEGER, AC_RANGE(1, 1e12)},
    {.name = "members", .type = AC_OPTION_INTEGER, .fallback = "1", AC_RANGE(1, 1e6)},
    {.name = "seed", .type = AC_OPTION_INTEGER},
    {.name = "stride", .type = AC_OPTION_INTEGER, AC_AT_LEAST(1)},
    {.name = "teacher_forcing", .type = AC_OPTION_NUMBER, .fallback = "0", AC_RANGE(0, 1)},
    {.name = "forcings", .type = AC_OPTION_CUSTOM, .check = check_function},
    AC_PERTURB_OPTION,
    {0},
};

static uint64_t digest_of(lua_State *L, uint64_t seed, const ac_tensor *x, ac_dtype dtype) {
  if (!ac_tensor_count(x)) return seed;
  return ac_digest(seed, ac_lua_need(L, ac_to_host(x, dtype)), (size_t)ac_tensor_count(x) * ac_dtype_bytes(dtype));
}

// Pushes what the model at index 1 has started from without a seed: a table from digests of origins to those of frames.
static void push_first_frames(lua_State *L) {
  if (!luaL_getsubtable(L, LUA_REGISTRYINDEX, "autocast.first_frames")) luaL_setmetatable(L, "autocast.weak");
  lua_pushvalue(L, 1);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  lua_remove(L, -2);
}

// Noise is keyed by a batch's origin, which a loop that feeds frames back leaves as it was. So only the first frames
// that come from an origin get the seed 0, and with it a run's noise; the seed of any others follows from their values.
static ac_stream unseeded_stream(lua_State *L, const ac_batch *batch) {
  uint64_t origin = (uint64_t)ac_batch_size(batch);
  if (batch->origin) origin = digest_of(L, origin, batch->origin->trajectory, AC_INT64);
  if (batch->origin) origin = digest_of(L, origin, batch->origin->frame, AC_INT64);
  lua_Integer frames = (lua_Integer)digest_of(L, 0, batch->input_fields, AC_FLOAT32);
  push_first_frames(L);
  bool is_new = lua_rawgeti(L, -1, (lua_Integer)origin) == LUA_TNIL;
  bool is_first = is_new || lua_tointeger(L, -1) == frames;
  if (is_new) {
    lua_pushinteger(L, frames);
    lua_rawseti(L, -3, (lua_Integer)origin);
  }
  lua_pop(L, 2);
  return is_first ? 0 : (ac_stream)frames;
}

static ac_stream rollout_stream(lua_State *L, ac_model *model, const ac_batch *batch, const ac_value *options) {
  bool draws = ac_value_get(options, "perturb");
  for (int i = 0; i <= model->other_count; i++) draws = draws || ac_model_is_random(ac_model_of_member(model, i));
  bool is_unseeded = draws && !ac_value_get(options, "seed") && batch->record.shape.ndim == 1;
  return ac_stream_named(is_unseeded ? unseeded_stream(L, batch) : (ac_stream)ac_get_integer(options, "seed"),
                         "rollout");
}

// Without `leads`, it goes as far as the batch's truth, or one call.
static ac_members *begin(lua_State *L, const char *name, int64_t *leads) {
  ac_model *model = check_model(L);
  const ac_batch *batch = check_batch(L, 2);
  const ac_value *options = ac_lua_options(L, 3, rollout_options, name);
  ac_rollout_options settings = {.members = ac_get_integer(options, "members"),
                                 .stride = ac_get_integer(options, "stride"),
                                 .teacher_forcing = ac_get_number(options, "teacher_forcing"),
                                 .stream = rollout_stream(L, model, batch, options),
                                 .perturb = ac_value_get(options, "perturb")};
  if (ac_value_get(options, "forcings")) {
    lua_getfield(L, 3, "forcings");
    settings.forcings = ac_lua_function(L, -1, false);
  }
  bool enabled = ac_tape_enable(false);
  ac_members *rollout = ac_members_new(model, batch, settings);
  ac_tape_enable(enabled);
  ac_lua_need(L, rollout);
  *leads = ac_get_integer(options, "leads");
  if (!*leads) *leads = batch->output_fields->shape.size[1];
  if (!*leads) *leads = model->layout->outputs;
  return rollout;
}

static int roll_out(lua_State *L) {
  int64_t leads = 0;
  ac_members *rollout = begin(L, "rollout", &leads);
  ac_tensor *first = ac_lua_need(L, ac_members_next(rollout));
  ac_tensor *all =
      ac_lua_need(L, ac_empty(ac_shape_splice(first->shape, 2, 2, AC_SHAPE(leads)), first->dtype, first->device));
  for (int64_t lead = 0; lead < leads; lead++) {
    ac_scope scope = ac_scope_enter();
    ac_lua_require(L, ac_copy_into(ac_select(all, 2, lead), lead ? ac_members_next(rollout) : first) &&
                          ac_may_continue("the rollout"));
    ac_scope_leave(scope);
  }
  return ac_lua_push_tensor(L, all);
}

static const ac_class rollout_class = {.name = "rollout"};

static int begin_stream(lua_State *L) {
  int64_t leads = 0;
  ac_lua_push(L, &rollout_class, begin(L, "stream", &leads));
  return lua_pushinteger(L, leads), 2;
}

static int next_frame(lua_State *L) {
  ac_lua_collect(L, true); // the frames that the loop has finished with
  return ac_lua_push_tensor(L, ac_members_next(ac_lua_check(L, 1, &rollout_class)));
}

static const ac_option score_options[] = {
    {.name = "by", .type = AC_OPTION_STRING, .fallback = "[]", .list = true, AC_CHOICES("lead", "channel")},
    {.name = "weights", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
    {.name = "climatology", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
    {0},
};

// A list of scores gives a table of results by name, from one pass over the forecast.
static int score(lua_State *L) {
  static const ac_option several = {
      .name = "", .type = AC_OPTION_COMPONENT, .list = true, .kind = "score", .check = ac_scores_check};
  const ac_value *options = ac_lua_options(L, 4, score_options, "score"), *by = ac_value_get(options, "by");
  bool by_lead = false, by_channel = false;
  for (int i = 0; i < by->count; i++) *(strcmp(by->items[i]->string, "lead") == 0 ? &by_lead : &by_channel) = true;
  bool swapped = by_lead && by_channel && strcmp(by->items[0]->string, "channel") == 0;
  ac_tensor *forecast = ac_lua_tensor(L, 2);
  ac_scored_frame whole = {.forecast = forecast,
                           .truth = ac_lua_tensor(L, 3),
                           .weights = ac_lua_area_weights(L, options, forecast->device),
                           .climatology = ac_table_tensor(options, "climatology")};
  if (lua_type(L, 1) == LUA_TSTRING && strcmp(lua_tostring(L, 1), "rank_histogram") == 0) {
    ac_tensor *ranks = ac_rank_histogram(whole, by_lead, by_channel);
    return ac_lua_push_tensor(L, swapped ? ac_move_axis(ranks, 0, 1) : ranks);
  }
  bool listed = lua_istable(L, 1) && lua_rawlen(L, 1) > 0;
  const ac_value *scores = listed ? ac_option_check(&several, ac_lua_value(L, 1, "score"), "score")
                                  : AC_LIST_OF(ac_lua_component(L, 1, "score"));
  const ac_scorer *scorer = ac_lua_need(L, ac_scorer_of_forecast((ac_scoring){.scores = scores}, whole));
  if (listed) lua_newtable(L);
  for (int i = 0; i < scores->count; i++) {
    const char *name = ac_score_label(scores, i);
    ac_tensor *table = ac_scorer_table(scorer, i, by_lead, by_channel);
    if (by->count)
      ac_lua_push_tensor(L, swapped ? ac_move_axis(table, 0, 1) : table);
    else
      ac_lua_push_table(L, table);
    if (listed) lua_setfield(L, -2, name);
  }
  return 1;
}

// score_traits(name) gives what reports must know of a score, or nothing if there is none of that name.
static int score_traits(lua_State *L) {
  const ac_score *type = ac_registry_find("score", ac_lua_string(L, 1, "score"));
  if (!type) return 0;
  ac_value *traits = ac_set_boolean(ac_value_table(), "unitless", type->is_unitless);
  return ac_lua_push_value(L, ac_set_number(traits, "ideal", type->ideal));
}

// shares_units(model): whether a mean of scores over its fields means anything.
static int shares_units(lua_State *L) {
  const ac_model *model = ac_lua_check(L, 1, &ac_model_class);
  return lua_pushboolean(L, ac_layout_shares_units(model->layout)), 1;
}

static const luaL_Reg methods[] = {{"encode", encode},         {"decode", decode}, {"rollout", roll_out},
                                   {"parameters", parameters}, {"save", save},     {0}};
static const luaL_Reg properties[] = {
    {"processor", get_processor},   {"encoder", get_encoder},         {"architecture", get_architecture},
    {"layout", get_layout},         {"statistics", get_statistics},   {"device", get_device},
    {"parameter_count", get_count}, {"calibration", get_calibration}, {0}};
const ac_class ac_model_class = {.name = "model", .scoped = false, .methods = methods, .properties = properties};

void ac_lua_open_models(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", load},
                                       {"score", score},
                                       {"score_traits", score_traits},
                                       {"shares_units", shares_units},
                                       {"begin_stream", begin_stream},
                                       {"next_frame", next_frame},
                                       {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &ac_model_class);
  ac_lua_add_class(L, &rollout_class);
}
