// The forcing `solar`: sunlight on level ground at the top of the atmosphere, over the solar constant.
#ifndef AC_DATA_SUNLIGHT_H
#define AC_DATA_SUNLIGHT_H

#include "core/grid/grid.h"
#include "core/source/calendar.h"

// Points on the globe. An object.
typedef struct ac_sites ac_sites;

// Refuses a grid without latitudes. `order` gives the grid's point for each site, or is NULL for the grid's own order.
ac_sites *ac_sites_new(const ac_grid *grid, const int64_t *order);
bool ac_sites_have_longitudes(const ac_sites *sites);
// Fills one value for each site, `stride` apart. Where a step is a day or more, they are means over the step round
// `time`, or over its calendar months; and without longitudes, over the day.
void ac_sunlight(const ac_sites *sites, ac_timeline timeline, double time, float *out, int64_t stride);

#endif
