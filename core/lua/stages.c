// The config's schema, and the stages that the Lua package strings together. Configs arrive here checked.
#include <sys/stat.h>

#include "core/forecast/forecast.h"
#include "core/lua/bind.h"
#include "core/model/checkpoint.h"
#include "core/model/preparation.h"
#include "core/score/calibrate.h"
#include "core/score/evaluate.h"
#include "core/train/fit.h"
#include "core/train/footprint.h"

static const ac_value *check_path(const ac_value *value, const char *path) {
  return *value->string ? value : ac_refuse("%s: expected a path, got an empty string", path);
}

const ac_option ac_config_options[] = {
    {.name = "output",
     .type = AC_OPTION_STRING,
     .help = "the run folder; by default runs/<config name>",
     .check = check_path},
    {.name = "seed",
     .type = AC_OPTION_INTEGER,
     .fallback = "0",
     .help = "chooses the first weights, the order of the data and all noise"},
    {.name = "device",
     .type = AC_OPTION_STRING,
     .fallback = "\"auto\"",
     .help = "where to compute: auto, cpu, cuda or cuda:N"},
    AC_LUA_PRECISION_OPTION,
    {.name = "data",
     .type = AC_OPTION_TABLE,
     .help = "what to learn from or to forecast",
     .required = true,
     .members = ac_data_options},
    AC_MODEL_OPTIONS,
    {.name = "checkpoint",
     .type = AC_OPTION_STRING,
     .help = "a saved model, in place of encoder, processor and train; several take the members in turn",
     .list = true,
     .check = ac_checkpoints_check},
    {.name = "autoencoder",
     .type = AC_OPTION_TABLE,
     .help = "trains the encoder on its own first, with the keys of train",
     .members = ac_train_options},
    {.name = "train", .type = AC_OPTION_TABLE, .help = "the training stage", .members = ac_train_options},
    {.name = "use",
     .type = AC_OPTION_STRING,
     .fallback = "\"best\"",
     .help = "the weights that later stages use",
     AC_CHOICES("best", "last")},
    {.name = "calibrate",
     .type = AC_OPTION_TABLE,
     .help = "fits interval margins and a spread inflation on the valid part",
     .members = ac_calibrate_options},
    {.name = "evaluate",
     .type = AC_OPTION_TABLE,
     .help = "scores an ensemble on the test part",
     .members = ac_evaluate_options},
    {.name = "forecast",
     .type = AC_OPTION_TABLE,
     .help = "writes an ensemble to forecast.nc",
     .members = ac_forecast_options},
    {.name = "report",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "writes report.html and figures/ at the end of a run"},
    {.name = "job",
     .type = AC_OPTION_TABLE,
     .help = "what `autocast submit` asks Slurm for",
     .members = ac_job_options,
     .check = ac_lua_check_job},
    {.name = "sweep",
     .type = AC_OPTION_CUSTOM,
     .help = "runs every combination; keys are written as in overrides, but not output or job",
     .takes = "lists of values by key, as in { seed = { 1, 2 } }"},
    {0},
};

static int check_config(lua_State *L) { return ac_lua_push_value(L, ac_lua_options(L, 1, ac_config_options, "")); }

// Most functions here take (config, data, model).
typedef struct {
  const ac_value *config;
  ac_data *data;
  ac_model *model;
  int64_t seed;
} job;

static job check_job(lua_State *L) {
  const ac_value *config = ac_lua_options(L, 1, ac_config_options, "");
  return (job){.config = config,
               .data = ac_lua_check(L, 2, &ac_data_class),
               .model = ac_lua_test(L, 3, &ac_model_class),
               .seed = ac_get_integer(config, "seed")};
}

static int new_model(lua_State *L) {
  job j = check_job(L);
  ac_device *device = ac_device_open(ac_lua_string(L, 3, "device"));
  ac_model *model = ac_model_new(j.config, j.data->layout, (ac_stream)j.seed, device);
  ac_lua_require(L, model && ac_model_check_config(model, j.config));
  return ac_lua_push(L, &ac_model_class, model);
}

static int unused_constants(lua_State *L) {
  return lua_pushstring(L, ac_model_unused_constants(ac_lua_check(L, 1, &ac_model_class))), 1;
}

// prepare(config, data, model, the autoencoder's weights or nil)
static int prepare(lua_State *L) {
  job j = check_job(L);
  return ac_lua_require(L, ac_model_prepare(j.model, j.data, j.config, lua_tostring(L, 4))), 0;
}

static int configure(lua_State *L) {
  job j = check_job(L);
  return ac_lua_require(L, ac_model_configure(j.model, j.config)), 0;
}

