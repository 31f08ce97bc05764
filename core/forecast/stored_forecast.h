// A forecast in a store, ours or another system's, matched against data and read a frame at a time.
#ifndef AC_FORECAST_STORED_FORECAST_H
#define AC_FORECAST_STORED_FORECAST_H

#include "core/data/starts.h"
#include "core/store/store.h"

// An object, which closes the file when it is released.
typedef struct {
  const char *path;
  ac_data *data;          // whose predicted fields are those that the file has too
  ac_starts *starts;      // those that the data have, with a lead to score
  int64_t members, leads; // `leads` is the last that the data have for any start
  // The rest is the reader's own.
  ac_store *store;
  int64_t slot_count;   // the file's frames, scored or not
  const int64_t *slots; // [start, lead]: the frame's position along the file's time dimensions, or -1
  const struct ac_stored_field *fields;
  ac_grid_box box;                      // the stored points that are read, with the axes in the data's order
  const int64_t *indices[AC_MAX_SPACE]; // for each of the data's indices along an axis, that in the box
} ac_stored_forecast;

// `data` is a checked `data` table. `rename`, which may be NULL, is a table from the file's names to those that they
// stand for, and is checked here. Refuses what is ambiguous or does not fit the data, and logs whatever is left out.
ac_stored_forecast *ac_stored_forecast_open(const char *path, const ac_value *data, const ac_value *rename);
// Whether both the file and the data have this lead, counted from 0, of a start.
bool ac_stored_forecast_has(const ac_stored_forecast *forecast, int64_t start, int64_t lead);
// Such a frame: float32 [1, member, *grid, predicted], in the data's order, with NaN for missing.
ac_tensor *ac_stored_forecast_read(const ac_stored_forecast *forecast, int64_t start, int64_t lead);

#endif
