// Losses in Lua. Their truth and weights lack the member axis, so by NumPy's rule `forecast - truth` would set each
// member against the truths of all samples. While such a loss runs, samples are set against their own instead.
#ifndef AC_TRAIN_SCRIPTED_LOSS_H
#define AC_TRAIN_SCRIPTED_LOSS_H

#include "core/tensor/ops.h"

// `loss` is a function, or a checked component that is scripted.
ac_tensor *ac_scripted_loss(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights);
// What a script's pointwise op is to take for `x`, beside `other`: within a loss, that may have gained a member axis.
ac_tensor *ac_scripted_loss_align(ac_tensor *x, const ac_tensor *other);

#endif
