#include "core/score/scorecard.h"

#include "core/base/log.h"
#include "core/score/pictures.h"

const ac_value *ac_scorecard_scores(const ac_value *options, int64_t members) {
  static const ac_option list = {.name = "", .type = AC_OPTION_COMPONENT, .list = true, .kind = "score"};
  const ac_value *scores = ac_value_get(options, "scores");
  if (!scores) {
    const char *usual =
        ac_text("[\"mae\", \"rmse\", \"vrmse\", \"crps\"%s]", members > 1 ? ", \"spread\", \"ssr\"" : "");
    return ac_option_check(&list, ac_value_from_json(usual), "evaluate.scores");
  }
  for (int i = 0; i < scores->count; i++)
    if (!ac_score_check_members(scores->items[i], members)) return ac_explain("evaluate.scores");
  return scores;
}

ac_scoring ac_scorecard_scoring(const ac_scorecard_plan *plan, ac_forecast_source source) {
  const ac_scored_source *own = &plan->sources[source];
  return (ac_scoring){.scores = own->scores,
                      .leads = plan->leads,
                      .channels = plan->data->layout->predicted.count,
                      .members = own->members,
                      .grid = plan->data->grid->shape,
                      .samples = plan->starts->count,
                      .groups = AC_MAX(plan->groups, 1),
                      .windows = ac_value_get(plan->options, "windows"),
                      .margin_levels = own->margin_levels,
                      .margin_count = own->margin_count,
                      .geometry = plan->data->grid,
                      .fields = plan->data->layout->predicted,
                      .baseline = source != AC_SOURCE_MODEL && own->members == 1,
                      .diagnostics = source == AC_SOURCE_MODEL && ac_get_boolean(plan->options, "diagnostics")};
}

bool ac_scorecard_check(const ac_scorecard_plan *plan) {
  const ac_value *windows = ac_value_get(plan->options, "windows");
  for (int i = 0; i < windows->count; i++)
    if (windows->items[i]->items[0]->integer > plan->leads)
      ac_log("warning: evaluate.windows[%d] lies beyond the %lld leads, and gets no score", i + 1,
             (long long)plan->leads);
  if (ac_names_find(AC_FIELD_NAMES(plan->data->layout->predicted), "all") >= 0)
    return ac_refuse("evaluate: scores.csv uses \"all\" for the mean over fields; rename the field of that name");
  return ac_scoring_check(ac_scorecard_scoring(plan, AC_SOURCE_MODEL)) || ac_explain("evaluate.scores");
}

static bool add_pictures(ac_scorecard *card) {
  card->example = ac_hold(card, ac_specimen_new(&card->plan, card->sums + card->sum_count));
  card->sum_count += AC_SPECIMEN_SUMS;
  if (!card->example) return false;
  card->maps = ac_hold(card, ac_error_maps_new(&card->plan, card->sums + card->sum_count));
  card->sum_count++;
  return card->maps;
}

ac_scorecard *ac_scorecard_new(const ac_scorecard_plan *plan) {
  ac_scorecard *card = ac_object_new(sizeof *card, NULL);
  if (!card) return NULL;
  card->plan = *plan;
  for (ac_forecast_source source = 0; source < AC_SOURCES; source++) {
    if (!plan->sources[source].name) continue;
    card->scorers[source] = ac_hold(card, ac_scorer_plan(ac_scorecard_scoring(plan, source)));
    if (!card->scorers[source]) return NULL;
    card->sums[card->sum_count++] = ac_scorer_sums(card->scorers[source]);
  }
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, !ac_get_boolean(plan->options, "diagnostics") || add_pictures(card)) ? card : NULL;
}

bool ac_scorecard_add(ac_scorecard *card, ac_forecast_source source, ac_piece piece, int64_t lead,
                      ac_scored_frame frame) {
  int64_t *numbers = frame.forecast && frame.truth ? ac_array_new(2 * piece.count, sizeof *numbers) : NULL;
  if (!numbers) return false;
  for (int64_t i = 0; i < piece.count; i++) {
    numbers[i] = piece.first + i * piece.step;
    if (card->plan.groups) numbers[piece.count + i] = card->plan.group_of[numbers[i]];
  }
  frame.samples = numbers;
  frame.groups = numbers + piece.count;
  if (card->example && source == AC_SOURCE_MODEL && !ac_specimen_add(card->example, lead, frame)) return false;
  if (card->maps && !ac_error_maps_add(card->maps, source, lead, frame)) return false;
  return ac_scorer_add(card->scorers[source], lead, frame);
}

bool ac_scorecard_flush(ac_scorecard *card) {
  for (ac_forecast_source source = 0; source < AC_SOURCES; source++)
    if (card->scorers[source] && !ac_scorer_finish(card->scorers[source])) return false;
  return !card->example || (ac_specimen_flush(card->example) && ac_error_maps_flush(card->maps));
}
