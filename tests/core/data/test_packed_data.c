// Fields that are stored as narrow integers, from the file to the device.
#include <netcdf.h>

#include "core/data/dataset.h"
#include "core/data/frame_cache.h"
#include "tests/support/compare.h"

#define NC(call) ck_assert_int_eq((call), NC_NOERR)

enum { FRAMES = 6, POINTS = 20 * 30 };

static ac_data *open_data(const char *keys) {
  ac_data *data =
      ac_data_open(ac_options_check(ac_data_options, test_json("{'constants': 'first', %s}", keys), "data"), NULL);
  OK(data);
  return data;
}

// File `index` of a series, with scales of its own: a and b of `type`, c of floats, and a constant field.
static void write_file(int index, nc_type type) {
  int file, axes[3], time, ids[4];
  NC(nc_create(ac_text("%d.nc", index), NC_CLOBBER, &file));
  NC(nc_def_dim(file, "time", FRAMES, &axes[0]));
  NC(nc_def_dim(file, "y", 20, &axes[1]));
  NC(nc_def_dim(file, "x", 30, &axes[2]));
  NC(nc_def_var(file, "time", NC_INT, 1, axes, &time));
  NC(nc_put_att_text(file, time, "units", 22, "hours since 2020-01-01"));
  for (int v = 0; v < 3; v++) {
    NC(nc_def_var(file, ac_text("%c", 'a' + v), v < 2 ? type : NC_FLOAT, 3, axes, &ids[v]));
    NC(nc_put_att_double(file, ids[v], "scale_factor", NC_DOUBLE, 1, &(double){0.013 * (1 + v + index)}));
    NC(nc_put_att_double(file, ids[v], "add_offset", NC_DOUBLE, 1, &(double){270.1 * v}));
  }
  NC(nc_put_att_double(file, ids[0], "missing_value", type, 2, (double[]){-7, 5}));
  NC(nc_put_att_double(file, ids[1], "valid_range", type, 2, (double[]){-90, 90}));
  NC(nc_def_var(file, "height", NC_FLOAT, 2, axes + 1, &ids[3]));
  NC(nc_enddef(file));
  int *values = ac_array_new((int64_t)FRAMES * POINTS, sizeof *values);
  for (int i = 0; i < FRAMES; i++) values[i] = index * FRAMES + i;
  NC(nc_put_var_int(file, time, values));
  for (int v = 0; v < 4; v++) {
    for (int i = 0; i < FRAMES * POINTS; i++) values[i] = (int)(200 * ac_random_uniform(4 * index + v, i)) - 100;
    NC(nc_put_var_int(file, ids[v], values));
  }
  NC(nc_close(file));
}

// The pool's bytes for each value once every frame is cached. Each frame has the bits that the reader gives.
static double cached_width(ac_data *data) {
  size_t before = ac_devices_usage().live;
  int64_t values = 0;
  for (int pass = 0; pass < 2; pass++) {
    for (int64_t frame = 0; frame < data->source->lengths[0]; frame++) {
      ac_scope scope = ac_scope_enter();
      const ac_tensor *kept = ac_frame_cache_read(data->cache, (ac_start){0, frame}, 1, true);
      const ac_tensor *read = ac_frame_cache_read(data->cache, (ac_start){0, frame}, 1, false);
      OK(kept && read);
      ck_assert(ac_shape_equal(kept->shape, read->shape) && memcmp(kept->data, read->data, ac_tensor_bytes(read)) == 0);
      values += pass * ac_tensor_count(read);
      ac_scope_leave(scope);
    }
  }
  return (double)(ac_devices_usage().live - before) / (double)values;
}

