// A view in which some cells are missing.
#include "core/source/view.h"

typedef struct {
  ac_view view;
  ac_mask mask;
} masked;

// The mask's field at a frame, [*grid], whose values lie `*stride` apart.
static const float *read_field(const masked *self, ac_start position, int *stride) {
  ac_source *whole = self->view.whole;
  int constant = ac_names_find(AC_FIELD_NAMES(whole->constants), self->mask.field);
  *stride = constant < 0 ? 1 : whole->constants.count;
  float *values = ac_array_new(ac_source_points(whole), (size_t)*stride * sizeof *values);
  if (!values) return NULL;
  if (constant >= 0) return ac_source_read_constants(whole, position.trajectory, values) ? values + constant : NULL;
  int channel = ac_names_find(AC_FIELD_NAMES(whole->fields), self->mask.field);
  return ac_source_read(whole, position.trajectory, position.frame, 1, &channel, 1, values) ? values : NULL;
}

// Packing into 16 bits moves a land-sea mask's 0 and 1 by about 1e-5, so the range has a little slack.
static const bool *find_inside(const masked *self, ac_start position) {
  const ac_mask *mask = &self->mask;
  if (mask->inside) return mask->inside;
  int stride = 1;
  int64_t points = ac_source_points(&self->view.source);
  const float *values = read_field(self, position, &stride);
  bool *inside = ac_array_new(points, sizeof *inside);
  if (!values || !inside) return NULL;
  double largest = 0;
  for (int64_t i = 0; i < points; i++) largest = fmax(largest, fabsf(values[i * stride]));
  double slack = 2e-5 * largest;
  for (int64_t i = 0; i < points; i++)
    inside[i] = values[i * stride] >= mask->low - slack && values[i * stride] <= mask->high + slack;
  return inside;
}

static bool blank(const ac_view *view, ac_start position, const int *channels, int channel_count, float *frame) {
  const masked *self = (const masked *)view;
  ac_scope scope = ac_scope_enter();
  const bool *inside = find_inside(self, position);
  for (int64_t point = 0; inside && point < ac_source_points(&view->source); point++) {
    if (inside[point]) continue;
    for (int c = 0; c < channel_count; c++)
      if (!self->mask.spared[channels[c]]) frame[point * channel_count + c] = NAN;
  }
  return ac_scope_finish(scope, inside != NULL);
}

static bool check_keeps_some(const masked *self, const bool *inside) {
  for (int64_t point = 0; point < ac_source_points(&self->view.source); point++)
    if (inside[point]) return true;
  return ac_refuse("data.mask: \"%s\" lies from %g to %g nowhere in %s; correct keep", self->mask.field, self->mask.low,
                   self->mask.high, self->view.source.name);
}

ac_source *ac_source_mask(ac_source *whole, ac_mask mask) {
  masked *self = ac_view_new(sizeof *self, whole, whole->grid);
  if (!ac_hold(self, mask.spared)) return NULL;
  self->view.edit = blank;
  self->view.changes_values = true;
  self->mask = mask;
  if (mask.field) self->mask.field = ac_hold(self, ac_text("%s", mask.field));
  if (mask.field && !self->mask.field) return NULL;
  const bool *inside = find_inside(self, (ac_start){0});
  if (!inside || !check_keeps_some(self, inside)) return NULL;
  // One trajectory's constant field is read once.
  bool varies =
      mask.field && (whole->trajectories > 1 || ac_names_find(AC_FIELD_NAMES(whole->constants), mask.field) < 0);
  if (varies) return &self->view.source;
  self->mask.inside = ac_hold(self, inside);
  return self->mask.inside ? &self->view.source : NULL;
}
