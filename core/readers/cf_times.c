// What dates the frames of one store.
#include <string.h>

#include "core/readers/cf.h"

static int64_t count_steps(const ac_cf_variable *model) {
  return model->step < 0 ? 1 : (int64_t)model->sizes[model->step];
}

// The block of a coordinate that the frames lie along, and how far apart its values for times and for steps are.
typedef struct {
  size_t start[AC_CF_MAX_RANK + 1], count[AC_CF_MAX_RANK + 1];
  int64_t total, time_stride, step_stride;
} block;

static block block_of(const ac_cf_variable *model, const ac_variable *coordinate) {
  block own = {.total = 1};
  for (int i = coordinate->rank - 1; i >= 0; i--) {
    for (int at = 0; at < model->rank; at++) {
      if (model->dimensions[at] != coordinate->dimensions[i]) continue;
      if (at == model->time) own.time_stride = own.total;
      if (at == model->step) own.step_stride = own.total;
      own.start[i] = model->start[at];
      own.count[i] = at == model->time || at == model->step ? model->sizes[at] : 1;
      own.total *= (int64_t)own.count[i];
    }
  }
  return own;
}

// A coordinate's value at each frame.
static double *read_along_frames(const ac_cf_file *file, int id) {
  const ac_variable *coordinate = &file->store->variables[id];
  if (coordinate->holds != AC_HOLDS_NUMBERS)
    return ac_refuse("the times in %s are not numbers; store them with units such as \"days since 2019-01-01\"",
                     coordinate->name);
  block own = block_of(file->model, coordinate);
  const double *stored = ac_cf_coordinates(file->store, id, own.start, own.count, (size_t)own.total);
  double *values = stored ? ac_array_new(file->frames, sizeof *values) : NULL;
  int64_t steps = count_steps(file->model);
  for (int64_t i = 0; values && i < file->frames; i++)
    values[i] = stored[i / steps * own.time_stride + i % steps * own.step_stride];
  return values;
}

// Tools widen single precision without making it exact again. Whole numbers would pass for that by chance.
static bool were_single(const ac_variable *coordinate, const double *values, int64_t count) {
  bool has_fraction = false;
  for (int64_t i = 0; i < count; i++) {
    if (!(fabs(values[i]) < 1e30) || values[i] != (float)values[i]) return false;
    has_fraction = has_fraction || values[i] != floor(values[i]);
  }
  return coordinate->type == AC_FLOAT32 || has_fraction;
}

bool ac_cf_decode_dates(ac_store *store, int coordinate, double *values, int64_t count, ac_calendar *calendar) {
  const char *name = ac_store_text(store, coordinate, "calendar");
  ac_time_code code;
  if (!ac_calendar_parse(*name ? name : "standard", calendar)) return false;
  if (!ac_time_code_parse(*calendar, ac_store_text(store, coordinate, "units"), &code)) return false;
  *calendar = code.calendar;
  return ac_times_decode(&code, values, count, were_single(&store->variables[coordinate], values, count));
}

// Reads the bounds of the first and last frames.
static bool read_periods(ac_cf_file *file) {
  const ac_cf_variable *model = file->model;
  const ac_variable *coordinate = &file->store->variables[model->dates];
  size_t ends = 0;
  int id = ac_cf_bounds(file->store, model->dates, &ends);
  if (id < 0 || ends != 2 || model->period >= 0) return true;
  block own = block_of(model, coordinate);
  own.count[coordinate->rank] = 2;
  const double *bounds = ac_cf_numbers(file->store, id, own.start, own.count, 2 * (size_t)own.total);
  if (!bounds) return false;
  double both[] = {bounds[0], bounds[1], bounds[2 * own.total - 2], bounds[2 * own.total - 1]};
  // Bounds that are no dates are left out, since a forecast can be made without them.
  if (ac_cf_decode_dates(file->store, model->dates, both, AC_COUNT(both), &file->calendar))
    memcpy(file->periods, both, sizeof both);
  return true;
}

static bool add_forecast_steps(const ac_cf_file *file, double *times) {
  int id = file->model->period;
  const double *steps = read_along_frames(file, id);
  ac_timeline unit;
  if (!steps || !ac_step_parse(ac_store_text(file->store, id, "units"), &unit)) return false;
  unit.calendar = file->calendar;
  for (int64_t i = 0; i < file->frames; i++) {
    double whole = floor(fmax(-1e9, fmin(steps[i], 1e9)));
    times[i] = unit.months
                   ? ac_timeline_advance(unit, times[i], (int64_t)whole) + (steps[i] - whole) * ac_typical_step(unit)
                   : times[i] + round(1e3 * steps[i] * unit.step) / 1e3;
    if (!(fabs(times[i]) < AC_TIME_LIMIT))
      return ac_refuse("%g in %s leads to no date; correct it", steps[i], ac_store_variable_name(file->store, id));
  }
  return true;
}

static bool read_texts(ac_cf_file *file, int id) {
  const ac_value *texts = ac_store_read_texts(file->store, id);
  double *times = ac_hold(file, ac_array_new(file->frames, sizeof *times));
  if (!texts || !times) return false;
  // WRF gives fields that do not vary a date of zeros.
  if (texts->count != file->frames || strncmp(texts->items[0]->string, "0000-00-00", 10) == 0) {
    file->calendar = AC_CALENDAR_NONE;
    return true;
  }
  for (int i = 0; i < texts->count; i++)
    if (!ac_time_parse(file->calendar, texts->items[i]->string, &times[i])) return false;
  file->times = times;
  return true;
}

static bool read_dates(ac_cf_file *file) {
  int id = file->model->dates;
  const char *calendar = ac_store_text(file->store, id, "calendar");
  ac_holding holds = file->store->variables[id].holds;
  bool is_text = holds == AC_HOLDS_CHARACTERS || holds == AC_HOLDS_STRINGS;
  if (!*calendar) calendar = is_text ? "proleptic_gregorian" : "standard";
  if (!ac_calendar_parse(calendar, &file->calendar)) return false;
  if (is_text) return read_texts(file, id);
  double *times = ac_hold(file, read_along_frames(file, id));
  file->times = times;
  if (!times || !file->calendar) return times;
  if (!ac_cf_decode_dates(file->store, id, times, file->frames, &file->calendar)) return false;
  if (file->model->period >= 0 && !add_forecast_steps(file, times)) return false;
  return read_periods(file);
}

bool ac_cf_read_times(ac_cf_file *file, const ac_request *request) {
  const ac_cf_variable *model = file->model;
  if (model->time < 0 && model->dates < 0) return true;
  file->frames = model->time < 0 ? 1 : (int64_t)model->sizes[model->time];
  if (file->frames > INT32_MAX / count_steps(model))
    return ac_refuse("it has over 2^31 frames; split it into several files");
  file->frames *= count_steps(model);
  if (request->undated) {
    file->time_units = "";
    return true;
  }
  int id = model->dates >= 0 ? model->dates : ac_cf_coordinate(file->store, model->dimensions[model->time]);
  file->time_units = ac_hold(file, ac_text("%s", ac_store_text(file->store, id, "units")));
  if (!file->time_units) return false;
  if (id < 0) return true;
  if (model->dates >= 0)
    return read_dates(file) || ac_explain("the coordinate %s", ac_store_variable_name(file->store, id));
  file->times = ac_hold(file, read_along_frames(file, id));
  return file->times;
}
