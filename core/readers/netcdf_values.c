// Reads values from a NetCDF file: fetches them as stored, decodes them, and puts them in the delivered order.
#include "core/readers/netcdf.h"

#include <netcdf_filter.h>

enum { BLOCK_VALUES = 1 << 20 }; // frames are fetched in blocks of about this size
static const double LARGEST_CACHE = 2e9, SMALL_CHUNK = 1 << 20;

// Guarded by the lock.
static ac_netcdf_file *open_files[AC_NETCDF_MOST_OPEN];
static int open_count;
static uint64_t uses;

static void make_room(const ac_netcdf_file *file) {
  while (open_count) {
    ac_netcdf_file *oldest = open_files[0];
    double bytes = 0;
    for (int i = 0; i < open_count; i++) {
      bytes += open_files[i]->cache_bytes;
      if (open_files[i]->last_use < oldest->last_use) oldest = open_files[i];
    }
    bool crowded = (file->id < 0 && open_count == AC_NETCDF_MOST_OPEN) || bytes > LARGEST_CACHE;
    if (!crowded || oldest == file) return;
    ac_netcdf_file_close(oldest);
  }
}

bool ac_netcdf_file_open(ac_netcdf_file *file) {
  file->last_use = ++uses;
  make_room(file);
  if (file->id >= 0) return true;
  struct stat now;
  if (stat(file->absolute, &now) != 0 || now.st_size != file->status.st_size || now.st_mtime != file->status.st_mtime)
    return ac_fail("the file was changed or removed while it was in use; run the command again");
  int id;
  if (!ac_netcdf_check(ac_netcdf_open(file->absolute, &id))) return false;
  file->id = id;
  open_files[open_count++] = file;
  return true;
}

void ac_netcdf_file_close(ac_netcdf_file *file) {
  ac_netcdf_begin();
  for (int at = 0; at < open_count; at++) {
    if (open_files[at] != file) continue;
    open_files[at] = open_files[--open_count];
    nc_close(file->id);
    file->id = -1;
    file->cache_bytes = 0;
    for (int i = 0; i < file->fields.count; i++) file->fields.items[i].variable->cached = false;
  }
  ac_netcdf_end();
}

bool ac_netcdf_file_order(ac_netcdf_file *file, const ac_selection *order) {
  ac_grid_box all = {0};
  for (int axis = 0; axis < file->grid->rank; axis++) {
    if (order->from[axis] != axis) return ac_refuse("their axes are stored in different orders");
    int64_t *indices = ac_hold(file, ac_array_new(order->size[axis], sizeof *indices));
    if (!indices) return false;
    for (int64_t i = 0; i < order->size[axis]; i++) indices[i] = ac_selection_index(order, axis, i);
    file->order[axis] = indices;
    all.size[axis] = order->size[axis];
  }
  ac_netcdf_file_crop(file, &all);
  return true;
}

void ac_netcdf_file_crop(ac_netcdf_file *file, const ac_grid_box *kept) {
  file->kept = *kept;
  for (int axis = 0; axis < file->grid->rank; axis++) {
    const int64_t *indices = file->order[axis] + kept->first[axis];
    int64_t lowest = indices[0], highest = indices[0];
    for (int64_t i = 1; i < kept->size[axis]; i++) {
      lowest = AC_MIN(lowest, indices[i]);
      highest = AC_MAX(highest, indices[i]);
    }
    file->box.first[axis] = lowest;
    file->box.size[axis] = highest - lowest + 1;
  }
}

// Without a cache, HDF5 reads just the wanted rows of a chunk that is not compressed.
static bool reads_in_part(const ac_netcdf_file *file, const ac_netcdf_variable *variable) {
  bool in_rows = false;
  for (int axis = 0; axis < variable->space_rank; axis++)
    in_rows = in_rows || variable->space[axis] == variable->rank - 1;
  size_t filters = 0;
  int shuffle = 0, checksum = 0;
  return in_rows && nc_inq_var_filter_ids(file->id, variable->id, &filters, NULL) == NC_NOERR &&
         nc_inq_var_deflate(file->id, variable->id, &shuffle, NULL, NULL) == NC_NOERR &&
         nc_inq_var_fletcher32(file->id, variable->id, &checksum) == NC_NOERR && !filters && !shuffle && !checksum;
}

