#include "core/source/view.h"

#include <string.h>

// Axes are padded in front to three.
typedef struct {
  ac_source source;
  ac_source *whole;
  int64_t time_stride;
  int64_t first[AC_MAX_SPACE], block[AC_MAX_SPACE], size[AC_MAX_SPACE], whole_size[AC_MAX_SPACE];
  int64_t block_points;
} view;

const ac_value *ac_view_check_crop(const ac_value *value, const char *path) {
  static const ac_option pair = {.name = "", .type = AC_OPTION_INTEGER, .list = true};
  if (value->kind == AC_LIST && value->count && value->items[0]->kind != AC_LIST) value = AC_LIST_OF(value);
  if (!value) return NULL;
  ac_value *checked = value->keys ? ac_value_table() : ac_value_list();
  bool valid = value->count > 0;
  for (int i = 0; checked && valid && i < value->count; i++) {
    const ac_value *range = ac_option_check(&pair, value->items[i], path);
    valid = range && range->count == 2 && range->items[0]->integer && range->items[1]->integer;
    if (valid) checked = value->keys ? ac_value_set(checked, value->keys[i], range) : ac_value_append(checked, range);
  }
  return valid ? checked
               : ac_refuse(
                     "%s: expected ranges counted from 1, as in { x = { 1, 64 } } or { { 1, 64 }, { 9, -9 } }; got %s",
                     path, ac_value_describe(value));
}

int ac_source_axis_named(const ac_source *source, const char *name, const char *path) {
  int axis = ac_names_find(AC_NAMES(source->axes, source->rank), name);
  if (axis < 0)
    ac_error_set(AC_REFUSED, "%s: %s has no axis \"%s\"; %s", path, source->name, name,
                 ac_names_suggest(AC_NAMES(source->axes, source->rank), name));
  return axis;
}

// A block's mean is that of its valid points.
static void average_block(const view *v, const float *corner, int64_t channels, float *out) {
  for (int64_t c = 0; c < channels; c++) {
    double sum = 0, count = 0;
    for (int64_t i = 0; i < v->block[0]; i++) {
      for (int64_t j = 0; j < v->block[1]; j++) {
        const float *row = corner + (i * v->whole_size[1] + j) * v->whole_size[2] * channels + c;
        for (int64_t k = 0; k < v->block[2]; k++)
          if (!isnan(row[k * channels])) sum += row[k * channels], count++;
      }
    }
    out[c] = count > 0 ? (float)(sum / count) : NAN;
  }
}

static void shrink(const view *v, const float *frame, int64_t channels, float *out) {
  for (int64_t i = 0; i < v->size[0]; i++) {
    for (int64_t j = 0; j < v->size[1]; j++, out += v->size[2] * channels) {
      int64_t line = (v->first[0] + i * v->block[0]) * v->whole_size[1] + v->first[1] + j * v->block[1];
      const float *row = frame + (line * v->whole_size[2] + v->first[2]) * channels;
      if (v->block_points == 1) memcpy(out, row, (size_t)(v->size[2] * channels) * sizeof *out);
      for (int64_t k = 0; v->block_points > 1 && k < v->size[2]; k++)
        average_block(v, row + k * v->block[2] * channels, channels, out + k * channels);
    }
  }
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  const view *v = (view *)source;
  int64_t points = ac_source_points(source), whole_points = ac_source_points(v->whole);
  float *frame = points < whole_points ? ac_array_new(whole_points, (size_t)channel_count * sizeof *frame) : out;
  v->whole->cursors = source->cursors;
  for (int64_t i = 0; frame && i < count; i++, out += points * channel_count) {
    if (points == whole_points) frame = out;
    if (!v->whole->methods->read(v->whole, trajectory, (first + i) * v->time_stride, 1, channels, channel_count, frame))
      return false;
    if (frame != out) shrink(v, frame, channel_count, out);
  }
  return frame;
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  const view *v = (view *)source;
  float *all = ac_array_new(ac_source_points(v->whole), (size_t)source->constants.count * sizeof *all);
  if (!all || !v->whole->methods->read_constants(v->whole, trajectory, all)) return false;
  shrink(v, all, source->constants.count, out);
  return true;
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  ac_source *whole = ((view *)source)->whole;
  return whole->methods->read_scalars(whole, trajectory, out);
}

static double time_at(const ac_source *source, int64_t trajectory, int64_t frame) {
  const view *v = (const view *)source;
  return ac_source_time_at(v->whole, (ac_start){trajectory, frame * v->time_stride});
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  const view *v = (const view *)source;
  if (v->block_points > 1 || !v->whole->methods->packing_at) return NULL;
  return v->whole->methods->packing_at(v->whole, trajectory, frame * v->time_stride, channel);
}

static bool read_time_scalars(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out) {
  const view *v = (view *)source;
  for (int64_t i = 0; i < count; i++, out += source->time_scalars.count)
    if (!v->whole->methods->read_time_scalars(v->whole, trajectory, (first + i) * v->time_stride, 1, out)) return false;
  return true;
}

static const ac_source_methods methods = {.read = read_frames,
                                          .read_constants = read_constants,
                                          .read_scalars = read_scalars,
                                          .time_at = time_at,
                                          .packing_at = packing_at,
                                          .read_time_scalars = read_time_scalars};

