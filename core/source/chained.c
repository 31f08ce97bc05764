// A source that puts the frames of several others one after another.
#include "core/source/joined.h"

typedef struct {
  ac_source source;
  ac_source *joined; // has each part's trajectories in turn
  int count;
  int64_t *firsts; // each part's first frame
} chained;

// The trajectory of `joined` that holds a frame, whose number becomes that within it.
static int64_t locate(const chained *self, int64_t trajectory, int64_t *frame) {
  int64_t part = ac_part_holding(self->firsts, self->count, *frame);
  *frame -= self->firsts[part];
  return part * self->source.trajectories + trajectory;
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  const chained *self = (chained *)source;
  self->joined->cursors = source->cursors;
  for (int64_t done = 0, frames = 0; done < count; done += frames) {
    int64_t frame = first + done, own = locate(self, trajectory, &frame);
    frames = AC_MIN(count - done, self->joined->lengths[own] - frame);
    float *target = out + done * ac_source_points(source) * channel_count;
    if (!self->joined->methods->read(self->joined, own, frame, frames, channels, channel_count, target)) return false;
  }
  return true;
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  return ac_source_read_constants(((chained *)source)->joined, trajectory, out);
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  return ac_source_read_scalars(((chained *)source)->joined, trajectory, out);
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  const chained *self = (const chained *)source;
  int64_t own = locate(self, trajectory, &frame);
  return self->joined->methods->packing_at(self->joined, own, frame, channel);
}

static void crop(ac_source *source, const ac_grid_box *box) {
  ac_source_crop(((chained *)source)->joined, box, source->grid);
}

static const ac_source_methods methods = {.read = read_frames,
                                          .read_constants = read_constants,
                                          .read_scalars = read_scalars,
                                          .packing_at = packing_at,
                                          .crop = crop};

static const ac_source_methods methods_without_crop = {
    .read = read_frames, .read_constants = read_constants, .read_scalars = read_scalars, .packing_at = packing_at};

ac_source *ac_source_chain(ac_source *const *sources, int count, const ac_request *request) {
  chained *self = ac_object_new(sizeof *self, NULL);
  if (!self || !(self->joined = ac_hold(self, ac_source_join(sources, count, request)))) return NULL;
  int64_t trajectories = sources[0]->trajectories, frames = 0;
  int64_t *lengths = ac_hold(self, ac_array_new(trajectories, sizeof *lengths));
  if (!lengths || !(self->firsts = ac_hold(self, ac_array_new(count, sizeof *self->firsts)))) return NULL;
  for (int p = 0; p < count; p++) {
    if (sources[p]->trajectories != trajectories)
      return ac_refuse("%s has %lld trajectories and %s has %lld, so one cannot follow the other in time; check "
                       "data.files",
                       sources[0]->name, (long long)trajectories, sources[p]->name,
                       (long long)sources[p]->trajectories);
    self->firsts[p] = frames;
    frames += sources[p]->lengths[0];
  }
  for (int64_t i = 0; i < trajectories; i++) lengths[i] = frames;
  self->count = count;
  self->source = *self->joined;
  self->source.methods = self->joined->methods->crop ? &methods : &methods_without_crop;
  self->source.trajectories = trajectories;
  self->source.lengths = lengths;
  return &self->source;
}
