// What a model was trained on. It is kept among its statistics, as float64 tensors on the CPU:
//   trained_dates [period, 3]  a calendar, and the first and last time of each run of training frames
//   trained_frames [frame]     fingerprints of training frames, ascending; of very many, only the lowest
//   trained_known [1]          0 if it started from a model that had no such record, else 1
// The first two are absent if they would be empty.
#ifndef AC_DATA_PROVENANCE_H
#define AC_DATA_PROVENANCE_H

#include "core/data/data.h"

// Of the first `channels` of each point's `stride` values. It is 0 for a frame so plain that another could equal it by
// chance. Checkpoints keep these, so their values must never change.
double ac_fingerprint(const float *frame, int64_t points, int channels, int stride);

// Is shown [*grid, predicted fields and forcings].
typedef struct {
  void (*see)(void *context, ac_start at, const float *frame);
  void *context;
} ac_frame_watcher;

// Sets the data's `measured` and `trained_on` in one pass over the training part, in which one of the team's ranks
// shows each frame to its watcher. `see` may be NULL.
bool ac_data_measure(ac_data *data, ac_frame_watcher watcher);

// Adds to a model's statistics what the model with the `earlier` ones was trained on.
ac_value *ac_provenance_inherit(ac_value *statistics, const ac_value *earlier);
bool ac_provenance_is_known(const ac_value *statistics);
bool ac_provenance_has_frame(const ac_value *statistics, double fingerprint);
// If so, sets the first and last time of the period that holds it.
bool ac_provenance_has_date(const ac_value *statistics, ac_calendar calendar, double time, double found[2]);

#endif
