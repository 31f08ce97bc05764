// What scores are called in tables.
#include "core/score/score.h"

static const char *type_of(const ac_value *scores, int index) { return ac_get_string(scores->items[index], "type"); }

const char *ac_score_label(const ac_value *scores, int index) {
  const ac_value *score = scores->items[index], *threshold = ac_value_get(score, "threshold");
  const char *label = type_of(scores, index);
  int alike = 0;
  for (int i = 0; i < scores->count; i++) alike += strcmp(type_of(scores, i), label) == 0;
  if (alike == 1 || !threshold) return label;
  if (threshold->kind != AC_TABLE) label = ac_phrase("%s_%g", label, threshold->number);
  for (int i = 0; threshold->kind == AC_TABLE && i < threshold->count; i++)
    label = ac_phrase("%s_%g", label, threshold->items[i]->number);
  return ac_value_get(score, "window") ? ac_phrase("%s_%g", label, ac_get_number(score, "window")) : label;
}

int ac_score_find(const ac_value *scores, const char *label) {
  for (int i = 0; i < scores->count; i++)
    if (strcmp(ac_score_label(scores, i), label) == 0) return i;
  return -1;
}

const ac_value *ac_scores_check(const ac_value *scores, const char *path) {
  for (int i = 0; i < scores->count; i++)
    for (int j = 0; j < i; j++)
      if (strcmp(ac_score_label(scores, i), ac_score_label(scores, j)) == 0)
        return ac_refuse("%s: %s is listed twice; remove one", path, ac_score_label(scores, i));
  return scores->count ? scores : ac_refuse("%s: the list is empty; name at least one score", path);
}
