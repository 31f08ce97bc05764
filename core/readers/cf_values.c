// Reads values from a store: fetches them as stored, decodes them, and puts them in the delivered order.
#include "core/readers/cf.h"

enum { BLOCK_VALUES = 1 << 20 }; // frames are fetched in blocks of about this size
static const double LARGEST_CACHE = 2e9, SMALL_CHUNK = 1 << 20;

void ac_cf_file_rest(ac_cf_file *file) {
  ac_store_rest(file->store);
  for (int i = 0; i < file->fields.count; i++) file->fields.items[i].variable->cached = false;
}

bool ac_cf_file_order(ac_cf_file *file, const ac_selection *order) {
  ac_grid_box all = {0};
  for (int axis = 0; axis < file->grid->rank; axis++) {
    if (order->from[axis] != axis) return ac_refuse("their axes are stored in different orders");
    int64_t *indices = ac_hold(file, ac_array_new(order->size[axis], sizeof *indices));
    if (!indices) return false;
    for (int64_t i = 0; i < order->size[axis]; i++) indices[i] = ac_selection_index(order, axis, i);
    file->order[axis] = indices;
    all.size[axis] = order->size[axis];
  }
  ac_cf_file_crop(file, &all);
  return true;
}

void ac_cf_file_crop(ac_cf_file *file, const ac_grid_box *kept) {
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

// Without a cache, a store reads just the wanted rows of a chunk that is not compressed.
static bool reads_in_part(const ac_cf_variable *variable, const ac_chunks *chunks) {
  bool in_rows = false;
  for (int axis = 0; axis < variable->space_rank; axis++)
    in_rows = in_rows || variable->space[axis] == variable->rank - 1;
  return in_rows && !chunks->is_read_whole;
}

// How many chunks the reading of a frame meets along a dimension.
static double chunks_met(const ac_cf_file *file, const ac_cf_variable *variable, int dimension, size_t chunk) {
  for (int axis = 0; axis < variable->space_rank; axis++) {
    if (variable->space[axis] != dimension) continue;
    size_t first = (size_t)file->box.first[axis], met = (first % chunk + (size_t)file->box.size[axis] - 1) / chunk + 1;
    return (double)met;
  }
  return dimension == variable->level ? variable->used_channels : dimension == variable->expver ? 2 : 1;
}

// With a small cache, every frame would inflate anew each chunk that it touches.
void ac_cf_size_cache(ac_cf_file *file, ac_cf_channel *channel, double allowance, int64_t cursors) {
  ac_cf_variable *variable = channel->variable;
  if (channel->used && variable->cached && variable->cursors == cursors) return;
  variable->used_channels += !channel->used;
  channel->used = true;
  variable->cached = true;
  variable->cursors = cursors;
  ac_store *store = file->store;
  ac_chunks chunks = {0};
  if (!store->methods->chunks || !store->methods->set_cache) return;
  if (!store->methods->chunks(store, variable->id, &chunks)) return;
  double chunk_bytes = (double)ac_dtype_bytes(variable->packing.type), all = 1, under_frame = 1;
  for (int i = 0; i < variable->rank; i++) {
    double count = ceil((double)variable->sizes[i] / (double)chunks.size[i]);
    chunk_bytes *= (double)chunks.size[i];
    all *= count;
    under_frame *= fmin(count, chunks_met(file, variable, i, (size_t)chunks.size[i]));
  }
  double in_order = cursors ? (double)(cursors + 1) * under_frame * chunk_bytes : INFINITY;
  // Where a chunk holds several frames, a window may straddle two layers of them.
  if (variable->time >= 0 && chunks.size[variable->time] > 1) under_frame *= 2;
  double bytes =
      fmin(fmin(all * chunk_bytes, fmax(under_frame * chunk_bytes, allowance)), fmax(LARGEST_CACHE, chunk_bytes));
  bytes = chunk_bytes > SMALL_CHUNK && reads_in_part(variable, &chunks) ? 0 : fmin(bytes, in_order);
  store->methods->set_cache(store, variable->id, bytes);
}

// Copies a block from the variable's own order to out[frames, *space], whose items lie `stride` apart.
static void deliver(const ac_cf_file *file, const ac_cf_variable *variable, const int64_t *count, int64_t frames,
                    const float *values, float *out, int64_t stride) {
  int64_t stored_steps[AC_CF_MAX_RANK], step = 1;
  for (int i = variable->rank - 1; i >= 0; step *= count[i--]) stored_steps[i] = step;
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

static bool read_block(const ac_cf_file *file, const ac_cf_channel *channel, int64_t member, int64_t first,
                       int64_t frames, float *out, int64_t stride) {
  const ac_cf_variable *variable = channel->variable;
  ac_store *store = file->store;
  int64_t start[AC_CF_MAX_RANK], count[AC_CF_MAX_RANK], total = frames;
  for (int i = 0; i < variable->rank; i++) {
    start[i] = i == variable->time     ? first
               : i == variable->member ? member
               : i == variable->level  ? (int64_t)channel->level
                                       : (int64_t)variable->start[i];
    count[i] = i == variable->time ? frames : 1;
  }
  for (int axis = 0; axis < file->grid->rank; axis++) {
    start[variable->space[axis]] = file->box.first[axis];
    count[variable->space[axis]] = file->box.size[axis];
    total *= file->box.size[axis];
  }
  void *stored = ac_array_new(total, ac_dtype_bytes(variable->packing.type));
  float *values = ac_array_new(total, sizeof *values);
  if (!stored || !values || !store->methods->read(store, variable->id, start, count, stored)) return false;
  ac_packing_decode(&channel->packing, stored, total, values);
  if (variable->expver >= 0) {
    // ERA5's final values are under 1, and the preliminary ones for recent months under 5.
    float *recent = ac_array_new(total, sizeof *recent);
    start[variable->expver] = (int64_t)variable->recent;
    if (!recent || !store->methods->read(store, variable->id, start, count, stored)) return false;
    ac_packing_decode(&channel->packing, stored, total, recent);
    for (int64_t i = 0; i < total; i++) values[i] = isnan(values[i]) ? recent[i] : values[i];
  }
  deliver(file, variable, count, frames, values, out, stride);
  return true;
}

bool ac_cf_read(const ac_cf_file *file, const ac_cf_channel *channel, int64_t member, int64_t first, int64_t count,
                float *out, int64_t stride) {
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
