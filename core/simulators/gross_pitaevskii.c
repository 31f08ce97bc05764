// A Bose-Einstein condensate in a box, stirred by a laser or seen from a rotating frame, by Strang splitting.
// The Hamiltonian has -Omega Lz in both real and imaginary time.
#include <string.h>

#include "core/backend/scalar_math.h"
#include "core/base/log.h"
#include "core/simulators/parameters.h"
#include "core/simulators/systems.h"

enum { G, WIDTH, NOISE, BOX, ANISOTROPY, OMEGA, STRENGTH, SPEED, LASER_WIDTH, REACH, PARAMETERS };
enum { FIELDS = 3 };
static const double length = 10;

typedef struct {
  ac_solver solver;
  ac_gross_pitaevskii_problem problem;
  float *trap, *potential, *beam; // [points], [points] and, along y, [size[1]]
  // Each of these is [points, 2].
  float *psi, *slope[2];
  float *kinetic, *shear[2]; // factors on modes, along both axes and along one, which also undo the transforms' scale
  double step;               // that the factors were made for; negative in imaginary time
} condensate;

static void multiply(float *values, const float *factors, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    float real = values[2 * i], imaginary = values[2 * i + 1];
    values[2 * i] = real * factors[2 * i] - imaginary * factors[2 * i + 1];
    values[2 * i + 1] = real * factors[2 * i + 1] + imaginary * factors[2 * i];
  }
}

static void set_polar(float *number, double magnitude, double angle) {
  number[0] = (float)(magnitude * cos(angle));
  number[1] = (float)(magnitude * sin(angle));
}

// Lz = x ky - y kx, and each of its terms is a plain factor on the modes along one axis.
static void set_factors(condensate *self, double step) {
  if (fabs(step - self->step) <= 1e-9 * fabs(step)) return;
  self->step = step;
  const ac_plane *plane = self->solver.plane;
  // With rotation and a large g, the modes just inside a cut-off grow exponentially in real time.
  bool cuts = step < 0 || self->problem.omega == 0;
  double limit = cuts ? 2 * M_PI / (3 * fmax(plane->cell[0], plane->cell[1])) : INFINITY;
  for (int64_t i = 0; i < plane->points; i++) {
    double kept = (plane->square[i] < limit * limit) / (double)plane->points,
           phase = -plane->square[i] / 2 * fabs(step);
    set_polar(self->kinetic + 2 * i, step < 0 ? kept * exp(phase) : kept, step < 0 ? 0 : phase);
    const double lever[] = {-ac_plane_position(plane, 1, i % plane->size[1]),
                            ac_plane_position(plane, 0, i / plane->size[1])};
    for (int axis = 0; axis < 2; axis++) {
      double turn = self->problem.omega * fabs(step) / 2 * lever[axis] * plane->wave[axis][i];
      set_polar(self->shear[axis] + 2 * i, (step < 0 ? turn : 1) / plane->size[axis], step < 0 ? 0 : turn);
    }
  }
}

static void set_potential(condensate *self, double time) {
  const ac_plane *plane = self->solver.plane;
  int64_t columns = plane->size[1];
  double centre = self->problem.laser.reach * sin(self->problem.laser.speed * time);
  for (int64_t row = 0; row < plane->size[0]; row++) {
    double offset = (ac_plane_position(plane, 0, row) - centre) / self->problem.laser.width;
    // The floor keeps products clear of subnormal numbers, which are slow.
    float height = (float)(self->problem.laser.strength * exp(-fmin(offset * offset, 30)));
    float *potential = self->potential + row * columns;
    const float *trap = self->trap + row * columns, *beam = self->beam;
#pragma omp simd
    for (int64_t i = 0; i < columns; i++) potential[i] = trap[i] + height * beam[i];
  }
}

