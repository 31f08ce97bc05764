// What each dimension of a variable means: by its coordinate's attributes, then by name, never by position.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/readers/cf.h"

// Z, Y and X are in the delivered order. SPACE is a space axis whose direction is not known.
typedef enum { UNKNOWN, FIXED, TIME, MEMBER, LEVEL, EXPVER, Z, Y, X, SPACE } role;

static bool is_one_of(const char *word, const char *list) {
  char *lower = ac_text("%s", word);
  for (char *at = lower; at && *at; at++) *at = (char)tolower((unsigned char)*at);
  return lower && ac_cf_lists(list, lower);
}

static bool has(ac_store *store, int variable, const char *attribute, const char *list) {
  return is_one_of(ac_store_text(store, variable, attribute), list);
}

bool ac_cf_marks_latitude(ac_store *store, int variable) {
  return has(store, variable, "units", "degrees_north degree_north degrees_n degree_n degreesn degreen") ||
         has(store, variable, "standard_name", "latitude");
}

bool ac_cf_marks_longitude(ac_store *store, int variable) {
  return has(store, variable, "units", "degrees_east degree_east degrees_e degree_e degreese degreee") ||
         has(store, variable, "standard_name", "longitude");
}

static bool marks_dates(ac_store *store, int variable) {
  return ac_units_give_dates(ac_store_text(store, variable, "units"));
}

static bool marks_pressure(ac_store *store, int variable) {
  return has(store, variable, "units", "pa hpa kpa mb mbar millibar millibars bar dbar") ||
         has(store, variable, "standard_name", "air_pressure");
}

static role role_by_attributes(ac_store *store, int variable) {
  if (marks_dates(store, variable)) return TIME;
  if (ac_cf_marks_latitude(store, variable)) return Y;
  if (ac_cf_marks_longitude(store, variable)) return X;
  if (has(store, variable, "axis", "t") || has(store, variable, "standard_name", "time")) return TIME;
  if (has(store, variable, "axis", "y") ||
      has(store, variable, "standard_name", "grid_latitude projection_y_coordinate"))
    return Y;
  if (has(store, variable, "axis", "x") ||
      has(store, variable, "standard_name", "grid_longitude projection_x_coordinate"))
    return X;
  if (has(store, variable, "axis", "e") || has(store, variable, "standard_name", "realization")) return MEMBER;
  if (marks_pressure(store, variable) || has(store, variable, "axis", "z") ||
      has(store, variable, "positive", "up down") ||
      has(store, variable, "standard_name", "height depth altitude model_level_number"))
    return LEVEL;
  return UNKNOWN;
}

static role role_by_name(const char *name) {
  static const struct {
    role meaning;
    const char *names;
  } known[] = {
      {TIME, "time t times valid_time time_counter"},
      {Y, "latitude lat y rlat"},
      {X, "longitude lon x rlon"},
      {MEMBER, "number realization member members member_id ensemble ensemble_member ens trajectory sample"},
      {LEVEL, "level levels lev plev pressure pressure_level model_level isobaricinhpa height depth altitude z"},
      {EXPVER, "expver"},
  };
  for (int i = 0; i < AC_COUNT(known); i++)
    if (is_one_of(name, known[i].names)) return known[i].meaning;
  return UNKNOWN;
}

static role role_of(ac_store *store, int dimension) {
  role meaning = role_by_attributes(store, ac_cf_coordinate(store, dimension));
  return meaning != UNKNOWN ? meaning : role_by_name(ac_store_dimension_name(store, dimension));
}

static role role_of_variable(ac_store *store, int variable) {
  role meaning = role_by_attributes(store, variable);
  return meaning != UNKNOWN ? meaning : role_by_name(ac_store_variable_name(store, variable));
}

bool ac_cf_marks_level(ac_store *store, int variable) { return role_of_variable(store, variable) == LEVEL; }

bool ac_cf_marks_horizontal(ac_store *store, int variable) {
  role meaning = role_of_variable(store, variable);
  return meaning == Y || meaning == X;
}

bool ac_cf_marks_time_or_member(ac_store *store, int variable) {
  role meaning = role_of_variable(store, variable);
  return meaning == TIME || meaning == MEMBER || meaning == EXPVER;
}

