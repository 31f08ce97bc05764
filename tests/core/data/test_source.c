#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "tests/support/readings.h"

static ac_source *open_json(const char *json) { return test_source_open(test_json("%s", json)); }

static void link_example(const char *example, const char *name) {
  ck_assert(symlink(test_file(ac_text("formats/%s", example)), name) == 0);
}

static void write_text(const char *path, const char *text) {
  ac_draft *draft = ac_draft_open(path);
  fputs(text, draft->stream);
  OK(ac_draft_commit(draft));
}

TEST(there_is_either_a_path_or_a_simulator) {
  REFUSED(open_json("{}"), "data.path: missing");
  REFUSED(open_json("{'path': 'a.nc', 'simulator': 'gray_scott'}"), "both set");
  REFUSED(open_json("{'simulator': 'gray_scott', 'scale': 2}"), "data.scale does not apply to a simulator");
  REFUSED(open_json("{'simulator': 'gray_scott', 'fields': 'heat'}"), "has no field \"heat\"");
  ac_source *source = open_json("{'simulator': {'type': 'gray_scott', 'trajectories': 2}}");
  OK(source);
  ck_assert_int_eq(source->trajectories, 2);
  NEAR(ac_source_time_at(source, (ac_start){1, 3}), 3 * source->timeline.step, 0);
}

TEST(options_are_checked) {
  REFUSED(open_json("{'path': []}"), "data.path: the list is empty");
  REFUSED(open_json("{'path': 'a', 'fields': ['t', 't']}"), "data.fields: \"t\" is listed twice");
  REFUSED(open_json("{'path': 'a', 'select': 850}"), "data.select: expected a table");
  REFUSED(open_json("{'path': 'a', 'select': {'level': true}}"), "data.select.level: expected");
  REFUSED(open_json("{'path': 'a', 'scale': 0}"), "data.scale");
}

TEST(paths_may_be_globs_lists_and_under_home) {
  link_example("netcdf/packed_per_file", "parts");
  const char *home = getenv("HOME") ? ac_text("%s", getenv("HOME")) : "";
  setenv("HOME", test_file("formats/netcdf"), 1);
  static const char *const paths[] = {"'parts/*.nc'", "'parts/'", "'~/packed_per_file'",
                                      "['parts/feb.nc', 'parts/[am]*']"};
  for (int i = 0; i < AC_COUNT(paths); i++) {
    ac_source *source = test_source_open(test_json("{'path': %s}", paths[i]));
    OK(source);
    ck_assert_int_eq(source->files->count, 3);
    ck_assert_int_eq(source->lengths[0], 6);
  }
  setenv("HOME", home, 1);
  REFUSED(open_json("{'path': 'parts/*.grib'}"), "no file matches parts/*.grib");
  REFUSED(open_json("{'path': 'absent.nc'}"), "data.path: cannot read absent.nc: No such file");
  REFUSED(open_json("{'path': ['parts', 'parts/feb.nc']}"), "are the same file");
  REFUSED(open_json("{'path': 'file:///absent/era5.nc'}"), "is a URL");
}

TEST(formats_are_known_by_content) {
  REFUSED(open_json("{'path': '.'}"), "holds no data file");
  link_example("netcdf/netcdf4.nc", "weather.h5");
  write_text("README", "notes");
  ac_source *source = open_json("{'path': '.'}");
  OK(source);
  ck_assert_str_eq(source->format, "netcdf");
  REFUSED(open_json("{'path': 'README'}"), "README is not in a format that can be read");
  REFUSED(open_json("{'path': 'README'}"), "CF NetCDF");
  ck_assert(mkfifo("pipe", 0600) == 0);
  REFUSED(open_json("{'path': 'pipe'}"), "not a regular file");
  link_example("autocast_hdf5/test/data.h5", "x.nc");
  REFUSED(open_json("{'path': '.'}"), "set data.path to files of one format");
  write_text("empty.nc", "");
  REFUSED(open_json("{'path': '.'}"), "empty.nc is not in a format");
}

