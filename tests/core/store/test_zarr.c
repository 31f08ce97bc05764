// The stores are zarr-python's, and tests/data/zarr/make.py says what is in them.
#include <omp.h>

#include "core/store/zarr/codecs.h"
#include "core/store/zarr/zarr.h"
#include "tests/core/store/tensor_file_checks.h"

static ac_store *open_store(const char *path) {
  ac_store *opened = ac_zarr_open(path);
  OK(opened);
  return opened;
}

static int variable_in(const ac_store *opened, const char *name) {
  int variable = ac_store_find_variable(opened, name);
  ck_assert_msg(variable >= 0, "there is no %s", name);
  return variable;
}

static void check_box(ac_store *opened, int variable, const int64_t *shape, const int64_t *start,
                      const int64_t *count) {
  ac_scope scope = ac_scope_enter();
  const double *values = ac_store_read_doubles(opened, variable, start, count);
  OK(values);
  int64_t wrong = 0;
  for (int64_t i = start[0]; i < start[0] + count[0]; i++)
    for (int64_t j = start[1]; j < start[1] + count[1]; j++)
      for (int64_t k = start[2]; k < start[2] + count[2]; k++)
        wrong += *values++ != (double)(((i * shape[1] + j) * shape[2] + k) % 101);
  ck_assert_msg(!wrong, "%s has %lld wrong values", opened->variables[variable].name, (long long)wrong);
  ac_scope_leave(scope);
}

static void check_boxes(ac_store *opened, int variable) {
  int64_t shape[3], start[3] = {0}, count[3];
  for (int axis = 0; axis < 3; axis++)
    shape[axis] = opened->dimensions[opened->variables[variable].dimensions[axis]].size;
  check_box(opened, variable, shape, start, shape);
  for (int box = 0; box < 30; box++) {
    for (int axis = 0; axis < 3; axis++) {
      bool is_whole = axis && box % 3 == 0;
      start[axis] = is_whole ? 0 : (int64_t)(ac_random_uniform(axis, box) * (double)shape[axis]);
      count[axis] = shape[axis] - start[axis];
      if (!is_whole) count[axis] -= (int64_t)(ac_random_uniform(3 + axis, box) * (double)count[axis]);
    }
    if (box % 4 == 0) ac_store_rest(opened);
    check_box(opened, variable, shape, start, count);
  }
}

TEST(any_box_is_right_with_every_codec_and_on_any_threads) {
  int checked = 0;
  for (int version = 2; version <= 3; version++) {
    ac_store *opened = open_store(test_file(ac_text("zarr/codecs_%d.zip", version)));
    for (int variable = 0; variable < opened->variable_count; variable++) {
      if (opened->variables[variable].rank != 3) continue;
      omp_set_num_threads(1 + variable % 2);
      check_boxes(opened, variable);
      checked++;
    }
  }
  ck_assert_int_eq(checked, 12);
}

TEST(texts_come_as_utf8_and_dates_with_their_units) {
  for (int version = 2; version <= 3; version++) {
    ac_store *opened = open_store(test_file(ac_text("zarr/codecs_%d.zip", version)));
    const char *const names[] = {"texts/any", "texts/wide"};
    for (int i = 0; i < AC_COUNT(names); i++) {
      const ac_value *texts = ac_store_read_texts(opened, variable_in(opened, names[i]));
      OK(texts);
      ck_assert_str_eq(ac_value_to_json(texts), ac_value_to_json(test_json("['a', '', 'żó€😀', 'long name']")));
    }
    int dates = variable_in(opened, "texts/dates");
    const double *values = ac_store_read_doubles(opened, dates, &(int64_t){0}, &(int64_t){2});
    OK(values);
    ck_assert_str_eq(ac_store_text(opened, dates, "units"), "hours since 1970-01-01");
    NEAR(values[0] * ac_store_numbers(opened, dates, "scale_factor")->items[0]->number, 24, 0);
    NEAR(values[1], ac_store_numbers(opened, dates, "_FillValue")->items[0]->number, 0);
  }
}

TEST(the_chunks_of_a_sharded_array_are_those_inside_the_shards) {
  ac_store *opened = open_store(test_file("zarr/codecs_3.zip"));
  ac_chunks chunks;
  OK(opened->methods->chunks(opened, variable_in(opened, "shards"), &chunks));
  ck_assert(chunks.is_read_whole && chunks.size[0] == 1 && chunks.size[1] == 2 && chunks.size[2] == 3);
}

TEST(crc32c_has_its_published_check_value) {
  ck_assert_uint_eq(ac_zarr_crc32c((ac_zarr_bytes){.data = "123456789", .bytes = 9}), 0xE3069283U);
}

TEST(a_changed_byte_in_a_zip_is_noticed_without_any_codec) {
  file_bytes zip = load(test_file("zarr/codecs_2.zip"));
  static const char key[] = "plain/0/0/0";
  char *name = memmem(zip.data, zip.count, key, strlen(key));
  OK(name);
  name[strlen(key) + 3] ^= 1;
  ac_store *opened = open_store(store("changed.zip", zip.data, zip.count));
  const int64_t start[] = {0, 0, 0}, count[] = {1, 1, 1};
  REFUSED(ac_store_read_doubles(opened, variable_in(opened, "plain"), start, count),
          "the chunk plain/0/0/0: its checksum in the zip does not match");
}

TEST(the_missing_date_of_a_real_anemoi_store_is_left_out) {
  const char *path = test_real_file("real/zarr/anemoi_era5_uk.zarr");
  if (!path) return;
  ac_store *opened = open_store(path);
  ck_assert_int_eq(opened->dimensions[ac_store_find_dimension(opened, "time")].size, 123);
  const double *times = ac_store_read_doubles(opened, variable_in(opened, "time"), &(int64_t){36}, &(int64_t){2});
  const int64_t start[] = {36, 5, 7}, count[] = {2, 1, 1};
  const double *values = ac_store_read_doubles(opened, variable_in(opened, "2t"), start, count);
  OK(times && values);
  NEAR(times[1] - times[0], 12 * 3600, 0);
  NEAR(values[0], 279.94043, 1e-4);
  NEAR(values[1], 278.28491, 1e-4);
}
