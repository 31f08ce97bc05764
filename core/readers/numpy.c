// The readers of .npy and .npz files as data.
#include <string.h>

#include "core/readers/reader.h"
#include "core/store/tensor_files/formats.h"
#include "core/store/tensor_files/npy.h"
#include "core/store/tensor_files/strided.h"

typedef struct {
  ac_container container;
  const char *path;
  ac_archive *archive;     // of an .npz
  const ac_value *members; // their indices by name
} numpy_container;

// `source` starts where `region` does.
static ac_stored_array *describe(const char *name, ac_byte_source source, ac_region *region) {
  ac_npy_header header;
  if (!region || !ac_npy_header_read(source, region->bytes, &header)) return NULL;
  ac_strided array = {.region = region,
                      .dtype = header.dtype,
                      .big_endian = header.big_endian,
                      .shape = header.shape,
                      .offset = header.data_offset};
  int rank = header.shape.ndim, reversed[AC_MAX_AXES] = {0};
  for (int i = 0; i < rank; i++) reversed[i] = rank - 1 - i;
  ac_dense_strides(rank, header.shape.size, header.fortran_order ? reversed : NULL, array.strides);
  return ac_strided_array_new(name, &array);
}

static ac_stored_array *open_bare(ac_container *container, const char *name) {
  const char *path = ((numpy_container *)container)->path;
  ac_input *input = ac_input_open(path);
  return input ? describe(name, ac_byte_source_of(input), ac_region_new(path, 0, input->bytes)) : NULL;
}

static ac_container *open_npy(const char *path) {
  numpy_container *self = ac_object_new(sizeof *self, NULL);
  if (!self || !(self->path = ac_hold(self, ac_text("%s", path)))) return NULL;
  self->container = (ac_container){.names = ac_hold(self, AC_LIST_OF(ac_value_string(""))), .open = open_bare};
  return self->container.names ? &self->container : NULL;
}

static ac_stored_array *open_member(ac_container *container, const char *name) {
  const numpy_container *self = (numpy_container *)container;
  const ac_value *index = ac_value_get(self->members, name);
  if (!index) return ac_entries_refuse_name(self->members, name);
  ac_region *region = ac_member_region(self->archive, index->integer);
  const ac_member *member = region ? ac_member_open(self->archive, index->integer) : NULL;
  return member ? describe(name, member->source, region) : NULL;
}

static ac_container *open_npz(const char *path) {
  numpy_container *self = ac_object_new(sizeof *self, NULL);
  if (!self || !(self->archive = ac_hold(self, ac_archive_open(path))) ||
      !(self->members = ac_hold(self, ac_npz_list(self->archive, false))))
    return ac_explain("%s", path);
  ac_value *names = ac_value_list();
  for (int i = 0; i < self->members->count; i++)
    names = ac_value_append(names, ac_value_string(self->members->keys[i]));
  self->container = (ac_container){.names = ac_hold(self, names), .open = open_member};
  return self->container.names ? &self->container : NULL;
}

static ac_source *open_npy_files(const ac_value *files, const ac_request *request) {
  return ac_array_source_open(files, request, open_npy);
}

static ac_source *open_npz_files(const ac_value *files, const ac_request *request) {
  return ac_array_source_open(files, request, open_npz);
}

static ac_match recognise_npy(const ac_probe *probe) {
  return memcmp(probe->head, "\x93NUMPY", 6) == 0 ? AC_MATCH_EXACT : AC_MATCH_NONE;
}

// A zip that is named .npz is taken whatever it holds, so as to be refused with the cause.
static ac_match recognise_npz(const ac_probe *probe) {
  if (memcmp(probe->head, "PK\3\4", 4) != 0) return AC_MATCH_NONE;
  if (ac_path_ends_with(probe->path, ".npz")) return AC_MATCH_LAYOUT;
  const ac_archive *archive = ac_archive_open(probe->path);
  return archive && ac_npz_list(archive, false) ? AC_MATCH_LAYOUT : AC_MATCH_NONE;
}

static const ac_reader npy = {.component = {.name = "npy", .kind = "reader", .help = "NumPy .npy"},
                              .keys = ac_array_source_keys,
                              .recognise = recognise_npy,
                              .open = open_npy_files,
                              .open_container = open_npy};
AC_REGISTER(npy)

static const ac_reader npz = {.component = {.name = "npz", .kind = "reader", .help = "NumPy .npz"},
                              .keys = ac_array_source_keys,
                              .recognise = recognise_npz,
                              .open = open_npz_files,
                              .open_container = open_npz};
AC_REGISTER(npz)
