// Dates: counting days in each calendar, and writing them as text.
#include "core/source/calendar.h"

#include <math.h>
#include <strings.h>

enum { DAY = 86400 };

// Each calendar's own name comes before its aliases.
static const struct {
  const char *name;
  ac_calendar calendar;
} calendars[] = {
    {"none", AC_CALENDAR_NONE},          {"standard", AC_CALENDAR_STANDARD},
    {"gregorian", AC_CALENDAR_STANDARD}, {"proleptic_gregorian", AC_CALENDAR_PROLEPTIC_GREGORIAN},
    {"julian", AC_CALENDAR_JULIAN},      {"noleap", AC_CALENDAR_NOLEAP},
    {"365_day", AC_CALENDAR_NOLEAP},     {"all_leap", AC_CALENDAR_ALL_LEAP},
    {"366_day", AC_CALENDAR_ALL_LEAP},   {"360_day", AC_CALENDAR_360_DAY},
    {"360", AC_CALENDAR_360_DAY},        {"365", AC_CALENDAR_NOLEAP},
    {"no_leap", AC_CALENDAR_NOLEAP},
};

const char *ac_calendar_name(ac_calendar calendar) {
  for (int i = 0; i < AC_COUNT(calendars); i++)
    if (calendars[i].calendar == calendar) return calendars[i].name;
  return "none";
}

bool ac_calendar_parse(const char *name, ac_calendar *calendar) {
  for (int i = 0; i < AC_COUNT(calendars); i++) {
    if (strcasecmp(calendars[i].name, name) != 0) continue;
    *calendar = calendars[i].calendar;
    return true;
  }
  return ac_refuse("unknown calendar \"%s\"; %s", name,
                   ac_names_suggest(AC_NAMES(calendars, AC_COUNT(calendars)), name));
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// Days since 1 March of the year 0. Years that start in March have their leap day last.
static int64_t days_from_origin(ac_calendar calendar, int64_t year, int month, int day) {
  if (calendar == AC_CALENDAR_360_DAY) return 360 * year + 30 * (month - 3) + day - 1;
  year -= month < 3;
  int64_t days = 365 * year + (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
  if (calendar == AC_CALENDAR_NOLEAP) return days;
  if (calendar == AC_CALENDAR_ALL_LEAP) return days + year;
  days += floor_divide(year, 4);
  return calendar == AC_CALENDAR_JULIAN ? days : days - floor_divide(year, 100) + floor_divide(year, 400);
}

static int64_t days_since_1970(ac_calendar calendar, int64_t year, int month, int day) {
  // In the standard calendar, the Julian 4 October 1582 is followed by the Gregorian 15 October.
  if (calendar == AC_CALENDAR_STANDARD && year * 10000 + month * 100 + day < 15821015)
    return days_from_origin(AC_CALENDAR_JULIAN, year, month, day) - days_from_origin(AC_CALENDAR_JULIAN, 1582, 10, 5) +
           days_since_1970(calendar, 1582, 10, 15);
  return days_from_origin(calendar, year, month, day) - days_from_origin(calendar, 1970, 1, 1);
}

double ac_date_to_time(ac_calendar calendar, ac_date date) {
  int64_t carry = floor_divide(date.month - 1, 12);
  return (double)days_since_1970(calendar, date.year + carry, (int)(date.month - 12 * carry), date.day) * DAY +
         date.second;
}

ac_date ac_time_to_date(ac_calendar calendar, double time) {
  time = fmax(-AC_TIME_LIMIT, fmin(time, AC_TIME_LIMIT));
  int64_t days = (int64_t)floor(time / DAY);
  ac_date date = {.year = 1970, .month = 1, .second = fmax(0, time - (double)days * DAY)};
  // Dividing by more than any year's length closes in on the year from one side.
  for (int64_t jump = 1; jump; date.year += jump) jump = (days - days_since_1970(calendar, date.year, 1, 1)) / 367;
  while (days_since_1970(calendar, date.year, 1, 1) > days) date.year--;
  while (days_since_1970(calendar, date.year + 1, 1, 1) <= days) date.year++;
  while (date.month < 12 && days_since_1970(calendar, date.year, date.month + 1, 1) <= days) date.month++;
  date.day = (int)(days - days_since_1970(calendar, date.year, date.month, 1)) + 1;
  if (calendar == AC_CALENDAR_STANDARD && date.year == 1582 && date.month == 10 && date.day > 4) date.day += 10;
  return date;
}

const char *ac_time_format(ac_calendar calendar, double time) {
  if (!(fabs(time) <= AC_TIME_LIMIT)) return "an unknown time";
  double whole = floor(time + 0.0005);
  int milliseconds = (int)fmin(999, round((time - whole) * 1000));
  ac_date date = ac_time_to_date(calendar, whole);
  int second = (int)date.second;
  return ac_phrase("%04lld-%02d-%02dT%02d:%02d:%02d%s", (long long)date.year, date.month, date.day, second / 3600,
                   second / 60 % 60, second % 60, milliseconds > 0 ? ac_phrase(".%03d", milliseconds) : "");
}

double ac_time_of_day(double time) {
  double part = (time - floor(time / DAY) * DAY) / DAY;
  return part >= 1 || part < 0 ? 0 : part;
}

double ac_time_of_year(ac_calendar calendar, double time) {
  int64_t year = ac_time_to_date(calendar, time).year;
  double first = ac_date_to_time(calendar, (ac_date){.year = year, .month = 1, .day = 1, .second = 0});
  return (time - first) /
         (ac_date_to_time(calendar, (ac_date){.year = year + 1, .month = 1, .day = 1, .second = 0}) - first);
}
