// Buoyant smoke in an incompressible fluid: semi-Lagrangian advection, explicit forces and a Fourier projection.
#include "core/simulators/parameters.h"
#include "core/simulators/systems.h"

enum { BUOYANCY, SMOOTHNESS, NOISE_SCALE, DIFFUSIVITY };
enum { SMOKE, U, V, FIELDS };
static const double length = 32;

typedef struct {
  ac_solver solver;
  ac_navier_stokes_problem problem;
  float *field[FIELDS], *padded;
  float *shift[2]; // [points]: how far the fluid moves in this step, in cells
  float *modes[2];
} fluid;

// Linear interpolation at `shift` cells before the middle one of three values. |shift| is at most 1.
static inline float upwind(float before, float middle, float after, float shift) {
  float size = fabsf(shift);
  return middle + 0.5f * ((size + shift) * (before - middle) + (size - shift) * (after - middle));
}

// A step moves less than a cell, so the nine nearest values suffice and no index depends on the data.
static void advect(fluid *self, float *field) {
  const ac_plane *plane = self->solver.plane;
  ac_plane_pad(plane, field, self->problem.periodic, self->padded);
  int64_t columns = plane->size[1];
  for (int64_t row = 0; row < plane->size[0]; row++, field += columns) {
    const float *a = self->padded + row * (columns + 2), *b = a + columns + 2, *c = b + columns + 2;
    const float *x = self->shift[0] + row * columns, *y = self->shift[1] + row * columns;
#pragma omp simd
    for (int64_t i = 0; i < columns; i++)
      field[i] = upwind(upwind(a[i], a[i + 1], a[i + 2], y[i]), upwind(b[i], b[i + 1], b[i + 2], y[i]),
                        upwind(c[i], c[i + 1], c[i + 2], y[i]), x[i]);
  }
}

static void diffuse(fluid *self, float *field, double amount) {
  const ac_plane *plane = self->solver.plane;
  ac_plane_pad(plane, field, self->problem.periodic, self->padded);
  int64_t columns = plane->size[1], next = columns + 2;
  float along_x = (float)(amount / pow(plane->cell[0], 2)), along_y = (float)(amount / pow(plane->cell[1], 2));
  for (int64_t row = 0; row < plane->size[0]; row++, field += columns) {
    const float *f = self->padded + (row + 1) * next + 1;
#pragma omp simd
    for (int64_t i = 0; i < columns; i++)
      field[i] += along_x * (f[i - next] + f[i + next] - 2 * f[i]) + along_y * (f[i - 1] + f[i + 1] - 2 * f[i]);
  }
}

// Removes the divergence, and between walls the mean too.
static void project(fluid *self) {
  ac_plane *plane = self->solver.plane;
  for (int i = 0; i < 2; i++) ac_plane_to_modes(plane, self->field[U + i], 1 / (float)plane->points, self->modes[i]);
  float *u = self->modes[0], *v = self->modes[1];
  for (int64_t i = 0; i < plane->modes; i++) {
    float kx = plane->wave[0][i], ky = plane->wave[1][i], square = kx * kx + ky * ky;
    for (int64_t part = 2 * i; square > 0 && part < 2 * i + 2; part++) {
      float along = (kx * u[part] + ky * v[part]) / square;
      u[part] -= kx * along;
      v[part] -= ky * along;
    }
  }
  if (!self->problem.periodic) u[0] = v[0] = 0;
  for (int i = 0; i < 2; i++) ac_plane_to_field(plane, self->modes[i], self->field[U + i]);
}

static void stop_at_walls(const ac_plane *plane, float *velocity) {
  int64_t columns = plane->size[1];
  for (int64_t i = 0; i < columns; i++) velocity[i] = velocity[plane->points - 1 - i] = 0;
  for (int64_t i = 0; i < plane->points; i += columns) velocity[i] = velocity[i + columns - 1] = 0;
}

static double longest_step(ac_solver *solver) {
  const fluid *self = (fluid *)solver;
  const float *u = self->field[U], *v = self->field[V];
  float square = 0;
  for (int64_t i = 0; i < solver->plane->points; i++) square = AC_MAX(u[i] * u[i] + v[i] * v[i], square);
  double cell = fmin(solver->plane->cell[0], solver->plane->cell[1]);
  double diffusivity = fmax(self->problem.nu, self->problem.diffusivity);
  return 1 / fmax(1 / 0.26, fmax(sqrtf(square) / (0.35 * cell), 4 * diffusivity / (cell * cell)));
}

static void take_step(ac_solver *solver, double step) {
  fluid *self = (fluid *)solver;
  const ac_plane *plane = solver->plane;
  int64_t points = plane->points;
  for (int axis = 0; axis < 2; axis++) {
    float *shift = self->shift[axis], *velocity = self->field[U + axis], cells = (float)(step / plane->cell[axis]);
#pragma omp simd
    for (int64_t i = 0; i < points; i++) shift[i] = velocity[i] * cells;
  }
  for (int i = 0; i < FIELDS; i++) advect(self, self->field[i]);
  for (int i = U; i <= V; i++) diffuse(self, self->field[i], step * self->problem.nu);
  float *smoke = self->field[SMOKE], *v = self->field[V], lift = (float)(step * self->problem.buoyancy);
  float neutral = self->problem.anomaly ? (float)ac_plane_mean(plane, smoke) : 0;
#pragma omp simd
  for (int64_t i = 0; i < points; i++) v[i] += lift * (smoke[i] - neutral);
  if (self->problem.diffusivity > 0) diffuse(self, smoke, step * self->problem.diffusivity);
  for (int64_t i = 0; i < points; i++) smoke[i] = AC_MAX(0, smoke[i]);
  project(self);
  for (int i = U; i <= V && !self->problem.periodic; i++) stop_at_walls(plane, self->field[i]);
}

