// What the variables and dimensions of a stored forecast are, by their names and attributes.
#include <string.h>

#include "core/forecast/stored_parts.h"

static const char MEMBER_NAMES[] =
    "member members member_id number realization realisation ensemble ensemble_member ens sample M";

const ac_value *ac_stored_check_rename(const ac_value *rename) {
  bool is_empty = rename->kind == AC_LIST && !rename->count;
  if (rename->kind != AC_TABLE && !is_empty)
    return ac_refuse("rename: expected the file's names with what they stand for, as in 'rename={t2m=\"tas\"}', got %s",
                     ac_value_describe(rename));
  for (int i = 0; i < rename->count; i++) {
    const ac_value *name = rename->items[i];
    if (name->kind != AC_STRING || !*name->string)
      return ac_refuse("rename.%s: expected a name in quotes, got %s", rename->keys[i], ac_value_describe(name));
    for (int j = 0; j < i; j++)
      if (strcmp(rename->items[j]->string, name->string) == 0)
        return ac_refuse("rename: both %s and %s would be called %s; keep one of them", rename->keys[j],
                         rename->keys[i], name->string);
  }
  return rename;
}

int ac_stored_position(const ac_stored_variable *variable, int dimension) {
  for (int i = 0; i < variable->rank; i++)
    if (variable->dimensions[i] == dimension) return i;
  return -1;
}

const char *ac_stored_dimension_name(const ac_stored_file *file, int dimension) {
  int coordinate = ac_cf_coordinate(file->store, dimension);
  if (coordinate >= 0) return file->variables[coordinate].name;
  const char *name = ac_store_dimension_name(file->store, dimension);
  const char *given = ac_get_string(file->rename, name);
  return given ? given : name;
}

bool ac_stored_is_dated(const ac_stored_file *file, const ac_stored_variable *variable) {
  return variable && ac_units_give_dates(ac_store_text(file->store, variable->id, "units"));
}

ac_timeline ac_stored_duration(const ac_stored_file *file, const ac_stored_variable *variable) {
  const char *units = variable ? ac_store_text(file->store, variable->id, "units") : "";
  if (ac_cf_lists("month months", units)) return (ac_timeline){.months = 1};
  if (ac_cf_lists("year years", units)) return (ac_timeline){.months = 12};
  if (!*units || strchr(units, ' ')) return (ac_timeline){0};
  double seconds = 0, epoch = 0;
  if (ac_time_units_parse(AC_CALENDAR_STANDARD, ac_phrase("%s since 1970-01-01", units), &seconds, &epoch))
    return (ac_timeline){.step = seconds};
  ac_error_clear();
  return (ac_timeline){0};
}

// The IRI library's single letters count only for dimensions, since S may as well be a salinity.
static ac_stored_meaning meaning_of_name(const char *name, bool is_dimension) {
  static const char *const names[AC_STORED_MEANINGS] = {
      [AC_STORED_START] = "start init init_time initial_time forecast_reference_time reference_time reftime",
      [AC_STORED_LEAD] = "lead step lead_time leadtime prediction_timedelta forecast_period",
      [AC_STORED_VALID_TIME] = "valid_time datetime",
      [AC_STORED_TIME] = "time",
      [AC_STORED_FRAME] = "frame",
      [AC_STORED_TRAJECTORY] = "trajectory"};
  if (is_dimension && strcmp(name, "S") == 0) return AC_STORED_START;
  if (is_dimension && strcmp(name, "L") == 0) return AC_STORED_LEAD;
  for (ac_stored_meaning meaning = AC_STORED_START; meaning < AC_STORED_MEANINGS; meaning++)
    if (ac_cf_lists(names[meaning], name)) return meaning;
  return AC_STORED_NOTHING;
}

static bool is_coordinate(const ac_stored_file *file, const ac_stored_variable *variable) {
  return variable->rank == 1 && ac_cf_coordinate(file->store, variable->dimensions[0]) == variable->id;
}

static bool is_axis_by_name(const ac_stored_file *file, int dimension, const ac_axis *axis) {
  return strcmp(ac_stored_dimension_name(file, dimension), axis->field.name) == 0;
}

static bool is_axis_by_kind(const ac_stored_file *file, int dimension, const ac_axis *axis) {
  return axis->kind != AC_AXIS_PLAIN && axis->kind == ac_cf_axis_kind(file->store, dimension);
}

