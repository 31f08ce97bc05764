// Two-dimensional vorticity, by central differences and classical Runge-Kutta. Only the streamfunction is spectral.
#include <string.h>

#include "core/simulators/parameters.h"
#include "core/simulators/runge_kutta.h"
#include "core/simulators/systems.h"

enum { NU, MU };
enum { VORTICITY, U, V, STREAMFUNCTION, FIELDS };
static const double length = 10;

typedef struct {
  ac_solver solver;
  double nu, mu;
  ac_runge_kutta scheme;
  float *inverse_square; // [modes]
  float *field[FIELDS], *padded;
} flow;

static void find_velocity(flow *self, const float *vorticity) {
  ac_plane *plane = self->solver.plane;
  ac_plane_filter(plane, vorticity, self->inverse_square, self->field[STREAMFUNCTION]);
  ac_plane_pad(plane, self->field[STREAMFUNCTION], true, self->padded);
  int64_t columns = plane->size[1], up = columns + 2;
  float per_y = (float)(0.5 / plane->cell[0]), per_x = (float)(0.5 / plane->cell[1]);
  for (int64_t row = 0; row < plane->size[0]; row++) {
    const float *psi = self->padded + (row + 1) * up + 1;
    float *u = self->field[U] + row * columns, *v = self->field[V] + row * columns;
#pragma omp simd
    for (int64_t i = 0; i < columns; i++) {
      u[i] = (psi[i + up] - psi[i - up]) * per_y;
      v[i] = (psi[i - 1] - psi[i + 1]) * per_x;
    }
  }
}

static void find_rate(void *system, const float *vorticity, float *rate) {
  flow *self = system;
  ac_plane *plane = self->solver.plane;
  find_velocity(self, vorticity);
  ac_plane_pad(plane, vorticity, true, self->padded);
  int64_t columns = plane->size[1], up = columns + 2;
  double dy = plane->cell[0], dx = plane->cell[1];
  float carry_y = (float)(self->mu / (2 * dy)), spread_y = (float)(self->nu / (dy * dy));
  float carry_x = (float)(self->mu / (2 * dx)), spread_x = (float)(self->nu / (dx * dx));
  for (int64_t row = 0; row < plane->size[0]; row++, rate += columns) {
    const float *w = self->padded + (row + 1) * up + 1;
    const float *u = self->field[U] + row * columns, *v = self->field[V] + row * columns;
#pragma omp simd
    for (int64_t i = 0; i < columns; i++)
      rate[i] = spread_x * (w[i + 1] + w[i - 1] - 2 * w[i]) + spread_y * (w[i + up] + w[i - up] - 2 * w[i]) -
                carry_x * u[i] * (w[i + 1] - w[i - 1]) - carry_y * v[i] * (w[i + up] - w[i - up]);
  }
}

// The velocity is that of the last stage, which is close enough. The scheme is stable up to 2.8 / fastest.
static double longest_step(ac_solver *solver) {
  const flow *self = (flow *)solver;
  const ac_plane *plane = solver->plane;
  double dy = plane->cell[0], dx = plane->cell[1];
  double fastest =
      self->mu * (ac_plane_largest(plane, self->field[U]) / dx + ac_plane_largest(plane, self->field[V]) / dy) +
      4 * self->nu * (1 / (dx * dx) + 1 / (dy * dy));
  return 1 / fmax(12, fastest / 1.4);
}

static void take_step(ac_solver *solver, double step) { ac_runge_kutta_step(&((flow *)solver)->scheme, step); }

static void write_frame(ac_solver *solver, float *frame) {
  flow *self = (flow *)solver;
  find_velocity(self, self->field[VORTICITY]);
  for (int i = 0; i < solver->channels; i++) ac_plane_put(solver->plane, self->field[i], i, solver->channels, frame);
}

ac_solver *ac_advection_diffusion_new(ac_plane *plane, double nu, double mu, bool all_fields, const float *vorticity) {
  flow *self = ac_solver_new(
      sizeof *self,
      (ac_solver){
          .channels = all_fields ? FIELDS : 1, .longest_step = longest_step, .step = take_step, .write = write_frame},
      plane);
  if (!self || !ac_runge_kutta_init(&self->scheme, self, find_rate, plane->points, false) ||
      !ac_plane_arrays(self, self->field + U, FIELDS - U, plane->points) ||
      !ac_plane_arrays(self, &self->inverse_square, 1, plane->modes) ||
      !ac_plane_arrays(self, &self->padded, 1, ac_plane_padded_points(plane)))
    return NULL;
  self->nu = nu;
  self->mu = mu;
  self->field[VORTICITY] = memcpy(self->scheme.state, vorticity, (size_t)plane->points * sizeof(float));
  for (int64_t i = 1; i < plane->modes; i++) self->inverse_square[i] = 1 / plane->square[i];
  find_velocity(self, self->scheme.state);
  return &self->solver;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  ac_parameters_draw(simulator, simulation, NULL);
  ac_plane *plane = ac_solver_plane(simulation, AC_PLANE_REAL, length);
  if (!plane) return AC_SIMULATION_FAILED;
  float *start = simulation->frames;
  for (int64_t i = 0; i < plane->points; i++) {
    double y = ac_plane_position(plane, 0, i / plane->size[1]), x = ac_plane_position(plane, 1, i % plane->size[1]);
    start[i] = (float)exp(-x * x - y * y / 20);
  }
  ac_solver *solver = ac_advection_diffusion_new(plane, simulation->scalars[NU], simulation->scalars[MU],
                                                 ac_get_boolean(simulation->options, "all_fields"), start);
  return ac_solver_record(solver, simulation, ac_get_number(simulation->options, "spin_up"));
}

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  static ac_field fields[FIELDS] = {{.name = "vorticity"},
                                    {.name = "u", .long_name = "velocity along x"},
                                    {.name = "v", .long_name = "velocity along y"},
                                    {.name = "streamfunction"}};
  bool all_fields = ac_get_boolean(options, "all_fields");
  *system = (ac_system){.rank = 2,
                        .axes = {{"y", -length / 2, length}, {"x", -length / 2, length}},
                        .fields = {fields, all_fields ? FIELDS : 1},
                        .frame_spacing = ac_get_number(options, "frame_spacing"),
                        .has_boundary = true,
                        .boundary = AC_BOUNDARY_PERIODIC,
                        .vector = {all_fields ? "v" : NULL, "u"}};
  return ac_parameters_describe(simulator, system);
}

static const ac_option schema[] = {
    AC_SOLVER_OPTIONS("0.25", "0"),
    AC_PARAMETER("nu", "[1e-4, 1e-2]", "viscosity", AC_RANGE(0, 10)),
    AC_PARAMETER("mu", "[0.5, 2]", "strength of advection", AC_RANGE(0, 100)),
    {.name = "all_fields",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "false",
     .help = "also deliver u, v and the streamfunction"},
    {0},
};

static const ac_simulator advection_diffusion = {
    .component = {.name = "advection_diffusion",
                  .kind = "simulator",
                  .help = "a vortex that winds up and diffuses on a periodic square",
                  .options = schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(advection_diffusion)
