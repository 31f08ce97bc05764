// Stores that are zips. libzip serves one thread at a time, so it is asked only where a stored member lies.
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>
#include <zlib.h>

#include "core/store/tensor_files/zip_archive.h"
#include "core/store/zarr/files.h"
#include "core/store/zarr/zarr.h"

// A checksum is of a whole member, which is too much to read for one chunk of a large shard.
enum { LARGEST_CHECKED = 1 << 26, LARGEST_INFLATED = 2000000000 };

typedef struct {
  const char *key;
  int64_t index, bytes;
  int64_t offset; // 0 until it is known
  uint32_t checksum;
  bool is_stored, is_checked;
} member;

typedef struct {
  ac_zarr_files files;
  const char *path;
  struct stat status;
  member *members; // by key
  int64_t count;
  ac_archive *archive; // NULL while it rests
  ac_zarr_owner inflated;
  pthread_mutex_t lock; // for the archive, and what is learnt of members
} zipped;

// The folder in the zip that is the store: "" or "era5.zarr/". NULL, without an error, if there is none.
static const char *find_root(const ac_archive *archive) {
  const char *best = NULL;
  int length = INT_MAX;
  for (zip_int64_t i = 0; length && i < zip_get_num_entries(archive->zip, 0); i++) {
    const char *name = zip_get_name(archive->zip, (zip_uint64_t)i, ZIP_FL_ENC_RAW);
    if (!name) continue;
    const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
    if (last - name >= length || !ac_zarr_marks_node(last)) continue;
    best = name;
    length = (int)(last - name);
  }
  return best ? ac_text("%.*s", length, best) : NULL;
}

bool ac_zarr_is_zip(const char *path) {
  ac_scope scope = ac_scope_enter();
  const ac_archive *archive = ac_archive_open(path);
  return ac_scope_finish(scope, archive && find_root(archive));
}

static int compare_keys(const void *a, const void *b) {
  return strcmp(((const member *)a)->key, ((const member *)b)->key);
}

static int compare_members(const void *a, const void *b) {
  int order = compare_keys(a, b);
  int64_t first = ((const member *)a)->index, second = ((const member *)b)->index;
  return order ? order : (first > second) - (first < second);
}

// Zarr's writers cannot replace a member, so they add another of its name, and the last one counts.
static void sort_members(zipped *self) {
  qsort(self->members, (size_t)self->count, sizeof *self->members, compare_members);
  int64_t kept = 0;
  for (int64_t i = 0; i < self->count; i++)
    if (i + 1 == self->count || compare_keys(&self->members[i], &self->members[i + 1]))
      self->members[kept++] = self->members[i];
  self->count = kept;
}

static bool index_members(zipped *self) {
  const char *root = find_root(self->archive);
  if (!root) return ac_refuse("the zip holds no zarr.json or .zgroup; " AC_ZARR_IF_DAMAGED);
  int64_t total = zip_get_num_entries(self->archive->zip, 0);
  self->members = ac_hold(self, ac_array_new(total, sizeof *self->members));
  if (!self->members) return false;
  size_t skipped = strlen(root);
  for (int64_t i = 0; i < total; i++) {
    zip_stat_t status;
    if (zip_stat_index(self->archive->zip, (zip_uint64_t)i, ZIP_FL_ENC_RAW, &status) != 0)
      return ac_refuse("%s; " AC_ZARR_IF_DAMAGED, zip_strerror(self->archive->zip));
    bool is_stored = status.comp_method == ZIP_CM_STORE;
    if (strncmp(status.name, root, skipped) != 0) {
      if (!ac_path_ends_with(status.name, "/.zgroup") && !ac_path_ends_with(status.name, "/zarr.json")) continue;
      return ac_refuse("the zip holds more than the store %s, such as %s; unpack it", root, status.name);
    }
    if (status.encryption_method != ZIP_EM_NONE || (!is_stored && status.comp_method != ZIP_CM_DEFLATE))
      return ac_refuse("%s is encrypted, or neither stored nor deflated; unpack the zip", status.name);
    if (status.size > (is_stored ? (zip_uint64_t)self->status.st_size : LARGEST_INFLATED))
      return ac_refuse("%s claims %s, and a deflated member may have 2 GB; unpack the zip", status.name,
                       ac_phrase_bytes((double)status.size));
    const char *key = ac_hold(self, ac_text("%s", status.name + skipped));
    if (!key) return false;
    self->members[self->count++] =
        (member){.key = key, .index = i, .bytes = (int64_t)status.size, .checksum = status.crc, .is_stored = is_stored};
  }
  sort_members(self);
  return true;
}

static bool wake(zipped *self) {
  if (self->archive) return true;
  struct stat now;
  if (stat(self->path, &now) != 0 || now.st_size != self->status.st_size || now.st_mtime != self->status.st_mtime)
    return ac_fail("the zip was changed or removed while it was in use; run the command again");
  return ac_assign(&self->archive, ac_archive_open(self->path));
}

