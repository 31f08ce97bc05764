// Digests of files are added up, since the order of a folder's entries is not fixed and sorting a million is slow.
#include "core/base/survey.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum { PIECE = 1 << 20, WORTH_SHOWING = 256, LEAST_CHARGE = 1 << 14 }; // opening a file costs as much as reading that

typedef struct {
  const char *path;
  ac_survey survey;
  char *buffer; // NULL, unless the contents are read
  uint64_t contents;
  int64_t read, total; // in bytes
  const char *task;
} walk;

// A folder on the way down. Links are followed, as they are in reading, so one may lead back to it.
typedef struct level {
  const struct level *above;
  struct stat status;
  uint64_t name; // a digest of its path from the top
} level;

static bool report(walk *self, int64_t bytes) {
  int64_t before = self->read / PIECE, total = self->total / PIECE;
  self->read += bytes;
  if (total < WORTH_SHOWING || self->read / PIECE == before) return true;
  ac_progress(self->task, AC_MIN(self->read / PIECE, total), total, NULL);
  return ac_may_continue(self->task);
}

static bool add_contents(walk *self, int folder, const char *name, int64_t bytes, uint64_t digest) {
  int descriptor = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  bool is_read = descriptor >= 0, may_go_on = true;
  for (int64_t at = 0; is_read && may_go_on && at < bytes; at += PIECE) {
    int64_t length = AC_MIN(PIECE, bytes - at);
    is_read = ac_read_at(descriptor, self->buffer, length, at);
    digest = ac_digest(digest, self->buffer, (size_t)length);
    may_go_on = report(self, length);
  }
  if (descriptor >= 0) close(descriptor);
  self->contents += digest;
  if (is_read) return may_go_on;
  return ac_fail("cannot read all of %s in %s; check its permissions, and that it is whole", name, self->path);
}

static bool add_file(walk *self, int folder, const char *name, const level *file) {
  const struct stat *status = &file->status;
  const int64_t facts[] = {status->st_size,         status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                           (int64_t)status->st_ino, status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
  uint64_t size = ac_digest(file->name, facts, sizeof *facts);
  self->survey.files++;
  self->survey.bytes += status->st_size;
  self->survey.sizes += size;
  self->survey.times += ac_digest(file->name, facts, 2 * sizeof *facts);
  self->survey.stamps += ac_digest(file->name, facts, sizeof facts);
  return !self->buffer || add_contents(self, folder, name, status->st_size, size);
}

static bool is_loop(const level *folder) {
  for (const level *above = folder->above; above; above = above->above)
    if (above->status.st_ino == folder->status.st_ino && above->status.st_dev == folder->status.st_dev) return true;
  return false;
}

// What is gone by the time that it is looked at, or may not be listed, counts as absent: reading will say if it
// matters.
static bool add_entry(walk *self, int folder, const char *name, const level *above) {
  level own = {.above = above, .name = above ? ac_digest(above->name, name, strlen(name)) : 0};
  if (fstatat(folder, name, &own.status, 0) != 0) return true;
  self->survey.changed = AC_MAX(self->survey.changed, own.status.st_ctim.tv_sec);
  if (S_ISREG(own.status.st_mode)) return add_file(self, folder, name, &own);
  if (!S_ISDIR(own.status.st_mode) || is_loop(&own)) return true;
  int descriptor = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR *stream = descriptor < 0 ? NULL : fdopendir(descriptor);
  if (!stream) {
    int cause = errno;
    if (descriptor >= 0) close(descriptor);
    return cause == ENOENT || cause == EACCES || ac_fail("cannot list %s in %s: %s", name, self->path, strerror(cause));
  }
  bool ok = true;
  for (const struct dirent *entry = readdir(stream); ok && entry; entry = readdir(stream))
    if (entry->d_name[0] != '.' || entry->d_name[1] == 'z') ok = add_entry(self, descriptor, entry->d_name, &own);
  closedir(stream);
  return ok;
}

bool ac_survey_folder(const char *path, ac_survey *survey) {
  walk self = {.path = path};
  bool ok = add_entry(&self, AT_FDCWD, path, NULL);
  *survey = self.survey;
  return ok;
}

static bool digest_contents(const char *path, int64_t bytes, uint64_t *digest) {
  ac_scope scope = ac_scope_enter();
  walk self = {.path = path,
               .buffer = ac_array_new(PIECE, 1),
               .total = bytes,
               .task = ac_text("checking the megabytes of %s", path)};
  bool ok = self.buffer && self.task && add_entry(&self, AT_FDCWD, path, NULL);
  *digest = self.contents;
  return ac_scope_finish(scope, ok);
}

bool ac_digest_folder(const char *path, int64_t count, ac_file_digest *digest) {
  ac_survey survey;
  if (!ac_survey_folder(path, &survey)) return false;
  int64_t allowed = AC_MAX(64 << 10, (1 << 30) / AC_MAX(count, 4));
  *digest = (ac_file_digest){.value = survey.sizes,
                             .sampled = survey.bytes + survey.files * LEAST_CHARGE > allowed,
                             .modified = (int64_t)(survey.times >> 1)};
  return digest->sampled || digest_contents(path, survey.bytes, &digest->value);
}

bool ac_digest_whole_folder(const char *path, uint64_t *digest) {
  ac_survey survey;
  return ac_survey_folder(path, &survey) && digest_contents(path, survey.bytes, digest);
}
