// The values of products, reductions, losses and complex arithmetic, against naive loops and known answers.
#include "tests/core/tensor/tensors.h"

static void expect_product(ac_tensor *a, ac_tensor *b) {
  int64_t batch = a->shape.size[0], m = a->shape.size[1], k = a->shape.size[2], n = b->shape.size[2];
  ac_tensor *product = ac_matmul(a, b);
  const double *left = values_of(a), *right = values_of(b), *out = values_of(product);
  ck_assert(ac_shape_equal(product->shape, AC_SHAPE(batch, m, n)));
  for (int64_t at = 0; at < batch * m * n; at++) {
    double sum = 0;
    for (int64_t i = 0; i < k; i++) sum += left[at / n * k + i] * right[(at / (m * n) * k + i) * n + at % n];
    if (!(fabs(out[at] - sum) <= (a->dtype == AC_FLOAT32 ? 1e-6 : 1e-14) * (double)k))
      ck_abort_msg("%s by %s gives %g, not %g", ac_tensor_text(a), ac_tensor_text(b), out[at], sum);
  }
}

static ac_tensor *matrices(ac_stream seed, int rows, int columns, ac_dtype dtype, bool transposed) {
  return transposed ? ac_move_axis(noise(seed, AC_SHAPE(2, columns, rows), dtype), 1, 2)
                    : noise(seed, AC_SHAPE(2, rows, columns), dtype);
}

static void check_products(void) {
  static const int sizes[][3] = {{1, 1, 1}, {5, 300, 17}, {100, 7, 260}, {2, 4100, 3}, {129, 130, 131}};
  for (int i = 0; i < AC_COUNT(sizes); i++)
    for (ac_dtype dtype = AC_FLOAT32; dtype <= AC_FLOAT64; dtype++)
      for (int flips = 0; flips < 4; flips++)
        expect_product(matrices(1, sizes[i][0], sizes[i][1], dtype, flips & 1),
                       matrices(2, sizes[i][1], sizes[i][2], dtype, flips & 2));
  // Every remainder of the rows and columns of a block.
  for (int m = 1; m <= 17; m++)
    for (int n = 1; n <= 33; n++)
      expect_product(matrices(3, m, 3, AC_FLOAT32, false), matrices(4, 3, n, AC_FLOAT32, false));
}

TEST(matmul_agrees_with_naive_loops) { with_each_instruction_set(check_products); }

TEST(matmul_follows_numpy_for_vectors_batches_and_integers) {
  ac_tensor *m = ac_reshape(VECTOR(AC_INT32, 1, 2, 3, 4), AC_SHAPE(2, 2)), *v = VECTOR(AC_FLOAT32, 1, 10);
  IS(ac_matmul(v, v), "float32[] 101");
  IS(ac_matmul(m, v), "float32[2] 21 43");
  IS(ac_matmul(v, m), "float32[2] 31 42");
  IS(ac_matmul(m, m), "int64[2, 2] 7 10 15 22");
  IS(ac_matmul(ac_reshape(m, AC_SHAPE(2, 1, 1, 2)), ac_reshape(m, AC_SHAPE(2, 2, 1))), "int64[2, 2, 1, 1] 5 11 11 25");
}

static int64_t slot_of(ac_shape shape, ac_axes axes, int64_t at) {
  int64_t slot = 0;
  for (int64_t axis = shape.ndim - 1, stride = 1; axis >= 0; at /= shape.size[axis--]) {
    if (axes >> axis & 1) continue;
    slot += at % shape.size[axis] * stride;
    stride *= shape.size[axis];
  }
  return slot;
}

