// The complex channel mixing of a spectral layer.
#include "core/tensor/ops.h"

static ac_mix_call describe(const ac_tensor *x, const ac_tensor *weight) {
  return (ac_mix_call){.dtype = AC_FLOAT32,
                       .batch = x->shape.size[0],
                       .modes = x->shape.size[2],
                       .inputs = x->shape.size[3],
                       .outputs = weight->shape.size[2],
                       .x = x->data,
                       .weight = weight->data};
}

static void mix_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_mix_call call = describe(node->inputs[0].saved, node->inputs[1].saved);
  ac_tensor *made[2] = {0};
  if (!(gradient = ac_contiguous(gradient))) return;
  for (int i = 0; i < 2; i++)
    if (node->inputs[i].wanted && !(made[i] = ac_empty(node->inputs[i].shape, node->inputs[i].dtype, gradient->device)))
      return;
  call.y_gradient = gradient->data;
  call.x_gradient = made[0] ? made[0]->data : NULL;
  call.weight_gradient = made[1] ? made[1]->data : NULL;
  if (AC_RUN(gradient->device, mix_backward, &call)) memcpy(gradients, made, sizeof made);
}
AC_OP(mix, mix_backward)

// The definition, in separate ops. It serves double precision and empty inputs.
static ac_tensor *plain(ac_tensor *spectrum, ac_tensor *weight) {
  ac_tensor *real = ac_move_axis(ac_select(spectrum, 1, 0), 0, 1),
            *imag = ac_move_axis(ac_select(spectrum, 1, 1), 0, 1);
  ac_tensor *parts[] = {ac_subtract(ac_matmul(real, ac_real(weight)), ac_matmul(imag, ac_imag(weight))),
                        ac_add(ac_matmul(real, ac_imag(weight)), ac_matmul(imag, ac_real(weight)))};
  return ac_move_axis(ac_stack(parts, 2, 0), 2, 0);
}

static ac_tensor *fused(ac_tensor *spectrum, ac_tensor *weight) {
  if (!spectrum || !weight) return NULL;
  ac_mix_call call = describe(spectrum, weight);
  ac_tensor *y = ac_empty(AC_SHAPE(call.batch, 2, call.modes, call.outputs), AC_FLOAT32, spectrum->device);
  if (!y) return NULL;
  call.y = y->data;
  if (!AC_RUN(y->device, mix_forward, &call)) return NULL;
  return ac_tape_record(&mix_op, y,
                        (ac_recording){.inputs = (ac_tensor *[]){spectrum, weight}, .count = 2, .save = AC_SAVE_ALL});
}

ac_tensor *ac_mix_modes(ac_tensor *spectrum, ac_tensor *weight) {
  if (!spectrum || !weight || !ac_check_same_device("mix_modes", spectrum, weight)) return NULL;
  ac_shape shape = spectrum->shape;
  if (shape.ndim != 4 || shape.size[1] != 2 || weight->shape.ndim != 3 || !ac_dtype_is_complex(weight->dtype) ||
      !ac_shape_equal(ac_shape_part(shape, 2, 4), ac_shape_part(weight->shape, 0, 2)))
    return ac_refuse(
        "mix_modes: expected [batch, 2, modes, inputs] and complex [modes, inputs, outputs], got %s and %s",
        ac_tensor_text(spectrum), ac_tensor_text(weight));
  ac_scope scope = ac_scope_enter();
  bool single = spectrum->dtype == AC_FLOAT32 && weight->dtype == AC_COMPLEX64;
  return ac_scope_return(scope, single && ac_tensor_count(spectrum) && ac_tensor_count(weight)
                                    ? fused(ac_contiguous(spectrum), ac_contiguous(weight))
                                    : plain(spectrum, weight));
}
