// How often the host waits for the device: never inside a training step, a rollout's lead or a scored lead.
#include "core/base/file.h"
#include "core/score/evaluate.h"
#include "tests/core/train/shortages.h"

typedef struct {
  int64_t waits, uploads;
} traffic;

// Since the last call.
static traffic count_traffic(const ac_device *device) {
  ac_checking_controls *controls = ac_checking_controls_of(device);
  traffic counted = {controls->waits, controls->uploads};
  controls->waits = controls->uploads = 0;
  return counted;
}

TEST(a_training_step_waits_once_at_its_end_with_the_next_batch_sent) {
  job j = job_on("check");
  ac_trainer *trainer = trainer_of(j), *plain = trainer_of(j);
  OK(trainer && plain);
  for (int i = 0; i < 4; i++) {
    double loss = 0, expected = 0;
    OK(step(plain, &expected)); // which reads each batch when it is needed
    count_traffic(j.device);
    OK(ac_trainer_step(trainer, &loss, &(double){0}));
    traffic counted = count_traffic(j.device);
    ck_assert_int_eq(counted.waits, 1);
    ck_assert_int_eq(ac_checking_controls_of(j.device)->queued, 0); // so nothing came after the wait
    ck_assert(loss == expected && !trainer->ahead == (i == 3));
    // Eight arrays of a batch, which the last step has no need to send, and the noise's keys for two calls.
    if (i > 0) ck_assert_int_eq(counted.uploads, i < 3 ? 8 + 2 : 2);
  }
}

TEST(muon_groups_field_weights_and_the_spectral_loss_add_no_wait) {
  job j = job_on("check");
  const ac_value *given = test_json("{'steps': 4, 'clip': 1, 'loss': 'spectral', 'field_weights': 'tendency',"
                                    " 'optimizer': {'type': 'muon', 'groups': {'processor.lifting': {'lr': 0.1}}}}");
  ac_model *model = ac_model_new(j.config, j.data->layout, 5, j.device);
  OK(ac_model_set_statistics(model, j.statistics));
  ac_trainer *trainer = ac_trainer_new(model, j.data, ac_options_check(ac_train_options, given, "train"), 5);
  double loss = 0, rate = 0;
  OK(ac_trainer_step(trainer, &loss, &rate)); // measures the tendencies
  count_traffic(j.device);
  OK(ac_trainer_step(trainer, &loss, &rate));
  ck_assert_int_eq(count_traffic(j.device).waits, 1);
}

enum { LEADS = 40 };

static job long_job(void) {
  ac_tensor *fields = noise(1, AC_SHAPE(2, LEADS + 1, 4, 1), AC_FLOAT32);
  OK(ac_tensors_write("long.h5", ac_table_put(ac_value_table(), "data", fields)));
  const ac_value *given =
      test_json("{'data': {'path': 'long.h5', 'split': {'train': [1, 1], 'test': [2, 2]}},"
                " 'processor': {'type': 'fno', 'modes': [2], 'width': 2, 'layers': 1, 'noise': 2}}");
  job j = {ac_options_check(job_options, given, ""), .device = ac_device_open("check")};
  OK(j.config && j.device && (j.data = ac_data_open(ac_value_get(j.config, "data"), NULL)));
  OK((j.statistics = ac_normalization_choose(j.config, j.data->layout, ac_statistics_compute(j.data))));
  return j;
}

static ac_model *model_on(job j, ac_device *device) {
  ac_model *model = ac_model_new(j.config, j.data->layout, 5, device);
  OK(ac_model_set_statistics(model, j.statistics));
  return model;
}

TEST(a_lead_of_a_rollout_does_not_wait) {
  job j = long_job();
  const ac_batch *batch = ac_data_batch(j.data, &(ac_start){0, 0}, 1, 0, j.device);
  ac_rollout *rollout = ac_rollout_new(model_on(j, j.device), batch, (ac_rollout_options){.members = 2});
  OK(ac_rollout_next(rollout)); // sends the processor's tables
  count_traffic(j.device);
  for (int lead = 0; lead < 3; lead++) {
    OK(ac_rollout_next(rollout));
    traffic counted = count_traffic(j.device);
    ck_assert_int_eq(counted.waits, 0);
    ck_assert_int_eq(counted.uploads, 1); // the noise's keys
  }
}

