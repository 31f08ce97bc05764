// The variables that place a forecast's points, as CF has them: axes, bounds, the places of a mesh and a grid mapping.
#include <string.h>

#include "core/forecast/writer.h"
#include "core/grid/labels.h"

double ac_written_grid_bytes(const ac_grid *grid) {
  double bytes = 16384;
  for (int i = 0; i < grid->rank; i++) {
    const ac_field *field = &grid->axes[i].field;
    bytes += 24 * (double)grid->axes[i].size + 4 * (double)(strlen(field->name) + strlen(field->units) +
                                                            strlen(field->long_name) + strlen(field->standard_name));
    const ac_value *labels = grid->axes[i].labels;
    if (labels) bytes += 16384 + 2 * (double)ac_labels_bytes(labels) + 96 * (double)labels->count;
  }
  if (grid->latitude.values) bytes += 16 * (double)ac_grid_points(grid) * (1 + grid->corner_count);
  const ac_value *attributes = ac_value_get(grid->mapping, "attributes");
  for (int i = 0; attributes && i < attributes->count; i++) {
    const ac_value *item = attributes->items[i];
    bytes += 1024 + 2 * (double)(item->kind == AC_STRING ? strlen(item->string) : 8 * (size_t)item->count);
  }
  return bytes;
}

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

static void write_bounds(ac_writer *writer, int coordinate, const char *name, int rank, const int *dimensions,
                         const double *values) {
  if (!ac_writer_has(writer, values)) return;
  const char *own = ac_writer_claim(writer, ac_phrase("%s_bnds", name));
  ac_writer_text(writer, coordinate, "bounds", own);
  int variable = ac_writer_variable(writer, own, NC_DOUBLE, rank, dimensions, (ac_field){0});
  AC_WRITE(writer, nc_put_var_double(writer->file, variable, values));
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

static void write_labels(ac_writer *writer, ac_written_grid *written, int index) {
  const ac_axis *axis = &written->grid->axes[index];
  const char **strings = ac_array_new(axis->size, sizeof *strings);
  if (!ac_writer_has(writer, strings)) return;
  for (int64_t i = 0; i < axis->size; i++) strings[i] = axis->labels->items[i]->string;
  bool is_own = !axis->coordinates && strcmp(axis->labels_name, axis->field.name) == 0;
  const char *name = is_own ? written->names[index] : ac_writer_claim(writer, axis->labels_name);
  ac_field field = {.name = axis->labels_name};
  int variable = ac_writer_variable(writer, name, NC_STRING, 1, &written->dimensions[index], field);
  AC_WRITE(writer, nc_put_var_string(writer->file, variable, strings));
  if (!is_own) written->coordinates = ac_phrase("%s%s ", written->coordinates, name);
}

static void write_axis(ac_writer *writer, ac_written_grid *written, int index) {
  const ac_axis *axis = &written->grid->axes[index];
  const char *name = written->names[index];
  int dimension = written->dimensions[index] = ac_writer_dimension(writer, name, axis->size);
  if (axis->labels) write_labels(writer, written, index);
  if (!axis->coordinates) return;
  const double *coordinates = coordinates_of(axis);
  if (!ac_writer_has(writer, coordinates)) return;
  int variable = ac_writer_variable(writer, name, NC_DOUBLE, 1, &dimension, field_of(axis));
  ac_writer_text(writer, variable, "axis", letter_of(axis));
  AC_WRITE(writer, nc_put_var_double(writer->file, variable, coordinates));
  if (!axis->bounds) return;
  int dimensions[] = {dimension, ac_writer_ends(writer, &written->ends)};
  write_bounds(writer, variable, name, 2, dimensions, bounds_of(axis, coordinates));
}

static void write_places(ac_writer *writer, ac_written_grid *written) {
  const ac_grid *grid = written->grid;
  int dimensions[AC_MAX_SPACE + 1];
  memcpy(dimensions, written->dimensions, sizeof written->dimensions);
  if (grid->latitude.corners)
    dimensions[grid->rank] = ac_writer_dimension(writer, ac_writer_claim(writer, "vertices"), grid->corner_count);
  const ac_auxiliary *both[] = {&grid->latitude, &grid->longitude};
  for (int i = 0; i < AC_COUNT(both); i++) {
    const char *name = ac_writer_claim(writer, both[i]->field.name);
    int variable = ac_writer_variable(writer, name, NC_DOUBLE, grid->rank, dimensions, both[i]->field);
    bool has_missing = false;
    for (int64_t point = 0; point < ac_grid_points(grid); point++)
      has_missing = has_missing || isnan(both[i]->values[point]);
    if (has_missing)
      AC_WRITE(writer, nc_put_att_double(writer->file, variable, "_FillValue", NC_DOUBLE, 1, &(double){NAN}));
    AC_WRITE(writer, nc_put_var_double(writer->file, variable, both[i]->values));
    if (both[i]->corners) write_bounds(writer, variable, name, grid->rank + 1, dimensions, both[i]->corners);
    written->coordinates = ac_phrase("%s%s ", written->coordinates, name);
  }
}

static void write_mapping(ac_writer *writer, ac_written_grid *written) {
  const ac_value *mapping = written->grid->mapping, *attributes = ac_value_get(mapping, "attributes");
  written->mapping = ac_writer_claim(writer, ac_get_string(mapping, "name"));
  int variable = ac_writer_variable(writer, written->mapping, NC_INT, 0, NULL, (ac_field){0});
  for (int i = 0; i < attributes->count; i++) {
    const ac_value *item = attributes->items[i];
    if (item->kind == AC_STRING) {
      ac_writer_text(writer, variable, attributes->keys[i], item->string);
      continue;
    }
    double *numbers = ac_array_new(item->count, sizeof *numbers);
    if (!ac_writer_has(writer, numbers)) return;
    for (int k = 0; k < item->count; k++) numbers[k] = item->items[k]->number;
    AC_WRITE(writer,
             nc_put_att_double(writer->file, variable, attributes->keys[i], NC_DOUBLE, (size_t)item->count, numbers));
  }
  AC_WRITE(writer, nc_put_var_int(writer->file, variable, &(int){0}));
}

void ac_writer_grid(ac_writer *writer, ac_written_grid *written) {
  written->coordinates = written->mapping = "";
  for (int axis = 0; axis < written->grid->rank; axis++) write_axis(writer, written, axis);
  if (written->grid->latitude.values) write_places(writer, written);
  if (written->grid->mapping) write_mapping(writer, written);
}