// Series for half the angle, once whole turns are taken off, stand in for libm so that the loop is vectorized.
static void turn_phase(condensate *self, double time) {
  const float round = 12582912.0f, *potential = self->potential; // adding 1.5 * 2^23 rounds to an integer
  float *psi = self->psi, g = (float)self->problem.g, rate = (float)(-time / (2 * M_PI));
  int64_t points = self->solver.plane->points;
#pragma omp simd
  for (int64_t i = 0; i < points; i++) {
    float real = psi[2 * i], imaginary = psi[2 * i + 1];
    float turns = rate * (potential[i] + g * (real * real + imaginary * imaginary));
    // The shift keeps the powers of a tiny angle from being subnormal.
    float x = (float)M_PI * (turns - ((turns + round) - round)), s = x * x + 1e-12f;
    float sine =
        x *
        (1 + s * (-1.0f / 6 + s * (1.0f / 120 + s * (-1.0f / 5040 + s * (1.0f / 362880 + s * (-1.0f / 39916800))))));
    float cosine =
        1 + s * (-0.5f + s * (1.0f / 24 +
                              s * (-1.0f / 720 + s * (1.0f / 40320 + s * (-1.0f / 3628800 + s * (1.0f / 479001600))))));
    float along = 1 - 2 * sine * sine, across = 2 * sine * cosine;
    psi[2 * i] = real * along - imaginary * across;
    psi[2 * i + 1] = real * across + imaginary * along;
  }
}

static void decay(condensate *self, double time) {
  const float *potential = self->potential;
  float *psi = self->psi, g = (float)self->problem.g, rate = (float)-time;
  int64_t points = self->solver.plane->points;
#pragma omp simd
  for (int64_t i = 0; i < points; i++) {
    float kept = ac_exp_float(rate * (potential[i] + g * (psi[2 * i] * psi[2 * i] + psi[2 * i + 1] * psi[2 * i + 1])));
    psi[2 * i] *= kept;
    psi[2 * i + 1] *= kept;
  }
}

static void normalize(condensate *self) {
  const ac_plane *plane = self->solver.plane;
  float *psi = self->psi;
  int64_t size = 2 * plane->points;
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < size; i++) sum += (double)psi[i] * psi[i];
  float scale = (float)(1 / sqrt(sum * plane->cell[0] * plane->cell[1]));
#pragma omp simd
  for (int64_t i = 0; i < size; i++) psi[i] *= scale;
}

static void apply_kinetic(condensate *self) {
  const ac_plane *plane = self->solver.plane;
  ac_plane_transform(plane, AC_TO_MODES, self->psi);
  multiply(self->psi, self->kinetic, plane->points);
  ac_plane_transform(plane, AC_TO_POINTS, self->psi);
}

static void apply_shear(const condensate *self, int axis, float *values) {
  const ac_plane *plane = self->solver.plane;
  ac_plane_transform_axis(plane, AC_TO_MODES, axis, values);
  multiply(values, self->shear[axis], plane->points);
  ac_plane_transform_axis(plane, AC_TO_POINTS, axis, values);
}

// Applies 1 + Omega Lz step / 2.
static void favour_rotation(condensate *self) {
  int64_t size = 2 * self->solver.plane->points;
  float *psi = self->psi, *first = self->slope[0], *second = self->slope[1];
  for (int axis = 0; axis < 2; axis++)
    apply_shear(self, axis, memcpy(self->slope[axis], psi, (size_t)size * sizeof(float)));
#pragma omp simd
  for (int64_t i = 0; i < size; i++) psi[i] += first[i] + second[i];
}

bool ac_gross_pitaevskii_relax(ac_solver *solver, int64_t steps, double step) {
  condensate *self = (condensate *)solver;
  bool rotates = self->problem.omega != 0;
  set_factors(self, -step);
  set_potential(self, solver->time);
  for (int64_t i = 0; i < steps; i++) {
    if (!ac_may_continue("simulation")) return false;
    decay(self, step / 2);
    if (rotates) favour_rotation(self);
    apply_kinetic(self);
    if (rotates) favour_rotation(self);
    decay(self, step / 2);
    normalize(self);
  }
  return true;
}

