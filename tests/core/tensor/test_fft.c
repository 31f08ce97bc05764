// Fourier transforms against the sums that define them.
#include <complex.h>

#include "tests/core/tensor/tensors.h"

typedef struct {
  int outer, length, inner;
} extent;

static const double complex *complex_values(ac_tensor *x) {
  const double complex *values = ac_to_host(x, AC_COMPLEX128);
  OK(values);
  return values;
}

// Entry j of the whole line that the transform stands for.
static double complex entry(ac_fft_kind kind, const double complex *line, extent e, int j) {
  if (kind != AC_FFT_TO_REAL) return line[j * e.inner];
  if (j == 0 || 2 * j == e.length) return creal(line[j * e.inner]);
  return 2 * j < e.length ? line[j * e.inner] : conj(line[(e.length - j) * e.inner]);
}

static void expect_transform(ac_fft_kind kind, extent e, ac_dtype real) {
  int half = e.length / 2 + 1, given = kind == AC_FFT_TO_REAL ? half : e.length;
  int made = kind == AC_FFT_FROM_REAL ? half : e.length;
  double sign = kind == AC_FFT_FORWARD || kind == AC_FFT_FROM_REAL ? -1 : 1;
  ac_tensor *x = noise(1, AC_SHAPE(e.outer, given, e.inner), kind == AC_FFT_FROM_REAL ? real : ac_dtype_complex(real));
  const double complex *in = complex_values(ac_clone(x));
  ac_tensor *y = ac_fft_axis(x, -2, kind, e.length);
  const double complex *out = complex_values(y);
  ck_assert(ac_shape_equal(y->shape, AC_SHAPE(e.outer, made, e.inner)));
  ck_assert_int_eq(y->dtype, kind == AC_FFT_TO_REAL ? real : ac_dtype_complex(real));
  ck_assert_mem_eq(complex_values(x), in, (size_t)ac_tensor_count(x) * sizeof *in);
  for (int at = 0; at < e.outer * made * e.inner; at++) {
    const double complex *line = in + at / (made * e.inner) * given * e.inner + at % e.inner;
    double complex sum = 0, turn = cexp(sign * 2 * M_PI * I * (at / e.inner % made) / e.length), phase = 1;
    for (int j = 0; j < e.length; j++, phase *= turn) sum += entry(kind, line, e, j) * phase;
    if (!(cabs(out[at] - sum) <= (real == AC_FLOAT32 ? 2e-6 : 1e-12) * e.length))
      ck_abort_msg("transform %d of %s is off by %g", kind, ac_tensor_text(x), cabs(out[at] - sum));
  }
}

// The half spectra are random, so their zero and Nyquist entries have imaginary parts, which must not count.
TEST(every_kind_agrees_with_a_naive_transform_and_keeps_its_input) {
  static const extent extents[] = {{3, 16, 33}, {2, 15, 70}, {2, 130, 17}, {1, 97, 3}, {1, 256, 1}, {1, 202, 2}};
  for (ac_fft_kind kind = AC_FFT_FORWARD; kind <= AC_FFT_TO_REAL; kind++) {
    for (ac_dtype real = AC_FLOAT32; real <= AC_FLOAT64; real++) {
      for (int i = 0; i < AC_COUNT(extents); i++) expect_transform(kind, extents[i], real);
      for (int length = 1; length <= 40; length++) // more plans than the cache holds
        expect_transform(kind, (extent){2, length, 1 + length % 3}, real);
    }
  }
}

TEST(irfft_ignores_the_imaginary_parts_at_zero_and_nyquist) {
  ac_tensor *z = ac_complex(VECTOR(AC_FLOAT64, 4, 0, 8), VECTOR(AC_FLOAT64, 100, 2, -100));
  IS(ac_irfft(z, (int[]){0}, (int64_t[]){4}, 1), "float64[4] 3 -2 3 0");
  // An odd length has no Nyquist entry, so the last imaginary part counts.
  z = ac_complex(VECTOR(AC_FLOAT64, 3, 0), VECTOR(AC_FLOAT64, 100, sqrt(3)));
  const double *odd = values_of(ac_irfft(z, (int[]){0}, (int64_t[]){3}, 1));
  for (int i = 0; i < 3; i++) NEAR(odd[i], ((double[]){1, 0, 2})[i], 1e-12);
}

TEST(rfft_halves_the_last_listed_axis_and_irfft_undoes_it) {
  for (int rows = 5; rows <= 6; rows++) {
    ac_tensor *x = noise(1, AC_SHAPE(rows, 4), AC_FLOAT64), *z = ac_rfft(x, (int[]){-1, 0}, 2);
    const double complex *spectrum = complex_values(z);
    const double *in = values_of(x), *back = values_of(ac_irfft(z, (int[]){-1, 0}, (int64_t[]){4, rows}, 2));
    ck_assert(ac_shape_equal(z->shape, AC_SHAPE(rows / 2 + 1, 4)));
    for (int k = 0; k < (rows / 2 + 1) * 4; k++) {
      double complex sum = 0;
      for (int j = 0; j < rows * 4; j++) {
        int down = k / 4 * (j / 4), across = k % 4 * (j % 4);
        sum += in[j] * cexp(-2 * M_PI * I * ((double)down / rows + across / 4.0));
      }
      NEAR(cabs(spectrum[k] - sum), 0, 1e-12);
    }
    for (int j = 0; j < rows * 4; j++) NEAR(back[j], in[j], 1e-12);
  }
}
