// The solvers against autosim's results and against exact solutions, and the simulators that are built on them.
#include <hdf5.h>

#include "core/simulators/systems.h"
#include "tests/support/test.h"

#define KEPT(call) OK((call) == AC_SIMULATION_KEPT)

static ac_source *open_with(const char *type, const char *options) {
  static const ac_option option = {"simulator", AC_OPTION_COMPONENT, .kind = "simulator"};
  return ac_simulator_open(ac_option_check(&option, test_json("{'type': '%s', %s}", type, options), "simulator"));
}

static float *floats(int64_t count) { return ac_array_new(count, sizeof(float)); }

static float *read_frame(ac_source *source, int64_t trajectory, int64_t frame) {
  OK(source);
  float *values = floats(ac_source_points(source) * source->fields.count);
  return ac_source_read(source, trajectory, frame, 1, (int[]){0, 1, 2, 3}, source->fields.count, values) ? values
                                                                                                         : NULL;
}

static double largest_difference(const float *a, const float *b, int64_t count) {
  OK(a && b);
  double largest = 0;
  for (int64_t i = 0; i < count; i++) {
    double difference = fabs((double)a[i] - b[i]);
    if (isnan(difference)) return difference;
    largest = fmax(largest, difference);
  }
  return largest;
}

static float *channel_of(const ac_plane *plane, const float *frame, int channel, int channels) {
  OK(frame);
  float *field;
  OK(ac_plane_arrays((void *)plane, &field, 1, plane->points));
  ac_plane_take(plane, frame, channel, channels, field);
  return field;
}

static double position(const ac_plane *plane, int axis, int64_t point) {
  return ac_plane_position(plane, axis, axis ? point % plane->size[1] : point / plane->size[1]);
}

static float *advance(ac_solver *solver, double duration) {
  OK(solver);
  float *frame = floats(solver->plane->points * solver->channels);
  KEPT(ac_solver_advance(solver, duration, frame));
  return frame;
}

static void check_reference(const char *type, const char *options, double tolerance) {
  ac_source *source = open_with(type, ac_text("'trajectories': 1, 'frames': 2, 'grid': 32, %s", options));
  OK(source);
  int64_t size = ac_source_points(source) * source->fields.count;
  float *expected = floats(4096);
  hid_t file = H5Fopen(test_file("reference/simulators.h5"), H5F_ACC_RDONLY, H5P_DEFAULT);
  for (int frame = 0; frame < 2; frame++) {
    hid_t set = H5Dopen2(file, ac_text("%s/%s", type, frame ? "final" : "initial"), H5P_DEFAULT);
    ck_assert_int_ge(H5Dread(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, expected), 0);
    H5Dclose(set);
    NEAR(largest_difference(read_frame(source, 0, frame), expected, size), 0, tolerance);
  }
  H5Fclose(file);
}

TEST(advection_diffusion_meets_the_reference) {
  check_reference("advection_diffusion", "'nu': 0.005, 'mu': 1.25, 'frame_spacing': 5, 'all_fields': true", 1e-5);
}

TEST(vorticity_keeps_its_mean_and_a_wave_decays) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 15, 20, 10);
  ac_source *source =
      open_with("advection_diffusion", "'trajectories': 1, 'frames': 2, 'grid': [15, 20], 'frame_spacing': 10");
  NEAR(ac_plane_mean(plane, channel_of(plane, read_frame(source, 0, 1), 0, 1)),
       ac_plane_mean(plane, channel_of(plane, read_frame(source, 0, 0), 0, 1)), 3e-8);
  for (int axis = 0; axis < 2; axis++) {
    float *wave = floats(plane->points), *expected = floats(plane->points);
    double k = 2 * M_PI * 3 / 10, h = plane->cell[axis];
    for (int64_t i = 0; i < plane->points; i++) {
      wave[i] = (float)cos(k * position(plane, axis, i));
      expected[i] = (float)(wave[i] * exp(-0.05 * 4 * (2 - 2 * cos(k * h)) / (h * h)));
    }
    NEAR(largest_difference(advance(ac_advection_diffusion_new(plane, 0.05, 1, false, wave), 4), expected,
                            plane->points),
         0, 2e-6);
  }
}

TEST(reaction_diffusion_meets_the_reference) {
  check_reference("reaction_diffusion", "'beta': 1.5, 'd': 0.1, 'frame_spacing': 2", 2e-5);
}

