#include "core/data/gaps.h"

#include "core/base/log.h"
#include "core/data/frame_cache.h"
#include "core/parallel/team.h"
#include "core/source/breaks.h"
#include "core/source/whereabouts.h"

enum { ROUND = 16 }; // frames that a rank reads before it asks whether another was told to stop

ac_empty_frames *ac_empty_frames_new(const ac_source *source) {
  ac_empty_frames *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  self->before = ac_hold(self, ac_array_new(source->trajectories + 1, sizeof *self->before));
  if (!self->before) return NULL;
  for (int64_t i = 0; i < source->trajectories; i++) self->before[i + 1] = self->before[i] + source->lengths[i];
  return self;
}

static int64_t count_frames(const ac_data *data) { return data->empty_frames->before[data->source->trajectories]; }

static ac_start position_of(const ac_data *data, int64_t item) {
  const int64_t *before = data->empty_frames->before;
  int64_t trajectory = ac_part_holding(before, data->source->trajectories, item);
  return (ac_start){trajectory, item - before[trajectory]};
}

bool ac_data_note_empty(const ac_data *data, ac_start at, int slot) {
  ac_empty_frames *self = data->empty_frames;
  if (self->are_used) return true;
  if (!self->slots) self->slots = ac_hold(self, ac_array_new(count_frames(data), sizeof *self->slots));
  if (!self->slots) return false;
  int *own = &self->slots[self->before[at.trajectory] + at.frame];
  if (*own && *own <= slot + 1) return true;
  *own = slot + 1;
  self->changes++;
  return true;
}

static bool note_all(const ac_data *data, const double *found) {
  for (int64_t i = 0; i < count_frames(data); i++)
    if (found[i] > 0 && !ac_data_note_empty(data, position_of(data, i), (int)found[i] - 1)) return false;
  return true;
}

bool ac_data_share_empty(const ac_data *data, double *found) {
  return ac_team_sum(found, count_frames(data)) && note_all(data, found);
}

int ac_data_empty_slot(const ac_data *data, ac_start at) {
  const ac_empty_frames *self = data->empty_frames;
  return self->slots ? self->slots[self->before[at.trajectory] + at.frame] - 1 : -1;
}

bool ac_data_slot_is_input(const ac_data *data, int slot) {
  int forcing = slot - data->layout->predicted.count;
  return forcing < 0 ? slot < data->layout->roles[AC_STATE].count : data->channels[AC_FORCINGS][forcing] >= 0;
}

const char *ac_data_describe_empty(const ac_data *data, ac_start at) {
  int slot = ac_data_empty_slot(data, at), forcing = slot - data->layout->predicted.count;
  ac_field field = forcing < 0 ? data->layout->predicted.items[slot] : data->layout->roles[AC_FORCINGS].items[forcing];
  return ac_phrase("\"%s\" is missing everywhere in %s", field.name, ac_source_describe_frame(data->source, at));
}

ac_frame_range ac_data_range(const ac_data *data, ac_part part, int64_t trajectory) {
  if (part == AC_PARTS) return (ac_frame_range){0, data->source->lengths[trajectory]};
  return data->split->parts[part][trajectory];
}

// As in `slots`.
static int read_empty_slot(ac_data *data, ac_start at) {
  const ac_tensor *frame = ac_frame_cache_read(data->cache, at, 1, true);
  const float *values = ac_to_host(frame, AC_FLOAT32);
  if (!values) {
    ac_error_clear();
    return 0;
  }
  int64_t channels = frame->shape.size[frame->shape.ndim - 1], count = ac_tensor_count(frame);
  for (int slot = 0; slot < channels; slot++) {
    if (!ac_data_slot_is_input(data, slot)) continue;
    int64_t i = slot;
    while (i < count && isnan(values[i])) i += channels;
    if (i >= count) return slot + 1;
  }
  return 0;
}

static bool search(ac_data *data, ac_part part, bool shared) {
  double *found = ac_array_new(count_frames(data), sizeof *found);
  int64_t *items = ac_array_new(count_frames(data), sizeof *items), total = 0;
  if (!found || !items) return false;
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    ac_frame_range range = ac_data_range(data, part, i);
    for (int64_t frame = range.first; frame < range.end; frame++)
      items[total++] = data->empty_frames->before[i] + frame;
  }
  ac_share own = shared ? ac_team_share(total) : (ac_share){.count = total};
  int64_t turns = shared ? ac_share_of(total, 0, ac_team().size).count : total;
  for (int64_t first = 0; first < turns; first += ROUND) {
    for (int64_t turn = first; turn < AC_MIN(first + ROUND, own.count); turn++) {
      int64_t item = items[own.first + turn];
      ac_scope scope = ac_scope_enter();
      found[item] = read_empty_slot(data, position_of(data, item));
      ac_scope_leave(scope);
    }
    bool goes_on = ac_may_continue("looking for gaps");
    if (shared ? !ac_team_agree(goes_on) : !goes_on) return false;
  }
  return shared ? ac_data_share_empty(data, found) : note_all(data, found);
}

bool ac_data_search_empty(ac_data *data, ac_part part, bool shared) {
  if (data->source->simulated) return true; // it would have to be run, and leaves nothing out
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, search(data, part, shared));
}

int64_t ac_data_whole_end(const ac_data *data, ac_start at, int64_t end) {
  end = AC_MIN(end, ac_unbroken_end(data->source, at));
  for (at.frame++; data->empty_frames->slots && at.frame < end; at.frame++)
    if (ac_data_empty_slot(data, at) >= 0) return at.frame;
  return end;
}
