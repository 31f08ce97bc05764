// Sees that a variable's chunks are not decoded again for every frame: by the store's cache where that can hold those
// which will be needed, and otherwise by a copy on disk.
#include "core/readers/cf.h"

static const double CACHE_ALLOWANCE = 256e6, LARGEST_CACHE = 2e9, SMALL_CHUNK = 1 << 20;
enum { FEW_FRAMES = 16 }; // in a chunk. Up to here, decoding it again costs about what a copy would

// Without a cache, a store reads just the wanted rows of a chunk that is not compressed.
static bool reads_in_part(const ac_cf_variable *variable, const ac_chunks *chunks) {
  bool in_rows = false;
  for (int axis = 0; axis < variable->space_rank; axis++)
    in_rows = in_rows || variable->space[axis] == variable->rank - 1;
  return in_rows && !chunks->is_read_whole;
}

// How many chunks the reading of a frame meets along a dimension.
static double chunks_met(const ac_cf_file *file, const ac_cf_variable *variable, int dimension, size_t chunk) {
  if (variable->stagger[dimension].faces) return INFINITY;
  for (int axis = 0; axis < variable->space_rank; axis++) {
    if (variable->space[axis] != dimension) continue;
    size_t first = (size_t)file->box.first[axis], met = (first % chunk + (size_t)file->box.size[axis] - 1) / chunk + 1;
    return (double)met;
  }
  return dimension == variable->level ? variable->used_channels : dimension == variable->expver ? 2 : 1;
}

static int64_t stored_size(const ac_cf_variable *variable, int dimension) {
  int64_t faces = (int64_t)variable->stagger[dimension].faces;
  return faces ? faces : (int64_t)variable->sizes[dimension];
}

typedef struct {
  double one, under_frame, all; // bytes of decoded chunks
  int64_t frames;               // in each
} chunk_bytes;

static chunk_bytes measure(const ac_cf_file *file, const ac_cf_variable *variable, const ac_chunks *chunks) {
  double one = (double)ac_dtype_bytes(variable->packing.type), all = 1, under_frame = 1;
  for (int i = 0; i < variable->rank; i++) {
    double count = ceil((double)stored_size(variable, i) / (double)chunks->size[i]);
    one *= (double)chunks->size[i];
    all *= count;
    under_frame *= fmin(count, chunks_met(file, variable, i, (size_t)chunks->size[i]));
  }
  int64_t frames =
      variable->time < 0 ? 1 : AC_MIN(chunks->size[variable->time], (int64_t)variable->sizes[variable->time]);
  return (chunk_bytes){.one = one, .under_frame = under_frame * one, .all = all * one, .frames = frames};
}

static bool needs_copy(const ac_cf_variable *variable, chunk_bytes bytes, ac_cf_reading reading) {
  if (bytes.frames <= FEW_FRAMES) return false;
  double share = CACHE_ALLOWANCE * variable->used_channels / reading.channels;
  if (reading.cursors) return (double)(reading.cursors + 1) * bytes.under_frame > 2 * share;
  double layers = ceil((double)variable->sizes[variable->time] / (double)bytes.frames);
  double members = variable->member < 0 ? 1 : (double)variable->sizes[variable->member];
  return fmin(bytes.all, layers * members * bytes.under_frame) * reading.files > share;
}

static double cache_for(const ac_cf_variable *variable, const ac_chunks *chunks, chunk_bytes bytes,
                        ac_cf_reading reading) {
  if (bytes.one > SMALL_CHUNK && reads_in_part(variable, chunks)) return 0;
  double in_order = reading.cursors ? (double)(reading.cursors + 1) * bytes.under_frame : INFINITY;
  // Where a chunk holds several frames, a window may straddle two layers of them.
  double under_window = bytes.frames > 1 ? 2 * bytes.under_frame : bytes.under_frame;
  double allowance = CACHE_ALLOWANCE / AC_MIN(reading.files, AC_CF_MOST_AWAKE) / reading.channels;
  double wanted = fmin(bytes.all, fmax(under_window, allowance));
  return fmin(fmin(wanted, fmax(LARGEST_CACHE, bytes.one)), in_order);
}

static bool start_copy(ac_cf_variable *variable, const ac_chunks *chunks) {
  ac_chunked_shape shape = {.rank = variable->rank, .element_bytes = ac_dtype_bytes(variable->packing.type)};
  for (int i = 0; i < variable->rank; i++) {
    shape.shape[i] = stored_size(variable, i);
    shape.chunk[i] = chunks->size[i];
  }
  if (!ac_chunk_copy_suits(&shape)) return true;
  variable->copy = ac_hold(variable, ac_chunk_copy_new(&shape));
  return variable->copy;
}

static bool is_copying(const ac_cf_variable *variable) {
  return variable->copy && !ac_chunk_copy_is_full(variable->copy);
}

bool ac_cf_prepare_chunks(ac_cf_file *file, ac_cf_channel *channel, ac_cf_reading reading) {
  ac_cf_variable *variable = channel->variable;
  bool is_same = variable->cursors == reading.cursors && variable->was_copying == is_copying(variable);
  if (channel->used && variable->cached && is_same) return true;
  variable->used_channels += !channel->used;
  channel->used = true;
  variable->cached = true;
  variable->cursors = reading.cursors;
  ac_store *store = file->store;
  ac_chunks chunks = {0};
  if (!store->methods->chunks || !store->methods->chunks(store, variable->id, &chunks)) return true;
  chunk_bytes bytes = measure(file, variable, &chunks);
  bool starts_copy = !variable->copy && chunks.is_read_whole && needs_copy(variable, bytes, reading);
  if (starts_copy && !start_copy(variable, &chunks)) return false;
  variable->was_copying = is_copying(variable);
  if (store->methods->set_cache)
    store->methods->set_cache(store, variable->id,
                              is_copying(variable) ? 0 : cache_for(variable, &chunks, bytes, reading));
  return true;
}

typedef struct {
  ac_store *store;
  int id;
} stored_variable;

static bool read_stored(void *context, const int64_t *start, const int64_t *count, void *out) {
  const stored_variable *from = context;
  return from->store->methods->read(from->store, from->id, start, count, out);
}

bool ac_cf_fetch(const ac_cf_file *file, const ac_cf_variable *variable, const int64_t *start, const int64_t *count,
                 void *out) {
  stored_variable from = {.store = file->store, .id = variable->id};
  if (!variable->copy) return read_stored(&from, start, count, out);
  return ac_chunk_copy_read(variable->copy, (ac_box_reader){.read = read_stored, .context = &from}, start, count, out);
}
