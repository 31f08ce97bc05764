// The source "calibrated" of a scorecard.
#include "core/base/log.h"
#include "core/score/scorecard.h"

static ac_value *append_coverage(ac_value *scores, const ac_value *level) {
  static const ac_option component = {.name = "", .type = AC_OPTION_COMPONENT, .kind = "score"};
  const ac_value *given = ac_value_set(ac_value_from_json("{\"type\": \"coverage\"}"), "level", level);
  return given ? ac_value_append(scores, ac_option_check(&component, given, "calibrate.levels")) : NULL;
}

static void warn_of_level(const ac_value *score, const ac_value *levels) {
  const ac_value *level = ac_value_get(score, "level");
  for (int i = 0; level && i < levels->count; i++)
    if (fabs(levels->items[i]->number - level->number) < 1e-12) return;
  if (level)
    ac_log("warning: evaluate.scores: %s at level %g gets no calibrated rows, since the calibrated levels are %s; give "
           "it one of those as its level",
           ac_get_string(score, "type"), level->number, ac_value_describe(levels));
}

bool ac_calibrated_sources(const ac_value *calibration, ac_scorecard_plan *plan) {
  const ac_value *scores = plan->scores, *levels = ac_value_get(calibration, "levels");
  ac_value *of_members = ac_value_list(), *of_intervals = ac_value_list();
  double *shares = ac_array_new(levels->count, sizeof *shares);
  for (int i = 0; i < scores->count; i++) {
    const ac_score *type = ac_registry_find("score", ac_get_string(scores->items[i], "type"));
    if (!type) return false;
    bool is_interval = type->basis == AC_BASIS_COVERAGE || type->basis == AC_BASIS_WINKLER;
    if (is_interval) warn_of_level(scores->items[i], levels);
    if (!ac_value_append(is_interval ? of_intervals : of_members, scores->items[i])) return false;
  }
  for (int i = 0; shares && i < levels->count; i++) {
    shares[i] = levels->items[i]->number;
    of_intervals = append_coverage(of_intervals, levels->items[i]);
  }
  if (!shares || !of_members || !of_intervals) return false;
  int64_t members = ac_get_integer(calibration, "members");
  plan->sources[AC_SOURCE_INFLATED] =
      (ac_scored_source){.name = of_members->count ? "calibrated" : NULL, .members = members, .scores = of_members};
  plan->sources[AC_SOURCE_WIDENED] = (ac_scored_source){.name = "calibrated",
                                                        .members = members,
                                                        .margin_levels = shares,
                                                        .margin_count = levels->count,
                                                        .scores = of_intervals,
                                                        .hidden = levels->count};
  return true;
}

ac_value *ac_calibrated_coverage_put(ac_value *tensors, const ac_scorecard *card) {
  const ac_scored_source *widened = &card->plan.sources[AC_SOURCE_WIDENED];
  const ac_scorer *scorer = card->scorers[AC_SOURCE_WIDENED];
  if (!scorer) return tensors;
  int count = widened->margin_count;
  ac_tensor **tables = ac_array_new(count, sizeof(ac_tensor *));
  if (!tables) return NULL;
  for (int i = 0; i < count; i++) tables[i] = ac_scorer_table(scorer, scorer->scores->count - count + i, true, true);
  tensors = ac_table_put(tensors, "calibrated_coverage", ac_stack(tables, count, 0));
  return ac_table_put(tensors, "calibrated_levels",
                      ac_from_host(widened->margin_levels, AC_SHAPE(count), AC_FLOAT64, ac_cpu()));
}
