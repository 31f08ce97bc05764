#include "core/store/tensor_files/region.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

#include "core/base/capacity.h"
#include "core/base/file.h"
#include "core/base/lock.h"

#define CHANGED "the file was changed or removed while it was in use; run the command again"

static const double LEAST_FREE = 4e9;

// Guarded by the lock.
static struct {
  int descriptor;
  int64_t regions, end;
} temporary;

static const char *temporary_folder(void) {
  const char *folder = getenv("TMPDIR");
  // /tmp is often held in memory.
  return folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static void *no_room(void) {
  return ac_fail("cannot unpack it into %s: %s; set TMPDIR to a folder with room", temporary_folder(), strerror(errno));
}

ac_region *ac_region_new(const char *path, int64_t offset, int64_t bytes) {
  ac_region *region = ac_object_new(sizeof *region, NULL);
  if (!region) return NULL;
  *region = (ac_region){.offset = offset, .bytes = bytes};
  char *absolute = realpath(path, NULL);
  if (absolute && stat(absolute, &region->status) == 0)
    region->path = ac_hold(region, ac_text("%s", absolute));
  else
    ac_error_set(AC_REFUSED, "%s; check the path", strerror(errno));
  free(absolute);
  return region->path ? region : NULL;
}

static void give_back(void *object) {
  const ac_region *region = object;
  if (region->offset < 0) return;
  ac_library_lock(AC_LOCK_FILES);
#ifdef FALLOC_FL_PUNCH_HOLE
  fallocate(temporary.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, region->offset, region->bytes);
#endif
  if (!--temporary.regions) close(temporary.descriptor);
  ac_library_unlock(AC_LOCK_FILES);
}

static bool open_temporary(void) {
  char *path = ac_text("%s/autocast-XXXXXX", temporary_folder());
  if (!path) return false;
  if ((temporary.descriptor = mkostemp(path, O_CLOEXEC)) < 0) return no_room();
  unlink(path);
  temporary.end = 0;
  return true;
}

ac_region *ac_region_temporary(int64_t bytes) {
  ac_region *region = ac_object_new(sizeof *region, give_back);
  if (!region) return NULL;
  *region = (ac_region){.offset = -1, .bytes = bytes};
  ac_library_lock(AC_LOCK_FILES);
  if (temporary.regions || open_temporary()) {
    temporary.regions++;
    region->offset = temporary.end;
    temporary.end += bytes;
  }
  ac_library_unlock(AC_LOCK_FILES);
  return region->offset < 0 ? NULL : region;
}

bool ac_region_can_spare(int64_t bytes) {
#ifdef __linux__
  struct statfs system;
  if (statfs(temporary_folder(), &system) == 0 && system.f_type == TMPFS_MAGIC) return false;
#endif
  ac_disk_capacity disk;
  if (!ac_capacity_of_disk(temporary_folder(), &disk)) return false;
  ac_library_lock(AC_LOCK_FILES);
  double taken = temporary.regions ? (double)temporary.end : 0;
  ac_library_unlock(AC_LOCK_FILES);
  // The run's own files may be on the same disk.
  return disk.bytes - (double)bytes >= fmax(LEAST_FREE, taken / 2);
}

bool ac_region_write(const ac_region *region, int64_t at, const void *from, int64_t bytes) {
  return ac_write_at(temporary.descriptor, from, bytes, region->offset + at) || no_room();
}

static void close_descriptor(void *descriptor) {
  if (*(int *)descriptor >= 0) close(*(int *)descriptor);
}

int ac_region_open(ac_region *region) {
  if (!region->path) return temporary.descriptor;
  int *descriptor = ac_object_new(sizeof *descriptor, close_descriptor);
  if (!descriptor) return -1;
  struct stat now;
  if ((*descriptor = open(region->path, O_RDONLY | O_CLOEXEC)) < 0 && errno != ENOENT)
    return ac_error_set(AC_FAILED, "%s; check its permissions, and the limit on open files", strerror(errno)), -1;
  if (*descriptor < 0 || fstat(*descriptor, &now) != 0 || now.st_size != region->status.st_size ||
      now.st_mtime != region->status.st_mtime)
    return ac_error_set(AC_FAILED, CHANGED), -1;
  if (!region->unpack) return *descriptor;
  const ac_region *unpacked = ac_region_temporary(region->bytes);
  if (!unpacked || !region->unpack(region, unpacked) || !ac_hold(region, unpacked)) return -1;
  *region = *unpacked;
  return temporary.descriptor;
}

bool ac_region_read(const ac_region *region, int descriptor, int64_t at, void *to, int64_t bytes) {
  if (!ac_read_at(descriptor, to, bytes, region->offset + at))
    return errno ? ac_fail("%s; check the disk that it is on", strerror(errno)) : ac_fail(CHANGED);
  return true;
}
