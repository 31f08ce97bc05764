#include "core/score/pictures.h"

enum { MOST_LEADS = 3 };
typedef enum { CASES, ERROR, MODEL_SQUARE, PERSISTENCE_SQUARE, CLIMATE_SQUARE, CYCLE_SQUARE, MAPS } map;
static const ac_forecast_source sources[MAPS] = {[MODEL_SQUARE] = AC_SOURCE_MODEL,
                                                 [PERSISTENCE_SQUARE] = AC_SOURCE_PERSISTENCE,
                                                 [CLIMATE_SQUARE] = AC_SOURCE_CLIMATE_MEAN,
                                                 [CYCLE_SQUARE] = AC_SOURCE_CYCLE};

struct ac_error_maps {
  ac_thinning kept;   // with the first, the middle and the last of the example's leads
  double *sums;       // [lead, MAPS, *frame]
  ac_tensor *waiting; // the same, on the device: what has not been added to them yet
};

static void destroy_maps(void *object) { ac_release(((ac_error_maps *)object)->waiting); }

static ac_shape shape_of(const ac_error_maps *maps) {
  return ac_shape_join(AC_SHAPE(maps->kept.count, MAPS), maps->kept.frame);
}

ac_error_maps *ac_error_maps_new(const ac_scorecard_plan *plan, ac_sums *sums) {
  ac_error_maps *maps = ac_object_new(sizeof *maps, destroy_maps);
  if (!maps) return NULL;
  ac_thinning all = ac_thinning_of(plan);
  maps->kept = all;
  maps->kept.count = AC_MIN(all.count, MOST_LEADS);
  for (int64_t i = 1; i < maps->kept.count; i++)
    maps->kept.leads[i] = all.leads[i * (all.count - 1) / (maps->kept.count - 1)];
  sums->count = ac_shape_count(shape_of(maps));
  sums->values = maps->sums = ac_hold(maps, ac_array_new(sums->count, sizeof(double)));
  return maps->sums ? maps : NULL;
}

// `values` is [batch, *frame].
static bool add_to_map(const ac_error_maps *maps, int64_t slot, map which, ac_tensor *values) {
  return ac_add_into(ac_select(ac_select(maps->waiting, 0, slot), 0, which), ac_sum(values, 1, false));
}

// Points without a truth are left out. A forecast that is missing at any other spoils that point of the map.
static bool add_errors(ac_error_maps *maps, int64_t slot, map square, ac_scored_frame frame) {
  if (!maps->waiting && !ac_assign(&maps->waiting, ac_zeros(shape_of(maps), AC_FLOAT64, frame.forecast->device)))
    return false;
  ac_tensor *truth = ac_cast(ac_thinned(&maps->kept, frame.truth), AC_FLOAT64);
  ac_tensor *mean = ac_mean(ac_cast(ac_thinned(&maps->kept, frame.forecast), AC_FLOAT64), ac_axes_between(1, 2), false);
  ac_tensor *error = ac_fill_missing_number(ac_subtract(ac_fill_missing_number(mean, INFINITY), truth), 0);
  if (!add_to_map(maps, slot, square, ac_multiply(error, error))) return false;
  if (square != MODEL_SQUARE) return true;
  return add_to_map(maps, slot, ERROR, error) &&
         add_to_map(maps, slot, CASES, ac_cast(ac_equal(truth, truth), AC_FLOAT64));
}

bool ac_error_maps_add(ac_error_maps *maps, ac_forecast_source source, int64_t lead, ac_scored_frame frame) {
  int64_t slot = 0;
  while (slot < maps->kept.count && maps->kept.leads[slot] != lead) slot++;
  map square = MODEL_SQUARE;
  while (square < MAPS && sources[square] != source) square++;
  if (slot == maps->kept.count || square == MAPS) return true;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, add_errors(maps, slot, square, frame));
}

bool ac_error_maps_flush(ac_error_maps *maps) {
  if (!maps->waiting) return true;
  ac_scope scope = ac_scope_enter();
  const double *values = ac_to_host(maps->waiting, AC_FLOAT64);
  for (int64_t i = 0; values && i < ac_tensor_count(maps->waiting); i++) maps->sums[i] += values[i];
  ac_assign(&maps->waiting, NULL);
  return ac_scope_finish(scope, values);
}

// [lead, *frame], with NaN where there was no case or the mean is not finite.
static ac_tensor *mean_of(const ac_error_maps *maps, map which) {
  int64_t each = ac_shape_count(maps->kept.frame);
  ac_tensor *out = ac_empty(ac_shape_join(AC_SHAPE(maps->kept.count), maps->kept.frame), AC_FLOAT32, ac_cpu());
  for (int64_t i = 0; out && i < maps->kept.count * each; i++) {
    const double *sums = maps->sums + i / each * MAPS * each + i % each;
    double mean = sums[which * each] / sums[CASES * each];
    float value = (float)(which == ERROR ? mean : sqrt(mean));
    ((float *)out->data)[i] = isfinite(value) ? value : NAN;
  }
  return out;
}

ac_value *ac_error_maps_put(ac_value *tensors, const ac_error_maps *maps, const ac_scorecard_plan *plan) {
  if (!maps->kept.count) return tensors;
  double leads[MOST_LEADS];
  for (int64_t i = 0; i < maps->kept.count; i++) leads[i] = (double)maps->kept.leads[i] + 1;
  tensors = ac_table_put(tensors, "maps/leads", ac_from_host(leads, AC_SHAPE(maps->kept.count), AC_FLOAT64, ac_cpu()));
  tensors = ac_table_put(tensors, "maps/mean_error", mean_of(maps, ERROR));
  for (map which = MODEL_SQUARE; which < MAPS; which++) {
    const char *source = plan->sources[sources[which]].name;
    if (!source) continue;
    const char *name = ac_text("maps/rmse_%s", source);
    tensors = name ? ac_table_put(tensors, name, mean_of(maps, which)) : NULL;
  }
  return tensors;
}
