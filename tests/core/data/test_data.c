// Opened data: roles, samples, area weights, forcings, and matching a model's layout.
#include "tests/core/data/series.h"

#define DATED "'path': 'a.nc', 'forcings': ['sun', 'time_of_day']"

static ac_tensor *first_point(ac_tensor *frames) { return ac_reshape(ac_select(frames, 1, 0), AC_SHAPE(-1)); }

TEST(a_sample_has_each_field_in_its_role_with_or_without_the_cache) {
  ac_tensor *constants = noise(1, AC_SHAPE(2, 2, 2), AC_FLOAT32), *scalars = noise(2, AC_SHAPE(2, 3), AC_FLOAT32);
  write_series("a.h5", numbered_frames(2, 6), constants, scalars);
  ac_data *data = data_of("'path': 'a.h5', 'inputs': 2, 'forcings': 'field_1', 'diagnostics': 'field_0'");
  for (int pass = 0; pass < 3; pass++) {
    ac_sample *sample = ac_data_sample(data, (ac_start){1, 2}, 2, pass > 0);
    OK(sample);
    IS(sample->input_fields, "float32[2, 2, 1] 10102 10112 10202 10212");
    IS(first_point(sample->output_fields), "float32[4] 10302 10300 10402 10400");
    IS(first_point(sample->forcing_fields), "float32[4] 10101 10201 10301 10401");
    SAME(sample->constant_fields, ac_select(constants, 0, 1));
    SAME(sample->constant_scalars, ac_select(scalars, 0, 1));
    IS(sample->origin->trajectory, "int64[] 2");
    IS(sample->origin->frame, "int64[] 3");
  }
  REFUSED(ac_data_sample(data, (ac_start){1, 4}, 2, true), "frames 4 to 7 are not all in trajectory 2");
  REFUSED(ac_data_sample(data, (ac_start){1, 0}, 2, true), "frames 0 to 3 are not all in trajectory 2");
}

TEST(writing_to_frames_does_not_reach_the_cache) {
  write_series("a.h5", numbered_frames(1, 4), NULL, NULL);
  ac_data *data = data_of("'path': 'a.h5'");
  for (int count = 1; count <= 2; count++) {
    OK(ac_fill(ac_data_frames(data, (ac_start){0, 1}, count, true), -1));
    IS(first_point(ac_data_frames(data, (ac_start){0, 1}, 1, true)), "float32[3] 100 101 102");
  }
}

TEST(roles_that_clash_are_refused) {
  write_series("a.h5", numbered_frames(1, 4), NULL, NULL);
  REFUSED(try_data("'path': 'a.h5', 'fields': 'field_0', 'forcings': 'field_0'", NULL), "one role");
  REFUSED(try_data("'path': 'a.h5', 'forcings': ['field_0', 'field_1', 'field_2']", NULL), "left for the state");
  REFUSED(try_data("'path': 'a.h5', 'forcings': 'time_of_day'", NULL), "needs dates");
}

TEST(area_weights_come_from_latitude_or_from_a_field) {
  write_dated("a.nc", 0, 6, 4, "m", 0);
  IS(data_of("'path': 'a.nc', 'weights': 'latitude'")->weights, "float64[2, 1] 1 0.5");
  write_series("a.h5", numbered_frames(1, 4), ac_reshape(VECTOR(AC_FLOAT32, NAN, -1, 3, 2), AC_SHAPE(1, 2, 2)), NULL);
  ac_data *data = data_of("'path': 'a.h5', 'weights': 'constant_0'");
  IS(data->weights, "float64[2] 0 3");
  IS(ac_data_constants(data, 0), "float32[2, 1] -1 2");
  REFUSED(try_data("'path': 'a.h5', 'weights': 'field_1'", NULL), "differs between the first and last frames");
  ac_tensor *still = ac_slice(numbered_frames(1, 4), 1, 0, 1);
  write_series("b.h5", ac_concat(AC_TENSORS(still, still), 1), NULL, NULL);
  data = data_of("'path': 'b.h5', 'weights': 'field_1'");
  IS(data->weights, "float64[2] 1 11");
  ck_assert_int_eq(data->layout->predicted.count, 2);
  REFUSED(try_data("'path': 'a.h5', 'weights': 'constant_1'", NULL), "runs from -1 to 2");
  REFUSED(try_data("'path': 'a.h5', 'weights': 'latitude'", NULL), "no latitude axis");
}

TEST(clocks_follow_the_other_forcings_and_run_past_the_end) {
  write_dated("a.nc", 0, 6, 4, "m", 100);
  CLOSE(first_point(ac_data_forcings(data_of(DATED), (ac_start){0, 1}, 2, false)),
        VECTOR(AC_FLOAT32, 106, 1, 0, 112, 0, -1), 1e-7);
  ac_data *data = data_of("'path': 'a.nc', 'forcings': 'time_of_year'");
  CLOSE(first_point(ac_data_forcings(data, (ac_start){0, 366}, 1, false)), VECTOR(AC_FLOAT32, 1, 0), 1e-7);
}

TEST(forcings_from_another_file_are_matched_by_date) {
  write_dated("a.nc", 0, 6, 4, "m", 100);
  write_dated("later.nc", 18, 6, 3, "m", 500);
  write_dated("hourly.nc", 18, 1, 3, "m", 500);
  ac_data *data = data_of("'path': 'a.nc', 'forcings': 'sun'");
  REFUSED(ac_data_forcings(data, (ac_start){0, 2}, 3, false), "\"sun\" for frame 5, 2000-01-02T00:00:00");
  ac_data *forced = ac_data_with_forcings(data, test_json("['later.nc']"));
  OK(forced);
  IS(first_point(ac_data_forcings(forced, (ac_start){0, 2}, 4, false)), "float32[4] 112 518 524 530");
  REFUSED(ac_data_check_forcings(forced, (ac_start){0, 2}, 5), "for frame 7");
  REFUSED(ac_data_with_forcings(data, test_json("['hourly.nc']")), "a time step of 1 hour");
}

TEST(a_layout_picks_its_fields_by_name_and_absent_diagnostics_are_missing) {
  write_series("a.h5", numbered_frames(1, 4), NULL, NULL);
  const ac_layout *layout =
      ac_layout_from_description(test_json("{'fields': [{'name': 'field_2'}, {'name': 'field_0'}], 'diagnostics': "
                                           "[{'name': 'rain'}, {'name': 'field_1'}], "
                                           "'grid': [9]}"),
                                 NULL);
  ac_data *data = try_data("'path': 'a.h5'", layout);
  OK(data);
  IS(first_point(ac_data_frames(data, (ac_start){0, 1}, 1, true)), "float32[4] 102 100 nan 101");
}

TEST(data_that_do_not_fit_a_layout_are_refused) {
  write_dated("a.nc", 0, 6, 4, "m", 0);
  write_dated("feet.nc", 0, 6, 4, "ft", 0);
  write_dated("daily.nc", 0, 24, 4, "m", 0);
  write_series("a.h5", numbered_frames(1, 4), NULL, NULL);
  const ac_layout *layout = data_of(DATED)->layout;
  OK(try_data("'path': 'a.nc'", layout));
  REFUSED(try_data("'path': 'feet.nc'", layout), "has u in \"ft\", but the model was trained on \"m\"");
  REFUSED(try_data("'path': 'daily.nc'", layout), "a time step of 1 day, but the model steps by 6 hours");
  REFUSED(try_data("'path': 'a.h5'", layout), "no field \"u\"");
}
