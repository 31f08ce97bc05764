#include "core/source/calendar.h"
#include "tests/support/test.h"

#define STANDARD AC_CALENDAR_STANDARD

static double parse(ac_calendar calendar, const char *text) {
  double time = NAN;
  OK(ac_time_parse(calendar, text, &time));
  return time;
}

static const char *decode(ac_calendar calendar, const char *units, double value) {
  double unit, epoch;
  OK(ac_time_units_parse(calendar, units, &unit, &epoch));
  return ac_time_format(calendar, epoch + value * unit);
}

TEST(dates_are_read_in_many_spellings) {
  static const char *const spellings[] = {"2019-03-26T06:00",
                                          "2019-3-26 6:00:00.0",
                                          "2019-03-26 06",
                                          "2019-03-26T06:00:00Z",
                                          "2019-03-26 06:00 UTC",
                                          "2019-03-26T11:30+0530",
                                          "2019-03-26 00:00:00 -6:00",
                                          "2019-03-26 06:00:00 0:00",
                                          "2019-03-26T0600",
                                          "20190326T06",
                                          "20190326 060000",
                                          "2019032606",
                                          "2019-03-26_06:00:00",
                                          "+2019-03-26 7:00 +1"};
  for (int i = 0; i < AC_COUNT(spellings); i++) NEAR(parse(STANDARD, spellings[i]), 1553580000, 0);
  ck_assert_str_eq(ac_time_format(STANDARD, parse(STANDARD, "1969-12-31 23:59:59.25")), "1969-12-31T23:59:59.250");
  static const char *const wrong[] = {"",
                                      "tomorrow",
                                      "2019-",
                                      "20190",
                                      "2019-03T06",
                                      "2019-03-266",
                                      "2019-03-26T",
                                      "2019-03-26T25:00",
                                      "2019-03-26T06:61",
                                      "2019-03-26T060",
                                      "2019-03-26T06.5",
                                      "2019-03-26 06:00 CET"};
  for (int i = 0; i < AC_COUNT(wrong); i++) REFUSED(ac_time_parse(STANDARD, wrong[i], &(double){0}), "is not a date");
}

TEST(each_calendar_has_its_own_days) {
  double time;
  REFUSED(ac_time_parse(STANDARD, "1900-02-29", &time), "does not exist in the standard calendar");
  REFUSED(ac_time_parse(STANDARD, "1582-10-10", &time), "does not exist");
  REFUSED(ac_time_parse(STANDARD, "2019-13-01", &time), "does not exist");
  REFUSED(ac_time_parse(STANDARD, "0000-01-01", &time), "does not exist");
  REFUSED(ac_time_parse(AC_CALENDAR_NOLEAP, "2020-02-29", &time), "does not exist");
  REFUSED(ac_time_parse(AC_CALENDAR_360_DAY, "2020-01-31", &time), "does not exist");
  ck_assert_str_eq(decode(STANDARD, "days since 1582-10-04", 1), "1582-10-15T00:00:00");
  ck_assert_str_eq(decode(STANDARD, "days since 1500-02-28", 1), "1500-02-29T00:00:00");
  ck_assert_str_eq(decode(AC_CALENDAR_JULIAN, "d since 1900-02-28", 1), "1900-02-29T00:00:00");
  ck_assert_str_eq(decode(AC_CALENDAR_ALL_LEAP, "Days since 2019-02-28", 367), "2020-02-29T00:00:00");
  ck_assert_str_eq(decode(AC_CALENDAR_NOLEAP, "days since 0000-01-01", 365 * 2020 + 59), "2020-03-01T00:00:00");
  ck_assert_str_eq(decode(AC_CALENDAR_360_DAY, "months since 1960-01-01", 13.5), "1961-02-16T00:00:00");
  REFUSED(ac_time_units_parse(STANDARD, "months since 1960-01-01", &time, &time), "no fixed length");
  ac_calendar calendar;
  OK(ac_calendar_parse("365_DAY", &calendar));
  ck_assert_str_eq(ac_calendar_name(calendar), "noleap");
  REFUSED(ac_calendar_parse("gregorain", &calendar), "did you mean \"gregorian\"");
}

static const char *decode_any(const char *units, double value, bool was_single) {
  ac_time_code code;
  ck_assert(ac_units_give_dates(units));
  if (!ac_time_code_parse(STANDARD, units, &code) || !ac_times_decode(&code, &value, 1, was_single)) return NULL;
  return ac_time_format(code.calendar, value);
}

TEST(units_are_read_in_many_forms) {
  static const struct {
    const char *units;
    double value;
    const char *date;
  } cases[] = {
      {"days since 1950", 1, "1950-01-02T00:00:00"},
      {"days since 1950-3", 1, "1950-03-02T00:00:00"},
      {"hours since 19500101", 6, "1950-01-01T06:00:00"},
      {"hours after 1950-01-01 00:00 -6", 1, "1950-01-01T07:00:00"},
      {"min from 1950-01-01T00:00:00Z", 90, "1950-01-01T01:30:00"},
      {"s@19500101T0600", 1, "1950-01-01T06:00:01"},
      {"3 hours since 1950-01-01", 3, "1950-01-01T09:00:00"},
      {"months since 1850-01-01", 1201, "1950-02-01T00:00:00"},
      {"months since 1960-01-01", 1.5, "1960-02-15T12:00:00"},
      {"months since 1960-01-15", -1, "1959-12-15T00:00:00"},
      {"years since 1960-07-01", 2, "1962-07-01T00:00:00"},
      {"days since 0000-01-01", 737425, "2019-01-01T00:00:00"},
      {"day as %Y%m%d.%f", 20030131.75, "2003-01-31T18:00:00"},
      {"month as %Y%m.%f", 200302.5, "2003-02-15T00:00:00"},
      {"year as %Y.%f", 2003, "2003-01-01T00:00:00"},
  };
  for (int i = 0; i < AC_COUNT(cases); i++)
    ck_assert_pstr_eq(decode_any(cases[i].units, cases[i].value, false), cases[i].date);
  ck_assert_pstr_eq(decode_any("days since 1900-01-01", (float)(43464 + 1 / 24.0), true), "2019-01-01T01:00:00");
  REFUSED(decode_any("day as %Y%m%d.%f", 20030230, false), "20030230 is not a date");
  REFUSED(decode_any("furlongs since 1950", 0, false), "no fixed length");
  ck_assert(!ac_units_give_dates("hours after the start") && !ac_units_give_dates("hours"));
}

