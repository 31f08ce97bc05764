#include "core/simulators/solver.h"

#include "core/base/log.h"

void *ac_solver_new(size_t bytes, ac_solver methods, ac_plane *plane) {
  ac_solver *solver = plane ? ac_object_new(bytes, NULL) : NULL;
  if (!solver) return NULL;
  *solver = methods;
  solver->plane = ac_hold(solver, plane);
  return solver->plane ? solver : NULL;
}

ac_plane *ac_solver_plane(const ac_simulation *simulation, ac_plane_kind kind, double length) {
  return ac_plane_new(kind, (int)simulation->grid[0], (int)simulation->grid[1], length);
}

ac_simulation_outcome ac_solver_advance(ac_solver *solver, double duration, float *frame) {
  const double least_step = 1e-6, slack = 1e-6; // the slack keeps rounding from adding a step
  for (double left = duration; left > 0;) {
    if (!ac_may_continue("simulation")) return AC_SIMULATION_FAILED;
    double longest = solver->longest_step(solver);
    if (!(longest >= least_step)) {
      ac_error_set(AC_REFUSED,
                   "stability needs steps under %g at time %g; choose milder parameters or another simulator.grid",
                   least_step, solver->time);
      return AC_SIMULATION_REDRAW;
    }
    double step = left / fmax(1, ceil(left / longest - slack));
    solver->step(solver, step);
    solver->time += step;
    left -= step;
  }
  solver->write(solver, frame);
  return AC_SIMULATION_KEPT;
}

ac_simulation_outcome ac_solver_record(ac_solver *solver, const ac_simulation *simulation, double spin_up) {
  if (!solver) return AC_SIMULATION_FAILED;
  double spacing = ac_get_number(simulation->options, "frame_spacing");
  int64_t size = solver->plane->points * solver->channels;
  ac_simulation_outcome outcome = AC_SIMULATION_KEPT;
  for (int64_t frame = 0; outcome == AC_SIMULATION_KEPT && frame < simulation->frame_count; frame++)
    outcome = ac_solver_advance(solver, frame ? spacing : spin_up, simulation->frames + frame * size);
  return outcome;
}