static bool thin_time(view *v) {
  ac_source *source = &v->source;
  int64_t *lengths = ac_hold(v, ac_array_new(source->trajectories, sizeof *lengths));
  if (!(source->lengths = lengths)) return false;
  for (int64_t i = 0; i < source->trajectories; i++)
    lengths[i] = (v->whole->lengths[i] + v->time_stride - 1) / v->time_stride;
  if (source->timeline.months * v->time_stride > 1000000)
    return ac_refuse("data.time_stride: a step of over a million months is too long; lower it");
  source->timeline.step *= (double)v->time_stride;
  source->timeline.months *= (int)v->time_stride;
  if (!source->times) return true;
  double *times = ac_hold(v, ac_array_new(lengths[0], sizeof *times));
  for (int64_t i = 0; times && i < lengths[0]; i++) times[i] = v->whole->times[i * v->time_stride];
  return (source->times = times);
}

// Sets each axis's range, or leaves it NULL.
static bool find_ranges(const ac_source *source, const ac_value *crop, const ac_value *ranges[AC_MAX_SPACE]) {
  if (crop && !crop->keys && crop->count != source->rank)
    return ac_refuse("data.crop: %s has the axes %s; give a range for each, or name the axes", source->name,
                     ac_names_join(AC_NAMES(source->axes, source->rank)));
  for (int i = 0; crop && i < crop->count; i++) {
    int axis = crop->keys ? ac_source_axis_named(source, crop->keys[i], "data.crop") : i;
    if (axis < 0) return false;
    ranges[axis] = crop->items[i];
  }
  return true;
}

static bool narrow_axis(view *v, int index, const ac_value *range, int64_t block) {
  ac_axis *axis = &v->source.axes[index];
  int64_t ends[] = {1, axis->size}, points = axis->size;
  for (int i = 0; range && i < 2; i++)
    ends[i] = range->items[i]->integer + (range->items[i]->integer < 0 ? points + 1 : 0);
  if (ends[0] < 1 || ends[0] > ends[1] || ends[1] > points)
    return ac_refuse("data.crop: %s does not lie within the %lld points of %s; give the first and last point to keep",
                     ac_value_describe(range), (long long)points, axis->field.name);
  int64_t kept = ends[1] - ends[0] + 1;
  if (kept % block)
    return ac_refuse("data.coarsen: %lld does not divide the %lld points of %s; choose a number that does, or cut the "
                     "axis with data.crop",
                     (long long)block, (long long)kept, axis->field.name);
  int at = AC_MAX_SPACE - v->source.rank + index;
  v->first[at] = ends[0] - 1, v->block[at] = block, v->whole_size[at] = points;
  v->size[at] = axis->size = kept / block;
  v->block_points *= block;
  ac_boundary *boundary = v->source.boundary[index];
  for (int end = 0; end < 2; end++)
    if (ends[end] != (end ? points : 1) || (boundary[end] == AC_BOUNDARY_PERIODIC && kept < points))
      boundary[end] = AC_BOUNDARY_OPEN;
  if (!axis->coordinates) return true;
  double *centres = ac_hold(v, ac_array_new(axis->size, sizeof *centres));
  for (int64_t i = 0; centres && i < kept; i++)
    centres[i / block] += axis->coordinates[v->first[at] + i] / (double)block;
  return (axis->coordinates = centres);
}

// Leaves the cutting to the reader, which then passes over the rest of the grid.
static void crop_whole(view *v) {
  ac_grid_box box = {0};
  for (int i = 0, at = AC_MAX_SPACE - v->source.rank; i < v->source.rank; i++, at++) {
    box.first[i] = v->first[at];
    box.size[i] = v->whole_size[at] = v->size[at] * v->block[at];
    v->first[at] = 0;
  }
  ac_source_crop(v->whole, &box);
}

ac_source *ac_source_view(ac_source *source, const ac_value *data) {
  const ac_value *crop = ac_value_get(data, "crop"), *blocks = ac_value_get(data, "coarsen"),
                 *ranges[AC_MAX_SPACE] = {0};
  int64_t time_stride = AC_MAX(1, ac_get_integer(data, "time_stride"));
  if (!source || (!crop && !blocks && time_stride == 1)) return source;
  if (blocks && blocks->count != 1 && blocks->count != source->rank)
    return ac_refuse("data.coarsen: %s has the axes %s; give one number, or one for each", source->name,
                     ac_names_join(AC_NAMES(source->axes, source->rank)));
  view *v = ac_object_new(sizeof *v, NULL);
  if (!ac_hold(v, source) || !find_ranges(source, crop, ranges)) return NULL;
  *v = (view){.source = *source,
              .whole = source,
              .time_stride = time_stride,
              .first = {0},
              .block = {1, 1, 1},
              .size = {1, 1, 1},
              .whole_size = {1, 1, 1},
              .block_points = 1};
  v->source.methods = &methods;
  for (int i = 0; i < source->rank; i++)
    if (!narrow_axis(v, i, ranges[i], blocks ? blocks->items[i % blocks->count]->integer : 1)) return NULL;
  if (crop && source->methods->crop) crop_whole(v);
  return thin_time(v) ? &v->source : NULL;
}
