#include "core/base/digest.h"

#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/file.h"

uint64_t ac_digest(uint64_t seed, const void *bytes, size_t count) { return XXH64(bytes, count, seed); }

bool ac_digest_file(const char *path, ac_file_digest *digest) {
  enum { PIECE = 1 << 20, PIECES = 256 };
  ac_scope scope = ac_scope_enter();
  const ac_input *input = ac_input_open(path);
  char *buffer = input ? ac_array_new(PIECE, 1) : NULL;
  if (!buffer) return ac_scope_finish(scope, false);
  struct stat status;
  bool ok = fstat(fileno(input->stream), &status) == 0;
  *digest = (ac_file_digest){(uint64_t)input->bytes, input->bytes > (int64_t)PIECE * PIECES, ok ? status.st_mtime : 0};
  int64_t step = digest->sampled ? (input->bytes - PIECE) / (PIECES - 1) : PIECE;
  for (int64_t i = 0; ok && i < PIECES && i * step < input->bytes; i++) {
    ssize_t length = pread(fileno(input->stream), buffer, PIECE, i * step);
    ok = length == AC_MIN(PIECE, input->bytes - i * step);
    if (ok) digest->value = ac_digest(digest->value, buffer, (size_t)length);
  }
  return ac_scope_finish(scope, ok || ac_fail("cannot read all of %s; is it still being written?", path));
}
