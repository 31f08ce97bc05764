// The solver behind the "gray_scott" simulator, for starting from a given state. On a periodic square,
//   du/dt = delta_u lap u - u v^2 + F (1 - u),    dv/dt = delta_v lap v + u v^2 - (F + k) v.
#ifndef AC_SIMULATORS_GRAY_SCOTT_H
#define AC_SIMULATORS_GRAY_SCOTT_H

#include "core/base/object.h"

typedef struct {
  double feed, kill;   // F and k
  double diffusion[2]; // delta_u and delta_v
  double length;       // of each side
  int grid[2];
} ac_gray_scott_problem;

typedef struct ac_gray_scott ac_gray_scott;

// An object, for use by one thread at a time. state: [*grid, 2], copied. NULL if memory is short.
ac_gray_scott *ac_gray_scott_new(ac_gray_scott_problem problem, const float *state);
// Goes forward by a positive time, in equal steps of at most 1, and writes the new state: [*grid, 2].
void ac_gray_scott_advance(ac_gray_scott *solver, double duration, float *state);

#endif
