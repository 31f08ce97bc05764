// NetCDF files of unusual shapes, written on the spot.
#include <dirent.h>
#include <netcdf.h>
#include <unistd.h>

#include "core/base/file.h"
#include "tests/support/readings.h"

#define NC(call) ck_assert_int_eq((call), NC_NOERR)
#define DAYS "'units': 'days since 2000-01-01'"

// `json` is [dimensions, variables]: {name: length}, and {name: [dimensions, attributes]}. The attributes `first` and
// `step` (by default 0 and 1) give the values instead, and `type` a netCDF type other than double.
static void make_file(const char *path, int mode, const char *json) {
  const ac_value *all = test_json("%s", json), *dimensions = all->items[0], *variables = all->items[1];
  int file, ids[8], id;
  NC(nc_create(path, mode, &file));
  for (int i = 0; i < dimensions->count; i++)
    NC(nc_def_dim(file, dimensions->keys[i], (size_t)dimensions->items[i]->integer, &id));
  for (int v = 0; v < variables->count; v++) {
    const ac_value *names = variables->items[v]->items[0], *attributes = variables->items[v]->items[1];
    nc_type type = ac_value_get(attributes, "type") ? (nc_type)ac_get_integer(attributes, "type") : NC_DOUBLE;
    int64_t total = 1;
    for (int i = 0; i < names->count; i++) {
      NC(nc_inq_dimid(file, names->items[i]->string, &ids[i]));
      total *= ac_get_integer(dimensions, names->items[i]->string);
    }
    nc_redef(file);
    NC(nc_def_var(file, variables->keys[v], type, names->count, ids, &id));
    for (int i = 0; i < attributes->count; i++) {
      const ac_value *value = attributes->items[i];
      NC(value->kind == AC_STRING ? nc_put_att_text(file, id, attributes->keys[i], strlen(value->string), value->string)
                                  : nc_put_att_double(file, id, attributes->keys[i], NC_DOUBLE, 1, &value->number));
    }
    NC(nc_enddef(file));
    double *values = ac_array_new(total, sizeof *values);
    double step = ac_value_get(attributes, "step") ? ac_get_number(attributes, "step") : 1;
    for (int64_t i = 0; i < total; i++) values[i] = ac_get_number(attributes, "first") + step * (double)i;
    if (type != NC_CHAR) NC(nc_put_var_double(file, id, values));
  }
  NC(nc_close(file));
}

static void make(const char *json) { make_file("a.nc", NC_CLOBBER, json); }

static ac_source *open_with(const char *keys) { return test_source_open(test_json("{'path': '.' %s}", keys)); }

// "fields; constants; axes; frames"
static const char *summary(const char *keys) {
  const ac_source *source = open_with(keys);
  OK(source);
  return ac_text("%s; %s; %s; %lld", ac_names_join(AC_FIELD_NAMES(source->fields)),
                 ac_names_join(AC_FIELD_NAMES(source->constants)),
                 ac_names_join(AC_NAMES(source->grid->axes, source->grid->rank)), (long long)source->lengths[0]);
}

TEST(a_box_has_three_space_axes_in_a_fixed_order) {
  make("[{'t': 2, 'x': 2, 'y': 3, 'z': 4}, {'u': [['x', 't', 'z', 'y'], {}], 'x': [['x'], {}], 't': [['t'], {'step': "
       "0.25}]}]");
  ck_assert_str_eq(summary(""), "u; none; z, y, x; 2");
  ac_source *source = open_with("");
  NEAR(source->timeline.step, 0.25, 0);
  ck_assert(!source->timeline.calendar && !source->times && !source->grid->axes[0].coordinates);
  NEAR(test_source_read(source, 0)[((1 * 4 + 2) * 3 + 1) * 2 + 1], ((1 * 2 + 1) * 4 + 2) * 3 + 1, 0);
  ck_assert_str_eq(summary(", 'select': {'z': 2}"), "u; none; y, x; 2");
}

