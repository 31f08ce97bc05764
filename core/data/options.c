// The options of a config's `data` table.
#include <string.h>

#include "core/data/cut.h"
#include "core/data/field_keys.h"
#include "core/data/open.h"
#include "core/data/split.h"
#include "core/grid/region.h"

static const ac_value *check_distinct(const ac_value *list, const char *path) {
  for (int i = 0; i < list->count; i++) {
    if (!*list->items[i]->string) return ac_refuse("%s[%d]: expected a name, got an empty string", path, i + 1);
    for (int j = 0; j < i; j++)
      if (strcmp(list->items[i]->string, list->items[j]->string) == 0)
        return ac_refuse("%s: \"%s\" is listed twice; remove one", path, list->items[i]->string);
  }
  return list;
}

static const ac_value *check_filled(const ac_value *list, const char *path) {
  return list->count ? check_distinct(list, path) : ac_refuse("%s: the list is empty; name at least one", path);
}

static bool is_label(const ac_value *value) {
  return value->kind == AC_INTEGER || value->kind == AC_NUMBER || value->kind == AC_STRING;
}

static const ac_value *check_select(const ac_value *table, const char *path) {
  if (table->kind == AC_LIST && !table->count) return ac_value_table();
  if (table->kind != AC_TABLE)
    return ac_refuse("%s: expected a table such as { level = 850 }, got %s", path, ac_value_describe(table));
  for (int i = 0; i < table->count; i++) {
    const ac_value *choice = table->items[i];
    bool valid = is_label(choice) || (choice->kind == AC_LIST && choice->count);
    for (int j = 0; valid && j < choice->count; j++) valid = is_label(choice->items[j]);
    if (!valid)
      return ac_refuse("%s.%s: expected a coordinate's value or a list of them, got %s", path, table->keys[i],
                       ac_value_describe(choice));
  }
  return table;
}

static const ac_value *check_scale(const ac_value *value, const char *path) {
  return value->number ? value : ac_refuse("%s: expected a number other than 0, got 0", path);
}

static const ac_value *check_step(const ac_value *value, const char *path) {
  ac_timeline step;
  if (value->kind == AC_STRING) return ac_step_parse(value->string, &step) ? value : ac_explain("%s", path);
  if (is_label(value) && value->number > 0 && isfinite(value->number)) return value;
  return ac_refuse("%s: expected a length of time such as \"6h\", got %s", path, ac_value_describe(value));
}

static const ac_value *check_folder(const ac_value *value, const char *path) {
  return *value->string ? value : ac_refuse("%s: expected a folder, got an empty string", path);
}

