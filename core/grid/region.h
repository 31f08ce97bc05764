// Regions: ranges of coordinates, by axis name or as latitude and longitude. Both ends are included. Longitudes run
// eastward from the first to the second, in either convention; other ranges may be given either way round.
#ifndef AC_GRID_REGION_H
#define AC_GRID_REGION_H

#include "core/grid/selection.h"

// An option's check, which gives a table of pairs of numbers.
const ac_value *ac_region_check(const ac_value *value, const char *path);

// Which points lie in a checked region: [*shape]. Refuses a region with none. `path` names it.
bool *ac_region_find(const ac_grid *grid, const ac_value *region, const char *path);
// The least box round the points that are `inside`. It may cross the seam of a periodic axis. Of a list of points, it
// is just those.
bool ac_region_enclose(const ac_grid *grid, const bool *inside, ac_selection *box);
// The grid of that box. One that crosses the seam is in one piece, also in outputs.
ac_grid *ac_region_grid(const ac_grid *grid, const ac_selection *box);

#endif