TEST(split_folders_become_one_source) {
  link_example("autocast_hdf5", "set");
  ac_source *whole = open_json("{'path': 'set'}"), *valid = open_json("{'path': 'set/valid'}");
  OK(whole && valid);
  ck_assert_int_eq(whole->part_sizes[AC_PART_TRAIN], 3);
  ck_assert_int_eq(whole->part_sizes[AC_PART_VALID], valid->trajectories);
  ck_assert_int_eq(whole->part_sizes[AC_PART_TEST], whole->trajectories - 3 - valid->trajectories);
  ck_assert_int_eq(valid->part_sizes[AC_PART_VALID], 0);
  ck_assert_int_eq(whole->files->count, 3);
  ck_assert_mem_eq(test_source_read(whole, 3), test_source_read(valid, 0),
                   (size_t)valid->lengths[0] * 48 * sizeof(float));
}

TEST(parts_keep_their_own_times) {
  OK(ac_folder_make("train") && ac_folder_make("test"));
  link_example("netcdf/packed_per_file/feb.nc", "train/a.nc");
  link_example("netcdf/packed_per_file/mar_early.nc", "test/a.nc");
  ac_source *source = open_json("{'path': '.'}");
  OK(source);
  ck_assert_int_eq(source->part_sizes[AC_PART_VALID], 0);
  ac_calendar calendar = source->timeline.calendar;
  ck_assert_str_eq(ac_time_format(calendar, ac_source_time_at(source, (ac_start){0, 0})), "2019-02-27T00:00:00");
  ck_assert_str_eq(ac_time_format(calendar, ac_source_time_at(source, (ac_start){1, 30})), "2019-03-31T00:00:00");
  OK(ac_folder_make("valid"));
  link_example("netcdf/calendar_360_day.nc", "valid/a.nc");
  REFUSED(open_json("{'path': '.'}"), "their calendars are standard and 360_day");
}

TEST(names_are_checked_against_the_file) {
  link_example("netcdf/several_variables.nc", "a.nc");
  OK(open_json("{'path': 'a.nc', 'fields': 't', 'forcings': ['v', 'time_of_day'], 'weights': 'orography'}"));
  REFUSED(open_json("{'path': 'a.nc', 'fields': 'tt'}"),
          "a.nc: data.fields: there is no field \"tt\"; did you mean \"t\"");
  REFUSED(open_json("{'path': 'a.nc', 'fields': ['t', 'vv']}"),
          "data.fields: a.nc has no field \"vv\"; did you mean \"v\"");
  REFUSED(open_json("{'path': 'a.nc', 'forcings': 'time_of_dya'}"), "did you mean \"time_of_day\"");
  REFUSED(open_json("{'path': 'a.nc', 'weights': 'latitudes'}"), "data.weights: a.nc has no field");
  REFUSED(open_json("{'path': 'a.nc', 'fields': 'orography'}"), "\"orography\" does not vary in time");
  REFUSED(open_json("{'path': 'a.nc', 'diagnostics': 'orography'}"), "\"orography\" does not vary in time");
}

TEST(reads_check_their_ranges) {
  link_example("netcdf/classic.nc", "a.nc");
  ac_source *source = open_json("{'path': 'a.nc'}");
  float out[70];
  REFUSED(ac_source_read(source, 1, 0, 1, (int[]){0}, 1, out), "a.nc has no trajectory 2");
  REFUSED(ac_source_read(source, 0, 5, 2, (int[]){0}, 1, out), "frames 6 to 7 are not all in trajectory 1");
  REFUSED(ac_source_read(source, 0, -1, 1, (int[]){0}, 1, out), "frames 0 to 0");
  REFUSED(ac_source_read(source, 0, 0, 1, (int[]){1}, 1, out), "has no channel 2");
  REFUSED(ac_source_read_scalars(source, -1, out), "has no trajectory 0");
  OK(ac_source_read(source, 0, 6, 0, (int[]){0}, 1, out) && ac_source_read_constants(source, 0, out));
}
