#include "core/store/zarr/catalogue.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/file.h"
#include "core/store/zarr/zarr.h"

enum { MOST_NODES = 1 << 16, MOST_LEVELS = 32 };

typedef struct {
  ac_zarr_catalogue *catalogue;
  ac_value *arrays; // a list of records
  int nodes;
  bool is_consolidated;
} search;

// A store that is one array is named for its folder.
static const char *name_of(const search *self, const char *folder) {
  const char *path = *folder ? folder : self->catalogue->path;
  size_t end = strlen(path), start = 0;
  while (end && path[end - 1] == '/') end--;
  if (*folder) return ac_text("%.*s", (int)end, path);
  for (size_t i = 0; i < end; i++)
    if (path[i] == '/') start = i + 1;
  size_t length = AC_MIN(end - start, strcspn(path + start, "."));
  return length ? ac_text("%.*s", (int)length, path + start) : ac_text("data");
}

static bool count_node(search *self) {
  self->nodes++;
  return self->nodes <= MOST_NODES ||
         ac_refuse("it has more arrays and groups than the limit, %d; give the path of a group in it", MOST_NODES);
}

static bool add_array(search *self, const char *folder, json_object *metadata, json_object *attributes) {
  const char *name = folder ? name_of(self, folder) : NULL;
  if (!name || !count_node(self)) return false;
  // Consolidated metadata may say anything, and must not lead to files outside the store.
  if (*folder == '/' || strncmp(folder, "../", 3) == 0 || strstr(folder, "/../"))
    return ac_refuse("the array %s lies outside the store; " AC_ZARR_IF_DAMAGED, name);
  ac_zarr_array *array = ac_zarr_array_new(self->catalogue->files, name, folder, metadata, attributes);
  return ac_value_append(self->arrays, ac_value_object(AC_RECORD, ac_hold(self->catalogue, array)));
}

static bool read_json(const search *self, const char *folder, const char *name, json_object **node) {
  return ac_zarr_json_read(self->catalogue->files, ac_text("%s%s", folder, name), self->catalogue, node);
}

static bool visit(search *self, const char *folder, int format, int level);

static bool visit_members(search *self, const char *group, int format, int level) {
  if (level == MOST_LEVELS) return ac_refuse("its groups are nested more than %d deep, at %s", MOST_LEVELS, group);
  ac_zarr_files *files = self->catalogue->files;
  const ac_value *names = count_node(self) ? files->list(files, group) : NULL;
  for (int i = 0; names && i < names->count; i++) {
    const char *folder = ac_text("%s%s/", group, names->items[i]->string);
    if (!folder || !visit(self, folder, format, level + 1)) return false;
  }
  return names != NULL;
}

static bool check_node_type(json_object *node, const char *folder, bool *is_array) {
  json_object *type = ac_zarr_json_get(node, "node_type");
  *is_array = ac_zarr_json_is(type, "array");
  return *is_array || ac_zarr_json_is(type, "group") ||
         ac_refuse("the node_type in %szarr.json is %s, and not array or group; " AC_ZARR_IF_DAMAGED, folder,
                   ac_zarr_json_describe(type));
}

// A folder without metadata is no part of the store, unless it has an array's attributes and so has lost the rest.
static bool visit(search *self, const char *folder, int format, int level) {
  json_object *node = NULL, *attributes = NULL, *group = NULL;
  if (format == 3) {
    bool is_array = false;
    if (!read_json(self, folder, "zarr.json", &node)) return false;
    if (!node) return true;
    if (!check_node_type(node, folder, &is_array)) return false;
    return is_array ? add_array(self, folder, node, ac_zarr_json_get(node, "attributes"))
                    : visit_members(self, folder, format, level);
  }
  if (!read_json(self, folder, ".zarray", &node) || !read_json(self, folder, ".zattrs", &attributes)) return false;
  if (node) return add_array(self, folder, node, attributes);
  if (!read_json(self, folder, ".zgroup", &group)) return false;
  if (!level) self->catalogue->attributes = attributes;
  if (group) return visit_members(self, folder, format, level);
  return !ac_zarr_json_get(attributes, "_ARRAY_DIMENSIONS") ||
         ac_refuse("%s.zarray is missing; " AC_ZARR_IF_DAMAGED, folder);
}

static bool add_consolidated(search *self, json_object *nodes, int format) {
  if (!json_object_is_type(nodes, json_type_object))
    return ac_refuse("its consolidated metadata lists no arrays; " AC_ZARR_IF_DAMAGED);
  json_object_iter member;
  json_object_object_foreachC(nodes, member) {
    const char *folder = NULL;
    json_object *attributes = ac_zarr_json_get(member.val, "attributes");
    bool is_array = ac_path_ends_with(member.key, "/.zarray") || strcmp(member.key, ".zarray") == 0;
    if (format == 3) {
      folder = ac_text("%s/", member.key);
      if (!folder || !check_node_type(member.val, folder, &is_array)) return false;
    } else if (is_array) {
      folder = ac_text("%.*s", (int)(strlen(member.key) - strlen(".zarray")), member.key);
      const char *key = folder ? ac_text("%s.zattrs", folder) : NULL;
      if (!key) return false;
      attributes = ac_zarr_json_get(nodes, key);
    }
    if (is_array && !add_array(self, folder, member.val, attributes)) return false;
  }
  self->is_consolidated = true;
  return true;
}

