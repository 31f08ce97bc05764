// The pointwise kernels against libm, within the bounds that scalar_math.h states.
#include <float.h>

#include "tests/core/tensor/tensors.h"

// A prime stride through all bit patterns, NaN among them, then the points where a formula changes its branch.
static ac_tensor *all_floats(void) {
  static const float edges[] = {0, INFINITY, FLT_MAX, FLT_MIN, 0.3f, 5.5f, 87.33f, 88.72f, 88.73f, 89, 103.9f, 104};
  enum { STRIDE = 16411, SWEPT = UINT32_MAX / STRIDE, DENSE = 40000 };
  ac_tensor *x = ac_empty(AC_SHAPE(SWEPT + DENSE + 4 * AC_COUNT(edges)), AC_FLOAT32, ac_cpu());
  float *next = x->data;
  for (uint32_t i = 0; i < SWEPT; i++) memcpy(next++, &(uint32_t){i * STRIDE}, sizeof *next);
  for (int i = 0; i < DENSE; i++) *next++ = -8 + 16.0f * i / DENSE;
  for (int i = 0; i < 2 * AC_COUNT(edges); i++) {
    *next++ = i % 2 ? edges[i / 2] : -edges[i / 2];
    *next++ = nextafterf(i % 2 ? edges[i / 2] : -edges[i / 2], 0);
  }
  return x;
}

typedef struct {
  double of_result, of_argument, absolute;
} bound;

// Denormals are flushed, so every result may be off by the smallest normal number.
static void expect_within(const char *name, const ac_tensor *x, const ac_tensor *y, double (*exact)(double), bound b) {
  const double *in = values_of(x), *out = values_of(y);
  for (int64_t i = 0, count = ac_tensor_count(x); i < count; i++) {
    double wanted = exact(in[i]), error = fabs(out[i] - wanted);
    double allowed = b.of_result * fabs(wanted) + b.absolute + FLT_MIN;
    // Below the fit's range the error stops growing.
    if (b.of_argument > 0) allowed += b.of_argument * fmin(fabs(in[i]), fmax(in[i], 6));
    if (isfinite((float)wanted) ? !(error <= allowed) : !same_number(out[i], (float)wanted))
      ck_abort_msg("%s(%.9g) is %.9g, not %.9g", name, in[i], out[i], wanted);
  }
}

static double sigmoid(double x) { return x > 0 ? 1 / (1 + exp(-x)) : exp(x) / (1 + exp(x)); }
static double normal_below(double x) { return (1 + erf(x / sqrt(2))) / 2; }
static double gelu(double x) { return x == -INFINITY ? 0 : x * normal_below(x); }
static double gelu_slope(double x) { return normal_below(x) + (isinf(x) ? 0 : x * exp(-x * x / 2) / sqrt(2 * M_PI)); }

static void check_polynomials(void) {
  ac_tensor *x = all_floats();
  expect_within("exp", x, ac_exp(x), exp, (bound){2e-7});
  expect_within("tanh", x, ac_tanh(x), tanh, (bound){4e-7});
  expect_within("sigmoid", x, ac_sigmoid(x), sigmoid, (bound){3e-7});
  ac_tensor *y = ac_gelu(ac_require_grad(x));
  OK(ac_backward(y, ac_full(x->shape, 1, AC_FLOAT32, ac_cpu())));
  expect_within("gelu's slope", x, x->grad, gelu_slope, (bound){.absolute = 6e-7});
  expect_within("gelu", x, y, gelu, (bound){.of_argument = 4e-7});
}

TEST(the_polynomials_keep_their_bounds_over_all_floats) { with_each_instruction_set(check_polynomials); }

