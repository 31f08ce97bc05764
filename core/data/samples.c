// Reading opened data: frames, forcings, constants and whole samples.
#include "core/data/data.h"
#include "core/data/frame_cache.h"

double ac_data_time(const ac_data *data, ac_start position) {
  ac_start inside = {position.trajectory, AC_MIN(position.frame, data->source->lengths[position.trajectory] - 1)};
  double time = ac_source_time_at(data->source, inside);
  return position.frame == inside.frame ? time
                                        : ac_timeline_advance(data->timeline, time, position.frame - inside.frame);
}

ac_tensor *ac_data_frames(ac_data *data, ac_start first, int64_t count, bool cached) {
  return ac_slice(ac_frame_cache_read(data->cache, first, count, cached), -1, 0, data->layout->predicted.count);
}

// The frame of the forcing source that has the same date, or -1.
static int64_t dated_forcing_frame(const ac_data *data, ac_start position) {
  const ac_source *source = data->forcing_source;
  if (!source) return -1;
  double time = ac_data_time(data, position), slack = data->timeline.months ? 3 * 86400 : 1e-3 * data->timeline.step;
  int64_t low = 0, high = source->lengths[0] - 1;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (source->times[middle] < time - slack)
      low = middle + 1;
    else
      high = middle;
  }
  return fabs(source->times[low] - time) <= slack ? low : -1;
}

static bool check_forcing_frame(const ac_data *data, ac_start position) {
  ac_fields forcings = data->layout->roles[AC_FORCINGS];
  int64_t length = data->source->lengths[position.trajectory];
  for (int i = 0; i < forcings.count; i++) {
    if ((position.frame < length && data->channels[AC_FORCINGS][i] >= 0) || dated_forcing_frame(data, position) >= 0)
      continue;
    ac_calendar calendar = data->timeline.calendar;
    return ac_refuse("there is no forcing \"%s\" for frame %lld%s (%s has %lld frames%s); ask for fewer leads, or give "
                     "forecast.forcing_path a file that covers every lead",
                     forcings.items[i].name, (long long)position.frame + 1,
                     calendar ? ac_phrase(", %s", ac_time_format(calendar, ac_data_time(data, position))) : "",
                     data->source->name, (long long)length,
                     data->forcing_source ? ac_phrase(", and %s lacks that date", data->forcing_source->name) : "");
  }
  return true;
}

bool ac_data_check_forcings(const ac_data *data, ac_start first, int64_t count) {
  for (int64_t i = 0; data->layout->roles[AC_FORCINGS].count && i < count; i++)
    if (!check_forcing_frame(data, (ac_start){first.trajectory, first.frame + i})) return false;
  return true;
}

static ac_tensor *read_forcing_frame(ac_data *data, ac_start position, bool cached) {
  int count = data->layout->roles[AC_FORCINGS].count;
  int64_t frame = dated_forcing_frame(data, position);
  if (frame < 0)
    return ac_slice(ac_frame_cache_read(data->cache, position, 1, cached), -1, data->layout->predicted.count, count);
  ac_tensor *out = ac_empty(ac_shape_splice(AC_SHAPE(1, count), 1, 1, data->grid), AC_FLOAT32, ac_cpu());
  return out && ac_source_read(data->forcing_source, 0, frame, 1, data->forcing_channels, count, out->data) ? out
                                                                                                            : NULL;
}

static ac_tensor *read_forcings(ac_data *data, ac_start first, int64_t count, bool cached) {
  const ac_layout *layout = data->layout;
  double *times = ac_array_new(count, sizeof *times);
  ac_tensor **frames = ac_array_new(count, sizeof(ac_tensor *)), *parts[2];
  if (!times || !frames || !ac_data_check_forcings(data, first, count)) return NULL;
  for (int64_t i = 0; i < count; i++) {
    ac_start position = {first.trajectory, first.frame + i};
    times[i] = ac_data_time(data, position);
    if (layout->roles[AC_FORCINGS].count && !(frames[i] = read_forcing_frame(data, position, cached))) return NULL;
  }
  int kinds = 0;
  if (layout->roles[AC_FORCINGS].count) parts[kinds++] = ac_concat(frames, (int)count, 0);
  if (layout->roles[AC_CLOCKS].count)
    parts[kinds++] = ac_layout_clocks(layout, data->timeline.calendar, times, count, data->grid, ac_cpu());
  return ac_concat(parts, kinds, -1);
}

ac_tensor *ac_data_forcings(ac_data *data, ac_start first, int64_t count, bool cached) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, read_forcings(data, first, count, cached));
}

// Picks a role's channels out of all that the source has.
static ac_tensor *pick(const ac_data *data, ac_role role, ac_tensor *all) {
  int count = data->layout->roles[role].count;
  ac_tensor **channels = ac_array_new(count, sizeof(ac_tensor *));
  for (int i = 0; channels && i < count; i++) channels[i] = ac_slice(all, -1, data->channels[role][i], 1);
  return ac_concat(channels, count, -1);
}

ac_tensor *ac_data_constants(ac_data *data, int64_t trajectory) {
  ac_tensor *all = ac_empty(ac_shape_join(data->grid, AC_SHAPE(data->source->constants.count)), AC_FLOAT32, ac_cpu());
  return all && ac_source_read_constants(data->source, trajectory, all->data) ? pick(data, AC_CONSTANTS, all) : NULL;
}

ac_tensor *ac_data_scalars(ac_data *data, int64_t trajectory) {
  ac_tensor *all = ac_empty(AC_SHAPE(data->source->scalars.count), AC_FLOAT32, ac_cpu());
  return all && ac_source_read_scalars(data->source, trajectory, all->data) ? pick(data, AC_SCALARS, all) : NULL;
}

static ac_sample *read_sample(ac_data *data, ac_start start, int64_t leads, bool cached) {
  const ac_layout *layout = data->layout;
  ac_start first = {start.trajectory, start.frame - layout->inputs + 1};
  ac_tensor *frames = ac_data_frames(data, first, layout->inputs + leads, cached);
  if (!frames) return NULL;
  ac_sample sample = {.input_fields =
                          ac_slice(ac_slice(frames, 0, 0, layout->inputs), -1, 0, layout->roles[AC_STATE].count),
                      .output_fields = ac_slice(frames, 0, layout->inputs, leads),
                      .origin = ac_origin_new(start.trajectory + 1, start.frame + 1, ac_data_time(data, start))};
  if (layout->roles[AC_CONSTANTS].count && !(sample.constant_fields = ac_data_constants(data, start.trajectory)))
    return NULL;
  if (layout->roles[AC_SCALARS].count && !(sample.constant_scalars = ac_data_scalars(data, start.trajectory)))
    return NULL;
  if (ac_layout_forcing_channels(layout) &&
      !(sample.forcing_fields = ac_data_forcings(data, first, layout->inputs + leads, cached)))
    return NULL;
  return sample.origin ? ac_sample_new(sample) : NULL;
}

ac_sample *ac_data_sample(ac_data *data, ac_start start, int64_t leads, bool cached) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, data ? read_sample(data, start, leads, cached) : NULL);
}
