// Both spectral transforms against each other, and against the definition summed term by term.
#include <complex.h>

#include "core/nn/spectral.h"
#include "tests/support/compare.h"

enum { BATCH = 2, WIDTH = 3 };

typedef struct {
  ac_shape grid, modes;
} setting;

// Odd and even sizes on each kind of axis, with fewer modes than points, as many, and more.
static const setting settings[] = {
    {{1, {8}}, {1, {4}}},
    {{1, {9}}, {1, {5}}},
    {{1, {6}}, {1, {12}}},
    {{1, {1}}, {1, {3}}},
    {{2, {6, 8}}, {2, {4, 5}}},
    {{2, {7, 6}}, {2, {4, 6}}},
    {{2, {5, 7}}, {2, {8, 9}}},
    {{2, {4, 5}}, {2, {7, 1}}},
    {{2, {1, 4}}, {2, {2, 2}}},
    {{3, {4, 6, 4}}, {3, {4, 3, 4}}},
    {{3, {5, 3, 7}}, {3, {3, 4, 4}}},
    {{3, {3, 4, 2}}, {3, {1, 2, 6}}},
};

static ac_tensor *field_for(setting s, ac_stream seed, ac_dtype dtype) {
  return noise(seed, ac_shape_splice(AC_SHAPE(BATCH, WIDTH), 1, 1, s.grid), dtype);
}

static ac_tensor *weight_for(setting s) {
  ac_builder builder = {ac_value_table(), 7, ac_cpu()};
  return ac_spectral_weight(&builder, "weight", WIDTH, s.modes);
}

static ac_tensor *convolve(setting s, ac_transform transform, ac_tensor *x, ac_tensor *weight) {
  ac_layer layer = {ac_zeros(AC_SHAPE(WIDTH, WIDTH), x->dtype, ac_cpu())};
  OK(ac_spectral_convolve(ac_spectral_plan_new(s.grid, s.modes, transform, false, x->dtype, ac_cpu()), x, weight,
                          &layer));
  return ac_dense(x, &layer, 1);
}

// The frequencies of a weight's entry. Returns how often its term counts: 0 if the grid lacks it.
static int frequencies_of(setting s, ac_shape stored, int64_t entry, int64_t k[3]) {
  int last = s.grid.ndim - 1;
  for (int axis = last; axis >= 0; entry /= stored.size[axis--]) {
    int64_t kept = AC_MIN(s.modes.size[axis], s.grid.size[axis]);
    k[axis] = entry % stored.size[axis] - (axis == last ? 0 : s.modes.size[axis] / 2);
    if (axis == last ? k[axis] > s.grid.size[axis] / 2 : k[axis] < -(kept / 2) || k[axis] > kept - 1 - kept / 2)
      return 0;
  }
  return k[last] == 0 || 2 * k[last] == s.grid.size[last] ? 1 : 2;
}

static double complex wave(ac_shape grid, const int64_t k[3], int64_t point) {
  double turns = 0;
  for (int axis = grid.ndim - 1; axis >= 0; point /= grid.size[axis--])
    turns += (double)(k[axis] * (point % grid.size[axis])) / (double)grid.size[axis];
  return cexp(2 * M_PI * I * turns);
}

static ac_tensor *by_definition(setting s, const ac_tensor *x, const ac_tensor *weight) {
  ac_shape stored = ac_shape_part(weight->shape, 2, weight->shape.ndim);
  int64_t points = ac_shape_count(s.grid), entries = ac_shape_count(stored), k[3] = {0};
  const double *in = values_of(x);
  const double complex *matrices = (const double complex *)values_of(weight);
  ac_tensor *y = ac_zeros(x->shape, AC_FLOAT64, ac_cpu());
  double *out = y->data;
  for (int64_t entry = 0; entry < entries; entry++) {
    int times = frequencies_of(s, stored, entry, k);
    for (int64_t line = 0; times && line < BATCH * WIDTH; line++) {
      int64_t first = line / WIDTH * points, i = line % WIDTH;
      double complex amplitude = 0;
      for (int64_t n = 0; n < points; n++) amplitude += in[(first + n) * WIDTH + i] * conj(wave(s.grid, k, n));
      for (int64_t n = 0; n < points; n++)
        for (int64_t o = 0; o < WIDTH; o++)
          out[(first + n) * WIDTH + o] +=
              times * creal(amplitude * matrices[(i * WIDTH + o) * entries + entry] * wave(s.grid, k, n)) /
              (double)points;
    }
  }
  return y;
}

static const char *describe(setting s, const char *what) {
  return ac_text("%s on %s with modes %s", what, ac_shape_text(s.grid), ac_shape_text(s.modes));
}

TEST(both_transforms_follow_the_definition) {
  for (int i = 0; i < AC_COUNT(settings); i++) {
    setting s = settings[i];
    for (ac_dtype dtype = AC_FLOAT32; dtype <= AC_FLOAT64; dtype++) {
      ac_tensor *x = field_for(s, 1, dtype), *weight = weight_for(s), *expected = by_definition(s, x, weight);
      double tolerance = dtype == AC_FLOAT32 ? 2e-6 : 1e-13;
      check_close(describe(s, "matrix"), convolve(s, AC_TRANSFORM_MATRIX, x, weight), expected, tolerance);
      check_close(describe(s, "fft"), convolve(s, AC_TRANSFORM_FFT, x, weight), expected, tolerance);
    }
  }
}

TEST(both_transforms_give_the_same_gradients) {
  for (int i = 0; i < AC_COUNT(settings); i++) {
    setting s = settings[i];
    ac_tensor *x[2], *weight[2];
    for (int way = 0; way < 2; way++) {
      x[way] = ac_require_grad(field_for(s, 1, AC_FLOAT32)), weight[way] = weight_for(s);
      ac_tensor *y = convolve(s, way ? AC_TRANSFORM_FFT : AC_TRANSFORM_MATRIX, x[way], weight[way]);
      OK(ac_backward(y, field_for(s, 2, AC_FLOAT32)));
    }
    check_close(describe(s, "the input's gradient"), x[1]->grad, x[0]->grad, 2e-6);
    check_close(describe(s, "the weight's gradient"), weight[1]->grad, weight[0]->grad, 2e-6);
  }
}

static ac_transform chosen(ac_shape grid, ac_shape modes) {
  return ac_spectral_plan_new(grid, modes, AC_TRANSFORM_AUTO, false, AC_FLOAT32, ac_cpu())->transform;
}

TEST(auto_takes_matrices_for_few_modes_and_the_fft_for_many) {
  ck_assert_int_eq(chosen(AC_SHAPE(64, 64), AC_SHAPE(16, 16)), AC_TRANSFORM_MATRIX);
  ck_assert_int_eq(chosen(AC_SHAPE(4096), AC_SHAPE(2048)), AC_TRANSFORM_FFT);
}
