// Files as models and archives write them: groups, staggered grids, odd variables, members in files.
#include <unistd.h>

#include "core/data/data.h"
#include "core/grid/units.h"
#include "tests/core/readers/made_netcdf.h"

#define TIME "'time': [['time'], {" DAYS "}]"
#define FIELD "[['time', 'lat', 'lon'], "

// One channel of the first frame, as text.
static const char *frame_of(const char *keys, const char *name) {
  ac_source *source = open_with(keys);
  OK(source);
  int channel = ac_names_find(AC_FIELD_NAMES(source->fields), name);
  ck_assert_int_ge(channel, 0);
  float *values = ac_array_new(ac_source_points(source), sizeof *values);
  OK(ac_source_read(source, 0, 0, 1, &channel, 1, values));
  const char *text = "";
  for (int64_t i = 0; i < ac_source_points(source); i++) text = ac_text("%s%s%g", text, i ? " " : "", values[i]);
  return text;
}

static ac_data *open_data(const char *keys, const ac_data *trained) {
  const ac_value *options = ac_options_check(ac_data_options, test_json("{'path': '.' %s}", keys), "data");
  return ac_data_open(options, trained ? &(ac_expectation){.layout = trained->layout} : NULL);
}

static const char *state_of(const char *keys) {
  const ac_data *data = open_data(keys, NULL);
  OK(data);
  return ac_names_join(AC_FIELD_NAMES(data->layout->roles[AC_STATE]));
}

TEST(a_variable_stands_for_all_its_levels) {
  make("[{'time': 10, 'level': 2, 'lat': 1, 'lon': 2}, {" TIME ", 'level': [['level'], {'first': 500, 'step': 350}],"
       "'t': [['time', 'level', 'lat', 'lon'], {}], 't_max': " FIELD "{}]}]");
  make_file("b.nc", NC_CLOBBER, "[{'time': 10, 'lat': 1, 'lon': 2}, {" TIME ", 'sp': " FIELD "{}]}]");
  ck_assert_str_eq(state_of(", 'fields': ['sp', 't']"), "sp, t_500, t_850");
  ck_assert_str_eq(state_of(", 'forcings': 't'"), "t_max, sp");
  ck_assert_str_eq(state_of(", 'fields': 't', 'select': {'level': 850}"), "t");
}

TEST(levels_go_by_any_name) {
  make("[{'time': 2, 'nlev': 2, 'kind': 2, 'bare': 2, 'month': 2, 'lat': 1, 'lon': 2}, {" TIME
       ", 'kind': [['kind'], {'first': 7}], 'a': [['time', 'nlev', 'lat', 'lon'], {}], 'b': [['time', 'kind', 'lat', "
       "'lon'], {}], 'c': [['time', 'bare', 'lat', 'lon'], {}], 'd': [['time', 'month', 'lat', 'lon'], {}],"
       "'soil': [['nlev', 'lat', 'lon'], {}]}]");
  ck_assert_str_eq(summary(""), "a_1, a_2, b_7, b_8; none; lat, lon; 2");
  ck_assert_str_eq(frame_of(", 'fields': 'c'", "c_2"), "2 3");
  REFUSED(open_with(", 'fields': 'd'"), "the meaning of its dimension month");
}

TEST(ancillary_and_odd_variables_are_passed_over) {
  make("[{'time': 2, 'ends': 2, 'lat': 2, 'lon': 3}, {" TIME ", 'a': [['time', 'lat', 'lon', 'ends'], {}], 'b': " FIELD
       "{'type': 2}], 'c': [['time', 'lat', 'lat', 'lon'], {}], 'count': " FIELD "{}], 'flag': " FIELD
       "{'standard_name': 'air_temperature status_flag'}], 't': " FIELD "{'ancillary_variables': 'count absent'}]}]");
  ck_assert_str_eq(summary(""), "t; none; lat, lon; 2");
  ck_assert_str_eq(summary(", 'fields': ['t', 'count']"), "count, t; none; lat, lon; 2");
  ck_assert_str_eq(summary(", 'attributes': false"), "count, flag, t; none; lat, lon; 2");
  REFUSED(open_with(", 'fields': ['t', 'b']"), "its type is char");
}

