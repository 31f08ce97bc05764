// Compares sources with the figures that other libraries read from the same files.
#ifndef AC_TESTS_READINGS_H
#define AC_TESTS_READINGS_H

#include "core/source/source.h"
#include "tests/support/test.h"

// Checks a `data` table and opens it. NULL if either step refuses.
ac_source *test_source_open(const ac_value *data);
// Every channel of one trajectory: [time, *space, channel].
float *test_source_read(ac_source *source, int64_t trajectory);
// Checks each entry of a JSON list under tests/data whose format is `format`, and returns how many it checked. `locate`
// gives the path of an entry's file, or NULL to skip it.
int test_readings(const char *list, const char *format, const char *(*locate)(const char *name));

#endif
