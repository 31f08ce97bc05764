// The rate in steps that are added to a run.
#ifndef AC_TRAIN_EXTENSION_H
#define AC_TRAIN_EXTENSION_H

#include "core/base/value.h"

typedef struct {
  int64_t from;          // the steps that had been taken
  int64_t earlier_steps; // those that the schedule had aimed at; 0 if none were added
} ac_extension;

// As ac_schedule_factor. After an extension it moves over from the earlier schedule to that of `steps`.
double ac_extended_factor(ac_extension extension, const ac_value *schedule, int64_t warmup, int64_t step,
                          int64_t steps);

#endif