static int restore(lua_State *L) {
  return ac_lua_require(L, ac_checkpoint_restore(ac_lua_string(L, 2, "path"), ac_lua_check(L, 1, &ac_model_class))), 0;
}

static int describe_checkpoint(lua_State *L) {
  return ac_lua_push_value(L, ac_checkpoint_describe(ac_lua_string(L, 1, "path")));
}

static const ac_class trainer_class, calibrator_class, evaluation_class, forecast_class;

static ac_trainer *check_trainer(lua_State *L) { return ac_lua_check(L, 1, &trainer_class); }

static int plan_train(lua_State *L) {
  job j = check_job(L);
  const ac_value *options = ac_value_get(j.config, j.model->processor ? "train" : "autoencoder");
  return ac_lua_push(L, &trainer_class, ac_trainer_new(j.model, j.data, options, j.seed));
}

static int trainer_resume(lua_State *L) {
  return ac_lua_require(L, ac_trainer_resume(check_trainer(L), ac_lua_string(L, 2, "folder"))), 0;
}

static int trainer_run(lua_State *L) {
  return ac_lua_require(L, ac_trainer_run(check_trainer(L), ac_lua_string(L, 2, "folder"),
                                          ac_lua_number(L, 3, "started"), ac_lua_string(L, 4, "key"))),
         0;
}

static int trainer_step(lua_State *L) {
  double loss = 0, rate = 0;
  ac_lua_require(L, ac_trainer_step(check_trainer(L), &loss, &rate));
  return lua_pushnumber(L, loss), 1;
}

static ac_value *put_integer(ac_value *table, const char *key, int64_t value) {
  return ac_value_set(table, key, ac_value_integer(value));
}

static int trainer_sizes(lua_State *L) {
  const ac_trainer *trainer = check_trainer(L);
  ac_value *sizes = put_integer(put_integer(ac_value_table(), "steps", trainer->steps), "step", trainer->step);
  sizes = ac_value_set(sizes, "fitted", ac_value_boolean(ac_model_is_fitted(trainer->model)));
  sizes = put_integer(sizes, "windows", trainer->training->sequence->length);
  sizes = put_integer(sizes, "valid_windows", trainer->validation ? trainer->validation->sequence->length : 0);
  return ac_lua_push_value(L, put_integer(sizes, "validate_every", trainer->validate_every));
}

static ac_value *put_number(ac_value *table, const char *key, double value) {
  return ac_value_set(table, key, ac_value_number(value));
}

// A stage's `needs` takes the number of ranks and the memory of each, and gives the least bytes of each part.
static int trainer_needs(lua_State *L) {
  ac_training_footprint n;
  ac_lua_require(
      L, ac_trainer_footprint(check_trainer(L), ac_lua_integer(L, 2, "ranks"), ac_lua_number(L, 3, "room"), &n));
  ac_value *needs = put_number(put_number(ac_value_table(), "weights", n.weights), "batch", n.batch);
  needs = put_number(put_number(needs, "activations", n.activations), "latents", n.latents);
  return ac_lua_push_value(L, put_number(put_number(needs, "last", n.last), "best", n.best));
}

static ac_value *ensemble_needs(lua_State *L, const ac_ensemble *ensemble) {
  double weights = (double)ac_parameters_count(ensemble->model->parameters) * sizeof(float);
  return put_number(put_number(ac_value_table(), "weights", weights), "rollouts",
                    ac_ensemble_bytes(ensemble, ac_lua_integer(L, 2, "ranks")));
}

static ac_value *ensemble_sizes(const ac_ensemble *ensemble) {
  ac_value *sizes =
      put_integer(put_integer(ac_value_table(), "starts", ensemble->starts->count), "leads", ensemble->leads);
  return put_integer(sizes, "members", ensemble->members);
}

static int time_ensemble(lua_State *L, const ac_ensemble *ensemble) {
  double seconds = 0;
  ac_lua_require(L, ac_ensemble_estimate(ensemble, &seconds));
  return lua_pushnumber(L, seconds), 1;
}

// A stage's `run` takes (path, key, started, config).
static const ac_progress_file *check_progress_file(lua_State *L, ac_progress_file *progress) {
  const ac_value *limit =
      ac_value_get(ac_value_get(ac_lua_options(L, 5, ac_config_options, ""), "train"), "time_limit");
  *progress =
      (ac_progress_file){.path = ac_text("%s.progress", ac_lua_string(L, 2, "path")),
                         .key = ac_lua_string(L, 3, "key"),
                         .deadline = limit ? ac_lua_number(L, 4, "started") + ac_duration_seconds(limit) : INFINITY,
                         .save_every = 30};
  ac_lua_require(L, progress->path);
  return progress;
}

static ac_calibrator *check_calibrator(lua_State *L) { return ac_lua_check(L, 1, &calibrator_class); }