TEST(int16_takes_half_the_memory_of_float32) {
  write_file(0, NC_SHORT), write_file(1, NC_SHORT), write_file(2, NC_FLOAT), write_file(3, NC_BYTE);
  NEAR(cached_width(open_data("'path': '2.nc', 'fields': ['a', 'b']")), 4, 0);
  NEAR(cached_width(open_data("'path': ['0.nc', '1.nc'], 'fields': ['a', 'b']")), 2, 0);
  NEAR(cached_width(open_data("'path': '3.nc', 'fields': ['a', 'b']")), 1, 0);
  NEAR(cached_width(open_data("'path': '0.nc', 'fields': ['c', 'a']")), 3, 0);
  NEAR(cached_width(open_data("'path': '.', 'fields': ['b']")), (2 + 2 + 4 + 1) / 4.0, 0);
}

TEST(the_examples_of_packed_files_stay_narrow) {
  static const char *const names[] = {"packed_per_file", "expver_dimension.nc", "unsigned.nc"};
  for (int i = 0; i < AC_COUNT(names); i++) {
    const char *path = test_file(ac_text("formats/netcdf/%s", names[i]));
    ck_assert_double_lt(cached_width(open_data(ac_text("'path': '%s'", path))), 2.1);
  }
}

TEST(real_temperature_and_radar_take_two_bytes_a_value) {
  static const char *const names[] = {"real/era5_t2m_uk_2019-03.nc", "real/knmi_rain_2010-08-26.nc"};
  for (int i = 0; i < AC_COUNT(names); i++) {
    const char *path = test_real_file(names[i]);
    if (path) NEAR(cached_width(open_data(ac_text("'path': '%s'", path))), 2, 0.01);
  }
}

static const ac_backend *plain_backend;
static size_t uploaded;

static bool counting_upload(ac_device *device, void *to, const void *from, size_t bytes) {
  uploaded += bytes;
  return plain_backend->upload(device, to, from, bytes);
}

// A shuffled batch by the trainer's way, which must equal the collated samples. Gives the bytes that were sent.
static size_t send_batch(const char *keys) {
  const ac_dataset *set = ac_dataset_new(open_data(keys), AC_PARTS, 2, "leads");
  ac_loader *loader = ac_loader_new((const ac_sequence *)set, (ac_loader_options){.batch_size = 5, .shuffle = true});
  const ac_value *expected = ac_loader_batch(loader, 0, 0);
  ac_device *device = ac_device_open("check");
  OK(expected && device);
  int64_t count = 0;
  const int64_t *positions = ac_loader_items(loader, 0, 0, &count);
  ac_start starts[5];
  for (int i = 0; i < count; i++) starts[i] = ac_dataset_start(set, positions[i]);
  ac_backend counting = *(plain_backend = device->backend);
  counting.upload = counting_upload;
  device->backend = &counting;
  uploaded = 0;
  const ac_batch *sent = ac_data_batch(set->data, starts, (int)count, set->leads, device);
  device->backend = plain_backend;
  OK(sent);
  ck_assert(sent->record.device == device);
  bool equal = false;
  OK(ac_values_equal(ac_value_object(AC_RECORD, ac_batch_to(sent, ac_cpu())), expected, &equal));
  ck_assert_msg(equal, "the batches differ for %s", keys);
  return uploaded;
}

TEST(batches_travel_as_integers) {
  write_file(0, NC_SHORT), write_file(1, NC_SHORT), write_file(2, NC_FLOAT);
  double values = 5 * 4 * POINTS * 2, constants = 5 * POINTS * 4;
  NEAR(send_batch("'path': ['0.nc', '1.nc'], 'fields': ['a', 'b'], 'inputs': 2"), 2 * values + constants, 200);
  NEAR(send_batch("'path': ['0.nc', '1.nc'], 'fields': ['a'], 'forcings': ['b', 'time_of_day'], 'inputs': 2"),
       2 * values + constants, 400);
  send_batch("'path': '.', 'fields': ['c'], 'diagnostics': ['b'], 'forcings': ['a']");
  send_batch("'path': '.', 'forcings': ['time_of_year'], 'inputs': 3");
  send_batch("'path': '2.nc', 'forcings': ['a']");
  REFUSED(ac_data_batch(open_data("'path': '0.nc'"), &(ac_start){0, 5}, 1, 1, ac_cpu()), "not all in trajectory 1");
}
