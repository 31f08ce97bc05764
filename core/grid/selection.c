#include "core/grid/selection.h"
#include "core/grid/labels.h"

#include <stdlib.h>
#include <string.h>

ac_selection ac_selection_all(const ac_grid *grid) {
  ac_selection all = {.from = {0, 1, 2}};
  for (int axis = 0; axis < grid->rank; axis++) all.size[axis] = grid->axes[axis].size;
  return all;
}

bool ac_selection_is_all(const ac_selection *selection, const ac_grid *whole) {
  for (int axis = 0; axis < whole->rank; axis++) {
    if (selection->from[axis] != axis || selection->size[axis] != whole->axes[axis].size) return false;
    for (int64_t i = 0; selection->indices[axis] && i < selection->size[axis]; i++)
      if (selection->indices[axis][i] != i) return false;
  }
  return true;
}

bool ac_selection_set_run(ac_selection *selection, int axis, int64_t first, int64_t count, int step, int64_t length) {
  int64_t *indices = ac_array_new(count, sizeof *indices);
  if (!indices) return false;
  for (int64_t i = 0; i < count; i++) indices[i] = (first + step * i + length) % length;
  selection->size[axis] = count;
  selection->indices[axis] = indices;
  return true;
}

int64_t *ac_selection_points(const ac_selection *selection, const ac_grid *whole) {
  int64_t count = 1, filled = 1;
  for (int axis = 0; axis < whole->rank; axis++) count *= selection->size[axis];
  int64_t *points = ac_array_new(count, sizeof *points);
  if (!points) return NULL;
  for (int axis = whole->rank - 1; axis >= 0; axis--) {
    int64_t stride = ac_shape_count(ac_shape_part(whole->shape, selection->from[axis] + 1, whole->rank));
    for (int64_t i = selection->size[axis] - 1; i >= 0; i--) {
      int64_t offset = ac_selection_index(selection, axis, i) * stride;
      for (int64_t j = 0; j < filled; j++) points[i * filled + j] = points[j] + offset;
    }
    filled *= selection->size[axis];
  }
  return points;
}

// How many of the points from `first` on follow each other, and so can be copied at once.
static int64_t run_length(const int64_t *points, int64_t first, int64_t count) {
  int64_t length = 1;
  while (first + length < count && points[first + length] == points[first] + length) length++;
  return length;
}

void ac_points_gather(const int64_t *points, int64_t count, size_t bytes, const void *from, void *to) {
  for (int64_t i = 0, length = 0; i < count; i += length) {
    length = run_length(points, i, count);
    memcpy((char *)to + (size_t)i * bytes, (const char *)from + (size_t)points[i] * bytes, (size_t)length * bytes);
  }
}

void ac_points_scatter(const int64_t *points, int64_t count, size_t bytes, const void *from, void *to) {
  for (int64_t i = 0, length = 0; i < count; i += length) {
    length = run_length(points, i, count);
    memcpy((char *)to + (size_t)points[i] * bytes, (const char *)from + (size_t)i * bytes, (size_t)length * bytes);
  }
}

// Replaces an optional array, of `width` numbers for each item, by its items at `indices`.
static bool take(const double **values, const int64_t *indices, int64_t count, int width) {
  if (!*values || !indices) return true;
  size_t bytes = (size_t)width * sizeof(double);
  double *taken = ac_array_new(count, bytes);
  if (!taken) return false;
  ac_points_gather(indices, count, bytes, *values, taken);
  *values = taken;
  return true;
}

static void select_ends(const ac_axis *whole, const int64_t *indices, ac_axis *axis) {
  bool cut = axis->size < whole->size - ac_axis_repeats_first(whole);
  for (int end = 0; end < 2; end++) {
    int64_t index = indices[end ? axis->size - 1 : 0];
    if (ac_axis_wraps(whole))
      axis->ends[end] = cut ? AC_BOUNDARY_OPEN : AC_BOUNDARY_PERIODIC;
    else if (axis->size == 1)
      axis->ends[end] = index == (end ? whole->size - 1 : 0) ? whole->ends[end] : AC_BOUNDARY_OPEN;
    else
      axis->ends[end] = index == 0 || index == whole->size - 1 ? whole->ends[index != 0] : AC_BOUNDARY_OPEN;
  }
}

static bool select_axis(const ac_axis *whole, const int64_t *indices, int64_t size, ac_axis *axis) {
  *axis = *whole;
  if (!indices) return true;
  axis->size = size;
  select_ends(whole, indices, axis);
  double *positions = ac_array_new(size, sizeof *positions);
  if (!positions) return false;
  for (int64_t i = 0; i < size; i++) positions[i] = ac_axis_stored_position(whole, indices[i]);
  axis->stored.positions = positions;
  if (whole->labels) {
    axis->labels = ac_labels_take(whole->labels, indices, size);
    if (!axis->labels) return false;
  }
  if (!take(&axis->coordinates, indices, size, 1)) return false;
  return take(&axis->bounds, indices, size, 2);
}

static bool select_auxiliaries(const ac_grid *whole, const ac_selection *selection, ac_grid *draft) {
  const int64_t *points = ac_selection_points(selection, whole);
  if (!points) return false;
  int64_t count = 1;
  for (int axis = 0; axis < whole->rank; axis++) count *= selection->size[axis];
  ac_auxiliary *both[] = {&draft->latitude, &draft->longitude};
  for (int i = 0; i < AC_COUNT(both); i++) {
    if (!take(&both[i]->values, points, count, 1)) return false;
    if (!take(&both[i]->corners, points, count, whole->corner_count)) return false;
  }
  return true;
}

ac_grid *ac_grid_select(const ac_grid *whole, const ac_selection *selection) {
  ac_grid draft = *whole;
  for (int i = 0; i < whole->rank; i++)
    if (!select_axis(&whole->axes[selection->from[i]], selection->indices[i], selection->size[i], &draft.axes[i]))
      return NULL;
  if (whole->latitude.values && !select_auxiliaries(whole, selection, &draft)) return NULL;
  return ac_grid_new(&draft);
}

static int compare_keys(const void *left, const void *right, void *keys) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  const double *key = keys;
  if (key[a] != key[b]) return key[a] < key[b] ? -1 : 1;
  return a < b ? -1 : a > b;
}

int64_t *ac_ascending_order(const double *keys, int64_t count) {
  int64_t *order = ac_array_new(count, sizeof *order);
  if (!order) return NULL;
  for (int64_t i = 0; i < count; i++) order[i] = i;
  qsort_r(order, (size_t)count, sizeof *order, compare_keys, (void *)keys);
  return order;
}

bool ac_grid_stored_order(const ac_grid *grid, ac_selection *order) {
  *order = (ac_selection){0};
  for (int i = 0; i < grid->rank; i++) {
    const ac_axis *axis = &grid->axes[i];
    int place = axis->stored.axis;
    order->from[place] = i;
    order->size[place] = axis->size;
    if (!axis->stored.positions) continue;
    order->indices[place] = ac_ascending_order(axis->stored.positions, axis->size);
    if (!order->indices[place]) return false;
  }
  return true;
}

double *ac_axis_unbroken_positions(const ac_axis *axis, bool flipped) {
  double *positions = ac_array_new(axis->size, sizeof *positions);
  if (!positions) return NULL;
  double turn = (double)(flipped ? -axis->stored.size : axis->stored.size);
  for (int64_t i = 0; i < axis->size; i++) {
    positions[i] = ac_axis_stored_position(axis, i);
    if (i > 0 && (positions[i] - positions[i - 1]) * turn < 0) positions[i] += turn;
  }
  return positions;
}