// Splitting resonates once a step turns the fastest mode by pi, which only fine grids come near.
static double longest_step(ac_solver *solver) {
  const double *cell = solver->plane->cell;
  bool cuts = ((condensate *)solver)->problem.omega == 0;
  return fmin(0.005, cuts ? pow(fmax(cell[0], cell[1]), 2) : pow(fmin(cell[0], cell[1]), 2) / 4);
}

// The shears are mirrored about the kinetic part, which keeps the step of second order.
static void take_step(ac_solver *solver, double step) {
  condensate *self = (condensate *)solver;
  bool rotates = self->problem.omega != 0;
  set_factors(self, step);
  set_potential(self, solver->time + step / 2);
  turn_phase(self, step / 2);
  for (int axis = 0; rotates && axis < 2; axis++) apply_shear(self, axis, self->psi);
  apply_kinetic(self);
  for (int axis = 1; rotates && axis >= 0; axis--) apply_shear(self, axis, self->psi);
  turn_phase(self, step / 2);
  normalize(self);
}

static void write_frame(ac_solver *solver, float *frame) {
  const float *psi = ((condensate *)solver)->psi;
  for (int64_t i = 0; i < solver->plane->points; i++, psi += 2, frame += FIELDS) {
    frame[0] = psi[0] * psi[0] + psi[1] * psi[1];
    frame[1] = psi[0];
    frame[2] = psi[1];
  }
}

ac_solver *ac_gross_pitaevskii_new(ac_plane *plane, ac_gross_pitaevskii_problem problem, const float *trap,
                                   const float *psi) {
  condensate *self = ac_solver_new(
      sizeof *self,
      (ac_solver){.channels = FIELDS, .longest_step = longest_step, .step = take_step, .write = write_frame}, plane);
  if (!self) return NULL;
  int64_t points = plane->points;
  if (!ac_plane_arrays(self, &self->trap, 1, points) || !ac_plane_arrays(self, &self->potential, 1, points) ||
      !ac_plane_arrays(self, &self->beam, 1, plane->size[1]) || !ac_plane_arrays(self, &self->psi, 1, 2 * points) ||
      !ac_plane_arrays(self, self->slope, 2, 2 * points) || !ac_plane_arrays(self, &self->kinetic, 1, 2 * points) ||
      !ac_plane_arrays(self, self->shear, 2, 2 * points))
    return NULL;
  self->problem = problem;
  for (int i = 0; i < plane->size[1]; i++)
    self->beam[i] = (float)exp(-fmin(pow(ac_plane_position(plane, 1, i) / problem.laser.width, 2), 30));
  memcpy(self->trap, trap, (size_t)points * sizeof(float));
  memcpy(self->psi, psi, 2 * (size_t)points * sizeof(float));
  normalize(self);
  return &self->solver;
}

static const char *const variant_names[] = {"wake", "lattice", NULL};
static const struct {
  ac_range parameters[PARAMETERS];
  double spin_up, roughness, relax_step;
  int64_t relax_steps;
} variants[] = {
    {.parameters = {[G] = {.low = 80, .high = 200},
                    [WIDTH] = {.low = 1.5, .high = 2},
                    [BOX] = {.low = 0.002, .high = 0.002},
                    [ANISOTROPY] = {.low = 1, .high = 1},
                    [STRENGTH] = {.low = 3, .high = 8},
                    [SPEED] = {.low = 0.5, .high = 2},
                    [LASER_WIDTH] = {.low = 0.8, .high = 2.5},
                    [REACH] = {.low = 2, .high = 3}},
     .spin_up = 1.55,
     .roughness = 1e-3,
     .relax_step = 0.01,
     .relax_steps = 4000},
    {.parameters = {[G] = {.low = 100, .high = 800},
                    [WIDTH] = {.low = 1, .high = 1},
                    [NOISE] = {.low = 0.05, .high = 0.05},
                    [BOX] = {.low = 0.0039, .high = 0.0039},
                    [ANISOTROPY] = {.low = 1, .high = 1.15},
                    [OMEGA] = {.low = 0.65, .high = 1.25},
                    [LASER_WIDTH] = {.low = 1, .high = 1}},
     .spin_up = 0.05,
     .roughness = 1,
     .relax_step = 0.05,
     .relax_steps = 8000},
};