TEST(missing_values_may_be_text_and_an_inverted_range_masks_nothing) {
  static const char *const cases[][2] = {
      {"'type': 5, 'first': -99.9, 'missing_value': '-99.9f'", "nan -98.9 -97.9"},
      {"'first': -99.9000015258789, 'missing_value': '-99.9'", "nan -98.9 -97.9"},
      {"'type': 3, 'missing_value': '0, 2s', 'scale_factor': '0.5'", "nan 0.5 nan"},
      {"'first': 1e20, 'step': -5e19, 'missing_value': '1.d20'", "nan 5e+19 0"},
      {"'missing_value': '0 means none'", "0 1 2"},
      {"'valid_min': 1e20, 'valid_max': -1e20", "0 1 2"},
      {"'valid_range': '1 5'", "nan 1 2"},
  };
  for (int i = 0; i < AC_COUNT(cases); i++) {
    make(ac_text("[{'time': 1, 'x': 3}, {'u': [['time', 'x'], {%s}]}]", cases[i][0]));
    ck_assert_str_eq(frame_of("", "u"), cases[i][1]);
  }
  ck_assert_str_eq(frame_of(", 'attributes': false", "u"), "0 1 2");
}

TEST(groups_are_reached_by_their_paths) {
  make_file("a.nc", NC_NETCDF4,
            "[{'time': 10, 'g/lat': 1, 'g/lon': 2, 'g/level': 2}, {" TIME ", 'g/lon': [['lon'], {'units': "
            "'degrees_east'}], 'g/t': [['time', 'level', 'lon', 'lat'], {}], 'g/z': [['lat', 'lon'], {}]}]");
  ck_assert_str_eq(summary(""), "t_1, t_2; z; lat, lon; 10");
  ck_assert_str_eq(state_of(", 'fields': 'g/t'"), "t_1, t_2");
  ck_assert_str_eq(state_of(", 'fields': '/g/t_2'"), "t_2");
  ck_assert_str_eq(frame_of(", 'fields': 'g/t', 'select': {'level': 2}", "t"), "2 3");
  ck_assert(open_with("")->times && open_with("")->grid->axes[1].kind == AC_AXIS_LONGITUDE);

  ck_assert(unlink("a.nc") == 0);
  make_file("a.nc", NC_NETCDF4,
            "[{'time': 10, 'lat': 1, 'lon': 2}, {" TIME ", 'a/t': " FIELD "{}], 'b/t': " FIELD "{'first': 5}]}]");
  REFUSED(open_with(""), "several groups have fields, such as a/t and b/t");
  REFUSED(open_with(", 'fields': 't'"), "\"t\" could be a/t or b/t");
  ck_assert_str_eq(frame_of(", 'fields': 'b/t'", "t"), "5 6");
  const ac_data *one = open_data(", 'fields': 'b/t'", NULL), *both = open_data(", 'fields': ['b/t', 'a/t']", NULL);
  OK(one && both);
  ck_assert_str_eq(ac_names_join(AC_FIELD_NAMES(both->layout->roles[AC_STATE])), "b/t, a/t");
  const ac_data *again = open_data(", 'fields': 'b/t'", one);
  OK(again && open_data("", both));
  NEAR(test_source_read(again->source, 0)[0], 5, 0);
}

TEST(wrf_is_averaged_to_the_centres) {
  make("[{'Time': 2, 'bottom_top': 2, 'bottom_top_stag': 3, 'south_north': 2, 'south_north_stag': 3, 'west_east': 2, "
       "'west_east_stag': 3}, {'U': [['Time', 'bottom_top', 'south_north', 'west_east_stag'], {}], 'V': [['Time', "
       "'south_north_stag', 'west_east'], {}], 'W': [['Time', 'bottom_top_stag', 'south_north', 'west_east'], {}], "
       "'MAPFAC_U': [['south_north', 'west_east_stag'], {}], 'XLAT': [['south_north', 'west_east'], {'units': "
       "'degree_north'}], 'XLONG': [['south_north', 'west_east'], {'units': 'degree_east'}]}]");
  ck_assert_str_eq(summary(""), "U_1, U_2, V, W_1, W_2; XLAT, XLONG; south_north, west_east; 2");
  ck_assert_str_eq(frame_of("", "U_2"), "6.5 7.5 9.5 10.5");
  ck_assert_str_eq(frame_of(", 'fields': ['U', 'V']", "V"), "1 2 3 4");
  ck_assert(open_with(", 'fields': ['U', 'V']")->grid->latitude.values);
  ck_assert_str_eq(frame_of(", 'select': {'bottom_top': 2}", "W"), "6 7 8 9");
  ck_assert_str_eq(frame_of(", 'crop': {'west_east': [2, 2]}", "U_1"), "1.5 4.5");
  ck_assert_str_eq(frame_of(", 'fields': 'V'", "V"), "0 1 2 3 4 5");
}

