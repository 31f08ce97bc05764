// HDF5 files with `data` [trajectory, time, *space, channel], and optionally `constant_scalars` [trajectory, scalar]
// and `constant_fields` [trajectory, *space, field].
#include <limits.h>
#include <stdlib.h>

#include "core/data/packing.h"
#include "core/data/reader.h"

enum { MOST_OPEN = 32, BLOCK_VALUES = 1 << 20, MOST_CHANNELS = 1 << 16 };
static const double CACHE_ALLOWANCE = 256e6, LARGEST_CACHE = 2e9;

typedef struct {
  const char *name;
  int rank; // 0 if the file has no such array
  hsize_t shape[H5S_MAX_RANK];
  ac_packing packing;
  size_t cache_bytes, cache_slots;
  double layer_bytes; // of the chunks under one frame
} array;

typedef struct {
  ac_source source;
  const char *absolute;
  array data, constants, scalars;
  hid_t dataset;   // `data`, if it stays open; with many files, each read opens its own
  void *keeper;    // an object that holds it open
  int64_t cursors; // that its cache is sized for
} array_file;

static hid_t memory_type(ac_stored_type type) {
  const hid_t types[] = {H5T_NATIVE_INT8,   H5T_NATIVE_UINT8, H5T_NATIVE_INT16,  H5T_NATIVE_UINT16, H5T_NATIVE_INT32,
                         H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64, H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  return types[type];
}

static bool find_type(hid_t dataset, array *self) {
  hid_t type = ac_hdf5_own(H5Dget_type(dataset));
  if (H5Tget_class(type) == H5T_ENUM) type = ac_hdf5_own(H5Tget_super(type)); // as h5py writes booleans
  if (type < 0) return false;
  H5T_class_t kind = H5Tget_class(type);
  size_t bytes = H5Tget_size(type);
  ac_stored_type stored = bytes <= 4 ? AC_STORED_FLOAT32 : AC_STORED_FLOAT64;
  if (kind == H5T_INTEGER) {
    stored = bytes == 1   ? AC_STORED_INT8
             : bytes == 2 ? AC_STORED_INT16
             : bytes <= 4 ? AC_STORED_INT32
                          : AC_STORED_INT64;
    stored += H5Tget_sign(type) == H5T_SGN_NONE; // each unsigned type follows its signed one
  }
  self->packing = ac_packing_plain(stored);
  return kind == H5T_INTEGER || kind == H5T_FLOAT ||
         ac_refuse("%s holds %s, not real numbers; store it as floats or integers", self->name,
                   kind == H5T_STRING     ? "text"
                   : kind == H5T_COMPOUND ? "complex or compound values"
                                          : "other objects");
}

// Refuses filters that are not available, and sizes a cache so that frame by frame, no chunk is inflated twice.
static bool study_storage(hid_t dataset, array *self, double allowance) {
  hid_t creation = ac_hdf5_own(H5Dget_create_plist(dataset));
  if (creation < 0) return false;
  for (int i = 0; i < H5Pget_nfilters(creation); i++) {
    char name[64] = "";
    H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, &(size_t){0}, NULL, sizeof name, name, NULL);
    if (H5Zfilter_avail(filter) <= 0)
      return ac_refuse("%s is compressed with HDF5 filter %d (%s), which is not available; set HDF5_PLUGIN_PATH to the "
                       "filter's folder, or store it with gzip",
                       self->name, (int)filter, *name ? name : "unnamed");
  }
  hsize_t chunk[H5S_MAX_RANK];
  if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk(creation, self->rank, chunk) != self->rank) return true;
  double chunk_bytes = (double)ac_stored_bytes(self->packing.type), under_frame = 2;
  for (int i = 0; i < self->rank; i++) {
    chunk_bytes *= (double)chunk[i];
    if (i >= 2) under_frame *= ceil((double)self->shape[i] / (double)chunk[i]);
  }
  double bytes = fmin(fmax(under_frame * chunk_bytes, allowance), fmax(LARGEST_CACHE, chunk_bytes));
  self->layer_bytes = under_frame * chunk_bytes / 2;
  self->cache_bytes = (size_t)bytes;
  self->cache_slots = (size_t)fmin(16 * bytes / chunk_bytes, 1 << 18) | 1;
  return true;
}

