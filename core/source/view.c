// What all views share, and those that pick frames and points.
#include "core/source/view.h"

#include "core/source/breaks.h"

// -1 only beyond the view's last frame.
static int64_t frame_in_whole(const ac_view *view, int64_t trajectory, int64_t frame) {
  if (view->time_stride == 1) return frame;
  int64_t step = ac_source_step_of(&view->source, (ac_start){trajectory, frame});
  return ac_source_frame_of_step(view->whole, trajectory, step * view->time_stride);
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  const ac_view *view = (ac_view *)source;
  ac_source *whole = view->whole;
  float *buffer = view->resample ? ac_array_new(ac_source_points(whole), (size_t)channel_count * sizeof *buffer) : NULL;
  if (view->resample && !buffer) return false;
  whole->cursors = source->cursors;
  for (int64_t i = 0; i < count; i++) {
    ac_start position = {.trajectory = trajectory, .frame = frame_in_whole(view, trajectory, first + i)};
    float *frame = out + i * ac_source_points(source) * channel_count;
    if (!whole->methods->read(whole, trajectory, position.frame, 1, channels, channel_count, buffer ? buffer : frame))
      return false;
    if (buffer) view->resample(view, buffer, channel_count, frame);
    if (view->edit && !view->edit(view, position, channels, channel_count, frame)) return false;
  }
  return true;
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  const ac_view *view = (ac_view *)source;
  ac_source *whole = view->whole;
  if (!view->resample) return whole->methods->read_constants(whole, trajectory, out);
  float *all = ac_array_new(ac_source_points(whole), (size_t)source->constants.count * sizeof *all);
  if (!all || !whole->methods->read_constants(whole, trajectory, all)) return false;
  view->resample(view, all, source->constants.count, out);
  return true;
}

static bool read_weights(ac_source *source, int64_t trajectory, int64_t frame, const char *name, float *out) {
  const ac_view *view = (ac_view *)source;
  float *all = view->resample ? ac_array_new(ac_source_points(view->whole), sizeof *all) : out;
  if (!all || !ac_source_read_weights(view->whole, trajectory, frame_in_whole(view, trajectory, frame), name, all))
    return false;
  if (view->resample) view->resample(view, all, 1, out);
  return true;
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  ac_source *whole = ((ac_view *)source)->whole;
  return whole->methods->read_scalars(whole, trajectory, out);
}

static double time_at(const ac_source *source, int64_t trajectory, int64_t frame) {
  const ac_view *view = (const ac_view *)source;
  int64_t inside = view->whole->breaks ? AC_MIN(frame, source->lengths[trajectory] - 1) : frame;
  double time = ac_source_time_at(view->whole, (ac_start){trajectory, frame_in_whole(view, trajectory, inside)});
  return inside == frame ? time : ac_source_advance(view->whole, source->timeline, time, frame - inside);
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  const ac_view *view = (const ac_view *)source;
  if (view->changes_values || !view->whole->methods->packing_at) return NULL;
  return view->whole->methods->packing_at(view->whole, trajectory, frame_in_whole(view, trajectory, frame), channel);
}

static bool read_time_scalars(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out) {
  const ac_view *view = (ac_view *)source;
  for (int64_t i = 0; i < count; i++, out += source->time_scalars.count)
    if (!view->whole->methods->read_time_scalars(view->whole, trajectory, frame_in_whole(view, trajectory, first + i),
                                                 1, out))
      return false;
  return true;
}

static const ac_source_methods methods = {.read = read_frames,
                                          .read_constants = read_constants,
                                          .read_scalars = read_scalars,
                                          .time_at = time_at,
                                          .packing_at = packing_at,
                                          .read_time_scalars = read_time_scalars,
                                          .read_weights = read_weights};

void *ac_view_new(size_t bytes, ac_source *whole, const ac_grid *grid) {
  ac_view *view = ac_object_new(bytes, NULL);
  if (!ac_hold(view, whole) || !ac_hold(view, grid)) return NULL;
  *view = (ac_view){.source = *whole, .whole = whole, .time_stride = 1};
  view->source.methods = &methods;
  view->source.grid = grid;
  return view;
}

ac_source *ac_source_thin(ac_source *whole, int64_t stride) {
  if (stride == 1) return whole;
  if (whole->timeline.months * stride > 1000000)
    return ac_refuse("data.time_stride: a step of over a million months is too long; lower it");
  ac_view *view = ac_view_new(sizeof *view, whole, whole->grid);
  if (!view || !ac_source_thin_steps(&view->source, whole, stride)) return NULL;
  ac_source *source = &view->source;
  view->time_stride = stride;
  source->timeline.step *= (double)stride;
  source->timeline.months *= (int)stride;
  if (!whole->times) return source;
  double *times = ac_hold(view, ac_array_new(source->lengths[0], sizeof *times));
  if (!times) return NULL;
  for (int64_t i = 0; i < source->lengths[0]; i++) times[i] = whole->times[frame_in_whole(view, 0, i)];
  source->times = times;
  return source;
}

typedef struct {
  ac_view view;
  const int64_t *points;
} selected;

static void gather(const ac_view *view, const float *whole, int64_t channels, float *out) {
  const int64_t *points = ((const selected *)view)->points;
  ac_points_gather(points, ac_source_points(&view->source), (size_t)channels * sizeof *out, whole, out);
}

// A vector lists its components in the order of the axes, and a tensor does so twice.
static const ac_value *exchange_components(const ac_value *vectors, const int *from, int rank) {
  ac_value *all = ac_value_list();
  for (int v = 0; v < vectors->count; v++) {
    const ac_value *given = vectors->items[v];
    ac_value *names = ac_value_list();
    for (int i = 0; i < given->count; i++) {
      int row = given->count > rank ? from[i / rank] : 0;
      names = ac_value_append(names, given->items[row * rank + from[i % rank]]);
    }
    all = ac_value_append(all, names);
  }
  return all;
}

ac_source *ac_source_select(ac_source *whole, const ac_selection *selection, const ac_grid *grid) {
  if (ac_selection_is_all(selection, whole->grid)) return whole;
  selected *self = ac_view_new(sizeof *self, whole, grid ? grid : ac_grid_select(whole->grid, selection));
  if (!self) return NULL;
  self->view.resample = gather;
  self->points = ac_hold(self, ac_selection_points(selection, whole->grid));
  if (!self->points) return NULL;
  ac_source *source = &self->view.source;
  if (!whole->vectors) return source;
  source->vectors = ac_hold(self, exchange_components(whole->vectors, selection->from, whole->grid->rank));
  return source->vectors ? source : NULL;
}
