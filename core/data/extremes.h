// The lowest and highest values of a field, and whether some lie too far from the rest to be true.
#ifndef AC_DATA_EXTREMES_H
#define AC_DATA_EXTREMES_H

#include "core/base/object.h"

typedef struct {
  int64_t source, trajectory, frame, point; // the frame is -1 for what does not vary in time
} ac_sighting;

typedef struct {
  double value, count;
  ac_sighting first;
} ac_extreme;

enum { AC_TAIL_LENGTH = 16 };
typedef struct {
  ac_extreme items[AC_TAIL_LENGTH]; // different values, the outermost first
  int count;
} ac_tail;

typedef enum { AC_LOW_END, AC_HIGH_END, AC_ENDS } ac_end;

// All zeros is empty.
typedef struct {
  ac_tail tails[AC_ENDS];
  double values; // that were not missing
} ac_extremes;

// Adds a value for each point; they lie `step` apart. Returns how many are not missing.
int64_t ac_extremes_add(ac_extremes *extremes, const float *values, int64_t points, int64_t step, ac_sighting at);
// The verdict on the result does not depend on how the values were shared out.
void ac_extremes_merge(ac_extremes *into, const ac_extremes *other);

// Empty if low > high.
typedef struct {
  double low, high;
} ac_value_range;

typedef struct {
  ac_value_range trusted; // values that are known to be true
  // Whether it is a number that people use to mean missing.
  bool (*is_marker)(const void *context, const ac_extreme *extreme);
  // Whether it belongs to an initial condition, which may be a spike that is gone by the next frame.
  bool (*is_initial)(const void *context, const ac_extreme *extreme);
  const void *context;
} ac_extremes_judge;

// A value that is too far from the rest, whose range is then set; or NULL.
const ac_extreme *ac_extremes_find_wild(const ac_extremes *extremes, const ac_extremes_judge *judge,
                                        ac_value_range *rest);

#endif