static const char *describe_shape(const array *self) {
  const char *text = "";
  for (int i = 0; i < self->rank; i++)
    text = ac_phrase("%s%s%llu", text, i ? ", " : "", (unsigned long long)self->shape[i]);
  return ac_phrase("[%s]", text);
}

static void *unreadable(const array *self) {
  return ac_refuse("cannot read %s: %s; if the file is damaged, copy or make it again", self->name, ac_hdf5_reason());
}

static bool describe_array(hid_t file, const char *name, double allowance, array *self) {
  *self = (array){name};
  if (H5Lexists(file, name, H5P_DEFAULT) <= 0) return true;
  hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
  if (dataset < 0) return unreadable(self);
  hid_t space = ac_hdf5_own(dataset) < 0 ? -1 : ac_hdf5_own(H5Dget_space(dataset));
  if (space < 0) return false;
  self->rank = H5Sget_simple_extent_dims(space, self->shape, NULL);
  if (self->rank < 1) return ac_refuse("%s is not an array; remove it or give it a trajectory axis", name);
  return find_type(dataset, self) && study_storage(dataset, self, allowance);
}

static hid_t open_dataset(hid_t file, const array *self) {
  hid_t access = file < 0 ? -1 : ac_hdf5_own(H5Pcreate(H5P_DATASET_ACCESS));
  if (access < 0) return -1;
  if (self->cache_bytes) H5Pset_chunk_cache(access, self->cache_slots, self->cache_bytes, 0);
  hid_t dataset = H5Dopen2(file, self->name, access);
  if (dataset < 0) unreadable(self);
  return dataset;
}

static hid_t reopen_dataset(const array_file *self, const array *own) {
  hid_t dataset = ac_hdf5_own(open_dataset(ac_hdf5_open(self->absolute), own));
  hid_t space = dataset < 0 ? -1 : ac_hdf5_own(H5Dget_space(dataset));
  if (space < 0) return -1;
  hsize_t shape[H5S_MAX_RANK];
  bool same = H5Sget_simple_extent_dims(space, shape, NULL) == own->rank;
  for (int i = 0; same && i < own->rank; i++) same = shape[i] == own->shape[i];
  if (!same) ac_error_set(AC_FAILED, "the file was changed while it was in use; run the command again");
  return same ? dataset : -1;
}

static bool keep_open(array_file *self, hid_t dataset) {
  bool kept = dataset >= 0 && ac_assign(&self->keeper, ac_object_new(1, NULL)) && H5Iinc_ref(dataset) >= 0 &&
              ac_hdf5_hold(self->keeper, dataset) >= 0;
  self->dataset = kept ? dataset : -1;
  return kept;
}

// A cache can be resized only by closing its data set.
static bool fit_cache(array_file *self) {
  if (self->dataset < 0 || !self->data.cache_bytes || self->cursors == self->source.cursors) return true;
  self->cursors = self->source.cursors;
  array sized = self->data;
  if (self->cursors)
    sized.cache_bytes = (size_t)fmin((double)sized.cache_bytes, (double)(self->cursors + 1) * sized.layer_bytes);
  hid_t file = ac_hdf5_own(H5Iget_file_id(self->dataset));
  ac_assign(&self->keeper, NULL);
  return keep_open(self, ac_hdf5_own(open_dataset(file, &sized)));
}

