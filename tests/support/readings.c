#include "tests/support/readings.h"

#include "core/base/file.h"
#include "core/data/dataset.h"

ac_source *test_source_open(const ac_value *data) {
  return ac_source_open(ac_options_check(ac_data_options, data, "data"));
}

float *test_source_read(ac_source *source, int64_t trajectory) {
  int count = source->fields.count, *channels = ac_array_new(count, sizeof *channels);
  for (int c = 0; c < count; c++) channels[c] = c;
  float *values = ac_array_new(source->lengths[trajectory] * ac_source_points(source) * count, sizeof *values);
  OK(ac_source_read(source, trajectory, 0, source->lengths[trajectory], channels, count, values));
  return values;
}

static double number_at(const ac_value *table, const char *key, int index) {
  return ac_value_get(table, key)->items[index]->number;
}

static void check_names(ac_fields fields, const ac_value *names) {
  ck_assert_int_eq(fields.count, names ? names->count : 0);
  for (int i = 0; i < fields.count; i++) ck_assert_str_eq(fields.items[i].name, names->items[i]->string);
}

static void check_near(const ac_source *source, const char *what, double actual, double expected, double spread) {
  ck_assert_msg(fabs(actual - expected) <= 1e-6 * (fabs(expected) + spread), "%s: %s is %.9g, not %.9g", source->name,
                what, actual, expected);
}

static int64_t point_at(const ac_source *source, ac_value *const *indices) {
  int64_t point = 0;
  for (int axis = 0; axis < source->grid->rank; axis++)
    point = point * source->grid->axes[axis].size + indices[axis]->integer;
  return point;
}

static void check_statistics(ac_source *source, const ac_value *entry) {
  int64_t missing = 0, channels = source->fields.count;
  for (int c = 0; c < channels; c++) {
    double mean = number_at(entry, "mean", c), spread = number_at(entry, "std", c), count = 0, sum = 0, squares = 0;
    for (int64_t t = 0; t < source->trajectories; t++) {
      const float *values = test_source_read(source, t);
      for (int64_t i = 0; i < source->lengths[t] * ac_source_points(source); i++) {
        double change = values[i * channels + c] - mean;
        if (isnan(change))
          missing++;
        else
          count++, sum += change, squares += change * change;
      }
    }
    check_near(source, "a mean", mean + sum / count, mean, spread);
    check_near(source, "a deviation", sqrt(squares / count), spread, spread);
  }
  ck_assert_int_eq(missing, ac_get_integer(entry, "missing"));
}

// Each probe reads one frame of one channel, which is another path than the statistics take.
static void check_probes(ac_source *source, const ac_value *entry) {
  const ac_value *probes = ac_value_get(entry, "probes");
  float *frame = ac_array_new(ac_source_points(source), sizeof *frame);
  for (int i = 0; i < probes->count; i++) {
    ac_value *const *at = ac_value_get(probes->items[i], "at")->items;
    int channel = (int)at[2 + source->grid->rank]->integer;
    OK(ac_source_read(source, at[0]->integer, at[1]->integer, 1, &channel, 1, frame));
    float value = frame[point_at(source, at + 2)];
    if (ac_get_boolean(probes->items[i], "missing"))
      ck_assert(isnan(value));
    else
      check_near(source, "a probe", value, ac_get_number(probes->items[i], "value"), number_at(entry, "std", channel));
  }
}

static void check_constants(ac_source *source, const ac_value *entry) {
  const ac_value *fields = ac_value_get(entry, "constant_fields"), *probes = ac_value_get(fields, "probes");
  const ac_value *scalars = ac_value_get(entry, "constant_scalars"), *rows = ac_value_get(scalars, "values");
  check_names(source->constants, ac_value_get(fields, "names"));
  check_names(source->scalars, ac_value_get(scalars, "names"));
  float *values =
      ac_array_new(ac_source_points(source) * source->constants.count + source->scalars.count, sizeof *values);
  for (int i = 0; probes && i < probes->count; i++) {
    ac_value *const *at = ac_value_get(probes->items[i], "at")->items;
    OK(ac_source_read_constants(source, at[0]->integer, values));
    check_near(source, "a constant",
               values[point_at(source, at + 1) * source->constants.count + at[1 + source->grid->rank]->integer],
               ac_get_number(probes->items[i], "value"), 0);
  }
  for (int t = 0; rows && t < rows->count; t++) {
    OK(ac_source_read_scalars(source, t, values));
    for (int i = 0; i < source->scalars.count; i++)
      check_near(source, "a scalar", values[i], rows->items[t]->items[i]->number, 0);
  }
}

static void check_constant_means(ac_source *source, const ac_value *fields) {
  int64_t count = source->constants.count, points = ac_source_points(source);
  float *values = ac_array_new(points * count, sizeof *values);
  for (int c = 0; ac_value_get(fields, "mean") && c < count; c++) {
    double sum = 0, size = 0, valid = 0;
    for (int64_t t = 0; t < source->trajectories; t++) {
      OK(ac_source_read_constants(source, t, values));
      for (int64_t i = c; i < points * count; i += count)
        if (!isnan(values[i])) sum += values[i], size += fabsf(values[i]), valid++;
    }
    check_near(source, "a constant's mean", sum / valid, number_at(fields, "mean", c), size / valid);
  }
}

