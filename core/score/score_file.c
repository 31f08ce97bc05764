// Scoring a stored forecast, a frame at a time, on the same points as the evaluate stage would.
#include "core/base/log.h"
#include "core/score/evaluate.h"
#include "core/score/scorecard.h"

enum { MODEL, PERSISTENCE };

static bool score_frame(ac_scorecard *card, const ac_stored_forecast *forecast, int64_t index, int64_t lead,
                        ac_tensor *initial) {
  ac_start start = forecast->starts->items[index];
  ac_tensor *truth = ac_data_frames(forecast->data, (ac_start){start.trajectory, start.frame + 1 + lead}, 1, false);
  ac_scored_frame frame = {
      .forecast = NULL, .truth = ac_missing_like(truth, initial), .weights = forecast->data->weights};
  ac_piece piece = {.first = index, .step = 1, .count = 1};
  if (!frame.truth) return false;
  frame.forecast = ac_stored_forecast_read(forecast, index, lead);
  if (!ac_scorecard_add(card, MODEL, piece, lead, frame)) return false;
  frame.forecast = ac_reshape_axes(initial, 1, 1, AC_SHAPE(1));
  return ac_scorecard_add(card, PERSISTENCE, piece, lead, frame);
}

static bool score_start(ac_scorecard *card, const ac_stored_forecast *forecast, int64_t index) {
  ac_tensor *initial = ac_data_frames(forecast->data, forecast->starts->items[index], 1, false);
  bool ok = initial;
  for (int64_t lead = 0; ok && lead < forecast->leads; lead++) {
    if (!ac_stored_forecast_has(forecast, index, lead)) continue;
    ac_scope scope = ac_scope_enter();
    ok = ac_scope_finish(scope, score_frame(card, forecast, index, lead, initial));
  }
  return ok;
}

static bool score_all(const ac_stored_forecast *forecast, const ac_value *options, int64_t seed, const char *path) {
  const ac_value *scores = ac_scorecard_scores(options, forecast->members);
  bool *first_start_has = scores ? ac_array_new(forecast->leads, sizeof(bool)) : NULL;
  if (!first_start_has) return false;
  for (int i = 0; i < scores->count; i++) {
    const char *name = ac_get_string(scores->items[i], "type");
    const ac_score *type = ac_registry_find("score", name);
    if (!type) return false;
    if (type->basis == AC_BASIS_ANOMALIES)
      return ac_refuse("evaluate.scores: %s needs a climatology, which a forecast file lacks; remove it", name);
  }
  for (int64_t lead = 0; lead < forecast->leads; lead++)
    first_start_has[lead] = ac_stored_forecast_has(forecast, 0, lead);
  ac_scorecard_plan plan = {.options = options,
                            .scores = scores,
                            .data = forecast->data,
                            .starts = forecast->starts,
                            .leads = forecast->leads,
                            .seed = seed,
                            .sources = {[MODEL] = {.name = "model", .members = forecast->members},
                                        [PERSISTENCE] = {.name = "persistence", .members = 1, .is_baseline = true}},
                            .first_start_has = first_start_has};
  ac_scorecard *card = ac_scorecard_check(&plan) ? ac_scorecard_new(&plan) : NULL;
  bool ok = card;
  forecast->data->source->cursors = 1;
  ac_progress("score", 0, forecast->starts->count, NULL);
  for (int64_t i = 0; ok && i < forecast->starts->count; i++) {
    ac_scope scope = ac_scope_enter();
    ok = ac_scope_finish(scope, ac_may_continue("score") && score_start(card, forecast, i));
    ac_progress("score", i + 1, forecast->starts->count, NULL);
  }
  return ok && ac_scorecard_flush(card) && ac_scorecard_write(card, path);
}

bool ac_stored_forecast_score(const ac_stored_forecast *forecast, const ac_value *options, int64_t seed,
                              const char *path) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, forecast && options && score_all(forecast, options, seed, path));
}
