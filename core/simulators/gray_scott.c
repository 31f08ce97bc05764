// Gray-Scott reaction-diffusion, by a Fourier method with the two-thirds rule and Cox and Matthews' ETDRK4.
// Diffusion is integrated exactly; the reaction is the scheme's non-linear part.
#include "core/simulators/gray_scott.h"

#include "core/base/log.h"
#include "core/simulators/plane.h"
#include "core/simulators/runge_kutta.h"
#include "core/simulators/simulator.h"

struct ac_gray_scott {
  ac_gray_scott_problem problem;
  ac_plane *plane;
  ac_runge_kutta scheme; // on u's modes, then v's
  double step;           // that the scheme is prepared for
  float *field[2];
};

static void to_fields(ac_gray_scott *solver, const float *modes) {
  for (int64_t channel = 0; channel < 2; channel++)
    ac_plane_to_field(solver->plane, modes + channel * 2 * solver->plane->modes, solver->field[channel]);
}

// Only u v^2 needs the grid, and both equations share it: three transforms rather than four.
static void react(void *system, const float *modes, float *reaction) {
  ac_gray_scott *solver = system;
  int64_t points = solver->plane->points, size = 2 * solver->plane->modes;
  to_fields(solver, modes);
  float *u = solver->field[0], scale = 1 / (float)points;
  const float *v = solver->field[1];
#pragma omp simd
  for (int64_t i = 0; i < points; i++) u[i] *= v[i] * v[i] * scale;
  ac_plane_to_modes(solver->plane, u, 1, reaction);

  float feed = (float)solver->problem.feed, loss = (float)(solver->problem.feed + solver->problem.kill);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) {
    float product = reaction[i];
    reaction[i] = -product - feed * modes[i];
    reaction[size + i] = product - loss * modes[size + i];
  }
  reaction[0] += feed;
}

ac_gray_scott *ac_gray_scott_new(ac_gray_scott_problem problem, const float *state) {
  ac_gray_scott *solver = ac_object_new(sizeof *solver, NULL);
  ac_plane *plane = ac_hold(solver, ac_plane_new(AC_PLANE_REAL, problem.grid[0], problem.grid[1], problem.length));
  if (!plane || !ac_runge_kutta_init(&solver->scheme, solver, react, 4 * plane->modes, true) ||
      !ac_plane_arrays(solver, solver->field, 2, plane->points))
    return NULL;
  solver->problem = problem;
  solver->plane = plane;
  for (int64_t channel = 0; channel < 2; channel++) {
    for (int64_t i = 0; i < plane->points; i++) solver->field[0][i] = state[2 * i + channel] / (float)plane->points;
    ac_plane_to_modes(plane, solver->field[0], 1, solver->scheme.state + channel * 2 * plane->modes);
  }
  return solver;
}

// Modes beyond the two-thirds rule are not kept.
static void set_weights(ac_gray_scott *solver, double step) {
  int rows = solver->problem.grid[0], columns = solver->problem.grid[1];
  double unit = 2 * M_PI / solver->problem.length;
  int64_t mode = 0;
  for (int channel = 0; channel < 2; channel++)
    for (int row = 0; row < rows; row++)
      for (int n = 0; n <= columns / 2; n++) {
        int m = AC_MIN(row, rows - row);
        double exponent = -step * solver->problem.diffusion[channel] * unit * unit * (m * m + n * n);
        ac_runge_kutta_set_mode(&solver->scheme, mode++, step, exponent, 3 * m <= rows && 3 * n <= columns);
      }
  solver->step = step;
}

void ac_gray_scott_advance(ac_gray_scott *solver, double duration, float *state) {
  int64_t steps = (int64_t)ceil(duration);
  double step = duration / (double)steps;
  if (step != solver->step) set_weights(solver, step);
  for (int64_t i = 0; i < steps; i++) ac_runge_kutta_step_exponential(&solver->scheme);
  to_fields(solver, solver->scheme.state);
  for (int channel = 0; channel < 2; channel++) ac_plane_put(solver->plane, solver->field[channel], channel, 2, state);
}

