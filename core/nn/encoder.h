// Encoders, each with its decoder: from a Batch to what a processor takes, and back. They see normalised values, with
// missing ones as 0. Each kind is one file under encoders/ that registers an ac_encoder_type.
//
// An autoencoder is an encoder that gives each frame a latent frame of its own, on a coarser grid. A model can then
// train and roll out on latents alone. It has the last four functions of the type, in place of `encode` and `decode`.
#ifndef AC_NN_ENCODER_H
#define AC_NN_ENCODER_H

#include "core/batch/batch.h"
#include "core/grid/grid.h"
#include "core/nn/parameters.h"

typedef struct {
  int64_t inputs, outputs;                                // frames
  int64_t state, predicted, forcings, constants, scalars; // channels; `predicted` is the state and the diagnostics
  ac_shape grid;
  const ac_grid *geometry; // where its points are, or NULL
} ac_frame_shapes;

// The options that end every autoencoder's schema. One that has parameters takes the second set too.
// clang-format off
#define AC_AUTOENCODER_OPTIONS                                                                                         \
  {.name = "with_constants", .type = AC_OPTION_BOOLEAN, .fallback = "false",                                           \
   .help = "give the processor constant fields and scalars as channels"}
#define AC_LEARNED_AUTOENCODER_OPTIONS                                                                                 \
  {.name = "weights", .type = AC_OPTION_STRING, .help = "an autoencoder.h5 or other checkpoint, or PyTorch's weights", \
   .check = ac_weights_check},                                                                                         \
  {.name = "frozen", .type = AC_OPTION_BOOLEAN, .affects = AC_AFFECTS_LEARNING,                                        \
   .help = "keep it as it is while the processor trains; by default, if it is trained"}
// clang-format on

// For training a variational autoencoder, which then draws its latents, and sets the term to add to the loss.
typedef struct {
  const ac_stream *streams; // one for each frame
  bool training;            // otherwise the latents are the mean, as in a forecast
  ac_tensor *penalty;       // a mean over the frames
} ac_sampling;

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
  bool uses_constants;  // constant fields and scalars become channels
  bool only_rearranges; // each encoded output is one element of an output frame
  int64_t latent;       // an autoencoder's channels; it sets nothing else
} ac_encoder;

struct ac_encoder_type {
  ac_component component;
  size_t bytes; // of the kind's own structure
  bool (*build)(ac_encoder *encoder, ac_builder *builder);
  // Sets the members of `encoded`, except global_cond. The batch may have any number of output frames.
  bool (*encode)(ac_encoder *encoder, const ac_batch *batch, ac_encoded_batch *encoded);
  // To [batch, time, *space, predicted].
  ac_tensor *(*decode)(ac_encoder *encoder, ac_tensor *latent);
  // An autoencoder's latent grid for frames on `grid`, which need not be the one that it was built for.
  ac_shape (*latent_grid)(const ac_encoder *encoder, ac_shape grid);
  // From [frame, *space, state] to [frame, *latent grid, latent]. `sampling` may be NULL.
  ac_tensor *(*compress)(const ac_encoder *encoder, ac_tensor *frames, ac_sampling *sampling);
  // From latents to [frame, *grid, predicted].
  ac_tensor *(*expand)(const ac_encoder *encoder, ac_tensor *latents, ac_shape grid);
  // Brings forcings or constants [frame, *space, channel] to the latent grid, with no parameters.
  ac_tensor *(*coarsen)(const ac_encoder *encoder, ac_tensor *fields);
  bool any_resolution; // it gives a processor the same kind of field at any resolution
};

// `options` is a checked component of kind "encoder".
ac_encoder *ac_encoder_new(const ac_value *options, ac_frame_shapes shapes, ac_stream stream, ac_device *device);
// Sets global_cond: the constant scalars, then any boundary codes.
bool ac_encoder_condition(const ac_batch *batch, ac_encoded_batch *encoded);
ac_encoded_batch *ac_encoder_encode(ac_encoder *encoder, const ac_batch *batch);
ac_tensor *ac_encoder_decode(ac_encoder *encoder, ac_tensor *latent);

// Between [batch, time, *space, channel] and [batch, *space, time * channel].
typedef enum { AC_TIME_FASTEST, AC_CHANNEL_FASTEST } ac_fold_order;
ac_tensor *ac_fold_time(ac_tensor *frames, ac_fold_order order);
ac_tensor *ac_unfold_time(ac_tensor *folded, int64_t channels, ac_fold_order order);

#endif
