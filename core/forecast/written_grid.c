// The variables that place a forecast's points, as CF has them: axes, bounds, the places of a mesh and a grid mapping.
#include <string.h>

#include "core/forecast/contents.h"

static bool is_monotonic(const double *values, int64_t count) {
  for (int64_t i = 2; i < count; i++)
    if ((values[i] - values[i - 1]) * (values[1] - values[0]) <= 0) return false;
  return true;
}

// A coordinate variable must be monotonic, which longitudes that jump at a seam are not.
static const double *coordinates_of(const ac_axis *axis) {
  if (is_monotonic(axis->coordinates, axis->size)) return axis->coordinates;
  const double *unwrapped = ac_axis_unwrapped(axis);
  return !unwrapped || is_monotonic(unwrapped, axis->size) ? unwrapped : axis->coordinates;
}

// Each pair runs the way that the coordinates do.
static double *bounds_of(const ac_axis *axis, const double *coordinates) {
  double *bounds = ac_array_new(axis->size, 2 * sizeof *bounds);
  bool descends = coordinates[axis->size - 1] < coordinates[0];
  for (int64_t i = 0; bounds && i < axis->size; i++) {
    double edges[2];
    for (int end = 0; end < 2; end++) {
      edges[end] = axis->bounds[2 * i + end];
      if (ac_axis_is_longitude(axis)) edges[end] -= 360 * round((edges[end] - coordinates[i]) / 360);
    }
    bounds[2 * i + descends] = fmin(edges[0], edges[1]);
    bounds[2 * i + !descends] = fmax(edges[0], edges[1]);
  }
  return bounds;
}

static void describe_bounds(ac_contents *contents, ac_written_variable *coordinate, const char *name, int rank,
                            const int *dimensions, const double *values) {
  if (!ac_contents_has(contents, values)) return;
  const char *own = ac_contents_claim(contents, ac_phrase("%s_bnds", name));
  ac_contents_text(contents, coordinate, "bounds", own);
  ac_written_variable *variable =
      ac_contents_variable(contents, own, AC_WRITTEN_DOUBLE, rank, dimensions, (ac_field){0});
  variable->numbers = values;
}

// An axis that was known by its name alone gets the attributes that other software looks for.
static ac_field field_of(const ac_axis *axis) {
  static const ac_field standard[AC_AXIS_KINDS] = {
      [AC_AXIS_LATITUDE] = {.units = "degrees_north", .standard_name = "latitude"},
      [AC_AXIS_LONGITUDE] = {.units = "degrees_east", .standard_name = "longitude"},
      [AC_AXIS_ROTATED_LATITUDE] = {.units = "degrees", .standard_name = "grid_latitude"},
      [AC_AXIS_ROTATED_LONGITUDE] = {.units = "degrees", .standard_name = "grid_longitude"}};
  ac_field field = axis->field;
  if (axis->kind == AC_AXIS_PLAIN) return field;
  field.units = standard[axis->kind].units;
  field.standard_name = standard[axis->kind].standard_name;
  return field;
}

static const char *letter_of(const ac_axis *axis) {
  if (ac_axis_is_latitude(axis) || strcmp(axis->field.standard_name, "projection_y_coordinate") == 0) return "Y";
  return ac_axis_is_longitude(axis) || strcmp(axis->field.standard_name, "projection_x_coordinate") == 0 ? "X" : "";
}

static void list_coordinate(ac_written_grid *written, const char *name) {
  written->coordinates = ac_phrase("%s%s%s", written->coordinates, *written->coordinates ? " " : "", name);
}

static void describe_labels(ac_contents *contents, ac_written_grid *written, int index) {
  const ac_axis *axis = &written->grid->axes[index];
  bool is_own = !axis->coordinates && strcmp(axis->labels_name, axis->field.name) == 0;
  const char *name = is_own ? written->names[index] : ac_contents_claim(contents, axis->labels_name);
  ac_field field = {.name = axis->labels_name};
  ac_written_variable *variable =
      ac_contents_variable(contents, name, AC_WRITTEN_STRING, 1, &written->dimensions[index], field);
  variable->strings = axis->labels;
  if (!is_own) list_coordinate(written, name);
}

static void describe_axis(ac_contents *contents, ac_written_grid *written, int index) {
  const ac_axis *axis = &written->grid->axes[index];
  const char *name = written->names[index];
  int dimension = written->dimensions[index] = ac_contents_dimension(contents, name, axis->size);
  if (axis->labels) describe_labels(contents, written, index);
  if (!axis->coordinates) return;
  const double *coordinates = coordinates_of(axis);
  if (!ac_contents_has(contents, coordinates)) return;
  ac_written_variable *variable =
      ac_contents_variable(contents, name, AC_WRITTEN_DOUBLE, 1, &dimension, field_of(axis));
  ac_contents_text(contents, variable, "axis", letter_of(axis));
  variable->numbers = coordinates;
  if (!axis->bounds) return;
  int dimensions[] = {dimension, ac_contents_ends(contents)};
  describe_bounds(contents, variable, name, 2, dimensions, bounds_of(axis, coordinates));
}

static void describe_places(ac_contents *contents, ac_written_grid *written) {
  const ac_grid *grid = written->grid;
  int dimensions[AC_MAX_SPACE + 1];
  memcpy(dimensions, written->dimensions, sizeof written->dimensions);
  if (grid->latitude.corners)
    dimensions[grid->rank] =
        ac_contents_dimension(contents, ac_contents_claim(contents, "vertices"), grid->corner_count);
  const ac_auxiliary *both[] = {&grid->latitude, &grid->longitude};
  for (int i = 0; i < AC_COUNT(both); i++) {
    const char *name = ac_contents_claim(contents, both[i]->field.name);
    ac_written_variable *variable =
        ac_contents_variable(contents, name, AC_WRITTEN_DOUBLE, grid->rank, dimensions, both[i]->field);
    for (int64_t point = 0; point < ac_grid_points(grid); point++)
      if (isnan(both[i]->values[point])) variable->has_missing = true;
    variable->numbers = both[i]->values;
    if (both[i]->corners) describe_bounds(contents, variable, name, grid->rank + 1, dimensions, both[i]->corners);
    list_coordinate(written, name);
  }
}

static void describe_mapping(ac_contents *contents, ac_written_grid *written) {
  const ac_value *mapping = written->grid->mapping, *attributes = ac_value_get(mapping, "attributes");
  written->mapping = ac_contents_claim(contents, ac_get_string(mapping, "name"));
  ac_written_variable *variable =
      ac_contents_variable(contents, written->mapping, AC_WRITTEN_INT, 0, NULL, (ac_field){0});
  for (int i = 0; i < attributes->count; i++)
    if (attributes->items[i]->kind == AC_STRING)
      ac_contents_text(contents, variable, attributes->keys[i], attributes->items[i]->string);
    else
      ac_contents_set(contents, variable, attributes->keys[i], attributes->items[i]);
  static const double nothing = 0;
  variable->numbers = &nothing;
}

void ac_contents_grid(ac_contents *contents, ac_written_grid *written) {
  written->coordinates = written->mapping = "";
  for (int axis = 0; axis < written->grid->rank; axis++) describe_axis(contents, written, axis);
  if (written->grid->latitude.values) describe_places(contents, written);
  if (written->grid->mapping) describe_mapping(contents, written);
}
