// An ensemble's members at one point: their mean, variance and central intervals.
#ifndef AC_ENSEMBLE_POINT_H
#define AC_ENSEMBLE_POINT_H

#include "core/base/object.h"

typedef struct {
  int64_t count;
  double *values; // room for `count`
  double mean, variance;
} ac_point;

// Takes members that lie `step` apart. The variance's divisor is count - 1, and it is 0 for one member.
void ac_point_take(ac_point *point, const float *members, int64_t step);
void ac_point_sort(ac_point *point);
// The central interval of a sorted point; NaN unless every member is finite.
void ac_point_interval(const ac_point *point, double level, double *lower, double *upper);

#endif
