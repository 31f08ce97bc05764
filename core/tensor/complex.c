// Complex tensors, as views of pairs of real numbers. Their arithmetic is written with real ops.
#include "core/tensor/ops.h"

static void as_real_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  (void)node;
  gradients[0] = ac_as_complex(gradient);
}
AC_OP(as_real, as_real_backward)

ac_tensor *ac_as_real(ac_tensor *z) {
  if (!z) return NULL;
  if (!ac_dtype_is_complex(z->dtype)) return ac_refuse("as_real: expected a complex tensor, got %s", ac_tensor_text(z));
  ac_tensor *view = ac_tensor_over(z->storage, z->data, ac_shape_join(z->shape, AC_SHAPE(2)), ac_dtype_part(z->dtype));
  if (!view) return ac_explain("the parts of a complex tensor take one more axis");
  for (int axis = 0; axis < z->shape.ndim; axis++) view->strides[axis] = 2 * z->strides[axis];
  return ac_tape_record(&as_real_op, view, (ac_recording){.inputs = &z, .count = 1});
}

static void as_complex_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  (void)node;
  gradients[0] = ac_as_real(gradient);
}
AC_OP(as_complex, as_complex_backward)

ac_tensor *ac_as_complex(ac_tensor *parts) {
  if (!parts) return NULL;
  int ndim = parts->shape.ndim - 1;
  if (ndim < 0 || parts->shape.size[ndim] != 2 || parts->dtype != ac_dtype_real(parts->dtype))
    return ac_refuse("as_complex: expected float32 or float64 with a last axis of 2, got %s", ac_tensor_text(parts));
  bool paired = parts->strides[ndim] == 1 && (uintptr_t)parts->data % (2 * ac_dtype_bytes(parts->dtype)) == 0;
  for (int axis = 0; axis < ndim; axis++) paired = paired && parts->strides[axis] % 2 == 0;
  if (!paired && !(parts = ac_clone(parts))) return NULL;
  ac_tensor *view =
      ac_tensor_over(parts->storage, parts->data, ac_shape_part(parts->shape, 0, ndim), ac_dtype_complex(parts->dtype));
  for (int axis = 0; view && axis < ndim; axis++) view->strides[axis] = parts->strides[axis] / 2;
  return ac_tape_record(&as_complex_op, view, (ac_recording){.inputs = &parts, .count = 1});
}

ac_tensor *ac_complex(ac_tensor *real, ac_tensor *imaginary) {
  if (!real || !imaginary) return NULL;
  ac_shape shape;
  if (!ac_shape_broadcast(real->shape, imaginary->shape, &shape))
    return ac_refuse("complex: the shapes %s and %s do not broadcast", ac_shape_text(real->shape),
                     ac_shape_text(imaginary->shape));
  ac_tensor *parts = ac_stack(AC_TENSORS(ac_broadcast_to(real, shape), ac_broadcast_to(imaginary, shape)), -1);
  return parts ? ac_as_complex(ac_cast(parts, ac_dtype_real(parts->dtype))) : NULL;
}

ac_tensor *ac_real(ac_tensor *z) { return z && ac_dtype_is_complex(z->dtype) ? ac_select(ac_as_real(z), -1, 0) : z; }

ac_tensor *ac_imag(ac_tensor *z) {
  if (z && !ac_dtype_is_complex(z->dtype)) return ac_zeros(z->shape, z->dtype, z->device);
  return ac_select(ac_as_real(z), -1, 1);
}

ac_tensor *ac_conj(ac_tensor *z) {
  return z && ac_dtype_is_complex(z->dtype) ? ac_complex(ac_real(z), ac_negate(ac_imag(z))) : z;
}

static ac_tensor *squared_size(ac_tensor *z) {
  ac_tensor *parts = ac_as_real(z);
  return parts ? ac_sum(ac_multiply(parts, parts), 1u << z->shape.ndim, false) : NULL;
}

// Applies a formula to both parts of z, with a real second argument.
static ac_tensor *on_parts(ac_formula formula, ac_tensor *z, ac_tensor *x) {
  if (!x) return NULL;
  ac_tensor *widened = ac_reshape_axes(x, x->shape.ndim, x->shape.ndim, AC_SHAPE(1));
  return ac_as_complex(ac_pointwise(formula, ac_as_real(z), widened));
}

static ac_tensor *combine(ac_formula formula, ac_tensor *a, ac_tensor *b) {
  bool real_b = !ac_dtype_is_complex(b->dtype);
  ac_dtype dtype = ac_dtype_promote(a->dtype, b->dtype);
  switch (formula) {
  case AC_FORMULA_negate: return ac_as_complex(ac_negate(ac_as_real(a)));
  case AC_FORMULA_abs: return ac_root_of_squares(squared_size(a));
  case AC_FORMULA_isnan: return ac_isnan(squared_size(a));
  case AC_FORMULA_add:
  case AC_FORMULA_subtract:
    return ac_as_complex(ac_pointwise(formula, ac_as_real(ac_cast(a, dtype)), ac_as_real(ac_cast(b, dtype))));
  case AC_FORMULA_multiply:
    if (real_b || !ac_dtype_is_complex(a->dtype)) return on_parts(formula, real_b ? a : b, real_b ? b : a);
    return ac_complex(ac_subtract(ac_multiply(ac_real(a), ac_real(b)), ac_multiply(ac_imag(a), ac_imag(b))),
                      ac_add(ac_multiply(ac_real(a), ac_imag(b)), ac_multiply(ac_imag(a), ac_real(b))));
  case AC_FORMULA_divide:
    return real_b ? on_parts(formula, a, b) : on_parts(formula, ac_multiply(a, ac_conj(b)), squared_size(b));
  default:
    return ac_refuse("complex tensors take +, -, *, /, abs and conj; apply other functions to real() and imag()");
  }
}

ac_tensor *ac_complex_pointwise(ac_formula formula, ac_tensor *a, ac_tensor *b) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, combine(formula, a, b));
}
