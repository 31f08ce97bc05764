// The windows of one part of the data, as a sequence of Samples: by trajectory, then by start. None crosses a split.
#ifndef AC_DATA_DATASET_H
#define AC_DATA_DATASET_H

#include "core/data/data.h"
#include "core/data/loader.h"

typedef struct {
  ac_sequence sequence;
  ac_data *data;
  const ac_frame_range *ranges; // for each trajectory
  int64_t leads;
  int64_t *windows_before; // each trajectory
  int64_t windows;         // the sequence is shorter if it has been thinned
} ac_dataset;

// Windows of the layout's input frames and `leads` more. A `part` of AC_PARTS is all of the data.
// Refuses a part with no window; `remedy` names the keys that set `leads`. Logs trajectories that are too short.
ac_dataset *ac_dataset_new(ac_data *data, ac_part part, int64_t leads, const char *remedy);
// Keeps at most that many windows, evenly spread.
void ac_dataset_thin(ac_dataset *set, int64_t most);
ac_start ac_dataset_start(const ac_dataset *set, int64_t index);

bool ac_data_has_part(const ac_data *data, ac_part part);

#endif
