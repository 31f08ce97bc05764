// Sorting numbers.
#ifndef AC_BASE_SORT_H
#define AC_BASE_SORT_H

#include <stdint.h>

// Ascending, in place. None may be NaN.
void ac_sort_numbers(double *values, int64_t count);
// What sorting would put at `rank`, found quickly if that is near the front. It reorders the values.
double ac_select_number(double *values, int64_t count, int64_t rank);

#endif
