// Matrix products through cuBLAS. It is column-major, and so sees each of our matrices transposed: it is asked for
// out' = b' a'.
#include <limits.h>

#include "core/backend/cuda/context.h"

// Smaller products are bound by memory, and copying their inputs to bfloat16 would cost more than it saves.
enum { SMALLEST_NARROWED = 128 };
// A weight's gradient has a small result and a depth of every point in the batch. cuBLAS shares out the result, and
// may or may not cut the depth too, so that is done here: into enough slices to fill a card.
enum { LARGEST_SLICED = 256 * 256, SHALLOWEST_SLICED = 4096, THINNEST_SLICE = 256, MOST_SLICES = 512 };

typedef struct {
  const void *data;
  long long stride;
  int leading;
  cublasOperation_t operation;
} factor;

typedef struct {
  factor a, b;
  void *out;
  long long out_stride;
  int out_leading, batch, m, n, k, adds;
  cudaDataType_t type;
  cublasComputeType_t arithmetic;
} gemm;

static bool run_gemm(ac_cuda *cuda, void *arguments) {
  static const float singles[] = {0, 1};
  static const double doubles[] = {0, 1};
  const gemm *g = arguments;
  bool wide = g->type == CUDA_R_64F;
  const void *alpha = wide ? (const void *)&doubles[1] : &singles[1];
  const void *beta = wide ? (const void *)&doubles[g->adds] : &singles[g->adds];
  return AC_CUBLAS(cublasGemmStridedBatchedEx, cuda->blas, g->b.operation, g->a.operation, g->n, g->m, g->k, alpha,
                   g->b.data, g->type, g->b.leading, g->b.stride, g->a.data, g->type, g->a.leading, g->a.stride, beta,
                   g->out, wide ? CUDA_R_64F : CUDA_R_32F, g->out_leading, g->out_stride, g->batch, g->arithmetic,
                   CUBLAS_GEMM_DEFAULT);
}

static bool lies_in_rows(ac_matrices x, int64_t columns) { return x.column == 1 && x.row >= columns; }

static factor as_factor(ac_matrices x, int64_t columns) {
  if (lies_in_rows(x, columns))
    return (factor){.data = x.data, .stride = x.batch, .leading = (int)x.row, .operation = CUBLAS_OP_N};
  return (factor){.data = x.data, .stride = x.batch, .leading = (int)x.column, .operation = CUBLAS_OP_T};
}

// Replaces float32 matrices by a bfloat16 copy, whose lines start at multiples of 16 bytes, as tensor cores like.
static bool narrow(ac_device *device, ac_matrices *x, int64_t batch, int64_t rows, int64_t columns) {
  bool plain = lies_in_rows(*x, columns);
  int64_t items = x->batch ? batch : 1, lines = plain ? rows : columns, length = plain ? columns : rows;
  int64_t pitch = (length + 7) / 8 * 8;
  void *copy = ac_workspace(device, (size_t)(items * lines * pitch) * 2);
  ac_loop loop = {
      .ndim = 3,
      .count = 2,
      .shape = {items, lines, length},
      .operands = {{.data = copy, .constant = 0, .dtype = AC_BFLOAT16, .strides = {lines * pitch, pitch, 1}},
                   {.data = (void *)x->data,
                    .constant = 0,
                    .dtype = AC_FLOAT32,
                    .strides = {x->batch, plain ? x->row : x->column, 1}}}};
  *x = (ac_matrices){
      .data = copy, .batch = x->batch ? lines * pitch : 0, .row = plain ? pitch : 1, .column = plain ? 1 : pitch};
  return copy && ac_cuda_copy(device, &loop);
}

