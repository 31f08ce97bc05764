// HDF5 datasets as stored arrays.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/readers/hdf5_file.h"
#include "core/store/chunk_copy.h"

enum { MOST_OPEN = 32, SHORTEST_RUN = 2048, FEW_RUNS = 16, WIDE_GAP = 4096, SMALL_CHUNK = 1 << 20 };
// Bytes of inflated chunks: for all datasets together, for one that is read at random, and for one whose frames each
// lie across more than that.
static const double ALL_CACHES = 256e6, RANDOM_CACHE = 32e6, LARGEST_CACHE = 2e9;
static const double SMALL_PART = 1.0 / 16;

typedef struct {
  ac_stored_array array;
  const char *path;
  struct stat status;
  int64_t offset;                    // where the elements lie in the file just as they are delivered, or -1
  hsize_t chunk[AC_MAX_STORED_RANK]; // zeros if chunks are not worth keeping
  bool is_compressed;
  ac_chunk_copy *copy; // NULL unless its chunks hold many of the boxes that are read, and outgrow the cache
} dataset;

// The datasets that are open, the most recently used first. Guarded by the library lock.
typedef struct {
  const dataset *owner;
  hid_t id;
  double cache_bytes;
  int64_t cursors; // that the cache was sized for
} handle;
static handle handles[MOST_OPEN];
static int handle_count;

static hid_t memory_type(ac_dtype type) {
  const hid_t types[AC_DTYPES] = {
      [AC_INT8] = H5T_NATIVE_INT8,      [AC_UINT8] = H5T_NATIVE_UINT8,   [AC_INT16] = H5T_NATIVE_INT16,
      [AC_UINT16] = H5T_NATIVE_UINT16,  [AC_INT32] = H5T_NATIVE_INT32,   [AC_UINT32] = H5T_NATIVE_UINT32,
      [AC_INT64] = H5T_NATIVE_INT64,    [AC_UINT64] = H5T_NATIVE_UINT64, [AC_FLOAT32] = H5T_NATIVE_FLOAT,
      [AC_FLOAT64] = H5T_NATIVE_DOUBLE,
  };
  return types[type];
}

static void *unreadable(const char *name) {
  const char *reason = ac_hdf5_reason();
  if (strstr(reason, "bad version number"))
    return ac_refuse("cannot read %s: %s; it is damaged or needs an HDF5 newer than %d.%d, so write it again, without "
                     "libver=\"latest\" in h5py",
                     name, reason, H5_VERS_MAJOR, H5_VERS_MINOR);
  return ac_refuse("cannot read %s: %s; if the file is damaged, copy or make it again", name, reason);
}

// Takes a dataset's handle off the list. Its id is negative if it has none.
static handle take_handle(const dataset *self) {
  for (int i = 0; i < handle_count; i++) {
    handle found = handles[i];
    if (found.owner != self) continue;
    memmove(handles + i, handles + i + 1, (size_t)(--handle_count - i) * sizeof *handles);
    return found;
  }
  return (handle){.owner = self, .id = -1, .cache_bytes = 0};
}

static void keep_handle(handle newest) {
  double bytes = newest.cache_bytes;
  int kept = 0;
  while (kept < AC_MIN(handle_count, MOST_OPEN - 1) && (bytes += handles[kept].cache_bytes) <= ALL_CACHES) kept++;
  while (handle_count > kept) H5Dclose(handles[--handle_count].id);
  memmove(handles + 1, handles, (size_t)handle_count++ * sizeof *handles);
  handles[0] = newest;
}

static void destroy(void *object) {
  ac_hdf5_begin();
  hid_t id = take_handle(object).id;
  if (id >= 0) H5Dclose(id);
  ac_hdf5_end();
}

static double chunk_bytes(const dataset *self) {
  double bytes = (double)ac_dtype_bytes(self->array.type);
  for (int i = 0; i < self->array.rank; i++) bytes *= (double)self->chunk[i];
  return self->array.rank ? bytes : 0;
}

