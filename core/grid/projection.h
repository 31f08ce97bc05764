// Whether two grid mappings are one projection. Each may give it in CF's attributes, as WKT, for PROJ, or by a code.
#ifndef AC_GRID_PROJECTION_H
#define AC_GRID_PROJECTION_H

#include "core/grid/grid.h"

// A phrase that tells of the grid first; NULL if the projections are the same, or cannot be compared. The figure of
// the earth moves the points too little to count.
const char *ac_projection_difference(const ac_grid *grid, const ac_grid *reference);

#endif
