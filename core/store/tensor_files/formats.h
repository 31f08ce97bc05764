// The formats behind core/store/tensor_file.h. Arguments are checked already, and temporaries go to the caller's scope.
// The caller puts the path in front of errors, except those of reading HDF5. Writers fill an open draft, which the
// caller commits.
#ifndef AC_STORE_TENSOR_FILES_FORMATS_H
#define AC_STORE_TENSOR_FILES_FORMATS_H

#include "core/base/file.h"
#include "core/store/tensor_files/elements.h"
#include "core/store/tensor_files/zip_archive.h"

#define AC_NEEDS_ROOM "check that the folder is writable and has room"

ac_value *ac_hdf5_tensors_read(const char *path, int64_t file_bytes, const char *name);
bool ac_hdf5_tensors_write(ac_draft *draft, const ac_value *tensors, const ac_value *attributes);

ac_value *ac_safetensors_read(ac_input *input, const char *name);
bool ac_safetensors_write(ac_draft *draft, const ac_value *tensors);

ac_value *ac_npy_read(ac_input *input, const char *name);
bool ac_npy_write(ac_draft *draft, const ac_value *tensors);

// A table from each array's name to its member's index.
ac_value *ac_npz_list(const ac_archive *archive, bool log_others);
ac_value *ac_npz_read(ac_archive *archive, const char *name);
bool ac_npz_write(ac_draft *draft, const ac_value *tensors);

// What ac_tensors_read gives for `name`, from a format whose names are flat (select.c). `entries` is a table of the
// file's tensors, each in the form that `read` takes.
typedef ac_tensor *(*ac_entry_reader)(void *file, const ac_value *entry);
ac_value *ac_entries_select(const ac_value *entries, const char *name, ac_entry_reader read, void *file);
// Refuses a name that is not among the keys of `entries`, with the nearest that are.
void *ac_entries_refuse_name(const ac_value *entries, const char *name);

#endif
