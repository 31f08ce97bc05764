// Where the points of a GRIB grid are. Rows and columns here run with y and x rising, whatever the scanning order.
#ifndef AC_STORE_GRIB_GEOMETRY_H
#define AC_STORE_GRIB_GEOMETRY_H

#include "core/base/value.h"
#include "core/store/grib/decoder.h"

static inline bool ac_grib_has_axes(const ac_grib_grid *grid) { return grid->kind >= AC_GRIB_REGULAR; }
static inline bool ac_grib_is_projected(const ac_grib_grid *grid) { return grid->kind >= AC_GRIB_LAMBERT; }

// An object.
typedef struct {
  double *y, *x; // in degrees, or in metres for a projection
} ac_grib_axes;

// For a grid that has axes.
ac_grib_axes *ac_grib_axes_new(const ac_grib_grid *grid);
// Whether two grids have the same points, in any scanning order. The axes are NULL for a grid that has none.
bool ac_grib_same_points(const ac_grib_grid *a, const ac_grib_axes *a_axes, const ac_grib_grid *b,
                         const ac_grib_axes *b_axes);
// Where a point's value lies in its message.
int64_t ac_grib_stored_at(const ac_grib_grid *grid, int64_t row, int64_t column);

// For a rotated or projected grid: the attributes of its grid mapping, and its latitudes or longitudes by rows.
ac_value *ac_grib_mapping(const ac_grib_grid *grid);
void ac_grib_places(const ac_grib_grid *grid, const ac_grib_axes *axes, bool longitudes, double *out);
// The areas of a reduced grid's cells in square metres.
void ac_grib_areas(const double *latitudes, const double *longitudes, int64_t count, double *out);

#endif
