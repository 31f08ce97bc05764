#include "core/train/extension.h"

#include "core/train/optimizer.h"

enum { LONGEST_RAMP = 500 };

// Adam's second moments are small at the end of a schedule, so a rate that jumped would throw the weights far.
double ac_extended_factor(ac_extension extension, const ac_value *schedule, int64_t warmup, int64_t step,
                          int64_t steps) {
  double factor = ac_schedule_factor(schedule, warmup, step, steps);
  int64_t ramp = AC_MIN(LONGEST_RAMP, (steps - extension.from) / 10), taken = step - extension.from;
  if (!extension.earlier_steps || taken >= ramp) return factor;
  double earlier = ac_schedule_factor(schedule, warmup, step, extension.earlier_steps);
  return earlier + (factor - earlier) * (double)(taken + 1) / (double)(ramp + 1);
}