// Reads and decodes `count` items along the second axis of one trajectory, with all of the later axes.
static bool read_block(hid_t dataset, const array *self, int64_t trajectory, int64_t first, int64_t count, float *out) {
  hsize_t start[H5S_MAX_RANK] = {(hsize_t)trajectory, (hsize_t)first}, extent[H5S_MAX_RANK] = {1, (hsize_t)count};
  int64_t total = count;
  for (int i = 2; i < self->rank; i++) total *= (int64_t)(extent[i] = self->shape[i]);
  void *stored = ac_array_new(total, ac_stored_bytes(self->packing.type));
  if (!stored || dataset < 0) return false;
  // With the same rank on both sides, HDF5 maps whole chunks instead of single elements.
  hid_t memory = ac_hdf5_own(H5Screate_simple(self->rank, extent, NULL)), space = ac_hdf5_own(H5Dget_space(dataset));
  if (memory < 0 || space < 0) return ac_fail("out of memory while reading %s", self->name);
  if (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) < 0 ||
      H5Dread(dataset, memory_type(self->packing.type), memory, space, H5P_DEFAULT, stored) < 0)
    return unreadable(self);
  ac_packing_decode(&self->packing, stored, total, out);
  return true;
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  array_file *self = (array_file *)source;
  int64_t points = ac_source_points(source), all = source->fields.count;
  int64_t block = AC_MIN(count, AC_MAX(1, BLOCK_VALUES / (points * all)));
  bool whole = channel_count == all;
  for (int c = 0; whole && c < channel_count; c++) whole = channels[c] == c;
  float *values = ac_array_new(whole ? 0 : block * points * all, sizeof *values);
  ac_hdf5_begin();
  bool ok = values && fit_cache(self);
  hid_t dataset = self->dataset >= 0 ? self->dataset : reopen_dataset(self, &self->data);
  for (int64_t done = 0; ok && done < count; done += block) {
    int64_t frames = AC_MIN(block, count - done);
    float *target = out + done * points * channel_count;
    ac_scope scope = ac_scope_enter();
    ok = ac_scope_finish(scope,
                         read_block(dataset, &self->data, trajectory, first + done, frames, whole ? target : values));
    for (int64_t i = 0; ok && !whole && i < frames * points; i++)
      for (int c = 0; c < channel_count; c++) target[i * channel_count + c] = values[i * all + channels[c]];
  }
  ac_hdf5_end();
  return ok || ac_explain("%s", source->name);
}

static bool read_fixed(const array_file *self, const array *own, int64_t trajectory, float *out) {
  ac_hdf5_begin();
  hid_t dataset = self->dataset < 0 ? reopen_dataset(self, own)
                                    : ac_hdf5_own(open_dataset(ac_hdf5_own(H5Iget_file_id(self->dataset)), own));
  bool ok = read_block(dataset, own, trajectory, 0, (int64_t)own->shape[1], out);
  ac_hdf5_end();
  return ok || ac_explain("%s", self->source.name);
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  const array_file *self = (array_file *)source;
  return read_fixed(self, &self->constants, trajectory, out);
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  const array_file *self = (array_file *)source;
  return read_fixed(self, &self->scalars, trajectory, out);
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  (void)trajectory, (void)frame, (void)channel;
  return &((const array_file *)source)->data.packing;
}

static const ac_source_methods methods = {read_frames, read_constants, read_scalars, .packing_at = packing_at};

static hsize_t channels_of(const array *self) { return self->rank ? self->shape[self->rank - 1] : 0; }

static bool check_shapes(const array_file *self) {
  const array *data = &self->data, *constants = &self->constants, *scalars = &self->scalars;
  if (data->rank < 4 || data->rank > 3 + AC_MAX_SPACE)
    return ac_refuse("data has the shape %s; store it as [trajectory, time, *space, channel], with 1 to %d space axes",
                     describe_shape(data), AC_MAX_SPACE);
  double total = 1;
  for (int i = 0; i < data->rank; i++) total *= (double)data->shape[i];
  if (!total) return ac_refuse("data has the shape %s and so is empty; finish writing the file", describe_shape(data));
  if (total > 0x1p50 || data->shape[0] > INT_MAX || channels_of(data) > MOST_CHANNELS ||
      channels_of(constants) > MOST_CHANNELS || channels_of(scalars) > MOST_CHANNELS)
    return ac_refuse("its arrays are too large or have more than %d channels (data has the shape %s); check that "
                     "channels come last",
                     MOST_CHANNELS, describe_shape(data));
  if (scalars->rank && (scalars->rank != 2 || scalars->shape[0] != data->shape[0]))
    return ac_refuse("constant_scalars has the shape %s, but data has %s; store it as [trajectory, scalar]",
                     describe_shape(scalars), describe_shape(data));
  bool fits = constants->rank == data->rank - 1 && constants->shape[0] == data->shape[0];
  for (int i = 1; fits && i < constants->rank - 1; i++) fits = constants->shape[i] == data->shape[i + 1];
  return fits || !constants->rank ||
         ac_refuse("constant_fields has the shape %s, but data has %s; store it as [trajectory, *space, field]",
                   describe_shape(constants), describe_shape(data));
}

