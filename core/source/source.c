#include "core/source/source.h"

#include <float.h>
#include <string.h>

#include "core/backend/profile.h"
#include "core/source/breaks.h"
#include "core/source/whereabouts.h"

void ac_source_crop(ac_source *source, const ac_grid_box *box, const ac_grid *grid) {
  source->grid = grid;
  source->methods->crop(source, box);
}

int64_t ac_source_points(const ac_source *source) { return ac_grid_points(source->grid); }

static bool check_trajectory(const ac_source *source, int64_t trajectory) {
  if (!source) return false;
  return (trajectory >= 0 && trajectory < source->trajectories) ||
         ac_refuse("%s has no trajectory %lld; choose one from 1 to %lld", source->name, (long long)trajectory + 1,
                   (long long)source->trajectories);
}

// The index of the first infinite value, or -1. The first loop has no exit, so that it is vectorised.
static int64_t find_infinite(const float *values, int64_t count) {
  int found = 0;
  for (int64_t i = 0; i < count; i++) found |= fabsf(values[i]) > FLT_MAX;
  for (int64_t i = 0; found && i < count; i++)
    if (isinf(values[i])) return i;
  return -1;
}

// `channel` is negative for what is no time-varying field, and `point` for a scalar.
static void *refuse_infinite(const ac_source *source, const char *name, ac_start at, int channel, int64_t point) {
  const char *place = point < 0 ? "" : ac_phrase(", at %s", ac_source_describe_point(source, point));
  return ac_refuse("%s: %s is infinite, or too large for float32, in %s%s; correct it, or if it means missing, set "
                   "data.missing_value = { %s = \"inf\" }",
                   ac_source_file_at(source, at, channel), name, ac_source_describe_frame(source, at), place,
                   ac_name_as_key(name));
}

static bool check_frames(const ac_source *source, int64_t trajectory, int64_t first, int64_t count) {
  if (!check_trajectory(source, trajectory)) return false;
  int64_t length = source->lengths[trajectory];
  if (first < 0 || count < 0 || first > length || count > length - first)
    return ac_refuse("%s: frames %.0f to %.0f are not all in trajectory %lld; choose from 1 to %lld", source->name,
                     (double)first + 1, (double)first + (double)count, (long long)trajectory + 1, (long long)length);
  return true;
}

bool ac_source_read(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                    int channel_count, float *out) {
  AC_PROFILE_AS("data loading");
  if (!check_frames(source, trajectory, first, count)) return false;
  for (int c = 0; c < channel_count; c++)
    if (channels[c] < 0 || channels[c] >= source->fields.count)
      return ac_refuse("%s has no channel %lld; choose one from 1 to %d", source->name, channels[c] + 1LL,
                       source->fields.count);
  if (!count || channel_count <= 0) return true;
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, source->methods->read(source, trajectory, first, count, channels, channel_count, out)))
    return false;
  int64_t frame_size = ac_source_points(source) * channel_count, at = find_infinite(out, count * frame_size);
  if (at < 0) return true;
  int channel = channels[at % channel_count];
  return refuse_infinite(source, source->fields.items[channel].name, (ac_start){trajectory, first + at / frame_size},
                         channel, at % frame_size / channel_count);
}

static bool read_fixed(ac_source *source, int64_t trajectory, bool (*read)(ac_source *, int64_t, float *),
                       ac_fields fields, int64_t points, float *out) {
  if (!fields.count) return true;
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, read(source, trajectory, out))) return false;
  int64_t at = find_infinite(out, points * fields.count);
  return at < 0 || refuse_infinite(source, fields.items[at % fields.count].name, (ac_start){trajectory, -1}, -1,
                                   points > 1 ? at / fields.count : -1);
}

bool ac_source_read_constants(ac_source *source, int64_t trajectory, float *out) {
  return check_trajectory(source, trajectory) && read_fixed(source, trajectory, source->methods->read_constants,
                                                            source->constants, ac_source_points(source), out);
}

bool ac_source_read_scalars(ac_source *source, int64_t trajectory, float *out) {
  return check_trajectory(source, trajectory) &&
         read_fixed(source, trajectory, source->methods->read_scalars, source->scalars, 1, out);
}

