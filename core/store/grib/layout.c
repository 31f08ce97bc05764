// Sorts an index's fields into variables, and finds the dimensions of those. A variable has one parameter, type of
// level, type of step and grid.
#include "core/store/grib/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/sort.h"

// What tells a variable's fields apart, in the order of its dimensions. It has either START and STEP, or VALID_TIME.
typedef enum { MEMBER, START, STEP, VALID_TIME, LEVEL, ROLES } role;

// A dimension that variables may share.
typedef struct {
  const char *name;
  ac_grib_labels labels; // ascending
  int dimension;
} axis;

typedef struct {
  const ac_grib_parameter *parameter;
  ac_grib_plane *plane;
  ac_grib_slot *slots;
  int64_t count;
  ac_grib_labels own[ROLES];
  axis *axes[ROLES]; // NULL for those that it lacks
  bool by_middles;   // layers go by their middles, since their tops do not tell them apart
  bool is_constant;
  double spacing, phase; // of its valid times; 0 if there are too few to tell
} series;

typedef struct {
  ac_grib_layout *layout;
  const ac_value *select;
  series *all;
  int count;
  axis *axes;
  int axis_count;
  const char *valid_times; // the variable that dates starts and steps, if there are such dimensions
} sorting;

static double label_of(const series *own, const ac_grib_position *position, role which) {
  switch (which) {
  case MEMBER: return (double)AC_MAX(position->member, 0);
  case START: return (double)position->start;
  case STEP: return (double)position->step / 3600;
  case VALID_TIME: return (double)(position->start + position->step);
  default: return own->by_middles ? (position->level + position->bottom) / 2 : position->level;
  }
}

static ac_grib_labels distinct(double *values, int64_t count) {
  ac_grib_labels labels = {.values = values};
  if (values) ac_sort_numbers(values, count);
  for (int64_t i = 0; values && i < count; i++)
    if (!i || values[i] != values[labels.count - 1]) values[labels.count++] = values[i];
  return labels;
}

