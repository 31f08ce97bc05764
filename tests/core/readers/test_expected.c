// The expected readings of NumPy and PyTorch files, the expected refusals, and the count of all readings.
#include <dirent.h>

#include "core/source/breaks.h"
#include "tests/core/store/tensor_file_checks.h"
#include "tests/support/readings.h"

static const ac_value *read_list(const char *path) {
  file_bytes file = load(path);
  const ac_value *list = ac_value_from_json(ac_text("%.*s", (int)file.count, file.data));
  OK(list);
  return list;
}

TEST(arrays_agree_with_numpy_and_pytorch) {
  ck_assert_int_eq(test_readings("formats/expected_arrays.json", "npy", test_file), 8);
  ck_assert_int_eq(test_readings("formats/expected_arrays.json", "npz", test_file), 2);
  ck_assert_int_eq(test_readings("formats/expected_arrays.json", "pt", test_file), 5);
}

TEST(burgers_views_agree_with_pytorch) {
  if (!test_real_file("real/burgers_train_16.pt")) return;
  ck_assert_int_eq(test_readings("formats/expected_real_arrays.json", "pt", test_real_file), 2);
}

TEST(refusals_name_the_file_and_the_cause) {
  const ac_value *entries = read_list(test_file("formats/expected_refusals.json"));
  const ac_value *causes =
      test_json("{'refuse_legacy_pt': 'before version 1.6', 'refuse_time_gap': '', 'refuse_repeated_time': '', "
                "'refuse_shifted_grid': 'coordinates differ', 'refuse_cut_short_nc': 'header', "
                "'refuse_cut_short_pt': 'zip directory is missing', 'refuse_dataset_object': 'TensorDataset', "
                "'refuse_object_array': 'pickled Python objects', 'refuse_undeclared_axes': 'axes'}");
  ck_assert_int_eq(entries->count, causes->count);
  for (int i = 0; i < entries->count; i++) {
    const ac_value *entry = entries->items[i], *read = ac_value_get(entry, "read");
    const char *path = test_file(ac_get_string(entry, "path"));
    ac_value *data = ac_value_set(ac_value_table(), "path", ac_value_string(path));
    const char *cause = ac_get_string(causes, ac_get_string(entry, "name"));
    if (!*cause) { // these open, with no step but a day's within their first run of frames
      const ac_source *source = test_source_open(data);
      ck_assert(source && source->timeline.step == 86400);
      int64_t last = ac_unbroken_end(source, (ac_start){0}) - 1;
      NEAR(source->times[last] - source->times[0], 86400.0 * (double)last, 0);
      continue;
    }
    REFUSED(test_source_open(read ? ac_value_merge(data, "", read) : data), path);
    ck_assert_msg(strstr(ac_error_message(), cause), "expected \"%s\" in \"%s\"", cause, ac_error_message());
  }
}

// The test that reads a list counts the entries that it checked.
TEST(the_lists_hold_all_62_readings) {
  static const char *const lists[] = {"", "_real", "_hdf5", "_real_hdf5", "_arrays", "_real_arrays", "_refusals"};
  ac_value *names = ac_value_table();
  for (int l = 0; l < AC_COUNT(lists); l++) {
    const ac_value *list = read_list(test_file(ac_text("formats/expected%s.json", lists[l])));
    for (int i = 0; i < list->count; i++) ac_value_set(names, ac_get_string(list->items[i], "name"), list->items[i]);
  }
  ck_assert_int_eq(names->count, 62);
  const char *path = test_real_file("expected.json");
  const ac_value *all = path ? read_list(path) : NULL;
  for (int i = 0; all && i < all->count; i++) {
    const char *name = ac_get_string(all->items[i], "name");
    ck_assert_msg(ac_value_get(names, name), "%s is not covered", name);
  }
}

static int count_descriptors(void) {
  DIR *folder = opendir("/dev/fd");
  ck_assert(folder);
  int count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

TEST(many_compressed_files_share_one_descriptor) {
  file_bytes file = load(test_file("formats/numpy/deflated.npz"));
  for (int i = 0; i < 30; i++) store(ac_text("%02d.npz", i), file.data, file.count);
  int before = count_descriptors();
  ac_scope scope = ac_scope_enter();
  ac_source *source = ac_scope_return(scope, test_source_open(test_json("{'path': '.'}")));
  OK(source);
  for (int64_t t = 0; t < source->trajectories; t++) OK(test_source_read(source, t));
  ck_assert_int_le(count_descriptors(), before + 1);
}

TEST(complex_arrays_are_refused) {
  OK(ac_tensors_write("complex.npz", table_of("data", ac_zeros(AC_SHAPE(1, 2, 3, 1), AC_COMPLEX64, ac_cpu()))));
  REFUSED(test_source_open(test_json("{'path': 'complex.npz'}")), "its elements are complex64");
}
