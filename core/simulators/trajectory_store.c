// A file is a block of scalars and then a block for each frame. A block is native float32 values and their digest.
// Nothing is flushed to disk, since what a crash loses fails its digest and is computed again.
#include "core/simulators/trajectory_store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/capacity.h"
#include "core/base/digest.h"
#include "core/base/file.h"

enum { FORMAT_VERSION = 1 };

static char *path_of(const ac_trajectory_store *store, int64_t index) {
  return ac_text("%s/%06lld.v%d", store->folder, (long long)index + 1, FORMAT_VERSION);
}

static size_t values_bytes(const ac_trajectory_store *store, int64_t frame) {
  return (size_t)(frame == AC_STORED_SCALARS ? store->scalar_count : store->frame_size) * sizeof(float);
}

static int64_t block_offset(const ac_trajectory_store *store, int64_t frame) {
  if (frame == AC_STORED_SCALARS) return 0;
  return (int64_t)(values_bytes(store, AC_STORED_SCALARS) + sizeof(uint64_t)) +
         frame * (int64_t)(values_bytes(store, frame) + sizeof(uint64_t));
}

// Seeded by the block's place, so that a file or a block in the wrong one does not pass.
static uint64_t block_digest(const ac_trajectory_store *store, int64_t index, int64_t frame, const float *values) {
  return ac_digest((uint64_t)(index * (store->frame_count + 1) + frame + 1), values, values_bytes(store, frame));
}

bool ac_store_prepare(const ac_trajectory_store *store, int64_t trajectories) {
  ac_disk_capacity room;
  if (!ac_capacity_of_disk(store->folder, &room)) return false;
  double needed = (double)trajectories * (double)block_offset(store, store->frame_count);
  if (needed <= room.bytes) return ac_folder_make(store->folder);
  return ac_refuse("%lld trajectories take %s, and %s has room for %s; simulate less, or choose another folder",
                   (long long)trajectories, ac_phrase_bytes(needed), store->folder, ac_phrase_bytes(room.bytes));
}

bool ac_store_has(const ac_trajectory_store *store, int64_t index) {
  ac_scope scope = ac_scope_enter();
  const char *path = path_of(store, index);
  struct stat status;
  return ac_scope_finish(scope,
                         path && stat(path, &status) == 0 && status.st_size == block_offset(store, store->frame_count));
}

static bool write_blocks(const ac_trajectory_store *store, int64_t index, const float *frames, const float *scalars,
                         const char *path) {
  FILE *file = fopen(path, "wbe");
  if (!file) return false;
  bool ok = true;
  for (int64_t frame = AC_STORED_SCALARS; ok && frame < store->frame_count; frame++) {
    const float *values = frame == AC_STORED_SCALARS ? scalars : frames + frame * store->frame_size;
    uint64_t digest = block_digest(store, index, frame, values);
    size_t bytes = values_bytes(store, frame);
    ok = fwrite(values, 1, bytes, file) == bytes && fwrite(&digest, sizeof digest, 1, file) == 1;
  }
  return fclose(file) == 0 && ok;
}

bool ac_store_write(const ac_trajectory_store *store, int64_t index, const float *frames, const float *scalars) {
  char host[65] = "";
  gethostname(host, sizeof host - 1);
  ac_scope scope = ac_scope_enter();
  const char *path = path_of(store, index);
  const char *draft = path ? ac_text("%s.%s-%d.partial", path, host, (int)getpid()) : NULL;
  if (!draft || !ac_folder_make(store->folder)) return ac_scope_finish(scope, false);
  // A link replaces nothing that another job may be reading. Renaming serves where there are no links.
  bool ok = write_blocks(store, index, frames, scalars, draft) &&
            (link(draft, path) == 0 || ac_store_has(store, index) || rename(draft, path) == 0);
  if (!ok)
    ac_error_set(AC_FAILED, "cannot write %s: %s; check that the folder is writable and has room", path,
                 strerror(errno));
  unlink(draft);
  return ac_scope_finish(scope, ok);
}

void ac_store_remove(const ac_trajectory_store *store, int64_t index) {
  ac_scope scope = ac_scope_enter();
  const char *path = path_of(store, index);
  if (path) unlink(path);
  ac_scope_leave(scope);
}

bool ac_store_read(const ac_trajectory_store *store, int64_t index, int64_t frame, float *out) {
  ac_scope scope = ac_scope_enter();
  const char *path = path_of(store, index);
  if (!path) return ac_scope_finish(scope, false);
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return ac_scope_finish(scope, ac_fail("cannot read %s: %s", path, strerror(errno)));
  uint64_t digest = 0;
  size_t bytes = values_bytes(store, frame);
  int64_t offset = block_offset(store, frame);
  bool ok = ac_read_at(descriptor, out, bytes, offset) &&
            ac_read_at(descriptor, &digest, sizeof digest, offset + (int64_t)bytes) &&
            digest == block_digest(store, index, frame, out);
  close(descriptor);
  return ac_scope_finish(scope, ok || ac_fail("%s is damaged", path));
}
