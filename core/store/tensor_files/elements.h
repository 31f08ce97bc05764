// Elements as files store them, and their conversion to a tensor's.
#ifndef AC_STORE_TENSOR_FILES_ELEMENTS_H
#define AC_STORE_TENSOR_FILES_ELEMENTS_H

#include "core/base/file.h"
#include "core/tensor/tensor.h"

// The remedy that ends a refusal.
#define AC_IF_DAMAGED "if it is damaged or incomplete, copy or make it again"

// The bytes that an array takes in a file. Negative, with a refusal, if no tensor can have that shape.
int64_t ac_elements_bytes(ac_dtype dtype, ac_shape shape);
// Gives elements the machine's byte order, and booleans the values 0 and 1.
void ac_elements_normalise(ac_dtype dtype, bool big_endian, void *data, int64_t count);
// Turns `count` stored elements at the start of `data` into those of a tensor, in place; `data` must have room for
// the result. Refuses a uint64 above the range of int64.
bool ac_elements_decode(ac_dtype dtype, bool big_endian, void *data, int64_t count);

// Bytes that are read in order, from a file or a member of an archive. `read` gives all that is asked for, or fails.
typedef struct {
  bool (*read)(void *context, void *to, int64_t bytes);
  void *context;
} ac_byte_source;

// Reads on from the stream's position.
ac_byte_source ac_byte_source_of(ac_input *input);
// A tensor on the CPU from the next row-major array. The caller has checked that the source is long enough.
ac_tensor *ac_elements_read(ac_byte_source source, ac_dtype dtype, bool big_endian, ac_shape shape);
// Appends a tensor's elements in row-major order.
bool ac_elements_write(ac_draft *draft, const ac_tensor *x);

#endif
