#include "core/score/evaluate.h"

#include "core/base/log.h"
#include "core/ensemble/calibrated.h"
#include "core/ensemble/part_ensemble.h"
#include "core/ensemble/point.h"
#include "core/score/scorecard.h"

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

static const ac_value *check_scores(const ac_value *list, const char *path) {
  for (int i = 0; i < list->count; i++)
    for (int j = 0; j < i; j++)
      if (strcmp(ac_get_string(list->items[i], "type"), ac_get_string(list->items[j], "type")) == 0)
        return ac_refuse("%s: %s is listed twice; remove one", path, ac_get_string(list->items[i], "type"));
  return list->count ? list : ac_refuse("%s: the list is empty; name at least one score", path);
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
     .check = check_scores},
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
     .help = "write ranks, coverage, spectra and an example to diagnostics.h5"},
    {0},
};

enum { MODEL, INFLATED, WIDENED, PERSISTENCE, CLIMATOLOGY, AUTOENCODER, SOURCES };

static ac_scorecard_plan plan_scorecard(const ac_evaluation *evaluation) {
  const ac_ensemble *ensemble = evaluation->ensemble;
  bool same_grid = ensemble->data->on_layout_grid;
  return (ac_scorecard_plan){
      .options = evaluation->options,
      .scores = evaluation->scores,
      .data = ensemble->data,
      .starts = ensemble->starts,
      .leads = ensemble->leads,
      .seed = evaluation->seed,
      .sources = {
          [MODEL] = {.name = "model", .members = ensemble->members},
          [PERSISTENCE] = {.name = "persistence", .members = 1, .is_baseline = true},
          [CLIMATOLOGY] = {.name = same_grid ? "climatology" : NULL, .members = 1, .is_baseline = true},
          [AUTOENCODER] = {.name = ensemble->model->autoencoder ? "autoencoder" : NULL, .members = 1},
      }};
}

ac_evaluation *ac_evaluation_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed) {
  if (!model || !data || !options) return NULL;
  ac_evaluation *evaluation = ac_object_new(sizeof *evaluation, NULL);
  if (!evaluation ||
      !(evaluation->ensemble =
            ac_hold(evaluation, ac_ensemble_of_part(model, data, AC_PART_TEST, options, "evaluate", seed))) ||
      !(evaluation->scores = ac_hold(evaluation, ac_scorecard_scores(options, evaluation->ensemble->members))) ||
      !(evaluation->options = ac_hold(evaluation, options)))
    return NULL;
  evaluation->seed = seed;
  ac_scorecard_plan plan = plan_scorecard(evaluation);
  return ac_scorecard_check(&plan) ? evaluation : NULL;
}

typedef struct {
  const ac_evaluation *evaluation;
  const ac_ensemble *ensemble;
  const char *path;
  ac_scorecard *card;
  const ac_value *calibration; // optional
  ac_tensor *margins;          // its own, on the device
  ac_tensor *weights;
  ac_tensor *climatology; // NULL on a grid other than the one it was measured on
  ac_tensor *initial;     // the present starts' last input frames, with their diagnostics
  int64_t initial_of;     // the first of those starts
} tally;

static ac_tensor *frames_ahead(const ac_ensemble *ensemble, ac_ensemble_frame frame, int64_t ahead) {
  ac_tensor **frames = ac_array_new(frame.piece.count, sizeof(ac_tensor *));
  for (int64_t i = 0; frames && i < frame.piece.count; i++) {
    ac_start start = ensemble->starts->items[frame.piece.first + i * frame.piece.step];
    if (!(frames[i] = ac_data_frames(ensemble->data, (ac_start){start.trajectory, start.frame + ahead}, 1, false)))
      return NULL;
  }
  return ac_to(ac_concat(frames, (int)frame.piece.count, 0), ensemble->model->device);
}

static bool score_frame(void *context, ac_ensemble_frame frame) {
  tally *t = context;
  if ((!t->initial || t->initial_of != frame.piece.first) &&
      !ac_assign(&t->initial, ac_missing_like(frames_ahead(t->ensemble, frame, 0), frame.mask)))
    return false;
  t->initial_of = frame.piece.first;
  ac_tensor *initial = ac_slice(t->initial, 0, 0, frame.piece.count);
  ac_tensor *truth = ac_missing_like(frames_ahead(t->ensemble, frame, frame.lead + 1), initial);
  ac_tensor *persistence = ac_reshape_axes(initial, 1, 1, AC_SHAPE(1));
  if (!persistence) return false;
  ac_tensor *forecasts[SOURCES] = {[MODEL] = frame.forecast,
                                   [WIDENED] = frame.forecast,
                                   [PERSISTENCE] = persistence,
                                   [CLIMATOLOGY] = ac_broadcast_to(t->climatology, persistence->shape)};
  const ac_model *model = t->ensemble->model;
  if (model->autoencoder)
    forecasts[AUTOENCODER] = ac_reshape_axes(ac_model_reconstruct(model, truth), 1, 1, AC_SHAPE(1));
  if (t->card->scorers[INFLATED])
    forecasts[INFLATED] = ac_calibration_inflate(t->calibration, frame.lead, frame.forecast);
  for (int source = 0; source < SOURCES; source++) {
    ac_scored_frame scored = {
        .forecast = forecasts[source], .truth = truth, .weights = t->weights, .climatology = t->climatology};
    if (source == WIDENED && t->margins && !(scored.margins = ac_select(t->margins, 1, frame.lead))) return false;
    if (t->card->scorers[source] && !ac_scorecard_add(t->card, source, frame.piece, frame.lead, scored)) return false;
  }
  return true;
}

static bool flush_scores(void *context) { return ac_scorecard_flush(((tally *)context)->card); }

static bool write_scores(void *context) {
  const tally *t = context;
  return ac_scorecard_write(t->card, t->path);
}

static bool run(tally *t, const ac_progress_file *progress) {
  const ac_model *model = t->ensemble->model;
  const ac_data *data = t->ensemble->data;
  ac_scorecard_plan plan = plan_scorecard(t->evaluation);
  if ((t->calibration = ac_calibration_for(t->ensemble, "evaluate")) &&
      (!(t->margins = ac_to(ac_table_tensor(t->calibration, "margins"), model->device)) ||
       !ac_calibrated_sources(t->calibration, plan.scores, &plan.sources[INFLATED], &plan.sources[WIDENED])))
    return false;
  if (!(t->card = ac_scorecard_new(&plan))) return false;
  if (data->weights && !(t->weights = ac_to(data->weights, model->device))) return false;
  if (!plan.sources[CLIMATOLOGY].name)
    ac_log("warning: the model was trained on another grid, so there is no climatology to compare with");
  else if (!(t->climatology = ac_model_climatology(model)))
    return false;
  ac_sink sink = {.context = t,
                  .take = score_frame,
                  .needs_all_members = true,
                  .sums = t->card->sums,
                  .sum_count = t->card->sum_count,
                  .flush = flush_scores,
                  .finish = write_scores};
  return ac_ensemble_run(t->ensemble, "evaluate", &sink, progress);
}

bool ac_evaluation_run(const ac_evaluation *evaluation, const char *path, const ac_progress_file *progress) {
  if (!evaluation) return false;
  ac_scope scope = ac_scope_enter();
  tally t = {.evaluation = evaluation, .ensemble = evaluation->ensemble, .path = path};
  bool ok = run(&t, progress);
  ac_release(t.initial);
  return ac_scope_finish(scope, ok);
}
