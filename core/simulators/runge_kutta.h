// Fourth-order Runge-Kutta steps on an array of floats: the classical scheme, and Cox and Matthews' ETDRK4, which
// integrates a diagonal linear part exactly.
#ifndef AC_SIMULATORS_RUNGE_KUTTA_H
#define AC_SIMULATORS_RUNGE_KUTTA_H

#include "core/base/object.h"

// Writes the rate of change of `state`; in the exponential scheme, without the linear part.
typedef void ac_rate_function(void *system, const float *state, float *rate);

// Every array is [size], and aligned for transforms.
typedef struct {
  ac_rate_function *rate;
  void *system;
  int64_t size;
  float *state, *stages[2], *rates[4];
  float *weights[6]; // of the exponential scheme
} ac_runge_kutta;

// Gives `scheme` a zeroed state. `system` is an object, which holds the arrays and is passed to `rate`.
bool ac_runge_kutta_init(ac_runge_kutta *scheme, void *system, ac_rate_function *rate, int64_t size, bool exponential);
void ac_runge_kutta_step(ac_runge_kutta *scheme, double step);

// Prepares one complex number of the state for exponential steps of this length. `exponent` is its linear rate times
// the step. One that is not `kept` takes nothing from `rate` and is gone after one step.
void ac_runge_kutta_set_mode(ac_runge_kutta *scheme, int64_t mode, double step, double exponent, bool kept);
void ac_runge_kutta_step_exponential(ac_runge_kutta *scheme);

#endif
