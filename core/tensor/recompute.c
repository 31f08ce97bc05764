// Recomputation: a function's activations are dropped, and made again during the backward pass.
#include "core/tensor/ops.h"

typedef struct {
  ac_recomputable *function;
  const void *context;
} recipe;

// The inner pass adds to the gradients of the parameters that the function uses.
static void recompute_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  const recipe *r = node->attributes;
  ac_tensor *x = ac_detach(node->inputs[0].saved);
  if (node->inputs[0].wanted) x = ac_require_grad(x);
  bool enabled = ac_tape_enable(true);
  ac_tensor *y = x ? r->function(r->context, x) : NULL;
  ac_tape_enable(enabled);
  if (!y || (y->requires_grad && !ac_backward(y, gradient))) return;
  gradients[0] = x->grad || !node->inputs[0].wanted ? x->grad : ac_zeros(x->shape, x->dtype, x->device);
  gradients[1] = ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT32, ac_cpu());
}
AC_OP(recompute, recompute_backward)

ac_tensor *ac_recompute(ac_recomputable *function, const void *context, ac_tensor *x) {
  if (!x) return NULL;
  if (!ac_tape_enabled()) return function(context, x);
  ac_scope scope = ac_scope_enter();
  ac_tape_enable(false);
  ac_tensor *y = ac_detach(function(context, x));
  ac_tape_enable(true);
  // The parameters are hidden in the function, so this leaf stands for them, and puts the result on the tape.
  ac_tensor *anchor = y ? ac_require_grad(ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT32, ac_cpu())) : NULL;
  recipe r = {function, context};
  y = anchor ? ac_tape_record(
                   &recompute_op, y,
                   (ac_recording){.inputs = (ac_tensor *[]){x, anchor}, .count = 2, .save = 1, AC_ATTRIBUTES(r)})
             : NULL;
  return ac_scope_return(scope, y && (!context || ac_hold(y->node, context)) ? y : NULL);
}
