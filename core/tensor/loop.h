// Turns tensors into the back end's strided loops.
#ifndef AC_TENSOR_LOOP_H
#define AC_TENSOR_LOOP_H

#include "core/tensor/tensor.h"

typedef struct {
  const ac_tensor *tensor; // NULL: the constant
  double constant;
} ac_argument;

// The arguments must be real, and broadcast to the output's shape.
ac_loop ac_loop_over(const ac_tensor *out, const ac_argument *arguments, int count);

#endif
