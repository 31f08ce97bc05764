// The solvers behind the simulators, for starting from a given state; docs/simulators.md has the equations.
// Each holds its plane and copies its state. NULL if the plane is, or memory is short.
#ifndef AC_SIMULATORS_SYSTEMS_H
#define AC_SIMULATORS_SYSTEMS_H

#include "core/simulators/solver.h"

// A real plane with axes y, x. vorticity: [*size]. Frames have it alone, or with u, v and the streamfunction.
ac_solver *ac_advection_diffusion_new(ac_plane *plane, double nu, double mu, bool all_fields, const float *vorticity);

// A complex plane. state: [*size, 2], u and v.
ac_solver *ac_reaction_diffusion_new(ac_plane *plane, double beta, double diffusion, const float *state);

typedef struct {
  double buoyancy, nu, diffusivity;
  bool periodic, anomaly; // `anomaly`: only the smoke above its mean is buoyant
} ac_navier_stokes_problem;

// A real plane with axes x, y. state: [*size, 3], smoke, u and v.
ac_solver *ac_navier_stokes_new(ac_plane *plane, ac_navier_stokes_problem problem, const float *state);

typedef struct {
  double depth, drag, nu; // the mean depth sets the rate of rotation
} ac_shallow_water_problem;

// A real plane with axes x, y. state: [*size, 3], h, u and v.
ac_solver *ac_shallow_water_new(ac_plane *plane, ac_shallow_water_problem problem, const float *state);

typedef struct {
  double g, omega;
  struct {
    double strength, speed, width, reach;
  } laser;
} ac_gross_pitaevskii_problem;

// A complex plane with axes x, y. trap: [*size], the potential without the laser. psi: [*size, 2], of any norm.
// Frames have the density and psi.
ac_solver *ac_gross_pitaevskii_new(ac_plane *plane, ac_gross_pitaevskii_problem problem, const float *trap,
                                   const float *psi);
// Takes steps in imaginary time. False if it is stopped.
bool ac_gross_pitaevskii_relax(ac_solver *solver, int64_t steps, double step);

#endif
