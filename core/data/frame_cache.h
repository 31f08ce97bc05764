// Reads the time-varying fields that a layout uses, and can keep frames for the next time they are wanted.
#ifndef AC_DATA_FRAME_CACHE_H
#define AC_DATA_FRAME_CACHE_H

#include "core/data/data.h"

typedef struct ac_frame_cache ac_frame_cache;

// For data whose source, layout and channels are set. It takes memory only as frames are kept.
ac_frame_cache *ac_frame_cache_new(const ac_data *data);
// [count, *grid, state + diagnostics + forcings], with NaN for a field that the source lacks.
ac_tensor *ac_frame_cache_read(ac_frame_cache *cache, ac_start first, int64_t count, bool keep);

#endif
