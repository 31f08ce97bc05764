#include "core/base/digest.h"

#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/file.h"
#include "core/base/log.h"

uint64_t ac_digest(uint64_t seed, const void *bytes, size_t count) { return XXH64(bytes, count, seed); }

bool ac_digest_file(const char *path, int64_t count, ac_file_digest *digest) {
  int64_t allowed = AC_MAX(64 << 10, (1 << 30) / AC_MAX(count, 4));
  int64_t piece = AC_MIN(1 << 20, allowed / 4), pieces = allowed / piece;
  ac_scope scope = ac_scope_enter();
  const ac_input *input = ac_input_open(path);
  char *buffer = input ? ac_array_new(piece, 1) : NULL;
  if (!buffer) return ac_scope_finish(scope, false);
  struct stat status;
  bool ok = fstat(fileno(input->stream), &status) == 0;
  *digest = (ac_file_digest){(uint64_t)input->bytes, input->bytes > piece * pieces, ok ? status.st_mtime : 0};
  int64_t step = digest->sampled ? (input->bytes - piece) / (pieces - 1) : piece;
  for (int64_t i = 0; ok && i < pieces && i * step < input->bytes; i++) {
    int64_t length = AC_MIN(piece, input->bytes - i * step);
    ok = ac_read_at(fileno(input->stream), buffer, length, i * step);
    if (ok) digest->value = ac_digest(digest->value, buffer, (size_t)length);
  }
  return ac_scope_finish(scope, ok || ac_fail("cannot read all of %s; is it still being written?", path));
}

static bool digest_whole(const char *path, uint64_t *digest) {
  enum { PIECE = 1 << 20, WORTH_SHOWING = 256 };
  const ac_input *input = ac_input_open(path);
  char *buffer = input ? ac_array_new(AC_MIN(PIECE, input->bytes), 1) : NULL;
  if (!buffer) return false;
  int64_t pieces = (input->bytes + PIECE - 1) / PIECE;
  const char *task = ac_text("checking the megabytes of %s", path);
  if (!task) return false;
  *digest = (uint64_t)input->bytes;
  for (int64_t i = 0; i < pieces; i++) {
    int64_t length = AC_MIN(PIECE, input->bytes - i * PIECE);
    if (!ac_read_at(fileno(input->stream), buffer, length, i * PIECE))
      return ac_fail("cannot read all of %s; is it still being written?", path);
    *digest = ac_digest(*digest, buffer, (size_t)length);
    if (pieces < WORTH_SHOWING) continue;
    ac_progress(task, i + 1, pieces, NULL);
    if (!ac_may_continue(task)) return false;
  }
  return true;
}

bool ac_digest_whole_file(const char *path, uint64_t *digest) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, digest_whole(path, digest));
}