static const char *const pattern_names[] = {"spirals", "spots", "worms", "maze", "gliders", "bubbles", NULL};
static const struct {
  double feed, kill;
} pattern_rates[] = {{0.018, 0.051}, {0.030, 0.062}, {0.058, 0.065}, {0.029, 0.057}, {0.014, 0.054}, {0.098, 0.057}};

// A Gaussian along one periodic axis, with its nearest images.
static void draw_profile(double centre, double sharpness, double length, int size, double *profile) {
  for (int i = 0; i < size; i++) {
    profile[i] = 0;
    for (int image = -1; image <= 1; image++) {
      double distance = ((double)i / size - centre + image) * length;
      profile[i] += exp(-sharpness * distance * distance);
    }
  }
}

// Writes a sum of random bumps, rescaled to span [0, 1], to one channel of state: [*grid, 2].
static bool draw_bumps(const ac_gray_scott_problem *problem, ac_stream stream, int channel, float *state) {
  int rows = problem->grid[0], columns = problem->grid[1];
  int64_t points = (int64_t)rows * columns;
  double *sum = ac_array_new(points + rows + columns, sizeof *sum);
  if (!sum) return false;
  double *along_x = sum + points, *along_y = along_x + rows;
  // 10 to 100 for each unit of area, so that the start looks the same on a square of any size.
  int count = (int)ceil(floor(10 + 91 * ac_random_uniform(stream, 0)) * problem->length * problem->length);
  for (int bump = 0; bump < count; bump++) {
    ac_stream draws = ac_stream_split(stream, bump);
    double height = 1 + 2 * ac_random_uniform(draws, 0), sharpness = 150 + 150 * ac_random_uniform(draws, 1);
    draw_profile(ac_random_uniform(draws, 2), sharpness, problem->length, rows, along_x);
    draw_profile(ac_random_uniform(draws, 3), sharpness, problem->length, columns, along_y);
    for (int64_t x = 0; x < rows; x++) {
      if (along_x[x] < 1e-12) continue; // most rows, on a large square
      for (int y = 0; y < columns; y++) sum[x * columns + y] += height * along_x[x] * along_y[y];
    }
  }
  double low = INFINITY, high = -INFINITY;
  for (int64_t i = 0; i < points; i++) {
    low = AC_MIN(low, sum[i]);
    high = AC_MAX(high, sum[i]);
  }
  for (int64_t i = 0; i < points; i++) state[2 * i + channel] = (float)((sum[i] - low) / (high - low));
  return true;
}

// False if either field is nearly uniform, or not finite.
static bool has_pattern(const float *state, int64_t points) {
  const double least_deviation = 0.01;
  for (int channel = 0; channel < 2; channel++) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < points; i++) {
      double value = state[2 * i + channel];
      sum += value;
      squares += value * value;
    }
    double mean = sum / (double)points, variance = squares / (double)points - mean * mean;
    if (!(variance >= least_deviation * least_deviation)) return false;
  }
  return true;
}

