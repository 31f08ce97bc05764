// Reading opened data: frames, forcings, constants and whole samples.
#include "core/backend/profile.h"
#include "core/data/data.h"
#include "core/data/frame_cache.h"
#include "core/source/breaks.h"

// The data's own times serve as far as they run on from the start.
static double time_after(const ac_data *data, ac_start start, int64_t lead) {
  const ac_source *source = data->source;
  ac_start inside = {start.trajectory, AC_MIN(start.frame + lead, ac_unbroken_end(source, start) - 1)};
  double time = ac_source_time_at(source, inside);
  int64_t rest = start.frame + lead - inside.frame;
  if (!rest) return time;
  return source->composite ? ac_source_advance(source, data->timeline, time, rest)
                           : ac_timeline_advance(data->timeline, time, rest);
}

double ac_data_time(const ac_data *data, ac_start position) { return time_after(data, position, 0); }

ac_tensor *ac_data_frames(ac_data *data, ac_start first, int64_t count, bool cached) {
  AC_PROFILE_AS("data loading");
  return ac_slice(ac_frame_cache_read(data->cache, first, count, cached), -1, 0, data->layout->predicted.count);
}

static double slack_of(const ac_data *data) {
  if (data->timeline.months) return 3 * 86400;
  double jitter = fmax(data->source->jitter, data->forcing_source ? data->forcing_source->jitter : 0);
  return fmax(1e-3 * data->timeline.step, fmin(jitter, 0.49 * data->timeline.step));
}

static int64_t dated_forcing_frame(const ac_data *data, double time) {
  const ac_source *source = data->forcing_source;
  double slack = slack_of(data);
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

ac_forcing_frame ac_data_find_forcings(const ac_data *data, ac_start start, int64_t lead) {
  ac_forcing_frame found = {.dated = -1, .own = ac_source_frame_after(data->source, start, lead)};
  if (data->forcing_source) found.dated = dated_forcing_frame(data, time_after(data, start, lead));
  if (found.own < ac_unbroken_end(data->source, start) || !data->timeline.calendar) return found;
  // After a gap, the frames may be at other hours.
  double time = ac_data_time(data, (ac_start){start.trajectory, found.own});
  if (fabs(time - time_after(data, start, lead)) > slack_of(data)) found.own = -1;
  return found;
}

static bool check_forcing_frame(const ac_data *data, ac_start start, int64_t lead) {
  ac_fields forcings = data->layout->roles[AC_FORCINGS];
  ac_forcing_frame found = ac_data_find_forcings(data, start, lead);
  for (int i = 0; found.dated < 0 && i < forcings.count; i++) {
    if (found.own >= 0 && data->channels[AC_FORCINGS][i] >= 0) continue;
    ac_calendar calendar = data->timeline.calendar;
    ac_start end = {start.trajectory, ac_unbroken_end(data->source, start)};
    int64_t length = data->source->lengths[start.trajectory];
    const char *held = found.own < 0 && end.frame < length ? ac_break_describe(data->source, end)
                                                           : ac_phrase("%lld frames", (long long)length);
    return ac_refuse("there is no forcing \"%s\" for frame %lld%s (%s has %s%s); ask for fewer leads, or give "
                     "forecast.forcing_path a file that covers every lead",
                     forcings.items[i].name, (long long)(start.frame + lead + 1),
                     calendar ? ac_phrase(", %s", ac_time_format(calendar, time_after(data, start, lead))) : "",
                     data->source->name, held,
                     data->forcing_source ? ac_phrase(", and %s lacks that date", data->forcing_source->name) : "");
  }
  return true;
}

bool ac_data_check_forcings(const ac_data *data, ac_start first, int64_t count) {
  for (int64_t i = 0; data->layout->roles[AC_FORCINGS].count && i < count; i++)
    if (!check_forcing_frame(data, first, i)) return false;
  return true;
}

static ac_tensor *read_forcing_frame(ac_data *data, ac_start start, int64_t lead, bool cached) {
  if (!check_forcing_frame(data, start, lead)) return NULL;
  int count = data->layout->roles[AC_FORCINGS].count;
  ac_forcing_frame found = ac_data_find_forcings(data, start, lead);
  if (found.dated < 0) {
    ac_tensor *frame = ac_frame_cache_read(data->cache, (ac_start){start.trajectory, found.own}, 1, cached);
    return ac_slice(frame, -1, data->layout->predicted.count, count);
  }
  ac_tensor *out = ac_empty(ac_shape_splice(AC_SHAPE(1, count), 1, 1, data->grid->shape), AC_FLOAT32, ac_cpu());
  if (!out) return NULL;
  return ac_source_read(data->forcing_source, 0, found.dated, 1, data->forcing_channels, count, out->data) ? out : NULL;
}

static ac_tensor *clocks_at(const ac_data *data, const double *times, int64_t count, ac_device *device) {
  ac_clock_setting setting = {
      .calendar = data->timeline.calendar, .grid = data->grid->shape, .sites = data->sites, .device = device};
  return ac_layout_clocks(data->layout, setting, times, count);
}

static ac_tensor *read_forcings(ac_data *data, ac_start start, int64_t first_lead, int64_t count, bool cached) {
  const ac_layout *layout = data->layout;
  double *times = ac_array_new(count, sizeof *times);
  ac_tensor **frames = ac_array_new(count, sizeof(ac_tensor *)), *parts[2];
  if (!times || !frames) return NULL;
  for (int64_t i = 0; i < count; i++) {
    times[i] = time_after(data, start, first_lead + i);
    if (!layout->roles[AC_FORCINGS].count) continue;
    frames[i] = read_forcing_frame(data, start, first_lead + i, cached);
    if (!frames[i]) return NULL;
  }
  int kinds = 0;
  if (layout->roles[AC_FORCINGS].count) parts[kinds++] = ac_concat(frames, (int)count, 0);
  if (layout->roles[AC_CLOCKS].count) parts[kinds++] = clocks_at(data, times, count, ac_cpu());
  return ac_concat(parts, kinds, -1);
}

ac_tensor *ac_data_forcings(ac_data *data, ac_start first, int64_t count, bool cached) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, read_forcings(data, first, 0, count, cached));
}

