// The seam of the longitudes: the place round the globe where a file's points begin and end.
#ifndef AC_GRID_SEAM_H
#define AC_GRID_SEAM_H

#include "core/grid/selection.h"

// A region that was cut from a globe across its seam may be stored as 0, 5, 10, 350, 355. This gives the order that
// has it in one piece, and the grid of that. For any other grid it gives `grid` itself and its own order.
const ac_grid *ac_grid_join_at_seam(const ac_grid *grid, ac_selection *order);
// The same grid with AC_SEAM_IGNORED.
const ac_grid *ac_grid_ignore_seam(const ac_grid *grid);

// Blocks are counted from the seam, so a globe in another convention may fall into other blocks. This gives the turn
// of its periodic axes after which its blocks are the points of `coarse`, or no turn if none does that.
bool ac_grid_align_blocks(const ac_grid *fine, const int64_t *block, const ac_grid *coarse, ac_selection *order);

#endif
