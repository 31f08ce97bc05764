// The coordinates and the dates of a plain array, where its file has them.
#include <string.h>

#include "core/readers/array_source.h"
#include "core/readers/cf.h"
#include "core/readers/mapped.h"

typedef struct {
  double *values; // NULL if the axis has no scale, or one that is not a finite number for each point
  const ac_value *attributes;
  const ac_stored_array *array;
} scale;

static const char *text_of(const scale *self, const char *attribute) {
  return ac_attribute_text(ac_value_get(self->attributes, attribute));
}

static bool read_scale(ac_container *container, const ac_stored_array *owner, int axis, scale *self) {
  *self = (scale){0};
  const char *name = container->scale ? container->scale(container, owner->name, axis) : "";
  if (!name || !*name) return name != NULL;
  ac_stored_array *array = container->open(container, name);
  if (!array) return ac_error_status() == AC_REFUSED;
  int64_t size = owner->shape[axis];
  if (array->rank != 1 || array->shape[0] != size || size < 1 || size > AC_MAX_AXIS) return true;
  self->array = array;
  self->attributes = container->attributes(container, name);
  ac_packing packing;
  if (!ac_cf_packing_of(&(ac_cf_stored){.attributes = self->attributes, .type = array->type, .default_fill = NAN},
                        &packing))
    return ac_explain("%s", name);
  if (strstr(text_of(self, "NAME"), "not a netCDF variable")) return true;
  void *stored = ac_array_new(size, ac_dtype_bytes(array->type));
  double *values = ac_array_new(size, sizeof *values);
  if (!stored || !values || !array->read(array, &(int64_t){0}, &size, stored)) return false;
  for (int64_t i = 0; i < size; i++) {
    values[i] = ac_stored_widen(packing.type, stored, i) * packing.scale + packing.offset;
    if (!isfinite(values[i])) return true;
  }
  self->values = values;
  return true;
}

static ac_axis_kind kind_of(const ac_field *field) {
  if (ac_cf_lists("degrees_north degree_north degrees_N degree_N", field->units)) return AC_AXIS_LATITUDE;
  if (ac_cf_lists("degrees_east degree_east degrees_E degree_E", field->units)) return AC_AXIS_LONGITUDE;
  if (*field->units && !ac_cf_lists("degrees degree deg", field->units)) return AC_AXIS_PLAIN;
  const char *name = *field->standard_name ? field->standard_name : field->name;
  if (ac_cf_lists("lat latitude", name)) return AC_AXIS_LATITUDE;
  return ac_cf_lists("lon longitude", name) ? AC_AXIS_LONGITUDE : AC_AXIS_PLAIN;
}

bool ac_array_place_axis(ac_container *container, const ac_stored_array *array, int stored_axis, ac_axis *axis) {
  scale found;
  if (!read_scale(container, array, stored_axis, &found)) return false;
  if (!found.values) return true;
  axis->coordinates = found.values;
  axis->field.units = text_of(&found, "units");
  axis->field.long_name = text_of(&found, "long_name");
  axis->field.standard_name = text_of(&found, "standard_name");
  axis->kind = kind_of(&axis->field);
  return true;
}

static bool date_frame(ac_container *container, ac_source *source) {
  const char *date = container->date ? container->date(container) : "";
  if (!date || !*date) return date != NULL;
  double *time = ac_hold(source, ac_array_new(1, sizeof *time));
  if (!time || !ac_time_parse(AC_CALENDAR_STANDARD, date, time)) return ac_explain("its date");
  source->timeline.calendar = AC_CALENDAR_STANDARD;
  source->times = time;
  return true;
}

static bool decode_dates(const scale *times, int64_t count, ac_calendar *calendar) {
  const char *name = text_of(times, "calendar");
  ac_time_code code;
  if (!ac_calendar_parse(*name ? name : "standard", calendar)) return false;
  if (!*calendar) return true;
  if (!ac_time_code_parse(*calendar, text_of(times, "units"), &code)) return false;
  *calendar = code.calendar;
  return ac_times_decode(&code, times->values, count, times->array->type == AC_FLOAT32);
}

bool ac_array_date_frames(ac_container *container, const ac_stored_array *array, int stored_axis, ac_source *source) {
  if (stored_axis < 0) return date_frame(container, source);
  scale times;
  if (!read_scale(container, array, stored_axis, &times)) return false;
  if (!times.values) return true;
  int64_t count = array->shape[stored_axis];
  if (!ac_units_give_dates(text_of(&times, "units"))) return true;
  if (!decode_dates(&times, count, &source->timeline.calendar) ||
      !ac_timeline_infer(&source->timeline, times.values, count, &(int64_t){0}))
    return ac_explain("the scale %s (data.attributes = false would ignore it)", times.array->name);
  if (!source->timeline.calendar) return true;
  source->times = ac_hold(source, times.values);
  return source->times != NULL;
}
