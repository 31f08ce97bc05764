#include "core/data/statistics.h"

#include <string.h>

#include "core/base/log.h"
#include "core/data/frame_cache.h"
#include "core/parallel/team.h"
#include "core/simulators/simulator.h"
#include "core/source/breaks.h"
#include "core/source/components.h"

enum { ROUND = 16 }; // frames that a rank reads before it asks whether another has failed or was told to stop

// Values are summed relative to the first, so that a large offset costs no precision.
typedef struct {
  double origin, sum, squares, count;
  double change_squares, changes;
  double least, most;
  double lows[2], frames; // the two lowest of the frames' least values, and how many of those there are yet
} tally;

typedef struct {
  ac_data *data;
  tally *varying, *constants, *scalars; // by channel; the first has the predicted fields, then the forcings
  double *point_sums, *point_counts;    // [*grid, varying channels]
  float *previous;                      // the last frame seen, shaped alike
  int64_t channels, frame_size;
  ac_frame_edit edit;
} survey;

static void add_value(tally *t, double value) {
  if (isnan(value)) return;
  if (t->count == 0) t->origin = t->least = t->most = value;
  t->least = AC_MIN(t->least, value);
  t->most = AC_MAX(t->most, value);
  t->sum += value - t->origin;
  t->squares += (value - t->origin) * (value - t->origin);
  t->count++;
}

static void add_low(tally *t, double low) {
  if (t->frames < 2 || low < t->lows[1]) t->lows[1] = low;
  if (t->frames == 0 || low < t->lows[0]) {
    t->lows[1] = t->lows[0];
    t->lows[0] = low;
  }
  t->frames = AC_MIN(2, t->frames + 1);
}

static bool add_tensor(tally *tallies, const ac_tensor *x) {
  const float *values = ac_to_host(x, AC_FLOAT32);
  if (!values) return false;
  int64_t channels = x->shape.size[x->shape.ndim - 1], count = ac_tensor_count(x);
  for (int64_t i = 0; i < count; i++) add_value(&tallies[i % channels], values[i]);
  return true;
}

static void add_frame(const survey *s, const float *frame) {
  for (int64_t channel = 0; channel < s->channels; channel++) {
    tally t = s->varying[channel];
    float low = INFINITY;
    for (int64_t i = channel; i < s->frame_size; i += s->channels) {
      double change = (double)frame[i] - s->previous[i];
      s->previous[i] = frame[i];
      if (isnan(frame[i])) continue;
      add_value(&t, frame[i]);
      low = AC_MIN(low, frame[i]);
      s->point_sums[i] += frame[i];
      s->point_counts[i]++;
      if (!isnan(change)) t.change_squares += change * change, t.changes++;
    }
    if (isfinite(low)) add_low(&t, low);
    s->varying[channel] = t;
  }
}

static ac_frame_range training_frames(const survey *s, int64_t trajectory) {
  return s->data->split->parts[AC_PART_TRAIN][trajectory];
}

static const float *read_frame(const survey *s, ac_start at) {
  ac_tensor *frame = ac_frame_cache_read(s->data->cache, at, 1, true);
  if (frame && s->edit.apply) frame = s->edit.apply(s->edit.context, at, frame);
  return ac_to_host(frame, AC_FLOAT32);
}

// `follows` says that the frame before was the last to be added. A trajectory's constants go with its last frame.
static bool add_position(const survey *s, ac_start at, bool follows) {
  const ac_layout *layout = s->data->layout;
  ac_frame_range range = training_frames(s, at.trajectory);
  if (at.frame == range.first || at.frame == ac_unbroken_first(s->data->source, at)) {
    for (int64_t i = 0; i < s->frame_size; i++) s->previous[i] = NAN;
  } else if (!follows) {
    const float *before = read_frame(s, (ac_start){at.trajectory, at.frame - 1});
    if (!before) return false;
    for (int64_t i = 0; i < s->frame_size; i++) s->previous[i] = before[i];
  }
  const float *values = read_frame(s, at);
  if (!values) return false;
  add_frame(s, values);
  return at.frame + 1 < range.end ||
         ((!layout->roles[AC_CONSTANTS].count || add_tensor(s->constants, ac_data_constants(s->data, at.trajectory))) &&
          (!layout->roles[AC_SCALARS].count || add_tensor(s->scalars, ac_data_scalars(s->data, at.trajectory))));
}

// The training frame that lies `steps` after `at`. There must be one.
static ac_start move_on(const survey *s, ac_start at, int64_t steps) {
  while (at.frame + steps >= training_frames(s, at.trajectory).end) {
    steps -= training_frames(s, at.trajectory).end - at.frame;
    at.frame = training_frames(s, ++at.trajectory).first;
  }
  return (ac_start){at.trajectory, at.frame + steps};
}

