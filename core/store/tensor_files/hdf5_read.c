// Reads the numeric datasets of any HDF5 file.
#include <string.h>

#include "core/base/log.h"
#include "core/store/tensor_files/hdf5_parts.h"

typedef struct {
  const char *path;
  int64_t bytes;
  hid_t id, access;
  bool met_external_link;
} open_file;

typedef struct {
  hid_t id, type, space, creation;
  ac_dtype dtype;
  ac_shape shape;
} dataset;

static const char external_link[] = "it is a link to another file, which is not followed";

// HDF5 reads beyond its buffer if the index, which has no checksum, gives a chunk too few bytes.
static bool check_chunk_sizes(const dataset *set) {
  hsize_t chunk[AC_MAX_AXES], corner[AC_MAX_AXES] = {0}, expected = H5Tget_size(set->type);
  int ndim = set->shape.ndim;
  if (H5Pget_chunk(set->creation, ndim, chunk) != ndim) return ac_refuse("its chunks are misshapen; " AC_IF_DAMAGED);
  for (int i = 0; i < ndim; i++) expected *= chunk[i];
  hsize_t sound = 0, present = 0;
  for (int axis = 0; axis >= 0;) {
    hsize_t bytes = 0; // stays so if the chunk was never written
    H5Dget_chunk_storage_size(set->id, corner, &bytes);
    present += bytes > 0;
    sound += bytes == expected + sizeof(uint32_t) || bytes == expected; // a chunk may skip the filter
    for (axis = ndim - 1; axis >= 0 && (corner[axis] += chunk[axis]) >= (hsize_t)set->shape.size[axis]; axis--)
      corner[axis] = 0;
  }
#if H5_VERSION_GE(1, 10, 5) // only this count tells a chunk of no bytes from an absent one
  if (H5Dget_num_chunks(set->id, set->space, &present) < 0) return ac_hdf5_refuse();
#endif
  return sound == present || ac_refuse("a chunk has the wrong size or place; " AC_IF_DAMAGED);
}

// Parts that were never written read as the fill value, and compression has no firm limit, so the bounds are generous.
static bool check_storage(const open_file *file, const dataset *set) {
  enum { MOST_UNWRITTEN = 1 << 28, BEST_COMPRESSION = 50000 };
  bool checksummed = false, compressed = false;
  for (int i = 0; i < H5Pget_nfilters(set->creation); i++) {
    H5Z_filter_t filter = H5Pget_filter2(set->creation, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
    if (H5Zfilter_avail(filter) <= 0)
      return ac_refuse("it needs HDF5 filter %d, which is not installed; set HDF5_PLUGIN_PATH, or save it with gzip",
                       filter);
    checksummed = checksummed || filter == H5Z_FILTER_FLETCHER32;
    compressed = compressed || (filter != H5Z_FILTER_FLETCHER32 && filter != H5Z_FILTER_SHUFFLE);
  }
  double stored = (double)H5Dget_storage_size(set->id);
  double claimed = (double)ac_shape_count(set->shape) * (double)H5Tget_size(set->type);
  bool chunked = H5Pget_layout(set->creation) == H5D_CHUNKED;
  if (stored > (double)file->bytes)
    return ac_refuse("its %s of elements reach outside the file; " AC_IF_DAMAGED, ac_phrase_bytes(stored));
  if ((!chunked && stored && stored != claimed) ||
      claimed > stored * (compressed ? BEST_COMPRESSION : 1) + MOST_UNWRITTEN)
    return ac_refuse("the shape %s takes %s, but the file stores %s; " AC_IF_DAMAGED, ac_shape_text(set->shape),
                     ac_phrase_bytes(claimed), ac_phrase_bytes(stored));
  return !chunked || !checksummed || compressed || check_chunk_sizes(set);
}

static bool read_shape(dataset *set) {
  hsize_t sizes[H5S_MAX_RANK];
  set->shape.ndim = H5Sget_simple_extent_dims(set->space, sizes, NULL);
  if (set->shape.ndim < 0) return ac_hdf5_refuse();
  for (int i = 0; i < AC_MIN(set->shape.ndim, AC_MAX_AXES); i++)
    set->shape.size[i] = (int64_t)AC_MIN(sizes[i], (hsize_t)INT64_MAX);
  return ac_elements_bytes(set->dtype, set->shape) >= 0;
}

static ac_tensor *read_elements(const open_file *file, dataset *set) {
  if (!ac_hdf5_dtype_of(set->type, &set->dtype))
    return ac_refuse("no tensor holds its numbers of %zu bytes; save them in a standard type of up to 64 bits",
                     H5Tget_size(set->type));
  if (!read_shape(set)) return NULL;
  int64_t count = ac_shape_count(set->shape);
  ac_tensor *x =
      !count || check_storage(file, set) ? ac_empty(set->shape, ac_dtype_in_tensor(set->dtype), ac_cpu()) : NULL;
  if (!x || !count) return x;
  memset(x->data, 0, ac_tensor_bytes(x)); // HDF5 skips unwritten parts that have no fill value
  hid_t type = set->dtype == AC_BOOL ? set->type : ac_hdf5_type_of(set->dtype);
  if (H5Dread(set->id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, x->data) < 0) return ac_hdf5_refuse();
  bool sound = ac_checksum_verify(set->id, x->data, (size_t)count * ac_dtype_bytes(set->dtype));
  return sound && ac_elements_decode(set->dtype, false, x->data, count) ? x : NULL;
}

// NULL, with `unfit` set in place of an error, if the object is sound but is not a tensor.
static ac_value *read_dataset(const open_file *file, hid_t id, const char **unfit) {
  if (H5Iget_type(id) != H5I_DATASET) return *unfit = "it is not a dataset", NULL;
  dataset set = {.id = id};
  if ((set.creation = ac_hdf5_own(H5Dget_create_plist(id))) < 0) return ac_hdf5_refuse();
  // Before asking for the shape, which can make HDF5 open the sources of a virtual dataset.
  if (H5Pget_layout(set.creation) == H5D_VIRTUAL || H5Pget_external_count(set.creation) > 0)
    return *unfit = "its storage is external or virtual, which is not followed", NULL;
  if ((set.type = ac_hdf5_own(H5Dget_type(id))) < 0 || (set.space = ac_hdf5_own(H5Dget_space(id))) < 0)
    return ac_hdf5_refuse();
  if (!ac_hdf5_is_numeric(set.type)) return *unfit = "its elements are not numbers", NULL;
  if (H5Sget_simple_extent_type(set.space) == H5S_NULL) return *unfit = "it has no shape", NULL;
  return ac_value_tensor(read_elements(file, &set));
}

static herr_t note_link(hid_t group, const char *name, const H5L_info_t *info, void *links) {
  (void)group;
  return ac_value_set(links, name, ac_value_boolean(info->type == H5L_TYPE_HARD)) ? 0 : -1;
}

// A table of every name under a group, and whether it is a hard link. HDF5 enters each group once, so cycles end.
static ac_value *list_links(hid_t group) {
  ac_value *links = ac_value_table();
  return !links || H5Lvisit(group, H5_INDEX_NAME, H5_ITER_NATIVE, note_link, links) >= 0 ? links : ac_hdf5_refuse();
}

static bool was_entered(const ac_value *links, int index, hid_t group) {
  const char *name = links->keys[index];
  size_t length = strlen(name);
  for (int i = index + 1; i < links->count && strncmp(links->keys[i], name, length) == 0; i++)
    if (links->keys[i][length] == '/') return true;
  H5G_info_t info;
  return H5Gget_info(group, &info) >= 0 && !info.nlinks;
}

static hid_t open_object(open_file *file, hid_t group, const char *name) {
  file->met_external_link = false;
  return ac_hdf5_own(H5Oopen(group, name, file->access));
}

static bool read_link(open_file *file, hid_t group, const ac_value *links, int index, ac_value *table) {
  const char *name = links->keys[index], *unfit = NULL;
  hid_t object = open_object(file, group, name);
  if (object < 0) {
    const char *reason = ac_hdf5_reason();
    if (file->met_external_link)
      unfit = external_link;
    else if (!links->items[index]->boolean && H5Oexists_by_name(group, name, file->access) <= 0)
      unfit = "it is a link that leads nowhere";
    else
      return ac_refuse("%s; " AC_IF_DAMAGED, reason);
  } else if (H5Iget_type(object) == H5I_GROUP) {
    if (!was_entered(links, index, object)) unfit = "it is another name for a group; read it by that name";
  } else if (!ac_value_set(table, name, read_dataset(file, object, &unfit)) && !unfit) {
    return false;
  }
  if (unfit) ac_log("%s: skipping \"%s\": %s", file->path, name, unfit);
  return true;
}

static ac_value *read_group(open_file *file, hid_t group) {
  const ac_value *links = list_links(group);
  ac_value *table = links ? ac_value_table() : NULL;
  for (int i = 0; table && i < links->count; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, read_link(file, group, links, i, table))) return ac_explain("\"%s\"", links->keys[i]);
  }
  return table;
}

