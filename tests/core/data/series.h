// Small data files whose values tell where they come from.
#ifndef AC_TESTS_CORE_DATA_SERIES_H
#define AC_TESTS_CORE_DATA_SERIES_H

#include <netcdf.h>

#include "core/data/dataset.h"
#include "tests/support/compare.h"

// [trajectory, frame, 2 points, 3 channels], where a value's digits are those four positions, counted from 0.
static inline ac_tensor *numbered_frames(int64_t trajectories, int64_t frames) {
  ac_tensor *x = zeros(AC_SHAPE(trajectories, frames, 2, 3));
  for (int64_t i = 0; i < ac_tensor_count(x); i++) {
    int64_t digits = i / 6 / frames * 10000 + i / 6 % frames * 100 + i / 3 % 2 * 10 + i % 3;
    *element_at(x, i) = (float)digits;
  }
  return x;
}

// The fields are field_0, field_1 and so on. The last two arguments may be NULL.
static inline void write_series(const char *path, ac_tensor *frames, ac_tensor *constants, ac_tensor *scalars) {
  ac_value *table = ac_table_put(ac_value_table(), "data", frames);
  if (constants) ac_table_put(table, "constant_fields", constants);
  if (scalars) ac_table_put(table, "constant_scalars", scalars);
  OK(ac_tensors_write(path, table));
}

static inline int define_variable(int file, const char *name, int rank, const int *dimensions, const char *units) {
  int id = 0;
  ck_assert_int_eq(nc_def_var(file, name, NC_DOUBLE, rank, dimensions, &id), NC_NOERR);
  ck_assert_int_eq(nc_put_att_text(file, id, "units", strlen(units), units), NC_NOERR);
  return id;
}

// Frames `step` hours apart from `hour` of 2000-01-01, at latitudes 0 and 60 and one longitude. The field u, in
// `units`, is the hour, and the field sun is `sun` plus the hour.
static inline void write_dated(const char *path, double hour, double step, int frames, const char *units, double sun) {
  static const char *const axes[][2] = {
      {"time", "hours since 2000-01-01"}, {"lat", "degrees_north"}, {"lon", "degrees_east"}};
  int file = 0, dimensions[3], sizes[] = {frames, 2, 1}, ids[5];
  ck_assert_int_eq(nc_create(path, NC_CLOBBER, &file), NC_NOERR);
  for (int i = 0; i < 3; i++) {
    ck_assert_int_eq(nc_def_dim(file, axes[i][0], (size_t)sizes[i], &dimensions[i]), NC_NOERR);
    ids[i] = define_variable(file, axes[i][0], 1, &dimensions[i], axes[i][1]);
  }
  ids[3] = define_variable(file, "u", 3, dimensions, units);
  ids[4] = define_variable(file, "sun", 3, dimensions, "W");
  ck_assert_int_eq(nc_enddef(file), NC_NOERR);
  double values[5][64] = {{0}, {0, 60}};
  for (int i = 0; i < 2 * frames; i++) {
    values[0][i / 2] = values[3][i] = hour + step * (i >> 1);
    values[4][i] = sun + values[3][i];
  }
  for (int i = 0; i < 5; i++) ck_assert_int_eq(nc_put_var_double(file, ids[i], values[i]), NC_NOERR);
  ck_assert_int_eq(nc_close(file), NC_NOERR);
}

// `keys` are those of a `data` table, in JSON. NULL if it is refused.
static inline ac_data *try_data(const char *keys, const ac_layout *layout) {
  return ac_data_open(ac_options_check(ac_data_options, test_json("{%s}", keys), "data"),
                      layout ? &(ac_expectation){.layout = layout, .any_resolution = true} : NULL);
}

static inline ac_data *data_of(const char *keys) {
  ac_data *data = try_data(keys, NULL);
  OK(data);
  return data;
}

#endif
