// A folder that is one input, such as a Zarr store: what its files are like together, from one walk over them.
#ifndef AC_BASE_SURVEY_H
#define AC_BASE_SURVEY_H

#include "core/base/digest.h"

// The digests are stored in run folders, so their values must never change. None depends on where the folder lies.
typedef struct {
  int64_t files, bytes;
  uint64_t sizes;  // a digest of the files' names and sizes
  uint64_t times;  // of those and the times of modification, which a copy can keep
  uint64_t stamps; // of what changes with any write, even one that puts the old time back
  int64_t changed; // when a file or a folder last did, in seconds since 1970
} ac_survey;

// Opens no file. Hidden files are left out, but for Zarr's own.
bool ac_survey_folder(const char *path, ac_survey *survey);
// As ac_digest_file, but a folder that is too large is known by its files' sizes, and `modified` stands for all times.
bool ac_digest_folder(const char *path, int64_t count, ac_file_digest *digest);
// As ac_digest_whole_file.
bool ac_digest_whole_folder(const char *path, uint64_t *digest);

#endif
