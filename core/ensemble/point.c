#include "core/ensemble/point.h"

#include <math.h>

#include "core/base/sort.h"

void ac_point_take(ac_point *point, const float *members, int64_t step) {
  double sum = 0, squares = 0;
  for (int64_t m = 0; m < point->count; m++) sum += point->values[m] = members[m * step];
  point->mean = sum / (double)point->count;
  for (int64_t m = 0; m < point->count; m++)
    squares += (point->values[m] - point->mean) * (point->values[m] - point->mean);
  point->variance = squares / (double)AC_MAX(point->count - 1, 1);
}

void ac_point_sort(ac_point *point) {
  if (isfinite(point->mean)) ac_sort_numbers(point->values, point->count);
}

static double quantile(const ac_point *point, double share) {
  double position = share * (double)(point->count - 1);
  int64_t i = (int64_t)position;
  return point->values[i] +
         (position - (double)i) * (point->values[AC_MIN(i + 1, point->count - 1)] - point->values[i]);
}

void ac_point_interval(const ac_point *point, double level, double *lower, double *upper) {
  *lower = isfinite(point->mean) ? quantile(point, (1 - level) / 2) : NAN;
  *upper = isfinite(point->mean) ? quantile(point, (1 + level) / 2) : NAN;
}
