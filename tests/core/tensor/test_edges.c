// Tensors with no elements, and tensors with no axes, through every op and back.
#include "tests/core/tensor/tensors.h"

// The result is as described, and a backward pass from it gives x a gradient as described.
#define THROUGH(start, expression, result, gradient)                                                                   \
  do {                                                                                                                 \
    ac_tensor *x = ac_require_grad(start), *y = (expression);                                                          \
    IS(y, result);                                                                                                     \
    OK(ac_backward(y, ac_full(y->shape, 1, y->dtype, y->device)));                                                     \
    IS(x->grad, gradient);                                                                                             \
  } while (0)

#define EMPTY(expression, result) THROUGH(zeros(AC_SHAPE(2, 0, 3)), expression, result, "float32[2, 0, 3]")
#define SCALAR(expression, result, gradient)                                                                           \
  THROUGH(ac_full(AC_SCALAR_SHAPE, 3, AC_FLOAT32, ac_cpu()), expression, result, "float32[] " gradient)

#define ARGUMENTS(name, arguments, ...) [AC_FORMULA_##name] = arguments,

TEST(every_formula_takes_empty_and_scalar_tensors) {
  static const int arguments[] = {AC_FORMULAS(ARGUMENTS)};
  for (ac_formula f = AC_NO_FORMULA + 1; f < AC_FORMULA_END; f++) {
    const ac_shape shapes[] = {AC_SHAPE(2, 0), AC_SCALAR_SHAPE, AC_SHAPE(1)};
    ac_tensor *x[3], *y[3];
    for (int i = 0; i < 3; i++) {
      x[i] = ac_require_grad(ac_full(shapes[i], 0.75, AC_FLOAT32, ac_cpu()));
      OK(y[i] = ac_pointwise(f, x[i], arguments[f] == 2 ? x[i] : NULL));
      ck_assert(ac_shape_equal(y[i]->shape, shapes[i]));
      if (y[i]->dtype == AC_BOOL) continue;
      OK(ac_backward(ac_sum(y[i], AC_ALL_AXES, false), NULL));
      ck_assert(ac_shape_equal(x[i]->grad->shape, shapes[i]));
    }
    ck_assert(*values_of(y[1]) == *values_of(y[2]));
    if (y[1]->dtype != AC_BOOL) ck_assert(*values_of(x[1]->grad) == *values_of(x[2]->grad));
  }
  SCALAR(ac_multiply(x, zeros(AC_SHAPE(0))), "float32[0]", "0");
}

TEST(empty_tensors_pass_through_views_and_copies) {
  EMPTY(ac_reshape(x, AC_SHAPE(-1, 5)), "float32[0, 5]");
  EMPTY(ac_reshape(ac_permute(x, (int[]){2, 0, 1}), AC_SHAPE(0)), "float32[0]");
  EMPTY(ac_slice(x, 2, 1, 2), "float32[2, 0, 2]");
  EMPTY(ac_select(x, 0, 1), "float32[0, 3]");
  EMPTY(ac_broadcast_to(x, AC_SHAPE(4, 2, 0, 3)), "float32[4, 2, 0, 3]");
  EMPTY(ac_rearrange(x, "a b c -> c (a b)", NULL, 0), "float32[3, 0]");
  EMPTY(ac_cast(ac_clone(x), AC_FLOAT64), "float64[2, 0, 3]");
  EMPTY(ac_concat(AC_TENSORS(x, zeros(AC_SHAPE(2, 1, 3)), x), 1), "float32[2, 1, 3] 0 0 0 0 0 0");
  EMPTY(ac_stack(AC_TENSORS(x, x), 1), "float32[2, 2, 0, 3]");
  EMPTY(ac_repeat_interleave(x, 1, 2), "float32[2, 0, 3]");
  EMPTY(ac_abs(ac_conj(ac_complex(x, x))), "float32[2, 0, 3]");
  THROUGH(VECTOR(AC_FLOAT32, 1, 2), ac_slice(x, 0, 2, 0), "float32[0]", "float32[2] 0 0");
  THROUGH(VECTOR(AC_FLOAT32, 1, 2), ac_repeat_interleave(x, 0, 0), "float32[0]", "float32[2] 0 0");
  IS(ac_normal(1, AC_SHAPE(0, 2), ac_cpu()), "float32[0, 2]");
  IS(ac_from_host("", AC_SHAPE(0), AC_INT64, ac_cpu()), "int64[0]");
}

