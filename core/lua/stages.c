// The stages that the Lua package strings together, and what it does between them. Configs arrive here checked.
#include <sys/stat.h>

#include "core/base/log.h"
#include "core/data/gaps.h"
#include "core/lua/bind.h"
#include "core/model/calibration.h"
#include "core/model/checkpoint.h"
#include "core/model/preparation.h"
#include "core/model/rollout_options.h"
#include "core/run/config.h"
#include "core/run/screening.h"
#include "core/run/stage.h"
#include "core/score/evaluate.h"

static int check_config(lua_State *L) { return ac_lua_push_value(L, ac_lua_options(L, 1, ac_config_options, "")); }

// Most functions here take (config, data, model).
typedef struct {
  const ac_value *config;
  ac_data *data;
  ac_model *model;
  int64_t seed;
} inputs;

static inputs check_inputs(lua_State *L) {
  const ac_value *config = ac_lua_options(L, 1, ac_config_options, "");
  return (inputs){.config = config,
                  .data = ac_lua_check(L, 2, &ac_data_class),
                  .model = ac_lua_test(L, 3, &ac_model_class),
                  .seed = ac_get_integer(config, "seed")};
}

static int new_model(lua_State *L) {
  inputs given = check_inputs(L);
  ac_device *device = ac_device_open(ac_lua_string(L, 3, "device"));
  ac_model *model = ac_model_new(given.config, given.data->layout, (ac_stream)given.seed, device);
  ac_lua_require(L, model && ac_model_check_config(model, given.config));
  ac_lua_require(L, ac_transforms_check_data(model->transforms, given.data, given.config));
  return ac_lua_push(L, &ac_model_class, model);
}

// suit(config, data, the processor's stated options)
static int suit(lua_State *L) {
  inputs given = check_inputs(L);
  return ac_lua_push_value(L, ac_model_suit(given.config, ac_lua_value(L, 3, "processor"), given.data->layout));
}

static int unused_constants(lua_State *L) {
  return lua_pushstring(L, ac_model_unused_constants(ac_lua_check(L, 1, &ac_model_class))), 1;
}

// prepare(config, data, model, the autoencoder's weights or nil)
static int prepare(lua_State *L) {
  inputs given = check_inputs(L);
  return ac_lua_require(L, ac_model_prepare(given.model, given.data, given.config, lua_tostring(L, 4))), 0;
}

// forget_zero_floors(model): a model that has just been prepared gets no bounds by default.
static int forget_zero_floors(lua_State *L) {
  ac_model *model = ac_lua_check(L, 1, &ac_model_class);
  ac_value *kept = ac_value_table();
  for (int i = 0; model->statistics && i < model->statistics->count; i++)
    if (strcmp(model->statistics->keys[i], "zero_floor") != 0)
      kept = ac_value_set(kept, model->statistics->keys[i], model->statistics->items[i]);
  ac_lua_require(L, ac_model_set_statistics(model, kept));
  return 0;
}

static int configure(lua_State *L) {
  inputs given = check_inputs(L);
  const ac_value *before = ((ac_model *)ac_lua_check(L, 3, &ac_model_class))->architecture;
  ac_lua_require(L, ac_model_configure(given.model, given.config));
  ac_lua_require(L, ac_drop_stale_calibration(given.model, before, given.model->architecture));
  return 0;
}

static int restore(lua_State *L) {
  return ac_lua_require(L, ac_checkpoint_restore(ac_lua_string(L, 2, "path"), ac_lua_check(L, 1, &ac_model_class))), 0;
}

static int describe_checkpoint(lua_State *L) {
  return ac_lua_push_value(L, ac_checkpoint_describe(ac_lua_string(L, 1, "path")));
}

// load_calibration(model, path)
static int load_calibration(lua_State *L) {
  return ac_lua_require(L, ac_calibration_load(ac_lua_string(L, 2, "path"), ac_lua_check(L, 1, &ac_model_class))), 0;
}

// store_calibration(checkpoint, model): without a model, it is taken out.
static int store_calibration(lua_State *L) {
  const ac_model *model = ac_lua_test(L, 2, &ac_model_class);
  return ac_lua_require(L, ac_checkpoint_calibrate(ac_lua_string(L, 1, "path"), model)), 0;
}

static int same_file(lua_State *L) {
  struct stat a, b;
  bool found = stat(ac_lua_string(L, 1, "path"), &a) == 0 && stat(ac_lua_string(L, 2, "path"), &b) == 0;
  return lua_pushboolean(L, found && a.st_dev == b.st_dev && a.st_ino == b.st_ino), 1;
}