// A name tells only where the attributes do not say otherwise.
ac_axis_kind ac_cf_axis_kind(ac_store *store, int dimension) {
  int variable = ac_cf_coordinate(store, dimension);
  if (variable < 0) return AC_AXIS_PLAIN;
  if (has(store, variable, "standard_name", "grid_latitude")) return AC_AXIS_ROTATED_LATITUDE;
  if (has(store, variable, "standard_name", "grid_longitude")) return AC_AXIS_ROTATED_LONGITUDE;
  if (ac_cf_marks_latitude(store, variable)) return AC_AXIS_LATITUDE;
  if (ac_cf_marks_longitude(store, variable)) return AC_AXIS_LONGITUDE;
  const char *name = ac_store_dimension_name(store, dimension), *units = ac_store_text(store, variable, "units");
  bool in_degrees = !*units || is_one_of(units, "degrees degree deg");
  if (!in_degrees || *ac_store_text(store, variable, "standard_name") ||
      role_of(store, dimension) != role_by_name(name))
    return AC_AXIS_PLAIN;
  if (is_one_of(name, "latitude lat")) return AC_AXIS_LATITUDE;
  if (is_one_of(name, "longitude lon")) return AC_AXIS_LONGITUDE;
  if (is_one_of(name, "rlat")) return AC_AXIS_ROTATED_LATITUDE;
  return is_one_of(name, "rlon") ? AC_AXIS_ROTATED_LONGITUDE : AC_AXIS_PLAIN;
}

const char *ac_cf_label_text(const ac_value *label) {
  return label->kind == AC_STRING ? label->string : ac_phrase("%.7g", label->number);
}

static bool is_label(const ac_value *wanted, const ac_value *label) {
  if (wanted->kind == AC_STRING) return strcmp(wanted->string, ac_cf_label_text(label)) == 0;
  if (label->kind != AC_STRING) return label->number == wanted->number || label->number == (float)wanted->number;
  char *end;
  return (double)strtol(label->string, &end, 10) == wanted->number && end != label->string && !*end; // as in "0001"
}

bool ac_cf_selects(const ac_value *choice, const ac_value *labels, int index) {
  if (!choice) return true;
  if (choice->kind != AC_LIST) return is_label(choice, labels->items[index]);
  for (int i = 0; i < choice->count; i++)
    if (is_label(choice->items[i], labels->items[index])) return true;
  return false;
}

static bool find_label(const ac_value *labels, const ac_value *wanted, size_t *index) {
  if (!labels || !wanted) return false;
  const char **texts = ac_array_new(labels->count, sizeof *texts);
  for (int i = 0; texts && i < labels->count; i++) {
    *index = (size_t)i;
    if (is_label(wanted, labels->items[i])) return true;
    texts[i] = ac_cf_label_text(labels->items[i]);
  }
  return texts && ac_refuse("there is no %s; choose from %s", ac_value_describe(wanted),
                            ac_names_join(AC_NAMES(texts, labels->count)));
}

// As with a start, a date is the one at that time, or else the only one within its last unit.
static bool find_date(ac_store *store, int coordinate, const ac_value *labels, const char *wanted, size_t *index) {
  double *times = ac_array_new(labels->count, sizeof *times), period[2];
  if (!times) return false;
  for (int i = 0; i < labels->count; i++) times[i] = labels->items[i]->number;
  ac_calendar calendar = AC_CALENDAR_NONE;
  if (!ac_cf_decode_dates(store, coordinate, times, labels->count, &calendar)) return false;
  if (!ac_period_parse(calendar, wanted, period)) return false;
  int within = 0;
  for (int i = 0; i < labels->count; i++) {
    if (times[i] < period[0] || times[i] > period[1] || (times[i] == period[1] && period[1] > period[0])) continue;
    *index = (size_t)i;
    if (times[i] == period[0]) return true;
    within++;
  }
  return within == 1 ||
         ac_refuse("%s %s; choose one of its dates, which run from %s to %s",
                   within ? "several dates lie in" : "there is no", wanted, ac_time_format(calendar, times[0]),
                   ac_time_format(calendar, times[labels->count - 1]));
}