// Enough that reading on from box to box inflates no chunk twice, and never more than the dataset has.
static double cache_needed(const dataset *self, const int64_t *start, const int64_t *extent) {
  double one = chunk_bytes(self), under_box = one, all = one;
  if (!one || (self->copy && !ac_chunk_copy_is_full(self->copy))) return 0;
  for (int i = 0; i < self->array.rank; i++) {
    under_box *= ceil((double)((hsize_t)start[i] % self->chunk[i] + (hsize_t)extent[i]) / (double)self->chunk[i]);
    all *= ceil((double)self->array.shape[i] / (double)self->chunk[i]);
  }
  double spare =
      self->array.cursors ? fmin((double)(self->array.cursors + 1) * under_box, ALL_CACHES / 2) : RANDOM_CACHE;
  return fmin(fmin(fmax(under_box, spare), all), fmax(LARGEST_CACHE, one));
}

static hid_t reopen(const dataset *self, double cache_bytes) {
  hid_t file = ac_hdf5_open(self->path), access = file < 0 ? -1 : ac_hdf5_own(H5Pcreate(H5P_DATASET_ACCESS));
  if (access < 0) return -1;
  size_t slots = cache_bytes ? (size_t)fmin(16 * cache_bytes / chunk_bytes(self), 1 << 16) | 1 : 1;
  H5Pset_chunk_cache(access, slots, (size_t)cache_bytes, 0);
  hid_t id = H5Dopen2(file, self->array.name, access);
  if (id < 0) return unreadable(self->array.name), -1;
  hid_t space = H5Dget_space(id);
  hsize_t shape[H5S_MAX_RANK];
  bool same = H5Sget_simple_extent_dims(space, shape, NULL) == self->array.rank;
  for (int i = 0; same && i < self->array.rank; i++) same = shape[i] == (hsize_t)self->array.shape[i];
  H5Sclose(space);
  if (same) return id;
  H5Dclose(id);
  ac_error_set(AC_FAILED, "the file was changed while it was in use; run the command again");
  return -1;
}

static bool read_by_library(const dataset *self, const int64_t *start, const int64_t *extent, void *out) {
  handle own = take_handle(self);
  double needed = cache_needed(self, start, extent);
  bool suits = needed <= own.cache_bytes && own.cursors == self->array.cursors;
  if (own.id >= 0 && !suits) H5Dclose(own.id), own.id = -1; // the only way to resize a cache
  if (own.id < 0)
    own = (handle){.owner = self, .id = reopen(self, needed), .cache_bytes = needed, .cursors = self->array.cursors};
  if (own.id < 0) return false;
  keep_handle(own);
  int rank = self->array.rank;
  hsize_t from[AC_MAX_STORED_RANK], size[AC_MAX_STORED_RANK];
  for (int i = 0; i < rank; i++) from[i] = (hsize_t)start[i], size[i] = (hsize_t)extent[i];
  // With the same rank on both sides, HDF5 maps whole chunks instead of single elements.
  hid_t memory = ac_hdf5_own(H5Screate_simple(rank, size, NULL)), space = ac_hdf5_own(H5Dget_space(own.id));
  if (memory < 0 || space < 0) return ac_fail("out of memory while reading %s", self->array.name);
  return ((!rank || H5Sselect_hyperslab(space, H5S_SELECT_SET, from, NULL, size, NULL) >= 0) &&
          H5Dread(own.id, memory_type(self->array.type), memory, space, H5P_DEFAULT, out) >= 0) ||
         unreadable(self->array.name);
}

