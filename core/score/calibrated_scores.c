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

bool ac_calibrated_sources(const ac_value *calibration, const ac_value *scores, ac_scored_source *inflated,
                           ac_scored_source *widened) {
  const ac_value *levels = ac_value_get(calibration, "levels");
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
  *inflated =
      (ac_scored_source){.name = of_members->count ? "calibrated" : NULL, .members = members, .scores = of_members};
  *widened = (ac_scored_source){.name = "calibrated",
                                .members = members,
                                .margin_levels = shares,
                                .margin_count = levels->count,
                                .scores = of_intervals};
  return true;
}

ac_value *ac_calibrated_coverage_put(ac_value *tensors, const ac_scorecard *card) {
  for (int source = 0; source < AC_MAX_SOURCES; source++) {
    const ac_scored_source *widened = &card->plan.sources[source];
    const ac_scorer *scorer = card->scorers[source];
    int count = widened->margin_count;
    if (!scorer || !count) continue;
    ac_tensor **tables = ac_array_new(count, sizeof(ac_tensor *));
    if (!tables) return NULL;
    for (int i = 0; i < count; i++) tables[i] = ac_scorer_table(scorer, scorer->scores->count - count + i, true, true);
    tensors = ac_table_put(tensors, "calibrated_coverage", ac_stack(tables, count, 0));
    tensors = ac_table_put(tensors, "calibrated_levels",
                           ac_from_host(widened->margin_levels, AC_SHAPE(count), AC_FLOAT64, ac_cpu()));
  }
  return tensors;
}
