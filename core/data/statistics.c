#include "core/data/statistics.h"

#include "core/base/log.h"
#include "core/data/frame_cache.h"

// Values are summed relative to the first, so that a large offset costs no precision.
typedef struct {
  double origin, sum, squares, count;
  double change_squares, changes;
} tally;

typedef struct {
  ac_data *data;
  tally *varying, *constants, *scalars; // by channel; the first has the predicted fields, then the forcings
  double *point_sums, *point_counts;    // [*grid, varying channels]
  float *previous;                      // the last frame seen, shaped alike
  int64_t channels, frame_size;
} survey;

static void add_value(tally *t, double value) {
  if (isnan(value)) return;
  if (t->count == 0) t->origin = value;
  t->sum += value - t->origin;
  t->squares += (value - t->origin) * (value - t->origin);
  t->count++;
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
    for (int64_t i = channel; i < s->frame_size; i += s->channels) {
      double change = (double)frame[i] - s->previous[i];
      s->previous[i] = frame[i];
      if (isnan(frame[i])) continue;
      add_value(&t, frame[i]);
      s->point_sums[i] += frame[i];
      s->point_counts[i]++;
      if (!isnan(change)) t.change_squares += change * change, t.changes++;
    }
    s->varying[channel] = t;
  }
}

static bool add_trajectory(const survey *s, int64_t trajectory, int64_t *done, int64_t total) {
  const ac_layout *layout = s->data->layout;
  ac_frame_range range = s->data->split->parts[AC_PART_TRAIN][trajectory];
  if (range.first == range.end) return true;
  for (int64_t i = 0; i < s->frame_size; i++) s->previous[i] = NAN;
  for (int64_t frame = range.first; frame < range.end; frame++) {
    ac_scope scope = ac_scope_enter();
    const float *values =
        ac_to_host(ac_frame_cache_read(s->data->cache, (ac_start){trajectory, frame}, 1, true), AC_FLOAT32);
    if (values) add_frame(s, values);
    if (!ac_scope_finish(scope, values && ac_may_continue("reading the data"))) return false;
    if (*done == 0) ac_progress("statistics", 0, total, NULL); // not sooner: the first read may simulate
    ac_progress("statistics", ++*done, total, NULL);
  }
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(
      scope, (!layout->roles[AC_CONSTANTS].count || add_tensor(s->constants, ac_data_constants(s->data, trajectory))) &&
                 (!layout->roles[AC_SCALARS].count || add_tensor(s->scalars, ac_data_scalars(s->data, trajectory))));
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

static ac_value *summarise(const survey *s) {
  const ac_layout *layout = s->data->layout;
  int predicted = layout->predicted.count;
  ac_value *table = put_moments(ac_value_table(), "", s, s->varying, layout->predicted, 0);
  table = put_moments(table, "forcing_", s, s->varying + predicted, layout->roles[AC_FORCINGS],
                      2 * (int64_t)layout->roles[AC_CLOCKS].count);
  table = put_moments(table, "constant_", s, s->constants, layout->roles[AC_CONSTANTS], 0);
  table = put_moments(table, "scalar_", s, s->scalars, layout->roles[AC_SCALARS], 0);
  ac_tensor *change = ac_full(AC_SHAPE(predicted), 1, AC_FLOAT64, ac_cpu());
  for (int i = 0; change && i < predicted; i++)
    if (s->varying[i].change_squares > 0)
      ((double *)change->data)[i] = sqrt(s->varying[i].change_squares / s->varying[i].changes);
  for (int64_t i = 0; i < s->frame_size; i++)
    s->point_sums[i] = s->point_counts[i] > 0 ? s->point_sums[i] / s->point_counts[i] : NAN;
  ac_tensor *means =
      ac_from_host(s->point_sums, ac_shape_join(s->data->grid, AC_SHAPE(s->channels)), AC_FLOAT64, ac_cpu());
  return ac_table_put(ac_table_put(table, "change", change), "climatology",
                      ac_cast(ac_slice(means, -1, 0, predicted), AC_FLOAT32));
}

ac_value *ac_statistics_compute(ac_data *data) {
  if (!data) return NULL;
  const ac_layout *layout = data->layout;
  ac_scope scope = ac_scope_enter();
  survey s = {data, .channels = layout->predicted.count + layout->roles[AC_FORCINGS].count};
  s.frame_size = ac_shape_count(data->grid) * s.channels;
  bool ok = (s.varying = ac_array_new(s.channels, sizeof(tally))) &&
            (s.constants = ac_array_new(layout->roles[AC_CONSTANTS].count, sizeof(tally))) &&
            (s.scalars = ac_array_new(layout->roles[AC_SCALARS].count, sizeof(tally))) &&
            (s.point_sums = ac_array_new(s.frame_size, sizeof(double))) &&
            (s.point_counts = ac_array_new(s.frame_size, sizeof(double))) &&
            (s.previous = ac_array_new(s.frame_size, sizeof(float)));
  int64_t done = 0, total = 0;
  for (int64_t i = 0; i < data->source->trajectories; i++)
    total += data->split->parts[AC_PART_TRAIN][i].end - data->split->parts[AC_PART_TRAIN][i].first;
  if (!total) ok = ac_refuse("data.split: the train part is empty, but the statistics come from it; give it some data");
  for (int64_t i = 0; ok && i < data->source->trajectories; i++) ok = add_trajectory(&s, i, &done, total);
  return ac_scope_return(scope, ok ? summarise(&s) : NULL);
}
