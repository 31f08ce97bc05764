// Zip files through libzip, for .npz and PyTorch files. Errors do not name the file.
#ifndef AC_STORE_TENSOR_FILES_ZIP_ARCHIVE_H
#define AC_STORE_TENSOR_FILES_ZIP_ARCHIVE_H

#include "core/store/tensor_files/elements.h"
#include "core/store/tensor_files/region.h"

// An object.
typedef struct {
  struct zip *zip;
  const char *path;
  FILE *stream; // libzip's, when reading
  int64_t file_bytes;
} ac_archive;

ac_archive *ac_archive_open(const char *path);
// Empties or makes the file. Whoever closes `zip` sets it to NULL.
ac_archive *ac_archive_create(const char *path);
// The name of the member <folder>/data.pkl that marks a PyTorch file; or NULL, without an error.
const char *ac_archive_find_pickle(const ac_archive *archive);

// An object: a member that is read in order.
typedef struct {
  ac_byte_source source;
  int64_t bytes;
  bool deflated, has_checksum;
  struct zip_file *file;
} ac_member;

// Refuses a member that is neither stored nor deflated, or claims more than the file can hold.
ac_member *ac_member_open(ac_archive *archive, int64_t index);
// Once all its bytes are read: compares the checksum.
bool ac_member_finish(ac_member *member);
// Reads a whole member to compare its checksum.
bool ac_member_verify(ac_archive *archive, int64_t index);
// A member's bytes for random access. It outlives the archive.
ac_region *ac_member_region(ac_archive *archive, int64_t index);

#endif