TEST(given_starts_spare_a_download_and_give_the_same_noise) {
  job j = long_job();
  ac_model *model = model_on(j, j.device);
  const ac_start starts[] = {{1, 3}, {0, 7}};
  const ac_batch *batch = ac_data_batch(j.data, starts, 2, 0, j.device);
  count_traffic(j.device);
  ac_tensor *told = ac_rollout_next(ac_rollout_new(model, batch, (ac_rollout_options){.members = 2, .starts = starts}));
  ck_assert_int_eq(count_traffic(j.device).waits, 0);
  bool equal = false;
  OK(ac_tensors_equal(told, ac_rollout_next(ac_rollout_new(model, batch, (ac_rollout_options){.members = 2})), &equal));
  ck_assert(equal);
  OK(ac_tensors_equal(ac_select(told, 1, 0), ac_select(told, 1, 1), &equal));
  ck_assert(!equal);
}

static const char *evaluate_on(job j, ac_device *device) {
  const ac_value *options =
      ac_options_check(ac_evaluate_options, test_json("{'leads': %d, 'members': 2, 'diagnostics': false}", LEADS), "");
  const ac_evaluation *evaluation = ac_evaluation_plan(model_on(j, device), j.data, options, 0);
  count_traffic(j.device);
  OK(ac_evaluation_run(evaluation, "scores.csv", NULL));
  const ac_input *input = ac_input_open("scores.csv");
  char *text = input ? ac_array_new(input->bytes + 1, 1) : NULL;
  OK(text && fread(text, 1, (size_t)input->bytes, input->stream) > 1000);
  return text;
}

// Adds up the forecasts, and fails at lead `fails_at`.
typedef struct {
  double sum;
  int64_t frames, fails_at;
} adder;

static bool add_frame(void *context, ac_ensemble_frame frame) {
  adder *self = context;
  if (frame.lead == self->fails_at) return ac_fail("the node died");
  self->frames++;
  self->sum += *(const float *)ac_to_host(frame.forecast, AC_FLOAT32);
  return true;
}

static bool add_frames(const ac_ensemble *ensemble, adder *self, const ac_progress_file *progress) {
  ac_sink sink = {.context = self, .take = add_frame, .sums = &(ac_sums){&self->sum, 1}, .sum_count = 1};
  return ac_ensemble_run(ensemble, "test", &sink, progress);
}

TEST(an_ensemble_on_a_device_goes_on_from_a_periodic_save) {
  job j = long_job();
  const ac_value *options = ac_options_check(ac_evaluate_options, test_json("{'leads': %d, 'members': 2}", LEADS), "");
  const ac_evaluation *evaluation = ac_evaluation_plan(model_on(j, j.device), j.data, options, 0);
  OK(evaluation);
  adder unbroken = {.fails_at = -1}, broken = {.fails_at = 7}, resumed = {.fails_at = -1};
  ac_progress_file progress = {.path = "progress", .key = "key", .deadline = INFINITY, .save_every = 0};
  OK(add_frames(evaluation->ensemble, &unbroken, NULL));
  FAILED(add_frames(evaluation->ensemble, &broken, &progress), "the node died");
  OK(add_frames(evaluation->ensemble, &resumed, &progress));
  ck_assert(resumed.sum == unbroken.sum && resumed.frames < LEADS && !ac_path_exists("progress"));
}

TEST(scores_are_downloaded_once_in_many_leads) {
  job j = long_job();
  const char *expected = evaluate_on(j, ac_cpu());
  ck_assert(strcmp(evaluate_on(j, j.device), expected) == 0);
  traffic counted = count_traffic(j.device);
  // The model, persistence and the climatology's mean and members, each after 32 leads and at the end; and once each,
  // the climatology itself and which members blew up.
  ck_assert_int_eq(counted.waits, 4 * 2 + 2);
  // The processor's tables, the first batch and its last frame, and the climatology's mean and members; then the
  // truth and the noise's keys for each lead.
  ck_assert_int_eq(counted.uploads, 10 + 2 * LEADS);
}