// One value drops the dimension; a list makes channels of it.
static bool apply_selection(ac_store *store, ac_cf_variable *self, int at, const ac_value *choice, role *meaning) {
  const ac_value *labels = ac_cf_labels(store, self->dimensions[at]);
  if (choice->kind != AC_LIST) {
    *meaning = FIXED;
    int coordinate = ac_cf_coordinate(store, self->dimensions[at]);
    bool has_dates =
        ac_cf_holds_numbers(store, coordinate) && ac_units_give_dates(ac_store_text(store, coordinate, "units"));
    if (has_dates && choice->kind == AC_STRING && labels && labels->count)
      return find_date(store, coordinate, labels, choice->string, &self->start[at]);
    return find_label(labels, choice, &self->start[at]);
  }
  if (*meaning != LEVEL && *meaning != UNKNOWN) return ac_refuse("only levels take a list; give one value");
  for (int i = 0; i < choice->count; i++)
    if (!find_label(labels, choice->items[i], &self->start[at])) return false;
  *meaning = choice->count > 1 ? LEVEL : FIXED;
  return true;
}

static int position_of(const ac_cf_variable *self, int dimension) {
  for (int i = 0; i < self->rank; i++)
    if (self->dimensions[i] == dimension) return i;
  return -1;
}

// The positions, as bits, of the dimensions along which another variable changes; -1 if it has a dimension of its own.
static int varying_positions(ac_store *store, const ac_cf_variable *self, const role *roles, int other) {
  const ac_variable *own = &store->variables[other];
  int bits = 0;
  if (own->rank > AC_CF_MAX_RANK) return -1;
  for (int i = 0; i < own->rank; i++) {
    int at = position_of(self, own->dimensions[i]);
    if (at < 0) return -1;
    if (roles[at] != FIXED && self->sizes[at] != 1) bits |= 1 << at;
  }
  return bits;
}

int *ac_cf_auxiliaries(ac_store *store, int variable) { return ac_cf_referred(store, variable, "coordinates"); }

// The auxiliary coordinate with dates that changes along exactly these positions; valid times go before others.
static int find_dates(ac_store *store, const ac_cf_variable *self, const role *roles, const int *auxiliaries,
                      int bits) {
  int found = -1;
  for (; *auxiliaries >= 0; auxiliaries++)
    if (marks_dates(store, *auxiliaries) && varying_positions(store, self, roles, *auxiliaries) == bits &&
        (found < 0 || has(store, *auxiliaries, "standard_name", "time")))
      found = *auxiliaries;
  return found;
}

static void choose_time(ac_store *store, ac_cf_variable *self, role *roles, const int *auxiliaries, const char *named) {
  int best = 0;
  for (int i = 0; i < self->rank; i++) {
    bool is_named = named && strcmp(named, ac_store_dimension_name(store, self->dimensions[i])) == 0;
    if (named ? !is_named : roles[i] != TIME && roles[i] != UNKNOWN) continue;
    int own = ac_cf_coordinate(store, self->dimensions[i]), single = self->sizes[i] == 1;
    int dates = marks_dates(store, own) ? own : find_dates(store, self, roles, auxiliaries, single ? 0 : 1 << i);
    if (!is_named && roles[i] != TIME && (dates < 0 || single)) continue;
    int score = 1 + (dates >= 0) + (roles[i] == TIME) + 3 * !single;
    if (score <= best) continue;
    best = score;
    self->time = i;
    self->dates = dates;
  }
  if (self->time < 0) self->dates = find_dates(store, self, roles, auxiliaries, 0);
  unsigned open = 0, varying = 0;
  for (int i = 0; i < self->rank; i++) {
    if (roles[i] == UNKNOWN || roles[i] == TIME) open |= 1U << i;
    if (roles[i] != FIXED && self->sizes[i] != 1) varying |= 1U << i;
  }
  ac_cf_find_valid_times(store, self, auxiliaries, open, varying);
  for (int i = 0; i < self->rank; i++) roles[i] = i == self->time ? TIME : roles[i] == TIME ? UNKNOWN : roles[i];
  if (self->step < 0) return;
  roles[self->step] = FIXED; // for all but the reading of frames
  self->others &= ~(1U << self->step);
}

static int count_roles(const ac_cf_variable *self, const role *roles, role first, role last) {
  int count = 0;
  for (int i = 0; i < self->rank; i++) count += roles[i] >= first && roles[i] <= last;
  return count;
}

