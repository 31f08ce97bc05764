#include "core/data/dates.h"

#include <math.h>

const ac_value *ac_date_check(const ac_value *value, const char *path) {
  double time = 0;
  if (value->kind != AC_STRING)
    return ac_refuse("%s: expected a date in quotes, such as \"2019\" or \"2019-03-26\"; got %s", path,
                     ac_value_describe(value));
  // These two have every day of the other calendars between them.
  if (ac_time_parse(AC_CALENDAR_360_DAY, value->string, &time)) return value;
  ac_error_clear();
  return ac_time_parse(AC_CALENDAR_ALL_LEAP, value->string, &time) ? value : ac_explain("%s", path);
}

bool ac_source_parse_period(const ac_source *source, const char *date, double period[2]) {
  if (!source->timeline.calendar) return ac_refuse("%s has no dates; give a frame's number", source->name);
  return ac_period_parse(source->timeline.calendar, date, period);
}

int64_t ac_frames_before(const ac_source *source, int64_t trajectory, double time) {
  const double rounding = 1e-4;
  int64_t low = 0, high = source->lengths[trajectory];
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (ac_source_time_at(source, (ac_start){trajectory, middle}) < time - rounding)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool find_only(const ac_source *source, int64_t trajectory, double first, double end, int64_t *frame) {
  *frame = ac_frames_before(source, trajectory, first);
  return ac_frames_before(source, trajectory, end) == *frame + 1;
}

bool ac_source_find_date(const ac_source *source, int64_t trajectory, const char *date, int64_t *frame) {
  double period[2] = {0};
  if (!ac_source_parse_period(source, date, period)) return false;
  double step = ac_typical_step(source->timeline), near = step > 0 ? fmin(0.5, step / 2) : 0.5;
  double jitter = source->composite ? 0 : fmin(source->jitter, step / 4);
  if (find_only(source, trajectory, period[0] - near, period[0] + near, frame)) return true;
  if (find_only(source, trajectory, period[0] - jitter, period[0] + jitter, frame)) return true;
  if (find_only(source, trajectory, period[0], period[1], frame)) return true;
  return ac_refuse("%s has no frame at %s; it %s", source->name, date, ac_source_describe_dates(source, trajectory));
}

const char *ac_source_describe_dates(const ac_source *source, int64_t trajectory) {
  ac_calendar calendar = source->timeline.calendar;
  return ac_phrase(
      "runs from %s to %s in steps of %s%s",
      ac_time_format(calendar, ac_source_time_at(source, (ac_start){trajectory, 0})),
      ac_time_format(calendar, ac_source_time_at(source, (ac_start){trajectory, source->lengths[trajectory] - 1})),
      ac_timeline_describe(source->timeline), source->breaks ? ", with gaps" : "");
}
