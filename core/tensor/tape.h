// The eager tape. An op whose input requires a gradient hangs a node on its result; the nodes live as long as the
// results do, so there is nothing to reset. A complex gradient is d/dRe + i d/dIm, as in PyTorch.
#ifndef AC_TENSOR_TAPE_H
#define AC_TENSOR_TAPE_H

#include "core/base/registry.h"
#include "core/tensor/tensor.h"

typedef struct ac_node ac_node;

typedef struct {
  ac_component component;
  // Sets gradients[i] for each input that is `wanted`; leaving one NULL is a failure. The tape then sums each over
  // the axes along which its input was broadcast, and gives it the input's type and device.
  void (*backward)(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients);
} ac_op;

// Defines and registers `OP_op`. The tests require a case for every registered op.
#define AC_OP(op, gradient)                                                                                            \
  static const ac_op op##_op = {.component = {.name = #op, .kind = "op"}, .backward = gradient};                       \
  AC_REGISTER(op##_op)

typedef struct {
  bool wanted;
  ac_shape shape;
  ac_dtype dtype;
  ac_device *device;
  ac_tensor *saved; // the input's values, if the op asked to keep them
  uint64_t version;
  ac_node *node; // where the gradient goes: a node or a leaf
  ac_tensor *leaf;
} ac_edge;

struct ac_node {
  const ac_op *op;
  const void *attributes;
  uint64_t order;
  ac_tensor *gradient; // summed during a backward pass
  bool queued, spent;
  int count;
  ac_edge inputs[];
};

#define AC_SAVE_ALL (~0u)

typedef struct {
  ac_tensor *const *inputs; // entries may be NULL
  int count;
  unsigned save;          // bit i keeps input i for the backward pass
  const void *attributes; // copied
  size_t attribute_bytes;
} ac_recording;

#define AC_ATTRIBUTES(variable) .attributes = &(variable), .attribute_bytes = sizeof(variable)

// Puts the op that made `result` on the tape, if it needs to be there. Returns `result`.
ac_tensor *ac_tape_record(const ac_op *op, ac_tensor *result, ac_recording recording);
// For a rule whose kernel can add to a gradient. If an input has a dense one so far that nothing else refers to, this
// takes it off the tape into `*sum`; the rule must then add its own to that, and give the total. Otherwise it is NULL.
bool ac_tape_take_sum(const ac_node *node, int input, ac_tensor **sum);
// Whether an op on `x` would be recorded.
bool ac_tape_wants(const ac_tensor *x);
bool ac_tape_enabled(void);
// Turns recording on or off for this thread, and returns the previous setting.
bool ac_tape_enable(bool enable);

// Makes a floating-point tensor a leaf whose gradient is kept. Returns it.
ac_tensor *ac_require_grad(ac_tensor *x);
// Adds to the `grad` of every leaf behind `result`, freeing what the ops kept as it goes. `gradient` has the shape of
// `result`, and may be NULL if that has one element.
bool ac_backward(ac_tensor *result, ac_tensor *gradient);

// Before a backward pass runs, this hears once for each gradient that will be added to a leaf; and then again as each
// has arrived. The watcher's own structure starts with this one.
typedef struct ac_tape_watcher {
  bool (*watch)(struct ac_tape_watcher *watcher, const ac_tensor *leaf, bool arrived);
} ac_tape_watcher;
// `watcher` may be NULL.
bool ac_backward_watched(ac_tensor *result, ac_tensor *gradient, ac_tape_watcher *watcher);

#endif
