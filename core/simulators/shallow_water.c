// Shallow water on a periodic beta plane, by a Fourier method and classical Runge-Kutta. The state is kept as modes:
// the mean depth is then one number that no step changes, which makes single precision enough.
#include "core/simulators/parameters.h"
#include "core/simulators/runge_kutta.h"
#include "core/simulators/systems.h"

enum { AMPLITUDE, DEPTH, DRAG, NU };
enum { H, U, V, FIELDS };
static const double length = 64, gravity = 9.81;

typedef struct {
  ac_solver solver;
  ac_shallow_water_problem problem;
  ac_runge_kutta scheme; // on the modes of h, then u's, then v's
  float *field[FIELDS], *slope[2];
  float *coriolis, *damping; // [points], [modes]
  float *flux;               // modes
} water;

static double mean_coriolis(double depth) { return sqrt(gravity * depth) / 8; }

static void to_fields(water *self, const float *state) {
  ac_plane *plane = self->solver.plane;
  for (int64_t i = 0; i < FIELDS; i++) ac_plane_to_field(plane, state + i * 2 * plane->modes, self->field[i]);
}

// The rate of the velocity along one axis, from the fields at the points.
static void accelerate(water *self, int axis, const float *state, float *rate) {
  ac_plane *plane = self->solver.plane;
  int64_t points = plane->points, modes = plane->modes;
  const float *depth = state, *own = state + 2 * modes * (U + axis);
  for (int i = 0; i < 2; i++) ac_plane_to_slope(plane, own, i, self->slope[i]);
  const float *u = self->field[U], *v = self->field[V], *across = self->field[V - axis], *f = self->coriolis;
  float *along_x = self->slope[0], *along_y = self->slope[1], sign = axis ? -1 : 1;
#pragma omp simd
  for (int64_t i = 0; i < points; i++) along_x[i] = sign * f[i] * across[i] - u[i] * along_x[i] - v[i] * along_y[i];
  ac_plane_to_modes(plane, along_x, 1 / (float)points, rate);

  const float *k = plane->wave[axis], *square = plane->square;
  float nu = (float)self->problem.nu, drag = (float)self->problem.drag, g = (float)gravity;
#pragma omp simd
  for (int64_t i = 0; i < modes; i++) {
    float loss = drag + nu * square[i];
    rate[2 * i] += g * k[i] * depth[2 * i + 1] - loss * own[2 * i];
    rate[2 * i + 1] -= g * k[i] * depth[2 * i] + loss * own[2 * i + 1];
  }
}

static void find_rate(void *system, const float *state, float *rate) {
  water *self = system;
  ac_plane *plane = self->solver.plane;
  int64_t points = plane->points, modes = plane->modes;
  to_fields(self, state);
  for (int axis = 0; axis < 2; axis++) {
    accelerate(self, axis, state, rate + 2 * modes * (U + axis));
    const float *h = self->field[H], *velocity = self->field[U + axis];
    float *flux = self->slope[0];
#pragma omp simd
    for (int64_t i = 0; i < points; i++) flux[i] = h[i] * velocity[i];
    ac_plane_to_modes(plane, flux, 1 / (float)points, axis ? self->flux : rate);
  }
  const float *kx = plane->wave[0], *ky = plane->wave[1], *flux_y = self->flux;
#pragma omp simd
  for (int64_t i = 0; i < modes; i++) {
    float real = rate[2 * i];
    rate[2 * i] = kx[i] * rate[2 * i + 1] + ky[i] * flux_y[2 * i + 1];
    rate[2 * i + 1] = -kx[i] * real - ky[i] * flux_y[2 * i];
  }
}

// The fields are those of the last stage, which is close enough.
static double longest_step(ac_solver *solver) {
  const water *self = (water *)solver;
  const ac_plane *plane = solver->plane;
  double cell = fmin(plane->cell[0], plane->cell[1]);
  double speed = fmaxf(ac_plane_largest(plane, self->field[U]), ac_plane_largest(plane, self->field[V])) +
                 sqrt(gravity * ac_plane_largest(plane, self->field[H]));
  return 1 / fmax(speed / (0.12 * cell), self->problem.drag + self->problem.nu * 2 * pow(M_PI / cell, 2));
}

