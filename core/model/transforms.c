#include "core/model/transforms.h"

#include <string.h>

static const char *const kinds[] = {"sqrt", "log1p", "log", "anomaly", NULL}; // from AC_SQRT on

// Roots and logarithms are of nothing smaller, so that their slopes are finite in float32.
static const double TINY = 1e-30;

static const ac_value *check_one(const ac_value *given, const char *path) {
  static const ac_option schema[] = {
      {.name = "type", .type = AC_OPTION_STRING, .help = "the transform", .required = true, .choices = kinds},
      {.name = "offset", .type = AC_OPTION_NUMBER},
      {0}};
  if (given->kind == AC_STRING) {
    given = ac_value_set(ac_value_table(), "type", ac_option_check(&schema[0], given, path));
    if (!given) return NULL;
  }
  const ac_value *checked = ac_options_check(schema, given, path);
  if (!ac_value_get(checked, "offset") || strcmp(ac_get_string(checked, "type"), "log") == 0) return checked;
  return ac_refuse("%s.offset: only \"log\" has an offset; remove this key", path);
}

const ac_value *ac_transform_option_check(const ac_value *value, const char *path) {
  if (value->kind != AC_TABLE && (value->kind != AC_LIST || value->count))
    return ac_refuse("%s: expected transforms by field, as in { rain = \"sqrt\" }; got %s", path,
                     ac_value_describe(value));
  ac_value *table = ac_value_table();
  for (int i = 0; table && i < value->count; i++) {
    const ac_value *given = value->items[i];
    if (given->kind == AC_BOOLEAN && !given->boolean) continue;
    table = ac_value_set(table, value->keys[i], check_one(given, ac_phrase("%s.%s", path, value->keys[i])));
  }
  return table;
}

static bool take_field(ac_transforms *self, const char *name, const ac_value *given) {
  ac_fields predicted = self->layout->predicted;
  int index = ac_names_find(AC_FIELD_NAMES(predicted), name);
  int forcing = ac_names_find(AC_FIELD_NAMES(self->layout->roles[AC_FORCINGS]), name);
  if (index < 0 && forcing < 0)
    return ac_refuse("transform: \"%s\" is neither predicted nor a forcing from the data; %s", name,
                     ac_names_suggest(AC_FIELD_NAMES(predicted), name));
  ac_transform_kind kind =
      (ac_transform_kind)(AC_SQRT + ac_names_find(AC_NAMES(kinds, AC_COUNT(kinds) - 1), ac_get_string(given, "type")));
  if (index < 0 && kind == AC_ANOMALY)
    return ac_refuse("transform.%s: only a predicted field can be an anomaly, and this is a forcing; remove this key",
                     name);
  self->fields[index < 0 ? predicted.count + forcing : index] =
      (ac_field_transform){.kind = kind, .offset = kind == AC_LOG1P ? 1 : ac_get_number(given, "offset")};
  self->anomalies += kind == AC_ANOMALY;
  self->curves = self->curves || (index >= 0 && kind != AC_ANOMALY);
  return true;
}

static ac_tensor *statistic(const ac_value *statistics, const char *name, int count) {
  ac_tensor *found = ac_table_tensor(statistics, name);
  if (found && ac_shape_equal(found->shape, AC_SHAPE(count))) return found;
  return ac_refuse("the statistic %s should have the shape [%d]", name, count);
}

static bool take_least(ac_field_transform *fields, int count, const ac_value *statistics, const char *name) {
  for (int i = 0; i < count; i++) {
    if (fields[i].kind != AC_LOG && fields[i].kind != AC_LOG1P) continue;
    const double *least = ac_to_host(statistic(statistics, name, count), AC_FLOAT64);
    if (!least) return false;
    fields[i].least = least[i] + fields[i].offset;
  }
  return true;
}

static bool take_statistics(ac_transforms *self, const ac_value *statistics, ac_device *device) {
  int predicted = self->layout->predicted.count;
  if (!take_least(self->fields, predicted, statistics, "min")) return false;
  if (!take_least(self->fields + predicted, self->layout->roles[AC_FORCINGS].count, statistics, "forcing_min"))
    return false;
  self->mean = ac_hold(self, ac_to(ac_cast(statistic(statistics, "physical_mean", predicted), AC_FLOAT32), device));
  self->std = ac_hold(self, ac_to(ac_cast(statistic(statistics, "physical_std", predicted), AC_FLOAT32), device));
  if (!self->mean || !self->std) return false;
  if (!self->anomalies) return true;
  self->normals = ac_hold(self, ac_normals_new(statistics, self->layout, self->anomalies));
  return self->normals;
}

ac_transforms *ac_transforms_new(const ac_value *option, const ac_layout *layout, const ac_value *statistics,
                                 ac_device *device) {
  size_t channels = (size_t)(layout->predicted.count + ac_layout_forcing_channels(layout));
  ac_transforms *self = ac_object_new(sizeof *self + channels * sizeof *self->fields, NULL);
  if (!ac_hold(self, layout)) return NULL;
  self->layout = layout;
  for (int i = 0; i < option->count; i++)
    if (!take_field(self, option->keys[i], option->items[i])) return NULL;
  if (!statistics || take_statistics(self, statistics, device)) return self;
  return ac_explain("transform");
}

