#include "core/climatology/normals.h"

#include "core/climatology/bin_means.h"

struct ac_normals {
  ac_bin_means means;
  ac_tensor *kept;             // [slot, *grid, field]
  const ac_smoother *smoother; // NULL if there is one bin
};

bool ac_normals_plan(const ac_data *data, int fields, ac_phases *phases, double *bytes) {
  const ac_series *series = ac_series_of_training(data);
  if (!series) return false;
  *phases = ac_phases_covered(series, data);
  bool seen[AC_MOST_BINS * AC_MOST_BINS] = {false};
  int slots = 0;
  for (int64_t i = 0; series->dated && i < series->count; i++) {
    int bin = ac_phase_bin(*phases, series->dated[i].time);
    slots += !seen[bin];
    seen[bin] = true;
  }
  *bytes = (double)AC_MAX(1, slots) * (double)ac_source_points(data->source) * fields * sizeof(float);
  return true;
}

static const ac_series *series_of(const ac_data *data, const int *fields, int count) {
  const ac_series *all = ac_series_of_training(data);
  int *channels = ac_array_new(count, sizeof *channels);
  if (!all || !channels) return NULL;
  for (int i = 0; i < count; i++) channels[i] = all->channels[fields[i]];
  return ac_series_new(&(ac_series){
      .source = all->source, .ranges = all->ranges, .channels = channels, .fields = count, .timeline = all->timeline});
}

static ac_value *measure(const ac_data *data, const int *fields, int count) {
  const ac_series *series = series_of(data, fields, count);
  if (!series) return NULL;
  ac_phases phases = ac_phases_covered(series, data);
  const ac_bin_means *means = ac_bin_means_measure(series, phases, INFINITY);
  ac_tensor *slots = ac_empty(AC_SHAPE(phases.year_bins, phases.day_bins), AC_FLOAT64, ac_cpu());
  if (!means || !slots) return NULL;
  ac_value *table = ac_table_put(ac_value_table(), "anomaly_slots", slots);
  if (ac_phase_bins(phases) > 1) {
    const ac_smoother *smoother = ac_smoother_fit(series, means); // which may change the means
    table = smoother ? ac_table_put(table, "anomaly_smoothing", ac_smoother_pack(smoother)) : NULL;
  }
  int64_t filled = 0;
  for (int bin = 0; bin < ac_phase_bins(phases); bin++) {
    ((double *)slots->data)[bin] = means->slots[bin];
    filled += means->slots[bin] >= 0;
  }
  ac_shape shape = ac_shape_splice(AC_SHAPE(filled, count), 1, 1, data->grid->shape);
  return ac_table_put(table, "anomaly_means", ac_from_host(means->kept, shape, AC_FLOAT32, ac_cpu()));
}

ac_value *ac_normals_measure(const ac_data *data, const int *fields, int count) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, measure(data, fields, count));
}

static bool take_slots(ac_normals *normals, const ac_tensor *stored, ac_timeline timeline) {
  if (stored->shape.ndim != 2 || !ac_tensor_count(stored) || stored->shape.size[0] > AC_MOST_BINS ||
      stored->shape.size[1] > AC_MOST_BINS)
    return ac_refuse("anomaly_slots is %s", ac_shape_text(stored->shape));
  ac_phases phases = {
      .timeline = timeline, .year_bins = (int)stored->shape.size[0], .day_bins = (int)stored->shape.size[1]};
  const double *values = ac_to_host(stored, AC_FLOAT64);
  int *slots = ac_hold(normals, ac_array_new(ac_phase_bins(phases), sizeof *slots));
  if (!values || !slots) return false;
  for (int bin = 0; bin < ac_phase_bins(phases); bin++) {
    if (!(values[bin] >= -1 && values[bin] < (double)normals->kept->shape.size[0]))
      return ac_refuse("anomaly_slots does not fit anomaly_means");
    slots[bin] = (int)values[bin];
  }
  normals->means.phases = phases;
  normals->means.slots = slots;
  return true;
}

ac_normals *ac_normals_new(const ac_value *table, const ac_layout *layout, int fields) {
  ac_tensor *means = ac_table_tensor(table, "anomaly_means"), *slots = ac_table_tensor(table, "anomaly_slots");
  if (!means || !slots) return ac_refuse("the statistics have no climatology");
  ac_shape frame = ac_shape_join(layout->grid->shape, AC_SHAPE(fields));
  if (!means->shape.ndim || !ac_tensor_count(means) ||
      !ac_shape_equal(ac_shape_part(means->shape, 1, means->shape.ndim), frame))
    return ac_refuse("the climatology is %s, but its frames should be %s", ac_shape_text(means->shape),
                     ac_shape_text(frame));
  ac_normals *normals = ac_object_new(sizeof *normals, NULL);
  if (!normals) return NULL;
  normals->kept = ac_hold(normals, ac_contiguous(ac_cast(ac_to(means, ac_cpu()), AC_FLOAT32)));
  if (!normals->kept) return NULL;
  normals->means = (ac_bin_means){.values = ac_shape_count(frame), .fields = fields, .kept = normals->kept->data};
  if (!take_slots(normals, slots, layout->timeline)) return NULL;
  if (ac_phase_bins(normals->means.phases) == 1) return normals;
  const ac_tensor *packed = ac_table_tensor(table, "anomaly_smoothing");
  if (!packed) return ac_refuse("the statistics have no anomaly_smoothing");
  normals->smoother = ac_hold(normals, ac_smoother_unpack(packed, &normals->means));
  return normals->smoother ? normals : NULL;
}

bool ac_normals_vary(const ac_normals *normals) { return normals->smoother; }

static bool mix(const ac_normals *normals, double time, float *out) {
  if (!(fabs(time) < AC_TIME_LIMIT)) return ac_refuse("anomalies need a valid time, not %g", time);
  const double *weights = ac_smoother_weights(normals->smoother, time);
  return weights && ac_bin_means_mix(&normals->means, weights, out);
}

ac_tensor *ac_normals_at(const ac_normals *normals, const double *times, int64_t count) {
  if (!ac_normals_vary(normals)) return ac_slice(normals->kept, 0, 0, 1);
  ac_tensor *frames = ac_empty(ac_shape_splice(normals->kept->shape, 0, 1, AC_SHAPE(count)), AC_FLOAT32, ac_cpu());
  for (int64_t i = 0; frames && i < count; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, mix(normals, times[i], (float *)frames->data + i * normals->means.values))) return NULL;
  }
  return frames;
}
