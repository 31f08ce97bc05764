#include "core/data/layout.h"

#include "core/data/cut.h"
#include "core/data/field_keys.h"
#include "core/grid/units.h"
#include "core/tensor/ops.h"

#define ROLE(key)                                                                                                      \
  { .name = (key), .type = AC_OPTION_TABLE, .fallback = "[]", .list = true, .members = ac_field_options }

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
    {.name = "time_stride", .type = AC_OPTION_INTEGER, AC_AT_LEAST(1)},
    {.name = "mask", .type = AC_OPTION_TABLE, .members = ac_mask_options},
    {.name = "offset", .type = AC_OPTION_CUSTOM, .takes = "as data.offset", .check = ac_offset_check},
    {0},
};

const char *ac_role_name(ac_role role) { return description_options[role].name; }

static bool is_solar(const char *name) { return strcmp(name, "solar") == 0; }

bool ac_is_clock(const char *name) {
  return strcmp(name, "time_of_day") == 0 || strcmp(name, "time_of_year") == 0 || is_solar(name);
}

int ac_clock_channels(const char *name) { return is_solar(name) ? 1 : 2; }

bool ac_layout_has_solar(const ac_layout *layout) {
  return ac_names_find(AC_FIELD_NAMES(layout->roles[AC_CLOCKS]), "solar") >= 0;
}

int64_t ac_layout_forcing_channels(const ac_layout *layout) {
  int64_t channels = layout->roles[AC_FORCINGS].count;
  for (int i = 0; i < layout->roles[AC_CLOCKS].count; i++)
    channels += ac_clock_channels(layout->roles[AC_CLOCKS].items[i].name);
  return channels;
}

static ac_value *describe_fields(ac_fields fields) {
  ac_value *list = ac_value_list();
  for (int i = 0; i < fields.count; i++) list = ac_value_append(list, ac_field_describe(&fields.items[i]));
  return list;
}

static ac_value *describe_grid(ac_value *table, const ac_grid *grid) {
  ac_value *sizes = ac_value_list(), *codes = ac_value_list();
  for (int axis = 0; axis < grid->rank; axis++) {
    sizes = ac_value_append(sizes, ac_value_integer(grid->axes[axis].size));
    for (int end = 0; end < 2; end++)
      codes = ac_value_append(codes, ac_value_integer(ac_boundary_code(grid->axes[axis].ends[end])));
  }
  table = ac_value_set(table, "grid", sizes);
  return grid->states_boundary ? ac_value_set(table, "boundary", codes) : table;
}

ac_layout *ac_layout_new(const ac_layout *draft) {
  ac_scope scope = ac_scope_enter();
  ac_value *table = describe_grid(ac_value_table(), draft->grid);
  for (int role = 0; role < AC_ROLES; role++)
    table = ac_value_set(table, ac_role_name((ac_role)role), describe_fields(draft->roles[role]));
  if (draft->north_first) table = ac_set_boolean(table, "north_first", true);
  if (draft->time_stride) table = ac_set_integer(table, "time_stride", draft->time_stride);
  if (draft->mask) table = ac_value_set(table, "mask", draft->mask);
  if (draft->offset) table = ac_value_set(table, "offset", draft->offset);
  table = ac_set_integer(table, "inputs", draft->inputs);
  table = ac_set_integer(table, "outputs", draft->outputs);
  table = ac_set_string(table, "calendar", ac_calendar_name(draft->timeline.calendar));
  table = ac_set_number(table, "step", draft->timeline.step);
  table = ac_set_integer(table, "step_months", draft->timeline.months);
  return ac_scope_return(scope, ac_layout_from_description(table, draft->grid));
}

static const ac_grid *read_grid(const ac_value *description) {
  const ac_value *sizes = ac_value_get(description, "grid"), *codes = ac_value_get(description, "boundary");
  if (codes && codes->count != 2 * sizes->count) return ac_refuse("layout.boundary: expected two codes for each axis");
  ac_grid draft = {.rank = sizes->count, .states_boundary = codes != NULL};
  for (int axis = 0; axis < draft.rank; axis++) {
    draft.axes[axis].size = sizes->items[axis]->integer;
    for (int end = 0; codes && end < 2; end++)
      draft.axes[axis].ends[end] = ac_boundary_of_code(codes->items[2 * axis + end]->integer);
  }
  return ac_grid_new(&draft);
}

static bool read_roles(ac_layout *layout, const ac_value *description) {
  int total = 0;
  for (int role = 0; role < AC_ROLES; role++) total += ac_value_get(description, ac_role_name((ac_role)role))->count;
  ac_field *next = ac_hold(layout, ac_array_new(total, sizeof *next));
  if (!next) return false;
  for (int role = 0; role < AC_ROLES; role++) {
    const ac_value *list = ac_value_get(description, ac_role_name((ac_role)role));
    layout->roles[role] = (ac_fields){next, list->count};
    for (int i = 0; i < list->count; i++) *next++ = ac_field_from_description(list->items[i]);
  }
  layout->predicted = layout->roles[AC_STATE];
  layout->predicted.count += layout->roles[AC_DIAGNOSTICS].count;
  return true;
}