// Reads without the library or its lock. False if that does not suit the box or did not work, as when the file has
// been touched since it was described; the library then reads it, or says what is wrong.
static bool read_directly(const dataset *self, const int64_t *start, const int64_t *extent, char *out) {
  const ac_stored_array *array = &self->array;
  int64_t element = (int64_t)ac_dtype_bytes(array->type), run = element, runs = 1;
  int outer = array->rank;
  for (bool whole = true; whole && outer > 0; run *= extent[outer])
    outer--, whole = extent[outer] == array->shape[outer];
  for (int i = 0; i < outer; i++) runs *= extent[i];
  // The library reads through the gaps between runs, which pays only while they are narrow.
  int64_t spacing = element;
  for (int i = array->rank - 1; i >= 0 && (i >= outer || extent[i] == 1); i--) spacing *= array->shape[i];
  if (self->offset < 0 || (runs > FEW_RUNS && run < SHORTEST_RUN && spacing - run < WIDE_GAP)) return false;
  int descriptor = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  struct stat now;
  bool ok = fstat(descriptor, &now) == 0 && now.st_ino == self->status.st_ino && now.st_size == self->status.st_size &&
            now.st_mtime == self->status.st_mtime;
  for (int64_t r = 0; ok && r < runs; r++) {
    int64_t offset = self->offset, stride = element, rest = r;
    for (int i = array->rank - 1; i >= 0; stride *= array->shape[i--]) {
      offset += (start[i] + (i < outer ? rest % extent[i] : 0)) * stride;
      if (i < outer) rest /= extent[i];
    }
    ok = ac_read_at(descriptor, out + r * run, run, offset);
  }
  close(descriptor);
  return ok;
}

static bool read_locked(void *context, const int64_t *start, const int64_t *extent, void *out) {
  ac_hdf5_begin();
  bool ok = read_by_library(context, start, extent, out);
  ac_hdf5_end();
  return ok;
}

// For shuffled reads that use only a small part of each chunk, from more chunks than the cache holds.
static bool start_copy(dataset *self, const int64_t *extent) {
  const ac_stored_array *array = &self->array;
  if (self->copy || !self->is_compressed || array->cursors || !chunk_bytes(self)) return true;
  ac_chunked_shape shape = {.rank = array->rank, .element_bytes = ac_dtype_bytes(array->type)};
  double bytes = (double)shape.element_bytes, used = 1;
  for (int i = 0; i < array->rank; i++) {
    shape.shape[i] = array->shape[i];
    shape.chunk[i] = (int64_t)self->chunk[i];
    bytes *= (double)array->shape[i];
    used *= fmin(1, (double)extent[i] / (double)AC_MIN(shape.chunk[i], shape.shape[i]));
  }
  if (bytes <= RANDOM_CACHE || used >= SMALL_PART || !ac_chunk_copy_suits(&shape)) return true;
  self->copy = ac_hold(self, ac_chunk_copy_new(&shape));
  return self->copy;
}

static bool read_box(ac_stored_array *array, const int64_t *start, const int64_t *extent, void *out) {
  dataset *self = (dataset *)array;
  if (read_directly(self, start, extent, out)) return true;
  if (!start_copy(self, extent)) return false;
  if (!self->copy) return read_locked(self, start, extent, out);
  return ac_chunk_copy_read(self->copy, (ac_box_reader){.read = read_locked, .context = self}, start, extent, out);
}