TEST(axes_without_coordinates_keep_their_order) {
  make("[{'time': 2, 'x': 2, 'y': 3}, {'u': [['time', 'x', 'y'], {}], 'v': [['y', 'x', 'time'], {}]}]");
  ck_assert_str_eq(summary(""), "u, v; none; x, y; 2");
  NEAR(test_source_read(open_with(""), 0)[2 * 1 + 1], 4, 0);
  make("[{'time': 2, 'i': 2, 'j': 3}, {'i': [['i'], {}], 'j': [['j'], {}], 'phi': [['j', 'i'], {'units': "
       "'degrees_north'}],"
       "'u': [['time', 'j', 'i'], {'coordinates': 'absent phi'}]}]");
  ck_assert_str_eq(summary(""), "u; none; j, i; 2");
  make("[{'time': 2, 'cell': 5}, {'u': [['time', 'cell'], {}], 'total': [['time'], {}]}]");
  ck_assert_str_eq(summary(""), "u; none; cell; 2");
  make("[{'time': 2, 'ends': 2, 'x': 5}, {'span': [['time', 'ends'], {}], 'u': [['time', 'x'], {}]}]");
  REFUSED(open_with(""), "list fields of one grid in data.fields");
}

TEST(time_may_be_auxiliary_scalar_or_named) {
  make("[{'step': 3, 'lat': 2}, {'u': [['step', 'lat'], {'coordinates': 'when'}], 'when': [['step'], {" DAYS
       ", 'step': 0.0416667, 'type': 5}]}]");
  NEAR(open_with("")->timeline.step, 3600, 0);
  make("[{'lat': 2}, {'u': [['lat'], {'coordinates': 'when'}], 'when': [[], {" DAYS ", 'first': 31}]}]");
  ac_source *source = open_with("");
  OK(source);
  ck_assert_str_eq(ac_time_format(source->timeline.calendar, source->times[0]), "2000-02-01T00:00:00");
  ck_assert(source->lengths[0] == 1 && !source->timeline.step && isnan(ac_source_time_at(source, (ac_start){0, 1})));
  make("[{'month': 12, 'lat': 2, 'lon': 2}, {'u': [['month', 'lat', 'lon'], {}]}]");
  REFUSED(open_with(""), "the variable u: the meaning of its dimension month (length 12) is not known");
  REFUSED(open_with(", 'time': 'months'"), "data.time: there is no dimension \"months\"; did you mean \"month\"");
  ck_assert_str_eq(summary(", 'time': 'month'"), "u; none; lat, lon; 12");
  make("[{'lat': 2, 'lon': 2}, {'u': [['lat', 'lon'], {}]}]");
  REFUSED(open_with(""), "there is no time axis");
  REFUSED(open_with(", 'fields': 'u'"), "there is no time axis");
  make("[{'time': 2, 'lat': 2}, {'u': [['time', 'lat'], {}], 'time': [['time'], {" DAYS ", 'calendar': 'martian'}]}]");
  REFUSED(open_with(""), "a.nc: the coordinate time: unknown calendar \"martian\"");
}

TEST(levels_are_selected_by_value) {
  make("[{'time': 1, 'p': 3, 'lat': 2}, {'u': [['time', 'p', 'lat'], {}], 'p': [['p'], {'units': 'hPa', 'first': 0.1, "
       "'type': 5}]}]");
  ck_assert_str_eq(summary(", 'fields': 'u_1.1'"), "u_0.1, u_1.1, u_2.1; none; lat; 1");
  ck_assert_str_eq(summary(", 'select': {'p': [2.1, 0.1]}"), "u_0.1, u_2.1; none; lat; 1");
  NEAR(test_source_read(open_with(", 'select': {'p': 1.1}"), 0)[1], 3, 0);
  REFUSED(open_with(", 'select': {'p': 7}"), "data.select.p: there is no 7; choose from 0.1, 1.1, 2.1");
  REFUSED(open_with(", 'select': {'level': 7}"), "data.select: there is no dimension \"level\"");
  REFUSED(open_with(", 'fields': 'u'"), "known: u_0.1, u_1.1, u_2.1");
}

TEST(only_named_variables_can_cause_a_refusal) {
  static const char *const others[][2] = {
      {"[['time', 'band', 'lat', 'lon'], {}]", "its dimension band"},
      {"[['time', 'lat', 'x'], {}]", "it is not on the grid of u"},
      {"[['times', 'lat', 'lon'], {}]", "it is not at the times of u"},
      {"[['time', 'lat', 'lon'], {'type': 2}]", "its type is char"},
      {"[['time', 'lat', 'lon'], {'scale_factor': 'ten'}]", "its scale_factor is not one finite number"},
  };
  for (int i = 0; i < AC_COUNT(others); i++) {
    make(ac_text("[{'time': 2, 'times': 3, 'band': 2, 'lat': 2, 'lon': 3, 'x': 4}, {'u': [['time', 'lat', 'lon'], {}],"
                 "'w': %s, 'zonal': [['time', 'lat'], {}]}]",
                 others[i][0]));
    ck_assert_str_eq(summary(", 'fields': 'u'"), "u; none; lat, lon; 2");
    REFUSED(open_with(", 'fields': 'u', 'forcings': 'w'"), "the variable w (data.forcings)");
    REFUSED(open_with(""), others[i][1]);
  }
  ck_assert_str_eq(summary(", 'fields': 'zonal'"), "zonal; none; lat; 2");
}

