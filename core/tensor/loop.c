#include "core/tensor/loop.h"

static int64_t stride_of(const ac_tensor *x, int axis, int ndim) {
  axis -= x ? ndim - x->shape.ndim : 0;
  return x && axis >= 0 && x->shape.size[axis] != 1 ? x->strides[axis] : 0;
}

ac_loop ac_loop_over(const ac_tensor *out, const ac_argument *arguments, int count) {
  ac_loop loop = {.count = count + 1, .shape = {1}};
  const ac_tensor *tensors[AC_COUNT(loop.operands)] = {out};
  loop.operands[0] = (ac_operand){.data = out->data, .constant = 0, .dtype = out->dtype};
  for (int i = 0; i < count; i++) {
    const ac_tensor *x = tensors[i + 1] = arguments[i].tensor;
    loop.operands[i + 1] =
        (ac_operand){.data = x ? x->data : NULL, .constant = arguments[i].constant, .dtype = x ? x->dtype : AC_FLOAT64};
  }

  int order[AC_MAX_AXES], axes = 0, ndim = out->shape.ndim;
  for (int axis = 0; axis < ndim; axis++) {
    if (out->shape.size[axis] == 1) continue;
    int at = axes++;
    for (; at > 0 && out->strides[order[at - 1]] < out->strides[axis]; at--) order[at] = order[at - 1];
    order[at] = axis;
  }

  for (int k = 0; k < axes; k++) {
    int64_t size = out->shape.size[order[k]];
    bool merges = loop.ndim > 0;
    for (int i = 0; merges && i <= count; i++)
      merges = loop.operands[i].strides[loop.ndim - 1] == size * stride_of(tensors[i], order[k], ndim);
    if (!merges) loop.shape[loop.ndim++] = 1;
    loop.shape[loop.ndim - 1] *= size;
    for (int i = 0; i <= count; i++) loop.operands[i].strides[loop.ndim - 1] = stride_of(tensors[i], order[k], ndim);
  }
  loop.ndim = AC_MAX(loop.ndim, 1);
  return loop;
}
