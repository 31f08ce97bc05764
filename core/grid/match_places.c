// Comparing grids by the latitude and longitude of each point: meshes, and lists of points.
#include "core/grid/globe.h"
#include "core/grid/match.h"

// In radii of the earth: 60 m, which single precision can resolve.
static const double LEAST_TOLERANCE = 1e-5;

static bool is_known(ac_location place) { return !isnan(place.latitude + place.longitude); }

// A point near the middle, where a mesh has no pole and no overlap; -1 if no place is known.
static int64_t find_anchor(const ac_grid *grid) {
  int64_t points = ac_grid_points(grid), middle = 0;
  for (int axis = 0; axis < grid->rank; axis++) middle = middle * grid->axes[axis].size + grid->axes[axis].size / 2;
  for (int64_t i = 0; i < points; i++)
    if (is_known(ac_grid_place(grid, (middle + i) % points))) return (middle + i) % points;
  return -1;
}

// The lesser distance from that point to its neighbours on a mesh, or 0.
static double spacing_of(const ac_grid *grid) {
  int64_t anchor = find_anchor(grid);
  if (grid->rank != 2 || anchor < grid->axes[1].size) return 0;
  ac_location here = ac_grid_place(grid, anchor);
  double spacing = fmin(ac_location_distance(here, ac_grid_place(grid, anchor - 1)),
                        ac_location_distance(here, ac_grid_place(grid, anchor - grid->axes[1].size)));
  return isnan(spacing) ? 0 : spacing;
}

typedef struct {
  const ac_grid *grid, *reference;
  double tolerance;
} comparison;

static bool has_shape_of_reference(const comparison *c, const ac_selection *order) {
  for (int axis = 0; axis < c->grid->rank; axis++)
    if (order->size[axis] != c->reference->axes[axis].size) return false;
  return true;
}

// The grid's place for a point, counted in the reference, under an order of the same shape.
static ac_location place_under(const comparison *c, const ac_selection *order, int64_t point) {
  int64_t indices[AC_MAX_SPACE] = {0}, own = 0;
  for (int axis = 0; axis < c->grid->rank; axis++)
    indices[order->from[axis]] = ac_selection_index(order, axis, ac_grid_index(c->reference, point, axis));
  for (int axis = 0; axis < c->grid->rank; axis++) own = own * c->grid->axes[axis].size + indices[axis];
  return ac_grid_place(c->grid, own);
}

// The first point that lies elsewhere under that order, or -1. A place that either lacks is no difference.
static int64_t first_miss(const comparison *c, const ac_selection *order) {
  for (int64_t point = 0; point < ac_grid_points(c->reference); point++)
    if (ac_location_distance(place_under(c, order, point), ac_grid_place(c->reference, point)) > c->tolerance)
      return point;
  return -1;
}

static int64_t find_place(const comparison *c, ac_location place) {
  for (int64_t point = 0; point < ac_grid_points(c->grid); point++)
    if (ac_location_distance(ac_grid_place(c->grid, point), place) <= c->tolerance) return point;
  return -1;
}

// Tries the eight ways to turn and mirror a mesh, each shifted so that one point is where the reference has it.
static bool search_mesh(const comparison *c, ac_selection *order, bool *found) {
  int64_t anchor = find_anchor(c->reference);
  int64_t own = anchor < 0 ? -1 : find_place(c, ac_grid_place(c->reference, anchor));
  for (int way = 0; own >= 0 && way < 8 && !*found; way++) {
    ac_selection tried = {.from = {way >> 2, 1 - (way >> 2)}};
    for (int axis = 0; axis < 2; axis++) {
      int64_t size = c->grid->axes[tried.from[axis]].size;
      int step = way >> axis & 1 ? -1 : 1;
      int64_t first = ac_grid_index(c->grid, own, tried.from[axis]) - step * ac_grid_index(c->reference, anchor, axis);
      if (!ac_selection_set_run(&tried, axis, (first % size + size) % size, size, step, size)) return false;
    }
    *found = has_shape_of_reference(c, &tried) && first_miss(c, &tried) < 0;
    if (*found) *order = tried;
  }
  return true;
}

