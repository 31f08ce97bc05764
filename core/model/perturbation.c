#include "core/model/perturbation.h"

const ac_value *ac_perturbation_check_std(const ac_value *value, const char *path) {
  static const ac_option size = {.name = "", .type = AC_OPTION_NUMBER, AC_RANGE(0, 1e6)};
  if (value->kind != AC_LIST && value->kind != AC_TABLE) return ac_option_check(&size, value, path);
  if (!value->count) return ac_refuse("%s: the table is empty; give a number, or sizes by field", path);
  for (int i = 0; i < value->count; i++) {
    const char *name = value->keys ? ac_phrase("%s.%s", path, value->keys[i]) : ac_phrase("%s[%d]", path, i + 1);
    if (!ac_option_check(&size, value->items[i], name)) return NULL;
  }
  return value;
}

static const ac_perturbation_type *type_of(const ac_value *options) {
  return ac_registry_find("perturbation", ac_get_string(options, "type"));
}

bool ac_perturbation_check(const ac_value *options, const ac_layout *layout, const char *path) {
  const ac_value *std = ac_value_get(options, "std");
  ac_names fields = AC_FIELD_NAMES(layout->roles[AC_STATE]);
  if (std->kind == AC_LIST && std->count != fields.count)
    return ac_refuse("%s.std: expected one number, or one for each of %s; got %s", path, ac_names_join(fields),
                     ac_value_describe(std));
  for (int i = 0; std->kind == AC_TABLE && i < std->count; i++)
    if (ac_names_find(fields, std->keys[i]) < 0)
      return ac_refuse("%s.std: \"%s\" is not a field of the state; %s", path, std->keys[i],
                       ac_names_suggest(fields, std->keys[i]));
  const ac_perturbation_type *type = type_of(options);
  return type && (!type->check || type->check(options, layout, path));
}

static ac_tensor *sizes(const ac_model *model, const ac_value *std) {
  ac_fields fields = model->layout->roles[AC_STATE];
  float *values = ac_array_new(fields.count, sizeof *values);
  if (!values) return NULL;
  for (int i = 0; i < fields.count; i++)
    values[i] = (float)(std->kind == AC_TABLE  ? ac_get_number(std, fields.items[i].name)
                        : std->kind == AC_LIST ? std->items[i]->number
                                               : std->number);
  const ac_normalization *n = model->normalization;
  return ac_multiply(ac_from_host(values, AC_SHAPE(fields.count), AC_FLOAT32, model->device),
                     ac_divide(ac_slice(n->deviation, 0, 0, fields.count), n->state.std));
}

ac_tensor *ac_perturbation_add(const ac_perturbed *start, ac_tensor *pattern) {
  ac_tensor *frames = ac_add(start->frames, ac_multiply(ac_multiply(pattern, start->size), start->present));
  if (!start->low) return frames;
  // A value that the data put beyond a bound may stay there, so that a control member is exactly the data.
  frames = ac_maximum(frames, ac_minimum(start->frames, start->low));
  return ac_minimum(frames, ac_maximum(start->frames, start->high));
}

ac_tensor *ac_perturb(ac_perturbed start) {
  if (!start.frames || !start.present) return NULL;
  ac_scope scope = ac_scope_enter();
  const ac_perturbation_type *type = type_of(start.options);
  int64_t rows = start.frames->shape.size[0];
  ac_stream *streams = ac_array_new(rows, sizeof *streams);
  float *signs = ac_array_new(rows, sizeof *signs);
  start.size = sizes(start.model, ac_value_get(start.options, "std"));
  if (!type || !streams || !signs || !start.size) return ac_scope_return(scope, NULL);
  bool control = ac_get_boolean(start.options, "control"), pairs = ac_get_boolean(start.options, "pairs");
  for (int64_t row = 0; row < rows; row++) {
    int64_t member = start.members[row];
    bool opposes = pairs && (member - control) % 2 == 1; // the member before it
    signs[row] = control && !member ? 0.0f : opposes ? -1.0f : 1.0f;
    streams[row] = ac_stream_split(ac_stream_named(start.streams[row], "perturbation"), member - opposes);
  }
  start.streams = streams;
  ac_shape by_row = {start.frames->shape.ndim, {rows, 1, 1, 1, 1, 1}};
  ac_tensor *pattern = type->draw(&start);
  pattern = pattern ? ac_multiply(pattern, ac_from_host(signs, by_row, AC_FLOAT32, start.model->device)) : NULL;
  return ac_scope_return(scope, ac_perturbation_add(&start, pattern));
}
