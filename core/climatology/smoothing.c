// Smoothing the means of a cycle's bins. Noise in a climatology is shared by the anomalies of the forecast and of the
// truth, and so reads as skill; and so does any part of the cycle that is smoothed away. Each field is therefore
// fitted with as many harmonics as the even and the odd cycles agree on.
#include "core/climatology/bin_means.h"

enum { MOST_HARMONICS = 8, MOST_TERMS = 2 * MOST_HARMONICS + 1, UNSMOOTHED = -1 };
// Plain means are what other software gives, so they stay unless smoothing removes this share of the anomalies'
// variance.
static const double LEAST_GAIN = 0.005;

typedef double bin_matrix[AC_MOST_BINS][AC_MOST_BINS];

typedef struct {
  ac_phases phases; // with this cycle alone
  int bins, most_harmonics;
  bool on_slots;                          // all frames of a bin have the same phase
  double frames[AC_MOST_BINS];            // in each bin
  double terms[AC_MOST_BINS][MOST_TERMS]; // their mean over those frames
  // For each number of harmonics: the terms' coefficients, as sums over the bins' means.
  double fits[MOST_HARMONICS + 1][MOST_TERMS][AC_MOST_BINS];
} cycle;

struct ac_smoother {
  cycle year, day;
  int fields;
  const int *slots; // [bin], as the means have them
  int *harmonics;   // [field], of the year; or of the day, if the year is left out
};

// 1, then the cosine and sine of each harmonic.
static void terms_at(const cycle *c, double time, double terms[MOST_TERMS]) {
  double phase = c->phases.year_bins > 1 ? ac_time_of_year(c->phases.timeline.calendar, time) : ac_time_of_day(time);
  if (c->on_slots) phase = (double)ac_phase_bin(c->phases, time) / c->bins;
  terms[0] = 1;
  for (int k = 1; k <= MOST_HARMONICS; k++) {
    terms[2 * k - 1] = cos(2 * M_PI * k * phase);
    terms[2 * k] = sin(2 * M_PI * k * phase);
  }
}

// Least squares, with each bin weighted by its frames. The normal equations are positive definite, and need no pivots.
static void fit_harmonics(cycle *c, int harmonics) {
  int size = 2 * harmonics + 1;
  double normal[MOST_TERMS][MOST_TERMS] = {{0}}, (*fit)[AC_MOST_BINS] = c->fits[harmonics];
  for (int i = 0; i < size; i++) {
    for (int bin = 0; bin < c->bins; bin++) {
      fit[i][bin] = c->frames[bin] * c->terms[bin][i];
      for (int j = 0; j < size; j++) normal[i][j] += fit[i][bin] * c->terms[bin][j];
    }
  }
  for (int i = 0; i < size; i++) {
    double pivot = normal[i][i];
    for (int j = 0; j < size; j++) normal[i][j] /= pivot;
    for (int bin = 0; bin < c->bins; bin++) fit[i][bin] /= pivot;
    for (int row = 0; row < size; row++) {
      double factor = row == i ? 0 : normal[row][i];
      for (int j = 0; j < size; j++) normal[row][j] -= factor * normal[i][j];
      for (int bin = 0; bin < c->bins; bin++) fit[row][bin] -= factor * fit[i][bin];
    }
  }
}

static bool lies_on_slots(ac_phases phases) {
  ac_timeline timeline = phases.timeline;
  if (phases.day_bins > 1) return timeline.step >= 3600 && fmod(AC_SECONDS_PER_DAY, timeline.step) == 0;
  bool whole_months = timeline.calendar == AC_CALENDAR_360_DAY && fmod(timeline.step, 30.0 * AC_SECONDS_PER_DAY) == 0;
  return phases.year_bins == 1 || timeline.months || whole_months;
}

static void set_phases(cycle *c, ac_phases phases) {
  c->phases = phases;
  c->bins = ac_phase_bins(phases);
  c->on_slots = lies_on_slots(phases);
}

static void fit_cycle(cycle *c) {
  int filled = 0;
  for (int bin = 0; bin < c->bins; bin++) filled += c->frames[bin] > 0;
  // Over a part of the cycle, high harmonics are hard to tell apart.
  c->most_harmonics = AC_MIN(filled == c->bins ? MOST_HARMONICS : 3, (filled - 1) / 2);
  for (int harmonics = 0; harmonics <= c->most_harmonics; harmonics++) fit_harmonics(c, harmonics);
}

static void survey_cycle(cycle *c, const ac_series *series) {
  for (int64_t i = 0; i < series->count; i++) {
    double terms[MOST_TERMS];
    int bin = ac_phase_bin(c->phases, series->dated[i].time);
    terms_at(c, series->dated[i].time, terms);
    c->frames[bin]++;
    for (int k = 0; k < MOST_TERMS; k++) c->terms[bin][k] += (terms[k] - c->terms[bin][k]) / c->frames[bin];
  }
  fit_cycle(c);
}