static bool find_arrays(search *self) {
  json_object *root = NULL;
  if (!read_json(self, "", "zarr.json", &root)) return false;
  if (root) {
    json_object *consolidated = ac_zarr_json_get(root, "consolidated_metadata");
    self->catalogue->attributes = ac_zarr_json_get(root, "attributes");
    return consolidated ? add_consolidated(self, ac_zarr_json_get(consolidated, "metadata"), 3) : visit(self, "", 3, 0);
  }
  if (!read_json(self, "", ".zmetadata", &root)) return false;
  if (!root) return visit(self, "", 2, 0);
  json_object *nodes = ac_zarr_json_get(root, "metadata");
  self->catalogue->attributes = ac_zarr_json_get(nodes, ".zattrs");
  return add_consolidated(self, nodes, 2);
}

// All the chunks of an array whose folder is gone would pass for absent, and be read as its fill value.
static bool note_if_gone(ac_zarr_array *array) {
  const char *key = ac_text("%s%s", array->folder, array->format == 2 ? ".zarray" : "zarr.json");
  ac_zarr_file file = {0};
  if (!key) return false;
  if (!array->files->open(array->files, key, &file)) return ac_explain("%s", key);
  bool is_present = file.is_present;
  ac_zarr_file_close(&file);
  if (is_present) return true;
  array->undecodable = ac_hold(array, ac_text("the consolidated metadata lists it, but %s is missing; copy all of the "
                                              "store, or leave it out by listing data.fields",
                                              key));
  return array->undecodable != NULL;
}

// On its own, an array of a larger store would silently lose its dates and places.
static bool check_stands_alone(const ac_zarr_array *array, const char *path) {
  for (int axis = 0; axis < array->variable.rank; axis++) {
    const char *name = ac_zarr_json_text(ac_zarr_json_at(array->dimension_names, axis));
    if (*name && ac_zarr_is_folder(ac_phrase("%s/../%s", path, name)))
      return ac_refuse("it is one array, and its coordinate %s lies beside it; give the folder above, which needs its "
                       "zarr.json or .zgroup, and choose with data.fields",
                       name);
  }
  return true;
}

static int compare_arrays(const void *a, const void *b) {
  return strcmp((*(ac_zarr_array *const *)a)->variable.name, (*(ac_zarr_array *const *)b)->variable.name);
}

ac_zarr_catalogue *ac_zarr_catalogue_read(ac_zarr_files *files, const char *path) {
  ac_zarr_catalogue *catalogue = files ? ac_object_new(sizeof *catalogue, NULL) : NULL;
  if (!catalogue) return NULL;
  catalogue->files = ac_hold(catalogue, files);
  catalogue->path = ac_hold(catalogue, ac_text("%s", path));
  search self = {.catalogue = catalogue, .arrays = ac_value_list()};
  if (!catalogue->files || !catalogue->path || !self.arrays || !find_arrays(&self)) return NULL;
  if (!self.arrays->count) return ac_refuse("it has no arrays; " AC_ZARR_IF_DAMAGED);
  catalogue->arrays = ac_hold(catalogue, ac_array_new(self.arrays->count, sizeof(ac_zarr_array *)));
  if (!catalogue->arrays) return NULL;
  for (int i = 0; i < self.arrays->count; i++) {
    catalogue->arrays[catalogue->count++] = self.arrays->items[i]->object;
    if (!*catalogue->arrays[i]->folder && !check_stands_alone(catalogue->arrays[i], path)) return NULL;
    if (self.is_consolidated && !note_if_gone(catalogue->arrays[i])) return NULL;
  }
  qsort(catalogue->arrays, (size_t)catalogue->count, sizeof(ac_zarr_array *), compare_arrays);
  return catalogue;
}

ac_zarr_array *ac_zarr_catalogue_find(const ac_zarr_catalogue *catalogue, const char *name) {
  const ac_zarr_array *wanted = &(ac_zarr_array){.variable.name = name};
  ac_zarr_array **found =
      bsearch(&wanted, catalogue->arrays, (size_t)catalogue->count, sizeof(ac_zarr_array *), compare_arrays);
  return found ? *found : NULL;
}

void ac_zarr_catalogue_rest(const ac_zarr_catalogue *catalogue) {
  for (int i = 0; i < catalogue->count; i++) ac_zarr_cache_forget(&catalogue->arrays[i]->cached);
  if (catalogue->files->rest) catalogue->files->rest(catalogue->files);
}
