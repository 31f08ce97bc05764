// What dates the frames of one store.
#include <string.h>

#include "core/readers/cf.h"

static bool decode_dates(ac_cf_file *file, double *times, int64_t count) {
  const char *calendar = ac_store_text(file->store, file->model->dates, "calendar");
  double unit, epoch;
  if (!ac_calendar_parse(*calendar ? calendar : "standard", &file->calendar)) return false;
  if (!file->calendar) return true;
  if (!ac_time_units_parse(file->calendar, file->time_units, &unit, &epoch)) return false;
  for (int64_t i = 0; i < count; i++) {
    double time = epoch + times[i] * unit;
    if (!(fabs(time) < AC_TIME_LIMIT)) return ac_refuse("%g %s is not a date; correct it", times[i], file->time_units);
    // An hour is not a whole binary fraction of a day.
    times[i] = fabs(time - round(time)) < (unit >= 60 ? 0.5 : 1e-6) ? round(time) : time;
  }
  return true;
}

// Reads the bounds of the first and last frames. `start` and `count` are the block of their `rank` dates.
static bool read_periods(ac_cf_file *file, int rank, const size_t *start, const size_t *count) {
  size_t ends = 0, from[AC_CF_MAX_RANK + 1] = {0}, extent[AC_CF_MAX_RANK + 1] = {0};
  int id = ac_cf_bounds(file->store, file->model->dates, &ends);
  if (id < 0 || ends != 2 || !file->calendar) return true;
  memcpy(from, start, (size_t)rank * sizeof *from);
  memcpy(extent, count, (size_t)rank * sizeof *extent);
  extent[rank] = 2;
  int64_t frames = file->frames;
  const double *bounds = ac_cf_numbers(file->store, id, from, extent, 2 * (size_t)frames);
  if (!bounds) return false;
  double both[] = {bounds[0], bounds[1], bounds[2 * frames - 2], bounds[2 * frames - 1]};
  // Bounds that are no dates are left out, since a forecast can be made without them.
  if (decode_dates(file, both, AC_COUNT(both))) memcpy(file->periods, both, sizeof both);
  return true;
}

bool ac_cf_read_times(ac_cf_file *file, const ac_request *request) {
  const ac_cf_variable *model = file->model;
  if (model->time < 0 && model->dates < 0) return true;
  file->frames = model->time < 0 ? 1 : (int64_t)model->sizes[model->time];
  if (request->undated) {
    file->time_units = "";
    return true;
  }
  int id = model->dates >= 0 ? model->dates : ac_cf_coordinate(file->store, model->dimensions[model->time]);
  if (!(file->time_units = ac_hold(file, ac_text("%s", ac_store_text(file->store, id, "units"))))) return false;
  if (id < 0) return true;
  const ac_variable *own = &file->store->variables[id];
  size_t start[AC_CF_MAX_RANK] = {0}, count[AC_CF_MAX_RANK] = {0};
  if (own->holds != AC_HOLDS_NUMBERS)
    return ac_refuse("the times in %s are not numbers; store them with units such as \"days since 2019-01-01\"",
                     own->name);
  for (int i = 0; i < own->rank; i++) {
    for (int at = 0; at < model->rank; at++) {
      if (model->dimensions[at] != own->dimensions[i]) continue;
      start[i] = model->start[at];
      count[i] = at == model->time ? model->sizes[at] : 1;
    }
  }
  double *times = ac_hold(file, ac_cf_coordinates(file->store, id, start, count, (size_t)file->frames));
  file->times = times;
  if (!times || model->dates < 0) return times != NULL;
  if (!decode_dates(file, times, file->frames)) return ac_explain("the coordinate %s", own->name);
  return read_periods(file, own->rank, start, count);
}
