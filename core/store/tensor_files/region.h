// Stretches of a file that are read on demand. None keeps its file open, so there may be any number of them.
// Errors do not name the file.
#ifndef AC_STORE_TENSOR_FILES_REGION_H
#define AC_STORE_TENSOR_FILES_REGION_H

#include <sys/stat.h>

#include "core/base/text.h"

// An object.
typedef struct ac_region {
  const char *path;   // resolved; NULL once the bytes lie in the temporary file
  struct stat status; // when it was described
  int64_t offset, bytes;
  // For bytes that are compressed: writes them to `to`. Called once, when the region is first opened.
  bool (*unpack)(const struct ac_region *region, const struct ac_region *to);
  int64_t member; // for `unpack`
} ac_region;

ac_region *ac_region_new(const char *path, int64_t offset, int64_t bytes);
// Room in the process's one temporary file, which has no name and lies in TMPDIR, or else /var/tmp.
ac_region *ac_region_temporary(int64_t bytes);
// Whether it can take that much of what is only worth having: it lies on a disk, which would keep a good deal free.
bool ac_region_can_spare(int64_t bytes);
// Only for a temporary region.
bool ac_region_write(const ac_region *region, int64_t at, const void *from, int64_t bytes);

// A descriptor that lasts until the scope ends, or -1. Fails if the file has changed.
int ac_region_open(ac_region *region);
bool ac_region_read(const ac_region *region, int descriptor, int64_t at, void *to, int64_t bytes);

#endif