ac_tensor *ac_data_forcings_at_lead(ac_data *data, ac_start start, int64_t lead) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, read_forcings(data, start, lead, 1, false));
}

// Picks a role's channels out of all that the source has.
static ac_tensor *pick(const ac_data *data, ac_role role, ac_tensor *all) {
  int count = data->layout->roles[role].count;
  ac_tensor **channels = ac_array_new(count, sizeof(ac_tensor *));
  for (int i = 0; channels && i < count; i++) channels[i] = ac_slice(all, -1, data->channels[role][i], 1);
  return channels && count == 1 ? ac_clone(channels[0]) : ac_concat(channels, count, -1);
}

ac_tensor *ac_data_constants(ac_data *data, int64_t trajectory) {
  return pick(data, AC_CONSTANTS, ac_frame_cache_constants(data->cache, trajectory));
}

ac_tensor *ac_data_scalars(ac_data *data, int64_t trajectory) {
  return pick(data, AC_SCALARS, ac_frame_cache_scalars(data->cache, trajectory));
}

// Sets the input and output fields from the predicted channels of frames whose time is `axis`.
static void set_fields(ac_batch *batch, const ac_layout *layout, ac_tensor *frames, int axis, int64_t leads) {
  batch->input_fields = ac_slice(ac_slice(frames, axis, 0, layout->inputs), -1, 0, layout->roles[AC_STATE].count);
  batch->output_fields = ac_slice(ac_slice(frames, axis, layout->inputs, leads), -1, 0, layout->predicted.count);
}

// Sets what does not vary in time.
static bool set_constants(ac_sample *sample, ac_data *data, ac_start start) {
  const ac_layout *layout = data->layout;
  if (layout->roles[AC_CONSTANTS].count && !(sample->constant_fields = ac_data_constants(data, start.trajectory)))
    return false;
  if (layout->roles[AC_SCALARS].count && !(sample->constant_scalars = ac_data_scalars(data, start.trajectory)))
    return false;
  if (data->bounded) sample->boundary_conditions = ac_boundary_codes(data->bounded, ac_cpu());
  if (data->bounded && !sample->boundary_conditions) return false;
  return (sample->origin = ac_origin_new(start.trajectory + 1, start.frame + 1, ac_data_time(data, start)));
}

static ac_sample *sample_around(ac_data *data, ac_start start, int64_t leads, ac_tensor *frames, bool cached) {
  const ac_layout *layout = data->layout;
  ac_start first = {start.trajectory, start.frame - layout->inputs + 1};
  ac_sample sample = {0};
  if (!frames || !set_constants(&sample, data, start)) return NULL;
  set_fields(&sample, layout, frames, 0, leads);
  if (ac_layout_forcing_channels(layout) &&
      !(sample.forcing_fields = ac_data_forcings(data, first, layout->inputs + leads, cached)))
    return NULL;
  return ac_sample_new(sample);
}

ac_sample *ac_data_sample(ac_data *data, ac_start start, int64_t leads, bool cached) {
  AC_PROFILE_AS("data loading");
  if (!data) return NULL;
  ac_scope scope = ac_scope_enter();
  int64_t inputs = data->layout->inputs;
  ac_tensor *frames =
      ac_data_frames(data, (ac_start){start.trajectory, start.frame - inputs + 1}, inputs + leads, cached);
  return ac_scope_return(scope, sample_around(data, start, leads, frames, cached));
}

