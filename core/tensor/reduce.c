// Sums, means, extremes and deviations over any set of axes.
#include "core/tensor/ops.h"

typedef struct {
  ac_reduction reduction;
  ac_axes axes;
  double factor;
} reduce_attributes;

// Reduces each run of adjacent axes in turn, keeping them with size 1.
static ac_tensor *run(ac_tensor *x, reduce_attributes what) {
  x = ac_contiguous(ac_detach(x));
  for (int end = x ? x->shape.ndim : 0; x && end > 0; end--) {
    int first = end;
    ac_shape shape = x->shape;
    while (first > 0 && what.axes >> (first - 1) & 1) shape.size[--first] = 1;
    if (first == end) continue;
    ac_tensor *out = ac_empty(shape, x->dtype, x->device);
    if (!out) return NULL;
    ac_reduce_call call = {.reduction = what.reduction,
                           .dtype = x->dtype,
                           .outer = ac_shape_count(ac_shape_part(shape, 0, first)),
                           .length = ac_shape_count(ac_shape_part(x->shape, first, end)),
                           .inner = ac_shape_count(ac_shape_part(shape, end, shape.ndim)),
                           .factor = what.factor,
                           .in = x->data,
                           .out = out->data};
    x = (ac_tensor_count(x) ? AC_RUN(x->device, reduce, &call) : ac_fill(out, 0 * what.factor)) ? out : NULL;
    if (ac_tensor_count(out)) what.factor = 1; // an empty result has not used it, and an empty mean must be NaN
    end = first + 1;
  }
  return x;
}

static void sum_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  double factor = ((const reduce_attributes *)node->attributes)->factor;
  gradients[0] = ac_broadcast_to(factor == 1 ? gradient : ac_multiply_number(gradient, factor), node->inputs[0].shape);
}
AC_OP(sum, sum_backward)

// Elements that tie for the extreme share its gradient equally.
static void extreme_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  const reduce_attributes *what = node->attributes;
  ac_tensor *x = node->inputs[0].saved, *hits = ac_cast(ac_equal(x, run(x, *what)), gradient->dtype);
  gradients[0] = ac_multiply(hits, ac_divide(gradient, ac_sum(hits, what->axes, true)));
}
AC_OP(extreme, extreme_backward)

static int64_t reduced_count(const ac_tensor *x, ac_axes axes) {
  int64_t count = 1;
  for (int axis = 0; axis < x->shape.ndim; axis++) count *= axes >> axis & 1 ? x->shape.size[axis] : 1;
  return count;
}

static ac_tensor *reduce(ac_tensor *x, ac_reduction reduction, ac_axes axes, bool keep, bool mean) {
  if (!x) return NULL;
  ac_dtype given = x->dtype;
  axes &= ac_axes_between(0, x->shape.ndim);
  if (ac_dtype_is_complex(given) && reduction == AC_SUM)
    return ac_as_complex(reduce(ac_as_real(x), reduction, axes, keep, mean));
  if (reduction != AC_SUM && (ac_dtype_is_complex(given) || reduced_count(x, axes) == 0))
    return ac_refuse("%s has no largest or smallest element along those axes", ac_tensor_text(x));

  ac_scope scope = ac_scope_enter();
  ac_shape shape = {0};
  for (int axis = 0; axis < x->shape.ndim; axis++)
    if (keep || !(axes >> axis & 1)) shape.size[shape.ndim++] = axes >> axis & 1 ? 1 : x->shape.size[axis];
  reduce_attributes what = {reduction, axes, mean ? 1 / (double)reduced_count(x, axes) : 1};
  x = ac_cast(x, ac_dtype_is_integer(given) ? AC_FLOAT64 : ac_dtype_real(given));
  ac_tensor *out =
      ac_tape_record(reduction == AC_SUM ? &sum_op : &extreme_op, run(x, what),
                     (ac_recording){.inputs = &x, .count = 1, .save = reduction != AC_SUM, AC_ATTRIBUTES(what)});
  if (ac_dtype_is_integer(given)) out = ac_cast(out, mean ? AC_FLOAT32 : reduction == AC_SUM ? AC_INT64 : given);
  return ac_scope_return(scope, ac_reshape(out, shape));
}

ac_tensor *ac_sum(ac_tensor *x, ac_axes axes, bool keep) { return reduce(x, AC_SUM, axes, keep, false); }

ac_tensor *ac_mean(ac_tensor *x, ac_axes axes, bool keep) { return reduce(x, AC_SUM, axes, keep, true); }

ac_tensor *ac_max(ac_tensor *x, ac_axes axes, bool keep) { return reduce(x, AC_MAXIMUM, axes, keep, false); }

ac_tensor *ac_min(ac_tensor *x, ac_axes axes, bool keep) { return reduce(x, AC_MINIMUM, axes, keep, false); }

ac_tensor *ac_root_of_squares(ac_tensor *squares) {
  if (!squares || !ac_tape_wants(squares)) return ac_sqrt(squares);
  ac_tensor *zero = ac_cast(ac_pointwise_number(AC_FORMULA_equal, squares, 0), squares->dtype);
  return ac_subtract(ac_sqrt(ac_add(squares, zero)), zero);
}

ac_tensor *ac_std(ac_tensor *x, ac_axes axes, bool keep, int64_t correction) {
  if (!x) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_tensor *deviation = ac_subtract(x, ac_mean(x, axes, true));
  if (ac_dtype_is_complex(x->dtype)) deviation = ac_abs(deviation);
  ac_tensor *squares = ac_sum(ac_multiply(deviation, deviation), axes, keep);
  double divisor = fmax((double)reduced_count(x, axes) - (double)correction, 0);
  return ac_scope_return(scope, ac_root_of_squares(ac_divide_number(squares, divisor)));
}

ac_tensor *ac_sum_to(ac_tensor *x, ac_shape shape) {
  if (!x) return NULL;
  ac_axes axes = 0;
  for (int axis = 0, extra = x->shape.ndim - shape.ndim; axis < x->shape.ndim; axis++)
    if ((axis < extra ? 1 : shape.size[axis - extra]) != x->shape.size[axis]) axes |= 1u << axis;
  return ac_reshape(axes ? ac_sum(x, axes, true) : x, shape);
}

bool ac_tensors_equal(ac_tensor *a, ac_tensor *b, bool *equal) {
  if (!a || !b) return false;
  *equal = a->dtype == b->dtype && ac_shape_equal(a->shape, b->shape);
  if (!*equal || a == b || !ac_tensor_count(a)) return true;
  ac_scope scope = ac_scope_enter();
  ac_dtype part = ac_dtype_part(a->dtype);
  const char *left = ac_to_host(a, a->dtype), *right = ac_to_host(b, b->dtype);
  size_t bytes = ac_tensor_bytes(a), step = ac_dtype_bytes(part);
  for (size_t at = 0; left && right && *equal && at < bytes; at += step) {
    if (memcmp(left + at, right + at, step) == 0) continue;
    double x = 0, y = 0;
    ac_convert(&x, AC_FLOAT64, 1, left + at, part, 1, 1);
    ac_convert(&y, AC_FLOAT64, 1, right + at, part, 1, 1);
    *equal = !ac_dtype_is_integer(part) && (x == y || (isnan(x) && isnan(y)));
  }
  return ac_scope_finish(scope, left && right);
}
