// Reads means and diagnostics from a scorer's sums.
#include "core/score/scorer_state.h"

// An entry of the by-lead table. False if it had no cell.
static bool table_entry(const ac_scorer *scorer, int score, ac_cell cell, const double *times, double *value) {
  const ac_score_slot *slot = &scorer->state->slots[score];
  double sums[AC_STANDARD_LEVELS] = {0}, count = 0;
  for (cell.group = 0; cell.group < scorer->state->plan.groups; cell.group++) {
    double weight = times ? times[cell.group] : 1;
    if (weight == 0) continue;
    count += weight * *ac_scorer_count(scorer, cell);
    for (int i = 0; i < slot->columns; i++) sums[i] += weight * *ac_scorer_entry(scorer, slot->column + i, cell);
  }
  bool from_level = slot->columns > 1 && scorer->types[score]->basis != AC_BASIS_WINKLER;
  *value = 0;
  for (int i = 0; i < slot->columns; i++)
    *value += (from_level ? fabs(sums[i] / count - ac_standard_level(i)) : sums[i] / count) / (double)slot->columns;
  return count > 0;
}

bool ac_scorer_resampled_mean(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel,
                              const double *times, double *value) {
  const ac_scorer_state *s = scorer->state;
  *value = NAN;
  end = AC_MIN(end, scorer->leads);
  if (!s->slots[score].defined ||
      (scorer->types[score]->basis == AC_BASIS_ANOMALIES && s->sums[s->at.no_climatology] > 0))
    return false;
  if (s->slots[score].totals && end > first + 1)
    return ac_vector_mean(scorer, score, (ac_span){first, end}, channel, times, value);
  double total = 0, entries = 0, entry = 0;
  for (int64_t at = first * scorer->channels + AC_MAX(channel, 0); at < end * scorer->channels;
       at += channel < 0 ? 1 : scorer->channels)
    if (table_entry(scorer, score, (ac_cell){.lead = at / scorer->channels, .channel = at % scorer->channels}, times,
                    &entry))
      total += entry, entries++;
  if (entries > 0) *value = total / entries;
  return entries > 0;
}

bool ac_scorer_mean(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel, double *value) {
  return ac_scorer_resampled_mean(scorer, score, first, end, channel, NULL, value);
}

double ac_scorer_cells(const ac_scorer *scorer, int64_t lead, int64_t channel) {
  double count = 0;
  for (int64_t group = 0; group < scorer->state->plan.groups; group++)
    count += *ac_scorer_count(scorer, (ac_cell){.sample = 0, .group = group, .lead = lead, .channel = channel});
  return count;
}

bool ac_scorer_has(const ac_scorer *scorer, ac_diagnostic which) {
  return which <= AC_DIAGNOSTIC_FAIR_COVERAGE ? scorer->state->plan.diagnostics : scorer->state->plan.spectra;
}

// `at` is within [lead, channel], and `i` along the diagnostic's last axis.
static double diagnostic_entry(const ac_scorer *scorer, ac_diagnostic which, int64_t at, int64_t i) {
  const ac_scorer_state *s = scorer->state;
  if (which > AC_DIAGNOSTIC_FAIR_COVERAGE) {
    int64_t rings = s->rings->count;
    const double *sums = s->sums + s->at.spectra + at * (2 * rings + 1);
    if (which == AC_DIAGNOSTIC_WAVENUMBERS) return (double)(i + 1) * s->rings->largest / (double)rings;
    return sums[which == AC_DIAGNOSTIC_TRUTH_SPECTRUM ? rings + i : i] / sums[2 * rings];
  }
  double count = ac_scorer_cells(scorer, at / scorer->channels, at % scorer->channels);
  const double *ranks = s->sums + s->at.ranks + at * (scorer->members + 1);
  if (which == AC_DIAGNOSTIC_RANKS) return ranks[i] / count;
  if (which == AC_DIAGNOSTIC_FAIR_COVERAGE)
    return ac_fair_coverage(ranks, scorer->members, ac_standard_level((int)i)) / count;
  return s->standard_level[i] < 0 ? NAN : s->sums[s->at.coverage + at * AC_STANDARD_LEVELS + i] / count;
}

ac_tensor *ac_scorer_diagnostic(const ac_scorer *scorer, ac_diagnostic which) {
  if (!scorer) return NULL;
  if (!ac_scorer_has(scorer, which)) return ac_fail("the scorer did not keep that diagnostic");
  int64_t length = which == AC_DIAGNOSTIC_RANKS           ? scorer->members + 1
                   : which <= AC_DIAGNOSTIC_FAIR_COVERAGE ? AC_STANDARD_LEVELS
                                                          : scorer->state->rings->count;
  ac_shape shape =
      which == AC_DIAGNOSTIC_WAVENUMBERS ? AC_SHAPE(length) : AC_SHAPE(scorer->leads, scorer->channels, length);
  ac_tensor *out = ac_empty(shape, AC_FLOAT64, ac_cpu());
  for (int64_t i = 0; out && i < ac_shape_count(shape); i++)
    ((double *)out->data)[i] = diagnostic_entry(scorer, which, i / length, i % length);
  return out;
}
