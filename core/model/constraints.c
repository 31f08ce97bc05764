#include "core/model/constraints.h"

#include "core/tensor/ops.h"

struct ac_constraints {
  ac_tensor *low, *high; // [predicted]; NULL if there are no bounds
  bool conserves;
  struct {
    bool conserved;
    double low;
  } fields[];
};

// A table with min, max or both. An infinite limit is left out, since a checkpoint could not hold it.
static const ac_value *check_limits(const ac_value *given, const char *path) {
  static const ac_option schema[] = {
      {.name = "min", .type = AC_OPTION_NUMBER}, {.name = "max", .type = AC_OPTION_NUMBER}, {0}};
  ac_value *named = ac_value_table();
  bool is_pair = given->kind == AC_LIST && given->count == 2;
  if (!is_pair && given->kind != AC_TABLE)
    return ac_refuse("%s: expected { low, high }, { min = low } or { max = high }; got %s", path,
                     ac_value_describe(given));
  for (int i = 0; i < given->count; i++) {
    const char *key = is_pair ? schema[i].name : given->keys[i];
    if (given->items[i]->number != (strcmp(key, "min") == 0 ? -INFINITY : INFINITY))
      named = ac_value_set(named, key, given->items[i]);
  }
  const ac_value *limits = named ? ac_options_check(schema, named, path) : NULL;
  if (limits && limits->count == 2 && ac_get_number(limits, "min") > ac_get_number(limits, "max"))
    return ac_refuse("%s: the lower limit is above the upper; exchange them", path);
  return limits;
}

static bool is_false(const ac_value *value) { return value->kind == AC_BOOLEAN && !value->boolean; }

// A field with no limits is kept as false, so that it gets none by default either.
static const ac_value *check_field(const ac_value *given, const char *path) {
  if (is_false(given) || (given->kind == AC_LIST && !given->count)) return ac_value_boolean(false);
  const ac_value *limits = check_limits(given, path);
  return limits && !limits->count ? ac_value_boolean(false) : limits;
}

const ac_value *ac_bounds_check(const ac_value *value, const char *path) {
  if (is_false(value) || (value->kind == AC_STRING && strcmp(value->string, "auto") == 0)) return value;
  if (value->kind != AC_TABLE && (value->kind != AC_LIST || value->count))
    return ac_refuse("%s: expected limits by field, as in { rain = { min = 0 } }, or false; got %s", path,
                     ac_value_describe(value));
  ac_value *table = ac_value_table();
  for (int i = 0; table && i < value->count; i++) {
    const char *name = value->keys[i];
    table = ac_value_set(table, name, check_field(value->items[i], ac_phrase("%s.%s", path, name)));
  }
  return table;
}

const ac_value *ac_bounds_settle(const ac_value *stated, const ac_value *statistics, const ac_layout *layout) {
  if (stated && is_false(stated)) return stated;
  ac_value *bounds = stated ? ac_value_merge(ac_value_table(), "", stated) : ac_value_table();
  const ac_tensor *stored = ac_table_tensor(statistics, "zero_floor");
  if (!stored) return bounds;
  if (!ac_shape_equal(stored->shape, AC_SHAPE(layout->predicted.count)))
    return ac_refuse("the statistic zero_floor should have the shape [%d]", layout->predicted.count);
  const double *floors = ac_to_host(stored, AC_FLOAT64);
  if (!floors) return NULL;
  for (int i = 0; i < layout->predicted.count; i++) {
    const char *name = layout->predicted.items[i].name;
    if (floors[i] != 0 && !ac_value_get(stated, name))
      bounds = ac_value_set(bounds, name, ac_set_integer(ac_value_table(), "min", 0));
  }
  return bounds;
}

static const ac_value *limits_in(const ac_value *options) {
  const ac_value *bounds = ac_value_get(options, "bounds");
  return bounds && bounds->count ? bounds : NULL;
}

bool ac_constraints_wanted(const ac_value *options) { return limits_in(options) || ac_value_get(options, "conserve"); }

static int find_field(ac_fields fields, const char *name, const char *key, const char *role) {
  int index = ac_names_find(AC_FIELD_NAMES(fields), name);
  if (index < 0)
    ac_error_set(AC_REFUSED, "%s: \"%s\" is not %s; %s", key, name, role,
                 ac_names_suggest(AC_FIELD_NAMES(fields), name));
  return index;
}