TEST(roms_has_no_faces_at_its_edges_and_masks_those_on_coasts) {
  make("[{'time': 1, 'eta_rho': 2, 'xi_rho': 4, 'eta_u': 2, 'xi_u': 3, 'eta_v': 1, 'xi_v': 4}, {'ubar': [['time', "
       "'eta_u', 'xi_u'], {'type': 3, 'missing_value': 5}], 'vbar': [['time', 'eta_v', 'xi_v'], {}], 'zeta': [['time', "
       "'eta_rho', 'xi_rho'], {}]}]");
  ck_assert_str_eq(summary(""), "ubar, vbar, zeta; none; eta_rho, xi_rho; 1");
  ck_assert_str_eq(frame_of("", "ubar"), "0 0.5 1.5 2 3 3.5 4 nan");
  ck_assert_str_eq(frame_of("", "vbar"), "0 1 2 3 0 1 2 3");
  ac_source *source = open_with("");
  ck_assert(ac_packing_is_float32(source->methods->packing_at(source, 0, 0, 0)));
}

TEST(coordinates_show_faces_of_any_name_and_the_globe_wraps) {
  static const char layout[] =
      "[{'time': 1, 'lat': 1, 'lon': 4, 'edge': 4}, {'lon': [['lon'], {'units': 'degrees_east', 'step': 90}], 'edge': "
      "[['edge'], {'units': 'degrees_east', 'first': %d, 'step': 90}], '%s': [['time', 'lat', 'edge'], {}], 'w': " FIELD
      "{}]}]";
  make(ac_text(layout, 45, "u"));
  ck_assert_str_eq(frame_of("", "u"), "1.5 0.5 1.5 2.5");
  ck_assert_str_eq(frame_of(", 'crop': {'lon': [1, 2]}", "u"), "1.5 0.5");
  make(ac_text(layout, -45, "u"));
  ck_assert_str_eq(frame_of("", "u"), "0.5 1.5 2.5 1.5");
  make(ac_text(layout, 45, "rain"));
  REFUSED(open_with(""), "it is not on the grid of");
}

static void make_nemo(const char *file, const char *name, double east, double north) {
  make_file(file, NC_CLOBBER,
            ac_text("[{'time': 2, 'y': 3, 'x': 3}, {" TIME ", '%s': [['time', 'y', 'x'], {'coordinates': 'nav_lat "
                    "nav_lon'}], 'nav_lon': [['y', 'x'], {'first': %g, 'row': 0}], 'nav_lat': [['y', 'x'], {'first': "
                    "%g, 'step': 0, 'row': 1}]}]",
                    name, east, north));
}

TEST(nemo_has_a_file_for_each_kind_of_point) {
  make_nemo("a_grid_U.nc", "current", 0.5, 0);
  make_nemo("b.nc", "vo", 0, 0.5);
  REFUSED(open_with(""), "a file on the cells' centres must be among them");
  make_nemo("c.nc", "tos", 0, 0);
  ck_assert_str_eq(frame_of("", "current"), "0 0.5 1.5 3 3.5 4.5 6 6.5 7.5");
  ck_assert_str_eq(frame_of(", 'fields': ['vo', 'current']", "vo"), "0 1 2 1.5 2.5 3.5 4.5 5.5 6.5");
  NEAR(open_with("")->grid->longitude.values[1], 1, 0);
  NEAR(open_with(", 'fields': 'current'")->grid->longitude.values[1], 1.5, 0);
  make_nemo("b_again.nc", "vo", 0, 0.5);
  ck_assert_str_eq(summary(""), "current, vo, tos; none; y, x; 2");
  make_nemo("d.nc", "rain", 0.5, 0);
  REFUSED(open_with(""), "their coordinates differ");
}

static void make_part(const char *file, const char *name, int day, int first, const char *more) {
  make_file(file, NC_CLOBBER,
            ac_text("[{'time': 5, 'lat': 1, 'lon': 2}, {'time': [['time'], {" DAYS ", 'first': %d}], '%s': " FIELD
                    "{'first': %d}] %s}]",
                    day, name, first, more));
}

