// Optimizers, clipping, schedules and averaging against PyTorch's steps.
#include "core/train/optimizer.h"
#include "tests/support/compare.h"

// The settings that optim.h5 was made with. Each group has ema_decay 0.9; the full ones also have clip 1 and a cosine.
static const struct {
  const char *name, *options;
} groups[] = {
    {"adam", "{'type': 'adam', 'lr': 0.01}"},
    {"adam_full", "{'type': 'adam', 'lr': 0.01, 'beta2': 0.99, 'weight_decay': 0.1}"},
    {"adamw", "{'type': 'adamw', 'lr': 0.01, 'weight_decay': 0.1}"},
    {"adamw_full", "{'type': 'adamw', 'lr': 0.01, 'beta2': 0.99, 'weight_decay': 0.1}"},
    {"sgd", "{'type': 'sgd', 'lr': 0.05, 'momentum': 0.9}"},
    {"sgd_full", "{'type': 'sgd', 'lr': 0.05, 'momentum': 0.9, 'weight_decay': 0.1}"},
};

static ac_value *table_of(ac_tensor *a, ac_tensor *b) {
  return ac_table_put(ac_table_put(ac_value_table(), "a", a), "b", b);
}

static ac_tensor *leaf(ac_tensor *x) { return ac_require_grad(ac_clone(x)); }

static ac_tensor *joined(const ac_value *table) {
  return ac_concat(AC_TENSORS(tensor_named(table, "a"), tensor_named(table, "b")), 0);
}

static void check_group(const ac_value *stored, int index, ac_dtype dtype, double tolerance) {
  const char *group = groups[index].name;
  bool full = strstr(group, "_full");
  const ac_value *options = component("optimizer", groups[index].options);
  const ac_value *schedule = component("schedule", full ? "{'type': 'cosine', 'min_ratio': 0.1}" : "'constant'");
  ac_tensor *initial = ac_cast(tensor_named(stored, "initial"), dtype);
  const ac_value *parameters = table_of(leaf(ac_slice(initial, 0, 0, 12)), leaf(ac_slice(initial, 0, 12, 3)));
  ac_optimizer *optimizer = ac_optimizer_new(parameters, options, 0.9);
  for (int step = 0; step < 10; step++) {
    double rate = ac_get_number(options, "lr") * ac_schedule_factor(schedule, full ? 3 : 0, step, 10);
    OK(ac_optimizer_zero_grad(optimizer));
    OK(ac_backward(joined(parameters), ac_cast(ac_select(tensor_named(stored, "gradient"), 0, step), dtype)));
    OK(ac_optimizer_step(optimizer, rate, full ? 1 : 0));
    static const char *const names[] = {"rate", "grad_norm", "param", "ema"};
    ac_tensor *found[] = {ac_full(AC_SCALAR_SHAPE, rate, AC_FLOAT64, ac_cpu()), optimizer->norm, joined(parameters),
                          joined(ac_optimizer_views(optimizer, AC_SLAB_AVERAGE))};
    for (int i = 0; i < AC_COUNT(names); i++) {
      const char *name = ac_text("%s/%s", group, names[i]);
      check_elements(ac_text("%s at step %d", name, step), found[i], ac_select(tensor_named(stored, name), 0, step), 0,
                     tolerance);
    }
  }
}

static void check_groups(void) {
  const ac_value *stored = reference("optim.h5");
  for (int i = 0; i < AC_COUNT(groups); i++) {
    check_group(stored, i, AC_FLOAT64, 1e-12);
    check_group(stored, i, AC_FLOAT32, 2e-6);
  }
}

TEST(every_step_matches_pytorch) { with_each_instruction_set(check_groups); }

