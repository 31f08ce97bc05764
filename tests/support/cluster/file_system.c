// A library to preload, which makes this machine's file system behave as a cluster's may.
//   FLOCK_ERRNO      flock fails with this number
//   FILE_SYSTEM      fstatfs gives this type
//   WRITERS          a file in which each pwrite to an unfinished forecast notes its process
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int flock(int descriptor, int operation) {
  const char *number = getenv("FLOCK_ERRNO");
  if (!number) return (int)syscall(SYS_flock, descriptor, operation);
  errno = (int)strtol(number, NULL, 0);
  return -1;
}

int fstatfs(int descriptor, struct statfs *system) {
  int status = (int)syscall(SYS_fstatfs, descriptor, system);
  const char *type = getenv("FILE_SYSTEM");
  if (type) system->f_type = strtol(type, NULL, 0);
  return status;
}

static void note_writer(int descriptor, const char *notes) {
  char link[32], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "forecast.nc.partial")) return;
  int file = open(notes, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) abort();
  dprintf(file, "%d\n", (int)getpid());
  close(file);
}

ssize_t pwrite(int descriptor, const void *from, size_t bytes, off_t offset) {
  const char *notes = getenv("WRITERS");
  if (notes) note_writer(descriptor, notes);
  return syscall(SYS_pwrite64, descriptor, from, bytes, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