// score_file(config, the forecast's path, the path of scores.csv, rename or nil) gives the sizes and the layout of what
// it scored.
static int score_file(lua_State *L) {
  const ac_value *config = ac_lua_options(L, 1, ac_config_options, "");
  const ac_value *rename = lua_isnoneornil(L, 4) ? NULL : ac_lua_value(L, 4, "rename");
  const ac_stored_forecast *forecast =
      ac_lua_need(L, ac_stored_forecast_open(ac_lua_path(L, 2, "forecast"), ac_value_get(config, "data"), rename));
  ac_lua_require(L, ac_stored_forecast_score(forecast, ac_value_get(config, "evaluate"), ac_get_integer(config, "seed"),
                                             ac_lua_string(L, 3, "path")));
  ac_value *sizes = ac_set_integer(ac_value_table(), "starts", forecast->starts->count);
  sizes = ac_set_integer(ac_set_integer(sizes, "leads", forecast->leads), "members", forecast->members);
  return ac_lua_push_value(L, ac_value_set(sizes, "layout", forecast->data->layout->description));
}

static const ac_class stage_class;

static ac_stage *check_stage(lua_State *L) { return ac_lua_check(L, 1, &stage_class); }

// plan_stage(config, data, model, name, the calibrate stage that will have run by then or nil)
static int plan_stage(lua_State *L) {
  inputs given = check_inputs(L);
  const char *name = ac_lua_string(L, 4, "stage");
  const ac_stage *calibration = ac_lua_test(L, 5, &stage_class);
  return ac_lua_push(L, &stage_class, ac_stage_plan(name, given.config, given.data, given.model, calibration));
}

// screen(config, data, model, whether it is new, the model that it is fine-tuned from or nil, whether empty frames are
// used like any other, stage, ...)
static int screen(lua_State *L) {
  enum { FIRST_STAGE = 7 };
  inputs given = check_inputs(L);
  int count = AC_MAX(0, lua_gettop(L) - FIRST_STAGE + 1);
  ac_stage **stages = ac_lua_need(L, ac_array_new(count, sizeof(ac_stage *)));
  for (int i = 0; i < count; i++) stages[i] = ac_lua_check(L, FIRST_STAGE + i, &stage_class);
  ac_screening screening = {.stages = stages,
                            .count = count,
                            .data = given.data,
                            .model = given.model,
                            .is_new = lua_toboolean(L, 4),
                            .source = ac_lua_test(L, 5, &ac_model_class),
                            .from_checkpoint = ac_value_get(given.config, "checkpoint") != NULL};
  given.data->empty_frames->are_used = lua_toboolean(L, 6);
  if (screening.is_new) ac_lua_require(L, ac_model_check_statistics_file(given.config, given.data));
  ac_lua_require(L, ac_screen_stages(&screening));
  return 0;
}

static int stage_sizes(lua_State *L) {
  const ac_stage *stage = check_stage(L);
  return ac_lua_push_value(L, stage->type->sizes(stage));
}

// starts(most) gives phrases for the first and last few of its starts: dates, or frames counted from 1.
static int stage_starts(lua_State *L) {
  const ac_ensemble *ensemble = check_stage(L)->ensemble;
  int64_t most = ac_lua_integer(L, 2, "most"), count = ensemble ? ensemble->starts->count : 0;
  ac_value *list = ac_value_list();
  for (int64_t i = 0; i < count; i++) {
    if (count > most && i == most / 2) {
      list = ac_value_append(list, ac_value_string("..."));
      i = count - most / 2;
    }
    list = ac_value_append(list, ac_value_string(ac_start_describe(ensemble->data, ensemble->starts->items[i])));
  }
  return ac_lua_push_value(L, list);
}

static int stage_settled(lua_State *L) { return ac_lua_push_value(L, check_stage(L)->settled); }

// What it reads beside the data.
static int stage_files(lua_State *L) {
  const ac_value *files = check_stage(L)->files;
  return ac_lua_push_value(L, files ? files : ac_value_list());
}

static int stage_footprint(lua_State *L) {
  const ac_stage *stage = check_stage(L);
  int64_t ranks = ac_lua_integer(L, 2, "ranks");
  double capacity = ac_lua_number(L, 3, "capacity");
  return ac_lua_push_value(L, stage->type->footprint(stage, ranks, capacity));
}

static int stage_estimate(lua_State *L) {
  ac_stage *stage = check_stage(L);
  double seconds = 0;
  ac_lua_require(L, stage->type->estimate(stage, &seconds));
  lua_pushnumber(L, seconds);
  return 1;
}

