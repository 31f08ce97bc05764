// What a rollout imposes on each predicted frame: bounds, and conserved means.
#ifndef AC_MODEL_CONSTRAINTS_H
#define AC_MODEL_CONSTRAINTS_H

#include "core/data/layout.h"

const ac_value *ac_bounds_check(const ac_value *value, const char *path);
// The bounds that hold: those that were `stated`, and min = 0 for any other field that the statistics give a
// zero_floor. Either may be NULL. The result is false or a table, which may be empty.
const ac_value *ac_bounds_settle(const ac_value *stated, const ac_value *statistics, const ac_layout *layout);

// clang-format off
#define AC_CONSTRAINT_OPTIONS                                                                                          \
  {.name = "bounds", .type = AC_OPTION_CUSTOM, .affects = AC_AFFECTS_ROLLOUTS, .fallback = "\"auto\"",                 \
   .help = "clamps fields in rollouts; one that is not named gets min = 0 if it reaches 0 and never falls below it",   \
   .takes = "limits by field, as in { rain = { min = 0 }, ice = { 0, 1 }, u = false }, or false for none",             \
   .check = ac_bounds_check},                                                                                          \
  {.name = "conserve", .type = AC_OPTION_STRING, .affects = AC_AFFECTS_ROLLOUTS,                                       \
   .help = "fields whose mean stays that of the start", .list = true}
// clang-format on

typedef struct ac_constraints ac_constraints;

// Whether checked options, with their bounds settled, ask for any.
bool ac_constraints_wanted(const ac_value *options);
// An object. Refuses names that the layout does not predict.
ac_constraints *ac_constraints_new(const ac_value *options, const ac_layout *layout, ac_device *device);
// The bounds [predicted] in physical units; false if there are none, or no constraints.
bool ac_constraints_limits(const ac_constraints *constraints, ac_tensor **low, ac_tensor **high);
// `frames` [sample, member, time, *space, predicted] and `start` [sample, *space, predicted] are in physical units. The
// start is NaN at missing points, which count towards no mean; the others count by `area` [*space], if that is given.
ac_tensor *ac_constrain(const ac_constraints *constraints, ac_tensor *frames, ac_tensor *start, ac_tensor *area);

#endif
