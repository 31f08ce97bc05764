// Dates: counting days in each calendar, and reading and writing them as text.
#include "core/source/calendar.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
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

static bool skip(const char **text, const char *word) {
  size_t length = strlen(word);
  if (strncasecmp(*text, word, length) != 0) return false;
  *text += length;
  return true;
}

static void skip_spaces(const char **text) { *text += strspn(*text, " \t"); }

static bool read_digits(const char **text, int most, int *number) {
  int count = 0;
  for (*number = 0; count < most && isdigit((unsigned char)**text); count++) *number = 10 * *number + *(*text)++ - '0';
  return count > 0;
}

// "6", "06:00" or "6:00:00.25". Not through strtod, whose decimal point follows the locale.
static bool read_clock(const char **text, double *seconds) {
  int hour = 0, minute = 0, second = 0, fraction = 0;
  if (!read_digits(text, 2, &hour)) return false;
  if (skip(text, ":") && !read_digits(text, 2, &minute)) return false;
  bool has_seconds = skip(text, ":");
  if (has_seconds && !read_digits(text, 2, &second)) return false;
  *seconds = 3600 * hour + 60 * minute + second;
  if (skip(text, ".")) {
    const char *first = *text;
    read_digits(text, 9, &fraction);
    if (fraction && !has_seconds) return false;
    *seconds += fraction / pow(10, (double)(*text - first));
    *text += strspn(*text, "0123456789");
  }
  return minute < 60 && second < 60 && *seconds <= DAY;
}

// "Z", "UTC", "+01:00", "-6", "+0530", or nothing. UDUNITS also writes the offset without its plus sign.
static bool read_zone(const char **text, double *offset) {
  skip_spaces(text);
  if (skip(text, "Z") || skip(text, "UTC") || skip(text, "GMT")) skip_spaces(text);
  if (!**text) return true;
  int sign = skip(text, "-") ? -1 : 1, hours = 0, minutes = 0;
  if (sign > 0) skip(text, "+");
  if (!read_digits(text, strspn(*text, "0123456789") == 3 ? 1 : 2, &hours)) return false;
  bool colon = skip(text, ":");
  if (!read_digits(text, 2, &minutes) && colon) return false;
  *offset = sign * (3600 * hours + 60 * minutes);
  skip_spaces(text);
  return !**text && hours <= 14 && minutes < 60;
}

bool ac_time_parse(ac_calendar calendar, const char *text, double *time) {
  const char *at = text;
  skip_spaces(&at);
  int sign = skip(&at, "-") ? -1 : 1, year = 0, month = 0, day = 0;
  double seconds = 0, offset = 0;
  bool valid = read_digits(&at, 7, &year) && skip(&at, "-") && read_digits(&at, 2, &month) && skip(&at, "-") &&
               read_digits(&at, 2, &day) && !isdigit((unsigned char)*at);
  skip_spaces(&at);
  if (valid && (skip(&at, "T") || isdigit((unsigned char)*at)))
    valid = read_clock(&at, &seconds) && !isdigit((unsigned char)*at);
  if (!valid || !read_zone(&at, &offset))
    return ac_refuse("\"%s\" is not a date; write it as 2019-03-26 or 2019-03-26T06:00", text);

  double midnight = ac_date_to_time(calendar, (ac_date){.year = sign * year, .month = month, .day = day, .second = 0});
  ac_date back = ac_time_to_date(calendar, midnight);
  bool from_year_one = calendar == AC_CALENDAR_STANDARD || calendar == AC_CALENDAR_JULIAN;
  if (back.month != month || back.day != day || (from_year_one && back.year < 1))
    return ac_refuse("the date \"%s\" does not exist in the %s calendar; correct it", text, ac_calendar_name(calendar));
  *time = midnight + seconds - offset;
  return true;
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

static double seconds_in(const char *name, size_t length, ac_calendar calendar) {
  static const struct {
    const char *name;
    double seconds;
  } units[] = {{"nanosecond", 1e-9},
               {"microsecond", 1e-6},
               {"millisecond", 1e-3},
               {"msec", 1e-3},
               {"ms", 1e-3},
               {"second", 1},
               {"sec", 1},
               {"s", 1},
               {"minute", 60},
               {"min", 60},
               {"hour", 3600},
               {"hr", 3600},
               {"h", 3600},
               {"day", DAY},
               {"d", DAY},
               {"week", 7 * DAY},
               {"month", 30 * DAY}};
  // Months, which come last, have a fixed length in one calendar only.
  for (int i = 0; i < AC_COUNT(units) - (calendar != AC_CALENDAR_360_DAY); i++) {
    size_t own = strlen(units[i].name);
    bool plural = own > 1 && length == own + 1 && tolower((unsigned char)name[own]) == 's';
    if ((length == own || plural) && strncasecmp(name, units[i].name, own) == 0) return units[i].seconds;
  }
  return 0;
}

bool ac_time_units_parse(ac_calendar calendar, const char *units, double *unit, double *epoch) {
  const char *at = units;
  skip_spaces(&at);
  size_t length = strcspn(at, " \t");
  *unit = seconds_in(at, length, calendar);
  at += length;
  skip_spaces(&at);
  if (!*unit || !skip(&at, "since "))
    return ac_refuse("the time units \"%s\" give no fixed length of time since a date; store the times in days, hours, "
                     "minutes or seconds, as in \"days since 2019-01-01\"",
                     units);
  return ac_time_parse(calendar, at, epoch) || ac_explain("the time units \"%s\"", units);
}
