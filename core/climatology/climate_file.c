// Climatologies in files. A table has the dimensions month, dayofyear or hour, as xarray's groupby and WeatherBench
// write them; or dates within one year or one day, as CDO does.
#include <stdlib.h>

#include "core/base/file.h"
#include "core/climatology/climatology.h"
#include "core/data/expectation.h"
#include "core/readers/cf.h"
#include "core/tensor/ops.h"

enum { MOST_ENTRIES = 366 * 24 };
typedef enum { MONTH, DAY_OF_YEAR, HOUR, DIMENSIONS } dimension;
static const char *const dimension_names[DIMENSIONS] = {"month", "dayofyear", "hour"};

typedef struct {
  const ac_series *series;
  int64_t frame;
} entry;

// An object.
typedef struct ac_climate_table {
  ac_timeline timeline; // the data's
  bool has[DIMENSIONS];
  bool by_date;                   // days are matched by month and day, whichever year has the leap day
  entry entries[12 * 31 + 1][24]; // by month, day of the year or date, from 1; and by hour
  const ac_value *files;
} ac_climate_table;

const ac_value *ac_climate_table_files(const ac_climate_table *table) { return table->files; }

// Each hour may have a series of its own.
bool ac_climate_table_screen(const ac_climate_table *table, ac_screen *screen) {
  const ac_series *done[AC_COUNT(table->entries[0])];
  int count = 0;
  for (int row = 0; row < AC_COUNT(table->entries); row++) {
    for (int hour = 0; hour < AC_COUNT(done); hour++) {
      const ac_series *series = table->entries[row][hour].series;
      int at = 0;
      while (at < count && done[at] != series) at++;
      if (!series || at < count || count == AC_COUNT(done)) continue;
      done[count++] = series;
      if (!ac_series_screen(series, screen, NULL, series->count)) return false;
    }
  }
  return true;
}

static int row_of(const ac_climate_table *table, ac_calendar calendar, double time) {
  ac_date date = ac_time_to_date(calendar, time + 30);
  if (table->has[MONTH]) return date.month;
  if (!table->has[DAY_OF_YEAR]) return 0;
  if (table->by_date) return 31 * (date.month - 1) + date.day;
  double new_year = ac_date_to_time(calendar, (ac_date){.year = date.year, .month = 1, .day = 1});
  return 1 + (int)((time + 30 - new_year) / AC_SECONDS_PER_DAY);
}

static int hour_of(const ac_climate_table *table, double time) {
  return table->has[HOUR] ? (int)(24 * ac_time_of_day(time + 30)) : 0;
}

// A table without the leap day lends it the day before.
static entry entry_at(const ac_climate_table *table, double time) {
  int row = row_of(table, table->timeline.calendar, time), hour = hour_of(table, time);
  bool is_leap_day = table->has[DAY_OF_YEAR] && row == (table->by_date ? 31 + 29 : 366);
  return is_leap_day && !table->entries[row][hour].series ? table->entries[row - 1][hour] : table->entries[row][hour];
}

static ac_tensor *read_entry(entry e) { return ac_series_read(e.series, (ac_start){0, e.frame}); }

// Between monthly means, shorter steps are interpolated.
ac_tensor *ac_climate_table_at(const ac_climate_table *table, double time) {
  ac_tensor *own = read_entry(entry_at(table, time));
  if (!table->has[MONTH] || ac_typical_step(table->timeline) >= 28 * AC_SECONDS_PER_DAY) return own;
  ac_calendar calendar = table->timeline.calendar;
  ac_date date = ac_time_to_date(calendar, time + 30);
  double first = ac_date_to_time(calendar, (ac_date){.year = date.year, .month = date.month, .day = 1});
  double end = ac_date_to_time(calendar, (ac_date){.year = date.year, .month = date.month + 1, .day = 1});
  double from_middle = (time - first) / (end - first) - 0.5;
  entry other = table->entries[(date.month + (from_middle < 0 ? 10 : 0)) % 12 + 1][hour_of(table, time)];
  if (!other.series) return own;
  ac_tensor *change = ac_fill_missing_number(ac_subtract(read_entry(other), own), 0);
  return ac_add(own, ac_multiply_number(change, fabs(from_middle)));
}

// What the file's root group has of these dimensions.
typedef struct {
  const ac_value *labels[DIMENSIONS]; // NULL for one that it lacks
  double *shuffled;                   // the dates of `time`, if they do not rise
  int count;
  ac_calendar calendar;
  ac_value *select; // what it has of data.select
} contents;

static bool survey_dates(ac_store *store, int time, contents *found) {
  int id = ac_cf_coordinate(store, time);
  if (id < 0 || ac_cf_length(store, time) > MOST_ENTRIES) return true;
  const ac_value *values = ac_cf_labels(store, time);
  if (!values) return false;
  bool rises = true;
  for (int i = 1; i < values->count; i++) rises = rises && values->items[i]->number >= values->items[i - 1]->number;
  if (rises) return true;
  found->count = values->count;
  found->shuffled = ac_array_new(found->count, sizeof *found->shuffled);
  if (!found->shuffled) return false;
  for (int i = 0; i < found->count; i++) found->shuffled[i] = values->items[i]->number;
  return ac_cf_decode_dates(store, id, found->shuffled, found->count, &found->calendar);
}