static double number_or(const ac_value *options, const char *key, double fallback) {
  return ac_value_get(options, key) ? ac_get_number(options, key) : fallback;
}

static ac_solver *draw_condensate(const ac_simulation *simulation) {
  ac_plane *plane = ac_solver_plane(simulation, AC_PLANE_COMPLEX, length);
  if (!plane) return NULL;
  const float *drawn = simulation->scalars;
  float *psi = simulation->frames, *trap = psi + 2 * plane->points;
  double radius = pow(drawn[BOX], -0.25);
  ac_plane_noise(ac_stream_named(simulation->stream, "start"), 2 * plane->points, psi);
  for (int64_t i = 0; i < plane->points; i++) {
    double x = ac_plane_position(plane, 0, i / plane->size[1]), y = ac_plane_position(plane, 1, i % plane->size[1]);
    trap[i] = (float)(200 / (1 + exp(fmin((radius - hypot(x, y / drawn[ANISOTROPY])) / 0.15, 40))));
    psi[2 * i] = drawn[NOISE] * psi[2 * i] + (float)exp(-(x * x + y * y) / (2 * drawn[WIDTH] * drawn[WIDTH]));
    psi[2 * i + 1] *= drawn[NOISE];
  }
  ac_gross_pitaevskii_problem problem = {
      drawn[G],
      drawn[OMEGA],
      {.strength = drawn[STRENGTH], .speed = drawn[SPEED], .width = drawn[LASER_WIDTH], .reach = drawn[REACH]}};
  return ac_gross_pitaevskii_new(plane, problem, trap, psi);
}

// The share of the density's variance that lies above 0.8 of the Nyquist frequency.
static double roughness_of(condensate *self, const float *frame) {
  const ac_plane *plane = self->solver.plane;
  float *modes = self->slope[0];
  for (int64_t i = 0; i < plane->points; i++) {
    modes[2 * i] = frame[i * FIELDS];
    modes[2 * i + 1] = 0;
  }
  ac_plane_transform(plane, AC_TO_MODES, modes);
  double limit = 0.8 * M_PI / fmax(plane->cell[0], plane->cell[1]), all = 0, high = 0;
  for (int64_t i = 1; i < plane->points; i++) {
    double power = pow(modes[2 * i], 2) + pow(modes[2 * i + 1], 2);
    all += power;
    if (plane->square[i] > limit * limit) high += power;
  }
  return high / all;
}

static ac_simulation_outcome check_roughness(ac_solver *solver, const ac_simulation *simulation, double limit) {
  enum { LAST_FRAMES = 12, ATTEMPTS = 50 }; // each attempt costs a whole run
  for (int64_t i = AC_MAX(0, simulation->frame_count - LAST_FRAMES); i < simulation->frame_count; i++) {
    double roughness = roughness_of((condensate *)solver, simulation->frames + i * solver->plane->points * FIELDS);
    if (!(roughness > limit)) continue;
    ac_error_set(
        AC_REFUSED,
        "simulator.roughness: draw after draw is too rough, with %.2g of the density's variance at the scale of "
        "the grid; raise simulator.grid, stir more gently, or set simulator.roughness = 1 to keep every run",
        roughness);
    return simulation->attempt + 1 < ATTEMPTS ? AC_SIMULATION_REDRAW : AC_SIMULATION_FAILED;
  }
  return AC_SIMULATION_KEPT;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  const ac_value *options = simulation->options;
  int variant = ac_names_find(AC_NAMES(variant_names, AC_COUNT(variants)), ac_get_string(options, "variant"));
  ac_parameters_draw(simulator, simulation, variants[variant].parameters);
  ac_solver *solver = draw_condensate(simulation);
  int64_t relax_steps = (int64_t)number_or(options, "relax_steps", (double)variants[variant].relax_steps);
  if (!solver || !ac_gross_pitaevskii_relax(solver, relax_steps, variants[variant].relax_step))
    return AC_SIMULATION_FAILED;
  ac_simulation_outcome outcome =
      ac_solver_record(solver, simulation, number_or(options, "spin_up", variants[variant].spin_up));
  if (outcome != AC_SIMULATION_KEPT) return outcome;
  // On a coarse grid even the box's edge is rough.
  bool coarse = AC_MIN(simulation->grid[0], simulation->grid[1]) < 64;
  return check_roughness(solver, simulation, number_or(options, "roughness", coarse ? 1 : variants[variant].roughness));
}

