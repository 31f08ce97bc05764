// A crop that the reader makes has the values of the cut whole, and costs little.
#include <hdf5.h>
#include <netcdf.h>
#include <stdlib.h>

#include "tests/core/store/tensor_file_checks.h"
#include "tests/support/readings.h"

static void check_cut(const ac_source *whole, const ac_grid_box *box, const float *all, const float *cut,
                      int64_t frames, int channels) {
  int64_t points = 1, wrong = 0, index[AC_MAX_SPACE] = {0};
  for (int i = 0; i < whole->grid->rank; i++) points *= box->size[i];
  for (int64_t at = 0; at < frames * points; at++) {
    int64_t from = at / points;
    for (int i = 0; i < whole->grid->rank; i++) from = from * whole->grid->axes[i].size + box->first[i] + index[i];
    for (int i = whole->grid->rank - 1; i >= 0 && ++index[i] == box->size[i]; i--) index[i] = 0;
    for (int c = 0; c < channels; c++) {
      float actual = cut[at * channels + c], expected = all[from * channels + c];
      wrong += actual != expected && !(isnan(actual) && isnan(expected));
    }
  }
  ck_assert_msg(!wrong, "%s: %lld values differ", whole->name, (long long)wrong);
}

static float *read_constants(ac_source *source, int64_t trajectory) {
  float *values = ac_array_new(ac_source_points(source) * source->constants.count, sizeof *values);
  OK(ac_source_read_constants(source, trajectory, values));
  return values;
}

// The boxes are lopsided, so that a wrong direction shows: one is wide, and the others are thin along one axis each.
static void check_crops(const ac_value *data) {
  ac_source *whole = test_source_open(data);
  OK(whole);
  ck_assert(whole->methods->crop);
  for (int thin = -1; thin < whole->grid->rank; thin++) {
    ac_grid_box box = {0};
    ac_value *ranges = ac_value_list();
    for (int i = 0; i < whole->grid->rank; i++) {
      int64_t size = whole->grid->axes[i].size;
      box.first[i] = AC_MIN(size - 1, size > 4 ? 2 : 1);
      box.size[i] = i == thin ? 1 : size - box.first[i] - (size > 4);
      ranges = ac_value_append(
          ranges, test_json("[%lld, %lld]", box.first[i] + 1LL, (long long)box.first[i] + (long long)box.size[i]));
    }
    ac_source *cut = test_source_open(ac_value_set(ac_value_merge(ac_value_table(), "", data), "crop", ranges));
    OK(cut);
    for (int64_t t = 0; t < whole->trajectories; t++) {
      check_cut(whole, &box, test_source_read(whole, t), test_source_read(cut, t), whole->lengths[t],
                whole->fields.count);
      check_cut(whole, &box, read_constants(whole, t), read_constants(cut, t), 1, whole->constants.count);
    }
  }
}

TEST(every_example_is_cropped_as_its_whole_is_cut) {
  static const char *const lists[] = {"", "_hdf5", "_arrays"};
  for (int l = 0; l < AC_COUNT(lists); l++) {
    file_bytes file = load(test_file(ac_text("formats/expected%s.json", lists[l])));
    const ac_value *entries = ac_value_from_json(ac_text("%.*s", (int)file.count, file.data));
    ck_assert(entries && entries->count);
    for (int i = 0; i < entries->count; i++) {
      const ac_value *entry = entries->items[i], *read = ac_value_get(entry, "read");
      ac_value *data = ac_value_set(ac_value_table(), "path", ac_value_string(test_file(ac_get_string(entry, "path"))));
      check_crops(read ? ac_value_merge(data, "", read) : data);
    }
  }
}

static ac_tensor *counting(ac_shape shape, float first) {
  ac_tensor *x = ac_empty(shape, AC_FLOAT32, ac_cpu());
  for (int64_t i = 0; i < ac_tensor_count(x); i++) ((float *)x->data)[i] = first + (float)i;
  return x;
}

