// diagnostics.h5: what the report draws beside the scores. docs/scores.md gives its layout.
#include "core/score/pictures.h"
#include "core/store/tensor_file.h"

enum { FORMAT_VERSION = 1 };

static ac_value *put_events(ac_value *tensors, const ac_scorer *scorer) {
  if (!ac_scorer_has(scorer, AC_DIAGNOSTIC_FORECAST_EVENTS)) return tensors;
  tensors = ac_table_put(tensors, "events/forecast", ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_FORECAST_EVENTS));
  return ac_table_put(tensors, "events/observed", ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_OBSERVED_EVENTS));
}

static ac_value *put_ranks(ac_value *tensors, const ac_scorer *scorer) {
  if (!ac_scorer_has(scorer, AC_DIAGNOSTIC_COVERAGE)) return tensors;
  tensors = ac_table_put(tensors, "rank_histogram", ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_RANKS));
  tensors = ac_table_put(tensors, "coverage", ac_move_axis(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_COVERAGE), 2, 0));
  tensors = ac_table_put(tensors, "coverage_fair",
                         ac_move_axis(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_FAIR_COVERAGE), 2, 0));
  double levels[AC_STANDARD_LEVELS];
  for (int i = 0; i < AC_STANDARD_LEVELS; i++) levels[i] = ac_standard_level(i);
  return ac_table_put(tensors, "levels", ac_from_host(levels, AC_SHAPE(AC_STANDARD_LEVELS), AC_FLOAT64, ac_cpu()));
}

static ac_value *describe_field(const ac_field *field) {
  return ac_value_set(ac_value_set(ac_value_table(), "name", ac_value_string(field->name)), "units",
                      ac_value_string(field->units));
}

static ac_value *put_json(ac_value *table, const char *key, const ac_value *value) {
  const char *json = value ? ac_value_to_json(value) : NULL;
  return json ? ac_value_set(table, key, ac_value_string(json)) : NULL;
}

static ac_value *describe(const ac_scorecard *card) {
  const ac_data *data = card->plan.data;
  ac_value *fields = ac_value_list(), *axes = ac_value_list();
  for (int i = 0; i < data->layout->predicted.count; i++)
    fields = ac_value_append(fields, describe_field(&data->layout->predicted.items[i]));
  for (int i = 0; i < data->grid->rank; i++) {
    const ac_axis *axis = &data->grid->axes[i];
    axes = ac_value_append(axes,
                           ac_set_boolean(describe_field(&axis->field), "is_latitude", axis->kind == AC_AXIS_LATITUDE));
  }
  ac_value *attributes = ac_set_integer(ac_value_table(), "format_version", FORMAT_VERSION);
  attributes = ac_set_integer(attributes, "members", card->plan.sources[AC_SOURCE_MODEL].members);
  attributes = put_json(attributes, "fields", fields);
  attributes = put_json(attributes, "axes", axes);
  attributes = ac_set_string(attributes, "step", ac_timeline_describe(data->timeline));
  attributes = ac_set_string(attributes, "climatology", card->plan.climatology);
  attributes = ac_set_string(attributes, "spectrum", ac_specimen_spectrum_kind(card->example));
  const ac_value *brier = ac_scorer_reliability_score(card->scorers[AC_SOURCE_MODEL]);
  return brier ? put_json(attributes, "threshold", ac_value_get(brier, "threshold")) : attributes;
}

bool ac_diagnostics_write(const ac_scorecard *card, const char *path) {
  const ac_scorer *model = card->scorers[AC_SOURCE_MODEL];
  const ac_value *attributes = describe(card);
  ac_value *tensors = put_ranks(ac_value_table(), model);
  tensors = put_events(tensors, model);
  tensors = ac_specimen_put(tensors, card->example, &card->plan);
  tensors = ac_error_maps_put(tensors, card->maps, &card->plan);
  tensors = ac_calibrated_coverage_put(tensors, card);
  return attributes && tensors && ac_tensors_write_hdf5(path, tensors, attributes);
}