static double expected(ac_formula formula, double a, double b) {
  switch (formula) {
  case AC_FORMULA_negate: return 0 - a;
  case AC_FORMULA_abs: return fabs(a);
  case AC_FORMULA_relu: return isnan(a) ? NAN : fmax(a, 0);
  case AC_FORMULA_exp: return exp(a);
  case AC_FORMULA_log: return log(a);
  case AC_FORMULA_sqrt: return sqrt(a);
  case AC_FORMULA_sin: return sin(a);
  case AC_FORMULA_cos: return cos(a);
  case AC_FORMULA_tanh: return tanh(a);
  case AC_FORMULA_gelu: return gelu(a);
  case AC_FORMULA_sigmoid: return sigmoid(a);
  case AC_FORMULA_silu: return a * sigmoid(a);
  case AC_FORMULA_isnan: return isnan(a) != 0;
  case AC_FORMULA_add: return a + b;
  case AC_FORMULA_subtract: return a - b;
  case AC_FORMULA_multiply: return a * b;
  case AC_FORMULA_divide: return a / b;
  case AC_FORMULA_power: return pow(a, b);
  case AC_FORMULA_maximum: return isunordered(a, b) ? NAN : fmax(a, b);
  case AC_FORMULA_minimum: return isunordered(a, b) ? NAN : fmin(a, b);
  case AC_FORMULA_fill_missing: return isnan(a) ? b : a;
  case AC_FORMULA_missing_like: return isnan(b) ? NAN : a;
  case AC_FORMULA_equal: return !isunordered(a, b) && !islessgreater(a, b);
  case AC_FORMULA_less: return isless(a, b);
  case AC_FORMULA_less_equal: return islessequal(a, b);
  case AC_FORMULA_greater: return isgreater(a, b);
  case AC_FORMULA_greater_equal: return isgreaterequal(a, b);
  default: ck_abort_msg("formula %d has no expected value", formula);
  }
}

#define ENTRY(name, arguments, ...) [AC_FORMULA_##name] = {#name, arguments},

static void check_formulas(void) {
  static const struct {
    const char *name;
    int arguments;
  } formulas[] = {AC_FORMULAS(ENTRY)};
  for (ac_dtype dtype = AC_FLOAT32; dtype <= AC_FLOAT64; dtype++) {
    ac_tensor *x = VECTOR(dtype, -INFINITY, -30, -3, -1, -0.25, 0, 0.125, 1, 2, 7.5, INFINITY, NAN);
    int64_t count = ac_tensor_count(x);
    const double *in = values_of(x);
    for (ac_formula f = AC_NO_FORMULA + 1; f < AC_FORMULA_END; f++) {
      ac_tensor *a = ac_broadcast_to(ac_reshape(x, AC_SHAPE(count, 1)), AC_SHAPE(count, count));
      const double *out = values_of(ac_pointwise(f, a, formulas[f].arguments == 2 ? x : NULL));
      for (int64_t i = 0; i < count * count; i++) {
        double wanted = expected(f, in[i / count], in[i % count]);
        double allowed = (dtype == AC_FLOAT32 ? 1e-6 : 1e-14) * fmax(fabs(wanted), 1);
        if (dtype == AC_FLOAT32) wanted = (float)wanted;
        ck_assert_msg(isfinite(wanted) ? fabs(out[i] - wanted) <= allowed : same_number(out[i], wanted),
                      "%s(%g, %g) is %.17g in %s, not %.17g", formulas[f].name, in[i / count], in[i % count], out[i],
                      ac_dtype_name(dtype), wanted);
      }
    }
  }
}

TEST(every_formula_agrees_with_libm_on_ordinary_and_special_values) { with_each_instruction_set(check_formulas); }

TEST(gelu_has_the_same_limits_in_both_precisions) {
  for (ac_dtype dtype = AC_FLOAT32; dtype <= AC_FLOAT64; dtype++) {
    ac_tensor *x = ac_require_grad(VECTOR(dtype, -INFINITY, INFINITY));
    OK(ac_backward(ac_gelu(x), VECTOR(dtype, 1, 1)));
    NEAR(values_of(x->grad)[0], 0, 6e-7);
    NEAR(values_of(x->grad)[1], 1, 6e-7);
  }
}
