// The table that a back end fills in. The CPU's is linked in. Any other, for a device called NAME, is the variable
// `ac_plugin_backend` of libautocast-NAME.so, which is looked for beside the library.
#ifndef AC_BACKEND_BACKEND_H
#define AC_BACKEND_BACKEND_H

#include "core/backend/calls.h"

// Raised whenever the table, a call's structure or the list of formulas changes.
enum { AC_BACKEND_VERSION = 10 };

typedef struct ac_device ac_device;

// X(member, its call). A kernel may return before its work is done, but the work of one device runs in order.
#define AC_KERNELS(X)                                                                                                  \
  X(copy, ac_loop) /* operand 1 into operand 0, converting real types */                                               \
  X(pointwise, ac_pointwise_call)                                                                                      \
  X(reduce, ac_reduce_call)                                                                                            \
  X(matmul, ac_matmul_call)                                                                                            \
  X(fft, ac_fft_call)                                                                                                  \
  X(dft, ac_dft_call)                                                                                                  \
  X(normal, ac_normal_call)                                                                                            \
  X(dense_forward, ac_dense_call)                                                                                      \
  X(dense_backward, ac_dense_call)                                                                                     \
  X(mix_forward, ac_mix_call)                                                                                          \
  X(mix_backward, ac_mix_call)                                                                                         \
  X(convolve_forward, ac_convolve_call)                                                                                \
  X(convolve_backward, ac_convolve_call)                                                                               \
  X(normalize_forward, ac_normalize_call)                                                                              \
  X(normalize_backward, ac_normalize_call)                                                                             \
  X(residual_forward, ac_residual_call)                                                                                \
  X(residual_backward, ac_residual_call)                                                                               \
  X(attention_forward, ac_attention_call)                                                                              \
  X(attention_backward, ac_attention_call)                                                                             \
  X(loss, ac_loss_call)                                                                                                \
  X(moments, ac_moments_call)                                                                                          \
  X(update, ac_update_call)

#define AC_KERNEL_MEMBER(name, call_type) bool (*name)(ac_device * device, const call_type *call);

enum { AC_TICKET_BYTES = 128 };

// Direct links between the devices of a job's ranks. Every rank makes the same calls in the same order.
typedef struct {
  const char *name;
  // Whether this rank can try to join. Rank 0 also writes the ticket that all join with; the others pass NULL.
  bool (*prepare)(ac_device *device, void *ticket);
  bool (*join)(ac_device *device, const void *ticket, int rank, int ranks);
  // Replaces float32 or float64 values by their sums over the ranks: after the work so far, and beside later work.
  bool (*sum_start)(ac_device *device, void *values, int64_t count, ac_dtype dtype);
  // Puts later work after the sums that were started.
  bool (*sum_finish)(ac_device *device);
} ac_links;

// A function that fails records an error, except `allocate` and `claim`, whose caller does.
typedef struct {
  int version;
  // Optional. How many devices this process can see; it does not fail.
  int (*count)(void);
  // Prepares the device of number `device->index`, and sets its description, memory and context.
  bool (*open)(ac_device *device);
  void *(*allocate)(ac_device *device, size_t bytes);
  void (*release)(ac_device *device, void *memory, size_t bytes);
  // Optional. Called whenever the pool hands out a block, new or reused, with the bytes that were asked for.
  bool (*claim)(ac_device *device, void *memory, size_t bytes);
  // The host's memory may be reused, or read, as soon as these return.
  bool (*upload)(ac_device *device, void *to, const void *from_host, size_t bytes);
  bool (*download)(ac_device *device, void *to_host, const void *from, size_t bytes);
  bool (*wait)(ac_device *device);
  // Optional. Whether a layer of a chain is cheaper to keep for the backward pass than to work out again.
  bool (*keeps_layer)(const ac_dense_layer *layer);
  // Optional. Measures the most float32 multiply-adds that the device does in a second; 0 on failure.
  double (*peak)(void);
  const ac_links *links; // optional
  AC_KERNELS(AC_KERNEL_MEMBER)
} ac_backend;

#endif
