// Comparing grids by their axes.
#include "core/grid/match.h"

#include <string.h>

#include "core/grid/globe.h"
#include "core/grid/labels.h"
#include "core/grid/projection.h"
#include "core/grid/units.h"

// Axes are paired by kind; then by name, if coordinates show what the names stand for; and the rest in order.
static bool is_pair(const ac_axis *a, const ac_axis *b, int pass) {
  if (pass == 0) return a->kind == b->kind && a->kind != AC_AXIS_PLAIN;
  bool stated = (a->coordinates && b->coordinates) || (a->labels && b->labels);
  if (pass == 1) return stated && strcmp(a->field.name, b->field.name) == 0;
  return true;
}

static ac_selection pair_axes(const ac_grid *grid, const ac_grid *reference) {
  ac_selection order = {.from = {-1, -1, -1}};
  bool taken[AC_MAX_SPACE] = {false};
  for (int pass = 0; pass < 3; pass++) {
    for (int i = 0; i < grid->rank; i++) {
      for (int own = 0; own < grid->rank && order.from[i] < 0; own++) {
        if (taken[own] || !is_pair(&grid->axes[own], &reference->axes[i], pass)) continue;
        taken[own] = true;
        order.from[i] = own;
        order.size[i] = grid->axes[own].size;
      }
    }
  }
  return order;
}

// The points of an axis as numbers that can be compared with another's.
typedef struct {
  const double *at; // longitudes do not jump
  int64_t size;
  bool is_longitude, wraps;
  bool counts; // they are whole numbers without units, such as the numbers of stations
} line;

static double step_of(line l) { return l.size > 1 ? (l.at[l.size - 1] - l.at[0]) / (double)(l.size - 1) : 0; }

static double distance(line l, double a, double b) { return fabs(l.is_longitude ? remainder(a - b, 360) : a - b); }

// One file may round, or hold in single precision, what the other holds in double. NaN is a failure.
static double tolerance_of(line l) {
  const int64_t *order = ac_ascending_order(l.at, l.size);
  if (!order) return NAN;
  double closest = l.size > 1 ? INFINITY : 0, largest = l.is_longitude ? 360 : fabs(l.at[0]);
  for (int64_t i = 1; i < l.size; i++) {
    closest = fmin(closest, l.at[order[i]] - l.at[order[i - 1]]);
    largest = fmax(largest, fabs(l.at[i]));
  }
  return 1e-2 * closest + 2e-7 * largest;
}

static bool holds_counts(const ac_axis *axis) {
  bool counts = axis->coordinates && axis->kind == AC_AXIS_PLAIN && ac_units_are_none(axis->field.units);
  for (int64_t i = 0; counts && i < axis->size; i++) counts = axis->coordinates[i] == round(axis->coordinates[i]);
  return counts;
}

// Axes without coordinates have the positions that they were cut from.
static line line_of(const ac_axis *axis, double factor, bool is_longitude) {
  ac_axis read = *axis;
  if (is_longitude) read.kind = AC_AXIS_LONGITUDE;
  double *at = axis->coordinates ? ac_axis_unwrapped(&read) : ac_array_new(axis->size, sizeof *at);
  for (int64_t i = 0; at && i < axis->size; i++)
    at[i] = axis->coordinates ? at[i] * factor : ac_axis_stored_position(axis, i);
  return (line){.at = at,
                .size = axis->size,
                .is_longitude = is_longitude,
                .wraps = ac_axis_wraps(axis),
                .counts = holds_counts(axis)};
}

// The order of a line's points along the reference's direction. Longitudes start `margin` before its first.
static int64_t *order_along(line l, line reference, double margin) {
  double *keys = ac_array_new(l.size, sizeof *keys), sign = step_of(reference) < 0 ? -1 : 1;
  if (!keys) return NULL;
  for (int64_t i = 0; i < l.size; i++) {
    keys[i] = sign * (l.at[i] - reference.at[0]) + margin;
    if (l.is_longitude) keys[i] -= 360 * floor(keys[i] / 360);
  }
  return ac_ascending_order(keys, l.size);
}

// The first point of the reference that the line does not have in that order, or -1.
static int64_t first_miss(line l, const int64_t *indices, line reference, double tolerance) {
  for (int64_t i = 0; i < l.size; i++)
    if (!(distance(l, l.at[indices ? indices[i] : i], reference.at[i]) <= tolerance)) return i;
  return -1;
}

// Pairs the points of two lines of one size by their ranks.
static int64_t *pair_points(line l, line reference, double tolerance) {
  const int64_t *own = order_along(l, reference, tolerance), *other = order_along(reference, reference, tolerance);
  int64_t *indices = ac_array_new(l.size, sizeof *indices);
  if (!own || !other || !indices) return NULL;
  for (int64_t i = 0; i < l.size; i++) indices[other[i]] = own[i];
  return indices;
}

