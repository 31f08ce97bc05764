// ecCodes gives no projected coordinates, and places some grids as if they had the usual scanning order, so the common
// grids are worked out here. The projections follow Snyder, "Map Projections: A Working Manual" (1987).
#include "core/store/grib/geometry.h"

#include <math.h>

static const double RADIAN = M_PI / 180;

// A conformal cone. The polar stereographic projection is the flat one.
typedef struct {
  double sign;     // -1 if its apex is the south pole; the other members are of its mirror image then
  double constant; // the angle on the map for each of longitude
  double eccentricity, scale, origin_radius;
} cone;

// The tangent of half the conformal colatitude.
static double tangent(const cone *self, double latitude) {
  double squash = self->eccentricity * sin(latitude);
  return fabs(tan(M_PI / 4 - latitude / 2)) * pow((1 + squash) / (1 - squash), self->eccentricity / 2);
}

static double parallel_radius(const cone *self, double latitude) {
  return cos(latitude) / sqrt(1 - pow(self->eccentricity * sin(latitude), 2));
}

static double map_radius(const cone *self, double degrees) {
  return self->scale * pow(tangent(self, self->sign * degrees * RADIAN), self->constant);
}

static cone cone_of(const ac_grib_grid *grid) {
  cone self = {.sign = grid->parallels[0] + grid->parallels[1] < 0 ? -1 : 1,
               .eccentricity = sqrt(1 - pow(grid->minor_axis / grid->major_axis, 2))};
  double a = self.sign * grid->parallels[0] * RADIAN, b = self.sign * grid->parallels[1] * RADIAN;
  // The scale has a limit at the pole, which this is near enough to.
  a = fmin(a, M_PI / 2 - 1e-6);
  self.constant = grid->kind == AC_GRIB_POLAR ? 1 : sin(a);
  if (fabs(a - b) > 1e-5)
    self.constant =
        log(parallel_radius(&self, a) / parallel_radius(&self, b)) / log(tangent(&self, a) / tangent(&self, b));
  self.scale = grid->major_axis * parallel_radius(&self, a) / (self.constant * pow(tangent(&self, a), self.constant));
  self.origin_radius = map_radius(&self, grid->origin[0]);
  return self;
}

static double cone_latitude(const cone *self, double y, double x) {
  double wanted = pow(hypot(x, self->origin_radius - self->sign * y) / self->scale, 1 / self->constant);
  double latitude = M_PI / 2 - 2 * atan(wanted);
  for (int i = 0; self->eccentricity > 0 && i < 5; i++) {
    double squash = self->eccentricity * sin(latitude);
    latitude = M_PI / 2 - 2 * atan(wanted * pow((1 - squash) / (1 + squash), self->eccentricity / 2));
  }
  return self->sign * latitude / RADIAN;
}

static void fill_evenly(double *values, int64_t count, double first, double last) {
  double step = count > 1 ? (last - first) / (double)(count - 1) : 0;
  for (int64_t i = 0; i < count; i++) values[i] = first + (double)i * step;
  if (count > 1) values[count - 1] = last;
}

static void fill_projected(const ac_grib_grid *grid, ac_grib_axes *axes) {
  cone self = cone_of(grid);
  double radius = map_radius(&self, grid->first[0]);
  double angle = self.constant * remainder(grid->first[1] - grid->origin[1], 360) * RADIAN;
  double x = radius * sin(angle), y = self.sign * (self.origin_radius - radius * cos(angle));
  double width = (double)(grid->columns - 1) * grid->dx, height = (double)(grid->rows - 1) * grid->dy;
  if (grid->scanning & AC_GRIB_WESTWARD) x -= width;
  if (!(grid->scanning & AC_GRIB_NORTHWARD)) y -= height;
  fill_evenly(axes->x, grid->columns, x, x + width);
  fill_evenly(axes->y, grid->rows, y, y + height);
}

// The root of a Legendre polynomial that is `index` from the south, by Newton's method.
static double gaussian_latitude(int64_t degree, int64_t index) {
  double n = (double)degree, x = -cos(M_PI * ((double)index + 0.75) / (n + 0.5)), change = 1;
  for (int round = 0; round < 10 && fabs(change) > 1e-14; round++) {
    double value = x, lower = 1;
    for (int64_t k = 2; k <= degree; k++) {
      double next = ((double)(2 * k - 1) * x * value - (double)(k - 1) * lower) / (double)k;
      lower = value;
      value = next;
    }
    change = value * (x * x - 1) / (n * (x * value - lower));
    x -= change;
  }
  return asin(x) / RADIAN;
}