ac_layout *ac_layout_from_description(const ac_value *description, const ac_grid *grid) {
  description = description ? ac_options_check(description_options, description, "layout") : NULL;
  ac_layout *layout = description ? ac_object_new(sizeof *layout, NULL) : NULL;
  if (!ac_hold(layout, description) || !read_roles(layout, description)) return NULL;
  int rank = ac_value_get(description, "grid")->count;
  if (!layout->roles[AC_STATE].count || rank < 1 || rank > AC_MAX_SPACE)
    return ac_refuse("a model needs at least one field, on a grid of 1 to %d axes", AC_MAX_SPACE);
  layout->description = description;
  layout->north_first = ac_get_boolean(description, "north_first");
  layout->time_stride = ac_get_integer(description, "time_stride");
  layout->mask = ac_value_get(description, "mask");
  layout->offset = ac_value_get(description, "offset");
  layout->inputs = ac_get_integer(description, "inputs");
  layout->outputs = ac_get_integer(description, "outputs");
  layout->timeline.step = ac_get_number(description, "step");
  layout->timeline.months = (int)ac_get_integer(description, "step_months");
  layout->grid = ac_hold(layout, grid ? grid : read_grid(description));
  if (!layout->grid) return NULL;
  return ac_calendar_parse(ac_get_string(description, "calendar"), &layout->timeline.calendar) ? layout : NULL;
}

ac_tensor *ac_boundary_codes(const ac_grid *grid, ac_device *device) {
  int64_t codes[AC_MAX_SPACE][2];
  for (int axis = 0; axis < grid->rank; axis++)
    for (int end = 0; end < 2; end++) codes[axis][end] = ac_boundary_code(grid->axes[axis].ends[end]);
  return ac_from_host(codes, AC_SHAPE(grid->rank, 2), AC_INT64, device);
}

// out: [points, channels]
static void fill_clocks(const ac_layout *layout, ac_clock_setting setting, double time, int64_t points, float *out) {
  ac_fields clocks = layout->roles[AC_CLOCKS];
  int64_t channels = ac_layout_forcing_channels(layout) - layout->roles[AC_FORCINGS].count;
  ac_timeline timeline = layout->timeline;
  timeline.calendar = setting.calendar;
  for (int k = 0; k < clocks.count; out += ac_clock_channels(clocks.items[k++].name)) {
    if (is_solar(clocks.items[k].name)) {
      ac_sunlight(setting.sites, timeline, time, out, channels);
      continue;
    }
    bool daily = strcmp(clocks.items[k].name, "time_of_day") == 0;
    double angle = 2 * M_PI * (daily ? ac_time_of_day(time) : ac_time_of_year(setting.calendar, time));
    float sine = (float)sin(angle), cosine = (float)cos(angle);
    for (int64_t point = 0; point < points; point++) {
      out[point * channels] = sine;
      out[point * channels + 1] = cosine;
    }
  }
}

ac_tensor *ac_layout_clocks(const ac_layout *layout, ac_clock_setting setting, const double *times, int64_t count) {
  int64_t channels = ac_layout_forcing_channels(layout) - layout->roles[AC_FORCINGS].count;
  // Only sunlight differs from one point to another.
  ac_shape varying = ac_layout_has_solar(layout) ? setting.grid : (ac_shape){setting.grid.ndim, {1, 1, 1}};
  int64_t points = ac_shape_count(varying);
  float *values = ac_array_new(count * points, (size_t)channels * sizeof *values);
  if (!values) return NULL;
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(times[i]) || fabs(times[i]) > 1e15)
      return ac_refuse("the clock forcings need a valid time, not %g", times[i]);
    fill_clocks(layout, setting, times[i], points, values + i * points * channels);
  }
  ac_shape ends = AC_SHAPE(count, channels);
  ac_tensor *clocks = ac_from_host(values, ac_shape_splice(ends, 1, 1, varying), AC_FLOAT32, setting.device);
  return ac_broadcast_to(clocks, ac_shape_splice(ends, 1, 1, setting.grid));
}

bool ac_layout_shares_units(const ac_layout *layout) {
  const char *units = layout->predicted.items[0].units;
  // Humidity and cloud cover are both pure numbers, but of very different sizes.
  bool stated = *units && (layout->predicted.count == 1 || !ac_units_agree(units, "1"));
  for (int i = 1; i < layout->predicted.count; i++)
    if (!stated || !ac_units_agree(layout->predicted.items[i].units, units)) return false;
  return true;
}
