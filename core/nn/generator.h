// What the generative processors share: a backbone that is told the time, the draws, and the squared error.
#ifndef AC_NN_GENERATOR_H
#define AC_NN_GENERATOR_H

#include "core/nn/processor.h"

extern const ac_option ac_backbone_options[];
const ac_value *ac_backbone_check(const ac_value *value, const char *path);

// The options that end a generative processor's schema.
// clang-format off
#define AC_GENERATOR_OPTIONS                                                                                           \
  {.name = "backbone", .type = AC_OPTION_CUSTOM, .fallback = "\"unet\"",                                               \
   .help = "the network, which is told the time", .takes = "\"unet\" or \"vit\", or a table",                          \
   .members = ac_backbone_options, .check = ac_backbone_check},                                                        \
  AC_PROCESSOR_COMMON_OPTIONS
// clang-format on

// Options that suit a task: the backbone's, and so many `steps`.
ac_value *ac_generator_suit(const ac_task *task, int64_t steps);

// Each kind's own structure starts with this one.
typedef struct {
  ac_processor base;
  ac_processor *backbone; // takes the embedded time as its noise
  ac_layer embedding[2];
} ac_generator;

// Makes the parameters, with `prefix` before their names.
bool ac_generator_build(ac_generator *generator, ac_builder *builder, const char *prefix);
// The backbone's answer for the partly generated z and the input x. `times` has `count` numbers: one, or one for each
// row.
ac_tensor *ac_generator_apply(const ac_generator *generator, ac_tensor *z, ac_tensor *x, const double *times,
                              int64_t count, ac_context context);

// Standard normal draws, shaped as the output for x. Each purpose and index has its own.
ac_tensor *ac_generator_normal(const ac_generator *generator, const ac_tensor *x, ac_context context,
                               const char *purpose, int64_t index);
// The context's start, or else a new one.
ac_tensor *ac_generator_start(const ac_generator *generator, const ac_tensor *x, ac_context context);
// The example's times, or else new ones that are uniform on [0, 1): one for each row.
const double *ac_generator_times(const ac_example *example);

// Multiplies each row of x by its own factor.
ac_tensor *ac_scale_rows(ac_tensor *x, const double *factors);
// The mean square of `error`, under the example's weights.
ac_tensor *ac_generator_error(const ac_example *example, ac_tensor *error);

#endif
