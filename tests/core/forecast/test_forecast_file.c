#include <netcdf.h>
#include <signal.h>
#include <sys/resource.h>

#include "core/base/file.h"
#include "core/forecast/forecast_file.h"
#include "tests/support/readings.h"

#define NC(call) ck_assert_int_eq((call), NC_NOERR)

static ac_forecast_file *create(const char *path, const ac_forecast_layout *layout) {
  ac_forecast_file *file = ac_forecast_file_new(path, layout);
  return ac_forecast_file_begin(file) ? file : NULL;
}

static const ac_start starts[] = {{0, 1}, {0, 5}};
static ac_field two_fields[] = {
    {.name = "t", .units = "K", .long_name = "Temperature", .standard_name = "air_temperature"},
    {.name = "u", .units = "", .long_name = "", .standard_name = ""}};

static ac_forecast_layout layout_for(const char *example) {
  ac_source *source = test_source_open(test_json("{'path': '%s'}", test_file(ac_text("formats/%s", example))));
  OK(source);
  return (ac_forecast_layout){.source = source,
                              .timeline = source->timeline,
                              .fields = {two_fields, 2},
                              .starts = starts,
                              .start_count = 2,
                              .members = 3,
                              .leads = 4};
}

static float value_at(int64_t start, int64_t member, int64_t lead, int64_t point, int channel) {
  return point == 3 ? NAN : (float)((((start * 10 + member) * 10 + lead) * 100 + point) * 10 + channel);
}

// Writes the members in two groups, and the leads backwards.
static bool write_frames(ac_forecast_file *file, const ac_forecast_layout *layout) {
  int64_t points = ac_source_points(layout->source), channels = layout->fields.count, size = points * channels;
  float *frames = ac_array_new(layout->members * size, sizeof *frames);
  for (int64_t s = 0; s < layout->start_count; s++) {
    for (int64_t lead = layout->leads - 1; lead >= 0; lead--) {
      for (int64_t i = 0; i < layout->members * size; i++)
        frames[i] = value_at(s, i / size, lead, i % size / channels, (int)(i % channels));
      if (!ac_forecast_file_write(file, s, 1, layout->members - 1, lead, frames + size) ||
          !ac_forecast_file_write(file, s, 0, 1, lead, frames))
        return false;
    }
  }
  return true;
}

static int write_and_open(const ac_forecast_layout *layout) {
  ac_forecast_file *file = create("forecast.nc", layout);
  OK(file && write_frames(file, layout));
  ck_assert(!ac_path_exists("forecast.nc"));
  OK(ac_forecast_file_finish(file));
  int id;
  NC(nc_open("forecast.nc", NC_NOWRITE, &id));
  return id;
}

static const double *values_of(int id, const char *name) {
  double *values = ac_array_new(4096, sizeof *values);
  int variable;
  NC(nc_inq_varid(id, name, &variable));
  NC(nc_get_var_double(id, variable, values));
  return values;
}

static const char *text_of(int id, const char *name, const char *attribute) {
  char *text = ac_array_new(512, 1);
  int variable;
  NC(nc_inq_varid(id, name, &variable));
  nc_get_att_text(id, variable, attribute, text);
  return text;
}

TEST(values_go_back_to_the_stored_order) {
  ac_forecast_layout layout = layout_for("netcdf/descending_latitude.nc");
  int id = write_and_open(&layout), version = 0;
  for (int c = 0; c < 2; c++) {
    const double *values = values_of(id, two_fields[c].name);
    for (int i = 0; i < 2 * 3 * 4 * 35; i++) {
      float expected = value_at(i / 420, i / 140 % 3, i / 35 % 4, (4 - i / 7 % 5) * 7 + i % 7, c);
      ck_assert(isnan(expected) ? isnan(values[i]) : values[i] == expected);
    }
  }
  NEAR(values_of(id, "latitude")[0], 52, 0);
  NEAR(values_of(id, "longitude")[0], -3, 0);
  NEAR(values_of(id, "member")[2], 3, 0);
  NEAR(values_of(id, "lead")[0], 1, 0);
  NEAR(values_of(id, "frame")[1], 6, 0);
  NEAR(values_of(id, "trajectory")[1], 1, 0);
  ck_assert_str_eq(text_of(id, "t", "units"), "K");
  ck_assert_str_eq(text_of(id, "t", "standard_name"), "air_temperature");
  ck_assert_str_eq(text_of(id, "start", "standard_name"), "forecast_reference_time");
  ck_assert_str_eq(text_of(id, "start", "autocast_name"), "");
  NC(nc_get_att_int(id, NC_GLOBAL, "autocast_format_version", &version));
  ck_assert_int_eq(version, 1);
  NC(nc_close(id));
}

TEST(times_follow_the_calendar_past_the_end) {
  ac_forecast_layout layout = layout_for("netcdf/calendar_360_day.nc");
  int id = write_and_open(&layout);
  ck_assert_str_eq(text_of(id, "valid_time", "calendar"), "360_day");
  ck_assert_str_eq(ac_time_format(AC_CALENDAR_360_DAY, values_of(id, "start")[0]), "2019-02-28T00:00:00");
  ck_assert_str_eq(ac_time_format(AC_CALENDAR_360_DAY, values_of(id, "valid_time")[1]), "2019-02-30T00:00:00");
  ck_assert_str_eq(ac_time_format(AC_CALENDAR_360_DAY, values_of(id, "valid_time")[7]), "2019-03-06T00:00:00");
  NC(nc_close(id));
}

