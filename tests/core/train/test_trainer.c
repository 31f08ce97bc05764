// The trainer: its loss, its memory, and resuming.
#include "core/base/log.h"
#include "core/data/statistics.h"
#include "core/model/checkpoint.h"
#include "core/train/trainer.h"
#include "tests/core/data/series.h"
#include "tests/core/model/models.h"

// Ten frames of a travelling wave in each of three trajectories, with a forcing, a scalar and one missing point.
static void write_waves(void) {
  ac_tensor *frames = zeros(AC_SHAPE(3, 10, 8, 2));
  for (int i = 0; i < ac_tensor_count(frames); i++)
    *element_at(frames, i) = i % 16 == 6 ? NAN : (float)(5 + sin(M_PI / 4 * (i % 16 >> 1) - 0.6 * (i >> 4) + i % 2));
  write_series("waves.h5", frames, NULL, ac_reshape(VECTOR(AC_FLOAT32, 1, 3, 2), AC_SHAPE(3, 1)));
}

static ac_trainer *try_trainer(const char *keys) {
  ac_data *data = data_of("'path': 'waves.h5', 'forcings': 'field_1', 'split': {'train': [1, 2], 'valid': [3, 3]}");
  const ac_value *options = model_options(
      "'processor': {'type': 'fno', 'modes': [4], 'width': 4, 'layers': 1, 'noise': 2}, 'residual': true");
  ac_model *model = ac_model_new(options, data->layout, 1, ac_cpu());
  OK(ac_model_set_statistics(model, ac_normalization_choose(options, data->layout, ac_statistics_compute(data))));
  return ac_trainer_new(model, data, ac_options_check(ac_train_options, test_json("{%s}", keys), "train"), 1);
}

static ac_trainer *trainer_of(const char *keys) {
  ac_trainer *trainer = try_trainer(keys);
  OK(trainer);
  return trainer;
}

static double validation_loss(ac_trainer *trainer) {
  double loss = NAN;
  OK(ac_trainer_validate(trainer, &loss));
  return loss;
}

static void take_steps(ac_trainer *trainer, int count) {
  double loss = 0, rate = 0;
  for (int i = 0; i < count; i++) OK(ac_trainer_step(trainer, &loss, &rate));
}

#define ENSEMBLE                                                                                                       \
  "'batch_size': 3, 'members': 2, 'unroll': 2, 'loss': 'afcrps', 'clip': 1, 'ema_decay': 0.9, "                        \
  "'optimizer': {'type': 'adamw', 'lr': 0.01}"

TEST(five_hundred_steps_learn_and_take_no_more_memory) {
  write_waves();
  ac_trainer *trainer = trainer_of(ENSEMBLE ", 'steps': 512");
  double untrained = validation_loss(trainer);
  take_steps(trainer, 12); // two epochs, each with a short last batch
  ac_pool_usage warm = ac_pool_usage_of(ac_cpu());
  int64_t objects = ac_object_count();
  for (int step = 1; step <= 500; step++) {
    take_steps(trainer, 1);
    if (step % 100 == 0) ck_assert_double_lt(validation_loss(trainer), step < 500 ? untrained : untrained / 2);
    ck_assert_uint_eq(ac_pool_usage_of(ac_cpu()).live, warm.live);
    ck_assert_int_eq(ac_pool_usage_of(ac_cpu()).allocations, warm.allocations);
    ck_assert_int_eq(ac_object_count(), objects);
  }
}

TEST(a_whole_run_leaves_nothing_behind) {
  write_waves();
  size_t live = ac_pool_usage_of(ac_cpu()).live;
  int64_t objects = ac_object_count();
  ac_scope scope = ac_scope_enter();
  OK(ac_scope_finish(scope, ac_trainer_run(trainer_of(ENSEMBLE ", 'steps': 4"), ".", 0, "")));
  ck_assert_uint_eq(ac_pool_usage_of(ac_cpu()).live, live);
  ck_assert_int_eq(ac_object_count(), objects);
}

