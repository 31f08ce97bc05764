// How a grid's fields are transformed, and their modes gathered into rings of wavenumber.
#include "core/grid/globe.h"
#include "core/score/scorer_state.h"

static const double EDGE = 1e-11; // keeps rounding from deciding on which side of an edge a mode lies
enum { FILL_DEPTH = 8 };          // the points over which a field fades to its mean, where it is missing

// An axis of which nothing is known counts as periodic in scores, as they were published, but not in pictures.
static bool tapers(const ac_scoring *plan, int axis) {
  if (!plan->geometry || plan->grid.size[axis] < 4) return false;
  const ac_axis *own = &plan->geometry->axes[axis];
  bool unknown = own->ends[0] == AC_BOUNDARY_UNKNOWN && own->ends[1] == AC_BOUNDARY_UNKNOWN;
  return unknown ? plan->spectra : !ac_axis_wraps(own);
}

static ac_spectrum_kind kind_of(const ac_scoring *plan) {
  const ac_grid *grid = plan->geometry;
  if (grid && grid->rank == 2 && ac_axis_is_latitude(&grid->axes[0]) && ac_axis_wraps(&grid->axes[1]))
    return AC_SPECTRUM_ZONAL;
  for (int axis = 0; axis < plan->grid.ndim; axis++)
    if (tapers(plan, axis)) return AC_SPECTRUM_TAPERED;
  return AC_SPECTRUM_PERIODIC;
}

const char *ac_scorer_spectrum_kind(const ac_scorer *scorer) {
  static const char *const names[] = {"periodic", "tapered", "zonal"};
  return names[kind_of(&scorer->state->plan)];
}

int64_t ac_ring_count(const ac_scoring *plan) {
  ac_shape grid = plan->grid;
  if (plan->geometry && grid.ndim == 1 && plan->geometry->latitude.values) return 0; // a list of points has no order
  if (kind_of(plan) == AC_SPECTRUM_ZONAL) return grid.size[1] / 2;
  int64_t shortest = grid.ndim ? grid.size[0] : 0;
  for (int axis = 1; axis < grid.ndim; axis++) shortest = AC_MIN(shortest, grid.size[axis]);
  return (int64_t)(sqrt(grid.ndim) * (double)shortest / 2);
}

static double wavenumber(ac_shape grid, ac_shape halved, int64_t mode) {
  double square = 0;
  for (int axis = grid.ndim - 1; axis >= 0; mode /= halved.size[axis--]) {
    int64_t j = mode % halved.size[axis], length = grid.size[axis];
    double along = (double)AC_MIN(j, length - j) / (double)length;
    square += along * along;
  }
  return sqrt(square);
}

static bool gather_rings(ac_rings *rings, ac_shape grid, ac_shape halved) {
  int64_t length = grid.size[grid.ndim - 1], half = length / 2 + 1;
  double *sizes = ac_array_new(rings->count, sizeof *sizes), points = (double)ac_shape_count(grid);
  if (!sizes) return false;
  for (int64_t mode = 0; mode < rings->modes; mode++)
    rings->largest = fmax(rings->largest, wavenumber(grid, halved, mode));
  rings->ring[0] = -1;
  for (int64_t mode = 1; mode < rings->modes; mode++) {
    rings->ring[mode] =
        (int32_t)ceil((double)rings->count * wavenumber(grid, halved, mode) / rings->largest - EDGE) - 1;
    // Most modes also stand for their conjugates.
    rings->share[mode] = mode % half == 0 || 2 * (mode % half) == length ? 1 : 2;
    sizes[rings->ring[mode]] += rings->share[mode];
  }
  for (int64_t mode = 1; mode < rings->modes; mode++) rings->share[mode] /= sizes[rings->ring[mode]] * points;
  return true;
}

// A ring is one zonal wavenumber, and each row counts by its area.
static bool gather_rows(ac_rings *rings, const ac_grid *grid) {
  int64_t rows = grid->axes[0].size, length = grid->axes[1].size, half = length / 2 + 1;
  const double *areas = ac_grid_areas(grid);
  if (!areas) return false;
  double total = 0;
  for (int64_t row = 0; row < rows; row++) total += areas[row * length];
  rings->largest = (double)rings->count / (double)length;
  for (int64_t mode = 0; mode < rings->modes; mode++) {
    rings->ring[mode] = (int32_t)(mode % half) - 1;
    rings->share[mode] = areas[mode / half * length] / total / (double)length;
  }
  return true;
}

// Hann's window along each axis that is tapered.
static double *make_taper(const ac_scoring *plan) {
  int64_t points = ac_shape_count(plan->grid);
  double *taper = ac_array_new(points, sizeof *taper);
  for (int64_t point = 0; taper && point < points; point++) {
    taper[point] = 1;
    for (int axis = 0; axis < plan->grid.ndim; axis++) {
      if (!tapers(plan, axis)) continue;
      double sine =
          sin(M_PI * ((double)ac_grid_index(plan->geometry, point, axis) + 0.5) / (double)plan->grid.size[axis]);
      taper[point] *= sqrt(8.0 / 3) * sine * sine;
    }
  }
  return taper;
}

