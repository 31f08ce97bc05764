// What anemoi-datasets says of its array: the dates, the points, and which variables are levels of one field.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/store/zarr/anemoi.h"

enum { MOST_VARIABLES = 1 << 13 };

static json_object *attribute(const ac_zarr_catalogue *catalogue, const char *name) {
  return ac_zarr_json_get(catalogue->attributes, name);
}

bool ac_zarr_is_anemoi(const ac_zarr_catalogue *catalogue) {
  static const char *const arrays[] = {"data", "dates", "latitudes", "longitudes"};
  for (int i = 0; i < AC_COUNT(arrays); i++)
    if (!ac_zarr_catalogue_find(catalogue, arrays[i])) return false;
  return attribute(catalogue, "variables") || attribute(catalogue, "name_to_index");
}

static double *read_coordinate(ac_zarr_array *array, int64_t length) {
  const char *name = array->variable.name;
  if (array->variable.holds != AC_HOLDS_NUMBERS || array->variable.rank != 1 || array->shape[0] != length)
    return ac_refuse("its %s are not %lld numbers, as its data need; " AC_ZARR_IF_DAMAGED, name, (long long)length);
  if (!ac_zarr_check_coordinate(array)) return NULL;
  int item = array->delivered.bytes;
  char *stored = ac_array_new(length, (size_t)item);
  double *values = ac_array_new(length, sizeof *values);
  if (!stored || !values) return NULL;
  if (!ac_zarr_array_read(array, &(int64_t){0}, &length, stored)) return ac_explain("cannot read %s", name);
  for (int64_t i = 0; i < length; i++) values[i] = ac_zarr_get_real(array->delivered, stored + i * item);
  return values;
}

static double seconds_in(const ac_zarr_array *dates) {
  static const struct {
    const char *name;
    double seconds;
  } units[] = {
      {.name = "days", .seconds = 86400},        {.name = "hours", .seconds = 3600},
      {.name = "minutes", .seconds = 60},        {.name = "seconds", .seconds = 1},
      {.name = "milliseconds", .seconds = 1e-3}, {.name = "microseconds", .seconds = 1e-6},
      {.name = "nanoseconds", .seconds = 1e-9},
  };
  int found = dates->is_date ? ac_names_find(AC_NAMES(units, AC_COUNT(units)), dates->time_unit) : -1;
  return found < 0 ? 0 : units[found].seconds * (double)dates->time_scale;
}

// Calendars belong to a higher layer, and these dates are always Gregorian and in ISO's form.
static bool parse_date(const char *text, double *time) {
  long parts[6] = {0};
  int count = 0;
  for (char *end = NULL; count < AC_COUNT(parts) && *text >= '0' && *text <= '9'; text = end + (*end != '\0'))
    parts[count++] = strtol(text, &end, 10);
  for (int i = 0; i < count; i++)
    if (parts[i] > 9999) return false;
  struct tm date = {.tm_year = (int)parts[0] - 1900,
                    .tm_mon = (int)parts[1] - 1,
                    .tm_mday = (int)parts[2],
                    .tm_hour = (int)parts[3],
                    .tm_min = (int)parts[4],
                    .tm_sec = (int)parts[5]};
  *time = (double)timegm(&date);
  return count >= 3;
}

