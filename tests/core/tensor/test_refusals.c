// What the ops refuse, and that they pass an earlier failure on.
#include "tests/core/tensor/tensors.h"

#define ZEROS(...) zeros(AC_SHAPE(__VA_ARGS__))
#define COMPLEX(...) ac_zeros(AC_SHAPE(__VA_ARGS__), AC_COMPLEX64, ac_cpu())

TEST(shapes) {
  ac_shape eight = AC_SHAPE(1, 1, 1, 1, 1, 1, 1, 1);
  REFUSED(zeros(ac_shape_join(eight, AC_SHAPE(1))), "at most 8 axes, not 9");
  REFUSED(ZEROS(2, -3), "[2, -3] has a negative size");
  REFUSED(ZEROS(1LL << 40, 0, 1LL << 40), "too many elements");
  REFUSED(ac_normal(1, AC_SHAPE(-1), ac_cpu()), "negative size");
  REFUSED(ac_stack(AC_TENSORS(zeros(eight)), 0), "at most 8 axes");
  REFUSED(ac_as_real(ac_empty(eight, AC_COMPLEX64, ac_cpu())), "take one more axis");
}

TEST(views) {
  ac_tensor *x = ZEROS(2, 3);
  REFUSED(ac_reshape(x, AC_SHAPE(4)), "cannot reshape [2, 3], which has 6 elements, to [4]");
  REFUSED(ac_reshape(x, AC_SHAPE(4, -1)), "to [4, -1]");
  REFUSED(ac_reshape(x, AC_SHAPE(0, -1)), "to [0, -1]");
  REFUSED(ac_reshape(x, AC_SHAPE(-1, -1)), "negative size");
  REFUSED(ac_reshape_axes(x, 1, 2, AC_SHAPE(2)), "cannot reshape [3]");
  REFUSED(ac_permute(x, (int[]){0, 2}), "permute: the axis is out of range");
  REFUSED(ac_permute(x, (int[]){1, -1}), "listed once");
  REFUSED(ac_move_axis(x, 0, -3), "float32[2, 3] has 2");
  REFUSED(ac_slice(x, 1, -1, 1), "outside an axis of size 3");
  REFUSED(ac_slice(x, 1, 1, -1), "outside an axis of size 3");
  REFUSED(ac_slice(x, 1, 2, INT64_MAX), "outside an axis of size 3");
  REFUSED(ac_select(x, 0, 2), "outside an axis of size 2");
  REFUSED(ac_broadcast_to(x, AC_SHAPE(2, 4)), "cannot broadcast [2, 3] to [2, 4]");
  REFUSED(ac_broadcast_to(x, AC_SHAPE(3)), "cannot broadcast [2, 3] to [3]");
}

