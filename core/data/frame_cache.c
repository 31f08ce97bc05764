#include "core/data/frame_cache.h"

#include "core/data/packed_frame.h"
#include "core/data/prefetch.h"

// The items are the frames of the whole source, then each trajectory's constant fields and scalars. Item n lives in
// slot n modulo the count: shuffled reading has no pattern for a cleverer rule to exploit. Every function that reads
// first waits for the prefetch, so the source is never used by two threads at once.
struct ac_frame_cache {
  ac_source *source;
  ac_shape frame; // [*grid, wanted]
  int *channels;  // in the source, of the fields that it has
  int *places;    // of those fields in a frame
  int present;
  int64_t *frames_before; // each trajectory
  bool packs;
  double bytes, budget; // of the items that are kept
  ac_prefetch *ahead;
  int64_t slot_count;
  struct {
    int64_t item;
    void *values; // a tensor, except that frames are ac_packed_frames if the cache packs
    size_t bytes;
  } * slots;
};

static void destroy_cache(void *object) {
  ac_frame_cache *cache = object;
  ac_prefetch_wait(cache->ahead);
  ac_release(cache->ahead);
  for (int64_t i = 0; cache->slots && i < cache->slot_count; i++) ac_release(cache->slots[i].values);
}

// Of the `index`-th field that the source has. NULL if it is not known.
static const ac_packing *packing_at(const ac_frame_cache *cache, ac_start position, int index) {
  const ac_source *source = cache->source;
  return source->methods->packing_at
             ? source->methods->packing_at(source, position.trajectory, position.frame, cache->channels[index])
             : NULL;
}

static int64_t frame_item(const ac_frame_cache *cache, ac_start position) {
  return cache->frames_before[position.trajectory] + position.frame;
}

static int64_t fixed_item(const ac_frame_cache *cache, int64_t trajectory, bool scalars) {
  return cache->frames_before[cache->source->trajectories] + 2 * trajectory + scalars;
}

// The fewest bytes that a grid point takes, judged by each trajectory's first and last frames.
static size_t narrowest_point(const ac_frame_cache *cache, size_t unpacked) {
  size_t narrowest = unpacked;
  for (int64_t i = 0; cache->source->methods->packing_at && i < 2 * cache->source->trajectories; i++) {
    ac_start position = {i / 2, i % 2 ? AC_MAX(cache->source->lengths[i / 2] - 1, 0) : 0};
    size_t bytes = unpacked;
    for (int c = 0; c < cache->present; c++)
      bytes -= sizeof(float) - ac_packed_frame_width(packing_at(cache, position, c));
    narrowest = AC_MIN(narrowest, bytes);
  }
  return narrowest;
}

ac_frame_cache *ac_frame_cache_new(const ac_data *data, double budget_bytes) {
  ac_source *source = data->source;
  int wanted = data->layout->predicted.count + data->layout->roles[AC_FORCINGS].count;
  ac_frame_cache *cache = ac_object_new(sizeof *cache, destroy_cache);
  if (!ac_hold(cache, source)) return NULL;
  *cache = (ac_frame_cache){
      .source = source, .frame = ac_shape_join(data->grid->shape, AC_SHAPE(wanted)), .budget = budget_bytes};
  cache->channels = ac_hold(cache, ac_array_new(wanted, sizeof(int)));
  cache->places = ac_hold(cache, ac_array_new(wanted, sizeof(int)));
  cache->frames_before = ac_hold(cache, ac_array_new(source->trajectories + 1, sizeof(int64_t)));
  if (!cache->channels || !cache->places || !cache->frames_before) return NULL;
  for (int role = AC_STATE, place = 0; role <= AC_FORCINGS; role++) {
    for (int i = 0; i < data->layout->roles[role].count; i++, place++) {
      cache->channels[cache->present] = data->channels[role][i];
      cache->places[cache->present] = place;
      cache->present += data->channels[role][i] >= 0;
    }
  }
  for (int64_t i = 0; i < source->trajectories; i++)
    cache->frames_before[i + 1] = cache->frames_before[i] + source->lengths[i];
  size_t unpacked = (size_t)wanted * sizeof(float), point_bytes = narrowest_point(cache, unpacked);
  cache->packs = point_bytes < unpacked;
  double fitting = budget_bytes / ((double)point_bytes * (double)ac_shape_count(data->grid->shape) + 512);
  bool in_memory = source->files->count == 0;
  cache->slot_count = in_memory ? 0 : AC_MIN((int64_t)fitting, fixed_item(cache, source->trajectories, false));
  return (cache->slots = ac_hold(cache, ac_array_new(cache->slot_count, sizeof *cache->slots))) ? cache : NULL;
}

