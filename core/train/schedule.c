// Learning-rate schedules.
#include "core/train/optimizer.h"

static const ac_option cosine_options[] = {
    {.name = "min_ratio",
     .type = AC_OPTION_NUMBER,
     .fallback = "0",
     .help = "the final rate, as a share of lr",
     AC_RANGE(0, 1)},
    {.name = "horizon",
     .type = AC_OPTION_INTEGER,
     .help = "the step at which that is reached; by default the last",
     AC_AT_LEAST(1)},
    {0},
};

static const ac_component cosine = {
    .name = "cosine", .kind = "schedule", .help = "half a cosine, from lr down", .options = cosine_options};
static const ac_component constant = {.name = "constant", .kind = "schedule", .help = "lr throughout"};
AC_REGISTER(cosine)
AC_REGISTER(constant)

// The cosine is already falling during the warm-up.
double ac_schedule_factor(const ac_value *schedule, int64_t warmup, int64_t step, int64_t steps) {
  double factor = fmin(1, (double)(step + 1) / (double)(warmup + 1));
  if (strcmp(ac_get_string(schedule, "type"), constant.name) == 0) return factor;
  int64_t horizon = ac_value_get(schedule, "horizon") ? ac_get_integer(schedule, "horizon") : steps;
  double least = ac_get_number(schedule, "min_ratio"), angle = M_PI * fmin((double)step / (double)horizon, 1);
  return factor * (least + (1 - least) * (1 + cos(angle)) / 2);
}