static int plan_calibrate(lua_State *L) {
  job j = check_job(L);
  const ac_value *like = ac_value_get(j.config, ac_value_get(j.config, "evaluate") ? "evaluate" : "forecast");
  return ac_lua_push(L, &calibrator_class,
                     ac_calibrator_plan(j.model, j.data, ac_value_get(j.config, "calibrate"), like, j.seed));
}

static int calibrator_run(lua_State *L) {
  const ac_progress_file *progress = check_progress_file(L, &(ac_progress_file){0});
  return ac_lua_require(L, ac_calibrator_run(check_calibrator(L), ac_lua_string(L, 2, "path"), progress)), 0;
}
static int calibrator_estimate(lua_State *L) { return time_ensemble(L, check_calibrator(L)->ensemble); }
static int calibrator_options(lua_State *L) { return ac_lua_push_value(L, check_calibrator(L)->options); }

static int calibrator_sizes(lua_State *L) {
  const ac_calibrator *calibrator = check_calibrator(L);
  ac_value *sizes = put_integer(ensemble_sizes(calibrator->ensemble), "bytes", (int64_t)calibrator->bytes);
  return ac_lua_push_value(L, put_integer(sizes, "kept", calibrator->kept));
}

static int calibrator_needs(lua_State *L) {
  const ac_calibrator *calibrator = check_calibrator(L);
  double margins = calibrator->ensemble->model->device == ac_cpu() ? calibrator->bytes : 0; // they are on the host
  return ac_lua_push_value(L, put_number(ensemble_needs(L, calibrator->ensemble), "margins", margins));
}

// load_calibration(model, path)
static int load_calibration(lua_State *L) {
  return ac_lua_require(L, ac_calibration_load(ac_lua_string(L, 2, "path"), ac_lua_check(L, 1, &ac_model_class))), 0;
}

// store_calibration(checkpoint, model): without a model, it is taken out.
static int store_calibration(lua_State *L) {
  const ac_model *model = ac_lua_test(L, 2, &ac_model_class);
  return ac_lua_require(L, ac_checkpoint_calibrate(ac_lua_string(L, 1, "path"), model ? model->calibration : NULL)), 0;
}

static int same_file(lua_State *L) {
  struct stat a, b;
  bool found = stat(ac_lua_string(L, 1, "path"), &a) == 0 && stat(ac_lua_string(L, 2, "path"), &b) == 0;
  return lua_pushboolean(L, found && a.st_dev == b.st_dev && a.st_ino == b.st_ino), 1;
}

static ac_evaluation *check_evaluation(lua_State *L) { return ac_lua_check(L, 1, &evaluation_class); }

static int plan_evaluate(lua_State *L) {
  job j = check_job(L);
  return ac_lua_push(L, &evaluation_class,
                     ac_evaluation_plan(j.model, j.data, ac_value_get(j.config, "evaluate"), j.seed));
}

static int evaluation_run(lua_State *L) {
  const ac_progress_file *progress = check_progress_file(L, &(ac_progress_file){0});
  return ac_lua_require(L, ac_evaluation_run(check_evaluation(L), ac_lua_string(L, 2, "path"), progress)), 0;
}
static int evaluation_estimate(lua_State *L) { return time_ensemble(L, check_evaluation(L)->ensemble); }
static int evaluation_sizes(lua_State *L) {
  return ac_lua_push_value(L, ensemble_sizes(check_evaluation(L)->ensemble));
}
static int evaluation_needs(lua_State *L) {
  return ac_lua_push_value(L, ensemble_needs(L, check_evaluation(L)->ensemble));
}
static int evaluation_scores(lua_State *L) { return ac_lua_push_value(L, check_evaluation(L)->scores); }

// score_file(config, the forecast's path, the path of scores.csv) gives the sizes and the layout of what it scored.
static int score_file(lua_State *L) {
  const ac_value *config = ac_lua_options(L, 1, ac_config_options, "");
  const ac_stored_forecast *forecast =
      ac_lua_need(L, ac_stored_forecast_open(ac_lua_path(L, 2, "forecast"), ac_value_get(config, "data")));
  ac_lua_require(L, ac_stored_forecast_score(forecast, ac_value_get(config, "evaluate"), ac_get_integer(config, "seed"),
                                             ac_lua_string(L, 3, "path")));
  ac_value *sizes = put_integer(ac_value_table(), "starts", forecast->starts->count);
  sizes = put_integer(put_integer(sizes, "leads", forecast->leads), "members", forecast->members);
  return ac_lua_push_value(L, ac_value_set(sizes, "layout", forecast->data->layout->description));
}

static ac_ensemble *check_forecast(lua_State *L) { return ac_lua_check(L, 1, &forecast_class); }

