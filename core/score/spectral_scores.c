// Power in rings of wavenumber, and the scores made from it.
#include "core/score/scorer_state.h"

static const ac_option options[] = {
    {.name = "epsilon",
     .type = AC_OPTION_NUMBER,
     .fallback = "1e-6",
     .help = "is added to each ring's power, in the field's units squared",
     AC_AT_LEAST(0)},
    {0},
};

#define SCORE(id, from, rings, text)                                                                                   \
  static const ac_score id##_score = {.component = {.name = #id, .kind = "score", .help = (text), .options = options}, \
                                      .is_unitless = true,                                                             \
                                      .least_members = 1,                                                              \
                                      .basis = (from),                                                                 \
                                      .takes = AC_MEMBERS_POOLED,                                                      \
                                      .band = (rings)};                                                                \
  AC_REGISTER(id##_score)
#define SCORES(name, from, help)                                                                                       \
  SCORE(name, from, AC_BAND_FIRST_THREE, help ", over the low, mid and high bands")                                    \
  SCORE(name##_low, from, AC_BAND_LOW, help " at low wavenumbers")                                                     \
  SCORE(name##_mid, from, AC_BAND_MID, help " at middle wavenumbers")                                                  \
  SCORE(name##_high, from, AC_BAND_HIGH, help " at high wavenumbers")                                                  \
  SCORE(name##_tail, from, AC_BAND_TAIL, help " from half a cycle per grid step")

SCORES(psrmse, AC_BASIS_POWER, "relative error of the power spectrum")
SCORES(pscc, AC_BASIS_COHERENCE, "1 less the correlation of the modes' amplitudes")

static const double EDGE = 1e-11; // keeps rounding from deciding on which side of an edge something lies

// Ring means of one cell, each [members + 1, ring]: the last row of `power` is the truth's.
typedef struct {
  const ac_rings *rings;
  int64_t members;
  double *power, *product;
  double epsilon; // of the score in hand
} ring_means;

static double mean_over(const ring_means *means, const double *table, ac_span members, int64_t ring) {
  double total = 0;
  for (int64_t m = members.first; m < members.end; m++) total += table[m * means->rings->count + ring];
  return total / (double)(members.end - members.first);
}

static double score_band(const ring_means *means, ac_score_basis basis, int band, ac_span members) {
  const double least = means->epsilon, first = means->rings->largest / (double)means->rings->count;
  double low = pow(first, 1 - band / 3.0) * pow(0.5, band / 3.0), total = 0, count = 0;
  double high = band == AC_BAND_TAIL ? INFINITY : pow(first, 1 - (band + 1) / 3.0) * pow(0.5, (band + 1) / 3.0);
  for (int64_t ring = 0; ring < means->rings->count; ring++) {
    double edge = (double)(ring + 1) * first;
    if (edge < low * (1 - EDGE) || edge > high * (1 + EDGE)) continue;
    double power = mean_over(means, means->power, members, ring);
    double truth = means->power[means->members * means->rings->count + ring];
    double ratio = basis == AC_BASIS_POWER ? (power + least) / (truth + least)
                                           : (mean_over(means, means->product, members, ring) + least) /
                                                 sqrt(power * truth + least * least);
    total += (1 - ratio) * (1 - ratio);
    count++;
  }
  if (isnan(mean_over(means, means->power, members, means->rings->count - 1))) return NAN; // even if the band is empty
  return count > 0 ? sqrt(total / count) : 0;
}

static double score_members(const ring_means *means, const ac_score *type, ac_span members) {
  if (type->band != AC_BAND_FIRST_THREE) return score_band(means, type->basis, (int)type->band, members);
  double total = 0;
  for (int band = AC_BAND_LOW; band <= AC_BAND_HIGH; band++) total += score_band(means, type->basis, band, members);
  return total / 3;
}

static double score_cell(const ring_means *means, const ac_score *type) {
  ac_span single = ac_score_single_members(type, means->members);
  if (!single.end) return score_members(means, type, (ac_span){0, means->members});
  double total = 0;
  for (int64_t m = single.first; m < single.end; m++) total += score_members(means, type, (ac_span){m, m + 1});
  return total / (double)(single.end - single.first);
}

// `spectra` is one channel of [members + 1, modes, channels], with real and imaginary parts.
static void take_means(const ring_means *means, const double *spectra, int64_t channels) {
  const ac_rings *rings = means->rings;
  size_t bytes = (size_t)((means->members + 1) * rings->count) * sizeof(double);
  memset(means->power, 0, bytes);
  memset(means->product, 0, bytes);
  for (int64_t m = 0; m <= means->members; m++) {
    for (int64_t mode = 1; mode < rings->modes; mode++) {
      const double *x = spectra + (m * rings->modes + mode) * channels * 2;
      const double *y = spectra + (means->members * rings->modes + mode) * channels * 2;
      if (rings->ring[mode] < 0) continue;
      double power = x[0] * x[0] + x[1] * x[1];
      int64_t at = m * rings->count + rings->ring[mode];
      means->power[at] += rings->share[mode] * power;
      means->product[at] += rings->share[mode] * sqrt(power * (y[0] * y[0] + y[1] * y[1]));
    }
  }
}

static void add_diagnostic(const ac_scorer *scorer, ac_cell cell, const ring_means *means) {
  int64_t count = means->rings->count;
  double *sums =
      scorer->state->sums + scorer->state->at.spectra + (cell.lead * scorer->channels + cell.channel) * (2 * count + 1);
  for (int64_t ring = 0; ring < count; ring++) {
    sums[ring] += mean_over(means, means->power, (ac_span){0, means->members}, ring);
    sums[count + ring] += means->power[means->members * count + ring];
  }
  sums[2 * count]++;
}

static bool has_truth(const ac_tensor *fields, int64_t members, int64_t channels, int64_t channel) {
  int64_t size = ac_tensor_count(fields) / (members + 1);
  const double *truth = (const double *)fields->data + members * size;
  for (int64_t at = channel; at < size; at += channels)
    if (!isnan(truth[at])) return true;
  return false;
}

bool ac_spectra_add(const ac_scorer *scorer, ac_cell cell, const ac_host_sample *sample, bool as_diagnostic) {
  const ac_scorer_state *s = scorer->state;
  int64_t size = (scorer->members + 1) * s->rings->count;
  ring_means means = {.rings = s->rings,
                      .members = scorer->members,
                      .power = ac_array_new(size, sizeof(double)),
                      .product = ac_array_new(size, sizeof(double))};
  const double *spectra = ac_rings_transform(s->rings, sample->fields);
  if (!means.power || !means.product || !spectra) return false;
  for (cell.channel = 0; cell.channel < scorer->channels; cell.channel++) {
    if (!has_truth(sample->fields, scorer->members, scorer->channels, cell.channel)) continue;
    take_means(&means, spectra + 2 * cell.channel, scorer->channels);
    if (as_diagnostic) add_diagnostic(scorer, cell, &means);
    for (int i = 0; i < scorer->scores->count; i++) {
      if (!s->slots[i].defined || !ac_score_is_spectral(scorer->types[i])) continue;
      means.epsilon = ac_get_number(scorer->scores->items[i], "epsilon");
      *ac_scorer_entry(scorer, s->slots[i].column, cell) += score_cell(&means, scorer->types[i]);
    }
  }
  return true;
}