TEST(a_plane_wave_travels_exactly) {
  ac_plane *plane = ac_plane_new(AC_PLANE_COMPLEX, 12, 15, 20);
  double k = 2 * M_PI * 2 / 20, square = 1 - 0.2 * k * k;
  float *waves[2];
  for (int time = 0; time < 2; time++) {
    waves[time] = floats(2 * plane->points);
    for (int64_t i = 0; i < plane->points; i++) {
      double phase = k * position(plane, 1, i) - 1.5 * square * 2 * time;
      waves[time][2 * i] = (float)(sqrt(square) * cos(phase));
      waves[time][2 * i + 1] = (float)(sqrt(square) * sin(phase));
    }
  }
  NEAR(
      largest_difference(advance(ac_reaction_diffusion_new(plane, 1.5, 0.2, waves[0]), 2), waves[1], 2 * plane->points),
      0, 2e-5);
}

TEST(smoke_stays_in_its_range_and_rises) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 24, 24, 32);
  ac_source *source =
      open_with("navier_stokes", "'trajectories': 1, 'frames': 8, 'grid': 24, 'spin_up': 0, 'frame_spacing': 2");
  float *start = channel_of(plane, read_frame(source, 0, 0), 0, 3), low = INFINITY,
        high = ac_plane_largest(plane, start);
  for (int64_t i = 0; i < plane->points; i++) low = fminf(low, start[i]);
  float *early = read_frame(source, 0, 1), *late = read_frame(source, 0, 7);
  double squares = 0, flux = 0;
  bool within = true;
  for (int64_t i = 0; i < plane->points; i++) {
    squares += start[i] * start[i];
    flux += early[3 * i] * early[3 * i + 2];
    within &= late[3 * i] >= low && late[3 * i] <= high;
  }
  NEAR(squares / (double)plane->points, 1, 1e-5);
  ck_assert(within && flux > 10 && late[1] == 0 && late[2] == 0);
}

TEST(uniform_smoke_stays_at_rest) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 12, 15, 32);
  float *state = floats(3 * plane->points);
  for (int64_t i = 0; i < plane->points; i++) state[3 * i] = 0.7f;
  for (int periodic = 0; periodic < 2; periodic++) {
    ac_navier_stokes_problem problem = {
        .buoyancy = 0.5, .nu = 0.01, .diffusivity = 0.01, .periodic = periodic, .anomaly = periodic};
    NEAR(largest_difference(advance(ac_navier_stokes_new(plane, problem, state), 5), state, 3 * plane->points), 0,
         1e-6);
  }
}

TEST(a_uniform_wind_carries_smoke_along) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 32, 24, 32);
  float *state = floats(3 * plane->points);
  for (int64_t i = 0; i < plane->points; i++) {
    state[3 * i] = position(plane, 0, i) == 0 && i % 24 == 12;
    state[3 * i + 1] = 1;
    state[3 * i + 2] = -0.5f;
  }
  float *moved = advance(ac_navier_stokes_new(plane, (ac_navier_stokes_problem){.periodic = true}, state), 2);
  for (int axis = 0; axis < 2; axis++) {
    double centre = 0;
    for (int64_t i = 0; i < plane->points; i++) centre += moved[3 * i] * position(plane, axis, i);
    NEAR(centre, axis ? -1 : 2, 1e-4);
  }
}

static float *slope_of(ac_plane *plane, const float *frame, int channel, int axis) {
  float *field = channel_of(plane, frame, channel, 3), *modes = floats(2 * plane->modes);
  ac_plane_to_modes(plane, field, 1 / (float)plane->points, modes);
  ac_plane_to_slope(plane, modes, axis, field);
  return field;
}

TEST(periodic_smoke_has_no_divergence) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 24, 20, 32);
  float *frame = read_frame(
      open_with("navier_stokes", "'trajectories': 1, 'frames': 1, 'grid': [24, 20], 'periodic': true"), 0, 0);
  float *along_x = slope_of(plane, frame, 1, 0), *along_y = slope_of(plane, frame, 2, 1);
  ck_assert_double_gt(ac_plane_largest(plane, along_x), 0.01);
  for (int64_t i = 0; i < plane->points; i++) along_x[i] += along_y[i];
  NEAR(ac_plane_largest(plane, along_x), 0, 2e-6);
}