static bool inflate_member(zipped *self, const member *wanted, ac_zarr_file *file) {
  ac_zarr_key key = {.owner = &self->inflated, .chunk = wanted->index};
  file->entry = ac_zarr_cache_find(key);
  if (!file->entry) {
    ac_member *stream = ac_member_open(self->archive, wanted->index);
    file->entry = stream ? ac_zarr_entry_new(wanted->bytes) : NULL;
    if (!file->entry || !stream->source.read(stream->source.context, file->entry->data, wanted->bytes) ||
        !ac_member_finish(stream))
      return false;
    ac_zarr_cache_keep(file->entry, key);
  }
  file->memory = file->entry->data;
  return true;
}

static bool locate_member(zipped *self, member *wanted, ac_zarr_file *file) {
  if (!wanted->offset) {
    const ac_region *region = ac_member_region(self->archive, wanted->index);
    if (!region) return false;
    wanted->offset = region->offset;
  }
  file->descriptor = fileno(self->archive->stream);
  file->offset = wanted->offset;
  return true;
}

static bool check_member(const member *wanted, const ac_zarr_file *file) {
  unsigned char piece[1 << 15];
  uLong checksum = 0;
  for (int64_t at = 0; at < file->bytes; at += (int64_t)sizeof piece) {
    int64_t bytes = AC_MIN((int64_t)sizeof piece, file->bytes - at);
    if (!ac_zarr_file_read(file, at, bytes, piece)) return false;
    checksum = crc32(checksum, piece, (uInt)bytes);
  }
  return checksum == wanted->checksum || ac_refuse("its checksum in the zip does not match; " AC_ZARR_IF_DAMAGED);
}

static bool open_in_zip(ac_zarr_files *files, const char *key, ac_zarr_file *file) {
  zipped *self = (zipped *)files;
  *file = (ac_zarr_file){0};
  member *wanted = bsearch(&(member){.key = key}, self->members, (size_t)self->count, sizeof *wanted, compare_keys);
  if (!wanted) return true;
  *file = (ac_zarr_file){.is_present = true, .bytes = wanted->bytes};
  pthread_mutex_lock(&self->lock);
  ac_scope scope = ac_scope_enter();
  bool ok = wake(self) && (wanted->is_stored ? locate_member(self, wanted, file) : inflate_member(self, wanted, file));
  ac_scope_leave(scope);
  bool needs_check = wanted->is_stored && !wanted->is_checked && wanted->bytes <= LARGEST_CHECKED;
  pthread_mutex_unlock(&self->lock);
  if (ok && needs_check) {
    ok = check_member(wanted, file);
    pthread_mutex_lock(&self->lock);
    wanted->is_checked = ok;
    pthread_mutex_unlock(&self->lock);
  }
  if (!ok) ac_zarr_file_close(file);
  return ok;
}

static ac_value *list_zip(ac_zarr_files *files, const char *group) {
  const zipped *self = (zipped *)files;
  size_t skipped = strlen(group);
  ac_value *names = ac_value_list();
  for (int64_t i = 0; names && i < self->count; i++) {
    const char *key = self->members[i].key;
    const char *slash = strncmp(key, group, skipped) == 0 ? strchr(key + skipped, '/') : NULL;
    if (!slash || key[skipped] == '.' || slash == key + skipped) continue;
    bool is_listed = i && strncmp(self->members[i - 1].key, key, (size_t)(slash + 1 - key)) == 0;
    if (!is_listed)
      names = ac_value_append(names, ac_value_string(ac_text("%.*s", (int)(slash - key - skipped), key + skipped)));
  }
  return names;
}

static void rest(ac_zarr_files *files) {
  zipped *self = (zipped *)files;
  ac_assign(&self->archive, NULL);
  ac_zarr_cache_forget(&self->inflated);
}

static void destroy(void *object) {
  rest(object);
  pthread_mutex_destroy(&((zipped *)object)->lock);
}

ac_zarr_files *ac_zarr_zip_open(const char *path) {
  const ac_archive *archive = ac_archive_open(path);
  zipped *self = archive ? ac_object_new(sizeof *self, destroy) : NULL;
  if (!self) return NULL;
  pthread_mutex_init(&self->lock, NULL);
  self->files = (ac_zarr_files){.open = open_in_zip, .list = list_zip, .rest = rest};
  ac_assign(&self->archive, archive);
  char absolute[PATH_MAX];
  if (!realpath(path, absolute) || fstat(fileno(archive->stream), &self->status) != 0)
    return ac_fail("the zip was removed while it was in use; run the command again");
  self->path = ac_hold(self, ac_text("%s", absolute));
  return self->path && index_members(self) ? &self->files : NULL;
}
