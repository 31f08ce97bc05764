// The files in tests/data/formats/grib were written with ecCodes. Each field has 3 rows of 4 points, whose values
// count from 0 in the south-west to 11 in the north-east, plus a number that tells which field it is.
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/plugin.h"
#include "core/grid/globe.h"
#include "core/store/grib/grib.h"
#include "tests/core/store/tensor_file_checks.h"
#include "tests/support/readings.h"

static const double NEW_YEAR = 1577836800, HOUR = 3600;
enum { POINTS = 12, STEP_BYTES = 132 }; // a message of steps.grib

static bool begin(void) {
  char folder[4096];
  OK(getcwd(folder, sizeof folder));
  setenv("XDG_CACHE_HOME", ac_text("%s/cache", folder), 1);
  if (ac_plugin_find("grib")) return true;
  test_skip("this build has no GRIB plug-in");
  return false;
}

static const char *fixture(const char *name) { return test_file(ac_text("formats/grib/%s.grib", name)); }

static ac_source *open_with(const char *path, const char *keys) {
  return test_source_open(test_json("{'path': '%s'%s}", path, keys));
}

static ac_source *open_fixture(const char *name) {
  ac_source *source = open_with(fixture(name), "");
  OK(source);
  return source;
}

static bool read_frame(ac_source *source, const char *field, int member, int frame, float *values) {
  int channel = ac_names_find(AC_FIELD_NAMES(source->fields), field);
  ck_assert_msg(channel >= 0, "there is no %s", field);
  return ac_source_read(source, member, frame, 1, &channel, 1, values);
}

static void holds(ac_source *source, const char *field, int member, int frame, double added) {
  float values[POINTS];
  OK(read_frame(source, field, member, frame, values));
  for (int i = 0; i < POINTS; i++) NEAR(values[i], added + i, 1e-3);
}

