// Whether two grids have the same points, and in which order.
#ifndef AC_GRID_MATCH_H
#define AC_GRID_MATCH_H

#include "core/grid/selection.h"

typedef enum {
  AC_SAME_POINTS,      // to a hundredth of their spacing; longitudes may be in another convention
  AC_OTHER_RESOLUTION, // over the same domain
  AC_OTHER_DOMAIN,
} ac_likeness;

typedef struct {
  ac_likeness likeness;
  const char *difference; // a phrase that tells of the grid first and the reference second; NULL for the same points
  // Puts the grid's points in the reference's order. Where they are not the same, it makes the axes run the same way.
  ac_selection order;
} ac_grid_match;

// An axis that has no coordinates in one of the grids is taken to be the other's, if it has the same size. Refuses
// grids of different ranks.
bool ac_grid_compare(const ac_grid *grid, const ac_grid *reference, ac_grid_match *match);
// For the files of one data set: refuses all but the same points, stated by both. Its message follows the
// names of the reference and then the grid.
bool ac_grid_order_like(const ac_grid *grid, const ac_grid *reference, ac_selection *order);

// match_places.c, for grids that both have places. `match` comes with what their axes say.
bool ac_grid_compare_places(const ac_grid *grid, const ac_grid *reference, ac_grid_match *match);

#endif
