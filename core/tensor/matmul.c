#include "core/tensor/ops.h"

static ac_tensor *batched_product(ac_tensor *a, ac_tensor *b);

static void matmul_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  if (node->inputs[0].wanted) gradients[0] = batched_product(gradient, ac_move_axis(node->inputs[1].saved, 1, 2));
  if (node->inputs[1].wanted) gradients[1] = batched_product(ac_move_axis(node->inputs[0].saved, 1, 2), gradient);
}
AC_OP(matmul, matmul_backward)

// Describes x [batch, rows, columns] as BLAS would take it, from a copy if it must.
static ac_matrices as_matrices(ac_tensor *x) {
  if (!x) return (ac_matrices){0};
  int64_t rows = x->shape.size[1], columns = x->shape.size[2], row = x->strides[1], column = x->strides[2];
  if ((column == 1 || columns == 1) && (row >= columns || rows == 1))
    return (ac_matrices){.data = x->data, .batch = x->strides[0], .row = AC_MAX(row, columns), .column = 1};
  if ((row == 1 || rows == 1) && column >= rows)
    return (ac_matrices){.data = x->data, .batch = x->strides[0], .row = 1, .column = column};
  return as_matrices(ac_clone(ac_detach(x)));
}

static ac_tensor *batched_product(ac_tensor *a, ac_tensor *b) {
  if (!a || !b) return NULL;
  ac_matmul_call call = {.dtype = a->dtype,
                         .batch = a->shape.size[0],
                         .m = a->shape.size[1],
                         .n = b->shape.size[2],
                         .k = a->shape.size[2]};
  ac_tensor *out = ac_empty(AC_SHAPE(call.batch, call.m, call.n), a->dtype, a->device);
  if (!out) return NULL;
  if (call.k == 0 || ac_tensor_count(out) == 0) {
    if (!ac_fill(out, 0)) return NULL;
  } else {
    call.a = as_matrices(a);
    call.b = as_matrices(b);
    call.out = out->data;
    if (!call.a.data || !call.b.data || !AC_RUN(a->device, matmul, &call)) return NULL;
  }
  unsigned save = (unsigned)ac_tape_wants(b) | (unsigned)ac_tape_wants(a) << 1;
  return ac_tape_record(&matmul_op, out, (ac_recording){.inputs = (ac_tensor *[]){a, b}, .count = 2, .save = save});
}

// Gives x the leading axes `batch`, folded into one.
static ac_tensor *fold_batch(ac_tensor *x, ac_shape batch, ac_shape matrix) {
  x = ac_reshape(x, ac_shape_join(ac_shape_part(x->shape, 0, x->shape.ndim - 2), matrix));
  return ac_reshape(ac_broadcast_to(x, ac_shape_join(batch, matrix)),
                    ac_shape_join(AC_SHAPE(ac_shape_count(batch)), matrix));
}

ac_tensor *ac_matmul(ac_tensor *a, ac_tensor *b) {
  if (!a || !b || !ac_check_same_device("matmul", a, b)) return NULL;
  ac_shape left = a->shape, right = b->shape, batch;
  ac_dtype dtype = ac_dtype_promote(a->dtype, b->dtype);
  if (ac_dtype_is_complex(dtype)) return ac_refuse("matmul takes real tensors; multiply real() and imag() separately");
  if (!left.ndim || !right.ndim || left.size[left.ndim - 1] != right.size[AC_MAX(right.ndim - 2, 0)] ||
      !ac_shape_broadcast(ac_shape_part(left, 0, left.ndim - 2), ac_shape_part(right, 0, right.ndim - 2), &batch))
    return ac_refuse("matmul: cannot multiply %s by %s; expected [..., m, k] and [..., k, n]", ac_shape_text(left),
                     ac_shape_text(right));
  int64_t k = left.size[left.ndim - 1], m = left.ndim > 1 ? left.size[left.ndim - 2] : 1;
  int64_t n = right.ndim > 1 ? right.size[right.ndim - 1] : 1;
  ac_shape shape = ac_shape_join(batch, left.ndim > 1 ? AC_SHAPE(m) : AC_SCALAR_SHAPE);
  shape = ac_shape_join(shape, right.ndim > 1 ? AC_SHAPE(n) : AC_SCALAR_SHAPE);

  ac_scope scope = ac_scope_enter();
  ac_dtype precision = ac_dtype_is_integer(dtype) ? AC_FLOAT64 : dtype;
  if (!(a = ac_cast(a, precision)) || !(b = ac_cast(b, precision))) return ac_scope_return(scope, NULL);
  ac_tensor *out =
      right.ndim <= 2 // one tall product is faster than many
          ? batched_product(ac_reshape(a, AC_SHAPE(1, ac_shape_count(batch) * m, k)), ac_reshape(b, AC_SHAPE(1, k, n)))
          : batched_product(fold_batch(a, batch, AC_SHAPE(m, k)), fold_batch(b, batch, AC_SHAPE(k, n)));
  return ac_scope_return(scope, ac_reshape(ac_dtype_is_integer(dtype) ? ac_cast(out, AC_INT64) : out, shape));
}
