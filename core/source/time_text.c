// Reading dates, steps and the units of time coordinates.
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/source/calendar.h"

enum { DAY = 86400 };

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

static size_t count_digits(const char *text) { return strspn(text, "0123456789"); }

// What follows a decimal point. Not through strtod, whose point follows the locale.
static double read_fraction(const char **text) {
  if (!skip(text, ".")) return 0;
  const char *first = *text;
  int digits = 0;
  read_digits(text, 9, &digits);
  double fraction = digits / pow(10, (double)(*text - first));
  *text += count_digits(*text);
  return fraction;
}

typedef struct {
  ac_date date;
  double offset; // of its zone
  int months;    // in the last unit that it states, if that is the year or the month
  double grain;  // otherwise that unit's seconds
} written_date;

// "6", "06:00", "6:00:00.25" or "0600".
static bool read_clock(const char **text, written_date *out) {
  size_t digits = count_digits(*text);
  bool is_packed = digits == 4 || digits == 6;
  int parts[3] = {0}, count = 0;
  do {
    if (!read_digits(text, 2, &parts[count++])) return false;
  } while (count < 3 && (is_packed ? count_digits(*text) > 0 : skip(text, ":")));
  double fraction = read_fraction(text);
  out->date.second = 3600 * parts[0] + 60 * parts[1] + parts[2] + fraction;
  out->grain = fraction > 0 ? 1e-3 : pow(60, 3 - count);
  if (count_digits(*text) || (fraction > 0 && count < 3)) return false;
  return parts[1] < 60 && parts[2] < 60 && out->date.second <= DAY;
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

// "2019", "2019-3", "2019-03-26", "201903" or "20190326". The hour may follow the last at once.
static bool read_day(const char **text, written_date *out) {
  int sign = skip(text, "-") ? -1 : 1, parts[3] = {0, 1, 1}, count = 1;
  if (sign > 0) skip(text, "+");
  size_t digits = count_digits(*text);
  bool is_packed = digits > 4 && ((*text)[digits] != '-' || digits > 7);
  if (is_packed && digits % 2) return false;
  if (!read_digits(text, is_packed ? 4 : 7, &parts[0])) return false;
  while (count < 3 && (is_packed ? count_digits(*text) > 0 : skip(text, "-")))
    if (!read_digits(text, 2, &parts[count++])) return false;
  out->date = (ac_date){.year = (int64_t)sign * parts[0], .month = parts[1], .day = parts[2]};
  out->months = count == 1 ? 12 : count == 2;
  out->grain = DAY;
  return is_packed || !count_digits(*text);
}

static bool read_date(const char *text, written_date *out) {
  const char *at = text;
  *out = (written_date){0};
  skip_spaces(&at);
  bool valid = read_day(&at, out);
  skip_spaces(&at);
  if (valid && (skip(&at, "T") || skip(&at, "_") || count_digits(at))) valid = !out->months && read_clock(&at, out);
  if (valid && read_zone(&at, &out->offset)) return true;
  return ac_refuse("\"%s\" is not a date; write it as 2019-03-26 or 2019-03-26T06:00", text);
}

static bool day_exists(ac_calendar calendar, ac_date date) {
  date.second = 0;
  ac_date back = ac_time_to_date(calendar, ac_date_to_time(calendar, date));
  return back.month == date.month && back.day == date.day;
}

static bool refuse_day(ac_calendar calendar, const char *text) {
  return ac_refuse("the date \"%s\" does not exist in the %s calendar; correct it", text, ac_calendar_name(calendar));
}

bool ac_period_parse(ac_calendar calendar, const char *text, double period[2]) {
  written_date own;
  if (!read_date(text, &own)) return false;
  bool from_year_one = calendar == AC_CALENDAR_STANDARD || calendar == AC_CALENDAR_JULIAN;
  if (!day_exists(calendar, own.date) || (from_year_one && own.date.year < 1)) return refuse_day(calendar, text);
  period[0] = ac_date_to_time(calendar, own.date) - own.offset;
  own.date.month += own.months;
  period[1] = own.months ? ac_date_to_time(calendar, own.date) - own.offset : period[0] + own.grain;
  return true;
}

bool ac_time_parse(ac_calendar calendar, const char *text, double *time) {
  double period[2];
  if (!ac_period_parse(calendar, text, period)) return false;
  *time = period[0];
  return true;
}

// Reads the name of a unit, and gives no step if there is none.
static ac_timeline read_unit(const char **text) {
  static const struct {
    const char *name;
    double seconds;
    int months;
  } units[] = {{"nanosecond", 1e-9, 0},
               {"ns", 1e-9, 0},
               {"microsecond", 1e-6, 0},
               {"us", 1e-6, 0},
               {"millisecond", 1e-3, 0},
               {"millisec", 1e-3, 0},
               {"msec", 1e-3, 0},
               {"ms", 1e-3, 0},
               {"second", 1, 0},
               {"sec", 1, 0},
               {"s", 1, 0},
               {"minute", 60, 0},
               {"min", 60, 0},
               {"hour", 3600, 0},
               {"hr", 3600, 0},
               {"h", 3600, 0},
               {"day", DAY, 0},
               {"d", DAY, 0},
               {"week", 7 * DAY, 0},
               {"common_year", 365 * DAY, 0},
               {"month", 0, 1},
               {"mon", 0, 1},
               {"year", 0, 12},
               {"yr", 0, 12}};
  const char *name = *text;
  size_t length = strcspn(name, " \t@");
  *text += length;
  skip_spaces(text);
  for (int i = 0; i < AC_COUNT(units); i++) {
    size_t own = strlen(units[i].name);
    bool plural = own > 1 && length == own + 1 && tolower((unsigned char)name[own]) == 's';
    if ((length == own || plural) && strncasecmp(name, units[i].name, own) == 0)
      return (ac_timeline){.step = units[i].seconds, .months = units[i].months};
  }
  return (ac_timeline){0};
}

// A unit, which may follow a number of them.
static ac_timeline read_step(const char **text) {
  int whole = 0;
  skip_spaces(text);
  double count = read_digits(text, 7, &whole) ? whole + read_fraction(text) : 1;
  skip_spaces(text);
  ac_timeline step = read_unit(text);
  double months = step.months * count;
  if (months != floor(months) || months > 1e6) return (ac_timeline){0};
  return (ac_timeline){.calendar = AC_CALENDAR_STANDARD, .step = step.step * count, .months = (int)months};
}

bool ac_step_parse(const char *text, ac_timeline *step) {
  const char *at = text;
  *step = read_step(&at);
  if (ac_timeline_has_step(*step) && !*at) return true;
  return ac_refuse("\"%s\" is no length of time; write it as \"10min\", \"6h\", \"8d\" or \"1month\"", text);
}

static bool skip_since(const char **text) {
  return skip(text, "since") || skip(text, "after") || skip(text, "from") || skip(text, "ref") || skip(text, "@");
}

bool ac_units_give_dates(const char *units) {
  if (strcasestr(units, " since ") || strstr(units, " as %Y")) return true;
  if (!ac_timeline_has_step(read_step(&units)) || !skip_since(&units)) return false;
  return count_digits(units + strspn(units, " \t+-")) > 0; // and not "hours after the start"
}

static int count_date_parts(const char *units) {
  static const char *const forms[] = {"year as %Y", "month as %Y%m", "day as %Y%m%d"};
  for (int i = 0; i < AC_COUNT(forms); i++) {
    const char *at = units;
    if (skip(&at, forms[i]) && (!*at || strcmp(at, ".%f") == 0)) return i + 1;
  }
  return 0;
}

static bool read_epoch(const char *text, ac_time_code *code) {
  written_date own;
  skip_spaces(&text);
  if (!read_date(text, &own)) return false;
  // Those who count from a year 0 count as ISO 8601 does.
  if (own.date.year < 1 && code->calendar == AC_CALENDAR_STANDARD) code->calendar = AC_CALENDAR_PROLEPTIC_GREGORIAN;
  if (!day_exists(code->calendar, own.date)) return refuse_day(code->calendar, text);
  code->epoch = ac_date_to_time(code->calendar, own.date) - own.offset;
  return true;
}

static bool refuse_units(const char *units) {
  return ac_refuse("the time units \"%s\" give no fixed length of time since a date; store the times in days, hours, "
                   "minutes or seconds, as in \"days since 2019-01-01\"",
                   units);
}

bool ac_time_code_parse(ac_calendar calendar, const char *units, ac_time_code *code) {
  *code = (ac_time_code){.calendar = calendar, .date_parts = count_date_parts(units)};
  if (code->date_parts) return true;
  const char *at = units;
  ac_timeline unit = read_step(&at);
  if (!ac_timeline_has_step(unit) || !skip_since(&at)) return refuse_units(units);
  bool has_equal_months = calendar == AC_CALENDAR_360_DAY;
  code->unit = unit.step + (has_equal_months ? 30.0 * DAY * unit.months : 0);
  code->months = has_equal_months ? 0 : unit.months;
  return read_epoch(at, code) || ac_explain("the time units \"%s\"", units);
}

bool ac_time_units_parse(ac_calendar calendar, const char *units, double *unit, double *epoch) {
  ac_time_code code;
  if (!ac_time_code_parse(calendar, units, &code)) return false;
  if (!code.unit) return refuse_units(units);
  *unit = code.unit;
  *epoch = code.epoch;
  return true;
}

// The fraction is of the day, month or year that the whole number spells. NaN if it spells none.
static double decode_spelt(const ac_time_code *code, double value) {
  if (!(value >= 0 && value < 1e10)) return NAN;
  int64_t whole = (int64_t)value;
  for (int parts = code->date_parts; parts < 3; parts++) whole = 100 * whole + 1;
  ac_date date = {.year = whole / 10000, .month = (int)(whole / 100 % 100), .day = (int)(whole % 100)};
  if (date.year > 9999999 || !day_exists(code->calendar, date)) return NAN;
  double first = ac_date_to_time(code->calendar, date);
  date.month += code->date_parts == 1 ? 12 : 1;
  double length = code->date_parts == 3 ? DAY : ac_date_to_time(code->calendar, date) - first;
  return first + (value - floor(value)) * length;
}

// People who count in months mean the calendar's, and not UDUNITS' twelfths of a tropical year.
static double decode_months(const ac_time_code *code, double value) {
  double months = value * code->months;
  if (!(fabs(months) < 1e8)) return NAN;
  if (fabs(months - round(months)) < 0.01 && code->months > 1) months = round(months); // twelfths, written as 0.083
  ac_timeline monthly = {.calendar = code->calendar, .months = 1};
  double whole = floor(months), first = ac_timeline_advance(monthly, code->epoch, (int64_t)whole);
  return first + (months - whole) * (ac_timeline_advance(monthly, code->epoch, (int64_t)whole + 1) - first);
}

static double decode(const ac_time_code *code, double value) {
  if (code->date_parts) return decode_spelt(code, value);
  return code->months ? decode_months(code, value) : code->epoch + value * code->unit;
}

// Half the distance from a float to the next, in seconds.
static double uncertainty(const ac_time_code *code, double value) {
  double unit = code->unit ? code->unit : code->date_parts == 3 ? DAY : 31.0 * DAY * AC_MAX(code->months, 1);
  float size = (float)fmin(fabs(value), 1e30);
  return unit * (nextafterf(size, INFINITY) - size) / 2;
}

static bool fits_grain(const ac_time_code *code, const double *values, int64_t count, double grain) {
  double last = NAN;
  for (int64_t i = 0; i < count; i++) {
    double time = decode(code, values[i]), rounded = grain * round(time / grain);
    if (!(fabs(time - rounded) <= 1.001 * uncertainty(code, values[i]))) return false;
    if (rounded == last && values[i] != values[i - 1]) return false;
    last = rounded;
  }
  return true;
}

// The longest usual time of which all could be multiples; or 0.
static double find_grain(const ac_time_code *code, const double *values, int64_t count) {
  static const double grains[] = {DAY, 43200, 21600, 10800, 3600, 1800, 900, 600, 300, 60, 30, 10};
  for (int i = 0; i < AC_COUNT(grains); i++)
    if (fits_grain(code, values, count, grains[i])) return grains[i];
  return 0;
}

bool ac_times_decode(const ac_time_code *code, double *values, int64_t count, bool were_single) {
  double grain = were_single ? find_grain(code, values, count) : 0;
  // An hour is not a whole binary fraction of a day.
  double slack = code->unit && code->unit < 60 ? 1e-6 : 0.5;
  for (int64_t i = 0; i < count; i++) {
    double time = decode(code, values[i]);
    if (!(fabs(time) < AC_TIME_LIMIT)) return ac_refuse("%.12g is not a date in its units; correct it", values[i]);
    values[i] = grain ? grain * round(time / grain) : fabs(time - round(time)) < slack ? round(time) : time;
  }
  return true;
}
