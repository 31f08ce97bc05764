#include "core/train/scripted_loss.h"

#include "core/train/loss.h"

typedef struct {
  int64_t samples, members;
  bool is_ambiguous; // an op could not tell samples from members, since there are as many of each
} running_loss;

static _Thread_local running_loss *running;

ac_tensor *ac_scripted_loss_align(ac_tensor *x, const ac_tensor *other) {
  if (!running || running->samples == 1 || !x->shape.ndim || other->shape.ndim != x->shape.ndim + 1) return x;
  int64_t samples = running->samples, second = other->shape.size[1];
  if (x->shape.size[0] != samples || other->shape.size[0] != samples) return x;
  if (second != running->members && second != 1) return x;
  if (second != samples) return ac_reshape_axes(x, 1, 1, AC_SHAPE(1));
  running->is_ambiguous = true; // the script may have put the members first
  return x;
}

static ac_tensor *call(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights,
                       bool *is_ambiguous) {
  if (!forecast || !truth || !weights) return NULL;
  const ac_loss *type = loss->kind == AC_FUNCTION ? NULL : ac_registry_find("loss", ac_get_string(loss, "type"));
  running_loss own = {.samples = forecast->shape.size[0], .members = forecast->shape.size[1]};
  running_loss *outer = running;
  running = &own;
  ac_tensor *value =
      type ? type->compute(type, loss, forecast, truth, weights)
           : ac_loss_call_function(
                 loss->object, AC_LIST_OF(ac_value_tensor(forecast), ac_value_tensor(truth), ac_value_tensor(weights)));
  running = outer;
  *is_ambiguous = own.is_ambiguous;
  return value;
}

ac_tensor *ac_scripted_loss(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights) {
  bool is_ambiguous = false;
  ac_scope scope = ac_scope_enter();
  ac_tensor *whole = call(loss, forecast, truth, weights, &is_ambiguous);
  if (!whole || !is_ambiguous) return ac_scope_return(scope, whole);
  ac_scope_leave(scope);
  // One sample has no other to be mixed up with, wherever its axis is.
  int samples = (int)forecast->shape.size[0];
  ac_tensor **values = ac_array_new(samples, sizeof(ac_tensor *));
  for (int i = 0; values && i < samples; i++) {
    values[i] =
        call(loss, ac_slice(forecast, 0, i, 1), ac_slice(truth, 0, i, 1), ac_slice(weights, 0, i, 1), &is_ambiguous);
    if (!values[i]) return NULL;
  }
  return ac_mean(ac_stack(values, samples, 0), AC_ALL_AXES, false);
}
