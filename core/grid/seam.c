#include "core/grid/seam.h"

#include "core/grid/globe.h"
#include "core/grid/match.h"

// From a point to the next, or from the last to the first, going east if `direction` is 1 and west if it is -1.
static double step_after(const ac_axis *axis, int64_t index, int direction) {
  double step = direction * (axis->coordinates[(index + 1) % axis->size] - axis->coordinates[index]);
  return fabs(remainder(step, 360)) < 1e-4 ? 0 : step - 360 * floor(step / 360);
}

// The first point after a hole in longitudes that go once round, if it is far wider than the gap at the seam; or 0.
static int64_t find_hole_in_axis(const ac_axis *axis, int direction) {
  int64_t last = axis->size - 1, widest = 0;
  double turn = 0, usual = 0;
  for (int64_t i = 0; i <= last; i++) {
    turn += step_after(axis, i, direction);
    if (step_after(axis, i, direction) > step_after(axis, widest, direction)) widest = i;
  }
  if (fabs(turn - 360) > 1 || widest == last) return 0;
  for (int64_t i = 0; i <= last; i++)
    if (i != widest) usual = fmax(usual, step_after(axis, i, direction));
  return step_after(axis, widest, direction) > 1.5 * usual ? widest + 1 : 0;
}

// Likewise along one line of a mesh. `index` may lie a turn beyond its ends.
static double mesh_step_after(const ac_grid *grid, int axis, int64_t line, int64_t index) {
  int64_t size = grid->axes[axis].size, along = axis ? 1 : grid->axes[1].size, first = axis ? line * size : line;
  ac_location from = ac_grid_place(grid, first + (index + size) % size * along);
  return ac_location_distance(from, ac_grid_place(grid, first + (index + size + 1) % size * along));
}

// Whether, in nearly every line, the step after `index` is far longer than its neighbours and the gap between the ends.
// Ocean models leave false places in their land, which make long steps in some lines alone.
static bool has_hole_after(const ac_grid *grid, int axis, int64_t index) {
  int64_t lines = grid->axes[1 - axis].size, last = grid->axes[axis].size - 1, holed = 0, whole = 0;
  for (int64_t line = 0; line < lines && 10 * whole <= lines; line++) {
    double hole = mesh_step_after(grid, axis, line, index), seam = mesh_step_after(grid, axis, line, last);
    if (isnan(hole + seam)) continue;
    double beside = fmax(mesh_step_after(grid, axis, line, index - 1), mesh_step_after(grid, axis, line, index + 1));
    if (hole > 2.5 * beside && hole > 1.5 * seam)
      holed++;
    else
      whole++;
  }
  return holed > 0 && holed >= 9 * whole;
}

static int64_t find_hole(const ac_grid *grid, int axis) {
  const ac_axis *own = &grid->axes[axis];
  if (own->size < 3) return 0;
  if (ac_axis_is_longitude(own) && own->coordinates)
    return AC_MAX(find_hole_in_axis(own, 1), find_hole_in_axis(own, -1));
  if (grid->rank != 2 || !grid->latitude.values) return 0;
  for (int64_t i = 0; i + 1 < own->size; i++)
    if (has_hole_after(grid, axis, i)) return i + 1;
  return 0;
}

const ac_grid *ac_grid_join_at_seam(const ac_grid *grid, ac_selection *order) {
  *order = ac_selection_all(grid);
  for (int axis = 0; axis < grid->rank && !grid->states_boundary; axis++) {
    int64_t first = find_hole(grid, axis), size = grid->axes[axis].size - ac_axis_repeats_first(&grid->axes[axis]);
    if (!first) continue;
    if (!ac_selection_set_run(order, axis, first, size, 1, size)) return NULL;
    const ac_grid *turned = ac_grid_select(grid, order);
    if (!turned) return NULL;
    ac_grid draft = *turned;
    draft.seam = AC_SEAM_JOINED;
    draft.axes[axis].ends[0] = draft.axes[axis].ends[1] = AC_BOUNDARY_OPEN;
    return ac_grid_new(&draft);
  }
  return grid;
}

const ac_grid *ac_grid_ignore_seam(const ac_grid *grid) {
  if (grid->states_boundary || !ac_grid_is_placed(grid)) return grid;
  ac_grid draft = *grid;
  draft.seam = AC_SEAM_IGNORED;
  for (int axis = 0; axis < grid->rank; axis++)
    draft.axes[axis].ends[0] = draft.axes[axis].ends[1] = AC_BOUNDARY_UNKNOWN;
  return ac_grid_new(&draft);
}

static bool compare_blocks(const ac_grid *fine, const ac_selection *order, const int64_t *block, const ac_grid *coarse,
                           bool *same) {
  ac_scope scope = ac_scope_enter();
  const ac_grid *turned = ac_grid_select(fine, order);
  const ac_grid *blocks = turned ? ac_grid_coarsen(turned, block) : NULL;
  ac_grid_match match;
  bool compared = blocks && ac_grid_compare(blocks, coarse, &match);
  *same = compared && match.likeness == AC_SAME_POINTS;
  return ac_scope_finish(scope, compared);
}

bool ac_grid_align_blocks(const ac_grid *fine, const int64_t *block, const ac_grid *coarse, ac_selection *order) {
  *order = ac_selection_all(fine);
  if (fine->rank != coarse->rank || !ac_grid_is_placed(fine)) return true;
  for (int axis = 0; axis < fine->rank; axis++) {
    int64_t size = fine->axes[axis].size;
    for (int64_t first = 0; first < block[axis] && ac_axis_wraps(&fine->axes[axis]); first++) {
      ac_selection turn = ac_selection_all(fine);
      bool same = false;
      if (!ac_selection_set_run(&turn, axis, first, size, 1, size)) return false;
      if (!compare_blocks(fine, &turn, block, coarse, &same)) return false;
      if (!same) continue;
      *order = turn;
      return true;
    }
  }
  return true;
}
