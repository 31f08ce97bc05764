// Solvers that choose their own steps, and the loop that takes them from frame to frame.
#ifndef AC_SIMULATORS_SOLVER_H
#define AC_SIMULATORS_SOLVER_H

#include "core/simulators/plane.h"
#include "core/simulators/simulator.h"

// An object, for use by one thread at a time. A system's own structure starts with this one.
typedef struct ac_solver ac_solver;
struct ac_solver {
  int channels;
  double (*longest_step)(ac_solver *solver); // from the present state
  void (*step)(ac_solver *solver, double step);
  void (*write)(ac_solver *solver, float *frame); // frame: [*plane->size, channels]
  ac_plane *plane;
  double time;
};

// clang-format off
#define AC_SOLVER_OPTIONS(default_spacing, default_spin_up)                                                            \
  AC_SIMULATOR_OPTIONS("321", "64"),                                                                                   \
  {.name = "frame_spacing", .type = AC_OPTION_NUMBER, .fallback = default_spacing, .help = "time between frames",      \
   .range = {0, 1e4, .low_open = true}},                                                                               \
  {.name = "spin_up", .type = AC_OPTION_NUMBER, .fallback = default_spin_up,                                           \
   .help = "time that passes before the first frame", AC_RANGE(0, 1e6)}
// clang-format on

// A zeroed structure of `bytes` that starts with `methods` and holds the plane. NULL if that is, or memory is short.
void *ac_solver_new(size_t bytes, ac_solver methods, ac_plane *plane);
// A plane of the simulation's grid.
ac_plane *ac_solver_plane(const ac_simulation *simulation, ac_plane_kind kind, double length);
// Goes forward by exactly this time, and writes the new state. Asks for a redraw if the steps shrink to nothing.
ac_simulation_outcome ac_solver_advance(ac_solver *solver, double duration, float *frame);
// Fills the simulation's frames. Fails if `solver` is NULL.
ac_simulation_outcome ac_solver_record(ac_solver *solver, const ac_simulation *simulation, double spin_up);

#endif
