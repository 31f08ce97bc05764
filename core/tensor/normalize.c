// Normalisation with a scale and shift per sample, and the gated residual that closes such a block.
#include "core/tensor/ops.h"

enum { INPUTS = 3 };

// Both kernels write the gradient of every input, since the one that costs is nearly always wanted.
static bool make_gradients(const ac_node *node, ac_tensor **made, float **const slots[INPUTS]) {
  for (int i = 0; i < AC_MIN(node->count, INPUTS); i++) {
    if (!(made[i] = ac_empty(node->inputs[i].shape, AC_FLOAT32, node->inputs[i].device))) return false;
    *slots[i] = made[i]->data;
  }
  return true;
}

static void keep_wanted(const ac_node *node, ac_tensor *const *made, ac_tensor **gradients) {
  for (int i = 0; i < AC_MIN(node->count, INPUTS); i++)
    if (node->inputs[i].wanted) gradients[i] = made[i];
}

static void normalize_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_normalize_call call = *(const ac_normalize_call *)node->attributes;
  ac_tensor *made[INPUTS] = {0};
  if (!(gradient = ac_contiguous(gradient)) ||
      !make_gradients(node, made, (float **[]){&call.x_gradient, &call.scale_gradient, &call.shift_gradient}))
    return;
  call.y_gradient = gradient->data;
  if (AC_RUN(gradient->device, normalize_backward, &call)) keep_wanted(node, made, gradients);
}
AC_OP(normalize, normalize_backward)

static void residual_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_residual_call call = *(const ac_residual_call *)node->attributes;
  ac_tensor *made[INPUTS] = {0};
  if (!(gradient = ac_contiguous(gradient)) ||
      !make_gradients(node, made, (float **[]){&call.x_gradient, &call.branch_gradient, &call.gate_gradient}))
    return;
  call.y_gradient = gradient->data;
  if (AC_RUN(gradient->device, residual_backward, &call)) keep_wanted(node, made, gradients);
}
AC_OP(gated_residual, residual_backward)

// x as [batch, rows, channels].
static ac_tensor *as_rows(const char *action, ac_tensor *x) {
  if (!x) return NULL;
  if (x->shape.ndim < 2 || !ac_tensor_count(x) || ac_dtype_is_complex(x->dtype))
    return ac_refuse("%s: expected real [batch, ..., channels], not empty, got %s", action, ac_tensor_text(x));
  return ac_reshape_axes(x, 1, x->shape.ndim - 1, AC_SHAPE(-1));
}

// A vector for each sample, or one for all, as [batch, 1, channels].
static ac_tensor *per_sample(const char *action, ac_tensor *vector, const ac_tensor *rows) {
  if (!vector || !ac_check_same_device(action, rows, vector)) return NULL;
  int64_t batch = rows->shape.size[0], channels = rows->shape.size[2];
  if (!ac_shape_equal(vector->shape, AC_SHAPE(batch, channels)) && ac_tensor_count(vector) != channels)
    return ac_refuse("%s: expected a vector of [%lld, %lld] or [%lld], got %s", action, (long long)batch,
                     (long long)channels, (long long)channels, ac_shape_text(vector->shape));
  return ac_broadcast_to(ac_reshape(vector, AC_SHAPE(-1, 1, channels)), AC_SHAPE(batch, 1, channels));
}

static bool any_in_double(ac_tensor *const *inputs, int count) {
  for (int i = 0; i < count; i++)
    if (inputs[i]->dtype > AC_FLOAT32) return true;
  return false;
}

// Readies a kernel's inputs, and returns its result.
static ac_tensor *begin_call(ac_tensor **inputs, int count, const float **const slots[INPUTS], float **result) {
  for (int i = 0; i < count; i++) {
    if (!(inputs[i] = ac_contiguous(ac_cast(inputs[i], AC_FLOAT32)))) return NULL;
    *slots[i] = inputs[i]->data;
  }
  ac_tensor *y = ac_empty(inputs[0]->shape, AC_FLOAT32, inputs[0]->device);
  if (y) *result = y->data;
  return y;
}

