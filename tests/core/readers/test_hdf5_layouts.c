// The Well, PDEBench, declared axes and the YAML files beside them.
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/hdf5.h"
#include "core/base/yaml.h"
#include "core/data/statistics.h"
#include "core/source/breaks.h"
#include "core/tensor/ops.h"
#include "tests/support/readings.h"

#define SHAPE(...) AC_COUNT(((hsize_t[]){__VA_ARGS__})), ((hsize_t[]){__VA_ARGS__})

static hid_t open_to_write(const char *path) {
  return ac_hdf5_own(access(path, F_OK) ? H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)
                                        : H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT));
}

// Adds a contiguous array whose values count up from `first`.
static void add_array(const char *path, const char *name, hid_t type, int rank, const hsize_t *shape, double first) {
  ac_scope scope = ac_scope_enter();
  hid_t space = ac_hdf5_own(H5Screate_simple(rank, shape, NULL)), links = ac_hdf5_own(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(links, 1);
  hid_t dataset = ac_hdf5_own(H5Dcreate2(open_to_write(path), name, type, space, links, H5P_DEFAULT, H5P_DEFAULT));
  int64_t count = H5Sget_simple_extent_npoints(space);
  double *values = ac_array_new(count, sizeof *values);
  for (int64_t i = 0; i < count; i++) values[i] = first + (double)i;
  ck_assert(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  ac_scope_leave(scope);
}

// From a JSON list of strings or of integers.
static void add_attribute(const char *path, const char *object, const char *name, const char *json) {
  ac_scope scope = ac_scope_enter();
  const ac_value *list = test_json("%s", json);
  const char *strings[4];
  int64_t integers[4];
  for (int i = 0; i < list->count; i++) strings[i] = list->items[i]->string, integers[i] = list->items[i]->integer;
  bool text = list->items[0]->kind == AC_STRING;
  hid_t type = ac_hdf5_own(H5Tcopy(text ? H5T_C_S1 : H5T_NATIVE_INT64));
  if (text) H5Tset_size(type, H5T_VARIABLE);
  hid_t space = ac_hdf5_own(H5Screate_simple(SHAPE((hsize_t)list->count), NULL));
  hid_t attribute = H5Acreate_by_name(open_to_write(path), object, name, type, space, 0, 0, 0);
  ck_assert(H5Awrite(ac_hdf5_own(attribute), type, text ? (void *)strings : integers) >= 0);
  ac_scope_leave(scope);
}

// One trajectory of two frames on a 2 x 4 x 2 grid, with a tensor that does not vary along y.
static void write_well(const char *path, hid_t type, int rank, const hsize_t *shape) {
  add_array(path, "dimensions/time", H5T_IEEE_F32LE, SHAPE(2), 0);
  add_array(path, "dimensions/x", H5T_IEEE_F32LE, SHAPE(2), 0);
  add_array(path, "dimensions/y", H5T_IEEE_F64LE, SHAPE(1, 4), 0);
  add_array(path, "dimensions/z", H5T_IEEE_F32LE, SHAPE(2), 0);
  add_array(path, "t2_fields/s", type, rank, shape, 0);
  add_attribute(path, "/", "n_trajectories", "[1]");
  add_attribute(path, "dimensions", "spatial_dims", "['x', 'y', 'z']");
  add_attribute(path, "t2_fields", "field_names", "['s']");
  add_attribute(path, "t2_fields/s", "dim_varying", "[1, 0, 1]");
}

static void write_text(const char *path, const char *text) {
  ac_draft *draft = ac_draft_open(path);
  fputs(text, draft->stream);
  OK(ac_draft_commit(draft));
}

static ac_source *open_json(const char *json) { return test_source_open(test_json("%s", json)); }

static ac_data *open_data(const char *json, const ac_layout *layout) {
  return ac_data_open(ac_options_check(ac_data_options, test_json("%s", json), "data"),
                      layout ? &(ac_expectation){.layout = layout} : NULL);
}

TEST(examples_agree_with_other_libraries) {
  ck_assert_int_eq(test_readings("formats/expected_hdf5.json", "well", test_file), 5);
  ck_assert_int_eq(test_readings("formats/expected_hdf5.json", "pdebench", test_file), 5);
}

TEST(every_form_of_a_tensor_reads_alike) {
  write_well("0.h5", H5T_IEEE_F32LE, SHAPE(1, 2, 2, 1, 2, 3, 3));
  write_well("1.h5", H5T_IEEE_F32BE, SHAPE(1, 2, 2, 2, 3, 3));
  write_well("2.h5", H5T_IEEE_F64LE, SHAPE(1, 2, 2, 1, 2, 9));
  write_well("3.h5", H5T_STD_I16BE, SHAPE(1, 2, 2, 2, 9));
  ac_source *source = open_json("{'path': '.'}");
  OK(source);
  ck_assert_str_eq(source->vectors->items[0]->items[5]->string, "s_yz");
  for (int t = 0; t < 4; t++) {
    const float *values = test_source_read(source, t);
    for (int i = 0; i < 2 * 16 * 9; i++) ck_assert_int_eq((int)values[i], i / 72 * 18 + i % 18);
  }
  write_well("bad.h5", H5T_IEEE_F32LE, SHAPE(1, 3, 2, 2, 9));
  REFUSED(open_json("{'path': 'bad.h5'}"), "bad.h5: t2_fields/s has the shape [1, 3, 2, 2, 9], but");
  ck_assert(truncate("0.h5", 2000) == 0);
  REFUSED(open_json("{'path': '0.h5'}"), "truncated file");
  float out[16];
  ck_assert(!ac_source_read(source, 0, 1, 1, (int[]){0}, 1, out));
}

TEST(vectors_can_be_stated) {
  write_well("a.h5", H5T_IEEE_F32LE, SHAPE(1, 2, 2, 2, 9));
  write_well("b.h5", H5T_IEEE_F32LE, SHAPE(1, 2, 2, 2, 9));
  add_attribute("a.h5", "/", "autocast_vectors", "['[[\\'s_xx\\', \\'s_yy\\', \\'s_zz\\']]']");
  add_attribute("b.h5", "/", "autocast_vectors", "['[[1]]']");
  ck_assert_str_eq(open_json("{'path': 'a.h5'}")->vectors->items[1]->items[2]->string, "s_zz");
  REFUSED(open_json("{'path': 'b.h5'}"), "the attribute autocast_vectors is");
}

TEST(a_well_root_has_parts_statistics_and_scalars_as_forcings) {
  const char *json = ac_text("{'path': '%s', 'fields': ['stress'], 'forcings': ['inflow']}", test_file("formats/well"));
  ac_data *data = open_data(json, NULL);
  OK(data);
  ck_assert_int_eq(data->source->part_sizes[AC_PART_TRAIN], 5);
  ck_assert_int_eq(data->layout->predicted.count, 4);
  float scalars[2];
  OK(ac_source_read_time_scalars(data->source, 6, 3, 1, scalars));
  const ac_tensor *forcings = ac_data_forcings(open_data(json, data->layout), (ac_start){6, 3}, 1, false);
  OK(forcings);
  for (int i = 0; i < 48; i++) NEAR(((float *)ac_contiguous((ac_tensor *)forcings)->data)[i], scalars[0], 0);
  const ac_value *statistics = ac_statistics_from_file(data, ac_statistics_compute(data));
  OK(statistics);
  NEAR(((double *)ac_table_tensor(statistics, "mean")->data)[2], 30.009, 1e-12);
  NEAR(((double *)ac_table_tensor(statistics, "constant_mean")->data)[3], -5.0018, 1e-12);
  REFUSED(ac_statistics_file_read(open_json(ac_text("{'path': '%s'}", test_file("formats/ragged_well")))),
          "comes with no stats.yaml");
}

TEST(pdebench_shapes_are_checked) {
  add_array("a.h5", "x-coordinate", H5T_IEEE_F32LE, SHAPE(3), 0);
  add_array("a.h5", "tensor", H5T_IEEE_F32LE, SHAPE(2, 1, 3, 3), 0);
  REFUSED(open_json("{'path': 'a.h5'}"), "the coordinates give the grid [3]");
  add_array("a.h5", "y-coordinate", H5T_IEEE_F32LE, SHAPE(3), 0);
  add_array("a.h5", "nu", H5T_IEEE_F32LE, SHAPE(2, 3, 3), 0);
  REFUSED(open_json("{'path': 'a.h5'}"), "steady Darcy flow");
  ac_source *flow = open_json(ac_text("{'path': '%s/2D_CFD*'}", test_file("formats/pdebench")));
  ck_assert_str_eq(flow->vectors->items[0]->items[1]->string, "Vy");
}

TEST(declared_axes_come_in_any_order) {
  add_array("a.h5", "g/u", H5T_IEEE_F32LE, SHAPE(2, 3, 4, 5), 0);
  add_array("a.h5", "h/u", H5T_IEEE_F32LE, SHAPE(7), 0);
  REFUSED(open_json("{'path': 'a.h5'}"), "it holds g/u [2, 3, 4, 5], h/u [7]");
  REFUSED(open_json("{'path': 'a.h5', 'fields': 'g/u'}"), "axes = { \"trajectory\", \"time\", \"y\", \"x\" }");
  REFUSED(open_json("{'path': 'a.h5', 'fields': 'g/u', 'axes': ['time', 'x']}"), "names 2 axes");
  const char *json = "{'path': 'a.h5', 'fields': 'g/u', 'axes': ['channel', 'x', 'time', 'trajectory']}";
  ac_data *data = open_data(json, NULL);
  OK(data);
  OK(open_data(json, data->layout));
  ck_assert_str_eq(data->layout->predicted.items[1].name, "u_1");
  const float *values = test_source_read(data->source, 3);
  for (int i = 0; i < 24; i++) ck_assert_int_eq((int)values[i], i % 2 * 60 + i / 2 % 3 * 20 + i / 6 * 5 + 3);
}

TEST(more_files_than_can_be_open_follow_each_other_in_time) {
  struct rlimit limit;
  ck_assert(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  ck_assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}) == 0);
  for (int i = 0; i < 80; i++) add_array(ac_text("%02d.h5", i), "u", H5T_STD_U16BE, SHAPE(2, 3), 6 * i);
  REFUSED(open_json("{'path': '.', 'axes': ['time', 'x']}"), "add files = \"trajectory\"");
  REFUSED(open_json("{'path': '.', 'axes': ['y', 'x']}"), "has no \"time\"");
  ac_source *source = open_json("{'path': '.', 'axes': ['time', 'x'], 'files': 'time'}");
  OK(source);
  const float *values = test_source_read(source, 0);
  for (int i = 0; i < 480; i++) NEAR(values[i], i, 0);
  ck_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

TEST(virtual_datasets_need_local_files) {
  static const char *const targets[] = {"there.h5", "gone.h5", "https://example.invalid/a.h5"};
  add_array("there.h5", "data", H5T_IEEE_F32LE, SHAPE(1, 2, 3, 1), 1);
  for (int i = 0; i < 3; i++) {
    ac_scope scope = ac_scope_enter();
    hid_t space = ac_hdf5_own(H5Screate_simple(SHAPE(1, 2, 3, 1), NULL));
    hid_t creation = ac_hdf5_own(H5Pcreate(H5P_DATASET_CREATE)), file = open_to_write(ac_text("%d.h5", i));
    ck_assert(H5Pset_virtual(creation, space, targets[i], "data", space) >= 0);
    ck_assert(ac_hdf5_own(H5Dcreate2(file, "data", H5T_IEEE_F32LE, space, 0, creation, 0)) >= 0);
    ac_scope_leave(scope);
  }
  NEAR(test_source_read(open_json("{'path': '0.h5'}"), 0)[5], 6, 0);
  REFUSED(open_json("{'path': '1.h5'}"), "gone.h5, which does not exist");
  REFUSED(open_json("{'path': '2.h5'}"), "which is not fetched");
}

TEST(autosim_names_come_from_yaml) {
  OK(ac_folder_make("set/train"));
  add_array("set/train/data.h5", "data", H5T_IEEE_F32LE, SHAPE(1, 2, 3, 2), 0);
  add_array("set/train/data.h5", "constant_scalars", H5T_IEEE_F32LE, SHAPE(1, 2), 0);
  write_text("set/stats.yml", "core_field_names: [v, u]\n");
  write_text("set/resolved_config.yaml", "simulator:\n  parameters_range:\n    z: &r [0, 1]\n    a: *r\n");
  ac_source *source = open_json("{'path': 'set'}");
  OK(source);
  ck_assert_str_eq(source->fields.items[0].name, "v");
  ck_assert_str_eq(source->scalars.items[0].name, "z");
  write_text("set/stats.yml", "core_field_names: [v]\n");
  REFUSED(open_json("{'path': 'set'}"), "data has 2 channels");
  write_text("set/stats.yml", "a: [b\n");
  REFUSED(open_json("{'path': 'set'}"), "stats.yml: line 2");
  write_text("deep.yml", memset(ac_array_new(100001, 1), '[', 100000));
  REFUSED(ac_yaml_read("deep.yml"), "more than 64 levels");
}

static void add_number(const char *path, const char *object, const char *name, double value) {
  ac_scope scope = ac_scope_enter();
  hid_t space = ac_hdf5_own(H5Screate(H5S_SCALAR));
  hid_t attribute = H5Acreate_by_name(open_to_write(path), object, name, H5T_IEEE_F64LE, space, 0, 0, 0);
  ck_assert(H5Awrite(ac_hdf5_own(attribute), H5T_NATIVE_DOUBLE, &value) >= 0);
  ac_scope_leave(scope);
}

TEST(plain_arrays_obey_their_attributes_and_keys_replace_those) {
  add_array("a.h5", "g/t", H5T_STD_I16LE, SHAPE(1, 3), 0);
  add_attribute("a.h5", "g/t", "_FillValue", "[1]");
  add_attribute("a.h5", "g/t", "units", "['K']");
  add_number("a.h5", "g/t", "scale_factor", 0.5);
  add_number("a.h5", "g/t", "add_offset", 10);
  static const struct {
    const char *keys;
    double last;
  } cases[] = {{.keys = "", .last = 11},
               {.keys = ", 'scale': 0.5, 'offset': 10", .last = 11},
               {.keys = ", 'scale': 2", .last = 14},
               {.keys = ", 'offset': {'t': 20}", .last = 21}};
  for (int i = 0; i < AC_COUNT(cases); i++) {
    ac_source *source = open_json(ac_text("{'path': 'a.h5', 'axes': ['time', 'x'] %s}", cases[i].keys));
    const float *values = test_source_read(source, 0);
    ck_assert(isnan(values[1]) && values[2] == cases[i].last);
    ck_assert_str_eq(source->fields.items[0].units, "K");
  }
  NEAR(test_source_read(open_json("{'path': 'a.h5', 'axes': ['time', 'x'], 'attributes': false}"), 0)[1], 1, 0);
}

TEST(dimension_scales_give_dates_and_coordinates) {
  for (int declared = 0; declared < 2; declared++) {
    ac_source *source = open_json(ac_text("{'path': '%s', 'fields': 'Grid/precipitation' %s}",
                                          test_file("formats/hdf5/scales_in_group.h5"),
                                          declared ? ", 'axes': ['time', 'lat', 'lon']" : ""));
    OK(source);
    ck_assert_str_eq(ac_time_format(source->timeline.calendar, source->times[39]), "2011-03-14T18:00:00");
    ck_assert(source->grid->axes[0].kind == AC_AXIS_LATITUDE && source->grid->axes[1].kind == AC_AXIS_LONGITUDE);
    const float *values = test_source_read(source, 0);
    int missing = 0;
    for (int i = 39 * 48; i < 40 * 48; i++) missing += isnan(values[i]) != 0;
    ck_assert_int_eq(missing, 2);
  }
}

static void write_radar(const char *path, const char *time, double first) {
  add_array(path, "dataset1/data1/data", H5T_STD_U8LE, SHAPE(1, 2), first);
  ac_scope scope = ac_scope_enter();
  hid_t file = open_to_write(path);
  ck_assert(ac_hdf5_own(H5Gcreate2(file, "what", 0, 0, 0)) >= 0);
  ck_assert(ac_hdf5_own(H5Gcreate2(file, "dataset1/what", 0, 0, 0)) >= 0);
  ac_scope_leave(scope);
  add_attribute(path, "what", "date", "['20200601']");
  add_attribute(path, "what", "time", ac_text("['%s']", time));
  add_number(path, "dataset1/what", "gain", 0.5);
  add_number(path, "dataset1/what", "offset", -32);
  add_number(path, "dataset1/what", "nodata", 255);
}

TEST(odim_files_are_dated_and_unpacked) {
  write_radar("a.h5", "000500", 254);
  write_radar("b.h5", "000000", 64);
  ac_source *source = open_json("{'path': '.'}");
  const float *values = test_source_read(source, 0);
  ck_assert(values[0] == 0 && values[1] == 0.5F && values[2] == 95 && isnan(values[3]));
  NEAR(source->timeline.step, 300, 0);
  ck_assert_str_eq(ac_time_format(source->timeline.calendar, source->times[1]), "2020-06-01T00:05:00");
  write_radar("c.h5", "001000", 0);
  write_radar("d.h5", "002000", 0);
  source = open_json("{'path': '.'}");
  OK(source);
  ck_assert_int_eq(ac_unbroken_end(source, (ac_start){0}), 3);
}

TEST(arrays_that_follow_each_other_must_share_their_constants) {
  for (int i = 0; i < 2; i++) {
    add_array(i ? "b.h5" : "a.h5", "data", H5T_IEEE_F32LE, SHAPE(1, 2, 3, 1), 0);
    add_array(i ? "b.h5" : "a.h5", "constant_fields", H5T_IEEE_F32LE, SHAPE(1, 3, 1), i);
  }
  REFUSED(open_json("{'path': '.', 'files': 'time'}"), "differ in their constant fields or scalars");
  OK(open_json("{'path': '.', 'files': 'time', 'constants': 'first'}"));
}

static void put_values(const char *path, const char *name, const double *values) {
  ac_scope scope = ac_scope_enter();
  hid_t dataset = ac_hdf5_own(H5Dopen2(open_to_write(path), name, H5P_DEFAULT));
  ck_assert(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  ac_scope_leave(scope);
}

// Two trajectories of two frames on three points. The second starts later, and has this step.
static void write_line(const char *path, double length, double step) {
  add_array(path, "dimensions/time", H5T_IEEE_F32LE, SHAPE(2, 2), 0);
  add_array(path, "dimensions/x", H5T_IEEE_F32LE, SHAPE(3), 0);
  add_array(path, "t0_fields/u", H5T_IEEE_F32LE, SHAPE(2, 2, 3), 0);
  put_values(path, "dimensions/time", (double[]){0, 1, 7, 7 + step});
  put_values(path, "dimensions/x", (double[]){0, length / 2, length});
  add_attribute(path, "/", "n_trajectories", "[2]");
  add_attribute(path, "dimensions", "spatial_dims", "['x']");
  add_attribute(path, "t0_fields", "field_names", "['u']");
}

TEST(the_well_may_vary_its_times_and_domains) {
  OK(ac_folder_make("train") && ac_folder_make("test"));
  write_line("train/a.h5", 1, 1);
  write_line("train/b.h5", 1, 1);
  write_line("test/c.h5", 5, 3);
  const ac_source *alike = open_json("{'path': 'train'}"), *uneven = open_json("{'path': 'test'}");
  OK(alike && uneven);
  ck_assert(alike->timeline.step == 1 && alike->grid->axes[0].coordinates && uneven->timeline.step == 0);
  for (int as_parts = 0; as_parts < 2; as_parts++) {
    const ac_source *all = open_json(as_parts ? "{'path': '.'}" : "{'path': '*/*.h5'}");
    OK(all);
    ck_assert(all->trajectories == 6 && all->timeline.step == 0 && !all->grid->axes[0].coordinates);
  }
}