typedef struct {
  ac_likeness likeness;
  const int64_t *indices;
  const char *detail; // optional
} verdict;

// The part of the way from its first point to its last that each has come, in the order of `indices`.
static double *progress_along(line l, const int64_t *indices) {
  double *progress = ac_array_new(l.size, sizeof *progress);
  if (!progress) return NULL;
  for (int64_t i = 1; i < l.size; i++)
    progress[i] = progress[i - 1] + distance(l, l.at[indices ? indices[i] : i], l.at[indices ? indices[i - 1] : i - 1]);
  double whole = progress[l.size - 1];
  for (int64_t i = 0; i < l.size; i++) progress[i] /= whole;
  return progress;
}

// A network sees points as evenly spaced, so at another resolution they must crowd where the reference's do. A fifth of
// a step allows for the latitudes of Gaussian grids.
static bool compare_spacings(line l, line reference, verdict *found) {
  if (l.size < 2 || reference.size < 2) return true;
  const double *own = progress_along(l, found->indices), *other = progress_along(reference, NULL);
  if (!own || !other) return false;
  double slack = 0.2 / (double)(AC_MIN(l.size, reference.size) - 1);
  for (int64_t i = 1; i < l.size - 1; i++) {
    double at = (double)i * (double)(reference.size - 1) / (double)(l.size - 1);
    int64_t before = (int64_t)at;
    double expected = other[before] + (at - (double)before) * (other[before + 1] - other[before]);
    if (fabs(own[i] - expected) <= slack) continue;
    found->likeness = AC_OTHER_DOMAIN;
    found->detail = ", and they are not spaced alike";
  }
  return true;
}

// A finer or coarser line over the same range has its ends within these distances of the reference's, whether its
// points are the centres of cells or their edges.
static bool compare_ranges(line l, line reference, double tolerance, verdict *found) {
  double own_step = fabs(step_of(l)), step = fabs(step_of(reference));
  double coarse = fmax(own_step, step), fine = fmin(own_step, step);
  double margin = fmax(step - own_step, 0) / 2 + tolerance;
  line ordering = l;
  ordering.is_longitude = l.is_longitude && l.wraps; // only a whole circle can start anywhere
  found->indices = order_along(ordering, reference, margin);
  if (!found->indices) return false;
  double reach = fmax(coarse - fine, coarse / 2) + tolerance;
  bool same_ends = distance(l, l.at[found->indices[0]], reference.at[0]) <= reach &&
                   distance(l, l.at[found->indices[l.size - 1]], reference.at[reference.size - 1]) <= reach;
  bool respaced = l.size != reference.size && coarse - fine > 1e-3 * coarse;
  found->likeness = same_ends && respaced ? AC_OTHER_RESOLUTION : AC_OTHER_DOMAIN;
  return found->likeness == AC_OTHER_DOMAIN || compare_spacings(l, reference, found);
}

static bool compare_lines(line l, line reference, verdict *found) {
  double tolerance = l.counts && reference.counts ? 0 : tolerance_of(reference);
  if (isnan(tolerance)) return false;
  if (l.size != reference.size) return compare_ranges(l, reference, tolerance, found);
  if (first_miss(l, NULL, reference, tolerance) < 0) return true;
  found->indices = pair_points(l, reference, tolerance);
  if (!found->indices) return false;
  int64_t miss = first_miss(l, found->indices, reference, tolerance);
  if (miss < 0) return true;
  if (miss > 0)
    found->detail = ac_phrase(", with %.7g in place of %.7g", l.at[found->indices[miss]], reference.at[miss]);
  return compare_ranges(l, reference, tolerance, found);
}

static bool compare_labels(const ac_axis *axis, const ac_axis *reference, verdict *found) {
  const char *difference = NULL;
  if (!ac_labels_pair(axis->labels, reference->labels, &found->indices, &difference)) return false;
  if (!difference) return true;
  found->likeness = AC_OTHER_DOMAIN;
  found->detail = ac_phrase(", and %s", difference);
  return true;
}

// Names go before coordinates, which beside them often just count the points.
static bool compare_axes(const ac_axis *axis, const ac_axis *reference, verdict *found) {
  *found = (verdict){.likeness = AC_SAME_POINTS};
  if (axis->labels && reference->labels) return compare_labels(axis, reference, found);
  bool stated = axis->coordinates && reference->coordinates;
  bool cut_alike = !axis->coordinates && !reference->coordinates && axis->stored.size == reference->stored.size;
  if (!stated && !cut_alike) {
    if (axis->size != reference->size) found->likeness = AC_OTHER_RESOLUTION;
    return true;
  }
  // Latitudes and longitudes are in degrees, however that is spelt.
  double factor = axis->kind && reference->kind ? 1 : ac_unit_factor(axis->field.units, reference->field.units);
  if (axis->kind && reference->kind && axis->kind != reference->kind) {
    found->likeness = AC_OTHER_DOMAIN;
    found->detail = ac_phrase(", but one is a %s and the other a %s axis", ac_axis_kind_names[axis->kind],
                              ac_axis_kind_names[reference->kind]);
    return true;
  }
  if (isnan(factor)) {
    found->likeness = AC_OTHER_DOMAIN;
    found->detail = ", and those units cannot be converted";
    return true;
  }
  bool is_longitude = stated && (ac_axis_is_longitude(axis) || ac_axis_is_longitude(reference));
  line own = line_of(axis, factor, is_longitude), other = line_of(reference, 1, is_longitude);
  return own.at && other.at && compare_lines(own, other, found);
}

