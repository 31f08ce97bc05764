// A source that puts the trajectories of several others one after another.
#include <string.h>

#include "core/grid/match.h"
#include "core/grid/units.h"
#include "core/source/breaks.h"
#include "core/source/joined.h"
#include "core/source/view.h"

typedef struct {
  ac_source source;
  ac_source **parts;
  int count;
  int64_t *firsts; // each part's first trajectory
  // [part, field] and [part, constant]: where each part keeps the fields that all have.
  int *field_indices, *constant_indices;
} joined;

// The part that holds a trajectory, whose number becomes that within the part.
static int locate(const joined *self, int64_t *trajectory) {
  int part = (int)ac_part_holding(self->firsts, self->count, *trajectory);
  *trajectory -= self->firsts[part];
  return part;
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  const joined *self = (joined *)source;
  int part = locate(self, &trajectory), *own = ac_array_new(channel_count, sizeof *own);
  if (!own) return false;
  for (int c = 0; c < channel_count; c++)
    own[c] = self->field_indices[(int64_t)part * source->fields.count + channels[c]];
  self->parts[part]->cursors = source->cursors;
  return self->parts[part]->methods->read(self->parts[part], trajectory, first, count, own, channel_count, out);
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  const joined *self = (joined *)source;
  int index = locate(self, &trajectory), count = source->constants.count;
  ac_source *part = self->parts[index];
  int64_t points = ac_source_points(source);
  float *all = ac_array_new(points, (size_t)part->constants.count * sizeof *all);
  if (!all || !part->methods->read_constants(part, trajectory, all)) return false;
  const int *own = self->constant_indices + (int64_t)index * count;
  for (int64_t i = 0; i < points; i++)
    for (int c = 0; c < count; c++) out[i * count + c] = all[i * part->constants.count + own[c]];
  return true;
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  const joined *self = (joined *)source;
  ac_source *part = self->parts[locate(self, &trajectory)];
  return part->methods->read_scalars(part, trajectory, out);
}

static bool read_time_scalars(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out) {
  const joined *self = (joined *)source;
  ac_source *part = self->parts[locate(self, &trajectory)];
  return part->methods->read_time_scalars(part, trajectory, first, count, out);
}

static double time_at(const ac_source *source, int64_t trajectory, int64_t frame) {
  const joined *self = (const joined *)source;
  const ac_source *part = self->parts[locate(self, &trajectory)];
  return ac_source_time_at(part, (ac_start){trajectory, frame});
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int channel) {
  const joined *self = (const joined *)source;
  int index = locate(self, &trajectory), own = self->field_indices[(int64_t)index * source->fields.count + channel];
  const ac_source *part = self->parts[index];
  return part->methods->packing_at ? part->methods->packing_at(part, trajectory, frame, own) : NULL;
}

static void crop(ac_source *source, const ac_grid_box *box) {
  const joined *self = (joined *)source;
  for (int p = 0; p < self->count; p++) ac_source_crop(self->parts[p], box, source->grid);
}

static const ac_source_methods methods = {.read = read_frames,
                                          .read_constants = read_constants,
                                          .read_scalars = read_scalars,
                                          .time_at = time_at,
                                          .packing_at = packing_at,
                                          .read_time_scalars = read_time_scalars,
                                          .crop = crop};

// For parts that have been reordered, which cannot be cropped.
static const ac_source_methods methods_without_crop = {.read = read_frames,
                                                       .read_constants = read_constants,
                                                       .read_scalars = read_scalars,
                                                       .time_at = time_at,
                                                       .packing_at = packing_at,
                                                       .read_time_scalars = read_time_scalars};

static bool is_gregorian(ac_calendar calendar) {
  return calendar == AC_CALENDAR_STANDARD || calendar == AC_CALENDAR_PROLEPTIC_GREGORIAN;
}

bool ac_calendars_agree(ac_calendar a, ac_calendar b, double earliest) {
  return a == b || (is_gregorian(a) && is_gregorian(b) &&
                    earliest >= ac_date_to_time(a, (ac_date){.year = 1582, .month = 10, .day = 15, .second = 0}));
}

