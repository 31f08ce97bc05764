// The starts of forecasts, as a config lists them.
#ifndef AC_DATA_STARTS_H
#define AC_DATA_STARTS_H

#include "core/data/dataset.h"

// An object.
typedef struct {
  int64_t count;
  ac_start items[];
} ac_starts;

// Option checks. An item of the list is a frame counted from 1 (negative: from the end), { trajectory, frame }, or a
// date. The second check also takes "all" and "first".
const ac_value *ac_starts_check(const ac_value *value, const char *path);
const ac_value *ac_starts_check_or_keyword(const ac_value *value, const char *path);

// Resolves a checked list. An item that names no trajectory stands for each that has frames in `ranges`, or for every
// one if that is NULL. Each start has the layout's input frames, within its range, and `leads` more in the range.
ac_starts *ac_starts_listed(const ac_data *data, const ac_value *list, const ac_frame_range *ranges, int64_t leads,
                            const char *path);
// Every `every`-th window of each trajectory, from its first.
ac_starts *ac_starts_of_windows(const ac_dataset *set, int64_t every);
// A phrase: its date or its frame, and its trajectory if there are several.
const char *ac_start_describe(const ac_data *data, ac_start start);

#endif