TEST(a_date_lasts_for_its_last_unit) {
  static const char *const cases[][2] = {{"2019", "2020-01-01T00:00:00"},
                                         {"2020-02", "2020-03-01T00:00:00"},
                                         {"2019-12-31", "2020-01-01T00:00:00"},
                                         {"2019-03-26T06", "2019-03-26T07:00:00"},
                                         {"2019-03-26T06:00", "2019-03-26T06:01:00"}};
  for (int i = 0; i < AC_COUNT(cases); i++) {
    double period[2];
    OK(ac_period_parse(STANDARD, cases[i][0], period));
    ck_assert_str_eq(ac_time_format(STANDARD, period[1]), cases[i][1]);
  }
}

// The first time of the NCEP/NCAR reanalysis.
TEST(an_epoch_in_the_year_one_is_julian) {
  ck_assert_str_eq(decode(STANDARD, "hours since 1-1-1 00:00:0.0", 17067072), "1948-01-01T00:00:00");
  ck_assert_str_eq(decode(AC_CALENDAR_PROLEPTIC_GREGORIAN, "hours since 1-1-1", 17067072), "1948-01-03T00:00:00");
}

TEST(dates_and_times_are_inverse) {
  for (ac_calendar calendar = STANDARD; calendar <= AC_CALENDAR_360_DAY; calendar++) {
    int wrong = 0;
    for (int day = -800000; day<200000; day += day> - 142000 && day < -141000 ? 1 : 13) {
      ac_date date = ac_time_to_date(calendar, day * 86400.0 + 5);
      wrong += ac_date_to_time(calendar, date) != day * 86400.0 + 5 || date.day < 1 || date.day > 31;
    }
    ck_assert_int_eq(wrong, 0);
  }
}

TEST(clocks_run_from_zero_to_one) {
  NEAR(ac_time_of_day(parse(STANDARD, "1901-05-05T18:00")), 0.75, 0);
  NEAR(ac_time_of_year(STANDARD, parse(STANDARD, "2020-07-02")), 0.5, 0);
  NEAR(ac_time_of_year(AC_CALENDAR_360_DAY, parse(AC_CALENDAR_360_DAY, "1850-04-01")), 0.25, 0);
}

// The step of the dates in a list, and the date after the last. NULL if they are refused.
static const char *continue_dates(const char *json) {
  const ac_value *dates = test_json("%s", json);
  double times[8];
  for (int i = 0; i < dates->count; i++) times[i] = parse(STANDARD, dates->items[i]->string);
  ac_timeline timeline = {STANDARD};
  if (!ac_timeline_infer(&timeline, times, dates->count, &(int64_t){0})) return NULL;
  return ac_text("%s, %s", ac_timeline_describe(timeline),
                 ac_time_format(STANDARD, ac_timeline_advance(timeline, times[dates->count - 1], 1)));
}

TEST(steps_are_equal_or_follow_the_calendar) {
  static const char *const cases[][2] = {
      {"['2019-1-1']", "unknown, 2019-01-01T00:00:00"},
      {"['2019-1-1', '2019-1-1T00:05']", "5 minutes, 2019-01-01T00:10:00"},
      {"['2018-12-1', '2019-1-1', '2019-2-1']", "1 month, 2019-03-01T00:00:00"},
      {"['2019-1-16T12', '2019-2-15', '2019-3-16T12']", "1 month, 2019-04-16T00:00:00"},
      {"['2019-1-31', '2019-2-28']", "1 month, 2019-03-31T00:00:00"},
      {"['2019-3-5', '2019-4-4', '2019-5-4']", "30 days, 2019-06-03T00:00:00"},
      {"['2017-7-1', '2018-7-1', '2019-7-1']", "1 year, 2020-07-01T00:00:00"},
      {"['2019-1-1', '2019-1-3', '2019-1-4']", "1 day, 2019-01-05T00:00:00"},
      {"['2019-1-1', '2019-2-1', '2019-3-1', '2019-5-1']", "1 month, 2019-06-01T00:00:00"},
      {"['2019-1-1', '2019-1-11', '2019-1-21', '2019-2-1']", "10 days, 2019-02-11T00:00:00"},
      {"['2019-1-1 0:0:2', '2019-1-1 0:4:57', '2019-1-1 0:10:4', '2019-1-1 0:15:1']", "5 minutes, 2019-01-01T00:20:01"},
  };
  for (int i = 0; i < AC_COUNT(cases); i++) ck_assert_str_eq(continue_dates(cases[i][0]), cases[i][1]);
  REFUSED(continue_dates("['2019-1-2', '2019-1-1']"), "time goes back");
}
