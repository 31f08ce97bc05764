// The files of a Zarr store by their keys, such as "t/.zarray" or "t/c/0/1", wherever they lie.
#ifndef AC_STORE_ZARR_FILES_H
#define AC_STORE_ZARR_FILES_H

#include "core/base/value.h"
#include "core/store/zarr/cache.h"

// The remedy that ends a refusal.
#define AC_ZARR_IF_DAMAGED "if the store is damaged or still being written, copy or make it again"

// An open file. It is all zeros if the key is absent.
typedef struct {
  bool is_present;
  int64_t bytes;
  const char *memory; // or else the bytes lie at `offset` in `descriptor`
  int descriptor;
  int64_t offset;
  bool owns_descriptor;
  ac_zarr_entry *entry; // that holds `memory`, if one does
} ac_zarr_file;

// An object.
typedef struct ac_zarr_files {
  // Several threads may call it at once. An absent key is no failure.
  bool (*open)(struct ac_zarr_files *files, const char *key, ac_zarr_file *file);
  // The names of the folders in a group, whose key is "" or ends with a slash.
  ac_value *(*list)(struct ac_zarr_files *files, const char *group);
  // Closes whatever is open, until it is next needed. Optional.
  void (*rest)(struct ac_zarr_files *files);
} ac_zarr_files;

ac_zarr_files *ac_zarr_folder_open(const char *path);
ac_zarr_files *ac_zarr_zip_open(const char *path);
// Whether a file of this name makes its folder a group or an array.
bool ac_zarr_marks_node(const char *name);

// Refuses a range that the file does not have.
bool ac_zarr_file_read(const ac_zarr_file *file, int64_t at, int64_t bytes, void *to);
void ac_zarr_file_close(ac_zarr_file *file);

#endif