// With nothing but names to go by, as in (Time, bottom_top, south_north, west_east), what is not vertical is space.
static void choose_space_beside_level(ac_store *store, ac_cf_variable *self, role *roles) {
  int level = -1, others = 0;
  bool all_bare = true;
  for (int i = 0; i < self->rank; i++) {
    if (roles[i] != UNKNOWN) continue;
    if (level < 0 && ac_cf_seems_vertical(store, self->dimensions[i])) {
      level = i;
      continue;
    }
    others++;
    all_bare = all_bare && ac_cf_coordinate(store, self->dimensions[i]) < 0;
  }
  if (level < 0 || !(others == 1 || (others == 2 && all_bare))) return;
  for (int i = 0; i < self->rank; i++)
    if (roles[i] == UNKNOWN && i != level) roles[i] = SPACE;
}

// Settles which of the remaining dimensions are space, for a variable that decides the grid.
static bool choose_space(ac_store *store, ac_cf_variable *self, role *roles, const ac_value *select) {
  int horizontal = count_roles(self, roles, Y, SPACE), unknown = count_roles(self, roles, UNKNOWN, UNKNOWN);
  bool geographic = false, all_bare = true;
  for (int i = 0; i < self->rank; i++) {
    geographic = geographic || roles[i] == SPACE || ac_cf_axis_kind(store, self->dimensions[i]) == AC_AXIS_LATITUDE;
    if (roles[i] == UNKNOWN && ac_cf_coordinate(store, self->dimensions[i]) >= 0) all_bare = false;
  }
  for (int i = 0; i < self->rank; i++) {
    const char *name = ac_store_dimension_name(store, self->dimensions[i]);
    if (roles[i] == UNKNOWN && !horizontal && (unknown == 1 || (unknown == 2 && all_bare))) roles[i] = SPACE;
    if (roles[i] != LEVEL || ac_value_get(select, name)) continue;
    // The z of a Cartesian box is space, and so is the vertical of a single column.
    bool box =
        is_one_of(name, "z") && !geographic && !marks_pressure(store, ac_cf_coordinate(store, self->dimensions[i]));
    if (box || (!horizontal && !unknown)) roles[i] = Z;
  }
  if (!count_roles(self, roles, Z, SPACE)) choose_space_beside_level(store, self, roles);
  if (count_roles(self, roles, Z, SPACE) > AC_MAX_SPACE)
    return ac_refuse("it has more than %d space axes; fix one with data.select", AC_MAX_SPACE);

  int labelled = 0;
  for (int i = 0; i < self->rank; i++) {
    if (roles[i] < Z) continue;
    self->space[self->space_rank++] = i;
    labelled += ac_cf_coordinate(store, self->dimensions[i]) >= 0;
  }
  if (!labelled || count_roles(self, roles, SPACE, SPACE)) return true;
  self->space_rank = 0;
  for (role meaning = Z; meaning <= X; meaning++)
    for (int i = 0; i < self->rank; i++)
      if (roles[i] == meaning) self->space[self->space_rank++] = i;
  return true;
}

static void follow_model(ac_cf_variable *self, role *roles, const ac_cf_variable *model) {
  for (int i = 0; i < self->rank; i++)
    if (roles[i] >= Z) roles[i] = self->sizes[i] == 1 ? FIXED : UNKNOWN;
  for (int axis = 0; axis < model->space_rank; axis++) {
    int at = position_of(self, model->dimensions[model->space[axis]]);
    if (at < 0) continue;
    roles[at] = SPACE;
    self->space[self->space_rank++] = at;
  }
}

// Levels go by too many names to list, so the one dimension that is left over makes channels. `unmarked` has a bit for
// each position of which nothing was known.
static void guess_level(ac_store *store, ac_cf_variable *self, role *roles, unsigned unmarked) {
  if (!self->space_rank || count_roles(self, roles, UNKNOWN, UNKNOWN) != 1 || count_roles(self, roles, LEVEL, LEVEL))
    return;
  int at = 0;
  while (roles[at] != UNKNOWN) at++;
  int dimension = self->dimensions[at];
  bool is_vertical = ac_cf_seems_vertical(store, dimension);
  if (!(unmarked >> at & 1)) return;
  // Where there is no time, this may well be it.
  if (!is_vertical && (ac_cf_seems_time_or_run(store, dimension) || (self->time < 0 && self->dates < 0))) return;
  roles[at] = LEVEL;
  self->guess = is_vertical || ac_cf_coordinate(store, dimension) >= 0 ? AC_CF_LIKELY : AC_CF_DOUBTFUL;
}