ac_rings *ac_rings_new(const ac_scoring *plan) {
  ac_shape halved = plan->grid;
  halved.size[halved.ndim - 1] = halved.size[halved.ndim - 1] / 2 + 1;
  ac_rings *rings = ac_object_new(sizeof *rings, NULL);
  if (!rings) return NULL;
  *rings = (ac_rings){.kind = kind_of(plan), .count = ac_ring_count(plan), .modes = ac_shape_count(halved)};
  rings->ring = ac_hold(rings, ac_array_new(rings->modes, sizeof *rings->ring));
  rings->share = ac_hold(rings, ac_array_new(rings->modes, sizeof *rings->share));
  if (!rings->ring || !rings->share) return NULL;
  if (rings->kind == AC_SPECTRUM_ZONAL) return gather_rows(rings, plan->geometry) ? rings : NULL;
  if (rings->kind == AC_SPECTRUM_TAPERED) {
    rings->taper = ac_hold(rings, make_taper(plan));
    if (!rings->taper) return NULL;
  }
  return gather_rings(rings, plan->grid, halved) ? rings : NULL;
}

// The missing points of one channel, by their distance from a known one.
typedef struct {
  ac_shape grid;
  int64_t points, count;
  uint8_t *depth;  // 0 where it is known; FILL_DEPTH + 1 beyond reach
  int64_t *nearby; // the `count` points within reach, the nearest first
} gaps;

// Lists a point's neighbours, and returns how many they are.
static int neighbours_of(ac_shape grid, int64_t point, int64_t found[2 * AC_MAX_SPACE]) {
  int count = 0;
  int64_t stride = 1;
  for (int axis = grid.ndim - 1; axis >= 0; stride *= grid.size[axis--]) {
    int64_t index = point / stride % grid.size[axis];
    if (index > 0) found[count++] = point - stride;
    if (index + 1 < grid.size[axis]) found[count++] = point + stride;
  }
  return count;
}

static void reach_from(gaps *g, int64_t point) {
  int64_t around[2 * AC_MAX_SPACE];
  for (int i = neighbours_of(g->grid, point, around) - 1; i >= 0; i--) {
    if (g->depth[around[i]] <= FILL_DEPTH) continue;
    g->depth[around[i]] = g->depth[point] + 1;
    g->nearby[g->count++] = around[i];
  }
}

// Returns whether any point is missing.
static bool find_gaps(gaps *g, const double *truth, int64_t stride) {
  bool any = false;
  for (int64_t i = 0; i < g->points; i++) {
    g->depth[i] = isnan(truth[i * stride]) ? FILL_DEPTH + 1 : 0;
    any = any || g->depth[i];
  }
  g->count = 0;
  for (int64_t i = 0; any && i < g->points; i++)
    if (!g->depth[i]) reach_from(g, i);
  for (int64_t i = 0; i < g->count && g->depth[g->nearby[i]] < FILL_DEPTH; i++) reach_from(g, g->nearby[i]);
  return any;
}

// Takes the mean out of one field, and continues it into the gaps. A step at their edges would put the same false power
// into the forecast and the truth, and make them look alike.
static void level_field(const gaps *g, double *values, int64_t stride) {
  double sum = 0, known = 0;
  for (int64_t i = 0; i < g->points; i++) {
    if (g->depth[i]) continue;
    sum += values[i * stride];
    known++;
  }
  for (int64_t i = 0; i < g->points; i++) values[i * stride] = g->depth[i] ? 0 : values[i * stride] - sum / known;
  for (int64_t i = 0; i < g->count; i++) {
    int64_t point = g->nearby[i], around[2 * AC_MAX_SPACE];
    double total = 0, nearer = 0;
    for (int k = neighbours_of(g->grid, point, around) - 1; k >= 0; k--) {
      if (g->depth[around[k]] >= g->depth[point]) continue;
      total += values[around[k] * stride];
      nearer++;
    }
    values[point * stride] = total / nearer;
  }
  for (int64_t i = 0; i < g->count; i++)
    values[g->nearby[i] * stride] *= (1 + cos(M_PI * g->depth[g->nearby[i]] / (FILL_DEPTH + 1))) / 2;
}

const double *ac_rings_transform(const ac_rings *rings, ac_tensor *given) {
  ac_tensor *fields = ac_clone(given);
  if (!fields) return NULL;
  int rank = fields->shape.ndim - 2;
  int64_t count = fields->shape.size[0], channels = fields->shape.size[rank + 1];
  gaps g = {.grid = ac_shape_part(fields->shape, 1, rank + 1)};
  g.points = ac_shape_count(g.grid);
  g.depth = ac_array_new(g.points, sizeof *g.depth);
  g.nearby = ac_array_new(g.points, sizeof *g.nearby);
  if (!g.depth || !g.nearby) return NULL;
  for (int64_t channel = 0; channel < channels; channel++) {
    double *first = (double *)fields->data + channel;
    if (!find_gaps(&g, first + (count - 1) * g.points * channels, channels) && !rings->taper) continue;
    for (int64_t m = 0; m < count; m++) {
      double *values = first + m * g.points * channels;
      level_field(&g, values, channels);
      for (int64_t i = 0; rings->taper && i < g.points; i++) values[i * channels] *= rings->taper[i];
    }
  }
  bool zonal = rings->kind == AC_SPECTRUM_ZONAL;
  ac_tensor *modes = zonal ? ac_rfft(fields, (const int[]){2}, 1) : ac_rfft(fields, (const int[]){1, 2, 3}, rank);
  return ac_to_host(ac_as_real(modes), AC_FLOAT64);
}