static bool fill_gaussian(const ac_grib_grid *grid, double south, double north, double *y) {
  int64_t degree = 2 * grid->lines;
  double spacing = 180 / ((double)degree + 0.5);
  int64_t first = llround((south + 90) / spacing - 0.75);
  if (first < 0 || first + grid->rows > degree || llround((north + 90) / spacing - 0.75) != first + grid->rows - 1)
    return ac_refuse("it is damaged: its first and last latitudes are not those of its Gaussian grid; copy it again");
  for (int64_t i = 0; i < grid->rows; i++) {
    int64_t mirror = degree - 1 - 2 * first - i;
    y[i] = mirror >= 0 && mirror < i ? -y[mirror] : gaussian_latitude(degree, first + i);
  }
  return true;
}

// Longitudes rise throughout, and begin below 0 where they would otherwise pass 360.
static bool fill_angles(const ac_grib_grid *grid, ac_grib_axes *axes) {
  bool is_westward = grid->scanning & AC_GRIB_WESTWARD, is_northward = grid->scanning & AC_GRIB_NORTHWARD;
  double west = is_westward ? grid->last[1] : grid->first[1], east = is_westward ? grid->first[1] : grid->last[1];
  double south = is_northward ? grid->first[0] : grid->last[0], north = is_northward ? grid->last[0] : grid->first[0];
  if (east <= west) east += 360;
  double step = (east - west) / (double)AC_MAX(grid->columns - 1, 1);
  bool is_shifted = (grid->columns > 1 && east - step > 360) || (grid->kind == AC_GRIB_ROTATED && west > 180);
  fill_evenly(axes->x, grid->columns, west - 360 * is_shifted, east - 360 * is_shifted);
  if (grid->rows > 1 && north <= south)
    return ac_refuse(
        "its first and last latitudes contradict its scanning mode; correct jScansPositively with grib_set");
  if (grid->kind == AC_GRIB_GAUSSIAN) return fill_gaussian(grid, south, north, axes->y);
  fill_evenly(axes->y, grid->rows, south, north);
  return true;
}

ac_grib_axes *ac_grib_axes_new(const ac_grib_grid *grid) {
  ac_grib_axes *axes = ac_object_new(sizeof *axes, NULL);
  if (!axes) return NULL;
  axes->y = ac_hold(axes, ac_array_new(grid->rows, sizeof *axes->y));
  axes->x = ac_hold(axes, ac_array_new(grid->columns, sizeof *axes->x));
  if (!axes->y || !axes->x) return NULL;
  if (!ac_grib_is_projected(grid)) return fill_angles(grid, axes) ? axes : NULL;
  fill_projected(grid, axes);
  if (isfinite(*axes->y) && isfinite(*axes->x)) return axes;
  return ac_refuse("it is damaged: its projection is impossible; copy it again");
}

// GRIB 1 rounds angles to thousandths of a degree.
static bool is_same_angle(double a, double b) { return fabs(remainder(a - b, 360)) < 1.5e-3; }

static bool is_same_axis(const double *a, const double *b, int64_t count, bool in_degrees) {
  double slack = count > 1 ? 0.1 * (a[1] - a[0]) : 1e-3;
  for (int64_t i = 0; i < count; i++)
    if (!(fabs(in_degrees ? remainder(a[i] - b[i], 360) : a[i] - b[i]) <= slack)) return false;
  return true;
}

bool ac_grib_same_points(const ac_grib_grid *a, const ac_grib_axes *a_axes, const ac_grib_grid *b,
                         const ac_grib_axes *b_axes) {
  if (a->kind != b->kind || a->rows != b->rows || a->columns != b->columns || a->digest != b->digest) return false;
  for (int i = 0; i < 2; i++) {
    if (!is_same_angle(a->origin[i], b->origin[i]) || !is_same_angle(a->parallels[i], b->parallels[i])) return false;
    if (!a_axes && !is_same_angle(a->first[i], b->first[i])) return false;
  }
  if (!a_axes || !b_axes) return true;
  bool in_degrees = !ac_grib_is_projected(a);
  return is_same_axis(a_axes->y, b_axes->y, a->rows, in_degrees) &&
         is_same_axis(a_axes->x, b_axes->x, a->columns, in_degrees);
}

int64_t ac_grib_stored_at(const ac_grib_grid *grid, int64_t row, int64_t column) {
  int64_t i = grid->scanning & AC_GRIB_WESTWARD ? grid->columns - 1 - column : column;
  int64_t j = grid->scanning & AC_GRIB_NORTHWARD ? row : grid->rows - 1 - row;
  bool by_column = grid->scanning & AC_GRIB_BY_COLUMN;
  int64_t line = by_column ? i : j, along = by_column ? j : i, length = by_column ? grid->rows : grid->columns;
  if (grid->scanning & AC_GRIB_ALTERNATING && line % 2) along = length - 1 - along;
  return line * length + along;
}

