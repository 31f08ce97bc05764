// Weighted sums of the bins' means, a block of points at a time so that the sums stay in the cache.
#include <string.h>

#include "core/climatology/bin_means.h"

enum { BLOCK = 16384, RUN = 64 }; // values; and points whose weights are laid out side by side, for vector loops

typedef struct {
  const ac_bin_means *means;
  int64_t run, capacity; // in values: whole points, and whole runs
  double *sums, *weights;
  float *buffer;
} mixer;

static bool make_mixer(mixer *m, const ac_bin_means *means) {
  m->means = means;
  m->run = (int64_t)means->fields * AC_MAX(1, RUN / means->fields);
  m->capacity = m->run * (AC_MIN(BLOCK, means->values) / m->run + 1);
  m->sums = ac_array_new(m->capacity, sizeof *m->sums);
  m->weights = ac_array_new(m->run, sizeof *m->weights);
  m->buffer = ac_array_new(m->capacity, sizeof *m->buffer);
  return m->sums && m->weights && m->buffer;
}

// False if they are all 0.
static bool lay_out_weights(const mixer *m, const double *weights) {
  bool any = false;
  for (int field = 0; field < m->means->fields; field++) any = any || weights[field] != 0;
  for (int64_t i = 0; any && i < m->run; i++) m->weights[i] = weights[i % m->means->fields];
  return any;
}

static bool mix_block(const mixer *m, const double *weights, int64_t first, int64_t count, float *out) {
  const ac_bin_means *means = m->means;
  double *restrict sums = memset(m->sums, 0, (size_t)count * sizeof *sums);
  for (int bin = 0; bin < ac_phase_bins(means->phases); bin++) {
    if (means->slots[bin] < 0 || !lay_out_weights(m, weights + bin * means->fields)) continue;
    const float *values = ac_bin_means_read(means, means->slots[bin], first, count, m->buffer);
    if (!values) return false;
    for (int64_t at = 0; at < count; at += m->run)
      for (int64_t i = 0, end = AC_MIN(m->run, count - at); i < end; i++)
        sums[at + i] += m->weights[i] * values[at + i];
  }
  for (int64_t i = 0; i < count; i++) out[i] = (float)sums[i];
  return true;
}

bool ac_bin_means_mix(const ac_bin_means *means, const double *weights, float *out) {
  mixer m;
  if (!make_mixer(&m, means)) return false;
  for (int64_t first = 0; first < means->values; first += m.capacity) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, mix_block(&m, weights, first, AC_MIN(m.capacity, means->values - first), out + first)))
      return false;
  }
  return true;
}

// `mixed` has room for a block of each bin.
static bool replace_block(const mixer *m, const double *const *weights, int64_t first, float *mixed) {
  const ac_bin_means *means = m->means;
  int64_t count = AC_MIN(m->capacity, means->values - first);
  for (int bin = 0; bin < ac_phase_bins(means->phases); bin++)
    if (means->slots[bin] >= 0 && !mix_block(m, weights[bin], first, count, mixed + bin * count)) return false;
  for (int bin = 0; bin < ac_phase_bins(means->phases); bin++)
    if (means->slots[bin] >= 0 && !ac_bin_means_write(means, means->slots[bin], first, count, mixed + bin * count))
      return false;
  return true;
}

bool ac_bin_means_replace(const ac_bin_means *means, const double *const *weights) {
  mixer m;
  float *mixed = make_mixer(&m, means) ? ac_array_new(ac_phase_bins(means->phases) * m.capacity, sizeof *mixed) : NULL;
  if (!mixed) return false;
  for (int64_t first = 0; first < means->values; first += m.capacity) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, replace_block(&m, weights, first, mixed))) return false;
  }
  return true;
}