TEST(patterns) {
  static const char *const mistakes[][3] = {
      {"a b", "{}", "the pattern \"a b\" on [2, 6]: it has no \"->\""},
      {"a a -> a", "{}", "\"a\" is used twice"},
      {"a (b -> a b", "{}", "not closed"},
      {"a b) -> a b", "{}", "unexpected \")\""},
      {"a ((b)) -> a b", "{}", "unexpected \"(\""},
      {"a 6 -> a", "{}", "unexpected \"6\""},
      {"a b c -> a b c", "{}", "its left side has 3 axes, not 2"},
      {"a b -> a", "{}", "\"b\" is missing on the right"},
      {"a ... -> a", "{}", "\"...\" is missing on the right"},
      {"a b -> a b c", "{}", "\"c\" is missing on the left"},
      {"1 b -> b", "{}", "cannot reshape [2]"},
      {"a (b c) -> a b c", "{}", "give the size of \"b\" or of \"c\""},
      {"a (b c) -> a b c", "{'b': 4}", "cannot reshape [6]"},
      {"a (b c) -> a b c", "{'d': 2}", "it has no axis \"d\""},
      {"a (b c) -> a b c", "{'b': -2}", "whole numbers by name"},
      {"a (b c) -> a b c", "{'b': 'two'}", "whole numbers by name"},
      {"a (b c) -> a b c", "[2]", "whole numbers by name"},
      {"a (b c d e f g h i) -> a", "{}", "more than 8 axes"},
      {"a b -> a b 1 1 1 1 1 1 1", "{}", "at most 8 axes"},
      {"a b -> a b 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "{}", "too many axes"},
  };
  for (int i = 0; i < AC_COUNT(mistakes); i++)
    REFUSED(ac_rearrange(ZEROS(2, 6), mistakes[i][0], test_json("%s", mistakes[i][1]), 0), mistakes[i][2]);
  REFUSED(ac_rearrange(ZEROS(2), "a b -> b a", NULL, -1), "-1 axes cannot be left out of 1");
  REFUSED(ac_rearrange(ZEROS(2), "... -> ...", NULL, 2), "2 axes cannot be left out of 1");
  REFUSED(ac_rearrange(ZEROS(0, 0), "(a b) (c d) -> (a c) b d", test_json("{'a': 4294967296, 'c': 4294967296}"), 0),
          "too many elements");
}

TEST(copies) {
  ac_tensor *x = ZEROS(2, 3);
  double value = 0;
  REFUSED(ac_concat(&x, 0, 0), "concat: the list is empty");
  REFUSED(ac_concat(AC_TENSORS(x, x), 2), "concat: the axis is out of range");
  REFUSED(ac_concat(AC_TENSORS(x, x, ZEROS(2, 4)), 0), "item 3 is [2, 4] and item 1 is [2, 3]");
  REFUSED(ac_concat(AC_TENSORS(x, ZEROS(2)), 1), "item 2 is [2]");
  REFUSED(ac_stack(&x, 0, 0), "stack: the list is empty");
  REFUSED(ac_stack(AC_TENSORS(x, x), -4), "the result has 3");
  REFUSED(ac_stack(AC_TENSORS(x, ZEROS(3, 2)), 0), "they must have one shape");
  REFUSED(ac_repeat_interleave(x, 0, -1), "negative size");
  REFUSED(ac_copy_into(ZEROS(3), x), "cannot copy float32[2, 3] into float32[3]");
  REFUSED(ac_add_into(ZEROS(3), x), "cannot broadcast");
  REFUSED(ac_cast(COMPLEX(2), AC_FLOAT32), "take its real(), imag() or abs()");
  REFUSED(ac_item(x, &value), "expected a tensor of one element, got float32[2, 3]");
  REFUSED(ac_item(COMPLEX(1), &value), "take its real()");
}

TEST(arithmetic) {
  REFUSED(ac_add(ZEROS(2, 3), ZEROS(2)), "add: the shapes [2, 3] and [2] do not broadcast");
  REFUSED(ac_exp(COMPLEX(2)), "complex tensors take");
  REFUSED(ac_less(ZEROS(2), COMPLEX(2)), "complex tensors take");
  REFUSED(ac_complex(ZEROS(2), ZEROS(3)), "complex: the shapes [2] and [3] do not broadcast");
  REFUSED(ac_complex(COMPLEX(2), ZEROS(2)), "take its real()");
  REFUSED(ac_as_real(ZEROS(2)), "expected a complex tensor");
  REFUSED(ac_as_complex(ZEROS(3)), "got float32[3]");
  REFUSED(ac_as_complex(VECTOR(AC_INT32, 1, 2)), "got int32[2]");
  REFUSED(ac_max(ZEROS(2, 0), 2, false), "no largest or smallest element");
  REFUSED(ac_min(COMPLEX(2), 1, false), "no largest or smallest element");
  REFUSED(ac_sum_to(ZEROS(2, 3), AC_SHAPE(2)), "cannot reshape");
  REFUSED(ac_matmul(ZEROS(2, 3), ZEROS(2, 3)), "cannot multiply [2, 3] by [2, 3]");
  REFUSED(ac_matmul(ZEROS(2, 1, 1), ZEROS(3, 1, 1)), "cannot multiply");
  REFUSED(ac_matmul(COMPLEX(2), ZEROS(2)), "matmul takes real tensors");
}

TEST(transforms) {
  REFUSED(ac_rfft(ZEROS(0), (int[]){0}, 1), "at least one point");
  REFUSED(ac_rfft(COMPLEX(4), (int[]){0}, 1), "expected a real tensor");
  REFUSED(ac_irfft(COMPLEX(1), (int[]){0}, (int64_t[]){0}, 1), "at least one point");
  REFUSED(ac_irfft(COMPLEX(3), (int[]){0}, (int64_t[]){6}, 1), "a size of 6 needs 4 frequencies");
  REFUSED(ac_irfft(COMPLEX(3), (int[]){1}, (int64_t[]){4}, 1), "out of range");
  REFUSED(ac_irfft(COMPLEX(3, 3), (int[]){0, 1}, (int64_t[]){4, 4}, 2), "4 was given for an axis of 3");
}

TEST(layers) {
  ac_tensor *x = ZEROS(2, 5, 3), *w = ZEROS(4, 3);
  REFUSED(ac_dense(x, &(ac_layer){w}, 0), "1 to 4 layers");
  REFUSED(ac_dense(x, (ac_layer[5]){{w}}, 5), "1 to 4 layers");
  REFUSED(ac_dense(x, (ac_layer[]){{w}, {w}}, 2), "weight [4, 3] cannot take 4 channels");
  REFUSED(ac_dense(x, &(ac_layer){ZEROS(3)}, 1), "weight [3] cannot take");
  REFUSED(ac_dense(x, &(ac_layer){ZEROS(0, 3)}, 1), "weight [0, 3] cannot take");
  REFUSED(ac_dense(x, &(ac_layer){ZEROS(4, 3, 2)}, 1), "a layer's weight");
  REFUSED(ac_dense(x, &(ac_layer){w, .activation = AC_FORMULA_relu}, 1), "gelu, silu or none");
  REFUSED(ac_dense(x, &(ac_layer){w, .bias = ZEROS(3)}, 1), "a layer's bias");
  REFUSED(ac_dense(x, &(ac_layer){w, .addend = x}, 1), "a layer's addend");
  REFUSED(ac_dense(x, &(ac_layer){w, .gate = ZEROS(4)}, 1), "a gated layer needs");
  REFUSED(ac_dense(x, &(ac_layer){w, .scale = ZEROS(2, 4)}, 1), "a scale needs a shift");
  REFUSED(ac_dense(x, &(ac_layer){w, .scale = ZEROS(2, 4), .shift = ZEROS(4)}, 1), "a layer's shift");
  REFUSED(ac_dense(COMPLEX(2, 3), &(ac_layer){w}, 1), "takes real tensors");
  REFUSED(ac_mix_modes(ZEROS(1, 3, 4, 5), COMPLEX(4, 5, 6)), "mix_modes: expected");
  REFUSED(ac_mix_modes(ZEROS(1, 2, 4, 5), COMPLEX(4, 6, 5)), "mix_modes: expected");
  REFUSED(ac_mix_modes(ZEROS(1, 2, 4, 5), ZEROS(4, 5, 6)), "mix_modes: expected");
  REFUSED(ac_ensemble_loss(AC_LOSS_CRPS, 0, x, x, NULL), "got [2, 5, 3] and [2, 5, 3]");
  REFUSED(ac_ensemble_loss(AC_LOSS_CRPS, 0, ZEROS(2, 0, 3), ZEROS(2, 3), NULL), "not empty");
  REFUSED(ac_ensemble_loss(AC_LOSS_CRPS, 0, x, ZEROS(2, 3), ZEROS(2)), "cannot broadcast [2] to [2, 3]");
}

TEST(tensors_on_two_devices) {
  static ac_device other = {.name = "other:0", .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  other.backend = ac_cpu()->backend;
  ac_tensor *here = ZEROS(2, 2), *there = ac_to(here, &other);
  const char *message = "one tensor is on cpu and another on other:0";
  REFUSED(ac_add(here, there), message);
  REFUSED(ac_add_into(here, there), message);
  REFUSED(ac_concat(AC_TENSORS(here, there), 0), message);
  REFUSED(ac_matmul(here, there), message);
  REFUSED(ac_dense(here, &(ac_layer){here, .addend = there}, 1), message);
  REFUSED(ac_mix_modes(here, there), message);
  REFUSED(ac_ensemble_loss(AC_LOSS_SQUARE, 0, here, there, NULL), message);
  REFUSED(ac_ensemble_loss(AC_LOSS_SQUARE, 0, here, ZEROS(2), there), message);
}

#define PASSES_ON(call) FAILED((ac_error_set(AC_FAILED, "earlier"), (call)), "earlier")

TEST(an_earlier_failure_is_passed_on) {
  ac_tensor *x = ZEROS(2, 2);
  double value = 0;
  bool equal = false;
  PASSES_ON(ac_broadcast_to(ac_reshape_axes(ac_reshape(ac_detach(NULL), x->shape), 0, 1, x->shape), x->shape));
  PASSES_ON(ac_select(ac_slice(ac_move_axis(ac_permute(NULL, NULL), 0, 1), 0, 0, 1), 0, 0));
  PASSES_ON(ac_to(ac_cast(ac_contiguous(ac_clone(ac_empty_like(NULL))), AC_INT32), ac_cpu()));
  PASSES_ON(ac_rearrange(ac_repeat_interleave(NULL, 0, 2), "a -> a", NULL, 0));
  PASSES_ON(ac_stack(AC_TENSORS(x, ac_concat(AC_TENSORS(x, NULL), 0)), 0));
  PASSES_ON(ac_add(x, ac_add(ac_exp(ac_power_number(ac_number_pointwise(AC_FORMULA_add, 1, NULL), 2)), x)));
  PASSES_ON(ac_conj(ac_imag(ac_real(ac_as_real(ac_as_complex(ac_complex(x, NULL)))))));
  PASSES_ON(ac_sum_to(ac_std(ac_max(ac_mean(NULL, 1, false), 1, false), 1, false, 0), x->shape));
  PASSES_ON(ac_matmul(ac_matmul(x, NULL), x));
  PASSES_ON(ac_irfft(ac_rfft(NULL, (int[]){0}, 1), (int[]){0}, (int64_t[]){2}, 1));
  PASSES_ON(ac_dense(ac_dense(x, &(ac_layer){NULL}, 1), &(ac_layer){x}, 1));
  PASSES_ON(ac_mix_modes(ac_mix_modes(x, NULL), x));
  PASSES_ON(ac_ensemble_loss(AC_LOSS_SQUARE, 0, ac_ensemble_loss(AC_LOSS_SQUARE, 0, x, NULL, NULL), x, NULL));
  PASSES_ON(ac_zeros(x->shape, AC_FLOAT32, NULL) || ac_to(x, NULL) || ac_to_host(NULL, AC_FLOAT32));
  PASSES_ON(ac_copy_into(x, NULL) || ac_add_into(x, NULL) || ac_add_into(NULL, x) || ac_fill(NULL, 0));
  PASSES_ON(ac_item(NULL, &value) || ac_tensors_equal(x, NULL, &equal) || ac_backward(ac_require_grad(NULL), NULL));
}