static ac_tensor *read_frames(const ac_frame_cache *cache, ac_start first, int64_t count) {
  ac_shape shape = ac_shape_join(AC_SHAPE(count), cache->frame);
  ac_tensor *read =
      ac_empty(ac_shape_splice(shape, shape.ndim - 1, shape.ndim, AC_SHAPE(cache->present)), AC_FLOAT32, ac_cpu());
  if (!read || (count && !ac_source_read(cache->source, first.trajectory, first.frame, count, cache->channels,
                                         cache->present, read->data)))
    return NULL;
  if (cache->present == shape.size[shape.ndim - 1]) return read;
  ac_tensor *all = ac_full(shape, NAN, AC_FLOAT32, ac_cpu());
  for (int i = 0; all && i < cache->present; i++)
    if (!ac_copy_into(ac_select(all, -1, cache->places[i]), ac_select(read, -1, i))) return NULL;
  return all;
}

static ac_packed_frame *read_packed_frame(const ac_frame_cache *cache, ac_start position) {
  const ac_packing **packings = ac_array_new(cache->frame.size[cache->frame.ndim - 1], sizeof(ac_packing *));
  for (int i = 0; packings && i < cache->present; i++) packings[cache->places[i]] = packing_at(cache, position, i);
  return ac_packed_frame_new(read_frames(cache, position, 1), packings);
}

static ac_tensor *read_fixed(const ac_frame_cache *cache, int64_t trajectory, bool scalars) {
  ac_source *source = cache->source;
  ac_shape shape = scalars ? AC_SHAPE(source->scalars.count) : cache->frame;
  if (!scalars) shape.size[shape.ndim - 1] = source->constants.count;
  ac_tensor *all = ac_empty(shape, AC_FLOAT32, ac_cpu());
  return all && (scalars ? ac_source_read_scalars : ac_source_read_constants)(source, trajectory, all->data) ? all
                                                                                                             : NULL;
}

static void *read_item(const void *context, int64_t item) {
  const ac_frame_cache *cache = context;
  int64_t fixed = item - fixed_item(cache, 0, false);
  if (fixed >= 0) return read_fixed(cache, fixed / 2, fixed % 2);
  ac_start position = {.trajectory = ac_part_holding(cache->frames_before, cache->source->trajectories, item)};
  position.frame = item - cache->frames_before[position.trajectory];
  return cache->packs ? (void *)read_packed_frame(cache, position) : read_frames(cache, position, 1);
}

static void *kept(const ac_frame_cache *cache, int64_t item) {
  int64_t slot = cache->slot_count ? item % cache->slot_count : -1;
  return slot >= 0 && cache->slots[slot].item == item ? cache->slots[slot].values : NULL;
}

// One item in the form that the cache keeps, read if it is not there.
static void *fetch(ac_frame_cache *cache, int64_t item) {
  ac_prefetch_wait(cache->ahead);
  if (kept(cache, item)) return ac_scope_add(kept(cache, item));
  ac_scope scope = ac_scope_enter();
  void *values = ac_prefetch_find(cache->ahead, item);
  if (!values) values = read_item(cache, item);
  if (!values || !cache->slot_count) return ac_scope_return(scope, values);
  int64_t slot = item % cache->slot_count;
  bool packed = cache->packs && item < fixed_item(cache, 0, false);
  size_t bytes = packed ? ac_packed_frame_bytes(values) : ac_tensor_bytes(values);
  double total = cache->bytes + (double)bytes - (double)cache->slots[slot].bytes;
  if (total <= cache->budget) { // the slots were counted for the narrowest frames
    ac_assign(&cache->slots[slot].values, values);
    cache->slots[slot].item = item;
    cache->slots[slot].bytes = bytes;
    cache->bytes = total;
  }
  return ac_scope_return(scope, values);
}

