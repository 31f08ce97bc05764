// How much memory, disk and processor time there is. A figure is never too low: what other programs use now, they may
// yet give back.
#ifndef AC_BASE_CAPACITY_H
#define AC_BASE_CAPACITY_H

#include "core/base/text.h"

typedef struct {
  double bytes;       // infinite if there is no limit
  const char *source; // a static phrase for what sets it, such as "ulimit -v"
} ac_limit;

typedef struct {
  ac_limit node; // for all ranks on it together: the least of the machine, the cgroups and Slurm's allotment
  ac_limit own;  // for this process's data: what its ulimits leave beside the rest that it has mapped
  bool stated;   // by AUTOCAST_MEMORY, which then stands for both
} ac_memory_capacity;

// `held` bytes of the process's memory are data that the caller counts itself. Swap counts as memory. /proc and /sys
// are looked for under `root`, which is "" except in tests. Refuses an AUTOCAST_MEMORY that is not a size.
bool ac_capacity_of_memory(const char *root, double held, ac_memory_capacity *capacity);

// The cores that each of a node's `ranks` may keep busy, by the cgroups' quotas and Slurm's allotment, neither of which
// need show in the affinity mask. It may be a fraction, and is infinite if there is no limit.
double ac_capacity_of_cores(const char *root, int ranks);

typedef struct {
  double bytes;  // that are free; infinite if the file system does not tell
  uint64_t disk; // the same for paths on one file system
} ac_disk_capacity;

// For a path that need not exist yet. AUTOCAST_DISK takes the place of the free bytes, or is refused likewise.
bool ac_capacity_of_disk(const char *path, ac_disk_capacity *capacity);

// A size as Slurm writes it: a number of MiB, or with K, M, G or T. NaN if it is none.
double ac_size_bytes(const char *text);

#endif
