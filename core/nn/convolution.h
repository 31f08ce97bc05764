// Convolution layers under PyTorch's names and shapes. `ac_convolve` (core/tensor/ops.h) applies one.
#ifndef AC_NN_CONVOLUTION_H
#define AC_NN_CONVOLUTION_H

#include "core/nn/parameters.h"

typedef struct {
  int axes; // 1 to 3
  int64_t inputs, outputs;
  int stride;        // 1 or 2; 0 means 1
  unsigned periodic; // a bit for each axis that wraps
  bool silu;         // the layer's input goes through SiLU first
  bool identity;     // starts near a copy of the first channels
  double gain;       // multiplies the initial weight, but not the bias; 0 means 1
} ac_convolution_options;

// NAME.weight [outputs, inputs, 3 (axes times)] and NAME.bias, uniform on +-1 / sqrt(inputs 3^axes). With `identity`,
// each row r < min(inputs, outputs) is then scaled by 0.01, and gains 1 at the centre of its input r.
ac_convolution ac_convolution_layer(ac_builder *builder, const char *name, ac_convolution_options options);

#endif
