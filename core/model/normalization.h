// The scaling between physical units and what a network sees.
#ifndef AC_MODEL_NORMALIZATION_H
#define AC_MODEL_NORMALIZATION_H

#include "core/data/layout.h"
#include "core/tensor/ops.h"

extern const ac_option ac_normalization_options[];
// The check of the option `normalization`: "data", "file", "none", or a table of mean, std, output_mean and
// output_std, each a number, a list by channel or a table by field.
const ac_value *ac_normalization_check(const ac_value *value, const char *path);

// Refuses stated figures that do not fit the layout, before any data are read.
bool ac_normalization_check_fields(const ac_value *options, const ac_layout *layout);

// Turns measured statistics (core/data/statistics.h) into a model's, following the checked options `normalization`,
// `normalize_scalars` and `residual`. In place of `change` they have output_mean and output_std: the network's output y
// stands for output_mean + output_std * y, which a residual model adds to the last state.
ac_value *ac_normalization_choose(const ac_value *options, const ac_layout *layout, const ac_value *measured);

// Per-channel factors on a device: x becomes (x - mean) / std.
typedef struct {
  ac_tensor *mean, *std;
} ac_scaling;

// An object.
typedef struct {
  ac_scaling state, predicted, forcings, constants, scalars;
  ac_scaling output; // of the network's output, relative to normalised fields
  // Of an autoencoder's latents, and of the network's output relative to normalised latents. Both change nothing,
  // unless the statistics have latent_mean, latent_std and latent_change.
  ac_scaling latent, latent_output;
  ac_tensor *deviation; // [predicted]: the training data's, in physical units, however the fields are scaled
  // [predicted]: a value further than `reach` from `middle` has left the training data's range far behind.
  ac_tensor *middle, *reach;
  ac_tensor *climatology;
  ac_tensor *area; // float32 [*grid]: the training data's area weights, or NULL
} ac_normalization;

// Refuses statistics that do not fit the layout. `latent` counts an autoencoder's channels, or is 0.
ac_normalization *ac_normalization_new(const ac_value *statistics, const ac_layout *layout, bool residual,
                                       int64_t latent, ac_device *device);

// Missing values become 0.
ac_tensor *ac_normalize(ac_tensor *x, ac_scaling scaling);
ac_tensor *ac_denormalize(ac_tensor *x, ac_scaling scaling);

#endif
