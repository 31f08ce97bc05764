// Ops that copy elements: to another layout, type or device, or side by side.
#include "core/tensor/ops.h"

static void copy_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  (void)node;
  gradients[0] = gradient;
}
AC_OP(copy, copy_backward)

static ac_tensor *copy(ac_tensor *x, ac_dtype dtype, ac_device *device) {
  ac_tensor *out = ac_empty(x->shape, dtype, device);
  return ac_copy_into(out, x) ? ac_tape_record(&copy_op, out, (ac_recording){.inputs = &x, .count = 1}) : NULL;
}

ac_tensor *ac_clone(ac_tensor *x) { return x ? copy(x, x->dtype, x->device) : NULL; }

ac_tensor *ac_contiguous(ac_tensor *x) { return x && ac_is_contiguous(x) ? x : ac_clone(x); }

ac_tensor *ac_cast(ac_tensor *x, ac_dtype dtype) {
  if (!x || x->dtype == dtype) return x;
  if (!ac_dtype_is_complex(dtype) || ac_dtype_is_complex(x->dtype)) return copy(x, dtype, x->device);
  ac_dtype part = ac_dtype_part(dtype);
  return ac_complex(ac_cast(x, part), ac_zeros(AC_SCALAR_SHAPE, part, x->device));
}

ac_tensor *ac_to(ac_tensor *x, ac_device *device) {
  if (!x || !device) return NULL;
  return x->device == device ? x : copy(x, x->dtype, device);
}

static void concat_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  int axis = *(const int *)node->attributes;
  for (int64_t i = 0, first = 0; i < node->count; first += node->inputs[i++].shape.size[axis])
    if (node->inputs[i].wanted) gradients[i] = ac_slice(gradient, axis, first, node->inputs[i].shape.size[axis]);
}
AC_OP(concat, concat_backward)

static bool all_present(const char *action, ac_tensor *const *parts, int count) {
  if (!parts) return false;
  for (int i = 0; i < count; i++)
    if (!parts[i]) return false;
  return count > 0 || ac_refuse("%s: the list is empty; give at least one item", action);
}

ac_tensor *ac_concat(ac_tensor *const *parts, int count, int axis) {
  if (!all_present("concat", parts, count)) return NULL;
  if (!ac_axis_resolve(parts[0], &axis)) return ac_explain("concat");
  if (count == 1) return parts[0];
  ac_shape shape = parts[0]->shape;
  ac_dtype dtype = parts[0]->dtype;
  for (int i = 1; i < count; i++) {
    ac_shape other = parts[i]->shape;
    other.size[axis] = shape.size[axis];
    if (!ac_shape_equal(other, shape))
      return ac_refuse("concat: item %d is %s and item 1 is %s; they may differ only along the joined axis", i + 1,
                       ac_shape_text(parts[i]->shape), ac_shape_text(parts[0]->shape));
    shape.size[axis] += parts[i]->shape.size[axis];
    if (!ac_check_same_device("concat", parts[0], parts[i]) || !ac_shape_check(shape)) return NULL;
    if (parts[i]->dtype != dtype) dtype = ac_dtype_promote(dtype, parts[i]->dtype);
  }
  ac_scope scope = ac_scope_enter();
  ac_tensor *out = ac_empty(shape, dtype, parts[0]->device);
  for (int64_t i = 0, first = 0; out && i < count; first += parts[i++]->shape.size[axis])
    if (!ac_copy_into(ac_slice(out, axis, first, parts[i]->shape.size[axis]), parts[i])) out = NULL;
  return ac_scope_return(
      scope, ac_tape_record(&concat_op, out, (ac_recording){.inputs = parts, .count = count, AC_ATTRIBUTES(axis)}));
}

ac_tensor *ac_stack(ac_tensor *const *parts, int count, int axis) {
  if (!all_present("stack", parts, count)) return NULL;
  int ndim = parts[0]->shape.ndim + 1;
  if (axis < -ndim || axis >= ndim) return ac_refuse("stack: the axis is out of range: the result has %d", ndim);
  if (axis < 0) axis += ndim;
  for (int i = 1; i < count; i++)
    if (!ac_shape_equal(parts[i]->shape, parts[0]->shape))
      return ac_refuse("stack: item %d is %s and item 1 is %s; they must have one shape", i + 1,
                       ac_shape_text(parts[i]->shape), ac_shape_text(parts[0]->shape));
  ac_scope scope = ac_scope_enter();
  ac_tensor **widened = ac_array_new(count, sizeof(ac_tensor *));
  if (!widened) return ac_scope_return(scope, NULL);
  for (int i = 0; i < count; i++) widened[i] = ac_reshape_axes(parts[i], axis, axis, AC_SHAPE(1));
  return ac_scope_return(scope, ac_concat(widened, count, axis));
}

ac_tensor *ac_repeat_interleave(ac_tensor *x, int axis, int64_t times) {
  if (!ac_axis_resolve(x, &axis)) return NULL;
  if (times == 1) return x;
  ac_tensor *spread = ac_broadcast_to(ac_reshape_axes(x, axis + 1, axis + 1, AC_SHAPE(1)),
                                      ac_shape_splice(x->shape, axis + 1, axis + 1, AC_SHAPE(times)));
  return ac_reshape_axes(spread, axis, axis + 2, AC_SHAPE(-1));
}
