// A small training job, and the means to fail each of its allocations in turn. It has noise, cond, two members, an
// unroll of 2, the almost fair CRPS, missing values, a forcing, a diagnostic, a constant field, area weights and
// averaged weights.
#ifndef AC_TESTS_CORE_TRAIN_SHORTAGES_H
#define AC_TESTS_CORE_TRAIN_SHORTAGES_H

#include <stdio.h>

#include "core/data/statistics.h"
#include "core/store/tensor_file.h"
#include "core/train/trainer.h"
#include "tests/core/tensor/tensors.h"
#include "tests/support/checking/checking.h"

static const ac_option job_options[] = {
    {"data", AC_OPTION_TABLE, .members = ac_data_options},
    AC_MODEL_OPTIONS,
    {"train", AC_OPTION_TABLE, .members = ac_train_options},
    {0},
};

typedef struct {
  const ac_value *config, *statistics;
  ac_data *data;
  ac_device *device;
} job;

static inline job job_on(const char *device) {
  ac_tensor *fields = noise(1, AC_SHAPE(3, 4, 3, 4, 3), AC_FLOAT32);
  OK(ac_fill(ac_slice(ac_select(ac_select(fields, 2, 1), 2, 2), -1, 0, 2), NAN));
  ac_value *file = ac_table_put(ac_value_table(), "data", fields);
  file = ac_table_put(file, "constant_fields",
                      ac_broadcast_to(ac_abs(noise(2, AC_SHAPE(3, 4, 2), AC_FLOAT32)), AC_SHAPE(3, 3, 4, 2)));
  OK(ac_tensors_write("data.h5", ac_table_put(file, "constant_scalars", noise(3, AC_SHAPE(3, 1), AC_FLOAT32))));
  const ac_value *given =
      test_json("{'data': {'path': 'data.h5', 'diagnostics': 'field_1', 'forcings': 'field_2', 'weights': 'constant_0',"
                "          'split': {'train': [1, 2], 'valid': [3, 3], 'by': 'trajectory'}},"
                " 'processor': {'type': 'fno', 'modes': [2, 2], 'width': 2, 'layers': 1, 'noise': 2}, 'residual': true,"
                " 'train': {'steps': 4, 'batch_size': 2, 'members': 2, 'unroll': 2, 'loss': 'afcrps', 'clip': 1,"
                "           'ema_decay': 0.5, 'valid_samples': 1}}");
  job j = {ac_options_check(job_options, given, ""), .device = ac_device_open(device)};
  OK(j.config && j.device && (j.data = ac_data_open(ac_value_get(j.config, "data"), NULL)));
  OK((j.statistics = ac_normalization_choose(j.config, j.data->layout, ac_statistics_compute(j.data))));
  return j;
}

static inline ac_trainer *trainer_of(job j) {
  ac_model *model = ac_model_new(j.config, j.data->layout, 5, j.device);
  if (!ac_model_set_statistics(model, j.statistics)) return NULL;
  return ac_trainer_new(model, j.data, ac_value_get(j.config, "train"), 5);
}

// All that a step leaves behind. The gradients are left out: the next step clears them.
typedef struct {
  ac_tensor *slabs[AC_SLAB_AVERAGE + 1];
  int64_t step, updates;
} state;

static inline state state_of(const ac_trainer *trainer) {
  state now = {.step = trainer->step, .updates = trainer->optimizer->call.step};
  for (int i = 0; i < AC_COUNT(now.slabs); i++) OK((now.slabs[i] = ac_clone(trainer->optimizer->slabs[i])));
  return now;
}

static inline void restore(ac_trainer *trainer, const state *saved) {
  for (int i = 0; i < AC_COUNT(saved->slabs); i++) OK(ac_copy_into(trainer->optimizer->slabs[i], saved->slabs[i]));
  trainer->step = saved->step;
  trainer->optimizer->call.step = saved->updates;
}

static inline bool is_in(const ac_trainer *trainer, const state *wanted) {
  bool equal = trainer->step == wanted->step && trainer->optimizer->call.step == wanted->updates;
  for (int i = 0; equal && i < AC_COUNT(wanted->slabs); i++)
    OK(ac_tensors_equal(trainer->optimizer->slabs[i], wanted->slabs[i], &equal));
  return equal;
}

typedef enum { HOST_OBJECTS, DEVICE_MEMORY } resource;

typedef struct {
  resource what;
  ac_device *device;
  int64_t failures; // 1, or so many that memory never comes back
  int64_t granted;  // before the first failure
  int64_t errors;   // a failure may also pass unseen, if it only spoils a phrase for a message that is not needed
  int64_t objects;
  size_t live;
} sweep;

static inline ac_shortage stage(const sweep *s, ac_shortage shortage) {
  if (s->what == HOST_OBJECTS) return ac_object_stage_shortage(shortage);
  ac_shortage previous = ac_checking_controls_of(s->device)->shortage;
  ac_checking_controls_of(s->device)->shortage = shortage;
  return previous;
}

static inline void begin_attempt(sweep *s) {
  s->objects = ac_object_count();
  s->live = ac_devices_usage().live;
  ac_error_clear();
  stage(s, (ac_shortage){s->granted, s->failures});
}

#define REQUIRE(s, condition)                                                                                          \
  if (!(condition))                                                                                                    \
  ck_abort_msg("after %lld allocations, not so: %s (%s)", (long long)(s)->granted, #condition, ac_error_message())

// Returns whether the attempt got as far as the failure.
static inline bool end_attempt(sweep *s, bool ok) {
  bool struck = stage(s, (ac_shortage){0}).failures < s->failures;
  REQUIRE(s, ok || (struck && ac_error_status() == AC_FAILED && strstr(ac_error_message(), "out of memory")));
  s->errors += !ok;
  return struck;
}

static inline void require_no_leak(const sweep *s) {
  REQUIRE(s, ac_object_count() == s->objects && ac_devices_usage().live == s->live);
}

static inline void report(const char *work, const sweep *s, int64_t fewest) {
  printf("%s on %s, short of %s%s: %lld allocations, %lld errors\n", work, s->device->name,
         s->what == HOST_OBJECTS ? "host objects" : "device memory", s->failures > 1 ? " for good" : "",
         (long long)s->granted - 1, (long long)s->errors);
  ck_assert_int_gt(s->errors, fewest);
  if (s->what == DEVICE_MEMORY) ck_assert_int_eq(s->errors, s->granted - 1);
}

// Drops the batch that was read ahead, which would count as a leak.
static inline bool step(ac_trainer *trainer, double *loss) {
  bool ok = ac_trainer_step(trainer, loss, &(double){0});
  if (trainer) ac_assign(&trainer->ahead, NULL);
  return ok;
}

#endif
