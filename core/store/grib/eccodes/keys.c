#include "core/store/grib/eccodes/keys.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "core/base/digest.h"

static long integer(codes_handle *handle, const char *key, long fallback) {
  long value = 0;
  return codes_get_long(handle, key, &value) == 0 && value != CODES_MISSING_LONG ? value : fallback;
}

static double number(codes_handle *handle, const char *key, double fallback) {
  double value = 0;
  return codes_get_double(handle, key, &value) == 0 && value != CODES_MISSING_DOUBLE ? value : fallback;
}

// Leaves it empty if the tables do not know it. The rest is zeros, since structures are compared as bytes.
static void copy_text(codes_handle *handle, const char *key, char *out, size_t room) {
  char text[1024] = "";
  size_t length = sizeof text;
  bool is_known = codes_get_string(handle, key, text, &length) == 0 && strcmp(text, "unknown") != 0;
  memset(out, 0, room);
  if (is_known && strcmp(text, "~") != 0) memcpy(out, text, strnlen(text, room - 1));
}

#define COPY_TEXT(handle, key, out) copy_text(handle, key, out, sizeof(out))

static bool is_edition_1(codes_handle *handle) { return integer(handle, "edition", 0) == 1; }

// cfgrib calls them all "unknown", and so can read only one.
static void name_by_numbers(codes_handle *handle, ac_grib_parameter *own) {
  if (is_edition_1(handle))
    snprintf(own->name, sizeof own->name, "unknown_%ld_%ld", integer(handle, "table2Version", 0),
             integer(handle, "indicatorOfParameter", 0));
  else
    snprintf(own->name, sizeof own->name, "unknown_%ld_%ld_%ld", integer(handle, "discipline", 0),
             integer(handle, "parameterCategory", 0), integer(handle, "parameterNumber", 0));
}

// Older tables have placeholders such as p3112, and names such as 5wavh, where newer ones have nlwrs and wavh5.
static void find_name(codes_handle *handle, ac_grib_parameter *own) {
  char name[sizeof own->name], short_name[sizeof own->name];
  COPY_TEXT(handle, "cfVarName", name);
  bool is_placeholder = *name == 'p' && name[1] && !name[1 + strspn(name + 1, "0123456789.")];
  if (!*name || is_placeholder) {
    COPY_TEXT(handle, "shortName", short_name);
    if (*short_name) memcpy(name, short_name, sizeof name);
  }
  size_t digits = strspn(name, "0123456789"), rest = strlen(name) - digits;
  memcpy(own->name, name + digits, rest);
  memcpy(own->name + rest, name, digits);
  if (!*own->name) name_by_numbers(handle, own);
}

void ac_eccodes_parameter(codes_handle *handle, ac_grib_parameter *parameter) {
  parameter->id = integer(handle, "paramId", 0);
  find_name(handle, parameter);
  COPY_TEXT(handle, "name", parameter->long_name);
  COPY_TEXT(handle, "units", parameter->units);
  COPY_TEXT(handle, "cfName", parameter->standard_name);
  COPY_TEXT(handle, "stepType", parameter->step_type);
  COPY_TEXT(handle, "typeOfLevel", parameter->level_type);
  const char *code = is_edition_1(handle) ? "indicatorOfTypeOfLevel" : "typeOfFirstFixedSurface";
  if (!*parameter->level_type)
    snprintf(parameter->level_type, sizeof parameter->level_type, "levelType%ld", integer(handle, code, 255));
}

static void read_corners(codes_handle *handle, ac_grib_grid *grid) {
  grid->first[0] = number(handle, "latitudeOfFirstGridPointInDegrees", NAN);
  grid->first[1] = number(handle, "longitudeOfFirstGridPointInDegrees", NAN);
  if (grid->kind == AC_GRIB_LAMBERT || grid->kind == AC_GRIB_POLAR) return;
  grid->last[0] = number(handle, "latitudeOfLastGridPointInDegrees", NAN);
  grid->last[1] = number(handle, "longitudeOfLastGridPointInDegrees", NAN);
}

