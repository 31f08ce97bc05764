#include "core/simulators/runge_kutta.h"

#include "core/simulators/plane.h"

enum { HALF_DECAY, HALF_GAIN, DECAY, GAIN_1, GAIN_23, GAIN_4, WEIGHTS };

bool ac_runge_kutta_init(ac_runge_kutta *scheme, void *system, ac_rate_function *rate, int64_t size, bool exponential) {
  *scheme = (ac_runge_kutta){.rate = rate, .system = system, .size = size};
  return ac_plane_arrays(system, &scheme->state, 1, size) && ac_plane_arrays(system, scheme->stages, 2, size) &&
         ac_plane_arrays(system, scheme->rates, 4, size) &&
         ac_plane_arrays(system, scheme->weights, exponential ? WEIGHTS : 0, size);
}

void ac_runge_kutta_step(ac_runge_kutta *scheme, double step) {
  float *state = scheme->state, *stage = scheme->stages[0];
  int64_t size = scheme->size;
  scheme->rate(scheme->system, state, scheme->rates[0]);
  for (int next = 1; next < 4; next++) {
    const float *rate = scheme->rates[next - 1], reach = (float)(next < 3 ? step / 2 : step);
#pragma omp simd
    for (int64_t i = 0; i < size; i++) stage[i] = state[i] + reach * rate[i];
    scheme->rate(scheme->system, stage, scheme->rates[next]);
  }
  const float *k1 = scheme->rates[0], *k2 = scheme->rates[1], *k3 = scheme->rates[2], *k4 = scheme->rates[3];
  float sixth = (float)(step / 6);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) state[i] += sixth * (k1[i] + 2 * (k2[i] + k3[i]) + k4[i]);
}

// phi_n(z) = sum over j of z^j / (j + n)!. The closed form cancels near 0, where the series is quick.
static double phi(int order, double z) {
  if (fabs(z) < 0.5) {
    double sum = 1;
    for (int j = order + 14; j > order; j--) sum = 1 + sum * z / j;
    for (int j = 2; j <= order; j++) sum /= j;
    return sum;
  }
  double value = exp(z), factorial = 1;
  for (int j = 1; j <= order; j++) {
    value = (value - 1 / factorial) / z;
    factorial *= j;
  }
  return value;
}

// A weight is repeated for the real and imaginary parts, so that every loop is a plain run over floats.
void ac_runge_kutta_set_mode(ac_runge_kutta *scheme, int64_t mode, double step, double exponent, bool kept) {
  double phi_1 = phi(1, exponent), phi_2 = phi(2, exponent), phi_3 = phi(3, exponent), reach = kept ? step : 0;
  const double weights[WEIGHTS] = {
      [HALF_DECAY] = exp(exponent / 2),
      [HALF_GAIN] = reach / 2 * phi(1, exponent / 2),
      [DECAY] = kept ? exp(exponent) : 0,
      [GAIN_1] = reach * (phi_1 - 3 * phi_2 + 4 * phi_3),
      [GAIN_23] = reach * 2 * (phi_2 - 2 * phi_3),
      [GAIN_4] = reach * (4 * phi_3 - phi_2),
  };
  for (int i = 0; i < WEIGHTS; i++) scheme->weights[i][2 * mode] = scheme->weights[i][2 * mode + 1] = (float)weights[i];
}

void ac_runge_kutta_step_exponential(ac_runge_kutta *scheme) {
  float *const *weights = scheme->weights;
  float *state = scheme->state, *a = scheme->stages[0], *stage = scheme->stages[1];
  float *n1 = scheme->rates[0], *n2 = scheme->rates[1], *n3 = scheme->rates[2], *n4 = scheme->rates[3];
  const float *half_decay = weights[HALF_DECAY], *half_gain = weights[HALF_GAIN], *decay = weights[DECAY];
  const float *gain_1 = weights[GAIN_1], *gain_23 = weights[GAIN_23], *gain_4 = weights[GAIN_4];
  int64_t size = scheme->size;

  scheme->rate(scheme->system, state, n1);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) a[i] = half_decay[i] * state[i] + half_gain[i] * n1[i];
  scheme->rate(scheme->system, a, n2);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) stage[i] = half_decay[i] * state[i] + half_gain[i] * n2[i];
  scheme->rate(scheme->system, stage, n3);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) stage[i] = half_decay[i] * a[i] + half_gain[i] * (2 * n3[i] - n1[i]);
  scheme->rate(scheme->system, stage, n4);
#pragma omp simd
  for (int64_t i = 0; i < size; i++)
    state[i] = decay[i] * state[i] + (gain_1[i] * n1[i] + gain_23[i] * (n2[i] + n3[i]) + gain_4[i] * n4[i]);
}