static const char asymmetry[] = "{\"reason\": \"the box, the laser and any rotation are fixed in space\", "
                                "\"flip\": [\"x\", \"y\"], \"roll\": [\"x\", \"y\"], \"rotate\": [\"x\", \"y\"]}";

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  static ac_field fields[FIELDS] = {{.name = "density", .long_name = "squared magnitude of the wave function"},
                                    {.name = "real", .long_name = "real part of the wave function"},
                                    {.name = "imag", .long_name = "imaginary part of the wave function"}};
  *system = (ac_system){.rank = 2,
                        .axes = {{"x", -length / 2, length}, {"y", -length / 2, length}},
                        .fields = {fields, FIELDS},
                        .frame_spacing = ac_get_number(options, "frame_spacing"),
                        .has_boundary = true,
                        .boundary = AC_BOUNDARY_PERIODIC,
                        .asymmetry = asymmetry};
  return ac_parameters_describe(simulator, system);
}

static const ac_option schema[] = {
    AC_SOLVER_OPTIONS("0.05", NULL),
    {.name = "variant",
     .type = AC_OPTION_STRING,
     .fallback = "\"wake\"",
     .help = "a laser's wake or a vortex lattice; sets the defaults that are not shown",
     .choices = variant_names},
    AC_PARAMETER("g", NULL, "strength of the repulsion", AC_RANGE(0, 1e4)),
    AC_PARAMETER("width", NULL, "width of the cloud before it relaxes", AC_RANGE(0.2, 100)),
    AC_PARAMETER("noise", NULL, "noise on the cloud before it relaxes", AC_RANGE(0, 10)),
    AC_PARAMETER("box_param", NULL, "the box's radius to the power -4", AC_RANGE(1e-6, 1)),
    AC_PARAMETER("box_anisotropy", NULL, "the box's extent along y over that along x", AC_RANGE(0.1, 10)),
    AC_PARAMETER("omega", NULL, "rate at which the frame rotates", AC_RANGE(-5, 5)),
    AC_PARAMETER("laser_strength", NULL, "height of the laser's potential", AC_RANGE(0, 200)),
    AC_PARAMETER("laser_speed", NULL, "angular frequency of the laser's sweep", AC_RANGE(0, 100)),
    AC_PARAMETER("laser_width", NULL, "radius of the laser's spot", AC_RANGE(0.01, 100)),
    AC_PARAMETER("laser_reach", NULL, "amplitude of the laser's sweep", AC_RANGE(0, 5)),
    {.name = "relax_steps",
     .type = AC_OPTION_INTEGER,
     .help = "steps in imaginary time that prepare the start",
     AC_RANGE(0, 1e7)},
    {.name = "roughness",
     .type = AC_OPTION_NUMBER,
     .help = "share of the density's variance near the grid's scale above which a run is redrawn",
     .range = {.low = 0, .high = 1, .low_open = true}},
    {0},
};

static const ac_simulator gross_pitaevskii = {
    .component = {.name = "gross_pitaevskii",
                  .kind = "simulator",
                  .help = "a stirred or rotating Bose-Einstein condensate",
                  .options = schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(gross_pitaevskii)
