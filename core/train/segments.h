// An optimizer's step where parameters differ in their settings: by its groups, or because Muon takes only matrices.
#ifndef AC_TRAIN_SEGMENTS_H
#define AC_TRAIN_SEGMENTS_H

#include "core/train/optimizer.h"

// What a group may set. Only Muon's check takes `adamw`.
extern const ac_option ac_group_options[];
const ac_value *ac_groups_check(const ac_value *value, const char *path);
const ac_value *ac_muon_groups_check(const ac_value *value, const char *path);
// Refuses a group of an optimizer's checked `options`, which `path` names, that has none of the parameters.
bool ac_groups_check_prefixes(const ac_value *parameters, const ac_value *options, const char *path);

// clang-format off
#define AC_GROUPS_OPTION(checker)                                                                                      \
  {.name = "groups", .type = AC_OPTION_CUSTOM, .help = "other settings for the parameters whose names begin so",       \
   .takes = "a table of tables, by prefix", .members = ac_group_options, .check = (checker)}
// clang-format on

// An object.
typedef struct ac_segments ac_segments;

ac_segments *ac_segments_new(const ac_optimizer *optimizer, const ac_value *options);
// Does what the optimizer's `call` says, with the groups' rates multiplied by `factor`. It does not wait for the
// device.
bool ac_segments_step(ac_optimizer *optimizer, double factor);

#endif
