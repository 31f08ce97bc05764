// The starts of forecasts, as a config lists them.
#ifndef AC_DATA_STARTS_H
#define AC_DATA_STARTS_H

#include "core/data/dataset.h"

// An object.
typedef struct {
  int64_t count;
  ac_start items[];
} ac_starts;

// Option checks. An item of the list is a frame counted from 1 (negative: from the end), { trajectory, frame }, a
// date, or a range { from, to, every }. The second check also takes "all" and "first".
const ac_value *ac_starts_check(const ac_value *value, const char *path);
const ac_value *ac_starts_check_or_keyword(const ac_value *value, const char *path);

// Resolves a checked list. A range passes over the starts that do not fit, and any other item is refused if it does
// not. An item that names no trajectory stands for each that has frames in `ranges`, or for every one if that is NULL.
// Each start has the layout's input frames, within its range, and `leads` more in the range.
ac_starts *ac_starts_listed(const ac_data *data, const ac_value *list, const ac_frame_range *ranges, int64_t leads,
                            const char *path);
// The windows at every `every`-th step of each trajectory's range.
ac_starts *ac_starts_of_windows(const ac_dataset *set, int64_t every);
// The first window of each trajectory.
ac_starts *ac_starts_first(const ac_dataset *set);
// A phrase: its date or its frame, and its trajectory if there are several.
const char *ac_start_describe(const ac_data *data, ac_start start);

#endif
