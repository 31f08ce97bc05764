// What all simulators share, seen through a system that only counts.
#include <omp.h>
#include <stdatomic.h>

#include "core/base/log.h"
#include "core/simulators/simulator.h"
#include "tests/support/test.h"

enum { TRAJECTORIES = 5, POINTS = 4 };

static atomic_int attempts[TRAJECTORIES], runs_on_workers;

static bool describe(const ac_simulator *simulator, const ac_value *options, ac_system *system) {
  (void)simulator;
  ac_field *fields = ac_array_new(2, sizeof *fields);
  fields[0].name = ac_text("count");
  fields[1].name = ac_text("draw");
  *system = (ac_system){.rank = (int)ac_get_integer(options, "rank"), .axes = {{"x", 0, 1}}, .fields = {fields, 2}};
  return true;
}

static ac_simulation_outcome run(const ac_simulator *simulator, const ac_simulation *simulation) {
  (void)simulator;
  int attempt = ++attempts[simulation->index];
  runs_on_workers += omp_get_thread_num() != 0;
  for (int64_t i = 0; i < simulation->frame_count * POINTS; i++) {
    simulation->frames[2 * i] = (float)(100 * simulation->index + i);
    simulation->frames[2 * i + 1] = (float)ac_random_uniform(simulation->stream, i);
  }
  if (attempt <= ac_get_integer(simulation->options, "unstable")) simulation->frames[1] = NAN;
  if (simulation->index < ac_get_integer(simulation->options, "broken_from")) return AC_SIMULATION_KEPT;
  ac_error_set(AC_FAILED, "broke at %lld", (long long)simulation->index);
  return AC_SIMULATION_FAILED;
}

static const ac_option schema[] = {
    AC_SIMULATOR_OPTIONS("3", "4"),
    {.name = "rank", .type = AC_OPTION_INTEGER, .fallback = "1", .help = "space axes"},
    {.name = "unstable", .type = AC_OPTION_INTEGER, .fallback = "0", .help = "attempts that give NaN"},
    {.name = "broken_from", .type = AC_OPTION_INTEGER, .fallback = "99", .help = "the first trajectory that fails"},
    {0},
};
static const ac_simulator threaded = {
    .component = {.name = "threaded", .kind = "simulator", .help = "counts", .options = schema},
    .serial = false,
    .describe = describe,
    .run = run};
static const ac_simulator serial = {
    .component = {.name = "serial", .kind = "simulator", .help = "counts", .options = schema},
    .serial = true,
    .describe = describe,
    .run = run};
AC_REGISTER(threaded)
AC_REGISTER(serial)

static ac_source *open_with(const char *options) {
  static const ac_option option = {"simulator", AC_OPTION_COMPONENT, .kind = "simulator"};
  for (int i = 0; i < TRAJECTORIES; i++) attempts[i] = 0;
  runs_on_workers = 0;
  omp_set_num_threads(3);
  return ac_simulator_open(ac_option_check(&option, test_json("{'trajectories': 5, %s}", options), "simulator"));
}

// Frame 1 of trajectory 2, with its channels swapped: [POINTS, 2].
static float *read_swapped(ac_source *source) {
  float *frame = ac_array_new(POINTS, 2 * sizeof *frame);
  return source->methods->read(source, 2, 1, 1, (int[]){1, 0}, 2, frame) ? frame : NULL;
}

TEST(trajectories_are_simulated_once_and_on_demand) {
  ac_source *source = open_with("'type': 'threaded'");
  ck_assert_int_eq(attempts[2], 0);
  ck_assert_str_eq(source->fields.items[1].name, "draw");
  ck_assert(!source->methods->read_scalars && !source->methods->read_constants);
  for (int i = 0; i < 2; i++) NEAR(read_swapped(source)[3], 200 + POINTS + 1, 0);
  for (int i = 0; i < TRAJECTORIES; i++) ck_assert_int_eq(attempts[i], 1);
}

TEST(values_that_are_not_finite_are_drawn_again_from_a_new_stream) {
  float first_draw = read_swapped(open_with("'type': 'threaded'"))[0];
  ck_assert_float_ne(read_swapped(open_with("'type': 'threaded', 'unstable': 2"))[0], first_draw);
  ck_assert_int_eq(attempts[2], 3);
  REFUSED(read_swapped(open_with("'type': 'threaded', 'unstable': 500")), "did not stay finite");
}

TEST(the_earliest_failure_reaches_the_caller) {
  FAILED(read_swapped(open_with("'type': 'threaded', 'broken_from': 3")), "broke at 3");
  ck_assert_int_eq(attempts[3], 1);
}

TEST(a_system_without_axes_is_refused) { REFUSED(open_with("'type': 'serial', 'rank': 0"), "1 to 3 space axes"); }

static void stop_after_two(void *last, const char *task, int64_t done, int64_t total, const char *detail) {
  (void)task, (void)total, (void)detail;
  if (done == 2 && *(int64_t *)last < 2) ac_stop_request(true);
  *(int64_t *)last = done;
}

TEST(a_stopped_read_is_carried_on_by_the_next) {
  ac_source *source = open_with("'type': 'serial'");
  int64_t last = 0;
  ac_observer previous = ac_observer_set((ac_observer){.progress = stop_after_two, .context = &last});
  ERROR_WITH(AC_STOPPED, read_swapped(source), "simulation was stopped");
  ck_assert_int_eq(attempts[2], 0);
  ac_stop_request(false);
  OK(read_swapped(source));
  ac_observer_set(previous);
  ck_assert_int_eq(last, TRAJECTORIES);
  for (int i = 0; i < TRAJECTORIES; i++) ck_assert_int_eq(attempts[i], 1);
  ck_assert_int_eq(runs_on_workers, 0);
}
