// The fused chain of pointwise layers. Its inputs on the tape are x, each layer's operands in their order, the matrix
// of a synthesis, and what each layer keeps.
#include "core/tensor/ops.h"

enum { MOST_INPUTS = 2 + AC_DENSE_LAYERS * (AC_DENSE_OPERANDS + 1) };
// The kernel gives each thread whole lines, which must stay in its cache, and be many.
enum { LONGEST_SYNTHESISED = 512 };

static int input_index(int layer, int operand) { return 1 + layer * AC_DENSE_OPERANDS + operand; }

// The attributes are the call itself: the saved inputs keep its pointers valid, unless an optimizer moves them, in
// which case the saved views still hold the old memory.
static void dense_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_dense_call call = *(const ac_dense_call *)node->attributes;
  ac_tensor *made[MOST_INPUTS] = {0};
  if (!(gradient = ac_contiguous(gradient))) return;
  call.y_gradient = gradient->data;
  for (int i = 0; i < node->count; i++) {
    if (!node->inputs[i].wanted) continue;
    if (!(made[i] = ac_empty(node->inputs[i].shape, AC_FLOAT32, gradient->device))) return;
    if (i == 0)
      call.x_gradient = made[i]->data;
    else
      call.layers[(i - 1) / AC_DENSE_OPERANDS].gradients[(i - 1) % AC_DENSE_OPERANDS] = made[i]->data;
  }
  if (AC_RUN(gradient->device, dense_backward, &call))
    memcpy(gradients, made, (size_t)node->count * sizeof(ac_tensor *));
}
AC_OP(dense, dense_backward)

// Checks one layer's operands, and gives them the shapes that broadcast against x.
static bool shape_layer(const ac_tensor *x, int64_t inputs, ac_formula activation, const ac_dft_form *synthesis,
                        ac_tensor **operands) {
  static const char *const names[] = {"weight", "bias", "addend", "gate", "scale", "shift"};
  const ac_tensor *weight = operands[AC_DENSE_WEIGHT];
  if (!weight) return false;
  int last = x->shape.ndim - 1;
  int64_t outputs = weight->shape.ndim >= 2 ? weight->shape.size[0] : 0;
  if (outputs < 1 || weight->shape.size[1] != inputs || inputs < 1)
    return ac_refuse("a layer with weight %s cannot take %lld channels (the input is %s, channels last)",
                     ac_shape_text(weight->shape), (long long)inputs, ac_shape_text(x->shape));
  if (activation != AC_NO_FORMULA && activation != AC_FORMULA_gelu && activation != AC_FORMULA_silu)
    return ac_refuse("dense: the activation must be gelu, silu or none");
  if (!operands[AC_DENSE_SCALE] != !operands[AC_DENSE_SHIFT] ||
      (operands[AC_DENSE_GATE] && outputs != x->shape.size[last]))
    return ac_refuse("dense: a scale needs a shift, and a gated layer needs as many outputs as x has channels");
  ac_shape full = x->shape, per_group = {x->shape.ndim, {x->shape.size[0], 1, 1, 1, 1, 1, 1, 1}};
  full.size[last] = per_group.size[last] = outputs;
  if (synthesis) full.size[last - 1] = 2 * synthesis->kept;
  const ac_shape shapes[] = {AC_SHAPE(outputs, inputs), AC_SHAPE(outputs), full,
                             AC_SHAPE(outputs),         per_group,         per_group};
  for (int i = 0; i < AC_DENSE_OPERANDS; i++) {
    if (!operands[i]) continue;
    if (!ac_check_same_device("dense", x, operands[i])) return false;
    if (!(operands[i] = ac_reshape(operands[i], shapes[i]))) return ac_explain("a layer's %s", names[i]);
  }
  return true;
}

// The definition, in separate ops. It serves double precision and empty inputs.
static ac_tensor *plain_layer(ac_tensor *x, ac_tensor *in, ac_tensor *const *operands, ac_formula activation) {
  ac_tensor *v = ac_matmul(in, ac_move_axis(operands[AC_DENSE_WEIGHT], 0, 1));
  if (operands[AC_DENSE_BIAS]) v = ac_add(v, operands[AC_DENSE_BIAS]);
  if (operands[AC_DENSE_ADDEND]) v = ac_add(v, operands[AC_DENSE_ADDEND]);
  if (operands[AC_DENSE_GATE]) v = ac_add(v, ac_multiply(operands[AC_DENSE_GATE], x));
  if (operands[AC_DENSE_SCALE])
    v = ac_add(ac_multiply(v, ac_add_number(operands[AC_DENSE_SCALE], 1)), operands[AC_DENSE_SHIFT]);
  return activation ? ac_pointwise(activation, v, NULL) : v;
}

static bool make_kept(ac_tensor **inputs, ac_dense_call *call) {
  ac_device *device = inputs[0]->device;
  int count = input_index(call->layer_count, 0);
  bool recorded = false;
  for (int i = 0; i < count; i++) recorded = recorded || ac_tape_wants(inputs[i]);
  for (int s = 0; recorded && device->backend->keeps_layer && s < call->layer_count; s++) {
    if (!device->backend->keeps_layer(&call->layers[s])) continue;
    ac_tensor *kept = ac_empty(AC_SHAPE(call->groups * call->rows, call->layers[s].outputs), AC_FLOAT32, device);
    if (!(inputs[count + 1 + s] = kept)) return false;
    call->layers[s].kept = kept->data;
  }
  return true;
}

