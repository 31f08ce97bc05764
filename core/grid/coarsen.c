// The grid of blocks of points.
#include "core/grid/globe.h"
#include "core/grid/labels.h"
#include "core/grid/selection.h"

// Means are taken as offsets from a block's first point, so that one across a seam in the longitudes stays there.
static bool coarsen_coordinates(const ac_axis *fine, int64_t block, ac_axis *axis) {
  double *centres = ac_array_new(axis->size, sizeof *centres);
  if (!centres) return false;
  for (int64_t i = 0; i < axis->size; i++) {
    const double *own = fine->coordinates + i * block;
    double offset = 0;
    for (int64_t j = 1; j < block; j++) {
      offset += ac_axis_difference(fine, own[j - 1], own[j]);
      centres[i] += offset;
    }
    centres[i] = own[0] + centres[i] / (double)block;
  }
  axis->coordinates = centres;
  return true;
}

// A block reaches from the lowest edge of its cells to the highest.
static bool coarsen_bounds(const ac_axis *fine, int64_t block, ac_axis *axis) {
  double *bounds = ac_array_new(axis->size, 2 * sizeof *bounds);
  if (!bounds) return false;
  for (int64_t i = 0; i < axis->size; i++) {
    double centre = axis->coordinates[i], low = 0, high = 0;
    for (int64_t j = 0; j < 2 * block; j++) {
      double reach = ac_axis_difference(fine, centre, fine->bounds[2 * i * block + j]);
      low = fmin(low, reach);
      high = fmax(high, reach);
    }
    bounds[2 * i] = centre + low;
    bounds[2 * i + 1] = centre + high;
  }
  axis->bounds = bounds;
  return true;
}

// A block across the file's seam lies at the end where it begins, and those after it are back at the other end.
static bool coarsen_positions(const ac_axis *fine, int64_t block, ac_axis *axis) {
  const double *unbroken = ac_axis_unbroken_positions(fine, ac_axis_is_flipped(fine));
  double *positions = ac_array_new(axis->size, sizeof *positions);
  if (!unbroken || !positions) return false;
  for (int64_t i = 0; i < fine->size; i++) positions[i / block] += unbroken[i] / (double)block;
  for (int64_t i = 0; i < axis->size; i++)
    positions[i] += ac_axis_stored_position(fine, i * block) - unbroken[i * block];
  axis->stored.positions = positions;
  return true;
}

static bool coarsen_axis(const ac_axis *fine, int64_t block, ac_axis *axis) {
  if (block == 1) return true;
  axis->size = fine->size / block;
  if (!coarsen_positions(fine, block, axis)) return false;
  if (fine->labels) {
    axis->labels = ac_labels_of_blocks(fine->labels, block);
    if (!axis->labels) return false;
  }
  if (fine->coordinates && !coarsen_coordinates(fine, block, axis)) return false;
  return !fine->bounds || coarsen_bounds(fine, block, axis);
}

// A block lies in the mean direction of its points. Its corners are not kept.
static bool coarsen_places(const ac_grid *fine, const int64_t *block, ac_grid *draft) {
  int64_t count = 1;
  for (int axis = 0; axis < fine->rank; axis++) count *= draft->axes[axis].size;
  ac_direction *sums = ac_array_new(count, sizeof *sums);
  double *latitudes = ac_array_new(count, sizeof *latitudes), *longitudes = ac_array_new(count, sizeof *longitudes);
  if (!sums || !latitudes || !longitudes) return false;
  bool has_west = false;
  for (int64_t point = 0; point < ac_grid_points(fine); point++) {
    ac_location place = ac_grid_place(fine, point);
    ac_direction own = ac_location_direction(place);
    if (isnan(own.x)) continue;
    has_west = has_west || place.longitude < 0;
    int64_t at = 0;
    for (int axis = 0; axis < fine->rank; axis++)
      at = at * draft->axes[axis].size + ac_grid_index(fine, point, axis) / block[axis];
    sums[at] = (ac_direction){sums[at].x + own.x, sums[at].y + own.y, sums[at].z + own.z};
  }
  for (int64_t i = 0; i < count; i++) {
    double radius = hypot(sums[i].x, sums[i].y);
    bool known = radius > 0 || sums[i].z != 0;
    latitudes[i] = known ? atan2(sums[i].z, radius) * 180 / M_PI : NAN;
    longitudes[i] = known ? atan2(sums[i].y, sums[i].x) * 180 / M_PI : NAN;
    if (longitudes[i] < 0 && !has_west) longitudes[i] += 360;
  }
  draft->latitude = (ac_auxiliary){.field = fine->latitude.field, .values = latitudes};
  draft->longitude = (ac_auxiliary){.field = fine->longitude.field, .values = longitudes};
  draft->corner_count = 0;
  return true;
}

ac_grid *ac_grid_coarsen(const ac_grid *fine, const int64_t *block) {
  ac_grid draft = *fine;
  for (int axis = 0; axis < fine->rank; axis++)
    if (!coarsen_axis(&fine->axes[axis], block[axis], &draft.axes[axis])) return NULL;
  if (fine->latitude.values && !coarsen_places(fine, block, &draft)) return NULL;
  return ac_grid_new(&draft);
}
