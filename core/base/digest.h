// Digests, for noticing that an input has changed. They are stored in run folders, so their values must never change.
#ifndef AC_BASE_DIGEST_H
#define AC_BASE_DIGEST_H

#include "core/base/object.h"

uint64_t ac_digest(uint64_t seed, const void *bytes, size_t count);

typedef struct {
  uint64_t value;
  bool sampled;     // the file is large, so only its size and some evenly spread pieces were read
  int64_t modified; // seconds since 1970
} ac_file_digest;

// Of one of `count` files, which share 1 GiB of reading. One gets at most 256 MiB, and at least 64 KiB.
bool ac_digest_file(const char *path, int64_t count, ac_file_digest *digest);
// Of every byte. It shows progress, and heeds a request to stop.
bool ac_digest_whole_file(const char *path, uint64_t *digest);

#endif
