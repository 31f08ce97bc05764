// A grid as a checkpoint keeps it: plain data for what is small, float64 tensors for the coordinates, and bytes for
// labels. The edges of cells are not kept.
#ifndef AC_GRID_DESCRIPTION_H
#define AC_GRID_DESCRIPTION_H

#include "core/grid/grid.h"

ac_value *ac_grid_describe(const ac_grid *grid);
// A table of tensors by name, which may be empty.
ac_value *ac_grid_tensors(const ac_grid *grid);
// Whether a grid with this description has any.
bool ac_grid_description_has_tensors(const ac_value *description);
// Checks both, and refuses what does not fit. `tensors` may be NULL if there are none.
ac_grid *ac_grid_from_description(const ac_value *description, const ac_value *tensors);

#endif
