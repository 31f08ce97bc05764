#include <unistd.h>

#include "core/base/hdf5.h"
#include "tests/support/readings.h"

// Adds an array whose values count up from `first`, in compressed chunks.
static void add_array(const char *path, const char *name, hid_t type, int rank, const hsize_t *shape, double first) {
  ac_scope scope = ac_scope_enter();
  hid_t file = ac_hdf5_own(access(path, F_OK) ? H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)
                                              : H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT));
  hid_t space = ac_hdf5_own(H5Screate_simple(rank, shape, NULL)), creation = ac_hdf5_own(H5Pcreate(H5P_DATASET_CREATE));
  hsize_t chunk[8];
  for (int i = 0; i < rank; i++) chunk[i] = AC_MIN(shape[i], 2);
  ck_assert(H5Pset_chunk(creation, rank, chunk) >= 0 && H5Pset_deflate(creation, 1) >= 0);
  hid_t dataset = ac_hdf5_own(H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  int64_t count = H5Sget_simple_extent_npoints(space);
  double *values = ac_array_new(count, sizeof *values);
  for (int64_t i = 0; i < count; i++) values[i] = first + (double)i;
  if (H5Tget_class(type) != H5T_STRING)
    ck_assert(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  ac_scope_leave(scope);
}

static ac_source *open_json(const char *json) { return test_source_open(test_json("%s", json)); }

TEST(examples_agree_with_other_libraries) {
  ck_assert_int_eq(test_readings("formats/expected.json", "hdf5", test_file), 3);
}

TEST(channels_are_picked_scaled_and_masked) {
  add_array("a.h5", "data", H5T_STD_U16BE, 6, (hsize_t[]){2, 3, 2, 1, 2, 3}, 40000);
  ac_source *source = open_json("{'path': 'a.h5', 'scale': 0.5, 'missing_value': 40048}");
  OK(source);
  ck_assert_int_eq(source->grid->rank, 3);
  ck_assert_str_eq(source->grid->axes[2].field.name, "z");
  float out[2 * 4 * 2];
  OK(ac_source_read(source, 1, 1, 2, (int[]){2, 0}, 2, out));
  NEAR(out[0], 20025, 0);
  ck_assert(isnan(out[1]));
  NEAR(out[15], 20034.5, 0);
  REFUSED(open_json("{'path': 'a.h5', 'missing_value': -1}"), "the stored type cannot hold");
  REFUSED(open_json("{'path': 'a.h5', 'select': {'level': 1}}"), "data.select does not apply to a.h5");
}

TEST(many_files_are_trajectories_and_few_stay_open) {
  for (int i = 0; i < 40; i++) {
    const char *path = ac_text("run_%02d.h5", i);
    add_array(path, "data", H5T_IEEE_F64LE, 4, (hsize_t[]){2, 1 + (hsize_t)i % 3, 3, 1}, 100 * i);
    add_array(path, "constant_scalars", H5T_STD_I32LE, 2, (hsize_t[]){2, 1}, i);
    add_array(path, "constant_fields", H5T_IEEE_F32LE, 3, (hsize_t[]){2, 3, 2}, -i);
  }
  ac_source *source = open_json("{'path': '.'}");
  OK(source);
  ck_assert_int_eq(source->trajectories, 80);
  ck_assert_int_eq(source->lengths[77], 3);
  NEAR(test_source_read(source, 77)[8], 3817, 0);
  float out[6];
  OK(ac_source_read_scalars(source, 77, out));
  NEAR(out[0], 39, 0);
  OK(ac_source_read_constants(source, 77, out));
  NEAR(out[5], -27, 0);
  for (int i = 0; i < 80; i++) test_source_read(source, i);
  ck_assert_int_le(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET), 32);
}

TEST(arrays_that_do_not_fit_are_refused) {
  add_array("flat.h5", "data", H5T_IEEE_F32LE, 3, (hsize_t[]){2, 3, 4}, 0);
  REFUSED(open_json("{'path': 'flat.h5'}"), "flat.h5: data has the shape [2, 3, 4]");
  add_array("text.h5", "data", H5T_C_S1, 4, (hsize_t[]){1, 2, 3, 1}, 0);
  REFUSED(open_json("{'path': 'text.h5'}"), "data holds text");
  add_array("other.h5", "values", H5T_IEEE_F32LE, 4, (hsize_t[]){1, 2, 3, 1}, 0);
  REFUSED(open_json("{'path': 'other.h5'}"), "values has the shape [1, 2, 3, 1]");
  add_array("a.h5", "data", H5T_IEEE_F32LE, 4, (hsize_t[]){1, 2, 3, 1}, 0);
  add_array("b.h5", "data", H5T_IEEE_F32LE, 4, (hsize_t[]){1, 2, 4, 1}, 0);
  add_array("c.h5", "data", H5T_IEEE_F32LE, 4, (hsize_t[]){1, 2, 3, 2}, 0);
  REFUSED(open_json("{'path': ['a.h5', 'b.h5']}"), "a.h5 and b.h5 are not one data set: their grids are 3 and 4");
  REFUSED(open_json("{'path': ['a.h5', 'c.h5']}"), "only one has field_1");
  add_array("a.h5", "constant_scalars", H5T_IEEE_F32LE, 2, (hsize_t[]){2, 1}, 0);
  REFUSED(open_json("{'path': 'a.h5'}"), "constant_scalars has the shape [2, 1]");
  add_array("b.h5", "constant_fields", H5T_IEEE_F32LE, 3, (hsize_t[]){1, 3, 1}, 0);
  REFUSED(open_json("{'path': 'b.h5'}"), "constant_fields has the shape [1, 3, 1]");
  ck_assert(truncate("c.h5", 1000) == 0);
  REFUSED(open_json("{'path': 'c.h5'}"), "cannot read c.h5 as HDF5: truncated file");
}

TEST(values_beyond_float32_are_refused) {
  add_array("a.h5", "data", H5T_IEEE_F64LE, 4, (hsize_t[]){1, 2, 3, 1}, 1e300);
  float out[3];
  REFUSED(ac_source_read(open_json("{'path': 'a.h5'}"), 0, 1, 1, (int[]){0}, 1, out),
          "a.h5: field_0 is infinite, or too large for float32, in frame 2 of trajectory 1");
}

TEST(a_scale_on_one_axis_alone_does_not_make_netcdf) {
  hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  hid_t plane = H5Screate_simple(2, (hsize_t[]){2, 3}, NULL), pair = H5Screate_simple(1, (hsize_t[]){2}, NULL);
  hid_t u = H5Dcreate2(file, "u", H5T_NATIVE_FLOAT, plane, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  hid_t t = H5Dcreate2(file, "t", H5T_NATIVE_FLOAT, pair, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
  hid_t list = H5Acreate2(u, "DIMENSION_LIST", type, pair, H5P_DEFAULT, H5P_DEFAULT);
  hobj_ref_t scale;
  OK(H5Rcreate(&scale, file, "t", H5R_OBJECT, -1) >= 0 && H5Awrite(list, type, (hvl_t[2]){{1, &scale}}) >= 0);
  OK(!H5Aclose(list) && !H5Tclose(type) && !H5Dclose(t) && !H5Dclose(u) && !H5Sclose(pair) && !H5Sclose(plane));
  OK(!H5Fclose(file));
  const ac_source *source = open_json("{'path': 'a.h5', 'fields': 'u', 'axes': ['time', 'x']}");
  OK(source);
  ck_assert_int_eq(source->grid->axes[0].size, 3);
}
