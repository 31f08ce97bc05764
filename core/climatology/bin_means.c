#include "core/climatology/bin_means.h"

#include "core/base/log.h"
#include "core/parallel/team.h"
#include "core/store/tensor_files/region.h"
#include "core/tensor/tensor.h"

// The bytes of the sums that are made at once; the entries of `halves`; and the frames that a rank reads before it asks
// whether another has failed or was told to stop.
enum { SWEEP_BYTES = 1 << 28, MOST_HALVES = 1 << 20, MOST_PROBES = 2048, FEWEST_PROBES = 16, ROUND = 16 };

// The series is swept once for each run of slots whose sums fit in memory, and each frame is read in one sweep.
typedef struct {
  const ac_series *series;
  ac_bin_means *means;
  int *bins;             // [frame]
  int first, count;      // slots
  double *sums, *counts; // [count, values]
  int64_t done;          // frames
} sweep;

static int find_slots(sweep *s) {
  ac_bin_means *means = s->means;
  int bins = ac_phase_bins(means->phases), slots = 0;
  for (int64_t i = 0; i < s->series->count; i++) {
    s->bins[i] = bins > 1 ? ac_phase_bin(means->phases, s->series->dated[i].time) : 0;
    means->slots[s->bins[i]] = 1;
  }
  for (int bin = 0; bin < bins; bin++) means->slots[bin] = means->slots[bin] ? slots++ : -1;
  return slots;
}

static void add_probes(const ac_bin_means *means, int bin, int half, const float *frame) {
  int64_t points = means->values / means->fields;
  ac_halves *halves = means->halves + bin * means->probes * means->fields;
  for (int64_t probe = 0; probe < means->probes; probe++) {
    const float *values = frame + probe * points / means->probes * means->fields;
    for (int field = 0; field < means->fields; field++, halves++) {
      if (isnan(values[field])) continue;
      halves->sums[half] += values[field];
      halves->counts[half]++;
      halves->squares += (double)values[field] * values[field];
    }
  }
}

static bool add_frame(const sweep *s, int64_t index) {
  const ac_series *series = s->series;
  const ac_tensor *frame =
      ac_series_read(series, series->dated ? series->dated[index].at : ac_series_frame(series, index));
  if (!frame) return false;
  const float *values = frame->data;
  int64_t size = s->means->values, offset = (s->means->slots[s->bins[index]] - s->first) * size;
  for (int64_t i = 0; i < size; i++) {
    bool valid = !isnan(values[i]);
    s->sums[offset + i] += valid ? values[i] : 0;
    s->counts[offset + i] += valid;
  }
  if (s->means->probes && series->dated)
    add_probes(s->means, s->bins[index], ac_cycle_number(s->means->phases, series->dated[index].time) & 1, values);
  return true;
}

static bool add_frames(sweep *s) {
  int64_t *wanted = ac_array_new(s->series->count, sizeof *wanted), count = 0;
  if (!wanted) return false;
  for (int64_t i = 0; i < s->series->count; i++) {
    int slot = s->means->slots[s->bins[i]];
    if (slot >= s->first && slot < s->first + s->count) wanted[count++] = i;
  }
  ac_share own = ac_team_share(count);
  int64_t ranks = ac_team().size, turns = ac_share_of(count, 0, ranks).count;
  bool ok = true;
  for (int64_t turn = 0; turn < turns; turn++) {
    ac_scope scope = ac_scope_enter();
    ok = ac_scope_finish(scope, ok && (turn >= own.count || add_frame(s, wanted[own.first + turn])));
    ok = ok && ac_may_continue("making the climatology");
    if (((turn + 1) % ROUND == 0 || turn + 1 == turns) && !ac_team_agree(ok)) return false;
    if (ok) ac_progress("climatology", s->done + AC_MIN((turn + 1) * ranks, count), s->series->count, NULL);
  }
  s->done += count;
  return true;
}

// `totals` has two numbers for each value: the sum of its bins' means, and their count.
static bool sweep_slots(sweep *s, double *totals) {
  const ac_bin_means *means = s->means;
  int64_t size = s->count * means->values;
  s->sums = ac_array_new(size, sizeof *s->sums);
  s->counts = ac_array_new(size, sizeof *s->counts);
  float *out = ac_array_new(means->values, sizeof *out);
  if (!s->sums || !s->counts || !out || !add_frames(s)) return false;
  if (!ac_team_sum(s->sums, size) || !ac_team_sum(s->counts, size)) return false;
  for (int slot = 0; slot < s->count; slot++) {
    const double *sums = s->sums + slot * means->values, *counts = s->counts + slot * means->values;
    for (int64_t i = 0; i < means->values; i++) {
      out[i] = (float)(sums[i] / counts[i]);
      totals[2 * i] += counts[i] > 0 ? out[i] : 0;
      totals[2 * i + 1] += counts[i] > 0;
    }
    if (!ac_bin_means_write(means, s->first + slot, 0, means->values, out)) return false;
  }
  return true;
}

