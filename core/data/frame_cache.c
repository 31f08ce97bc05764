#include "core/data/frame_cache.h"

#define BUDGET 1e9 // bytes

// Frame n of the whole source lives in slot n modulo the count. Shuffled reading has no pattern for a cleverer rule to
// exploit.
struct ac_frame_cache {
  ac_source *source;
  ac_shape frame; // [*grid, wanted]
  int *channels;  // in the source, of the fields that it has
  int *places;    // of those fields in a frame
  int present;
  int64_t *frames_before; // each trajectory
  int64_t slot_count;
  struct {
    int64_t frame;
    ac_tensor *values;
  } * slots;
};

static void destroy_cache(void *object) {
  ac_frame_cache *cache = object;
  for (int64_t i = 0; cache->slots && i < cache->slot_count; i++) ac_release(cache->slots[i].values);
}

ac_frame_cache *ac_frame_cache_new(const ac_data *data) {
  ac_source *source = data->source;
  int wanted = data->layout->predicted.count + data->layout->roles[AC_FORCINGS].count;
  ac_frame_cache *cache = ac_object_new(sizeof *cache, destroy_cache);
  if (!ac_hold(cache, source)) return NULL;
  *cache = (ac_frame_cache){source, ac_shape_join(data->grid, AC_SHAPE(wanted))};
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
  double fitting = BUDGET / (4 * (double)ac_shape_count(cache->frame) + 512);
  bool in_memory = source->files->count == 0;
  cache->slot_count = in_memory ? 0 : AC_MIN((int64_t)fitting, cache->frames_before[source->trajectories]);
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

static ac_tensor *read_through_slots(ac_frame_cache *cache, ac_start first, int64_t count) {
  ac_tensor **frames = ac_array_new(count, sizeof(ac_tensor *));
  for (int64_t i = 0; frames && i < count; i++) {
    int64_t frame = cache->frames_before[first.trajectory] + first.frame + i, slot = frame % cache->slot_count;
    if (!cache->slots[slot].values || cache->slots[slot].frame != frame) {
      ac_assign(&cache->slots[slot].values, read_frames(cache, (ac_start){first.trajectory, first.frame + i}, 1));
      cache->slots[slot].frame = frame;
    }
    if (!(frames[i] = ac_scope_add(cache->slots[slot].values))) return NULL;
  }
  return count == 1 && frames ? ac_clone(frames[0]) : ac_concat(frames, (int)count, 0);
}

ac_tensor *ac_frame_cache_read(ac_frame_cache *cache, ac_start first, int64_t count, bool keep) {
  const ac_source *source = cache->source;
  keep = keep && count > 0 && count <= cache->slot_count && first.trajectory >= 0 &&
         first.trajectory < source->trajectories && first.frame >= 0 &&
         first.frame + count <= source->lengths[first.trajectory];
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, keep ? read_through_slots(cache, first, count) : read_frames(cache, first, count));
}
