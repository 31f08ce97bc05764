// Optimizers. One moves its parameters and their gradients into flat slabs, so that a step is one pass over memory.
// The parameters stay the same tensors; views of them that were taken earlier keep the old values.
#ifndef AC_TRAIN_OPTIMIZER_H
#define AC_TRAIN_OPTIMIZER_H

#include "core/tensor/ops.h"

typedef enum {
  AC_SLAB_PARAMETERS,
  AC_SLAB_FIRST,
  AC_SLAB_SECOND,
  AC_SLAB_AVERAGE,
  AC_SLAB_GRADIENTS,
  AC_SLABS
} ac_slab;

// An object.
typedef struct {
  const ac_value *parameters, *options;
  int64_t *offsets;           // of each parameter in a slab
  ac_tensor *slabs[AC_SLABS]; // NULL where unused
  ac_tensor *norm;            // float64: of the last step's gradient, before clipping
  ac_update_call call;        // its `step` counts the steps taken
  // Runs of the slabs that step alike (segments.h); NULL if all of them do, in one pass.
  struct ac_segments *segments;
  bool warms_average; // the average's decay starts low, so that it forgets the first weights
  double average_decay;
} ac_optimizer;

// `parameters` is a table of leaves that require gradients, of one precision on one device. `options` is a checked
// component of kind "optimizer". An `average_decay` above 0 keeps an exponential moving average of the parameters.
ac_optimizer *ac_optimizer_new(const ac_value *parameters, const ac_value *options, double average_decay);
// A `clip` above 0 limits the gradient's norm. A step whose gradient is not finite changes no parameter.
bool ac_optimizer_step(ac_optimizer *optimizer, double rate, double clip);
// The same, with `lr` and those of the groups all multiplied by `factor`.
bool ac_optimizer_step_by(ac_optimizer *optimizer, double factor, double clip);
// Takes other options of the same type for the steps to come. If they are refused, nothing changes.
bool ac_optimizer_configure(ac_optimizer *optimizer, const ac_value *options);
bool ac_optimizer_zero_grad(ac_optimizer *optimizer);

// One slab as a table of views, under the parameters' names.
ac_value *ac_optimizer_views(const ac_optimizer *optimizer, ac_slab slab);
// Exchanges the parameters with their average, if one is kept, and then leaves the gradients at 0. It allocates
// nothing, so a shortage of memory cannot prevent the exchange back.
bool ac_optimizer_swap_average(ac_optimizer *optimizer);

// What the rate is multiplied by at step `step` (from 0) of `steps`. `schedule` is a checked component of that kind.
double ac_schedule_factor(const ac_value *schedule, int64_t warmup, int64_t step, int64_t steps);

#endif
