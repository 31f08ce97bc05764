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

// Reads a date as ISO 8601, UDUNITS or WRF writes it: "2019-03-26T06:00", "2019-3-26 6:00:00.0 +1", "20190326T06",
// "2019-03". Refuses impossible dates.
bool ac_time_parse(ac_calendar calendar, const char *text, double *time);
// The same, with the end of the last unit that it states: "2019-03" lasts until 1 April.
bool ac_period_parse(ac_calendar calendar, const char *text, double period[2]);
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
// How a file's numbers stand for dates, in units of a fixed length or otherwise.
typedef struct {
  ac_calendar calendar; // the one that was asked for, unless that has no year 0 and the epoch needs one
  double epoch, unit;
  int months;     // in a unit that follows the calendar; or 0
  int date_parts; // where numbers spell out dates: 3 for 20190326.25, 2 for 201903.5 and 1 for 2019.5; or 0
} ac_time_code;

// Whether units claim to give dates, rightly or not.
bool ac_units_give_dates(const char *units);
// As ac_time_units_parse, but also takes months, years, and CDO's "day as %Y%m%d.%f".
bool ac_time_code_parse(ac_calendar calendar, const char *units, ac_time_code *code);
// Turns stored numbers into times. Those that `were_single` precision become the roundest that they could stand for.
bool ac_times_decode(const ac_time_code *code, double *values, int64_t count, bool were_single);
// Reads "6h", "10 min", "1month" or "2 years". The step's calendar is the standard one.
bool ac_step_parse(const char *text, ac_timeline *step);

// Sets the typical step of `timeline`, whose calendar is given, from the times of successive frames; one frame leaves
// it unknown. There may be gaps: see breaks.h. Refuses a repeat or a step back, and then sets `*culprit` to the index
// of the frame that follows it.
bool ac_timeline_infer(ac_timeline *timeline, const double *times, int64_t count, int64_t *culprit);
// Whether so long a time between two frames is more than one step.
static inline bool ac_is_gap(ac_timeline timeline, double elapsed) {
  return ac_typical_step(timeline) > 0 && elapsed >= (1.5 - 1e-9) * ac_typical_step(timeline);
}
static inline bool ac_timeline_has_step(ac_timeline timeline) { return timeline.step != 0 || timeline.months != 0; }
// Whether both have the same step, to rounding. Calendars are not compared.
bool ac_timeline_same_step(ac_timeline a, ac_timeline b);

#endif