static void read_projection(codes_handle *handle, ac_grib_grid *grid) {
  bool is_oblate = integer(handle, "earthIsOblate", 0);
  grid->major_axis = number(handle, is_oblate ? "earthMajorAxisInMetres" : "radius", NAN);
  grid->minor_axis = number(handle, is_oblate ? "earthMinorAxisInMetres" : "radius", NAN);
  grid->dx = number(handle, "DxInMetres", NAN);
  grid->dy = number(handle, "DyInMetres", NAN);
  if (grid->kind == AC_GRIB_LAMBERT) {
    grid->origin[0] = number(handle, "LaDInDegrees", NAN);
    grid->origin[1] = number(handle, "LoVInDegrees", NAN);
    grid->parallels[0] = number(handle, "Latin1InDegrees", NAN);
    grid->parallels[1] = number(handle, "Latin2InDegrees", NAN);
    return;
  }
  grid->origin[0] = integer(handle, "southPoleOnProjectionPlane", 0) ? -90 : 90;
  grid->origin[1] = number(handle, "orientationOfTheGridInDegrees", NAN);
  // GRIB 1 states no sign with its fixed 60 degrees.
  grid->parallels[0] = copysign(number(handle, "LaDInDegrees", NAN), grid->origin[0]);
  grid->parallels[1] = grid->parallels[0];
}

// The lengths of its lines tell a reduced grid in either edition.
static bool read_reduced(codes_handle *handle, ac_grib_grid *grid) {
  size_t count = 0;
  if (codes_get_size(handle, "pl", &count) != 0) count = 0;
  long *lengths = ac_array_new((int64_t)count, sizeof *lengths);
  if (!lengths) return false;
  if (!count || codes_get_long_array(handle, "pl", lengths, &count) != 0)
    return ac_refuse("it is damaged: its reduced grid has no list of lines; copy the file again");
  double total = 0;
  for (size_t i = 0; i < count; i++) total += (double)lengths[i];
  if ((long)count != integer(handle, "Nj", 0) || total < (double)grid->columns || total > AC_GRIB_MOST_POINTS)
    return ac_refuse("it is damaged: the lines of its reduced grid do not make its points; copy the file again");
  grid->is_reduced = true;
  grid->digest = ac_digest(0, lengths, count * sizeof *lengths);
  read_corners(handle, grid);
  return true;
}

static ac_grib_kind kind_of(codes_handle *handle, const char *type) {
  static const char *const types[AC_GRIB_KINDS] = {[AC_GRIB_REGULAR] = "regular_ll",
                                                   [AC_GRIB_GAUSSIAN] = "regular_gg",
                                                   [AC_GRIB_ROTATED] = "rotated_ll",
                                                   [AC_GRIB_LAMBERT] = "lambert",
                                                   [AC_GRIB_POLAR] = "polar_stereographic"};
  if (integer(handle, "sphericalHarmonics", 0) || ac_path_ends_with(type, "sh")) return AC_GRIB_SPECTRAL;
  bool is_turned = number(handle, "angleOfRotationInDegrees", 0) != 0;
  for (int kind = AC_GRIB_REGULAR; !is_turned && kind < AC_GRIB_KINDS; kind++)
    if (strcmp(type, types[kind]) == 0) return kind;
  return integer(handle, "Ni", -1) < 0 || integer(handle, "Nj", -1) < 0 ? AC_GRIB_POINTS : AC_GRIB_MESH;
}

// ecCodes places the points of the rarer grids rightly only in their usual order.
static bool check_scanning(const ac_grib_grid *grid, const char *type) {
  enum { STAGGERED = 0x0f };
  int allowed = grid->kind >= AC_GRIB_REGULAR ? ~STAGGERED : AC_GRIB_NORTHWARD;
  bool needs_northward = grid->kind == AC_GRIB_MESH && !strstr(type, "rotated");
  if (!(grid->scanning & ~allowed) && (!needs_northward || grid->scanning)) return true;
  return ac_refuse("its %s grid has the scanning mode %d, in which its points cannot be placed; regrid it", type,
                   grid->scanning);
}

// Finding Gaussian latitudes takes a time that goes as the square of their number, so a wrong one must not get that
// far.
static bool check_gaussian(codes_handle *handle) {
  double lines = number(handle, "N", 0), rows = number(handle, "Nj", 0);
  double span =
      number(handle, "latitudeOfFirstGridPointInDegrees", 0) - number(handle, "latitudeOfLastGridPointInDegrees", 0);
  return (lines > 0 && lines <= AC_GRIB_MOST_LINES && fabs(fabs(span) * lines / 90 - rows + 1) <= 2) ||
         ac_refuse("it is damaged: its Gaussian number, %g, does not suit its latitudes; copy the file again", lines);
}

