// What the ViT and the U-Net share: one vector per sample, e, that steers every block,
//
//   block(x) = (x + gate * F((1 + scale) * norm(x) + shift)) / sqrt(1 + gate^2)
//
// where each block makes its scale, shift and gate from e. The norms and the residual are ops (core/tensor/ops.h).
#ifndef AC_NN_MODULATION_H
#define AC_NN_MODULATION_H

#include "core/nn/processor.h"

typedef struct {
  int64_t width;         // of e: the processor's noise, or else its `embedding`
  ac_layer condition[2]; // global_cond_embedding; empty without cond
} ac_modulation;

// clang-format off
#define AC_EMBEDDING_OPTION                                                                                            \
  {.name = "embedding", .type = AC_OPTION_INTEGER, .fallback = "256",                                                  \
   .help = "width of the vector that steers the blocks, where noise is 0", AC_RANGE(1, 65536)}
// clang-format on

ac_modulation ac_modulation_build(ac_builder *builder, const ac_processor *processor);
// Adds the `embedding` that suits a task. With nothing to tell the blocks, a narrow one still gives each its constants.
ac_value *ac_modulation_suit(ac_value *options, const ac_task *task);
// e for the rows of x: the noise, plus the embedding of cond. With neither it is a single row of zeros, for all.
ac_tensor *ac_modulation_vector(const ac_modulation *modulation, const ac_tensor *x, ac_context context);

typedef struct {
  ac_layer layers[2];
} ac_ada_zero;

typedef struct {
  ac_tensor *scale, *shift, *gate; // [rows of e, channels]
} ac_steering;

// BLOCK.ada_zero, for a block of `channels`.
ac_ada_zero ac_ada_zero_build(ac_builder *builder, const char *block, const ac_modulation *modulation,
                              int64_t channels);
// A block is then: y = ac_norm_apply(x, norm, s.scale, s.shift); ac_gated_residual(x, F(y), s.gate).
bool ac_ada_zero_steer(const ac_ada_zero *ada_zero, ac_tensor *e, ac_steering *steering);

// From x [...] to [..., features]: the sines and then the cosines of x times features / 2 frequencies, which fall
// geometrically from 1 to 1 / period. `features` is even.
ac_tensor *ac_sine_embedding(ac_tensor *x, int64_t features, double period);

// Dropout for one call of a network. It is on only if the context says training.
typedef struct {
  double rate;              // 0 when it is off
  const ac_stream *streams; // one for each row
  bool training;
} ac_dropout;

// Draws are keyed by the context's streams, or without those by the processor's own.
bool ac_dropout_start(ac_processor *processor, double rate, int64_t rows, ac_context context, ac_dropout *dropout);
// `layer` tells the uses within one call apart.
ac_tensor *ac_dropout_apply(ac_dropout dropout, ac_tensor *x, int64_t layer);

#endif