static ac_value *read_named(open_file *file, const char *name) {
  hid_t object = open_object(file, file->id, name);
  const char *unfit = file->met_external_link ? external_link : NULL;
  ac_value *result = NULL;
  if (object >= 0) {
    result = H5Iget_type(object) == H5I_GROUP ? read_group(file, object) : read_dataset(file, object, &unfit);
  } else if (!unfit) {
    const char *reason = ac_hdf5_reason();
    const ac_value *links = list_links(file->id);
    if (!links) return NULL;
    if (!ac_value_get(links, name + (*name == '/'))) return ac_entries_refuse_name(links, name);
    ac_error_set(AC_REFUSED, "%s; " AC_IF_DAMAGED, reason);
  }
  if (unfit) ac_error_set(AC_REFUSED, "%s; name a numeric dataset that is stored in this file", unfit);
  return result ? result : ac_explain("\"%s\"", name);
}

static herr_t stop_at_external_link(const char *parent, const char *group, const char *child, const char *object,
                                    unsigned *flags, hid_t access, void *file) {
  (void)parent, (void)group, (void)child, (void)object, (void)flags, (void)access;
  ((open_file *)file)->met_external_link = true;
  return -1;
}

static ac_value *read_file(open_file *file, const char *name) {
  file->access = ac_hdf5_own(H5Pcreate(H5P_LINK_ACCESS));
  if (file->access < 0 || H5Pset_elink_cb(file->access, stop_at_external_link, file) < 0) return ac_hdf5_fail();
  return name ? read_named(file, name) : read_group(file, file->id);
}

ac_value *ac_hdf5_tensors_read(const char *path, int64_t file_bytes, const char *name) {
  ac_hdf5_begin();
  open_file file = {.path = path, .bytes = file_bytes, .id = ac_hdf5_open(path)};
  ac_value *result = file.id < 0 ? NULL : read_file(&file, name);
  if (file.id >= 0 && !result) ac_error_add_context("cannot read %s", path);
  ac_hdf5_end();
  return result;
}