static bool is_known_axis(const ac_stored_file *file, int dimension) {
  const ac_grid *grid = file->data->grid;
  for (int i = 0; i < grid->rank; i++)
    if (is_axis_by_name(file, dimension, &grid->axes[i]) || is_axis_by_kind(file, dimension, &grid->axes[i]))
      return true;
  return false;
}

// A name that the user gave goes before the standard name, and that before the file's own name.
static ac_stored_meaning meaning_of(const ac_stored_file *file, const ac_stored_variable *variable) {
  if (variable->rank > 2) return AC_STORED_NOTHING;
  for (int i = 0; i < variable->rank; i++)
    if (is_known_axis(file, variable->dimensions[i])) return AC_STORED_NOTHING;
  bool is_dimension = is_coordinate(file, variable);
  bool is_dated = ac_stored_is_dated(file, variable);
  ac_stored_meaning meaning = meaning_of_name(variable->name, is_dimension);
  if (!variable->renamed) {
    const char *standard = ac_store_text(file->store, variable->id, "standard_name");
    if (strcmp(standard, "forecast_reference_time") == 0) meaning = AC_STORED_START;
    if (strcmp(standard, "forecast_period") == 0) meaning = AC_STORED_LEAD;
    if (!meaning && is_dated && (is_dimension || strcmp(standard, "time") == 0)) meaning = AC_STORED_TIME;
  }
  // GraphCast's `time` is a duration.
  if (meaning == AC_STORED_TIME && ac_timeline_has_step(ac_stored_duration(file, variable))) return AC_STORED_LEAD;
  return meaning == AC_STORED_LEAD && is_dated ? AC_STORED_VALID_TIME : meaning;
}

static bool describe_variable(const ac_stored_file *file, int id, ac_stored_variable *variable) {
  // Only the root group is read. A variable with no dimensions is no field.
  *variable = (ac_stored_variable){.name = file->store->variables[id].name, .id = id};
  variable->own_name = variable->name;
  if (ac_store_is_in_group(file->store, id)) return true;
  // Our own files keep a name that NetCDF does not allow in an attribute.
  const char *original = ac_store_text(file->store, id, "autocast_name");
  const char *own_name = *original ? original : ac_store_variable_name(file->store, id);
  const char *given = ac_get_string(file->rename, own_name);
  *variable = (ac_stored_variable){.name = given ? given : own_name, .own_name = own_name, .renamed = given, .id = id};
  variable->rank = file->store->variables[id].rank;
  if (variable->rank > AC_CF_MAX_RANK)
    return ac_refuse("%s has more than %d dimensions; drop those of length 1", own_name, AC_CF_MAX_RANK);
  memcpy(variable->dimensions, file->store->variables[id].dimensions, sizeof variable->dimensions);
  return true;
}

static void mark_supporting(ac_stored_file *file, int id) {
  ac_stored_variable *variable = &file->variables[id];
  if (variable->meaning || !variable->rank || is_coordinate(file, variable)) variable->supporting = true;
  const char *named =
      ac_phrase("%s %s", ac_store_text(file->store, id, "coordinates"), ac_store_text(file->store, id, "bounds"));
  for (int other = 0; other < file->count; other++)
    if (ac_cf_lists(named, file->variables[other].own_name)) file->variables[other].supporting = true;
}

bool ac_stored_list_variables(ac_stored_file *file) {
  file->count = file->store->variable_count;
  file->variables = ac_array_new(file->count, sizeof *file->variables);
  if (!file->variables) return false;
  for (int id = 0; id < file->count; id++)
    if (!describe_variable(file, id, &file->variables[id])) return false;
  for (int id = 0; id < file->count; id++) {
    if (!ac_store_is_in_group(file->store, id)) file->variables[id].meaning = meaning_of(file, &file->variables[id]);
    mark_supporting(file, id);
  }
  return true;
}

static bool is_member(const ac_stored_file *file, int dimension) {
  const char *standard = ac_store_text(file->store, ac_cf_coordinate(file->store, dimension), "standard_name");
  if (is_known_axis(file, dimension)) return false;
  return strcmp(standard, "realization") == 0 || ac_cf_lists(MEMBER_NAMES, ac_stored_dimension_name(file, dimension));
}

static bool is_time(const ac_stored_file *file, int dimension) {
  for (int id = 0; id < file->count; id++)
    if (file->variables[id].meaning && ac_stored_position(&file->variables[id], dimension) >= 0) return true;
  return meaning_of_name(ac_stored_dimension_name(file, dimension), true) && !is_known_axis(file, dimension);
}

