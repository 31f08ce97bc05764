#include "core/grid/region.h"

#include <string.h>

#include "core/grid/globe.h"

const ac_value *ac_region_check(const ac_value *value, const char *path) {
  static const ac_option pair = {.name = "", .type = AC_OPTION_NUMBER, .list = true};
  if (value->kind != AC_TABLE || !value->count)
    return ac_refuse("%s: expected ranges by name, as in { latitude = { 30, 60 }, longitude = { -10, 40 } }; got %s",
                     path, ac_value_describe(value));
  ac_value *checked = ac_value_table();
  for (int i = 0; i < value->count; i++) {
    const char *own = ac_phrase("%s.%s", path, value->keys[i]);
    const ac_value *range = ac_option_check(&pair, value->items[i], own);
    if (!range) return NULL;
    if (range->count != 2)
      return ac_refuse("%s: expected the two ends of a range, as in { 30, 60 }; got %s", own, ac_value_describe(range));
    checked = ac_value_set(checked, value->keys[i], range);
  }
  return checked;
}

// An end counts as reached by a coordinate that was rounded to single precision.
static bool is_within(const ac_value *range, double value, bool is_longitude) {
  double first = range->items[0]->number, second = range->items[1]->number;
  double slack = 2e-7 * fmax(is_longitude ? 360 : 0, fmax(fabs(first), fabs(second)));
  if (!is_longitude) return value >= fmin(first, second) - slack && value <= fmax(first, second) + slack;
  double width = second - first, east = value - first + slack;
  if (width < 0) width += 360 * (floor(-width / 360) + 1); // 180 to -180 is the whole circle
  return east - 360 * floor(east / 360) <= width + 2 * slack;
}

static const ac_auxiliary *auxiliary_named(const ac_grid *grid, const char *name) {
  if (!grid->latitude.values) return NULL;
  if (strcmp(name, "latitude") == 0 || strcmp(name, grid->latitude.field.name) == 0) return &grid->latitude;
  if (strcmp(name, "longitude") == 0 || strcmp(name, grid->longitude.field.name) == 0) return &grid->longitude;
  return NULL;
}

static void keep_by_place(const ac_grid *grid, const ac_auxiliary *auxiliary, const ac_value *range, bool *inside) {
  for (int64_t point = 0; point < ac_grid_points(grid); point++)
    inside[point] = inside[point] && is_within(range, auxiliary->values[point], auxiliary == &grid->longitude);
}

static bool keep_along_axis(const ac_grid *grid, const char *name, const ac_value *range, const char *path,
                            bool *inside) {
  int index = ac_grid_axis_named(grid, name, path);
  if (index < 0) return false;
  const ac_axis *axis = &grid->axes[index];
  if (!axis->coordinates)
    return ac_refuse("%s.%s: this axis has no coordinates; count its points with data.crop", path, name);
  bool any = false;
  int64_t distinct = axis->size - ac_axis_repeats_first(axis);
  for (int64_t point = 0; point < ac_grid_points(grid); point++) {
    int64_t at = ac_grid_index(grid, point, index);
    bool within = at < distinct && is_within(range, axis->coordinates[at], ac_axis_is_longitude(axis));
    any = any || within;
    inside[point] = inside[point] && within;
  }
  return any || ac_refuse("%s.%s: no point lies in %s, since the axis has %s; choose a range within that", path, name,
                          ac_value_describe(range), ac_axis_describe(axis));
}

bool *ac_region_find(const ac_grid *grid, const ac_value *region, const char *path) {
  int64_t points = ac_grid_points(grid);
  bool *inside = ac_array_new(points, sizeof *inside);
  if (!inside) return NULL;
  for (int64_t point = 0; point < points; point++) inside[point] = true;
  for (int i = 0; i < region->count; i++) {
    const ac_auxiliary *auxiliary = auxiliary_named(grid, region->keys[i]);
    if (auxiliary)
      keep_by_place(grid, auxiliary, region->items[i], inside);
    else if (!keep_along_axis(grid, region->keys[i], region->items[i], path, inside))
      return NULL;
  }
  for (int64_t point = 0; point < points; point++)
    if (inside[point]) return inside;
  return ac_refuse("%s: no point of the grid lies in %s; choose ranges within it", path, ac_value_describe(region));
}

static bool select_used(const bool *used, int64_t size, ac_selection *box) {
  int64_t *indices = ac_array_new(size, sizeof *indices), count = 0;
  if (!indices) return false;
  for (int64_t i = 0; i < size; i++)
    if (used[i]) indices[count++] = i;
  box->indices[0] = indices;
  box->size[0] = count;
  return true;
}

// Leaves out the longest stretch that is not used: at the ends, or anywhere round a circle.
static bool enclose_along(const ac_axis *axis, const bool *used, int index, ac_selection *box) {
  bool skips_repeat = ac_axis_repeats_first(axis) && !used[axis->size - 1];
  int64_t size = axis->size - skips_repeat, first = 0, last = size - 1;
  while (!used[first]) first++;
  while (!used[last]) last--;
  int64_t start = first, gap = size - (last - first + 1);
  for (int64_t i = first, previous = first; ac_axis_wraps(axis) && i <= last; i++) {
    if (!used[i]) continue;
    if (i - previous - 1 > gap) {
      gap = i - previous - 1;
      start = i;
    }
    previous = i;
  }
  return ac_selection_set_run(box, index, start, size - gap, 1, size);
}

bool ac_region_enclose(const ac_grid *grid, const bool *inside, ac_selection *box) {
  *box = ac_selection_all(grid);
  if (grid->rank == 1 && grid->latitude.values) return select_used(inside, grid->axes[0].size, box);
  for (int axis = 0; axis < grid->rank; axis++) {
    bool *used = ac_array_new(grid->axes[axis].size, sizeof *used);
    if (!used) return false;
    for (int64_t point = 0; point < ac_grid_points(grid); point++)
      if (inside[point]) used[ac_grid_index(grid, point, axis)] = true;
    if (!enclose_along(&grid->axes[axis], used, axis, box)) return false;
  }
  return true;
}

// Moves the points that came from beyond the seam to follow the others.
static bool join_across_seam(ac_axis *axis, const ac_axis *whole) {
  const double *positions = ac_axis_unbroken_positions(axis, ac_axis_is_flipped(whole));
  if (!positions) return false;
  if (positions[axis->size - 1] == ac_axis_stored_position(axis, axis->size - 1)) return true;
  axis->stored.positions = positions;
  if (!axis->coordinates) return true;
  axis->coordinates = ac_axis_unwrapped(axis);
  return axis->coordinates;
}

ac_grid *ac_region_grid(const ac_grid *grid, const ac_selection *box) {
  const ac_grid *selected = ac_grid_select(grid, box);
  if (!selected) return NULL;
  ac_grid draft = *selected;
  for (int axis = 0; axis < grid->rank; axis++)
    if (!join_across_seam(&draft.axes[axis], &grid->axes[axis])) return NULL;
  return ac_grid_new(&draft);
}