static bool multiply(ac_device *device, const ac_cuda_product_call *call) {
  ac_matmul_call p = call->product;
  const int64_t sizes[] = {p.batch, p.m, p.n, p.k, p.a.row, p.a.column, p.b.row, p.b.column, call->out_row};
  for (int i = 0; i < AC_COUNT(sizes); i++)
    if (sizes[i] > INT_MAX - 8)
      return ac_fail(
          "a matrix product with a size of %lld is beyond cuBLAS's 2^31; lower the batch size or the members",
          (long long)sizes[i]);
  gemm g = {.out = p.out,
            .out_stride = call->out_batch,
            .out_leading = (int)call->out_row,
            .batch = (int)p.batch,
            .m = (int)p.m,
            .n = (int)p.n,
            .k = (int)p.k,
            .adds = call->adds,
            .type = CUDA_R_32F,
            .arithmetic = CUBLAS_COMPUTE_32F};
  ac_scope scope = ac_scope_enter();
  if (p.dtype == AC_FLOAT64) {
    g.type = CUDA_R_64F;
    g.arithmetic = CUBLAS_COMPUTE_64F;
  } else if (device->precision == AC_PRECISION_BFLOAT16 && AC_MIN(p.m, AC_MIN(p.n, p.k)) >= SMALLEST_NARROWED) {
    g.type = CUDA_R_16BF;
    if (!narrow(device, &p.a, p.batch, p.m, p.k) || !narrow(device, &p.b, p.batch, p.k, p.n))
      return ac_scope_finish(scope, false);
  } else if (device->precision != AC_PRECISION_FLOAT32) {
    g.arithmetic = CUBLAS_COMPUTE_32F_FAST_TF32;
  }
  g.a = as_factor(p.a, p.k);
  g.b = as_factor(p.b, p.n);
  return ac_scope_finish(scope, ac_cuda_submit(device, run_gemm, &g, sizeof g));
}

// The whole slices are one batch, and what is left over is one more item.
static bool multiply_in_slices(ac_device *device, const ac_matmul_call *p) {
  int64_t depth = (p->k - 1) / MOST_SLICES / THINNEST_SLICE * THINNEST_SLICE + THINNEST_SLICE;
  int64_t whole = p->k / depth, left = p->k % depth, size = p->m * p->n, slices = whole + (left > 0);
  float *parts = ac_workspace(device, (size_t)(slices * size) * sizeof *parts);
  if (!parts) return false;
  ac_cuda_product_call most = {
      .product =
          {.dtype = AC_FLOAT32, .batch = whole, .m = p->m, .n = p->n, .k = depth, .a = p->a, .b = p->b, .out = parts},
      .out_batch = size,
      .out_row = p->n};
  most.product.a.batch = depth * p->a.column;
  most.product.b.batch = depth * p->b.row;
  ac_cuda_product_call rest = {.product = {.dtype = AC_FLOAT32,
                                           .batch = 1,
                                           .m = p->m,
                                           .n = p->n,
                                           .k = left,
                                           .a = p->a,
                                           .b = p->b,
                                           .out = parts + whole * size},
                               .out_batch = size,
                               .out_row = p->n};
  if (left) {
    rest.product.a.data = (const float *)p->a.data + whole * most.product.a.batch;
    rest.product.b.data = (const float *)p->b.data + whole * most.product.b.batch;
  }
  return multiply(device, &most) && (!left || multiply(device, &rest)) &&
         ac_cuda_reduce(device, &(ac_reduce_call){.reduction = AC_SUM,
                                                  .dtype = AC_FLOAT32,
                                                  .outer = 1,
                                                  .length = slices,
                                                  .inner = size,
                                                  .factor = 1,
                                                  .in = parts,
                                                  .out = p->out});
}

bool ac_cuda_product(ac_device *device, const ac_cuda_product_call *call) {
  const ac_matmul_call *p = &call->product;
  bool is_plain = p->dtype == AC_FLOAT32 && p->batch == 1 && call->out_row == p->n && !call->adds;
  if (!is_plain || p->k < SHALLOWEST_SLICED || p->m * p->n > LARGEST_SLICED) return multiply(device, call);
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, multiply_in_slices(device, p));
}

bool ac_cuda_matmul(ac_device *device, const ac_matmul_call *call) {
  return ac_cuda_product(device,
                         &(ac_cuda_product_call){.product = *call, .out_batch = call->m * call->n, .out_row = call->n});
}

// Products of this size are bound by memory on a GPU, so the matrix's symmetries go unused.
bool ac_cuda_dft(ac_device *device, const ac_dft_call *call) {
  int64_t m = ac_dft_rows(call, true), k = ac_dft_rows(call, false), n = call->inner;
  ac_matrices matrix = {.data = call->form.matrix,
                        .batch = 0,
                        .row = call->to_points ? 1 : call->form.pitch,
                        .column = call->to_points ? call->form.pitch : 1};
  ac_matmul_call product = {.dtype = AC_FLOAT32,
                            .batch = call->lines,
                            .m = m,
                            .n = n,
                            .k = k,
                            .a = matrix,
                            .b = {.data = call->in, .batch = k * n, .row = n, .column = 1},
                            .out = call->out};
  return ac_cuda_product(
      device, &(ac_cuda_product_call){.product = product, .out_batch = m * n, .out_row = n, .adds = call->adds});
}