static ac_tensor *fused(ac_tensor **inputs, ac_dense_call call) {
  int count = input_index(call.layer_count, 0);
  const ac_tensor *x = inputs[0] = ac_contiguous(ac_cast(inputs[0], AC_FLOAT32));
  if (!x) return NULL;
  for (int i = 1; i < count; i++)
    if (inputs[i] && !(inputs[i] = ac_contiguous(ac_cast(inputs[i], AC_FLOAT32)))) return NULL;
  for (int s = 0; s < call.layer_count; s++)
    for (int i = 0; i < AC_DENSE_OPERANDS; i++)
      call.layers[s].operands[i] = inputs[input_index(s, i)] ? inputs[input_index(s, i)]->data : NULL;
  ac_shape shape = x->shape;
  shape.size[shape.ndim - 1] = call.layers[call.layer_count - 1].outputs;
  ac_tensor *y = ac_empty(shape, AC_FLOAT32, x->device);
  if (!y) return NULL;
  call.rows = ac_tensor_count(x) / call.layers[0].inputs / call.groups;
  call.x = x->data;
  call.y = y->data;
  if (!make_kept(inputs, &call) || !AC_RUN(x->device, dense_forward, &call)) return NULL;
  return ac_tape_record(
      &dense_op, y,
      (ac_recording){
          .inputs = inputs, .count = count + 1 + call.layer_count, .save = AC_SAVE_ALL, AC_ATTRIBUTES(call)});
}

static bool is_single(const ac_tensor *x) { return !x || x->dtype <= AC_FLOAT32; }

static bool can_fuse(const ac_tensor *x, const ac_layer *layers, int count) {
  bool can = ac_tensor_count(x) && is_single(x);
  for (const ac_layer *s = layers; s < layers + count; s++)
    can = can && is_single(s->weight) && is_single(s->bias) && is_single(s->addend) && is_single(s->gate) &&
          is_single(s->scale) && is_single(s->shift);
  return can;
}

// Leaves a layer's synthesis to the kernel if it can, and otherwise does it at once.
static bool settle_synthesis(const ac_tensor *x, ac_layer *layer, bool fusable) {
  const ac_dft *dft = layer->synthesis;
  if (!dft) return true;
  int axis = x->shape.ndim - 2;
  if (!layer->addend || !dft->to_points || dft->form.parts != 1 || axis < 1 || x->shape.size[axis] != dft->form.points)
    return ac_refuse("dense: a synthesis needs an addend, and must give the real lines of %s", ac_shape_text(x->shape));
  if (!ac_check_same_device("dense", x, dft->matrix)) return false;
  if (fusable && dft->form.matrix && dft->form.points <= LONGEST_SYNTHESISED) return true;
  layer->synthesis = NULL;
  return (layer->addend = ac_dft_apply(dft, layer->addend, ac_shape_count(ac_shape_part(x->shape, 0, axis))));
}

static ac_tensor *dense(ac_tensor *x, const ac_layer *layers, int count) {
  ac_tensor *inputs[MOST_INPUTS] = {x};
  ac_dense_call call = {.dtype = AC_FLOAT32, .groups = 1, .layer_count = count};
  int64_t width = x->shape.size[x->shape.ndim - 1];
  bool fusable = can_fuse(x, layers, count);
  for (int s = 0; s < count; s++) {
    ac_layer layer = layers[s];
    if (!settle_synthesis(x, &layer, fusable && s == 0)) return NULL;
    if (layer.synthesis)
      call.synthesis = layer.synthesis->form, inputs[input_index(count, 0)] = layer.synthesis->matrix;
    ac_tensor *given[] = {layer.weight, layer.bias, layer.addend, layer.gate, layer.scale, layer.shift};
    ac_tensor **operands = memcpy(&inputs[input_index(s, 0)], given, sizeof given);
    if (!shape_layer(x, width, layer.activation, layer.synthesis ? &call.synthesis : NULL, operands)) return NULL;
    call.layers[s] =
        (ac_dense_layer){.inputs = width, .outputs = layer.weight->shape.size[0], .activation = layer.activation};
    width = call.layers[s].outputs;
    if (layer.scale && x->shape.ndim > 1) call.groups = x->shape.size[0];
  }
  if (fusable) return fused(inputs, call);
  ac_tensor *y = x;
  for (int s = 0; s < count; s++) y = plain_layer(x, y, &inputs[input_index(s, 0)], layers[s].activation);
  return y;
}

ac_tensor *ac_dense(ac_tensor *x, const ac_layer *layers, int count) {
  if (!x) return NULL;
  if (x->shape.ndim < 1) return ac_refuse("a layer needs a last axis of channels, but the input has no axes");
  if (count < 1 || count > AC_DENSE_LAYERS) return ac_refuse("dense: expected 1 to %d layers", AC_DENSE_LAYERS);
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, dense(x, layers, count));
}