static void append(const char *path, const void *bytes, size_t count) {
  FILE *file = fopen(path, "ab");
  OK(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
}

// steps.grib has the runs from 00 and 12 hours, each with the steps 0, 6 and 12. `which` lists its messages as digits.
static const char *put_steps(const char *path, const char *which) {
  file_bytes all = load(fixture("steps"));
  OK(fclose(fopen(path, "wb")) == 0);
  for (; *which; which++) append(path, all.data + (size_t)(*which - '0') * STEP_BYTES, STEP_BYTES);
  return path;
}

TEST(levels_members_and_types_of_level_become_channels_and_trajectories) {
  if (!begin()) return;
  ac_source *source = open_fixture("levels");
  ck_assert_str_eq(ac_names_join(AC_FIELD_NAMES(source->fields)), "t_850, t_500, q, t_tropopause, t2m");
  ck_assert_str_eq(ac_names_join(AC_FIELD_NAMES(source->constants)), "lsm");
  ck_assert_str_eq(source->fields.items[0].units, "K");
  ck_assert_str_eq(source->fields.items[0].standard_name, "air_temperature");
  ck_assert(source->trajectories == 2 && source->lengths[0] == 3);
  NEAR(source->times[2], NEW_YEAR + 12 * HOUR, 0);
  holds(source, "t_850", 0, 1, 8500 + 600);
  holds(source, "t_500", 1, 2, 5000 + 1200 + 20);
  holds(source, "t_tropopause", 1, 0, 20000 + 20);
  source = open_with(fixture("levels"), ", 'fields': ['t', 'q'], 'select': {'isobaricInhPa': 500, 'number': 1}");
  OK(source);
  holds(source, "t", 0, 1, 5000 + 600 + 20);
  holds(source, "q", 0, 1, 10000 + 600 + 20);
}

TEST(every_scanning_order_and_packing_gives_the_same_field) {
  if (!begin()) return;
  ac_source *source = open_fixture("scanning");
  for (int mode = 0; mode < 16; mode++) holds(source, "t2m", 0, mode, 100 * mode);
  NEAR(remainder(ac_grid_place(source->grid, 0).longitude, 360), -2, 0);
  NEAR(ac_grid_place(source->grid, 0).latitude, 50, 0);
  source = open_fixture("packings");
  for (int i = 0; i < 6; i++) holds(source, "t2m", 0, i, 100 * i);
}

// The places are those that ecCodes 2.50 gives for the usual scanning order. Later frames have other orders.
TEST(projected_rotated_and_gaussian_grids_place_their_values) {
  if (!begin()) return;
  static const struct {
    const char *name, *mapping;
    ac_location north_east;
  } grids[] = {
      {"lambert", "lambert_conformal_conic", {41.832633, 253.393272}},
      {"lambert_south", "lambert_conformal_conic", {-38.388564, 143.340492}},
      {"polar", "polar_stereographic", {63.053542, 200.824922}},
      {"polar_south", "polar_stereographic", {-62.258237, 23.927748}},
      {"rotated", "rotated_latitude_longitude", {50.989380, 11.588533}},
      {"gaussian", NULL, {59.954859, 90}},
  };
  for (int g = 0; g < AC_COUNT(grids); g++) {
    ac_source *source = open_fixture(grids[g].name);
    ck_assert(source->fields.count == 1 && !source->grid->mapping == !grids[g].mapping);
    const ac_value *mapping = ac_value_get(source->grid->mapping, "attributes");
    if (grids[g].mapping) ck_assert_str_eq(ac_get_string(mapping, "grid_mapping_name"), grids[g].mapping);
    const float *values = test_source_read(source, 0);
    int corner = values[POINTS - 1] > values[3] ? POINTS - 1 : 3;
    NEAR(values[corner], 11, 1e-3);
    NEAR(ac_grid_place(source->grid, corner).latitude, grids[g].north_east.latitude, 1e-5);
    NEAR(ac_grid_place(source->grid, corner).longitude, grids[g].north_east.longitude, 1e-5);
    for (int i = POINTS; i < source->lengths[0] * POINTS; i++) NEAR(values[i], values[i - POINTS] + 100, 1e-3);
  }
}

TEST(a_reduced_grid_is_points_whose_areas_cover_the_globe) {
  if (!begin()) return;
  ac_source *source = open_fixture("reduced");
  ck_assert_int_eq(source->grid->rank, 1);
  holds(source, "t", 0, 0, 0);
  NEAR(ac_grid_place(source->grid, 3).latitude, 19.875719, 1e-5);
  NEAR(ac_grid_place(source->grid, 3).longitude, 90, 1e-5);
  float areas[POINTS];
  OK(ac_source_read_weights(source, 0, 0, source->area_name, areas));
  double total = 0;
  for (int i = 0; i < POINTS; i++) total += areas[i];
  NEAR(total / (4 * M_PI * 6371229.0 * 6371229), 1, 1e-6);
}

TEST(two_fields_of_a_message_share_a_bitmap_and_9999_is_a_value) {
  if (!begin()) return;
  const float *values = test_source_read(open_fixture("two_fields"), 0);
  for (size_t i = 0; i < POINTS; i++) {
    ck_assert(isnan(values[2 * i]) == (i == 1) && isnan(values[2 * i + 1]) == (i == 1));
    if (i != 1) ck_assert(values[2 * i] == (float)(9990 + i) && values[2 * i + 1] == (float)(20 + i));
  }
}

TEST(steps_form_one_series_along_their_valid_times) {
  if (!begin()) return;
  ac_source *source = open_with(put_steps("runs.grib", "4310"), "");
  OK(source && source->lengths[0] == 4);
  for (int i = 0; i < 4; i++) {
    NEAR(source->times[i], NEW_YEAR + 6 * i * HOUR, 0);
    holds(source, "t2m", 0, i, 600 * i + (i < 2 ? 0 : 20));
  }
  // Analyses, and sums from runs that begin and end part of the way through.
  source = open_fixture("sums");
  for (int i = 0; i < 4; i++) holds(source, "tp", 0, i, 900 + 300 * i + 20);
  holds(source, "t2m", 0, 3, 1800);
  NEAR(open_fixture("minutes")->times[2], NEW_YEAR + 75 * 60, 0);
  NEAR(open_fixture("months")->times[2], NEW_YEAR + (31 + 29) * 24 * HOUR, 0);
}

TEST(runs_that_overlap_need_a_step) {
  if (!begin()) return;
  REFUSED(open_with(fixture("steps"), ""), "data.select");
  ac_source *source = open_with(fixture("steps"), ", 'select': {'step': 6}");
  OK(source && source->lengths[0] == 2);
  NEAR(source->times[0], NEW_YEAR + 6 * HOUR, 0);
  holds(source, "t2m", 0, 1, 1800 + 20);
  source = open_with(fixture("sums"), ", 'fields': ['tp'], 'select': {'step': 6}");
  OK(source && source->lengths[0] == 3);
  holds(source, "tp", 0, 1, 1500 + 20);
  ac_store *own = ac_grib_open(fixture("steps"), NULL, NULL);
  OK(own);
  const double *times =
      ac_store_read_doubles(own, ac_store_find_variable(own, "valid_time"), (int64_t[]){1, 1}, (int64_t[]){1, 2});
  ck_assert(times && times[0] == NEW_YEAR + 18 * HOUR && times[1] == NEW_YEAR + 24 * HOUR);
}

TEST(one_run_is_picked_by_its_date) {
  if (!begin()) return;
  ac_source *source = open_with(fixture("steps"), ", 'select': {'time': '2020-01-01T12:00'}");
  OK(source && source->lengths[0] == 3);
  NEAR(source->times[1], NEW_YEAR + 18 * HOUR, 0);
  holds(source, "t2m", 0, 1, 1800 + 20);
  REFUSED(open_with(fixture("steps"), ", 'select': {'time': '2020-01-01T06'}"), "to 2020-01-01T12:00:00");
  REFUSED(open_with(fixture("steps"), ", 'select': {'time': '2020-01-01T11'}"), "there is no 2020-01-01T11");
}

TEST(files_of_one_time_each_form_a_series) {
  if (!begin()) return;
  OK(ac_folder_make("hours"));
  put_steps("hours/a", "3");
  put_steps("hours/b", "0");
  put_steps("hours/c", "1");
  store("hours/notes.txt", "GRIB files from the archive\n", 28);
  ac_source *source = open_with("hours", "");
  OK(source && source->lengths[0] == 3);
  holds(source, "t2m", 0, 1, 600);
  holds(source, "t2m", 0, 2, 1220);
}

TEST(an_absent_message_is_missing_and_duplicates_must_agree) {
  if (!begin()) return;
  float values[POINTS];
  file_bytes sums = load(fixture("sums"));
  store("absent.grib", sums.data, sums.count - STEP_BYTES);
  ac_source *source = open_with("absent.grib", "");
  OK(source && read_frame(source, "tp", 0, 3, values));
  for (int i = 0; i < POINTS; i++) ck_assert(isnan(values[i]));

  source = open_with(put_steps("twice.grib", "0101"), "");
  OK(source && source->lengths[0] == 2);
  holds(source, "t2m", 0, 1, 600);
  file_bytes twice = load("twice.grib");
  twice.data[twice.count - 10] ^= 1;
  store("twice.grib", twice.data, twice.count);
  source = open_with("twice.grib", "");
  OK(source);
  REFUSED(read_frame(source, "t2m", 0, 0, values), "bytes 132 and 396 both hold t2m");

  REFUSED(open_with(fixture("periods"), ", 'fields': ['tp']"), "both 12 and 6 hours");
  OK(open_with(fixture("periods"), ", 'fields': ['t2m']"));
}

static void count_finding(void *count, const char *line) { *(int *)count += strstr(line, "no GRIB message") != NULL; }

TEST(headings_and_padding_are_passed_over_but_no_damaged_message_is) {
  if (!begin()) return;
  file_bytes pair = load(put_steps("pair.grib", "01"));
  for (size_t i = 0; i < 2; i++) {
    append("bulletins", "\r\r\n7777\r\r\nHTXA50 ECMF 010000\r\r\n", 31);
    append("bulletins", pair.data + i * STEP_BYTES, STEP_BYTES);
  }
  append("bulletins", (char[500]){0}, 500);
  int findings = 0;
  ac_observer before = ac_observer_set((ac_observer){.context = &findings, .finding = count_finding});
  ac_source *source = open_with("bulletins", "");
  OK(source && source->lengths[0] == 2 && !findings);
  append("pair.grib", pair.data + 40, STEP_BYTES - 40);
  OK(open_with("pair.grib", "") && findings == 1);
  ac_observer_set(before);

  for (size_t message = 1; message < 3; message++) {
    file_bytes three = load(put_steps("three.grib", "012"));
    three.data[message * STEP_BYTES + 1] = 'x';
    store("three.grib", three.data, three.count);
    REFUSED(open_with("three.grib", ""), "is no GRIB message");
  }
  for (size_t count = 8; count < pair.count; count++) {
    store("cut.grib", pair.data, count);
    if (count != STEP_BYTES) REFUSED(open_with("cut.grib", ""), "cut short");
  }
}

TEST(damage_is_refused_without_a_crash_or_noise) {
  if (!begin()) return;
  int kept = dup(STDERR_FILENO), refused = 0;
  FILE *noise = fopen("noise", "wb");
  OK(noise && dup2(fileno(noise), STDERR_FILENO) >= 0);
  file_bytes file = load(fixture("two_fields"));
  WATCH_LEAKS(false); // ecCodes gives no way to free a message that it fails on halfway
  for (size_t at = 0; at < file.count; at += 3) {
    ac_scope scope = ac_scope_enter();
    file.data[at] ^= 0x55;
    store("damaged.grib", file.data, file.count);
    file.data[at] ^= 0x55;
    float values[POINTS];
    ac_source *source = open_with("damaged.grib", "");
    bool is_read = source && read_frame(source, source->fields.items[0].name, 0, 0, values);
    ck_assert_msg(is_read || ac_error_status() == AC_REFUSED, "byte %zu: %s", at, ac_error_message());
    refused += !is_read;
    ac_scope_leave(scope);
  }
  WATCH_LEAKS(true);
  OK(dup2(kept, STDERR_FILENO) >= 0 && close(kept) == 0 && fclose(noise) == 0);
  struct stat status;
  ck_assert(stat("noise", &status) == 0 && status.st_size == 0 && refused > 25);
}

// ecCodes would crash on the first, and take hours over the second.
TEST(impossible_sizes_are_refused_before_decoding) {
  if (!begin()) return;
  static const struct {
    const char *name;
    size_t at;
    char byte;
    const char *cause;
  } cases[] = {{"packings", 74, 0, "rows and columns"}, {"reduced", 122, 99, "Gaussian number"}};
  for (int i = 0; i < AC_COUNT(cases); i++) {
    file_bytes file = load(fixture(cases[i].name));
    file.data[cases[i].at] = cases[i].byte;
    REFUSED(open_with(store("sizes.grib", file.data, file.count), ""), cases[i].cause);
  }
}

// The one index in the cache.
static const char *find_index(struct stat *status) {
  glob_t found;
  OK(glob("own/autocast/grib/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
  const char *path = ac_text("%s", found.gl_pathv[0]);
  globfree(&found);
  OK(stat(path, status) == 0);
  return path;
}

// Waits until a new file's times can be trusted, which takes longer where they are whole seconds.
static ac_source *open_settled(const char *path) {
  struct stat status;
  OK(stat(path, &status) == 0);
  usleep(status.st_ctim.tv_nsec ? 30000 : 2100000);
  ac_source *source = open_with(path, "");
  OK(source);
  return source;
}

TEST(the_index_is_kept_in_the_cache_and_serves_only_the_file_as_it_was) {
  if (!begin()) return;
  setenv("XDG_CACHE_HOME", ac_text("%s/../own", getenv("XDG_CACHE_HOME")), 1);
  struct stat data, first, second;
  ac_source *old = open_settled(put_steps("kept.grib", "01"));
  const char *index = find_index(&first);
  holds(open_settled("kept.grib"), "t2m", 0, 1, 600);
  find_index(&second);
  ck_assert(first.st_ino == second.st_ino);

  // The same length, inode and time of modification.
  OK(stat("kept.grib", &data) == 0);
  put_steps("kept.grib", "34");
  OK(utimensat(AT_FDCWD, "kept.grib", (struct timespec[]){data.st_atim, data.st_mtim}, 0) == 0);
  NEAR(open_settled("kept.grib")->times[0], NEW_YEAR + 12 * HOUR, 0);
  REFUSED(read_frame(old, "t2m", 0, 0, (float[POINTS]){0}), "has changed");

  file_bytes stored = load(index);
  stored.data[90] ^= 1;
  store(index, stored.data, stored.count);
  NEAR(open_settled("kept.grib")->times[0], NEW_YEAR + 12 * HOUR, 0);

  setenv("XDG_CACHE_HOME", ac_text("%s/../kept.grib", getenv("XDG_CACHE_HOME")), 1);
  holds(open_settled("kept.grib"), "t2m", 0, 1, 1820);
}

// The means are cfgrib's.
TEST(real_files_are_read_as_cfgrib_reads_them) {
  static const struct {
    const char *name, *field;
    int frames;
    double mean; // of the last frame of the last member
  } files[] = {
      {"O32_global.grib1", "t2m", 1, 286.9238106},
      {"O32_global.grib2", "t", 1, 286.7965743},
      {"era5-2mt-2019-03-uk.grib", "t2m", 744, 279.3470063},
      {"era5-levels-members.grib", "z_500", 4, 53943.86736},
      {"fields_with_missing_values.grib", "t2m", 2, 270.7163586},
      {"flux.grb", "tmax", 1, 277.8162622},
      {"gfs.t12z.pgrbf120.2p5deg.grib2", "v_850", 1, -0.2923240115},
      {"lambert_grid.grib", "nlwrs", 1, -2457932.287},
      {"scanning_mode_64.grib", "skt", 1, 279.3502509},
      {"t_n48.grib", "t", 4, 288.3721761},
  };
  if (!begin() || !test_real_file("real/grib/flux.grb")) return;
  for (int f = 0; f < AC_COUNT(files); f++) {
    ac_source *source = open_with(test_real_file(ac_text("real/grib/%s", files[f].name)), "");
    OK(source && source->lengths[0] == files[f].frames);
    float *values = ac_array_new(ac_source_points(source), sizeof *values);
    OK(read_frame(source, files[f].field, (int)source->trajectories - 1, files[f].frames - 1, values));
    double sum = 0, count = 0;
    for (int64_t i = 0; i < ac_source_points(source); i++) {
      sum += isnan(values[i]) ? 0 : values[i];
      count += !isnan(values[i]);
    }
    NEAR(sum / count / files[f].mean, 1, 1e-7);
  }
  REFUSED(open_with(test_real_file("real/grib/spherical_harmonics.grib"), ""), "spherical harmonics");
  WATCH_LEAKS(false); // ecCodes loses a little of a message whose template it lacks
  ac_source *healpix = open_with(test_real_file("real/grib/healpix_H8.grib2"), "");
  WATCH_LEAKS(true);
  ck_assert(healpix ? ac_source_points(healpix) == 768 : strstr(ac_error_message(), "HEALPix") != NULL);
}
