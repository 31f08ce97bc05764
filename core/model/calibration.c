#include "core/model/calibration.h"

#include "core/model/checkpoint.h"
#include "core/store/tensor_file.h"

bool ac_calibration_pack(const ac_value *calibration, ac_value *tensors, ac_value *attributes) {
  ac_value *plain = ac_value_table();
  for (int i = 0; i < calibration->count; i++) {
    const char *name = ac_text("calibration/%s", calibration->keys[i]);
    if (calibration->items[i]->kind != AC_TENSOR)
      plain = ac_value_set(plain, calibration->keys[i], calibration->items[i]);
    else if (!name || !ac_value_set(tensors, name, calibration->items[i]))
      return false;
  }
  const char *json = plain ? ac_value_to_json(plain) : NULL;
  return json && ac_value_set(attributes, "calibration", ac_value_string(json));
}

static bool has_shape(const ac_value *calibration, const char *name, ac_shape shape) {
  const ac_tensor *x = ac_table_tensor(calibration, name);
  return (x && x->dtype == AC_FLOAT64 && ac_shape_equal(x->shape, shape)) ||
         ac_refuse("%s is not float64 %s", name, ac_shape_text(shape));
}

static const ac_value *read_calibration(const char *path, const char *json, int64_t channels) {
  static const ac_option schema[] = {
      {.name = "members", .type = AC_OPTION_INTEGER, .required = true, AC_RANGE(1, 1e6)},
      {.name = "leads", .type = AC_OPTION_INTEGER, .required = true, AC_RANGE(1, 1e9)},
      {.name = "stride", .type = AC_OPTION_INTEGER, .required = true, AC_AT_LEAST(1)},
      {.name = "levels",
       .type = AC_OPTION_NUMBER,
       .required = true,
       .list = true,
       .range = {.low = 0, .high = 1, .low_open = true, .high_open = true}},
      AC_PERTURB_OPTION,
      {.name = "grid", .type = AC_OPTION_STRING},
      {0},
  };
  const ac_value *plain = ac_value_from_json(json), *tensors = plain ? ac_tensors_read(path, "calibration") : NULL;
  const ac_value *checked = tensors ? ac_options_check(schema, plain, "") : NULL;
  if (!checked) return NULL;
  if (tensors->kind != AC_TABLE) return ac_refuse("it is not a group");
  const ac_value *all = ac_value_merge(ac_value_merge(ac_value_table(), "", tensors), "", checked);
  int64_t leads = ac_get_integer(checked, "leads"), levels = ac_value_get(checked, "levels")->count;
  bool fits = all && has_shape(all, "margins", AC_SHAPE(levels, leads, channels)) &&
              has_shape(all, "inflation", AC_SHAPE(leads, channels));
  return fits ? all : NULL;
}

bool ac_calibration_load(const char *path, ac_model *model) {
  ac_scope scope = ac_scope_enter();
  const ac_value *attributes = ac_tensors_read_hdf5_attributes(path), *calibration = NULL;
  if (!attributes) return ac_scope_finish(scope, false);
  if (ac_get_integer(attributes, "format_version") > AC_CHECKPOINT_VERSION)
    return ac_scope_finish(scope, ac_refuse("%s was written by a newer autocast; upgrade", path));
  const char *json = ac_get_string(attributes, "calibration");
  if (json && !(calibration = ac_hold(model, read_calibration(path, json, model->layout->predicted.count))))
    return ac_scope_finish(scope, ac_explain("%s is damaged; use another copy. Its calibration", path));
  model->calibration = calibration;
  return ac_scope_finish(scope, true);
}

ac_tensor *ac_calibration_inflate(const ac_value *calibration, int64_t lead, ac_tensor *forecast) {
  if (!forecast) return NULL;
  ac_tensor *factor = ac_select(ac_table_tensor(calibration, "inflation"), 0, lead);
  factor = ac_to(ac_cast(factor, forecast->dtype), forecast->device);
  // Measured from the first member, so that a large factor does not magnify the rounding of a large mean.
  ac_tensor *first = ac_slice(forecast, 1, 0, 1), *offsets = ac_subtract(forecast, first);
  ac_tensor *mean = ac_mean(offsets, ac_axes_between(1, 2), true);
  return ac_add(first, ac_add(mean, ac_multiply(ac_subtract(offsets, mean), factor)));
}
