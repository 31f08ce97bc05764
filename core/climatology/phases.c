#include "core/climatology/phases.h"

#include "core/tensor/ops.h"

// A few frames at the edge of a season's data do not cost it its cycle.
static const double LEAST_SHARE_COVERED = 0.95;

ac_start ac_series_frame(const ac_series *series, int64_t index) {
  int64_t trajectory = 0;
  for (; index >= series->ranges[trajectory].end - series->ranges[trajectory].first; trajectory++)
    index -= series->ranges[trajectory].end - series->ranges[trajectory].first;
  return (ac_start){trajectory, series->ranges[trajectory].first + index};
}

ac_series *ac_series_new(const ac_series *draft) {
  ac_series *series = ac_object_new(sizeof *series, NULL);
  if (!ac_hold(series, draft->source) || !ac_hold(series, draft->ranges) || !ac_hold(series, draft->channels))
    return NULL;
  *series = *draft;
  const ac_source *source = series->source;
  series->count = 0;
  for (int64_t i = 0; i < source->trajectories; i++) series->count += series->ranges[i].end - series->ranges[i].first;
  if (series->timeline.calendar == AC_CALENDAR_NONE) return series;
  series->dated = ac_hold(series, ac_array_new(series->count, sizeof *series->dated));
  ac_dated_frame *next = series->dated;
  for (ac_start at = {0}; next && at.trajectory < source->trajectories; at.trajectory++)
    for (at.frame = series->ranges[at.trajectory].first; at.frame < series->ranges[at.trajectory].end; at.frame++)
      *next++ = (ac_dated_frame){at, ac_source_time_at(source, at)};
  return series->dated ? series : NULL;
}

ac_series *ac_series_of_training(const ac_data *data) {
  int fields = data->layout->predicted.count, state = data->layout->roles[AC_STATE].count;
  int *channels = ac_array_new(fields, sizeof *channels);
  for (int i = 0; channels && i < fields; i++)
    channels[i] = i < state ? data->channels[AC_STATE][i] : data->channels[AC_DIAGNOSTICS][i - state];
  return ac_series_new(&(ac_series){.source = data->source,
                                    .ranges = data->split->parts[AC_PART_TRAIN],
                                    .channels = channels,
                                    .fields = fields,
                                    .timeline = data->timeline});
}

ac_tensor *ac_series_read(const ac_series *series, ac_start at) {
  ac_tensor *frame =
      ac_empty(ac_shape_join(series->source->grid->shape, AC_SHAPE(series->fields)), AC_FLOAT32, ac_cpu());
  int *present = ac_array_new(series->fields, sizeof *present);
  if (!frame || !present) return NULL;
  for (int i = 0; i < series->fields; i++)
    present[i] = series->channels[i] < 0 ? series->channels[0] : series->channels[i];
  if (!ac_source_read(series->source, at.trajectory, at.frame, 1, present, series->fields, frame->data)) return NULL;
  for (int i = 0; i < series->fields; i++)
    if (series->channels[i] < 0 && !ac_fill(ac_select(frame, -1, i), NAN)) return NULL;
  return frame;
}

bool ac_series_screen(const ac_series *series, ac_screen *screen, const int64_t *chosen, int64_t count) {
  ac_start *frames = ac_array_new(count, sizeof *frames);
  if (!frames) return false;
  for (int64_t i = 0; i < count; i++) frames[i] = ac_series_frame(series, chosen ? chosen[i] : i);
  return ac_screen_frames(screen, series->source, series->channels, frames, count);
}

ac_phases ac_phases_resolved(ac_timeline timeline) {
  ac_phases phases = {.timeline = timeline, .year_bins = 1, .day_bins = 1};
  double days = ac_typical_step(timeline) / AC_SECONDS_PER_DAY;
  if (timeline.calendar == AC_CALENDAR_NONE || days <= 0) return phases;
  if (days < 1) phases.day_bins = AC_MOST_BINS;
  if (days < 350) phases.year_bins = days < 28 ? AC_MOST_BINS : 12;
  return phases;
}

// A time that was stored in single precision may lie just short of its hour.
static double to_minute(double time) { return 60 * round(time / 60); }

int ac_year_bin(ac_phases phases, double time) {
  if (phases.year_bins == 1) return 0;
  if (phases.year_bins == 12) return ac_time_to_date(phases.timeline.calendar, to_minute(time)).month - 1;
  return (int)(ac_time_of_year(phases.timeline.calendar, to_minute(time)) * phases.year_bins);
}

int ac_day_bin(ac_phases phases, double time) { return (int)(ac_time_of_day(to_minute(time) + 1) * phases.day_bins); }

int64_t ac_cycle_number(ac_phases phases, double time) {
  if (phases.year_bins == 1) return (int64_t)floor(to_minute(time) / AC_SECONDS_PER_DAY);
  return ac_time_to_date(phases.timeline.calendar, to_minute(time)).year;
}

// `cycle` has just one of the two.
static bool covers_twice(const ac_series *series, const ac_data *data, ac_phases cycle) {
  struct {
    bool once, twice;
    int64_t first;
  } bins[AC_MOST_BINS] = {0};
  for (int64_t i = 0; i < series->count; i++) {
    int bin = ac_phase_bin(cycle, series->dated[i].time);
    int64_t number = ac_cycle_number(cycle, series->dated[i].time);
    if (!bins[bin].once) bins[bin].first = number;
    bins[bin].once = true;
    bins[bin].twice = bins[bin].twice || number != bins[bin].first;
  }
  double frames = 0, covered = 0;
  for (ac_start at = {0}; at.trajectory < data->source->trajectories; at.trajectory++) {
    for (at.frame = 0; at.frame < data->source->lengths[at.trajectory]; at.frame++) {
      covered += bins[ac_phase_bin(cycle, ac_data_time(data, at))].twice;
      frames++;
    }
  }
  int distinct = 0;
  for (int bin = 0; bin < AC_MOST_BINS; bin++) distinct += bins[bin].twice;
  return distinct > 1 && covered >= LEAST_SHARE_COVERED * frames;
}

ac_phases ac_phases_covered(const ac_series *series, const ac_data *data) {
  ac_phases phases = ac_phases_resolved(series->timeline), year = phases, day = phases;
  year.day_bins = day.year_bins = 1;
  if (phases.year_bins > 1 && !covers_twice(series, data, year)) phases.year_bins = 1;
  if (phases.day_bins > 1 && !covers_twice(series, data, day)) phases.day_bins = 1;
  return phases;
}
