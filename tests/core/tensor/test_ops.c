// Runs the table of op cases, and shows that its checker notices what it is there to notice.
#include <stdio.h>

#include "core/backend/cpu/cpu.h"
#include "core/check/cases.h"
#include "tests/support/test.h"

// The first error of a check on the CPU with another table of kernels, or NULL.
static const char *error_with(const ac_backend *backend, const ac_case_table *table) {
  const ac_backend *usual = ac_cpu()->backend;
  ac_cpu()->backend = backend;
  bool ok = ac_case_table_check(table, ac_cpu());
  ac_cpu()->backend = usual;
  return ok ? NULL : ac_phrase("%s", ac_error_message());
}

static ac_case_table *cases_named(const char *prefix) {
  ac_case_table *all = ac_case_table_new(), *some = ac_object_new(sizeof *some, NULL);
  OK(all && some);
  for (int i = 0; i < all->count; i++)
    if (strncmp(all->cases[i]->name, prefix, strlen(prefix)) == 0) ac_case_add(some, all->cases[i]);
  ck_assert_int_gt(some->count, 0);
  return some;
}

TEST(every_case_passes_and_every_op_has_one_with_each_instruction_set) {
  static const char *const sets[] = {"baseline", "avx2", "avx512"};
  const ac_case_table *table = ac_case_table_new();
  OK(table);
  OK(ac_cpu_backend("baseline"));
  for (int i = 0; i < AC_COUNT(sets); i++) {
    const ac_backend *backend = ac_cpu_backend(sets[i]);
    if (!backend) {
      printf("%s: not run, since this processor lacks it\n", sets[i]);
      continue;
    }
    const char *error = error_with(backend, table);
    ck_assert_msg(!error, "with %s: %s", sets[i], error);
    printf("%s: %d cases passed\n", sets[i], table->count);
  }
}

TEST(names_tell_cases_apart) {
  const ac_case_table *table = ac_case_table_new();
  ac_value *names = ac_value_table();
  for (int i = 0; i < table->count; i++) {
    const char *name = table->cases[i]->name;
    ck_assert_msg(!ac_value_get(names, name), "two cases are called \"%s\"", name);
    OK(ac_value_set(names, name, ac_value_boolean(true)));
  }
}

// A device with memory of its own, as far as the tensors know.
static ac_device *second_device(const ac_backend *backend) {
  static ac_device device = {.name = "second:0", .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  device.backend = backend;
  return &device;
}

TEST(the_table_passes_on_a_device_that_is_not_the_host) {
  OK(ac_case_table_check(ac_case_table_new(), second_device(ac_cpu()->backend)));
}

static bool mix_with_a_wrong_value(ac_device *device, const ac_mix_call *call) {
  bool ok = ac_cpu()->backend->mix_forward(device, call);
  call->y[call->batch * 2 * call->modes * call->outputs - 1] += 0.01f;
  return ok;
}

static bool dense_with_a_wrong_gradient(ac_device *device, const ac_dense_call *call) {
  bool ok = ac_cpu()->backend->dense_backward(device, call);
  if (call->layers[0].gradients[AC_DENSE_WEIGHT]) call->layers[0].gradients[AC_DENSE_WEIGHT][0] = NAN;
  return ok;
}

TEST(a_faulty_kernel_is_caught) {
  static ac_backend faulty;
  faulty = *ac_cpu()->backend;
  faulty.mix_forward = mix_with_a_wrong_value;
  faulty.dense_backward = dense_with_a_wrong_gradient;
  FAILED(ac_case_table_check(cases_named("mix_modes"), second_device(&faulty)), "\": the result is");
  ck_assert(strstr(ac_error_message(), "the case \"mix_modes") && strstr(ac_error_message(), "float32 on second:0"));
  FAILED(ac_case_table_check(cases_named("dense"), second_device(&faulty)), "the gradient of input 2 is nan");
}

// Doubles its input. The first setting spoils its gradient rule.
enum { SOUND, OFF_BY_A_THOUSANDTH, CONJUGATED, LAST_ELEMENT_LOST, OFF_THE_TAPE };

static void twice_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  int fault = *(const int *)node->attributes;
  gradients[0] =
      ac_multiply_number(fault == CONJUGATED ? ac_conj(gradient) : gradient, fault == OFF_BY_A_THOUSANDTH ? 2.002 : 2);
  if (fault == LAST_ELEMENT_LOST) OK(ac_fill(ac_select(gradients[0], 0, gradient->shape.size[0] - 1), 0));
}
static const ac_op twice_op = {{"twice", "op"}, twice_backward};

static ac_tensor *twice(ac_tensor *const *inputs, const int *settings) {
  ac_tensor *out = ac_multiply_number(ac_detach(inputs[0]), 2);
  if (settings[0] == OFF_THE_TAPE) return ac_add(out, inputs[1]);
  return ac_tape_record(&twice_op, out, (ac_recording){inputs, 1, AC_ATTRIBUTES(settings[0])});
}

TEST(a_wrong_gradient_is_caught) {
  ac_case item = {"doubling", twice, AC_INPUTS({AC_SHAPE(7), .is_complex = true})};
  OK(ac_case_check(&item, ac_cpu(), NULL));
  for (item.settings[0] = OFF_BY_A_THOUSANDTH; item.settings[0] <= LAST_ELEMENT_LOST; item.settings[0]++) {
    FAILED(ac_case_check(&item, ac_cpu(), NULL), "the case \"doubling\": the gradient of input 1");
    ck_assert(strstr(ac_error_message(), "finite differences"));
  }
  ac_case large = {.name = "large", .run = twice, AC_INPUTS({AC_SHAPE(20000)}), .settings = {LAST_ELEMENT_LOST}};
  FAILED(ac_case_check(&large, ac_cpu(), NULL), "is 0 at position 19999");
  ac_case detached = {
      .name = "detached", .run = twice, AC_INPUTS({AC_SHAPE(3)}, {AC_SHAPE(3)}), .settings = {OFF_THE_TAPE}};
  FAILED(ac_case_check(&detached, ac_cpu(), NULL), "no gradient reached input 1");
}

TEST(the_checker_reports_ops_and_keeps_the_tape_setting) {
  ac_value *ops = ac_value_table();
  ac_case item = {"doubling", twice, AC_INPUTS({AC_SHAPE(2, 3), .layout = AC_LAYOUT_TRANSPOSED})};
  ac_tape_enable(false);
  bool ok = ac_case_check(&item, ac_cpu(), ops);
  ck_assert(!ac_tape_enable(true));
  OK(ok);
  ck_assert_str_eq(ac_names_join(AC_NAMES(ops->keys, ops->count)), "permute, twice");
  item.inputs[0].shape = AC_SHAPE(3);
  REFUSED(ac_case_check(&item, ac_cpu(), NULL), "[3] has too few axes to be transposed");
}

// This comes last, since an op cannot be unregistered.
TEST(an_op_without_a_case_is_reported) {
  OK(ac_registry_add(&twice_op.component));
  ac_case_table *table = ac_case_table_new();
  FAILED(ac_case_table_check(table, ac_cpu()), "these ops have no case: twice");
  ck_assert_str_eq(ac_error_message(), "these ops have no case: twice");
}
