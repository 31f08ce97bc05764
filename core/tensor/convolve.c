// Convolution with three taps along each space axis. Its inputs on the tape are x, the weight and the bias.
#include "core/tensor/ops.h"

enum { X, WEIGHT, BIAS, INPUTS };

static void convolve_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_convolve_call call = {.dtype = AC_FLOAT32,
                           .form = *(const ac_convolution_form *)node->attributes,
                           .x = node->inputs[X].saved->data,
                           .weight = node->inputs[WEIGHT].saved->data};
  float **slots[INPUTS] = {&call.x_gradient, &call.weight_gradient, &call.bias_gradient};
  ac_tensor *made[INPUTS] = {0};
  if (!(gradient = ac_contiguous(gradient))) return;
  call.y_gradient = gradient->data;
  for (int i = 0; i < INPUTS; i++) {
    if (!node->inputs[i].wanted) continue;
    if (!(made[i] = ac_empty(node->inputs[i].shape, AC_FLOAT32, gradient->device))) return;
    *slots[i] = made[i]->data;
  }
  if (AC_RUN(gradient->device, convolve_backward, &call)) memcpy(gradients, made, sizeof made);
}
AC_OP(convolve, convolve_backward)

// Puts each output point's three neighbours along `axis` into the channels, where they vary fastest.
static ac_tensor *gather_taps(ac_tensor *x, int axis, const ac_convolution *layer) {
  if (!x) return NULL;
  int64_t size = x->shape.size[axis], points = (size + layer->stride - 1) / layer->stride;
  ac_tensor *zero = ac_zeros(ac_shape_splice(x->shape, axis, axis + 1, AC_SHAPE(1)), x->dtype, x->device);
  bool wraps = layer->periodic >> (axis - 1) & 1;
  ac_tensor *before = wraps ? ac_slice(x, axis, size - 1, 1) : zero;
  ac_tensor *after = wraps ? ac_slice(x, axis, 0, 1) : zero;
  ac_tensor *padded = ac_concat(AC_TENSORS(before, x, after, zero), axis), *taps[3];
  for (int tap = 0; tap < 3; tap++) {
    ac_tensor *run = ac_slice(padded, axis, tap, points * layer->stride);
    taps[tap] = ac_select(ac_reshape_axes(run, axis, axis + 1, AC_SHAPE(points, layer->stride)), axis + 1, 0);
  }
  int last = x->shape.ndim - 1;
  return ac_reshape_axes(ac_stack(taps, 3, last + 1), last, last + 2, AC_SHAPE(3 * x->shape.size[last]));
}

// The definition, in separate ops. It serves double precision and empty batches.
static ac_tensor *plain(ac_tensor *x, const ac_convolution *layer, int axes) {
  if (layer->silu) x = ac_silu(x);
  for (int axis = 1; axis <= axes; axis++) x = gather_taps(x, axis, layer);
  ac_tensor *matrix = ac_reshape(layer->weight, AC_SHAPE(layer->weight->shape.size[0], -1));
  ac_tensor *y = ac_matmul(x, ac_move_axis(matrix, 0, 1));
  return layer->bias ? ac_add(y, layer->bias) : y;
}

static ac_tensor *fused(ac_tensor *x, const ac_convolution *layer, int axes) {
  ac_shape shape = x->shape, weight = layer->weight->shape;
  ac_convolution_form form = {.batch = shape.size[0],
                              .inputs = weight.size[1],
                              .outputs = weight.size[0],
                              .size = {1, 1, 1},
                              .axes = axes,
                              .stride = layer->stride,
                              .periodic = (int)(layer->periodic << (3 - axes) & 7),
                              .silu = layer->silu};
  for (int axis = 1; axis <= axes; axis++) {
    form.size[2 - axes + axis] = shape.size[axis];
    shape.size[axis] = (shape.size[axis] + layer->stride - 1) / layer->stride;
  }
  shape.size[axes + 1] = form.outputs;
  ac_tensor *inputs[INPUTS] = {x, layer->weight, layer->bias};
  for (int i = 0; i < (layer->bias ? INPUTS : BIAS); i++)
    if (!(inputs[i] = ac_contiguous(ac_cast(inputs[i], AC_FLOAT32)))) return NULL;
  ac_tensor *y = ac_empty(shape, AC_FLOAT32, x->device);
  if (!y) return NULL;
  ac_convolve_call call = {.dtype = AC_FLOAT32,
                           .form = form,
                           .x = inputs[X]->data,
                           .weight = inputs[WEIGHT]->data,
                           .bias = layer->bias ? inputs[BIAS]->data : NULL,
                           .y = y->data};
  if (!AC_RUN(y->device, convolve_forward, &call)) return NULL;
  return ac_tape_record(
      &convolve_op, y,
      (ac_recording){.inputs = inputs, .count = INPUTS, .save = 1u << X | 1u << WEIGHT, AC_ATTRIBUTES(form)});
}

static bool check(const ac_tensor *x, const ac_convolution *layer, int axes) {
  ac_shape weight = layer->weight->shape;
  if (axes < 1 || axes > 3 || !ac_shape_count(ac_shape_part(x->shape, 1, axes + 2)))
    return ac_refuse("convolve: expected [batch, 1 to 3 space axes, channels] with points and channels, got %s",
                     ac_shape_text(x->shape));
  ac_shape taps = {axes, {3, 3, 3}};
  if (weight.ndim < 1 || weight.size[0] < 1 ||
      !ac_shape_equal(weight, ac_shape_join(AC_SHAPE(weight.size[0], x->shape.size[axes + 1]), taps)))
    return ac_refuse("convolve: the input %s (channels last) needs a weight [outputs, %lld] by %s, not %s",
                     ac_shape_text(x->shape), (long long)x->shape.size[axes + 1], ac_shape_text(taps),
                     ac_shape_text(weight));
  if (layer->bias && !ac_shape_equal(layer->bias->shape, AC_SHAPE(weight.size[0])))
    return ac_refuse("convolve: the bias should be [%lld], not %s", (long long)weight.size[0],
                     ac_shape_text(layer->bias->shape));
  if (layer->stride != 1 && layer->stride != 2)
    return ac_refuse("convolve: the stride must be 1 or 2, not %d", layer->stride);
  return ac_check_same_device("convolve", x, layer->weight) &&
         (!layer->bias || ac_check_same_device("convolve", x, layer->bias));
}

ac_tensor *ac_convolve(ac_tensor *x, const ac_convolution *layer) {
  if (!x || !layer->weight) return NULL;
  int axes = x->shape.ndim - 2;
  if (!check(x, layer, axes)) return NULL;
  bool wide =
      x->dtype > AC_FLOAT32 || layer->weight->dtype > AC_FLOAT32 || (layer->bias && layer->bias->dtype > AC_FLOAT32);
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, wide || !x->shape.size[0] ? plain(x, layer, axes) : fused(x, layer, axes));
}
