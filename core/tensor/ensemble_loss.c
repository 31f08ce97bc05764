// The op behind the built-in losses. Its kernel finds the gradient along with the loss, and the tape keeps that.
#include "core/tensor/ops.h"

static void ensemble_loss_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  gradients[0] = ac_multiply(node->inputs[1].saved, gradient);
}
AC_OP(ensemble_loss, ensemble_loss_backward)

static ac_tensor *run(ac_loss_call call, ac_tensor *forecast, const ac_tensor *truth, const ac_tensor *weights) {
  ac_tensor *loss = ac_empty(AC_SCALAR_SHAPE, call.dtype, forecast->device), *slopes = NULL;
  if (!loss || (ac_tape_wants(forecast) && !(slopes = ac_empty(forecast->shape, call.dtype, forecast->device))))
    return NULL;
  call.forecast = forecast->data;
  call.truth = truth->data;
  call.weights = weights ? weights->data : NULL;
  call.loss = loss->data;
  call.gradient = slopes ? slopes->data : NULL;
  if (!AC_RUN(loss->device, loss, &call)) return NULL;
  return ac_tape_record(&ensemble_loss_op, loss,
                        (ac_recording){.inputs = (ac_tensor *[]){forecast, slopes}, .count = 2, .save = 1u << 1});
}

ac_tensor *ac_ensemble_loss(ac_loss_kind kind, double pair_weight, ac_tensor *forecast, ac_tensor *truth,
                            ac_tensor *weights) {
  if (!forecast || !truth || !ac_check_same_device("loss", forecast, truth)) return NULL;
  if (weights && !ac_check_same_device("loss", forecast, weights)) return NULL;
  if (forecast->shape.ndim < 2 || !ac_tensor_count(forecast) ||
      !ac_shape_equal(ac_shape_splice(forecast->shape, 1, 2, AC_SCALAR_SHAPE), truth->shape))
    return ac_refuse(
        "loss: expected a forecast [batch, member, ...] and a truth [batch, ...], not empty; got %s and %s",
        ac_shape_text(forecast->shape), ac_shape_text(truth->shape));
  ac_scope scope = ac_scope_enter();
  int64_t batch = forecast->shape.size[0];
  ac_loss_call call = {.kind = kind,
                       .dtype = ac_dtype_real(forecast->dtype),
                       .pair_weight = pair_weight,
                       .batch = batch,
                       .members = forecast->shape.size[1],
                       .points = ac_tensor_count(truth) / batch};
  ac_tensor *spread = ac_contiguous(ac_broadcast_to(ac_cast(ac_detach(weights), call.dtype), truth->shape));
  forecast = ac_contiguous(ac_cast(forecast, call.dtype));
  truth = ac_contiguous(ac_cast(ac_detach(truth), call.dtype));
  return ac_scope_return(scope, forecast && truth && (spread || !weights) ? run(call, forecast, truth, spread) : NULL);
}
