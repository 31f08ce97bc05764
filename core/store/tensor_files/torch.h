// Files of torch.save: a zip with a pickle, and a member for each storage. Errors do not name the file.
#ifndef AC_STORE_TENSOR_FILES_TORCH_H
#define AC_STORE_TENSOR_FILES_TORCH_H

#include "core/store/tensor_files/pickle.h"
#include "core/store/tensor_files/strided.h"
#include "core/store/tensor_files/zip_archive.h"

// An object.
typedef struct {
  ac_archive *archive;
  const char *folder; // with its slash
  bool big_endian;
  const ac_pickled *contents;
} ac_torch_file;

// Whether a file that starts with these two bytes is a bare pickle, which AC_PICKLE_REFUSAL answers.
static inline bool ac_is_pickle(const unsigned char *head) { return head[0] == 0x80 && head[1] >= 2 && head[1] <= 5; }
#define AC_PICKLE_REFUSAL                                                                                              \
  "it is a bare pickle, as PyTorch wrote before version 1.6, and pickled code is never run; load it in Python and "    \
  "save it again with torch.save"

// For an archive in which ac_archive_find_pickle finds one.
ac_torch_file *ac_torch_open(ac_archive *archive);
// Where the tensor of that name lies. Refuses any other value, saying what it is.
bool ac_torch_locate(const ac_torch_file *file, const char *name, ac_strided *array);
// What ac_pickle_metadata gives.
const ac_value *ac_torch_metadata(ac_archive *archive);
// What ac_tensors_read gives.
ac_value *ac_torch_read(ac_archive *archive, const char *name);

#endif