bool ac_eccodes_grid(codes_handle *handle, ac_grib_grid *grid) {
  char type[64], digest[64];
  COPY_TEXT(handle, "gridType", type);
  if (!*type) return ac_refuse("its kind of grid is not known to ecCodes; regrid it, or build with a newer ecCodes");
  grid->kind = (int32_t)kind_of(handle, type);
  if (grid->kind == AC_GRIB_SPECTRAL) return true;
  if (ac_path_ends_with(type, "_gg") && !check_gaussian(handle)) return false;
  long points = integer(handle, "numberOfPoints", 0);
  grid->scanning = (int32_t)integer(handle, "scanningMode", 0) & (is_edition_1(handle) ? 0xe0 : 0xff);
  if (!check_scanning(grid, type)) return false;
  if (grid->kind == AC_GRIB_POINTS) grid->scanning = 0;
  grid->rows = grid->kind == AC_GRIB_POINTS ? 1 : integer(handle, "Nj", 0);
  grid->columns = grid->kind == AC_GRIB_POINTS ? points : integer(handle, "Ni", 0);
  if ((double)grid->rows * (double)grid->columns != (double)points)
    return ac_refuse("it is damaged: its rows and columns do not make its %ld points; copy the file again", points);
  if (strcmp(type, "reduced_gg") == 0 || strcmp(type, "reduced_ll") == 0) return read_reduced(handle, grid);
  if (grid->kind < AC_GRIB_REGULAR) {
    COPY_TEXT(handle, "md5GridSection", digest);
    grid->digest = ac_digest(0, digest, sizeof digest);
    return true;
  }
  read_corners(handle, grid);
  if (grid->kind == AC_GRIB_GAUSSIAN) grid->lines = integer(handle, "N", 0);
  if (grid->kind == AC_GRIB_LAMBERT || grid->kind == AC_GRIB_POLAR) read_projection(handle, grid);
  if (grid->kind != AC_GRIB_ROTATED) return true;
  grid->origin[0] = number(handle, "latitudeOfSouthernPoleInDegrees", NAN);
  grid->origin[1] = number(handle, "longitudeOfSouthernPoleInDegrees", NAN);
  return true;
}

static bool read_start(codes_handle *handle, struct tm *date) {
  long year = integer(handle, "year", 0);
  struct tm stated = {.tm_year = (int)year - 1900,
                      .tm_mon = (int)integer(handle, "month", 0) - 1,
                      .tm_mday = (int)integer(handle, "day", 0),
                      .tm_hour = (int)integer(handle, "hour", 0),
                      .tm_min = (int)integer(handle, "minute", 0),
                      .tm_sec = (int)integer(handle, "second", 0)};
  *date = stated;
  timegm(date); // carries what is out of range
  if (date->tm_mon == stated.tm_mon && date->tm_mday == stated.tm_mday && date->tm_min == stated.tm_min) return true;
  return ac_refuse("its reference time, %ld-%02d-%02d %02d:%02d, is no date; correct it with grib_set", year,
                   stated.tm_mon + 1, stated.tm_mday, stated.tm_hour, stated.tm_min);
}

// ecCodes counts a month as 30 days.
static int64_t step_in_seconds(struct tm start, long step, bool in_months) {
  const long month = 30 * 86400L;
  if (!in_months || step % month || labs(step / month) > 1 << 20) return step;
  time_t from = timegm(&start);
  start.tm_mon += (int)(step / month);
  return timegm(&start) - from;
}

// ecCodes takes the sign of a level, such as that of a potential vorticity, for its highest bit.
static double signed_level(codes_handle *handle, const char *key, const char *stored_key) {
  double level = number(handle, key, 0), stored = number(handle, stored_key, 0);
  return level > 0 && stored > 0x1p31 && stored < 0x1p32 - 1 ? (0x1p31 - stored) * (level / stored) : level;
}

bool ac_eccodes_position(codes_handle *handle, ac_grib_position *position) {
  enum { MONTHS = 3, SECONDS = 13 };
  struct tm start;
  if (!read_start(handle, &start)) return false;
  position->start = timegm(&start);
  position->member = integer(handle, "number", AC_GRIB_NO_MEMBER);
  position->level = signed_level(handle, "level", "scaledValueOfFirstFixedSurface");
  position->bottom = position->level;
  if (number(handle, "bottomLevel", 0) != number(handle, "topLevel", 0))
    position->bottom = signed_level(handle, "bottomLevel", "scaledValueOfSecondFixedSurface");
  if (!codes_is_defined(handle, "endStep")) return true; // an observation
  bool in_months = integer(handle, "indicatorOfUnitOfTimeRange", integer(handle, "unitOfTimeRange", 0)) == MONTHS;
  long first = 0, last = 0;
  if (codes_set_long(handle, "stepUnits", SECONDS) != 0 || codes_get_long(handle, "startStep", &first) != 0 ||
      codes_get_long(handle, "endStep", &last) != 0)
    return ac_refuse("its step cannot be told in seconds; state it in hours with grib_set");
  position->step = step_in_seconds(start, last, in_months);
  position->period = position->step - step_in_seconds(start, first, in_months);
  return true;
}
