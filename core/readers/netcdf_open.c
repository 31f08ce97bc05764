// Giving a file to the netCDF library, which reads more into a path than the system does.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/readers/netcdf.h"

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
