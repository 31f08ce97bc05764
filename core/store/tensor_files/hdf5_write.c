// Writes tensors as HDF5 in the 1.8 format, the oldest with checksums on its metadata.
#include <string.h>

#include "core/store/tensor_files/hdf5_parts.h"

enum { CHUNK_BYTES = 1 << 20, MOST_HEADER_ATTRIBUTES = 65535 };

// HDF5 would tidy such names, and give them back changed.
static bool check_name(const ac_value *tensors, const char *name) {
  const char *framed = ac_text("/%s/", name);
  if (!framed) return false;
  if (strstr(framed, "//") || strstr(framed, "/./"))
    return ac_refuse("a part of the name between slashes is empty or \".\"; rename it");
  for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
    const char *group = ac_phrase("%.*s", (int)(slash - name), name);
    if (ac_value_get(tensors, group))
      return ac_refuse("\"%s\" cannot be both a tensor and a group in HDF5; rename one", group);
  }
  return true;
}

static hid_t timeless_list(hid_t list_class) {
  hid_t list = ac_hdf5_own(H5Pcreate(list_class));
  return list >= 0 && H5Pset_obj_track_times(list, false) >= 0 ? list : -1;
}

// HDF5 can make the groups on the way by itself, but it gives them timestamps.
static bool make_groups(hid_t file, hid_t links, const char *name) {
  for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
    const char *group = ac_text("%.*s", (int)(slash - name), name);
    if (!group) return false;
    if (H5Lexists(file, group, H5P_DEFAULT) > 0) continue;
    if (ac_hdf5_own(H5Gcreate2(file, group, links, timeless_list(H5P_GROUP_CREATE), H5P_DEFAULT)) < 0)
      return ac_hdf5_fail();
  }
  return true;
}

// Whole trailing axes and an even share of the next, since the last chunk along an axis is padded to full size.
static bool set_chunks(hid_t creation, const ac_tensor *x) {
  hsize_t chunk[AC_MAX_AXES];
  int64_t room = CHUNK_BYTES / (int64_t)ac_dtype_bytes(x->dtype);
  for (int axis = x->shape.ndim - 1; axis >= 0; axis--) {
    int64_t size = x->shape.size[axis], pieces = (size + room - 1) / room;
    chunk[axis] = (hsize_t)((size + pieces - 1) / pieces);
    room = pieces > 1 ? 1 : room / size;
  }
  return H5Pset_chunk(creation, x->shape.ndim, chunk) >= 0 && H5Pset_fletcher32(creation) >= 0;
}

static bool write_tensor(hid_t file, hid_t links, const char *name, const ac_tensor *x) {
  const void *data = ac_to_host(x, x->dtype);
  if (!data || !make_groups(file, links, name)) return false;
  hsize_t sizes[AC_MAX_AXES] = {0};
  for (int i = 0; i < x->shape.ndim; i++) sizes[i] = (hsize_t)x->shape.size[i];
  hid_t type = ac_hdf5_type_of(x->dtype), creation = timeless_list(H5P_DATASET_CREATE);
  hid_t space = ac_hdf5_own(x->shape.ndim ? H5Screate_simple(x->shape.ndim, sizes, NULL) : H5Screate(H5S_SCALAR));
  bool scalar = !x->shape.ndim, chunked = !scalar && ac_tensor_count(x);
  // A scalar cannot be chunked, but in the header it shares the header's checksum.
  if ((scalar && H5Pset_layout(creation, H5D_COMPACT) < 0) || (chunked && !set_chunks(creation, x)))
    return ac_hdf5_fail();
  hid_t dataset = ac_hdf5_own(H5Dcreate2(file, name, type, space, links, creation, H5P_DEFAULT));
  if (dataset < 0 || (ac_tensor_count(x) && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) < 0))
    return ac_hdf5_fail();
  return !chunked || ac_checksum_write(dataset, ac_checksum_add(0, data, ac_tensor_bytes(x)));
}

static bool write_contents(hid_t file, ac_hdf5_sink *sink, const ac_value *tensors, const ac_value *attributes) {
  hid_t links = ac_hdf5_own(H5Pcreate(H5P_LINK_CREATE));
  if (links < 0 || H5Pset_char_encoding(links, H5T_CSET_UTF8) < 0) return ac_hdf5_fail();
  sink->remember = true;
  if (attributes && !ac_hdf5_attributes_write(file, attributes)) return false;
  sink->remember = false;
  for (int i = 0; i < tensors->count && !sink->failure; i++) {
    const char *name = tensors->keys[i];
    ac_scope scope = ac_scope_enter();
    bool written = check_name(tensors, name) && write_tensor(file, links, name, tensors->items[i]->object);
    if (!ac_scope_finish(scope, written)) return ac_explain("\"%s\"", name);
  }
  return true;
}

static bool write_file(const char *path, ac_hdf5_sink *sink, const ac_value *tensors, const ac_value *attributes) {
  hid_t creation = timeless_list(H5P_FILE_CREATE), access = ac_hdf5_own(H5Pcreate(H5P_FILE_ACCESS));
  if (!ac_hdf5_sink_use(access, sink)) return false;
  // Attributes stay in the root's header, under its checksum, unless one is too large for that.
  if (H5Pset_attr_phase_change(creation, MOST_HEADER_ATTRIBUTES, 0) < 0 ||
      H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18) < 0)
    return ac_hdf5_fail();
  hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
  if (file < 0) return ac_hdf5_fail();
  ac_scope scope = ac_scope_enter();
  bool written = ac_scope_finish(scope, write_contents(file, sink, tensors, attributes));
  return H5Fclose(file) >= 0 ? written : written && ac_hdf5_fail();
}

bool ac_hdf5_tensors_write(ac_draft *draft, const ac_value *tensors, const ac_value *attributes) {
  ac_hdf5_sink sink = {.descriptor = fileno(draft->stream)};
  ac_scope scope = ac_scope_enter();
  ac_hdf5_begin();
  bool written = ac_scope_finish(scope, write_file(draft->temporary, &sink, tensors, attributes));
  ac_hdf5_end();
  return sink.failure ? ac_fail("%s; " AC_NEEDS_ROOM, strerror(sink.failure)) != NULL : written;
}