// The training frames, end to end, are shared out, so one long series uses every rank too.
static bool add_share(const survey *s, int64_t total) {
  ac_share own = ac_team_share(total);
  int64_t ranks = ac_team().size, turns = ac_share_of(total, 0, ranks).count;
  ac_start at = {0, training_frames(s, 0).first};
  bool ok = true;
  for (int64_t turn = 0; turn < turns; turn++) {
    if (ok && turn < own.count) {
      at = move_on(s, at, turn ? 1 : own.first);
      ac_scope scope = ac_scope_enter();
      ok = ac_scope_finish(scope, add_position(s, at, turn > 0));
    }
    ok = ok && ac_may_continue("reading the data");
    if (((turn + 1) % ROUND == 0 || turn + 1 == turns) && !ac_team_agree(ok)) return false;
    if (ok && turn == 0) ac_progress("statistics", 0, total, NULL); // not sooner: the first read may simulate
    if (ok) ac_progress("statistics", AC_MIN((turn + 1) * ranks, total), total, NULL);
  }
  return true;
}

static void merge(tally *into, tally t) {
  if (t.count == 0) return;
  if (into->count == 0) into->origin = into->least = into->most = t.origin;
  into->least = AC_MIN(into->least, t.least);
  into->most = AC_MAX(into->most, t.most);
  double shift = t.origin - into->origin;
  into->squares += t.squares + shift * (2 * t.sum + t.count * shift);
  into->sum += t.sum + t.count * shift;
  into->count += t.count;
  into->change_squares += t.change_squares;
  into->changes += t.changes;
  for (int i = 0; i < (int)t.frames; i++) add_low(into, t.lows[i]);
}

// Makes each tally that of all ranks. Their origins differ, so every rank is given them all, and merges them in order.
static bool merge_ranks(tally *tallies, int64_t count) {
  ac_place place = ac_team();
  if (place.size == 1) return true;
  tally *all = ac_array_new(place.size * count, sizeof *all);
  if (!all) return false;
  for (int64_t i = 0; i < count; i++) all[place.rank * count + i] = tallies[i], tallies[i] = (tally){0};
  if (!ac_team_sum((double *)all, place.size * count * (int64_t)(sizeof(tally) / sizeof(double)))) return false;
  for (int rank = 0; rank < place.size; rank++)
    for (int64_t i = 0; i < count; i++) merge(&tallies[i], all[rank * count + i]);
  return true;
}

// Adds PREFIXmean and PREFIXstd, with `plain` more channels that are left as they are.
static ac_value *put_moments(ac_value *table, const char *prefix, const survey *s, const tally *tallies,
                             ac_fields fields, int64_t plain) {
  ac_tensor *means = ac_zeros(AC_SHAPE(fields.count + plain), AC_FLOAT64, ac_cpu());
  ac_tensor *deviations = ac_full(AC_SHAPE(fields.count + plain), 1, AC_FLOAT64, ac_cpu());
  for (int i = 0; table && means && deviations && i < fields.count; i++) {
    tally t = tallies[i];
    if (t.count == 0)
      return ac_refuse("%s: \"%s\" is missing everywhere in the training part; leave it out, or change data.split",
                       s->data->source->name, fields.items[i].name);
    double shift = t.sum / t.count, variance = t.squares / t.count - shift * shift;
    ((double *)means->data)[i] = t.origin + shift;
    if (variance > 0) ((double *)deviations->data)[i] = sqrt(variance);
  }
  return ac_table_put(ac_table_put(table, ac_text("%smean", prefix), means), ac_text("%sstd", prefix), deviations);
}

static ac_value *put_ranges(ac_value *table, const char *prefix, const tally *tallies, int count) {
  ac_tensor *least = ac_empty(AC_SHAPE(count), AC_FLOAT64, ac_cpu()),
            *most = ac_empty(AC_SHAPE(count), AC_FLOAT64, ac_cpu());
  for (int i = 0; least && most && i < count; i++) {
    ((double *)least->data)[i] = tallies[i].least;
    ((double *)most->data)[i] = tallies[i].most;
  }
  return ac_table_put(ac_table_put(table, ac_text("%smin", prefix), least), ac_text("%smax", prefix), most);
}

// One frame may touch 0 by chance. A packed 0 is the same number each time, whereas a computed one is much nearer.
static bool rests_on_zero(tally t) {
  if (t.frames < 2 || !(t.most > 0)) return false;
  double slack = (t.lows[0] == t.lows[1] ? AC_ZERO_SLACK : 1e-6) * t.most;
  return fabs(t.lows[0]) <= slack && fabs(t.lows[1]) <= slack;
}

