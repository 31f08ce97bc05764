// What the GRIB plug-in tells of a field. It alone links ecCodes. These structures have no padding and no pointers,
// since an index is stored as arrays of them: change AC_GRIB_VERSION with them or with what they mean.
#ifndef AC_STORE_GRIB_DECODER_H
#define AC_STORE_GRIB_DECODER_H

#include "core/store/grib/messages.h"

enum { AC_GRIB_VERSION = 1, AC_GRIB_NO_MEMBER = -1, AC_GRIB_MOST_LINES = 8000 };

typedef struct {
  char name[64], long_name[192], units[64], standard_name[128], level_type[64], step_type[32];
  int64_t id;
} ac_grib_parameter;

typedef enum {
  AC_GRIB_SPECTRAL,
  AC_GRIB_POINTS, // for these two, ecCodes gives the places
  AC_GRIB_MESH,
  AC_GRIB_REGULAR,
  AC_GRIB_GAUSSIAN,
  AC_GRIB_ROTATED,
  AC_GRIB_LAMBERT,
  AC_GRIB_POLAR,
  AC_GRIB_KINDS,
} ac_grib_kind;

// The bits of the scanning mode.
enum { AC_GRIB_WESTWARD = 0x80, AC_GRIB_NORTHWARD = 0x40, AC_GRIB_BY_COLUMN = 0x20, AC_GRIB_ALTERNATING = 0x10 };

// Angles are in degrees and lengths in metres. Places are a latitude and a longitude.
typedef struct {
  int32_t kind, scanning;
  int64_t rows, columns; // points are one row
  uint64_t digest;       // of what decides the places, where ecCodes gives them
  int64_t lines;         // of a Gaussian grid, between a pole and the equator
  int64_t is_reduced;    // its points lie evenly along lines of latitude
  double first[2], last[2];
  double origin[2]; // of a projection; or the southern pole of a rotated grid
  double parallels[2], dx, dy, major_axis, minor_axis;
} ac_grib_grid;

typedef struct {
  int64_t start;        // the reference time, in seconds since 1970
  int64_t step, period; // seconds to the valid time, and those before it that a mean or a sum covers
  int64_t member;
  double level, bottom; // the same, unless it is a layer
} ac_grib_position;

// Each takes a message of one field, may be called from any thread, and leaves the file's name to the caller.
typedef struct {
  int version;
  // Changes with the library and with the tables that it is told to use.
  uint64_t (*stamp)(void);
  bool (*describe)(ac_grib_bytes message, ac_grib_parameter *parameter, ac_grib_grid *grid, ac_grib_position *position);
  // Reads the key "values", with NaN for missing, or "latitudes" or "longitudes", in the stored order.
  bool (*read)(ac_grib_bytes message, const char *key, double *out, int64_t count);
} ac_grib_decoder;

#endif
