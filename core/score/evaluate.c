#include "core/score/evaluate.h"

#include "core/ensemble/calibrated.h"
#include "core/ensemble/part_ensemble.h"
#include "core/ensemble/point.h"

static const ac_value *check_windows(const ac_value *value, const char *path) {
  static const ac_option pair = {.name = "", .type = AC_OPTION_INTEGER, .list = true, AC_AT_LEAST(1)};
  if (value->kind == AC_LIST && value->count && value->items[0]->kind != AC_LIST) value = AC_LIST_OF(value);
  if (!value) return NULL;
  ac_value *list = ac_value_list();
  for (int i = 0; list && i < (value->kind == AC_LIST ? value->count : 1); i++) {
    const ac_value *item = value->kind == AC_LIST ? value->items[i] : value,
                   *window = ac_option_check(&pair, item, path);
    if (!window || window->count != 2 || window->items[0]->integer > window->items[1]->integer)
      return ac_refuse("%s[%d]: expected { first lead, last lead }, counted from 1; got %s", path, i + 1,
                       ac_value_describe(item));
    list = ac_value_append(list, window);
  }
  return list;
}

static const ac_value *check_bootstrap(const ac_value *value, const char *path) {
  static const ac_option number = {.name = "", .type = AC_OPTION_INTEGER, AC_RANGE(10, 100000)};
  if (value->kind == AC_BOOLEAN && !value->boolean) return value;
  const ac_value *checked = ac_option_check(&number, value, path);
  if (checked || ac_error_status() != AC_REFUSED) return checked;
  return ac_refuse("%s: expected %s, or false, got %s", path, ac_option_describe(&number), ac_value_describe(value));
}

const ac_option ac_evaluate_options[] = {
    {.name = "scores",
     .type = AC_OPTION_COMPONENT,
     .help = "what to score; by default mae, rmse, vrmse and crps, and spread and ssr of an ensemble",
     .list = true,
     .kind = "score",
     .check = ac_scores_check},
    {.name = "starts",
     .type = AC_OPTION_CUSTOM,
     .fallback = "\"all\"",
     .help = "every window of the test part, the first of each trajectory, or those listed",
     .takes = "\"all\", \"first\", or a list as in forecast.starts",
     .check = ac_starts_check_or_keyword},
    {.name = "every",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "with starts = all, take every n-th",
     AC_AT_LEAST(1)},
    {.name = "leads",
     .type = AC_OPTION_CUSTOM,
     .fallback = "1",
     .help = "frames to predict from each start; all goes to each trajectory's end",
     .takes = "an integer, or \"all\"",
     .check = ac_leads_check},
    AC_ENSEMBLE_OPTIONS,
    {.name = "climatology",
     .type = AC_OPTION_STRING,
     .fallback = "\"auto\"",
     .help = "for acc and the baseline: auto, mean, time_of_year, time_of_day, time_of_year_and_day, or a file"},
    {.name = "regions",
     .type = AC_OPTION_CUSTOM,
     .help = "parts of the grid to score as well, each into regions/NAME",
     .takes = "ranges by name, as in { tropics = { latitude = { -20, 20 } } }",
     .check = ac_regions_check},
    {.name = "windows",
     .type = AC_OPTION_CUSTOM,
     .fallback = "[]",
     .help = "ranges of leads to average over",
     .takes = "a list, each { first, last }",
     .check = check_windows},
    {.name = "bootstrap",
     .type = AC_OPTION_CUSTOM,
     .fallback = "1000",
     .help = "resamples for intervals.csv",
     .takes = "an integer of at least 10, or false",
     .check = check_bootstrap},
    {.name = "bootstrap_level",
     .type = AC_OPTION_NUMBER,
     .fallback = "0.95",
     .help = "the confidence of those intervals",
     .range = {.low = 0, .high = 1, .low_open = true, .high_open = true}},
    {.name = "diagnostics",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "write ranks, coverage, spectra, maps and an example to diagnostics.h5"},
    {0},
};

