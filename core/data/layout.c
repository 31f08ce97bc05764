#include "core/data/layout.h"

#include "core/tensor/ops.h"

static const ac_option field_options[] = {
    {.name = "name", .type = AC_OPTION_STRING, .help = "the field's name", .required = true},
    {.name = "units", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "long_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "standard_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {0},
};

#define ROLE(name)                                                                                                     \
  { name, AC_OPTION_TABLE, "[]", .list = true, .members = field_options }

// The roles come first, in their order.
static const ac_option description_options[] = {
    ROLE("fields"),
    ROLE("diagnostics"),
    ROLE("forcings"),
    ROLE("clocks"),
    ROLE("constant_fields"),
    ROLE("constant_scalars"),
    {.name = "inputs", .type = AC_OPTION_INTEGER, .fallback = "1", AC_RANGE(1, 1024)},
    {.name = "outputs", .type = AC_OPTION_INTEGER, .fallback = "1", AC_RANGE(1, 1024)},
    {.name = "calendar", .type = AC_OPTION_STRING, .fallback = "\"none\""},
    {.name = "step", .type = AC_OPTION_NUMBER, .fallback = "0"},
    {.name = "step_months", .type = AC_OPTION_INTEGER, .fallback = "0", AC_RANGE(0, 1e6)},
    {.name = "grid",
     .type = AC_OPTION_INTEGER,
     .help = "the grid's sizes",
     .list = true,
     .required = true,
     AC_AT_LEAST(1)},
    {.name = "boundary",
     .type = AC_OPTION_INTEGER,
     .help = "the codes at the ends of each axis",
     .list = true,
     AC_RANGE(0, 2)},
    {.name = "north_first", .type = AC_OPTION_BOOLEAN},
    {0},
};

const char *ac_role_name(ac_role role) { return description_options[role].name; }

bool ac_is_clock(const char *name) { return strcmp(name, "time_of_day") == 0 || strcmp(name, "time_of_year") == 0; }

static ac_value *describe_fields(ac_fields fields) {
  ac_value *list = ac_value_list();
  for (int i = 0; i < fields.count; i++) {
    const ac_field *field = &fields.items[i];
    const char *texts[] = {field->name, field->units, field->long_name, field->standard_name};
    ac_value *table = ac_value_table();
    for (int k = 0; k < AC_COUNT(texts); k++)
      if (texts[k] && *texts[k]) table = ac_value_set(table, field_options[k].name, ac_value_string(texts[k]));
    list = ac_value_append(list, table);
  }
  return list;
}

ac_layout *ac_layout_new(const ac_layout *draft) {
  ac_scope scope = ac_scope_enter();
  ac_value *table = ac_value_table(), *grid = ac_value_list();
  for (int role = 0; role < AC_ROLES; role++)
    table = ac_value_set(table, ac_role_name((ac_role)role), describe_fields(draft->roles[role]));
  for (int axis = 0; axis < draft->grid.ndim; axis++)
    grid = ac_value_append(grid, ac_value_integer(draft->grid.size[axis]));
  table = ac_value_set(table, "grid", grid);
  ac_value *codes = ac_value_list();
  for (int i = 0; draft->boundary && i < 2 * draft->grid.ndim; i++)
    table = ac_value_set(table, "boundary", codes = ac_value_append(codes, ac_value_integer(draft->boundary[i])));
  if (draft->north_first) table = ac_value_set(table, "north_first", ac_value_boolean(true));
  table = ac_value_set(table, "inputs", ac_value_integer(draft->inputs));
  table = ac_value_set(table, "outputs", ac_value_integer(draft->outputs));
  table = ac_value_set(table, "calendar", ac_value_string(ac_calendar_name(draft->timeline.calendar)));
  table = ac_value_set(table, "step", ac_value_number(draft->timeline.step));
  table = ac_value_set(table, "step_months", ac_value_integer(draft->timeline.months));
  return ac_scope_return(scope, ac_layout_from_description(table));
}

static bool read_boundary(ac_layout *layout, const ac_value *list) {
  if (!list) return true;
  if (list->count != 2 * layout->grid.ndim) return ac_refuse("layout.boundary: expected two codes for each axis");
  int64_t *codes = ac_hold(layout, ac_array_new(list->count, sizeof *codes));
  for (int i = 0; codes && i < list->count; i++) codes[i] = list->items[i]->integer;
  return (layout->boundary = codes);
}

ac_layout *ac_layout_from_description(const ac_value *description) {
  description = description ? ac_options_check(description_options, description, "layout") : NULL;
  ac_layout *layout = description ? ac_object_new(sizeof *layout, NULL) : NULL;
  if (!ac_hold(layout, description)) return NULL;
  int total = 0;
  for (int role = 0; role < AC_ROLES; role++) total += ac_value_get(description, ac_role_name((ac_role)role))->count;
  ac_field *next = ac_hold(layout, ac_array_new(total, sizeof *next));
  if (!next) return NULL;
  for (int role = 0; role < AC_ROLES; role++) {
    const ac_value *list = ac_value_get(description, ac_role_name((ac_role)role));
    layout->roles[role] = (ac_fields){next, list->count};
    for (int i = 0; i < list->count; i++)
      *next++ = (ac_field){.name = ac_get_string(list->items[i], "name"),
                           .units = ac_get_string(list->items[i], "units"),
                           .long_name = ac_get_string(list->items[i], "long_name"),
                           .standard_name = ac_get_string(list->items[i], "standard_name")};
  }
  layout->description = description;
  layout->predicted = layout->roles[AC_STATE];
  layout->predicted.count += layout->roles[AC_DIAGNOSTICS].count;
  layout->north_first = ac_get_boolean(description, "north_first");
  layout->inputs = ac_get_integer(description, "inputs");
  layout->outputs = ac_get_integer(description, "outputs");
  layout->timeline.step = ac_get_number(description, "step");
  layout->timeline.months = (int)ac_get_integer(description, "step_months");
  const ac_value *grid = ac_value_get(description, "grid");
  if (!layout->roles[AC_STATE].count || grid->count < 1 || grid->count > AC_MAX_SPACE)
    return ac_refuse("a model needs at least one field, on a grid of 1 to %d axes", AC_MAX_SPACE);
  for (int axis = 0; axis < grid->count; axis++) layout->grid.size[layout->grid.ndim++] = grid->items[axis]->integer;
  if (!read_boundary(layout, ac_value_get(description, "boundary"))) return NULL;
  return ac_calendar_parse(ac_get_string(description, "calendar"), &layout->timeline.calendar) ? layout : NULL;
}

ac_tensor *ac_layout_clocks(const ac_layout *layout, ac_calendar calendar, const double *times, int64_t count,
                            ac_shape grid, ac_device *device) {
  ac_fields clocks = layout->roles[AC_CLOCKS];
  int64_t channels = 2 * (int64_t)clocks.count;
  float *values = ac_array_new(count * channels, sizeof *values);
  for (int64_t i = 0; values && i < count; i++) {
    if (!isfinite(times[i]) || fabs(times[i]) > 1e15)
      return ac_refuse("the clock forcings need a valid time, not %g", times[i]);
    for (int64_t k = 0; k < clocks.count; k++) {
      bool daily = strcmp(clocks.items[k].name, "time_of_day") == 0;
      double angle = 2 * M_PI * (daily ? ac_time_of_day(times[i]) : ac_time_of_year(calendar, times[i]));
      values[i * channels + 2 * k] = (float)sin(angle);
      values[i * channels + 2 * k + 1] = (float)cos(angle);
    }
  }
  ac_shape thin = ac_shape_join((ac_shape){grid.ndim + 1, {count, 1, 1, 1}}, AC_SHAPE(channels));
  return ac_broadcast_to(ac_from_host(values, thin, AC_FLOAT32, device), ac_shape_splice(thin, 1, grid.ndim + 1, grid));
}