static bool assign_further(ac_store *store, ac_cf_variable *self, const role *roles) {
  for (int i = 0; i < self->rank; i++) {
    if (roles[i] == FIXED || roles[i] == TIME || roles[i] >= Z) continue;
    const char *name = ac_store_dimension_name(store, self->dimensions[i]);
    int *slot = roles[i] == MEMBER ? &self->member : roles[i] == LEVEL ? &self->level : &self->expver;
    if (roles[i] == UNKNOWN || *slot >= 0)
      return ac_refuse(
          "the meaning of its dimension %s (length %zu) is not known; pick a value with data.select, name "
          "it as data.time, give its coordinate an axis attribute, or leave the variable out of data.fields",
          name, self->sizes[i]);
    *slot = i;
    if (roles[i] != EXPVER) continue;
    const ac_value *labels = ac_cf_labels(store, self->dimensions[i]);
    if (self->sizes[i] != 2 || !find_label(labels, ac_value_integer(1), &self->start[i]) ||
        !find_label(labels, ac_value_integer(5), &self->recent))
      return ac_refuse("%s is merged only if its labels are 1 and 5; pick one with data.select", name);
  }
  return true;
}

ac_cf_variable *ac_cf_variable_new(ac_store *store, int id, const ac_cf_variable *model, const ac_request *request) {
  ac_cf_variable *self = ac_object_new(sizeof *self, NULL);
  const int *auxiliaries = ac_cf_auxiliaries(store, id);
  if (!self || !auxiliaries) return NULL;
  *self = (ac_cf_variable){.id = id, .time = -1, .member = -1, .level = -1, .expver = -1, .dates = -1};
  self->rank = store->variables[id].rank;
  if (self->rank > AC_CF_MAX_RANK)
    return ac_refuse("it has more than %d dimensions; drop those of length 1", AC_CF_MAX_RANK);
  memcpy(self->dimensions, store->variables[id].dimensions, sizeof self->dimensions);
  if (!ac_cf_packing_for(store, id, request, &self->packing)) return NULL;
  ac_cf_move_to_centres(store, self, model, request->select);

  role roles[AC_CF_MAX_RANK] = {0};
  const ac_value *select = request->select;
  for (int i = 0; i < self->rank; i++) {
    const char *name = ac_store_dimension_name(store, self->dimensions[i]);
    if (position_of(self, self->dimensions[i]) != i)
      return ac_refuse("it has the dimension %s twice; leave it out by listing data.fields", name);
    self->sizes[i] = ac_cf_length(store, self->dimensions[i]);
    if (!self->sizes[i]) return ac_refuse("its dimension %s is empty; finish writing the file", name);
    roles[i] = role_of(store, self->dimensions[i]);
    if (roles[i] == LEVEL) self->vertical |= 1U << i;
    if (roles[i] == UNKNOWN || roles[i] == Y || roles[i] == X) self->others |= 1U << i;
    const ac_value *choice = ac_value_get(select, name);
    if (choice && !apply_selection(store, self, i, choice, &roles[i])) return ac_explain("data.select.%s", name);
  }
  // The dimensions of a curvilinear grid are known by the latitudes and longitudes that span them.
  for (const int *other = auxiliaries; *other >= 0; other++) {
    if (!ac_cf_marks_latitude(store, *other) && !ac_cf_marks_longitude(store, *other)) continue;
    int bits = varying_positions(store, self, roles, *other);
    for (int i = 0; bits > 0 && i < self->rank; i++)
      if (bits >> i & 1 && roles[i] == UNKNOWN) roles[i] = SPACE;
  }
  unsigned unmarked = 0;
  for (int i = 0; i < self->rank; i++) unmarked |= (unsigned)(roles[i] == UNKNOWN) << i;
  choose_time(store, self, roles, auxiliaries, request->time);
  for (int i = 0; i < self->rank; i++)
    if (self->sizes[i] == 1 && roles[i] != TIME && roles[i] < Z) roles[i] = FIXED;
  if (model)
    follow_model(self, roles, model);
  else if (!choose_space(store, self, roles, select))
    return NULL;
  guess_level(store, self, roles, unmarked);
  for (int axis = 0; axis < self->space_rank; axis++) self->vertical &= ~(1U << self->space[axis]);
  for (int i = 0; i < self->rank; i++)
    if (roles[i] != FIXED && roles[i] != LEVEL) self->others &= ~(1U << i);
  return assign_further(store, self, roles) ? self : NULL;
}
