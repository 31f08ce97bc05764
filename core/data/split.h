// The train, valid and test parts of a source.
#ifndef AC_DATA_SPLIT_H
#define AC_DATA_SPLIT_H

#include "core/source/source.h"

typedef struct {
  int64_t first, end;
} ac_frame_range;

// An object.
typedef struct {
  ac_frame_range *parts[AC_PARTS]; // for each trajectory: the frames that the part has, often all or none
  bool by_time;
  bool shares_dates; // some trajectories run through the same dates, as the members of an ensemble do
  // The parts are different runs through the same dates, by the user's choice or as those of the training part are.
  bool reuses_dates;
} ac_split;

extern const char *const ac_part_names[AC_PARTS];

extern const ac_option ac_split_options[];
// The check of the option data.split.
const ac_value *ac_split_check(const ac_value *value, const char *path);
// `options` is the checked data.split, or NULL for the source's own folders or else fractions of 0.8, 0.1 and 0.1.
ac_split *ac_split_new(const ac_source *source, const ac_value *options);

#endif
