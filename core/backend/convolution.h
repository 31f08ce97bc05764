// The geometry of a convolution, for every back end. Axes count 0 to 2, of which the last `axes` are the grid's.
//
// Libraries neither wrap round nor apply SiLU. For them x is first staged: f(x) is written out, with a rim of one point
// along each periodic axis. The gradient of the staged array is folded back into x's.
#ifndef AC_BACKEND_CONVOLUTION_H
#define AC_BACKEND_CONVOLUTION_H

#include "core/backend/calls.h"

AC_SCALAR int64_t ac_convolution_taps(const ac_convolution_form *form, int axis) {
  return axis < 3 - form->axes ? 1 : 3;
}

AC_SCALAR int64_t ac_convolution_rim(const ac_convolution_form *form, int axis) { return form->periodic >> axis & 1; }

AC_SCALAR int64_t ac_convolution_staged_size(const ac_convolution_form *form, int axis) {
  return form->size[axis] + 2 * ac_convolution_rim(form, axis);
}

AC_SCALAR int64_t ac_convolution_y_size(const ac_convolution_form *form, int axis) {
  return (form->size[axis] + form->stride - 1) / form->stride;
}

AC_SCALAR int64_t ac_convolution_x_count(const ac_convolution_form *form) {
  return form->batch * form->size[0] * form->size[1] * form->size[2] * form->inputs;
}

AC_SCALAR int64_t ac_convolution_staged_count(const ac_convolution_form *form) {
  int64_t count = form->batch * form->inputs;
  for (int axis = 0; axis < 3; axis++) count *= ac_convolution_staged_size(form, axis);
  return count;
}

AC_SCALAR int64_t ac_convolution_y_count(const ac_convolution_form *form) {
  int64_t count = form->batch * form->outputs;
  for (int axis = 0; axis < 3; axis++) count *= ac_convolution_y_size(form, axis);
  return count;
}

AC_SCALAR int64_t ac_convolution_weight_count(const ac_convolution_form *form) {
  return form->outputs * form->inputs * ac_convolution_taps(form, 0) * ac_convolution_taps(form, 1) * 3;
}

// The position in x that a staged position is a copy of.
AC_SCALAR int64_t ac_convolution_source(const ac_convolution_form *form, int axis, int64_t staged) {
  int64_t position = staged - ac_convolution_rim(form, axis), size = form->size[axis];
  return position < 0 ? size - 1 : position == size ? 0 : position;
}

// Visits the staged copies of a position in x, which lie a whole grid apart.
#define AC_EACH_COPY(staged, form, axis, position)                                                                     \
  for (int64_t staged = ac_convolution_rim(form, axis) && (position) == (form)->size[axis] - 1                         \
                            ? 0                                                                                        \
                            : (position) + ac_convolution_rim(form, axis);                                             \
       (staged) < ac_convolution_staged_size(form, axis); (staged) += (form)->size[axis])

AC_SCALAR float ac_silu_float(float x) { return x * ac_sigmoid_float(x); }

AC_SCALAR float ac_silu_slope_float(float x) {
  float sigmoid = ac_sigmoid_float(x);
  return sigmoid * (1 + x * (1 - sigmoid));
}

#endif