ac_evaluation *ac_evaluation_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed) {
  if (!model || !data || !options) return NULL;
  ac_evaluation *evaluation = ac_object_new(sizeof *evaluation, NULL);
  if (!evaluation) return NULL;
  evaluation->ensemble = ac_hold(evaluation, ac_ensemble_of_part(model, data, AC_PART_TEST, options, "evaluate", seed));
  const ac_ensemble *ensemble = evaluation->ensemble;
  if (!ensemble) return NULL;
  ac_scorecard_plan draft = {.options = options,
                             .data = data,
                             .starts = ensemble->starts,
                             .leads = ensemble->leads,
                             .seed = seed,
                             .sources[AC_SOURCE_MODEL].members = ensemble->members};
  evaluation->verification = ac_hold(evaluation, ac_verification_plan(&draft, "evaluate", data->on_layout_grid));
  if (!evaluation->verification) return NULL;
  evaluation->verification->repeats = ac_ensemble_repeats_members(ensemble);
  return evaluation;
}

typedef struct {
  const ac_ensemble *ensemble;
  const char *path;
  ac_verification *verification;
  const ac_value *calibration; // optional
  ac_tensor *margins;          // its own, on the device
} tally;

static ac_tensor *reconstruct(const ac_ensemble *ensemble, ac_ensemble_frame frame, ac_tensor *truth) {
  double *starts = ac_array_new(frame.piece.count, sizeof *starts);
  if (!starts) return NULL;
  for (int64_t i = 0; i < frame.piece.count; i++)
    starts[i] = ac_data_time(ensemble->data, ensemble->starts->items[frame.piece.first + i * frame.piece.step]);
  return ac_model_reconstruct(ensemble->model, truth, (ac_frame_times){.starts = starts, .first_lead = frame.lead + 1});
}

static bool score_frame(void *context, ac_ensemble_frame frame) {
  const tally *t = context;
  const ac_scored_source *sources = t->verification->plan.sources;
  ac_verified_frame verified = {
      .piece = frame.piece,
      .lead = frame.lead,
      .truth = ac_verification_truth(t->verification, frame.piece, frame.lead, frame.mask),
      .forecasts = {[AC_SOURCE_MODEL] = frame.forecast, [AC_SOURCE_WIDENED] = frame.forecast}};
  if (!verified.truth) return false;
  if (sources[AC_SOURCE_AUTOENCODER].name) {
    ac_tensor *reconstruction = reconstruct(t->ensemble, frame, verified.truth);
    verified.forecasts[AC_SOURCE_AUTOENCODER] = ac_reshape_axes(reconstruction, 1, 1, AC_SHAPE(1));
  }
  if (sources[AC_SOURCE_INFLATED].name)
    verified.forecasts[AC_SOURCE_INFLATED] = ac_calibration_inflate(t->calibration, frame.lead, frame.forecast);
  if (t->margins) {
    verified.margins = ac_select(t->margins, 1, frame.lead);
    if (!verified.margins) return false;
  }
  return ac_verification_add(t->verification, verified);
}

static bool flush_scores(void *context) { return ac_verification_flush(((tally *)context)->verification); }

static bool write_scores(void *context) {
  const tally *t = context;
  return ac_verification_finish(t->verification, t->path);
}

static bool begin(tally *t, const ac_verification *planned) {
  const ac_model *model = t->ensemble->model;
  ac_scorecard_plan plan = planned->plan;
  if (model->autoencoder)
    plan.sources[AC_SOURCE_AUTOENCODER] =
        (ac_scored_source){.name = "autoencoder", .members = 1, .scores = plan.scores};
  t->calibration = ac_calibration_for(t->ensemble, "evaluate");
  if (t->calibration) {
    t->margins = ac_to(ac_table_tensor(t->calibration, "margins"), model->device);
    if (!t->margins || !ac_calibrated_sources(t->calibration, &plan)) return false;
  }
  ac_tensor *known_mean = NULL;
  if (plan.data->on_layout_grid) {
    known_mean = ac_model_climatology(model);
    if (!known_mean) return false;
  }
  t->verification = ac_verification_begin(planned, &plan, known_mean, model->device);
  return t->verification;
}

bool ac_evaluation_run(const ac_evaluation *evaluation, const char *path, const ac_progress_file *progress) {
  if (!evaluation) return false;
  ac_scope scope = ac_scope_enter();
  tally t = {.ensemble = evaluation->ensemble, .path = path};
  if (!begin(&t, evaluation->verification)) return ac_scope_finish(scope, false);
  ac_sink sink = {.context = &t,
                  .take = score_frame,
                  .needs_all_members = true,
                  .sums = t.verification->sums,
                  .sum_count = t.verification->sum_count,
                  .flush = flush_scores,
                  .finish = write_scores};
  return ac_scope_finish(scope, ac_ensemble_run(t.ensemble, "evaluate", &sink, progress));
}
