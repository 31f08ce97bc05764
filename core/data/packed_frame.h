// Frames held in the width that their file stores them in, each channel with its own scale, offset and fill.
#ifndef AC_DATA_PACKED_FRAME_H
#define AC_DATA_PACKED_FRAME_H

#include "core/batch/packed.h"
#include "core/store/packing.h"

typedef struct ac_packed_frame ac_packed_frame;

// The bytes that a value stored in this way takes in a packed frame: 1, 2, or else 4. `packing` may be NULL.
size_t ac_packed_frame_width(const ac_packing *packing);

// Packs a frame as a source delivers it: dense float32 [..., channel] on the CPU, where channel c was decoded with
// packings[c] (NULL if it is not known). Every kind of missing value becomes one fill. Each value is checked to decode
// to the very same bits, and a channel in which one would not stays float32.
ac_packed_frame *ac_packed_frame_new(const ac_tensor *values, const ac_packing *const *packings);
size_t ac_packed_frame_bytes(const ac_packed_frame *frame);

// Sends frames of one `shape`, [*grid, channel], to the device as packed samples and decodes them there.
// Gives float32 [count, *grid, channel].
ac_tensor *ac_packed_frames_decode(const ac_packed_frame *const *frames, int64_t count, ac_shape shape,
                                   ac_device *device);

#endif