const ac_option ac_data_options[] = {
    {.name = "path",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_STRING,
     .help = "a file, folder or glob, or a list of them",
     .list = true,
     .check = check_filled},
    {.name = "simulator",
     .type = AC_OPTION_COMPONENT,
     .help = "makes the data, in place of a path",
     .kind = "simulator"},
    {.name = "simulator_cache",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_STRING,
     .help = "a folder that keeps simulated data for any run; by default each run keeps its own",
     .check = check_folder},
    {.name = "fields",
     .type = AC_OPTION_STRING,
     .help = "the state, which is read and predicted; by default every time-varying field",
     .list = true,
     .check = check_filled},
    {.name = "forcings",
     .type = AC_OPTION_STRING,
     .fallback = "[]",
     .help = "given at every step: fields of the data, time_of_day, time_of_year, solar",
     .list = true,
     .check = check_distinct},
    {.name = "diagnostics",
     .type = AC_OPTION_STRING,
     .fallback = "[]",
     .help = "fields that are predicted but never fed back",
     .list = true,
     .check = check_distinct},
    {.name = "inputs",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "frames that go into each model call",
     AC_RANGE(1, 1024)},
    {.name = "outputs",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "frames that come out of each model call",
     AC_RANGE(1, 1024)},
    {.name = "weights",
     .type = AC_OPTION_STRING,
     .fallback = "\"auto\"",
     .help = "area weights: auto, grid, latitude, checkpoint, none, or a field's name"},
    {.name = "split",
     .type = AC_OPTION_CUSTOM,
     .help = "divides the data; by default 0.8, 0.1 and 0.1, or as their folders do",
     .takes = "a table, or a list of its three parts",
     .members = ac_split_options,
     .check = ac_split_check},
    {.name = "allow_seen",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_BOOLEAN,
     .help = "true lets a model be validated, calibrated and scored on what it was trained on, with a finding"},
    {.name = "select",
     .type = AC_OPTION_CUSTOM,
     .help = "NetCDF coordinate values to keep",
     .takes = "values by dimension, as in { level = { 500, 850 } }",
     .check = check_select},
    {.name = "axes",
     .type = AC_OPTION_STRING,
     .help = "what each axis of a plain array is: trajectory, time, channel, or a space axis",
     .list = true,
     .check = check_filled},
    {.name = "channels",
     .type = AC_OPTION_STRING,
     .help = "names for the channels of a plain array, in the stored order",
     .list = true,
     .check = check_filled},
    {.name = "attributes",
     .type = AC_OPTION_BOOLEAN,
     .help = "false ignores those of plain HDF5 arrays, numbers given as text, and ancillary_variables"},
    {.name = "constants",
     .type = AC_OPTION_STRING,
     .help = "in files that follow each other in time; by default they must be the same in all",
     AC_CHOICES("same", "first")},
    {.name = "files",
     .type = AC_OPTION_STRING,
     .help = "whether files follow each other in time or are trajectories",
     AC_CHOICES("time", "trajectory")},
    {.name = "order",
     .type = AC_OPTION_STRING,
     .help = "of the files in a folder or glob; by default natural, with f2 before f10",
     AC_CHOICES("natural", "bytes")},
    {.name = "time",
     .type = AC_OPTION_STRING,
     .help = "the dimension to use as time, where the file does not mark one"},
    {.name = "missing_value",
     .type = AC_OPTION_CUSTOM,
     .help = "stored values that mean missing",
     .takes = "a number for the time-varying fields, or by name, as in { t = -9999, depth = { 1e20, \"inf\" } }",
     .check = ac_missing_value_check},
    {.name = "true_range",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_CUSTOM,
     .help = "values that are accepted, however far they lie from the others",
     .takes = "ranges by field, as in { rain = { 0, 5000 } }",
     .check = ac_true_range_check},
    {.name = "scale",
     .type = AC_OPTION_NUMBER,
     .help = "multiplies stored values, where the file gives no factor of its own",
     .check = check_scale},
    {.name = "offset",
     .type = AC_OPTION_CUSTOM,
     .help = "is added after `scale`, before values are rounded to float32",
     .takes = "a number for the time-varying fields, or by name, as in { p = -100000 }",
     .check = ac_offset_check},
    {.name = "flip_latitude",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "put south first; false leaves a descending latitude as it is stored"},
    {.name = "wrap_longitude",
     .type = AC_OPTION_BOOLEAN,
     .help =
         "false takes longitudes as a plain row, as stored, with no seam; by default true, or as trained weights need"},
    {.name = "step",
     .type = AC_OPTION_CUSTOM,
     .help = "the time from one stored frame to the next; by default the typical one",
     .takes = "\"10min\", \"6h\", \"1month\" and the like; without dates, a number",
     .check = check_step},
    {.name = "time_stride",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "keep every n-th frame; splits and starts count the kept ones",
     AC_RANGE(1, 1e9)},
    {.name = "region",
     .type = AC_OPTION_CUSTOM,
     .help = "the coordinates to keep, ends included",
     .takes = "ranges by axis, as in { latitude = { 30, 60 }, longitude = { -10, 40 } }",
     .check = ac_region_check},
    {.name = "crop",
     .type = AC_OPTION_CUSTOM,
     .help = "the first and last point to keep, counted from 1",
     .takes = "ranges by axis, as in { x = { 1, 64 } }, or one for each axis",
     .check = ac_crop_check},
    {.name = "mask",
     .type = AC_OPTION_TABLE,
     .help = "makes cells missing where a field lies outside a range",
     .members = ac_mask_options},
    {.name = "coarsen",
     .type = AC_OPTION_INTEGER,
     .help = "average blocks of this many points: one number, or one for each axis",
     .list = true,
     AC_RANGE(1, 1e6)},
    {.name = "cache_megabytes",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_NUMBER,
     .fallback = "256",
     .help = "memory for frames that are read again",
     AC_RANGE(0, 1e9)},
    {0},
};