static void write_frame(ac_solver *solver, float *frame) {
  for (int i = 0; i < FIELDS; i++) ac_plane_put(solver->plane, ((fluid *)solver)->field[i], i, FIELDS, frame);
}

ac_solver *ac_navier_stokes_new(ac_plane *plane, ac_navier_stokes_problem problem, const float *state) {
  fluid *self = ac_solver_new(
      sizeof *self,
      (ac_solver){.channels = FIELDS, .longest_step = longest_step, .step = take_step, .write = write_frame}, plane);
  if (!self || !ac_plane_arrays(self, self->field, FIELDS, plane->points) ||
      !ac_plane_arrays(self, self->shift, 2, plane->points) ||
      !ac_plane_arrays(self, self->modes, 2, 2 * plane->modes) ||
      !ac_plane_arrays(self, &self->padded, 1, ac_plane_padded_points(plane)))
    return NULL;
  self->problem = problem;
  for (int i = 0; i < FIELDS; i++) ac_plane_take(plane, state, i, FIELDS, self->field[i]);
  return &self->solver;
}

// Writes smooth random smoke at rest to the first frame.
static bool draw_start(ac_plane *plane, const ac_simulation *simulation) {
  const double least = 0.1;
  float *smoke, *gains, *start = simulation->frames;
  if (!ac_plane_arrays(plane, &smoke, 1, plane->points) || !ac_plane_arrays(plane, &gains, 1, plane->modes))
    return false;
  double per_square = pow(simulation->scalars[NOISE_SCALE] / (2 * M_PI), 2);
  for (int64_t i = 0; i < plane->modes; i++) {
    double q = plane->square[i] * per_square;
    gains[i] = q > least ? (float)pow(q / least, -simulation->scalars[SMOOTHNESS]) : 0;
  }
  ac_plane_noise(ac_stream_named(simulation->stream, "start"), plane->points, smoke);
  ac_plane_filter(plane, smoke, gains, smoke);
  double deviation = ac_plane_deviation(plane, smoke);
  if (deviation == 0)
    return ac_refuse("simulator.noise_scale: %g makes smoke too fine for the grid; raise it, or simulator.grid",
                     simulation->scalars[NOISE_SCALE]);
  for (int64_t i = 0; i < plane->points; i++, start += FIELDS) {
    start[SMOKE] = (float)fabs(smoke[i] / deviation);
    start[U] = start[V] = 0;
  }
  return true;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  const ac_value *options = simulation->options;
  ac_parameters_draw(simulator, simulation, NULL);
  ac_plane *plane = ac_solver_plane(simulation, AC_PLANE_REAL, length);
  if (!plane || !draw_start(plane, simulation)) return AC_SIMULATION_FAILED;
  ac_navier_stokes_problem problem = {.buoyancy = simulation->scalars[BUOYANCY],
                                      .nu = ac_get_number(options, "nu"),
                                      .diffusivity = simulation->scalars[DIFFUSIVITY],
                                      .periodic = ac_get_boolean(options, "periodic"),
                                      .anomaly = ac_get_boolean(options, "anomaly")};
  return ac_solver_record(ac_navier_stokes_new(plane, problem, simulation->frames), simulation,
                          ac_get_number(options, "spin_up"));
}

static const char asymmetry[] = "{\"reason\": \"buoyancy acts along y\", "
                                "\"flip\": [\"y\"], \"rotate\": [\"y\"]}";

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  static ac_field fields[FIELDS] = {{.name = "smoke", .long_name = "concentration of smoke"},
                                    {.name = "u", .long_name = "velocity along x"},
                                    {.name = "v", .long_name = "velocity along y"}};
  *system = (ac_system){.rank = 2,
                        .axes = {{"x", 0, length}, {"y", 0, length}},
                        .fields = {fields, FIELDS},
                        .frame_spacing = ac_get_number(options, "frame_spacing"),
                        .has_boundary = true,
                        .boundary = ac_get_boolean(options, "periodic") ? AC_BOUNDARY_PERIODIC : AC_BOUNDARY_WALL,
                        .vector = {"u", "v"},
                        .asymmetry = asymmetry};
  return ac_parameters_describe(simulator, system);
}

static const ac_option schema[] = {
    AC_SOLVER_OPTIONS("0.261", "2.349"),
    AC_PARAMETER("buoyancy_y", "[0.2, 0.8]", "upward force per unit of smoke", AC_RANGE(-100, 100)),
    AC_PARAMETER("smoothness", "6", "how steeply the starting smoke's spectrum falls", AC_RANGE(0, 12)),
    AC_PARAMETER("noise_scale", "[8, 18]", "size of the starting smoke's features", AC_RANGE(1, 100)),
    AC_PARAMETER("smoke_diffusivity", "0", "diffusivity of smoke", AC_RANGE(0, 10)),
    {.name = "nu", .type = AC_OPTION_NUMBER, .fallback = "0.01", .help = "viscosity", AC_RANGE(0, 10)},
    {.name = "periodic",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "false",
     .help = "wrap round at the edges, in place of walls"},
    {.name = "anomaly", .type = AC_OPTION_BOOLEAN, .fallback = "false", .help = "force with the smoke less its mean"},
    {0},
};

static const ac_simulator navier_stokes = {
    .component = {.name = "navier_stokes",
                  .kind = "simulator",
                  .help = "buoyant smoke in a box of incompressible fluid",
                  .options = schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(navier_stokes)
