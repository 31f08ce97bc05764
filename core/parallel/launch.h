// What the environment says about the launcher that started this process.
#ifndef AC_PARALLEL_LAUNCH_H
#define AC_PARALLEL_LAUNCH_H

#include <stdbool.h>

typedef struct {
  const char *launcher; // for messages
  int rank, size;
  bool connected;     // false for an srun that offers no PMI, under which the ranks cannot find each other
  bool size_is_known; // if not, `size` is the least that it can be, and MPI must be asked
} ac_launch;

// The size is 1 with no launcher, in a batch script or an interactive shell, in a process that a rank started, and with
// AUTOCAST_ALONE=1.
ac_launch ac_launch_detect(void);
// Marks the environment, so that this process's children do not take its variables for their own.
void ac_launch_claim(void);
// The ranks that a job script says it asked for, or 0. It is taken out of the environment, for the same reason.
int ac_launch_take_expected(void);

#endif