static ac_value *set_number(ac_value *table, const char *key, double number) {
  return ac_value_set(table, key, AC_LIST_OF(ac_value_number(number)));
}

ac_value *ac_grib_mapping(const ac_grib_grid *grid) {
  ac_value *table = ac_value_table();
  if (grid->kind == AC_GRIB_ROTATED) {
    table = set_number(table, "grid_north_pole_latitude", -grid->origin[0]);
    table = set_number(table, "grid_north_pole_longitude", remainder(grid->origin[1] - 180, 360));
    return ac_set_string(table, "grid_mapping_name", "rotated_latitude_longitude");
  }
  bool is_polar = grid->kind == AC_GRIB_POLAR;
  ac_value *parallels = AC_LIST_OF(ac_value_number(grid->parallels[0]));
  if (grid->parallels[1] != grid->parallels[0])
    parallels = ac_value_append(parallels, ac_value_number(grid->parallels[1]));
  table = ac_value_set(table, "standard_parallel", parallels);
  table = set_number(table, "latitude_of_projection_origin", grid->origin[0]);
  table = set_number(table, is_polar ? "straight_vertical_longitude_from_pole" : "longitude_of_central_meridian",
                     remainder(grid->origin[1], 360));
  bool is_sphere = grid->minor_axis == grid->major_axis;
  table = set_number(table, is_sphere ? "earth_radius" : "semi_major_axis", grid->major_axis);
  if (!is_sphere) table = set_number(table, "semi_minor_axis", grid->minor_axis);
  return ac_set_string(table, "grid_mapping_name", is_polar ? "polar_stereographic" : "lambert_conformal_conic");
}

static double unrotate(const ac_grib_grid *grid, double latitude, double longitude, bool wants_longitude) {
  double tilt = (90 + grid->origin[0]) * RADIAN, ring = cos(latitude * RADIAN);
  double x = ring * cos(longitude * RADIAN), y = ring * sin(longitude * RADIAN), z = sin(latitude * RADIAN);
  if (wants_longitude) return remainder(atan2(y, x * cos(tilt) - z * sin(tilt)) / RADIAN + grid->origin[1], 360);
  return asin(fmax(-1, fmin(1, x * sin(tilt) + z * cos(tilt)))) / RADIAN;
}

static double cone_longitude(const cone *self, double meridian, double y, double x) {
  double longitude = meridian + atan2(x, self->origin_radius - self->sign * y) / self->constant / RADIAN;
  return longitude - 360 * floor(longitude / 360);
}

void ac_grib_places(const ac_grib_grid *grid, const ac_grib_axes *axes, bool longitudes, double *out) {
  cone self = ac_grib_is_projected(grid) ? cone_of(grid) : (cone){0};
  for (int64_t row = 0; row < grid->rows; row++) {
    for (int64_t column = 0; column < grid->columns; column++) {
      double y = axes->y[row], x = axes->x[column];
      if (grid->kind == AC_GRIB_ROTATED)
        *out++ = unrotate(grid, y, x, longitudes);
      else
        *out++ = longitudes ? cone_longitude(&self, grid->origin[1], y, x) : cone_latitude(&self, y, x);
    }
  }
}

// An outer line reaches as far out as in, or to the pole if no other line would fit before that.
static double outer_edge(double latitude, double inner) {
  double spacing = latitude - inner;
  return fabs(latitude + spacing) >= 90 ? copysign(90, spacing) : latitude + spacing / 2;
}

// Each line's band reaches halfway to its neighbours, and its points share that evenly.
void ac_grib_areas(const double *latitudes, const double *longitudes, int64_t count, double *out) {
  const double earth_radius = 6371229;
  double width = 360;
  for (int64_t first = 0, end = 0; first < count; first = end) {
    double own = latitudes[first];
    while (end < count && (end == first || latitudes[end] == own)) end++;
    double before = first ? (own + latitudes[first - 1]) / 2 : own + 0.5;
    double after = end < count ? (own + latitudes[end]) / 2 : own - 0.5;
    if (!first && end < count) before = outer_edge(own, latitudes[end]);
    if (first && end == count) after = outer_edge(own, latitudes[first - 1]);
    if (end - first > 1) width = fabs(remainder(longitudes[first + 1] - longitudes[first], 360));
    double area = earth_radius * earth_radius * width * RADIAN * fabs(sin(before * RADIAN) - sin(after * RADIAN));
    for (int64_t i = first; i < end; i++) out[i] = area;
  }
}
