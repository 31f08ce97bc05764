// The windows of one part of the data, as a sequence of Samples: by trajectory, then by start. None crosses a split,
// or a gap that was known when the set was made.
#ifndef AC_DATA_DATASET_H
#define AC_DATA_DATASET_H

#include "core/data/data.h"
#include "core/data/loader.h"

// Runs of windows whose starts follow one another.
typedef struct {
  int64_t count;
  ac_start *firsts; // the start of each run's first window
  int64_t *before;  // the windows before each run, and after the last
} ac_window_runs;

typedef struct {
  ac_sequence sequence;
  ac_data *data;
  const ac_frame_range *ranges; // for each trajectory
  int64_t leads;
  int64_t windows; // the sequence is shorter if it has been thinned
  ac_window_runs whole;
  ac_window_runs unbroken; // with the windows that have empty frames too
  int64_t *kept;           // if it has been thinned, the windows that are left; otherwise NULL
} ac_dataset;

// Windows of the layout's input frames and `leads` more. A `part` of AC_PARTS is all of the data.
// Refuses a part with no window; `remedy` names the keys that set `leads`. Logs those that are lost.
ac_dataset *ac_dataset_new(ac_data *data, ac_part part, int64_t leads, const char *remedy);
// Keeps at most that many windows, evenly spread. One that has an empty frame gives way to the next whole one.
bool ac_dataset_thin(ac_dataset *set, int64_t most);
ac_start ac_dataset_start(const ac_dataset *set, int64_t index);

bool ac_data_has_part(const ac_data *data, ac_part part);

#endif