static void weigh_terms(const cycle *c, int harmonics, const double *terms, double weights[AC_MOST_BINS]) {
  for (int bin = 0; bin < c->bins; bin++) {
    weights[bin] = 0;
    for (int k = 0; k <= 2 * harmonics; k++) weights[bin] += terms[k] * c->fits[harmonics][k][bin];
  }
}

// A fit is not carried into bins that have no frames: the nearest one with some stands in.
static void weigh_bins(const cycle *c, int harmonics, double time, double weights[AC_MOST_BINS]) {
  int own = ac_phase_bin(c->phases, time), nearest = own;
  for (int tried = 1; c->frames[nearest] == 0; tried++)
    nearest = (own + c->bins + (tried % 2 ? (tried + 1) / 2 : -tried / 2)) % c->bins;
  for (int bin = 0; bin < c->bins; bin++) weights[bin] = bin == nearest;
  if (harmonics == UNSMOOTHED || nearest != own) return;
  double terms[MOST_TERMS];
  terms_at(c, time, terms);
  weigh_terms(c, harmonics, terms, weights);
}

// Smoothing removes noise, and with it some signal. With M for the bins' means and N for an estimate of their error,
// what a fit leaves of N is the noise that it removes, and what it leaves of M is that and the signal together.
typedef struct {
  bin_matrix balance; // the sum of 2 N N' - M M' over probes
  double variance;    // of the anomalies, summed alike
} evidence;

// `halves` has one probe's bins, `stride` apart.
static void add_evidence(evidence *found, const cycle *c, const ac_halves *halves, int64_t stride) {
  double means[AC_MOST_BINS] = {0}, errors[AC_MOST_BINS] = {0}, origin = NAN, squares = 0, frames = 0;
  for (int bin = 0; bin < c->bins; bin++) {
    if (c->frames[bin] == 0) continue;
    ac_halves h = halves[bin * stride];
    double count = h.counts[0] + h.counts[1];
    if (count == 0) return;
    double mean = (h.sums[0] + h.sums[1]) / count;
    if (isnan(origin)) origin = mean;
    means[bin] = mean - origin;
    if (h.counts[0] > 0 && h.counts[1] > 0)
      errors[bin] = (h.sums[0] / h.counts[0] - h.sums[1] / h.counts[1]) * sqrt(h.counts[0] * h.counts[1]) / count;
    squares += h.squares - count * mean * mean;
    frames += count;
  }
  found->variance += fmax(squares, 0) / frames;
  for (int i = 0; i < c->bins; i++)
    for (int j = 0; j < c->bins; j++) found->balance[i][j] += 2 * errors[i] * errors[j] - means[i] * means[j];
}

// By how much a fit lowers the mean squared error of the bins' means.
static double gain_of(const cycle *c, int harmonics, const evidence *found) {
  double gain = 0, frames = 0;
  for (int bin = 0; bin < c->bins; bin++) {
    double left[AC_MOST_BINS];
    weigh_terms(c, harmonics, c->terms[bin], left);
    left[bin] -= 1;
    for (int i = 0; i < c->bins; i++)
      for (int j = 0; j < c->bins; j++) gain += c->frames[bin] * left[i] * found->balance[i][j] * left[j];
    frames += c->frames[bin];
  }
  return gain / frames;
}

static int choose_harmonics(const cycle *c, const ac_bin_means *means, int field) {
  evidence found = {0};
  // The bins of the other cycle, if there is one, serve as more probes.
  int64_t probes = ac_phase_bins(means->phases) / c->bins * means->probes;
  for (int64_t probe = 0; probe < probes; probe++)
    add_evidence(&found, c, means->halves + probe * means->fields + field, probes * means->fields);
  int best = c->on_slots ? UNSMOOTHED : c->most_harmonics;
  double most = c->on_slots ? LEAST_GAIN * found.variance : gain_of(c, best, &found);
  for (int harmonics = c->most_harmonics; harmonics >= 0; harmonics--) {
    double gain = gain_of(c, harmonics, &found);
    if (gain <= most) continue;
    most = gain;
    best = harmonics;
  }
  return best;
}

static bool smooth_in_place(ac_smoother *smoother, const ac_series *series, const ac_bin_means *means) {
  const double *weights[AC_MOST_BINS] = {0};
  bool smooths = false;
  for (int field = 0; field < smoother->fields; field++) smooths = smooths || smoother->harmonics[field] != UNSMOOTHED;
  if (!smooths) return true;
  for (int64_t i = 0; i < series->count; i++) {
    int bin = ac_phase_bin(means->phases, series->dated[i].time);
    if (!weights[bin]) weights[bin] = ac_smoother_weights(smoother, series->dated[i].time);
    if (!weights[bin]) return false;
  }
  for (int field = 0; field < smoother->fields; field++) smoother->harmonics[field] = UNSMOOTHED;
  return ac_bin_means_replace(means, weights);
}

