// Statistics of the training part, in one streaming pass. Missing values are left out; deviations divide by the count.
#ifndef AC_DATA_STATISTICS_H
#define AC_DATA_STATISTICS_H

#include "core/data/data.h"

// A table of tensors on the CPU. In float64, with one value for each channel:
//   mean, std, change               of the predicted fields; `change` is the root mean square from frame to frame
//   min, max                        likewise
//   zero_floor                      1 for those that reach 0 and never fall below it, else 0
//   forcing_mean, forcing_std       0 and 1 for clocks
//   forcing_min, forcing_max        of the forcings other than clocks, if there are any
//   constant_mean, constant_std, scalar_mean, scalar_std
// A deviation or change of 0 is given as 1. And in float32:
//   climatology [*grid, predicted]  the mean at each point; NaN where there is never a value
// A field with no valid value is refused.
// The team's ranks share the reading, and all get the same result.
ac_value *ac_statistics_compute(ac_data *data);

// How far from 0 a field's 0 may lie, as a share of its largest value. Packing into 16 bits moves it by about 1e-5 of
// the file's range, which may be wider than the training part's.
#define AC_ZERO_SLACK 1e-4

// Gives another frame in place of [1, *grid, predicted fields and forcings].
typedef struct {
  ac_tensor *(*apply)(const void *context, ac_start at, ac_tensor *frame);
  const void *context;
} ac_frame_edit;
// The statistics of those frames.
ac_value *ac_statistics_of_edited(ac_data *data, ac_frame_edit edit);

// The figures in a source's stats.yaml or stats.yml (statistics_file.c). Refuses a source that has none.
const ac_value *ac_statistics_file_read(const ac_source *source);
// `measured`, with the means and deviations that the file gives in place of the measured ones. The changes stay as
// measured, since The Well takes some of its own along the wrong axis.
ac_value *ac_statistics_from_file(const ac_data *data, const ac_value *measured);

#endif