static int stage_resume(lua_State *L) {
  ac_stage *stage = check_stage(L);
  if (stage->type->resume) ac_lua_require(L, stage->type->resume(stage, ac_lua_string(L, 2, "folder")));
  return 0;
}

// extend(the step that it went on from, the steps that it had aimed at until then)
static int stage_extend(lua_State *L) {
  ac_stage *stage = check_stage(L);
  int64_t from = ac_lua_integer(L, 2, "from"), earlier_steps = ac_lua_integer(L, 3, "steps");
  if (stage->type->extend) stage->type->extend(stage, from, earlier_steps);
  return 0;
}

static int stage_run(lua_State *L) {
  ac_stage *stage = check_stage(L);
  ac_stage_output output = {.path = ac_lua_string(L, 2, "path"),
                            .key = ac_lua_string(L, 3, "key"),
                            .started = ac_lua_number(L, 4, "started")};
  if (stage->doubt) ac_finding("%s", stage->doubt);
  ac_lua_require(L, stage->type->run(stage, output));
  return 0;
}

// avoid(empty frames, as empty_frames gave them): plans it again without those.
static int stage_avoid(lua_State *L) {
  ac_stage *stage = check_stage(L);
  const ac_data *data = stage->data;
  const ac_value *runs = ac_lua_value(L, 2, "frames");
  int slots = data->layout->predicted.count + data->layout->roles[AC_FORCINGS].count;
  // What does not fit is from other data, which the run is about to be refused for.
  for (int i = 0; i < runs->count; i++) {
    if (runs->items[i]->count != 4) continue;
    const ac_value *const *run = (const ac_value *const *)runs->items[i]->items;
    int64_t trajectory = run[0]->integer - 1, slot = run[3]->integer - 1;
    if (trajectory < 0 || trajectory >= data->source->trajectories || slot < 0 || slot >= slots) continue;
    int64_t last = AC_MIN(run[2]->integer, data->source->lengths[trajectory]);
    for (int64_t frame = AC_MAX(run[1]->integer, 1); frame <= last; frame++)
      ac_lua_require(L, ac_data_note_empty(data, (ac_start){trajectory, frame - 1}, (int)slot));
  }
  ac_lua_require(L, ac_stage_refresh(stage));
  return 0;
}

// The data's empty frames that are known, as runs { trajectory, first, last, channel } counted from 1.
static int stage_empty_frames(lua_State *L) {
  const ac_data *data = check_stage(L)->data;
  ac_value *runs = ac_value_list();
  for (ac_start at = {0}; data->empty_frames->slots && at.trajectory < data->source->trajectories; at.trajectory++) {
    int64_t length = data->source->lengths[at.trajectory];
    for (at.frame = 0; at.frame < length;) {
      int64_t first = at.frame;
      int slot = ac_data_empty_slot(data, at);
      while (at.frame < length && ac_data_empty_slot(data, at) == slot) at.frame++;
      if (slot < 0) continue;
      runs = ac_value_append(runs, AC_LIST_OF(ac_value_integer(at.trajectory + 1), ac_value_integer(first + 1),
                                              ac_value_integer(at.frame), ac_value_integer(slot + 1)));
    }
  }
  return ac_lua_push_value(L, runs);
}

static const luaL_Reg stage_methods[] = {{"avoid", stage_avoid},
                                         {"empty_frames", stage_empty_frames},
                                         {"sizes", stage_sizes},
                                         {"starts", stage_starts},
                                         {"settled", stage_settled},
                                         {"files", stage_files},
                                         {"footprint", stage_footprint},
                                         {"estimate", stage_estimate},
                                         {"resume", stage_resume},
                                         {"extend", stage_extend},
                                         {"run", stage_run},
                                         {0}};
static const ac_class stage_class = {.name = "stage", .scoped = false, .methods = stage_methods};

void ac_lua_open_stages(lua_State *L) {
  static const luaL_Reg functions[] = {{"check_config", check_config},
                                       {"model", new_model},
                                       {"suit", suit},
                                       {"unused_constants", unused_constants},
                                       {"prepare", prepare},
                                       {"configure", configure},
                                       {"forget_zero_floors", forget_zero_floors},
                                       {"restore", restore},
                                       {"describe_checkpoint", describe_checkpoint},
                                       {"plan_stage", plan_stage},
                                       {"screen", screen},
                                       {"load_calibration", load_calibration},
                                       {"store_calibration", store_calibration},
                                       {"same_file", same_file},
                                       {"score_file", score_file},
                                       {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &stage_class);
}
