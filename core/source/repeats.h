// Putting frames in the order of their times, where runs that were restarted have written some of them twice.
#ifndef AC_SOURCE_REPEATS_H
#define AC_SOURCE_REPEATS_H

#include "core/source/request.h"
#include "core/source/source.h"

// A source whose frames are those of several files, end to end. It must have the method `packing_at`.
typedef struct {
  ac_source *source;
  const double *times;   // of each frame
  const int64_t *firsts; // each file's first frame
  int files;
  const ac_request *request;
  const char *remedy; // for frames that clash
} ac_stacked_frames;

// The frames to keep, the earliest first, and sets how many they are. Of frames at one time the first is kept, and the
// others must equal it in the fields that are asked for. Dated files may fill each other's gaps, but time must not
// otherwise go back.
int64_t *ac_frames_in_order(const ac_stacked_frames *stack, int64_t *count);

#endif