bool ac_values_agree(const float *a, const float *b, int64_t count, double rounding) {
  if (!count || memcmp((const char *)a, (const char *)b, (size_t)count * sizeof *a) == 0) return true;
  double sum = 0;
  for (int64_t i = 0; i < count; i++) sum += isfinite(a[i]) ? fabs((double)a[i]) : 0;
  for (int64_t i = 0; i < count; i++) {
    if (a[i] == b[i] || (isnan(a[i]) && isnan(b[i]))) continue;
    double size = fmax(fmin(fabs((double)a[i]), fabs((double)b[i])), sum / (double)count);
    if (!(fabs((double)a[i] - b[i]) <= rounding + 1e-6 * size)) return false;
  }
  return true;
}

static void *differ(const joined *self, int part) {
  if (ac_error_status() != AC_REFUSED) return NULL;
  ac_error_set(AC_REFUSED, "%s and %s are not one data set: %s; set data.path to files that belong together",
               self->parts[0]->name, self->parts[part]->name, ac_error_message());
  return NULL;
}

static const ac_field *field_at(ac_names fields, int index) {
  return (const ac_field *)((const char *)fields.first + (size_t)index * fields.stride);
}

// Whether a list has `field`, in its units and on its level. If not, it records why.
static bool check_field(ac_names part, const ac_field *field) {
  int at = ac_names_find(part, field->name);
  if (at < 0) return ac_refuse("only one has %s", field->name);
  const ac_field *own = field_at(part, at);
  if (!ac_units_agree(own->units, field->units))
    return ac_refuse("%s is in \"%s\" and \"%s\"", field->name, field->units, own->units);
  return ac_vertical_levels_agree(field, own) || ac_refuse("%s lies at %s in one and at %s in the other", field->name,
                                                           ac_levels_describe(field), ac_levels_describe(own));
}

// The first part that fails that check, or -1.
static int find_dissent(const ac_names *parts, int count, const ac_field *field) {
  for (int p = 0; p < count; p++)
    if (!check_field(parts[p], field)) return p;
  return -1;
}

// Parts may differ in a coordinate that is not vertical, such as a parameter of their runs. The whole then has none.
static bool drop_varying_levels(void *owner, const ac_names *parts, int count, ac_field *field) {
  for (int p = 0; p < count && field->levels; p++) {
    const ac_field *own = field_at(parts[p], ac_names_find(parts[p], field->name));
    if (ac_levels_agree(field, own)) continue;
    field->levels = ac_hold(owner, ac_levels_shared(field->levels, own));
    if (!field->levels) return false;
    if (!field->levels->count) field->levels = NULL;
  }
  return true;
}

static bool is_needed(const ac_request *request, const ac_field *field) {
  return field->is_coordinate ? ac_wanted_has(request->required, field->name) : ac_request_needs(request, field->name);
}

int *ac_fields_share(void *owner, const ac_names *parts, int count, const ac_request *request, ac_fields *shared,
                     int *culprit) {
  *culprit = -1;
  if (!parts || !(shared->items = ac_hold(owner, ac_array_new(parts[0].count, sizeof(ac_field))))) return NULL;
  shared->count = 0;
  for (int p = 0; p < count; p++) {
    for (int i = 0; i < parts[p].count; i++) {
      const ac_field *field = field_at(parts[p], i);
      if (p && ac_names_find(AC_FIELD_NAMES(*shared), field->name) >= 0) continue;
      int dissent = find_dissent(parts, count, field);
      if (dissent < 0) shared->items[shared->count++] = *field;
      if (dissent < 0 || !is_needed(request, field)) continue;
      *culprit = dissent ? dissent : p;
      return NULL;
    }
  }
  for (int i = 0; i < shared->count; i++)
    if (!drop_varying_levels(owner, parts, count, &shared->items[i])) return NULL;
  int *indices = ac_hold(owner, ac_array_new((int64_t)count * shared->count, sizeof *indices));
  for (int p = 0; indices && p < count; p++)
    for (int i = 0; i < shared->count; i++)
      indices[(int64_t)p * shared->count + i] = ac_names_find(parts[p], shared->items[i].name);
  return indices;
}

static bool share_fields(joined *self, const ac_request *request, bool constant, ac_fields *shared, int **indices) {
  ac_names *parts = ac_array_new(self->count, sizeof *parts);
  for (int p = 0; parts && p < self->count; p++)
    parts[p] = constant ? AC_FIELD_NAMES(self->parts[p]->constants) : AC_FIELD_NAMES(self->parts[p]->fields);
  int culprit = -1;
  *indices = ac_fields_share(self, parts, self->count, request, shared, &culprit);
  return culprit < 0 ? *indices : differ(self, culprit);
}

