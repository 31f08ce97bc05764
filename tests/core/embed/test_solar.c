// Sunlight follows the host's own points.
#include <string.h>

#include "tests/core/embed/saved.h"

enum { ROWS = 2, COLUMNS = 4 };

static const double *copy_of(const double *values, int count) {
  return memcpy(ac_array_new(count, sizeof *values), values, (size_t)count * sizeof *values);
}

static void save_solar_model(void) {
  ac_grid draft = {.rank = 2};
  draft.axes[0] = (ac_axis){.field = {.name = "lat"},
                            .kind = AC_AXIS_LATITUDE,
                            .size = ROWS,
                            .coordinates = copy_of((double[]){0, 30}, ROWS)};
  draft.axes[1] = (ac_axis){.field = {.name = "lon"},
                            .kind = AC_AXIS_LONGITUDE,
                            .size = COLUMNS,
                            .coordinates = copy_of((double[]){0, 10, 20, 30}, COLUMNS)};
  const ac_value *described =
      test_json("{" FIELD_U ", 'clocks': [{'name': 'solar'}], 'grid': [2, 4], 'calendar': 'standard', 'step': 3600}");
  const ac_layout *layout = ac_layout_from_description(described, ac_grid_new(&draft));
  const ac_value *options = model_options("'processor': {'type': 'fno', 'modes': [2, 2], 'width': 4, 'layers': 1}");
  ac_model *model = ac_model_new(options, layout, 1, ac_cpu());
  OK(model);
  OK(ac_model_set_statistics(model, ac_normalization_choose(options, layout, made_up_statistics(layout))));
  OK(ac_checkpoint_save("model.h5", model, model->parameters, 0, NULL));
}

static int step_from(autocast_ensemble *ensemble, const char *date, float *out) {
  const float zeros[ROWS * COLUMNS] = {0};
  CALL(autocast_ensemble_start(ensemble, zeros, AC_COUNT(zeros), date));
  return autocast_ensemble_step(ensemble, out, AC_COUNT(zeros));
}

TEST(the_far_side_of_the_globe_has_the_same_sun_twelve_hours_later) {
  save_solar_model();
  autocast_model *model = autocast_model_load("model.h5", "cpu");
  OK(model);
  autocast_ensemble *ensemble = autocast_ensemble_new(model, 1, 0);
  float noon[ROWS * COLUMNS], night[ROWS * COLUMNS], far[ROWS * COLUMNS];
  CALL(step_from(ensemble, "2020-06-21T12", noon));
  CALL(step_from(ensemble, "2020-06-21T00", night));
  CALL(autocast_ensemble_allow_other_grid(ensemble, 1));
  CALL(autocast_ensemble_set_grid(ensemble, (int64_t[]){COLUMNS, ROWS}, 2));
  ck_assert_int_eq(step_from(ensemble, "2020-06-21T00", far), AUTOCAST_REFUSED);
  ck_assert(strstr(autocast_error(), "solar needs the latitudes and longitudes"));
  CALL(autocast_ensemble_set_coordinates(ensemble, 0, (double[]){0, 30}, ROWS));
  CALL(autocast_ensemble_set_coordinates(ensemble, 1, (double[]){180, 190, 200, 210}, COLUMNS));
  CALL(step_from(ensemble, "2020-06-21T00", far));
  for (int i = 0; i < ROWS * COLUMNS; i++) ck_assert(fabsf(far[i] - noon[i]) < 0.01F * fabsf(night[i] - noon[i]));
  autocast_ensemble_free(ensemble);
  autocast_model_free(model);
}