TEST(attributes_apply_to_stored_values) {
  make("[{'time': 1, 'x': 4}, {'u': [['time', 'x'], {'type': 3, 'valid_min': 1, 'valid_max': 2.5, 'missing_value': 2,"
       "'add_offset': 0.5}]}]");
  const float *values = test_source_read(open_with(""), 0);
  ck_assert(isnan(values[0]) && values[1] == 1.5f && isnan(values[2]) && values[3] == 3.5f);
  REFUSED(open_with(", 'scale': 2"), "the file gives its own scale");
  make("[{'time': 1, 'x': 2}, {'u': [['time', 'x'], {'type': 1, '_Unsigned': 'true', 'first': -128}]}]");
  values = test_source_read(open_with(", 'scale': 2, 'missing_value': 128"), 0);
  ck_assert(isnan(values[0]) && values[1] == 258);
}

static int count_descriptors(void) {
  DIR *folder = opendir("/dev/fd");
  int count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

static void make_day(int day, const char *other) {
  make_file(ac_text("%d.nc", day), day % 2 ? NC_NETCDF4 : NC_CLOBBER,
            ac_text("[{'time': 1, 'lat': 2}, {'time': [['time'], {" DAYS
                    ", 'first': %d}], 'u': [['time', 'lat'], {'first': %d}],"
                    "'lat': [['lat'], {'first': %d, 'step': %d}] %s}]",
                    day, 2 * day, day == 7, day == 7 ? -1 : 1, other));
}

TEST(many_files_form_one_series_with_few_open) {
  for (int day = 0; day < 50; day++) make_day(day, day == 3 ? ", 'extra': [['time', 'lat'], {}]" : "");
  REFUSED(open_with(""), "./0.nc and ./3.nc are not one data set: only one has extra");
  int before = count_descriptors();
  ac_source *source = open_with(", 'fields': 'u'");
  OK(source);
  const float *values = test_source_read(source, 0);
  for (int i = 0; i < 100; i++) NEAR(values[i], i / 2 == 7 ? i ^ 1 : i, 0);
  ck_assert_int_le(count_descriptors(), before + 16);
  ck_assert(truncate("0.nc", 100) == 0);
  FAILED(ac_source_read(source, 0, 0, 1, (int[]){0}, 1, (float[2]){0}), "0.nc: cannot read u: the file was changed");
}

TEST(files_must_agree_in_units) {
  make_day(0, ", 'v': [['time', 'lat'], {'units': 'K'}]");
  make_day(1, ", 'v': [['time', 'lat'], {'units': 'degC'}]");
  REFUSED(open_with(""), "v is in \"K\" and \"degC\"");
  ck_assert_str_eq(summary(", 'fields': 'u'"), "u; none; lat; 2");
}

TEST(a_classic_file_is_refused_wherever_it_is_cut) {
  static const int modes[] = {NC_CLOBBER, NC_64BIT_OFFSET, NC_64BIT_DATA};
  for (int m = 0; m < AC_COUNT(modes); m++) {
    for (int variables = 1; variables <= 2; variables++) {
      int file, dimensions[2], id;
      NC(nc_create("a.nc", modes[m], &file));
      NC(nc_def_dim(file, "time", NC_UNLIMITED, &dimensions[0]));
      NC(nc_def_dim(file, "x", 3, &dimensions[1]));
      NC(nc_def_var(file, "u", NC_SHORT, 2, dimensions, &id));
      if (variables == 2) NC(nc_def_var(file, "v", NC_FLOAT, 2, dimensions, &id));
      NC(nc_enddef(file));
      NC(nc_put_var1_int(file, id, (size_t[]){3, 2}, &(int){1}));
      NC(nc_close(file));
      ck_assert_int_eq(open_with("")->lengths[0], 4);
      for (int64_t bytes = ac_input_open("a.nc")->bytes - 1; bytes >= 4; bytes--) {
        ck_assert(truncate("a.nc", bytes) == 0);
        REFUSED(open_with(""), "cut short");
      }
    }
  }
}

static void make_variable(const char *file, const char *name, int first_day, int days, int first_value) {
  make_file(file, NC_CLOBBER,
            ac_text("[{'time': %d, 'lat': 1, 'lon': 2}, {'%s': [['time', 'lat', 'lon'], {'first': %d}], 'lon': "
                    "[['lon'], {}], 'time': [['time'], {" DAYS ", 'first': %d}]}]",
                    days, name, first_value, first_day));
}

TEST(files_of_one_variable_each_are_merged) {
  make_variable("t2m_late.nc", "t2m", 2, 1, 4);
  make_variable("t2m_start.nc", "t2m", 0, 2, 0);
  make_variable("u10.nc", "u10", 0, 3, 100);
  make_variable("lsm.nc", "lsm", 0, 1, 50);
  make_file("z.nc", NC_CLOBBER, "[{'lat': 1, 'lon': 2}, {'z': [['lat', 'lon'], {'first': 70}], 'lon': [['lon'], {}]}]");
  ck_assert_str_eq(summary(""), "t2m, u10; lsm, z; lat, lon; 3");
  ck_assert_str_eq(summary(", 'fields': ['u10', 't2m']"), "t2m, u10; lsm, z; lat, lon; 3");
  ac_source *source = open_with("");
  const float *values = test_source_read(source, 0);
  for (int i = 0; i < 12; i++) ck_assert_int_eq((int)values[i], i / 2 + i % 2 * 100);
  float constants[4];
  OK(ac_source_read_constants(source, 0, constants));
  ck_assert_mem_eq(constants, ((float[]){50, 70, 51, 71}), sizeof constants);

  make_variable("v10.nc", "v10", 1, 3, 0);
  REFUSED(open_with(""), "different variables at different times (t2m has 3 frames from 2000-01-01T00:00:00");
  ck_assert_str_eq(summary(", 'fields': ['u10']"), "u10; lsm, z; lat, lon; 3");
}

TEST(eastward_and_northward_fields_are_vectors) {
#define ON_GRID "[['time', 'lat', 'lon'], "
#define ON_LEVELS "[['time', 'level', 'lat', 'lon'], {}]"
  make("[{'time': 2, 'level': 2, 'lat': 2, 'lon': 3}, {'time': [['time'], {" DAYS "}], 'lat': [['lat'], {'units': "
       "'degrees_north'}], 'level': [['level'], {'first': 500, 'step': 350}], 'u': " ON_LEVELS ", 'v': " ON_LEVELS
       ", 'u10': " ON_GRID "{}], 'v10': " ON_GRID "{}], 'u100': " ON_GRID "{}], 'up': " ON_GRID "{}], 'vp': " ON_GRID
       "{}], 'a': " ON_GRID "{'standard_name': 'eastward_sea_water_velocity'}], 'b': " ON_GRID
       "{'standard_name': 'northward_sea_water_velocity'}]}]");
  const ac_source *source = open_with("");
  OK(source);
  ck_assert_str_eq(ac_value_describe(source->vectors),
                   "{ { \"b\", \"a\" }, { \"v_500\", \"u_500\" }, { \"v_850\", \"u_850\" }, { \"v10\", \"u10\" } }");
}

TEST(bounds_in_physical_units_mask_nothing_and_stored_ones_do) {
  for (int stored = 0; stored < 2; stored++) {
    make(ac_text("[{'time': 1, 'x': 2}, {'u': [['time', 'x'], {'type': %d, 'first': -20001, 'scale_factor': 0.01, "
                 "'add_offset': 200, 'valid_min': %d}]}]",
                 NC_SHORT, stored ? -20000 : -125));
    const float *values = test_source_read(open_with(""), 0);
    ck_assert(values[1] == 0 && (bool)isnan(values[0]) == (bool)stored);
  }
}

TEST(a_selected_dimension_need_be_in_only_one_file) {
  make("[{'time': 2, 'level': 2, 'x': 3}, {'u': [['time', 'level', 'x'], {}], 'level': [['level'], {'first': 850}], "
       "'time': [['time'], {" DAYS "}]}]");
  make_file("b.nc", NC_CLOBBER, "[{'time': 2, 'x': 3}, {'v': [['time', 'x'], {}], 'time': [['time'], {" DAYS "}]}]");
  ck_assert_str_eq(summary(", 'select': {'level': 850}"), "u, v; none; x; 2");
  REFUSED(open_with(", 'select': {'levle': 850}"), "data.select: there is no dimension \"levle\"");
}
