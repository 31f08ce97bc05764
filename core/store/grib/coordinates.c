// The variables that say when and where a GRIB file's fields are, with cfgrib's names.
#include <math.h>
#include <string.h>

#include "core/store/grib/layout.h"

typedef struct {
  const char *name, *units, *standard_name, *positive;
} meaning;

#define SINCE "seconds since 1970-01-01T00:00:00"

static const meaning coordinates[] = {
    {.name = "valid_time", .units = SINCE, .standard_name = "time"},
    {.name = "time", .units = SINCE, .standard_name = "forecast_reference_time"},
    {.name = "step", .units = "hours", .standard_name = "forecast_period"},
    {.name = "number", .units = "1", .standard_name = "realization"},
    {.name = "latitude", .units = "degrees_north", .standard_name = "latitude"},
    {.name = "longitude", .units = "degrees_east", .standard_name = "longitude"},
};

// Depths have no units here, since those differ between the editions.
static const meaning levels[] = {
    {.name = "isobaricInhPa", .units = "hPa", .standard_name = "air_pressure", .positive = "down"},
    {.name = "isobaricInPa", .units = "Pa", .standard_name = "air_pressure", .positive = "down"},
    {.name = "heightAboveGround", .units = "m", .standard_name = "height", .positive = "up"},
    {.name = "heightAboveSea", .units = "m", .standard_name = "altitude", .positive = "up"},
    {.name = "depthBelowSea", .units = "m", .standard_name = "depth", .positive = "down"},
    {.name = "depthBelowLand", .positive = "down"},
    {.name = "depthBelowLandLayer", .positive = "down"},
    {.name = "hybrid", .units = "1", .standard_name = "model_level_number", .positive = "down"},
    {.name = "theta", .units = "K", .standard_name = "air_potential_temperature", .positive = "up"},
};

bool ac_grib_is_measured_level(const char *type) {
  return ac_names_find(AC_NAMES(levels, AC_COUNT(levels)), type) >= 0;
}

static ac_value *attributes_of(meaning own) {
  ac_value *table = ac_value_table();
  if (own.units) table = ac_set_string(table, "units", own.units);
  if (own.standard_name) table = ac_set_string(table, "standard_name", own.standard_name);
  if (own.positive) table = ac_set_string(table, "positive", own.positive);
  if (own.units && strcmp(own.units, SINCE) == 0) table = ac_set_string(table, "calendar", "proleptic_gregorian");
  return table;
}

// Whatever has no other meaning is a type of level.
static ac_value *attributes_by_name(const char *name) {
  int found = ac_names_find(AC_NAMES(coordinates, AC_COUNT(coordinates)), name);
  if (found >= 0) return attributes_of(coordinates[found]);
  found = ac_names_find(AC_NAMES(levels, AC_COUNT(levels)), name);
  return ac_set_string(attributes_of(found >= 0 ? levels[found] : (meaning){0}), "axis", "Z");
}

static const char *free_name(ac_grib_layout *layout, const char *wanted) {
  const char *name = ac_text("%s", wanted);
  for (int number = 2; name; number++) {
    if (ac_names_find(AC_NAMES(layout->variables, layout->variable_count), name) < 0 &&
        ac_names_find(AC_NAMES(layout->dimensions, layout->dimension_count), name) < 0)
      break;
    name = ac_text("%s_%d", wanted, number);
  }
  return ac_hold(layout, name);
}

static int add_named(ac_grib_layout *layout, ac_variable variable, ac_grib_variable content) {
  if (!variable.name || !ac_hold(layout, content.attributes)) return -1;
  if (content.numbers && !ac_hold(layout, content.numbers)) return -1;
  variable.type = content.content == AC_GRIB_VALUES ? AC_FLOAT32 : AC_FLOAT64;
  variable.default_fill = NAN;
  layout->variables[layout->variable_count] = variable;
  layout->contents[layout->variable_count] = content;
  return layout->variable_count++;
}

int ac_grib_add_variable(ac_grib_layout *layout, ac_variable variable, ac_grib_variable content) {
  variable.name = free_name(layout, variable.name);
  return add_named(layout, variable, content);
}

static int add_dimension(ac_grib_layout *layout, const char *name, int64_t size) {
  ac_dimension dimension = {.name = free_name(layout, name), .size = size};
  if (!dimension.name) return -1;
  layout->dimensions[layout->dimension_count] = dimension;
  return layout->dimension_count++;
}

static int add_axis(ac_grib_layout *layout, const char *name, ac_grib_labels labels, const ac_value *attributes) {
  int dimension = labels.values ? add_dimension(layout, name, labels.count) : -1;
  if (dimension < 0) return -1;
  ac_variable variable = {.name = layout->dimensions[dimension].name, .rank = 1, .dimensions = {dimension}};
  ac_grib_variable content = {.attributes = attributes, .numbers = labels.values};
  return add_named(layout, variable, content) < 0 ? -1 : dimension;
}

int ac_grib_add_coordinate(ac_grib_layout *layout, const char *name, ac_grib_labels labels) {
  return add_axis(layout, name, labels, attributes_by_name(name));
}

