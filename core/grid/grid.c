#include "core/grid/grid.h"

#include <string.h>

#include "core/grid/globe.h"

const char *const ac_boundary_names[] = {"unknown", "wall", "open", "periodic", NULL};
const char *const ac_axis_kind_names[] = {"plain", "latitude", "longitude", "rotated latitude", "rotated longitude",
                                          NULL};

static bool hold_all(ac_grid *grid, const void *const *objects, int count) {
  for (int i = 0; i < count; i++)
    if (objects[i] && !ac_hold(grid, objects[i])) return false;
  return true;
}

static bool hold_axis(ac_grid *grid, ac_axis *axis) {
  if (axis->labels) {
    axis->labels_name = ac_text("%s", axis->labels_name);
    if (!axis->labels_name) return false;
  }
  const void *arrays[] = {axis->coordinates, axis->bounds, axis->stored.positions, axis->labels, axis->labels_name};
  return ac_field_hold(grid, &axis->field) && hold_all(grid, arrays, AC_COUNT(arrays));
}

static bool hold_auxiliary(ac_grid *grid, ac_auxiliary *auxiliary) {
  const void *arrays[] = {auxiliary->values, auxiliary->corners};
  return ac_field_hold(grid, &auxiliary->field) && hold_all(grid, arrays, AC_COUNT(arrays));
}

ac_grid *ac_grid_new(const ac_grid *draft) {
  ac_grid *grid = ac_object_new(sizeof *grid, NULL);
  if (!grid) return NULL;
  *grid = *draft;
  grid->shape = (ac_shape){.ndim = grid->rank};
  for (int i = 0; i < grid->rank; i++) {
    ac_axis *axis = &grid->axes[i];
    grid->shape.size[i] = axis->size;
    if (!axis->stored.size) {
      axis->stored.axis = i;
      axis->stored.size = axis->size;
    }
    if (!hold_axis(grid, axis)) return NULL;
  }
  if (!hold_auxiliary(grid, &grid->latitude) || !hold_auxiliary(grid, &grid->longitude)) return NULL;
  if (grid->mapping && !ac_hold(grid, grid->mapping)) return NULL;
  for (int i = 0; i < grid->rank; i++) {
    ac_boundary *ends = grid->axes[i].ends;
    if (ends[0] == AC_BOUNDARY_UNKNOWN && ends[1] == AC_BOUNDARY_UNKNOWN)
      ends[0] = ends[1] = ac_globe_boundary(grid, i);
  }
  return grid;
}

ac_grid *ac_grid_of_shape(ac_shape shape) {
  if (shape.ndim > AC_MAX_SPACE) return ac_refuse("a grid has at most %d axes, not %d", AC_MAX_SPACE, shape.ndim);
  ac_grid draft = {.rank = shape.ndim};
  for (int i = 0; i < shape.ndim; i++) draft.axes[i].size = shape.size[i];
  return ac_grid_new(&draft);
}

const ac_grid *ac_grid_resized(const ac_grid *grid, ac_shape shape) {
  if (ac_shape_equal(grid->shape, shape)) return grid;
  if (grid->rank != shape.ndim) return ac_grid_of_shape(shape);
  ac_grid draft = {.rank = grid->rank, .states_boundary = grid->states_boundary, .seam = grid->seam};
  for (int i = 0; i < grid->rank; i++) {
    const ac_axis *axis = &grid->axes[i];
    draft.axes[i] = (ac_axis){
        .field = axis->field, .kind = axis->kind, .size = shape.size[i], .ends = {axis->ends[0], axis->ends[1]}};
  }
  return ac_grid_new(&draft);
}

int ac_grid_find(const ac_grid *grid, ac_axis_kind kind) {
  for (int i = 0; i < grid->rank; i++)
    if (grid->axes[i].kind == kind) return i;
  return -1;
}

