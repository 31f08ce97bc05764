// Some or all of a grid's points, in a new order: a flip, a roll, a crop, a region or an exchange of axes.
#ifndef AC_GRID_SELECTION_H
#define AC_GRID_SELECTION_H

#include "core/grid/grid.h"

// Axis i of the result is axis from[i] of the whole, at indices[i]. The lists belong to the scope that made them.
typedef struct {
  int from[AC_MAX_SPACE];
  int64_t size[AC_MAX_SPACE];
  const int64_t *indices[AC_MAX_SPACE]; // NULL for 0, 1, 2 and so on
} ac_selection;

// Every point, in its own order.
ac_selection ac_selection_all(const ac_grid *grid);
bool ac_selection_is_all(const ac_selection *selection, const ac_grid *whole);
// Makes an axis of the result `count` points from `first` on, in steps of 1 or -1, round the `length` of the whole.
bool ac_selection_set_run(ac_selection *selection, int axis, int64_t first, int64_t count, int step, int64_t length);
static inline int64_t ac_selection_index(const ac_selection *selection, int axis, int64_t i) {
  return selection->indices[axis] ? selection->indices[axis][i] : i;
}

// For each point of the result, the point of the whole that it is.
int64_t *ac_selection_points(const ac_selection *selection, const ac_grid *whole);
// Copies items of `bytes` each: to[i] = from[points[i]], or for scatter, to[points[i]] = from[i].
void ac_points_gather(const int64_t *points, int64_t count, size_t bytes, const void *from, void *to);
void ac_points_scatter(const int64_t *points, int64_t count, size_t bytes, const void *from, void *to);

// The grid of the selected points. An end that is cut off becomes open.
ac_grid *ac_grid_select(const ac_grid *whole, const ac_selection *selection);
// The selection that puts a grid's points in the order of its file.
bool ac_grid_stored_order(const ac_grid *grid, ac_selection *order);
// Where an axis's points lie in its file, with those that follow its seam counted on from the file's end: [size].
double *ac_axis_unbroken_positions(const ac_axis *axis, bool flipped);
// The grid of blocks of `block[axis]` points, which must divide the axes.
ac_grid *ac_grid_coarsen(const ac_grid *fine, const int64_t *block);

// The indices that put `keys` in ascending order. Equal keys keep theirs.
int64_t *ac_ascending_order(const double *keys, int64_t count);

#endif
