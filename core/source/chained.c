// A source that puts the frames of several others one after another.
#include <stdlib.h>
#include <string.h>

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

static int by_date(const void *left, const void *right) {
  const ac_source *a = *(ac_source *const *)left, *b = *(ac_source *const *)right;
  return *a->times != *b->times ? (*a->times < *b->times ? -1 : 1) : strcmp(a->name, b->name);
}

static ac_source **sort_by_date(ac_source *const *given, int count) {
  ac_source **sources = ac_array_new(count, sizeof *sources);
  if (!sources) return NULL;
  bool are_dated = true;
  for (int p = 0; p < count; p++) {
    sources[p] = given[p];
    are_dated = are_dated && given[p]->times;
  }
  if (are_dated) qsort(sources, (size_t)count, sizeof *sources, by_date);
  return sources;
}

static bool join_times(chained *self, ac_source *const *sources) {
  ac_source *source = &self->source;
  if (!source->times) return true;
  double *times = ac_hold(self, ac_array_new(source->lengths[0], sizeof *times));
  if (!times) return false;
  for (int p = 0; p < self->count; p++)
    memcpy(times + self->firsts[p], sources[p]->times, (size_t)sources[p]->lengths[0] * sizeof *times);
  source->times = times;
  int64_t culprit = 0;
  if (ac_timeline_infer(&source->timeline, times, source->lengths[0], &culprit)) return true;
  return ac_explain("%s", sources[ac_part_holding(self->firsts, self->count, culprit)]->name);
}

// The constant fields of a trajectory of `joined`, and then its scalars.
static const float *read_fixed(const chained *self, int64_t trajectory) {
  ac_source *joined = self->joined;
  int64_t cells = ac_source_points(joined) * joined->constants.count;
  float *values = ac_array_new(cells + joined->scalars.count, sizeof *values);
  if (!values || !ac_source_read_constants(joined, trajectory, values)) return NULL;
  return ac_source_read_scalars(joined, trajectory, values + cells) ? values : NULL;
}

static bool check_fixed(const chained *self, ac_source *const *sources, int64_t trajectory) {
  const ac_source *source = &self->source;
  const float *first = read_fixed(self, trajectory);
  if (!first) return false;
  int64_t cells = ac_source_points(source) * source->constants.count;
  for (int p = 1; p < self->count; p++) {
    ac_scope scope = ac_scope_enter();
    const float *own = read_fixed(self, p * source->trajectories + trajectory);
    bool same = own && ac_values_agree(first, own, cells, 0);
    for (int i = 0; same && i < source->scalars.count; i++)
      same = ac_values_agree(first + cells + i, own + cells + i, 1, 0);
    if (!ac_scope_finish(scope, own != NULL)) return false;
    if (!same)
      return ac_refuse("%s and %s differ in their constant fields or scalars; set data.constants = \"first\" to take "
                       "the earliest, or if these are different runs, set data.files = \"trajectory\"",
                       sources[0]->name, sources[p]->name);
  }
  return true;
}

static bool check_constants(const chained *self, ac_source *const *sources) {
  if (!self->source.constants.count && !self->source.scalars.count) return true;
  for (int64_t trajectory = 0; trajectory < self->source.trajectories; trajectory++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, check_fixed(self, sources, trajectory))) return false;
  }
  return true;
}

ac_source *ac_source_chain(ac_source *const *given, int count, const ac_request *request) {
  ac_source **sources = sort_by_date(given, count);
  if (!sources) return NULL;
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
  if (!join_times(self, sources)) return NULL;
  if (!request->takes_first_constants && !check_constants(self, sources)) return NULL;
  return &self->source;
}
