// Steps between frames: finding them, taking them and naming them.
#include <math.h>

#include "core/base/sort.h"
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

// Whether the frames lie multiples of `months` apart, each within `slack` seconds of the same place in its month.
static bool is_monthly(ac_timeline timeline, const double *times, int64_t count, double slack) {
  month first = month_of(timeline.calendar, times[0]), last = first;
  for (int64_t i = 1; i < count; i++) {
    month own = month_of(timeline.calendar, times[i]);
    int64_t steps = (own.index - first.index) / timeline.months;
    bool in_place = times[i] - own.start == times[0] - first.start ||
                    fabs(times[i] - ac_timeline_advance(timeline, times[0], steps)) <= slack;
    if (own.index == last.index || own.index != first.index + steps * timeline.months || !in_place) return false;
    last = own;
  }
  return true;
}

// The roundest time within a hundredth of a mean step, so that other files of a jittery series get the same.
static double round_step(double step) {
  static const double grains[] = {DAY, 3600, 600, 60, 10, 1};
  for (int i = 0; i < AC_COUNT(grains); i++) {
    double rounded = grains[i] * round(step / grains[i]);
    if (fabs(rounded - step) <= 0.01 * step) return rounded;
  }
  return step;
}

// `steps` are sorted. Sets whether those that are no gaps are all the same.
static double typical_of(ac_calendar calendar, const double *steps, int64_t count, bool *is_exact) {
  double median = steps[(count - 1) / 2], sum = 0;
  int64_t single = 0, usual = 0;
  for (; single < count && !ac_is_gap((ac_timeline){.step = median}, steps[single]); single++) {
    sum += steps[single];
    usual += fabs(steps[single] - median) <= ROUNDING * median;
  }
  *is_exact = steps[0] == steps[single - 1];
  double mean = sum / (double)single;
  if (usual == single) return calendar && mean >= 60 ? round(mean) : mean;
  double step = 2 * usual >= single ? median : mean;
  return calendar ? round_step(step) : step;
}

static const char *describe_time(ac_calendar calendar, double time) {
  return calendar ? ac_time_format(calendar, time) : ac_phrase("%.9g", time);
}

bool ac_timeline_infer(ac_timeline *timeline, const double *times, int64_t count, int64_t *culprit) {
  ac_calendar calendar = timeline->calendar;
  *timeline = (ac_timeline){.calendar = calendar};
  *culprit = 1;
  if (count < 2) return true;
  double *steps = ac_array_new(count - 1, sizeof *steps);
  if (!steps) return false;
  for (int64_t i = 1; i < count; i++) {
    *culprit = i;
    steps[i - 1] = times[i] - times[i - 1];
    if (times[i] == times[i - 1])
      return ac_refuse("the time %s is repeated; remove one of the two frames", describe_time(calendar, times[i]));
    if (!(steps[i - 1] > 0 && isfinite(steps[i - 1])))
      return ac_refuse("time goes back from %s to %s; sort the frames and remove any overlap",
                       describe_time(calendar, times[i - 1]), describe_time(calendar, times[i]));
  }
  ac_sort_numbers(steps, count - 1);
  bool is_exact = false;
  timeline->step = typical_of(calendar, steps, count - 1, &is_exact);
  // The mean from end to end has the least rounding.
  if (steps[count - 2] <= steps[0] * (1 + ROUNDING)) {
    double step = (times[count - 1] - times[0]) / (double)(count - 1);
    timeline->step = calendar && step >= 60 ? round(step) : step;
  }
  double months = round(timeline->step / ac_typical_step((ac_timeline){.months = 1}));
  if (!calendar || timeline->step < 27 * DAY || months > 1e6) return true;
  // Equal steps count as months only if the dates agree exactly, as from 1 July to 1 September.
  ac_timeline monthly = {.calendar = calendar, .months = (int)months};
  if (is_monthly(monthly, times, count, is_exact ? 0 : 3 * DAY)) *timeline = monthly;
  return true;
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