// The definition, in separate ops. It serves double precision and groups.
static ac_tensor *plain_norm(ac_tensor *x, ac_norm norm, ac_tensor *scale, ac_tensor *shift) {
  ac_shape shape = x->shape;
  int64_t count = norm.groups ? shape.size[1] * shape.size[2] / norm.groups : shape.size[2];
  ac_axes axes = ac_axes_between(3, 4) | (norm.groups ? ac_axes_between(1, 2) : 0);
  ac_tensor *y = ac_reshape_axes(x, 2, 3, AC_SHAPE(AC_MAX(norm.groups, 1), -1));
  if (!norm.uncentered) y = ac_subtract(y, ac_mean(y, axes, true));
  ac_tensor *variance = ac_divide_number(ac_sum(ac_multiply(y, y), axes, true), (double)(count - norm.correction));
  y = ac_reshape(ac_divide(y, ac_sqrt(ac_add_number(variance, AC_NORM_EPSILON))), shape);
  return scale ? ac_add(ac_multiply(y, ac_add_number(scale, 1)), shift) : y;
}

static ac_tensor *normalize(ac_tensor *x, ac_norm norm, ac_tensor *scale, ac_tensor *shift) {
  if (!x) return NULL;
  const int64_t *size = x->shape.size;
  if (norm.groups < 0 || (norm.groups && size[2] % norm.groups))
    return ac_refuse("normalize: %lld groups do not divide %lld channels", (long long)norm.groups, (long long)size[2]);
  if (norm.correction >= (norm.groups ? size[1] * size[2] / norm.groups : size[2]))
    return ac_refuse("normalize: this norm needs more than %d channel; use a wider layer", norm.correction);
  if (!scale != !shift) return ac_refuse("normalize: a scale and a shift go together");
  if (scale && (!(scale = per_sample("normalize", scale, x)) || !(shift = per_sample("normalize", shift, x))))
    return NULL;
  ac_tensor *inputs[] = {x, scale, shift};
  int count = scale ? INPUTS : 1;
  if (norm.groups || any_in_double(inputs, count)) return plain_norm(x, norm, scale, shift);
  ac_normalize_call call = {.dtype = AC_FLOAT32,
                            .batch = size[0],
                            .rows = size[1],
                            .channels = size[2],
                            .correction = norm.correction,
                            .centers = !norm.uncentered};
  ac_tensor *y = begin_call(inputs, count, (const float **[]){&call.x, &call.scale, &call.shift}, &call.y);
  if (!y || !AC_RUN(y->device, normalize_forward, &call)) return NULL;
  return ac_tape_record(&normalize_op, y,
                        (ac_recording){.inputs = inputs, .count = count, .save = AC_SAVE_ALL, AC_ATTRIBUTES(call)});
}

ac_tensor *ac_norm_apply(ac_tensor *x, ac_norm norm, ac_tensor *scale, ac_tensor *shift) {
  if (!x) return NULL;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_reshape(normalize(as_rows("normalize", x), norm, scale, shift), x->shape));
}

static ac_tensor *gated_residual(ac_tensor *x, ac_tensor *branch, ac_tensor *gate) {
  if (!x || !(branch = ac_reshape(branch, x->shape)) || !(gate = per_sample("gated_residual", gate, x))) return NULL;
  ac_tensor *inputs[] = {x, branch, gate};
  if (any_in_double(inputs, INPUTS))
    return ac_divide(ac_add(x, ac_multiply(gate, branch)), ac_sqrt(ac_add_number(ac_multiply(gate, gate), 1)));
  ac_residual_call call = {
      .dtype = AC_FLOAT32, .batch = x->shape.size[0], .rows = x->shape.size[1], .channels = x->shape.size[2]};
  ac_tensor *y = begin_call(inputs, INPUTS, (const float **[]){&call.x, &call.branch, &call.gate}, &call.y);
  if (!y || !AC_RUN(y->device, residual_forward, &call)) return NULL;
  return ac_tape_record(&gated_residual_op, y,
                        (ac_recording){.inputs = inputs, .count = INPUTS, .save = AC_SAVE_ALL, AC_ATTRIBUTES(call)});
}

ac_tensor *ac_gated_residual(ac_tensor *x, ac_tensor *branch, ac_tensor *gate) {
  if (!x || !branch || !ac_check_same_device("gated_residual", x, branch)) return NULL;
  if (!ac_shape_equal(x->shape, branch->shape))
    return ac_refuse("gated_residual: the branch is %s, but should be %s", ac_shape_text(branch->shape),
                     ac_shape_text(x->shape));
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_reshape(gated_residual(as_rows("gated_residual", x), branch, gate), x->shape));
}