// Goes in short stretches, to notice a stop request or a dead pattern soon.
static ac_simulation_outcome evolve(ac_gray_scott *solver, double duration, const char *pattern, float *state) {
  const double stretch = 32;
  for (int64_t i = 0; (double)i * stretch < duration; i++) {
    if (!ac_may_continue("simulation")) return AC_SIMULATION_FAILED;
    ac_gray_scott_advance(solver, fmin(stretch, duration - (double)i * stretch), state);
    if (has_pattern(state, solver->plane->points)) continue;
    ac_error_set(AC_REFUSED,
                 "\"%s\" died out or blew up; take it out of simulator.patterns, simulate a shorter time, or set "
                 "simulator.grid to 64 or more points per unit of simulator.length",
                 pattern);
    return AC_SIMULATION_REDRAW;
  }
  return AC_SIMULATION_KEPT;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  (void)simulator;
  const ac_value *options = simulation->options, *patterns = ac_value_get(options, "patterns");
  const char *name = patterns->items[simulation->index % patterns->count]->string;
  int pattern = ac_names_find(AC_NAMES(pattern_names, AC_COUNT(pattern_rates)), name);
  ac_gray_scott_problem problem = {.feed = pattern_rates[pattern].feed,
                                   .kill = pattern_rates[pattern].kill,
                                   .diffusion = {2e-5, 1e-5},
                                   .length = ac_get_number(options, "length"),
                                   .grid = {(int)simulation->grid[0], (int)simulation->grid[1]}};
  const double scalars[] = {problem.feed, problem.kill, problem.diffusion[0], problem.diffusion[1]};
  for (int i = 0; i < AC_COUNT(scalars); i++) simulation->scalars[i] = (float)scalars[i];

  float *frames = simulation->frames;
  int64_t points = simulation->grid[0] * simulation->grid[1];
  for (int channel = 0; channel < 2; channel++)
    if (!draw_bumps(&problem, ac_stream_split(simulation->stream, channel), channel, frames))
      return AC_SIMULATION_FAILED;
  for (int64_t i = 0; i < points; i++) frames[2 * i] = 1 - frames[2 * i];
  ac_gray_scott *solver = ac_gray_scott_new(problem, frames);
  if (!solver) return AC_SIMULATION_FAILED;

  ac_simulation_outcome outcome = evolve(solver, ac_get_number(options, "spin_up"), name, frames);
  for (int64_t frame = 1; outcome == AC_SIMULATION_KEPT && frame < simulation->frame_count; frame++)
    outcome = evolve(solver, ac_get_number(options, "frame_spacing"), name, frames + frame * points * 2);
  return outcome;
}

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  (void)simulator;
  static ac_field fields[] = {{.name = "u", .units = "1", .long_name = "concentration of the substrate"},
                              {.name = "v", .units = "1", .long_name = "concentration of the autocatalyst"}};
  static ac_field scalars[] = {{.name = "F", .long_name = "feed rate"},
                               {.name = "k", .long_name = "kill rate"},
                               {.name = "delta_u", .long_name = "diffusivity of u"},
                               {.name = "delta_v", .long_name = "diffusivity of v"}};
  double length = ac_get_number(options, "length");
  // Periodic in the files that are written, but models are given no boundary codes.
  *system = (ac_system){.rank = 2,
                        .boundary = AC_BOUNDARY_PERIODIC,
                        .axes = {{"x", -length / 2, length}, {"y", -length / 2, length}},
                        .fields = {fields, AC_COUNT(fields)},
                        .scalars = {scalars, AC_COUNT(scalars)},
                        .frame_spacing = ac_get_number(options, "frame_spacing")};
  return true;
}

static const ac_value *check_patterns(const ac_value *patterns, const char *path) {
  if (patterns->count) return patterns;
  return ac_refuse("%s: the list is empty; name at least one of %s", path,
                   ac_names_join(AC_NAMES(pattern_names, AC_COUNT(pattern_rates))));
}

static const ac_option schema[] = {
    AC_SIMULATOR_OPTIONS("321", "64"),
    {.name = "patterns",
     .type = AC_OPTION_STRING,
     .fallback = "[\"spirals\", \"spots\", \"worms\", \"maze\", \"gliders\", \"bubbles\"]",
     .help = "the regimes of F and k, which the trajectories take in turn",
     .list = true,
     .choices = pattern_names,
     .check = check_patterns},
    {.name = "frame_spacing",
     .type = AC_OPTION_NUMBER,
     .fallback = "4",
     .help = "time between frames",
     .range = {.low = 0, .high = 1e4, .low_open = true}},
    {.name = "spin_up",
     .type = AC_OPTION_NUMBER,
     .fallback = "0",
     .help = "time that passes before the first frame",
     AC_RANGE(0, 1e6)},
    {.name = "length",
     .type = AC_OPTION_NUMBER,
     .fallback = "1",
     .help = "side of the periodic square; patterns need about 64 points per unit",
     AC_RANGE(0.1, 16)},
    {0},
};

static const ac_simulator gray_scott = {
    .component = {.name = "gray_scott",
                  .kind = "simulator",
                  .help = "Gray-Scott reaction-diffusion on a periodic square",
                  .options = schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(gray_scott)
