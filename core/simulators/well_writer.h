// Writes a source's trajectories in The Well's layout. Its constant fields are not written.
#ifndef AC_SIMULATORS_WELL_WRITER_H
#define AC_SIMULATORS_WELL_WRITER_H

#include "core/source/source.h"

// One file with `count` trajectories, which must be of one length and have coordinates. It is written frame by frame,
// and appears whole. Every field is a t0 field, and the attribute autocast_vectors says which of them form vectors.
// `attributes` is a table of strings for the root group, with dataset_name among them.
bool ac_well_write(ac_source *source, int64_t first, int64_t count, const char *path, const ac_value *attributes);

// What stats.yaml holds for those trajectories: a table of mean, std, rms and their _delta forms, each a list by field.
// With one frame to a trajectory, the deltas are 0.
ac_value *ac_well_statistics(ac_source *source, int64_t first, int64_t count);

#endif
