#include "core/forecast/zarr_output.h"

#include <blosc.h>
#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/utf8.h"

enum { BLOSC_LEVEL = 2 };

typedef struct {
  const char *folder;
  const ac_contents *contents;
  int space_rank;
  bool compressed;
  FILE *consolidated; // .zmetadata, which has a copy of every other file of metadata
  int entries;
} writer;

static FILE *create(const writer *self, const char *name) {
  const char *path = ac_text("%s/%s", self->folder, name);
  if (!path) return NULL;
  FILE *stream = fopen(path, "wbe");
  return stream ? stream : ac_fail("%s", strerror(errno));
}

static bool close_stream(FILE *stream) {
  bool written = !ferror(stream);
  return (fclose(stream) == 0 && written) || ac_fail("%s", strerror(errno));
}

// Readers differ in the encoding that they expect, and units are not always UTF-8, so only ASCII is written.
static void put_json(FILE *stream, const char *json) {
  while (*json) {
    int32_t code = ac_utf8_next(&json);
    if (code < 0) code = 0xfffd;
    if (code < 0x80)
      fputc(code, stream);
    else if (code < 0x10000)
      fprintf(stream, "\\u%04x", (unsigned)code);
    else
      fprintf(stream, "\\u%04x\\u%04x", 0xd7c0 + ((unsigned)code >> 10), 0xdc00 + ((unsigned)code & 0x3ff));
  }
}

static bool write_metadata(writer *self, const char *name, const char *json) {
  const char *key = name && json ? ac_value_to_json(ac_value_string(name)) : NULL;
  FILE *stream = key ? create(self, name) : NULL;
  if (!stream) return false;
  fputs(self->entries++ ? ",\n" : "\n", self->consolidated);
  put_json(self->consolidated, key);
  fputs(": ", self->consolidated);
  put_json(self->consolidated, json);
  put_json(stream, json);
  fputc('\n', stream);
  return close_stream(stream);
}

// netCDF's readers give a list of one number as that number.
static ac_value *plain_attributes(const ac_value *attributes) {
  ac_value *plain = ac_value_table();
  for (int i = 0; i < attributes->count; i++) {
    const ac_value *item = attributes->items[i];
    plain = ac_value_set(plain, attributes->keys[i], item->kind == AC_LIST && item->count == 1 ? item->items[0] : item);
  }
  return plain;
}

static const char *describe_attributes(const ac_contents *contents, const ac_written_variable *variable) {
  ac_value *names = ac_value_list();
  for (int axis = 0; axis < variable->rank; axis++)
    names = ac_value_append(names, ac_value_string(contents->dimensions[variable->dimensions[axis]].name));
  return ac_value_to_json(ac_value_set(plain_attributes(variable->attributes), "_ARRAY_DIMENSIONS", names));
}

// The first `ones` of its sizes are given as 1.
static const char *describe_shape(const ac_contents *contents, const ac_written_variable *variable, int ones) {
  ac_value *sizes = ac_value_list();
  for (int axis = 0; axis < variable->rank; axis++)
    sizes = ac_value_append(sizes, ac_value_integer(axis < ones ? 1 : ac_contents_size(contents, variable, axis)));
  return ac_value_to_json(sizes);
}

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define NATIVE ">"
#else
#define NATIVE "<"
#endif

// xarray takes a fill value for the mark of missing values, so a variable that has none gets null.
static const char *describe_array(const writer *self, const ac_written_variable *variable) {
  static const char *const types[] = {[AC_WRITTEN_FRAMES] = NATIVE "f4",
                                      [AC_WRITTEN_DOUBLE] = NATIVE "f8",
                                      [AC_WRITTEN_INT] = NATIVE "i4",
                                      [AC_WRITTEN_INT64] = NATIVE "i8",
                                      [AC_WRITTEN_STRING] = "|O"};
  bool is_field = variable->type == AC_WRITTEN_FRAMES;
  const char *shape = describe_shape(self->contents, variable, 0);
  const char *chunks = describe_shape(self->contents, variable, is_field ? variable->rank - self->space_rank : 0);
  const char *compressor = "null";
  if (is_field && self->compressed)
    compressor = ac_text("{\"id\":\"blosc\",\"cname\":\"zstd\",\"clevel\":%d,\"shuffle\":%d,\"blocksize\":0}",
                         BLOSC_LEVEL, BLOSC_SHUFFLE);
  if (!shape || !chunks || !compressor) return NULL;
  return ac_text("{\"zarr_format\":2,\"shape\":%s,\"chunks\":%s,\"dtype\":\"%s\",\"order\":\"C\",\"fill_value\":%s,"
                 "\"compressor\":%s,\"filters\":%s}",
                 shape, chunks, types[variable->type], variable->has_missing ? "\"NaN\"" : "null", compressor,
                 variable->strings ? "[{\"id\":\"vlen-utf8\"}]" : "null");
}