static int compare_times(const void *a, const void *b) {
  double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

// Missing dates are left out, which makes gaps of them whatever their chunks hold.
static bool read_dates(const ac_zarr_catalogue *catalogue, int64_t length, ac_anemoi_places *places) {
  ac_zarr_array *dates = ac_zarr_catalogue_find(catalogue, "dates");
  json_object *listed = attribute(catalogue, "missing_dates");
  int missing_count = ac_zarr_json_count(listed);
  double unit = seconds_in(dates);
  if (unit == 0) return ac_refuse("its dates are not datetime64 in days or a finer unit; " AC_ZARR_IF_DAMAGED);
  places->times = ac_hold(places, read_coordinate(dates, length));
  if (!places->times) return false;
  places->dates = ac_hold(places, ac_array_new(length, sizeof *places->dates));
  double *missing = ac_array_new(missing_count, sizeof *missing);
  if (!places->dates || !missing) return false;
  for (int i = 0; i < missing_count; i++)
    if (!parse_date(ac_zarr_json_text(ac_zarr_json_at(listed, i)), &missing[i]))
      return ac_refuse("its missing_dates has %s, which is no date; correct it",
                       ac_zarr_json_describe(ac_zarr_json_at(listed, i)));
  qsort(missing, (size_t)missing_count, sizeof *missing, compare_times);
  for (int64_t i = 0; i < length; i++) {
    double time = round(places->times[i] * unit);
    if (!isfinite(time) || bsearch(&time, missing, (size_t)missing_count, sizeof *missing, compare_times)) continue;
    places->times[places->date_count] = time;
    places->dates[places->date_count++] = i;
  }
  return places->date_count || ac_refuse("all its dates are missing; make it again");
}

static bool is_regular(const ac_anemoi_places *places, int64_t points, int64_t columns) {
  if (columns < 2 || columns == points || points % columns) return false;
  for (int64_t i = 0; i < points; i++)
    if (!(fabs(places->latitudes[i] - places->latitudes[i - i % columns]) < 1e-9) ||
        !(fabs(places->longitudes[i] - places->longitudes[i % columns]) < 1e-9))
      return false;
  return true;
}

// The coordinates show a regular grid. For a projected one there is only the store's word.
static void find_rows(const ac_zarr_catalogue *catalogue, int64_t points, ac_anemoi_places *places) {
  int64_t columns = 1;
  while (columns < points && fabs(places->latitudes[columns] - places->latitudes[0]) < 1e-9) columns++;
  places->is_regular = is_regular(places, points, columns);
  if (!places->is_regular) {
    json_object *shape = attribute(catalogue, "field_shape");
    int64_t rows = json_object_get_int(ac_zarr_json_at(shape, 0));
    columns = json_object_get_int(ac_zarr_json_at(shape, 1));
    if (ac_zarr_json_count(shape) != 2 || rows < 2 || columns < 2 || rows * columns != points) columns = points;
  }
  places->columns = columns;
  places->rows = points / columns;
}

ac_anemoi_places *ac_anemoi_places_read(const ac_zarr_catalogue *catalogue, const ac_zarr_array *data) {
  int64_t points = data->shape[AC_ANEMOI_POINT];
  ac_anemoi_places *places = ac_object_new(sizeof *places, NULL);
  if (!places || !read_dates(catalogue, data->shape[AC_ANEMOI_DATE], places)) return NULL;
  places->latitudes = ac_hold(places, read_coordinate(ac_zarr_catalogue_find(catalogue, "latitudes"), points));
  if (!places->latitudes) return NULL;
  places->longitudes = ac_hold(places, read_coordinate(ac_zarr_catalogue_find(catalogue, "longitudes"), points));
  if (!places->longitudes) return NULL;
  find_rows(catalogue, points, places);
  return places;
}

// Older stores have a table of indices in place of the list.
static const char **read_names(const ac_zarr_catalogue *catalogue, int count) {
  json_object *listed = attribute(catalogue, "variables"), *indices = attribute(catalogue, "name_to_index");
  const char **names = ac_array_new(count, sizeof *names);
  if (!names) return NULL;
  for (int i = 0; i < count && ac_zarr_json_count(listed) == count; i++)
    names[i] = ac_zarr_json_text(ac_zarr_json_at(listed, i));
  if (json_object_is_type(indices, json_type_object)) {
    json_object_iter member;
    json_object_object_foreachC(indices, member) {
      int index = json_object_get_int(member.val);
      if (index >= 0 && index < count) names[index] = member.key;
    }
  }
  for (int i = 0; i < count; i++)
    if (!names[i] || !*names[i] || ac_names_find(AC_NAMES(names, i), names[i]) >= 0)
      return ac_refuse("its attribute variables does not name each of the %d in its data; " AC_ZARR_IF_DAMAGED, count);
  return names;
}

// The list comes from a sample of dates, so a variable's own metadata overrules it.
static bool is_constant(const ac_zarr_catalogue *catalogue, const char *name, json_object *metadata) {
  json_object *listed = attribute(catalogue, "constant_fields"), *own = ac_zarr_json_get(metadata, "constant_in_time");
  if (own) return json_object_get_boolean(own);
  for (int i = 0; i < ac_zarr_json_count(listed); i++)
    if (ac_zarr_json_is(ac_zarr_json_at(listed, i), name)) return true;
  return false;
}

// The length of the t in t_850, or 0 if the name does not end in a level that would be written the same way again.
static size_t stem_length(const char *name) {
  const char *bar = strrchr(name, '_');
  size_t digits = bar ? strspn(bar + 1, "0123456789") : 0;
  bool is_level = digits && digits < 7 && !bar[1 + digits] && (bar[1] != '0' || digits == 1);
  return is_level ? (size_t)(bar - name) : 0;
}

static bool has_stem(const char *name, const char *stem, size_t length) {
  return stem_length(name) == length && strncmp(name, stem, length) == 0;
}

// Gathers the levels that share a stem with the first name, and takes them off the list. They stay apart if there is
// just one, or the stem is taken, as by z for the orography: either way, each channel keeps its name.
static bool gather(ac_anemoi_field *fields, ac_anemoi_field *field, const char **names, int count, int first,
                   bool *is_taken) {
  size_t length = stem_length(names[first]);
  const char *stem = ac_text("%.*s", (int)length, names[first]);
  if (!stem) return false;
  int levels = 0;
  for (int i = 0; length && i < count; i++) levels += has_stem(names[i], stem, length);
  bool has_levels = levels > 1 && ac_names_find(AC_NAMES(names, count), stem) < 0;
  field->name = has_levels ? ac_hold(fields, stem) : names[first];
  field->indices = ac_hold(fields, ac_array_new(has_levels ? levels : 1, sizeof *field->indices));
  if (has_levels) field->levels = ac_hold(fields, ac_array_new(levels, sizeof *field->levels));
  if (!field->name || !field->indices || (has_levels && !field->levels)) return false;
  for (int i = first; i < count; i++) {
    if (has_levels ? !has_stem(names[i], stem, length) : i != first) continue;
    if (has_levels) field->levels[field->count] = (double)strtol(names[i] + length + 1, NULL, 10);
    field->indices[field->count++] = i;
    is_taken[i] = true;
  }
  return true;
}

ac_anemoi_field *ac_anemoi_fields_read(const ac_zarr_catalogue *catalogue, const ac_zarr_array *data, int *count) {
  if (data->shape[AC_ANEMOI_VARIABLE] > MOST_VARIABLES)
    return ac_refuse("it has more variables than the limit, %d; make it with fewer", MOST_VARIABLES);
  int variables = (int)data->shape[AC_ANEMOI_VARIABLE];
  const char **names = read_names(catalogue, variables);
  if (!names) return NULL;
  ac_anemoi_field *fields = ac_array_new(variables, sizeof *fields);
  bool *is_taken = ac_array_new(variables, sizeof *is_taken);
  if (!fields || !is_taken) return NULL;
  json_object *metadata = attribute(catalogue, "variables_metadata");
  int constants = 0;
  *count = 0;
  for (int i = 0; i < variables; i++) {
    if (is_taken[i]) continue;
    ac_anemoi_field *field = &fields[(*count)++];
    if (!gather(fields, field, names, variables, i, is_taken)) return NULL;
    field->metadata = ac_zarr_json_get(metadata, names[i]);
    field->is_constant = true;
    for (int level = 0; level < field->count; level++) {
      const char *name = names[field->indices[level]];
      field->is_constant = field->is_constant && is_constant(catalogue, name, ac_zarr_json_get(metadata, name));
    }
    constants += field->is_constant;
  }
  for (int i = 0; constants == *count && i < *count; i++) fields[i].is_constant = false; // as with a single date
  return fields;
}
