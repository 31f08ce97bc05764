// The training part's statistics against sums in two passes.
#include "core/data/statistics.h"
#include "tests/core/data/series.h"

static ac_tensor *mean_present(ac_tensor *x, ac_axes axes) {
  return ac_divide(ac_sum(ac_fill_missing_number(x, 0), axes, false), ac_sum(ac_equal(x, x), axes, false));
}

static ac_tensor *root_mean_square(ac_tensor *x) {
  return ac_sqrt(mean_present(ac_multiply(x, x), ac_axes_between(0, x->shape.ndim - 1)));
}

static void check_moments(const ac_value *found, const char *prefix, ac_tensor *x) {
  x = ac_cast(x, AC_FLOAT64);
  ac_tensor *mean = mean_present(x, ac_axes_between(0, x->shape.ndim - 1));
  const char *names[] = {ac_text("%smean", prefix), ac_text("%sstd", prefix)};
  check_elements(names[0], tensor_named(found, names[0]), mean, 1e-12, 0);
  check_elements(names[1], tensor_named(found, names[1]), root_mean_square(ac_subtract(x, mean)), 1e-12, 0);
}

TEST(statistics_cover_the_values_that_are_present_in_the_training_part) {
  ac_tensor *frames = noise(1, AC_SHAPE(3, 8, 2, 3, 3), AC_FLOAT32);
  frames = ac_add(frames, VECTOR(AC_FLOAT32, 1e5, 0, -3)); // an offset that would swamp a plain sum of squares
  for (int i = 0; i < ac_tensor_count(frames); i++)
    if (i % 18 == 3 || i % 11 == 0) *element_at(frames, i) = NAN;
  ac_tensor *constants = noise(2, AC_SHAPE(3, 2, 3, 2), AC_FLOAT32), *scalars = noise(3, AC_SHAPE(3, 2), AC_FLOAT32);
  *element_at(constants, 12) = NAN;
  write_series("a.h5", frames, constants, scalars);
  for (int by_time = 0; by_time < 2; by_time++) {
    const ac_value *found = ac_statistics_compute(
        data_of(ac_text("'path': 'a.h5', 'diagnostics': 'field_1', 'forcings': 'field_2', 'split': %s",
                        by_time ? "{'train': [3, 7], 'by': 'time'}" : "{'train': [2, 3]}")));
    int first = !by_time, count = 3 - first, length = by_time ? 5 : 8;
    ac_tensor *train = ac_cast(ac_slice(ac_slice(frames, 0, first, count), 1, by_time ? 2 : 0, length), AC_FLOAT64);
    ac_tensor *predicted = ac_slice(train, -1, 0, 2);
    check_moments(found, "", predicted);
    check_moments(found, "forcing_", ac_slice(train, -1, 2, 1));
    check_moments(found, "constant_", ac_slice(constants, 0, first, count));
    check_moments(found, "scalar_", ac_slice(scalars, 0, first, count));
    ac_tensor *steps = ac_subtract(ac_slice(predicted, 1, 1, length - 1), ac_slice(predicted, 1, 0, length - 1));
    CLOSE(tensor_named(found, "change"), root_mean_square(steps), 1e-12);
    check_elements("climatology", tensor_named(found, "climatology"), mean_present(predicted, 3u), 1e-7, 0);
  }
}

TEST(a_field_that_never_varies_has_a_deviation_and_change_of_one) {
  write_series("a.h5", ac_full(AC_SHAPE(1, 10, 3, 1), 0.1, AC_FLOAT32, ac_cpu()), NULL, NULL);
  const ac_value *found = ac_statistics_compute(data_of("'path': 'a.h5'"));
  IS(tensor_named(found, "std"), "float64[1] 1");
  IS(tensor_named(found, "change"), "float64[1] 1");
}

TEST(clocks_are_left_as_they_are) {
  write_dated("a.nc", 0, 6, 2, "m", 100);
  const ac_value *found =
      ac_statistics_compute(data_of("'path': 'a.nc', 'forcings': ['time_of_day', 'sun'], 'split': {'train': 1}"));
  IS(tensor_named(found, "forcing_mean"), "float64[3] 103 0 0");
  IS(tensor_named(found, "forcing_std"), "float64[3] 3 1 1");
}

TEST(nothing_to_measure_is_refused) {
  ac_tensor *frames = numbered_frames(1, 10);
  OK(ac_fill(ac_select(ac_slice(frames, 1, 0, 8), -1, 1), NAN));
  write_series("a.h5", frames, NULL, NULL);
  REFUSED(ac_statistics_compute(data_of("'path': 'a.h5'")), "\"field_1\" is missing everywhere in the training part");
  REFUSED(ac_statistics_compute(data_of("'path': 'a.h5', 'split': {'test': 1}")), "the train part is empty");
}