static void put_length(FILE *stream, size_t length) {
  for (int byte = 0; byte < 4; byte++) fputc((int)(length >> 8 * byte & 0xff), stream);
}

static void put_strings(FILE *stream, const ac_value *strings) {
  put_length(stream, (size_t)strings->count);
  for (int i = 0; i < strings->count; i++) {
    put_length(stream, strlen(strings->items[i]->string));
    fputs(strings->items[i]->string, stream);
  }
}

static void put_numbers(FILE *stream, const ac_written_variable *variable, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    double number = ac_contents_number(variable, i);
    if (variable->type == AC_WRITTEN_INT)
      fwrite(&(int32_t){(int32_t)number}, sizeof(int32_t), 1, stream);
    else if (variable->type == AC_WRITTEN_INT64)
      fwrite(&(int64_t){(int64_t)number}, sizeof(int64_t), 1, stream);
    else
      fwrite(&number, sizeof number, 1, stream);
  }
}

// As one chunk.
static bool write_values(const writer *self, const ac_written_variable *variable) {
  const char *name = ac_zarr_output_chunk_path(variable->name, (int64_t[AC_CONTENTS_MAX_RANK]){0}, variable->rank);
  FILE *stream = name ? create(self, name) : NULL;
  if (!stream) return false;
  if (variable->strings)
    put_strings(stream, variable->strings);
  else
    put_numbers(stream, variable, ac_contents_count(self->contents, variable, 0));
  return close_stream(stream);
}

static bool write_variable(writer *self, const ac_written_variable *variable) {
  const char *name = variable->name, *folder = ac_text("%s/%s", self->folder, name);
  if (!folder || !ac_folder_make(folder)) return false;
  if (!write_metadata(self, ac_text("%s/.zarray", name), describe_array(self, variable))) return false;
  if (!write_metadata(self, ac_text("%s/.zattrs", name), describe_attributes(self->contents, variable))) return false;
  return variable->type == AC_WRITTEN_FRAMES || write_values(self, variable);
}

static bool write_group(writer *self) {
  if (!write_metadata(self, ".zgroup", "{\"zarr_format\":2}")) return false;
  if (!write_metadata(self, ".zattrs", ac_value_to_json(plain_attributes(self->contents->attributes)))) return false;
  for (const ac_written_variable *variable = self->contents->first; variable; variable = variable->next) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, write_variable(self, variable))) return false;
  }
  return true;
}

bool ac_zarr_output_write(const char *folder, const ac_contents *contents, int space_rank, bool compressed) {
  writer self = {.folder = folder, .contents = contents, .space_rank = space_rank, .compressed = compressed};
  self.consolidated = create(&self, ".zmetadata");
  if (!self.consolidated) return false;
  fputs("{\"zarr_consolidated_format\": 1, \"metadata\": {", self.consolidated);
  if (!write_group(&self)) {
    fclose(self.consolidated);
    return false;
  }
  fputs("\n}}\n", self.consolidated);
  return close_stream(self.consolidated);
}

const char *ac_zarr_output_chunk_path(const char *folder, const int64_t *indices, int rank) {
  char key[21 * AC_CONTENTS_MAX_RANK + 1] = "0";
  for (int axis = 0, length = 0; axis < rank; axis++)
    length += snprintf(key + length, sizeof key - (size_t)length, "%s%lld", axis ? "." : "", (long long)indices[axis]);
  return ac_text("%s/%s", folder, key);
}

bool ac_zarr_output_compress(const float *values, int64_t count, ac_stored_chunk *chunk) {
  size_t plain_bytes = (size_t)count * sizeof *values, room = plain_bytes + BLOSC_MAX_OVERHEAD;
  void *packed = ac_array_new((int64_t)room, 1);
  if (!packed) return false;
  int bytes =
      blosc_compress_ctx(BLOSC_LEVEL, BLOSC_SHUFFLE, sizeof *values, plain_bytes, values, packed, room, "zstd", 0, 1);
  if (bytes <= 0) return ac_fail("forecast.compress: Blosc failed with the code %d; use one that has zstd", bytes);
  *chunk = (ac_stored_chunk){.data = packed, .bytes = (size_t)bytes};
  return true;
}
