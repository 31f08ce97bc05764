// Strided tensors. They are objects (core/base/object.h), and every function here passes NULL on.
// Only the back end may touch `data`, unless the device is the CPU.
#ifndef AC_TENSOR_TENSOR_H
#define AC_TENSOR_TENSOR_H

#include "core/backend/device.h"
#include "core/base/random.h"
#include "core/base/value.h"
#include "core/tensor/shape.h"

typedef struct ac_tensor {
  ac_shape shape;
  int64_t strides[AC_MAX_AXES]; // in elements, never negative
  ac_dtype dtype;
  ac_device *device;
  void *data;
  ac_storage *storage;
  bool requires_grad;
  struct ac_node *node;   // the op that made it; NULL for a leaf
  struct ac_tensor *grad; // of a leaf: the sum of the backward passes so far
  bool is_outer;          // of a parameter: it reads a network's input or writes its output, so is no hidden layer
} ac_tensor;

ac_tensor *ac_empty(ac_shape shape, ac_dtype dtype, ac_device *device);
// With the order of axes in memory that `model` has.
ac_tensor *ac_empty_like(const ac_tensor *model);
ac_tensor *ac_full(ac_shape shape, double value, ac_dtype dtype, ac_device *device);
ac_tensor *ac_zeros(ac_shape shape, ac_dtype dtype, ac_device *device);
// Copies a dense row-major array from the host.
ac_tensor *ac_from_host(const void *data, ac_shape shape, ac_dtype dtype, ac_device *device);
// Standard normal float32 draws: item i along the first axis takes the first draws of streams[i].
ac_tensor *ac_normal_rows(const ac_stream *streams, ac_shape shape, ac_device *device);
ac_tensor *ac_normal(ac_stream stream, ac_shape shape, ac_device *device);

// A dense tensor over memory that `storage` owns.
ac_tensor *ac_tensor_over(ac_storage *storage, void *data, ac_shape shape, ac_dtype dtype);
// The same elements, off the tape. The caller may change the new view's layout.
ac_tensor *ac_detach(const ac_tensor *x);

static inline int64_t ac_tensor_count(const ac_tensor *x) { return ac_shape_count(x->shape); }
static inline size_t ac_tensor_bytes(const ac_tensor *x) {
  return (size_t)ac_tensor_count(x) * ac_dtype_bytes(x->dtype);
}
bool ac_is_contiguous(const ac_tensor *x);
// Sets dense strides that keep the order in memory of `model`'s axes.
void ac_strides_like(const ac_tensor *model, int64_t strides[AC_MAX_AXES]);
// Refuses tensors on different devices. `action` leads the message.
bool ac_check_same_device(const char *action, const ac_tensor *a, const ac_tensor *b);
// A phrase: "float32[2, 3]".
const char *ac_tensor_text(const ac_tensor *x);

// A dense row-major host array of the elements in `dtype`, valid until the scope ends. Waits for the device. Do not
// write to it: it may be the tensor's own memory.
const void *ac_to_host(const ac_tensor *x, ac_dtype dtype);
// The one element of a real tensor. Waits for the device, and allocates nothing.
bool ac_item(const ac_tensor *x, double *value);

// Writes in place, unseen by the tape. `from` is broadcast, converted and moved as needed, and must not overlap `to`.
bool ac_copy_into(ac_tensor *to, const ac_tensor *from);
bool ac_fill(ac_tensor *to, double value);

// Tables of named tensors are values.
static inline ac_value *ac_value_tensor(const ac_tensor *x) { return ac_value_object(AC_TENSOR, x); }
static inline ac_value *ac_table_put(ac_value *table, const char *name, const ac_tensor *x) {
  return ac_value_set(table, name, ac_value_tensor(x));
}
// NULL, without an error, if there is no tensor of that name.
static inline ac_tensor *ac_table_tensor(const ac_value *table, const char *name) {
  const ac_value *item = ac_value_get(table, name);
  return item && item->kind == AC_TENSOR ? item->object : NULL;
}

#endif
