// Grids on the sphere: the places of their points, their edges and the areas of their cells.
#ifndef AC_GRID_GLOBE_H
#define AC_GRID_GLOBE_H

#include "core/grid/grid.h"

typedef struct {
  double latitude, longitude;
} ac_location;

// A place as a vector of length 1.
typedef struct {
  double x, y, z;
} ac_direction;

// Whether every point has a true latitude and longitude, from the axes or of its own.
bool ac_grid_has_places(const ac_grid *grid);
ac_location ac_grid_place(const ac_grid *grid, int64_t point);
ac_direction ac_location_direction(ac_location place);
// Through the sphere, in its radii. NaN if a place is not known.
double ac_location_distance(ac_location a, ac_location b);

// What the coordinates tell of an axis's ends.
ac_boundary ac_globe_boundary(const ac_grid *grid, int axis);

// Whether the coordinates give the cells areas: there is a latitude axis, or a mesh of places, or their corners.
bool ac_grid_has_areas(const ac_grid *grid);
// Those areas, [*shape], in any unit. A cell's edges are the file's bounds, or else lie halfway to its neighbours.
double *ac_grid_areas(const ac_grid *grid);

#endif
