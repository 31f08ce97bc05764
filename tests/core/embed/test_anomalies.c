// A model of anomalies, as a host program and a device see it.
#include "core/model/preparation.h"
#include "core/run/config.h"
#include "core/store/tensor_file.h"
#include "core/train/trainer.h"
#include "tests/core/embed/saved.h"
#include "tests/support/checking/checking.h"

enum { HOUR = 3600, FRAMES_OF_DATA = 96, POINTS = 4 };

typedef struct {
  const ac_value *config;
  ac_data *data;
  ac_model *model;
} job;

// Four days of an hourly cycle with noise, dated from 1970 on.
static job prepared_on(const char *device) {
  ac_tensor *fields = noise(1, AC_SHAPE(1, FRAMES_OF_DATA, POINTS, 1), AC_FLOAT32);
  for (int i = 0; i < FRAMES_OF_DATA * POINTS; i++)
    ((float *)fields->data)[i] += 4 * sinf((float)i * 2 * (float)M_PI / (24 * POINTS));
  OK(ac_tensors_write("data.h5", ac_table_put(ac_value_table(), "data", fields)));
  const ac_value *given = test_json("{'data': {'path': 'data.h5'}, 'transform': {'field_0': 'anomaly'},"
                                    " 'bounds': {'field_0': [-9, 9]}, 'train': {'steps': 4, 'unroll': 2},"
                                    " 'processor': {'type': 'fno', 'modes': [2], 'width': 2, 'layers': 1}}");
  job j = {.config = ac_options_check(ac_config_options, given, "")};
  OK(j.config);
  j.data = ac_data_open(ac_value_get(j.config, "data"), NULL);
  double *times = ac_array_new(FRAMES_OF_DATA, sizeof *times);
  OK(j.data && times);
  for (int i = 0; i < FRAMES_OF_DATA; i++) times[i] = i * HOUR;
  ac_layout dated = *j.data->layout;
  dated.timeline = (ac_timeline){.calendar = AC_CALENDAR_STANDARD, .step = HOUR};
  j.data->timeline = j.data->source->timeline = dated.timeline;
  j.data->source->times = times;
  j.data->layout = ac_layout_new(&dated);
  j.model = ac_model_new(j.config, j.data->layout, 5, ac_device_open(device));
  OK(ac_model_prepare(j.model, j.data, j.config, NULL));
  OK(ac_transforms_need_times(j.model->transforms));
  return j;
}

TEST(a_host_program_gives_the_date_and_gets_physical_fields) {
  job j = prepared_on("cpu");
  OK(ac_checkpoint_save("model.h5", j.model, j.model->parameters, 0, NULL));
  ac_batch *batch = ac_data_batch(j.data, &(ac_start){0, 30}, 1, 0, ac_cpu());
  ac_tensor *expected = ac_rollout_next(ac_rollout_new(j.model, batch, (ac_rollout_options){.members = 1}));
  autocast_model *model = autocast_model_load("model.h5", "cpu");
  autocast_ensemble *ensemble = autocast_ensemble_new(model, 1, 0);
  const float *start = ac_to_host(batch->input_fields, AC_FLOAT32);
  ck_assert_int_eq(autocast_ensemble_start(ensemble, start, POINTS, NULL), AUTOCAST_REFUSED);
  OK(strstr(autocast_error(), "anomalies need the last frame's date"));
  ac_tensor *frame = zeros(expected->shape);
  CALL(autocast_ensemble_start(ensemble, start, POINTS, "1970-01-02T06:00"));
  CALL(autocast_ensemble_step(ensemble, frame->data, POINTS));
  SAME(frame, expected);
  CALL(autocast_ensemble_start(ensemble, start, POINTS, "1970-01-02T07:00"));
  CALL(autocast_ensemble_step(ensemble, frame->data, POINTS));
  DIFFERENT(frame, expected);
  autocast_ensemble_free(ensemble);
  autocast_model_free(model);
}

TEST(a_training_step_still_waits_only_once) {
  job j = prepared_on("check");
  ac_trainer *trainer = ac_trainer_new(j.model, j.data, ac_value_get(j.config, "train"), 5);
  ac_checking_controls *controls = ac_checking_controls_of(j.model->device);
  OK(trainer);
  for (int i = 0; i < 3; i++) {
    controls->waits = 0;
    OK(ac_trainer_step(trainer, &(double){0}, &(double){0}));
    ck_assert_int_eq(controls->waits, 1);
  }
}

TEST(a_climatology_that_is_too_large_is_refused_before_any_frame_is_read) {
  job j = prepared_on("cpu");
  ac_grid large = *j.data->source->grid;
  large.axes[0].size = large.shape.size[0] = 10000000;
  j.data->source->grid = &large;
  REFUSED(ac_transforms_check_data(j.model->transforms, j.data, j.config), "the limit is 500");
}
