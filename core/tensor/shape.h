// Shapes, passed by value.
#ifndef AC_TENSOR_SHAPE_H
#define AC_TENSOR_SHAPE_H

#include "core/backend/calls.h"

// An `ndim` above AC_MAX_AXES marks a shape that overflowed; making a tensor of it is an error.
typedef struct {
  int ndim;
  int64_t size[AC_MAX_AXES];
} ac_shape;

#define AC_SHAPE(...) ((ac_shape){AC_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define AC_SCALAR_SHAPE ((ac_shape){0})

// Refuses too many axes, negative sizes, and more than 2^56 elements.
bool ac_shape_check(ac_shape shape);
int64_t ac_shape_count(ac_shape shape);
bool ac_shape_equal(ac_shape a, ac_shape b);
// Axes `first` up to, but not including, `end`.
ac_shape ac_shape_part(ac_shape shape, int first, int end);
ac_shape ac_shape_join(ac_shape a, ac_shape b);
// Replaces axes `first` up to `end` by those of `middle`.
ac_shape ac_shape_splice(ac_shape shape, int first, int end, ac_shape middle);
// NumPy's rule. Records no error.
bool ac_shape_broadcast(ac_shape a, ac_shape b, ac_shape *both);
// Works out the one size that may be -1, and checks that `wanted` has as many elements as `present`.
bool ac_shape_resolve(ac_shape present, ac_shape *wanted);
// A phrase: "[2, 3]".
const char *ac_shape_text(ac_shape shape);

#endif
