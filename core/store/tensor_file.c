// Chooses the format of a tensor file, and checks what every format asks of its arguments.
#include "core/store/tensor_file.h"

#include <string.h>

#include "core/base/hdf5.h"
#include "core/base/utf8.h"
#include "core/store/tensor_files/formats.h"
#include "core/store/tensor_files/torch.h"

// HDF5's signature may follow a user block of 512 bytes times a power of two, as in MATLAB's files.
static ac_value *read_zip(const char *path, const char *name) {
  ac_archive *archive = ac_archive_open(path);
  return !archive ? NULL : ac_archive_find_pickle(archive) ? ac_torch_read(archive, name) : ac_npz_read(archive, name);
}

static ac_value *read_by_content(const char *path, const char *name) {
  ac_input *input = ac_input_open(path);
  if (!input) return NULL;
  unsigned char start[9] = {0};
  size_t length = fread(start, 1, sizeof start, input->stream);
  ac_value *result = NULL;
  // Safetensors has no signature, and the length that it starts with can look like a zip's or a pickle's.
  if (memcmp(start, "\x93NUMPY", 6) == 0)
    result = ac_npy_read(input, name);
  else if (start[7] == 0 && start[8] == '{')
    result = ac_safetensors_read(input, name);
  else if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0)
    result = read_zip(path, name);
  else if (ac_hdf5_has_signature(input))
    return ac_hdf5_tensors_read(path, input->bytes, name);
  else if (ac_is_pickle(start))
    result = ac_refuse(AC_PICKLE_REFUSAL);
  else
    result = ac_refuse("it is %s; check the path, and " AC_IF_DAMAGED,
                       length ? "not an HDF5, safetensors, PyTorch, .npy or .npz file" : "empty");
  return result ? result : ac_explain("cannot read %s", path);
}

ac_value *ac_tensors_read(const char *path, const char *name) {
  if (!path) return NULL;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, read_by_content(path, name));
}

static const ac_value *read_metadata(const char *path) {
  ac_input *input = ac_input_open(path);
  if (!input) return NULL;
  unsigned char start[9] = {0};
  bool is_zip = fread(start, sizeof start, 1, input->stream) == 1 && memcmp(start, "PK\3\4", 4) == 0;
  if (!is_zip || (start[7] == 0 && start[8] == '{')) return ac_value_table();
  ac_archive *archive = ac_archive_open(path);
  if (archive && !ac_archive_find_pickle(archive)) return ac_value_table();
  const ac_value *metadata = archive ? ac_torch_metadata(archive) : NULL;
  return metadata ? metadata : ac_explain("cannot read %s", path);
}

const ac_value *ac_tensors_read_metadata(const char *path) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, read_metadata(path));
}

// An empty list passes, because Lua cannot tell it from an empty table.
static bool check_names(const ac_value *table, const char *what) {
  enum { LONGEST = 1024 }; // HDF5 keeps much longer names where no checksum covers them
  if (table->kind != AC_TABLE && (table->kind != AC_LIST || table->count))
    return ac_refuse("expected a table of named %s, got %s", what, ac_value_describe(table));
  for (int i = 0; i < table->count; i++)
    if (!*table->keys[i] || strlen(table->keys[i]) > LONGEST || !ac_utf8_is_valid(table->keys[i]))
      return ac_refuse("the name \"%.100s\" is not 1 to %d bytes of UTF-8; rename it", table->keys[i], LONGEST);
  return true;
}

static bool check_tensors(const ac_value *tensors) {
  if (!check_names(tensors, "tensors")) return false;
  for (int i = 0; i < tensors->count; i++)
    if (tensors->items[i]->kind != AC_TENSOR)
      return ac_refuse("\"%s\" is %s, not a tensor; give a flat table of tensors, with names like \"a/b\" for groups",
                       tensors->keys[i], ac_value_describe(tensors->items[i]));
  return true;
}

static bool check_attributes(const ac_value *attributes) {
  if (!check_names(attributes, "attributes")) return false;
  for (int i = 0; i < attributes->count; i++) {
    const ac_value *item = attributes->items[i];
    if (item->kind != AC_STRING && item->kind != AC_INTEGER && item->kind != AC_NUMBER)
      return ac_refuse("the attribute \"%s\" is %s; store it as a string or a number", attributes->keys[i],
                       ac_value_describe(item));
  }
  return true;
}

// A draft's own errors name the path already.
static bool finish(ac_draft *draft, bool written) {
  return written ? ac_draft_commit(draft) : ac_explain("cannot write %s", draft->path) != NULL;
}

bool ac_tensors_write_hdf5(const char *path, const ac_value *tensors, const ac_value *attributes) {
  if (!path || !tensors) return false;
  ac_scope scope = ac_scope_enter();
  if (!check_tensors(tensors) || (attributes && !check_attributes(attributes)))
    return ac_scope_finish(scope, ac_explain("cannot write %s", path));
  ac_draft *draft = ac_draft_open(path);
  return ac_scope_finish(scope, draft && finish(draft, ac_hdf5_tensors_write(draft, tensors, attributes)));
}

static bool write_hdf5(ac_draft *draft, const ac_value *tensors) { return ac_hdf5_tensors_write(draft, tensors, NULL); }

static const struct {
  const char *ending;
  bool (*write)(ac_draft *draft, const ac_value *tensors);
} writers[] = {
    {".h5", write_hdf5},    {".hdf5", write_hdf5},  {".safetensors", ac_safetensors_write},
    {".npy", ac_npy_write}, {".npz", ac_npz_write},
};

static bool write_by_ending(const char *path, const ac_value *tensors) {
  if (!check_tensors(tensors)) return ac_explain("cannot write %s", path);
  for (int i = 0; i < AC_COUNT(writers); i++) {
    if (!ac_path_ends_with(path, writers[i].ending)) continue;
    ac_draft *draft = ac_draft_open(path);
    return draft && finish(draft, writers[i].write(draft, tensors));
  }
  return ac_refuse("cannot write %s: its ending names no format for tensors; use one of %s", path,
                   ac_names_join(AC_NAMES(writers, AC_COUNT(writers))));
}

bool ac_tensors_write(const char *path, const ac_value *tensors) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, path && tensors && write_by_ending(path, tensors));
}
