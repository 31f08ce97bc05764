// Reads means and diagnostics from a scorer's sums.
#include "core/score/scorer_state.h"

// Adds up a score's columns over the groups of one lead and channel, and returns the number of cells.
static double sum_groups(const ac_scorer *scorer, int score, ac_cell cell, const double *times, double *sums) {
  const ac_score_slot *slot = &scorer->state->slots[score];
  double count = 0;
  for (int i = 0; i < slot->columns; i++) sums[i] = 0;
  for (cell.group = 0; cell.group < scorer->state->plan.groups; cell.group++) {
    double weight = times ? times[cell.group] : 1;
    if (weight == 0) continue;
    count += weight * *ac_scorer_count(scorer, cell);
    for (int i = 0; i < slot->columns; i++) sums[i] += weight * *ac_scorer_entry(scorer, slot->column + i, cell);
  }
  return count;
}

// The value at one lead of a score that is not pooled, from its columns' means.
static double plain_value(const ac_scorer *scorer, int score, const double *means) {
  int64_t columns = scorer->state->slots[score].columns;
  bool from_level = columns > 1 && scorer->types[score]->basis != AC_BASIS_WINKLER;
  double value = 0;
  for (int i = 0; i < columns; i++)
    value += (from_level ? fabs(means[i] - ac_standard_level(i)) : means[i]) / (double)columns;
  return value;
}

static double pooled_value(const ac_scorer *scorer, int score, const double *means) {
  const ac_score *type = scorer->types[score];
  double moments[AC_FIXED_MOMENTS] = {0};
  for (int i = 0; i < type->pooled_count; i++) moments[type->pooled[i]] = means[i];
  double members = ac_score_single_members(type, scorer->members).end ? 1 : (double)scorer->members;
  return type->from_moments(moments, members, scorer->scores->items[score]);
}

// A score's sums over some leads of one channel. Each lead that has a cell counts alike, but that events are simply
// counted.
typedef struct {
  double present, plain, totals[AC_STANDARD_LEVELS];
} tally;

// Spoils `sums`, which are those of the score's columns over `count` cells.
static inline void add_lead(const ac_scorer *scorer, int score, double count, double *sums, tally *to) {
  if (count == 0) return;
  const ac_score_slot *slot = &scorer->state->slots[score];
  bool of_events = scorer->types[score]->basis == AC_BASIS_EVENTS;
  to->present++;
  for (int i = 0; i < slot->columns; i++) {
    if (!of_events) sums[i] /= count;
    to->totals[i] += sums[i];
  }
  if (!slot->pooled && !of_events) to->plain += plain_value(scorer, score, sums);
}

// False if the score is undefined. Spoils the tally.
static inline bool tally_value(const ac_scorer *scorer, int score, tally *of, double *value) {
  const ac_score_slot *slot = &scorer->state->slots[score];
  const ac_score *type = scorer->types[score];
  bool of_events = type->basis == AC_BASIS_EVENTS;
  double *totals = of->totals;
  if (of->present == 0 || (of_events && totals[1] == 0)) return false;
  for (int i = 0; i < slot->columns; i++) totals[i] /= of->present;
  if (of_events)
    *value = type->complement ? 1 - totals[0] / totals[1] : totals[0] / totals[1];
  else
    *value = slot->pooled ? pooled_value(scorer, score, totals) : of->plain / of->present;
  return true;
}

static bool channel_value(const ac_scorer *scorer, int score, ac_span leads, int64_t channel, const double *times,
                          double *value) {
  tally total = {0};
  double sums[AC_STANDARD_LEVELS] = {0};
  for (int64_t lead = leads.first; lead < leads.end; lead++) {
    double count = sum_groups(scorer, score, (ac_cell){.lead = lead, .channel = channel}, times, sums);
    add_lead(scorer, score, count, sums, &total);
  }
  return tally_value(scorer, score, &total, value);
}

static bool is_defined(const ac_scorer *scorer, int score) {
  const ac_scorer_state *s = scorer->state;
  bool lacks_climatology = scorer->types[score]->basis == AC_BASIS_ANOMALIES && s->sums[s->at.no_climatology] > 0;
  return s->slots[score].defined && !lacks_climatology;
}

// A group that is not drawn adds nothing, even if its sum is not finite.
static void add_drawn(double *restrict sums, const double *restrict times, int64_t count, double value) {
  if (isfinite(value))
    for (int64_t i = 0; i < count; i++) sums[i] += times[i] * value;
  else
    for (int64_t i = 0; i < count; i++) sums[i] += times[i] > 0 ? value : 0;
}