static void check_time_scalars(ac_source *source, const ac_value *scalars) {
  const ac_value *rows = ac_value_get(scalars, "values");
  check_names(source->time_scalars, ac_value_get(scalars, "names"));
  int count = source->time_scalars.count;
  for (int t = 0; rows && t < rows->count; t++) {
    float *values = ac_array_new(source->lengths[t] * count, sizeof *values);
    OK(ac_source_read_time_scalars(source, t, 0, source->lengths[t], values));
    for (int64_t i = 0; i < source->lengths[t] * count; i++)
      check_near(source, "a scalar per frame", values[i], rows->items[t]->items[i / count]->items[i % count]->number,
                 0);
  }
}

static void check_boundary(const ac_source *source, const ac_value *boundary) {
  ck_assert(source->grid->states_boundary == (boundary != NULL));
  for (int i = 0; boundary && i < 2 * source->grid->rank; i++)
    ck_assert_str_eq(ac_boundary_names[source->grid->axes[i / 2].ends[i % 2]],
                     boundary->items[i / 2]->items[i % 2]->string);
}

// Also shows that the names in `fields` are understood beyond the reader.
static void check_windows(const ac_value *options, const ac_value *windows) {
  if (!windows) return;
  ac_value *own = ac_value_set(ac_value_merge(ac_value_table(), "", options), "inputs", ac_value_integer(2));
  ac_data *data = ac_data_open(ac_options_check(ac_data_options, own, "data"), NULL);
  OK(data);
  const ac_dataset *set = ac_dataset_new(data, AC_PARTS, 1, "leads");
  ck_assert_int_eq(set ? set->windows : 0, windows->integer);
}

static void check_axes(const ac_source *source, const ac_value *entry) {
  const ac_value *flipped = ac_value_get(entry, "flipped"), *time = ac_value_get(entry, "time");
  ck_assert_int_eq(source->grid->rank, ac_value_get(entry, "grid")->count);
  for (int i = 0; i < source->grid->rank; i++) {
    const ac_axis *axis = &source->grid->axes[i];
    const char *key = i ? "longitude" : "latitude";
    ck_assert_int_eq(axis->size, (int64_t)number_at(entry, "grid", i));
    ck_assert(ac_axis_is_flipped(axis) == (flipped && flipped->count && flipped->items[0]->integer == i));
    ck_assert((axis->kind == AC_AXIS_LATITUDE) == (!i && ac_value_get(entry, key)));
    if (!ac_value_get(entry, key)) continue;
    check_near(source, key, axis->coordinates[0], number_at(entry, key, 0), 1);
    check_near(source, key, axis->coordinates[axis->size - 1], number_at(entry, key, 1), 1);
  }
  ac_calendar calendar = source->timeline.calendar;
  ck_assert_str_eq(ac_calendar_name(calendar), time ? ac_get_string(time, "calendar") : "none");
  if (!time) return;
  const char *first = ac_time_format(calendar, ac_source_time_at(source, (ac_start){0, 0}));
  const char *last = ac_time_format(calendar, ac_source_time_at(source, (ac_start){0, source->lengths[0] - 1}));
  ck_assert_str_eq(first, ac_get_string(time, "first"));
  ck_assert_str_eq(last, ac_get_string(time, "last"));
  NEAR(source->timeline.step, ac_get_number(time, "step_seconds"), 0);
  ck_assert_int_eq(source->timeline.months, ac_get_integer(time, "step_months"));
}

static void check_entry(const ac_value *entry, const char *path) {
  const ac_value *read = ac_value_get(entry, "read"), *frames = ac_value_get(entry, "frames");
  ac_value *data = ac_value_set(ac_value_table(), "path", ac_value_string(path));
  for (int i = 0; read && i < read->count; i++)
    ac_value_set(data, strcmp(read->keys[i], "variables") ? read->keys[i] : "fields", read->items[i]);
  ac_source *source = test_source_open(data);
  OK(source);
  ck_assert_str_eq(source->format, ac_get_string(entry, "format"));
  ck_assert_int_eq(source->trajectories, ac_get_integer(entry, "trajectories"));
  for (int64_t t = 0; t < source->trajectories; t++)
    ck_assert_int_eq(source->lengths[t], (frames->kind == AC_LIST ? frames->items[t] : frames)->integer);
  check_names(source->fields, ac_value_get(entry, "channels"));
  check_axes(source, entry);
  check_statistics(source, entry);
  check_probes(source, entry);
  check_constants(source, entry);
  check_constant_means(source, ac_value_get(entry, "constant_fields"));
  check_time_scalars(source, ac_value_get(entry, "time_scalars"));
  check_boundary(source, ac_value_get(entry, "boundary"));
  check_windows(data, ac_value_get(entry, "windows_2_in_1_out"));
}

int test_readings(const char *list, const char *format, const char *(*locate)(const char *name)) {
  ac_input *input = ac_input_open(test_file(list));
  OK(input);
  char *text = ac_array_new(input->bytes + 1, 1);
  ck_assert(fread(text, (size_t)input->bytes, 1, input->stream) == 1);
  const ac_value *entries = ac_value_from_json(text);
  OK(entries);
  int checked = 0;
  for (int i = 0; i < entries->count; i++) {
    if (strcmp(ac_get_string(entries->items[i], "format"), format) != 0) continue;
    int64_t objects = ac_object_count();
    ac_scope scope = ac_scope_enter();
    const char *path = locate(ac_get_string(entries->items[i], "path"));
    if (path) check_entry(entries->items[i], path);
    checked += path != NULL;
    ac_scope_leave(scope);
    ck_assert_int_eq(ac_object_count(), objects);
  }
  return checked;
}
