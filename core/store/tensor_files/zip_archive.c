#include "core/store/tensor_files/zip_archive.h"

#include <string.h>
#include <zip.h>

#include "core/store/tensor_files/formats.h"

static void *unreadable(const char *cause) { return ac_refuse("%s; " AC_IF_DAMAGED, cause); }

static void destroy_archive(void *object) {
  ac_archive *archive = object;
  if (archive->zip) zip_discard(archive->zip);
}

ac_archive *ac_archive_open(const char *path) {
  ac_input *input = ac_input_open(path);
  ac_archive *archive = input ? ac_object_new(sizeof *archive, destroy_archive) : NULL;
  if (!archive || !(archive->path = ac_hold(archive, ac_text("%s", path)))) return NULL;
  archive->stream = input->stream;
  archive->file_bytes = input->bytes;
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_filep_create(input->stream, 0, input->bytes, &error);
  if (source) input->stream = NULL; // the source closes it
  if (!source || !(archive->zip = zip_open_from_source(source, ZIP_RDONLY, &error))) {
    ac_error_set(AC_REFUSED, "its zip directory is missing or unreadable (%s); " AC_IF_DAMAGED,
                 zip_error_strerror(&error));
    zip_source_free(source);
  }
  zip_error_fini(&error);
  return archive->zip ? archive : NULL;
}

ac_archive *ac_archive_create(const char *path) {
  ac_archive *archive = ac_object_new(sizeof *archive, destroy_archive);
  int code = 0;
  if (!archive || (archive->zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, &code))) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  ac_error_set(AC_FAILED, "%s; " AC_NEEDS_ROOM, zip_error_strerror(&error));
  zip_error_fini(&error);
  return NULL;
}

const char *ac_archive_find_pickle(const ac_archive *archive) {
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++) {
    const char *name = zip_get_name(archive->zip, (zip_uint64_t)i, 0), *slash = name ? strchr(name, '/') : NULL;
    if (slash && strcmp(slash, "/data.pkl") == 0) return name;
  }
  return NULL;
}

static bool read_member(void *file, void *to, int64_t bytes) {
  for (char *at = to; bytes;) {
    // libzip hands the length to zlib, which counts in 32 bits.
    zip_int64_t got = zip_fread(file, at, (zip_uint64_t)AC_MIN(bytes, 1 << 30));
    if (got <= 0) return unreadable(got ? zip_file_strerror(file) : "it is cut short");
    at += got;
    bytes -= got;
  }
  return true;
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

static void destroy_member(void *object) {
  ac_member *member = object;
  if (member->file) zip_fclose(member->file);
}

ac_member *ac_member_open(ac_archive *archive, int64_t index) {
  zip_stat_t status;
  if (zip_stat_index(archive->zip, (zip_uint64_t)index, 0, &status) != 0) return unreadable(zip_strerror(archive->zip));
  ac_member *member = check_member(&status, archive->file_bytes) ? ac_object_new(sizeof *member, destroy_member) : NULL;
  if (!member || !ac_hold(member, archive)) return NULL;
  zip_file_t *file = zip_fopen_index(archive->zip, (zip_uint64_t)index, 0);
  *member = (ac_member){.source = {read_member, file},
                        .bytes = (int64_t)status.size,
                        .deflated = status.comp_method != ZIP_CM_STORE,
                        .has_checksum = status.crc != 0,
                        .file = file};
  return file ? member : unreadable(zip_strerror(archive->zip));
}

// libzip compares the CRC only when a read reaches the end.
bool ac_member_finish(ac_member *member) {
  char extra = 0;
  zip_int64_t got = zip_fread(member->file, &extra, 1);
  return !got || unreadable(got < 0 ? zip_file_strerror(member->file) : "it is longer than the zip directory says");
}

// `to` may be NULL.
static bool copy_member(ac_member *member, const ac_region *to) {
  int64_t block = AC_MIN(member->bytes, 1 << 20);
  char *buffer = ac_array_new(block, 1);
  for (int64_t at = 0; buffer && at < member->bytes; at += block) {
    int64_t bytes = AC_MIN(block, member->bytes - at);
    if (!read_member(member->file, buffer, bytes) || (to && !ac_region_write(to, at, buffer, bytes))) return false;
  }
  return buffer && ac_member_finish(member);
}

bool ac_member_verify(ac_archive *archive, int64_t index) {
  ac_scope scope = ac_scope_enter();
  ac_member *member = ac_member_open(archive, index);
  // PyTorch can be told to leave the checksums out.
  return ac_scope_finish(scope, member && (!member->has_checksum || copy_member(member, NULL)));
}

static bool inflate_member(const ac_region *region, const ac_region *to) {
  ac_scope scope = ac_scope_enter();
  ac_archive *archive = ac_archive_open(region->path);
  ac_member *member = archive ? ac_member_open(archive, region->member) : NULL;
  return ac_scope_finish(scope, member && (member->bytes == to->bytes ? copy_member(member, to)
                                                                      : unreadable("it changed while in use") != NULL));
}

static ac_region *locate_member(ac_archive *archive, int64_t index) {
  ac_member *member = ac_member_open(archive, index);
  ac_region *region = member ? ac_region_new(archive->path, 0, member->bytes) : NULL;
  if (!region || !member->bytes) return region;
  if (member->deflated) {
    region->unpack = inflate_member;
    region->member = index;
    return region;
  }
  // libzip does not tell where a member lies, but reading its first bytes leaves the stream just after them.
  char first[32], again[sizeof first];
  int64_t count = AC_MIN(member->bytes, (int64_t)sizeof first);
  if (!read_member(member->file, first, count)) return NULL;
  region->offset = ftello(archive->stream) - count;
  if (region->offset < 0 || region->offset + region->bytes > archive->file_bytes) return unreadable("it is cut short");
  if (!ac_region_read(region, fileno(archive->stream), 0, again, count)) return NULL;
  return memcmp(first, again, (size_t)count) == 0 ? region : ac_fail("libzip read ahead; unpack the file with unzip");
}

ac_region *ac_member_region(ac_archive *archive, int64_t index) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, locate_member(archive, index));
}