bool ac_source_read_time_scalars(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out) {
  if (!check_frames(source, trajectory, first, count)) return false;
  ac_fields fields = source->time_scalars;
  if (!count || !fields.count) return true;
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, source->methods->read_time_scalars(source, trajectory, first, count, out))) return false;
  int64_t at = find_infinite(out, count * fields.count);
  return at < 0 || refuse_infinite(source, fields.items[at % fields.count].name,
                                   (ac_start){trajectory, first + at / fields.count}, -1, -1);
}

static bool read_one_constant(ac_source *source, int64_t trajectory, int constant, float *out) {
  int64_t points = ac_source_points(source);
  float *all = ac_array_new(points, (size_t)source->constants.count * sizeof *all);
  if (!all || !ac_source_read_constants(source, trajectory, all)) return false;
  for (int64_t i = 0; i < points; i++) out[i] = all[i * source->constants.count + constant];
  return true;
}

bool ac_source_read_weights(ac_source *source, int64_t trajectory, int64_t frame, const char *name, float *out) {
  if (source->methods->read_weights) return source->methods->read_weights(source, trajectory, frame, name, out);
  int constant = ac_names_find(AC_FIELD_NAMES(source->constants), name);
  int varying = ac_names_find(AC_FIELD_NAMES(source->fields), name);
  if (constant < 0 && varying < 0) return ac_refuse("data.weights: %s has no field \"%s\"", source->name, name);
  bool read = constant < 0 ? ac_source_read(source, trajectory, frame, 1, &varying, 1, out)
                           : read_one_constant(source, trajectory, constant, out);
  for (int64_t i = 0; read && i < ac_source_points(source); i++)
    if (isnan(out[i])) out[i] = 0;
  return read;
}

double ac_source_time_at(const ac_source *source, ac_start position) {
  ac_timeline timeline = source->timeline;
  if (!timeline.calendar) return (double)position.frame * (timeline.step ? timeline.step : 1);
  if (position.trajectory < 0 || position.trajectory >= source->trajectories) return NAN;
  if (source->methods && source->methods->time_at)
    return source->methods->time_at(source, position.trajectory, position.frame);
  int64_t nearest = AC_MAX(0, AC_MIN(position.frame, source->lengths[position.trajectory] - 1));
  if (nearest == position.frame) return source->times[nearest];
  if (!timeline.step && !timeline.months) return NAN;
  return ac_source_advance(source, timeline, source->times[nearest], position.frame - nearest);
}

static bool starts_month(ac_calendar calendar, double time) {
  ac_date date = ac_time_to_date(calendar, time);
  return date.day == 1 && date.second == 0;
}

void ac_source_period_at(const ac_source *source, double time, double period[2]) {
  ac_timeline monthly = {.calendar = source->timeline.calendar, .months = 1};
  const double *first = source->first_period;
  double elapsed = time - source->times[0];
  double century = ac_timeline_advance(monthly, first[0], 1200) - first[0];
  bool in_months = starts_month(monthly.calendar, first[0]) && starts_month(monthly.calendar, first[1]);
  for (int end = 0; end < 2; end++)
    period[end] =
        in_months ? ac_timeline_advance(monthly, first[end], llround(elapsed / century * 1200)) : first[end] + elapsed;
}

static double middle_of_period(const ac_source *source, double time) {
  double period[2];
  ac_source_period_at(source, time, period);
  return (period[0] + period[1]) / 2;
}

// Four years of seasons hold a leap day, which tells a middle from a fixed day.
static bool stamps_middles(const ac_source *source) {
  enum { TRIED = 16 };
  for (int64_t i = 0; i < AC_MIN(source->lengths[0], TRIED); i++)
    if (fabs(source->times[i] - middle_of_period(source, source->times[i])) > 1) return false;
  return true;
}

double ac_source_advance(const ac_source *source, ac_timeline timeline, double time, int64_t frames) {
  if (source->composite && timeline.step >= source->composite)
    return ac_composites_advance(source, timeline, time, frames);
  double later = ac_timeline_advance(timeline, time, frames);
  if (!timeline.months || !ac_source_has_periods(source) || isnan(later)) return later;
  return stamps_middles(source) ? middle_of_period(source, later) : later;
}

int64_t ac_part_holding(const int64_t *firsts, int64_t count, int64_t position) {
  int64_t low = 0, high = count - 1;
  while (low < high) {
    int64_t middle = (low + high + 1) / 2;
    if (firsts[middle] <= position)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}
