// An .npz file: a zip of <name>.npy members, through libzip.
#include <string.h>
#include <time.h>
#include <zip.h>

#include "core/base/log.h"
#include "core/store/tensor_files/formats.h"
#include "core/store/tensor_files/npy.h"

static void *unreadable(const char *cause) { return ac_refuse("%s; " AC_IF_DAMAGED, cause); }

static ac_tensor *read_tensor(void *archive, const ac_value *entry) {
  ac_member *member = ac_member_open(archive, entry->integer);
  ac_tensor *x = member ? ac_npy_tensor_read(member->source, member->bytes) : NULL;
  return x && ac_member_finish(member) ? x : NULL;
}

ac_value *ac_npz_list(const ac_archive *archive, bool log_others) {
  zip_t *zip = archive->zip;
  ac_value *entries = ac_value_table();
  const char *other = NULL;
  for (zip_int64_t i = 0; entries && i < zip_get_num_entries(zip, 0); i++) {
    const char *member = zip_get_name(zip, (zip_uint64_t)i, 0);
    if (!member) return unreadable(zip_strerror(zip));
    if (ac_path_ends_with(member, ".npy")) {
      const char *name = ac_text("%.*s", (int)strlen(member) - 4, member);
      if (name && ac_value_get(entries, name)) return unreadable(ac_phrase("it has two members named %s", member));
      entries = ac_value_set(entries, name, ac_value_integer(i));
    } else if (!ac_path_ends_with(member, "/")) {
      other = member;
      if (log_others) ac_log("%s: skipping \"%s\": it is not a .npy member", archive->path, member);
    }
  }
  if (entries && !entries->count && other)
    return ac_refuse("it is a zip of files such as %s, with no .npy among them; unpack it first", other);
  return entries;
}

ac_value *ac_npz_read(ac_archive *archive, const char *name) {
  const ac_value *entries = ac_npz_list(archive, !name);
  return entries ? ac_entries_select(entries, name, read_tensor, archive) : NULL;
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
  ac_archive *file = ac_archive_create(draft->temporary);
  if (!file) return false;
  for (int i = 0; i < tensors->count; i++)
    if (!add_member(file->zip, tensors->keys[i], tensors->items[i]->object)) return false;
  if (zip_close(file->zip) != 0) return cannot_write(file->zip);
  file->zip = NULL;
  return true;
}