TEST(the_validation_loss_is_the_normalised_error_of_the_rollout_whatever_the_batches) {
  write_waves();
  ac_trainer *trainer = trainer_of("'steps': 1, 'unroll': 2, 'members': 2, 'batch_size': 8");
  const ac_batch *batch = ac_loader_batch(trainer->validation, 0, 0)->object;
  ac_rollout_options options = {.members = 2, .stream = ac_stream_named(trainer->stream, "valid")};
  ac_tensor *error = ac_subtract(ac_mean(roll_out(trainer->model, batch, options, 2), 2u, false), batch->output_fields);
  error = ac_fill_missing_number(ac_divide(error, tensor_named(trainer->model->statistics, "std")), 0);
  double expected = number_of(ac_mean(ac_multiply(error, error), AC_ALL_AXES, false)) * 8 / 7;
  NEAR(validation_loss(trainer) / expected, 1, 1e-5);
  NEAR(validation_loss(trainer_of("'steps': 1, 'unroll': 2, 'members': 2, 'batch_size': 3")) / expected, 1, 1e-5);
}

static void stop_at_step_five(void *context, const char *task, int64_t done, int64_t total, const char *detail) {
  (void)context, (void)task, (void)total, (void)detail;
  ac_stop_request(done == 5);
}

TEST(a_resumed_run_matches_an_unbroken_one_exactly) {
  write_waves();
  const char *keys = ENSEMBLE ", 'steps': 9, 'validate_every': 4, 'warmup': 2";
  OK(ac_trainer_run(trainer_of(keys), "whole", 0, ""));
  ac_trainer *trainer = trainer_of(keys);
  ac_observer previous = ac_observer_set((ac_observer){.progress = stop_at_step_five});
  ac_trainer_run(trainer, "broken", 0, "");
  ac_observer_set(previous);
  ac_stop_request(false);
  ck_assert_int_eq(ac_error_status(), AC_STOPPED);
  trainer = trainer_of(keys);
  OK(ac_trainer_resume(trainer, "broken"));
  ck_assert_int_eq(trainer->step, 5);
  OK(ac_trainer_run(trainer, "broken", 0, ""));
  static const char *const files[] = {"best", "last"};
  for (int i = 0; i < AC_COUNT(files); i++) {
    const ac_value *whole = ac_tensors_read(ac_text("whole/checkpoints/%s.h5", files[i]), NULL);
    const ac_value *broken = ac_tensors_read(ac_text("broken/checkpoints/%s.h5", files[i]), NULL);
    OK(whole && broken);
    for (int k = 0; k < whole->count; k++) {
      ac_tensor *a = tensor_named(broken, whole->keys[k]), *b = whole->items[k]->object;
      if (strcmp(whole->keys[k], "resume/history") == 0)
        a = ac_slice(a, 1, 0, 5), b = ac_slice(b, 1, 0, 5); // no seconds
      if (ac_tensor_count(b)) check_elements(whole->keys[k], a, b, 0, 0);
    }
  }
}

TEST(a_diverging_run_names_its_step_and_leaves_a_sound_checkpoint) {
  write_waves();
  ac_trainer *trainer = trainer_of("'steps': 50, 'validate_every': 50, 'optimizer': {'type': 'sgd', 'lr': 1e6}");
  FAILED(ac_trainer_run(trainer, ".", 0, ""), "training diverged at step 2");
  ac_model *saved = ac_checkpoint_load("checkpoints/last.h5", ac_cpu());
  OK(saved);
  bool equal = false;
  OK(ac_values_equal(saved->parameters, trainer_of("'steps': 1")->model->parameters, &equal));
  ck_assert(equal);
}

TEST(the_length_is_given_in_steps_or_in_epochs) {
  write_waves();
  ck_assert_int_eq(trainer_of("'epochs': 3, 'batch_size': 4")->steps, 15);
  REFUSED(try_trainer("'epochs': 3, 'steps': 4"), "both steps and epochs");
  REFUSED(try_trainer("'batch_size': 4"), "train.steps: missing");
  REFUSED(try_trainer("'steps': 1, 'unroll': 10"), "a window of 11 frames");
  REFUSED(try_trainer("'steps': 1, 'loss': 'fcrps'"), "train.members");
}

TEST(time_limits_read_as_in_slurm) {
  static const struct {
    const char *text;
    double seconds;
  } limits[] = {{"2:03", 123},      {"1:02:03", 3723}, {"1-2", 93600}, {"1-0:2", 86520},
                {"1-0:0:3", 86403}, {"1:2:3:4", 0},    {"1:", 0},      {"1:2-3", 0}};
  for (int i = 0; i < AC_COUNT(limits); i++)
    NEAR(ac_duration_seconds(ac_value_string(limits[i].text)), limits[i].seconds, 0);
}