static bool fill_gaps(const ac_bin_means *means, int slots, const double *totals) {
  float *overall = ac_array_new(means->values, sizeof *overall), *filled = ac_array_new(means->values, sizeof *filled);
  if (!overall || !filled) return false;
  bool has_gaps = false;
  for (int field = 0; field < means->fields; field++) {
    double sum = 0, count = 0;
    for (int64_t i = field; i < means->values; i += means->fields) {
      sum += totals[2 * i];
      count += totals[2 * i + 1];
      has_gaps = has_gaps || totals[2 * i + 1] < slots;
    }
    for (int64_t i = field; i < means->values; i += means->fields)
      overall[i] = (float)(totals[2 * i + 1] > 0 ? totals[2 * i] / totals[2 * i + 1] : sum / count);
  }
  for (int slot = 0; has_gaps && slot < slots; slot++) {
    const float *values = ac_bin_means_read(means, slot, 0, means->values, filled);
    if (!values) return false;
    for (int64_t i = 0; i < means->values; i++) filled[i] = isnan(values[i]) ? overall[i] : values[i];
    if (!ac_bin_means_write(means, slot, 0, means->values, filled)) return false;
  }
  return true;
}

static bool measure(const ac_series *series, ac_bin_means *means, double memory) {
  sweep s = {.series = series, .means = means, .bins = ac_array_new(series->count, sizeof(int))};
  double *totals = ac_array_new(2 * means->values, sizeof *totals);
  if (!s.bins || !totals) return false;
  int slots = find_slots(&s);
  int64_t bytes = slots * means->values * (int64_t)sizeof(float);
  if (slots == 1 || (double)bytes <= memory)
    means->kept = ac_hold(means, ac_array_new(slots * means->values, sizeof(float)));
  else
    means->file = ac_hold(means, ac_region_temporary(bytes));
  if (!means->kept && !means->file) return ac_explain("the climatology");
  int64_t at_once = AC_MAX(1, SWEEP_BYTES / (means->values * (int64_t)(2 * sizeof(double))));
  ac_progress("climatology", 0, series->count, NULL);
  for (s.first = 0; s.first < slots; s.first += s.count) {
    s.count = (int)AC_MIN(at_once, slots - s.first);
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, sweep_slots(&s, totals))) return false;
  }
  if (!fill_gaps(means, slots, totals)) return false;
  int64_t halves = ac_phase_bins(means->phases) * means->probes * means->fields;
  return ac_team_sum((double *)means->halves, halves * (int64_t)(sizeof(ac_halves) / sizeof(double)));
}

ac_bin_means *ac_bin_means_measure(const ac_series *series, ac_phases phases, double memory) {
  ac_bin_means *means = ac_object_new(sizeof *means, NULL);
  if (!means) return NULL;
  int64_t bins = ac_phase_bins(phases),
          probes = AC_MAX(FEWEST_PROBES, AC_MIN(MOST_PROBES, MOST_HALVES / (bins * series->fields)));
  *means = (ac_bin_means){.phases = phases,
                          .values = ac_series_values(series),
                          .fields = series->fields,
                          .probes = bins > 1 ? AC_MIN(probes, ac_source_points(series->source)) : 0};
  means->slots = ac_hold(means, ac_array_new(bins, sizeof *means->slots));
  means->halves = ac_hold(means, ac_array_new(bins * means->probes * means->fields, sizeof *means->halves));
  if (!means->slots || !means->halves) return NULL;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, measure(series, means, memory)) ? means : NULL;
}

const float *ac_bin_means_read(const ac_bin_means *means, int slot, int64_t first, int64_t count, float *buffer) {
  int64_t at = slot * means->values + first, width = sizeof *buffer;
  if (means->kept) return means->kept + at;
  int descriptor = ac_region_open(means->file);
  return descriptor >= 0 && ac_region_read(means->file, descriptor, at * width, buffer, count * width)
             ? buffer
             : ac_explain("the climatology");
}

bool ac_bin_means_write(const ac_bin_means *means, int slot, int64_t first, int64_t count, const float *values) {
  int64_t at = slot * means->values + first, width = sizeof *values;
  if (means->kept) return memcpy(means->kept + at, values, (size_t)(count * width));
  return ac_region_write(means->file, at * width, values, count * width) || ac_explain("the climatology");
}