static void take_step(ac_solver *solver, double step) {
  water *self = (water *)solver;
  int64_t modes = solver->plane->modes;
  ac_runge_kutta_step(&self->scheme, step);
  for (int64_t i = 0; i < modes; i++) {
    float kept = expf((float)-step * self->damping[i]), *mode = self->scheme.state + 2 * i;
    for (int field = 0; field < FIELDS; field++, mode += 2 * modes) {
      mode[0] *= kept;
      mode[1] *= kept;
    }
  }
}

static void write_frame(ac_solver *solver, float *frame) {
  water *self = (water *)solver;
  to_fields(self, self->scheme.state);
  for (int i = 0; i < FIELDS; i++) ac_plane_put(solver->plane, self->field[i], i, FIELDS, frame);
}

ac_solver *ac_shallow_water_new(ac_plane *plane, ac_shallow_water_problem problem, const float *state) {
  water *self = ac_solver_new(
      sizeof *self,
      (ac_solver){.channels = FIELDS, .longest_step = longest_step, .step = take_step, .write = write_frame}, plane);
  if (!self || !ac_runge_kutta_init(&self->scheme, self, find_rate, 2 * plane->modes * FIELDS, false) ||
      !ac_plane_arrays(self, self->field, FIELDS, plane->points) ||
      !ac_plane_arrays(self, self->slope, 2, plane->points) ||
      !ac_plane_arrays(self, &self->coriolis, 1, plane->points) ||
      !ac_plane_arrays(self, &self->damping, 1, plane->modes) ||
      !ac_plane_arrays(self, &self->flux, 1, 2 * plane->modes))
    return NULL;
  self->problem = problem;
  for (int64_t i = 0; i < plane->points; i++)
    self->coriolis[i] = (float)(mean_coriolis(problem.depth) *
                                (1 + ac_plane_position(plane, 1, i % plane->size[1]) / (2 * plane->length)));
  double nyquist = M_PI / fmax(plane->cell[0], plane->cell[1]);
  for (int64_t i = 0; i < plane->modes; i++) self->damping[i] = (float)pow(plane->square[i] / (nyquist * nyquist), 4);
  for (int i = 0; i < FIELDS; i++) {
    ac_plane_take(plane, state, i, FIELDS, self->field[i]);
    ac_plane_to_modes(plane, self->field[i], 1 / (float)plane->points, self->scheme.state + 2 * plane->modes * i);
  }
  return &self->solver;
}

static void set_deviation(const ac_plane *plane, double wanted, float *field) {
  double present = ac_plane_deviation(plane, field);
  for (int64_t i = 0; present > 0 && i < plane->points; i++) field[i] *= (float)(wanted / present);
}

// The vorticity of a random jet along x, and of a wave that disturbs it. `modes` is scratch.
static void draw_jet(ac_plane *plane, const ac_simulation *simulation, float *modes, float *vorticity) {
  int64_t rows = plane->size[0], columns = plane->size[1];
  double speed = 0.8 * simulation->scalars[AMPLITUDE];
  ac_stream stream = ac_stream_named(simulation->stream, "jet");
  float *jet = vorticity;
  for (int64_t row = 0; row < rows; row++) {
    float weights[4];
    ac_random_normals(stream, row, weights);
    for (int64_t column = 0; column < columns; column++)
      for (int j = 0; j < 4; j++)
        jet[row * columns + column] += weights[j] * (float)sin((j + 1) * M_PI * (double)column / (double)columns);
  }
  set_deviation(plane, speed, jet);
  ac_plane_to_modes(plane, jet, -1 / (float)plane->points, modes);
  ac_plane_to_slope(plane, modes, 1, vorticity);

  double height = fmax(speed * mean_coriolis(simulation->scalars[DEPTH]), ac_plane_deviation(plane, vorticity) / 4);
  double phase = 2 * M_PI * ac_random_uniform(stream, 0);
  for (int64_t row = 0; row < rows; row++)
    for (int64_t column = 0; column < columns; column++) {
      double x = (double)row / (double)rows, offset = ((double)column / (double)columns - 0.65) / 0.1;
      vorticity[row * columns + column] += (float)(height * cos(12 * M_PI * x + phase) * exp(-offset * offset / 2));
    }
}