TEST(a_source_of_one_frame_takes_the_step_from_the_layout) {
  ac_forecast_layout layout = layout_for("netcdf/classic.nc");
  ac_source single = *layout.source;
  single.lengths = (int64_t[]){1};
  single.timeline.step = 0;
  layout = (ac_forecast_layout){.source = &single,
                                .timeline = single.timeline,
                                .fields = layout.fields,
                                .starts = &(ac_start){0, 0},
                                .start_count = 1,
                                .members = 1,
                                .leads = 2};
  REFUSED(create("forecast.nc", &layout), "the time between leads is not known");
  layout.timeline.months = 1;
  int id = write_and_open(&layout);
  ck_assert_str_eq(ac_time_format(AC_CALENDAR_STANDARD, values_of(id, "valid_time")[1]), "2019-04-27T00:00:00");
  NC(nc_close(id));
}

TEST(frames_are_numbered_without_a_calendar) {
  ac_forecast_layout layout = layout_for("autocast_hdf5");
  layout.starts = (ac_start[]){{2, 0}, {4, 6}};
  int id = write_and_open(&layout);
  NEAR(values_of(id, "start")[1], 7, 0);
  NEAR(values_of(id, "trajectory")[1], 5, 0);
  NEAR(values_of(id, "valid_time")[7], 11, 0);
  ck_assert_str_eq(text_of(id, "start", "units"), "");
  NC(nc_close(id));
}

TEST(names_that_clash_or_are_illegal_are_changed) {
  static const char *const names[][2] = {{"lead", "lead_3"}, {"lead_2", "lead_2"}, {"a/b", "a_b_2"},
                                         {"a_b", "a_b"},     {"x", "x_2"},         {"", "field_"},
                                         {"θ", "θ"},         {"-u ", "field__u_"}, {"\xff", "field__"}};
  ac_field fields[AC_COUNT(names)];
  for (int i = 0; i < AC_COUNT(names); i++)
    fields[i] = (ac_field){.name = names[i][0], .units = "", .long_name = "", .standard_name = ""};
  ac_forecast_layout layout = layout_for("autocast_hdf5");
  layout.fields = (ac_fields){fields, AC_COUNT(fields)};
  int id = write_and_open(&layout);
  for (int i = 0; i < AC_COUNT(names); i++) {
    NEAR(values_of(id, names[i][1])[0], i, 0);
    ck_assert_str_eq(text_of(id, names[i][1], "autocast_name"), strcmp(names[i][0], names[i][1]) ? names[i][0] : "");
  }
  NC(nc_close(id));
}

TEST(misuse_is_caught_and_an_unfinished_file_is_removed) {
  ac_forecast_layout layout = layout_for("netcdf/classic.nc");
  FAILED(create("absent/forecast.nc", &layout), "No such file or directory");
  ac_scope scope = ac_scope_enter();
  ac_forecast_file *file = create("forecast.nc", &layout);
  float frames[3 * 70] = {0};
  OK(ac_forecast_file_write(file, 0, 0, 3, 0, frames));
  FAILED(ac_forecast_file_write(file, 0, 1, 3, 0, frames), "has no place");
  FAILED(ac_forecast_file_write(file, 0, 0, 1, 4, frames), "has no place");
  FAILED(ac_forecast_file_finish(file), "3 frames were written, not 24");
  ac_scope_leave(scope);
  ck_assert(!ac_path_exists("forecast.nc") && !ac_path_exists("forecast.nc.partial"));
  layout.starts = (ac_start[]){{0, 0}, {0, 6}};
  REFUSED(create("forecast.nc", &layout), "frame 7 of trajectory 1 is not in");
}

// Check logs each assertion to a file, so none is made while the limit holds. A crash at exit fails the program.
TEST(a_full_disk_fails_cleanly) {
  ac_forecast_layout layout = layout_for("netcdf/classic.nc");
  layout.leads = 200;
  struct rlimit usual;
  ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  for (rlim_t limit = 0; limit < 330000; limit = 2 * limit + 2500) {
    for (int midway = 0; midway < 2; midway++) {
      ac_scope scope = ac_scope_enter();
      ac_forecast_file *file = midway ? create("forecast.nc", &layout) : NULL;
      setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max});
      if (!midway) file = create("forecast.nc", &layout);
      bool written = file && write_frames(file, &layout) && ac_forecast_file_finish(file);
      ac_scope_leave(scope);
      setrlimit(RLIMIT_FSIZE, &usual);
      ck_assert(!written && ac_error_status() == AC_FAILED);
      ck_assert_ptr_nonnull(strstr(ac_error_message(), "cannot write forecast.nc: File too large"));
      ck_assert(!ac_path_exists("forecast.nc") && !ac_path_exists("forecast.nc.partial"));
    }
  }
}

TEST(so_does_one_that_fills_while_chunks_are_gathered) {
  ac_forecast_layout layout = layout_for("netcdf/classic.nc");
  layout.compress = true;
  struct rlimit usual;
  ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  for (layout.format = AC_AS_NETCDF; layout.format <= AC_AS_SERIES; layout.format++) {
    for (rlim_t limit = 0; limit < 2000; limit += 1000) {
      ac_scope scope = ac_scope_enter();
      setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max});
      ac_forecast_file *file = create("forecast", &layout);
      bool written = file && write_frames(file, &layout) && ac_forecast_file_finish(file);
      ac_scope_leave(scope);
      setrlimit(RLIMIT_FSIZE, &usual);
      ck_assert(!written && ac_error_status() == AC_FAILED);
      ck_assert_ptr_nonnull(strstr(ac_error_message(), "cannot write forecast: File too large"));
      ck_assert(!ac_path_exists("forecast") && !ac_path_exists("forecast.partial"));
    }
  }
}
