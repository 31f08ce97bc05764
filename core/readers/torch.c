// The reader of PyTorch files as data.
#include "core/store/tensor_files/torch.h"

#include <string.h>

#include "core/readers/reader.h"

typedef struct {
  ac_container container;
  const ac_torch_file *file;
} torch_container;

static ac_stored_array *open_array(ac_container *container, const char *name) {
  ac_strided array;
  return ac_torch_locate(((torch_container *)container)->file, name, &array) ? ac_strided_array_new(name, &array)
                                                                             : NULL;
}

// What stands where an array is expected is listed too, so that it is refused by name and not passed over.
static ac_value *list_names(const ac_pickled *contents) {
  static const char *const expected[] = {"data", "constant_fields", "constant_scalars"};
  ac_value *names = ac_value_list();
  for (int i = 0; i < contents->names->count; i++)
    names = ac_value_append(names, ac_value_string(contents->names->keys[i]));
  for (int i = 0; i < contents->others->count; i++) {
    const char *name = contents->others->keys[i], *what = contents->others->items[i]->string;
    bool wanted = !contents->names->count || ac_names_find(AC_NAMES(expected, AC_COUNT(expected)), name) >= 0;
    if (wanted && strcmp(what, "None") != 0 && strcmp(what, "a dictionary") != 0)
      names = ac_value_append(names, ac_value_string(name));
  }
  return names;
}

static bool starts_as_pickle(const char *path) {
  const ac_input *input = ac_input_open(path);
  unsigned char head[2];
  return input && fread(head, sizeof head, 1, input->stream) == 1 && ac_is_pickle(head);
}

static ac_container *open_container(const char *path) {
  ac_archive *archive = starts_as_pickle(path) ? ac_refuse(AC_PICKLE_REFUSAL) : ac_archive_open(path);
  torch_container *self = archive ? ac_object_new(sizeof *self, NULL) : NULL;
  if (!self || !(self->file = ac_hold(self, ac_torch_open(archive)))) return ac_explain("%s", path);
  self->container = (ac_container){.names = ac_hold(self, list_names(self->file->contents)), .open = open_array};
  return self->container.names ? &self->container : NULL;
}

static ac_source *open_files(const ac_value *files, const ac_request *request) {
  return ac_array_source_open(files, request, open_container);
}

// Files from before the zip, and zips that are damaged, are taken so as to be refused with the cause.
static ac_match recognise(const ac_probe *probe) {
  static const char legacy_number[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  if (ac_is_pickle(probe->head))
    return memcmp(probe->head + 2, legacy_number, sizeof legacy_number - 1) == 0 ? AC_MATCH_EXACT : AC_MATCH_NONE;
  if (memcmp(probe->head, "PK\3\4", 4) != 0) return AC_MATCH_NONE;
  const ac_archive *archive = ac_archive_open(probe->path);
  if (!archive) return ac_path_ends_with(probe->path, ".npz") ? AC_MATCH_NONE : AC_MATCH_CONTAINER;
  return ac_archive_find_pickle(archive) ? AC_MATCH_EXACT : AC_MATCH_NONE;
}

static const ac_reader torch = {.component = {.name = "pt", .kind = "reader", .help = "PyTorch .pt"},
                                .keys = ac_array_source_keys,
                                .recognise = recognise,
                                .open = open_files,
                                .open_container = open_container};
AC_REGISTER(torch)