static bool describe_file(array_file *self, hid_t file, int file_count, const ac_value *data) {
  ac_source *source = &self->source;
  if (!describe_array(file, "data", CACHE_ALLOWANCE / file_count, &self->data) ||
      !describe_array(file, "constant_fields", 0, &self->constants) ||
      !describe_array(file, "constant_scalars", 0, &self->scalars) || !check_shapes(self) ||
      !ac_packing_configure(&self->data.packing, data))
    return false;
  source->methods = &methods;
  source->trajectories = (int64_t)self->data.shape[0];
  int64_t *lengths = ac_hold(self, ac_array_new(source->trajectories, sizeof *lengths));
  for (int64_t i = 0; lengths && i < source->trajectories; i++) lengths[i] = (int64_t)self->data.shape[1];
  source->lengths = lengths;
  static const char *const names[AC_MAX_SPACE] = {"x", "y", "z"};
  source->rank = self->data.rank - 3;
  for (int i = 0; i < source->rank; i++)
    source->axes[i] = (ac_axis){{names[i], "", "", ""}, (int64_t)self->data.shape[2 + i]};
  return lengths && ac_fields_number(self, "field", (int)channels_of(&self->data), &source->fields) &&
         ac_fields_number(self, "constant", (int)channels_of(&self->constants), &source->constants) &&
         ac_fields_number(self, "scalar", (int)channels_of(&self->scalars), &source->scalars);
}

static void close_file(void *object) { ac_release(((array_file *)object)->keeper); }

static ac_source *open_file(const char *path, int file_count, const ac_value *data) {
  array_file *self = ac_object_new(sizeof *self, close_file);
  hid_t file = self ? ac_hdf5_open(path) : -1;
  if (file < 0) return NULL;
  char *absolute = realpath(path, NULL);
  self->absolute = ac_hold(self, ac_text("%s", absolute ? absolute : path));
  free(absolute);
  self->source.name = ac_hold(self, ac_text("%s", path));
  self->dataset = -1;
  // A data set that is open already keeps its first cache, so the describing ones are closed first.
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, self->absolute && self->source.name && describe_file(self, file, file_count, data)) ||
      (file_count <= MOST_OPEN && !keep_open(self, ac_hdf5_own(open_dataset(file, &self->data)))))
    return ac_explain("%s", path);
  return &self->source;
}

static ac_source *open_files(const ac_value *files, const ac_value *data) {
  ac_source **sources = ac_array_new(files->count, sizeof *sources);
  if (!sources) return NULL;
  for (int i = 0; i < files->count; i++) {
    ac_scope scope = ac_scope_enter();
    ac_hdf5_begin();
    sources[i] = ac_scope_return(scope, open_file(files->items[i]->string, files->count, data));
    ac_hdf5_end();
    if (!sources[i]) return NULL;
  }
  return files->count == 1 ? sources[0] : ac_source_join(sources, files->count, data);
}

// An array that names its own dimensions is a NetCDF variable, whose axes may mean something else.
static ac_match recognise(const ac_probe *probe) {
  hid_t data = probe->hdf5 < 0 ? -1 : ac_hdf5_own(H5Dopen2(probe->hdf5, "data", H5P_DEFAULT));
  return data >= 0 && H5Aexists(data, "DIMENSION_LIST") == 0 ? AC_MATCH_LAYOUT : AC_MATCH_NONE;
}

static const ac_reader hdf5_array = {
    {"hdf5", "reader", "HDF5 with an array data [trajectory, time, *space, channel]"},
    (const char *const[]){"scale", "missing_value", NULL},
    recognise,
    open_files,
};
AC_REGISTER(hdf5_array)