static ac_tensor *fetch_fixed(ac_frame_cache *cache, int64_t trajectory, bool scalars) {
  if (trajectory >= 0 && trajectory < cache->source->trajectories)
    return fetch(cache, fixed_item(cache, trajectory, scalars));
  return read_fixed(cache, trajectory, scalars); // which refuses it
}

ac_tensor *ac_frame_cache_constants(ac_frame_cache *cache, int64_t trajectory) {
  return fetch_fixed(cache, trajectory, false);
}

ac_tensor *ac_frame_cache_scalars(ac_frame_cache *cache, int64_t trajectory) {
  return fetch_fixed(cache, trajectory, true);
}

// [windows * count, *grid, channel]: on the device if the cache packs, and otherwise on the CPU.
static ac_tensor *read_through_slots(ac_frame_cache *cache, const ac_start *firsts, int64_t windows, int64_t count,
                                     ac_device *device) {
  int64_t total = windows * count;
  void **frames = ac_array_new(total, sizeof *frames);
  if (!frames) return NULL;
  for (int64_t i = 0; i < total; i++)
    if (!(frames[i] = fetch(cache, frame_item(cache, firsts[i / count]) + i % count))) return NULL;
  if (cache->packs) return ac_packed_frames_decode((const ac_packed_frame **)frames, total, cache->frame, device);
  return total == 1 ? ac_clone(frames[0]) : ac_concat((ac_tensor **)frames, (int)total, 0);
}

static bool lies_within(const ac_source *source, ac_start first, int64_t count) {
  return first.trajectory >= 0 && first.trajectory < source->trajectories && first.frame >= 0 && count > 0 &&
         count <= source->lengths[first.trajectory] - first.frame;
}

ac_tensor *ac_frame_cache_read(ac_frame_cache *cache, ac_start first, int64_t count, bool keep) {
  ac_prefetch_wait(cache->ahead);
  keep = keep && (count <= cache->slot_count || cache->ahead) && lies_within(cache->source, first, count);
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, keep ? read_through_slots(cache, &first, 1, count, ac_cpu())
                                     : read_frames(cache, first, count));
}

void ac_frame_cache_prefetch(ac_frame_cache *cache, const ac_start *firsts, int64_t windows, int64_t count) {
  const ac_source *source = cache->source;
  if (!source->files->count) return; // it is in memory, and may be Lua's
  ac_prefetch_wait(cache->ahead);
  ac_assign(&cache->ahead, NULL);
  ac_scope scope = ac_scope_enter();
  int64_t *items = ac_array_new(windows * (count + 2), sizeof *items), lacking = 0;
  for (int64_t w = 0; items && w < windows; w++) {
    for (int64_t i = 0; i < count + 2 && lies_within(source, firsts[w], count); i++) {
      if (i >= count && !(i == count ? source->constants : source->scalars).count) continue;
      items[lacking] =
          i < count ? frame_item(cache, firsts[w]) + i : fixed_item(cache, firsts[w].trajectory, i > count);
      lacking += !kept(cache, items[lacking]);
    }
  }
  if (lacking) ac_assign(&cache->ahead, ac_prefetch_start(read_item, cache, items, lacking));
  ac_scope_leave(scope);
}

bool ac_frame_cache_packs(const ac_frame_cache *cache) { return cache->packs; }

ac_tensor *ac_frame_cache_send(ac_frame_cache *cache, const ac_start *firsts, int64_t windows, int64_t count,
                               ac_device *device) {
  for (int64_t i = 0; i < windows; i++)
    if (!lies_within(cache->source, firsts[i], count))
      return ac_refuse("%s: %lld frames from frame %lld are not all in trajectory %lld; choose another start",
                       cache->source->name, (long long)count, (long long)firsts[i].frame + 1,
                       (long long)firsts[i].trajectory + 1);
  ac_scope scope = ac_scope_enter();
  ac_tensor *frames = ac_to(read_through_slots(cache, firsts, windows, count, device), device);
  return ac_scope_return(scope, ac_reshape_axes(frames, 0, 1, AC_SHAPE(windows, count)));
}