static void expect_reductions(ac_tensor *x, ac_axes axes) {
  ac_tensor *results[] = {ac_sum(x, axes, false), ac_mean(x, axes, true), ac_max(x, axes, false), ac_min(x, axes, true),
                          ac_std(x, axes, false, 0)};
  OK(results[0]);
  int64_t count = ac_tensor_count(x), slots = ac_tensor_count(results[0]), each = count / slots;
  double(*wanted)[5] = ac_array_new(slots, sizeof *wanted);
  const double *in = values_of(x);
  for (int64_t i = 0; i < slots; i++) wanted[i][2] = -INFINITY, wanted[i][3] = INFINITY;
  for (int64_t i = 0; i < count; i++) {
    double *w = wanted[slot_of(x->shape, axes, i)];
    w[0] += in[i], w[1] = w[0] / (double)each, w[2] = fmax(w[2], in[i]), w[3] = fmin(w[3], in[i]);
  }
  for (int64_t i = 0; i < count; i++) {
    double *w = wanted[slot_of(x->shape, axes, i)];
    w[4] = hypot(w[4], (in[i] - w[1]) / sqrt((double)each));
  }
  for (int r = 0; r < AC_COUNT(results); r++) {
    const double *out = values_of(results[r]);
    for (int64_t i = 0; i < slots; i++)
      if (!(fabs(out[i] - wanted[i][r]) <= 1e-9))
        ck_abort_msg("reduction %d of %s over 0x%x is %g, not %g", r, ac_tensor_text(x), axes, out[i], wanted[i][r]);
  }
}

static void check_reductions(void) {
  for (ac_axes axes = 0; axes < 16; axes++) {
    expect_reductions(noise(1, AC_SHAPE(3, 1, 9, 5), AC_FLOAT64), axes);
    expect_reductions(ac_move_axis(noise(2, AC_SHAPE(2, 17, 3, 16), AC_FLOAT64), 0, 3), axes);
  }
  for (ac_axes axes = 1; axes < 4; axes++) {
    expect_reductions(noise(3, AC_SHAPE(16411, 3), AC_FLOAT64), axes);
    expect_reductions(noise(4, AC_SHAPE(259, 257), AC_FLOAT64), axes);
  }
}

TEST(reductions_agree_with_naive_loops) { with_each_instruction_set(check_reductions); }

TEST(sums_are_kept_in_double) {
  IS(ac_sum(VECTOR(AC_FLOAT32, 1e10, 1, -1e10), 1, false), "float32[] 1");
  ac_tensor *tenths = ac_broadcast_to(VECTOR(AC_FLOAT32, 0.1), AC_SHAPE(1000000));
  ck_assert(values_of(ac_mean(tenths, 1, false))[0] == 0.1f);
}

TEST(nan_spreads_through_reductions_from_anywhere) {
  static const int positions[] = {0, 63, 16384, 39999};
  for (int i = 0; i < AC_COUNT(positions); i++) {
    ac_tensor *x = noise(1, AC_SHAPE(40000), AC_FLOAT32);
    OK(ac_fill(ac_select(x, 0, positions[i]), NAN));
    IS(ac_stack(AC_TENSORS(ac_sum(x, 1, false), ac_max(x, 1, false), ac_min(x, 1, false)), 0),
       "float32[3] nan nan nan");
  }
}

TEST(reductions_keep_axes_and_choose_types) {
  ac_tensor *x = ac_reshape(VECTOR(AC_UINT8, 200, 100, 3, 5), AC_SHAPE(2, 2));
  IS(ac_sum(x, 2, true), "int64[2, 1] 300 8");
  IS(ac_mean(x, 1, false), "float32[2] 101.5 52.5");
  IS(ac_max(x, AC_ALL_AXES, true), "uint8[1, 1] 200");
  IS(ac_std(x, 2, false, 1), "float32[2] 70.7107 1.41421");
  IS(ac_std(VECTOR(AC_FLOAT32, 3, 3), 1, false, 3), "float32[] nan");
  IS(ac_sum_to(x, AC_SHAPE(2)), "int64[2] 203 105");
}

