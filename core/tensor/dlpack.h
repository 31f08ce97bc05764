// Sharing tensors with NumPy, PyTorch, JAX and others through DLPack, without a copy. Either side sees the other's
// writes, but the tape does not: do not change a shared tensor between a forward pass and its backward pass.
#ifndef AC_TENSOR_DLPACK_H
#define AC_TENSOR_DLPACK_H

#include "core/tensor/tensor.h"

struct DLManagedTensor; // from <dlpack/dlpack.h>

// Describes a tensor on the CPU or a CUDA device, after waiting for that device; any other is refused. The result
// belongs to no scope, and keeps the memory alive until its deleter is called, once, on any thread.
struct DLManagedTensor *ac_tensor_to_dlpack(const ac_tensor *x);

// A tensor over the memory of `managed`, whose producer must have finished writing it. On success the deleter is called
// for you, by the thread that releases the last view, or at once if there are no elements. On failure it is not, and
// `managed` is still the caller's. Refuses negative strides, misaligned data, vector lanes, more than AC_MAX_AXES axes,
// and types and devices that tensors do not have.
ac_tensor *ac_tensor_from_dlpack(struct DLManagedTensor *managed);

#endif
