#include "tests/support/readings.h"

static ac_source *open_example(const char *name, const char *keys) {
  return test_source_open(test_json("{'path': '%s' %s}", test_file(ac_text("formats/%s", name)), keys));
}

TEST(examples_agree_with_other_libraries) {
  ck_assert_int_eq(test_readings("formats/expected.json", "netcdf", test_file), 19);
}

TEST(broken_series_are_refused) {
  REFUSED(open_example("refuse/shifted_grid", ""), "their coordinates differ: latitude");
  REFUSED(open_example("refuse/cut_short.nc", ""), "cut_short.nc: the file is cut short: it ends 300 bytes before");
}