static int64_t index_of(ac_grib_labels labels, double value) {
  int64_t low = 0, high = labels.count - 1;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (labels.values[middle] < value)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static int compare_slots(const void *left, const void *right) {
  const ac_grib_slot *a = left, *b = right;
  if (a->place != b->place) return a->place < b->place ? -1 : 1;
  return (a->field > b->field) - (a->field < b->field);
}

static bool find_series(sorting *self) {
  const ac_grib_index *index = self->layout->index;
  ac_grib_slot *slots = ac_hold(self->layout, ac_array_new(index->field_count, sizeof *slots));
  self->all = ac_array_new(AC_MIN(index->field_count, AC_GRIB_MOST_PARAMETERS), sizeof *self->all);
  if (!slots || !self->all) return false;
  for (int64_t i = 0; i < index->field_count; i++) {
    const ac_grib_field *field = &index->fields[i];
    slots[i] = (ac_grib_slot){.place = field->parameter * index->grid_count + self->layout->plane_of[field->grid],
                              .field = field};
  }
  qsort(slots, (size_t)index->field_count, sizeof *slots, compare_slots);
  for (int64_t i = 0; i < index->field_count; i++) {
    if (!i || slots[i].place != slots[i - 1].place) {
      if (self->count == AC_GRIB_MOST_PARAMETERS)
        return ac_refuse("it has more than %d variables; split it with grib_copy", AC_GRIB_MOST_PARAMETERS);
      self->all[self->count++] = (series){.parameter = &index->parameters[slots[i].field->parameter],
                                          .plane = &self->layout->planes[slots[i].place % index->grid_count],
                                          .slots = &slots[i]};
    }
    self->all[self->count - 1].count++;
  }
  return true;
}

static bool list_labels(series *own, role which) {
  double *values = ac_array_new(own->count, sizeof *values);
  for (int64_t i = 0; values && i < own->count; i++) values[i] = label_of(own, &own->slots[i].field->position, which);
  own->own[which] = distinct(values, own->count);
  return values != NULL;
}

// Whether two fields with one valid time have different starts, or two with one level different bottoms.
static bool find_ambiguity(const series *own, role which, bool *is_ambiguous) {
  const ac_grib_position **seen = ac_array_new(own->own[which].count, sizeof(ac_grib_position *));
  for (int64_t i = 0; seen && i < own->count; i++) {
    const ac_grib_position *position = &own->slots[i].field->position;
    const ac_grib_position **first = &seen[index_of(own->own[which], label_of(own, position, which))];
    if (!*first) *first = position;
    if (which == LEVEL ? (*first)->bottom != position->bottom : (*first)->start != position->start)
      *is_ambiguous = true;
  }
  return seen != NULL;
}

// Months count as one spacing, whatever their lengths.
static void find_rhythm(series *own) {
  const double day = 86400;
  ac_grib_labels times = own->own[VALID_TIME];
  if (times.count < 3) return;
  own->spacing = 28 * day;
  for (int64_t i = 1; i < times.count; i++) own->spacing = fmin(own->spacing, times.values[i] - times.values[i - 1]);
  double cycle = fmin(own->spacing, day);
  own->phase = times.values[0] - cycle * floor(times.values[0] / cycle);
}

static bool survey_series(series *own) {
  for (role which = 0; which < ROLES; which++)
    if (!list_labels(own, which)) return false;
  find_rhythm(own);
  return find_ambiguity(own, LEVEL, &own->by_middles) && (!own->by_middles || list_labels(own, LEVEL));
}

static bool has_members(const series *own) {
  if (own->is_constant) return own->own[MEMBER].count > 1;
  for (int64_t i = 0; i < own->count; i++)
    if (own->slots[i].field->position.member != AC_GRIB_NO_MEMBER) return true;
  return false;
}

static bool has_levels(const series *own) {
  ac_grib_labels levels = own->own[LEVEL];
  return levels.count > 1 || levels.values[0] != 0 || ac_grib_is_measured_level(own->parameter->level_type);
}

// Variables share their times, with NaN where a message is absent, unless they keep different rhythms. They share
// levels only if those are the same, since a level that is always absent is no channel; but a selection must reach all.
static bool share_axis(const sorting *self, const series *a, const series *b, role which) {
  if (which == VALID_TIME) return a->spacing == b->spacing && a->phase == b->phase;
  if (which != LEVEL) return true;
  if (strcmp(a->parameter->level_type, b->parameter->level_type) != 0) return false;
  if (ac_value_get(self->select, a->parameter->level_type)) return true;
  ac_grib_labels own = a->own[LEVEL], other = b->own[LEVEL];
  bool same = own.count == other.count;
  for (int64_t i = 0; same && i < own.count; i++) same = own.values[i] == other.values[i];
  return same;
}

static bool join_axis(sorting *self, series *own, role which) {
  static const char *const names[ROLES] = {
      [MEMBER] = "number", [START] = "time", [STEP] = "step", [VALID_TIME] = "valid_time"};
  for (const series *other = self->all; other < own && !own->axes[which]; other++)
    if (other->axes[which] && share_axis(self, own, other, which)) own->axes[which] = other->axes[which];
  if (!own->axes[which]) {
    own->axes[which] = &self->axes[self->axis_count++];
    own->axes[which]->name = which == LEVEL ? own->parameter->level_type : names[which];
  }
  ac_grib_labels *all = &own->axes[which]->labels, added = own->own[which];
  bool is_covered = all->count > 0;
  for (int64_t i = 0; is_covered && i < added.count; i++)
    is_covered = all->values[index_of(*all, added.values[i])] == added.values[i];
  if (is_covered) return true;
  double *values = ac_array_new(all->count + added.count, sizeof *values);
  for (int64_t i = 0; values && i < all->count + added.count; i++)
    values[i] = i < all->count ? all->values[i] : added.values[i - all->count];
  *all = distinct(values, all->count + added.count);
  return values != NULL;
}

static bool is_analysis(const series *own) { return own->own[STEP].count == 1 && own->own[STEP].values[0] == 0; }

// Fields form one series along their valid times, unless those repeat or the config speaks of starts or steps.
static bool find_axes(sorting *self, const char *time) {
  bool by_steps = ac_value_get(self->select, "time") || ac_value_get(self->select, "step");
  by_steps = by_steps || (time && strcmp(time, "valid_time") != 0);
  const series *longest = self->all;
  bool has_forecasts = false;
  for (series *own = self->all; own < self->all + self->count; own++) {
    if (!survey_series(own) || !find_ambiguity(own, VALID_TIME, &by_steps)) return false;
    if (own->own[VALID_TIME].count > longest->own[VALID_TIME].count) longest = own;
    has_forecasts = has_forecasts || !is_analysis(own);
  }
  self->axes = ac_array_new(self->count, ROLES * sizeof *self->axes);
  if (!self->axes) return false;
  for (series *own = self->all; own < self->all + self->count; own++) {
    // Orography and the like come once, often with a date of their own.
    own->is_constant = own->own[START].count == 1 && own->own[STEP].count == 1 && longest->own[VALID_TIME].count >= 3;
    if (!own->spacing) {
      own->spacing = longest->spacing;
      own->phase = longest->phase;
    }
    // The times of analyses would lie as empty runs between the starts of forecasts.
    bool has_steps = by_steps && !(has_forecasts && is_analysis(own));
    const bool has[ROLES] = {[MEMBER] = has_members(own),
                             [START] = !own->is_constant && has_steps,
                             [STEP] = !own->is_constant && has_steps,
                             [VALID_TIME] = !own->is_constant && !has_steps,
                             [LEVEL] = has_levels(own)};
    for (role which = 0; which < ROLES; which++)
      if (has[which] && !join_axis(self, own, which)) return false;
  }
  return true;
}

// cfgrib puts the greatest pressure first.
static bool is_descending(const axis *own) { return strncmp(own->name, "isobaricIn", strlen("isobaricIn")) == 0; }

static bool add_axes(sorting *self) {
  for (axis *own = self->axes; own < self->axes + self->axis_count; own++) {
    ac_grib_labels shown = {.values = ac_array_new(own->labels.count, sizeof(double)), .count = own->labels.count};
    for (int64_t i = 0; shown.values && i < shown.count; i++)
      shown.values[i] = own->labels.values[is_descending(own) ? shown.count - 1 - i : i];
    own->dimension = ac_grib_add_coordinate(self->layout, own->name, shown);
    if (own->dimension < 0) return false;
  }
  for (const series *own = self->all; own < self->all + self->count; own++) {
    const axis *starts = own->axes[START], *steps = own->axes[STEP];
    if (!starts || !steps) continue;
    const int dimensions[] = {starts->dimension, steps->dimension};
    int added = ac_grib_add_valid_times(self->layout, dimensions, starts->labels, steps->labels);
    if (added >= 0) self->valid_times = self->layout->variables[added].name;
    return added >= 0;
  }
  return true;
}

// Of the variables that have one name, the first in this order keeps it. The order does not depend on the file's.
static int compare_claims(const series *a, const series *b) {
  static const char *const usual[] = {"surface", "hybrid", "isobaricInhPa"};
  const ac_grib_parameter *own = a->parameter, *other = b->parameter;
  ac_names types = AC_NAMES(usual, AC_COUNT(usual));
  int order = (a->plane->grid->kind == AC_GRIB_SPECTRAL) - (b->plane->grid->kind == AC_GRIB_SPECTRAL);
  if (!order) order = ac_names_find(types, other->level_type) - ac_names_find(types, own->level_type);
  if (!order) order = strcmp(own->level_type, other->level_type);
  if (!order) order = (strcmp(own->step_type, "instant") != 0) - (strcmp(other->step_type, "instant") != 0);
  if (!order) order = strcmp(own->step_type, other->step_type);
  return order ? order : (own->id > other->id) - (own->id < other->id);
}

static const char *name_of(const sorting *self, const series *own) {
  const ac_grib_parameter *parameter = own->parameter;
  const series *first = NULL;
  for (const series *other = self->all; other < self->all + self->count; other++)
    if (strcmp(other->parameter->name, parameter->name) == 0 && (!first || compare_claims(other, first) < 0))
      first = other;
  const char *name = parameter->name;
  if (!first || first == own) return name;
  if (strcmp(parameter->level_type, first->parameter->level_type) != 0)
    name = ac_phrase("%s_%s", name, parameter->level_type);
  if (strcmp(parameter->step_type, first->parameter->step_type) != 0)
    name = ac_phrase("%s_%s", name, parameter->step_type);
  if (name != parameter->name) return name;
  if (parameter->id != first->parameter->id) return ac_phrase("%s_param%lld", name, (long long)parameter->id);
  return ac_phrase("%s_grid%d", name, (int)(own->plane - self->layout->planes) + 1);
}

static ac_value *set_known(ac_value *table, const char *key, const char *text) {
  return text && *text ? ac_set_string(table, key, text) : table;
}

static ac_value *attributes_of(const sorting *self, const series *own) {
  static const char *const methods[][2] = {
      {"avg", "time: mean"}, {"accum", "time: sum"}, {"max", "time: maximum"}, {"min", "time: minimum"}};
  const ac_grib_plane *plane = own->plane;
  int method = ac_names_find(AC_NAMES(methods, AC_COUNT(methods)), own->parameter->step_type);
  ac_value *table = set_known(ac_value_table(), "units", own->parameter->units);
  table = set_known(table, "long_name", own->parameter->long_name);
  table = set_known(table, "standard_name", own->parameter->standard_name);
  table = set_known(table, "cell_methods", method < 0 ? NULL : methods[method][1]);
  table = set_known(table, "grid_mapping", plane->mapping);
  table = set_known(table, "cell_measures", plane->areas ? ac_phrase("area: %s", plane->areas) : NULL);
  return set_known(
      table, "coordinates",
      ac_phrase("%s %s", own->axes[STEP] ? self->valid_times : "", plane->coordinates ? plane->coordinates : ""));
}

static bool place_fields(series *own) {
  double places = 1;
  for (role which = 0; which < ROLES; which++) places *= own->axes[which] ? (double)own->axes[which]->labels.count : 1;
  if (places > 0x1p50) return ac_refuse("its members, times and levels make too many fields; split it with grib_copy");
  for (ac_grib_slot *slot = own->slots; slot < own->slots + own->count; slot++) {
    slot->place = 0;
    for (role which = 0; which < ROLES; which++) {
      const axis *along = own->axes[which];
      if (!along) continue;
      int64_t at = index_of(along->labels, label_of(own, &slot->field->position, which));
      slot->place = slot->place * along->labels.count + (is_descending(along) ? along->labels.count - 1 - at : at);
    }
  }
  qsort(own->slots, (size_t)own->count, sizeof *own->slots, compare_slots);
  return true;
}

// NCEP's files sum precipitation over two periods that end together. That is no damage, so it stops only those who
// ask for the variable.
static void find_conflict(const series *own, const char *name, const char **unfit, const char **conflict) {
  for (int64_t i = 1; i < own->count && !*unfit && !*conflict; i++) {
    const ac_grib_field *a = own->slots[i - 1].field, *b = own->slots[i].field;
    if (own->slots[i - 1].place != own->slots[i].place) continue;
    if (a->position.period != b->position.period)
      *unfit = ac_phrase("it is given over both %g and %g hours for one time; keep one with grib_copy",
                         (double)a->position.period / 3600, (double)b->position.period / 3600);
    else if (a->values_digest != b->values_digest || a->grid != b->grid)
      *conflict = ac_phrase("the messages at bytes %lld and %lld both hold %s for one time, member and level, but "
                            "differ; keep one with grib_copy",
                            (long long)a->offset, (long long)b->offset, name);
  }
}

static const char SPECTRAL[] = "it holds spherical harmonics, not values at points; transform it with cdo sp2gp";

static bool add_series(const sorting *self, series *own) {
  ac_grib_layout *layout = self->layout;
  if (!ac_grib_add_plane(layout, own->plane) || !place_fields(own)) return false;
  ac_variable variable = {.name = name_of(self, own)};
  for (role which = 0; which < ROLES; which++)
    if (own->axes[which]) variable.dimensions[variable.rank++] = own->axes[which]->dimension;
  for (int i = 0; i < own->plane->rank; i++) variable.dimensions[variable.rank++] = own->plane->dimensions[i];
  const char *unfit = own->plane->rank ? NULL : SPECTRAL, *conflict = NULL;
  find_conflict(own, variable.name, &unfit, &conflict);
  const char *reason = ac_hold(layout, ac_text("%s", unfit ? unfit : conflict ? conflict : ""));
  if (!reason) return false;
  if (unfit) {
    variable.holds = AC_HOLDS_OTHER;
    variable.unfit = reason;
  }
  ac_grib_variable content = {.content = AC_GRIB_VALUES,
                              .attributes = attributes_of(self, own),
                              .plane = own->plane,
                              .slots = own->slots,
                              .slot_count = own->count,
                              .conflict = *reason ? reason : NULL};
  return ac_grib_add_variable(layout, variable, content) >= 0;
}

static bool check_some_fit(const ac_grib_layout *layout) {
  const ac_variable *unfit = NULL;
  for (int i = 0; i < layout->variable_count; i++) {
    if (layout->contents[i].content != AC_GRIB_VALUES) continue;
    if (!layout->variables[i].unfit) return true;
    if (!unfit) unfit = &layout->variables[i];
  }
  return !unfit || ac_refuse("the variable %s: %s", unfit->name, unfit->unfit);
}

static bool arrange(ac_grib_layout *layout, const ac_value *select, const char *time) {
  enum { MOST_OF_A_PLANE = 6 };
  sorting self = {.layout = layout, .select = select};
  if (!ac_grib_find_planes(layout) || !find_series(&self) || !find_axes(&self, time)) return false;
  int64_t most = self.count + self.axis_count + MOST_OF_A_PLANE * layout->index->grid_count + 1;
  layout->dimensions = ac_hold(layout, ac_array_new(most, sizeof *layout->dimensions));
  layout->variables = ac_hold(layout, ac_array_new(most, sizeof *layout->variables));
  layout->contents = ac_hold(layout, ac_array_new(most, sizeof *layout->contents));
  if (!layout->dimensions || !layout->variables || !layout->contents || !add_axes(&self)) return false;
  for (int i = 0; i < self.count; i++)
    if (!add_series(&self, &self.all[i])) return false;
  return check_some_fit(layout);
}

ac_grib_layout *ac_grib_layout_new(const ac_grib_index *index, const ac_value *select, const char *time) {
  ac_scope scope = ac_scope_enter();
  ac_grib_layout *layout = ac_object_new(sizeof *layout, NULL);
  if (layout) layout->index = ac_hold(layout, index);
  bool is_arranged = layout && layout->index && arrange(layout, select, time);
  return ac_scope_return(scope, is_arranged ? layout : NULL);
}