TEST(pointwise_ops_choose_types) {
  ac_tensor *whole = VECTOR(AC_INT16, 3, 30000), *truth = ac_greater_number(whole, 3);
  IS(truth, "bool[2] 0 1");
  IS(ac_add(truth, truth), "int64[2] 0 2");
  IS(ac_add(whole, whole), "int16[2] 6 32767");
  IS(ac_add_number(whole, 1), "int16[2] 4 30001");
  IS(ac_add_number(whole, 0.5), "float32[2] 3.5 30000.5");
  IS(ac_divide_number(whole, 2), "float32[2] 1.5 15000");
  IS(ac_power_number(whole, 2), "float32[2] 9 9e+08");
  IS(ac_number_pointwise(AC_FORMULA_subtract, 1, whole), "int16[2] -2 -29999");
  IS(ac_multiply(VECTOR(AC_FLOAT16, 1.5), VECTOR(AC_FLOAT16, 60000)), "float32[1] 90000");
  IS(ac_concat(AC_TENSORS(whole, VECTOR(AC_FLOAT64, 0.5)), 0), "float64[3] 3 30000 0.5");
}

TEST(the_logarithm_has_a_name_of_its_own) { IS(ac_logarithm(VECTOR(AC_INT32, 1, 2)), "float32[2] 0 0.693147"); }

TEST(complex_arithmetic_has_known_answers) {
  ac_tensor *a = ac_complex(VECTOR(AC_FLOAT32, 3), VECTOR(AC_INT32, 4)), *b = ac_as_complex(VECTOR(AC_FLOAT32, 1, -2));
  IS(ac_add(a, b), "complex64[1] 4 2");
  IS(ac_subtract_number(a, 1), "complex64[1] 2 4");
  IS(ac_multiply(a, b), "complex64[1] 11 -2");
  IS(ac_multiply(VECTOR(AC_FLOAT64, 2), a), "complex128[1] 6 8");
  IS(ac_divide(a, b), "complex64[1] -1 2");
  IS(ac_number_pointwise(AC_FORMULA_divide, 5, b), "complex64[] 1 2");
  IS(ac_negate(ac_conj(a)), "complex64[1] -3 4");
  IS(ac_abs(a), "float32[1] 5");
  IS(ac_isnan(ac_complex(VECTOR(AC_FLOAT32, 1), VECTOR(AC_FLOAT32, NAN, INFINITY))), "bool[2] 1 0");
  IS(ac_imag(VECTOR(AC_FLOAT32, 7)), "float32[1] 0");
  IS(ac_full(AC_SHAPE(2), 1.5, AC_COMPLEX128, ac_cpu()), "complex128[2] 1.5 0 1.5 0");
}

TEST(a_dense_layer_has_a_known_answer) {
  for (ac_dtype t = AC_FLOAT32; t <= AC_FLOAT64; t++) {
    ac_layer layer = {.weight = ac_reshape(VECTOR(t, 1, 2, 3, 4), AC_SHAPE(2, 2)),
                      .bias = VECTOR(t, 10, 20),
                      .addend = VECTOR(t, 100, 200, 300, 400),
                      .gate = VECTOR(t, 1000, 2000),
                      .scale = VECTOR(t, 0, 1, 2, -1),
                      .shift = VECTOR(t, 0.5, 0, 0, 7)};
    IS(ac_cast(ac_dense(ac_reshape(VECTOR(t, 1, 2, 0, -1), AC_SHAPE(2, 1, 2)), &layer, 1), AC_FLOAT32),
       "float32[2, 1, 2] 1115.5 8462 924 7");
  }
}

TEST(mixing_modes_is_a_complex_product) {
  ac_tensor *x = noise(1, AC_SHAPE(2, 3, 4), AC_COMPLEX64), *weight = noise(2, AC_SHAPE(3, 4, 5), AC_COMPLEX64);
  ac_tensor *y = ac_sum(ac_multiply(ac_reshape(x, AC_SHAPE(2, 3, 4, 1)), weight), 4, false);
  const double *wanted = values_of(ac_move_axis(ac_as_real(y), -1, 1));
  const double *got = values_of(ac_mix_modes(ac_move_axis(ac_as_real(x), -1, 1), weight));
  for (int i = 0; i < 2 * 2 * 3 * 5; i++) NEAR(got[i], wanted[i], 1e-5);
}

