#include "core/store/tensor_files/torch.h"

#include <string.h>
#include <zip.h>

#include "core/store/tensor_files/formats.h"

static int64_t find_member(const ac_torch_file *file, const char *prefix, const char *name) {
  return zip_name_locate(file->archive->zip, ac_phrase("%s%s%s", file->folder, prefix, name), 0);
}

// With a zero after it.
static const char *read_member(const ac_torch_file *file, int64_t index, int64_t *bytes) {
  ac_member *member = ac_member_open(file->archive, index);
  if (!member) return NULL;
  if ((*bytes = member->bytes) > AC_LONGEST_PICKLE)
    return ac_refuse("its pickle takes %s, above the limit of %s; save arrays as tensors",
                     ac_phrase_bytes((double)*bytes), ac_phrase_bytes(AC_LONGEST_PICKLE));
  char *text = ac_array_new(*bytes + 1, 1);
  bool read = text && member->source.read(member->source.context, text, *bytes);
  return read && (!member->has_checksum || ac_member_finish(member)) ? text : NULL;
}

static ac_torch_file *open_file(ac_archive *archive) {
  ac_torch_file *file = ac_object_new(sizeof *file, NULL);
  const char *pickle = ac_archive_find_pickle(archive);
  if (!file || !(file->archive = ac_hold(file, archive)) ||
      !(file->folder = ac_hold(file, ac_text("%.*s", (int)strcspn(pickle, "/") + 1, pickle))))
    return NULL;
  int64_t bytes = 0, index = find_member(file, "", "byteorder");
  const char *order = index < 0 ? "little" : read_member(file, index, &bytes);
  if (!order) return NULL;
  file->big_endian = strcmp(order, "big") == 0;
  if (!file->big_endian && strcmp(order, "little") != 0)
    return ac_refuse("its byte order is neither little nor big; " AC_IF_DAMAGED);
  pickle = read_member(file, find_member(file, "", "data.pkl"), &bytes);
  return pickle && (file->contents = ac_hold(file, ac_pickle_tensors(pickle, bytes))) ? file : NULL;
}

ac_torch_file *ac_torch_open(ac_archive *archive) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, open_file(archive));
}

const ac_value *ac_torch_metadata(ac_archive *archive) {
  const ac_torch_file *file = ac_torch_open(archive);
  int64_t bytes = 0;
  const char *pickle = file ? read_member(file, find_member(file, "", "data.pkl"), &bytes) : NULL;
  return pickle ? ac_pickle_metadata(pickle, bytes) : NULL;
}

// The index of its storage's member, or -1.
static int64_t locate(const ac_torch_file *file, const ac_pickled_tensor *tensor, ac_strided *array) {
  int64_t index = find_member(file, "data/", tensor->storage);
  if (index < 0) return ac_error_set(AC_REFUSED, "its storage is not in the file; " AC_IF_DAMAGED), -1;
  *array = (ac_strided){.region = ac_member_region(file->archive, index),
                        .dtype = tensor->dtype,
                        .big_endian = file->big_endian,
                        .shape = tensor->shape,
                        .offset = tensor->offset * (int64_t)ac_dtype_bytes(tensor->dtype)};
  memcpy(array->strides, tensor->strides, sizeof array->strides);
  if (!array->region) return -1;
  if (array->region->bytes >= tensor->storage_bytes) return index;
  ac_error_set(AC_REFUSED, "its storage has %lld bytes, but should have %lld; " AC_IF_DAMAGED,
               (long long)array->region->bytes, (long long)tensor->storage_bytes);
  return -1;
}

static void *refuse_other(const ac_torch_file *file, const char *name) {
  const char *other = ac_get_string(file->contents->others, name);
  if (!other) return ac_entries_refuse_name(file->contents->names, name);
  return ac_refuse("\"%s\" is %s, which cannot be read; save it as a plain tensor, with torch.tensor(...)", name,
                   other);
}

bool ac_torch_locate(const ac_torch_file *file, const char *name, ac_strided *array) {
  const ac_value *entry = ac_value_get(file->contents->names, name);
  return entry ? locate(file, &file->contents->tensors[entry->integer], array) >= 0 : refuse_other(file, name) != NULL;
}

typedef struct {
  const ac_torch_file *file;
  bool *verified; // by member
  double room;    // in bytes: views can repeat a small storage without end
} reading;

static ac_tensor *read_tensor(void *context, const ac_value *entry) {
  reading *self = context;
  ac_strided array;
  int64_t index = locate(self->file, &self->file->contents->tensors[entry->integer], &array);
  if (index < 0) return NULL;
  if (!self->verified[index]) self->room += 16 * (double)array.region->bytes;
  if ((self->room -= (double)ac_shape_count(array.shape) * (double)ac_dtype_bytes(array.dtype)) < 0)
    return ac_refuse("its shape %s repeats far more elements than the file holds; save it before expanding it",
                     ac_shape_text(array.shape));
  if (!self->verified[index] && !(self->verified[index] = ac_member_verify(self->file->archive, index))) return NULL;
  return ac_strided_tensor(&array);
}

ac_value *ac_torch_read(ac_archive *archive, const char *name) {
  reading self = {ac_torch_open(archive), ac_array_new(zip_get_num_entries(archive->zip, 0), sizeof(bool)), 1e9};
  if (!self.file || !self.verified) return NULL;
  const ac_value *names = self.file->contents->names, *bare = ac_value_get(names, "");
  if (bare && name) return ac_refuse("it holds one tensor with no name; read it without the name \"%s\"", name);
  if (bare) return ac_value_tensor(read_tensor(&self, bare));
  const char *prefix = name ? ac_phrase("%s/", name) : "";
  bool found = !name || ac_value_get(names, name) || !ac_value_get(self.file->contents->others, name);
  for (int i = 0; !found && i < names->count; i++) found = strncmp(names->keys[i], prefix, strlen(prefix)) == 0;
  return found ? ac_entries_select(names, name, read_tensor, &self) : refuse_other(self.file, name);
}