static bool survey_dimensions(ac_store *store, const ac_value *select, contents *found) {
  for (dimension d = 0; d < DIMENSIONS; d++) {
    int id = ac_store_find_dimension(store, dimension_names[d]);
    if (id < 0) continue;
    if (ac_cf_coordinate(store, id) < 0)
      return ac_refuse("its dimension %s has no coordinate; add one", dimension_names[d]);
    found->labels[d] = ac_cf_labels(store, id);
    if (!found->labels[d]) return false;
  }
  int time = ac_store_find_dimension(store, "time");
  if (time >= 0 && !survey_dates(store, time, found)) return false;
  for (int i = 0; select && i < select->count; i++)
    if (ac_store_find_dimension(store, select->keys[i]) >= 0 &&
        !ac_value_set(found->select, select->keys[i], select->items[i]))
      return false;
  return true;
}

// What is no store has none.
static bool survey_file(const char *path, const ac_value *select, contents *found) {
  *found = (contents){.select = ac_value_table()};
  path = ac_path_expand_home(path);
  if (!found->select || !path || !ac_path_check_local(path)) return false;
  ac_store *store = ac_reader_open_store(path);
  if (!store && ac_error_status() == AC_FAILED) return ac_explain("%s", path);
  bool ok = !store || survey_dimensions(store, select, found);
  if (store) ac_store_rest(store);
  if (!store && select) found->select = ac_value_merge(found->select, "", select);
  return (ok && found->select) || ac_explain("%s", path);
}

// The file must have the data's points, units and levels. Along a `time` that is named, frames go by their position.
static ac_source *open_source(const ac_data *data, const char *path, const char *time, const ac_value *select) {
  ac_value *options = ac_value_set(ac_value_table(), "path", AC_LIST_OF(ac_value_string(path)));
  if (time) options = ac_set_string(options, "time", time);
  if (select->count) options = ac_value_set(options, "select", select);
  // Without a scale, an offset moves the field's origin and does not unpack it.
  const ac_value *offset = ac_value_get(data->options, "offset"),
                 *missing = ac_value_get(data->options, "missing_value");
  if (offset && !ac_value_get(data->options, "scale")) options = ac_value_set(options, "offset", offset);
  if (missing && missing->kind == AC_TABLE) options = ac_value_set(options, "missing_value", missing);
  return ac_data_open_beside(data, options, data->layout->predicted, time != NULL);
}

static ac_series *open_series(const ac_data *data, const char *path, const char *time, const ac_value *select) {
  ac_source *source = open_source(data, path, time, select);
  if (!source) return NULL;
  const ac_layout *layout = data->layout;
  ac_expectation expected = {.layout = layout, .other_grid = data->other_grid};
  const int *state = ac_expect_fields(source, &expected, AC_STATE, true);
  const int *diagnostics = state ? ac_expect_fields(source, &expected, AC_DIAGNOSTICS, true) : NULL;
  int *channels = ac_array_new(layout->predicted.count, sizeof *channels),
      first_diagnostic = layout->roles[AC_STATE].count;
  ac_frame_range *ranges = ac_array_new(source->trajectories, sizeof *ranges);
  if (!diagnostics || !channels || !ranges) return NULL;
  for (int i = 0; i < layout->predicted.count; i++)
    channels[i] = i < first_diagnostic ? state[i] : diagnostics[i - first_diagnostic];
  for (int64_t i = 0; i < source->trajectories; i++) ranges[i].end = source->lengths[i];
  return ac_series_new(&(ac_series){.source = source,
                                    .ranges = ranges,
                                    .channels = channels,
                                    .fields = layout->predicted.count,
                                    .timeline = source->timeline});
}

static bool check_labels(const contents *found, const char *path) {
  static const int least[DIMENSIONS] = {1, 1, 0}, most[DIMENSIONS] = {12, 366, 23};
  if (found->labels[MONTH] && found->labels[DAY_OF_YEAR])
    return ac_refuse("%s has both month and dayofyear; keep one", path);
  for (dimension d = 0; d < DIMENSIONS; d++) {
    for (int i = 0; found->labels[d] && i < found->labels[d]->count; i++) {
      const ac_value *label = found->labels[d]->items[i];
      if (label->kind == AC_STRING || label->number != round(label->number) || label->number < least[d] ||
          label->number > most[d])
        return ac_refuse("%s has %s = %s; number them from %d to %d", path, dimension_names[d],
                         ac_value_describe(label), least[d], most[d]);
    }
  }
  return true;
}

