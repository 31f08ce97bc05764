// Encoders, each with its decoder: from a Batch to what a processor takes, and back. They see normalised values, with
// missing ones as 0. Each kind is one file under encoders/ that registers an ac_encoder_type.
#ifndef AC_NN_ENCODER_H
#define AC_NN_ENCODER_H

#include "core/batch/batch.h"
#include "core/nn/parameters.h"

typedef struct {
  int64_t inputs, outputs;                                // frames
  int64_t state, predicted, forcings, constants, scalars; // channels; `predicted` is the state and the diagnostics
  ac_shape grid;
} ac_frame_shapes;

typedef struct ac_encoder_type ac_encoder_type;

// An object. Each kind's own structure starts with this one.
typedef struct {
  const ac_encoder_type *type;
  const ac_value *options, *parameters;
  ac_frame_shapes shapes;
  // Set by `build`.
  ac_shape grid;                     // of the encoded fields
  int64_t in_channels, out_channels; // of the processor, once any time axis is folded into the channels
  // Encoded fields are [batch, time, *grid, channel], and forcings come in encoded_info.forcing_fields, shaped alike.
  bool keeps_time;
  bool uses_constants; // constant fields and scalars become channels
} ac_encoder;

struct ac_encoder_type {
  ac_component component;
  size_t bytes; // of the kind's own structure
  bool (*build)(ac_encoder *encoder, ac_builder *builder);
  // Sets the members of `encoded`, except global_cond. The batch may have any number of output frames.
  bool (*encode)(ac_encoder *encoder, const ac_batch *batch, ac_encoded_batch *encoded);
  // To [batch, time, *space, predicted].
  ac_tensor *(*decode)(ac_encoder *encoder, ac_tensor *latent);
};

// `options` is a checked component of kind "encoder".
ac_encoder *ac_encoder_new(const ac_value *options, ac_frame_shapes shapes, ac_stream stream, ac_device *device);
// global_cond is the constant scalars, then any boundary codes.
ac_encoded_batch *ac_encoder_encode(ac_encoder *encoder, const ac_batch *batch);
ac_tensor *ac_encoder_decode(ac_encoder *encoder, ac_tensor *latent);

// Between [batch, time, *space, channel] and [batch, *space, time * channel].
typedef enum { AC_TIME_FASTEST, AC_CHANNEL_FASTEST } ac_fold_order;
ac_tensor *ac_fold_time(ac_tensor *frames, ac_fold_order order);
ac_tensor *ac_unfold_time(ac_tensor *folded, int64_t channels, ac_fold_order order);

#endif
