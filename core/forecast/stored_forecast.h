// A forecast in a NetCDF file, ours or another system's, matched against data and read a frame at a time.
#ifndef AC_FORECAST_STORED_FORECAST_H
#define AC_FORECAST_STORED_FORECAST_H

#include "core/data/starts.h"

// One field's variable. `dimensions` gives, for each of its own, the position in [start, member, lead, *space].
typedef struct {
  int id, rank, dimensions[3 + AC_MAX_SPACE];
  ac_packing packing;
} ac_stored_field;

// An object, which closes the file when it is released.
typedef struct {
  const char *path;
  ac_data *data;          // whose predicted fields are those that the file has too
  ac_starts *starts;      // those that the data have, with a frame to follow
  int64_t members, leads; // `leads` is the last that the data have for any start
  const int64_t *rows;    // each start's position in the file
  const int64_t *columns; // each lead's, or -1 if the file skips it
  int file;
  ac_stored_field *fields;
  const int64_t *indices[AC_MAX_SPACE]; // for each index along a stored axis, the data's
} ac_stored_forecast;

enum { AC_STORED_START, AC_STORED_MEMBER, AC_STORED_LEAD, AC_STORED_SPACE };

// `data` is a checked `data` table. Refuses other units, grids and time steps, and logs whatever is left out.
ac_stored_forecast *ac_stored_forecast_open(const char *path, const ac_value *data);
// Whether both the file and the data have this lead, counted from 0, of a start.
bool ac_stored_forecast_has(const ac_stored_forecast *forecast, int64_t start, int64_t lead);
// float32 [1, member, *grid, predicted], in the data's order, with NaN for missing.
ac_tensor *ac_stored_forecast_read(const ac_stored_forecast *forecast, int64_t start, int64_t lead);

// stored_times.c: fills in the starts and leads from these two dimensions. Call it after ac_netcdf_begin.
bool ac_stored_forecast_match_times(ac_stored_forecast *forecast, int start_dimension, int lead_dimension);

#endif