// Heights along a direction that no usual grid is aligned with, so that few points share one.
static double *heights_of(const ac_grid *grid) {
  double *heights = ac_array_new(ac_grid_points(grid), sizeof *heights);
  for (int64_t point = 0; heights && point < ac_grid_points(grid); point++) {
    ac_direction at = ac_location_direction(ac_grid_place(grid, point));
    heights[point] = isnan(at.x) ? 2 : 0.48 * at.x + 0.6 * at.y + 0.64 * at.z;
  }
  return heights;
}

// Pairs two lists of points. Sorted by height, a point's partner is among the few of nearly its own.
static bool search_list(const comparison *c, ac_selection *order, bool *found) {
  int64_t count = ac_grid_points(c->grid);
  const double *own = heights_of(c->grid), *wanted = heights_of(c->reference);
  if (!own || !wanted) return false;
  const int64_t *own_order = ac_ascending_order(own, count), *wanted_order = ac_ascending_order(wanted, count);
  int64_t *indices = ac_array_new(count, sizeof *indices);
  bool *taken = ac_array_new(count, sizeof *taken);
  if (!own_order || !wanted_order || !indices || !taken) return false;
  for (int64_t rank = 0, lowest = 0; rank < count; rank++) {
    int64_t point = wanted_order[rank], partner = -1;
    while (taken[lowest]) lowest++;
    for (int64_t i = lowest; partner < 0 && i < count && own[own_order[i]] <= wanted[point] + c->tolerance; i++) {
      double apart = ac_location_distance(ac_grid_place(c->grid, own_order[i]), ac_grid_place(c->reference, point));
      if (!taken[i] && !(apart > c->tolerance)) partner = i;
    }
    if (partner < 0) return true;
    taken[partner] = true;
    indices[point] = own_order[partner];
  }
  order->indices[0] = indices;
  *found = true;
  return true;
}

static const char *describe_miss(const comparison *c, const ac_selection *order) {
  int64_t miss = first_miss(c, order);
  ac_location own = place_under(c, order, miss), other = ac_grid_place(c->reference, miss);
  return ac_phrase("point %lld lies at latitude %.6g and longitude %.6g, against %.6g and %.6g", (long long)miss + 1,
                   own.latitude, own.longitude, other.latitude, other.longitude);
}

// Meshes of different sizes cover one domain if their corners are within a cell of each other.
static bool have_same_corners(const comparison *c, const ac_selection *order) {
  if (c->grid->rank != 2) return false;
  double reach = 1.5 * fmax(spacing_of(c->grid), spacing_of(c->reference));
  for (int corner = 0; corner < 4; corner++) {
    int64_t own[2], other[2];
    for (int axis = 0; axis < 2; axis++) {
      bool last = corner >> axis & 1;
      own[order->from[axis]] = ac_selection_index(order, axis, last ? order->size[axis] - 1 : 0);
      other[axis] = last ? c->reference->axes[axis].size - 1 : 0;
    }
    ac_location here = ac_grid_place(c->grid, own[0] * c->grid->axes[1].size + own[1]);
    ac_location there = ac_grid_place(c->reference, other[0] * c->reference->axes[1].size + other[1]);
    if (ac_location_distance(here, there) > reach) return false;
  }
  return true;
}

// The longer step from a point of a mesh to its neighbours, added over the axes.
static double reach_at(const ac_grid *grid, const int64_t at[2]) {
  int64_t point = at[0] * grid->axes[1].size + at[1];
  double reach = 0;
  for (int axis = 0; axis < 2; axis++) {
    int64_t stride = axis ? 1 : grid->axes[1].size;
    ac_location here = ac_grid_place(grid, point), back = ac_grid_place(grid, at[axis] ? point - stride : point);
    ac_location on = ac_grid_place(grid, at[axis] + 1 < grid->axes[axis].size ? point + stride : point);
    reach += fmax(ac_location_distance(here, back), ac_location_distance(here, on));
  }
  return reach;
}