static bool check_scalars(const char *what, ac_fields own, ac_fields other) {
  bool same = own.count == other.count;
  for (int i = 0; same && i < own.count; i++) same = strcmp(own.items[i].name, other.items[i].name) == 0;
  return same || ac_refuse("their %s are (%s) and (%s)", what, ac_names_join(AC_FIELD_NAMES(own)),
                           ac_names_join(AC_FIELD_NAMES(other)));
}

// Where the boundaries differ from file to file, no one description holds for the whole.
static bool share_boundary(ac_source *whole, const ac_grid *other) {
  const ac_grid *grid = whole->grid;
  bool same = other->states_boundary;
  for (int i = 0; i < grid->rank; i++)
    same = same && grid->axes[i].ends[0] == other->axes[i].ends[0] && grid->axes[i].ends[1] == other->axes[i].ends[1];
  if (same || !grid->states_boundary) return true;
  ac_grid draft = *grid;
  draft.states_boundary = false;
  for (int i = 0; i < grid->rank; i++) draft.axes[i].ends[0] = draft.axes[i].ends[1] = AC_BOUNDARY_UNKNOWN;
  whole->grid = ac_hold(whole, ac_grid_new(&draft));
  return whole->grid;
}

static bool check_part(ac_source *whole, const ac_source *part) {
  if (!check_scalars("scalars", whole->scalars, part->scalars)) return false;
  if (!check_scalars("scalars per frame", whole->time_scalars, part->time_scalars)) return false;
  ac_timeline *own = &whole->timeline, other = part->timeline;
  if (!ac_calendars_agree(own->calendar, other.calendar,
                          whole->times && part->times ? fmin(*whole->times, *part->times) : 0))
    return ac_refuse("their calendars are %s and %s", ac_calendar_name(own->calendar),
                     ac_calendar_name(other.calendar));
  if (ac_timeline_has_step(*own) && ac_timeline_has_step(other) && !ac_timeline_same_step(*own, other))
    return ac_refuse("their time steps are %s and %s", ac_timeline_describe(*own), ac_timeline_describe(other));
  if (!ac_timeline_has_step(*own)) *own = (ac_timeline){own->calendar, other.step, other.months};
  return true;
}

ac_source *ac_source_join(ac_source *const *sources, int count, const ac_request *request) {
  joined *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  ac_source *whole = &self->source;
  *whole = *sources[0];
  whole->methods = &methods;
  whole->trajectories = 0;
  self->count = count;
  self->parts = ac_hold(self, ac_array_new(count, sizeof *self->parts));
  self->firsts = ac_hold(self, ac_array_new(count, sizeof *self->firsts));
  if (!self->parts || !self->firsts) return NULL;
  for (int p = 0; p < count; p++) {
    self->parts[p] = sources[p];
    ac_selection order;
    if (!check_part(whole, sources[p]) || !ac_grid_order_like(sources[p]->grid, whole->grid, &order))
      return differ(self, p);
    self->parts[p] = ac_hold(self, ac_source_select(sources[p], &order, NULL));
    if (!self->parts[p] || !share_boundary(whole, self->parts[p]->grid)) return NULL;
    if (!self->parts[p]->methods->crop) whole->methods = &methods_without_crop;
    self->firsts[p] = whole->trajectories;
    whole->trajectories += sources[p]->trajectories;
  }
  int64_t *lengths = ac_hold(self, ac_array_new(whole->trajectories, sizeof *lengths));
  if (!lengths) return NULL;
  for (int p = 0; p < count; p++) {
    memcpy(lengths + self->firsts[p], sources[p]->lengths, (size_t)sources[p]->trajectories * sizeof *lengths);
    sources[p]->timeline = self->parts[p]->timeline = whole->timeline; // a part of one frame does not know the step
  }
  whole->lengths = lengths;
  if (!ac_source_join_breaks(whole, sources, count)) return NULL;
  bool shared = share_fields(self, request, false, &whole->fields, &self->field_indices) &&
                share_fields(self, request, true, &whole->constants, &self->constant_indices);
  return shared ? whole : NULL;
}