// How many chunks the reading of a frame meets along a dimension.
static double chunks_met(const ac_netcdf_file *file, const ac_netcdf_variable *variable, int dimension, size_t chunk) {
  for (int axis = 0; axis < variable->space_rank; axis++) {
    if (variable->space[axis] != dimension) continue;
    size_t first = (size_t)file->box.first[axis], met = (first % chunk + (size_t)file->box.size[axis] - 1) / chunk + 1;
    return (double)met;
  }
  return dimension == variable->level ? variable->used_channels : dimension == variable->expver ? 2 : 1;
}

// With the library's small default, every frame would inflate anew each chunk that it touches.
void ac_netcdf_size_cache(ac_netcdf_file *file, ac_netcdf_channel *channel, double allowance, int64_t cursors) {
  ac_netcdf_variable *variable = channel->variable;
  if (channel->used && variable->cached && variable->cursors == cursors) return;
  variable->used_channels += !channel->used;
  channel->used = true;
  if (variable->cached) file->cache_bytes -= variable->cache_bytes;
  variable->cached = true;
  variable->cursors = cursors;
  variable->cache_bytes = 0;
  int storage = NC_CONTIGUOUS;
  size_t chunk[AC_NETCDF_MAX_RANK];
  if (nc_inq_var_chunking(file->id, variable->id, &storage, chunk) != NC_NOERR || storage != NC_CHUNKED) return;
  double chunk_bytes = (double)ac_dtype_bytes(variable->packing.type), all = 1, under_frame = 1, slots = 1;
  for (int i = 0; i < variable->rank; i++) {
    double chunks = ceil((double)variable->sizes[i] / (double)chunk[i]);
    chunk_bytes *= (double)chunk[i];
    all *= chunks;
    slots *= exp2(ceil(log2(chunks))); // HDF5 hashes a chunk by the bits of its coordinates
    under_frame *= fmin(chunks, chunks_met(file, variable, i, chunk[i]));
  }
  double in_order = cursors ? (double)(cursors + 1) * under_frame * chunk_bytes : INFINITY;
  // Where a chunk holds several frames, a window may straddle two layers of them.
  if (variable->time >= 0 && chunk[variable->time] > 1) under_frame *= 2;
  double bytes =
      fmin(fmin(all * chunk_bytes, fmax(under_frame * chunk_bytes, allowance)), fmax(LARGEST_CACHE, chunk_bytes));
  slots = fmin(fmin(slots, 16 * bytes / chunk_bytes), 1 << 20) + 1;
  bytes = chunk_bytes > SMALL_CHUNK && reads_in_part(file, variable) ? 0 : fmin(bytes, in_order);
  if (nc_set_var_chunk_cache(file->id, variable->id, (size_t)bytes + 1, (size_t)slots | 1, 0) == NC_NOERR)
    file->cache_bytes += variable->cache_bytes = bytes;
}

static bool fetch_stored(int file, const ac_netcdf_variable *variable, const size_t *start, const size_t *count,
                         void *stored) {
  int status = nc_get_vara(file, variable->id, start, count, stored);
  size_t filter_count = 0;
  unsigned filters[H5Z_MAX_NFILTERS];
  if (status != NC_NOERR && nc_inq_var_filter_ids(file, variable->id, &filter_count, NULL) == NC_NOERR &&
      filter_count <= H5Z_MAX_NFILTERS && nc_inq_var_filter_ids(file, variable->id, &filter_count, filters) == NC_NOERR)
    for (size_t i = 0; i < filter_count; i++)
      if (H5Zfilter_avail((H5Z_filter_t)filters[i]) <= 0)
        return ac_refuse("it is compressed with HDF5 filter %u, which is not available; set HDF5_PLUGIN_PATH to the "
                         "filter's folder, or store it with deflate",
                         filters[i]);
  return ac_netcdf_check(status);
}

