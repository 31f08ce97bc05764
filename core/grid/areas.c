// The areas of cells on the sphere.
#include "core/grid/globe.h"

static const double RADIAN = M_PI / 180;

static bool has_latitude_axis(const ac_grid *grid) {
  for (int i = 0; i < grid->rank; i++)
    if (ac_axis_is_latitude(&grid->axes[i]) && grid->axes[i].coordinates) return true;
  return false;
}

bool ac_grid_has_areas(const ac_grid *grid) {
  bool is_mesh = grid->rank == 2 && grid->axes[0].size > 1 && grid->axes[1].size > 1;
  return has_latitude_axis(grid) || (grid->latitude.values && (is_mesh || grid->latitude.corners));
}

// From a point to the edges of its cell, before and after it.
static void find_reach(const ac_axis *axis, int64_t i, double reach[2]) {
  const double *at = axis->coordinates;
  int64_t last = axis->size - 1;
  if (axis->bounds) {
    for (int end = 0; end < 2; end++) reach[end] = ac_axis_difference(axis, at[i], axis->bounds[2 * i + end]);
    return;
  }
  bool wraps = ac_axis_wraps(axis);
  reach[0] = ac_axis_difference(axis, at[i], at[i > 0 ? i - 1 : last]) / 2;
  reach[1] = ac_axis_difference(axis, at[i], at[i < last ? i + 1 : 0]) / 2;
  if (i == 0 && !wraps) reach[0] = -reach[1];
  if (i == last && !wraps) reach[1] = -reach[0];
  // A cell beside a gap in the axis does not reach into it.
  int shorter = fabs(reach[1]) < fabs(reach[0]);
  bool beside_gap = reach[0] * reach[1] > 0 || fabs(reach[!shorter]) > 2.5 * fabs(reach[shorter]);
  if (beside_gap && reach[shorter] != 0) reach[!shorter] = -reach[shorter];
}

static double sine_of_latitude(double degrees) { return sin(fmax(-90, fmin(90, degrees)) * RADIAN); }

// Rounded coordinates must not make equal cells differ, or a shift along the axis would change the weights.
static void even_out(double *widths, int64_t count) {
  for (int64_t i = 1; i < count; i++)
    if (fabs(widths[i] - widths[0]) > 1e-2 * widths[0]) return;
  for (int64_t i = 1; i < count; i++) widths[i] = widths[0];
}

// A cell's area is the product of these factors, one from each axis.
static double *factors_along(const ac_axis *axis) {
  double *factors = ac_array_new(axis->size, sizeof *factors);
  if (!factors) return NULL;
  for (int64_t i = 0; i < axis->size; i++) factors[i] = 1;
  if (axis->kind == AC_AXIS_PLAIN || !axis->coordinates || axis->size == 1) return factors;
  for (int64_t i = 0; i < axis->size; i++) {
    double reach[2], centre = axis->coordinates[i];
    find_reach(axis, i, reach);
    if (ac_axis_is_latitude(axis))
      factors[i] = fabs(sine_of_latitude(centre + reach[1]) - sine_of_latitude(centre + reach[0]));
    else
      factors[i] = fabs(reach[1] - reach[0]) * RADIAN;
  }
  if (ac_axis_is_longitude(axis)) even_out(factors, axis->size);
  return factors;
}

static bool fill_from_axes(const ac_grid *grid, double *areas) {
  int64_t filled = 1;
  areas[0] = 1;
  for (int axis = grid->rank - 1; axis >= 0; axis--) {
    const double *factors = factors_along(&grid->axes[axis]);
    if (!factors) return false;
    for (int64_t i = grid->axes[axis].size - 1; i >= 0; i--)
      for (int64_t j = 0; j < filled; j++) areas[i * filled + j] = factors[i] * areas[j];
    filled *= grid->axes[axis].size;
  }
  return true;
}

static double dot(ac_direction a, ac_direction b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static ac_direction cross(ac_direction a, ac_direction b) {
  return (ac_direction){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static ac_direction minus(ac_direction a, ac_direction b) { return (ac_direction){a.x - b.x, a.y - b.y, a.z - b.z}; }

// A fan of spherical triangles, each by the formula of Van Oosterom and Strackee (1983).
static double polygon_area(const ac_grid *grid, int64_t point) {
  const double *latitudes = grid->latitude.corners + point * grid->corner_count;
  const double *longitudes = grid->longitude.corners + point * grid->corner_count;
  ac_direction a = ac_location_direction((ac_location){latitudes[0], longitudes[0]});
  double area = 0;
  for (int i = 1; i + 1 < grid->corner_count; i++) {
    ac_direction b = ac_location_direction((ac_location){latitudes[i], longitudes[i]});
    ac_direction c = ac_location_direction((ac_location){latitudes[i + 1], longitudes[i + 1]});
    double triangle = 2 * atan2(dot(a, cross(minus(b, a), minus(c, a))), 1 + dot(a, b) + dot(b, c) + dot(c, a));
    if (!isnan(triangle)) area += triangle; // cells with fewer corners leave the rest missing
  }
  return fabs(area);
}

// The step of a mesh along an axis: the mean of those to both neighbours, or the shorter where they differ much. Ocean
// models leave false places in their land, and a step to one of those is long.
static ac_direction mesh_step(const ac_grid *grid, int64_t point, int axis) {
  int64_t index = ac_grid_index(grid, point, axis), stride = axis ? 1 : grid->axes[1].size;
  ac_direction here = ac_location_direction(ac_grid_place(grid, point));
  ac_direction back = {NAN, NAN, NAN}, on = back;
  if (index > 0) back = minus(here, ac_location_direction(ac_grid_place(grid, point - stride)));
  if (index + 1 < grid->axes[axis].size) on = minus(ac_location_direction(ac_grid_place(grid, point + stride)), here);
  double back_length = sqrt(dot(back, back)), on_length = sqrt(dot(on, on));
  if (isnan(on_length) || on_length > 3 * back_length) return back;
  if (isnan(back_length) || back_length > 3 * on_length) return on;
  return (ac_direction){(back.x + on.x) / 2, (back.y + on.y) / 2, (back.z + on.z) / 2};
}

static double mesh_area(const ac_grid *grid, int64_t point) {
  ac_direction normal = cross(mesh_step(grid, point, 0), mesh_step(grid, point, 1));
  return sqrt(dot(normal, normal));
}

static void fill_from_places(const ac_grid *grid, double *areas) {
  for (int64_t point = 0; point < ac_grid_points(grid); point++) {
    areas[point] = grid->latitude.corners ? polygon_area(grid, point) : NAN;
    if (!(areas[point] > 0) && grid->rank == 2) areas[point] = mesh_area(grid, point);
  }
}

// A cell whose area cannot be told counts as an average one, so that its values are still scored.
static void fill_unknown(double *areas, int64_t count) {
  double total = 0, known = 0;
  for (int64_t i = 0; i < count; i++) {
    if (!(areas[i] > 0)) continue;
    total += areas[i];
    known++;
  }
  for (int64_t i = 0; i < count; i++)
    if (!(areas[i] > 0)) areas[i] = known > 0 ? total / known : 1;
}

double *ac_grid_areas(const ac_grid *grid) {
  double *areas = ac_array_new(ac_grid_points(grid), sizeof *areas);
  if (!areas) return NULL;
  if (!has_latitude_axis(grid))
    fill_from_places(grid, areas);
  else if (!fill_from_axes(grid, areas))
    return NULL;
  fill_unknown(areas, ac_grid_points(grid));
  return areas;
}
