// Batched matrix products: our own kernel for many small ones, oneDNN for large ones.
#include <oneapi/dnnl/dnnl.h>

#include "core/backend/cpu/vector/vector.h"

enum { ROWS = 96, COLUMNS = 256 };

static void small_task(const void *args, int64_t index, void *scratch) {
  (void)scratch;
  const ac_matmul_call *call = args;
  int64_t across = ac_divide_up(call->n, COLUMNS), down = ac_divide_up(call->m, ROWS);
  int64_t item = index / (across * down), row = index / across % down * ROWS, column = index % across * COLUMNS;
  ac_cpu_product(&(ac_product){
      .m = AC_MIN(ROWS, call->m - row),
      .n = AC_MIN(COLUMNS, call->n - column),
      .k = call->k,
      .a = (const float *)call->a.data + item * call->a.batch + row * call->a.row,
      .a_row = call->a.row,
      .a_column = call->a.column,
      .b = (const float *)call->b.data + item * call->b.batch + column,
      .b_row = call->b.row,
      .out = (float *)call->out + (item * call->m + row) * call->n + column,
      .out_row = call->n,
  });
}

static bool library_matmul(const void *args) {
  const ac_matmul_call *call = args;
  bool a_plain = call->a.column == 1 && call->a.row >= call->k, b_plain = call->b.column == 1 && call->b.row >= call->n;
  for (int64_t item = 0; item < call->batch; item++) {
    dnnl_status_t status =
        dnnl_sgemm(a_plain ? 'N' : 'T', b_plain ? 'N' : 'T', call->m, call->n, call->k, 1,
                   (const float *)call->a.data + item * call->a.batch, a_plain ? call->a.row : call->a.column,
                   (const float *)call->b.data + item * call->b.batch, b_plain ? call->b.row : call->b.column, 0,
                   (float *)call->out + item * call->m * call->n, call->n);
    if (status != dnnl_success) return ac_fail("oneDNN failed to multiply matrices (status %d)", (int)status);
  }
  return true;
}

static void double_task(const void *args, int64_t index, void *scratch) {
  (void)scratch;
  const ac_matmul_call *call = args;
  int64_t item = index / call->m;
  const double *a = (const double *)call->a.data + item * call->a.batch + index % call->m * call->a.row;
  const double *b = (const double *)call->b.data + item * call->b.batch;
  double *out = (double *)call->out + index * call->n;
  memset(out, 0, (size_t)call->n * sizeof *out);
  for (int64_t k = 0; k < call->k; k++)
    for (int64_t j = 0; j < call->n; j++) out[j] += a[k * call->a.column] * b[k * call->b.row + j * call->b.column];
}

bool AC_PER_ISA(matmul)(ac_device *device, const ac_matmul_call *call) {
  (void)device;
  double work = (double)call->batch * (double)call->m * (double)call->n * (double)call->k;
  if (call->dtype == AC_FLOAT64) return ac_cpu_run(double_task, call, call->batch * call->m, work, 0);
  int64_t tasks = call->batch * ac_divide_up(call->m, ROWS) * ac_divide_up(call->n, COLUMNS);
  bool large = AC_MIN(call->m, AC_MIN(call->n, call->k)) > 128, deep = tasks == 1 && call->k > 4096;
  if (large || deep || call->b.column != 1) return ac_cpu_run_library(library_matmul, call, work);
  return ac_cpu_run(small_task, call, tasks, work / 4, 0);
}