ac_constraints *ac_constraints_new(const ac_value *options, const ac_layout *layout, ac_device *device) {
  const ac_value *bounds = limits_in(options), *conserved = ac_value_get(options, "conserve");
  int count = layout->predicted.count;
  ac_constraints *self = ac_object_new(sizeof *self + (size_t)count * sizeof *self->fields, NULL);
  ac_tensor *low = ac_full(AC_SHAPE(count), -INFINITY, AC_FLOAT32, ac_cpu());
  ac_tensor *high = ac_full(AC_SHAPE(count), INFINITY, AC_FLOAT32, ac_cpu());
  if (!self || !low || !high) return NULL;
  for (int i = 0; bounds && i < bounds->count; i++) {
    int field = find_field(layout->predicted, bounds->keys[i], "bounds", "predicted");
    if (field < 0) return NULL;
    const ac_value *least = ac_value_get(bounds->items[i], "min"), *most = ac_value_get(bounds->items[i], "max");
    if (least) ((float *)low->data)[field] = (float)least->number;
    if (most) ((float *)high->data)[field] = (float)most->number;
  }
  for (int i = 0; conserved && i < conserved->count; i++) {
    int field = find_field(layout->roles[AC_STATE], conserved->items[i]->string, "conserve", "a field of the state");
    if (field < 0) return NULL;
    self->conserves = self->fields[field].conserved = true;
    self->fields[field].low = ((float *)low->data)[field];
  }
  if (!bounds) return self;
  return (self->low = ac_hold(self, ac_to(low, device))) && (self->high = ac_hold(self, ac_to(high, device))) ? self
                                                                                                              : NULL;
}

bool ac_constraints_limits(const ac_constraints *constraints, ac_tensor **low, ac_tensor **high) {
  return constraints && (*low = constraints->low) && (*high = constraints->high);
}

static ac_tensor *clamp(const ac_constraints *self, ac_tensor *frames) {
  return self->low ? ac_minimum(ac_maximum(frames, self->low), self->high) : frames;
}

// Shifts a field to the start's mean. One with a lower bound is scaled about that instead, so that it stays above it,
// unless it has no height left to scale.
static ac_tensor *conserve(ac_tensor *field, ac_tensor *start, ac_tensor *area, double low) {
  int ndim = field->shape.ndim;
  ac_axes space = ac_axes_between(3, ndim - 1);
  start = ac_reshape_axes(start, 1, 1, AC_SHAPE(1, 1));
  ac_tensor *weights = ac_cast(ac_equal(start, start), AC_FLOAT32);
  if (area) weights = ac_multiply(weights, ac_reshape_axes(area, ndim - 4, ndim - 4, AC_SHAPE(1)));
  weights = ac_fill_missing_number(ac_divide(weights, ac_sum(weights, space, true)), 0);
  ac_tensor *target = ac_sum(ac_multiply(ac_fill_missing_number(start, 0), weights), space, true);
  if (isfinite(low)) {
    ac_tensor *height = ac_subtract_number(field, low);
    ac_tensor *mean = ac_maximum_number(ac_sum(ac_multiply(height, weights), space, true), 1e-15);
    field = ac_add_number(ac_multiply(height, ac_divide(ac_relu(ac_subtract_number(target, low)), mean)), low);
  }
  return ac_add(field, ac_subtract(target, ac_sum(ac_multiply(field, weights), space, true)));
}

ac_tensor *ac_constrain(const ac_constraints *constraints, ac_tensor *frames, ac_tensor *start, ac_tensor *area) {
  if (!(frames = clamp(constraints, frames)) || !constraints->conserves) return frames;
  ac_scope scope = ac_scope_enter();
  int count = (int)frames->shape.size[frames->shape.ndim - 1];
  ac_tensor **fields = ac_array_new(count, sizeof(ac_tensor *));
  for (int i = 0; fields && i < count; i++) {
    fields[i] = ac_slice(frames, -1, i, 1);
    if (fields[i] && constraints->fields[i].conserved)
      fields[i] = conserve(fields[i], ac_slice(start, -1, i, 1), area, constraints->fields[i].low);
  }
  return ac_scope_return(scope, clamp(constraints, ac_concat(fields, count, -1)));
}
