// Gray-Scott reaction-diffusion, by a Fourier method with the two-thirds rule and Cox and Matthews' ETDRK4.
// Diffusion is integrated exactly; the reaction is the scheme's non-linear part.
#include "core/data/simulators/gray_scott.h"

#include <fftw3.h>
#include <string.h>

#include "core/base/lock.h"
#include "core/base/log.h"
#include "core/data/simulator.h"

// Each of these is [2, spectrum]: u's modes, then v's. A weight is repeated for the real and imaginary parts, so that
// every loop is a plain run over floats.
enum { STATE, STAGE_A, STAGE, REACTION_1, REACTION_2, REACTION_3, REACTION_4, WEIGHTS };
enum { HALF_DECAY = WEIGHTS, HALF_GAIN, DECAY, GAIN_1, GAIN_23, GAIN_4, SPECTRA };

struct ac_gray_scott {
  ac_gray_scott_problem problem;
  int64_t points, spectrum; // floats in a field, and in its transform
  double step;              // that the weights were made for
  float *spectra[SPECTRA];
  float *field[2], *transformed; // FFTW's operands
  fftwf_plan forward, inverse;
};

static void destroy_solver(void *object) {
  ac_gray_scott *solver = object;
  ac_library_lock(AC_LOCK_FFTW);
  if (solver->forward) fftwf_destroy_plan(solver->forward);
  if (solver->inverse) fftwf_destroy_plan(solver->inverse);
  ac_library_unlock(AC_LOCK_FFTW);
}

// FFTW picks its kernels by alignment, so that must not vary from run to run.
static float *aligned_floats(ac_gray_scott *solver, int64_t count) {
  enum { ALIGNMENT = 64 };
  char *bytes = ac_hold(solver, ac_array_new(count + ALIGNMENT, sizeof(float)));
  return bytes ? (float *)(bytes + -(uintptr_t)bytes % ALIGNMENT) : NULL;
}

ac_gray_scott *ac_gray_scott_new(ac_gray_scott_problem problem, const float *state) {
  ac_gray_scott *solver = ac_object_new(sizeof *solver, destroy_solver);
  if (!solver) return NULL;
  int rows = problem.grid[0], columns = problem.grid[1];
  solver->problem = problem;
  solver->points = (int64_t)rows * columns;
  solver->spectrum = (int64_t)rows * (columns / 2 + 1) * 2;
  for (int i = 0; i < SPECTRA; i++) {
    solver->spectra[i] = aligned_floats(solver, 2 * solver->spectrum);
    if (!solver->spectra[i]) return NULL;
  }
  solver->field[0] = aligned_floats(solver, solver->points);
  solver->field[1] = aligned_floats(solver, solver->points);
  solver->transformed = aligned_floats(solver, solver->spectrum);
  if (!solver->field[0] || !solver->field[1] || !solver->transformed) return NULL;

  fftwf_complex *transformed = (fftwf_complex *)solver->transformed;
  ac_library_lock(AC_LOCK_FFTW);
  solver->forward = fftwf_plan_dft_r2c_2d(rows, columns, solver->field[0], transformed, FFTW_ESTIMATE);
  solver->inverse = fftwf_plan_dft_c2r_2d(rows, columns, transformed, solver->field[0], FFTW_ESTIMATE);
  ac_library_unlock(AC_LOCK_FFTW);
  if (!solver->forward || !solver->inverse) return ac_fail("FFTW cannot transform a %d x %d grid", rows, columns);

  for (int channel = 0; channel < 2; channel++) {
    for (int64_t i = 0; i < solver->points; i++) solver->field[0][i] = state[2 * i + channel] / (float)solver->points;
    fftwf_execute(solver->forward);
    memcpy(solver->spectra[STATE] + channel * solver->spectrum, transformed, solver->spectrum * sizeof(float));
  }
  return solver;
}

// phi_n(z) = sum over j of z^j / (j + n)!. The closed form cancels near 0, where the series is quick.
static double phi(int order, double z) {
  if (fabs(z) < 0.5) {
    double sum = 1;
    for (int j = order + 14; j > order; j--) sum = 1 + sum * z / j;
    for (int j = 2; j <= order; j++) sum /= j;
    return sum;
  }
  double value = exp(z), factorial = 1;
  for (int j = 1; j <= order; j++) {
    value = (value - 1 / factorial) / z;
    factorial *= j;
  }
  return value;
}

// The two-thirds rule is folded in: beyond it, a mode takes no reaction and is gone after one step.
static void set_weights(ac_gray_scott *solver, double step) {
  int rows = solver->problem.grid[0], columns = solver->problem.grid[1];
  double unit = 2 * M_PI / solver->problem.length;
  int64_t at = 0;
  for (int channel = 0; channel < 2; channel++)
    for (int row = 0; row < rows; row++)
      for (int n = 0; n <= columns / 2; n++, at += 2) {
        int m = AC_MIN(row, rows - row);
        double kept = 3 * m <= rows && 3 * n <= columns;
        double z = -step * solver->problem.diffusion[channel] * unit * unit * (m * m + n * n);
        double phi_1 = phi(1, z), phi_2 = phi(2, z), phi_3 = phi(3, z);
        const double weights[SPECTRA] = {
            [HALF_DECAY] = exp(z / 2),
            [HALF_GAIN] = kept * step / 2 * phi(1, z / 2),
            [DECAY] = kept * exp(z),
            [GAIN_1] = kept * step * (phi_1 - 3 * phi_2 + 4 * phi_3),
            [GAIN_23] = kept * step * 2 * (phi_2 - 2 * phi_3),
            [GAIN_4] = kept * step * (4 * phi_3 - phi_2),
        };
        for (int i = WEIGHTS; i < SPECTRA; i++) solver->spectra[i][at] = solver->spectra[i][at + 1] = (float)weights[i];
      }
  solver->step = step;
}

