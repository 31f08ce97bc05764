// The world: all the ranks that a launcher started. A process joins it once, and uses it from that thread alone.
#ifndef AC_PARALLEL_WORLD_H
#define AC_PARALLEL_WORLD_H

#include "core/parallel/communicator.h"

// Lowers this thread's OpenMP threads to the cores that are allotted, unless OMP_NUM_THREADS is set.
void ac_world_limit_threads(void);
// Loads MPI if a launcher started several ranks, and gives this one its share of the node's cores and its GPU. Refuses
// if the ranks cannot reach each other. Later calls repeat the answer.
bool ac_world_join(void);
// This process's place; alone until it has joined.
ac_place ac_world(void);
// Makes the world this thread's team, or makes the thread work alone again.
void ac_world_share(bool on);

typedef enum { AC_WORK_BEGINS, AC_WORK_ENDS, AC_PROCESS_ENDS } ac_occasion;

typedef enum {
  AC_ALL_WELL,
  AC_ALL_FAIL,       // every rank now has the same error, and the world can be used again
  AC_ABORT_ALOUD,    // the job cannot go on: this rank must report its error and abort
  AC_ABORT_SILENTLY, // the same, but another rank is about to do so
} ac_verdict;

// Tells the others how this rank fared, with its recorded error if not `ok`, and hears how they did. An error that is
// not every rank's is led by its rank. A rank that has failed waits only briefly, since others may be waiting for it.
ac_verdict ac_world_meet(ac_occasion occasion, bool ok);
// Ends every rank's process, with that status.
void ac_world_abort(int status);
// Returns when every rank has called it.
void ac_world_leave(void);

#endif