// [time, lat, lon] with a descending latitude and a frame to a chunk, or [lat, lon] if there are no frames.
static void write_netcdf(const char *path, const char *name, int frames, int rows, int columns) {
  int file, dimensions[3], latitude, id, skipped = !frames;
  OK(!nc_create(path, NC_NETCDF4, &file) && !nc_def_dim(file, "time", (size_t)frames, dimensions) &&
     !nc_def_dim(file, "lat", (size_t)rows, dimensions + 1) &&
     !nc_def_dim(file, "lon", (size_t)columns, dimensions + 2) &&
     !nc_def_var(file, "lat", NC_FLOAT, 1, dimensions + 1, &latitude) &&
     !nc_def_var(file, name, NC_FLOAT, 3 - skipped, dimensions + skipped, &id) &&
     !nc_def_var_chunking(file, id, NC_CHUNKED, (size_t[]){1, (size_t)rows, (size_t)columns} + skipped));
  for (int i = 0; i < rows; i++)
    OK(!nc_put_var1_float(file, latitude, &(size_t){(size_t)i}, &(float){-0.01F * (float)i}));
  OK(!nc_put_var_float(file, id, counting(AC_SHAPE(AC_MAX(1, frames), rows, columns), (float)*name)->data) &&
     !nc_close(file));
}

TEST(merged_files_are_cropped) {
  write_netcdf("a.nc", "a", 2, 7, 6);
  write_netcdf("b.nc", "b", 2, 7, 6);
  write_netcdf("c.nc", "c", 0, 7, 6);
  const ac_source *source = test_source_open(test_json("{'path': '.'}"));
  OK(source);
  ck_assert(source->fields.count == 2 && source->constants.count == 1 && ac_axis_is_flipped(&source->grid->axes[0]));
  check_crops(test_json("{'path': '.'}"));
}

TEST(chained_files_of_three_axes_are_cropped) {
  for (int i = 0; i < 3; i++)
    OK(ac_tensors_write(ac_text("%d.h5", i), table_of("u", counting(AC_SHAPE(5, 2, 6, 7), 1000 * (float)i))));
  check_crops(test_json("{'path': '.', 'axes': ['z', 'channel', 'y', 'x'], 'files': 'time'}"));
}

// -1 where the system does not count them.
static int64_t bytes_read(void) {
  FILE *file = fopen("/proc/self/io", "r");
  char line[64];
  bool found = file && fgets(line, sizeof line, file) && strncmp(line, "rchar: ", 7) == 0;
  if (file) fclose(file);
  return found ? strtoll(line + 7, NULL, 10) : -1;
}

TEST(a_crop_reads_little_of_a_frame) {
  enum { ROWS = 256, COLUMNS = 2048, FRAME_BYTES = 4 * ROWS * COLUMNS };
  if (bytes_read() <= 0) {
    test_skip("/proc/self/io does not count the bytes that are read");
    return;
  }
  write_netcdf("a.nc", "u", 2, ROWS, COLUMNS);
  ac_tensor *x = counting(AC_SHAPE(1, 2, ROWS, COLUMNS, 1), 0);
  OK(ac_tensors_write("a.npz", table_of("data", x)));
  hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  hid_t space = H5Screate_simple(5, (hsize_t[]){1, 2, ROWS, COLUMNS, 1}, NULL);
  hid_t contiguous = H5Dcreate2(file, "data", H5T_NATIVE_FLOAT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  OK(H5Dwrite(contiguous, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, x->data) >= 0);
  OK(!H5Dclose(contiguous) && !H5Sclose(space) && !H5Fclose(file));
  static const char *const paths[] = {"a.nc", "a.h5", "a.npz"};
  for (int i = 0; i < AC_COUNT(paths); i++) {
    ac_source *source = test_source_open(test_json("{'path': '%s', 'crop': [[9, 16], [101, 108]]}", paths[i]));
    float out[64];
    OK(source && ac_source_read(source, 0, 0, 1, (int[]){0}, 1, out));
    int64_t before = bytes_read();
    OK(ac_source_read(source, 0, 1, 1, (int[]){0}, 1, out));
    ck_assert_int_lt(bytes_read() - before, FRAME_BYTES / 10);
  }
}
