// Muon: a matrix steps along its momentum with all singular values brought near to 1.
#ifndef AC_TRAIN_MUON_H
#define AC_TRAIN_MUON_H

#include "core/tensor/ops.h"

extern const ac_option ac_muon_options[];

// Whether a parameter is a hidden layer's real matrix. A convolution's is [outputs, inputs * taps].
bool ac_muon_takes(const char *name, const ac_tensor *parameter);
// What such a parameter moves against, for each unit of the rate. `velocity` is the decaying sum of earlier gradients.
ac_tensor *ac_muon_direction(const ac_value *options, ac_tensor *gradient, ac_tensor *velocity);

#endif
