// Scoring a stored forecast, a frame at a time, on the same points as the evaluate stage would.
#include "core/base/log.h"
#include "core/score/evaluate.h"

static bool score_frame(ac_verification *verification, const ac_stored_forecast *forecast, int64_t index,
                        int64_t lead) {
  ac_verified_frame frame = {.piece = {.first = index, .step = 1, .count = 1}, .lead = lead};
  frame.truth = ac_verification_truth(verification, frame.piece, lead, NULL);
  if (!frame.truth) return false;
  frame.forecasts[AC_SOURCE_MODEL] = ac_stored_forecast_read(forecast, index, lead);
  return frame.forecasts[AC_SOURCE_MODEL] && ac_verification_add(verification, frame);
}

static bool score_start(ac_verification *verification, const ac_stored_forecast *forecast, int64_t index) {
  for (int64_t lead = 0; lead < forecast->leads; lead++) {
    if (!ac_stored_forecast_has(forecast, index, lead)) continue;
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, score_frame(verification, forecast, index, lead))) return false;
  }
  return true;
}

static bool screen_data(const ac_stored_forecast *forecast, const ac_verification *verification) {
  const ac_starts *starts = forecast->starts;
  ac_screen *screen = ac_screen_new(forecast->data);
  int64_t *leads = ac_array_new(starts->count, sizeof *leads);
  if (!screen || !leads) return false;
  for (int64_t i = 0; i < starts->count; i++)
    for (int64_t lead = 0; lead < forecast->leads; lead++)
      if (ac_stored_forecast_has(forecast, i, lead)) leads[i] = lead + 1;
  ac_screened_windows windows = {.stage = "score",
                                 .part = AC_PART_TEST,
                                 .data = forecast->data,
                                 .starts = starts->items,
                                 .count = starts->count,
                                 .leads = leads};
  const char *doubt = NULL;
  return ac_screen_windows(screen, &windows, &doubt) && ac_verification_screen(verification, screen, false) &&
         ac_screen_judge(screen);
}

static bool score_all(const ac_stored_forecast *forecast, const ac_value *options, int64_t seed, const char *path) {
  bool *first_start_has = ac_array_new(forecast->leads, sizeof(bool));
  if (!first_start_has) return false;
  for (int64_t lead = 0; lead < forecast->leads; lead++)
    first_start_has[lead] = ac_stored_forecast_has(forecast, 0, lead);
  ac_scorecard_plan draft = {.options = options,
                             .data = forecast->data,
                             .starts = forecast->starts,
                             .leads = forecast->leads,
                             .seed = seed,
                             .sources[AC_SOURCE_MODEL].members = forecast->members,
                             .first_start_has = first_start_has,
                             .from_file = true};
  const ac_verification *planned = ac_verification_plan(&draft, "score", false);
  if (!planned || !screen_data(forecast, planned)) return false;
  ac_verification *verification = ac_verification_begin(planned, &planned->plan, NULL, ac_cpu());
  if (!verification) return false;
  forecast->data->source->cursors = verification->cycle ? 2 : 1;
  ac_progress("score", 0, forecast->starts->count, NULL);
  for (int64_t i = 0; i < forecast->starts->count; i++) {
    if (!ac_may_continue("score") || !score_start(verification, forecast, i)) return false;
    ac_progress("score", i + 1, forecast->starts->count, NULL);
  }
  return ac_verification_flush(verification) && ac_verification_finish(verification, path);
}

bool ac_stored_forecast_score(const ac_stored_forecast *forecast, const ac_value *options, int64_t seed,
                              const char *path) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, forecast && options && score_all(forecast, options, seed, path));
}