static bool find_type(hid_t type, ac_stored_array *array) {
  H5T_class_t kind = H5Tget_class(type);
  size_t bytes = H5Tget_size(type);
  array->type = bytes <= 4 ? AC_FLOAT32 : AC_FLOAT64;
  if (kind == H5T_INTEGER) {
    size_t standard_bytes = bytes == 1 || bytes == 2 ? bytes : bytes <= 4 ? 4 : 8;
    ac_dtype_find(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', standard_bytes, &array->type);
  }
  return kind == H5T_INTEGER || kind == H5T_FLOAT ||
         ac_refuse("%s holds %s, not real numbers; store it as floats or integers", array->name,
                   kind == H5T_STRING     ? "text"
                   : kind == H5T_COMPOUND ? "complex or compound values"
                                          : "other objects");
}

// HDF5 gives fill values for the parts of a virtual dataset whose files it does not find.
static bool check_virtual(const dataset *self, hid_t creation) {
  size_t count = 0;
  if (H5Pget_virtual_count(creation, &count) < 0) return unreadable(self->array.name);
  const char *slash = strrchr(self->path, '/');
  for (size_t i = 0; i < count; i++) {
    char name[4096] = "";
    H5Pget_virtual_filename(creation, i, name, sizeof name);
    if (strstr(name, "://"))
      return ac_refuse("%s refers to the URL %s, which is not fetched; store the values in local files",
                       self->array.name, name);
    const char *inside = *name == '/' ? strrchr(name, '/') + 1 : name;
    if (!strchr(name, '%') && !ac_path_exists(name) &&
        !ac_path_exists(ac_phrase("%.*s%s", slash ? (int)(slash + 1 - self->path) : 0, self->path, inside)))
      return ac_refuse("%s takes its values from %s, which does not exist; put that file beside this one",
                       self->array.name, name);
  }
  return true;
}

static bool study_storage(dataset *self, hid_t id, hid_t type) {
  hid_t creation = ac_hdf5_own(H5Dget_create_plist(id));
  if (creation < 0) return false;
  int filters = H5Pget_nfilters(creation), rank = self->array.rank;
  for (int i = 0; i < filters; i++) {
    char name[64] = "";
    H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, &(size_t){0}, NULL, sizeof name, name, NULL);
    if (H5Zfilter_avail(filter) <= 0)
      return ac_refuse("%s is compressed with HDF5 filter %d (%s), which is not available; set HDF5_PLUGIN_PATH to the "
                       "filter's folder, or store it with gzip",
                       self->array.name, (int)filter, *name ? name : "unnamed");
  }
  self->is_compressed = filters > 0;
  H5D_layout_t layout = H5Pget_layout(creation);
  if (layout == H5D_VIRTUAL) return check_virtual(self, creation);
  // Without a cache, HDF5 reads just the wanted part of a chunk that is not compressed.
  if (layout == H5D_CHUNKED &&
      (H5Pget_chunk(creation, rank, self->chunk) != rank || (!filters && chunk_bytes(self) > SMALL_CHUNK)))
    memset(self->chunk, 0, sizeof self->chunk);
  if (layout != H5D_CONTIGUOUS || H5Pget_external_count(creation) != 0) return true;
  char holder[4096] = ""; // another file, at the end of an external link
  haddr_t offset = H5Dget_offset(id);
  if (H5Dget_storage_size(id) && offset <= (haddr_t)self->status.st_size &&
      H5Tequal(type, memory_type(self->array.type)) > 0 && H5Fget_name(id, holder, sizeof holder) > 0 &&
      strcmp(holder, self->path) == 0)
    self->offset = (int64_t)offset;
  return true;
}

static ac_stored_array *describe(hid_t file, const char *name) {
  char path[4096] = "";
  dataset *self = ac_object_new(sizeof *self, destroy);
  if (!self) return NULL;
  hid_t id = H5Fget_name(file, path, sizeof path) > 0 ? H5Dopen2(file, name, H5P_DEFAULT) : -1;
  if (id < 0) return unreadable(name);
  if (ac_hdf5_own(id) < 0) return NULL;
  hid_t space = ac_hdf5_own(H5Dget_space(id)), type = ac_hdf5_own(H5Dget_type(id));
  if (H5Tget_class(type) == H5T_ENUM) type = ac_hdf5_own(H5Tget_super(type)); // as h5py writes booleans
  ac_stored_array *array = &self->array;
  *array = (ac_stored_array){.name = ac_hold(self, ac_text("%s", name)), .read = read_box};
  self->path = ac_hold(self, ac_text("%s", path));
  self->offset = -1;
  if (space < 0 || type < 0 || !array->name || !self->path) return NULL;
  if (stat(path, &self->status) != 0) return ac_refuse("cannot read %s: %s", path, strerror(errno));
  hsize_t shape[H5S_MAX_RANK];
  int rank = H5Sget_simple_extent_dims(space, shape, NULL);
  if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL)
    return ac_refuse("%s has no values; remove it or finish writing the file", name);
  double total = 1;
  for (int i = 0; i < rank; i++) total *= fmax(1, (double)shape[i]);
  if (rank > AC_MAX_STORED_RANK || total > 0x1p50)
    return ac_refuse("%s is too large, with %d axes and %.3g values; the limits are %d and 2^50", name, rank, total,
                     AC_MAX_STORED_RANK);
  for (array->rank = 0; array->rank < rank; array->rank++) array->shape[array->rank] = (int64_t)shape[array->rank];
  return find_type(type, array) && study_storage(self, id, type) ? array : NULL;
}

ac_stored_array *ac_hdf5_array(hid_t file, const char *name) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, name ? describe(file, name) : NULL);
}
