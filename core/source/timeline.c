// Steps between frames: finding them, taking them and naming them.
#include <math.h>

#include "core/source/calendar.h"

enum { DAY = 86400 };

// Steps may differ by this part, which covers times stored in single precision.
static const double ROUNDING = 2e-3;

typedef struct {
  int64_t index; // months since the year 0
  double start, length;
} month;

static month month_at(ac_calendar calendar, int64_t index) {
  ac_date date = {.year = index / 12, .month = (int)(index % 12) + 1, .day = 1, .second = 0};
  double start = ac_date_to_time(calendar, date);
  date.month++;
  return (month){index, start, ac_date_to_time(calendar, date) - start};
}

static month month_of(ac_calendar calendar, double time) {
  ac_date date = ac_time_to_date(calendar, time);
  return month_at(calendar, 12 * date.year + date.month - 1);
}

double ac_timeline_advance(ac_timeline timeline, double time, int64_t frames) {
  if (!timeline.months) return time + (double)frames * timeline.step;
  if (!(fabs(time + (double)frames * timeline.months * 31 * DAY) < AC_TIME_LIMIT)) return NAN;
  month from = month_of(timeline.calendar, time);
  month to = month_at(timeline.calendar, from.index + frames * timeline.months);
  // Monthly means are stamped on a fixed day, at the month's middle or on its last day; each keeps its kind.
  double offset = time - from.start;
  if (offset == from.length / 2) return to.start + to.length / 2;
  if (offset >= fmin(from.length, to.length) - DAY) return to.start + to.length - DAY + fmod(offset, DAY);
  return to.start + offset;
}

// The number of leading frames that lie `months` apart, each within `slack` seconds of the same place in its month.
static int64_t count_monthly(ac_timeline timeline, const double *times, int64_t count, double slack) {
  month first = month_of(timeline.calendar, times[0]);
  for (int64_t i = 1; i < count; i++) {
    month own = month_of(timeline.calendar, times[i]);
    bool in_place = times[i] - own.start == times[0] - first.start ||
                    fabs(times[i] - ac_timeline_advance(timeline, times[0], i)) <= slack;
    if (own.index != first.index + i * timeline.months || !in_place) return i;
  }
  return count;
}

static const char *describe_time(ac_calendar calendar, double time) {
  return calendar ? ac_time_format(calendar, time) : ac_phrase("%.9g", time);
}

bool ac_timeline_infer(ac_timeline *timeline, const double *times, int64_t count, int64_t *culprit) {
  ac_calendar calendar = timeline->calendar;
  *timeline = (ac_timeline){.calendar = calendar};
  if (count < 2) return true;
  int64_t shortest = 1;
  for (int64_t i = 1; i < count; i++) {
    *culprit = i;
    if (times[i] == times[i - 1])
      return ac_refuse("the time %s is repeated; remove one of the two frames", describe_time(calendar, times[i]));
    if (!(times[i] > times[i - 1]))
      return ac_refuse("time goes back from %s to %s; sort the frames and remove any overlap",
                       describe_time(calendar, times[i - 1]), describe_time(calendar, times[i]));
    if (times[i] - times[i - 1] < times[shortest] - times[shortest - 1]) shortest = i;
  }

  ac_timeline even = {.calendar = calendar, .step = times[shortest] - times[shortest - 1]},
              monthly = {.calendar = calendar};
  int64_t even_count = 1, monthly_count = 0;
  while (even_count < count && times[even_count] - times[even_count - 1] <= even.step * (1 + ROUNDING)) even_count++;
  if (calendar && even.step >= 27 * DAY) {
    monthly.months = (int)(month_of(calendar, times[shortest]).index - month_of(calendar, times[shortest - 1]).index);
    // Equal steps count as months only if the dates agree exactly, as from 1 July to 1 September.
    bool exact = even_count == count && times[count - 1] - times[0] == even.step * (double)(count - 1);
    if (monthly.months) monthly_count = count_monthly(monthly, times, count, exact ? 0 : 3 * DAY);
  }
  if (monthly_count == count) {
    *timeline = monthly;
    return true;
  }
  if (even_count == count) {
    double step = (times[count - 1] - times[0]) / (double)(count - 1);
    timeline->step = calendar && step >= 60 ? round(step) : step;
    return true;
  }
  bool in_months = monthly_count > 1 && monthly_count >= even_count;
  *culprit = in_months ? monthly_count : even_count;
  return ac_refuse("time jumps from %s to %s, but the step is %s elsewhere; fill the gap or use an unbroken stretch",
                   describe_time(calendar, times[*culprit - 1]), describe_time(calendar, times[*culprit]),
                   ac_timeline_describe(in_months ? monthly : even));
}

bool ac_timeline_same_step(ac_timeline a, ac_timeline b) {
  return a.months == b.months && fabs(a.step - b.step) <= ROUNDING * fmax(a.step, b.step);
}

static const char *amount(double count, const char *unit) {
  return ac_phrase("%.9g %s%s", count, unit, count == 1 ? "" : "s");
}

const char *ac_timeline_describe(ac_timeline timeline) {
  double step = timeline.step;
  if (timeline.months)
    return timeline.months % 12 ? amount(timeline.months, "month") : amount(timeline.months / 12.0, "year");
  if (!step) return "unknown";
  if (!timeline.calendar) return ac_phrase("%g", step);
  if (fmod(step, DAY) == 0) return amount(step / DAY, "day");
  if (fmod(step, 3600) == 0) return amount(step / 3600, "hour");
  return fmod(step, 60) == 0 ? amount(step / 60, "minute") : amount(step, "second");
}