// The place at a position between the points of a mesh.
static ac_location place_between(const ac_grid *grid, const double at[2]) {
  ac_direction sum = {0};
  for (int corner = 0; corner < 4; corner++) {
    int64_t point = 0;
    double share = 1;
    for (int axis = 0; axis < 2; axis++) {
      double index = corner >> axis & 1 ? ceil(at[axis]) : floor(at[axis]), part = at[axis] - floor(at[axis]);
      point = point * grid->axes[axis].size + (int64_t)index;
      share *= corner >> axis & 1 ? part : 1 - part;
    }
    ac_direction own = ac_location_direction(ac_grid_place(grid, point));
    sum = (ac_direction){.x = sum.x + share * own.x, .y = sum.y + share * own.y, .z = sum.z + share * own.z};
  }
  return (ac_location){.latitude = atan2(sum.z, hypot(sum.x, sum.y)) * 180 / M_PI,
                       .longitude = atan2(sum.y, sum.x) * 180 / M_PI};
}

// Between their corners they must be spaced alike. Some samples may miss, since ocean models leave false places in
// land.
static bool have_same_spacing(const comparison *c, const ac_selection *order) {
  enum { PARTS = 6 };
  int misses = 0;
  for (int sample = 0; sample < (PARTS - 1) * (PARTS - 1); sample++) {
    int64_t own[2], other[2];
    double between[2];
    for (int axis = 0; axis < 2; axis++) {
      int part = 1 + (axis ? sample % (PARTS - 1) : sample / (PARTS - 1));
      int64_t index = order->size[axis] * part / PARTS, last = AC_MAX(1, order->size[axis] - 1);
      own[order->from[axis]] = ac_selection_index(order, axis, index);
      between[axis] = (double)(index * (c->reference->axes[axis].size - 1)) / (double)last;
      other[axis] = llround(between[axis]);
    }
    ac_location here = ac_grid_place(c->grid, own[0] * c->grid->axes[1].size + own[1]);
    double apart = ac_location_distance(here, place_between(c->reference, between));
    misses += apart > fmax(reach_at(c->grid, own), reach_at(c->reference, other)) / 2;
  }
  return 3 * misses < (PARTS - 1) * (PARTS - 1);
}

bool ac_grid_compare_places(const ac_grid *grid, const ac_grid *reference, ac_grid_match *match) {
  comparison c = {
      .grid = grid, .reference = reference, .tolerance = fmax(LEAST_TOLERANCE, 1e-2 * spacing_of(reference))};
  bool same_shape = has_shape_of_reference(&c, &match->order);
  bool found = same_shape && first_miss(&c, &match->order) < 0;
  if (!found && ac_grid_points(grid) == ac_grid_points(reference)) {
    if (grid->rank == 1 && !search_list(&c, &match->order, &found)) return false;
    if (grid->rank == 2 && !search_mesh(&c, &match->order, &found)) return false;
  }
  if (found) {
    match->likeness = AC_SAME_POINTS;
    match->difference = NULL;
  } else if (same_shape) {
    match->likeness = AC_OTHER_DOMAIN;
    match->difference = describe_miss(&c, &match->order);
  } else {
    // The axes' sizes differ, so there is a difference to tell already.
    bool same_domain = have_same_corners(&c, &match->order) && have_same_spacing(&c, &match->order);
    match->likeness = same_domain ? AC_OTHER_RESOLUTION : AC_OTHER_DOMAIN;
    if (!same_domain && match->difference) match->difference = ac_phrase("%s, in other places", match->difference);
  }
  return true;
}