int ac_grib_add_valid_times(ac_grib_layout *layout, const int dimensions[2], ac_grib_labels starts,
                            ac_grib_labels steps) {
  if (starts.count * steps.count > AC_GRIB_MOST_FIELDS) {
    ac_error_set(AC_REFUSED, "its starts and steps make more than 2^24 pairs; split it with grib_copy");
    return -1;
  }
  double *times = ac_array_new(starts.count * steps.count, sizeof *times);
  if (!times) return -1;
  for (int64_t i = 0; i < starts.count * steps.count; i++)
    times[i] = starts.values[i / steps.count] + round(3600 * steps.values[i % steps.count]);
  ac_variable variable = {.name = "valid_time", .rank = 2, .dimensions = {dimensions[0], dimensions[1]}};
  return ac_grib_add_variable(layout, variable,
                              (ac_grib_variable){.attributes = attributes_by_name("valid_time"), .numbers = times});
}

bool ac_grib_find_planes(ac_grib_layout *layout) {
  const ac_grib_index *index = layout->index;
  layout->planes = ac_hold(layout, ac_array_new(index->grid_count, sizeof *layout->planes));
  layout->plane_of = ac_hold(layout, ac_array_new(index->grid_count, sizeof *layout->plane_of));
  if (!layout->planes || !layout->plane_of) return false;
  for (int g = 0, count = 0; g < index->grid_count; g++) {
    const ac_grib_grid *grid = &index->grids[g];
    const ac_grib_axes *axes = ac_grib_has_axes(grid) ? ac_hold(layout, ac_grib_axes_new(grid)) : NULL;
    if (ac_grib_has_axes(grid) && !axes) return false;
    int p = 0;
    while (p < count && !ac_grib_same_points(layout->planes[p].grid, layout->planes[p].axes, grid, axes)) p++;
    layout->plane_of[g] = p;
    if (p < count) continue;
    layout->planes[count++] =
        (ac_grib_plane){.grid = grid, .axes = axes, .is_north_first = !(grid->scanning & AC_GRIB_NORTHWARD)};
  }
  for (int64_t i = index->field_count - 1; i >= 0; i--)
    layout->planes[layout->plane_of[index->fields[i].grid]].sample = &index->fields[i];
  return true;
}

static int add_space_axis(ac_grib_layout *layout, const ac_grib_plane *plane, bool is_x) {
  const ac_grib_grid *grid = plane->grid;
  const char *name = is_x ? "x" : "y";
  ac_grib_labels labels = {.count = is_x ? grid->columns : grid->rows};
  if (!plane->axes) return add_dimension(layout, grid->kind == AC_GRIB_POINTS ? "values" : name, labels.count);
  labels.values = ac_array_new(labels.count, sizeof *labels.values);
  for (int64_t i = 0; labels.values && i < labels.count; i++)
    labels.values[i] = is_x ? plane->axes->x[i] : plane->axes->y[plane->is_north_first ? labels.count - 1 - i : i];
  meaning own = {.units = "degrees", .standard_name = is_x ? "grid_longitude" : "grid_latitude"};
  if (ac_grib_is_projected(grid))
    own = (meaning){.units = "m", .standard_name = is_x ? "projection_x_coordinate" : "projection_y_coordinate"};
  else if (grid->kind != AC_GRIB_ROTATED)
    return ac_grib_add_coordinate(layout, is_x ? "longitude" : "latitude", labels);
  return add_axis(layout, name, labels, attributes_of(own));
}

// Returns the name that it got.
static const char *add_over_plane(ac_grib_layout *layout, const ac_grib_plane *plane, const char *name,
                                  ac_grib_content content, const ac_value *attributes) {
  ac_variable variable = {
      .name = name, .rank = plane->rank, .dimensions = {plane->dimensions[0], plane->dimensions[1]}};
  int added = ac_grib_add_variable(layout, variable,
                                   (ac_grib_variable){.content = content, .attributes = attributes, .plane = plane});
  return added < 0 ? NULL : layout->variables[added].name;
}

static bool add_mapping(ac_grib_layout *layout, ac_grib_plane *plane) {
  ac_grib_variable content = {.attributes = ac_grib_mapping(plane->grid), .numbers = ac_array_new(1, sizeof(double))};
  int added = content.numbers ? ac_grib_add_variable(layout, (ac_variable){.name = "crs"}, content) : -1;
  if (added >= 0) plane->mapping = layout->variables[added].name;
  return added >= 0;
}

bool ac_grib_add_plane(ac_grib_layout *layout, ac_grib_plane *plane) {
  const ac_grib_grid *grid = plane->grid;
  if (plane->rank || grid->kind == AC_GRIB_SPECTRAL) return true;
  plane->rank = grid->kind == AC_GRIB_POINTS ? 1 : 2;
  for (int axis = 0; axis < plane->rank; axis++) {
    plane->dimensions[axis] = add_space_axis(layout, plane, axis == plane->rank - 1);
    if (plane->dimensions[axis] < 0) return false;
  }
  if (grid->kind == AC_GRIB_REGULAR || grid->kind == AC_GRIB_GAUSSIAN) return true;
  const char *latitude = add_over_plane(layout, plane, "latitude", AC_GRIB_LATITUDES, attributes_by_name("latitude"));
  const char *longitude =
      add_over_plane(layout, plane, "longitude", AC_GRIB_LONGITUDES, attributes_by_name("longitude"));
  if (!latitude || !longitude) return false;
  if (grid->is_reduced) {
    const ac_value *attributes = attributes_of((meaning){.units = "m2", .standard_name = "cell_area"});
    plane->areas = add_over_plane(layout, plane, "cell_area", AC_GRIB_AREAS, attributes);
    if (!plane->areas) return false;
  }
  plane->coordinates = ac_hold(layout, ac_text("%s %s %s", latitude, longitude, plane->areas ? plane->areas : ""));
  return plane->coordinates && (!plane->axes || add_mapping(layout, plane));
}
