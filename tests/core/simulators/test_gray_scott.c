#include <hdf5.h>
#include <omp.h>

#include "core/simulators/gray_scott.h"
#include "core/simulators/simulator.h"
#include "tests/support/test.h"

static const ac_gray_scott_problem maze = {
    .feed = 0.029, .kill = 0.057, .diffusion = {2e-5, 1e-5}, .length = 0.5, .grid = {32, 32}};
enum { MAZE_POINTS = 32 * 32, MAZE_SIZE = 2 * MAZE_POINTS };

static ac_source *open_with(const char *options) {
  static const ac_option option = {"simulator", AC_OPTION_COMPONENT, .kind = "simulator"};
  return ac_simulator_open(ac_option_check(&option, test_json("{'type': 'gray_scott', %s}", options), "simulator"));
}

static int64_t frame_size(const ac_source *source) {
  return source->grid->axes[0].size * source->grid->axes[1].size * 2;
}

static float *read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count) {
  OK(source);
  float *frames = ac_array_new(count * frame_size(source), sizeof *frames);
  return source->methods->read(source, trajectory, first, count, (int[]){0, 1}, 2, frames) ? frames : NULL;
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

static float *read_reference(const char *name) {
  float *values = ac_array_new(MAZE_SIZE, sizeof *values);
  hid_t file = H5Fopen(test_file("reference/simulators.h5"), H5F_ACC_RDONLY, H5P_DEFAULT);
  hid_t set = H5Dopen2(file, ac_text("gray_scott/%s", name), H5P_DEFAULT);
  ck_assert_int_ge(H5Dread(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), 0);
  H5Dclose(set);
  H5Fclose(file);
  return values;
}

static float *advance(ac_gray_scott_problem problem, const float *state, double duration) {
  ac_gray_scott *solver = ac_gray_scott_new(problem, state);
  OK(solver);
  float *result = ac_array_new((int64_t)problem.grid[0] * problem.grid[1] * 2, sizeof *result);
  ac_gray_scott_advance(solver, duration, result);
  return result;
}

static float *uniform_state(double u) {
  float *state = ac_array_new(MAZE_SIZE, sizeof *state);
  for (int i = 0; i < MAZE_SIZE; i += 2) state[i] = (float)u;
  return state;
}

TEST(meets_the_converged_solution) {
  float *final = advance(maze, read_reference("initial"), 100);
  NEAR(largest_difference(final, read_reference("final_converged"), MAZE_SIZE), 0, 2e-4);
}

TEST(the_unreacted_state_is_steady) {
  NEAR(largest_difference(advance(maze, uniform_state(1), 200), uniform_state(1), MAZE_SIZE), 0, 1e-6);
}

TEST(the_feed_restores_u_at_its_stated_rate) {
  float *expected = uniform_state(1 - 0.75 * exp(-maze.feed * 20.5));
  NEAR(largest_difference(advance(maze, uniform_state(0.25), 20.5), expected, MAZE_SIZE), 0, 1e-6);
}

// On the smaller square, diffusion takes the weights from their series to their closed form.
TEST(a_wave_diffuses_on_an_odd_oblong_grid) {
  enum { ROWS = 15, COLUMNS = 20 };
  const double lengths[] = {0.5, 0.12}, time = 2;
  for (int i = 0; i < AC_COUNT(lengths); i++) {
    ac_gray_scott_problem problem = {
        .feed = 0.03, .kill = 0.06, .diffusion = {2e-5, 1e-5}, .length = lengths[i], .grid = {ROWS, COLUMNS}};
    double decay = exp(-time * (0.03 + 2e-5 * pow(2 * M_PI / lengths[i], 2) * (2 * 2 + 3 * 3)));
    float state[ROWS][COLUMNS][2] = {0}, expected[ROWS][COLUMNS][2] = {0};
    for (int x = 0; x < ROWS; x++)
      for (int y = 0; y < COLUMNS; y++) {
        double wave = 0.2 * sin(2 * M_PI * (-2.0 * x / ROWS + 3.0 * y / COLUMNS));
        state[x][y][0] = (float)(1 + wave);
        expected[x][y][0] = (float)(1 + wave * decay);
      }
    NEAR(largest_difference(advance(problem, (float *)state, time), (float *)expected, sizeof state / sizeof(float)), 0,
         5e-6);
  }
}

TEST(describes_itself) {
  ac_source *source = open_with("'trajectories': 3, 'frames': 5, 'grid': [16, 20], 'frame_spacing': 2.5");
  OK(source);
  ck_assert_str_eq(source->format, "simulator");
  ck_assert_int_eq(source->files->count, 0);
  ck_assert(source->trajectories == 3 && source->lengths[2] == 5 && source->grid->rank == 2);
  ck_assert_str_eq(ac_names_join(AC_FIELD_NAMES(source->fields)), "u, v");
  ck_assert_str_eq(ac_names_join(AC_FIELD_NAMES(source->scalars)), "F, k, delta_u, delta_v");
  ck_assert_str_eq(ac_names_join(AC_NAMES(source->grid->axes, 2)), "x, y");
  ck_assert_str_eq(source->scalars.items[0].units, "");
  ck_assert(source->grid->axes[0].size == 16 && source->grid->axes[1].size == 20);
  NEAR(source->grid->axes[0].coordinates[0], -0.5, 0);
  NEAR(source->grid->axes[1].coordinates[19], 0.45, 1e-15);
  ck_assert(source->timeline.calendar == AC_CALENDAR_NONE && source->timeline.step == 2.5 && !source->times);
  ck_assert_int_eq(open_with("'grid': 24")->grid->axes[1].size, 24);
}

TEST(patterns_are_taken_in_turn) {
  ac_source *source = open_with("'trajectories': 3, 'frames': 1, 'grid': 16, 'patterns': ['worms', 'spirals']");
  const float expected[2][4] = {{0.058F, 0.065F, 2e-5F, 1e-5F}, {0.018F, 0.051F, 2e-5F, 1e-5F}};
  for (int i = 0; i < 3; i++) {
    float scalars[4];
    OK(source->methods->read_scalars(source, i, scalars));
    NEAR(largest_difference(scalars, expected[i % 2], 4), 0, 0);
  }
}

TEST(the_start_spans_zero_to_one_and_every_frame_has_a_pattern) {
  enum { FRAMES = 40 };
  ac_source *source = open_with("'trajectories': 6, 'frames': 40, 'grid': 32, 'length': 0.5, 'frame_spacing': 8");
  for (int trajectory = 0; trajectory < 6; trajectory++)
    for (int channel = 0; channel < 2; channel++)
      for (int frame = 0; frame < FRAMES; frame++) {
        float field[MAZE_POINTS];
        OK(source->methods->read(source, trajectory, frame, 1, &channel, 1, field));
        double low = INFINITY, high = -INFINITY, mean = 0, square = 0;
        for (int i = 0; i < MAZE_POINTS; i++) {
          low = fmin(low, field[i]);
          high = fmax(high, field[i]);
          mean += (double)field[i] / MAZE_POINTS;
          square += (double)field[i] * field[i] / MAZE_POINTS;
        }
        ck_assert_double_ge(sqrt(square - mean * mean), 0.01);
        if (frame == 0) ck_assert(low == 0 && high == 1);
      }
}

TEST(frames_follow_the_solver_after_the_spin_up) {
  const char *common = "'trajectories': 1, 'frames': 3, 'grid': 32, 'length': 0.5, 'patterns': 'maze'";
  float *start = read_frames(open_with(common), 0, 0, 1);
  ac_source *later = open_with(ac_text("%s, 'spin_up': 40, 'frame_spacing': 3", common));
  NEAR(largest_difference(read_frames(later, 0, 0, 1), advance(maze, start, 40), MAZE_SIZE), 0, 0);
  NEAR(largest_difference(read_frames(later, 0, 2, 1), advance(maze, start, 46), MAZE_SIZE), 0, 0);
}

TEST(a_trajectory_depends_on_seed_and_index_alone) {
  const char *common = "'frames': 4, 'grid': 32, 'patterns': 'maze'";
  int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  float *alone = read_frames(open_with(ac_text("%s, 'trajectories': 3", common)), 2, 3, 1);
  omp_set_num_threads(3);
  ac_source *source = open_with(ac_text("%s, 'trajectories': 7", common));
  float *together = read_frames(source, 2, 3, 1);
  omp_set_num_threads(threads);
  NEAR(largest_difference(alone, together, MAZE_SIZE), 0, 0);
  ck_assert_double_gt(largest_difference(alone, read_frames(source, 1, 3, 1), MAZE_SIZE), 0.1);
  ac_source *reseeded = open_with(ac_text("%s, 'trajectories': 3, 'seed': 1", common));
  ck_assert_double_gt(largest_difference(alone, read_frames(reseeded, 2, 3, 1), MAZE_SIZE), 0.1);
}

TEST(bad_options_are_refused) {
  REFUSED(open_with("'patterns': ['spirls']"), "simulator.patterns[1]: unknown choice \"spirls\"; did you mean");
  REFUSED(open_with("'patterns': []"), "simulator.patterns: the list is empty");
  REFUSED(open_with("'grid': [8, 8, 8]"), "simulator.grid: the gray_scott simulator has 2 space axes");
  REFUSED(open_with("'grid': []"), "give one size or 2");
  REFUSED(open_with("'grid': 2"), "simulator.grid: expected an integer from 4");
  REFUSED(open_with("'frames': 0"), "simulator.frames");
  REFUSED(open_with("'frame_spacing': 0"), "simulator.frame_spacing");
  REFUSED(open_with("'spin_up': -1"), "simulator.spin_up");
  REFUSED(open_with("'trajectories': 1e15"), "simulator.trajectories: expected an integer from 1 to");
  REFUSED(open_with("'frames': 1e15"), "lower simulator.frames");
  REFUSED(ac_simulator_share(open_with("'trajectories': 1e5, 'frames': 1e4, 'grid': 64")), "data.simulator_cache");
}

TEST(a_pattern_that_cannot_last_is_refused) {
  ac_source *source = open_with("'trajectories': 2, 'grid': 4, 'length': 0.1, 'patterns': 'gliders', 'spin_up': 5000");
  REFUSED(read_frames(source, 0, 0, 1),
          "trajectory 1 was drawn 500 times and none could be used: \"gliders\" died out");
}

TEST(nothing_leaks) {
  int64_t before = ac_object_count();
  ac_scope scope = ac_scope_enter();
  OK(read_frames(open_with("'trajectories': 3, 'frames': 2, 'grid': 16"), 0, 0, 2));
  ac_scope_leave(scope);
  ck_assert_int_eq(ac_object_count(), before);
}