static bool is_level(const ac_stored_file *file, int dimension) {
  int coordinate = ac_cf_coordinate(file->store, dimension);
  if (coordinate >= 0 && ac_cf_marks_level(file->store, coordinate)) return true;
  const char *name = ac_stored_dimension_name(file, dimension);
  return ac_cf_lists("level levels lev plev pressure_level", name) ||
         ac_value_get(ac_value_get(file->data->options, "select"), name);
}

// How good a space axis a dimension makes. A vertical one is space only where the data need it, as in a box.
typedef enum { NOT_SPACE, SINGLE, VERTICAL, UNNAMED, KNOWN } fitness;

static fitness fitness_of(const ac_stored_file *file, int dimension) {
  if (is_known_axis(file, dimension)) return KNOWN;
  if (is_member(file, dimension) || is_time(file, dimension)) return NOT_SPACE;
  if (ac_cf_length(file->store, dimension) == 1) return SINGLE;
  return is_level(file, dimension) ? VERTICAL : UNNAMED;
}

// A bit for each of the variable's dimensions that is space. Of equally good ones it takes the last, as is the custom.
static unsigned choose_space(const ac_stored_file *file, const ac_stored_variable *variable) {
  fitness found[AC_CF_MAX_RANK] = {NOT_SPACE};
  for (int i = 0; i < variable->rank; i++) found[i] = fitness_of(file, variable->dimensions[i]);
  unsigned chosen = 0;
  int count = 0;
  for (fitness wanted = KNOWN; wanted > NOT_SPACE; wanted--) {
    for (int i = AC_CF_MAX_RANK - 1; i >= 0 && count < file->data->grid->rank; i--) {
      if (found[i] != wanted) continue;
      chosen |= 1U << i;
      count++;
    }
  }
  return chosen;
}

// Pairs the chosen dimensions with the data's axes by name, then by kind, and then in order.
static void order_space(const ac_stored_file *file, unsigned chosen, ac_stored_axes *axes) {
  const ac_grid *grid = file->data->grid;
  for (int pass = 0; pass < 3; pass++) {
    for (int axis = 0; axis < grid->rank; axis++) {
      for (int i = 0; i < axes->variable->rank && axes->space[axis] < 0; i++) {
        int dimension = axes->variable->dimensions[i];
        if (!(chosen >> i & 1)) continue;
        if (pass == 0 && !is_axis_by_name(file, dimension, &grid->axes[axis])) continue;
        if (pass == 1 && !is_axis_by_kind(file, dimension, &grid->axes[axis])) continue;
        axes->space[axis] = dimension;
        axes->space_rank++;
        chosen &= ~(1U << i);
      }
    }
  }
}

ac_stored_axes ac_stored_find_axes(const ac_stored_file *file, const ac_stored_variable *variable) {
  ac_stored_axes axes = {.variable = variable, .space = {-1, -1, -1}, .member = -1, .level = -1, .unknown = -1};
  unsigned space = choose_space(file, variable);
  order_space(file, space, &axes);
  for (int i = 0; i < variable->rank; i++) {
    int dimension = variable->dimensions[i];
    if (space >> i & 1) continue;
    bool is_vertical = fitness_of(file, dimension) != NOT_SPACE && is_level(file, dimension);
    if (is_vertical) axes.vertical |= 1U << i;
    if (ac_cf_length(file->store, dimension) == 1) continue;
    if (is_member(file, dimension) && axes.member < 0)
      axes.member = dimension;
    else if (is_time(file, dimension))
      axes.time[axes.time_rank++] = dimension;
    else if (is_vertical && axes.level < 0)
      axes.level = dimension;
    else
      axes.unknown = dimension;
  }
  return axes;
}

ac_cf_variable ac_stored_as_cf(const ac_stored_file *file, const ac_stored_axes *axes) {
  const ac_stored_variable *own = axes->variable;
  ac_cf_variable variable = {.id = own->id,
                             .rank = own->rank,
                             .time = -1,
                             .member = -1,
                             .level = ac_stored_position(own, axes->level),
                             .expver = -1,
                             .dates = -1,
                             .vertical = axes->vertical};
  for (int i = 0; i < own->rank; i++) {
    variable.dimensions[i] = own->dimensions[i];
    variable.sizes[i] = ac_cf_length(file->store, own->dimensions[i]);
  }
  for (int axis = 0; axis < AC_MAX_SPACE; axis++)
    if (axes->space[axis] >= 0) variable.space[variable.space_rank++] = ac_stored_position(own, axes->space[axis]);
  return variable;
}
