// Changes of grid without weights, for fields [batch, *grid, channel] in one to three dimensions.
#ifndef AC_NN_PATCHES_H
#define AC_NN_PATCHES_H

#include "core/tensor/ops.h"

static inline ac_shape ac_grid_of(const ac_tensor *x) { return ac_shape_part(x->shape, 1, x->shape.ndim - 1); }

// Gathers each block of `size` points a side into one point, whose channels are (channel, *place in the block), as in
// PyTorch's pixel_unshuffle. `size` must divide the grid. ac_unpatch is the inverse.
ac_tensor *ac_patch(ac_tensor *x, int64_t size);
ac_tensor *ac_unpatch(ac_tensor *x, int64_t size);
// Repeats each point `factor` times along every axis.
ac_tensor *ac_upsample(ac_tensor *x, int64_t factor);
// Extends the end of each axis to a multiple of `multiple`: with zeros, or if `periodic` has its bit, with its start.
ac_tensor *ac_pad_grid(ac_tensor *x, int64_t multiple, unsigned periodic);
// A view of the first points along each axis.
ac_tensor *ac_crop_grid(ac_tensor *x, ac_shape grid);

#endif
