// Finding frames by the dates that a config gives.
#ifndef AC_DATA_DATES_H
#define AC_DATA_DATES_H

#include "core/base/value.h"
#include "core/source/source.h"

// An option check, for a text that is a date in some calendar.
const ac_value *ac_date_check(const ac_value *value, const char *path);
// As ac_period_parse in the source's calendar. Refuses a source that has none.
bool ac_source_parse_period(const ac_source *source, const char *date, double period[2]);
// How many of a trajectory's frames come before a time.
int64_t ac_frames_before(const ac_source *source, int64_t trajectory, double time);
// The frame at a date; or else the only one within that day, month or year; or one that misses it by jitter alone.
bool ac_source_find_date(const ac_source *source, int64_t trajectory, const char *date, int64_t *frame);
// A phrase: "runs from 2019-03-01T00:00:00 to 2019-03-31T23:00:00 in steps of 1 hour".
const char *ac_source_describe_dates(const ac_source *source, int64_t trajectory);

#endif