static void to_fields(ac_gray_scott *solver, const float *modes) {
  for (int channel = 0; channel < 2; channel++) {
    // The inverse transform destroys its input.
    memcpy(solver->transformed, modes + channel * solver->spectrum, solver->spectrum * sizeof(float));
    fftwf_execute_dft_c2r(solver->inverse, (fftwf_complex *)solver->transformed, solver->field[channel]);
  }
}

// Only u v^2 needs the grid, and both equations share it: three transforms rather than four.
static void react(ac_gray_scott *solver, const float *modes, float *reaction) {
  to_fields(solver, modes);
  float *u = solver->field[0], scale = 1 / (float)solver->points;
  const float *v = solver->field[1], *product = solver->transformed;
#pragma omp simd
  for (int64_t i = 0; i < solver->points; i++) u[i] *= v[i] * v[i] * scale;
  fftwf_execute(solver->forward);

  int64_t size = solver->spectrum;
  float feed = (float)solver->problem.feed, loss = (float)(solver->problem.feed + solver->problem.kill);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) {
    reaction[i] = -product[i] - feed * modes[i];
    reaction[size + i] = product[i] - loss * modes[size + i];
  }
  reaction[0] += feed;
}

static void take_step(ac_gray_scott *solver) {
  float *const *spectra = solver->spectra;
  float *state = spectra[STATE], *a = spectra[STAGE_A], *stage = spectra[STAGE];
  float *n1 = spectra[REACTION_1], *n2 = spectra[REACTION_2], *n3 = spectra[REACTION_3], *n4 = spectra[REACTION_4];
  const float *half_decay = spectra[HALF_DECAY], *half_gain = spectra[HALF_GAIN], *decay = spectra[DECAY];
  const float *gain_1 = spectra[GAIN_1], *gain_23 = spectra[GAIN_23], *gain_4 = spectra[GAIN_4];
  int64_t size = 2 * solver->spectrum;

  react(solver, state, n1);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) a[i] = half_decay[i] * state[i] + half_gain[i] * n1[i];
  react(solver, a, n2);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) stage[i] = half_decay[i] * state[i] + half_gain[i] * n2[i];
  react(solver, stage, n3);
#pragma omp simd
  for (int64_t i = 0; i < size; i++) stage[i] = half_decay[i] * a[i] + half_gain[i] * (2 * n3[i] - n1[i]);
  react(solver, stage, n4);
#pragma omp simd
  for (int64_t i = 0; i < size; i++)
    state[i] = decay[i] * state[i] + (gain_1[i] * n1[i] + gain_23[i] * (n2[i] + n3[i]) + gain_4[i] * n4[i]);
}

void ac_gray_scott_advance(ac_gray_scott *solver, double duration, float *state) {
  int64_t steps = (int64_t)ceil(duration);
  double step = duration / (double)steps;
  if (step != solver->step) set_weights(solver, step);
  for (int64_t i = 0; i < steps; i++) take_step(solver);
  to_fields(solver, solver->spectra[STATE]);
  for (int64_t i = 0; i < solver->points; i++) {
    state[2 * i] = solver->field[0][i];
    state[2 * i + 1] = solver->field[1][i];
  }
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
    if (has_pattern(state, solver->points)) continue;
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
  static ac_field fields[] = {{"u", "1", "concentration of the substrate"},
                              {"v", "1", "concentration of the autocatalyst"}};
  static ac_field scalars[] = {{"F", .long_name = "feed rate"},
                               {"k", .long_name = "kill rate"},
                               {"delta_u", .long_name = "diffusivity of u"},
                               {"delta_v", .long_name = "diffusivity of v"}};
  double length = ac_get_number(options, "length");
  *system = (ac_system){.rank = 2,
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
    {"patterns", AC_OPTION_STRING, "[\"spirals\", \"spots\", \"worms\", \"maze\", \"gliders\", \"bubbles\"]",
     "the regimes of F and k, which the trajectories take in turn", .list = true, .choices = pattern_names,
     .check = check_patterns},
    {"frame_spacing", AC_OPTION_NUMBER, "4", "time between frames", .range = {0, 1e4, .low_open = true}},
    {"spin_up", AC_OPTION_NUMBER, "0", "time that passes before the first frame", AC_RANGE(0, 1e6)},
    {"length", AC_OPTION_NUMBER, "1", "side of the periodic square; patterns need about 64 points per unit",
     AC_RANGE(0.1, 16)},
    {0},
};

static const ac_simulator gray_scott = {
    {"gray_scott", "simulator", "Gray-Scott reaction-diffusion on a periodic square", schema},
    .describe = describe,
    .run = run,
};
AC_REGISTER(gray_scott)
