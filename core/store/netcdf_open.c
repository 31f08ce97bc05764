// Giving a file to the netCDF library, which reads more into a path than the system does.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/hdf5.h"
#include "core/base/lock.h"
#include "core/store/netcdf.h"

void ac_netcdf_begin(void) {
  // netCDF turns HDF5's error printing off when it starts and counts on that, so ac_hdf5_end must not undo it.
  ac_library_lock(AC_LOCK_FILES);
  nc_initialize();
  ac_hdf5_begin();
  ac_library_unlock(AC_LOCK_FILES);
}

void ac_netcdf_end(void) { ac_hdf5_end(); }

bool ac_netcdf_check(int status) {
  if (status == NC_ENOMEM) return ac_fail("out of memory");
  if (status == EBUSY) return ac_refuse("another program has it open for writing; wait for that, or close it there");
  return status == NC_NOERR ||
         ac_refuse("%s; if the file is damaged or still being written, copy or make it again", nc_strerror(status));
}

// HDF5 is told not to lock, but the lock of a program that has the file open to write still shows that it is not whole.
static bool is_being_written(int descriptor) {
  if (flock(descriptor, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(descriptor, LOCK_UN);
  return false;
}

// The library takes some relative paths for URLs, and turns every backslash into a slash.
static int call_with_plain_path(int (*call)(const char *path, int mode, int *id), const char *path, int mode, int *id) {
  char *absolute = realpath(path, NULL);
  int descriptor = absolute ? open(absolute, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  if (descriptor < 0) {
    int cause = errno;
    free(absolute);
    return cause == ENOMEM ? NC_ENOMEM : cause;
  }
  char alias[32];
  snprintf(alias, sizeof alias, "/proc/self/fd/%d", descriptor);
  int status = is_being_written(descriptor) ? EBUSY : call(strchr(absolute, '\\') ? alias : absolute, mode, id);
  close(descriptor);
  free(absolute);
  return status;
}

int ac_netcdf_open(const char *path, int *id) { return call_with_plain_path(nc_open, path, NC_NOWRITE, id); }

int ac_netcdf_overwrite(const char *path, int *id) {
  return call_with_plain_path(nc_create, path, NC_NETCDF4 | NC_CLOBBER, id);
}
