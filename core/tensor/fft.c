// Fourier transforms, one axis at a time.
#include "core/tensor/ops.h"

typedef struct {
  ac_fft_kind kind;
  int axis;
  int64_t length;
} fft_attributes;

// Scales the entries of a half spectrum that stand for two frequencies: all but zero and Nyquist.
static ac_tensor *scale_pairs(ac_tensor *z, const fft_attributes *what, double factor) {
  if (!z) return NULL;
  ac_shape shape = {z->shape.ndim - what->axis, {what->length / 2 + 1, 1, 1, 1, 1, 1, 1, 1}};
  ac_tensor *factors = ac_full(shape, 1, ac_dtype_part(z->dtype), z->device);
  return ac_fill(ac_slice(factors, 0, 1, (what->length - 1) / 2), factor) ? ac_multiply(z, factors) : NULL;
}

static void fft_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  static const ac_fft_kind adjoint[] = {[AC_FFT_FORWARD] = AC_FFT_INVERSE,
                                        [AC_FFT_INVERSE] = AC_FFT_FORWARD,
                                        [AC_FFT_FROM_REAL] = AC_FFT_TO_REAL,
                                        [AC_FFT_TO_REAL] = AC_FFT_FROM_REAL};
  const fft_attributes *what = node->attributes;
  if (what->kind == AC_FFT_FROM_REAL) gradient = scale_pairs(gradient, what, 0.5);
  gradient = ac_fft_axis(gradient, what->axis, adjoint[what->kind], what->length);
  gradients[0] = what->kind == AC_FFT_TO_REAL ? scale_pairs(gradient, what, 2) : gradient;
}
AC_OP(fft, fft_backward)

ac_tensor *ac_fft_axis(ac_tensor *x, int axis, ac_fft_kind kind, int64_t length) {
  if (!ac_axis_resolve(x, &axis)) return NULL;
  ac_shape shape = x->shape;
  if (kind != AC_FFT_TO_REAL) length = shape.size[axis];
  if (length < 1) return ac_refuse("a Fourier transform needs at least one point along each of its axes");
  if (kind == AC_FFT_TO_REAL && length / 2 + 1 != shape.size[axis])
    return ac_refuse("irfft: a size of %lld needs %lld frequencies, but %s has %lld along that axis", (long long)length,
                     (long long)length / 2 + 1, ac_tensor_text(x), (long long)shape.size[axis]);
  if (kind == AC_FFT_FROM_REAL && ac_dtype_is_complex(x->dtype))
    return ac_refuse("rfft: expected a real tensor, got %s", ac_tensor_text(x));

  ac_scope scope = ac_scope_enter();
  ac_dtype real = ac_dtype_real(x->dtype), complex = ac_dtype_complex(real);
  x = ac_contiguous(ac_cast(x, kind == AC_FFT_FROM_REAL ? real : complex));
  shape.size[axis] = kind == AC_FFT_FROM_REAL ? length / 2 + 1 : length;
  ac_tensor *out = x ? ac_empty(shape, kind == AC_FFT_TO_REAL ? real : complex, x->device) : NULL;
  if (!out) return ac_scope_return(scope, NULL);
  int64_t outer = ac_shape_count(ac_shape_part(shape, 0, axis));
  int64_t inner = ac_shape_count(ac_shape_part(shape, axis + 1, shape.ndim));
  ac_fft_call call = {.kind = kind,
                      .precision = real,
                      .outer = outer,
                      .length = length,
                      .inner = inner,
                      .in = x->data,
                      .out = out->data};
  if (outer && inner && !AC_RUN(x->device, fft, &call)) out = NULL;
  fft_attributes what = {kind, axis, length};
  return ac_scope_return(scope,
                         ac_tape_record(&fft_op, out, (ac_recording){.inputs = &x, .count = 1, AC_ATTRIBUTES(what)}));
}

ac_tensor *ac_rfft(ac_tensor *x, const int *axes, int count) {
  ac_scope scope = ac_scope_enter();
  for (int i = count - 1; i >= 0; i--)
    x = ac_fft_axis(x, axes[i], i == count - 1 ? AC_FFT_FROM_REAL : AC_FFT_FORWARD, 0);
  return ac_scope_return(scope, x);
}

ac_tensor *ac_irfft(ac_tensor *z, const int *axes, const int64_t *sizes, int count) {
  ac_scope scope = ac_scope_enter();
  double points = 1;
  for (int i = 0; i < count; i++) {
    int axis = axes[i];
    if (!ac_axis_resolve(z, &axis)) return ac_scope_return(scope, NULL);
    if (i < count - 1 && sizes[i] != z->shape.size[axis])
      return ac_scope_return(scope, ac_refuse("irfft: only the last of the sizes may differ from the spectrum's, but "
                                              "%lld was given for an axis of %lld",
                                              (long long)sizes[i], (long long)z->shape.size[axis]));
    z = ac_fft_axis(z, axis, i == count - 1 ? AC_FFT_TO_REAL : AC_FFT_INVERSE, sizes[i]);
    points *= (double)sizes[i];
  }
  return ac_scope_return(scope, ac_divide_number(z, points));
}
