// forecast.nc: CF NetCDF-4 with a variable per field over (start, member, lead, *space), written frame by frame.
#ifndef AC_FORECAST_FORECAST_FILE_H
#define AC_FORECAST_FORECAST_FILE_H

#include "core/data/source.h"

typedef struct ac_forecast_file ac_forecast_file;

typedef struct {
  const ac_source *source; // gives the axes and times
  ac_timeline timeline;    // the step between leads; a source of one frame does not know it
  ac_fields fields;
  const ac_start *starts;
  int64_t start_count, members, leads;
} ac_forecast_layout;

// The file gets its name only when it is finished; released before that, it is removed. Room for all of it is
// claimed at once, where the file system can do that. Nothing of `layout` is needed afterwards.
ac_forecast_file *ac_forecast_file_create(const char *path, const ac_forecast_layout *layout);
// Writes one lead of `members` consecutive members of one start. frames: [members, *space, channel], with the space
// axes in the source's delivered order; they are stored in its original order. Indices count from 0.
bool ac_forecast_file_write(ac_forecast_file *file, int64_t start, int64_t first_member, int64_t members, int64_t lead,
                            const float *frames);
// Every frame must have been written, once, in any order.
bool ac_forecast_file_finish(ac_forecast_file *file);

#endif
