#include "core/data/sunlight.h"

#include <math.h>

enum { DAY = 86400, MOST_SAMPLES = 48 };
static const double DEGREE = M_PI / 180, YEAR = 365.2422 * DAY;

struct ac_sites {
  int64_t count;
  bool has_longitudes;
  struct {
    float x, y, z;
  } up[]; // unit vectors; 0 where the place is unknown
};

// `axis` has the coordinate unless the grid gives one for every point.
static double degrees_at(const ac_grid *grid, const ac_auxiliary *places, int axis, int64_t point) {
  if (places->values) return places->values[point];
  return axis < 0 ? 0 : grid->axes[axis].coordinates[ac_grid_index(grid, point, axis)];
}

static int find_axis(const ac_grid *grid, ac_axis_kind kind) {
  int axis = ac_grid_find(grid, kind);
  return axis >= 0 && grid->axes[axis].coordinates ? axis : -1;
}

ac_sites *ac_sites_new(const ac_grid *grid, const int64_t *order) {
  int north = find_axis(grid, AC_AXIS_LATITUDE), east = find_axis(grid, AC_AXIS_LONGITUDE);
  if (north < 0 && !grid->latitude.values) return ac_refuse("solar needs latitudes and longitudes, but there are none");
  int64_t count = ac_grid_points(grid);
  ac_sites *sites = ac_object_new(sizeof *sites + (size_t)count * sizeof *sites->up, NULL);
  if (!sites) return NULL;
  sites->count = count;
  sites->has_longitudes = east >= 0 || grid->longitude.values;
  for (int64_t i = 0; i < count; i++) {
    int64_t point = order ? order[i] : i;
    double latitude = DEGREE * degrees_at(grid, &grid->latitude, north, point);
    double longitude = DEGREE * degrees_at(grid, &grid->longitude, east, point);
    if (!isfinite(latitude + longitude)) continue;
    sites->up[i].x = (float)(cos(latitude) * cos(longitude));
    sites->up[i].y = (float)(cos(latitude) * sin(longitude));
    sites->up[i].z = (float)sin(latitude);
  }
  return sites;
}

bool ac_sites_have_longitudes(const ac_sites *sites) { return sites->has_longitudes; }

typedef struct {
  double declination;
  double longitude; // of the point beneath it
  double strength;  // the inverse square of its distance, in astronomical units
} sun;

// Tropical years since 2000 began. A model's calendar has the seasons at the same part of each of its own years.
static double years_at(ac_calendar calendar, double time) {
  const double start_of_2000 = 946684800;
  bool is_gregorian = calendar == AC_CALENDAR_STANDARD || calendar == AC_CALENDAR_PROLEPTIC_GREGORIAN;
  return is_gregorian ? (time - start_of_2000) / YEAR : ac_time_of_year(calendar, time);
}

// The orbit is that of 2000 at every date, since climate models keep theirs fixed too.
static sun sun_at(ac_calendar calendar, double time) {
  const double eccentricity = 0.016709, tilt = 23.439 * DEGREE, perihelion = 282.94 * DEGREE;
  double mean = 279.967 * DEGREE + 2 * M_PI * fmod(years_at(calendar, time), 1), anomaly = mean - perihelion;
  double along = mean + eccentricity * (2 * sin(anomaly) + 1.25 * eccentricity * sin(2 * anomaly));
  double ascension = atan2(cos(tilt) * sin(along), cos(along));
  double nearness = (1 + eccentricity * cos(along - perihelion)) / (1 - eccentricity * eccentricity);
  return (sun){.declination = asin(sin(tilt) * sin(along)),
               .longitude = M_PI - 2 * M_PI * ac_time_of_day(time) + ascension - mean,
               .strength = nearness * nearness};
}

static void fill_instant(const ac_sites *sites, sun now, float *out, int64_t stride) {
  float x = (float)(now.strength * cos(now.declination) * cos(now.longitude));
  float y = (float)(now.strength * cos(now.declination) * sin(now.longitude));
  float z = (float)(now.strength * sin(now.declination));
  for (int64_t i = 0; i < sites->count; i++) {
    float light = x * sites->up[i].x + y * sites->up[i].y + z * sites->up[i].z;
    out[i * stride] = AC_MAX(light, 0);
  }
}

static double daily_mean(sun today, double sine_of_latitude) {
  double steady = sine_of_latitude * sin(today.declination);
  double swing = sqrt(fmax(1 - sine_of_latitude * sine_of_latitude, 1e-12)) * cos(today.declination);
  double sunset = acos(fmax(-1, fmin(1, -steady / swing)));
  return today.strength * (steady * sunset + swing * sin(sunset)) / M_PI;
}

static void fill_mean(const ac_sites *sites, ac_calendar calendar, const double period[2], float *out, int64_t stride) {
  double length = period[1] - period[0];
  int samples = (int)fmax(1, fmin(length / (4 * DAY), MOST_SAMPLES));
  sun days[MOST_SAMPLES];
  for (int k = 0; k < samples; k++) days[k] = sun_at(calendar, period[0] + (k + 0.5) * length / samples);
  double mean = 0;
  for (int64_t i = 0; i < sites->count; i++) {
    if (i == 0 || sites->up[i].z != sites->up[i - 1].z) { // a row of one latitude has one value
      mean = 0;
      for (int k = 0; k < samples; k++) mean += daily_mean(days[k], sites->up[i].z) / samples;
    }
    out[i * stride] = (float)mean;
  }
}

void ac_sunlight(const ac_sites *sites, ac_timeline timeline, double time, float *out, int64_t stride) {
  if (!timeline.months && timeline.step < DAY && sites->has_longitudes) {
    fill_instant(sites, sun_at(timeline.calendar, time), out, stride);
    return;
  }
  double period[2] = {time - timeline.step / 2, time + timeline.step / 2};
  if (timeline.months) {
    ac_date date = ac_time_to_date(timeline.calendar, time);
    ac_date first = {.year = date.year, .month = date.month - (timeline.months - 1) / 2, .day = 1};
    period[0] = ac_date_to_time(timeline.calendar, first);
    first.month += timeline.months;
    period[1] = ac_date_to_time(timeline.calendar, first);
  }
  fill_mean(sites, timeline.calendar, period, out, stride);
}
