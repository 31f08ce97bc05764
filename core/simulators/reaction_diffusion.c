// The lambda-omega spiral, as one complex field, by a Fourier method and ETDRK4. Diffusion is integrated exactly.
#include <string.h>

#include "core/simulators/parameters.h"
#include "core/simulators/runge_kutta.h"
#include "core/simulators/systems.h"

enum { BETA, DIFFUSION };
static const double length = 20;

typedef struct {
  ac_solver solver;
  double beta, diffusion;
  ac_runge_kutta scheme; // on the modes
  double step;           // that the scheme is prepared for
} spiral;

static void to_field(const ac_plane *plane, const float *modes, float *field) {
  memcpy(field, modes, 2 * (size_t)plane->points * sizeof(float));
  ac_plane_transform(plane, AC_TO_POINTS, field);
}

static void react(void *system, const float *modes, float *rate) {
  const spiral *self = system;
  const ac_plane *plane = self->solver.plane;
  int64_t points = plane->points;
  float beta = (float)self->beta, scale = 1 / (float)points;
  to_field(plane, modes, rate);
#pragma omp simd
  for (int64_t i = 0; i < points; i++) {
    float u = rate[2 * i], v = rate[2 * i + 1], square = u * u + v * v;
    rate[2 * i] = scale * (u - square * (u - beta * v));
    rate[2 * i + 1] = scale * (v - square * (v + beta * u));
  }
  ac_plane_transform(plane, AC_TO_MODES, rate);
}

// The field turns at the rate beta.
static double longest_step(ac_solver *solver) { return 0.05 / fmax(2, fabs(((spiral *)solver)->beta)); }

static void take_step(ac_solver *solver, double step) {
  spiral *self = (spiral *)solver;
  if (fabs(step - self->step) > 1e-9 * step) {
    for (int64_t i = 0; i < solver->plane->modes; i++)
      ac_runge_kutta_set_mode(&self->scheme, i, step, -step * self->diffusion * solver->plane->square[i], true);
    self->step = step;
  }
  ac_runge_kutta_step_exponential(&self->scheme);
}

static void write_frame(ac_solver *solver, float *frame) {
  const ac_runge_kutta *scheme = &((spiral *)solver)->scheme;
  to_field(solver->plane, scheme->state, scheme->stages[0]);
  memcpy(frame, scheme->stages[0], (size_t)scheme->size * sizeof(float));
}

ac_solver *ac_reaction_diffusion_new(ac_plane *plane, double beta, double diffusion, const float *state) {
  spiral *self = ac_solver_new(
      sizeof *self, (ac_solver){.channels = 2, .longest_step = longest_step, .step = take_step, .write = write_frame},
      plane);
  if (!self || !ac_runge_kutta_init(&self->scheme, self, react, 2 * plane->points, true)) return NULL;
  self->beta = beta;
  self->diffusion = diffusion;
  for (int64_t i = 0; i < 2 * plane->points; i++) self->scheme.state[i] = state[i] / (float)plane->points;
  ac_plane_transform(plane, AC_TO_MODES, self->scheme.state);
  return &self->solver;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  ac_parameters_draw(simulator, simulation, NULL);
  ac_plane *plane = ac_solver_plane(simulation, AC_PLANE_COMPLEX, length);
  if (!plane) return AC_SIMULATION_FAILED;
  float *start = simulation->frames;
  for (int64_t i = 0; i < plane->points; i++) {
    double y = ac_plane_position(plane, 0, i / plane->size[1]), x = ac_plane_position(plane, 1, i % plane->size[1]);
    double radius = hypot(x, y), phase = atan2(y, x) - radius;
    start[2 * i] = (float)(tanh(radius) * cos(phase));
    start[2 * i + 1] = (float)(tanh(radius) * sin(phase));
  }
  ac_solver *solver =
      ac_reaction_diffusion_new(plane, simulation->scalars[BETA], simulation->scalars[DIFFUSION], start);
  return ac_solver_record(solver, simulation, ac_get_number(simulation->options, "spin_up"));
}

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  static ac_field fields[] = {{.name = "u", .units = "1", .long_name = "real part of the amplitude"},
                              {.name = "v", .units = "1", .long_name = "imaginary part of the amplitude"}};
  *system = (ac_system){.rank = 2,
                        .axes = {{"y", -length / 2, length}, {"x", -length / 2, length}},
                        .fields = {fields, AC_COUNT(fields)},
                        .frame_spacing = ac_get_number(options, "frame_spacing"),
                        .has_boundary = true,
                        .boundary = AC_BOUNDARY_PERIODIC};
  return ac_parameters_describe(simulator, system);
}

static const ac_option schema[] = {
    AC_SOLVER_OPTIONS("0.10034375", "0"),
    AC_PARAMETER("beta", "[1, 2]", "rate at which the phase turns", AC_RANGE(-100, 100)),
    AC_PARAMETER("d", "[0.05, 0.3]", "diffusivity", AC_RANGE(0, 100)),
    {0},
};

static const ac_simulator reaction_diffusion = {
    .component = {.name = "reaction_diffusion",
                  .kind = "simulator",
                  .help = "a lambda-omega spiral wave on a periodic square",
                  .options = schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(reaction_diffusion)
