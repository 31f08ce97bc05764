// Finding the messages of a GRIB file and the fields in them. ecCodes trusts the lengths and counts that a message
// states, so those are checked here before it sees one.
#ifndef AC_STORE_GRIB_MESSAGES_H
#define AC_STORE_GRIB_MESSAGES_H

#include "core/base/file.h"

enum { AC_GRIB_MOST_POINTS = 1 << 28 };

typedef struct {
  unsigned char *at;
  int64_t count;
} ac_grib_bytes;

// The unsigned number in octets `first` to `last` of a section, which count from 1 as in WMO's manual. Octets past the
// section's end are 0.
static inline uint64_t ac_grib_octets(ac_grib_bytes section, int64_t first, int64_t last) {
  uint64_t value = 0;
  for (int64_t i = first - 1; i < last; i++) value = value << 8 | (i < section.count ? section.at[i] : 0);
  return value;
}

// Reads the first message from `*offset` on, and moves that to its start. If there is none, the count is 0, and
// the offset moves to the end of the file unless stray bytes lie before that, as when a longer file was overwritten.
bool ac_grib_find_message(const ac_input *input, int64_t *offset, ac_grib_bytes *message);

// A walk over the fields of a message. Begin with `message` set and the rest zero.
typedef struct {
  ac_grib_bytes message;
  int64_t next;              // where the walk goes on
  bool is_last;              // no field follows this one
  ac_grib_bytes sections[8]; // those in force, numbered as in GRIB 2; GRIB 1 has its four as 1, 3, 6 and 7
  ac_grib_bytes bitmap;      // the last that was spelled out
} ac_grib_walk;

bool ac_grib_next_field(ac_grib_walk *walk);
// The walk's field as a message of its own, in an object with spare zeros after it. `at` is NULL on failure.
ac_grib_bytes ac_grib_field_message(const ac_grib_walk *walk);
// The same for two fields that have the same values in the same packing.
uint64_t ac_grib_values_digest(const ac_grib_walk *walk);

// counts.c: refuses a field whose values do not fit its grid, its bitmap or its data section.
bool ac_grib_check_counts(const ac_grib_walk *walk);

#endif