// Writes a random flow in geostrophic balance to the first frame.
static bool draw_start(ac_plane *plane, const ac_simulation *simulation) {
  float *fields[2], *gains, *modes;
  if (!ac_plane_arrays(plane, fields, 2, plane->points) || !ac_plane_arrays(plane, &gains, 1, plane->modes) ||
      !ac_plane_arrays(plane, &modes, 1, 2 * plane->modes))
    return false;
  float *psi = fields[0], *other = fields[1];
  // Rounding a limit under 1 down would leave a coarse grid at rest.
  double limit = M_PI / (3 * fmax(plane->cell[0], plane->cell[1])), lowest = pow(2 * M_PI / length, 2);
  double largest_square = pow(limit < 1 ? limit : floor(limit), 2), depth = simulation->scalars[DEPTH];

  for (int64_t i = 1; i < plane->modes; i++)
    gains[i] = plane->square[i] < largest_square ? (float)(1 / (plane->square[i] + lowest)) : 0;
  ac_plane_noise(ac_stream_named(simulation->stream, "eddies"), plane->points, psi);
  ac_plane_filter(plane, psi, gains, psi);
  set_deviation(plane, simulation->scalars[AMPLITUDE] * length / 2, psi);

  draw_jet(plane, simulation, modes, other);
  for (int64_t i = 1; i < plane->modes; i++) gains[i] = plane->square[i] < largest_square ? -1 / plane->square[i] : 0;
  ac_plane_filter(plane, other, gains, other);
  for (int64_t i = 0; i < plane->points; i++) psi[i] += other[i];

  ac_plane_to_modes(plane, psi, 1 / (float)plane->points, modes);
  ac_plane_to_slope(plane, modes, 0, other);
  ac_plane_put(plane, other, V, FIELDS, simulation->frames);
  ac_plane_to_slope(plane, modes, 1, other);
  for (int64_t i = 0; i < plane->points; i++) {
    simulation->frames[i * FIELDS + H] = (float)fmax(depth + mean_coriolis(depth) * psi[i] / gravity, depth / 2);
    simulation->frames[i * FIELDS + U] = -other[i];
  }
  return true;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  ac_parameters_draw(simulator, simulation, NULL);
  ac_plane *plane = ac_solver_plane(simulation, AC_PLANE_REAL, length);
  if (!plane || !draw_start(plane, simulation)) return AC_SIMULATION_FAILED;
  ac_shallow_water_problem problem = {simulation->scalars[DEPTH], simulation->scalars[DRAG], simulation->scalars[NU]};
  return ac_solver_record(ac_shallow_water_new(plane, problem, simulation->frames), simulation,
                          ac_get_number(simulation->options, "spin_up"));
}

static const char asymmetry[] = "{\"reason\": \"the Coriolis force turns one way, and grows along y\", "
                                "\"flip\": [\"x\", \"y\"], \"roll\": [\"y\"], \"rotate\": [\"y\"]}";

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  static ac_field fields[FIELDS] = {{.name = "h", .long_name = "depth"},
                                    {.name = "u", .long_name = "velocity along x"},
                                    {.name = "v", .long_name = "velocity along y"}};
  *system = (ac_system){.rank = 2,
                        .axes = {{"x", 0, length}, {"y", 0, length}},
                        .fields = {fields, FIELDS},
                        .frame_spacing = ac_get_number(options, "frame_spacing"),
                        .has_boundary = true,
                        .boundary = AC_BOUNDARY_PERIODIC,
                        .vector = {"u", "v"},
                        .asymmetry = asymmetry};
  return ac_parameters_describe(simulator, system);
}

static const ac_option schema[] = {
    AC_SOLVER_OPTIONS("0.2", "10"),
    AC_PARAMETER("amp", "[0.07, 0.14]", "strength of the starting flow", AC_RANGE(0, 1)),
    AC_PARAMETER("h_mean", "1", "mean depth", AC_RANGE(0.01, 100)),
    AC_PARAMETER("drag", "2e-3", "linear drag", AC_RANGE(0, 10)),
    AC_PARAMETER("nu", "5e-4", "viscosity", AC_RANGE(0, 10)),
    {0},
};

static const ac_simulator shallow_water = {
    .component = {.name = "shallow_water",
                  .kind = "simulator",
                  .help = "rotating shallow water on a periodic beta plane",
                  .options = schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(shallow_water)