// Each sum is made in the order of sum_groups, but that of many draws at once, which the compiler vectorises.
static void add_drawn_lead(const ac_scorer *scorer, int score, ac_cell cell, ac_draws draws, tally *tallies) {
  const ac_score_slot *slot = &scorer->state->slots[score];
  double counts[AC_DRAWS_AT_ONCE] = {0}, columns[AC_STANDARD_LEVELS][AC_DRAWS_AT_ONCE];
  memset(columns, 0, (size_t)slot->columns * sizeof *columns);
  for (cell.group = 0; cell.group < scorer->state->plan.groups; cell.group++) {
    const double *times = draws.times + cell.group * draws.stride;
    add_drawn(counts, times, draws.count, *ac_scorer_count(scorer, cell));
    for (int i = 0; i < slot->columns; i++)
      add_drawn(columns[i], times, draws.count, *ac_scorer_entry(scorer, slot->column + i, cell));
  }
  double sums[AC_STANDARD_LEVELS] = {0};
  for (int64_t draw = 0; draw < draws.count; draw++) {
    for (int i = 0; i < slot->columns; i++) sums[i] = columns[i][draw];
    add_lead(scorer, score, counts[draw], sums, &tallies[draw]);
  }
}

void ac_scorer_drawn_means(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel,
                           ac_draws draws, double *values, bool *defined) {
  const ac_scorer_state *s = scorer->state;
  end = AC_MIN(end, scorer->leads);
  if (!is_defined(scorer, score) || (s->slots[score].totals && end > first + 1)) {
    double times[AC_MOST_DRAWN_GROUPS];
    for (int64_t draw = 0; draw < draws.count; draw++) {
      for (int64_t group = 0; group < s->plan.groups; group++) times[group] = draws.times[group * draws.stride + draw];
      defined[draw] = ac_scorer_resampled_mean(scorer, score, first, end, channel, times, &values[draw]);
    }
    return;
  }
  tally tallies[AC_DRAWS_AT_ONCE] = {0};
  for (int64_t lead = first; lead < end; lead++)
    add_drawn_lead(scorer, score, (ac_cell){.lead = lead, .channel = channel}, draws, tallies);
  for (int64_t draw = 0; draw < draws.count; draw++)
    defined[draw] = tally_value(scorer, score, &tallies[draw], &values[draw]);
}

bool ac_scorer_resampled_mean(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel,
                              const double *times, double *value) {
  const ac_scorer_state *s = scorer->state;
  *value = NAN;
  ac_span leads = {first, AC_MIN(end, scorer->leads)};
  if (!is_defined(scorer, score)) return false;
  if (s->slots[score].totals && leads.end > first + 1)
    return ac_vector_mean(scorer, score, leads, channel, times, value);
  if (channel >= 0) return channel_value(scorer, score, leads, channel, times, value);
  double total = 0, channels = 0, own = 0;
  for (channel = 0; channel < scorer->channels; channel++) {
    if (!channel_value(scorer, score, leads, channel, times, &own)) continue;
    total += own;
    channels++;
  }
  if (channels > 0) *value = total / channels;
  return channels > 0;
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

const ac_value *ac_scorer_reliability_score(const ac_scorer *scorer) {
  int score = scorer->state->reliability_score;
  return score < 0 ? NULL : scorer->scores->items[score];
}

bool ac_scorer_has(const ac_scorer *scorer, ac_diagnostic which) {
  if (which >= AC_DIAGNOSTIC_FORECAST_EVENTS) return scorer->state->reliability_score >= 0;
  return which <= AC_DIAGNOSTIC_FAIR_COVERAGE ? scorer->state->plan.diagnostics : scorer->state->plan.spectra;
}

// `at` is within [lead, channel], and `i` along the diagnostic's last axis.
static double diagnostic_entry(const ac_scorer *scorer, ac_diagnostic which, int64_t at, int64_t i) {
  const ac_scorer_state *s = scorer->state;
  if (which >= AC_DIAGNOSTIC_FORECAST_EVENTS) {
    int64_t bins = scorer->members + 1;
    const double *sums = s->sums + s->at.reliability + at * 2 * bins;
    double total = 0;
    for (int64_t bin = 0; bin < bins; bin++) total += sums[bin];
    return sums[which == AC_DIAGNOSTIC_OBSERVED_EVENTS ? bins + i : i] / total;
  }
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
  int64_t length = which == AC_DIAGNOSTIC_RANKS || which >= AC_DIAGNOSTIC_FORECAST_EVENTS ? scorer->members + 1
                   : which <= AC_DIAGNOSTIC_FAIR_COVERAGE                                 ? AC_STANDARD_LEVELS
                                                                                          : scorer->state->rings->count;
  ac_shape shape =
      which == AC_DIAGNOSTIC_WAVENUMBERS ? AC_SHAPE(length) : AC_SHAPE(scorer->leads, scorer->channels, length);
  ac_tensor *out = ac_empty(shape, AC_FLOAT64, ac_cpu());
  for (int64_t i = 0; out && i < ac_shape_count(shape); i++)
    ((double *)out->data)[i] = diagnostic_entry(scorer, which, i / length, i % length);
  return out;
}