TEST(files_may_be_trajectories) {
  make_part("t_r2.nc", "t", 0, 20, ", 'z': [['lat', 'lon'], {'first': 2}]");
  make_part("t_r10.nc", "t", 3, 100, ", 'z': [['lat', 'lon'], {'first': 10}]");
  make_part("u_r2.nc", "u", 0, -20, "");
  REFUSED(open_with(", 'files': 'trajectory'"), "t is in 2 files and u in 1");
  make_part("u_r10.nc", "u", 3, -100, "");
  make_file("w.nc", NC_CLOBBER, "[{'lat': 1, 'lon': 2}, {'mask': [['lat', 'lon'], {'first': 7}]}]");
  ac_source *source = open_with(", 'files': 'trajectory'");
  OK(source);
  ck_assert_int_eq(source->trajectories, 2);
  const float *frames = test_source_read(source, 1), expected[] = {100, -100, 101, -99};
  for (int i = 0; i < AC_COUNT(expected); i++) NEAR(frames[i], expected[i], 0);
  float constants[4] = {0}, stored[] = {10, 7, 11, 8};
  OK(ac_source_read_constants(source, 1, constants));
  for (int i = 0; i < AC_COUNT(stored); i++) NEAR(constants[i], stored[i], 0);
  NEAR(ac_source_time_at(source, (ac_start){.trajectory = 1}) - source->times[0], 3 * 86400, 0);
}

TEST(constants_must_be_the_same_throughout_a_series) {
  make_part("a.nc", "t", 0, 0, ", 'z': [['lat', 'lon'], {'first': 1.003}]");
  make_part("b.nc", "t", 5, 0, ", 'z': [['lat', 'lon'], {'type': 3, 'first': 100, 'step': 100, 'scale_factor': 0.01}]");
  ck_assert_str_eq(summary(""), "t; z; lat, lon; 10");
  make_part("c.nc", "t", 10, 0, ", 'z': [['lat', 'lon'], {'first': 4}]");
  REFUSED(open_with(""), "z has no time axis, but differs between ./a.nc and ./c.nc");
  ck_assert_str_eq(summary(", 'constants': 'first'"), "t; z; lat, lon; 15");
  ck_assert_str_eq(summary(", 'forcings': 'z'"), "t, z; none; lat, lon; 15");
  const float *values = test_source_read(open_with(", 'forcings': 'z'"), 0);
  for (int frame = 5; frame < 15; frame++) NEAR(values[4 * frame + 3], frame < 10 ? 2 : 5, 0);
}

TEST(units_are_compared_by_what_they_mean) {
  static const char *const same[][2] = {
      {"m s**-1", "m/s"},         {"K", "kelvin"},  {"degrees C", "Celsius"}, {"hPa", "mb"},
      {"kg m-2 s-1", "kg/m^2/s"}, {"(0 - 1)", "1"}, {"m2 s-2", "J kg-1"},     {"furlongs of fog", "furlongs of fog"}};
  static const char *const other[][2] = {{"K", "degC"}, {"Pa", "hPa"}, {"s", "s-1"},
                                         {"%", "1"},    {"", "1"},     {"a?", "b?"}};
  for (int i = 0; i < AC_COUNT(same); i++) ck_assert_msg(ac_units_agree(same[i][0], same[i][1]), "%s", same[i][0]);
  for (int i = 0; i < AC_COUNT(other); i++) ck_assert_msg(!ac_units_agree(other[i][0], other[i][1]), "%s", other[i][0]);
  NEAR(ac_unit_factor("nautical_mile", "km"), 1.852, 1e-12);

  make_part("a.nc", "t", 0, 0, ", 'u': " FIELD "{'units': 'm s**-1'}]");
  make_part("b.nc", "t", 5, 0, ", 'u': " FIELD "{'units': 'm s-1'}]");
  const ac_data *trained = open_data("", NULL);
  OK(trained);
  ck_assert(unlink("a.nc") == 0);
  OK(open_data("", trained));
  make_part("b.nc", "t", 5, 0, ", 'u': " FIELD "{'units': 'knots'}]");
  REFUSED(open_data("", trained), "has u in \"knots\"");
}
