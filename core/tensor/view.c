// Ops that only change how elements are addressed.
#include "core/tensor/ops.h"

bool ac_axis_resolve(const ac_tensor *x, int *axis) {
  if (!x) return false;
  if (*axis < -x->shape.ndim || *axis >= x->shape.ndim)
    return ac_refuse("the axis is out of range: %s has %d", ac_tensor_text(x), x->shape.ndim);
  if (*axis < 0) *axis += x->shape.ndim;
  return true;
}

static void reshape_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  gradients[0] = ac_reshape(gradient, node->inputs[0].shape);
}
AC_OP(reshape, reshape_backward)

// Walks both shapes from the fastest axis. Each run of old axes that is evenly spaced can be cut up in any way.
static bool find_strides(const ac_tensor *x, ac_tensor *view) {
  int old = x->shape.ndim;
  int64_t left = 1, stride = 1; // what the present run still has to give
  for (int axis = view->shape.ndim - 1; axis >= 0; axis--) {
    int64_t size = view->shape.size[axis];
    while (left % size != 0 && old > 0) {
      if (x->shape.size[--old] == 1) continue;
      if (left == 1) stride = x->strides[old];
      if (x->strides[old] != stride * left) return false;
      left *= x->shape.size[old];
    }
    view->strides[axis] = stride;
    stride *= size;
    left /= size;
  }
  return true;
}

ac_tensor *ac_reshape(ac_tensor *x, ac_shape shape) {
  if (!x || !ac_shape_resolve(x->shape, &shape)) return NULL;
  if (ac_shape_equal(x->shape, shape)) return x;
  ac_tensor *view = ac_tensor_over(x->storage, x->data, shape, x->dtype);
  if (view && !ac_is_contiguous(x) && !find_strides(x, view)) return ac_reshape(ac_clone(x), shape);
  return ac_tape_record(&reshape_op, view, (ac_recording){.inputs = &x, .count = 1});
}

ac_tensor *ac_reshape_axes(ac_tensor *x, int first, int end, ac_shape middle) {
  if (!x || !ac_shape_resolve(ac_shape_part(x->shape, first, end), &middle)) return NULL;
  return ac_reshape(x, ac_shape_splice(x->shape, first, end, middle));
}

static void permute_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  gradients[0] = ac_permute(gradient, node->attributes);
}
AC_OP(permute, permute_backward)

ac_tensor *ac_permute(ac_tensor *x, const int *order) {
  ac_tensor *view = ac_detach(x);
  if (!view) return NULL;
  int inverse[AC_MAX_AXES] = {0};
  for (int i = 0, seen = 0; i < x->shape.ndim; i++) {
    int axis = order[i];
    if (!ac_axis_resolve(x, &axis)) return ac_explain("permute");
    if (seen >> axis & 1) return ac_refuse("permute: each axis of %s must be listed once", ac_tensor_text(x));
    seen |= 1 << axis;
    view->shape.size[i] = x->shape.size[axis];
    view->strides[i] = x->strides[axis];
    inverse[axis] = i;
  }
  return ac_tape_record(&permute_op, view, (ac_recording){.inputs = &x, .count = 1, AC_ATTRIBUTES(inverse)});
}

ac_tensor *ac_move_axis(ac_tensor *x, int from, int to) {
  if (!ac_axis_resolve(x, &from) || !ac_axis_resolve(x, &to)) return NULL;
  int order[AC_MAX_AXES] = {0};
  for (int i = 0, next = 0; i < x->shape.ndim; i++) {
    next += next == from;
    order[i] = i == to ? from : next++;
  }
  return from == to ? x : ac_permute(x, order);
}

typedef struct {
  int axis;
  int64_t first, count;
} slice_range;

static void slice_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  const slice_range *range = node->attributes;
  ac_tensor *whole = ac_zeros(node->inputs[0].shape, gradient->dtype, gradient->device);
  gradients[0] = ac_copy_into(ac_slice(whole, range->axis, range->first, range->count), gradient) ? whole : NULL;
}
AC_OP(slice, slice_backward)

ac_tensor *ac_slice(ac_tensor *x, int axis, int64_t first, int64_t count) {
  if (!ac_axis_resolve(x, &axis)) return NULL;
  int64_t size = x->shape.size[axis];
  if (first < 0 || count < 0 || count > size - first)
    return ac_refuse("the range reaches outside an axis of size %lld in %s", (long long)size, ac_tensor_text(x));
  if (count == size) return x;
  ac_tensor *view = ac_detach(x);
  if (!view) return NULL;
  view->shape.size[axis] = count;
  if (ac_tensor_count(view))
    view->data = (char *)x->data + first * x->strides[axis] * (int64_t)ac_dtype_bytes(x->dtype);
  slice_range range = {axis, first, count};
  return ac_tape_record(&slice_op, view, (ac_recording){.inputs = &x, .count = 1, AC_ATTRIBUTES(range)});
}

ac_tensor *ac_select(ac_tensor *x, int axis, int64_t index) {
  if (!ac_axis_resolve(x, &axis)) return NULL;
  return ac_reshape_axes(ac_slice(x, axis, index, 1), axis, axis + 1, AC_SCALAR_SHAPE);
}

static void broadcast_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  (void)node;
  gradients[0] = gradient;
}
AC_OP(broadcast, broadcast_backward)

ac_tensor *ac_broadcast_to(ac_tensor *x, ac_shape shape) {
  if (!x || !ac_shape_check(shape)) return NULL;
  ac_shape both;
  if (!ac_shape_broadcast(x->shape, shape, &both) || !ac_shape_equal(both, shape))
    return ac_refuse("cannot broadcast %s to %s", ac_shape_text(x->shape), ac_shape_text(shape));
  if (ac_shape_equal(x->shape, shape)) return x;
  ac_tensor *view = ac_tensor_over(x->storage, x->data, shape, x->dtype);
  for (int axis = 0; view && axis < shape.ndim; axis++) {
    int old = axis - (shape.ndim - x->shape.ndim);
    view->strides[axis] = old >= 0 && x->shape.size[old] != 1 ? x->strides[old] : 0;
  }
  return ac_tape_record(&broadcast_op, view, (ac_recording){.inputs = &x, .count = 1});
}