static ac_smoother *new_smoother(const ac_bin_means *means) {
  ac_smoother *smoother = ac_object_new(sizeof *smoother, NULL);
  int *harmonics = ac_hold(smoother, ac_array_new(means->fields, sizeof *harmonics));
  if (!harmonics) return NULL;
  ac_phases year = means->phases, day = means->phases;
  year.day_bins = day.year_bins = 1;
  set_phases(&smoother->year, year);
  set_phases(&smoother->day, day);
  smoother->fields = means->fields;
  smoother->slots = means->slots;
  smoother->harmonics = harmonics;
  return smoother;
}

ac_smoother *ac_smoother_fit(const ac_series *series, const ac_bin_means *means) {
  ac_smoother *smoother = new_smoother(means);
  if (!smoother) return NULL;
  survey_cycle(&smoother->year, series);
  survey_cycle(&smoother->day, series);
  const cycle *smoothed = smoother->year.bins > 1 ? &smoother->year : &smoother->day;
  for (int field = 0; field < means->fields; field++)
    smoother->harmonics[field] = choose_harmonics(smoothed, means, field);
  bool on_slots = smoother->year.on_slots && smoother->day.on_slots && ac_phase_bins(means->phases) <= AC_MOST_BINS;
  return !on_slots || smooth_in_place(smoother, series, means) ? smoother : NULL;
}

double *ac_smoother_weights(const ac_smoother *smoother, double time) {
  const cycle *year = &smoother->year, *day = &smoother->day;
  double *weights = ac_array_new((int64_t)year->bins * day->bins * smoother->fields, sizeof *weights);
  for (int field = 0; weights && field < smoother->fields; field++) {
    double of_year[AC_MOST_BINS] = {0}, of_day[AC_MOST_BINS] = {0};
    int chosen = smoother->harmonics[field], plenty = day->on_slots ? UNSMOOTHED : day->most_harmonics;
    weigh_bins(year, year->bins > 1 ? chosen : UNSMOOTHED, time, of_year);
    weigh_bins(day, year->bins > 1 ? plenty : chosen, time, of_day);
    for (int bin = 0; bin < year->bins * day->bins; bin++) {
      // A season may lack an hour that the others have.
      double weight = of_year[bin / day->bins] * of_day[bin % day->bins];
      int taken = bin;
      while (weight != 0 && smoother->slots[taken] < 0) taken = (taken + day->bins) % (year->bins * day->bins);
      weights[taken * smoother->fields + field] += weight;
    }
  }
  return weights;
}

// For the year and then the day, each bin's frames and terms; and last, each field's harmonics.
static int64_t packed_size(const ac_smoother *smoother) {
  return (int64_t)(smoother->year.bins + smoother->day.bins) * (1 + MOST_TERMS) + smoother->fields;
}

ac_tensor *ac_smoother_pack(const ac_smoother *smoother) {
  ac_tensor *packed = ac_empty(AC_SHAPE(packed_size(smoother)), AC_FLOAT64, ac_cpu());
  if (!packed) return NULL;
  double *next = packed->data;
  const cycle *cycles[] = {&smoother->year, &smoother->day};
  for (int i = 0; i < AC_COUNT(cycles); i++) {
    for (int bin = 0; bin < cycles[i]->bins; bin++) {
      *next++ = cycles[i]->frames[bin];
      for (int k = 0; k < MOST_TERMS; k++) *next++ = cycles[i]->terms[bin][k];
    }
  }
  for (int field = 0; field < smoother->fields; field++) *next++ = smoother->harmonics[field];
  return packed;
}

ac_smoother *ac_smoother_unpack(const ac_tensor *packed, const ac_bin_means *means) {
  ac_smoother *smoother = new_smoother(means);
  const double *next = ac_to_host(packed, AC_FLOAT64);
  if (!smoother || !next) return NULL;
  if (ac_tensor_count(packed) != packed_size(smoother)) return ac_refuse("its smoothing does not fit its bins");
  cycle *cycles[] = {&smoother->year, &smoother->day};
  for (int i = 0; i < AC_COUNT(cycles); i++) {
    bool has_frames = false;
    for (int bin = 0; bin < cycles[i]->bins; bin++) {
      cycles[i]->frames[bin] = *next++;
      for (int k = 0; k < MOST_TERMS; k++) cycles[i]->terms[bin][k] = *next++;
      has_frames = has_frames || cycles[i]->frames[bin] > 0;
    }
    if (!has_frames) return ac_refuse("its smoothing has no frames");
    fit_cycle(cycles[i]);
  }
  for (int field = 0; field < smoother->fields; field++) {
    if (!(next[field] >= UNSMOOTHED && next[field] <= MOST_HARMONICS)) return ac_refuse("its harmonics are invalid");
    smoother->harmonics[field] = (int)next[field];
  }
  return smoother;
}