// A phrase to follow one that tells of two axes, or "".
static const char *describe_repeat(const ac_axis *former, const ac_axis *latter) {
  if (ac_axis_repeats_first(former) && ac_axis_repeats_first(latter)) {
    double own = former->coordinates[0], other = latter->coordinates[0];
    if (fabs(ac_axis_difference(former, own, other)) < 1e-3) return "";
    return ac_phrase(
        "; one repeats %.7g at its end and the other %.7g, but both must repeat the same longitude or none", own,
        other);
  }
  if (ac_axis_repeats_first(former))
    return ac_phrase("; in the former %.7g repeats %.7g, and data.crop = { %s = { 1, -2 } } would leave that out",
                     former->coordinates[former->size - 1], former->coordinates[0], former->field.name);
  if (!ac_axis_repeats_first(latter)) return "";
  return ac_phrase("; in the latter %.7g repeats %.7g, but both must repeat the same longitude or none",
                   latter->coordinates[latter->size - 1], latter->coordinates[0]);
}

bool ac_grid_compare(const ac_grid *grid, const ac_grid *reference, ac_grid_match *match) {
  if (grid->rank != reference->rank)
    return ac_refuse("the grid is %s, against %s", ac_grid_describe_shape(grid), ac_grid_describe_shape(reference));
  *match = (ac_grid_match){.likeness = AC_SAME_POINTS, .order = pair_axes(grid, reference)};
  bool has_other_names = false;
  for (int i = 0; i < grid->rank; i++) {
    const ac_axis *axis = &grid->axes[match->order.from[i]], *other = &reference->axes[i];
    verdict found;
    if (!compare_axes(axis, other, &found)) return false;
    match->order.indices[i] = found.indices;
    if (axis->labels && other->labels && found.likeness != AC_SAME_POINTS) has_other_names = true;
    if (found.likeness <= match->likeness) continue;
    match->likeness = found.likeness;
    const char *name = *axis->field.name ? axis->field.name : ac_phrase("axis %d", i + 1);
    match->difference = ac_phrase("%s has %s, against %s%s%s", name, ac_axis_describe(axis), ac_axis_describe(other),
                                  found.detail ? found.detail : "", describe_repeat(axis, other));
  }
  if (has_other_names) return true;
  bool has_auxiliaries = grid->latitude.values || reference->latitude.values;
  if (has_auxiliaries && ac_grid_has_places(grid) && ac_grid_has_places(reference))
    return ac_grid_compare_places(grid, reference, match);
  const char *projection = ac_projection_difference(grid, reference);
  if (!projection) return true;
  match->likeness = AC_OTHER_DOMAIN;
  match->difference = projection;
  return true;
}

static bool refuse_other_points(const ac_grid *first, const ac_grid *second) {
  int own = ac_grid_find(first, AC_AXIS_LONGITUDE), other = ac_grid_find(second, AC_AXIS_LONGITUDE);
  if (!ac_shape_equal(first->shape, second->shape))
    return ac_refuse("their grids are %s and %s%s", ac_grid_describe_shape(first), ac_grid_describe_shape(second),
                     own < 0 || other < 0 ? "" : describe_repeat(&first->axes[own], &second->axes[other]));
  ac_grid_match match;
  if (!ac_grid_compare(first, second, &match)) return false;
  return ac_refuse("their coordinates differ: %s", match.difference ? match.difference : "by a hundredth of a step");
}

bool ac_grid_order_like(const ac_grid *grid, const ac_grid *reference, ac_selection *order) {
  if (grid->rank != reference->rank) return refuse_other_points(reference, grid);
  ac_grid_match match;
  if (!ac_grid_compare(grid, reference, &match)) return false;
  if (match.likeness != AC_SAME_POINTS) return refuse_other_points(reference, grid);
  bool placed = ac_grid_has_places(grid) && ac_grid_has_places(reference);
  for (int i = 0; i < grid->rank && !placed; i++)
    if (!grid->axes[match.order.from[i]].coordinates != !reference->axes[i].coordinates)
      return ac_refuse("only one has coordinates for %s", reference->axes[i].field.name);
  *order = match.order;
  return true;
}