TEST(water_starts_in_balance_and_keeps_its_mass) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 16, 20, 64);
  ac_source *source =
      open_with("shallow_water",
                "'trajectories': 1, 'frames': 2, 'grid': [16, 20], 'spin_up': 0, 'frame_spacing': 10, 'amp': 0.07");
  float *start = read_frame(source, 0, 0), *end = read_frame(source, 0, 1), *geostrophic = slope_of(plane, start, 0, 0);
  for (int64_t i = 0; i < plane->points; i++) geostrophic[i] *= 8 * sqrtf(9.81f);
  NEAR(largest_difference(geostrophic, channel_of(plane, start, 2, 3), plane->points), 0, 1e-5);
  ck_assert_double_gt(largest_difference(start, end, 3 * plane->points), 0.01);
  NEAR(ac_plane_mean(plane, channel_of(plane, end, 0, 3)), ac_plane_mean(plane, channel_of(plane, start, 0, 3)), 2e-8);
}

TEST(level_water_stays_at_rest) {
  ac_source *source =
      open_with("shallow_water", "'trajectories': 1, 'frames': 1, 'grid': 16, 'amp': 0, 'h_mean': 1.25");
  float level[256][3] = {0};
  for (int i = 0; i < 256; i++) level[i][0] = 1.25f;
  NEAR(largest_difference(read_frame(source, 0, 0), (float *)level, 768), 0, 1e-7);
}

// Over a short time, the change of a smooth state is the right-hand side of the equations.
TEST(water_follows_its_equations) {
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 32, 32, 64);
  const double k = 2 * M_PI / 32, time = 2e-3, drag = 0.05, nu = 0.3;
  float *state = floats(3 * plane->points), *expected = floats(3 * plane->points);
  for (int64_t i = 0; i < plane->points; i++) {
    double x = position(plane, 0, i), y = position(plane, 1, i), f = sqrt(9.81) / 8 * (1 + y / 128);
    double h = 1 + 0.1 * sin(k * x) + 0.2 * sin(k * y), h_x = 0.1 * k * cos(k * x), h_y = 0.2 * k * cos(k * y);
    double u = sin(k * (x + y)), u_x = k * cos(k * (x + y)), v = cos(k * (x - y)), v_x = -k * sin(k * (x - y));
    double loss = drag + 2 * nu * k * k;
    const double values[] = {h, u, v},
                 rates[] = {-(h_x * u + h_y * v + h * (u_x - v_x)), f * v - (u + v) * u_x - 9.81 * h_x - loss * u,
                            -f * u - (u - v) * v_x - 9.81 * h_y - loss * v};
    for (int j = 0; j < 3; j++) {
      state[3 * i + j] = (float)values[j];
      expected[3 * i + j] = (float)(values[j] + time * rates[j]);
    }
  }
  float *result = advance(ac_shallow_water_new(plane, (ac_shallow_water_problem){1, drag, nu}, state), time);
  NEAR(largest_difference(result, expected, 3 * plane->points), 0, 5e-6);
}

// A Gaussian cloud at x = 0.5 in a harmonic trap.
static ac_solver *trapped_cloud(ac_gross_pitaevskii_problem problem, double width) {
  ac_plane *plane = ac_plane_new(AC_PLANE_COMPLEX, 32, 32, 12);
  float *trap = floats(plane->points), *psi = floats(2 * plane->points);
  for (int64_t i = 0; i < plane->points; i++) {
    double x = position(plane, 0, i), y = position(plane, 1, i);
    trap[i] = (float)((x * x + y * y) / 2);
    psi[2 * i] = (float)exp(-((x - 0.5) * (x - 0.5) + y * y) / (2 * width * width));
  }
  problem.laser.width = 1;
  return ac_gross_pitaevskii_new(plane, problem, trap, psi);
}

static double centre_of(const ac_plane *plane, const float *frame, int axis) {
  double sum = 0;
  for (int64_t i = 0; i < plane->points; i++) sum += frame[3 * i] * position(plane, axis, i);
  return sum * plane->cell[0] * plane->cell[1];
}

// Seen from a frame that turns from x towards y, the line of the swing turns the other way.
TEST(a_trapped_cloud_swings_whatever_its_repulsion) {
  for (int omega = 0; omega < 2; omega++) {
    ac_solver *solver = trapped_cloud((ac_gross_pitaevskii_problem){20, 0.4 * omega}, 1.4);
    float *frame = advance(solver, 2.5);
    NEAR(centre_of(solver->plane, frame, 0), 0.5 * cos(2.5) * cos(omega), 5e-5);
    NEAR(centre_of(solver->plane, frame, 1), -0.5 * cos(2.5) * sin(omega), 5e-5);
  }
}