// Copies a block from the variable's own order to out[frames, *space], whose items lie `stride` apart.
static void deliver(const ac_netcdf_file *file, const ac_netcdf_variable *variable, const size_t *count, int64_t frames,
                    const float *values, float *out, int64_t stride) {
  int64_t stored_steps[AC_NETCDF_MAX_RANK], step = 1;
  for (int i = variable->rank - 1; i >= 0; step *= (int64_t)count[i--]) stored_steps[i] = step;
  static const int64_t only[] = {0};
  const int64_t *indices[AC_MAX_SPACE] = {only, only, only};
  int64_t sizes[AC_MAX_SPACE] = {1, 1, 1}, steps[AC_MAX_SPACE] = {0}, corner = 0;
  for (int axis = 0; axis < file->grid->rank; axis++) {
    int slot = AC_MAX_SPACE - file->grid->rank + axis;
    sizes[slot] = file->kept.size[axis];
    steps[slot] = stored_steps[variable->space[axis]];
    indices[slot] = file->order[axis] + file->kept.first[axis];
    corner += file->box.first[axis] * steps[slot];
  }
  int64_t time_step = variable->time < 0 ? 0 : stored_steps[variable->time], at = 0;
  for (int64_t t = 0; t < frames; t++) {
    for (int64_t i = 0; i < sizes[0]; i++) {
      for (int64_t j = 0; j < sizes[1]; j++) {
        int64_t row = t * time_step + indices[0][i] * steps[0] + indices[1][j] * steps[1] - corner;
        for (int64_t k = 0; k < sizes[2]; k++, at += stride) out[at] = values[row + indices[2][k] * steps[2]];
      }
    }
  }
}

static bool read_block(const ac_netcdf_file *file, const ac_netcdf_channel *channel, int64_t member, int64_t first,
                       int64_t frames, float *out, int64_t stride) {
  const ac_netcdf_variable *variable = channel->variable;
  size_t start[AC_NETCDF_MAX_RANK], count[AC_NETCDF_MAX_RANK];
  int64_t total = frames;
  for (int i = 0; i < variable->rank; i++) {
    start[i] = i == variable->time     ? (size_t)first
               : i == variable->member ? (size_t)member
               : i == variable->level  ? channel->level
                                       : variable->start[i];
    count[i] = i == variable->time ? (size_t)frames : 1;
  }
  for (int axis = 0; axis < file->grid->rank; axis++) {
    start[variable->space[axis]] = (size_t)file->box.first[axis];
    count[variable->space[axis]] = (size_t)file->box.size[axis];
    total *= file->box.size[axis];
  }
  void *stored = ac_array_new(total, ac_dtype_bytes(variable->packing.type));
  float *values = ac_array_new(total, sizeof *values);
  if (!stored || !values || !fetch_stored(file->id, variable, start, count, stored)) return false;
  ac_packing_decode(&channel->packing, stored, total, values);
  if (variable->expver >= 0) {
    // ERA5's final values are under 1, and the preliminary ones for recent months under 5.
    float *recent = ac_array_new(total, sizeof *recent);
    start[variable->expver] = variable->recent;
    if (!recent || !fetch_stored(file->id, variable, start, count, stored)) return false;
    ac_packing_decode(&channel->packing, stored, total, recent);
    for (int64_t i = 0; i < total; i++) values[i] = isnan(values[i]) ? recent[i] : values[i];
  }
  deliver(file, variable, count, frames, values, out, stride);
  return true;
}

bool ac_netcdf_read(const ac_netcdf_file *file, const ac_netcdf_channel *channel, int64_t member, int64_t first,
                    int64_t count, float *out, int64_t stride) {
  int64_t points = 1;
  for (int axis = 0; axis < file->grid->rank; axis++) points *= file->kept.size[axis];
  int64_t block = AC_MAX(1, BLOCK_VALUES / points);
  for (int64_t done = 0; done < count; done += block) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, read_block(file, channel, member, first + done, AC_MIN(block, count - done),
                                           out + done * points * stride, stride)))
      return ac_explain("cannot read %s", channel->field.name);
  }
  return true;
}
