// A minimal HDF5 file driver that hides write errors from the library. It takes no file locks.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/store/tensor_files/hdf5_parts.h"

typedef struct remembered {
  struct remembered *earlier;
  haddr_t at;
  size_t bytes;
  char data[];
} remembered;

typedef struct {
  H5FD_t base;
  remembered *latest;
  ac_hdf5_sink *sink;
  haddr_t allocated, written; // the ends of what HDF5 has reserved, and of the file
} sink_file;

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t limit) {
  (void)name, (void)flags, (void)limit;
  ac_hdf5_sink *const *sink = H5Pget_driver_info(access);
  sink_file *file = sink ? calloc(1, sizeof *file) : NULL;
  if (file) file->sink = *sink;
  return (H5FD_t *)file;
}

static herr_t close_file(H5FD_t *file) {
  for (remembered *piece = ((sink_file *)file)->latest, *earlier = NULL; piece; piece = earlier) {
    earlier = piece->earlier;
    free(piece);
  }
  free(file);
  return 0;
}

static herr_t list_features(const H5FD_t *file, unsigned long *features) {
  (void)file;
  *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
  return 0;
}

static haddr_t get_allocated(const H5FD_t *file, H5FD_mem_t type) {
  (void)type;
  return ((const sink_file *)file)->allocated;
}

static herr_t set_allocated(H5FD_t *file, H5FD_mem_t type, haddr_t end) {
  (void)type;
  ((sink_file *)file)->allocated = end;
  return 0;
}

static haddr_t get_written(const H5FD_t *file, H5FD_mem_t type) {
  (void)type;
  return ((const sink_file *)file)->written;
}

// Metadata stays cached and each chunk is written once and whole, so HDF5 reads back only large attributes.
static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t at, size_t bytes, void *to) {
  (void)type, (void)transfer;
  for (const remembered *piece = ((sink_file *)file)->latest; piece; piece = piece->earlier) {
    if (at < piece->at || at + bytes > piece->at + piece->bytes) continue;
    memcpy(to, piece->data + (at - piece->at), bytes);
    return 0;
  }
  return -1;
}

static void remember(sink_file *file, haddr_t at, size_t bytes, const void *from) {
  remembered *piece = malloc(sizeof *piece + bytes);
  if (!piece) {
    file->sink->failure = ENOMEM;
    return;
  }
  *piece = (remembered){.earlier = file->latest, .at = at, .bytes = bytes};
  memcpy(piece->data, from, bytes);
  file->latest = piece;
}

static herr_t write_bytes(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t at, size_t bytes, const void *from) {
  (void)type, (void)transfer;
  sink_file *file = (sink_file *)base;
  file->written = AC_MAX(file->written, at + bytes);
  if (file->sink->remember) remember(file, at, bytes, from);
  if (!file->sink->failure && !ac_write_at(file->sink->descriptor, from, (int64_t)bytes, (int64_t)at))
    file->sink->failure = errno;
  return 0;
}

static herr_t truncate_file(H5FD_t *base, hid_t transfer, hbool_t closing) {
  (void)transfer, (void)closing;
  sink_file *file = (sink_file *)base;
  if (!file->sink->failure && file->written != file->allocated &&
      ftruncate(file->sink->descriptor, (off_t)file->allocated) != 0)
    file->sink->failure = errno;
  file->written = file->allocated;
  return 0;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = 417, // from 256 to 511, the range for unregistered drivers
#endif
    .name = "autocast",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .fapl_size = sizeof(ac_hdf5_sink *),
    .open = open_file,
    .close = close_file,
    .query = list_features,
    .get_eoa = get_allocated,
    .set_eoa = set_allocated,
    .get_eof = get_written,
    .read = read_bytes,
    .write = write_bytes,
    .truncate = truncate_file,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

static bool keep_metadata_cached(hid_t access) {
  H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  if (H5Pget_mdc_config(access, &cache) < 0) return false;
  cache.evictions_enabled = false;
  cache.incr_mode = H5C_incr__off;
  cache.flash_incr_mode = H5C_flash_incr__off;
  cache.decr_mode = H5C_decr__off;
  return H5Pset_mdc_config(access, &cache) >= 0;
}

bool ac_hdf5_sink_use(hid_t access, ac_hdf5_sink *sink) {
  // Registered for each file, because a host program may restart HDF5 in between.
  hid_t id = ac_hdf5_own(H5FDregister(&driver));
  return (id >= 0 && H5Pset_driver(access, id, &sink) >= 0 && keep_metadata_cached(access)) || ac_hdf5_fail();
}
