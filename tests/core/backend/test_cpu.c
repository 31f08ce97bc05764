// The host as a device: threads, the floating-point mode, and how devices are named.
#include <float.h>
#include <omp.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "tests/core/tensor/tensors.h"

static ac_tensor *leaf(ac_stream seed, ac_shape shape, ac_dtype dtype) {
  return ac_require_grad(noise(seed, shape, dtype));
}

// Results and gradients of every kernel behind the ops, at sizes that threads share. oneDNN's products are left out:
// their rounding depends on the number of threads.
static ac_value *run_every_kernel(int threads) {
  int usual = omp_get_max_threads();
  omp_set_num_threads(threads);
  ac_tensor *x = leaf(1, AC_SHAPE(6, 2, 301, 33), AC_FLOAT32), *weight = leaf(2, AC_SHAPE(33, 33), AC_FLOAT32);
  ac_tensor *bias = leaf(3, AC_SHAPE(33), AC_FLOAT32), *scale = leaf(4, AC_SHAPE(6, 33), AC_FLOAT32);
  ac_tensor *filter = leaf(5, AC_SHAPE(301, 33, 5), AC_COMPLEX64);
  ac_layer layer = {.weight = weight,
                    .bias = bias,
                    .addend = x,
                    .gate = bias,
                    .scale = scale,
                    .shift = scale,
                    .activation = AC_FORMULA_gelu};
  const struct {
    const char *name;
    ac_tensor *result;
  } results[] = {
      {"pointwise", ac_tanh(ac_multiply(ac_move_axis(x, 0, 2), bias))},
      {"sum", ac_sum(ac_cast(x, AC_FLOAT64), AC_ALL_AXES, false)},
      {"column means", ac_mean(ac_exp(ac_cast(x, AC_FLOAT64)), 7, false)},
      {"matmul", ac_matmul(x, weight)},
      {"fft", ac_rfft(x, (int[]){2, 3}, 2)},
      {"dense", ac_dense(x, (ac_layer[]){layer, layer}, 2)},
      {"mix", ac_mix_modes(x, filter)},
      {"loss", ac_ensemble_loss(AC_LOSS_CRPS, 0.25, ac_cast(x, AC_FLOAT64), ac_mean(x, 2, false), NULL)},
  };
  ac_value *all = ac_table_put(ac_value_table(), "normal", x);
  for (int i = 0; i < AC_COUNT(results); i++) {
    ac_tensor *result = results[i].result;
    OK(ac_table_put(all, results[i].name, result));
    if (strcmp(results[i].name, "matmul") != 0) OK(ac_backward(result, noise(6, result->shape, result->dtype)));
  }
  ac_tensor *leaves[] = {x, weight, bias, scale, filter};
  for (int i = 0; i < AC_COUNT(leaves); i++) OK(ac_table_put(all, ac_text("gradient %d", i), leaves[i]->grad));
  omp_set_num_threads(usual);
  return all;
}

TEST(results_are_the_same_to_the_bit_on_any_number_of_threads) {
  const ac_value *alone = run_every_kernel(1);
  for (int threads = 2; threads <= 3; threads++) {
    const ac_value *shared = run_every_kernel(threads);
    for (int i = 0; i < alone->count; i++) {
      const ac_tensor *a = alone->items[i]->object, *b = shared->items[i]->object;
      ck_assert_msg(memcmp(ac_to_host(a, a->dtype), ac_to_host(b, b->dtype), ac_tensor_bytes(a)) == 0,
                    "%s differs on %d threads", alone->keys[i], threads);
    }
  }
}

static void note_team(const void *job, int64_t index, void *scratch) {
  ((int *)job)[index] += (uintptr_t)scratch % 64 == 0 ? omp_get_num_threads() : -1;
}

TEST(each_task_runs_once_and_only_large_work_wakes_the_threads) {
  int usual = omp_get_max_threads(), small[100] = {0}, large[100] = {0};
  omp_set_num_threads(3);
  OK(ac_cpu_run(note_team, small, 100, 10, 24) && ac_cpu_run(note_team, large, 100, 1e9, 24));
  omp_set_num_threads(usual);
  for (int i = 0; i < 100; i++) ck_assert(small[i] == 1 && large[i] == 3);
}

#ifdef __x86_64__
#include <xmmintrin.h>

enum { FLUSH = 0x8040 };

TEST(kernels_flush_denormals_and_restore_the_mode_of_every_thread) {
  ac_tensor *tiny = ac_full(AC_SHAPE(100000), FLT_MIN, AC_FLOAT32, ac_cpu());
  for (int flushing = 1; flushing >= 0; flushing--) {
    unsigned mode = flushing ? FLUSH : 0;
#pragma omp parallel
    _mm_setcsr((_mm_getcsr() & ~FLUSH) | mode);
    ac_tensor *halved = ac_multiply_number(tiny, 0.5), *widened = ac_cast(tiny, AC_FLOAT64);
    int changed = 0;
#pragma omp parallel reduction(+ : changed)
    changed += (_mm_getcsr() & FLUSH) != mode;
    ck_assert_int_eq(changed, 0);
    OK(halved && widened);
    ck_assert_uint_eq(((const uint32_t *)halved->data)[99999], 0);
  }
}
#endif

TEST(casts_keep_denormals) {
  ac_tensor *x = ac_full(AC_SHAPE(3), FLT_TRUE_MIN, AC_FLOAT32, ac_cpu());
  ck_assert(values_of(x)[2] == FLT_TRUE_MIN);
}

TEST(the_environment_picks_an_instruction_set_only_if_it_can_run) {
  const ac_backend *best = ac_cpu_backend("avx512");
  if (!best) best = ac_cpu_backend("avx2");
  if (!best) best = ac_cpu_backend("baseline");
  setenv("AUTOCAST_ISA", "baseline", 1);
  ck_assert_ptr_eq(ac_cpu_backend(NULL), ac_cpu_backend("baseline"));
  setenv("AUTOCAST_ISA", "mmx", 1);
  ck_assert_ptr_eq(ac_cpu_backend(NULL), best);
  unsetenv("AUTOCAST_ISA");
  ck_assert_ptr_eq(ac_cpu_backend(NULL), best);
  ck_assert_ptr_null(ac_cpu_backend("mmx"));
}

TEST(a_device_that_cannot_be_used_is_refused) {
  static const char *const malformed[] = {"", "CPU", "cuda:", "cuda:-1", "cuda:1x", "cuda:1234", "cuda 0", "../cuda"};
  for (int i = 0; i < AC_COUNT(malformed); i++) REFUSED(ac_device_open(malformed[i]), "is not a device");
  REFUSED(ac_device_open("abacus:1"), "this build has no abacus plug-in");
  REFUSED(ac_device_choose("abacus"), "\"cpu\" always works");
}

static void keep_line(void *context, const char *line) { *(const char **)context = ac_phrase("%s", line); }

TEST(the_chosen_device_is_logged) {
  const char *line = "";
  ac_observer previous = ac_observer_set((ac_observer){keep_line, .context = &line});
  ac_device *device = ac_device_choose("cpu");
  ac_observer_set(previous);
  ck_assert_ptr_eq(device, ac_cpu());
  ck_assert_str_eq(line, ac_phrase("device: cpu (%s)", device->description));
}
