// A Zarr store's arrays as variables, one for one, with their dimensions as xarray finds them.
#include <string.h>

#include "core/store/zarr/catalogue.h"
#include "core/store/zarr/zarr.h"

typedef struct {
  ac_store store;
  ac_zarr_catalogue *catalogue;
  ac_dimension *dimensions;
  ac_value **attributes; // of each variable, once they are asked for
} plain;

static ac_zarr_array *array_of(ac_store *store, int variable) { return ((plain *)store)->catalogue->arrays[variable]; }

static const ac_value *attributes(ac_store *store, int variable) {
  plain *self = (plain *)store;
  if (variable == AC_WHOLE_STORE) return ac_zarr_json_attributes(self->catalogue->attributes);
  if (!self->attributes[variable])
    self->attributes[variable] = ac_hold(self, ac_zarr_array_attributes(array_of(store, variable)));
  return self->attributes[variable];
}

static bool read_box(ac_store *store, int variable, const int64_t *start, const int64_t *count, void *out) {
  return ac_zarr_array_read(array_of(store, variable), start, count, out);
}

static const ac_value *read_strings(ac_store *store, int variable) {
  return ac_zarr_array_strings(array_of(store, variable));
}

static bool chunks(ac_store *store, int variable, ac_chunks *found) {
  const ac_zarr_array *array = array_of(store, variable);
  *found = (ac_chunks){.is_read_whole = array->step_count > 0};
  memcpy(found->size, array->chunk, sizeof found->size);
  return true;
}

static void set_cache(ac_store *store, int variable, double bytes) {
  ac_zarr_array_set_cache(array_of(store, variable), bytes);
}

static void rest(ac_store *store) { ac_zarr_catalogue_rest(((plain *)store)->catalogue); }

static const ac_store_methods methods = {.attributes = attributes,
                                         .read = read_box,
                                         .read_strings = read_strings,
                                         .chunks = chunks,
                                         .set_cache = set_cache,
                                         .rest = rest};

// The length of the part of a name that is its group, with the slash.
static int group_length(const char *name, int length) {
  while (length && name[length - 1] != '/') length--;
  return length;
}

// A dimension belongs to the nearest group, from the array's own upwards, that has a coordinate for it.
static const char *qualified_name(const ac_zarr_catalogue *catalogue, const ac_zarr_array *array, int axis) {
  const char *variable = array->variable.name, *name = ac_zarr_json_text(ac_zarr_json_at(array->dimension_names, axis));
  int own = group_length(variable, (int)strlen(variable));
  name += group_length(name, (int)strlen(name)); // NCZarr gives whole paths
  if (!*name) return ac_text("%.*sdim_%d_of_%lld", own, variable, axis, (long long)array->shape[axis]);
  for (int group = own;; group = group_length(variable, group - 1)) {
    const char *path = ac_text("%.*s%s", group, variable, name);
    const ac_zarr_array *coordinate = path ? ac_zarr_catalogue_find(catalogue, path) : NULL;
    if (!path || (coordinate && (group == own || coordinate->shape[0] == array->shape[axis]))) return path;
    if (!group) return ac_text("%.*s%s", own, variable, name);
  }
}

// `known` has the index of each dimension so far. Gives this one's, or -1.
static int find_dimension(plain *self, ac_value *known, const ac_zarr_array *array, int axis) {
  const char *name = qualified_name(self->catalogue, array, axis);
  if (!name) return -1;
  const ac_value *found = ac_value_get(known, name);
  int index = found ? (int)found->integer : self->store.dimension_count;
  if (!found) {
    self->dimensions[index] = (ac_dimension){.name = ac_hold(self, name), .size = array->shape[axis]};
    self->store.dimension_count++;
    return self->dimensions[index].name && ac_set_integer(known, name, index) ? index : -1;
  }
  if (self->dimensions[index].size == array->shape[axis]) return index;
  ac_error_set(AC_REFUSED, "the dimension %s has the length %lld in %s, but %lld in another array; " AC_ZARR_IF_DAMAGED,
               name, (long long)array->shape[axis], array->variable.name, (long long)self->dimensions[index].size);
  return -1;
}

static ac_store *plain_store_new(ac_zarr_catalogue *catalogue) {
  plain *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  int64_t axes = 0;
  for (int i = 0; i < catalogue->count; i++) axes += catalogue->arrays[i]->variable.rank;
  self->catalogue = ac_hold(self, catalogue);
  self->dimensions = ac_hold(self, ac_array_new(axes, sizeof *self->dimensions));
  self->attributes = ac_hold(self, ac_array_new(catalogue->count, sizeof(ac_value *)));
  ac_variable *variables = ac_hold(self, ac_array_new(catalogue->count, sizeof *variables));
  ac_value *known = ac_value_table();
  if (!self->catalogue || !self->dimensions || !self->attributes || !variables || !known) return NULL;
  self->store = (ac_store){.methods = &methods,
                           .path = catalogue->path,
                           .dimensions = self->dimensions,
                           .variables = variables,
                           .variable_count = catalogue->count};
  for (int i = 0; i < catalogue->count; i++) {
    variables[i] = catalogue->arrays[i]->variable;
    for (int axis = 0; axis < variables[i].rank; axis++) {
      variables[i].dimensions[axis] = find_dimension(self, known, catalogue->arrays[i], axis);
      if (variables[i].dimensions[axis] < 0) return NULL;
    }
    bool is_coordinate =
        variables[i].rank == 1 && strcmp(self->dimensions[variables[i].dimensions[0]].name, variables[i].name) == 0;
    if (is_coordinate && !ac_zarr_check_coordinate(catalogue->arrays[i])) return NULL;
  }
  return &self->store;
}

ac_store *ac_zarr_store_new(ac_zarr_files *files, const char *path) {
  ac_zarr_catalogue *catalogue = ac_zarr_catalogue_read(files, path);
  if (!catalogue) return NULL;
  return ac_zarr_is_anemoi(catalogue) ? ac_zarr_anemoi_store_new(catalogue) : plain_store_new(catalogue);
}

ac_store *ac_zarr_open(const char *path) {
  ac_scope scope = ac_scope_enter();
  ac_zarr_files *files = ac_zarr_is_folder(path) ? ac_zarr_folder_open(path) : ac_zarr_zip_open(path);
  return ac_scope_return(scope, ac_zarr_store_new(files, path));
}
