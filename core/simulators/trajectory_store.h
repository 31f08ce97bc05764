// A folder of computed trajectories, one file each, with a checksum on every frame. Any threads and processes may use
// one folder at once, provided that they compute the same trajectories: a file appears whole, and the first one stays.
#ifndef AC_SIMULATORS_TRAJECTORY_STORE_H
#define AC_SIMULATORS_TRAJECTORY_STORE_H

#include "core/base/text.h"

typedef struct {
  const char *folder;
  int64_t frame_count, frame_size, scalar_count; // sizes are in floats
} ac_trajectory_store;

// Makes the folder, and refuses if its disk has no room for that many more trajectories.
bool ac_store_prepare(const ac_trajectory_store *store, int64_t trajectories);
// Whether the trajectory has a file of the right size. Its contents are checked when they are read.
bool ac_store_has(const ac_trajectory_store *store, int64_t index);
// frames: [frame_count, frame_size]
bool ac_store_write(const ac_trajectory_store *store, int64_t index, const float *frames, const float *scalars);
void ac_store_remove(const ac_trajectory_store *store, int64_t index);

// Reads one frame, or the scalars. False, with the error recorded, if the file is absent or damaged.
enum { AC_STORED_SCALARS = -1 };
bool ac_store_read(const ac_trajectory_store *store, int64_t index, int64_t frame, float *out);

#endif
