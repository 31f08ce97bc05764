// What a source or a file holds, for people to read.
#ifndef AC_DATA_OVERVIEW_H
#define AC_DATA_OVERVIEW_H

#include "core/source/source.h"

// A table of format, files, trajectories, shortest, longest, frames, step, axes, fields, constants, scalars and
// time_scalars, and where the source has them, calendar, first_date, last_date, parts, vectors and statistics_path.
// Each field has name, units, long_name, count, missing and, if any value is valid, least, most and mean. Those come
// from `frames_read` evenly spread frames and `trajectories_read` trajectories, which are few if the source is large.
// Values that cannot be read do not fail it: `problem` says why, and the figures are of what was read before.
ac_value *ac_source_overview(ac_source *source);

// A table from the name of each array in a file of tensors to its shape, as a list.
ac_value *ac_array_shapes(const char *path);
// What a file of variables with named dimensions holds: its `format`, and `variables`, each with a `name`,
// `dimensions`, `shape`, `units` and `long_name`. Refuses a file of another kind.
ac_value *ac_store_overview(const char *path);

#endif