TEST(a_cosine_stays_at_its_floor_after_the_horizon) {
  const ac_value *cosine = component("schedule", "{'type': 'cosine', 'min_ratio': 0.2, 'horizon': 4}");
  NEAR(ac_schedule_factor(cosine, 0, 2, 100), 0.6, 1e-15);
  NEAR(ac_schedule_factor(cosine, 0, 7, 100), 0.2, 1e-15);
  NEAR(ac_schedule_factor(component("schedule", "'constant'"), 3, 1, 100), 0.5, 0);
}

static ac_optimizer *descent(const ac_value *parameters, double average_decay) {
  return ac_optimizer_new(parameters, component("optimizer", "'sgd'"), average_decay);
}

static void descend(ac_optimizer *optimizer, ac_tensor *x, ac_tensor *gradient) {
  OK(ac_optimizer_zero_grad(optimizer) && ac_backward(ac_clone(x), gradient) && ac_optimizer_step(optimizer, 1, 0));
}

TEST(a_gradient_that_is_not_finite_changes_nothing) {
  ac_tensor *x = leaf(VECTOR(AC_FLOAT32, 1, 2));
  ac_optimizer *optimizer = descent(table_of(x, leaf(zeros(AC_SHAPE(1)))), 0);
  descend(optimizer, x, VECTOR(AC_FLOAT32, 1, NAN));
  descend(optimizer, x, VECTOR(AC_FLOAT32, INFINITY, 1));
  IS(x, "float32[2] 1 2");
  descend(optimizer, x, VECTOR(AC_FLOAT32, 1, 1));
  IS(x, "float32[2] 0 1");
}

TEST(a_tied_parameter_steps_once) {
  ac_tensor *x = leaf(VECTOR(AC_FLOAT32, 1, 2));
  ac_optimizer *optimizer = descent(table_of(x, x), 0);
  descend(optimizer, x, VECTOR(AC_FLOAT32, 3, 4));
  IS(x, "float32[2] -2 -2");
  IS(optimizer->norm, "float64[] 5");
}

TEST(a_permuted_complex_parameter_keeps_its_elements_in_place) {
  ac_tensor *z = ac_require_grad(ac_move_axis(noise(1, AC_SHAPE(2, 3, 4), AC_COMPLEX64), 0, -1));
  ac_tensor *gradient = noise(2, z->shape, AC_COMPLEX64), *expected = ac_subtract(ac_detach(z), gradient);
  descend(descent(table_of(z, leaf(zeros(AC_SHAPE(1)))), 0), z, gradient);
  SAME(z, expected);
}

TEST(two_optimizers_can_take_turns) {
  ac_tensor *x = leaf(VECTOR(AC_FLOAT32, 10));
  ac_optimizer *optimizers[] = {descent(table_of(x, x), 0), descent(table_of(x, x), 0)};
  for (int turn = 0; turn < 4; turn++) descend(optimizers[turn % 2], x, VECTOR(AC_FLOAT32, 1));
  IS(x, "float32[1] 6");
}

TEST(the_average_swaps_in_and_out) {
  ac_tensor *x = leaf(VECTOR(AC_FLOAT32, 10));
  ac_optimizer *optimizer = descent(table_of(x, x), 0.75);
  for (int step = 0; step < 2; step++) descend(optimizer, x, VECTOR(AC_FLOAT32, 4));
  OK(ac_optimizer_swap_average(optimizer));
  IS(x, "float32[1] 5");
  OK(ac_optimizer_swap_average(optimizer));
  IS(x, "float32[1] 2");
}

TEST(unsuitable_parameters_are_refused) {
  ac_tensor *x = leaf(VECTOR(AC_FLOAT32, 1));
  REFUSED(descent(ac_value_table(), 0), "no parameters");
  REFUSED(descent(table_of(x, zeros(AC_SHAPE(1))), 0), "b has no gradient");
  REFUSED(descent(table_of(x, ac_add(x, x)), 0), "b is the result of an op");
  REFUSED(descent(table_of(x, leaf(VECTOR(AC_FLOAT64, 1))), 0), "b differs from the others in precision");
}