// Whether 0 is a value like any other for it, whatever the training part happens to show.
static bool has_either_sign(const ac_source *source, const ac_field *field) {
  static const char *const scales[] = {"celsius",   "fahrenheit", "degc",      "deg_c",     "deg c",    "degree_c",
                                       "degrees_c", "degree c",   "degrees c", "degreec",   "degreesc", "°c",
                                       "degf",      "deg_f",      "degree_f",  "degrees_f", "°f",       "℃"};
  if (strcmp(field->units, "C") == 0 || strstr(field->standard_name, "temperature")) return true;
  if (ac_field_is_pseudo(field)) return true;
  for (int i = 0; i < AC_COUNT(scales); i++)
    if (strcasestr(field->units, scales[i])) return true;
  for (int i = 0; source->vectors && i < source->vectors->count; i++) {
    const ac_value *components = source->vectors->items[i];
    for (int k = 0; k < components->count; k++)
      if (strcmp(components->items[k]->string, field->name) == 0) return true;
  }
  return false;
}

static ac_tensor *find_zero_floors(const survey *s) {
  ac_fields fields = s->data->layout->predicted;
  ac_tensor *floors = ac_empty(AC_SHAPE(fields.count), AC_FLOAT64, ac_cpu());
  for (int i = 0; floors && i < fields.count; i++)
    ((double *)floors->data)[i] = rests_on_zero(s->varying[i]) && !has_either_sign(s->data->source, &fields.items[i]);
  return floors;
}

static ac_value *summarise(const survey *s) {
  const ac_layout *layout = s->data->layout;
  int predicted = layout->predicted.count;
  ac_value *table = put_moments(ac_value_table(), "", s, s->varying, layout->predicted, 0);
  table = put_moments(table, "forcing_", s, s->varying + predicted, layout->roles[AC_FORCINGS],
                      ac_layout_forcing_channels(layout) - layout->roles[AC_FORCINGS].count);
  table = put_moments(table, "constant_", s, s->constants, layout->roles[AC_CONSTANTS], 0);
  table = put_moments(table, "scalar_", s, s->scalars, layout->roles[AC_SCALARS], 0);
  table = put_ranges(table, "", s->varying, predicted);
  if (layout->roles[AC_FORCINGS].count)
    table = put_ranges(table, "forcing_", s->varying + predicted, layout->roles[AC_FORCINGS].count);
  table = ac_table_put(table, "zero_floor", find_zero_floors(s));
  ac_tensor *change = ac_full(AC_SHAPE(predicted), 1, AC_FLOAT64, ac_cpu());
  for (int i = 0; change && i < predicted; i++)
    if (s->varying[i].change_squares > 0)
      ((double *)change->data)[i] = sqrt(s->varying[i].change_squares / s->varying[i].changes);
  for (int64_t i = 0; i < s->frame_size; i++)
    s->point_sums[i] = s->point_counts[i] > 0 ? s->point_sums[i] / s->point_counts[i] : NAN;
  ac_tensor *means =
      ac_from_host(s->point_sums, ac_shape_join(s->data->grid->shape, AC_SHAPE(s->channels)), AC_FLOAT64, ac_cpu());
  return ac_table_put(ac_table_put(table, "change", change), "climatology",
                      ac_cast(ac_slice(means, -1, 0, predicted), AC_FLOAT32));
}

ac_value *ac_statistics_compute(ac_data *data) { return ac_statistics_of_edited(data, (ac_frame_edit){0}); }

ac_value *ac_statistics_of_edited(ac_data *data, ac_frame_edit edit) {
  if (!data) return NULL;
  const ac_layout *layout = data->layout;
  ac_scope scope = ac_scope_enter();
  survey s = {.data = data, .channels = layout->predicted.count + layout->roles[AC_FORCINGS].count, .edit = edit};
  s.frame_size = ac_shape_count(data->grid->shape) * s.channels;
  bool ok = (s.varying = ac_array_new(s.channels, sizeof(tally))) &&
            (s.constants = ac_array_new(layout->roles[AC_CONSTANTS].count, sizeof(tally))) &&
            (s.scalars = ac_array_new(layout->roles[AC_SCALARS].count, sizeof(tally))) &&
            (s.point_sums = ac_array_new(s.frame_size, sizeof(double))) &&
            (s.point_counts = ac_array_new(s.frame_size, sizeof(double))) &&
            (s.previous = ac_array_new(s.frame_size, sizeof(float)));
  int64_t total = 0;
  for (int64_t i = 0; i < data->source->trajectories; i++)
    total += data->split->parts[AC_PART_TRAIN][i].end - data->split->parts[AC_PART_TRAIN][i].first;
  if (!total) ok = ac_refuse("data.split: the train part is empty, but the statistics come from it; give it some data");
  ok = ok && ac_simulator_share(data->source) && add_share(&s, total) && merge_ranks(s.varying, s.channels) &&
       merge_ranks(s.constants, layout->roles[AC_CONSTANTS].count) &&
       merge_ranks(s.scalars, layout->roles[AC_SCALARS].count) && ac_team_sum(s.point_sums, s.frame_size) &&
       ac_team_sum(s.point_counts, s.frame_size);
  return ac_scope_return(scope, ok ? summarise(&s) : NULL);
}
