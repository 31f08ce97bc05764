// A group of starts: some consecutive starts of an ensemble, which the team rolls out side by side.
//
// The starts are dealt to the ranks in turn, whole, while there is one for each. The members of the spare starts are
// then cut into equal runs. For a sink that needs all members together, their frames are kept until there is about one
// for each rank, and then exchanged; so the sink's work is shared too.
#ifndef AC_ENSEMBLE_START_GROUP_H
#define AC_ENSEMBLE_START_GROUP_H

#include "core/ensemble/blow_ups.h"

enum { AC_MAX_PIECES = 3 }; // the dealt starts, and parts of two spare ones

// Fills `pieces` with what a rank has left to do at a position, and returns how many there are.
int ac_start_group_pieces(const ac_ensemble *ensemble, ac_position position, int rank, ac_piece pieces[AC_MAX_PIECES]);

typedef struct ac_start_group ac_start_group;

// This rank's part. Beyond lead 0, it needs the `windows` that ac_start_group_windows gave at that position.
ac_start_group *ac_start_group_new(const ac_ensemble *ensemble, const ac_sink *sink, ac_blow_ups *watch,
                                   ac_position position, ac_tensor *windows);
// These two are called by every rank. The first makes the next lead, and the second delivers the frames that were kept.
bool ac_start_group_advance(ac_start_group *group);
bool ac_start_group_deliver(ac_start_group *group);
// Between model calls: as ac_members_windows, with a row for each member of each start of each of
// ac_start_group_pieces. The sums of any means over leads follow in each row.
ac_tensor *ac_start_group_windows(const ac_start_group *group);
ac_shape ac_start_group_windows_shape(const ac_ensemble *ensemble, int64_t rows);

#endif
