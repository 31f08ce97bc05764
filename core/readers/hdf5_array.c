// Plain HDF5: any file whose layout no other reader knows, as a container of arrays.
#include "core/readers/hdf5_file.h"
#include "core/readers/reader.h"

enum { MOST_LISTED = 1 << 16, MOST_LEVELS = 32 };

typedef struct {
  ac_container container;
  hid_t file;
} array_file;

static ac_stored_array *open_array(ac_container *container, const char *name) {
  ac_hdf5_begin();
  ac_stored_array *array = ac_hdf5_array(((array_file *)container)->file, name);
  ac_hdf5_end();
  return array;
}

static bool has_array(ac_container *container, const char *name) {
  ac_hdf5_begin();
  bool found = ac_hdf5_has(((array_file *)container)->file, name, H5I_DATASET);
  ac_hdf5_end();
  return found;
}

typedef struct {
  ac_value *names;
  int visited;
} listing;

static herr_t add_dataset(hid_t root, const char *name, const H5L_info_t *link, void *context) {
  listing *found = context;
  int levels = 0;
  for (const char *at = name; *at; at++) levels += *at == '/';
  if (++found->visited > MOST_LISTED || levels > MOST_LEVELS) {
    ac_error_set(AC_REFUSED,
                 "it has more than %d objects or %d levels of groups; give the arrays' paths in data.fields",
                 MOST_LISTED, MOST_LEVELS);
    return 1;
  }
  return link->type == H5L_TYPE_HARD && ac_hdf5_has(root, name, H5I_DATASET) &&
         !ac_value_append(found->names, ac_value_string(name));
}

static const ac_value *list_arrays(ac_container *container) {
  listing found = {.names = ac_value_list()};
  if (!found.names) return NULL;
  ac_hdf5_begin();
  herr_t result = H5Lvisit(((array_file *)container)->file, H5_INDEX_NAME, H5_ITER_INC, add_dataset, &found);
  if (result < 0)
    ac_error_set(AC_REFUSED, "cannot list its arrays: %s; if the file is damaged, copy or make it again",
                 ac_hdf5_reason());
  ac_hdf5_end();
  return result ? NULL : found.names;
}

static const ac_value *attributes_of(ac_container *container, const char *name) {
  ac_hdf5_begin();
  const ac_value *attributes = ac_hdf5_array_attributes(((array_file *)container)->file, name);
  ac_hdf5_end();
  return attributes;
}

static const char *scale_of(ac_container *container, const char *name, int axis) {
  ac_hdf5_begin();
  const char *scale = ac_hdf5_scale(((array_file *)container)->file, name, axis);
  ac_hdf5_end();
  return scale;
}

static const char *date_of(ac_container *container) {
  ac_hdf5_begin();
  const char *date = ac_hdf5_date(((array_file *)container)->file);
  ac_hdf5_end();
  return date;
}

// The file stays open for as long as the caller's scope.
static ac_container *open_container(const char *path) {
  array_file *self = ac_object_new(sizeof *self, NULL);
  if (!self || (self->file = ac_hdf5_open_for_arrays(path)) < 0) return NULL;
  self->container = (ac_container){.open = open_array,
                                   .has = has_array,
                                   .list = list_arrays,
                                   .attributes = attributes_of,
                                   .scale = scale_of,
                                   .date = date_of};
  return &self->container;
}

static ac_source *open_files(const ac_value *files, const ac_request *request) {
  return ac_array_source_open(files, request, open_container);
}

static ac_match recognise(const ac_probe *probe) { return probe->hdf5 < 0 ? AC_MATCH_NONE : AC_MATCH_CONTAINER; }

static const ac_reader hdf5_array = {
    .component = {.name = "hdf5", .kind = "reader", .help = "HDF5 arrays"},
    .keys = ac_array_source_keys,
    .recognise = recognise,
    .open = open_files,
};
AC_REGISTER(hdf5_array)
