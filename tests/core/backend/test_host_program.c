// The CPU back end inside another program, with that program's threads, OpenMP settings and floating-point mode.
#include <omp.h>
#include <pthread.h>

#include "tests/core/tensor/tensors.h"

enum { RESULTS = 4 };

// What oneDNN and FFTW compute, with plans of their own for each length. Asserts nothing, so any thread may call it.
static ac_value *use_libraries(int64_t batch, int64_t length) {
  ac_tensor *x = ac_require_grad(noise(1, AC_SHAPE(batch, length, 16), AC_FLOAT32));
  ac_convolution layer = {ac_require_grad(noise(2, AC_SHAPE(16, 16, 3), AC_FLOAT32)), NULL, 1};
  ac_tensor *y = ac_convolve(x, &layer), *rows = ac_reshape(ac_detach(x), AC_SHAPE(-1, 16));
  if (!y || !ac_backward(y, noise(3, y->shape, AC_FLOAT32))) return NULL;
  return AC_LIST_OF(ac_value_tensor(ac_rfft(ac_detach(y), (int[]){1}, 1)), ac_value_tensor(x->grad),
                    ac_value_tensor(layer.weight->grad), ac_value_tensor(ac_matmul(rows, ac_move_axis(rows, 0, 1))));
}

// The greatest difference between two such lists, relative to the largest element of its tensor.
static double difference(const ac_value *a, const ac_value *b) {
  double worst = a && b ? 0 : INFINITY;
  for (int i = 0; a && b && i < RESULTS; i++) {
    ac_tensor *x = a->items[i]->object, *y = b->items[i]->object;
    const float *left = ac_to_host(x, x->dtype), *right = ac_to_host(y, y->dtype);
    float largest = 0, gap = 0;
    for (size_t j = 0; j < ac_tensor_bytes(x) / sizeof(float); j++) {
      largest = fmaxf(largest, fabsf(left[j]));
      gap = isnan(left[j] - right[j]) ? INFINITY : fmaxf(gap, fabsf(left[j] - right[j]));
    }
    worst = fmax(worst, gap / largest);
  }
  return worst;
}

TEST(results_hold_where_openmp_gives_fewer_threads_than_it_names) {
  int usual = omp_get_max_threads(), many = 2 * omp_get_num_procs() + 2;
  omp_set_num_threads(1);
  const ac_value *expected = use_libraries(8, 64);
  OK(expected);
  omp_set_num_threads(many);
  NEAR(difference(expected, use_libraries(8, 64)), 0, 1e-5);
  double inside[2] = {0};
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 2; i++) {
    ac_scope scope = ac_scope_enter();
    inside[i] = omp_get_max_threads() == many ? difference(expected, use_libraries(8, 64)) : INFINITY;
    if (omp_get_max_threads() != many) inside[i] = INFINITY;
    ac_scope_leave(scope);
  }
  NEAR(fmax(inside[0], inside[1]), 0, 1e-5);
  omp_set_dynamic(true);
  NEAR(difference(expected, use_libraries(8, 64)), 0, 1e-5);
  ck_assert(omp_get_dynamic() && omp_get_max_threads() == many);
  omp_set_dynamic(false);
  omp_set_num_threads(usual);
}

enum { LENGTHS = 70 }; // more plans than the caches hold

typedef struct {
  const ac_value **expected;
  int stride;
  double worst;
} visitor;

static void *visit_lengths(void *argument) {
  visitor *self = argument;
  omp_set_num_threads(1);
  for (int i = 0; i < LENGTHS; i++) {
    int at = i * self->stride % LENGTHS;
    ac_scope scope = ac_scope_enter();
    self->worst = fmax(self->worst, difference(self->expected[at], use_libraries(1, 2 + at)));
    ac_scope_leave(scope);
  }
  return NULL;
}

TEST(threads_share_plans_and_push_each_others_out) {
  const ac_value *expected[LENGTHS];
  for (int i = 0; i < LENGTHS; i++) OK(expected[i] = use_libraries(1, 2 + i));
  visitor visitors[] = {{expected, 1}, {expected, 1}, {expected, 3}};
  pthread_t threads[AC_COUNT(visitors)];
  for (int i = 0; i < AC_COUNT(threads); i++)
    ck_assert_int_eq(pthread_create(&threads[i], NULL, visit_lengths, &visitors[i]), 0);
  for (int i = 0; i < AC_COUNT(threads); i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < AC_COUNT(threads); i++) NEAR(visitors[i].worst, 0, 1e-5);
}

TEST(a_sample_that_onednn_cannot_count_is_an_error) {
  float unread = 0;
  ac_convolve_call call = {
      .dtype = AC_FLOAT32,
      .form = {.batch = 1, .inputs = 16, .outputs = 16, .size = {512, 512, 512}, .axes = 3, .stride = 1},
      .x = &unread,
      .weight = &unread,
      .y = &unread};
  FAILED(AC_RUN(ac_cpu(), convolve_forward, &call), "beyond oneDNN's 2^31");
}

#ifdef __x86_64__
#include <xmmintrin.h>

// Rounds up, and traps as gfortran's -ffpe-trap=invalid,zero,overflow does.
enum { USUAL_MODE = 0x1f80, HOSTS_MODE = 0x5900, FLAGS = 0x3f };

// Returns how many threads had another mode than `earlier`.
static int change_mode(unsigned earlier, unsigned mode) {
  int strays = 0;
#pragma omp parallel reduction(+ : strays)
  {
    strays += (_mm_getcsr() & ~FLAGS) != earlier;
    _mm_setcsr(mode);
  }
  return strays;
}

TEST(kernels_neither_follow_nor_change_the_hosts_traps_and_rounding) {
  int usual = omp_get_max_threads();
  omp_set_num_threads(2);
  ac_tensor *huge = ac_full(AC_SHAPE(4, 160, 160), 1e30, AC_FLOAT32, ac_cpu());
  ac_convolution layer = {ac_full(AC_SHAPE(2, 160, 3), 1e30, AC_FLOAT32, ac_cpu()), NULL, 1};
  ac_tensor *one = ac_full(huge->shape, 1, AC_FLOAT32, ac_cpu());
  change_mode(USUAL_MODE, HOSTS_MODE);
  ac_tensor *overflows[] = {ac_multiply(huge, huge), ac_matmul(huge, huge), ac_convolve(huge, &layer)};
  ac_tensor *rounded = ac_add(huge, one);
  int strays = change_mode(HOSTS_MODE, USUAL_MODE);
  omp_set_num_threads(usual);
  ck_assert_int_eq(strays, 0);
  for (int i = 0; i < AC_COUNT(overflows); i++) ck_assert(isinf(values_of(overflows[i])[0]));
  ck_assert_mem_eq(rounded->data, huge->data, ac_tensor_bytes(huge));
}
#endif
