// The tensors that a case's inputs stand for. An input is a view, made on the tape, of a dense leaf.
#ifndef AC_CHECK_INPUTS_H
#define AC_CHECK_INPUTS_H

#include "core/check/cases.h"

// The input's leaf, in double precision on the CPU.
ac_tensor *ac_case_draw_leaf(const ac_case_input *input, ac_stream stream);
// The input itself, from its leaf in any precision and on any device.
ac_tensor *ac_case_view_leaf(const ac_case_input *input, ac_tensor *leaf);

// Signed draws times `scale`, which are the same on every device and differ from seed to seed.
ac_tensor *ac_case_draw(int seed, ac_shape shape, double scale, ac_dtype dtype, ac_device *device);

// The real numbers in a tensor: two for each complex element.
static inline int64_t ac_case_count_parts(const ac_tensor *x) {
  return ac_tensor_count(x) * (ac_dtype_is_complex(x->dtype) ? 2 : 1);
}

#endif