// The reader takes one dimension as time, so each hour is opened apart.
static bool fill_by_labels(ac_climate_table *table, const ac_data *data, const char *path, const contents *found) {
  if (!check_labels(found, path)) return false;
  for (dimension d = 0; d < DIMENSIONS; d++) table->has[d] = found->labels[d] != NULL;
  dimension along = MONTH;
  while (!table->has[along]) along++;
  const ac_value *hours = along == HOUR ? NULL : found->labels[HOUR];
  for (int i = 0; i < (hours ? hours->count : 1); i++) {
    if (hours && !ac_value_set(found->select, "hour", hours->items[i])) return false;
    const ac_series *series = ac_hold(table, open_series(data, path, dimension_names[along], found->select));
    if (!series) return false;
    table->files = series->source->files;
    for (int frame = 0; frame < found->labels[along]->count; frame++) {
      int label = (int)found->labels[along]->items[frame]->number, hour = hours ? (int)hours->items[i]->number : 0;
      table->entries[along == HOUR ? 0 : label][along == HOUR ? label : hour] = (entry){series, frame};
    }
  }
  return true;
}

// Whether the series runs through a year, or else a day, just once.
static bool fill_by_dates(ac_climate_table *table, const ac_series *series) {
  if (!series->dated || series->source->trajectories > 1) return false;
  double step = ac_typical_step(series->timeline) / AC_SECONDS_PER_DAY, days = step * (double)series->count;
  bool one_year = days > 359 && days < 367 && (step <= 1 || series->count == 12), one_day = fabs(days - 1) < 1e-6;
  if (step < 1.0 / 24 || (!one_year && !one_day)) return false;
  table->has[MONTH] = one_year && step > 1;
  table->has[DAY_OF_YEAR] = table->by_date = one_year && step <= 1;
  table->has[HOUR] = step < 1;
  for (int64_t i = 0; i < series->count; i++) {
    double time = series->dated[i].time;
    table->entries[row_of(table, series->timeline.calendar, time)][hour_of(table, time)] = (entry){series, i};
  }
  table->files = series->source->files;
  return true;
}

// CDO dates each mean by the last frame that went into it, so a record that ends within a cycle leaves the dates out of
// order.
static bool fill_by_shuffled_dates(ac_climate_table *table, const ac_data *data, const char *path,
                                   const contents *found) {
  const ac_series *series = ac_hold(table, open_series(data, path, "time", found->select));
  if (!series) return false;
  bool seen[13] = {false};
  int count = found->count, months = 0;
  for (int i = 0; i < count; i++) {
    int month = ac_time_to_date(found->calendar, found->shuffled[i] + 30).month;
    months += !seen[month];
    seen[month] = true;
  }
  table->has[MONTH] = months == count && count > 2;
  table->has[DAY_OF_YEAR] = table->by_date = count > 24;
  table->has[HOUR] = !table->has[MONTH] && (count <= 24 || count > 366);
  for (int i = 0; i < count; i++) {
    double time = found->shuffled[i];
    entry *place = &table->entries[row_of(table, found->calendar, time)][hour_of(table, time)];
    if (place->series)
      return ac_refuse("%s: its times go back, and are not one of each month, day or hour; sort them", path);
    *place = (entry){series, i};
  }
  table->files = series->source->files;
  return true;
}

static bool check_table(const ac_climate_table *table, const ac_data *data, const char *path) {
  if (data->timeline.calendar == AC_CALENDAR_NONE)
    return ac_refuse("%s goes by date, but %s has no dates; use \"mean\"", path, data->source->name);
  if (table->has[DAY_OF_YEAR] && data->timeline.months)
    return ac_refuse("%s has days, but %s has months; average it by month", path, data->source->name);
  for (ac_start at = {0}; at.trajectory < data->source->trajectories; at.trajectory++) {
    for (at.frame = 0; at.frame < data->source->lengths[at.trajectory]; at.frame++) {
      double time = ac_data_time(data, at);
      if (!entry_at(table, time).series)
        return ac_refuse("%s has no mean for %s, a time of %s; give a climatology with all of their days and hours",
                         path, ac_time_format(data->timeline.calendar, time), data->source->name);
    }
  }
  return true;
}

bool ac_climate_file_open(ac_climatology *climatology, const char *path) {
  const ac_data *data = climatology->data;
  ac_climate_table *table = ac_object_new(sizeof *table, NULL);
  contents found;
  if (!table || !survey_file(path, ac_value_get(data->options, "select"), &found)) return false;
  table->timeline = data->timeline;
  if (found.labels[MONTH] || found.labels[DAY_OF_YEAR] || found.labels[HOUR]) {
    if (!fill_by_labels(table, data, path, &found)) return false;
  } else if (found.shuffled) {
    if (!fill_by_shuffled_dates(table, data, path, &found)) return false;
  } else {
    const ac_series *series = ac_hold(climatology, open_series(data, path, NULL, found.select));
    if (!series) return false;
    if (!fill_by_dates(table, series)) {
      climatology->series = series;
      bool dated = series->dated && data->timeline.calendar != AC_CALENDAR_NONE;
      climatology->mean_phases = dated ? ac_phases_covered(series, data) : (ac_phases){.year_bins = 1, .day_bins = 1};
      return true;
    }
  }
  climatology->table = ac_hold(climatology, table);
  return climatology->table && check_table(table, data, path);
}