ac_sample *ac_data_blank_sample(ac_data *data, ac_start start, int64_t leads) {
  ac_scope scope = ac_scope_enter();
  ac_shape shape =
      ac_shape_splice(AC_SHAPE(data->layout->inputs + leads, data->layout->predicted.count), 1, 1, data->grid->shape);
  ac_tensor *zeros = ac_broadcast_to(ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT32, ac_cpu()), shape);
  return ac_scope_return(scope, sample_around(data, start, leads, zeros, true));
}

// The forcings among `frames` [window, time, *grid, channel], followed by the clocks.
static ac_tensor *forcings_among(const ac_data *data, const ac_start *firsts, ac_tensor *frames) {
  const ac_layout *layout = data->layout;
  int64_t windows = frames->shape.size[0], span = frames->shape.size[1];
  ac_tensor *own = ac_slice(frames, -1, layout->predicted.count, layout->roles[AC_FORCINGS].count);
  for (int64_t i = 0; i < windows; i++)
    if (!ac_data_check_forcings(data, firsts[i], span)) return NULL;
  if (!layout->roles[AC_CLOCKS].count) return own;
  double *times = ac_array_new(windows * span, sizeof *times);
  if (!times) return NULL;
  for (int64_t i = 0; i < windows * span; i++)
    times[i] = ac_data_time(data, (ac_start){firsts[i / span].trajectory, firsts[i / span].frame + i % span});
  ac_tensor *clocks = clocks_at(data, times, windows * span, frames->device);
  return ac_concat(AC_TENSORS(own, ac_reshape_axes(clocks, 0, 1, AC_SHAPE(windows, span))), -1);
}

static const ac_start *first_frames(const ac_data *data, const ac_start *starts, int64_t count) {
  ac_start *firsts = ac_array_new(count, sizeof *firsts);
  for (int64_t i = 0; firsts && i < count; i++)
    firsts[i] = (ac_start){starts[i].trajectory, starts[i].frame - data->layout->inputs + 1};
  return firsts;
}

// Samples without frames are collated and moved as usual, and the frames join them on the device.
static ac_batch *send_packed(ac_data *data, const ac_start *starts, int count, int64_t leads, ac_device *device) {
  const ac_layout *layout = data->layout;
  const ac_start *firsts = first_frames(data, starts, count);
  const ac_sample **samples = ac_array_new(count, sizeof(ac_sample *));
  ac_tensor *none = ac_empty(ac_shape_splice(AC_SHAPE(0, 1), 1, 1, data->grid->shape), AC_FLOAT32, ac_cpu());
  if (!firsts || !samples || !none) return NULL;
  ac_tensor *frames = ac_frame_cache_send(data->cache, firsts, count, layout->inputs + leads, device);
  if (!frames) return NULL;
  for (int i = 0; i < count; i++) {
    ac_sample sample = {.input_fields = none, .output_fields = none};
    if (!set_constants(&sample, data, starts[i]) || !(samples[i] = ac_sample_new(sample))) return NULL;
  }
  const ac_batch *bare = ac_batch_to(ac_batch_collate(samples, count), device);
  if (!bare) return NULL;
  ac_batch batch = *bare;
  set_fields(&batch, layout, frames, 1, leads);
  if (ac_layout_forcing_channels(layout) && !(batch.forcing_fields = forcings_among(data, firsts, frames))) return NULL;
  return ac_batch_new(batch);
}

static ac_batch *send_batch(ac_data *data, const ac_start *starts, int count, int64_t leads, ac_device *device) {
  if (ac_frame_cache_packs(data->cache) && !data->forcing_source)
    return send_packed(data, starts, count, leads, device);
  const ac_sample **samples = ac_array_new(count, sizeof(ac_sample *));
  for (int i = 0; samples && i < count; i++)
    if (!(samples[i] = ac_data_sample(data, starts[i], leads, true))) return NULL;
  return ac_batch_to(ac_batch_collate(samples, count), device);
}

ac_batch *ac_data_batch(ac_data *data, const ac_start *starts, int count, int64_t leads, ac_device *device) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, data && starts && device ? send_batch(data, starts, count, leads, device) : NULL);
}

void ac_data_prefetch(ac_data *data, const ac_start *starts, int64_t count, int64_t leads) {
  ac_scope scope = ac_scope_enter();
  const ac_start *firsts = first_frames(data, starts, count);
  if (firsts) ac_frame_cache_prefetch(data->cache, firsts, count, data->layout->inputs + leads);
  ac_scope_leave(scope);
}
