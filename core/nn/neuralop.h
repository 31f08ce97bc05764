// What the arguments of neuraloperator's FNO mean for ours.
#ifndef AC_NN_NEURALOP_H
#define AC_NN_NEURALOP_H

#include "core/base/options.h"

// From a file's `_metadata` to the options of the processor fno that it decides, with false for those that must be
// absent. Refuses, by name, any argument that changes the answer in a way that fno cannot.
ac_value *ac_neuralop_options(const ac_value *metadata);

#endif
