// The progress file, from which a stopped or killed ensemble goes on, on any number of ranks.
//
// It is a header, each rank's sums, and the input window of each member of each start of the group under way. These
// records lie at known places, in the machine's byte order, each followed by a digest. Only the first rank writes it,
// taking the others' parts one at a time. Every rank calls these functions.
#ifndef AC_ENSEMBLE_PROGRESS_H
#define AC_ENSEMBLE_PROGRESS_H

#include "core/ensemble/start_group.h"

// `windows` is from ac_start_group_windows, or NULL at lead 0.
bool ac_progress_save(const ac_ensemble *ensemble, const ac_sink *sink, const ac_progress_file *progress,
                      ac_position position, const ac_tensor *windows);
// Adds to the sink's sums, and gives the position and this rank's windows. If the file is missing, damaged or about
// other work, `*windows` is NULL on every rank and the sums are of no use; that is no failure.
bool ac_progress_load(const ac_ensemble *ensemble, const ac_sink *sink, const ac_progress_file *progress,
                      ac_position *position, ac_tensor **windows);
// Also removes what a run left that was killed while saving.
void ac_progress_remove(const ac_progress_file *progress);

#endif