TEST(empty_tensors_pass_through_reductions) {
  EMPTY(ac_sum(x, 2, false), "float32[2, 3] 0 0 0 0 0 0");
  EMPTY(ac_sum(x, 5, true), "float32[1, 0, 1]");
  EMPTY(ac_mean(x, AC_ALL_AXES, false), "float32[] nan");
  EMPTY(ac_std(x, 3, false, 1), "float32[3] nan nan nan");
  EMPTY(ac_max(x, 1, false), "float32[0, 3]");
  EMPTY(ac_min(x, 4, false), "float32[2, 0]");
  IS(ac_mean(zeros(AC_SHAPE(0, 2, 3)), 5, false), "float32[2] nan nan");
}

TEST(empty_tensors_pass_through_products_and_transforms) {
  EMPTY(ac_matmul(x, zeros(AC_SHAPE(3, 4))), "float32[2, 0, 4]");
  EMPTY(ac_matmul(zeros(AC_SHAPE(1, 0)), x), "float32[2, 1, 3] 0 0 0 0 0 0");
  EMPTY(ac_irfft(ac_rfft(x, (int[]){0, 2}, 2), (int[]){0, 2}, (int64_t[]){2, 3}, 2), "float32[2, 0, 3]");
  EMPTY(ac_dense(x, &(ac_layer){zeros(AC_SHAPE(1, 3)), .scale = zeros(AC_SHAPE(2, 1)), .shift = zeros(AC_SHAPE(2, 1))},
                 1),
        "float32[2, 0, 1]");
  EMPTY(ac_mix_modes(ac_reshape(x, AC_SHAPE(1, 2, 0, 3)), noise(1, AC_SHAPE(0, 3, 4), AC_COMPLEX64)),
        "float32[1, 2, 0, 4]");
  THROUGH(noise(1, AC_SHAPE(1, 2), AC_FLOAT32), ac_dense(zeros(AC_SHAPE(0, 2)), &(ac_layer){x}, 1), "float32[0, 1]",
          "float32[1, 2] 0 0");
  THROUGH(noise(1, AC_SHAPE(1, 1, 1), AC_COMPLEX64), ac_mix_modes(zeros(AC_SHAPE(0, 2, 1, 1)), x),
          "float32[0, 2, 1, 1]", "complex64[1, 1, 1] 0 0");
}

TEST(scalars_pass_through_views_copies_and_reductions) {
  SCALAR(ac_reshape(x, AC_SHAPE(1, -1)), "float32[1, 1] 3", "1");
  SCALAR(ac_permute(x, NULL), "float32[] 3", "1");
  SCALAR(ac_broadcast_to(x, AC_SHAPE(2)), "float32[2] 3 3", "2");
  SCALAR(ac_rearrange(x, "... -> 1 ...", NULL, 0), "float32[1] 3", "1");
  SCALAR(ac_cast(ac_clone(x), AC_COMPLEX128), "complex128[] 3 0", "1");
  SCALAR(ac_stack(AC_TENSORS(x, x), -1), "float32[2] 3 3", "2");
  SCALAR(ac_imag(ac_conj(ac_complex(x, x))), "float32[] -3", "-1");
  SCALAR(ac_sum(x, AC_ALL_AXES, true), "float32[] 3", "1");
  SCALAR(ac_mean(x, AC_ALL_AXES, false), "float32[] 3", "1");
  SCALAR(ac_max(x, AC_ALL_AXES, false), "float32[] 3", "1");
  SCALAR(ac_min(x, AC_ALL_AXES, false), "float32[] 3", "1");
  IS(ac_std(zeros(AC_SCALAR_SHAPE), AC_ALL_AXES, false, 0), "float32[] 0");
  ck_assert(*values_of(ac_normal(1, AC_SCALAR_SHAPE, ac_cpu())) == *values_of(ac_normal(1, AC_SHAPE(9), ac_cpu())));
}

TEST(ops_that_need_an_axis_refuse_scalars) {
  ac_tensor *x = zeros(AC_SCALAR_SHAPE);
  REFUSED(ac_slice(x, 0, 0, 1), "out of range");
  REFUSED(ac_select(x, -1, 0), "out of range");
  REFUSED(ac_move_axis(x, 0, 0), "out of range");
  REFUSED(ac_concat(AC_TENSORS(x, x), 0), "out of range");
  REFUSED(ac_repeat_interleave(x, 0, 2), "out of range");
  REFUSED(ac_rfft(x, (int[]){0}, 1), "out of range");
  REFUSED(ac_as_complex(x), "a last axis of 2");
  REFUSED(ac_matmul(x, x), "cannot multiply [] by []");
  REFUSED(ac_dense(x, &(ac_layer){zeros(AC_SHAPE(1, 1))}, 1), "the input has no axes");
  REFUSED(ac_mix_modes(x, x), "mix_modes: expected");
  REFUSED(ac_ensemble_loss(AC_LOSS_SQUARE, 0, x, x, NULL), "loss: expected");
  REFUSED(ac_normal_rows(&(ac_stream){1}, AC_SCALAR_SHAPE, ac_cpu()), "at least one axis");
}