static ac_tensor *logarithm(ac_tensor *x, ac_field_transform field) {
  ac_tensor *sum = ac_add_number(x, field.offset);
  ac_tensor *outside = ac_cast(ac_less_equal_number(sum, 0), AC_FLOAT32);
  ac_tensor *y = ac_logarithm(ac_add(ac_maximum_number(sum, TINY), ac_multiply_number(outside, field.least)));
  if (field.kind != AC_LOG1P) return y;
  // 1 + x loses the digits of a small x, such as rain in metres. This puts them back.
  ac_tensor *lost = ac_subtract(x, ac_subtract_number(sum, 1));
  return ac_add(y, ac_detach(ac_divide(lost, ac_maximum_number(sum, 1))));
}

static ac_tensor *bend(ac_tensor *x, ac_field_transform field) {
  if (field.kind == AC_SQRT) return ac_sqrt(ac_maximum_number(x, TINY));
  return field.kind == AC_LOG || field.kind == AC_LOG1P ? logarithm(x, field) : x;
}

static ac_tensor *square(ac_tensor *x) { return ac_multiply(x, x); }

static ac_tensor *straighten(ac_tensor *y, ac_field_transform field) {
  switch (field.kind) {
  case AC_SQRT: return square(ac_relu(y));
  case AC_LOG: return ac_subtract_number(ac_exp(y), field.offset);
  // exp(y) - 1, with the digits of a small y
  case AC_LOG1P: return ac_multiply(ac_tanh(ac_multiply_number(y, 0.5)), ac_add_number(ac_exp(y), 1));
  default: return y;
  }
}

// Shaped to broadcast against `frames`, but for the channels.
static ac_tensor *normals_for(const ac_transforms *self, const ac_tensor *frames, ac_frame_times when) {
  const ac_layout *layout = self->layout;
  int time_axis = frames->shape.ndim - layout->grid->rank - 2;
  ac_shape grid = ac_shape_part(frames->shape, time_axis + 1, frames->shape.ndim - 1);
  if (!ac_shape_equal(grid, layout->grid->shape))
    return ac_refuse("the fields' grid is %s, but the model takes anomalies from a climatology on %s; regrid them",
                     ac_shape_text(grid), ac_shape_text(layout->grid->shape));
  if (!ac_normals_vary(self->normals)) return ac_to(ac_normals_at(self->normals, NULL, 1), frames->device);
  if (!when.starts) return ac_fail("anomalies were asked for without their times");
  int64_t samples = frames->shape.size[0], span = frames->shape.size[time_axis];
  double *times = ac_array_new(samples * span, sizeof *times);
  if (!times) return NULL;
  for (int64_t i = 0; i < samples * span; i++) {
    double start = when.starts[i / span];
    bool is_date = fabs(start) < AC_TIME_LIMIT;
    times[i] = is_date ? ac_timeline_advance(layout->timeline, start, when.first_lead + i % span) : start;
  }
  ac_tensor *normals = ac_to(ac_normals_at(self->normals, times, samples * span), frames->device);
  return ac_reshape_axes(normals, 0, 1, time_axis == 1 ? AC_SHAPE(samples, span) : AC_SHAPE(samples, 1, span));
}

// How many channels from the first can be done together.
static int run_length(const ac_field_transform *fields, int count) {
  int length = 1;
  bool has_figures = fields->kind == AC_LOG || fields->kind == AC_LOG1P;
  while (!has_figures && length < count && fields[length].kind == fields->kind) length++;
  return length;
}

static ac_tensor *convert(const ac_field_transform *fields, ac_tensor *x, ac_tensor *normals, bool undoes) {
  int channels = (int)x->shape.size[x->shape.ndim - 1], count = 0, anomalies = 0;
  ac_tensor **parts = ac_array_new(channels, sizeof(ac_tensor *));
  x = ac_cast(x, AC_FLOAT32);
  for (int first = 0, length = 0; parts && first < channels; first += length) {
    length = run_length(fields + first, channels - first);
    ac_tensor *part = ac_slice(x, -1, first, length);
    if (fields[first].kind == AC_ANOMALY) {
      ac_tensor *own = ac_slice(normals, -1, anomalies, length);
      parts[count++] = undoes ? ac_add(part, own) : ac_subtract(part, own);
      anomalies += length;
    } else {
      parts[count++] = undoes ? straighten(part, fields[first]) : bend(part, fields[first]);
    }
  }
  return ac_concat(parts, count, -1);
}

static ac_tensor *convert_frames(const ac_transforms *self, ac_tensor *frames, ac_frame_times times, bool undoes) {
  if (!self || !frames || !ac_tensor_count(frames)) return frames;
  ac_scope scope = ac_scope_enter();
  ac_tensor *normals = self->anomalies ? normals_for(self, frames, times) : NULL;
  if (self->anomalies && !normals) return ac_scope_return(scope, NULL);
  return ac_scope_return(scope, convert(self->fields, frames, normals, undoes));
}

ac_tensor *ac_transforms_apply(const ac_transforms *transforms, ac_tensor *frames, ac_frame_times times) {
  return convert_frames(transforms, frames, times, false);
}

ac_tensor *ac_transforms_undo(const ac_transforms *transforms, ac_tensor *frames, ac_frame_times times) {
  return convert_frames(transforms, frames, times, true);
}

ac_tensor *ac_transforms_apply_to_forcings(const ac_transforms *transforms, ac_tensor *forcings) {
  if (!transforms || !forcings || !ac_tensor_count(forcings)) return forcings;
  ac_scope scope = ac_scope_enter();
  const ac_field_transform *fields = transforms->fields + transforms->layout->predicted.count;
  return ac_scope_return(scope, convert(fields, forcings, NULL, false));
}