// In imaginary time the lowest modes, of angular momentum 0 and 1, part at the rate 1 - Omega.
TEST(relaxation_has_the_same_rotation) {
  ac_solver *solver = trapped_cloud((ac_gross_pitaevskii_problem){.omega = 0.5}, 1);
  OK(ac_gross_pitaevskii_relax(solver, 100, 0.01));
  float *frame = advance(solver, 0);
  NEAR(centre_of(solver->plane, frame, 0), 0.25 * (exp(-0.5) + exp(-1.5)), 1e-3);
  // The peak is at (x, y) = (centre, 0), and its phase grows along y if positive angular momentum is favoured.
  const float *above = frame + (int64_t)3 * (16 * 32 + 17);
  NEAR(atan2f(above[2], above[1]), 0.25 * (exp(-0.5) - exp(-1.5)) * 12 / 32, 1e-3);
}

TEST(rough_runs_are_drawn_again_and_then_refused) {
  const char *common = "'trajectories': 1, 'frames': 1, 'grid': 16, 'relax_steps': 5, 'spin_up': 0";
  OK(read_frame(open_with("gross_pitaevskii", common), 0, 0));
  REFUSED(read_frame(open_with("gross_pitaevskii", ac_text("%s, 'roughness': 1e-15", common)), 0, 0),
          "raise simulator.grid");
}

TEST(variants_set_defaults_that_options_override) {
  ac_source *source =
      open_with("gross_pitaevskii",
                "'variant': 'lattice', 'trajectories': 1, 'frames': 1, 'grid': 16, 'relax_steps': 20, 'g': 50");
  float scalars[10];
  OK(ac_source_read_scalars(source, 0, scalars));
  ck_assert_str_eq(source->scalars.items[5].name, "omega");
  ck_assert(scalars[0] == 50 && scalars[5] >= 0.65 && scalars[5] <= 1.25 && scalars[6] == 0);
  ac_plane *plane = ac_plane_new(AC_PLANE_REAL, 16, 16, 10);
  NEAR(100 * ac_plane_mean(plane, channel_of(plane, read_frame(source, 0, 0), 0, 3)), 1, 1e-6);
}

TEST(parameters_form_a_latin_hypercube) {
  enum { COUNT = 16 };
  ac_source *source = open_with("reaction_diffusion", "'trajectories': 16, 'frames': 1, 'grid': 4, 'd': [1, 2]");
  int seen[2][COUNT] = {0}, alike = 0;
  for (int i = 0; i < COUNT; i++) {
    float scalars[2];
    OK(ac_source_read_scalars(source, i, scalars));
    int strata[] = {(int)((scalars[0] - 1) * COUNT), (int)((scalars[1] - 1) * COUNT)};
    for (int j = 0; j < 2; j++) ck_assert(strata[j] >= 0 && strata[j] < COUNT && !seen[j][strata[j]]++);
    alike += strata[0] == strata[1];
  }
  ck_assert_int_lt(alike, COUNT / 2);
}

TEST(systems_name_their_vectors_and_boundaries) {
  ac_source *vortex = open_with("advection_diffusion", "'all_fields': true"),
            *smoke = open_with("navier_stokes", "'seed': 1");
  ck_assert_str_eq(vortex->vectors->items[0]->items[0]->string, "v");
  ck_assert_str_eq(smoke->vectors->items[0]->items[0]->string, "u");
  ck_assert(vortex->grid->states_boundary && vortex->grid->axes[1].ends[1] == AC_BOUNDARY_PERIODIC);
  ck_assert(smoke->grid->states_boundary && smoke->grid->axes[1].ends[1] == AC_BOUNDARY_WALL);
  ck_assert(!open_with("advection_diffusion", "'seed': 1")->vectors &&
            !open_with("reaction_diffusion", "'seed': 1")->vectors);
  ck_assert(!open_with("gray_scott", "'seed': 1")->grid->states_boundary);
}

TEST(bad_parameters_are_refused) {
  REFUSED(open_with("reaction_diffusion", "'beta': [2, 1]"), "simulator.beta: expected one number, or the lowest");
  REFUSED(open_with("reaction_diffusion", "'beta': []"), "simulator.beta: expected one number");
  REFUSED(open_with("reaction_diffusion", "'beta': [1, 2, 3]"), "simulator.beta: expected one number");
  REFUSED(open_with("shallow_water", "'nu': -1"), "simulator.nu");
  REFUSED(read_frame(open_with("navier_stokes", "'grid': 4, 'noise_scale': 1"), 0, 0), "too fine for the grid");
}
