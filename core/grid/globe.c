#include "core/grid/globe.h"

bool ac_grid_has_places(const ac_grid *grid) {
  if (grid->latitude.values) return true;
  int latitude = ac_grid_find(grid, AC_AXIS_LATITUDE), longitude = ac_grid_find(grid, AC_AXIS_LONGITUDE);
  return latitude >= 0 && longitude >= 0 && grid->axes[latitude].coordinates && grid->axes[longitude].coordinates;
}

static double coordinate_at(const ac_grid *grid, ac_axis_kind kind, int64_t point) {
  int axis = ac_grid_find(grid, kind);
  return grid->axes[axis].coordinates[ac_grid_index(grid, point, axis)];
}

ac_location ac_grid_place(const ac_grid *grid, int64_t point) {
  if (grid->latitude.values) return (ac_location){grid->latitude.values[point], grid->longitude.values[point]};
  return (ac_location){coordinate_at(grid, AC_AXIS_LATITUDE, point), coordinate_at(grid, AC_AXIS_LONGITUDE, point)};
}

ac_direction ac_location_direction(ac_location place) {
  double latitude = place.latitude * M_PI / 180, longitude = place.longitude * M_PI / 180;
  return (ac_direction){cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)};
}

double ac_location_distance(ac_location a, ac_location b) {
  ac_direction from = ac_location_direction(a), to = ac_location_direction(b);
  double x = to.x - from.x, y = to.y - from.y, z = to.z - from.z;
  return sqrt(x * x + y * y + z * z);
}

// The gap from the last longitude round to the first is no wider than a step. It is 0 if the first is repeated.
static bool is_whole_circle(const ac_axis *axis) {
  if (!axis->coordinates || axis->size < 3) return false;
  double span = 0, widest = 0;
  for (int64_t i = 1; i < axis->size; i++) {
    double step = ac_axis_difference(axis, axis->coordinates[i - 1], axis->coordinates[i]);
    span += step;
    widest = fmax(widest, fabs(step));
  }
  double gap = 360 - fabs(span);
  return gap >= -0.1 * widest && gap <= 1.1 * widest;
}

// Whether the lines of a mesh end where they begin, as those of a global ocean do. They may overlap by two points.
static bool closes_on_itself(const ac_grid *grid, int axis) {
  int64_t size = grid->axes[axis].size, lines = grid->axes[1 - axis].size;
  int64_t along = axis ? 1 : lines, across = axis ? size : 1;
  if (size < 8) return false;
  int64_t known = 0, closed = 0;
  for (int64_t line = 0; line < lines; line++) {
    ac_location first = ac_grid_place(grid, line * across);
    double step = ac_location_distance(first, ac_grid_place(grid, line * across + along));
    double gap = ac_location_distance(first, ac_grid_place(grid, line * across + (size - 1) * along));
    if (!(step > 0) || isnan(gap)) continue;
    known++;
    closed += gap <= 1.5 * step;
  }
  return 2 * closed > known;
}

ac_boundary ac_globe_boundary(const ac_grid *grid, int axis) {
  const ac_axis *own = &grid->axes[axis];
  if (ac_axis_is_latitude(own)) return AC_BOUNDARY_OPEN;
  if (grid->seam == AC_SEAM_IGNORED) return AC_BOUNDARY_UNKNOWN;
  if (ac_axis_is_longitude(own)) return is_whole_circle(own) ? AC_BOUNDARY_PERIODIC : AC_BOUNDARY_OPEN;
  if (!grid->latitude.values) return grid->mapping ? AC_BOUNDARY_OPEN : AC_BOUNDARY_UNKNOWN;
  return grid->rank == 2 && closes_on_itself(grid, axis) ? AC_BOUNDARY_PERIODIC : AC_BOUNDARY_OPEN;
}