// "latitude" and "longitude" name those axes, whatever the file calls them.
int ac_grid_axis_named(const ac_grid *grid, const char *name, const char *path) {
  ac_names names = AC_NAMES(grid->axes, grid->rank);
  int axis = ac_names_find(names, name);
  if (axis < 0 && strcmp(name, "latitude") == 0) axis = ac_grid_find(grid, AC_AXIS_LATITUDE);
  if (axis < 0 && strcmp(name, "longitude") == 0) axis = ac_grid_find(grid, AC_AXIS_LONGITUDE);
  if (axis < 0)
    ac_error_set(AC_REFUSED, "%s: the grid has no axis \"%s\"; %s", path, name, ac_names_suggest(names, name));
  return axis;
}

int64_t ac_grid_index(const ac_grid *grid, int64_t point, int axis) {
  for (int later = grid->rank - 1; later > axis; later--) point /= grid->axes[later].size;
  return point % grid->axes[axis].size;
}

bool ac_grid_is_placed(const ac_grid *grid) {
  for (int i = 0; i < grid->rank; i++)
    if (grid->axes[i].coordinates || grid->axes[i].labels) return true;
  return grid->latitude.values;
}

bool ac_grid_has_north_first(const ac_grid *grid) {
  int index = ac_grid_find(grid, AC_AXIS_LATITUDE);
  if (index < 0) return false;
  const ac_axis *axis = &grid->axes[index];
  bool descends = axis->coordinates && axis->size > 1;
  for (int64_t i = 1; descends && i < axis->size; i++) descends = axis->coordinates[i] < axis->coordinates[i - 1];
  return descends;
}

const char *ac_grid_describe_shape(const ac_grid *grid) {
  const char *text = "";
  for (int i = 0; i < grid->rank; i++)
    text = ac_phrase("%s%s%lld", text, i ? " x " : "", (long long)grid->axes[i].size);
  return text;
}

// Most steps tell, since one may cross the seam.
bool ac_axis_is_flipped(const ac_axis *axis) {
  int64_t falls = 0;
  for (int64_t i = 1; i < axis->size; i++)
    falls += ac_axis_stored_position(axis, i) < ac_axis_stored_position(axis, i - 1);
  return 2 * falls > axis->size - 1;
}

bool ac_axis_repeats_first(const ac_axis *axis) {
  if (!ac_axis_is_longitude(axis) || !axis->coordinates || axis->size < 3) return false;
  const double *at = axis->coordinates;
  return fabs(ac_axis_difference(axis, at[0], at[axis->size - 1])) < 0.1 * fabs(ac_axis_difference(axis, at[0], at[1]));
}

double ac_axis_difference(const ac_axis *axis, double from, double to) {
  return ac_axis_is_longitude(axis) ? remainder(to - from, 360) : to - from;
}

double *ac_axis_unwrapped(const ac_axis *axis) {
  double *values = ac_array_new(axis->size, sizeof *values);
  if (!values) return NULL;
  memcpy(values, axis->coordinates, (size_t)axis->size * sizeof *values);
  if (!ac_axis_is_longitude(axis)) return values;
  bool jumped = false;
  for (int64_t i = 1; i < axis->size; i++) {
    double turns = round((values[i] - values[i - 1]) / 360);
    if (fabs(values[i] - values[i - 1]) <= 180) continue;
    values[i] -= 360 * turns;
    jumped = true;
  }
  if (!jumped || fmax(values[0], values[axis->size - 1]) < 360) return values;
  for (int64_t i = 0; i < axis->size; i++) values[i] -= 360;
  return values;
}

const char *ac_axis_describe(const ac_axis *axis) {
  const char *units = axis->field.units,
             *points = ac_phrase("%lld point%s", (long long)axis->size, axis->size == 1 ? "" : "s");
  int64_t last = axis->size - 1;
  if (axis->labels)
    return ac_phrase("\"%s\" to \"%s\" in %s", axis->labels->items[0]->string, axis->labels->items[last]->string,
                     points);
  if (axis->coordinates)
    return ac_phrase("%.7g to %.7g%s%s in %s", axis->coordinates[0], axis->coordinates[last], *units ? " " : "", units,
                     points);
  if (axis->size == axis->stored.size) return points;
  return ac_phrase("%.7g to %.7g of the %lld stored, in %s", ac_axis_stored_position(axis, 0) + 1,
                   ac_axis_stored_position(axis, last) + 1, (long long)axis->stored.size, points);
}
