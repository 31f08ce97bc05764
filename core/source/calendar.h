// CF calendars. A time is seconds since 1970-01-01T00:00 UTC, counted in its own calendar.
#ifndef AC_SOURCE_CALENDAR_H
#define AC_SOURCE_CALENDAR_H

#include "core/base/text.h"

typedef enum {
  AC_CALENDAR_NONE, // the frames have no dates
  AC_CALENDAR_STANDARD,
  AC_CALENDAR_PROLEPTIC_GREGORIAN,
  AC_CALENDAR_JULIAN,
  AC_CALENDAR_NOLEAP,
  AC_CALENDAR_ALL_LEAP,
  AC_CALENDAR_360_DAY,
} ac_calendar;

// How frames follow one another.
typedef struct {
  ac_calendar calendar;
  double step; // seconds; without a calendar, in the data's own unit. 0 if unknown, or if the step is in months
  int months;  // calendar months per frame, or 0
} ac_timeline;

// CF's name for it, or "none".
const char *ac_calendar_name(ac_calendar calendar);
// Accepts CF's names and their aliases, and "none".
bool ac_calendar_parse(const char *name, ac_calendar *calendar);

// Reads "2019-03-26", "2019-03-26T06:00", "2019-3-26 6:00:00.0", with an optional zone. Refuses impossible dates.
bool ac_time_parse(ac_calendar calendar, const char *text, double *time);
// A phrase: "2019-03-26T06:00:00".
const char *ac_time_format(ac_calendar calendar, double time);
// The part of the day, and of the calendar year, that has passed: from 0 up to 1.
double ac_time_of_day(double time);
double ac_time_of_year(ac_calendar calendar, double time);
// The time `frames` steps later, or earlier if negative.
double ac_timeline_advance(ac_timeline timeline, double time, int64_t frames);
// The step, with months at their mean length.
static inline double ac_typical_step(ac_timeline timeline) {
  return timeline.months ? timeline.months * 365.25 / 12 * 86400 : timeline.step;
}
// A phrase for the step: "1 hour", "5 minutes", "1 month", "0.25", "unknown".
const char *ac_timeline_describe(ac_timeline timeline);

// A moment as its calendar writes it. Months and days count from 1; `second` is of the day.
typedef struct {
  int64_t year;
  int month, day;
  double second;
} ac_date;

// Times beyond this many seconds, about 30 million years either way, have no date.
#define AC_TIME_LIMIT 1e15

// Without a calendar, these and the functions above count in the proleptic Gregorian one.
ac_date ac_time_to_date(ac_calendar calendar, double time);
// The month may lie outside 1 to 12, and carries into the year.
double ac_date_to_time(ac_calendar calendar, ac_date date);

// Reads CF units such as "hours since 1900-01-01": a stored value v is the time epoch + v * unit.
bool ac_time_units_parse(ac_calendar calendar, const char *units, double *unit, double *epoch);
// Sets the step of `timeline`, whose calendar is given, from the times of successive frames; one frame leaves it
// unknown. Refuses a gap, a repeat or a step back, and then sets `*culprit` to the index of the frame that follows it.
bool ac_timeline_infer(ac_timeline *timeline, const double *times, int64_t count, int64_t *culprit);
static inline bool ac_timeline_has_step(ac_timeline timeline) { return timeline.step != 0 || timeline.months != 0; }
// Whether both have the same step, to rounding. Calendars are not compared.
bool ac_timeline_same_step(ac_timeline a, ac_timeline b);

#endif