// The terms and levels that a forecast will have, after the calibrate stage at `index` if there is one. Maybe NULL.
static const ac_value *coming_calibration(lua_State *L, int index, const ac_model *model) {
  const ac_calibrator *coming = ac_lua_test(L, index, &calibrator_class);
  if (!coming) return model->calibration;
  return ac_lua_need(
      L, ac_value_set(ac_calibration_terms(coming->ensemble), "levels", ac_value_get(coming->options, "levels")));
}

// A fourth argument is the calibrate stage that will have run by then.
static int plan_forecast(lua_State *L) {
  job j = check_job(L);
  const ac_value *options = ac_value_get(j.config, "forecast");
  ac_ensemble *ensemble = ac_lua_need(L, ac_forecast_plan(j.model, j.data, options, j.seed));
  ac_lua_require(L, ac_forecast_check(ensemble, options, coming_calibration(L, 4, j.model)));
  return ac_lua_push(L, &forecast_class, ensemble);
}

static int forecast_run(lua_State *L) {
  const ac_progress_file *progress = check_progress_file(L, &(ac_progress_file){0});
  const ac_value *options = ac_value_get(ac_lua_options(L, 5, ac_config_options, ""), "forecast");
  return ac_lua_require(L, ac_forecast_write(check_forecast(L), options, ac_lua_string(L, 2, "path"), progress)), 0;
}
static int forecast_estimate(lua_State *L) { return time_ensemble(L, check_forecast(L)); }
static int forecast_sizes(lua_State *L) { return ac_lua_push_value(L, ensemble_sizes(check_forecast(L))); }

static int forecast_needs(lua_State *L) { return ac_lua_push_value(L, ensemble_needs(L, check_forecast(L))); }

// bytes(config, the calibrate stage or nil) gives the size of the file.
static int forecast_bytes(lua_State *L) {
  const ac_ensemble *ensemble = check_forecast(L);
  const ac_value *options = ac_value_get(ac_lua_options(L, 2, ac_config_options, ""), "forecast");
  return lua_pushnumber(L, ac_forecast_bytes(ensemble, options, coming_calibration(L, 3, ensemble->model))), 1;
}

static int forecast_files(lua_State *L) {
  const ac_source *source = check_forecast(L)->data->forcing_source;
  return ac_lua_push_value(L, source ? source->files : ac_value_list());
}

static const luaL_Reg trainer_methods[] = {{"resume", trainer_resume}, {"run", trainer_run},     {"step", trainer_step},
                                           {"sizes", trainer_sizes},   {"needs", trainer_needs}, {0}};
static const luaL_Reg calibrator_methods[] = {{"run", calibrator_run},         {"estimate", calibrator_estimate},
                                              {"sizes", calibrator_sizes},     {"needs", calibrator_needs},
                                              {"options", calibrator_options}, {0}};
static const luaL_Reg evaluation_methods[] = {{"run", evaluation_run},       {"estimate", evaluation_estimate},
                                              {"sizes", evaluation_sizes},   {"needs", evaluation_needs},
                                              {"scores", evaluation_scores}, {0}};
static const luaL_Reg forecast_methods[] = {{"run", forecast_run},
                                            {"estimate", forecast_estimate},
                                            {"sizes", forecast_sizes},
                                            {"needs", forecast_needs},
                                            {"bytes", forecast_bytes},
                                            {"files", forecast_files},
                                            {0}};
static const ac_class trainer_class = {.name = "trainer", .scoped = false, .methods = trainer_methods};
static const ac_class calibrator_class = {.name = "calibrator", .scoped = false, .methods = calibrator_methods};
static const ac_class evaluation_class = {.name = "evaluation", .scoped = false, .methods = evaluation_methods};
static const ac_class forecast_class = {.name = "forecast", .scoped = false, .methods = forecast_methods};

void ac_lua_open_stages(lua_State *L) {
  static const luaL_Reg functions[] = {{"check_config", check_config},
                                       {"model", new_model},
                                       {"unused_constants", unused_constants},
                                       {"prepare", prepare},
                                       {"configure", configure},
                                       {"restore", restore},
                                       {"describe_checkpoint", describe_checkpoint},
                                       {"plan_train", plan_train},
                                       {"plan_calibrate", plan_calibrate},
                                       {"load_calibration", load_calibration},
                                       {"store_calibration", store_calibration},
                                       {"same_file", same_file},
                                       {"plan_evaluate", plan_evaluate},
                                       {"score_file", score_file},
                                       {"plan_forecast", plan_forecast},
                                       {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &trainer_class);
  ac_lua_add_class(L, &calibrator_class);
  ac_lua_add_class(L, &evaluation_class);
  ac_lua_add_class(L, &forecast_class);
}
