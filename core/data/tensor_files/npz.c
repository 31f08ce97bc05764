// An .npz file: a zip of <name>.npy members, through libzip.
#include <string.h>
#include <time.h>
#include <zip.h>

#include "core/base/log.h"
#include "core/data/tensor_files/formats.h"
#include "core/data/tensor_files/npy.h"

typedef struct {
  zip_t *zip;
  int64_t file_bytes;
} archive;

static void destroy_archive(void *object) {
  archive *file = object;
  if (file->zip) zip_discard(file->zip);
}

static archive *open_archive(const char *path, int flags) {
  archive *file = ac_object_new(sizeof *file, destroy_archive);
  int code = 0;
  if (!file || (file->zip = zip_open(path, flags, &code))) return file;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  if (flags & ZIP_RDONLY)
    ac_error_set(AC_REFUSED, "its zip directory is unreadable (%s); " AC_IF_DAMAGED, zip_error_strerror(&error));
  else
    ac_error_set(AC_FAILED, "%s; " AC_NEEDS_ROOM, zip_error_strerror(&error));
  zip_error_fini(&error);
  return NULL;
}

static void *unreadable(const char *cause) { return ac_refuse("%s; " AC_IF_DAMAGED, cause); }

static bool read_member(void *member, void *to, int64_t bytes) {
  for (char *at = to; bytes;) {
    // libzip hands the length to zlib, which counts in 32 bits.
    zip_int64_t got = zip_fread(member, at, (zip_uint64_t)AC_MIN(bytes, 1 << 30));
    if (got <= 0) return unreadable(got ? zip_file_strerror(member) : "it is cut short");
    at += got;
    bytes -= got;
  }
  return true;
}

// libzip compares the CRC only when a read reaches the end.
static bool check_end(zip_file_t *member) {
  char extra = 0;
  zip_int64_t got = zip_fread(member, &extra, 1);
  return !got || unreadable(got < 0 ? zip_file_strerror(member) : "it is longer than the zip directory says");
}

static bool check_member(const zip_stat_t *status, int64_t file_bytes) {
  enum { BEST_DEFLATION = 1032 };
  bool stored = status->comp_method == ZIP_CM_STORE;
  if (status->encryption_method != ZIP_EM_NONE || (!stored && status->comp_method != ZIP_CM_DEFLATE))
    return ac_refuse("it is encrypted, or neither stored nor deflated; save it with numpy.savez or savez_compressed");
  return (status->comp_size <= (zip_uint64_t)file_bytes &&
          status->size <= status->comp_size * (stored ? 1 : BEST_DEFLATION)) ||
         unreadable(ac_phrase("it claims %s, more than the file can hold",
                              ac_phrase_bytes((double)AC_MAX(status->size, status->comp_size))));
}

static ac_tensor *read_tensor(void *context, const ac_value *entry) {
  const archive *file = context;
  zip_uint64_t index = (zip_uint64_t)entry->integer;
  zip_stat_t status;
  if (zip_stat_index(file->zip, index, 0, &status) != 0) return unreadable(zip_strerror(file->zip));
  if (!check_member(&status, file->file_bytes)) return NULL;
  zip_file_t *member = zip_fopen_index(file->zip, index, 0);
  if (!member) return unreadable(zip_strerror(file->zip));
  ac_tensor *x = ac_npy_tensor_read((ac_byte_source){read_member, member}, (int64_t)status.size);
  if (x && !check_end(member)) x = NULL;
  zip_fclose(member);
  return x;
}

// A table from each array's name to its member's index.
static ac_value *list_arrays(zip_t *zip, const char *path, bool log_others) {
  ac_value *entries = ac_value_table();
  const char *other = NULL;
  for (zip_int64_t i = 0; entries && i < zip_get_num_entries(zip, 0); i++) {
    const char *member = zip_get_name(zip, (zip_uint64_t)i, 0);
    if (!member) return unreadable(zip_strerror(zip));
    if (ac_path_ends_with(member, "/data.pkl")) return ac_refuse(AC_PICKLE_REFUSAL);
    if (ac_path_ends_with(member, ".npy")) {
      const char *name = ac_text("%.*s", (int)strlen(member) - 4, member);
      if (name && ac_value_get(entries, name)) return unreadable(ac_phrase("it has two members named %s", member));
      entries = ac_value_set(entries, name, ac_value_integer(i));
    } else if (!ac_path_ends_with(member, "/")) {
      other = member;
      if (log_others) ac_log("%s: skipping \"%s\": it is not a .npy member", path, member);
    }
  }
  if (entries && !entries->count && other)
    return ac_refuse("it is a zip of files such as %s, with no .npy among them; unpack it first", other);
  return entries;
}

ac_value *ac_npz_read(const char *path, int64_t file_bytes, const char *name) {
  archive *file = open_archive(path, ZIP_RDONLY);
  if (!file) return NULL;
  file->file_bytes = file_bytes;
  const ac_value *entries = list_arrays(file->zip, path, !name);
  return entries ? ac_entries_select(entries, name, read_tensor, file) : NULL;
}

static bool cannot_write(zip_t *zip) { return ac_fail("%s; " AC_NEEDS_ROOM, zip_strerror(zip)); }

// The header and the elements stay with the scope, since libzip reads them only when the archive is closed.
static bool add_member(zip_t *zip, const char *name, const ac_tensor *x) {
  int64_t header_bytes = 0;
  const char *header = ac_npy_header_make(x, &header_bytes), *member = ac_text("%s.npy", name);
  const void *data = header && member ? ac_to_host(x, x->dtype) : NULL;
  if (!data) return ac_explain("\"%s\"", name);
  zip_buffer_fragment_t parts[] = {{(zip_uint8_t *)header, (zip_uint64_t)header_bytes},
                                   {(zip_uint8_t *)data, ac_tensor_bytes(x)}};
  zip_source_t *source = zip_source_buffer_fragment(zip, parts, ac_tensor_count(x) ? 2 : 1, 0);
  zip_int64_t index = source ? zip_file_add(zip, member, source, ZIP_FL_ENC_UTF_8) : -1;
  if (index < 0) {
    zip_source_free(source);
    return cannot_write(zip);
  }
  // A fixed date, in the local time that zip files use, makes equal tensors give equal bytes.
  time_t date = mktime(&(struct tm){.tm_year = 80, .tm_mday = 2, .tm_isdst = -1});
  return (zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_mtime(zip, (zip_uint64_t)index, date, 0) == 0) ||
         cannot_write(zip);
}

bool ac_npz_write(ac_draft *draft, const ac_value *tensors) {
  if (!tensors->count) { // libzip deletes an archive with no members, which is only this closing record
    static const char closing_record[22] = "PK\5\6";
    fwrite(closing_record, sizeof closing_record, 1, draft->stream);
    return true;
  }
  archive *file = open_archive(draft->temporary, ZIP_CREATE | ZIP_TRUNCATE);
  if (!file) return false;
  for (int i = 0; i < tensors->count; i++)
    if (!add_member(file->zip, tensors->keys[i], tensors->items[i]->object)) return false;
  if (zip_close(file->zip) != 0) return cannot_write(file->zip);
  file->zip = NULL;
  return true;
}
