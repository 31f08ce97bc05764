// Locks that keep two processes out of one folder, and do not outlive their holder.
#ifndef AC_BASE_FILE_LOCK_H
#define AC_BASE_FILE_LOCK_H

#include "core/base/object.h"

// An object. Releasing it unlocks.
typedef struct ac_file_lock ac_file_lock;

// Locks the file, making it if need be. NULL with `*busy` set, and no error, if another process holds it.
ac_file_lock *ac_file_lock_take(const char *path, bool *busy);
// What that adds where the file system has no locks, or may keep them to one node. The holder keeps changing the file,
// so one that stays the same for `patience` seconds was left by a dead process.
ac_file_lock *ac_file_lock_lease(const char *path, double patience, bool *busy);

// Keeps HDF5, and so netCDF, from calling flock, which some cluster file systems refuse. netCDF has no switch for that
// but the environment, which HDF5 reads as it starts: so call this first, and not within a host's threaded program.
void ac_file_lock_disable_in_hdf5(void);

#endif
