// Settling which axes a model's networks wrap round.
#ifndef AC_MODEL_WRAPPING_H
#define AC_MODEL_WRAPPING_H

#include "core/grid/grid.h"

// A checked processor or encoder with its `periodic`, and that of any backbone, as plain values for this grid. Weights
// from a file decide the default: those of a checkpoint wrap as they did, and PyTorch's only if the option says so,
// when `true` means every axis.
const ac_value *ac_wrapping_settle(const char *kind, const ac_value *component, const ac_grid *grid);

#endif
