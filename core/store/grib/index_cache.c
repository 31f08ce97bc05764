// Indexes in the user's cache folder, one for each path. A file there is a digest and then the packed index. The digest
// covers the index, the state of the GRIB file and the decoder, so a change to any of them makes it a miss.
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/base/digest.h"
#include "core/store/grib/index.h"

// XDG's rules ignore a path that is not absolute. NULL if there is no folder.
static const char *cache_folder(void) {
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (cache && *cache == '/') return ac_text("%s/autocast/grib", cache);
  return home && *home == '/' ? ac_text("%s/.cache/autocast/grib", home) : NULL;
}

// The time of the last change of status counts too, since no program can set it back. The device does not, since the
// nodes of a cluster number one file system differently.
static uint64_t stamp_of(const struct stat *status, const ac_grib_decoder *decoder) {
  const int64_t state[] = {AC_GRIB_VERSION,        (int64_t)status->st_ino, status->st_size,
                           status->st_mtim.tv_sec, status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                           status->st_ctim.tv_nsec};
  return ac_digest(decoder->stamp(), state, sizeof state);
}

// A file that changed within the last tick of its file system's clock can change again and keep its times.
static bool has_settled(const struct stat *status) {
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME, &now);
  double age = (double)(now.tv_sec - status->st_ctim.tv_sec) + 1e-9 * (double)(now.tv_nsec - status->st_ctim.tv_nsec);
  return fabs(age) > (status->st_ctim.tv_nsec ? 0.01 : 2);
}

// It is not opened as an input, since no result depends on it.
static ac_grib_index *load(const char *path, uint64_t stamp) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return NULL;
  struct stat status;
  uint64_t digest = 0;
  ac_grib_bytes bytes = {0};
  if (fstat(descriptor, &status) == 0 && status.st_size > (off_t)sizeof digest && status.st_size < INT32_MAX) {
    bytes.count = status.st_size - (int64_t)sizeof digest;
    bytes.at = ac_array_new(bytes.count, 1);
  }
  bool is_read = bytes.at && ac_read_at(descriptor, &digest, sizeof digest, 0) &&
                 ac_read_at(descriptor, bytes.at, bytes.count, sizeof digest);
  close(descriptor);
  return is_read && digest == ac_digest(stamp, bytes.at, (size_t)bytes.count) ? ac_grib_index_parse(bytes) : NULL;
}

// Several ranks may save at once, so each has a temporary name of its own. The digest makes up for not flushing.
static void save(const char *folder, const char *path, uint64_t stamp, const ac_grib_index *index) {
  ac_grib_bytes bytes = ac_grib_index_pack(index);
  char *temporary = ac_text("%s.XXXXXX", path);
  if (!bytes.at || !temporary || !ac_folder_make(folder)) return;
  int descriptor = mkostemp(temporary, O_CLOEXEC);
  if (descriptor < 0) return;
  uint64_t digest = ac_digest(stamp, bytes.at, (size_t)bytes.count);
  bool is_written = ac_write_at(descriptor, &digest, sizeof digest, 0) &&
                    ac_write_at(descriptor, bytes.at, bytes.count, sizeof digest);
  is_written = close(descriptor) == 0 && is_written;
  if (!is_written || rename(temporary, path) != 0) unlink(temporary);
}

static ac_grib_index *index_of(const char *absolute_path, const ac_input *input, const ac_grib_decoder *decoder) {
  struct stat before, after;
  if (fstat(fileno(input->stream), &before) != 0) return ac_fail("its status cannot be read");
  uint64_t stamp = stamp_of(&before, decoder);
  unsigned long long name = ac_digest(0, absolute_path, strlen(absolute_path));
  const char *folder = cache_folder(), *path = folder ? ac_text("%s/%016llx.index", folder, name) : NULL;
  ac_grib_index *index = path ? load(path, stamp) : NULL;
  if (index) return index;
  bool may_keep = path && has_settled(&before) && before.st_size == input->bytes;
  index = ac_grib_index_build(input, decoder);
  if (!index) return NULL;
  if (fstat(fileno(input->stream), &after) != 0 || after.st_size != input->bytes)
    return ac_refuse("it changed while it was being read; start again when it is whole");
  if (may_keep) save(folder, path, stamp, index);
  ac_error_clear(); // the cache only saves time, so its failures are none of the caller's
  return index;
}

ac_grib_index *ac_grib_index_of(const char *absolute_path, const ac_input *input, const ac_grib_decoder *decoder) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, index_of(absolute_path, input, decoder));
}