static double point_loss(ac_loss_kind kind, const double *forecast, int members, int step, double truth, double pair) {
  double mean = 0, crps = 0;
  for (int m = 0; m < members; m++) {
    mean += forecast[m * step] / members;
    crps += fabs(forecast[m * step] - truth) / members;
    for (int n = 0; n < m; n++) crps -= pair * fabs(forecast[m * step] - forecast[n * step]);
  }
  return kind == AC_LOSS_CRPS ? crps : kind == AC_LOSS_SQUARE ? pow(mean - truth, 2) : fabs(mean - truth);
}

static void check_losses(void) {
  enum { BATCH = 2, POINTS = 300 };
  for (ac_loss_kind kind = AC_LOSS_SQUARE; kind <= AC_LOSS_CRPS; kind++) {
    for (int members = 1; members <= 5; members++) {
      ac_tensor *forecast = noise(1, AC_SHAPE(BATCH, members, POINTS), AC_FLOAT64);
      ac_tensor *truth = noise(2, AC_SHAPE(BATCH, POINTS), AC_FLOAT64);
      ac_tensor *weights = ac_relu(noise(3, truth->shape, AC_FLOAT64));
      const double *t = values_of(truth), *w = values_of(weights);
      double weighted = 0, plain = 0;
      for (int i = 0; i < BATCH * POINTS; i++) {
        const double *point = (const double *)forecast->data + i / POINTS * members * POINTS + i % POINTS;
        double loss = point_loss(kind, point, members, POINTS, t[i], 0.03) / (BATCH * POINTS);
        plain += loss, weighted += w[i] * loss;
      }
      NEAR(*values_of(ac_ensemble_loss(kind, 0.03, forecast, truth, NULL)), plain, 1e-12);
      forecast = ac_divide(forecast, ac_reshape(ac_greater_number(weights, 0), AC_SHAPE(BATCH, 1, POINTS)));
      NEAR(*values_of(ac_ensemble_loss(kind, 0.03, forecast, truth, weights)), weighted,
           1e-12); // infinite where masked
    }
  }
}

TEST(losses_agree_with_naive_loops) { with_each_instruction_set(check_losses); }

TEST(each_row_of_draws_comes_from_its_own_stream) {
  enum { LENGTH = 1027 };
  const ac_stream streams[] = {11, 22};
  const double *drawn = values_of(ac_normal_rows(streams, AC_SHAPE(2, 13, 79), ac_cpu()));
  for (int i = 0; i < 2 * LENGTH; i++) {
    float normals[4];
    ac_random_normals(streams[i / LENGTH], i % LENGTH / 4, normals);
    NEAR(drawn[i], normals[i % LENGTH % 4], 1e-6);
  }
  ac_tensor *many = ac_normal(5, AC_SHAPE(100000), ac_cpu());
  NEAR(*values_of(ac_mean(many, 1, false)), 0, 0.015);
  NEAR(*values_of(ac_std(many, 1, false, 0)), 1, 0.01);
}

static bool equal(ac_tensor *a, ac_tensor *b) {
  bool same = false;
  OK(ac_tensors_equal(a, b, &same));
  return same;
}

TEST(equality_asks_for_shape_type_and_elements) {
  ac_tensor *x = VECTOR(AC_FLOAT32, 0, NAN, 2);
  ck_assert(equal(x, VECTOR(AC_FLOAT32, -0.0, -NAN, 2)));
  ck_assert(!equal(x, VECTOR(AC_FLOAT32, 0, NAN, 3)) && !equal(x, VECTOR(AC_FLOAT32, 0, 1, 2)));
  ck_assert(!equal(x, ac_cast(x, AC_FLOAT64)) && !equal(x, ac_reshape(x, AC_SHAPE(1, 3))));
  ck_assert(!equal(ac_complex(x, x), ac_conj(ac_complex(x, x))));
  ac_tensor *large = ac_from_host((int64_t[]){INT64_MAX, INT64_MAX - 1}, AC_SHAPE(2), AC_INT64, ac_cpu());
  ck_assert(!equal(ac_select(large, 0, 0), ac_select(large, 0, 1)));
}
