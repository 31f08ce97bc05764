// The mean of a series in each bin of its phases, and the means to smooth them.
#ifndef AC_CLIMATOLOGY_BIN_MEANS_H
#define AC_CLIMATOLOGY_BIN_MEANS_H

#include "core/climatology/phases.h"

// The sums of one bin at one point and field, with even and odd cycles apart. Their disagreement measures the noise.
typedef struct {
  double sums[2], counts[2], squares;
} ac_halves;

// An object.
typedef struct ac_bin_means {
  ac_phases phases;
  int64_t values; // in a frame
  int fields;
  int *slots;             // [bin]: where its means are kept, or -1 if it has no frame
  float *kept;            // [slot, values]; NULL if they are in the file
  struct ac_region *file; // the same
  int64_t probes;         // how many points have their halves kept
  ac_halves *halves;      // [bin, probe, field]
} ac_bin_means;

// Reads the series once. The team's ranks share that, and all get the result. Means beyond `memory` bytes go into a
// temporary file. Where a bin lacks a point, it has the mean of the other bins there, or else the field's.
ac_bin_means *ac_bin_means_measure(const ac_series *series, ac_phases phases, double memory);
// These take `count` values of one slot, from `first`. Reading gives `buffer`, or where they are kept; NULL on failure.
const float *ac_bin_means_read(const ac_bin_means *means, int slot, int64_t first, int64_t count, float *buffer);
bool ac_bin_means_write(const ac_bin_means *means, int slot, int64_t first, int64_t count, const float *values);

// mixing.c. Weights are [bin, field]. The first gives a weighted sum of the bins, as [values]. The second replaces each
// bin that has frames by such a sum, with `weights[bin]`.
bool ac_bin_means_mix(const ac_bin_means *means, const double *weights, float *out);
bool ac_bin_means_replace(const ac_bin_means *means, const double *const *weights);

// smoothing.c: how much each bin counts in the mean at a given time. An object. Where each bin has just one phase,
// fitting smooths the means themselves, so that a time needs only its own.
typedef struct ac_smoother ac_smoother;
ac_smoother *ac_smoother_fit(const ac_series *series, const ac_bin_means *means);
// [bin, field].
double *ac_smoother_weights(const ac_smoother *smoother, double time);
// A smoother as float64 numbers, and the same again for the means that it was fitted to.
ac_tensor *ac_smoother_pack(const ac_smoother *smoother);
ac_smoother *ac_smoother_unpack(const ac_tensor *packed, const ac_bin_means *means);

#endif
