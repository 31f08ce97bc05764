// The keys at the top of a config.
#ifndef AC_RUN_CONFIG_H
#define AC_RUN_CONFIG_H

#include "core/base/options.h"

extern const ac_option ac_config_options[];

// Its choices are in the order of ac_precision.
// clang-format off
#define AC_PRECISION_OPTION                                                                                            \
  {.name = "precision", .type = AC_OPTION_STRING, .affects = AC_AFFECTS_NOTHING, .fallback = "\"float32\"",            \
   .help = "what a GPU may round the inputs of large products to", AC_CHOICES("float32", "tf32", "bfloat16")}
// clang-format on

#endif
