// The check that `autocast doctor` runs: it passes on a sound device, and finds each fault of an unsound one.
#include "core/check/cases.h"
#include "tests/support/test.h"

TEST(the_checking_device_passes) {
#ifdef __SANITIZE_ADDRESS__
  bool quick = true;
#else
  bool quick = false;
#endif
  OK(ac_device_check(ac_device_open("check"), quick, NULL));
}

static bool shifted_noise(ac_device *device, const ac_normal_call *call) {
  bool ok = ac_cpu()->backend->normal(device, call);
  call->out[call->rows * call->length - 1] += 1e-4f;
  return ok;
}

static bool unweighted_moments(ac_device *device, const ac_moments_call *call) {
  ac_moments_call changed = *call;
  changed.weights = NULL;
  return ac_cpu()->backend->moments(device, &changed);
}

// As a replayed recording would be, if it kept its first arguments.
static bool update_with_a_stale_rate(ac_device *device, const ac_update_call *call) {
  ac_update_call changed = *call;
  if (call->step > 3) changed.rate *= (double)(call->step + 1) / 4;
  return ac_cpu()->backend->update(device, &changed);
}

static bool copy_integers_through_double(ac_device *device, const ac_loop *loop) {
  bool ok = ac_cpu()->backend->copy(device, loop);
  int64_t *first = loop->operands[0].data;
  if (loop->operands[0].dtype == AC_INT64 && *first == INT64_MAX) --*first;
  return ok;
}

static bool reduce_in_float32_only(ac_device *device, const ac_reduce_call *call) {
  ck_assert_int_eq(device->precision, AC_PRECISION_FLOAT32);
  return call->dtype == AC_FLOAT32 ? ac_cpu()->backend->reduce(device, call) : (bool)ac_fail("no float64 here");
}

static const ac_value *note_failed_family(const ac_function *function, const ac_value *arguments) {
  const ac_value *row = arguments->items[0];
  if (ac_value_get(row, "failures")->count)
    OK(ac_value_set((ac_value *)function->identity, ac_get_string(row, "name"), row));
  return row;
}

TEST(every_fault_is_reported_and_the_device_is_left_as_it_was) {
  static ac_backend faulty;
  static ac_device device = {&faulty, "faulty:0", .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  faulty = *ac_cpu()->backend;
  faulty.normal = shifted_noise;
  faulty.moments = unweighted_moments;
  faulty.update = update_with_a_stale_rate;
  faulty.copy = copy_integers_through_double;
  faulty.reduce = reduce_in_float32_only;
  device.precision = AC_PRECISION_TF32;
  ac_value *failed = ac_value_table();
  FAILED(ac_device_check(&device, true, &(ac_function){note_failed_family, failed}), "checks failed on faulty:0");
  ck_assert_str_eq(ac_names_join(AC_NAMES(failed->keys, failed->count)),
                   "casts, float64, moments, normal, repeated_steps");
  ck_assert(ac_get_number(ac_value_get(failed, "normal"), "worst") > 1e-5);
  ck_assert(device.backend == &faulty && device.precision == AC_PRECISION_TF32);
}

static void add_nothing(ac_case_table *table) { (void)table; }

// This comes last, since it replaces a family for good.
TEST(a_kernel_without_a_case_is_reported) {
  static const ac_case_family empty = {{"moments", "device cases"}, add_nothing};
  OK(ac_registry_add(&empty.component));
  FAILED(ac_device_check(ac_device_open("check"), true, NULL), "no case reaches the kernel moments");
}
